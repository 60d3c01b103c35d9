//! The flags that say where a chart comes from, and how to download.

use std::io::Read;
use std::path::PathBuf;

use anyhow::Context;
use deployer::{ChartSource, FetchOptions};

use super::{Switch, switch_on};

// For a command that takes a chart.
#[derive(clap::Args)]
pub struct SourceArgs {
    /// Look the chart's name up in this repository
    #[arg(long, value_name = "URL", help_heading = "Chart source")]
    repo: Option<String>,
    /// The chart's version, or a constraint such as ^1.2 [default: the newest release]
    #[arg(long, value_name = "CONSTRAINT", help_heading = "Chart source")]
    version: Option<String>,
    /// Refuse an archive with any other SHA-256 digest
    #[arg(long, value_name = "HEX", help_heading = "Chart source")]
    sha256: Option<String>,
    /// Use the archive at this path, after downloading it if it is not there
    #[arg(long, value_name = "PATH", help_heading = "Chart source")]
    save_to: Option<PathBuf>,
    /// Refuse a chart whose provenance file is missing, or is not signed by a key of the keyring
    #[arg(long, help_heading = "Chart source")]
    verify: bool,
    /// Verify the chart with the OpenPGP keys in this file [default: ~/.gnupg/pubring.gpg]
    #[arg(long, value_name = "FILE", help_heading = "Chart source")]
    keyring: Option<PathBuf>,
    /// Refuse an OCI chart that cosign has not signed with this public key
    #[arg(long, value_name = "FILE", help_heading = "Chart source")]
    verify_key: Option<PathBuf>,
    #[command(flatten)]
    pub fetch: FetchArgs,
}

impl SourceArgs {
    pub fn source(&self, chart: &str) -> anyhow::Result<ChartSource> {
        let source = ChartSource::from(chart).options(self.fetch.options()?);
        let source = self.repo.iter().fold(source, ChartSource::repo);
        let source = self.version.iter().fold(source, ChartSource::version);
        let source = self.sha256.iter().fold(source, ChartSource::sha256);
        let source = self.keyring.iter().fold(source, ChartSource::keyring);
        let source = self.verify_key.iter().fold(source, ChartSource::verify_key);
        let source = if self.verify { source.verify() } else { source };
        Ok(self.save_to.iter().fold(source, ChartSource::save_to))
    }
}

// For a command that may download.
#[derive(clap::Args)]
pub struct FetchArgs {
    /// Log in as this user, but only to the host in the command's URL
    #[arg(long, value_name = "NAME", requires = "password_stdin", help_heading = "Downloads")]
    username: Option<String>,
    /// Read the password for --username from standard input
    #[arg(long, requires = "username", help_heading = "Downloads")]
    pub password_stdin: bool,
    /// Also send a repository's credentials to other hosts that its index points to
    #[arg(long, help_heading = "Downloads")]
    pass_credentials: bool,
    /// Helm's file of registry logins [default: $HELM_REGISTRY_CONFIG, then Helm's usual one]
    #[arg(long, value_name = "FILE", help_heading = "Downloads")]
    registry_config: Option<PathBuf>,
    /// Helm's file of repositories [default: $HELM_REPOSITORY_CONFIG, then Helm's usual one]
    #[arg(long, value_name = "FILE", help_heading = "Downloads")]
    repository_config: Option<PathBuf>,
    /// Trust the certificate authorities in this PEM file too
    #[arg(long, value_name = "FILE", help_heading = "Downloads")]
    ca_file: Vec<PathBuf>,
    /// Present this client certificate to repositories and registries
    #[arg(long, value_name = "FILE", requires = "key_file", help_heading = "Downloads")]
    cert_file: Option<PathBuf>,
    /// The key of --cert-file
    #[arg(long, value_name = "FILE", requires = "cert_file", help_heading = "Downloads")]
    key_file: Option<PathBuf>,
    /// Accept any certificate from repositories and registries
    #[arg(long, help_heading = "Downloads")]
    insecure_skip_tls_verify: bool,
    /// Use HTTP instead of HTTPS for registries
    #[arg(long, help_heading = "Downloads")]
    plain_http: bool,
    /// Download nothing: use the cache, or fail
    #[arg(long, help_heading = "Downloads")]
    offline: bool,
    /// Check with the server even if the exact version is in the cache
    #[arg(long, conflicts_with = "offline", help_heading = "Downloads")]
    refresh: bool,
    /// Keep downloads here [default: $DEPLOYER_CACHE_DIR, or deployer in the user's cache folder]
    #[arg(long, value_name = "FOLDER", help_heading = "Downloads")]
    cache_dir: Option<PathBuf>,
}

impl FetchArgs {
    /// Reads standard input if the password is there, so call it once.
    pub fn options(&self) -> anyhow::Result<FetchOptions> {
        let mut options = self.ca_file.iter().fold(FetchOptions::new(), FetchOptions::ca_file);
        options = self.cache_dir.iter().fold(options, FetchOptions::cache_dir);
        options = self.registry_config.iter().fold(options, FetchOptions::registry_config);
        options = self.repository_config.iter().fold(options, FetchOptions::repository_config);
        if let Some(username) = &self.username {
            options = options.credentials(username, read_password()?);
        }
        if let (Some(certificate), Some(key)) = (&self.cert_file, &self.key_file) {
            options = options.client_certificate(certificate, key);
        }
        let switches: [Switch<_>; 5] = [
            (self.pass_credentials, FetchOptions::pass_credentials),
            (self.insecure_skip_tls_verify, FetchOptions::insecure_skip_tls_verify),
            (self.plain_http, FetchOptions::plain_http),
            (self.offline, FetchOptions::offline),
            (self.refresh, FetchOptions::refresh),
        ];
        Ok(switch_on(options, &switches))
    }
}

fn read_password() -> anyhow::Result<String> {
    let mut text = String::new();
    std::io::stdin().take(1 << 20).read_to_string(&mut text).context("cannot read the password from standard input")?;
    let password = text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
    anyhow::ensure!(!password.is_empty(), "--password-stdin found no password on standard input");
    Ok(password.to_owned())
}
