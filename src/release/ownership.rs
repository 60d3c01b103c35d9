//! Helm's marks that say which release an object belongs to.

use serde_json::Value;

use super::Release;
use super::crds::WRITTEN_BY;
use crate::apply::Item;
use crate::error::{Error, ErrorKind, Result};

const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
const RELEASE_NAME: &str = "meta.helm.sh/release-name";
const RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";

#[derive(PartialEq)]
pub(super) enum Owner {
    Us,
    Nobody,
    /// Another release, as `namespace/name`.
    Other(String),
}

/// The release that an object is marked with, as `namespace/name`.
pub(super) fn release_of(metadata: &Value, default_namespace: &str) -> Option<String> {
    let annotation = |key| metadata["annotations"][key].as_str();
    match annotation(RELEASE_NAME) {
        Some(name) => Some(format!("{}/{name}", annotation(RELEASE_NAMESPACE).unwrap_or(default_namespace))),
        None => annotation(WRITTEN_BY).map(str::to_owned),
    }
}

impl Release {
    pub(super) fn qualified_name(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    pub(super) fn mark(&self, item: &mut Item) {
        item.object.set_label(MANAGED_BY, "Helm");
        item.object.set_annotation(RELEASE_NAME, &self.name);
        item.object.set_annotation(RELEASE_NAMESPACE, &self.namespace);
    }

    pub(super) fn owner(&self, metadata: &Value) -> Owner {
        match release_of(metadata, &self.namespace) {
            None => Owner::Nobody,
            Some(owner) if owner == self.qualified_name() => Owner::Us,
            Some(owner) => Owner::Other(owner),
        }
    }

    /// Fails if `item` exists and is not ours to write. One that a revision lists is ours even without its marks.
    pub(super) fn check_ownership(&self, item: &Item, is_listed: bool) -> Result<()> {
        if item.live.is_none() || item.is_terminating() {
            return Ok(());
        }
        let refuse = |message: String, hint| Err(item.blame(Error::new(ErrorKind::Conflict, message).with_hint(hint)));
        match self.owner(item.live_metadata()) {
            Owner::Other(owner) => refuse(
                format!("it belongs to the release {owner}"),
                "give it another name, or take it out of that release",
            ),
            // The namespace has to be there before the release can be, so it cannot be a stranger.
            Owner::Nobody if !(is_listed || self.options.adopt || self.is_own_namespace(item)) => refuse(
                format!("it exists, and is not part of the release {}", self.name),
                "pass --adopt to take it over",
            ),
            _ => Ok(()),
        }
    }

    pub(super) fn is_own_namespace(&self, item: &Item) -> bool {
        item.id.is("", "Namespace") && item.id.name == self.namespace
    }

    /// Spares an object that was once ours from being deleted, if it is ours no longer.
    pub(super) fn keep_if_foreign(&self, item: &mut Item) {
        match self.owner(item.live_metadata()) {
            Owner::Us => {}
            Owner::Other(owner) => item.keep(format!("it belongs to the release {owner}")),
            Owner::Nobody => item.keep("it is not marked as this release's"),
        }
    }
}
