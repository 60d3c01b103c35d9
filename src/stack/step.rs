//! One step of a stack.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use futures::FutureExt;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::command::{Action, Closure, Task};
use super::expression::Scope;
use super::file::Declaration;
use super::pace::Group;
use super::work::{Install, Source, Work};
use crate::deployer::{ChartApp, ComponentApp, Deployer, Yaml};
use crate::error::{Error, ErrorKind, Location, Result, describe_chain};
use crate::release;
use crate::spec::schema::keys_that_make;
use crate::yaml::node::{Node, suggest};

/// What the closures of a step may fail with. `?` converts any error to it.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// What a step installs from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum StepKind {
    /// Plain objects, from files or from kustomizations.
    Yaml,
    /// A Helm chart.
    Chart,
    /// A component.
    Component,
    /// A command or a closure.
    Run,
}

impl StepKind {
    const ALL: [Self; 4] = [Self::Yaml, Self::Chart, Self::Component, Self::Run];

    /// The kinds that the keys of `step` make it. A sound step has exactly one.
    pub(super) fn of(step: &Node) -> impl Iterator<Item = Self> {
        Self::ALL.into_iter().filter(|kind| keys_that_make(kind.key()).any(|key| step.field(key).is_some()))
    }

    /// Whether `key` makes a step one of some kind.
    pub(super) fn is_made_by(key: &str) -> bool {
        Self::ALL.into_iter().flat_map(|kind| keys_that_make(kind.key())).any(|it| it == key)
    }

    /// What a file calls this kind.
    pub(super) fn key(self) -> &'static str {
        match self {
            Self::Yaml => "yaml",
            Self::Chart => "chart",
            Self::Component => "component",
            Self::Run => "run",
        }
    }
}

impl fmt::Display for StepKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.key())
    }
}

/// One thing to install or run. By default, a step creates its namespace and waits until its objects are ready.
#[derive(Clone)]
#[must_use]
pub struct Step {
    pub(super) name: String,
    pub(super) kind: StepKind,
    pub(super) body: Body,
    pub(super) needs: Vec<Need>,
    pub(super) context: Option<String>,
    pub(super) release: Option<String>,
    pub(super) is_enabled: bool,
    pub(super) waits: bool,
    pub(super) unless: Option<Closure<bool>>,
    pub(super) group: Option<Group>,
}

type Maker = Arc<dyn Fn(&Outputs) -> Result<Install, BoxError> + Send + Sync>;

#[derive(Clone)]
pub(super) enum Body {
    /// A map in a stack file.
    Declared(Declaration),
    Given(Work),
    FromOutputs(Maker),
}

#[derive(Clone)]
pub(super) struct Need {
    pub step: String,
    pub at: Option<Location>,
    /// Whether it is more than a matter of order.
    pub reads_outputs: bool,
    /// The output, where it is known which.
    pub output: Option<String>,
    /// Whether a change of that step makes this one's command due.
    pub is_watched: bool,
}

impl Need {
    pub fn place(&self, error: Error) -> Error {
        self.at.iter().cloned().fold(error, Error::at)
    }
}

impl Step {
    pub(super) fn new(name: impl Into<String>, kind: StepKind, body: Body) -> Self {
        let (name, (needs, context, release, unless, group)) = (name.into(), Default::default());
        Self { name, kind, body, needs, context, release, is_enabled: true, waits: true, unless, group }
    }

    /// A step that installs `yaml` as the release `name`. If `yaml` only sets fields, there is no release.
    pub fn yaml(name: impl Into<String>, yaml: Yaml) -> Self {
        Self::new(name, StepKind::Yaml, Body::Given(yaml.map_source(Source::Yaml).into()))
    }

    /// A step that installs a chart. It has the name of the release.
    pub fn chart(app: ChartApp) -> Self {
        Self::new(app.release_name().to_owned(), StepKind::Chart, Body::Given(app.map_source(Source::Chart).into()))
    }

    /// A step that installs a component. It has the name of the release.
    pub fn component(app: ComponentApp) -> Self {
        Self::new(
            app.release_name().to_owned(),
            StepKind::Component,
            Body::Given(app.map_source(Source::Component).into()),
        )
    }

    /// Works like [`yaml`](Self::yaml), but calls `make` with the outputs of the steps that it [needs](Self::needs).
    pub fn yaml_with(
        name: impl Into<String>,
        make: impl Fn(&Outputs) -> Result<Yaml, BoxError> + Send + Sync + 'static,
    ) -> Self {
        Self::new(
            name,
            StepKind::Yaml,
            Body::FromOutputs(Arc::new(move |outputs| Ok(make(outputs)?.map_source(Source::Yaml)))),
        )
    }

    /// Works like [`chart`](Self::chart), but calls `make` with the outputs of the steps that it [needs](Self::needs).
    pub fn chart_with(
        name: impl Into<String>,
        make: impl Fn(&Outputs) -> Result<ChartApp, BoxError> + Send + Sync + 'static,
    ) -> Self {
        Self::new(
            name,
            StepKind::Chart,
            Body::FromOutputs(Arc::new(move |outputs| Ok(make(outputs)?.map_source(Source::Chart)))),
        )
    }

    /// Works like [`component`](Self::component), but calls `make` with the outputs of the steps that it
    /// [needs](Self::needs).
    pub fn component_with(
        name: impl Into<String>,
        make: impl Fn(&Outputs) -> Result<ComponentApp, BoxError> + Send + Sync + 'static,
    ) -> Self {
        let make = move |outputs: &Outputs| make(outputs).map(|app| app.map_source(Source::Component));
        Self::new(name, StepKind::Component, Body::FromOutputs(Arc::new(make)))
    }

    /// A step that calls `action` in every run except a dry run. Use [`unless`](Self::unless) to skip it when its work
    /// is done already.
    pub fn run<F>(name: impl Into<String>, action: impl Fn(RunContext) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<(), BoxError>> + Send + 'static,
    {
        let action = Action::Closure(Arc::new(move |context| action(context).boxed()));
        let run = Task { action, unless: None, namespace: None, timeout: None };
        Self::new(name, StepKind::Run, Body::Given(Work::Task(Box::new(run))))
    }

    /// For a [`run`](Self::run) step: a check that returns true if its work is done already.
    pub fn unless<F>(mut self, is_done: impl Fn(RunContext) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<bool, BoxError>> + Send + 'static,
    {
        self.unless = Some(Arc::new(move |context| is_done(context).boxed()));
        self
    }

    /// Starts this step only once `step` is ready. If `step` fails, this step is skipped.
    pub fn needs(mut self, step: impl Into<String>) -> Self {
        let reads_outputs = self.kind == StepKind::Run || matches!(self.body, Body::FromOutputs(_));
        self.needs.push(Need { step: step.into(), at: None, reads_outputs, output: None, is_watched: false });
        self
    }

    /// Makes a [`run`](Self::run) step wait for `step`, and run only if `step` has changed since the action last
    /// succeeded. Call it several times to watch several steps.
    pub fn on_change(mut self, step: impl Into<String>) -> Self {
        self.needs.push(Need { step: step.into(), at: None, reads_outputs: false, output: None, is_watched: true });
        self
    }

    /// Switches the step off if `is_enabled` is false. Its release stays installed until the stack is
    /// [pruned](super::Stack::prune).
    pub fn when(mut self, is_enabled: bool) -> Self {
        self.is_enabled = is_enabled;
        self
    }

    /// Works on the cluster of another context of the deployer's kubeconfig.
    pub fn context(mut self, context: impl Into<String>) -> Self {
        self.context = Some(context.into());
        self
    }

    /// Names the step's release. The default is the name of the step. If you rename a step, pass its old name here to
    /// keep its release.
    pub fn release(mut self, name: impl Into<String>) -> Self {
        self.release = Some(name.into());
        self
    }

    /// Ends the step once its objects are applied.
    pub fn no_wait(mut self) -> Self {
        self.waits = false;
        self
    }

    pub(super) fn declaration(&self) -> Option<&Declaration> {
        match &self.body {
            Body::Declared(node) => Some(node),
            _ => None,
        }
    }

    /// The steps whose outputs this one reads, and `scope` does not have.
    pub(super) fn unknown_inputs(&self, scope: &Scope) -> Vec<String> {
        let unknown = self.needs.iter().filter(|need| need.reads_outputs && !scope.outputs.contains_key(&need.step));
        Vec::from_iter(unknown.map(|need| need.step.clone()).collect::<BTreeSet<_>>())
    }

    pub(super) fn blame(&self, error: Error) -> Error {
        self.place(error).context(format_args!("step `{}`", self.name))
    }

    /// Gives `error` the step's place in its file, unless it has a place already.
    pub(super) fn place(&self, error: Error) -> Error {
        self.declaration().into_iter().fold(error, |error, node| error.at(node.at.clone()))
    }
}

impl fmt::Debug for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Step({} {})", self.kind, self.name)
    }
}

/// A step's name is the default for its release's, and a stack's is a part of an object's name and a label.
pub(super) fn check_name(what: &str, name: &str) -> Result<()> {
    release::check_name(name).map_err(|error| {
        Error::input(format!("`{name}` cannot be the name of a {what}")).with_hint(error.hint().unwrap_or_default())
    })
}

/// The outputs of the steps that a step needs.
#[derive(Clone, Default)]
pub struct Outputs(pub(super) BTreeMap<String, BTreeMap<String, Value>>);

impl Outputs {
    /// Returns the output `name` of `step`. It fails if that step has no such output, or if this step does not need
    /// that step.
    pub fn get(&self, step: &str, name: &str) -> Result<&Value> {
        let outputs = self.0.get(step).ok_or_else(|| {
            Error::input(format!("the outputs of `{step}` are not available to this step"))
                .with_hint("add that step to `needs`")
        })?;
        outputs.get(name).ok_or_else(|| {
            Error::input(format!("the step `{step}` gave no output `{name}`"))
                .with_hint(suggest(name, outputs.keys().map(String::as_str)))
        })
    }
}

/// What the closures of a [`run`](Step::run) step are given.
#[derive(Clone)]
pub struct RunContext {
    pub(super) deployer: Deployer,
    pub(super) outputs: Outputs,
}

impl RunContext {
    /// A deployer for the step's cluster, whose events count as the step's.
    pub fn deployer(&self) -> &Deployer {
        &self.deployer
    }

    /// The outputs of the steps that this one needs.
    pub fn outputs(&self) -> &Outputs {
        &self.outputs
    }
}

pub(super) fn from_closure(error: BoxError) -> Error {
    match error.downcast::<Error>() {
        Ok(ours) => *ours,
        Err(other) => Error::new(ErrorKind::Failed, describe_chain(&*other)).with_source(other),
    }
}
