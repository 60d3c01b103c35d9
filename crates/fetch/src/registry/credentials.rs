//! The credentials that `helm registry login` and `docker login` keep, and those of credential helpers.

use std::path::{Path, PathBuf};

use docker_credential::{CredentialRetrievalError as Failure, DockerCredential};
use serde_json::{Value, json};

use crate::cache::path_from_env;
use crate::helm_config::{helm_path, read_config};
use crate::options::Login;
use deployer_core::error::{Error, Location, Result};
use deployer_core::event::Observer;

#[derive(Clone)]
pub(super) enum Credential {
    Login(Login),
    /// An OAuth refresh token.
    Identity(String),
}

/// Docker files the login for all the names of its Hub under this one.
const DOCKER_HUB_KEY: &str = "https://index.docker.io/v1/";

/// The first credentials for `host`. A store that fails is passed over with a warning, as the content may be public.
pub(super) fn stored(host: &str, helm_file: Option<PathBuf>, observer: &Observer) -> Option<Credential> {
    let helm_file = helm_file.or_else(|| helm_path("HELM_REGISTRY_CONFIG", "registry/config.json"));
    let docker_folder = path_from_env("DOCKER_CONFIG").or_else(|| Some(std::env::home_dir()?.join(".docker")));
    [helm_file, docker_folder.map(|it| it.join("config.json"))].into_iter().flatten().find_map(|path| {
        in_file(&path, host).unwrap_or_else(|error| {
            observer.warn(format!("continuing without the credentials for {host}: {error}"));
            None
        })
    })
}

fn in_file(path: &Path, host: &str) -> Result<Option<Credential>> {
    let Some(text) = read_config(path)?.filter(|text| !text.trim().is_empty()) else { return Ok(None) };
    let invalid = |why: String| Error::input(why).at(Location::of_path(path));
    // The parser's own words could quote a password.
    let config: Value = serde_json::from_str(&text).map_err(|_| invalid("it is not valid JSON".into()))?;
    let is_hub = [super::DOCKER_HUB, super::DOCKER_HUB_API, "index.docker.io"].contains(&host);
    let mut keys = is_hub.then_some(DOCKER_HUB_KEY).into_iter().chain([host]);
    keys.find_map(|key| under_key(&config, key).map_err(invalid).transpose()).transpose()
}

/// As in Docker, one place is asked: the registry's own helper, or else the general one, or else `auths`. What is
/// left in `auths` from before a helper was set up is out of date.
fn under_key(config: &Value, key: &str) -> Result<Option<Credential>, String> {
    let helper = config["credHelpers"][key].as_str().or(config["credsStore"].as_str());
    let place = match helper.filter(|helper| !helper.is_empty()) {
        Some(helper) => json!({"credsStore": helper}),
        None => json!({"auths": config["auths"]}),
    };
    let why = match docker_credential::get_credential_from_reader(place.to_string().as_bytes(), key) {
        Ok(DockerCredential::UsernamePassword(_, password)) if password.is_empty() => return Ok(None),
        Ok(DockerCredential::UsernamePassword(username, password)) => {
            return Ok(Some(Credential::Login(Login { username, password })));
        }
        Ok(DockerCredential::IdentityToken(token)) => return Ok(Some(Credential::Identity(token))),
        Err(Failure::NoCredentialConfigured) => return Ok(None),
        Err(Failure::HelperFailure { stdout, .. }) if stdout.contains("credentials not found") => return Ok(None),
        // What a helper prints may hold a secret.
        Err(Failure::HelperFailure { helper, .. }) => format!("{helper} failed"),
        Err(Failure::HelperCommunicationError) => "the credential helper that it names cannot be run".to_owned(),
        Err(other) => other.to_string().to_lowercase(),
    };
    Err(why)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn docker_hub_has_one_key_for_all_its_names() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let ask = |config: Value, host: &str| {
            std::fs::write(&file, config.to_string()).unwrap();
            in_file(file.path(), host).map(|found| found.is_some()).map_err(|error| error.message().to_owned())
        };
        let login = json!({"username": "me", "password": "s3cret"});
        for host in ["docker.io", "registry-1.docker.io", "index.docker.io"] {
            assert_eq!(ask(json!({"auths": {DOCKER_HUB_KEY: login}}), host), Ok(true));
            let by_helper = ask(json!({"credHelpers": {DOCKER_HUB_KEY: "that-is-not-installed"}}), host);
            assert_eq!(by_helper, Err("the credential helper that it names cannot be run".into()));
        }
        assert_eq!(ask(json!({"auths": {DOCKER_HUB_KEY: login}}), "quay.io"), Ok(false));
    }
}
