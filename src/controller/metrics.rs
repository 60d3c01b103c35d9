//! The controller's figures, in the text format of Prometheus.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Mutex;
use std::time::Duration;

use super::{Shared, lock};

#[derive(Default)]
pub(super) struct Metrics(Mutex<Figures>);

#[derive(Default)]
struct Figures {
    is_leader: bool,
    /// By the reason of the condition `Ready` that they ended with.
    reconciles: BTreeMap<&'static str, u64>,
    busy: Duration,
    repaired_objects: usize,
    /// By namespace and name. Those hold no character that a label's value would have to escape.
    ready: BTreeMap<(String, String), bool>,
}

impl Metrics {
    pub fn note_leading(&self) {
        lock(&self.0).is_leader = true;
    }

    pub fn note_reconcile(&self, stack: (String, String), is_ready: bool, reason: &'static str, took: Duration) {
        let figures = &mut *lock(&self.0);
        *figures.reconciles.entry(reason).or_default() += 1;
        figures.busy += took;
        figures.ready.insert(stack, is_ready);
    }

    pub fn note_repairs(&self, objects: usize) {
        lock(&self.0).repaired_objects += objects;
    }

    pub fn forget(&self, stack: &(String, String)) {
        lock(&self.0).ready.remove(stack);
    }
}

pub(super) fn text(shared: &Shared) -> String {
    let (watches, cached) = (shared.watches.count(), shared.cache.size());
    let (figures, mut text) = (lock(&shared.metrics.0), String::new());
    let mut add = |name: &str, help: &str, samples: Vec<(String, f64)>| {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        let _ = writeln!(text, "# HELP deployer_{name} {help}\n# TYPE deployer_{name} {kind}");
        text.extend(samples.iter().map(|(labels, value)| format!("deployer_{name}{labels} {value}\n")));
    };
    let one = |value: f64| vec![(String::new(), value)];
    let ready = figures.ready.iter().map(|((namespace, name), is_ready)| {
        (format!("{{namespace=\"{namespace}\",name=\"{name}\"}}"), f64::from(*is_ready))
    });
    let reconciles =
        figures.reconciles.iter().map(|(reason, count)| (format!("{{reason=\"{reason}\"}}"), *count as f64));
    add("leader", "Whether this replica holds the Lease.", one(figures.is_leader.into()));
    add("stack_ready", "Whether a Stack was ready when it was last reconciled.", ready.collect());
    add("reconciles_total", "Reconciles, by the reason that they ended with.", reconciles.collect());
    add("reconcile_seconds_total", "The time that all reconciles took.", one(figures.busy.as_secs_f64()));
    add("repaired_objects_total", "Objects that had drifted and were put back.", one(figures.repaired_objects as f64));
    add("watches", "The watches that look for drift.", one(watches as f64));
    add("cache_bytes", "The size of the downloads that are kept.", one(cached as f64));
    text
}
