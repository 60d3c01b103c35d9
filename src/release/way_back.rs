//! Works out how to roll a stack's release back to its state after an earlier run.

use std::collections::HashSet;

use jiff::Timestamp;

use super::history::History;
use super::record::{Record, ReleaseState};
use super::remove::AlsoKeep;
use super::{Pass, Release};
use crate::error::{Error, ErrorKind, Result};
use crate::report::ObjectId;

/// Where a release should be.
#[derive(Clone, Copy)]
pub(crate) enum Goal {
    /// At this revision, which existed at that time. A reinstall uses the same numbers again.
    Revision(u32, Timestamp),
    /// At whichever revision was deployed at that time, or gone if there was none.
    AsOf(Timestamp),
}

/// How a release gets to its goal.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum WayBack {
    /// It is there already. The number is its newest revision, if that is deployed.
    Stay(Option<u32>),
    RollBack(u32),
    Remove,
    /// It has no records.
    Absent,
}

/// Where a release is, compared with its goal.
pub(crate) struct Position {
    pub way: WayBack,
    /// The uid of the newest record, which tells whether two contexts lead to the same release.
    pub uid: Option<String>,
    /// The objects that it may have now.
    pub held: HashSet<ObjectId>,
    /// The objects that it has at its goal.
    pub wanted: HashSet<ObjectId>,
}

impl Release {
    pub async fn position(&self, goal: Goal) -> Result<Position> {
        let history = self.history().await?;
        let (way, target) = self.way_back(goal, &history).await?;
        Ok(Position {
            way,
            uid: history.heads.first().and_then(|head| head.metadata["uid"].as_str()).map(String::from),
            wanted: self.object_ids(Vec::from_iter(target)).await?,
            held: self.object_ids(history.recent).await?,
        })
    }

    async fn object_ids(&self, records: Vec<Record>) -> Result<HashSet<ObjectId>> {
        let objects: Vec<Vec<_>> =
            self.run.cluster.compute(move || records.iter().map(Record::objects).collect()).await?;
        let items = self.run.resolve_former(objects.concat(), &self.namespace, &*self.run.discovery().await?);
        Ok(items.into_iter().map(|item| item.id).collect())
    }

    /// Also returns the record that the release has at its goal.
    async fn way_back(&self, goal: Goal, history: &History) -> Result<(WayBack, Option<Record>)> {
        let Some(newest) = history.newest() else { return Ok((WayBack::Absent, None)) };
        let deployed = (newest.state() == ReleaseState::Deployed).then_some(newest.revision);
        let stay = || Ok((WayBack::Stay(deployed), Some(newest.clone())));
        let target = match goal {
            Goal::AsOf(time) if made_at(newest) <= time => return stay(),
            Goal::AsOf(time) if installed_at(newest) > time => return Ok((WayBack::Remove, None)),
            Goal::AsOf(time) => self.deployed_at(time, history).await?,
            Goal::Revision(revision, time) if installed_at(newest) > time => {
                return Err(self.lost(&format!("has been reinstalled since it had revision {revision}")));
            }
            Goal::Revision(revision, _) if deployed == Some(revision) => return stay(),
            Goal::Revision(revision, _) => {
                self.record(revision).await?.ok_or_else(|| self.lost(&format!("no longer has revision {revision}")))?
            }
        };
        if deployed.is_some() && has_same_content(newest, &target) {
            return stay();
        }
        self.refuse_if_another_stack_owns(history)?;
        Ok((WayBack::RollBack(target.revision), Some(target)))
    }

    async fn deployed_at(&self, time: Timestamp, history: &History) -> Result<Record> {
        let revisions = Vec::from_iter(history.heads.iter().filter(|it| it.state.was_deployed()).map(|it| it.revision));
        for revision in revisions {
            if let Some(record) = self.record(revision).await?.filter(|record| made_at(record) <= time) {
                return Ok(record);
            }
        }
        Err(self.lost(&format!("no longer has the revision that was deployed at {time:.0}")))
    }

    fn lost(&self, what: &str) -> Error {
        Error::new(ErrorKind::NotFound, format!("the release {} {what}", self.qualified_name()))
    }

    /// Removes a stack's release, and keeps the objects that were there before it.
    pub async fn take_back_install(&self) -> Result<()> {
        loop {
            let history = self.wait_until_unlocked().await?;
            if self.leave_unless_stack_owns(&history) {
                return Ok(());
            }
            if let Pass::Done = Box::pin(self.as_recorded(&history).uninstall(&history, AlsoKeep::Adopted)).await? {
                return Ok(());
            }
        }
    }
}

fn has_same_content(left: &Record, right: &Record) -> bool {
    left.manifest == right.manifest
        && left.hooks.iter().map(|hook| &hook.manifest).eq(right.hooks.iter().map(|hook| &hook.manifest))
        && left.config() == right.config()
        && left.chart_metadata() == right.chart_metadata()
}

fn made_at(record: &Record) -> Timestamp {
    time_of(record, "last_deployed")
}

/// Upgrades and rollbacks carry this time on, and a reinstall does not.
fn installed_at(record: &Record) -> Timestamp {
    time_of(record, "first_deployed")
}

/// A record that does not say counts as old, so that nothing is removed on its account.
fn time_of(record: &Record, key: &str) -> Timestamp {
    record.info(key).and_then(|text| text.parse().ok()).unwrap_or(Timestamp::MIN)
}
