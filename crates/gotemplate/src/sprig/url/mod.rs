//! URLs by Go's rules. The url crate follows browsers, which rewrite what they read and refuse relative URLs.

pub(crate) mod escape;

use std::net::Ipv6Addr;

use self::escape::{Part, escape, unescape};
use super::Family;
use crate::{Args, CallError, CallResult, Context, Function, Param, Value};

pub(super) const FUNCTIONS: Family = &[
    ("urlParse", Function::new(&[Param::Str], parse)),
    ("urlJoin", Function::new(&[Param::Map], join)),
    // Helm looks nothing up unless it is told to, and a chart must open no connection.
    ("getHostByName", Function::new(&[Param::Str], |_, _| Ok("".into())).unrepeatable()),
];

/// Why a URL is refused. It never quotes the URL, which may hold a password.
type Fault = &'static str;

#[derive(Default)]
struct Url {
    scheme: String,
    opaque: String,
    /// Still escaped, as the query is.
    userinfo: String,
    host: String,
    path: String,
    query: String,
    fragment: String,
}

/// Those parts of a URL, either of which may be empty. `None` if Go refuses it.
pub fn scheme_and_host(text: &str) -> Option<(String, String)> {
    Url::parse(text).ok().map(|url| (url.scheme, url.host))
}

fn parse(context: &mut Context, args: Args) -> CallResult {
    context.charge(args.str(0).len())?;
    let url = Url::parse(args.str(0)).map_err(|fault| CallError::new(format!("unable to parse url: {fault}")))?;
    let fields = [
        ("scheme", url.scheme.as_str()),
        ("opaque", &url.opaque),
        ("userinfo", &url.userinfo),
        ("host", &url.host),
        ("hostname", hostname(&url.host)),
        ("path", &url.path),
        ("query", &url.query),
        ("fragment", &url.fragment),
    ];
    Ok(Value::Map(fields.into_iter().map(|(name, text)| (name, text.into())).collect()))
}

fn join(context: &mut Context, args: Args) -> CallResult {
    let field = |name: &str| match args.map(0).get(name) {
        None => Ok(String::new()),
        Some(Value::Str(text)) => context.charge(text.len()).map(|()| text.to_string()),
        Some(other) => Err(CallError::new(format!("{name} must be a string, not {}", other.type_name()))),
    };
    let userinfo = Url::parse(&format!("scheme://{}@host", field("userinfo")?))
        .map_err(|fault| CallError::new(format!("unable to parse userinfo in dict: {fault}")))?
        .userinfo;
    let url = Url {
        scheme: field("scheme")?,
        opaque: field("opaque")?,
        userinfo,
        host: field("host")?,
        path: field("path")?,
        query: field("query")?,
        fragment: field("fragment")?,
    };
    Ok(url.to_text().into())
}

impl Url {
    fn parse(text: &str) -> Result<Self, Fault> {
        let (text, fragment) = text.split_once('#').unwrap_or((text, ""));
        if text.contains(|c: char| c.is_ascii_control()) {
            return Err("invalid control character in URL");
        }
        let (scheme, rest) = cut_scheme(text)?;
        let (mut rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (scheme, query, fragment) = (scheme.to_ascii_lowercase(), query.to_owned(), unescape(fragment)?);
        let mut url = Self { scheme, query, fragment, ..Self::default() };
        if !url.scheme.is_empty() && !rest.starts_with('/') {
            return Ok(Self { opaque: rest.to_owned(), ..url });
        }
        if has_colon_before_slash(rest) {
            return Err("first path segment in URL cannot contain colon");
        }
        if let Some(after) = rest.strip_prefix("//").filter(|after| !url.scheme.is_empty() || !after.starts_with('/')) {
            let (authority, path) = after.split_at(after.find('/').unwrap_or(after.len()));
            let (userinfo, host) = authority.rsplit_once('@').unwrap_or(("", authority));
            url.host = read_host(&url.scheme, host)?;
            url.userinfo = normalize_userinfo(userinfo)?;
            rest = path;
        }
        Ok(Self { path: unescape(rest)?, ..url })
    }

    fn to_text(&self) -> String {
        let around = |before: &str, text: &str, after: &str| {
            if text.is_empty() { String::new() } else { [before, text, after].concat() }
        };
        let mut out = around("", &self.scheme, ":");
        if self.opaque.is_empty() {
            let authority = around("", &self.userinfo, "@") + &escape(&self.host, Part::Host);
            let path = if self.path == "*" { self.path.clone() } else { escape(&self.path, Part::Path) };
            if !authority.is_empty() || !out.is_empty() && !path.is_empty() {
                out.extend(["//", &authority]);
            }
            if out.is_empty() && has_colon_before_slash(&path) {
                out.push_str("./");
            }
            out += &around(if self.host.is_empty() || path.starts_with('/') { "" } else { "/" }, &path, "");
        }
        out + &self.opaque + &around("?", &self.query, "") + &around("#", &escape(&self.fragment, Part::Fragment), "")
    }
}

fn has_colon_before_slash(path: &str) -> bool {
    path.split('/').next().is_some_and(|first| first.contains(':'))
}

fn cut_scheme(text: &str) -> Result<(&str, &str), Fault> {
    let is_scheme = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_alphabetic())
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    };
    match text.split_once(':') {
        Some(("", _)) => Err("missing protocol scheme"),
        Some((scheme, rest)) if is_scheme(scheme) => Ok((scheme, rest)),
        _ => Ok(("", text)),
    }
}

fn normalize_userinfo(text: &str) -> Result<String, Fault> {
    if !text.chars().all(|c| c.is_ascii_alphanumeric() || "-._:~!$&'()*+,;=%@".contains(c)) {
        return Err("invalid userinfo");
    }
    let parts = text.splitn(2, ':').map(|part| Ok(escape(&unescape(part)?, Part::Userinfo)));
    Ok(parts.collect::<Result<Vec<_>, Fault>>()?.join(":"))
}

fn is_port(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

fn read_host(scheme: &str, text: &str) -> Result<String, Fault> {
    let port = if let Some(bracketed) = text.strip_prefix('[') {
        let (address, after) = bracketed.rsplit_once(']').ok_or("missing ']' in host")?;
        let address = address.split_once("%25").map_or(address, |(address, _zone)| address);
        address.parse::<Ipv6Addr>().map_err(|_| "invalid IP-literal")?;
        after.strip_prefix(':').or(after.is_empty().then_some(""))
    } else if text.contains('[') {
        return Err("invalid IP-literal");
    } else {
        // Other schemes list several hosts, each with its port.
        let cut = if matches!(scheme, "http" | "https") { text.split_once(':') } else { text.rsplit_once(':') };
        Some(cut.map_or("", |(_, port)| port))
    };
    if !port.is_some_and(is_port) {
        return Err("invalid port after host");
    }
    if text.bytes().any(|byte| byte.is_ascii() && byte != b'%' && !Part::Host.allows(byte)) {
        return Err("invalid character in host name");
    }
    if text.split('%').skip(1).any(|code| code.starts_with(|c| ('0'..'8').contains(&c)) && !code.starts_with("25")) {
        return Err("invalid URL escape");
    }
    unescape(text)
}

fn hostname(host: &str) -> &str {
    let name = host.rsplit_once(':').filter(|(_, port)| is_port(port)).map_or(host, |(name, _)| name);
    name.strip_prefix('[').and_then(|name| name.strip_suffix(']')).unwrap_or(name)
}
