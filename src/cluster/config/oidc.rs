//! The kubeconfig's `auth-provider: oidc`: an ID token, and a refresh token that gets new ones.
//!
//! Many providers take a refresh token only once, and answer with the next. That one has to be written back to the
//! kubeconfig, or its owner is locked out. kube's own provider does not do so.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::{SignedDuration, Timestamp};
use kube::config::AuthProviderConfig;
use reqwest::{RequestBuilder, StatusCode};
use serde_json::Value;
use url::Url;

use super::token_store::{Origin, TokenStore};
use crate::error::{Error, ErrorKind, Result, describe_chain};
use crate::fetch::net::tls::{self, Trust};
use crate::fetch::net::{http_client, proxy};
use crate::fetch::without_secrets;

pub(super) const ID_TOKEN: &str = "id-token";
pub(super) const REFRESH_TOKEN: &str = "refresh-token";
/// A token is given up this long before it expires, as clocks differ.
const MARGIN: SignedDuration = SignedDuration::from_secs(10);
const PATIENCE: Duration = Duration::from_secs(30);

/// The provider's `config` in the kubeconfig.
pub(super) type Settings = HashMap<String, String>;

pub(super) struct Oidc {
    settings: Mutex<Settings>,
    origin: Option<Origin>,
}

#[derive(Clone, PartialEq)]
pub(super) struct IdToken(pub String);

impl IdToken {
    fn of(settings: &Settings) -> Self {
        Self(setting(settings, ID_TOKEN).unwrap_or_default().to_owned())
    }

    /// When to stop using it. For a token that is missing or cannot be read, that is in the past.
    pub fn expiry(&self) -> Timestamp {
        self.time("exp").and_then(|end| end.checked_sub(MARGIN).ok()).unwrap_or(Timestamp::UNIX_EPOCH)
    }

    pub fn is_half_spent(&self) -> bool {
        let (now, end) = (Timestamp::now(), self.expiry());
        end.duration_since(now) <= self.time("iat").map_or(SignedDuration::ZERO, |start| now.duration_since(start))
    }

    fn time(&self, claim: &str) -> Option<Timestamp> {
        let claims = BASE64_URL_SAFE_NO_PAD.decode(self.0.split('.').nth(1)?.trim_end_matches('=')).ok()?;
        Timestamp::from_second(serde_json::from_slice::<Value>(&claims).ok()?[claim].as_f64()? as i64).ok()
    }
}

impl Oidc {
    pub fn of(provider: &AuthProviderConfig) -> Option<Self> {
        let settings = Mutex::new(provider.config.clone());
        (provider.name == "oidc").then(|| Self { settings, origin: Origin::of(provider) })
    }

    pub fn is_from_file(&self) -> bool {
        self.origin.is_some()
    }

    pub fn id_token(&self) -> IdToken {
        IdToken::of(&self.settings.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Gets another ID token, unless some other program has put one into the kubeconfig that `will_do`.
    ///
    /// It blocks, so it cannot be cancelled between spending the refresh token and saving the next one.
    pub fn renew(&self, will_do: impl Fn(&IdToken) -> bool) -> Result<()> {
        let mut settings = self.settings.lock().unwrap_or_else(PoisonError::into_inner);
        let store = self.origin.as_ref().and_then(TokenStore::lock);
        let is_same_login = |stored: &Settings| {
            ["idp-issuer-url", "client-id"].iter().all(|key| stored.get(*key) == settings.get(*key))
        };
        let store = store.filter(|store| is_same_login(&store.settings));
        // A kubeconfig that cannot be written has older tokens than those that we got ourselves.
        if let Some(store) = store.as_ref().filter(|store| {
            store.is_writable || IdToken::of(&store.settings).expiry() > IdToken::of(&settings).expiry()
        }) {
            settings.clone_from(&store.settings);
        }
        let current = IdToken::of(&settings);
        let is_valid = current.expiry() > Timestamp::now();
        let spent = match setting(&settings, REFRESH_TOKEN) {
            Some(token) if !(is_valid && will_do(&current)) => token.to_owned(),
            _ if is_valid => return Ok(()),
            _ => {
                return Err(failure(
                    "its id-token is missing or has expired, and it has no refresh-token; log in again",
                ));
            }
        };
        let answer = tokio::runtime::Handle::current().block_on(refresh(&settings, &spent))?;
        let field = |name: &str| answer[name].as_str().filter(|token| !token.is_empty()).map(str::to_owned);
        for (name, key) in [("id_token", ID_TOKEN), ("refresh_token", REFRESH_TOKEN)] {
            settings.extend(field(name).map(|token| (key.to_owned(), token)));
        }
        let saved = store.map_or(Ok(()), |store| store.save(&settings));
        // An ID token that is not saved is no loss, so a read-only kubeconfig works until its refresh token rotates.
        if setting(&settings, REFRESH_TOKEN) != Some(&spent) {
            saved?;
        }
        field("id_token").map(drop).ok_or_else(|| failure("the provider's answer has no id_token"))
    }
}

fn setting<'a>(settings: &'a Settings, key: &str) -> Option<&'a str> {
    settings.get(key).map(String::as_str).filter(|value| !value.is_empty())
}

fn failure(why: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Config, format!("the kubeconfig's OIDC login cannot be renewed: {why}"))
}

/// The provider's answer to a refresh token.
async fn refresh(settings: &Settings, refresh_token: &str) -> Result<Value> {
    let required = |key| setting(settings, key).ok_or_else(|| failure(format_args!("it has no {key}")));
    let (issuer, client_id) = (required("idp-issuer-url")?, required("client-id")?);
    let client = http_client(tls::client_config(Trust::Only(authorities(settings)?), None)?)?;

    let description = url(&format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/')))?;
    let (status, description) = send(client.get(description)).await?;
    let Some(endpoint) = description["token_endpoint"].as_str() else {
        return Err(failure(format_args!("{} answered {status}, with no token_endpoint", without_secrets(issuer))));
    };
    let endpoint = url(endpoint)?;

    let grant = [("grant_type", "refresh_token"), ("refresh_token", refresh_token)];
    let secret = setting(settings, "client-secret");
    // Providers want a client's secret in a header or in the form, and only their refusal tells which.
    if let Some(secret) = secret {
        let [user, password] =
            [client_id, secret].map(|text| url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>());
        let (status, answer) =
            send(client.post(endpoint.clone()).basic_auth(user, Some(password)).form(&grant)).await?;
        if status.is_success() {
            return Ok(answer);
        }
    }
    let form: Vec<_> =
        grant.into_iter().chain([("client_id", client_id)]).chain(secret.map(|it| ("client_secret", it))).collect();
    match send(client.post(endpoint).form(&form)).await? {
        (status, answer) if status.is_success() => Ok(answer),
        // The description of the error is left out, as some providers quote the token in it.
        (status, answer) => {
            let code = answer["error"].as_str().filter(|code| code.chars().all(|c| c.is_ascii_lowercase() || c == '_'));
            Err(failure(format_args!("the provider answered {status} ({}); log in again", code.unwrap_or("no reason"))))
        }
    }
}

fn url(text: &str) -> Result<Url> {
    let url = Url::parse(text).map_err(|_| failure(format_args!("{:?} is not a URL", without_secrets(text))))?;
    proxy::for_url(&url).map(|_| url)
}

async fn send(request: RequestBuilder) -> Result<(StatusCode, Value)> {
    let response = request.timeout(PATIENCE).send().await;
    let response = response.map_err(|cause| {
        failure(format_args!("cannot reach the provider: {}", describe_chain(&cause.without_url())))
    })?;
    Ok((response.status(), response.json().await.unwrap_or_default()))
}

fn authorities(settings: &Settings) -> Result<Vec<tls::Certificate>> {
    let pem =
        match (setting(settings, "idp-certificate-authority-data"), setting(settings, "idp-certificate-authority")) {
            (Some(data), _) => BASE64_STANDARD.decode(data.replace(char::is_whitespace, "")).unwrap_or_default(),
            (None, Some(path)) => std::fs::read(path)
                .map_err(|cause| Error::io("read the idp-certificate-authority", Path::new(path), &cause))?,
            (None, None) => return Ok(tls::system_authorities()),
        };
    tls::certificates(&pem).ok_or_else(|| failure("its idp-certificate-authority holds no certificate in PEM form"))
}
