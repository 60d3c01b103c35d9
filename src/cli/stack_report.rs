//! Shows a stack's run and its status.

use std::fmt::Write;

use deployer::stack::{StackError, StackReport, StackStatus, StepReport, StepStatus};
use deployer::{Deployer, Event, StepState};
use serde_json::{Value, json};

use super::advice;
use super::output::{self, Format};
use super::progress::Progress;
use super::report::View;
use super::signals::interruptible;

/// A deployer whose runs of stacks are shown to the user.
pub struct ShownStack {
    pub deployer: Deployer,
    progress: Progress,
    format: Format,
    view: View,
}

impl ShownStack {
    pub fn new(deployer: Deployer, progress: Progress, format: Format) -> Self {
        Self { deployer, progress, format, view: View::default() }.with_view(View::default())
    }

    pub fn with_view(self, view: View) -> Self {
        let (shown, format) = (self.progress.clone(), self.format);
        Self { deployer: self.deployer.on_event(move |event| observe(event, &shown, format, view)), view, ..self }
    }

    /// Awaits a run of this deployer's, and prints how it ended.
    pub async fn run(
        &self,
        work: impl Future<Output = Result<StackReport, StackError>>,
    ) -> anyhow::Result<StackReport> {
        let outcome = interruptible(&self.deployer, work).await;
        self.progress.finish();
        let outcome = outcome?;
        let report = outcome.as_ref().unwrap_or_else(StackError::report);
        if self.format == Format::Text && self.view.is_preview {
            let lines = |step: &StepReport| Some(self.view.report_lines(Some(&step.name), step.report()?));
            let plan = report.plan.as_ref().map(|plan| super::plan::text(plan, self.view.all));
            output::print_styled(&plan.unwrap_or_else(|| report.steps.iter().filter_map(lines).collect()))?;
        }
        print_outcome(outcome, self.format)
    }
}

/// Prints a line for each object of a step, and draws all else as progress.
pub fn observe(event: &Event, progress: &Progress, format: Format, view: View) {
    match event {
        Event::InStep { step, event, .. } if let (Event::Object(change), Format::Text) = (&**event, format) => {
            let lines = if view.is_preview { String::new() } else { view.lines(Some(step), change) };
            // If standard output has failed, printing the summary will say so.
            drop(progress.suspend(|| output::print_styled(&lines)));
        }
        _ => progress.observe(event),
    }
}

pub fn print_outcome(outcome: Result<StackReport, StackError>, format: Format) -> anyhow::Result<StackReport> {
    let report = outcome.as_ref().unwrap_or_else(StackError::report);
    match (format, &outcome) {
        (Format::Json, _) => {
            let mut value = json!(report);
            value["changed"] = report.changed().into();
            outcome.as_ref().err().into_iter().for_each(|failure| value["error"] = json!(failure.error()));
            advice::in_json(&mut value);
            output::print_json(&value)?;
        }
        (Format::Text, Err(_)) if report.steps.is_empty() => {}
        (Format::Text, _) => {
            report.steps.iter().for_each(print_notes);
            output::print_styled(&summary(report))?;
            if let Some(rollback) = &report.rollback {
                output::print_styled(&format!("\nRolling back:{}", summary(rollback)))?;
            }
        }
    }
    Ok(outcome?)
}

fn print_notes(step: &StepReport) {
    if let Some(notes) = step.report().and_then(|report| report.release.as_ref()?.notes.as_ref()) {
        output::note(&format!("\nNotes of {}:\n{}", step.name, notes.trim_matches('\n')));
    }
}

fn summary(report: &StackReport) -> String {
    let mut text = String::new();
    for image in &report.images {
        let state = match (image.missing, report.dry_run) {
            (false, _) => "present",
            (true, true) => "missing",
            (true, false) => "pushed",
        };
        let _ = writeln!(text, "{state:10} {}", image.reference);
    }
    for step in &report.steps {
        // Only the serialized form has its secrets masked.
        for (name, value) in json!(step)["report"]["outputs"].as_object().into_iter().flatten() {
            let value =
                value.as_str().filter(|text| !text.contains('\n')).map_or_else(|| value.to_string(), Into::into);
            let _ = writeln!(text, "output     [{}] {name} = {value}", step.name);
        }
    }
    if !report.steps.is_empty() {
        let row = |step: &StepReport| vec![step.name.clone(), state_name(step.state), advice::in_note(&step.message)];
        let _ = write!(text, "\n{}", output::table(&["STEP", "STATE", "RESULT"], report.steps.iter().map(row)));
    }
    let count = |is_counted: fn(&StepReport) -> bool| report.steps.iter().filter(|step| is_counted(step)).count();
    let (changed, failed) = (count(|step| step.changed), count(|step| step.error.is_some()));
    let steps = if report.steps.len() == 1 { "1 step".to_owned() } else { format!("{} steps", report.steps.len()) };
    let outcome = match (failed, changed) {
        _ if report.steps.is_empty() => "nothing to do".to_owned(),
        (0, 0) => format!("{steps}, none changed"),
        (0, _) => format!("{changed} of {steps} {}", if report.dry_run { "would change" } else { "changed" }),
        _ => format!("{failed} of {steps} failed"),
    };
    let remark = if report.dry_run { " (dry run: nothing was written)" } else { "" };
    format!("{text}stack {}: {outcome}{remark}\n", report.name)
}

pub fn state_name(state: StepState) -> String {
    match json!(state) {
        Value::String(name) => name,
        other => other.to_string(),
    }
}

pub fn status_text(status: &StackStatus) -> String {
    let StackStatus { name, namespace, started, ended, .. } = status;
    let environment = status.environment.as_ref().map(|name| format!(", environment {name}")).unwrap_or_default();
    let mut text = format!("stack {namespace}/{name}{environment}: {}\nstarted {started}", state_name(status.state));
    text.extend(ended.iter().map(|ended| format!(", ended {ended}")));
    let headings = ["STEP", "STATE", "STARTED", "ENDED", "RELEASE", "MESSAGE"];
    let _ = write!(text, "\n\n{}", output::table(&headings, status.steps.iter().map(step_row)));

    if let Some(build) = &status.build {
        text += &super::cluster::build_text(build);
    } else if let Some(cluster) = &status.cluster {
        let _ = write!(text, "\nKubernetes {}", cluster.kubernetes_version);
        let counts: Vec<_> = cluster.node_counts.iter().map(|(role, count)| format!("{count} {role}")).collect();
        let _ = match &cluster.nodes {
            None => writeln!(text),
            Some(nodes) if nodes.is_empty() => writeln!(text, ", no nodes"),
            Some(nodes) => {
                let rows = nodes.iter().map(|it| vec![it.name.clone(), or_dash(&it.address), it.roles.join(",")]);
                write!(text, ", nodes: {}\n{}", counts.join(", "), output::table(&["NODE", "ADDRESS", "ROLES"], rows))
            }
        };
    }
    text
}

fn step_row(step: &StepStatus) -> Vec<String> {
    let release = step.release.as_ref().map(|release| {
        let mut text = format!("{}/{}", release.namespace, release.name);
        text.extend(release.revision.map(|revision| format!(" r{revision}")));
        text.extend(release.source.iter().zip(&release.version).map(|(name, version)| format!(" ({name} {version})")));
        text.extend(release.context.iter().map(|context| format!(" in {context}")));
        text
    });
    let (started, ended) = (or_dash(&step.started), or_dash(&step.ended));
    vec![step.name.clone(), state_name(step.state), started, ended, or_dash(&release), advice::in_note(&step.message)]
}

fn or_dash(text: &Option<String>) -> String {
    text.as_deref().unwrap_or("-").to_owned()
}
