//! Follows some objects of one kind in one namespace: by a watch, or by polling for a user who may not watch.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::time::Duration;

use futures::stream::{self, BoxStream, Stream, StreamExt};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::Target;
use super::fields::text;
use crate::cluster::{ApiError, ApiResult, Backoff, Cluster, Query, Resource, WatchEvent};
use crate::error::Result;

const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// A watch that lasted this long worked properly, and is opened again without a pause.
const SOUND_WATCH: Duration = Duration::from_secs(1);

type Changes = BoxStream<'static, ApiResult<WatchEvent>>;

/// What was observed about one target.
pub(super) enum Observation {
    Present(Value),
    /// It does not exist. Its last state is known if a watch saw it go.
    Absent(Option<Value>),
}

/// The observations of `targets`, each under the number that came with it. The stream never ends, and has no deadline
/// but that of its requests.
pub(super) fn follow<'a>(
    cluster: &Cluster,
    targets: impl IntoIterator<Item = (usize, &'a Target)>,
) -> impl Stream<Item = Result<(usize, Observation)>> + Unpin + 'static {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (number, target) in targets {
        groups.entry((&target.resource, &target.id.namespace)).or_default().push((number, target));
    }
    stream::select_all(groups.into_iter().map(|((resource, namespace), members)| {
        let feed = Feed::new(cluster, resource, namespace.as_deref(), &members);
        stream::unfold(feed, |mut feed| async { Some((feed.next().await, feed)) }).boxed()
    }))
}

struct Feed {
    cluster: Cluster,
    resource: Resource,
    namespace: Option<String>,
    query: Query,
    members: HashMap<String, Member>,
    method: Method,
    /// Where the next watch starts. Without one, the objects are read first.
    version: Option<String>,
    watch: Option<(Changes, Instant)>,
    backoff: Backoff,
    /// How long to rest before the next request.
    rest: Duration,
    unsent: VecDeque<(usize, Observation)>,
}

struct Member {
    number: usize,
    /// The version that the caller has seen; a watch may start before it.
    known: Option<u64>,
}

/// How the objects are followed. That depends on what the user is allowed to do.
#[derive(Clone, Copy, PartialEq)]
enum Method {
    Watch,
    List,
    Get,
}

impl Feed {
    fn new(cluster: &Cluster, resource: &Resource, namespace: Option<&str>, targets: &[(usize, &Target)]) -> Self {
        let member = |&(number, target): &(usize, &Target)| {
            (target.id.name.clone(), Member { number, known: target.live.as_ref().and_then(version_of) })
        };
        let members: HashMap<_, _> = targets.iter().map(member).collect();
        // Starting from what is known saves a list, and shows the end of a Job that is cleaned up at once.
        let oldest = members.values().map(|member| member.known).min().flatten();
        Self {
            cluster: cluster.clone(),
            resource: resource.clone(),
            namespace: namespace.map(Into::into),
            query: if let [(_, only)] = targets { Query::named(&only.id.name) } else { Query::default() },
            members,
            method: Method::Watch,
            version: oldest.map(|version| version.to_string()),
            watch: None,
            backoff: new_backoff(),
            rest: Duration::ZERO,
            unsent: VecDeque::new(),
        }
    }

    async fn next(&mut self) -> Result<(usize, Observation)> {
        loop {
            if let Some(observation) = self.unsent.pop_front() {
                return Ok(observation);
            }
            if let Some((watch, opened)) = self.watch.take() {
                self.listen(watch, opened).await;
                continue;
            }
            sleep(std::mem::take(&mut self.rest)).await;
            match (self.method, self.version.clone()) {
                (Method::Watch, Some(version)) => self.open(&version).await?,
                (Method::Watch | Method::List, _) => self.list().await?,
                (Method::Get, _) => self.get_each().await?,
            }
        }
    }

    async fn open(&mut self, version: &str) -> Result<()> {
        match self.cluster.watch(&self.resource, self.namespace.as_deref(), &self.query, version).await {
            Ok(watch) => {
                let changes =
                    stream::unfold(watch, |mut watch| async { Some((watch.next().await.transpose()?, watch)) });
                self.watch = Some((changes.boxed(), Instant::now()));
            }
            Err(failure) if is_refusal(&failure) => self.method = Method::List,
            Err(failure) if failure.code.is_some() => (self.version, self.rest) = (None, self.backoff.next_pause()),
            Err(failure) => return Err(failure.into()),
        }
        Ok(())
    }

    async fn listen(&mut self, mut watch: Changes, opened: Instant) {
        match watch.next().await {
            Some(Ok(event)) => {
                self.record(event);
                self.watch = Some((watch, opened));
            }
            end => {
                // The server's own complaints, 410 Gone above all, are about the version. A broken line is not.
                if matches!(end, Some(Err(failure)) if failure.code.is_some()) {
                    self.version = None;
                }
                if opened.elapsed() >= SOUND_WATCH {
                    self.backoff = new_backoff();
                }
                self.rest = self.backoff.next_pause();
            }
        }
    }

    fn record(&mut self, event: WatchEvent) {
        let (WatchEvent::Changed(object) | WatchEvent::Deleted(object)) = &event;
        self.version = object["metadata"]["resourceVersion"].as_str().map(Into::into);
        let Some(member) = self.members.get(text(&object["metadata"]["name"])) else { return };
        let order = version_of(object).zip(member.known).map(|(version, known)| version.cmp(&known));
        let observation = match event {
            WatchEvent::Changed(object) if order.is_none_or(|order| order.is_gt()) => Observation::Present(object),
            WatchEvent::Deleted(object) if order.is_none_or(|order| order.is_ge()) => Observation::Absent(Some(object)),
            _ => return,
        };
        self.unsent.push_back((member.number, observation));
    }

    async fn list(&mut self) -> Result<()> {
        let (items, version) = match self.cluster.list(&self.resource, self.namespace.as_deref(), &self.query).await {
            Ok(list) => (list.items, Some(list.resource_version).filter(|version| !version.is_empty())),
            // The kind itself is gone.
            Err(failure) if failure.is(404) => (Vec::new(), None),
            Err(failure) if is_refusal(&failure) => {
                self.method = Method::Get;
                return Ok(());
            }
            Err(failure) => return Err(failure.into()),
        };
        let mut found: HashMap<_, _> =
            items.into_iter().map(|item| (text(&item["metadata"]["name"]).to_owned(), item)).collect();
        self.unsent.extend(self.members.iter().map(|(name, member)| member.observation(found.remove(name))));
        if self.method != Method::Watch || version.is_none() {
            self.rest = POLL_INTERVAL;
        }
        self.version = version;
        Ok(())
    }

    async fn get_each(&mut self) -> Result<()> {
        for (name, member) in &self.members {
            let id = self.resource.id(self.namespace.as_deref(), name);
            self.unsent.push_back(member.observation(self.cluster.get(&self.resource, &id).await?));
        }
        self.rest = POLL_INTERVAL;
        Ok(())
    }
}

impl Member {
    fn observation(&self, object: Option<Value>) -> (usize, Observation) {
        (self.number, object.map_or(Observation::Absent(None), Observation::Present))
    }
}

fn new_backoff() -> Backoff {
    Backoff::new(10, 1000)
}

/// Whether the user may not do this, or the kind's server does not offer it.
fn is_refusal(failure: &ApiError) -> bool {
    failure.is(403) || failure.is(405)
}

/// The versions of one kind can be compared, where its server gives numbers.
fn version_of(object: &Value) -> Option<u64> {
    text(&object["metadata"]["resourceVersion"]).parse().ok()
}
