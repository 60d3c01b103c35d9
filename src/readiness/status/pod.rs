//! When a pod is ready, and what holds it up.

use serde_json::Value;

use crate::readiness::Verdict;
use crate::readiness::fields::{condition, items, join, number, text, true_condition};

pub(super) fn assess(pod: &Value) -> Verdict {
    if is_ready(pod) { Verdict::Done } else { completion(pod) }
}

pub(in crate::readiness) fn is_ready(pod: &Value) -> bool {
    pod["status"]["phase"] == "Running" && true_condition(pod, "Ready").is_some()
}

/// Whether the pod has run to its end.
pub(in crate::readiness) fn completion(pod: &Value) -> Verdict {
    let trouble = trouble(pod).map(|trouble| trouble.summary);
    match text(&pod["status"]["phase"]) {
        "Succeeded" => Verdict::Done,
        "Failed" => Verdict::Failed(join(&["failed", &trouble.unwrap_or_default()])),
        _ => Verdict::Pending(trouble.unwrap_or_else(|| stage(pod).into())),
    }
}

/// How far a pod with no known trouble has come.
pub(in crate::readiness) fn stage(pod: &Value) -> &'static str {
    match text(&pod["status"]["phase"]) {
        "Running" if is_ready(pod) => "running",
        "Running" => "running, but not ready",
        "Unknown" => "its node does not report",
        "Failed" => "failed",
        _ if pod["spec"]["nodeName"].is_null() => "not scheduled yet",
        _ => "starting",
    }
}

/// Something that is wrong with a pod.
pub(in crate::readiness) struct Trouble<'a> {
    pub summary: String,
    /// The log that may explain it.
    pub log: Option<Log<'a>>,
}

#[derive(Clone, Copy)]
pub(in crate::readiness) struct Log<'a> {
    pub container: &'a str,
    /// Whether it is that of the container's run before the present one.
    pub previous: bool,
}

pub(in crate::readiness) fn trouble(pod: &Value) -> Option<Trouble<'_>> {
    let status = &pod["status"];
    let own = join(&[text(&status["reason"]), text(&status["message"])]);
    if let Some(mut trouble) = containers(pod).find_map(container_trouble) {
        trouble.summary = join(&[&own, &trouble.summary]);
        return Some(trouble);
    }
    let unscheduled = condition(pod, "PodScheduled").filter(|scheduled| scheduled.status == "False");
    let summary = unscheduled.map_or(own, |scheduled| scheduled.explain(""));
    (!summary.is_empty()).then_some(Trouble { summary, log: None })
}

/// The log to show of a pod with no known trouble: that of a container that runs and is not ready, or of the first.
pub(in crate::readiness) fn likely_log(pod: &Value) -> Option<Log<'_>> {
    let unready =
        containers(pod).find(|container| container["state"]["running"].is_object() && container["ready"] != true);
    let has_run = matches!(text(&pod["status"]["phase"]), "Running" | "Failed");
    let container = unready.or(items(&pod["spec"]["containers"]).first().filter(|_| has_run))?;
    Some(Log { container: text(&container["name"]), previous: false })
}

fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    // Sidecars are init containers that are killed at the end, which is not what made a pod fail.
    let is_stopped_sidecar = |container: &Value| {
        pod["status"]["phase"] == "Failed"
            && items(&pod["spec"]["initContainers"])
                .iter()
                .any(|spec| spec["name"] == container["name"] && spec["restartPolicy"] == "Always")
    };
    let init = items(&pod["status"]["initContainerStatuses"]).iter();
    init.filter(move |container| !is_stopped_sidecar(container)).chain(items(&pod["status"]["containerStatuses"]))
}

fn container_trouble(container: &Value) -> Option<Trouble<'_>> {
    let name = text(&container["name"]);
    let waiting = &container["state"]["waiting"];
    let last_exit = bad_exit(&container["lastState"]);
    let (summary, previous) = match (text(&waiting["reason"]), bad_exit(&container["state"]), last_exit) {
        (_, Some(exit), _) => (exit, Some(false)),
        // The message only counts the back-off up.
        ("CrashLoopBackOff", _, exit) => (join(&["CrashLoopBackOff", &exit.unwrap_or_default()]), Some(true)),
        ("" | "ContainerCreating" | "PodInitializing", _, Some(exit)) if container["ready"] != true => {
            (format!("restarted after it {exit}"), Some(true))
        }
        ("" | "ContainerCreating" | "PodInitializing", ..) => return None,
        (reason, ..) => (join(&[reason, text(&waiting["message"])]), None),
    };
    Some(Trouble {
        summary: format!("container {name}: {summary}"),
        log: previous.map(|previous| Log { container: name, previous }),
    })
}

fn bad_exit(state: &Value) -> Option<String> {
    let end = &state["terminated"];
    let code = number(&end["exitCode"]).filter(|code| *code != 0)?;
    let exit = match text(&end["reason"]) {
        "" | "Error" => format!("exited with code {code}"),
        reason => format!("exited with code {code} ({reason})"),
    };
    Some(join(&[&exit, text(&end["message"])]))
}
