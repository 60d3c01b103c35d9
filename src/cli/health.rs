//! Puts into words what is not ready and what has drifted, for `status` and `stack status`.

use deployer::{Action, Drift, DriftedField, NotReady};

use super::output::{self, BAD};

/// The most fields that are listed for one object.
const MOST_FIELDS: usize = 10;

pub fn not_ready_lines(objects: &[NotReady]) -> Vec<String> {
    let mut lines = Vec::new();
    for NotReady { object, reason, causes, .. } in objects {
        lines.push(format!("{BAD}{object}{BAD:#}: {}", output::one_line(reason)));
        lines.extend(causes.iter().map(|cause| format!("  {cause}")));
    }
    lines
}

pub fn drift_lines(objects: &[Drift]) -> Vec<String> {
    let mut lines = Vec::new();
    for Drift { object, action, fields, .. } in objects {
        lines
            .push(format!("{BAD}{object} is {}{BAD:#}", if *action == Action::Created { "missing" } else { "edited" }));
        lines.extend(fields.iter().take(MOST_FIELDS).map(field_line));
        lines.extend((fields.len() > MOST_FIELDS).then(|| format!("  and {} more", fields.len() - MOST_FIELDS)));
    }
    lines
}

fn field_line(field: &DriftedField) -> String {
    let mut line = format!("  {} was {}", field.path, if field.removed { "removed" } else { "changed" });
    line.extend(field.manager.iter().map(|manager| format!(" by {manager}")));
    line.extend(field.time.iter().map(|time| format!(" at {}", output::time(time))));
    line
}

/// As in `not ready`, `drifted`, or both. `None` if neither is so.
pub fn trouble(not_ready: &[NotReady], drift: &[Drift]) -> Option<&'static str> {
    match (not_ready.is_empty(), drift.is_empty()) {
        (true, true) => None,
        (false, true) => Some("not ready"),
        (true, false) => Some("drifted"),
        (false, false) => Some("not ready and drifted"),
    }
}
