//! Shows a run: a line for each object as it is dealt with, and then the total.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use deployer::{Action, Change, Deployer, Error, Event, OutputField, ReleaseAction, ReleaseChange, Report};
use serde_json::{Value, json};

use super::advice;
use super::connection::ConnectionArgs;
use super::output::{self, Format};
use super::progress::Progress;
use super::signals::interruptible;

const ADDED: Style = AnsiColor::Green.on_default();
const CHANGED: Style = AnsiColor::Yellow.on_default();
const REMOVED: Style = AnsiColor::Red.on_default();
const NOTED: Style = AnsiColor::Cyan.on_default();
const FAINT: Style = Style::new().dimmed();

/// How the objects of a run are listed.
#[derive(Clone, Copy, Default)]
pub struct View {
    /// A preview is printed at its end, so that its summary comes first and its lines keep their order.
    pub is_preview: bool,
    pub all: bool,
}

impl View {
    /// The lines of a preview or a stack, which leave out what is unchanged and the body of what is new.
    pub fn lines(self, step: Option<&str>, change: &Change) -> String {
        let shown = if self.all { Some(change.clone()) } else { change.abridged() };
        shown.map(|change| change_lines(step, &change)).unwrap_or_default()
    }

    pub fn report_lines(self, step: Option<&str>, report: &Report) -> String {
        report.objects.iter().map(|change| self.lines(step, change)).collect()
    }
}

/// A deployer whose runs are shown to the user.
pub struct Shown {
    pub deployer: Deployer,
    progress: Progress,
    format: Format,
    view: View,
}

impl Shown {
    pub async fn connect(connection: &ConnectionArgs, format: Format, view: View) -> anyhow::Result<Self> {
        let progress = Progress::new();
        let observer = progress.clone();
        let deployer = connection.connect().await?.on_event(move |event| match event {
            // If standard output has failed, printing the total will say so.
            Event::Object(change) if format == Format::Text && !view.is_preview => {
                drop(observer.suspend(|| output::print_styled(&change_lines(None, change))));
            }
            _ => observer.observe(event),
        });
        if !view.is_preview {
            output::announce(&deployer);
        }
        Ok(Self { deployer, progress, format, view })
    }

    /// Awaits a run of this deployer's, and prints how it ended. `outputs` says which outputs are secret.
    pub async fn run(
        &self,
        work: impl Future<Output = deployer::Result<Report>>,
        outputs: &[OutputField],
    ) -> anyhow::Result<Report> {
        let report = self.outcome(work, outputs).await?;
        if self.format == Format::Text {
            if let Some(notes) = report.release.as_ref().and_then(|release| release.notes.as_ref()) {
                output::note(&format!("\n{}\n", notes.trim_matches('\n')));
            }
            output::print_styled(&ending(&report))?;
        }
        Ok(report)
    }

    /// As [`run`](Self::run), leaving the last lines of the text form to the caller.
    pub async fn outcome(
        &self,
        work: impl Future<Output = deployer::Result<Report>>,
        outputs: &[OutputField],
    ) -> anyhow::Result<Report> {
        let outcome = interruptible(&self.deployer, work).await;
        self.progress.finish();
        let (mut report, error) = match outcome? {
            Ok(report) => (report, None),
            Err(error) => (error.report().cloned().unwrap_or_default(), Some(error)),
        };
        report.outputs = report.masked_outputs.clone();
        for output in outputs.iter().filter(|output| output.is_secret()) {
            report.outputs.entry(output.name().into()).and_modify(|value| *value = "***".into());
        }
        if self.format == Format::Json {
            output::print_json(&as_json(&report, error.as_ref())?)?;
        } else if self.view.is_preview {
            let plan = report.plan.as_ref().map(|plan| super::plan::text(plan, self.view.all));
            output::print_styled(&plan.unwrap_or_else(|| self.view.report_lines(None, &report)))?;
        }
        error.map_or(Ok(report), |error| Err(error.into()))
    }
}

fn as_json(report: &Report, error: Option<&Error>) -> serde_json::Result<Value> {
    let mut value = serde_json::to_value(report)?;
    value["changed"] = report.changed().into();
    if let Some(error) = error {
        value["error"] = json!(error);
        advice::in_json(&mut value["error"]);
    }
    Ok(value)
}

/// An object's line, and its diff if it has one.
pub fn change_lines(step: Option<&str>, change: &Change) -> String {
    let style = match change.action {
        Action::Created => ADDED,
        Action::Configured | Action::Moved => CHANGED,
        Action::Deleted => REMOVED,
        Action::Kept => NOTED,
        _ => FAINT,
    };
    let step = step.map(|step| format!("[{step}] ")).unwrap_or_default();
    let mut text = format!("{style}{:10}{style:#} {step}{}", change.action, change.object);
    let taken = Some(&change.taken_from).filter(|managers| !managers.is_empty());
    let taken = taken.map(|managers| format!("took fields from {}", managers.join(" and ")));
    for remark in change.reason.as_deref().map(advice::in_note).into_iter().chain(taken) {
        let _ = write!(text, " {FAINT}({remark}){FAINT:#}");
    }
    text.push('\n');
    for line in change.diff.iter().flat_map(|diff| diff.lines()) {
        let style = match line.chars().next() {
            Some('+') => ADDED,
            Some('-') => REMOVED,
            Some('@') => NOTED,
            _ => Style::new(),
        };
        let _ = writeln!(text, "{style}{line}{style:#}");
    }
    text
}

fn ending(report: &Report) -> String {
    let mut text = String::new();
    for (name, value) in &report.outputs {
        let value = value.as_str().filter(|text| !text.contains('\n')).map_or_else(|| value.to_string(), str::to_owned);
        let _ = writeln!(text, "{NOTED}output    {NOTED:#} {name} = {value}");
    }
    let release = report.release.as_ref().map(|release| release_line(release, report.dry_run));
    let parts: Vec<String> = release.into_iter().chain(total(report)).collect();
    let summary = if parts.is_empty() { "nothing to do".into() } else { parts.join(": ") };
    format!("{text}{summary}{}\n", if report.dry_run { " (dry run: nothing was written)" } else { "" })
}

/// As in `2 created, 5 unchanged`. None if there were no objects.
pub fn total(report: &Report) -> Option<String> {
    let actions =
        [Action::Created, Action::Configured, Action::Unchanged, Action::Deleted, Action::Kept, Action::Moved];
    let counts = actions.into_iter().map(|action| (report.count(action), action)).filter(|(count, _)| *count > 0);
    Some(counts.map(|(count, action)| format!("{count} {action}")).collect::<Vec<_>>().join(", "))
        .filter(|total| !total.is_empty())
}

fn release_line(release: &ReleaseChange, dry_run: bool) -> String {
    let ReleaseChange { name, namespace, revision, action, .. } = release;
    let is = if dry_run { "would be " } else { "" };
    let outcome = match action {
        ReleaseAction::Installed => format!("{is}installed as revision {revision}"),
        ReleaseAction::Upgraded => format!("{is}upgraded to revision {revision}"),
        ReleaseAction::RolledBack => format!("{is}rolled back as revision {revision}"),
        ReleaseAction::Removed => format!("{is}removed"),
        _ if *revision == 0 => "is not installed".into(),
        _ => format!("stays at revision {revision}"),
    };
    format!("release {namespace}/{name} {outcome}")
}
