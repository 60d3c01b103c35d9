//! Runs the test hooks of a stack's releases.

use std::time::Duration;

use futures::{FutureExt, StreamExt, stream};

use super::remove::Clusters;
use super::status::{StepRelease, StepStatus, Store};
use super::step::check_name;
use super::{StackError, StackReport, StepReport};
use crate::deployer::{Deployer, ReleaseRef};
use crate::error::Error;
use crate::event::{Event, Observer, StepState};
use crate::spec::declare;
use crate::yaml::node::suggest;

/// How many releases are tested together.
const AT_ONCE: usize = 8;

/// Names a stack to test, and holds the options for that. Pass it to [`Deployer::test_stack`].
#[derive(Clone, Debug)]
#[must_use]
pub struct StackTest {
    name: String,
    options: TestOptions,
}

declare! {
    #[derive(Clone, Debug, Default)]
    struct TestOptions for (StackTest.options) {
        /// The namespace of the stack's status. The default is the kubeconfig's.
        namespace: Option<String> => namespace(namespace: impl Into<String>) = Some(namespace.into()),
        /// Tests only this step. Call it several times to test several steps.
        only: Vec<String> => only(step: impl Into<String>) += step.into(),
        /// The time allowed for each step. The default is five minutes.
        timeout: Option<Duration> => timeout(timeout: Duration) = Some(timeout),
    }
}

impl StackTest {
    /// Names the stack to test. The stack file is not needed.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), options: TestOptions::default() }
    }
}

impl Deployer {
    /// Runs the `test` hooks of each step's release, as [`test`](Self::test) does. A failure does not stop the other
    /// steps. Steps that are switched off or no longer in the stack are not tested.
    pub async fn test_stack(&self, test: StackTest) -> Result<StackReport, StackError> {
        let StackTest { name, options: TestOptions { namespace, only, timeout } } = &test;
        check_name("stack", name)?;
        let namespace = namespace.as_deref().unwrap_or(self.default_namespace());
        let Some(mut status) = Store::new(self.cluster(), name, namespace, *timeout).read().await? else {
            return Err(self.no_stack_in(name, namespace).await.into());
        };
        status.steps.retain(|step| step.release.is_some() && !step.is_idle());
        let names = Vec::from_iter(status.steps.iter().map(|step| step.name.clone()));
        if let Some(unknown) = only.iter().find(|only| !names.contains(only)) {
            let error = Error::input(format!("the stack has no step `{unknown}` with a release to test"));
            return Err(error.with_hint(suggest(unknown, names.iter().map(String::as_str))).into());
        }
        status.steps.retain(|step| only.is_empty() || only.contains(&step.name));

        let mut clusters = Clusters::new(self);
        clusters.connect_to_all(&status.steps).await;
        let mut tests = Vec::new();
        for step in &status.steps {
            tests.extend(step.release.as_ref().map(|it| self.test_step(step, it, &clusters, *timeout).boxed()));
        }
        let mut report = StackReport::new(name, false);
        report.steps = stream::iter(tests).buffered(AT_ONCE).collect().await;
        report.into_result(None)
    }

    async fn test_step(
        &self,
        step: &StepStatus,
        release: &StepRelease,
        clusters: &Clusters,
        timeout: Option<Duration>,
    ) -> StepReport {
        let observer = self.cluster().observer();
        observer.send(Event::step(&step.name, StepState::Running, ""));
        let (name, outer) = (step.name.clone(), observer.clone());
        let in_step = Observer::new(move |event| outer.send(event.in_step(&name)));
        let tested = ReleaseRef::new(&release.name).namespace(&release.namespace);
        let tested = timeout.into_iter().fold(tested, ReleaseRef::timeout);
        let outcome = async { clusters.get(release.context.as_deref())?.with_observer(in_step).test(tested).await };
        let report = match outcome.await {
            Ok(report) => {
                let passed = report.hooks.len();
                let message = if passed == 0 { "no tests".to_owned() } else { format!("{passed} passed") };
                StepReport { message, ..StepReport::done(&step.name, step.kind, StepState::Succeeded, report) }
            }
            Err(error) => StepReport::failed(&step.name, step.kind, error),
        };
        observer.send(Event::step(&step.name, report.state, &report.message));
        report
    }
}
