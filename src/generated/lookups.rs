//! Hides a release's own Secret from `lookup` when a value in it has to be drawn anew.
//!
//! Many charts look their Secret up, and generate values only if it is missing. The Secret's other values are then
//! kept in the same way as for any chart.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use serde_json::{Value, json};

use super::places::Contents;
use super::{EarlierRevision, Regenerate, Request, certificates};
use crate::chart::ClusterView;
use crate::error::Result;
use crate::report::ObjectId;

pub(super) struct HidingView<'a> {
    cluster: &'a dyn ClusterView,
    namespace: &'a str,
    earlier: &'a [EarlierRevision],
    regenerate: &'a Regenerate,
    hides_for_renewal: bool,
    has_hidden_for_renewal: AtomicBool,
    hidden: Mutex<BTreeSet<ObjectId>>,
}

impl<'a> HidingView<'a> {
    pub fn new(request: &Request<'a>, hides_for_renewal: bool) -> Self {
        let Request { cluster, namespace, earlier, regenerate, .. } = *request;
        let (has_hidden_for_renewal, hidden) = Default::default();
        Self { cluster, namespace, earlier, regenerate, hides_for_renewal, has_hidden_for_renewal, hidden }
    }

    pub fn has_hidden_for_renewal(&self) -> bool {
        self.has_hidden_for_renewal.load(Ordering::Relaxed)
    }

    pub fn hidden(&self) -> BTreeSet<ObjectId> {
        self.hidden.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn hides(&self, id: &ObjectId, secret: &Value) -> bool {
        let is_own = || self.earlier.iter().any(|revision| revision.has_secret(id, self.namespace));
        if self.regenerate.touches_secret(&id.name) {
            return is_own();
        }
        let mut contents = Contents::default();
        contents.add_secret(id, secret);
        let is_due = self.hides_for_renewal && certificates::holds_due_certificate(&contents) && is_own();
        self.has_hidden_for_renewal.fetch_or(is_due, Ordering::Relaxed);
        is_due
    }
}

impl ClusterView for HidingView<'_> {
    fn lookup(&self, api_version: &str, kind: &str, namespace: &str, name: &str) -> Result<Value> {
        let found = self.cluster.lookup(api_version, kind, namespace, name)?;
        let id = ObjectId::new("", "Secret", Some(namespace), name);
        if (api_version, kind) == ("v1", "Secret") && found["data"].is_object() && self.hides(&id, &found) {
            self.hidden.lock().unwrap_or_else(PoisonError::into_inner).insert(id);
            return Ok(json!({}));
        }
        Ok(found)
    }

    fn kube_version(&self) -> Result<String> {
        self.cluster.kube_version()
    }

    fn major_and_minor(&self) -> Result<Option<[String; 2]>> {
        self.cluster.major_and_minor()
    }

    fn has_api(&self, api: &str) -> Result<bool> {
        self.cluster.has_api(api)
    }

    fn api_versions(&self) -> Result<Vec<String>> {
        self.cluster.api_versions()
    }
}
