//! The stages of a build, as conditions in the stack's status.
//!
//! The status is kept in a local file until there is a cluster to hold it. A run that changes nothing does not write to
//! the cluster.

use std::io::Write;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::cluster::Cluster;
use crate::error::{Error, ErrorKind, Location, Result};
use crate::event::{Event, StepState};
use crate::fetch::write_atomically;
use crate::hosts::{ClusterSummary, Journal, counted};
use crate::report::HostChange;
use crate::stack::status::Store;
use crate::stack::step::check_name;
use crate::stack::{Stack, StackStatus};

const FORMAT: u32 = 1;
const MAX_CONFLICTS: usize = 10;

/// The progress of building a stack's own cluster.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BuildStatus {
    /// All stages, in order.
    pub stages: Vec<StageStatus>,
    /// The cluster, as it was when a run last reached its end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<ClusterSummary>,
}

/// The condition of one stage. Times are in RFC 3339, in UTC.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StageStatus {
    /// Which stage it is.
    pub stage: Stage,
    /// How far it has come.
    pub state: StepState,
    /// What it did, or why it failed.
    pub message: String,
    /// When it began.
    pub started: Option<String>,
    /// When it ended.
    pub ended: Option<String>,
}

/// A stage of building a cluster. In [events](crate::Event::Step) it is a step such as `cluster/join`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Stage {
    /// Get and verify the bundle.
    Bundle,
    /// Check the steps and all hosts.
    Check,
    /// Upgrade the running hosts to the bundle's Kubernetes and container runtime.
    Upgrade,
    /// Give the hosts their files, settings, services and images.
    Prepare,
    /// Start etcd, if it has hosts of its own.
    Etcd,
    /// Initialise the first control plane.
    Initialise,
    /// Apply changed kubeadm settings to the control planes and the addons.
    Configure,
    /// Join the other nodes.
    Join,
    /// Remove the hosts that are no longer in the file.
    Prune,
    /// Run the stack's steps.
    Steps,
    /// Wait for the nodes to be Ready.
    Ready,
}

impl Stage {
    const ALL: [Self; 11] = [
        Self::Bundle,
        Self::Check,
        Self::Upgrade,
        Self::Prepare,
        Self::Etcd,
        Self::Initialise,
        Self::Configure,
        Self::Join,
        Self::Prune,
        Self::Steps,
        Self::Ready,
    ];

    fn event(self, state: StepState, message: String) -> Event {
        Event::step(format!("cluster/{self}"), state, message)
    }
}

impl std::fmt::Display for Stage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(json!(self).as_str().unwrap_or_default())
    }
}

pub(super) struct Tracker {
    pub journal: Journal,
    pub changes: Vec<HostChange>,
    /// Whether the cluster's copy of the status is worth writing.
    pub has_changed: bool,
    name: String,
    started: String,
    state: StepState,
    build: BuildStatus,
    current: Arc<Mutex<Stage>>,
    store: Option<Store>,
}

impl Tracker {
    pub fn new(stack: &Stack) -> Self {
        let current = Arc::new(Mutex::new(Stage::Bundle));
        let (observer, stage) = (stack.masking(&stack.observer), current.clone());
        let journal =
            Journal::new(observer.clone(), stack.options.dry_run, move |HostChange { host, action, .. }| {
                let stage = *stage.lock().unwrap_or_else(PoisonError::into_inner);
                observer.send(stage.event(StepState::Running, format!("{host}: {action}")));
            });
        let pending = |stage| StageStatus {
            stage,
            state: StepState::Pending,
            message: String::new(),
            started: None,
            ended: None,
        };
        let build = BuildStatus { stages: Stage::ALL.map(pending).into(), summary: None };
        let (name, state) = (stack.name.clone(), StepState::Running);
        Self {
            journal,
            changes: Vec::new(),
            has_changed: false,
            name,
            started: now(),
            state,
            build,
            current,
            store: None,
        }
    }

    pub fn stages(&self) -> &[StageStatus] {
        &self.build.stages
    }

    /// A stage that has nothing to say but what it changed.
    pub async fn stage(&mut self, stage: Stage, work: impl Future<Output = Result<()>>) -> Result<()> {
        self.begin(stage).await;
        work.await?;
        self.end(String::new());
        Ok(())
    }

    pub async fn begin(&mut self, stage: Stage) {
        *self.current.lock().unwrap_or_else(PoisonError::into_inner) = stage;
        self.set(StepState::Running, String::new()).started = Some(now());
        // Progress that cannot be written is no reason to stop: the last write covers it, or fails the run.
        self.write().await.ok();
    }

    pub fn end(&mut self, message: String) {
        self.end_as(StepState::Succeeded, message);
    }

    pub fn end_as(&mut self, state: StepState, message: String) {
        let changes = self.journal.take();
        let message = match changes.len() {
            _ if !message.is_empty() => message,
            0 => "nothing to do".to_owned(),
            count => counted(count, "change"),
        };
        self.has_changed |= !changes.is_empty() || state == StepState::Failed;
        self.changes.extend(changes);
        self.set(state, message).ended = Some(now());
    }

    fn set(&mut self, state: StepState, message: String) -> &mut StageStatus {
        let stage = *self.current.lock().unwrap_or_else(PoisonError::into_inner);
        self.journal.observer.send(stage.event(state, message.clone()));
        let status = &mut self.build.stages[stage as usize];
        (status.state, status.message) = (state, message);
        status
    }

    pub fn set_summary(&mut self, summary: Option<ClusterSummary>) {
        self.has_changed |= self.build.summary != summary;
        self.build.summary = summary;
    }

    /// From now on the cluster holds the status.
    pub async fn move_to(
        &mut self,
        cluster: &Cluster,
        stack: &Stack,
        namespace: Option<&str>,
        timeout: Duration,
    ) -> Result<()> {
        let mut store =
            Store::new(cluster, &self.name, namespace.unwrap_or(cluster.default_namespace()), Some(timeout));
        let stored = store.read().await?;
        stored.iter().try_for_each(|stored| stack.check_environment(stored))?;
        let stored = stored.and_then(|stored| stored.build);
        let is_whole = |build: &BuildStatus| build.stages.iter().all(|stage| stage.state == StepState::Succeeded);
        self.has_changed |= !stored.as_ref().is_some_and(is_whole);
        (self.build.summary, self.store) = (stored.and_then(|stored| stored.summary), Some(store));
        self.write().await?;
        if !self.journal.is_dry_run {
            forget(&self.name);
        }
        Ok(())
    }

    /// Records the end of the build. Only the first line of an error is stored, because the output of commands is not
    /// meant for everybody who may read the status.
    pub async fn finish(&mut self, failure: Option<&Error>) -> Result<()> {
        if let Some(error) = failure {
            let is_steps = self.build.stages[Stage::Steps as usize].state == StepState::Running;
            let message =
                if is_steps && error.kind() != ErrorKind::Program { "a step failed" } else { error.message() };
            self.end_as(StepState::Failed, message.lines().next().unwrap_or_default().to_owned());
        }
        self.state = if failure.is_some() { StepState::Failed } else { StepState::Succeeded };
        self.write().await
    }

    async fn write(&mut self) -> Result<()> {
        if self.journal.is_dry_run {
            return Ok(());
        }
        let ours = StackStatus {
            name: self.name.clone(),
            namespace: self.store.as_ref().map_or("default", Store::namespace).to_owned(),
            environment: None,
            state: self.state,
            started: self.started.clone(),
            ended: (self.state != StepState::Running).then(now),
            steps: Vec::new(),
            cluster: None,
            build: Some(self.build.clone()),
        };
        let Some(store) = &mut self.store else { return write_locally(&ours) };
        if !self.has_changed {
            return Ok(());
        }
        for _ in 0..MAX_CONFLICTS {
            let (environment, steps, cluster) =
                store.read().await?.map(|it| (it.environment, it.steps, it.cluster)).unwrap_or_default();
            if store.write(&StackStatus { environment, steps, cluster, ..ours.clone() }).await? {
                return Ok(());
            }
        }
        Err(Error::new(ErrorKind::Conflict, "other runs keep writing the stack's status").retryable(true))
    }
}

impl StackStatus {
    /// Reads the local status of a build that this user has started, and that has no cluster to hold its status yet.
    pub fn read_local(name: &str) -> Result<Option<Self>> {
        check_name("stack", name)?;
        let Some(path) = local_path(name).filter(|path| path.exists()) else { return Ok(None) };
        let bytes = std::fs::read(&path).map_err(|why| Error::io("read the status", &path, &why))?;
        let mut stored: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        let is_known = stored["format"] == FORMAT;
        let status =
            stored.get_mut("status").filter(|_| is_known).and_then(|it| serde_json::from_value(it.take()).ok());
        status.map(Some).ok_or_else(|| {
            Error::input(format!("this is not a cluster status of format {FORMAT}")).at(Location::of_path(&path))
        })
    }
}

fn write_locally(status: &StackStatus) -> Result<()> {
    let Some(path) = local_path(&status.name) else { return Ok(()) };
    let text = format!("{:#}\n", json!({"format": FORMAT, "status": status}));
    write_atomically(&path, |file| {
        file.write_all(text.as_bytes()).map_err(|why| Error::io("write the status", &path, &why))
    })
}

pub(super) fn forget(name: &str) {
    local_path(name).map(std::fs::remove_file);
}

fn local_path(name: &str) -> Option<PathBuf> {
    let chosen = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let folder = chosen.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?;
    Some(folder.join(format!("deployer/clusters/{name}.json")))
}

fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}
