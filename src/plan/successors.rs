//! Lets an object take over what only one object of a cluster can have: a node port, an address, or being the default.

use serde_json::Value;

use super::claims::mounted_claims;
use super::{Decision, Item};
use crate::cluster::ApiError;

/// Whether the server refuses an object because another has what it asks for.
pub(super) fn is_taken(refusal: &ApiError) -> bool {
    ["already allocated", "already marked as default"].iter().any(|sign| refusal.message().contains(sign))
}

/// Moves ahead the deletion of each dropped object that has what one of `items` asks for, and marks each item that
/// takes something over. Returns whether any deletion was moved.
pub(super) fn make_room(items: &mut [Item], dropped: &mut [Item]) -> bool {
    let asked: Vec<String> = items.iter().filter(|item| !item.is_left_alone()).flat_map(newly_asked).collect();
    if asked.is_empty() {
        return false;
    }
    let mut freed = Vec::new();
    for item in dropped.iter_mut().filter(|it| !it.is_left_alone() && held(it).iter().any(|it| asked.contains(it))) {
        item.decision = Decision::DeleteFirst;
        freed.extend(held(item));
    }
    let deletes_first = !freed.is_empty();
    // An item lets go of what it has once it is written, which may itself have to wait. Two cannot swap.
    let mut waiting: Vec<&mut Item> = items.iter_mut().filter(|item| !item.is_left_alone()).collect();
    let occupied: Vec<String> = waiting.iter().flat_map(|item| held(item)).collect();
    loop {
        let can_go = |it: &&mut Item| newly_asked(it).iter().all(|it| !occupied.contains(it) || freed.contains(it));
        let Some(next) = waiting.iter().position(can_go) else { break };
        let item = waiting.swap_remove(next);
        item.takes_over = newly_asked(item).iter().any(|it| freed.contains(it));
        let kept = exclusive(item, &item.object.body);
        freed.extend(held(item).into_iter().filter(|it| !kept.contains(it)));
    }
    deletes_first
}

impl Item {
    /// Whether it has a port, an address, a default or a volume that an object in its place might have to wait for.
    pub fn may_block_successor(&self) -> bool {
        let Some(live) = &self.live else { return false };
        let containers = live["spec"]["template"]["spec"]["containers"].as_array().into_iter().flatten();
        let mut ports = containers.filter_map(|container| container["ports"].as_array()).flatten();
        !exclusive(self, &self.object.body).is_empty()
            || live["spec"]["template"]["spec"]["hostNetwork"] == true
            || ports.any(|port| port["hostPort"].is_number())
            || mounted_claims(live).next().is_some()
    }
}

fn held(item: &Item) -> Vec<String> {
    item.live.as_ref().map(|live| exclusive(item, live)).unwrap_or_default()
}

fn newly_asked(item: &Item) -> Vec<String> {
    let mut asked = exclusive(item, &item.object.body);
    if !asked.is_empty() {
        let held = held(item);
        asked.retain(|it| !held.contains(it));
    }
    asked
}

/// The node ports, addresses and defaults in `body` that no other object can have at the same time.
fn exclusive(item: &Item, body: &Value) -> Vec<String> {
    if item.id.is("scheduling.k8s.io", "PriorityClass") && body["globalDefault"] == true {
        return vec!["the default priority".into()];
    }
    if !item.id.is("", "Service") {
        return Vec::new();
    }
    let spec = &body["spec"];
    let list = |key: &str| spec[key].as_array().into_iter().flatten();
    let ports = list("ports").map(|port| &port["nodePort"]).chain([&spec["healthCheckNodePort"]]);
    let ports = ports.filter_map(Value::as_u64).filter(|port| *port != 0).map(|port| port.to_string());
    let addresses = list("clusterIPs").chain([&spec["clusterIP"]]).filter_map(Value::as_str);
    ports.chain(addresses.filter(|address| !matches!(*address, "" | "None")).map(str::to_owned)).collect()
}

/// The server allocates a Service's ports and addresses first, and would stop there without validating the rest.
pub(super) fn with_any_address(item: &Item) -> Item {
    let mut item = item.clone();
    if let Some(spec) = item.object.body.get_mut("spec").and_then(Value::as_object_mut) {
        spec.retain(|key, value| {
            !matches!(key.as_str(), "clusterIP" | "clusterIPs" | "healthCheckNodePort") || *value == "None"
        });
        let has_node_ports = spec.get("type").is_some_and(|kind| kind == "NodePort" || kind == "LoadBalancer");
        let ports = spec.get_mut("ports").and_then(Value::as_array_mut).filter(|_| has_node_ports);
        ports.into_iter().flatten().filter_map(Value::as_object_mut).for_each(|port| drop(port.remove("nodePort")));
    }
    item
}
