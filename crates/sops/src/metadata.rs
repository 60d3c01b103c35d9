//! What a file says under its key `sops`: who can decrypt it, and which of its values are encrypted.

use std::io::Read;

use age::Identity;
use age::armor::ArmoredReader;
use regex::Regex;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::keys::Identities;
use crate::shamir;

/// For each kind of key that only `sops` can use: its name in the file, its name for people, and what identifies one.
const OTHER_KEYS: [(&str, &str, &str); 6] = [
    ("kms", "AWS KMS", "arn"),
    ("gcp_kms", "Google Cloud KMS", "resource_id"),
    ("hckms", "Huawei Cloud KMS", "key_id"),
    ("azure_kv", "Azure Key Vault", "name"),
    ("hc_vault", "Vault", "key_name"),
    ("pgp", "PGP", "fp"),
];

#[derive(Deserialize)]
pub(crate) struct Metadata {
    pub mac: String,
    pub lastmodified: String,
    #[serde(default)]
    pub mac_only_encrypted: bool,
    key_groups: Option<Vec<KeyGroup>>,
    #[serde(default)]
    shamir_threshold: usize,
    unencrypted_suffix: Option<String>,
    encrypted_suffix: Option<String>,
    unencrypted_regex: Option<String>,
    encrypted_regex: Option<String>,
    /// The keys of a file that has no `key_groups`.
    #[serde(flatten)]
    only_group: KeyGroup,
}

#[derive(Deserialize)]
struct KeyGroup {
    age: Option<Vec<AgeKey>>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

#[derive(Deserialize)]
struct AgeKey {
    recipient: String,
    /// The data key or a share of it, encrypted for the recipient.
    enc: String,
}

/// Which values have to be encrypted, by the keys on the way to them.
pub(crate) struct Coverage {
    pattern: Regex,
    encrypts_matches: bool,
}

impl Coverage {
    pub fn covers(&self, path: &[&str]) -> bool {
        path.iter().any(|key| self.pattern.is_match(key)) == self.encrypts_matches
    }
}

impl Metadata {
    fn groups(&self) -> &[KeyGroup] {
        let groups = self.key_groups.as_deref().filter(|groups| !groups.is_empty());
        groups.unwrap_or(std::slice::from_ref(&self.only_group))
    }

    /// The key of the file's values, if `identities` open enough of its key groups.
    pub fn data_key(&self, identities: &Identities) -> Option<Vec<u8>> {
        let open = |group: &KeyGroup| group.age.iter().flatten().find_map(|key| key.open(identities));
        let mut shares: Vec<_> = self.groups().iter().filter_map(open).collect();
        match (self.groups().len(), self.shamir_threshold) {
            (1, _) => shares.pop(),
            (all, 0) if shares.len() < all => None,
            (_, threshold) if shares.len() < threshold => None,
            _ => shamir::combine(&shares),
        }
    }

    /// Whether it names a key of a service, of PGP, of SSH or of an age plugin.
    pub fn has_keys_for_sops(&self) -> bool {
        let is_for_sops = |group: &KeyGroup| {
            group.other_keys().next().is_some() || group.age.iter().flatten().any(|key| !key.is_native())
        };
        self.groups().iter().any(is_for_sops)
    }

    /// A line for each key that the file is encrypted for.
    pub fn describe_keys(&self) -> String {
        const LONGEST_NAME: usize = 120;
        let line = |(kind, name): (&str, &str)| {
            let name: String = name.chars().filter(|c| !c.is_control()).take(LONGEST_NAME).collect();
            format!("it is encrypted for the {kind} key {name}\n")
        };
        let mut lines = String::new();
        for group in self.groups() {
            let age = group.age.iter().flatten().map(|key| ("age", key.recipient.as_str()));
            lines.extend(age.chain(group.other_keys()).map(line));
        }
        if self.groups().len() > 1 {
            lines += &format!("it needs keys from {} of its {} key groups", self.shamir_threshold, self.groups().len());
        }
        lines
    }

    /// `None` if comments decide, which the parser does not keep.
    pub fn coverage(&self) -> Option<Coverage> {
        let given = |rule: &Option<String>| rule.clone().filter(|rule| !rule.is_empty());
        let ending = |suffix: &Option<String>| given(suffix).map(|suffix| format!("{}$", regex::escape(&suffix)));
        let encrypted = given(&self.encrypted_regex).or(ending(&self.encrypted_suffix));
        let encrypts_matches = encrypted.is_some();
        let pattern = encrypted.or(given(&self.unencrypted_regex)).or(ending(&self.unencrypted_suffix))?;
        Some(Coverage { pattern: Regex::new(&pattern).ok()?, encrypts_matches })
    }
}

impl KeyGroup {
    /// The kind and the name of each key that is not one of age.
    fn other_keys(&self) -> impl Iterator<Item = (&str, &str)> {
        OTHER_KEYS.into_iter().flat_map(|(list, kind, name)| {
            let keys = self.others.get(list).and_then(Value::as_array).into_iter().flatten();
            keys.map(move |key| (kind, key[name].as_str().unwrap_or_default()))
        })
    }
}

impl AgeKey {
    /// In Bech32 the last `1` ends the prefix, and a plugin has its name there.
    fn is_native(&self) -> bool {
        matches!(self.recipient.rsplit_once('1'), Some(("age" | "age1pq", _)))
    }

    fn open(&self, identities: &Identities) -> Option<Vec<u8>> {
        let decryptor = age::Decryptor::new_buffered(ArmoredReader::new(self.enc.as_bytes())).ok()?;
        let identities = identities.usable.iter().map(|identity| &**identity as &dyn Identity);
        let mut key = Vec::new();
        decryptor.decrypt(identities).ok()?.read_to_end(&mut key).ok()?;
        Some(key)
    }
}
