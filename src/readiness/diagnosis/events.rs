//! What the cluster's events say about an object.

use std::cmp::Reverse;

use serde_json::Value;

use super::printable;
use crate::cluster::{Cluster, Query, Resource};
use crate::readiness::fields::{conditions, join, text};
use crate::report::ObjectId;

const MOST_SHOWN: usize = 3;
const MOST_LISTED: usize = 500;

pub(in crate::readiness) struct Notice {
    pub reason: String,
    message: String,
    is_warning: bool,
    /// In RFC 3339, which sorts as text.
    time: String,
}

/// The latest event of each reason that could explain why the object is not ready.
pub(super) async fn explain(cluster: &Cluster, id: &ObjectId, object: &Value) -> Vec<String> {
    let (mut notices, beneath) = futures::join!(about(cluster, id, object), about_replica_sets(cluster, id));
    notices.extend(beneath);
    // Why a claim is unbound is told in normal events.
    notices.retain(|notice| notice.is_warning || id.is("", "PersistentVolumeClaim"));
    notices.sort_by_cached_key(|notice| Reverse(notice.time.clone()));
    // These repeat what the status says.
    let mut reasons: Vec<_> = conditions(object).map(|condition| condition.reason).chain(["BackOff"]).collect();
    let mut lines = Vec::new();
    for notice in &notices {
        let is_repeat = conditions(object).any(|condition| condition.message == notice.message);
        if lines.len() < MOST_SHOWN && !is_repeat && !reasons.contains(&notice.reason.as_str()) {
            lines.push(printable(&join(&["event", &notice.reason, &notice.message])));
        }
        reasons.push(&notice.reason);
    }
    lines
}

/// The events about this object, and not about an earlier one of its name.
pub(in crate::readiness) async fn about(cluster: &Cluster, id: &ObjectId, object: &Value) -> Vec<Notice> {
    let name = id.name.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=");
    let fields = format!("involvedObject.kind={},involvedObject.name={name}", id.kind);
    list(cluster, id, fields, |subject| subject["uid"].is_null() || subject["uid"] == object["metadata"]["uid"]).await
}

/// A Deployment's pods are made by its ReplicaSets, which are named after it and a hash.
async fn about_replica_sets(cluster: &Cluster, id: &ObjectId) -> Vec<Notice> {
    if !id.is("apps", "Deployment") {
        return Vec::new();
    }
    let is_ours = |subject: &Value| text(&subject["name"]).rsplit_once('-').is_some_and(|(owner, _)| owner == id.name);
    list(cluster, id, "involvedObject.kind=ReplicaSet,type=Warning".into(), is_ours).await
}

async fn list(cluster: &Cluster, id: &ObjectId, fields: String, concerns: impl Fn(&Value) -> bool) -> Vec<Notice> {
    // Events about objects of the whole cluster are kept in the default namespace.
    let namespace = id.namespace.as_deref().unwrap_or("default");
    let query = Query { limit: Some(MOST_LISTED), ..Query::fields(fields) };
    let listed = cluster.list(&Resource::built_in("v1", "Event", "events", true), Some(namespace), &query).await;
    let notice = |event: &Value| {
        let times =
            [&event["series"]["lastObservedTime"], &event["lastTimestamp"], &event["metadata"]["creationTimestamp"]];
        Notice {
            reason: text(&event["reason"]).into(),
            message: text(&event["message"]).into(),
            is_warning: event["type"] == "Warning",
            time: times.into_iter().find_map(Value::as_str).unwrap_or_default().into(),
        }
    };
    listed.iter().flat_map(|list| &list.items).filter(|event| concerns(&event["involvedObject"])).map(notice).collect()
}
