//! What the reviewer of a plan must not miss.

use std::collections::BTreeMap;

use super::{PlannedObject, PlannedRelease, PlannedStep, SavedPlan};
use crate::report::{Action, ReleaseAction};
use crate::version::Version;

impl SavedPlan {
    /// Returns what a reviewer must not miss, as headings with their lines. A heading with no lines is left out.
    pub fn summary(&self) -> Vec<(String, Vec<String>)> {
        let mut sections = Vec::new();
        let mut add = |heading: &str, lines_of: &dyn Fn(&PlannedStep) -> Vec<String>| {
            let lines = self.steps.iter().flat_map(|step| lines_of(step).into_iter().map(|line| step.label(&line)));
            sections.push((heading.to_owned(), Vec::from_iter(lines)));
        };
        let objects = |step: &PlannedStep, is_meant: &dyn Fn(&PlannedObject) -> bool| {
            step.objects.iter().filter(|it| is_meant(it)).map(PlannedObject::line).collect::<Vec<_>>()
        };
        let counts = self.counts();

        add("Other clusters", &|step| {
            step.cluster.iter().filter(|it| **it != self.cluster).map(ToString::to_string).collect()
        });
        add("Deleted", &|step| objects(step, &|it| it.change.action == Action::Deleted));
        add("Recreated", &|step| objects(step, &|it| it.recreated));
        let usual = [Action::Created, Action::Configured, Action::Unchanged, Action::Deleted, Action::Kept];
        for action in counts.keys().filter(|action| !usual.contains(action)) {
            let mut heading = action.to_string();
            heading[..1].make_ascii_uppercase();
            add(&heading, &|step| objects(step, &|it| it.change.action == *action));
        }
        add("Restarted", &|step| step.objects.iter().filter_map(restart).collect());
        add("Releases", &|step| step.release.iter().filter_map(release_line).collect());
        add("Values", &|step| step.release.iter().flat_map(|it| &it.values).map(ToString::to_string).collect());
        add("Hooks that run", &|step| {
            step.hooks.iter().filter(|hook| hook.event.is_some()).map(PlannedObject::line).collect()
        });
        add("Commands that may run", &|step| step.command.iter().cloned().collect());
        add("Provisional", &|step| step.deferred.iter().filter(|_| step.cluster.is_some()).cloned().collect());
        add("Not planned, so a run of this plan refuses to change them", &|step| {
            step.deferred.iter().filter(|_| step.cluster.is_none()).cloned().collect()
        });

        sections.insert(
            0,
            ("Hosts".to_owned(), self.hosts.iter().map(|it| format!("{}: {}", it.host, it.action)).collect()),
        );
        sections.insert(0, ("Cluster".to_owned(), vec![self.cluster.to_string()]));
        let total = Vec::from_iter(counts.iter().map(|(action, count)| format!("{count} {action}")));
        sections.push(("Objects".to_owned(), vec![if total.is_empty() { "none".into() } else { total.join(", ") }]));
        sections.retain(|(_, lines)| !lines.is_empty());
        sections
    }

    fn counts(&self) -> BTreeMap<Action, usize> {
        let mut counts = BTreeMap::new();
        for object in self.steps.iter().flat_map(|step| &step.objects) {
            *counts.entry(object.change.action).or_default() += 1;
        }
        counts
    }
}

impl PlannedStep {
    pub(super) fn label(&self, line: &str) -> String {
        self.name.as_ref().map_or_else(|| line.to_owned(), |name| format!("[{name}] {line}"))
    }
}

impl PlannedObject {
    fn line(&self) -> String {
        let reason = self.change.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
        format!("{}{reason}", self.change.object)
    }
}

/// Any change of a workload's pod template replaces its pods.
fn restart(object: &PlannedObject) -> Option<String> {
    let id = &object.change.object;
    let is_workload = ["Deployment", "StatefulSet", "DaemonSet"].iter().any(|kind| id.is("apps", kind));
    let fields = Vec::from_iter(object.fields.iter().filter_map(|field| field.path.strip_prefix("spec.template.")));
    (is_workload && !fields.is_empty()).then(|| format!("{id}, because of {}", fields.join(", ")))
}

fn release_line(release: &PlannedRelease) -> Option<String> {
    let action = match release.action {
        ReleaseAction::Installed => "installed",
        ReleaseAction::Upgraded => "upgraded",
        ReleaseAction::RolledBack => "rolled back",
        ReleaseAction::Removed => "removed",
        ReleaseAction::Unchanged => return None,
    };
    let chart = match (&release.former_chart, &release.chart) {
        (Some((old_name, old)), Some((name, new))) if old_name != name => format!(", {old_name} {old} → {name} {new}"),
        (Some((_, old)), Some((name, new))) if old != new => {
            let is_downgrade = matches!((Version::parse(old), Version::parse(new)), (Ok(old), Ok(new)) if new < old);
            format!(", {name} {old} → {new}{}", if is_downgrade { " (DOWNGRADE)" } else { "" })
        }
        // Plain YAML has no version.
        (_, Some((name, version))) if version != "0.0.0" => format!(", {name} {version}"),
        _ => String::new(),
    };
    Some(format!("{}/{}: {action}{chart}", release.namespace, release.name))
}
