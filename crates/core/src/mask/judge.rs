//! Tells passwords from the host names, user names and tags that Secrets also hold.
//!
//! Masking those would make diffs useless, and the gaps would reveal the values anyway.

/// A shorter value is too likely to be part of some other text.
pub(super) const SHORTEST: usize = 4;
/// A word of lowercase letters, or a number, needs this length to be taken for a secret.
const SHORTEST_WORD: usize = 6;
/// A longer run of letters and digits in a name or URL is a token.
const LONGEST_LABEL: usize = 19;

/// The endings of keys whose values are not secret.
const PUBLIC_KEYS: [&str; 19] = [
    "address",
    "bucket",
    "database",
    "db",
    "domain",
    "driver",
    "environment",
    "host",
    "image",
    "mode",
    "name",
    "namespace",
    "port",
    "region",
    "server",
    "tag",
    "type",
    "user",
    "version",
];
/// Parts of keys whose values are secret, whatever they look like.
const SECRET_KEYS: [&str; 8] = ["cookie", "credential", "key", "pass", "pwd", "salt", "secret", "token"];

pub(super) fn is_plain_word(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_lowercase()) || text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether finding `text` somewhere is a sign that it came from the secret.
pub(super) fn is_distinctive(text: &str) -> bool {
    text.trim().len() >= if is_plain_word(text) { SHORTEST_WORD } else { SHORTEST }
}

/// Whether `text` has the form of a host name, an address, a version, an image, or a URL with no login or token.
pub(super) fn looks_public(text: &str) -> bool {
    let mut labels = text.split(['.', '-', '_', ':', '/']);
    (text.contains('.') || text.contains("://"))
        && labels.all(|label| label.len() <= LONGEST_LABEL && label.bytes().all(is_lowercase_or_digit))
}

/// Whether one of a chart's values is a credential. A `secret` or `key` is often just the name of one.
pub(super) fn is_credential_setting(key: &str, value: &str) -> bool {
    let key = key.to_lowercase();
    let is_name = value.bytes().all(|byte| is_lowercase_or_digit(byte) || b"-./".contains(&byte));
    ["password", "passwd", "passphrase", "token"].iter().any(|ending| key.ends_with(ending))
        || ["secret", "apikey", "secretkey", "accesskey"].iter().any(|ending| key.ends_with(ending)) && !is_name
}

/// What has to be masked of one value of a Secret: the value, and the credentials inside a file or URL.
pub(super) fn secrets_in_entry<'a>(key: &str, value: &'a str) -> Vec<&'a str> {
    let is_certificate = value.starts_with("-----BEGIN CERTIFICATE") && !value.contains("PRIVATE KEY");
    let is_secret = match purpose_of(key) {
        Purpose::Secret => true,
        Purpose::Public => value.contains('@') && value.contains(':'),
        Purpose::Unknown => !(looks_public(value) || is_certificate || is_plain_word(value) && value.len() < 12),
    };
    let mut secrets = Vec::from_iter(is_secret.then_some(value));
    for line in value.lines() {
        if let Some((name, setting)) = line.split_once([':', '=']).filter(|(name, _)| name.len() < 64)
            && names_secret(name.trim_matches([' ', '\t', '"']))
        {
            secrets.push(setting.trim_matches([' ', '\t', '"', '\'', ',']));
        }
        secrets.extend(line.split_whitespace().filter_map(password_in_url));
    }
    secrets.retain(|secret| is_distinctive(secret));
    secrets
}

pub fn names_secret(key: &str) -> bool {
    purpose_of(key) == Purpose::Secret
}

#[derive(PartialEq)]
enum Purpose {
    Secret,
    Public,
    Unknown,
}

fn purpose_of(key: &str) -> Purpose {
    let key = key.to_lowercase();
    if PUBLIC_KEYS.iter().any(|ending| key.ends_with(ending)) {
        Purpose::Public
    } else if SECRET_KEYS.iter().any(|part| key.contains(part)) {
        Purpose::Secret
    } else {
        Purpose::Unknown
    }
}

fn password_in_url(word: &str) -> Option<&str> {
    let (login, _) = word.split_once("://")?.1.rsplit_once('@')?;
    login.split_once(':').map(|(_, password)| password)
}

fn is_lowercase_or_digit(byte: u8) -> bool {
    byte.is_ascii_lowercase() || byte.is_ascii_digit()
}
