//! The Node objects of hosts: labels, taints, readiness and draining.

use std::collections::BTreeMap;
use std::sync::Mutex;

use serde_json::{Value, json};

use super::plan::Action;
use super::script::Script;
use super::spec::{Host, Role};
use super::{Build, Machine, persist};
use crate::cluster::{Cluster, PatchKind, Query, Resource};
use crate::error::{Error, ErrorKind, Result};
use crate::event::Event;
use crate::report::ObjectId;

const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";
const WORKER: &str = "node-role.kubernetes.io/worker";
const NOT_BALANCED: &str = "node.kubernetes.io/exclude-from-external-load-balancers";
/// The annotation that lists the labels we have set, so that a label which is removed from the file can be removed from
/// the node.
const OWN_LABELS: &str = "deployer/labels";
/// Says that the node is cordoned by us, so that a host which is put back into the file gets pods again.
const DRAINING: &str = "deployer/draining";

/// The items of a list, or none.
pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().map(Vec::as_slice).unwrap_or_default()
}

fn ready_condition(object: &Value) -> Option<&Value> {
    items(&object["status"]["conditions"]).iter().find(|condition| condition["type"] == "Ready")
}

pub(super) fn is_ready(object: &Value) -> bool {
    ready_condition(object).is_some_and(|condition| condition["status"] == "True")
}

pub(super) async fn all_nodes(cluster: &Cluster) -> Result<BTreeMap<String, Value>> {
    let named = |node: Value| (node["metadata"]["name"].as_str().unwrap_or_default().to_owned(), node);
    Ok(cluster.list(&Resource::nodes(), None, &Query::default()).await?.items.into_iter().map(named).collect())
}

impl Build {
    /// Deletes the Node that is left from an earlier installation of the host, because it would keep the host from
    /// joining.
    pub(super) async fn delete_stale_node(&self, machine: &Machine) -> Result<()> {
        let (cluster, id) = (self.cluster().await?, Resource::nodes().id(None, machine.name()));
        let Some(node) = cluster.get(&Resource::nodes(), &id).await? else { return Ok(()) };
        if self.backup.is_some() {
            return self.mark_node_absent(&cluster, machine.name()).await;
        }
        let is_here = items(&node["status"]["addresses"]).iter().any(|it| it["address"] == machine.ip.to_string());
        if is_ready(&node) && !is_here {
            let message = format!("host {}: a node of this name is running at another address", machine.name());
            return Err(Error::new(ErrorKind::Conflict, message).with_hint("give a new machine a new name"));
        }
        Ok(cluster.delete(&Resource::nodes(), &id, None).await?)
    }

    pub(super) async fn label_nodes(&self) -> Result<()> {
        if !self.exists() {
            return Ok(());
        }
        let cluster = self.cluster().await?;
        let live = all_nodes(&cluster).await?;
        for machine in
            self.machines.iter().filter(|it| it.host.identity.is_node() && it.is_member()).collect::<Vec<_>>()
        {
            // A kubelet registers its node only when it starts.
            let was_deleted = machine.host_plan.action == Action::Keep && !live.contains_key(machine.name());
            if was_deleted && self.journal.permits(machine.name(), "restart kubelet, as its node is missing") {
                machine.session.run(Script::new("systemctl restart kubelet", "systemctl restart kubelet")).await?;
            }
            let is_right = live.get(machine.name()).is_some_and(|node| node_patch(&machine.host, node).is_none());
            if is_right || !self.journal.permits(machine.name(), "label its node") {
                continue;
            }
            let id = Resource::nodes().id(None, machine.name());
            let label = || async {
                let absent = || Error::new(ErrorKind::Timeout, "its kubelet has not registered it").on(id.clone());
                let node = cluster.get(&Resource::nodes(), &id).await?.ok_or_else(absent)?;
                let Some(patch) = node_patch(&machine.host, &node) else { return Ok(()) };
                let patched = cluster.patch(&Resource::nodes(), &id, PatchKind::Merge, &patch).await;
                patched
                    .map(drop)
                    .map_err(|failure| (failure.is(409), Error::from(failure)))
                    .map_err(|(raced, it)| it.retryable(raced))
            };
            persist(self.timeout, label).await?;
        }
        Ok(())
    }

    pub async fn await_nodes(&self) -> Result<()> {
        let (cluster, told) = (self.cluster().await?, Mutex::new(BTreeMap::new()));
        let check = || async {
            let (live, mut waiting) = (all_nodes(&*self.cluster().await?).await?, Vec::new());
            let mut told = told.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
            for machine in self.machines.iter().filter(|machine| machine.host.identity.is_node()) {
                let (node, object) =
                    (live.get(machine.name()).unwrap_or(&Value::Null), Resource::nodes().id(None, machine.name()));
                if is_ready(node) {
                    told.remove(machine.name())
                        .into_iter()
                        .for_each(|_| self.journal.observer.send(Event::Ready(object.clone())));
                    continue;
                }
                let reason =
                    ready_condition(node).and_then(|it| it["message"].as_str()).unwrap_or("it has not reported");
                waiting.push(format!("{}: {reason}", machine.name()));
                if told.insert(machine.name(), reason.to_owned()).as_deref() != Some(reason) {
                    self.journal.observer.send(Event::waiting(object, reason));
                }
            }
            if waiting.is_empty() {
                return Ok(());
            }
            let error = cluster.timed_out("waiting for the nodes to be Ready").with_detail(waiting.join("\n"));
            let lacks_network = waiting.iter().any(|reason| reason.contains("NetworkPluginNotReady"));
            Err(if lacks_network {
                error.with_hint("one of the stack's steps must install a network plugin")
            } else {
                error
            })
        };
        persist(self.timeout, check).await
    }

    /// Evicts the pods of a node, as far as their disruption budgets allow. If they do not, the node stays in use.
    pub(super) async fn drain(&self, name: &str) -> Result<()> {
        let (cluster, id) = (self.cluster().await?, Resource::nodes().id(None, name));
        let Some(node) = cluster.get(&Resource::nodes(), &id).await? else { return Ok(()) };
        if !self.journal.permits(name, "drain its node") {
            return Ok(());
        }
        let is_ours_to_cordon = node["spec"]["unschedulable"] != true || is_draining(&node);
        if is_ours_to_cordon {
            cluster.patch(&Resource::nodes(), &id, PatchKind::Merge, &cordon(true)).await?;
        }
        let evict = || async {
            let (fresh, mut staying) = (self.cluster().await?, Vec::new());
            // With its kubelet gone, nobody will ever say that a pod has stopped.
            let is_alive = fresh.get(&Resource::nodes(), &id).await?.is_some_and(|node| is_ready(&node));
            for pod in fresh.list(&Resource::pods(), None, &Query::fields(format!("spec.nodeName={name}"))).await?.items
            {
                let metadata = &pod["metadata"];
                let id =
                    Resource::pods().id(metadata["namespace"].as_str(), metadata["name"].as_str().unwrap_or_default());
                match metadata["deletionTimestamp"].is_null() {
                    _ if belongs_to_its_node(&pod) => {}
                    true => staying.push(format!("{id}: {}", evict(&fresh, &id).await)),
                    false => staying.extend(is_alive.then(|| format!("{id}: it is stopping"))),
                }
            }
            let late = || cluster.timed_out(&format!("draining {name}")).with_detail(staying.join("\n"));
            staying.is_empty().then_some(()).ok_or_else(late)
        };
        let drained = persist(self.timeout, evict).await;
        if drained.is_err() && is_ours_to_cordon {
            self.cluster().await?.patch(&Resource::nodes(), &id, PatchKind::Merge, &cordon(false)).await.ok();
        }
        drained
    }

    /// Lets a node take pods again, unless somebody else had cordoned it before the drain.
    pub(super) async fn uncordon(&self, name: &str) -> Result<()> {
        let (cluster, id) = (self.cluster().await?, Resource::nodes().id(None, name));
        if cluster.get(&Resource::nodes(), &id).await?.is_some_and(|node| is_draining(&node)) {
            cluster.patch(&Resource::nodes(), &id, PatchKind::Merge, &cordon(false)).await?;
        }
        Ok(())
    }
}

fn is_draining(node: &Value) -> bool {
    node["metadata"]["annotations"][DRAINING].is_string()
}

fn cordon(is_on: bool) -> Value {
    json!({"metadata": {"annotations": {DRAINING: is_on.then_some("")}}, "spec": {"unschedulable": is_on.then_some(true)}})
}

/// Whether it is a DaemonSet's or a static pod, which would come straight back.
fn belongs_to_its_node(pod: &Value) -> bool {
    items(&pod["metadata"]["ownerReferences"])
        .iter()
        .any(|owner| owner["kind"] == "DaemonSet" || owner["kind"] == "Node")
}

/// Asks for a pod's eviction, and says what came of it.
async fn evict(cluster: &Cluster, pod: &ObjectId) -> String {
    let path =
        format!("/api/v1/namespaces/{}/pods/{}/eviction", pod.namespace.as_deref().unwrap_or_default(), pod.name);
    let body = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod.name}}).to_string();
    let request = match http::Request::post(path).header("content-type", "application/json").body(body.into_bytes()) {
        Ok(request) => request,
        Err(why) => return why.to_string(),
    };
    match tokio::time::timeout_at(cluster.deadline(), cluster.client().request_text(request)).await {
        Ok(Ok(_)) => "it is stopping".to_owned(),
        Ok(Err(kube::Error::Api(status))) => status.message,
        Ok(Err(why)) => why.to_string(),
        Err(_) => "the server does not answer".to_owned(),
    }
}

/// The patch that gives a node the labels of its host, and lets it run workloads only if it is a worker.
fn node_patch(host: &Host, node: &Value) -> Option<Value> {
    let mut wanted = host.labels.clone();
    wanted.extend(host.has(Role::Worker).then(|| (WORKER.to_owned(), String::new())));
    let owned: Vec<_> =
        node["metadata"]["annotations"][OWN_LABELS].as_str().unwrap_or_default().split_whitespace().collect();
    let mut labels: serde_json::Map<_, _> = owned.iter().map(|key| ((*key).to_owned(), Value::Null)).collect();
    labels.extend(wanted.iter().map(|(key, value)| (key.clone(), json!(value))));
    let keys = wanted.keys().map(String::as_str).collect::<Vec<_>>().join(" ");
    let mut patch =
        json!({"metadata": {"labels": labels, "annotations": {OWN_LABELS: (!keys.is_empty()).then_some(keys)}}});

    // Only a change of role touches the taint, so one that the user has set or removed stays so.
    if host.has(Role::ControlPlane) && host.has(Role::Worker) != owned.contains(&WORKER) {
        let mut taints: Vec<_> =
            items(&node["spec"]["taints"]).iter().filter(|it| it["key"] != CONTROL_PLANE).cloned().collect();
        taints.extend((!host.has(Role::Worker)).then(|| json!({"key": CONTROL_PLANE, "effect": "NoSchedule"})));
        patch["spec"] = json!({"taints": taints});
        patch["metadata"]["labels"][NOT_BALANCED] = json!((!host.has(Role::Worker)).then_some(""));
        patch["metadata"]["resourceVersion"] = node["metadata"]["resourceVersion"].clone();
    }
    if is_draining(node) {
        patch["metadata"]["annotations"][DRAINING] = Value::Null;
        patch["spec"]["unschedulable"] = Value::Null;
    }
    let mut patched = node.clone();
    json_patch::merge(&mut patched, &patch);
    (patched != *node).then_some(patch)
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::spec;
    use super::*;

    fn ensure(host: &Host, node: &mut Value) {
        json_patch::merge(node, &node_patch(host, &node.clone()).unwrap());
        assert_eq!(node_patch(host, node), None);
    }

    #[test]
    fn a_label_that_leaves_the_file_leaves_the_node_and_others_stay() {
        let (mut host, mut node) = (spec("w").hosts.remove(0), json!({"metadata": {"labels": {"theirs": "1"}}}));
        host.labels.insert("disk".into(), "ssd".into());
        ensure(&host, &mut node);
        assert_eq!(node["metadata"]["labels"], json!({"theirs": "1", "disk": "ssd", WORKER: ""}));
        host.labels.clear();
        ensure(&host, &mut node);
        assert_eq!(node["metadata"]["labels"], json!({"theirs": "1", WORKER: ""}));
    }

    #[test]
    fn a_drain_that_was_cut_off_is_undone() {
        let mut node = cordon(true);
        ensure(&spec("w").hosts[0], &mut node);
        assert_eq!(node["spec"], json!({}));
    }

    #[test]
    fn a_control_plane_takes_workloads_while_it_is_a_worker() {
        let taints = json!([{"key": "other"}, {"key": CONTROL_PLANE, "effect": "NoSchedule"}]);
        let mut node = json!({"metadata": {"labels": {}, "annotations": {}}, "spec": {"taints": taints}});
        ensure(&spec("cw").hosts[0], &mut node);
        assert_eq!(node["spec"]["taints"], json!([{"key": "other"}]));
        ensure(&spec("c").hosts[0], &mut node);
        assert_eq!(node["spec"]["taints"], taints);
    }
}
