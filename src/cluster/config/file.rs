//! Reads one kubeconfig file.

use std::path::Path;

use kube::config::Kubeconfig;
use serde_json::Value;

use super::token_store::Origin;
use crate::error::{Error, ErrorKind, Location, Result};
use crate::yaml;

/// Paths in the file are relative to its folder.
pub(super) fn read(path: &Path) -> Result<Kubeconfig> {
    let bytes = std::fs::read(path).map_err(|cause| Error::io("read the kubeconfig", path, &cause))?;
    let mut kubeconfig = parse(&bytes, &path.display().to_string())?;
    let folder = std::path::absolute(path).ok().and_then(|path| Some(path.parent()?.to_owned())).unwrap_or_default();
    let anchor = |file: &mut Option<String>| {
        if let Some(file) = file.as_mut().filter(|file| !file.is_empty()) {
            *file = folder.join(&file).display().to_string();
        }
    };
    for cluster in kubeconfig.clusters.iter_mut().filter_map(|named| named.cluster.as_mut()) {
        anchor(&mut cluster.certificate_authority);
    }
    for named in &mut kubeconfig.auth_infos {
        let Some(user) = &mut named.auth_info else { continue };
        if let Some(provider) = user.auth_provider.as_mut().filter(|provider| provider.name == "oidc") {
            Origin { file: folder.join(path.file_name().unwrap_or_default()), user: named.name.clone() }
                .attach_to(provider);
        }
        [&mut user.client_certificate, &mut user.client_key, &mut user.token_file].into_iter().for_each(anchor);
        // A bare name is looked up on `PATH`.
        let is_path = |command: &Option<String>| command.as_ref().is_some_and(|command| command.contains('/'));
        user.exec.iter_mut().map(|exec| &mut exec.command).filter(|command| is_path(command)).for_each(anchor);
    }
    Ok(kubeconfig)
}

/// Read by our own parser, whose errors name the line but never quote it: it may hold a token.
pub(super) fn parse(bytes: &[u8], file: &str) -> Result<Kubeconfig> {
    let documents = yaml::decode(bytes, file).and_then(|text| yaml::documents(&text, file));
    let documents = documents.map_err(|error| error.with_kind(ErrorKind::Config))?;
    let Some(mut document) = documents.into_iter().map(|document| document.value).find(|value| !value.is_null()) else {
        return Ok(Kubeconfig::default());
    };
    let invalid = |why: &str| Error::new(ErrorKind::Config, format!("not a kubeconfig: {why}")).at(Location::new(file));
    if !document.is_object() {
        return Err(invalid("it is not a map"));
    }
    drop_unset(&mut document);
    if document.get("kind").is_some_and(|kind| kind != "Config") {
        return Err(invalid("its kind is not Config"));
    }
    normalise(&mut document);
    let mut kubeconfig: Kubeconfig = serde_path_to_error::deserialize(document)
        .map_err(|cause| invalid(&format!("{} has the wrong form", cause.path())))?;
    let providers =
        kubeconfig.auth_infos.iter_mut().filter_map(|named| named.auth_info.as_mut()?.auth_provider.as_mut());
    providers.for_each(Origin::detach_from);
    Ok(kubeconfig)
}

/// Makes kube read the document as kubectl's Go does, where an empty field and a missing one are the same.
fn normalise(document: &mut Value) {
    for (list, key) in [("clusters", "cluster"), ("users", "user"), ("contexts", "context")] {
        let entries = document.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
        for entry in entries.filter_map(Value::as_object_mut) {
            entry.entry("name").or_insert("".into());
            let Some(settings) = entry.get_mut(key) else { continue };
            drop_unset(settings);
            settings.get_mut("exec").into_iter().for_each(drop_unset);
            let Some(settings) = settings.as_object_mut() else { continue };
            if key == "context" {
                settings.entry("cluster").or_insert("".into());
            }
            // `base64` wraps its lines unless told not to.
            for (_, data) in settings.iter_mut().filter(|(name, _)| name.ends_with("-data")) {
                if let Value::String(data) = data {
                    data.retain(|c| !c.is_ascii_whitespace());
                }
            }
        }
    }
}

fn drop_unset(map: &mut Value) {
    if let Some(map) = map.as_object_mut() {
        map.retain(|_, value| !value.is_null() && value != "");
    }
}
