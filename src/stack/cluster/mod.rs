//! A stack that builds its own cluster: the stages on hosts, and then the steps.

mod backup;
mod extras;
mod file;
mod keys;
mod kubeconfig;
mod pack;
mod review;
mod starter;
mod status;

use std::path::PathBuf;

use serde::Serialize;
use tracing::{Instrument, info_span};

pub(super) use keys::ClusterSpec;
pub(super) use pack::pack;
pub use starter::ClusterStarter;
pub use status::{BuildStatus, Stage, StageStatus};

use super::loaded::LoadedStack;
use super::status::Store;
use super::{Stack, StackError, StackReport};
use crate::bundle::{Bundle, BundleLocation};
use crate::cluster::DEFAULT_TIMEOUT;
use crate::deployer::Deployer;
use crate::error::{Error, Result};
use crate::event::StepState;
use crate::fetch::blocking;
use crate::hosts::spec::{HookPoint, Spec};
use crate::hosts::{self, Backup, Build, ClusterSummary, Journal, Payload, counted};
use crate::report::HostChange;
use crate::saved_plan::SavedPlan;
use status::Tracker;

deployer_core::declare! {
    /// Builds a cluster on the hosts that a stack lists under `cluster`, and installs the stack's steps into it.
    ///
    /// ```no_run
    /// use deployer::stack::{ClusterBuild, Stack};
    ///
    /// # async fn install() -> Result<(), deployer::Error> {
    /// let stack = Stack::from_file("site.yaml")?.on_event(|event| eprintln!("{event:?}"));
    /// let report = ClusterBuild::new(stack, "platform.tar").kubeconfig_out("admin.conf").ensure().await?;
    /// println!("{:?}", report.cluster);
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// The stack's own settings also apply to the build: its variables, its observer, [`dry_run`](Stack::dry_run), and
    /// its [`timeout`](Stack::timeout), which limits each wait.
    #[derive(Clone, Debug)]
    #[must_use]
    pub struct ClusterBuild for (ClusterBuild) {
        stack: Stack,
        bundle: BundleLocation,
        /// Drains, removes and resets the hosts that are no longer in the file.
        prunes_hosts: bool => prune_hosts() = true,
        /// Renews all certificates now. By default, only certificates with less than 90 days left are renewed.
        renews_certificates: bool => renew_certificates() = true,
        /// Restores the cluster from a file that [`Stack::back_up_cluster`] wrote. The hosts must not be part of a
        /// cluster. The steps are not run, so the cluster has the releases that the backup has.
        backup: Option<PathBuf> => restore_from(path: impl Into<PathBuf>) = Some(path.into()),
        /// Writes the administrator's kubeconfig to this path as soon as the cluster exists. Only its owner can read
        /// the file.
        kubeconfig_out: Option<PathBuf> => kubeconfig_out(path: impl Into<PathBuf>) = Some(path.into()),
    }
}

/// What a [`ClusterBuild`] did.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClusterReport {
    /// The stack's name, which is also the cluster's.
    pub name: String,
    /// Whether this was a dry run. If so, nothing was changed, and the report says what would have happened.
    pub dry_run: bool,
    /// How each stage ended.
    pub stages: Vec<StageStatus>,
    /// What was done to hosts, stage by stage.
    pub changes: Vec<HostChange>,
    /// The hosts that are no longer in the file, and still in the cluster.
    pub departed: Vec<String>,
    /// What the steps did. In a dry run, this and the following fields are set only if the cluster exists already.
    pub steps: Option<StackReport>,
    /// The state of the cluster at the end of the run.
    pub cluster: Option<ClusterSummary>,
    /// The plan, if you asked for one with [`Stack::make_plan`]. It is not serialized with the report, so save it
    /// separately.
    #[serde(skip)]
    pub plan: Option<SavedPlan>,
    #[serde(skip)]
    kubeconfig: Option<String>,
    #[serde(skip)]
    bundle_digest: String,
}

impl ClusterBuild {
    /// Prepares a build of the stack's cluster. `bundle` holds the programs and images for the hosts, and the charts of
    /// the steps.
    pub fn new(stack: Stack, bundle: impl Into<BundleLocation>) -> Self {
        Self {
            stack,
            bundle: bundle.into(),
            prunes_hosts: false,
            renews_certificates: false,
            backup: None,
            kubeconfig_out: None,
        }
    }

    /// Inspects the hosts, and does whatever they still need. After a failure, call it again to continue.
    pub async fn ensure(mut self) -> Result<ClusterReport> {
        self.stack = Box::pin(self.stack.resolve()).await?;
        let masker = self.stack.masker().clone();
        let spec = self.stack.cluster_spec().await.map_err(|error| masker.mask_error(error))?;
        self.kubeconfig_out.iter().try_for_each(|path| kubeconfig::check(path, &spec.name))?;
        Box::pin(self.preview_against_plan()).await?;
        let (mut tracker, options) = (Tracker::new(&self.stack), self.stack.options.clone());
        let span = info_span!("ensure_cluster", cluster = spec.name);
        let outcome = Box::pin(self.run(spec, &mut tracker)).instrument(span).await;
        let outcome = outcome.map_err(|error| masker.mask_error(error));
        let recorded = tracker.finish(outcome.as_ref().err()).await;
        let report = ClusterReport { stages: tracker.stages().to_vec(), changes: tracker.changes, ..outcome? };
        recorded.and_then(|()| review::conclude(report, &options))
    }

    async fn run(self, spec: Spec, tracker: &mut Tracker) -> Result<ClusterReport> {
        let Self { mut stack, bundle, prunes_hosts, renews_certificates, backup, kubeconfig_out } = self;
        let (dry_run, timeout) = (stack.options.dry_run, stack.options.timeout.unwrap_or(DEFAULT_TIMEOUT));
        let (name, observer) = (stack.name.clone(), stack.observer.clone());

        tracker.begin(Stage::Bundle).await;
        let backup = blocking(move || backup.as_deref().map(Backup::open).transpose()).await?;
        let bundle = Bundle::open(bundle).await?;
        let (bundle_digest, is_restore) = (bundle.contents().digest(), backup.is_some());
        let payload = Payload::of(bundle.clone()).await?;
        tracker.end(format!("Kubernetes {}, {bundle_digest}", payload.distribution.version));

        tracker.begin(Stage::Check).await;
        stack.options.is_on_own_cluster = true;
        let stack = stack.bundle(bundle);
        let namespace = LoadedStack::of(stack.clone(), &Default::default()).await?.namespace.clone();
        let options = hosts::Options { prunes: prunes_hosts, renews_certificates, backup, timeout };
        let build = Box::pin(Build::check(spec, payload, options, tracker.journal.clone())).await?;
        let running = Box::pin(build.running_cluster()).await;
        // Another environment's files and settings must not reach the hosts either.
        if stack.environment_name().is_some()
            && let Some(cluster) = &running
        {
            let mut store =
                Store::new(cluster, &name, namespace.as_deref().unwrap_or(cluster.default_namespace()), Some(timeout));
            store.read().await?.iter().try_for_each(|stored| stack.check_environment(stored))?;
        }
        let mut needs = Box::pin(build.check_changes(running.as_ref())).await?;
        tracker.end(counted(build.host_count(), "host"));

        tracker.stage(Stage::Upgrade, Box::pin(build.upgrade(&mut needs))).await?;
        tracker.stage(Stage::Prepare, Box::pin(build.prepare(needs))).await?;
        tracker.stage(Stage::Etcd, Box::pin(build.ensure_etcd())).await?;
        tracker.stage(Stage::Initialise, Box::pin(build.initialise())).await?;
        let (mut deployer, mut kubeconfig) = (None, None);
        if build.exists() {
            let api = build.api().await?;
            let connected = Deployer::from_kubeconfig(&api.kubeconfig_of_run).await?.with_observer(observer.clone());
            let admin = build.admin_kubeconfig().await?;
            kubeconfig_out.iter().filter(|_| !dry_run).try_for_each(|path| kubeconfig::write(path, &admin))?;
            tracker.move_to(connected.cluster(), &stack, namespace.as_deref(), timeout).await?;
            (deployer, kubeconfig) = (Some(connected), Some(admin));
        }
        tracker.stage(Stage::Configure, Box::pin(build.configure())).await?;
        Box::pin(tracker.stage(Stage::Join, build.join())).await?;
        Box::pin(tracker.stage(Stage::Prune, build.prune())).await?;
        let departed: Vec<_> = build.departed().into_iter().map(String::from).collect();
        for host in departed.iter().filter(|_| !prunes_hosts) {
            observer
                .warn(format!("{host} is no longer in the file, but still in the cluster; `prune_hosts` removes it"));
        }

        // A plan that was made before there was a cluster says nothing about the steps.
        let are_steps_unplanned = stack.options.follows.as_deref().is_some_and(review::lacks_steps);
        tracker.begin(Stage::Steps).await;
        let mut steps = None;
        if are_steps_unplanned {
            tracker.end_as(StepState::Deferred, "they need a second plan".into());
            observer.warn(
                "the plan was made before there was a cluster, so the steps were not run; make a second plan for them",
            );
        } else {
            build.run_hooks(HookPoint::BeforeSteps).await?;
            steps = Box::pin(run_steps(deployer, stack, is_restore, tracker)).await?;
        }
        let cluster = Box::pin(finish(&build, !are_steps_unplanned, tracker)).await?;
        let (stages, changes, plan) = Default::default();
        Ok(ClusterReport { name, dry_run, stages, changes, departed, steps, cluster, plan, kubeconfig, bundle_digest })
    }
}

async fn run_steps(
    deployer: Option<Deployer>,
    stack: Stack,
    is_restore: bool,
    tracker: &mut Tracker,
) -> Result<Option<StackReport>> {
    if is_restore {
        tracker.end("the backup has restored them".into());
        return Ok(None);
    }
    let Some(deployer) = deployer else {
        tracker.end_as(StepState::Deferred, "there is no cluster yet".into());
        return Ok(None);
    };
    let report = Box::pin(deployer.ensure_stack(stack)).await.map_err(with_every_failure)?;
    let changed = report.steps.iter().filter(|step| step.changed).count();
    tracker.has_changed |= changed > 0;
    tracker.end(format!("{changed} of {} changed", counted(report.steps.len(), "step")));
    Ok(Some(report))
}

/// Without the steps there is no network plugin, so no node would become Ready.
async fn finish(build: &Build, has_steps: bool, tracker: &mut Tracker) -> Result<Option<ClusterSummary>> {
    tracker.begin(Stage::Ready).await;
    let waits = has_steps && !tracker.journal.is_dry_run;
    if waits {
        build.await_nodes().await?;
    }
    if has_steps {
        build.run_hooks(HookPoint::AfterInstall).await?;
    }
    build.finish_restore().await?;
    let summary = if build.exists() { Some(build.summary().await?) } else { None };
    tracker.set_summary(summary.clone());
    match &summary {
        Some(summary) if waits => tracker.end(counted(summary.nodes.len(), "node")),
        _ if !has_steps => tracker.end_as(StepState::Deferred, "the steps have not run".into()),
        _ => tracker.end_as(StepState::Deferred, "a dry run does not wait".into()),
    }
    Ok(summary)
}

fn with_every_failure(failure: StackError) -> Error {
    let others = failure.report().steps.iter().filter_map(|step| step.error.as_ref()).skip(1);
    others.fold(failure.error().clone(), |all, other| all.with_detail(format!("also: {other}")))
}

impl Stack {
    /// Removes the stack's cluster from its hosts, and destroys all data in it. A host that belongs to another cluster
    /// is left unchanged.
    ///
    /// Returns the hosts that were reset, or in a [dry run](Self::dry_run) would be.
    pub async fn reset_cluster(self) -> Result<Vec<HostChange>> {
        let spec = self.cluster_spec().await?;
        let journal = Journal::new(self.observer.clone(), self.options.dry_run, |_| {});
        Box::pin(hosts::reset(&spec, &journal)).instrument(info_span!("reset_cluster", cluster = spec.name)).await?;
        if !self.options.dry_run {
            status::forget(&self.name);
        }
        Ok(journal.take())
    }

    async fn cluster_spec(&self) -> Result<Spec> {
        let stack = Box::pin(self.clone().resolve()).await?;
        blocking(move || file::Section::of(&stack)?.spec()).await
    }
}

impl ClusterReport {
    /// Whether the run changed anything, or in a dry run would.
    pub fn changed(&self) -> bool {
        !self.changes.is_empty() || self.steps.as_ref().is_some_and(StackReport::changed)
    }

    /// The administrator's kubeconfig, which gives full access to the cluster.
    pub fn kubeconfig(&self) -> Option<&str> {
        self.kubeconfig.as_deref()
    }
}

impl std::fmt::Debug for ClusterReport {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut report = f.debug_struct("ClusterReport");
        report
            .field("name", &self.name)
            .field("changes", &self.changes)
            .field("steps", &self.steps)
            .finish_non_exhaustive()
    }
}
