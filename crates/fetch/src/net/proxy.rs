//! Which proxy leads to a server, by the rules of Go's HTTP client.

use std::net::IpAddr;

use http::Uri;

use deployer_core::error::{Error, ErrorKind, Result};

/// The proxy that the environment names for `url`, written as reqwest takes it.
pub fn for_url(url: &url::Url) -> Result<Option<String>> {
    let Ok(server) = url.origin().ascii_serialization().parse() else { return Ok(None) };
    // Go leaves it to a SOCKS proxy to look names up, which reqwest does only for `socks5h`.
    Ok(choose(None, &server, super::variable)?.map(|proxy| proxy.to_string().replacen("socks5://", "socks5h://", 1)))
}

/// The kubeconfig's `proxy-url` always applies. One from the environment spares loopback and what `NO_PROXY` names.
pub fn choose(
    configured: Option<&str>,
    server: &Uri,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<Uri>> {
    if let Some(configured) = configured {
        return parse(configured, "proxy-url").map(Some);
    }
    let variable = |name: &str| variable(name).or_else(|| variable(&name.to_lowercase()));
    let (name, default_port) =
        if server.scheme_str() == Some("http") { ("HTTP_PROXY", 80) } else { ("HTTPS_PROXY", 443) };
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']).to_lowercase();
    let port = server.port_u16().unwrap_or(default_port);

    let is_local = host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    let exceptions = variable("NO_PROXY").unwrap_or_default().to_lowercase();
    if is_local || exceptions.split(',').any(|exception| covers(exception.trim(), &host, port)) {
        return Ok(None);
    }
    variable(name).map(|proxy| parse(&proxy, name)).transpose()
}

fn parse(proxy: &str, setting: &str) -> Result<Uri> {
    let scheme = if proxy.contains("://") { "" } else { "http://" };
    let url = format!("{scheme}{}", proxy.trim()).parse::<Uri>().ok();
    // Not quoted, as it may hold a password.
    url.filter(|url| matches!(url.scheme_str(), Some("http" | "https" | "socks5" | "socks5h")))
        .ok_or_else(|| Error::new(ErrorKind::Config, format!("{setting} is not an http, https or socks5 URL")))
}

/// Whether an entry of `NO_PROXY` names the server. One that makes no sense names nothing.
pub(crate) fn covers(entry: &str, host: &str, port: u16) -> bool {
    if let Some((network, bits)) = entry.split_once('/') {
        return in_network(host, network, bits).unwrap_or(false);
    }
    let name = match entry.rsplit_once(':') {
        Some((name, only_port)) if entry.parse::<IpAddr>().is_err() => {
            if only_port.parse() != Ok(port) {
                return false;
            }
            name.trim_matches(['[', ']'])
        }
        _ => entry,
    };
    match (host.parse::<IpAddr>(), name.trim_start_matches('*')) {
        (_, "") => name == "*",
        (Ok(ip), _) => name.parse() == Ok(ip),
        (_, suffix) if suffix.starts_with('.') => host.ends_with(suffix),
        (_, domain) => host == domain || host.ends_with(&format!(".{domain}")),
    }
}

fn in_network(host: &str, network: &str, bits: &str) -> Option<bool> {
    let shared_bits = match (host.parse().ok()?, network.parse().ok()?) {
        (IpAddr::V4(host), IpAddr::V4(network)) => (host.to_bits() ^ network.to_bits()).leading_zeros(),
        (IpAddr::V6(host), IpAddr::V6(network)) => (host.to_bits() ^ network.to_bits()).leading_zeros(),
        _ => return None,
    };
    Some(shared_bits >= bits.parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(configured: Option<&str>, server: &str, environment: &[(&str, &str)]) -> Option<String> {
        let variable =
            |name: &str| environment.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string());
        choose(configured, &server.parse().unwrap(), variable).unwrap().map(|proxy| proxy.to_string())
    }

    #[test]
    fn the_kubeconfig_beats_the_environment() {
        let environment =
            [("https_proxy", "secure.test:3128"), ("HTTP_PROXY", "http://plain.test"), ("NO_PROXY", "b.test")];
        assert_eq!(chosen(None, "https://a.test", &environment).unwrap(), "http://secure.test:3128/");
        assert_eq!(chosen(None, "http://a.test", &environment).unwrap(), "http://plain.test/");
        assert_eq!(chosen(Some("socks5://own.test"), "https://b.test", &environment).unwrap(), "socks5://own.test/");
        for server in ["https://b.test", "https://localhost:6443", "https://127.0.0.1", "https://[::1]:6443"] {
            assert_eq!(chosen(None, server, &environment), None, "{server}");
        }
    }

    #[test]
    fn all_proxy_is_not_read() {
        assert_eq!(chosen(None, "https://a.test", &[("ALL_PROXY", "proxy.test"), ("all_proxy", "proxy.test")]), None);
    }

    #[test]
    fn no_proxy_names_domains_addresses_and_networks() {
        for (no_proxy, server, is_direct) in [
            ("*", "https://api.corp.test", true),
            ("*", "https://192.0.2.1", true),
            ("x, CORP.test,", "https://api.corp.test", true),
            ("corp.test", "https://notcorp.test", false),
            (".corp.test", "https://corp.test", false),
            ("*.corp.test", "https://api.corp.test", true),
            ("corp.test:443", "https://corp.test", true),
            ("corp.test:443", "https://corp.test:6443", false),
            ("192.0.2.0/25", "https://192.0.2.127", true),
            ("192.0.2.0/25", "https://192.0.2.128", false),
            ("2.1", "https://192.0.2.1", false),
            ("2001:db8::/32", "https://[2001:db8::1]", true),
            ("2001:db8::1", "https://[2001:db8::1]:6443", true),
            ("[2001:db8::1]:6443", "https://[2001:db8::1]:6443", true),
            (",,/,:,<local>", "https://api.corp.test", false),
        ] {
            let proxy = chosen(None, server, &[("HTTPS_PROXY", "proxy.test"), ("NO_PROXY", no_proxy)]);
            assert_eq!(proxy.is_none(), is_direct, "{no_proxy} and {server}");
        }
    }
}
