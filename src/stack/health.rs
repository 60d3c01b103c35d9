//! How the releases of a stack are doing now, beside what its status has recorded.

use futures::{FutureExt, StreamExt, stream};
use serde::Serialize;

use super::remove::{Clusters, no_stack};
use super::status::{StackStatus, StepRelease, StepStatus};
use crate::deployer::{Deployer, ReleaseRef};
use crate::error::{ErrorKind, Result};
use crate::event::StepState;
use crate::plan::Drift;
use crate::readiness::NotReady;
use crate::release::{ReleaseDetails, ReleaseState};

/// How many releases are looked at together.
const AT_ONCE: usize = 8;

/// A stack's status, together with the current health of its releases.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct StackHealth {
    /// What the last run recorded.
    #[serde(flatten)]
    pub status: StackStatus,
    /// Whether the last run succeeded and every step is healthy. A step that is switched off or no longer in the stack
    /// does not count.
    pub healthy: bool,
    /// The steps that have a release, in the order of the status.
    pub live: Vec<StepHealth>,
}

/// The health of one step's release.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct StepHealth {
    /// The step's name.
    pub step: String,
    /// Its release, as the status has it.
    pub release: StepRelease,
    /// Whether the release has no problem, every object is ready, and none has drifted.
    pub healthy: bool,
    /// What is wrong with the release as a whole, or why it could not be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
    /// The objects that a run would still be waiting for.
    pub not_ready: Vec<NotReady>,
    /// The objects that differ from the release's manifest.
    pub drift: Vec<Drift>,
}

impl Deployer {
    /// Returns the status of the stack `name`, and checks the release of each step as [`status`](Self::status) does. It
    /// finds the stack as [`stack_status`](Self::stack_status) does, and writes nothing.
    pub async fn stack_health(&self, name: &str, namespace: Option<&str>) -> Result<StackHealth> {
        let status = self.stack_status(name, namespace).await?.ok_or_else(|| no_stack(name, namespace))?;
        let mut clusters = Clusters::new(self);
        clusters.connect_to_all(&status.steps).await;
        let mut looks = Vec::new();
        for step in &status.steps {
            looks.extend(step.release.as_ref().map(|release| look_at(step, release, &clusters).boxed()));
        }
        let live: Vec<StepHealth> = stream::iter(looks).buffered(AT_ONCE).collect().await;
        let mut steps = status.steps.iter().filter(|step| step.release.is_some()).zip(&live);
        let healthy = status.state == StepState::Succeeded && steps.all(|(step, live)| live.healthy || step.is_idle());
        Ok(StackHealth { status, healthy, live })
    }
}

async fn look_at(step: &StepStatus, release: &StepRelease, clusters: &Clusters) -> StepHealth {
    let details = async {
        let deployer = clusters.get(release.context.as_deref())?;
        deployer.status(ReleaseRef::new(&release.name).namespace(&release.namespace)).await
    };
    let (problem, not_ready, drift) = match details.await {
        Ok(details) => (problem_of(&details, step, release), details.not_ready, details.drift),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            (Some("its release is not installed".to_owned()), Vec::new(), Vec::new())
        }
        Err(error) => (Some(format!("its release cannot be read: {}", error.message())), Vec::new(), Vec::new()),
    };
    let healthy = problem.is_none() && not_ready.is_empty() && drift.is_empty();
    StepHealth { step: step.name.clone(), release: release.clone(), healthy, problem, not_ready, drift }
}

fn problem_of(details: &ReleaseDetails, step: &StepStatus, release: &StepRelease) -> Option<String> {
    let (number, state) = (details.revision.revision, details.revision.status);
    if state != ReleaseState::Deployed {
        return Some(format!("revision {number} is in the state {state}"));
    }
    // The next run would put the stack's own inputs back.
    let is_foreign = step.state == StepState::Succeeded && release.revision.is_some_and(|own| own != number);
    is_foreign.then(|| format!("revision {number} was made outside the stack"))
}
