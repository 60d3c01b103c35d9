//! Installs a whole platform as a graph of steps. The steps run concurrently, resume after a failure and report their
//! status.
//!
//! ```no_run
//! use deployer::stack::{Stack, Step};
//! use deployer::{ChartApp, Deployer, OutputField, Patch, Yaml};
//! use serde_json::json;
//!
//! # async fn install() -> Result<(), deployer::Error> {
//! let cidr = OutputField::new("cidr", "Infrastructure/main:.status.nodesCIDR")?;
//! let dns = Step::chart_with("dns", |outputs| {
//!     Ok(ChartApp::new("dns", "charts/coredns").values(json!({"nodeCIDR": outputs.get("infra", "cidr")?})))
//! });
//! let stack = Stack::new("platform")
//!     .patch(Patch::new().label("team", "platform"))
//!     .step(Step::yaml("infra", Yaml::from_path("infra.yaml").output_field(cidr)))
//!     .step(dns.needs("infra"));
//! Deployer::infer().await?.ensure_stack(stack).await?;
//! # Ok(())
//! # }
//! ```

mod assumptions;
#[cfg(feature = "bundle")]
mod bundle;
#[cfg(feature = "hosts")]
mod cluster;
mod command;
mod command_output;
mod controlled;
mod ensure;
mod environment;
mod expression;
mod file;
mod forget;
mod graph;
mod health;
mod helmfile;
mod input;
mod layers;
mod leftovers;
mod load;
mod loaded;
mod lockfile;
mod lookahead;
mod missing_kind;
mod moves;
mod on_change;
mod pace;
mod releases;
mod remove;
mod render;
mod report;
mod resolve;
mod review;
mod rollback;
mod secrets;
mod select;
mod show;
mod status;
mod step;
mod test;
mod unset;
mod values_from;
mod vars;
mod work;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

#[cfg(feature = "hosts")]
pub use crate::hosts::{ClusterSummary, NodeSummary};
pub use crate::report::HostChange;
#[cfg(feature = "hosts")]
pub use cluster::{BuildStatus, ClusterBuild, ClusterReport, ClusterStarter, Stage, StageStatus};
pub use health::{StackHealth, StepHealth};
pub use lockfile::{LockChange, LockReport, LockUpdate};
pub use remove::StackRemoval;
pub use report::{RenderedStep, StackError, StackReport, StepReport};
pub use rollback::StackRollback;
pub use show::ShownStep;
#[cfg(feature = "controller")]
pub(crate) use status::encoding::{pack, unpack};
pub use status::{ClusterStatus, NodeStatus, RecordedRun, RecordedStep, StackStatus, StepRelease, StepStatus};
pub use step::{BoxError, Outputs, RunContext, Step, StepKind};
pub use test::StackTest;

use crate::error::{Error, Result};
use crate::event::{Event, Observer};
use crate::fetch::{FetchOptions, without_secrets};
use crate::patch::Patch;
use crate::saved_plan::SavedPlan;
use crate::sops::{Decryptor, Keys};
use crate::spec::{self, Context, declare};
use crate::yaml::node::Node;
use graph::Graph;
use input::BaseLocation;
use resolve::Resolved;
use vars::{Given, Vars};

/// A set of steps, and the options for running them. Pass it to
/// [`Deployer::ensure_stack`](crate::Deployer::ensure_stack).
#[derive(Clone)]
#[must_use]
pub struct Stack {
    name: String,
    steps: Vec<Step>,
    /// The root of its file, and that file as it was read.
    file: Option<Node>,
    bytes: Arc<[u8]>,
    /// What it has in place of that file, if it is read from a helmfile.
    helmfile: Option<helmfile::Helmfile>,
    #[cfg(feature = "bundle")]
    bundle: Option<crate::bundle::Bundle>,
    base: BaseLocation,
    vars: Vars,
    /// Absent until `steps` has those of the file, and again after a change that they may depend on.
    resolved: Option<Arc<Resolved>>,
    /// Absent for a stack that no lock file can lie beside.
    lock: Option<lockfile::Lock>,
    context: Context,
    /// The age keys that the program has given.
    given_keys: Keys,
    /// Every file that the stack names is read through it. [`Stack::resolve`] sets it up.
    decryptor: Decryptor,
    patches: Vec<Patch>,
    fetch_options: FetchOptions,
    options: StackOptions,
    observer: Observer,
}

declare! {
    #[derive(Clone, Default)]
    struct StackOptions for (Stack.options) {
        /// Sets the namespace of the stack's status, and of the steps that name none. It overrides the namespace in the
        /// file. The default is the namespace of the kubeconfig's context.
        namespace: Option<String> => namespace(namespace: impl Into<String>) = Some(namespace.into()),
        /// Sets the namespace to assume if neither [`Stack::namespace`] nor the file names one. It replaces the
        /// kubeconfig's namespace in calls that use no cluster, such as [`Stack::render`].
        default_namespace: Option<String> => default_namespace(namespace: impl Into<String>) = Some(namespace.into()),
        /// Runs only this step. Call it several times to run several steps. The outputs of other steps are read from
        /// the cluster.
        only: Vec<String> => only(step: impl Into<String>) += step.into(),
        /// Runs the steps whose tags, name and namespace meet all conditions of `selector`, as in `tier=data,name!=db`.
        /// With several selectors, a step has to match one. A selector that matches no step is an error.
        selectors: Vec<String> => selector(selector: impl Into<String>) += selector.into(),
        /// Also runs every step that the steps of [`Stack::selector`] and [`Stack::only`] need, directly or indirectly.
        include_needs: bool => include_needs() = true,
        /// Runs at most this many steps at once. The default is 500.
        concurrency: Option<usize> => concurrency(steps: usize) = Some(steps),
        /// Uses this context of the deployer's kubeconfig, in place of the `context` of the file and its environment.
        kube_context: Option<String> => kube_context(context: impl Into<String>) = Some(context.into()),
        /// Allows the run although the cluster has the environment `name` of this stack, and records the new
        /// environment. A stack that was installed with no environment counts as `default`.
        replaces: Option<String> => replace_environment(name: impl Into<String>) = Some(name.into()),
        /// Makes [`Stack::show`] return secret values unmasked.
        show_secrets: bool => show_secrets() = true,
        /// Sets state values of a helmfile, as in `a.b=1,c[0]=x`.
        state_values: Vec<String> => state_values_set(assignments: impl Into<String>) += assignments.into(),
        /// Works like [`Stack::state_values_set`], but every value is a string.
        state_strings: Vec<String> => state_values_set_string(assignments: impl Into<String>) += assignments.into(),
        /// Takes state values of a helmfile from a file. Later files win.
        state_files: Vec<PathBuf> => state_values_file(path: impl Into<PathBuf>) += path.into(),
        /// Whether [`Stack::named`] has given the name.
        is_named: bool,
        /// Whether a preview may run the commands that belong to reading a helmfile.
        runs_in_previews: bool,
        environment: Option<String>,
        /// The default namespace of the deployer's context, for selectors to test.
        context_namespace: Option<String>,
        /// Removes the releases of steps that are no longer in the stack or are switched off, once every other step has
        /// succeeded. With a [`Stack::selector`], it removes only those that match.
        prune: bool => prune() = true,
        /// Lets [`Stack::prune`] and the steps' upgrades delete what holds data, such as claims, their owners, CRDs and
        /// Namespaces.
        delete_data: bool => delete_data() = true,
        /// Lets every step take over a release or objects that are not the stack's, as `adopt: true` does for one.
        adopt: bool => adopt() = true,
        /// Describes the revisions that the run makes, for example with a commit ID. A step's own `description`
        /// overrides it.
        description: Option<String> => description(text: impl Into<String>) = Some(text.into()),
        /// Rolls the whole run back if a step fails. Objects that hold data are kept, and commands are not undone.
        atomic: bool => atomic() = true,
        /// Writes nothing and runs no command, and reports what would happen.
        dry_run: bool => dry_run() = true,
        /// The Kubernetes version that charts see where there is no cluster to ask, as in [`Stack::render`].
        kube_version: Option<String> => kube_version(version: impl Into<String>) = Some(version.into()),
        /// The time allowed for each step that sets none itself. The default is five minutes.
        timeout: Option<Duration> => timeout(timeout: Duration) = Some(timeout),
        /// Does what `plan` shows. If any step would do anything else, the run fails before any write.
        follows: Option<Arc<SavedPlan>> => follow_plan(plan: SavedPlan) = Some(Arc::new(plan)),
        diff: bool,
        make_plan: bool,
        registry: Option<String>,
        /// For a bundle or a list of images, which are made before a site gives its variables.
        tolerates_unset: bool,
        /// Set once the cluster that the file asks for has been built.
        is_on_own_cluster: bool,
        /// Present if the controller started the run.
        controlled: Option<controlled::ControlledRun>,
    }
}

impl Stack {
    /// A stack with no steps yet.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            steps: Vec::new(),
            file: None,
            bytes: Arc::default(),
            helmfile: None,
            #[cfg(feature = "bundle")]
            bundle: None,
            base: BaseLocation::Folder(PathBuf::new()),
            vars: Vars::default(),
            resolved: None,
            lock: None,
            context: Context::all(),
            given_keys: Keys::default(),
            decryptor: Decryptor::default(),
            patches: Vec::new(),
            fetch_options: FetchOptions::new(),
            options: StackOptions::default(),
            observer: Observer::default(),
        }
    }

    /// Reads a stack file. Paths in it are relative to its folder, and a [`stack.lock`](Self::lock) in that folder pins
    /// its downloads. A helmfile, or a folder of helmfiles, is read with [`from_helmfile`](Self::from_helmfile).
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        if path.is_dir() {
            return Ok(Self::from_helmfile(path));
        }
        let bytes = std::fs::read(path).map_err(|error| Error::io("read the stack", path, &error))?;
        let (name, folder) = (path.display().to_string(), path.parent().unwrap_or(path).to_owned());
        if helmfile::is_helmfile(&name, &bytes) {
            return Ok(Self::from_helmfile(path));
        }
        file::read(&bytes, &name, BaseLocation::Folder(folder)).map(Self::obeying_lock)
    }

    /// Reads the text of a stack file or of a helmfile. Its paths are relative to the current folder.
    pub fn from_yaml(text: impl AsRef<[u8]>) -> Result<Self> {
        if helmfile::is_helmfile("<stack>", text.as_ref()) {
            return Ok(Self::from_helmfile_text(text.as_ref()));
        }
        file::read(text.as_ref(), "<stack>", BaseLocation::Folder(PathBuf::new()))
    }

    /// Downloads a stack file. Its paths are relative to `url`, and its commands need [`allow_run`](Self::allow_run).
    pub async fn from_url(url: &str, options: FetchOptions) -> Result<Self> {
        let bytes = options.download(url, &Observer::default()).await?;
        if helmfile::is_helmfile(&without_secrets(url), &bytes) {
            return Err(Error::input(format!(
                "{} is a helmfile, which has to be on this machine",
                without_secrets(url)
            )));
        }
        let base = url.parse().map_err(|cause| Error::input(format!("the stack's URL is not valid: {cause}")))?;
        Ok(file::read(&bytes, &without_secrets(url), BaseLocation::Url(base))?.fetch_options(options).obeying_lock())
    }

    /// The JSON Schema of a stack file.
    pub fn schema() -> serde_json::Value {
        #[cfg(feature = "hosts")]
        return spec::schema::stack_file(Some(spec::schema::of::<cluster::ClusterSpec>()));
        #[cfg(not(feature = "hosts"))]
        spec::schema::stack_file(None)
    }

    /// The stack's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    fn before_variables_are_given(mut self) -> Self {
        self.options.tolerates_unset = true;
        self.decryptor = self.decryptor.tolerating_missing_keys();
        self.dry_run()
    }

    /// The file's `cluster`, if it builds its own.
    fn own_cluster(&self) -> Option<&Node> {
        self.file.as_ref()?.get("cluster")
    }

    /// Draws the steps and their dependencies as a Mermaid flowchart. A helmfile, or a stack with `include` or
    /// `environments`, has to be [resolved](Self::resolve) first.
    pub fn to_mermaid(&self) -> Result<String> {
        let steps = self.clone().resolve_alone()?.steps;
        Ok(Graph::of(&steps)?.to_mermaid(&steps))
    }

    /// Chooses one of the file's `environments`. The stack's status records the choice, and a later run with another
    /// environment is refused.
    pub fn environment(mut self, name: impl Into<String>) -> Self {
        self.options.environment = Some(name.into());
        Self { resolved: None, ..self }
    }

    fn give(mut self, given: Given) -> Self {
        self.vars.given.push(given);
        Self { resolved: None, ..self }
    }

    /// Adds a step.
    pub fn step(mut self, step: Step) -> Self {
        self.steps.push(step);
        self
    }

    /// Adds a final patch layer to every step that installs objects. The layer does not have to match something in each
    /// step.
    pub fn patch(mut self, layer: Patch) -> Self {
        self.patches.push(layer);
        self
    }

    /// Sets a variable that the file declares.
    pub fn var(self, name: impl Into<String>, value: impl Serialize) -> Self {
        let name = name.into();
        let value = serde_json::to_value(value)
            .map_err(|cause| Error::input(format!("the variable `{name}` cannot be serialized: {cause}")));
        self.give(Given::Value(name, value))
    }

    /// Works like [`var`](Self::var), but reads `text` as the type of the variable's default, as `--var` does.
    pub fn var_text(self, name: impl Into<String>, text: impl Into<String>) -> Self {
        self.give(Given::Text(name.into(), text.into()))
    }

    /// Takes values for variables from a YAML or JSON file, which SOPS may have encrypted.
    pub fn var_file(self, path: impl Into<PathBuf>) -> Self {
        self.give(Given::File(path.into()))
    }

    /// Sets the credentials, certificates and cache for the stack's downloads.
    pub fn fetch_options(mut self, options: FetchOptions) -> Self {
        self.fetch_options = options;
        self
    }

    /// A [dry run](Self::dry_run) that also gives a diff for each object that would change.
    pub fn diff(mut self) -> Self {
        self.options.diff = true;
        self.dry_run()
    }

    /// Makes a [diff](Self::diff), and adds a plan to the report. You can save the plan, review it and follow it later
    /// in the same clusters.
    pub fn make_plan(mut self) -> Self {
        self.options.make_plan = true;
        self.diff()
    }

    /// Lets a stack from a URL or a bundle run commands on this machine. It also lets the preview of a helmfile run
    /// `exec`, and the `prepare` and `cleanup` hooks.
    pub fn allow_run(mut self) -> Self {
        (self.context.commands, self.options.runs_in_previews) = (true, true);
        Self { resolved: None, ..self }
    }

    /// Says what the stack file may use on this machine. The default depends on where the file came from.
    pub fn with_context(self, context: Context) -> Self {
        Self { context, resolved: None, ..self }
    }

    /// Rewrites every image so that it is pulled from `registry`, which is `host[:port][/prefix]`. If the stack has a
    /// bundle, the images that the registry lacks are pushed there before the first step.
    pub fn registry(mut self, registry: impl AsRef<str>) -> Self {
        self.options.registry = Some(registry.as_ref().trim_start_matches("oci://").trim_end_matches('/').to_owned());
        self
    }

    /// Receives the warnings and download progress of calls that use no cluster. The events of a run go to its deployer
    /// instead.
    pub fn on_event(mut self, observe: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        self.observer = Observer::new(observe);
        self
    }
}

impl fmt::Debug for Stack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stack").field("name", &self.name).field("steps", &self.steps).finish_non_exhaustive()
    }
}
