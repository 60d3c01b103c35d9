//! Decides when each Stack is reconciled. One Stack is never reconciled twice at a time, and never waits for another.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::{FutureExt, StreamExt, stream};
use kube::runtime::controller::{Action, Config};
use kube::runtime::reflector::{ObjectRef, Store, store};
use kube::runtime::{applier, watcher};
use tokio::sync::mpsc;

use super::reconcile::{Memory, reconcile};
use super::resource::{APPROVED, REQUESTED, stacks};
use super::watches::{Listener, Metadata, api_resource, metadata_events};
use super::{ControlledStack, Shared, Task, lock};

/// For a reconcile that could not even write its status.
const RETRY_AFTER: Duration = Duration::from_secs(5);

/// A Stack's namespace and name.
pub(super) type Key = (String, String);

pub(super) struct Queue {
    requests: mpsc::UnboundedSender<Key>,
    known: Mutex<HashMap<Key, Arc<Known>>>,
}

/// What the controller keeps about a Stack between reconciles.
pub(super) struct Known {
    uid: String,
    /// Whether the Stack has changed since its reconcile began.
    pub is_outdated: AtomicBool,
    pub memory: tokio::sync::Mutex<Memory>,
    /// Used to remove the Stack's downloads when the last task has finished with them.
    shared: std::sync::Weak<Shared>,
}

impl Drop for Known {
    fn drop(&mut self) {
        if let Some(shared) = self.shared.upgrade().filter(|_| tokio::runtime::Handle::try_current().is_ok()) {
            shared.cache.remove(&self.uid);
        }
    }
}

impl Queue {
    pub fn new() -> (Self, mpsc::UnboundedReceiver<Key>) {
        let (requests, receiver) = mpsc::unbounded_channel();
        (Self { requests, known: Mutex::default() }, receiver)
    }

    /// Asks for a reconcile as soon as the one that is under way has ended.
    pub fn request(&self, stack: &ControlledStack) {
        let _ = self.requests.send(key_of(stack));
    }

    /// A listener that does the same.
    pub fn listener_for(&self, stack: &ControlledStack) -> Listener {
        let (requests, key) = (self.requests.clone(), key_of(stack));
        Arc::new(move |_| drop(requests.send(key.clone())))
    }

    pub fn is_known(&self, key: &Key) -> bool {
        lock(&self.known).contains_key(key)
    }

    /// Ends all repairs and watches.
    pub fn forget_all(&self) {
        drop(std::mem::take(&mut *lock(&self.known)));
    }
}

pub(super) fn key_of(stack: &ControlledStack) -> Key {
    (stack.namespace.clone(), stack.name.clone())
}

fn key_in(stack: &Metadata) -> Key {
    (stack.metadata.namespace.clone().unwrap_or_default(), stack.metadata.name.clone().unwrap_or_default())
}

fn reference((namespace, name): &Key) -> ObjectRef<Metadata> {
    ObjectRef::new_with(name, api_resource(&stacks())).within(namespace)
}

/// Watches the Stacks, and reconciles them until this future is dropped.
pub(super) async fn work(shared: &Arc<Shared>, namespace: Option<&str>, mut requests: mpsc::UnboundedReceiver<Key>) {
    let mut writer = store::Writer::<Metadata>::new(api_resource(&stacks()));
    let store = writer.as_reader();
    let events = metadata_events(shared.deployer.client().clone(), &stacks(), namespace, shared.log.clone());
    let (reader, observer) = (store.clone(), shared.clone());
    let changed = events.flat_map(move |event| {
        // The annotation in which kubectl repeats the whole spec would be most of the memory.
        let event = event.modify(|stack| {
            stack.metadata.managed_fields = None;
            stack
                .metadata
                .annotations
                .iter_mut()
                .for_each(|all| all.retain(|key, _| key == APPROVED || key == REQUESTED));
        });
        let former = match &event {
            watcher::Event::Apply(stack) => reader.get(&reference(&key_in(stack))),
            _ => None,
        };
        writer.apply_watcher_event(&event);
        stream::iter(note(&observer, &reader, &event, former.as_deref()))
    });
    let requested = stream::poll_fn(move |context| requests.poll_recv(context));
    let due = stream::select(changed, requested).map(|key| Ok::<_, Infallible>(reference(&key)));
    let start =
        |stack: Arc<Metadata>, shared: Arc<Shared>| run_apart(shared, key_in(&stack)).map(Ok::<_, Infallible>).boxed();
    let on_error = |_, never: &Infallible, _| match *never {};
    applier(start, on_error, shared.clone(), store, due, Config::default()).for_each(|_| async {}).await;
}

/// Keeps what is known of each Stack in step with the store, and returns the Stacks that the event makes due.
fn note(
    shared: &Arc<Shared>,
    store: &Store<Metadata>,
    event: &watcher::Event<Metadata>,
    former: Option<&Metadata>,
) -> Vec<Key> {
    let mut known = lock(&shared.queue.known);
    let forget = |(key, gone): (Key, Arc<Known>)| {
        gone.is_outdated.store(true, Ordering::Relaxed);
        shared.metrics.forget(&key);
    };
    let due = match event {
        watcher::Event::Apply(stack) if former.is_none_or(|former| asks_for_more(former, stack)) => {
            vec![Arc::new(stack.clone())]
        }
        watcher::Event::Delete(stack) => {
            known.remove_entry(&key_in(stack)).into_iter().for_each(forget);
            Vec::new()
        }
        // The watch has started again, and may have missed anything.
        watcher::Event::InitDone => {
            known.extract_if(|key, _| store.get(&reference(key)).is_none()).for_each(forget);
            store.state()
        }
        _ => Vec::new(),
    };
    for stack in &due {
        let uid = stack.metadata.uid.clone().unwrap_or_default();
        match known.get(&key_in(stack)).filter(|known| known.uid == uid) {
            Some(known) => _ = known.is_outdated.fetch_or(matches!(event, watcher::Event::Apply(_)), Ordering::Relaxed),
            None => {
                let (is_outdated, memory) = Default::default();
                known.insert(
                    key_in(stack),
                    Arc::new(Known { uid, is_outdated, memory, shared: Arc::downgrade(shared) }),
                );
            }
        }
    }
    due.iter().map(|stack| key_in(stack)).collect()
}

/// Whether a change of the Stack needs a reconcile. The controller's own writes do not: the status, the finalizer, and
/// the removal of an approval.
fn asks_for_more(former: &Metadata, now: &Metadata) -> bool {
    let annotation = |stack: &Metadata, name: &str| stack.metadata.annotations.as_ref()?.get(name).cloned();
    let is_newly_set = |name| annotation(now, name).is_some_and(|value| annotation(former, name) != Some(value));
    let version = |stack: &Metadata| {
        (stack.metadata.uid.clone(), stack.metadata.generation, stack.metadata.deletion_timestamp.is_some())
    };
    version(former) != version(now) || is_newly_set(APPROVED) || is_newly_set(REQUESTED)
}

/// Reconciles in a task of its own, so that neither a panic nor long work touches another Stack.
async fn run_apart(shared: Arc<Shared>, key: Key) -> Action {
    let Some(known) = lock(&shared.queue.known).get(&key).cloned() else { return Action::await_change() };
    let (inner, name) = (shared.clone(), format!("{}/{}", key.0, key.1));
    let mut task = Task::spawn(async move { reconcile(&inner, &key, &known).boxed().await });
    let problem = match (&mut task.0).await {
        Ok(Ok(Some(pause))) => return Action::requeue(pause),
        Ok(Ok(None)) => return Action::await_change(),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "its reconcile has panicked".to_owned(),
    };
    shared.log(&format!("{name}: {problem}"));
    Action::requeue(RETRY_AFTER)
}
