//! The repositories that the user has named with `helm repo add`.

use std::path::PathBuf;

use serde::Deserialize;
use url::Url;

use super::cache::path_from_env;
use super::options::Login;
use super::{FetchOptions, address, blocking};
use deployer_core::error::{Error, Result};
use deployer_core::yaml;

/// Helm's `repositories.yaml`.
#[derive(Default, Deserialize)]
pub struct KnownRepositories {
    repositories: Option<Vec<KnownRepository>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct KnownRepository {
    name: String,
    url: String,
    username: String,
    password: String,
    ca_file: String,
    cert_file: String,
    key_file: String,
    #[serde(rename = "insecure_skip_tls_verify")]
    insecure_skip_tls_verify: bool,
    #[serde(rename = "pass_credentials_all")]
    pass_credentials_all: bool,
}

/// Where Helm keeps `file`, unless the environment variable `variable` says otherwise.
pub(super) fn helm_path(variable: &str, file: &str) -> Option<PathBuf> {
    let in_home = if cfg!(target_os = "macos") { "Library/Preferences" } else { ".config" };
    let user_folder = || path_from_env("XDG_CONFIG_HOME").or_else(|| Some(std::env::home_dir()?.join(in_home)));
    let helm_folder = || path_from_env("HELM_CONFIG_HOME").or_else(|| Some(user_folder()?.join("helm")));
    path_from_env(variable).or_else(|| Some(helm_folder()?.join(file)))
}

/// The text of a configuration file, or `None` if there is no such file.
pub(super) fn read_config(path: &std::path::Path) -> Result<Option<String>> {
    use std::io::ErrorKind::{NotADirectory, NotFound};
    match std::fs::read(path) {
        Ok(bytes) => Ok(Some(yaml::decode(&bytes, &path.display().to_string())?.into_owned())),
        Err(why) if matches!(why.kind(), NotFound | NotADirectory) => Ok(None),
        Err(why) => Err(Error::io("read the file", path, &why)),
    }
}

impl KnownRepositories {
    pub async fn load(options: &FetchOptions) -> Result<Self> {
        if options.skips_stored_credentials {
            return Ok(Self::default());
        }
        let chosen = options.repository_config.clone();
        blocking(|| {
            let Some(path) = chosen.or_else(|| helm_path("HELM_REPOSITORY_CONFIG", "repositories.yaml")) else {
                return Ok(Self::default());
            };
            let text = read_config(&path)?.unwrap_or_default();
            // The parser's own words and excerpt could quote a password.
            let files = yaml::typed::<Option<Self>>(&text, &path.display().to_string()).map_err(|error| {
                let place = error.location().cloned().unwrap_or_else(|| deployer_core::error::Location::of_path(&path));
                Error::input("this is not a list of repositories as Helm writes it").at(place)
            })?;
            Ok(files.into_iter().flatten().next().unwrap_or_default())
        })
        .await
    }

    fn all(&self) -> impl Iterator<Item = &KnownRepository> {
        self.repositories.iter().flatten()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.all().map(|known| known.name.as_str())
    }

    /// The URL of the repository called `name`, and `options` with what Helm knows of it. Credentials that name no
    /// host are taken to be for it.
    pub fn named(&self, name: &str, options: &FetchOptions) -> Option<(String, FetchOptions)> {
        let known = self.all().find(|known| known.name == name)?;
        Some((known.url.clone(), known.add_to(options.clone().only_for(Some(&known.url)))))
    }

    /// `options` with what Helm knows of the repository that `url` lies in. Credentials that name no host are taken
    /// to be for it.
    pub fn at(&self, url: &str, options: &FetchOptions) -> FetchOptions {
        let options = options.clone().only_for(Some(url));
        let Ok((url, _)) = address::parse(url) else { return options };
        let known = self.all().filter(|known| known.holds(&url)).max_by_key(|known| known.url.len());
        known.into_iter().fold(options, |options, known| known.add_to(options))
    }
}

impl KnownRepository {
    fn holds(&self, url: &Url) -> bool {
        address::parse(&self.url).is_ok_and(|(own, _)| {
            let below = url.path().strip_prefix(own.path().trim_end_matches('/'));
            own.origin() == url.origin() && below.is_some_and(|below| below.is_empty() || below.starts_with('/'))
        })
    }

    fn add_to(&self, mut options: FetchOptions) -> FetchOptions {
        if let Ok((url, in_url)) = address::parse(&self.url) {
            let own = Login { username: self.username.clone(), password: self.password.clone() };
            let login = Some(own).filter(|own| !own.password.is_empty()).or(in_url);
            if options.login_for(&url).is_none() {
                options.origin_logins.extend(login.map(|login| (url.origin(), login)));
            }
        }
        if !self.ca_file.is_empty() {
            options = options.ca_file(&self.ca_file);
        }
        if !self.cert_file.is_empty() && options.tls.identity.is_none() {
            options = options.client_certificate(&self.cert_file, &self.key_file);
        }
        options.tls.skip_verify |= self.insecure_skip_tls_verify;
        options.pass_credentials |= self.pass_credentials_all;
        options
    }
}
