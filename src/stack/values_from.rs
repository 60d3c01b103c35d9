//! A step's `valuesFrom`: values that a Secret or a ConfigMap holds.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::expression::Scope;
use super::leftovers::newest_revision;
use super::loaded::LoadedStack;
use super::work::Work;
use super::{Step, file};
use crate::cluster::{Cluster, Resource};
use crate::deployer::Deployer;
use crate::error::{Error, ErrorKind, Result};
use crate::mask::Masker;
use crate::spec::{Located, ValuesSource};
use crate::yaml::{self, node::suggest};

const DEFAULT_KEY: &str = "values.yaml";

impl Step {
    pub(super) fn has_values_from(&self) -> bool {
        self.declaration().is_some_and(|declared| declared.field("valuesFrom").is_some())
    }
}

impl LoadedStack {
    /// The step's work, with the values that it takes from its cluster. The masker of `scope` learns the secret ones.
    pub async fn work_in_cluster(&self, step: &Step, scope: &Scope, deployer: &Deployer) -> Result<Work> {
        let work = self.work(step, scope)?.0;
        let release = work.release(deployer.default_namespace(), None).filter(|_| step.has_values_from());
        let (Work::Install(install), Some(declared), Some(release)) = (&work, step.declaration(), release) else {
            return Ok(work);
        };
        if install.options.install_only && newest_revision(deployer, &release).await?.is_some() {
            return Ok(work);
        }
        let (cluster, mut values) = (deployer.cluster().with_deadline_in(install.options.timeout), Vec::new());
        for source in file::only_keys(declared, scope, &["valuesFrom"])?.values_from {
            let found = read(&source, &cluster, &release.namespace, &scope.masker).await;
            values.extend(found.map_err(|error| error.at(source.node.at.clone()))?);
        }
        Ok(self.work_with(step, scope, values)?.0)
    }
}

/// The kind and the name of the object that `source` names.
pub(super) fn object_of(source: &Located<ValuesSource>) -> Result<(Resource, &str)> {
    match (source.value.secret.as_deref(), source.value.config_map.as_deref()) {
        (Some(name), None) if !name.is_empty() => Ok((Resource::secrets(), name)),
        (None, Some(name)) if !name.is_empty() => Ok((Resource::config_maps(), name)),
        _ => Err(Error::input("an item of `valuesFrom` must name either a `secret` or a `configMap`")
            .at(source.node.at.clone())),
    }
}

/// The documents under the key that `source` names.
async fn read(
    source: &Located<ValuesSource>,
    cluster: &Cluster,
    namespace: &str,
    masker: &Masker,
) -> Result<Vec<Value>> {
    let (resource, name) = object_of(source)?;
    let (id, key) = (resource.id(Some(namespace), name), source.value.key.as_deref().unwrap_or(DEFAULT_KEY));
    let is_secret = source.value.secret.is_some();
    let object = cluster.get(&resource, &id).await?;
    let data = object.as_ref().and_then(|object| object["data"].as_object());
    let Some(stored) = data.and_then(|data| data.get(key)?.as_str()) else {
        let missing = |what: String| Error::new(ErrorKind::NotFound, format!("`valuesFrom` names {id}, which {what}"));
        return match &object {
            _ if source.value.optional => Ok(Vec::new()),
            None => Err(missing("does not exist".into()).with_hint("if it may be missing, add `optional: true`")),
            Some(_) => Err(missing(format!("has no key `{key}`"))
                .with_hint(suggest(key, data.into_iter().flatten().map(|(key, _)| key.as_str())))),
        };
    };
    let label = format!("the key `{key}` of {id}");
    let bytes = if is_secret { BASE64_STANDARD.decode(stored).unwrap_or_default() } else { stored.into() };
    let documents = yaml::decode(&bytes, &label).and_then(|text| yaml::documents(&text, &label)).map_err(|error| {
        let line = error.location().and_then(|at| at.line()).map(|line| format!(" at line {line}")).unwrap_or_default();
        // The parser's words may quote the text.
        let cause = if is_secret { String::new() } else { format!(": {}", error.message()) };
        Error::input(format!("{label} is not valid YAML{line}{cause}"))
    })?;
    let documents = Vec::from_iter(documents.into_iter().map(|it| it.value).filter(|values| !values.is_null()));
    if !documents.iter().all(Value::is_object) {
        return Err(Error::input(format!("{label} must hold a map of values, with lines such as `key: value`")));
    }
    documents.iter().filter(|_| is_secret).for_each(|values| learn(masker, "", values));
    Ok(documents)
}

fn learn(masker: &Masker, key: &str, value: &Value) {
    match value {
        Value::Object(map) => map.iter().for_each(|(key, value)| learn(masker, key, value)),
        Value::Array(items) => items.iter().for_each(|item| learn(masker, key, item)),
        _ => masker.add_strings(key, value),
    }
}
