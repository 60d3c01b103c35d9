//! Recognises an encrypted file, decrypts its values, and checks its MAC.

use aws_lc_rs::digest::{self, SHA256, SHA512};
use deployer_core::error::{Error, Location, Result};
use deployer_core::saved_plan::UNKNOWN;
use deployer_core::yaml;
use deployer_core::yaml::node::{Content, Node};
use serde_json::Value;

use crate::cipher::{self, Ciphertext};
use crate::metadata::{Coverage, Metadata};
use crate::plaintext;

const METADATA_KEY: &str = "sops";
/// An operator in the cluster decrypts objects of this kind.
const OPERATOR_KIND: &str = "SopsSecret";
const RESTORE: &str = "restore the file, and change it only with `sops edit`";

pub(crate) struct EncryptedFile<'a> {
    pub text: &'a str,
    pub name: &'a str,
    pub metadata: Metadata,
    /// Without their metadata.
    documents: Vec<Node>,
}

impl<'a> EncryptedFile<'a> {
    /// `None` for any other text. If that is not valid, its own parser will say so.
    pub fn parse(text: &'a str, name: &'a str) -> Result<Option<Self>> {
        if !text.contains(cipher::PREFIX) {
            return Ok(None);
        }
        let is_ours = |document: &yaml::Document| {
            let metadata = &document.value[METADATA_KEY];
            // A file whose MAC was cut out is damaged, and must not pass for a plain one.
            (metadata["mac"].is_string() || metadata["lastmodified"].is_string())
                && document.value["kind"] != OPERATOR_KIND
        };
        let documents = match yaml::documents(text, name) {
            Err(error) if text.lines().any(is_encrypted_mac) => return Err(error.with_hint(RESTORE)),
            documents => documents.unwrap_or_default(),
        };
        let Some(first) = documents.iter().find(|document| is_ours(document)) else { return Ok(None) };
        let place = |line| Location::new(name).with_line(line);
        let stated = &first.value[METADATA_KEY];
        if let Some(other) = documents.iter().find(|document| document.value[METADATA_KEY]["mac"] != stated["mac"]) {
            let error = Error::input("this document was not encrypted together with the others in its file");
            return Err(error
                .at(place(other.line))
                .with_hint("move it to a file of its own, or add it with `sops edit`"));
        }
        let metadata = serde_json::from_value(stated.clone()).map_err(|why| {
            Error::input(format!("the file's `sops` metadata is damaged: {why}"))
                .at(Location::new(name))
                .with_hint(RESTORE)
        })?;

        // To SOPS, `<<` is a key like any other, and part of the path that a value is encrypted with.
        let mut documents = Node::parse(&text.replace("!!merge <<:", "\"<<\":"), name)?;
        for document in &mut documents {
            if let Content::Map(entries) = &mut document.content {
                entries.retain(|(key, _)| key != METADATA_KEY);
            }
        }
        Ok(Some(Self { text, name, metadata, documents }))
    }

    pub fn is_json(&self) -> bool {
        self.text.trim_start().starts_with('{')
    }

    /// Whether SOPS took the file for neither YAML nor JSON, and encrypted all of it as the one value `data`.
    pub fn is_wrapped(&self) -> bool {
        let has_only_data = matches!(
            &self.documents[..],
            [Node { content: Content::Map(entries), .. }]
                if matches!(&entries[..], [(key, value)] if key == "data" && value.text().is_some())
        );
        has_only_data && self.is_json() && !self.name.ends_with(".json")
    }

    /// `plain` as it was before SOPS [wrapped](Self::is_wrapped) it.
    pub fn unwrapped(&self, plain: String) -> Result<String> {
        if !self.is_wrapped() {
            return Ok(plain);
        }
        let wrapper: Value = yaml::first_document(&plain, self.name)?.unwrap_or_default();
        Ok(wrapper["data"].as_str().unwrap_or_default().to_owned())
    }

    /// The plain text, once the MAC has shown that nothing in the file was changed.
    pub fn decrypt(&self, data_key: &[u8]) -> Result<String> {
        let Metadata { mac, lastmodified, mac_only_encrypted, .. } = &self.metadata;
        let mut hash = digest::Context::new(&SHA512);
        if *mac_only_encrypted {
            hash.update(digest::digest(&SHA256, b"sops").as_ref());
        }
        let coverage = self.metadata.coverage();
        let text = self.rewritten(&mut |leaf, path| {
            let decrypted = decrypt_leaf(leaf, path, data_key, coverage.as_ref())?;
            let is_hashed = decrypted.is_some() || !mac_only_encrypted;
            let value = decrypted.unwrap_or_else(|| unencrypted(leaf));
            if is_hashed {
                hash.update(as_hashed(&value).as_bytes());
            }
            Ok(value)
        })?;
        let stated = Ciphertext::parse(mac).and_then(|mac| mac.decrypt(data_key, lastmodified));
        if stated != Some(hex::encode_upper(hash.finish()).into_bytes()) {
            return Err(tampered("the file").at(Location::new(self.name)));
        }
        Ok(text)
    }

    /// The text with a placeholder of the right type for each encrypted value.
    pub fn with_placeholders(&self) -> String {
        let text = self.rewritten(&mut |leaf, _| {
            Ok(match ciphertext_of(leaf).map(|ciphertext| ciphertext.kind) {
                None => unencrypted(leaf),
                Some("int" | "float") => 1.into(),
                // A switch that is on tends to bring in more, and a bundle should rather hold too much.
                Some("bool") => true.into(),
                Some(_) => UNKNOWN.into(),
            })
        });
        text.unwrap_or_default()
    }

    fn rewritten(&self, replace: &mut dyn FnMut(&Node, &[&str]) -> Result<Value>) -> Result<String> {
        let is_comment = |item: &Node| ciphertext_of(item).is_some_and(|ciphertext| ciphertext.kind == "comment");
        plaintext::write(&self.documents, &is_comment, replace)
    }
}

/// An error for something that no longer fits the MAC.
pub(crate) fn tampered(what: &str) -> Error {
    Error::input(format!("{what} was changed after SOPS encrypted it, so its MAC does not match")).with_hint(RESTORE)
}

/// Whether `line` states a MAC, in YAML or in JSON.
fn is_encrypted_mac(line: &str) -> bool {
    let value = line.trim_start().strip_prefix("mac: ").or(line.trim_start().strip_prefix("\"mac\": \""));
    value.is_some_and(|value| value.starts_with(cipher::PREFIX))
}

fn ciphertext_of(leaf: &Node) -> Option<Ciphertext<'_>> {
    Ciphertext::parse(leaf.scalar()?.as_str()?)
}

/// `None` for a value that is not encrypted, and need not be.
fn decrypt_leaf(leaf: &Node, path: &[&str], data_key: &[u8], coverage: Option<&Coverage>) -> Result<Option<Value>> {
    let is_covered = coverage.map(|coverage| coverage.covers(path));
    // SOPS leaves null and the empty string as they are.
    if is_covered == Some(false) || leaf.text().is_none_or(str::is_empty) {
        return Ok(None);
    }
    let damaged = || tampered(&format!("the value of `{}`", path.join("."))).at(leaf.at.clone());
    let Some(ciphertext) = ciphertext_of(leaf) else {
        return if is_covered == Some(true) { Err(damaged()) } else { Ok(None) };
    };
    // The path has no list indexes in it.
    let bytes = ciphertext.decrypt(data_key, &format!("{}:", path.join(":"))).ok_or_else(damaged)?;
    let unusable = |why: &str| Error::input(format!("the value of `{}` is {why}", path.join("."))).at(leaf.at.clone());
    let text =
        String::from_utf8(bytes).map_err(|_| unusable("not UTF-8 text").with_hint("encode it as base64 first"))?;
    let value = match ciphertext.kind {
        "str" | "bytes" | "time" => Some(text.into()),
        "int" => text.parse::<i64>().ok().map(Value::from),
        "float" => text.parse().ok().and_then(serde_json::Number::from_f64).map(Value::Number),
        "bool" => text.to_lowercase().parse::<bool>().ok().map(Value::from),
        _ => None,
    };
    value.map(Some).ok_or_else(|| unusable("of a type that Kubernetes does not have"))
}

/// A plain value as SOPS reads it. Unlike to Kubernetes, `yes` and `on` are strings to it.
fn unencrypted(leaf: &Node) -> Value {
    match (leaf.to_json(), leaf.text()) {
        (Value::Bool(flag), Some(written)) if !written.eq_ignore_ascii_case(&flag.to_string()) => written.into(),
        (value, _) => value,
    }
}

/// A value as the MAC covers it.
fn as_hashed(value: &Value) -> String {
    match value {
        Value::Bool(true) => "True".to_owned(),
        Value::Bool(false) => "False".to_owned(),
        Value::Number(number) => plaintext::decimal(number),
        other => other.as_str().unwrap_or_default().to_owned(),
    }
}
