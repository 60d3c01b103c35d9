//! Finds out why an object is not ready, from its pods, their logs, claims and events.
//!
//! All of it is best effort: what the user may not read, or what takes too long, is left out.

pub(super) mod events;
mod pods;

use std::time::Duration;

use futures::future::join_all;
use serde_json::Value;

pub(super) use pods::has_pods;

use super::fields::{items, text};
use super::status::pod::{self, Log};
use crate::cluster::{Cluster, Resource};
use crate::event::Observer;
use crate::report::ObjectId;

const TIME_ALLOWED: Duration = Duration::from_secs(3);
const MOST_PODS: usize = 3;
const LOG_LINES: usize = 20;
const LONGEST_LINE: usize = 400;

/// Returns a handle with a short deadline of its own, which works even after the run's deadline and reports no retries.
pub(super) fn aside(cluster: &Cluster) -> Cluster {
    cluster.with_deadline_in(Some(TIME_ALLOWED)).with_observer(Observer::default())
}

/// The trouble of one of a workload's pods, in a line.
pub(super) async fn first_trouble(cluster: &Cluster, id: &ObjectId, workload: &Value) -> Option<String> {
    let pods = pods::unfinished(cluster, id, workload).await;
    pods.iter().find_map(|pod| Some(format!("pod {}: {}", text(&pod["metadata"]["name"]), pod::trouble(pod)?.summary)))
}

/// Explains why an object is not ready, from its pods, their logs, claims and events.
pub(super) async fn explain(cluster: &Cluster, id: &ObjectId, object: &Value) -> Vec<String> {
    if id.is("", "Pod") {
        return beneath_pod(cluster, id, object).await;
    }
    let of_pods = async {
        let pods = pods::unfinished(cluster, id, object).await;
        join_all(pods::alike(&pods).into_iter().take(MOST_PODS).map(|group| explain_pods(cluster, id, group))).await
    };
    let (of_pods, of_events) = futures::join!(of_pods, events::explain(cluster, id, object));
    [of_pods.concat(), of_events].concat()
}

async fn explain_pods(cluster: &Cluster, owner: &ObjectId, group: pods::Alike<'_>) -> Vec<String> {
    let id = ObjectId::new("", "Pod", owner.namespace.as_deref(), text(&group.example["metadata"]["name"]));
    let others = if group.count > 1 { format!(" and {} more", group.count - 1) } else { String::new() };
    let heading = format!("pod {}{others}: {}", id.name, group.state);
    [heading].into_iter().chain(indent(beneath_pod(cluster, &id, group.example).await)).collect()
}

async fn beneath_pod(cluster: &Cluster, id: &ObjectId, pod: &Value) -> Vec<String> {
    let log = pod::trouble(pod).and_then(|trouble| trouble.log).or_else(|| pod::likely_log(pod));
    let volumes = items(&pod["spec"]["volumes"]).iter().filter(|_| pod["status"]["phase"] == "Pending");
    let claims = volumes.filter_map(|volume| volume["persistentVolumeClaim"]["claimName"].as_str());
    let (claims, events, log) = futures::join!(
        join_all(claims.map(|name| explain_claim(cluster, id, name))),
        events::explain(cluster, id, pod),
        last_log_lines(cluster, id, log),
    );
    [claims.concat(), events, log].concat()
}

async fn explain_claim(cluster: &Cluster, pod: &ObjectId, name: &str) -> Vec<String> {
    let claims = Resource::volume_claims();
    let id = claims.id(pod.namespace.as_deref(), name);
    match cluster.get(&claims, &id).await {
        Ok(None) => vec![format!("claim {name}: it does not exist")],
        Ok(Some(claim)) if claim["status"]["phase"] != "Bound" => {
            let heading = format!("claim {name}: not bound to a volume");
            [heading].into_iter().chain(indent(events::explain(cluster, &id, &claim).await)).collect()
        }
        _ => Vec::new(),
    }
}

async fn last_log_lines(cluster: &Cluster, pod: &ObjectId, log: Option<Log<'_>>) -> Vec<String> {
    let Some(Log { container, previous }) = log else { return Vec::new() };
    let mut outcome = cluster.logs(pod, container, LOG_LINES, previous).await;
    if previous && outcome.as_ref().is_err_and(|failure| failure.is(400)) {
        // The node has already cleared the earlier run away.
        outcome = cluster.logs(pod, container, LOG_LINES, false).await;
    }
    match outcome {
        Ok(log) if log.trim().is_empty() => Vec::new(),
        Ok(log) => {
            let lines = log.trim_end().lines().map(|line| format!("| {}", printable(line)));
            [format!("last log lines of container {container}:")].into_iter().chain(lines).collect()
        }
        Err(failure) => vec![format!("the log of container {container} cannot be read: {}", failure.message())],
    }
}

pub(super) fn indent(lines: Vec<String>) -> impl Iterator<Item = String> {
    lines.into_iter().map(|line| format!("  {line}"))
}

/// Shortens `text` to one line, and removes the characters that a terminal would interpret.
fn printable(text: &str) -> String {
    let mut line = String::new();
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match c {
            _ if line.len() >= LONGEST_LINE => return line + "…",
            // A colour or a cursor movement, which ends at its first letter.
            '\x1b' if chars.as_str().starts_with('[') => drop(chars.find(char::is_ascii_alphabetic)),
            '\t' => line.push(c),
            _ if c.is_control() => line.push(' '),
            _ => line.push(c),
        }
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_cannot_drive_the_terminal() {
        assert_eq!(printable("\x1b[1;31mfatal\x1b[0m:\tno\rdisk\x07"), "fatal:\tno disk ");
        assert_eq!(printable(&"é".repeat(1000)), "é".repeat(200) + "…");
    }
}
