//! A plan as a value that can be saved, published, reviewed and followed.

mod markdown;
mod summary;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::{Error, Location, Result};
use crate::mask::Masker;
use crate::report::{Action, Change, HostChange, ReleaseAction};

const FORMAT: u64 = 1;
/// The placeholder for a value that a chart computes from random data, the time or the number of the revision.
pub const VARIES: &str = "(varies)";
/// The placeholder for an output that a step has not produced yet. It is valid as a name or a label, so the server
/// accepts it.
pub const UNKNOWN: &str = "known-after-apply";

/// What a run would do. It holds no secret value, so it can be published.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SavedPlan {
    format: u64,
    /// The cluster that the run was pointed at.
    pub cluster: ClusterIdentity,
    /// For a stack, its namespace and name, as in `shop/platform`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stack: Option<String>,
    /// The stack's environment, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub environment: Option<String>,
    /// For a stack that builds its own cluster, the digest of its bundle.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bundle: Option<String>,
    /// What the hosts of that cluster would undergo.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<HostChange>,
    /// The steps, in the order of the stack file. A run of a single chart, component or set of YAML has one step with
    /// no name.
    pub steps: Vec<PlannedStep>,
}

/// Tells one cluster from another.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClusterIdentity {
    /// The API server's address. It is empty if the caller made the client.
    pub server: String,
    /// The UIDs of `kube-system` and of the context's namespace, as far as the user may read them.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub namespace_uids: BTreeMap<String, String>,
}

/// One step's part of a [`SavedPlan`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct PlannedStep {
    /// The step's name in its stack.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The cluster that it works on. It is absent for a command, and for a step that could not be planned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<ClusterIdentity>,
    /// Its release, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release: Option<PlannedRelease>,
    /// Every object, changed or not, in the order of the input. Those that are no longer wanted come last.
    pub objects: Vec<PlannedObject>,
    /// The hooks that run, and those that change. The action compares a hook with the deployed revision's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hooks: Vec<PlannedObject>,
    /// The command that it runs, as its file has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// Why the plan of this step is provisional or missing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deferred: Option<String>,
}

/// What would happen to a release as a whole.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PlannedRelease {
    /// The release's name.
    pub name: String,
    /// The namespace that holds its records.
    pub namespace: String,
    /// What would happen to it.
    pub action: ReleaseAction,
    /// The name and version of its chart or component after the run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chart: Option<(String, String)>,
    /// The name and version of its chart or component before the run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub former_chart: Option<(String, String)>,
    /// The values or settings that differ from those of the deployed revision.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<FieldChange>,
}

/// What would happen to one object.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PlannedObject {
    /// Its line in the report, with its diff.
    #[serde(flatten)]
    pub change: Change,
    /// Whether it would be deleted and created again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub recreated: bool,
    /// For a hook that would run, its event.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub event: Option<String>,
    /// The fields that would change in an object that exists.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<FieldChange>,
    /// The whole input. It is set for a hook, for an object that is created or recreated, and for one that the server
    /// could not validate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content: Option<Value>,
}

/// A field that is added, changed or removed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FieldChange {
    /// Its place, such as `spec.template.spec.containers[name=app].image`.
    pub path: String,
    /// Its present value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<Value>,
    /// Its value after the run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<Value>,
}

impl SavedPlan {
    #[doc(hidden)]
    pub fn new(cluster: ClusterIdentity) -> Self {
        Self {
            format: FORMAT,
            cluster,
            stack: None,
            environment: None,
            bundle: None,
            hosts: Vec::new(),
            steps: Vec::new(),
        }
    }

    /// Reads what [`to_json`](Self::to_json) wrote.
    pub fn from_json(text: impl AsRef<[u8]>) -> Result<Self> {
        let unreadable = |cause: serde_json::Error| Error::input("this is not a plan").because(cause);
        let plan: Value = serde_json::from_slice(text.as_ref()).map_err(unreadable)?;
        match plan["format"].as_u64() {
            Some(format) if format != FORMAT => {
                Err(Error::input(format!("this plan has the format {format}")).with_hint("use a newer deployer"))
            }
            _ => serde_json::from_value(plan).map_err(unreadable),
        }
    }

    /// Reads a file that holds what [`to_json`](Self::to_json) wrote.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let text = std::fs::read(path).map_err(|error| Error::io("read the plan", path, &error))?;
        Self::from_json(text).map_err(|error| error.at(Location::of_path(path)))
    }

    /// The stored form.
    pub fn to_json(&self) -> String {
        format!("{:#}\n", serde_json::json!(self))
    }

    /// Returns the part of the plan that the stack's step `name` has to follow.
    #[doc(hidden)]
    pub fn of_step(&self, name: &str) -> Self {
        let steps = self.steps.iter().filter(|step| step.name.as_deref() == Some(name)).cloned().collect();
        Self { steps, ..Self::new(self.cluster.clone()) }
    }

    /// Masks the secrets that `masker` knows, in every field that can hold text from the input.
    #[doc(hidden)]
    pub fn mask(&mut self, masker: &Masker) {
        let mask_field = |field: &mut FieldChange| {
            field.path = masker.mask(&field.path);
            field.before.iter_mut().chain(&mut field.after).for_each(|value| masker.mask_value(value));
        };
        for step in &mut self.steps {
            step.command.iter_mut().for_each(|command| *command = masker.mask(command));
            step.release.iter_mut().flat_map(|release| &mut release.values).for_each(mask_field);
            for object in step.objects.iter_mut().chain(&mut step.hooks) {
                masker.mask_change(&mut object.change);
                object.fields.iter_mut().for_each(mask_field);
                object.content.iter_mut().for_each(|content| mask_with_keys(content, masker));
            }
        }
    }
}

fn mask_with_keys(value: &mut Value, masker: &Masker) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| mask_with_keys(item, masker)),
        Value::Object(map) => {
            map.values_mut().for_each(|value| mask_with_keys(value, masker));
            *map = std::mem::take(map).into_iter().map(|(key, value)| (masker.mask(&key), value)).collect();
        }
        _ => masker.mask_value(value),
    }
}

impl ClusterIdentity {
    /// Whether both identities are of one cluster. A cluster may have several addresses, and an address may later lead
    /// to another cluster. So addresses are compared only if there is no UID to compare.
    #[doc(hidden)]
    pub fn is_same(&self, other: &Self) -> bool {
        let agree = |name: &str| Some(self.namespace_uids.get(name)? == other.namespace_uids.get(name)?);
        (agree("kube-system").or_else(|| self.namespace_uids.keys().find_map(|name| agree(name))))
            .unwrap_or(!self.server.is_empty() && self.server == other.server)
    }
}

impl fmt::Display for ClusterIdentity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.server.is_empty() { "an unknown address" } else { &self.server })?;
        self.namespace_uids.get("kube-system").map_or(Ok(()), |uid| write!(f, " ({uid})"))
    }
}

impl PlannedStep {
    /// The objects and hooks to show after the summary: with `all` every one, and otherwise [abridged](Change::abridged).
    pub fn changes(&self, all: bool) -> Vec<Change> {
        // The summary names the hooks that run.
        let is_news = |hook: &&PlannedObject| all || hook.event.is_none() || hook.change.action == Action::Configured;
        let changes = self.objects.iter().chain(self.hooks.iter().filter(is_news)).map(|object| &object.change);
        changes.filter_map(|change| if all { Some(change.clone()) } else { change.abridged() }).collect()
    }
}

impl Change {
    /// Shortens the change for a reviewer. It returns `None` for an object that is simply unchanged, and leaves out the
    /// content of a new one.
    pub fn abridged(&self) -> Option<Self> {
        match self.action {
            Action::Unchanged if self.reason.is_none() => None,
            Action::Created => Some(Self { diff: None, ..self.clone() }),
            _ => Some(self.clone()),
        }
    }
}

#[doc(hidden)]
impl PlannedRelease {
    pub fn new(name: &str, namespace: &str, action: ReleaseAction) -> Self {
        let (name, namespace) = (name.to_owned(), namespace.to_owned());
        Self { name, namespace, action, chart: None, former_chart: None, values: Vec::new() }
    }
}

#[doc(hidden)]
impl PlannedObject {
    pub fn new(change: Change) -> Self {
        Self { change, recreated: false, event: None, fields: Vec::new(), content: None }
    }
}

#[doc(hidden)]
impl FieldChange {
    pub fn new(path: impl Into<String>, before: Option<Value>, after: Option<Value>) -> Self {
        Self { path: path.into(), before, after }
    }
}

/// One line, as in `replicas: 1 → 2`. Long values are cut.
impl fmt::Display for FieldChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const LONGEST: usize = 100;
        let show = |value: &Option<Value>, absent: &str| match value.as_ref().map(Value::to_string) {
            Some(text) if text.len() > LONGEST => format!("{}…", &text[..text.floor_char_boundary(LONGEST)]),
            text => text.unwrap_or_else(|| absent.to_owned()),
        };
        write!(f, "{}: {} → {}", self.path, show(&self.before, "(unset)"), show(&self.after, "(dropped)"))
    }
}
