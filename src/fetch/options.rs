//! What the user says about how to download.

use std::fmt;
use std::path::PathBuf;

/// How charts, files and images are downloaded: credentials, certificates and the cache.
///
/// Proxies come from `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`. Credentials that are not given here are looked
/// for in Helm's and Docker's configuration, once a server asks for some.
///
/// ```
/// let options = deployer::FetchOptions::new().credentials("robot", "s3cret").ca_file("corporate-ca.pem");
/// assert!(!format!("{options:?}").contains("s3cret"));
/// ```
#[derive(Clone, Debug, Default)]
pub struct FetchOptions {
    pub(super) login: Option<Login>,
    pub(super) host_logins: Vec<(String, Login)>,
    pub(super) tls: Tls,
    pub(super) plain_http: bool,
    pub(super) offline: bool,
    pub(super) cache_dir: Option<PathBuf>,
}

/// A user name and its password.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Login {
    pub username: String,
    pub password: String,
}

impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Login(hidden)")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Tls {
    pub ca_files: Vec<PathBuf>,
    /// The files of a certificate and of its key.
    pub identity: Option<(PathBuf, PathBuf)>,
    pub skip_verify: bool,
}

impl FetchOptions {
    /// No credentials, the system's certificate authorities, and the user's cache folder.
    pub fn new() -> Self {
        Self::default()
    }

    /// Logs in to the host that the chart, URL or bundle names. No other host gets to see the password.
    #[must_use]
    pub fn credentials(mut self, username: impl Into<String>, password: impl Into<String>) -> Self {
        self.login = Some(Login { username: username.into(), password: password.into() });
        self
    }

    /// Logs in to `host` (`name` or `name:port`), wherever it is met: as the home of a dependency or of an image, say.
    #[must_use]
    pub fn credentials_for(
        mut self,
        host: impl Into<String>,
        username: impl Into<String>,
        password: impl Into<String>,
    ) -> Self {
        self.host_logins.push((host.into(), Login { username: username.into(), password: password.into() }));
        self
    }

    /// Trusts the certificate authorities in a PEM file, beside the system's.
    #[must_use]
    pub fn ca_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.tls.ca_files.push(path.into());
        self
    }

    /// Shows this certificate to servers that ask for one. Both files are PEM.
    #[must_use]
    pub fn client_certificate(mut self, certificate: impl Into<PathBuf>, key: impl Into<PathBuf>) -> Self {
        self.tls.identity = Some((certificate.into(), key.into()));
        self
    }

    /// Accepts any certificate, so anyone on the way can read the credentials and change what is not pinned.
    #[must_use]
    pub fn insecure_skip_tls_verify(mut self) -> Self {
        self.tls.skip_verify = true;
        self
    }

    /// Speaks HTTP to OCI registries, in place of HTTPS.
    #[must_use]
    pub fn plain_http(mut self) -> Self {
        self.plain_http = true;
        self
    }

    /// Uses only the cache. Whatever would need the network is an error.
    #[must_use]
    pub fn offline(mut self) -> Self {
        self.offline = true;
        self
    }

    /// Keeps downloads here, in place of `$DEPLOYER_CACHE_DIR` or `deployer` in the user's cache folder.
    #[must_use]
    pub fn cache_dir(mut self, path: impl Into<PathBuf>) -> Self {
        self.cache_dir = Some(path.into());
        self
    }
}
