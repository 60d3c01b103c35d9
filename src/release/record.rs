//! One revision of a release, in the form that Helm stores and reads.

use std::collections::BTreeMap;
use std::fmt;
use std::io::Read;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::read::MultiGzDecoder;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::answers::Answer;
use super::compression::Compressor;
use super::hooks::Hook;
use super::{now, storage};
use crate::error::{Error, ErrorKind, Location, Result};
use crate::generated::Memory;
use crate::manifest::{self, Object};
use crate::plan::Volatile;
use crate::report::ObjectId;

/// The version of [`Provenance`].
const FORMAT: u32 = 1;
/// The size limit of a Secret or ConfigMap, less some room for a description that is added later.
const LARGEST_PAYLOAD: usize = (1 << 20) - 4096;
const LARGEST_UNPACKED: u64 = 256 << 20;
const LONGEST_DESCRIPTION: usize = 1000;
/// From this many bytes, compressing takes more than a millisecond.
const SLOW_TO_COMPRESS: usize = 64 << 10;

/// The state of one revision, as Helm names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ReleaseState {
    /// The revision is the one that is installed now.
    Deployed,
    /// The revision was deployed, and a later one has replaced it.
    Superseded,
    /// The revision failed.
    Failed,
    /// An install is in progress, or was interrupted.
    PendingInstall,
    /// An upgrade is in progress, or was interrupted.
    PendingUpgrade,
    /// A rollback is in progress, or was interrupted.
    PendingRollback,
    /// A removal is in progress, or was interrupted.
    Uninstalling,
    /// Helm has removed the release, and has kept its history.
    Uninstalled,
    /// The record has a state that deployer does not know.
    #[serde(other)]
    Unknown,
}

impl ReleaseState {
    pub(super) fn read(value: &Value) -> Self {
        Self::deserialize(value).unwrap_or(Self::Unknown)
    }

    pub(super) fn is_pending(self) -> bool {
        matches!(self, Self::PendingInstall | Self::PendingUpgrade | Self::PendingRollback | Self::Uninstalling)
    }

    pub(super) fn was_deployed(self) -> bool {
        matches!(self, Self::Deployed | Self::Superseded)
    }
}

impl fmt::Display for ReleaseState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(json!(self).as_str().unwrap_or_default())
    }
}

/// The fields that deployer adds to a record. Helm drops them from any record that it writes, which shows that Helm has
/// changed the release.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Provenance {
    pub format: u32,
    /// A digest of the inputs other than values.
    pub inputs: String,
    /// A digest of the values, with their types.
    pub values: String,
    /// What the chart asked the cluster.
    pub answers: Vec<Answer>,
    /// The `.Release.Revision` and `.Release.IsInstall` that it was rendered with.
    pub rendered_as: (u32, bool),
    /// The names of the definitions in `crds/`.
    pub crds: Vec<String>,
    /// Objects that existed before the release took them.
    pub adopted: Vec<ObjectId>,
    /// Objects of earlier revisions that this one has to prune; their own records may be gone before it does.
    pub leftovers: Vec<ObjectId>,
    /// Objects that this revision has dropped, and has not deleted since another step of its stack may take them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deferred: Vec<ObjectId>,
    /// Whether it takes objects from another step of its stack.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub receives: bool,
    /// The revision that this one is a rollback to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollback_to: Option<u32>,
    pub ignored_fields: Vec<String>,
    pub contract_kinds: Vec<String>,
    /// The user's own criteria of readiness, as they were written.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub wait_for: Vec<String>,
    /// A digest for each key of the patch layers. Absent if it is not known which layers there were.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub patches: Option<BTreeMap<String, String>>,
    /// The passwords, keys and certificates that the chart generated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generated: Option<Memory>,
    /// Secret values in the manifest or the notes that the release's own Secrets would not show to be secret.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<String>,
    /// The secret variables and decrypted values that went into it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub secret_inputs: Vec<String>,
    /// For a plan that is to be shown.
    #[serde(skip)]
    pub volatile: Volatile,
}

impl Provenance {
    /// For a record that Helm wrote and deployer changes. It matches no inputs, but shows that Helm is not working on
    /// the record.
    pub fn empty() -> Self {
        Self { format: FORMAT, ..Self::default() }
    }
}

/// Copies of a record share its large parts.
#[derive(Clone)]
pub(super) struct Record {
    pub name: String,
    pub namespace: String,
    pub revision: u32,
    pub info: serde_json::Map<String, Value>,
    pub manifest: Arc<str>,
    pub hooks: Vec<Hook>,
    /// Absent if Helm wrote the record.
    pub provenance: Option<Provenance>,
    /// The chart, the values and whatever we do not know, unparsed: they are large and seldom needed.
    rest: BTreeMap<String, Arc<RawValue>>,
    compressor: Compressor,
}

impl Record {
    pub fn new(name: &str, namespace: &str, chart: &Value, config: &Value) -> Self {
        let mut record = Self {
            name: name.into(),
            namespace: namespace.into(),
            revision: 0,
            info: serde_json::Map::new(),
            manifest: Arc::default(),
            hooks: Vec::new(),
            provenance: None,
            rest: BTreeMap::new(),
            compressor: Compressor::default(),
        };
        record.set("chart", chart);
        record.set("config", config);
        record
    }

    /// Makes this the record of a revision that starts now.
    pub fn start(&mut self, revision: u32, first_deployed: Option<&str>, provenance: Provenance) {
        let now = now();
        self.revision = revision;
        self.info.retain(|key, _| key == "notes");
        self.info.insert("first_deployed".into(), first_deployed.unwrap_or(&now).into());
        self.info.insert("last_deployed".into(), now.into());
        self.provenance = Some(Provenance { format: FORMAT, ..provenance });
        self.set("apply_method", &"ssa".into());
    }

    pub fn state(&self) -> ReleaseState {
        self.info.get("status").map_or(ReleaseState::Unknown, ReleaseState::read)
    }

    pub fn set_state(&mut self, state: ReleaseState, description: Option<&str>) {
        self.info.insert("status".into(), json!(state));
        if let Some(description) = description {
            let description = &description[..description.floor_char_boundary(LONGEST_DESCRIPTION)];
            self.info.insert("description".into(), description.into());
        }
    }

    pub fn info(&self, key: &str) -> Option<&str> {
        self.info.get(key)?.as_str().filter(|text| !text.is_empty())
    }

    /// The user's values.
    pub fn config(&self) -> Value {
        self.get::<Value>("config").filter(Value::is_object).unwrap_or_else(|| json!({}))
    }

    pub fn chart_metadata(&self) -> Value {
        #[derive(Deserialize)]
        struct Chart {
            metadata: Value,
        }
        self.get::<Chart>("chart").map(|chart| chart.metadata).unwrap_or_default()
    }

    /// The objects of the manifest. Their lines in it would mean nothing to the user.
    pub fn objects(&self) -> Result<Vec<Object>> {
        let origin = Location::new(self.title());
        let objects = manifest::parse_stored(&self.manifest, origin.file())?;
        Ok(objects.into_iter().map(|object| Object { origin: origin.clone(), ..object }).collect())
    }

    pub fn objects_and_hooks(&self) -> Result<Vec<Object>> {
        let mut objects = self.objects()?;
        for hook in &self.hooks {
            objects.extend(hook.objects()?);
        }
        Ok(objects)
    }

    /// The rendered texts: the manifest, the notes and the hooks.
    pub fn texts(&self) -> Vec<&str> {
        let hooks = self.hooks.iter().map(|hook| hook.manifest.as_str());
        [&*self.manifest, self.info("notes").unwrap_or_default()].into_iter().chain(hooks).collect()
    }

    pub fn secret_inputs(&self) -> &[String] {
        self.provenance.as_ref().map_or(&[], |provenance| &provenance.secret_inputs)
    }

    /// Whether deployer has made this revision as a rollback.
    pub fn is_rollback(&self) -> bool {
        self.provenance.as_ref().is_some_and(|provenance| provenance.rollback_to.is_some())
    }

    pub fn title(&self) -> String {
        format!("revision {} of {}", self.revision, self.name)
    }

    /// Whether [`shrink_to_fit`](Self::shrink_to_fit) is going to succeed, as far as that shows without compressing.
    pub fn surely_fits(&self) -> bool {
        let values = self.rest.get("config").map_or(0, |config| config.get().len());
        // This leaves room for base64, and for the secrets that the provenance repeats.
        self.texts().into_iter().map(str::len).sum::<usize>() + values <= LARGEST_PAYLOAD / 4
    }

    /// Leaves out what no Helm command needs, as far as that is needed for the record to fit into a Secret.
    /// Returns its payload.
    pub fn shrink_to_fit(&mut self) -> Result<String> {
        for needless in [&[][..], &["files", "templates"], &["schema", "values"]] {
            if !needless.is_empty() {
                let mut chart: BTreeMap<String, Box<RawValue>> = self.get("chart").unwrap_or_default();
                chart.retain(|key, _| !needless.contains(&key.as_str()));
                self.rest.extend(to_raw_value(&chart).ok().map(|chart| ("chart".into(), chart.into())));
            }
            let payload = self.payload()?;
            if payload.len() <= LARGEST_PAYLOAD {
                return Ok(payload);
            }
        }
        Err(Error::new(
            ErrorKind::Limit,
            "the release is too large: a release record holds at most 1 MiB after compression",
        )
        .with_hint("split it into several releases"))
    }

    /// The text that Helm stores under the key `release`: base64 over gzip.
    pub fn payload(&self) -> Result<String> {
        #[derive(Serialize)]
        struct Others<'a> {
            name: &'a str,
            namespace: &'a str,
            version: u32,
            info: &'a serde_json::Map<String, Value>,
            hooks: &'a [Hook],
            #[serde(skip_serializing_if = "Option::is_none")]
            deployer: Option<&'a Provenance>,
            #[serde(flatten)]
            rest: BTreeMap<&'a str, &'a RawValue>,
        }

        let Self { name, namespace, revision, info, manifest, hooks, provenance, rest, compressor } = self;
        let chart = rest.get("chart");
        let rest =
            rest.iter().filter(|(key, _)| *key != "chart").map(|(key, value)| (key.as_str(), &**value)).collect();
        let others = Others { name, namespace, version: *revision, info, hooks, deployer: provenance.as_ref(), rest };
        let compressed = compressor.gzip(manifest, chart, &others);
        let compressed = compressed.map_err(|cause| Error::input(format!("cannot write {}: {cause}", self.title())))?;
        Ok(BASE64_STANDARD.encode(compressed))
    }

    /// Lets this record take its compressed chart or manifest from `earlier`, if it has the same.
    pub fn reuse_compression_of(&mut self, earlier: &Self) {
        self.compressor = Compressor::reusing(earlier.compressor.stored());
    }

    /// Starts to compress a large record on another thread, so that a later [`payload`](Self::payload) has little to do.
    pub fn compress_ahead(&self) {
        if self.manifest.len() + self.rest.get("chart").map_or(0, |chart| chart.get().len()) >= SLOW_TO_COMPRESS {
            let record = self.clone();
            tokio::task::spawn_blocking(move || record.payload());
        }
    }

    /// Reads a record's Secret or ConfigMap.
    pub fn from_stored(stored: &Value) -> Result<Self> {
        storage::decode(stored, "release").and_then(|payload| Self::decode(&payload)).ok_or_else(|| {
            let metadata = &stored["metadata"];
            let [kind, name] = [&stored["kind"], &metadata["name"]].map(|text| text.as_str().unwrap_or_default());
            Error::input("this release record is damaged")
                .on(ObjectId::new("", kind, metadata["namespace"].as_str(), name))
                .with_hint(format!("delete the {kind} to continue from the previous revision"))
        })
    }

    fn decode(payload: &[u8]) -> Option<Self> {
        let packed = BASE64_STANDARD.decode(payload).ok()?;
        let mut text = Vec::new();
        let mut compressor = Compressor::default();
        if packed.starts_with(&[0x1f, 0x8b]) {
            MultiGzDecoder::new(&packed[..]).take(LARGEST_UNPACKED).read_to_end(&mut text).ok()?;
            compressor = Compressor::reusing(packed.into());
        } else {
            text = packed;
        }
        let mut rest: BTreeMap<String, Box<RawValue>> = serde_json::from_slice(&text).ok()?;
        fn take<T: DeserializeOwned + Default>(rest: &mut BTreeMap<String, Box<RawValue>>, key: &str) -> Option<T> {
            let Some(raw) = rest.remove(key) else { return Some(T::default()) };
            serde_json::from_str::<Option<T>>(raw.get()).ok().map(Option::unwrap_or_default)
        }
        // What a later version wrote stays as it is, and we treat the record as we would Helm's.
        let provenance = rest.get("deployer").and_then(|raw| serde_json::from_str::<Provenance>(raw.get()).ok());
        let provenance = provenance.filter(|provenance| provenance.format == FORMAT);
        if provenance.is_some() {
            rest.remove("deployer");
        }
        Some(Self {
            name: take(&mut rest, "name")?,
            namespace: take(&mut rest, "namespace")?,
            revision: take(&mut rest, "version")?,
            info: take(&mut rest, "info")?,
            manifest: take(&mut rest, "manifest")?,
            hooks: take(&mut rest, "hooks")?,
            provenance,
            rest: rest.into_iter().map(|(key, raw)| (key, raw.into())).collect(),
            compressor,
        })
    }

    fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.rest.get(key)?.get()).ok()
    }

    fn set(&mut self, key: &str, value: &Value) {
        self.rest.remove("deployer");
        self.rest.extend(to_raw_value(value).ok().map(|raw| (key.into(), raw.into())));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secret_of(text: &str) -> Value {
        json!({"data": {"release": BASE64_STANDARD.encode(BASE64_STANDARD.encode(text))}})
    }

    /// The text is what format 1 stores. It must open in every later version.
    #[test]
    fn format_1_opens_whole() {
        let text = include_str!("../../testdata/formats/release-1.json");
        let record = Record::from_stored(&secret_of(text)).unwrap();
        assert_eq!((record.revision, record.state()), (2, ReleaseState::Deployed));
        assert_eq!(record.provenance.as_ref().unwrap().answers.len(), 4);

        let packed = BASE64_STANDARD.decode(record.payload().unwrap()).unwrap();
        let written: Value = serde_json::from_reader(MultiGzDecoder::new(&packed[..])).unwrap();
        assert_eq!(written, serde_json::from_str::<Value>(text).unwrap());
    }

    #[test]
    fn a_later_format_is_kept_but_not_trusted() {
        let record = Record::from_stored(&secret_of(r#"{"version": 1, "deployer": {"format": 2}}"#)).unwrap();
        assert!(record.provenance.is_none());
        assert_eq!(record.get::<Value>("deployer"), Some(json!({"format": 2})));
    }
}
