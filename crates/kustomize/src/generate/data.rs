//! ConfigMaps and Secrets from literals and files, and the hash of their content that ends their names.

use std::collections::BTreeMap;

use aws_lc_rs::digest;
use base64::prelude::{BASE64_STANDARD, Engine};
use deployer_core::error::{Error, Result};
use deployer_core::yaml::node::Node;
use deployer_patch::strategic::Tree;
use serde_json::{Value, json};

use crate::folder::Folder;
use crate::keys::Keys;
use crate::resource::Resource;
use crate::tree::{Yaml, with_go_escapes};

/// `shared` is the kustomization's `generatorOptions`.
pub(super) fn generate(kind: &str, keys: &Node, shared: Option<&Node>, folder: &Folder<'_>) -> Result<Resource> {
    let mut body = Yaml::from(json!({"apiVersion": "v1", "kind": kind}));
    for key in ["name", "namespace"] {
        let in_metadata = keys.key("metadata").map_or(Ok(None), |metadata| metadata.given(key))?;
        if let Some((_, value)) = keys.given(key)?.or(in_metadata) {
            *body.entry("metadata").entry(key) = Yaml::string(value);
        } else if key == "name" {
            return Err(keys.error(format!("the {kind} needs a `name`")));
        }
    }
    if kind == "Secret" {
        *body.entry("type") = Yaml::string(keys.given("type")?.map_or("Opaque", |(_, given)| given));
        *body.entry("data") = Yaml::empty_map();
    }
    for (key, bytes) in entries(keys, folder)? {
        let (field, value) = match (kind, str::from_utf8(&bytes)) {
            ("Secret", _) => ("data", base64_lines(&bytes)),
            (_, Ok(text)) => ("data", text.to_owned()),
            (_, Err(_)) => ("binaryData", base64_lines(&bytes)),
        };
        *body.entry(field).entry(&key) = Yaml::string(value);
    }
    let mut needs_hash = true;
    for options in shared.into_iter().chain(keys.key("options")) {
        for field in ["labels", "annotations"] {
            for (key, value) in options.string_map(field)? {
                *body.entry("metadata").entry(field).entry(key) = Yaml::string(value);
            }
        }
        if options.flag("immutable")? {
            *body.entry("immutable") = Value::Bool(true).into();
        }
        needs_hash &= !options.flag("disableNameSuffixHash")?;
    }
    let mut resource = Resource::new(body, keys.at.clone(), &folder.build.schema);
    resource.history.needs_hash = needs_hash;
    Ok(resource)
}

/// No error quotes a value, which may be secret.
fn entries(keys: &Node, folder: &Folder<'_>) -> Result<BTreeMap<String, Vec<u8>>> {
    let mut entries = BTreeMap::new();
    let mut add = |node: &Node, key: &str, value: Vec<u8>| match entries.insert(key.to_owned(), value) {
        Some(_) => Err(node.error(format!("the key `{key}` is given twice"))),
        None => Ok(()),
    };
    for (node, name) in keys.strings("envs")?.into_iter().chain(keys.given("env")?) {
        let file = folder.read(node, name)?;
        for line in file.text()?.lines().map(str::trim_start).filter(|line| !line.starts_with('#')) {
            let (key, value) = line.split_once('=').unwrap_or((line, ""));
            if !key.is_empty() {
                add(node, key, value.into())?;
            }
        }
    }
    for (node, literal) in keys.strings("literals")? {
        let pair = literal.split_once('=').filter(|(key, _)| !key.is_empty());
        let (key, value) = pair.ok_or_else(|| node.error("a literal must be KEY=VALUE"))?;
        let unquoted = ['"', '\''].into_iter().find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote));
        add(node, key, unquoted.unwrap_or(value).into())?;
    }
    for (node, source) in keys.strings("files")? {
        let (key, name) = source.split_once('=').unwrap_or((source.rsplit('/').next().unwrap_or(source), source));
        if key.is_empty() || name.is_empty() || name.contains('=') {
            return Err(node.error("a file must be PATH or KEY=PATH"));
        }
        add(node, key, folder.read(node, name)?.bytes)?;
    }
    Ok(entries)
}

/// kustomize breaks long values into lines, and the breaks count for the hash.
fn base64_lines(bytes: &[u8]) -> String {
    const WIDTH: usize = 70;
    let encoded = BASE64_STANDARD.encode(bytes);
    if encoded.len() < WIDTH {
        return encoded;
    }
    encoded.as_bytes().chunks(WIDTH).flat_map(|line| line.iter().chain(b"\n")).copied().map(char::from).collect()
}

/// Ends the name of a generated object with a hash of its content, unless that is switched off.
pub fn add_hash(resource: &mut Resource) -> Result<()> {
    let mark = resource.metadata("annotations").at("internal.config.kubernetes.io/needsHashSuffix");
    if !resource.history.needs_hash && mark.text() != "enabled" {
        return Ok(());
    }
    let field = |key: &str| match resource.body.at(key) {
        map @ Yaml::Map(_) => map.clone().into_json(),
        other => other.written().into(),
    };
    // The name is hashed as if it were empty.
    let mut hashed = json!({"kind": resource.kind(), "name": "", "data": field("data")});
    let further = match resource.kind() {
        "ConfigMap" => "binaryData",
        "Secret" => {
            hashed["type"] = field("type");
            "stringData"
        }
        _ => {
            let error = Error::input("only the name of a ConfigMap or a Secret can end in a hash");
            return Err(error.on(resource.object_id()).at(resource.at.clone()));
        }
    };
    if resource.body.at(further).entries().is_some() {
        hashed[further] = field(further);
    }
    let sum = digest::digest(&digest::SHA256, with_go_escapes(&hashed.to_string()).as_bytes());
    // Hexadecimal, with no vowel and no digit that looks like one.
    let digit = |nibble: u8| char::from(b"gh2k456789mbcdtf"[usize::from(nibble)]);
    let hash: String = sum.as_ref().iter().take(5).flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]).collect();
    resource.remember_id();
    let name = format!("{}-{hash}", resource.name());
    *resource.body.entry("metadata").entry("name") = Yaml::string(name);
    Ok(())
}
