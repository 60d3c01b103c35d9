//! Shows a stack's run.

use std::fmt::Write;

use deployer::stack::{StackError, StackReport, StepReport};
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

    /// Says which cluster a run that writes is for, and awaits it.
    pub async fn outcome<T>(&self, work: impl Future<Output = T>) -> anyhow::Result<T> {
        if !self.view.is_preview {
            self.progress.suspend(|| output::announce(&self.deployer));
        }
        let outcome = interruptible(&self.deployer, work).await;
        self.progress.finish();
        outcome
    }

    /// Awaits a run of this deployer's, and prints how it ended.
    pub async fn run(
        &self,
        work: impl Future<Output = Result<StackReport, StackError>>,
    ) -> anyhow::Result<StackReport> {
        let outcome = self.outcome(work).await?;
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
        Event::OtherCluster { .. } if view.is_preview => {}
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
    text += &step_table(report);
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

/// A blank line and a row for each step, unless there are none.
pub fn step_table(report: &StackReport) -> String {
    if report.steps.is_empty() {
        return String::new();
    }
    let row = |step: &StepReport| {
        let failed = step.report().and_then(|report| report.failed_revision);
        let revision = failed.map(|revision| format!("revision {revision}: ")).unwrap_or_default();
        vec![step.name.clone(), state_name(step.state), revision + &advice::in_note(&step.message)]
    };
    format!("\n{}", output::table(&["STEP", "STATE", "RESULT"], report.steps.iter().map(row)))
}

pub fn state_name(state: StepState) -> String {
    match json!(state) {
        Value::String(name) => name,
        other => other.to_string(),
    }
}
