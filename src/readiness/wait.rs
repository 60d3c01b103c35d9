//! Waits for objects, until the cluster handle's deadline.

use std::collections::BTreeMap;
use std::pin::pin;
use std::time::Duration;

use futures::future::{Fuse, FusedFuture, join_all};
use futures::{FutureExt, StreamExt};
use serde_json::Value;
use tokio::time::{Instant, sleep_until};

use super::fields::is_terminating;
use super::goal::{Goal, Tracked, runs_once};
use super::{NotReady, Readiness, Target, Verdict, claim, columns, contract, diagnosis, feed};
use crate::cluster::{Backoff, Cluster};
use crate::error::{Error, ErrorKind, Result};
use crate::event::{Event, Observer};
use crate::report::ObjectId;

/// Pods are not looked into before this, as a short wait needs no explanation.
const CAUSES_AFTER: Duration = Duration::from_secs(4);
/// The most objects whose pods and events are looked into at once.
const MOST_DIAGNOSED: usize = 20;

/// Waits until all the targets are ready, and returns the outputs.
pub(crate) async fn wait_ready(
    cluster: &Cluster,
    targets: Vec<Target>,
    readiness: &Readiness,
) -> Result<BTreeMap<String, Value>> {
    let ready = Wait::until_ready(cluster, targets, readiness).await?.run().await?;
    Ok(readiness.read_outputs(ready.iter().filter_map(|target| Some((&target.id, target.live.as_ref()?)))))
}

/// The targets that a wait would still be waiting for, with the causes. They must have been read.
pub(crate) async fn not_ready(cluster: &Cluster, targets: Vec<Target>, readiness: &Readiness) -> Result<Vec<NotReady>> {
    let quiet = cluster.with_observer(Observer::default());
    let mut wait = Wait::until_ready(&quiet, targets, readiness).await?;
    for tracked in wait.objects.iter_mut().filter(|it| it.target.live.is_none()) {
        wait.goal.update(tracked, feed::Observation::Absent(None));
    }
    let findings = wait.inspect_dependents(false).await;
    wait.take_in(findings);
    let pending: Vec<_> = wait.unfinished().map(|(_, it)| it).collect();
    let causes = wait.diagnose(&pending).await;
    let describe = |(tracked, causes): (&Tracked, _)| NotReady {
        object: tracked.target.id.clone(),
        reason: tracked.verdict.reason().to_owned(),
        causes,
    };
    Ok(pending.into_iter().zip(causes).map(describe).collect())
}

/// Waits until a Job or a Pod has succeeded. Any other kind of hook is done once it is written.
pub(crate) async fn wait_hook(cluster: &Cluster, target: Target) -> Result<()> {
    if !runs_once(&target.id) {
        return Ok(());
    }
    Wait::new(cluster, Goal::Finished, vec![target]).run().await.map(drop).map_err(|error| match error.kind() {
        ErrorKind::Failed => error.with_kind(ErrorKind::Hook),
        _ => error,
    })
}

/// Waits until the targets no longer exist. A new object of the same name does not count as the old one.
pub(crate) async fn wait_gone(cluster: &Cluster, targets: Vec<Target>) -> Result<()> {
    Wait::new(cluster, Goal::Gone, targets).run().await.map(drop)
}

struct Wait<'a> {
    cluster: &'a Cluster,
    goal: Goal<'a>,
    objects: Vec<Tracked>,
    /// What the observer was last told of each object that it believes pending.
    told: BTreeMap<usize, Told>,
}

#[derive(PartialEq)]
struct Told {
    reason: String,
    /// What was found in the object's pods while it had that reason.
    cause: Option<String>,
}

/// Something about a target that its own status does not show, but its pods or its storage class do.
enum Finding {
    BindsLate(bool),
    Cause(Option<String>),
}

impl<'a> Wait<'a> {
    fn new(cluster: &'a Cluster, goal: Goal<'a>, targets: Vec<Target>) -> Self {
        let objects = targets.into_iter().map(|target| goal.track(target)).collect();
        Self { cluster, goal, objects, told: BTreeMap::new() }
    }

    async fn until_ready(cluster: &'a Cluster, targets: Vec<Target>, readiness: &'a Readiness) -> Result<Self> {
        let has_own_rule = |id| readiness.follows_contract(id) || readiness.has_criteria(id);
        let by_status: Vec<&Target> = targets.iter().filter(|target| !has_own_rule(&target.id)).collect();
        let expectations = columns::expectations(cluster, &by_status).await?;
        let mut wait = Self::new(cluster, Goal::Ready(readiness), targets);
        for tracked in &mut wait.objects {
            if let Some(expected) = expectations.get(&tracked.target.resource) {
                tracked.expected = *expected;
                wait.goal.judge(tracked);
            }
        }
        Ok(wait)
    }

    async fn run(mut self) -> Result<Vec<Target>> {
        let started = Instant::now();
        let findings = self.inspect_dependents(false).await;
        self.take_in(findings);
        (0..self.objects.len()).for_each(|number| self.tell(number, None));

        let mut observations = feed::follow(self.cluster, self.unfinished().map(|(number, it)| (number, &it.target)));
        let mut look = pin!(Fuse::terminated());
        let mut pauses = Backoff::new(500, 15_000);
        let mut next_look = Instant::now() + pauses.next_pause();
        while self.unfinished().next().is_some() {
            if self.objects.iter().any(|it| matches!(it.verdict, Verdict::Failed(_))) {
                return Err(self.failure().await);
            }
            tokio::select! {
                // At the deadline a feed knows best whether the server was the trouble.
                biased;
                Some(news) = observations.next() => match news {
                    Ok((number, observation)) => {
                        self.goal.update(&mut self.objects[number], observation);
                        self.tell(number, None);
                    }
                    Err(error) if error.kind() == ErrorKind::Timeout => return Err(self.timeout(Some(error)).await),
                    Err(error) => return Err(error),
                },
                () = sleep_until(self.cluster.deadline()) => return Err(self.timeout(None).await),
                findings = &mut look, if !look.is_terminated() => {
                    self.take_in(findings);
                    self.objects.iter_mut().filter(|it| it.is_in_doubt()).for_each(|it| self.goal.judge(it));
                    next_look = Instant::now() + pauses.next_pause();
                }
                () = sleep_until(next_look), if look.is_terminated() => {
                    look.set(self.inspect_dependents(started.elapsed() >= CAUSES_AFTER).fuse());
                }
            }
        }
        Ok(self.objects.into_iter().map(|it| it.target).collect())
    }

    fn unfinished(&self) -> impl Iterator<Item = (usize, &Tracked)> {
        self.objects.iter().enumerate().filter(|(_, it)| !it.is_done())
    }

    /// Tells the observer of an object, if there is news. `cause` is given when its pods have been looked into.
    fn tell(&mut self, number: usize, cause: Option<Option<String>>) {
        let tracked = &self.objects[number];
        let object = tracked.target.id.clone();
        let is_deletion = matches!(self.goal, Goal::Gone);
        // Until then, all that is known dates from before the request to delete it.
        let is_news = tracked.is_absent || tracked.present().is_some_and(|it| !is_deletion || is_terminating(it));
        let event = match &tracked.verdict {
            Verdict::Done if self.told.remove(&number).is_none() => return,
            Verdict::Done if is_deletion => Event::Gone(object),
            Verdict::Done => Event::Ready(object),
            Verdict::Pending(reason) if is_news => {
                let before = self.told.get(&number).filter(|told| told.reason == *reason);
                let now = Told { reason: reason.clone(), cause: cause.unwrap_or_else(|| before?.cause.clone()) };
                if before == Some(&now) {
                    return;
                }
                let reason = now.cause.as_ref().map_or_else(|| reason.clone(), |cause| format!("{reason}; {cause}"));
                self.told.insert(number, now);
                Event::waiting(object, reason)
            }
            _ => return,
        };
        self.cluster.observer().send(event);
    }

    /// Reads what a watch of the targets does not show: the storage class of an unbound claim and, with `causes`, the
    /// problems of pods.
    fn inspect_dependents(&self, causes: bool) -> impl Future<Output = Vec<(usize, Finding)>> + use<> {
        let cluster = diagnosis::aside(self.cluster);
        let pending = || self.unfinished().filter_map(|(number, it)| Some((number, &it.target.id, it.present()?)));
        let claims = pending().filter(|(_, id, object)| claim::lacks_consumer(id, object));
        let workloads = pending().filter(|(_, id, _)| causes && diagnosis::has_pods(id)).take(MOST_DIAGNOSED);
        let subjects: Vec<(usize, ObjectId, Value)> = match self.goal {
            Goal::Gone => Vec::new(),
            _ => claims.chain(workloads).map(|(number, id, object)| (number, id.clone(), object.clone())).collect(),
        };
        async move {
            let look = async |(number, id, object): &(usize, ObjectId, Value)| {
                if diagnosis::has_pods(id) {
                    (*number, Finding::Cause(diagnosis::first_trouble(&cluster, id, object).await))
                } else {
                    (*number, Finding::BindsLate(claim::binds_late(&cluster, id, object).await))
                }
            };
            join_all(subjects.iter().map(look)).await
        }
    }

    fn take_in(&mut self, findings: Vec<(usize, Finding)>) {
        for (number, finding) in findings {
            match finding {
                Finding::Cause(cause) => self.tell(number, Some(cause)),
                Finding::BindsLate(binds_late) => {
                    self.objects[number].binds_late = binds_late;
                    self.goal.judge(&mut self.objects[number]);
                    self.tell(number, None);
                }
            }
        }
    }

    async fn failure(&self) -> Error {
        let failed: Vec<_> = self.objects.iter().filter(|it| matches!(it.verdict, Verdict::Failed(_))).collect();
        let error = match failed.as_slice() {
            [only] => Error::new(ErrorKind::Failed, only.verdict.reason()),
            several => Error::new(ErrorKind::Failed, format!("{} objects failed", several.len())),
        };
        self.explain(error, &failed).await
    }

    /// `interruption` is the failure of a request that the deadline cut short.
    async fn timeout(&self, interruption: Option<Error>) -> Error {
        let pending: Vec<_> = self.unfinished().map(|(_, it)| it).collect();
        let goal = self.goal.name();
        let error = self.cluster.timed_out(&match pending.as_slice() {
            [only] => format!("waiting until it is {goal}: {}", only.verdict.reason()),
            several => format!("waiting until {} objects are {goal}", several.len()),
        });
        let error = self.explain(error, &pending).await;
        // Without a cause of its own, the request was merely under way.
        match interruption.as_ref().and_then(|interruption| interruption.message().split_once(": ")) {
            Some((_, cause)) => error.with_detail(format!("this may be out of date: {cause}")),
            None => error,
        }
    }

    /// For each of the `culprits`, lines that explain why it is not ready.
    async fn diagnose(&self, culprits: &[&Tracked]) -> Vec<Vec<String>> {
        let cluster = diagnosis::aside(self.cluster);
        let diagnose = async |position: usize, culprit: &Tracked| match &culprit.target.live {
            Some(object) if position < MOST_DIAGNOSED && !matches!(self.goal, Goal::Gone) => {
                Box::pin(diagnosis::explain(&cluster, &culprit.target.id, object)).await
            }
            _ => Vec::new(),
        };
        join_all(culprits.iter().enumerate().map(|(position, culprit)| diagnose(position, culprit))).await
    }

    /// Adds the `culprits` to `error`, each with the explanation of its status.
    async fn explain(&self, mut error: Error, culprits: &[&Tracked]) -> Error {
        for (culprit, lines) in culprits.iter().zip(self.diagnose(culprits).await) {
            let id = &culprit.target.id;
            error = if culprits.len() == 1 {
                error.on(id.clone()).with_detail(lines.join("\n"))
            } else {
                let heading = format!("{id}: {}", culprit.verdict.reason());
                error.with_detail([heading].into_iter().chain(diagnosis::indent(lines)).collect::<Vec<_>>().join("\n"))
            };
        }
        contract::classify(error, culprits.iter().filter_map(|culprit| culprit.present()))
    }
}
