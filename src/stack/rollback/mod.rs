//! Lists a stack's runs, and rolls the stack back to one of them.

mod atomic;
mod moves;
mod route;
mod run;

use std::time::Duration;

use futures::FutureExt;
use tracing::{Instrument, info_span};

use super::remove::{Clusters, no_stack};
use super::status::{IfDeleted, RecordedRun, StackLock, Store};
use super::step::check_name;
use super::{StackError, StackReport};
use crate::deployer::Deployer;
use crate::error::{Error, ErrorKind, Result};
use crate::spec::declare;
pub(super) use atomic::keep_way_back;
pub(super) use moves::Returns;
use route::Route;
use run::RollbackRun;

/// Names a stack to roll back, and holds the options for that. Pass it to [`Deployer::rollback_stack`].
#[derive(Clone, Debug)]
#[must_use]
pub struct StackRollback {
    name: String,
    options: RollbackOptions,
}

declare! {
    #[derive(Clone, Debug, Default)]
    struct RollbackOptions for (StackRollback.options) {
        /// The number of the run to go back to. The default is the last earlier one that succeeded with other
        /// revisions. If the newest run is itself a rollback, the default is the run that it went back to.
        run: Option<u32> => to_run(number: u32) = Some(number),
        /// The namespace of the stack's status. The default is the kubeconfig's.
        namespace: Option<String> => namespace(namespace: impl Into<String>) = Some(namespace.into()),
        /// Leaves this step as it is.
        skip: Vec<String> => skip(step: impl Into<String>) += step.into(),
        /// Deletes and creates an object whose immutable field changes, unless it holds data.
        recreate: bool => recreate() = true,
        /// Also deletes what holds data, such as claims, their owners, CRDs and Namespaces.
        delete_data: bool => delete_data() = true,
        /// Runs no hooks.
        no_hooks: bool => no_hooks() = true,
        /// Writes nothing, and reports what would happen.
        dry_run: bool => dry_run() = true,
        /// The time allowed for each step. The default is what the step had.
        timeout: Option<Duration> => timeout(timeout: Duration) = Some(timeout),
        diff: bool,
    }
}

impl StackRollback {
    /// Names the stack to roll back. The stack file is not needed.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), options: RollbackOptions::default() }
    }

    /// A [dry run](Self::dry_run) that also gives a diff for each object that would change.
    pub fn diff(mut self) -> Self {
        self.options.diff = true;
        self.dry_run()
    }
}

impl Deployer {
    /// Returns the runs that changed the stack `name` or failed, oldest first. It finds the stack as
    /// [`stack_status`](Self::stack_status) does.
    pub async fn stack_history(&self, name: &str, namespace: Option<&str>) -> Result<Vec<RecordedRun>> {
        let status = self.stack_status(name, namespace).await?.ok_or_else(|| no_stack(name, namespace))?;
        let mut store = Store::new(self.cluster(), name, namespace.unwrap_or(&status.namespace), None);
        store.read().await?;
        Ok(store.runs)
    }

    /// Rolls each step back to the revision that it had after an earlier run, and removes the steps that were added
    /// since.
    ///
    /// If any step cannot be rolled back, the call fails before the first write. After any other failure, call it again
    /// to finish the rollback. It does not undo commands, or steps that only set fields.
    pub async fn rollback_stack(&self, rollback: StackRollback) -> Result<StackReport, StackError> {
        let StackRollback { name, options } = &rollback;
        check_name("stack", name)?;
        let cluster = &self.cluster().with_deadline_in(options.timeout);
        let namespace = options.namespace.as_deref().unwrap_or(cluster.default_namespace());
        let store = Store::new(cluster, name, namespace, options.timeout);
        loop {
            let (lock, Some(stored)) = StackLock::wait_until_unlocked(self, store.clone(), options.dry_run).await?
            else {
                return Err(self.no_stack_in(name, namespace).await.into());
            };
            let store = lock.store();
            let route = Route::to_run(&store.runs, &stored.steps, options.run, &options.skip)?;
            let theirs =
                store.runs.iter().find(|run| run.number == route.target).and_then(|run| run.environment.as_ref());
            if let Some(theirs) =
                theirs.filter(|theirs| stored.environment.as_ref().is_some_and(|ours| ours != *theirs))
            {
                let message =
                    format!("run {} belongs to the environment `{theirs}`, which has been replaced", route.target);
                return Err(Error::new(ErrorKind::Conflict, message).into());
            }
            if options.run.is_none()
                && store.runs.last().is_some_and(|it| it.rollback_to.is_some() && it.has_succeeded())
            {
                cluster.observer().warn("the last run was a rollback already; name a run to go to another one");
            }
            let (clusters, observer) = (Clusters::new(&lock.deployer(self)), cluster.observer().clone());
            let run = RollbackRun::new(route, store, stored.clone(), clusters, observer, options);
            let work = run.carry_out().boxed().instrument(info_span!("rollback_stack", stack = name));
            if let Some(outcome) = lock.guard(stored, IfDeleted::Stop, work).await? {
                return outcome;
            }
        }
    }
}
