//! Logging in to a registry, in the way that it asks for.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use reqwest::header::{CONTENT_TYPE, HeaderValue, WWW_AUTHENTICATE};
use reqwest::{Method, Response, StatusCode};
use tokio::sync::{Mutex, OnceCell};
use url::Url;

use super::credentials::{self, Credential};
use crate::address::{self, shown};
use crate::http::{Body, Request, header, read_body, successful};
use crate::options::secret_header;
use crate::{Fetcher, blocking, fetch_error};
use deployer_core::error::Result;

/// The login to one repository.
pub(crate) struct Session {
    /// The registry as the user names it, which for Docker Hub is not where it answers.
    named: Url,
    api: Url,
    scope: String,
    credential: OnceCell<Option<Credential>>,
    authorization: Mutex<Option<HeaderValue>>,
}

impl Session {
    pub(super) fn new(named: Url, api: Url, scope: String) -> Self {
        Self { named, api, scope, credential: OnceCell::new(), authorization: Mutex::default() }
    }

    pub async fn send(&self, fetcher: &Fetcher, request: &Request<'_>) -> Result<Response> {
        let used = self.authorization.lock().await.clone();
        let response = fetcher.follow(request, only_for(&self.api, used.clone())).await?;
        // A host that we were merely sent on to has no say in where credentials go.
        if response.status() != StatusCode::UNAUTHORIZED || response.url().origin() != self.api.origin() {
            return Ok(response);
        }
        let renewed = {
            let mut current = self.authorization.lock().await;
            if *current == used {
                *current = self.answer(fetcher, header(&response, WWW_AUTHENTICATE).unwrap_or_default()).await?;
            }
            current.clone()
        };
        if renewed.is_none() || renewed == used {
            return Ok(response);
        }
        fetcher.follow(request, only_for(&self.api, renewed)).await
    }

    async fn credential(&self, fetcher: &Fetcher) -> Result<Option<&Credential>> {
        let find = || async {
            if let Some(login) = fetcher.options().login_for(&self.named) {
                return Ok(Some(Credential::Login(login.clone())));
            }
            if fetcher.options().skips_stored_credentials {
                return Ok(None);
            }
            let (host, observer) = (address::host_of(&self.named), fetcher.observer().clone());
            let helm_file = fetcher.options().registry_config.clone();
            blocking(move || Ok(credentials::stored(&host, helm_file, &observer))).await
        };
        Ok(self.credential.get_or_try_init(find).await?.as_ref())
    }

    async fn answer(&self, fetcher: &Fetcher, challenge: &str) -> Result<Option<HeaderValue>> {
        let (scheme, parameters) = parse_challenge(challenge);
        match (scheme.as_str(), self.credential(fetcher).await?) {
            ("basic", Some(Credential::Login(login))) => Ok(login.header()),
            ("bearer", credential) => self.token(fetcher, &parameters, credential).await,
            _ => Ok(None),
        }
    }

    /// Asks the service that the registry names for a token.
    async fn token(
        &self,
        fetcher: &Fetcher,
        challenge: &HashMap<String, String>,
        credential: Option<&Credential>,
    ) -> Result<Option<HeaderValue>> {
        let Some(realm) = challenge.get("realm") else { return Ok(None) };
        let mut url = address::resolve(&self.api, realm)?;
        if url.scheme() == "http" && !fetcher.options().plain_http {
            let message = format!("the registry asks for a login at {}, which is not encrypted", shown(&url));
            return Err(fetch_error(message));
        }
        let scopes = merge_scopes(&format!("{} {}", self.scope, challenge.get("scope").map_or("", String::as_str)));
        let mut fields = Vec::from_iter(challenge.get("service").map(|service| ("service", service.as_str())));
        let request = if let Some(Credential::Identity(token)) = credential {
            let scopes = scopes.join(" ");
            fields.extend([
                ("scope", scopes.as_str()),
                ("grant_type", "refresh_token"),
                ("refresh_token", token),
                ("client_id", "deployer"),
            ]);
            let form = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
            Request::new(Method::POST, url.clone())
                .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
                .body(Body::Secret(form.into()))
        } else {
            url.query_pairs_mut().extend_pairs(fields).extend_pairs(scopes.iter().map(|scope| ("scope", scope)));
            Request::new(Method::GET, url.clone())
        };
        let login = if let Some(Credential::Login(login)) = credential { login.header() } else { None };
        let response = successful(fetcher.follow(&request, only_for(&url, login)).await?).await?;
        let answer: serde_json::Value =
            serde_json::from_slice(&read_body(response, 1 << 20).await?).unwrap_or_default();
        let token = ["token", "access_token"].iter().find_map(|key| answer[key].as_str().filter(|it| !it.is_empty()));
        let token = token.ok_or_else(|| fetch_error(format!("{} gave no token for the registry", shown(&url))))?;
        Ok(secret_header(&format!("Bearer {token}")))
    }
}

/// One scope for each resource in `list`, with all the actions that are named for it.
///
/// The registry's challenge says what this request needs, such as Azure's `metadata_read` for the list of tags. Our
/// own scope saves asking again for the next request.
fn merge_scopes(list: &str) -> Vec<String> {
    let mut resources = BTreeMap::<&str, BTreeSet<&str>>::new();
    for scope in list.split_whitespace() {
        let (resource, actions) = scope.rsplit_once(':').unwrap_or((scope, ""));
        resources.entry(resource).or_default().extend(actions.split(',').filter(|action| !action.is_empty()));
    }
    let written = |(resource, actions): (&str, BTreeSet<&str>)| match actions.is_empty() {
        true => resource.to_owned(),
        false => format!("{resource}:{}", Vec::from_iter(actions).join(",")),
    };
    resources.into_iter().map(written).collect()
}

fn only_for(owner: &Url, authorization: Option<HeaderValue>) -> impl Fn(&Url) -> Option<HeaderValue> + use<> {
    let origin = owner.origin();
    move |url| authorization.clone().filter(|_| url.origin() == origin)
}

/// Reads `Bearer realm="https://…",service=name` into its scheme and parameters, with their names in lower case.
fn parse_challenge(text: &str) -> (String, HashMap<String, String>) {
    let (scheme, mut rest) = text.trim().split_once(' ').unwrap_or((text.trim(), ""));
    let mut parameters = HashMap::new();
    while let Some((name, after)) = rest.split_once('=') {
        let (after, end) = after.trim_start().strip_prefix('"').map_or((after, ','), |quoted| (quoted, '"'));
        let (value, after) = after.split_once(end).unwrap_or((after, ""));
        parameters.entry(name.trim_matches([' ', ',']).to_ascii_lowercase()).or_insert_with(|| value.trim().to_owned());
        rest = after;
    }
    (scheme.to_ascii_lowercase(), parameters)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_challenge_may_quote_commas_and_equals_signs() {
        let (scheme, parameters) =
            parse_challenge(r#"Bearer scope="repository:a:pull,push", Service=registry,realm="https://host/t?a=b""#);
        assert_eq!(scheme, "bearer");
        assert_eq!(parameters["scope"], "repository:a:pull,push");
        assert_eq!(parameters["service"], "registry");
        assert_eq!(parameters["realm"], "https://host/t?a=b");
    }
}
