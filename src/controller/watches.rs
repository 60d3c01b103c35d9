//! Tells when an object changes, with one watch of metadata for each kind, however many Stacks have objects of it.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, Weak};

use futures::StreamExt;
use kube::Api;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ObjectMeta, PartialObjectMeta};
use kube::runtime::{WatchStreamExt, watcher};

use super::{Log, Task, lock};
use crate::cluster::Resource;
use crate::report::ObjectId;

pub(super) type Metadata = PartialObjectMeta<DynamicObject>;
pub(super) type Listener = Arc<dyn Fn(&ObjectId) + Send + Sync>;

/// The fingerprint of an object that does not exist.
const ABSENT: u64 = 0;

/// A cluster to watch, and the credentials to watch it with.
#[derive(Clone)]
pub(super) struct WatchScope {
    pub client: kube::Client,
    /// `None` for the controller's own cluster. Another is watched with a tenant's kubeconfig, so its watches serve that
    /// one Stack, and each covers one namespace: the tenant may have no more rights than that.
    pub remote: Option<u64>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct FeedKey {
    remote: Option<u64>,
    group: String,
    kind: String,
    namespace: Option<String>,
}

struct Feed {
    resource: Resource,
    objects: HashMap<ObjectId, Watched>,
    _watch: Task,
}

#[derive(Default)]
struct Watched {
    /// `None` until the watch has said something about the object.
    fingerprint: Option<u64>,
    /// Whether the list that is being read has had it so far.
    is_listed: bool,
    listeners: Vec<Listener>,
}

pub(super) struct Watches {
    feeds: Mutex<HashMap<Arc<FeedKey>, Feed>>,
    log: Log,
}

/// A listener's interest in an object, which ends when this is dropped.
pub(super) struct Subscription {
    watches: Arc<Watches>,
    feed: Arc<FeedKey>,
    object: ObjectId,
    listener: Listener,
}

impl Watches {
    pub fn new(log: Log) -> Arc<Self> {
        Arc::new(Self { feeds: Mutex::default(), log })
    }

    pub fn count(&self) -> usize {
        lock(&self.feeds).len()
    }

    /// Calls `listener` for every change to the object from now on, and occasionally when nothing has changed. Read the
    /// object after this call, so that you miss no change.
    pub fn subscribe(
        self: &Arc<Self>,
        from: &WatchScope,
        resource: &Resource,
        id: &ObjectId,
        listener: &Listener,
    ) -> Subscription {
        let namespace = id.namespace.clone().filter(|_| from.remote.is_some());
        let key = FeedKey { remote: from.remote, group: id.group.clone(), kind: id.kind.clone(), namespace };
        let mut feeds = lock(&self.feeds);
        let key = feeds.get_key_value(&key).map_or_else(|| Arc::new(key.clone()), |(known, _)| known.clone());
        let start = || Task::spawn(watch(Arc::downgrade(self), key.clone(), from.client.clone(), resource.clone()));
        let feed = feeds.entry(key.clone()).or_insert_with(|| Feed {
            resource: resource.clone(),
            objects: HashMap::new(),
            _watch: start(),
        });
        // The version that was watched may no longer be served.
        if feed.resource.version != resource.version {
            (feed.resource, feed._watch) = (resource.clone(), start());
        }
        feed.objects.entry(id.clone()).or_default().listeners.push(listener.clone());
        Subscription { watches: self.clone(), feed: key, object: id.clone(), listener: listener.clone() }
    }

    fn note(&self, key: &FeedKey, event: watcher::Event<Metadata>) {
        let mut feeds = lock(&self.feeds);
        let Some(Feed { resource, objects, .. }) = feeds.get_mut(key) else { return };
        let (metadata, exists) = match &event {
            watcher::Event::Init => return objects.values_mut().for_each(|object| object.is_listed = false),
            watcher::Event::InitDone => {
                let unlisted = objects.iter_mut().filter(|(_, object)| !object.is_listed);
                return unlisted.for_each(|(id, object)| object.update(id, ABSENT));
            }
            watcher::Event::InitApply(object) | watcher::Event::Apply(object) => (&object.metadata, true),
            watcher::Event::Delete(object) => (&object.metadata, false),
        };
        let id = resource.id(metadata.namespace.as_deref(), metadata.name.as_deref().unwrap_or_default());
        if let Some(object) = objects.get_mut(&id) {
            object.is_listed = true;
            object.update(&id, if exists { fingerprint(metadata) } else { ABSENT });
        }
    }
}

impl Watched {
    fn update(&mut self, id: &ObjectId, fingerprint: u64) {
        if self.fingerprint.replace(fingerprint) != Some(fingerprint) {
            self.listeners.iter().for_each(|listener| listener(id));
        }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut feeds = lock(&self.watches.feeds);
        let Some(feed) = feeds.get_mut(&self.feed) else { return };
        if let Some(Watched { listeners, .. }) = feed.objects.get_mut(&self.object) {
            listeners.iter().position(|it| Arc::ptr_eq(it, &self.listener)).map(|place| listeners.swap_remove(place));
            if listeners.is_empty() {
                feed.objects.remove(&self.object);
            }
        }
        if feed.objects.is_empty() {
            feeds.remove(&self.feed);
        }
    }
}

pub(super) fn api_resource(resource: &Resource) -> ApiResource {
    ApiResource::from_gvk_with_plural(
        &GroupVersionKind::gvk(&resource.group, &resource.version, &resource.kind),
        &resource.plural,
    )
}

/// The changes to the metadata of a kind. After a failure the stream pauses, and then goes on.
pub(super) fn metadata_events(
    client: kube::Client,
    resource: &Resource,
    namespace: Option<&str>,
    log: Log,
) -> futures::stream::BoxStream<'static, watcher::Event<Metadata>> {
    let api = match namespace {
        Some(namespace) => Api::<Metadata>::namespaced_with(client, namespace, &api_resource(resource)),
        None => Api::all_with(client, &api_resource(resource)),
    };
    let plural = resource.plural.clone();
    let events = watcher(api, watcher::Config::default()).default_backoff();
    let logged = move |event: watcher::Result<_>| {
        std::future::ready(event.inspect_err(|cause| log(&format!("cannot watch {plural}: {cause}"))).ok())
    };
    events.filter_map(logged).boxed()
}

async fn watch(watches: Weak<Watches>, key: Arc<FeedKey>, client: kube::Client, resource: Resource) {
    let Some(log) = watches.upgrade().map(|watches| watches.log.clone()) else { return };
    let mut events = metadata_events(client, &resource, key.namespace.as_deref(), log);
    while let Some((event, watches)) = events.next().await.zip(watches.upgrade()) {
        watches.note(&key, event);
    }
}

/// A hash that changes whenever the object does. For a kind that counts generations, changes to the status are ignored.
fn fingerprint(metadata: &ObjectMeta) -> u64 {
    let ObjectMeta { uid, labels, annotations, finalizers, generation, resource_version, .. } = metadata;
    let version = resource_version.as_ref().filter(|_| generation.is_none());
    // A few built-in kinds count only some changes as a generation. The writer of any field shows here.
    let writers = metadata.managed_fields.iter().flatten().filter(|it| it.subresource.as_deref() != Some("status"));
    let rest = serde_json::json!([Vec::from_iter(writers), metadata.owner_references, metadata.deletion_timestamp]);
    let mut hasher = DefaultHasher::new();
    (uid, labels, annotations, finalizers, generation, version, rest.to_string()).hash(&mut hasher);
    hasher.finish()
}
