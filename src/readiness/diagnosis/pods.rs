//! The pods of a workload.

use std::cmp::Reverse;

use serde_json::Value;

use crate::cluster::{Cluster, Query, Resource};
use crate::readiness::fields::{is_terminating, items, text};
use crate::readiness::status::pod;
use crate::report::ObjectId;

/// Enough to find a cause in, however large the workload.
const MOST_LISTED: usize = 500;

/// Whether the kind makes pods that its `spec.selector` finds.
pub(in crate::readiness) fn has_pods(id: &ObjectId) -> bool {
    matches!(
        (id.group.as_str(), id.kind.as_str()),
        ("apps", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet") | ("batch", "Job")
    )
}

/// The workload's pods that are not ready or have failed. Those with a known problem come first, newest first.
pub(super) async fn unfinished(cluster: &Cluster, id: &ObjectId, workload: &Value) -> Vec<Value> {
    let labels = selector(&workload["spec"]["selector"]);
    if !has_pods(id) || labels.is_empty() {
        return Vec::new();
    }
    let query = Query { limit: Some(MOST_LISTED), ..Query::labels(labels) };
    let listed = cluster.list(&Resource::pods(), id.namespace.as_deref(), &query).await;
    let mut pods = listed.map(|list| list.items).unwrap_or_default();
    // A Job waits for its running pods too, and deletes them when it gives up.
    let is_job = id.kind == "Job";
    pods.retain(|pod| {
        pod["status"]["phase"] != "Succeeded" && (is_job || !(pod::is_ready(pod) || is_terminating(pod)))
    });
    pods.sort_by_cached_key(|pod| {
        (pod::trouble(pod).is_none(), Reverse(text(&pod["metadata"]["creationTimestamp"]).to_owned()))
    });
    pods
}

/// Pods in the same state.
pub(super) struct Alike<'a> {
    pub state: String,
    pub example: &'a Value,
    pub count: usize,
}

pub(super) fn alike(pods: &[Value]) -> Vec<Alike<'_>> {
    let mut groups: Vec<Alike> = Vec::new();
    for pod in pods {
        let state = pod::trouble(pod).map_or_else(|| pod::stage(pod).to_owned(), |trouble| trouble.summary);
        match groups.iter_mut().find(|group| group.state == state) {
            Some(group) => group.count += 1,
            None => groups.push(Alike { state, example: pod, count: 1 }),
        }
    }
    groups
}

/// A label selector as a query takes it.
fn selector(selector: &Value) -> String {
    let labels = selector["matchLabels"].as_object().into_iter().flatten();
    let expressions = items(&selector["matchExpressions"]).iter().map(|expression| {
        let key = text(&expression["key"]);
        let values = items(&expression["values"]).iter().map(text).collect::<Vec<_>>().join(",");
        match text(&expression["operator"]) {
            "In" => format!("{key} in ({values})"),
            "NotIn" => format!("{key} notin ({values})"),
            "DoesNotExist" => format!("!{key}"),
            _ => key.to_owned(),
        }
    });
    labels.map(|(key, value)| format!("{key}={}", text(value))).chain(expressions).collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn selectors_become_queries() {
        let expressions = json!([
            {"key": "a", "operator": "In", "values": ["1", "2"]},
            {"key": "b", "operator": "NotIn", "values": ["3"]},
            {"key": "c", "operator": "Exists"},
            {"key": "d", "operator": "DoesNotExist"},
        ]);
        let query = selector(&json!({"matchLabels": {"app": "web"}, "matchExpressions": expressions}));
        assert_eq!(query, "app=web,a in (1,2),b notin (3),c,!d");
    }
}
