//! The options for downloads.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use deployer_core::declare;
use reqwest::header::HeaderValue;
use url::{Origin, Url};

use crate::confinement::Confinement;

declare! {
    /// How charts, files and images are downloaded: credentials, certificates and the cache.
    ///
    /// Proxies are taken from `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`. If a server asks for credentials that you
    /// have not given here, deployer looks for them in Helm's and Docker's configuration.
    ///
    /// ```
    /// # use deployer_fetch as deployer;
    /// let options = deployer::FetchOptions::new().credentials("robot", "s3cret").ca_file("corporate-ca.pem");
    /// assert!(!format!("{options:?}").contains("s3cret"));
    /// ```
    #[derive(Clone, Debug, Default)]
    pub struct FetchOptions for (FetchOptions) {
        /// For whichever host the chart, URL or bundle names.
        login: Option<Login>,
        host_logins: Vec<(String, Login)>,
        pub(super) origin_logins: Vec<(Origin, Login)>,
        pub(super) tls: Tls,
        pub(super) confinement: Option<Arc<Confinement>>,
        /// Speaks HTTP to OCI registries, in place of HTTPS, and follows redirects from HTTPS to HTTP.
        pub(super) plain_http: bool => plain_http() = true,
        /// Uses only the cache. Anything that would need the network is an error.
        pub offline: bool => offline() = true,
        /// Asks the server even if the exact version is cached, in case that version has been published again.
        pub refresh: bool => refresh() = true,
        /// Whether to do without the logins and repositories that Helm and Docker have stored.
        pub skips_stored_credentials: bool,
        /// Keeps downloads here, in place of `$DEPLOYER_CACHE_DIR` or `deployer` in the user's cache folder.
        pub(super) cache_dir: Option<PathBuf> => cache_dir(path: impl Into<PathBuf>) = Some(path.into()),
        /// Also sends a repository's credentials to the host that its index names for the chart, even if that is
        /// another host.
        pub(super) pass_credentials: bool => pass_credentials() = true,
        /// Takes the logins of `helm registry login` from this file, in place of `$HELM_REGISTRY_CONFIG`.
        pub(super) registry_config: Option<PathBuf> => registry_config(path: impl Into<PathBuf>) = Some(path.into()),
        /// Takes the repositories of `helm repo add` from this file, in place of `$HELM_REPOSITORY_CONFIG`.
        pub(super) repository_config: Option<PathBuf>
            => repository_config(path: impl Into<PathBuf>) = Some(path.into()),
    }
}

/// A user name and its password.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Login {
    pub username: String,
    pub password: String,
}

impl Login {
    pub fn header(&self) -> Option<HeaderValue> {
        secret_header(&format!("Basic {}", BASE64_STANDARD.encode(format!("{}:{}", self.username, self.password))))
    }
}

pub(super) fn secret_header(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_str(text).ok()?;
    value.set_sensitive(true);
    Some(value)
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

    /// Logs in to the host that the chart, URL or bundle names. The password is sent to no other host.
    #[must_use]
    pub fn credentials(self, username: impl Into<String>, password: impl Into<String>) -> Self {
        Self { login: Some(Login { username: username.into(), password: password.into() }), ..self }
    }

    /// Logs in to `host`, which is `name` or `name:port`, whenever a download goes there, such as that of a dependency
    /// or an image. A name with no port means HTTPS, unless [`plain_http`](Self::plain_http) is set.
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

    /// Trusts the certificate authorities in a PEM file, in addition to the system's.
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

    /// Accepts any certificate. Anyone who can intercept the connection can then read the credentials, and change
    /// content that is not pinned.
    #[must_use]
    pub fn insecure_skip_tls_verify(mut self) -> Self {
        self.tls.skip_verify = true;
        self
    }

    /// Ties the credentials that name no host to the host of `url` (HTTP, HTTPS or OCI), or drops them if there is
    /// none. Options must pass through here before they are used for anything that the user did not name.
    #[doc(hidden)]
    pub fn only_for(mut self, url: Option<&str>) -> Self {
        let url = url.map(|url| url.replacen("oci://", &format!("{}://", self.registry_scheme()), 1));
        let origin = url.and_then(|url| Url::parse(&url).ok()).map(|url| url.origin());
        self.origin_logins.extend(origin.zip(self.login.take()));
        self
    }

    /// These options with the login for `index` given to the host of `link` too, if the user has allowed that.
    pub(super) fn passing_login(&self, index: &Url, link: &Url) -> Option<Self> {
        let loses_encryption = index.scheme() == "https" && link.scheme() == "http" && !self.plain_http;
        let is_wanted = self.pass_credentials && !loses_encryption && self.login_for(link).is_none();
        let login = self.login_for(index).filter(|_| is_wanted)?;
        let mut options = self.clone();
        options.origin_logins.push((link.origin(), login.clone()));
        Some(options)
    }

    pub(super) fn registry_scheme(&self) -> &'static str {
        if self.plain_http { "http" } else { "https" }
    }

    pub(super) fn login_for(&self, url: &Url) -> Option<&Login> {
        let (origin, name, port) = (url.origin(), url.host_str()?, url.port_or_known_default()?);
        let is_usual_port = url.port().is_none() && (url.scheme() == "https" || self.plain_http);
        let is_host = |host: &str| {
            host.eq_ignore_ascii_case(&format!("{name}:{port}")) || (is_usual_port && host.eq_ignore_ascii_case(name))
        };
        let by_origin = self.origin_logins.iter().find(|(given, _)| *given == origin).map(|(_, login)| login);
        by_origin.or_else(|| self.host_logins.iter().find(|(host, _)| is_host(host)).map(|(_, login)| login))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn logs_in(options: &FetchOptions, url: &str) -> bool {
        options.login_for(&url.parse().unwrap()).is_some()
    }

    #[test]
    fn credentials_go_to_one_scheme_host_and_port() {
        let given = FetchOptions::new().credentials("me", "s3cret");
        assert!(!logs_in(&given, "https://charts.example/x"));
        for options in [
            given.clone().only_for(Some("https://charts.example/stable")),
            given.clone().only_for(Some("oci://charts.example/web:1")).only_for(Some("https://other.example")),
            FetchOptions::new().credentials_for("Charts.example", "me", "s3cret"),
        ] {
            assert!(logs_in(&options, "https://charts.example:443/other/x.tgz"));
            for other in [
                "http://charts.example",
                "https://charts.example:8443",
                "https://a.charts.example",
                "https://other.example",
            ] {
                assert!(!logs_in(&options, other), "{other}");
            }
        }
        assert!(!logs_in(&given.only_for(None).only_for(Some("https://charts.example")), "https://charts.example"));
    }
}
