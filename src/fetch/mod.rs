//! Downloads: HTTP, chart repositories, OCI registries and their cache.

mod options;

pub use options::FetchOptions;

/// A URL as it may be shown: without its user and password, and without its query, which often holds a token.
/// Works on text, so that a URL that does not parse can be quoted too.
pub(crate) fn without_secrets(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else { return url.to_owned() };
    // An `@` is taken for the end of a password even past a slash, since people leave passwords unescaped.
    let ends_login = |(at, _): &(usize, &str)| {
        let authority = rest.split('/').next().unwrap_or_default();
        *at < authority.len() || authority.split_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err())
    };
    let is_digest = |at: usize| rest.get(at..).is_some_and(|tail| tail.starts_with("@sha"));
    let login_end = rest.rmatch_indices('@').filter(|(at, _)| !is_digest(*at)).find(ends_login);
    let rest = login_end.and_then(|(at, _)| rest.get(at + 1..)).unwrap_or(rest);
    format!("{scheme}://{}", rest.split(['?', '#']).next().unwrap_or_default())
}
