//! The credentials that `helm registry login` and `docker login` keep, and those of credential helpers.

use std::path::PathBuf;

use docker_credential::{CredentialRetrievalError as Failure, DockerCredential};

use crate::error::{Error, Location, Result};
use crate::event::Observer;
use crate::fetch::cache::path_from_env;
use crate::fetch::helm_config::{helm_path, read_config};
use crate::fetch::options::Login;

#[derive(Clone)]
pub(super) enum Credential {
    Login(Login),
    /// An OAuth refresh token.
    Identity(String),
}

/// The first credentials for `host`. A store that fails is passed over with a warning, as the content may be public.
pub(super) fn stored(host: &str, observer: &Observer) -> Option<Credential> {
    let server = if host == super::DOCKER_HUB { "https://index.docker.io/v1/" } else { host };
    let docker_folder = path_from_env("DOCKER_CONFIG").or_else(|| Some(std::env::home_dir()?.join(".docker")));
    let files =
        [helm_path("HELM_REGISTRY_CONFIG", "registry/config.json"), docker_folder.map(|it| it.join("config.json"))];
    files.into_iter().flatten().find_map(|path| {
        read(path, server).unwrap_or_else(|error| {
            observer.warn(format!("going on without the credentials for {host}: {error}"));
            None
        })
    })
}

fn read(path: PathBuf, server: &str) -> Result<Option<Credential>> {
    let Some(text) = read_config(&path)?.filter(|text| !text.trim().is_empty()) else { return Ok(None) };
    let why = match docker_credential::get_credential_from_reader(text.as_bytes(), server) {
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
    Err(Error::input(why).at(Location::of_path(&path)))
}
