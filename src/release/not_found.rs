//! Builds the errors for a release or a revision that does not exist, and suggests where to find it.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Release;
use super::history::RecordMetadata;
use super::record::Record;
use crate::cluster::Query;
use crate::error::{Error, ErrorKind, Result};

/// The most namespaces that a message lists.
const MOST_NAMED: usize = 5;

impl Release {
    /// The error for a release that has no records in its namespace.
    pub(super) async fn not_found(&self) -> Error {
        let others = self.other_namespaces().await;
        let error = Error::new(ErrorKind::NotFound, self.absence(&others));
        match others.as_slice() {
            [] => error.with_hint("`deployer list -A` shows all releases"),
            [only] => error.with_hint(format!("use `namespace {only}`")).naming(&["namespace"]),
            _ => error.with_hint("choose one with `namespace`").naming(&["namespace"]),
        }
    }

    /// Checks a removal that found nothing to remove. That is a success, unless the user has evidently forgotten the
    /// namespace.
    pub(super) async fn refuse_if_namespace_was_forgotten(&self) -> Result<()> {
        let is_named = self.options.namespace.as_ref().is_some_and(|name| !name.is_empty());
        if is_named || !self.run.journal.report().objects.is_empty() {
            return Ok(());
        }
        let others = self.other_namespaces().await;
        if others.is_empty() {
            return Ok(());
        }
        // A context that has a namespace of its own may well be meant, and the other release be somebody else's.
        if self.namespace != "default" {
            self.run.journal.warn(&self.absence(&others));
            return Ok(());
        }
        Err(self.not_found().await)
    }

    /// The record of `revision`, with the metadata of the object that holds it.
    pub(super) async fn kept_record(&self, heads: &[RecordMetadata], revision: u32) -> Result<(Record, Value)> {
        let Some((newest, oldest)) = heads.first().zip(heads.last()) else { return Err(self.not_found().await) };
        if let Some(head) = heads.iter().find(|head| head.revision == revision)
            && let Some(record) = self.record(revision).await?
        {
            return Ok((record, head.metadata.clone()));
        }
        let kept = match (oldest.revision, newest.revision) {
            (oldest, newest) if oldest == newest => format!("its only revision is {newest}"),
            (oldest, newest) => format!("its oldest revision is {oldest}, and its newest is {newest}"),
        };
        Err(Error::new(ErrorKind::NotFound, format!("the release {} has no revision {revision}", self.name))
            .with_hint(kept))
    }

    fn absence(&self, others: &[String]) -> String {
        let absent = format!("there is no release {} in the namespace {}", self.name, self.namespace);
        match others {
            [] => absent,
            [only] => format!("{absent}, but there is one in {only}"),
            _ if others.len() > MOST_NAMED => format!("{absent}, but there is one in {} others", others.len()),
            _ => format!("{absent}, but there is one in each of {}", others.join(", ")),
        }
    }

    /// The namespaces that have a release of this name. A user who may not look there is told of none.
    async fn other_namespaces(&self) -> Vec<String> {
        let selector = format!("owner=helm,name={},status notin (superseded,uninstalled)", self.name);
        let query = Query { metadata_only: true, ..Query::labels(selector) };
        let records = self.run.cluster.list(&self.storage.resource(), None, &query).await;
        let namespaces =
            records.iter().flat_map(|list| &list.items).filter_map(|it| it["metadata"]["namespace"].as_str());
        let others = BTreeSet::from_iter(namespaces.filter(|namespace| *namespace != self.namespace));
        others.into_iter().map(String::from).collect()
    }
}
