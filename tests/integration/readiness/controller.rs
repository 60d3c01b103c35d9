//! A small controller that keeps Gardener's contract, with a cloud that does what the test tells it to.

use std::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use serde_json::{Value, json};

use super::define;
use crate::support::Space;

pub const OPERATION: &str = "gardener.cloud/operation";
pub const FINALIZER: &str = "extensions.gardener.cloud/test";
pub const NODES_CIDR: &str = "10.250.0.0/19";

#[derive(Clone, Copy, PartialEq)]
pub enum Cloud {
    Works,
    /// An operation stays in progress.
    Hangs,
    /// With this description and these codes.
    Fails(&'static str, &'static [&'static str]),
}

/// Fulfils the objects of one kind in a test's namespace, until it is dropped.
pub struct Controller {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

struct Shared {
    space: Space,
    resource: String,
    cloud: Mutex<Cloud>,
    requests: AtomicUsize,
    minutes_ahead: AtomicI64,
    stopped: AtomicBool,
}

impl Controller {
    pub fn of_infrastructure(space: &Space) -> Self {
        Self::start(space, "extensions.gardener.cloud", "Infrastructure")
    }

    /// Defines the kind as well, in the version `v1alpha1`.
    pub fn start(space: &Space, group: &str, kind: &str) -> Self {
        define(space, group, "v1alpha1", kind);
        let shared = Arc::new(Shared {
            space: space.clone(),
            resource: format!("{kind}.{group}"),
            cloud: Mutex::new(Cloud::Works),
            requests: AtomicUsize::new(0),
            minutes_ahead: AtomicI64::new(0),
            stopped: AtomicBool::new(false),
        });
        let worker = shared.clone();
        let thread = std::thread::spawn(move || {
            while !worker.stopped.load(Ordering::Relaxed) {
                worker.space.list(&worker.resource).iter().for_each(|object| worker.step(object));
                std::thread::sleep(Duration::from_millis(30));
            }
        });
        Self { shared, thread: Some(thread) }
    }

    pub fn set(&self, cloud: Cloud) {
        *self.shared.cloud.lock().unwrap() = cloud;
    }

    /// Sets its clock ahead of this machine's, or with a negative number behind.
    pub fn set_clock(&self, minutes_ahead: i64) {
        self.shared.minutes_ahead.store(minutes_ahead, Ordering::Relaxed);
    }

    /// How many requests for a reconcile it has picked up.
    pub fn requests(&self) -> usize {
        self.shared.requests.load(Ordering::Relaxed)
    }
}

impl Drop for Controller {
    fn drop(&mut self) {
        self.shared.stopped.store(true, Ordering::Relaxed);
        // A panic of its own has been printed already.
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

impl Shared {
    /// Takes an object one step further. Like the real ones, it starts only when asked, never on a changed spec.
    fn step(&self, object: &Value) {
        let (metadata, status) = (&object["metadata"], &object["status"]);
        let name = metadata["name"].as_str().unwrap();
        let is_deleting = !metadata["deletionTimestamp"].is_null();
        let last = &status["lastOperation"];
        let skew = jiff::SignedDuration::from_mins(self.minutes_ahead.load(Ordering::Relaxed));
        let now = format!("{:.0}", jiff::Timestamp::now() + skew);
        let report = |kind: &Value, state: &str, mut fields: Value| {
            fields["lastOperation"] = json!({"type": kind, "state": state, "lastUpdateTime": now});
            self.space.patch_status(&self.resource, name, fields);
        };

        if is_deleting && last["type"] != "Delete" {
            return report(&json!("Delete"), "Processing", json!({}));
        }
        if metadata["annotations"][OPERATION] == "reconcile" {
            self.requests.fetch_add(1, Ordering::Relaxed);
            let patch = json!({"metadata": {"annotations": {OPERATION: null}, "finalizers": [FINALIZER]}});
            self.space.patch(&self.resource, name, patch);
            return report(&json!(if last.is_null() { "Create" } else { "Reconcile" }), "Processing", json!({}));
        }
        let cloud = *self.cloud.lock().unwrap();
        // It tries again by itself, but for an error with a code.
        let retries = last["state"] == "Error" && (is_deleting || status["lastError"]["codes"] == json!([]));
        match cloud {
            _ if last["state"] != "Processing" && !retries => {}
            Cloud::Hangs => {}
            Cloud::Fails(description, _) if retries && status["lastError"]["description"] == description => {}
            Cloud::Fails(description, codes) => {
                let error = json!({"description": description, "codes": codes, "lastUpdateTime": now});
                report(
                    &last["type"],
                    "Error",
                    json!({"observedGeneration": metadata["generation"], "lastError": error}),
                );
            }
            Cloud::Works if is_deleting => {
                drop(self.space.patch(&self.resource, name, json!({"metadata": {"finalizers": null}})))
            }
            Cloud::Works => {
                let result = json!({
                    "observedGeneration": metadata["generation"],
                    "lastError": null,
                    "nodesCIDR": NODES_CIDR,
                    "providerStatus": {"vpc": format!("vpc-{}", self.requests.load(Ordering::Relaxed))},
                });
                report(&last["type"], "Succeeded", result);
            }
        }
    }
}
