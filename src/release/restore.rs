//! Puts a release's objects back as its record has them. That needs neither its chart nor its values.

use super::content::Draft;
use super::plan::Operation;
use super::record::ReleaseState;
use super::{Pass, Release};
use crate::error::Result;

/// What [`Release::restore`] found.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Restored {
    /// The objects match this revision, which is the newest and is deployed.
    Revision(u32),
    /// The newest revision is not deployed, so nothing says what the objects should be.
    NotDeployed(u32),
    /// Another run is working on the release.
    Busy,
    Absent,
}

impl Release {
    /// Makes no revision, runs no hook, and waits neither for another run nor for the objects.
    pub async fn restore(&self) -> Result<Restored> {
        let history = self.history().await?;
        let Some(record) = history.newest() else { return Ok(Restored::Absent) };
        if history.is_claimed() || record.state().is_pending() || record.state() == ReleaseState::Uninstalling {
            return Ok(Restored::Busy);
        } else if record.state() != ReleaseState::Deployed {
            return Ok(Restored::NotDeployed(record.revision));
        }
        record.tell_secrets_and_credentials(&self.run.journal.masker);
        let (release, copy) = (Box::new(self.as_recorded(&history)), record.clone());
        let draft = self.run.cluster.compute(move || Draft::of_record(copy)).await?;
        let mut planned = Box::pin(release.plan(Operation::Repair, draft, &history)).await?;
        if planned.plan.namespace.is_some() {
            // The namespace is being deleted, and the records with it.
            return Ok(Restored::Absent);
        } else if planned.provenance.rollback_to.is_some() {
            let definitions = planned.plan.items.iter_mut().filter(|item| item.is_crd() && item.live.is_some());
            definitions.for_each(|item| item.skip("CRDs are never rolled back"));
        }
        Ok(match Box::pin(release.repair(planned, &history)).await? {
            Pass::Done => Restored::Revision(record.revision),
            Pass::Overtaken => Restored::Busy,
        })
    }
}
