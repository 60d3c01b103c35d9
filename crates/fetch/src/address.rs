//! URLs, and the secrets that people write into them.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, percent_decode_str, utf8_percent_encode};
use url::Url;

use super::options::Login;
use deployer_core::error::{Error, Result};

/// Escapes all but the characters that mean the same anywhere in a URL.
pub fn url_escape(text: &str) -> PercentEncode<'_> {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(text, ESCAPED)
}

/// Whether `text` is meant as an HTTP or HTTPS URL.
pub fn is_url(text: &str) -> bool {
    let scheme = text.split_once("://").map_or("", |(scheme, _)| scheme);
    scheme.eq_ignore_ascii_case("http") || scheme.eq_ignore_ascii_case("https")
}

/// A URL as it may be shown: without its user and password, and without its query, which often holds a token.
/// Works on text, so that a URL that does not parse can be quoted too.
pub fn without_secrets(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else { return url.to_owned() };
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    let host = authority.rsplit('@').next().unwrap_or_default();
    let port = host.rsplit(']').next().and_then(|host| host.split_once(':')).map(|(_, port)| port);
    // What is no port is the start of a password with an unescaped `/`, `?` or `#`, which runs to the last `@`.
    let searched = if port.is_some_and(|port| port.parse::<u16>().is_err()) { rest } else { authority };
    let rest = searched.rfind('@').and_then(|at| rest.get(at + 1..)).unwrap_or(rest);
    format!("{scheme}://{}", rest.split(['?', '#']).next().unwrap_or_default())
}

pub(super) fn shown(url: &Url) -> String {
    without_secrets(url.as_str())
}

/// The `host:port` of a URL, or the host alone if the port is its scheme's.
pub(super) fn host_of(url: &Url) -> String {
    let host = url.host_str().unwrap_or_default();
    url.port().map_or_else(|| host.to_owned(), |port| format!("{host}:{port}"))
}

/// Reads an HTTP or HTTPS URL, and takes its credentials out of it.
pub(super) fn parse(text: &str) -> Result<(Url, Option<Login>)> {
    let invalid = |why: &dyn std::fmt::Display| Error::input(format!("invalid URL {:?}: {why}", without_secrets(text)));
    if !is_url(text) {
        return Err(invalid(&"it must start with https:// or http://"));
    }
    let mut url = Url::parse(text).map_err(|why| invalid(&why))?;
    let login = take_login(&mut url);
    Ok((url, login))
}

/// Resolves a link that a server gave. Credentials in it are the server's own to give, and are kept.
pub(super) fn resolve(base: &Url, link: &str) -> Result<Url> {
    let url = base.join(link).ok().filter(|url| is_url(url.as_str()));
    url.ok_or_else(|| {
        let link = super::quote(&without_secrets(link));
        super::fetch_error(format!("{} points to {link:?}, which is not an HTTP or HTTPS URL", shown(base)))
    })
}

fn take_login(url: &mut Url) -> Option<Login> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let login = Login { username: decode(url.username()), password: decode(url.password().unwrap_or_default()) };
    url.set_username("").and(url.set_password(None)).ok()?;
    Some(login)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_left_out_of_a_shown_url() {
        for (url, expected) in [
            ("https://me:s3cret@host/x.tgz", "https://host/x.tgz"),
            ("https://token@host:8443/x.tgz?signature=s3cret#part", "https://host:8443/x.tgz"),
            ("https://me:s3/cr@et@host/x.tgz", "https://host/x.tgz"),
            ("https://me:s3#cret@host/x.tgz", "https://host/x.tgz"),
            ("https://me:s3?cret@host/x.tgz", "https://host/x.tgz"),
            ("https://host/@scope/x.tgz", "https://host/@scope/x.tgz"),
            ("oci://[::1]:5000/web@sha256:00", "oci://[::1]:5000/web@sha256:00"),
            ("oci://me:s3cret@host/web@sha256:00", "oci://host/web@sha256:00"),
            ("charts/what?", "charts/what?"),
        ] {
            assert_eq!(without_secrets(url), expected);
        }
    }

    #[test]
    fn credentials_are_taken_out_and_decoded() {
        let (url, login) = parse("HTTPS://me:p%40ss@Host/x.tgz").unwrap();
        assert_eq!(url.as_str(), "https://host/x.tgz");
        assert_eq!(login, Some(Login { username: "me".into(), password: "p@ss".into() }));
    }

    #[test]
    fn a_server_cannot_point_to_a_local_file() {
        let (base, _) = parse("https://host/index.yaml").unwrap();
        assert!(resolve(&base, "file:///charts/x.tgz").unwrap_err().message().contains("not an HTTP or HTTPS URL"));
    }
}
