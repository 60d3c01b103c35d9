//! Keeps track of what is under way, and puts it into words.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anstyle::{AnsiColor, Style};
use deployer::{Event, StepState};

use super::screen::Size;
use crate::cli::advice;
use crate::cli::output::{cluster_line, one_line};

const GOOD: Style = AnsiColor::Green.on_default();
const BAD: Style = AnsiColor::Red.on_default().bold();
const NOTABLE: Style = AnsiColor::Yellow.on_default().bold();
const BUSY: Style = AnsiColor::Cyan.on_default();
const FAINT: Style = Style::new().dimmed();
const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
/// On a terminal, what ends sooner than this leaves no line behind.
const MEMORABLE: Duration = Duration::from_secs(1);
/// A log is told of the start of a transfer from this size up.
const LARGE_TRANSFER: u64 = 8 << 20;
/// The most rows for a detail that does not fit beside its subject.
const DETAIL_ROWS: usize = 3;

pub struct Board {
    is_live: bool,
    /// In the order shown: each step is followed by what is under way within it.
    activities: Vec<Activity>,
    last_delay: String,
    /// The further contexts that have been named.
    contexts: BTreeSet<String>,
}

struct Activity {
    step: Option<String>,
    /// Absent for the line of the step itself.
    subject: Option<String>,
    detail: String,
    /// Absent for a step that has not started.
    since: Option<Instant>,
}

impl Board {
    pub fn new(is_live: bool) -> Self {
        Self { is_live, activities: Vec::new(), last_delay: String::new(), contexts: BTreeSet::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.activities.is_empty()
    }

    pub fn clear(&mut self) {
        self.activities.clear();
    }

    /// Takes note of an event, and returns the line that it leaves for good, if any.
    pub fn record(&mut self, step: Option<&str>, event: &Event) -> Option<String> {
        let (style, label, text) = match event {
            Event::InStep { step, event, .. } => return self.record(Some(step), event),
            Event::Step { step, state, message, .. } => return self.record_step(step, *state, message),
            Event::OtherCluster { context, server, .. } => {
                return self.contexts.insert(context.clone()).then(|| cluster_line(server, Some(context)));
            }
            Event::Warning(message) => (NOTABLE, "warning:", advice::in_note(message)),
            Event::Delayed(why) if *why != self.last_delay => {
                self.last_delay.clone_from(why);
                (NOTABLE, "delayed   ", why.clone())
            }
            Event::Hook(hook) => (BUSY, "hook      ", format!("{} ({})", hook.object, hook.event)),
            Event::Output { source, text, .. } => {
                (BUSY, "output    ", format!("{source}:\n  {}", text.replace('\n', "\n  ")))
            }
            Event::Waiting { object, reason, .. } => {
                self.update(step, Some(&object.to_string()), reason);
                (!self.is_live).then(|| (BUSY, "waiting   ", format!("{object}: {}", one_line(reason))))?
            }
            Event::Ready(object) => (GOOD, "ready     ", self.end(step, &object.to_string())?),
            Event::Gone(object) => (GOOD, "gone      ", self.end(step, &object.to_string())?),
            Event::Transfer { name, done, total, .. } if *total == Some(*done) => {
                let ended = self.end(step, name).filter(|_| *done > 0)?;
                (GOOD, "copied    ", format!("{ended}, {}", bytes(*done)))
            }
            Event::Transfer { name, done, total, .. } => {
                let of_total = total.map(|total| format!(" of {}", bytes(total))).unwrap_or_default();
                let is_new = self.update(step, Some(name), &(bytes(*done) + &of_total));
                let large = total.filter(|total| is_new && !self.is_live && *total >= LARGE_TRANSFER)?;
                (BUSY, "copying   ", format!("{name}, {}", bytes(large)))
            }
            _ => return None,
        };
        let step = step.map(|step| format!("[{step}] ")).unwrap_or_default();
        Some(format!("{style}{label}{style:#} {step}{text}"))
    }

    fn record_step(&mut self, step: &str, state: StepState, message: &str) -> Option<String> {
        let (style, label) = match state {
            StepState::Pending => {
                self.update(Some(step), None, message);
                self.find(Some(step), None)?.since = None;
                return None;
            }
            StepState::Running => {
                self.update(Some(step), None, message);
                (!self.is_live).then_some((BUSY, "running"))?
            }
            StepState::Succeeded => (GOOD, "succeeded"),
            StepState::Removed => (GOOD, "removed"),
            StepState::Failed => (BAD, "failed"),
            StepState::Skipped => (NOTABLE, "skipped"),
            StepState::Orphaned => (NOTABLE, "orphaned"),
            StepState::Deferred => (FAINT, "deferred"),
            StepState::Disabled => (FAINT, "disabled"),
            _ => (FAINT, "ended"),
        };
        let mut line = format!("{style}{label:10}{style:#} [{step}]");
        // A step's error is printed in full at the end.
        if let Some(summary) = message.lines().next() {
            line = format!("{line} {}", one_line(&advice::in_note(summary)));
        }
        if state != StepState::Running {
            let since = self.find(Some(step), None).and_then(|activity| activity.since);
            self.activities.retain(|activity| activity.step.as_deref() != Some(step));
            line.extend(since.map(|since| format!(" {FAINT}({}){FAINT:#}", span(since.elapsed()))));
        }
        Some(line)
    }

    fn position(&self, step: Option<&str>, subject: Option<&str>) -> Option<usize> {
        self.activities.iter().position(|it| it.step.as_deref() == step && it.subject.as_deref() == subject)
    }

    fn find(&mut self, step: Option<&str>, subject: Option<&str>) -> Option<&mut Activity> {
        self.position(step, subject).map(|position| &mut self.activities[position])
    }

    /// Returns whether the activity is new.
    fn update(&mut self, step: Option<&str>, subject: Option<&str>, detail: &str) -> bool {
        let detail = one_line(detail);
        if let Some(activity) = self.find(step, subject) {
            activity.detail = detail;
            activity.since.get_or_insert_with(Instant::now);
            return false;
        }
        let last_of_step = self.activities.iter().rposition(|activity| activity.step.as_deref() == step);
        let (step, subject) = (step.map(Into::into), subject.map(Into::into));
        let activity = Activity { step, subject, detail, since: Some(Instant::now()) };
        self.activities.insert(last_of_step.map_or(self.activities.len(), |last| last + 1), activity);
        true
    }

    /// Ends an activity. Returns its subject and how long it took, unless that is not worth a line.
    fn end(&mut self, step: Option<&str>, subject: &str) -> Option<String> {
        let position = self.position(step, Some(subject))?;
        let took = self.activities.remove(position).since?.elapsed();
        (!self.is_live || (step.is_none() && took >= MEMORABLE)).then(|| format!("{subject} after {}", span(took)))
    }

    /// What is under way, in fewer rows than the terminal has.
    pub fn live_lines(&self, size: Size, frame: usize) -> Vec<String> {
        let room = size.rows.saturating_sub(2).max(1);
        // Writing in the last column makes some terminals wrap.
        let width = size.columns.saturating_sub(1);
        let spinner = SPINNER[frame % SPINNER.len()];
        let draw = |activity: &Activity, wraps| activity.lines(spinner, width, wraps);

        let lines: Vec<_> = self.activities.iter().flat_map(|activity| draw(activity, true)).collect();
        if lines.len() <= room {
            return lines;
        }
        let shown = if self.activities.len() <= room { room } else { room - 1 };
        let (started, queued): (Vec<_>, Vec<_>) = self.activities.iter().partition(|activity| activity.since.is_some());
        let mut lines: Vec<_> = started.iter().chain(&queued).take(shown).flat_map(|it| draw(it, false)).collect();
        if let hidden @ 1.. = self.activities.len().saturating_sub(shown) {
            lines.push(format!("{FAINT}  and {hidden} more{FAINT:#}"));
        }
        lines
    }
}

impl Activity {
    fn lines(&self, spinner: char, width: usize, wraps: bool) -> Vec<String> {
        let indent = if self.step.is_some() && self.subject.is_some() { "  " } else { "" };
        let name = self.subject.as_deref().or(self.step.as_deref()).unwrap_or_default();
        let Some(since) = self.since else {
            return vec![format!("{FAINT}{}{FAINT:#}", clip(&format!("·        {name}  {}", self.detail), width))];
        };
        let clock = format!("{:>6}", span(Duration::from_secs(since.elapsed().as_secs())));
        let head = format!("{BUSY}{spinner}{BUSY:#} {FAINT}{clock}{FAINT:#} {indent}");
        let margin = 3 + clock.len() + indent.len();
        let room = width.saturating_sub(margin);
        let text = format!("{name}  {}", self.detail);
        if !wraps || text.chars().count() <= room {
            return vec![head + &clip(&text, room)];
        }
        let details = wrap(&self.detail, room.saturating_sub(2)).into_iter();
        [head + &clip(name, room)].into_iter().chain(details.map(|row| format!("{:margin$}  {row}", ""))).collect()
    }
}

/// Breaks `text` between words into at most [`DETAIL_ROWS`] rows.
fn wrap(text: &str, width: usize) -> Vec<String> {
    let mut rows: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        let is_last = rows.len() == DETAIL_ROWS;
        match rows.last_mut() {
            Some(row) if is_last || row.chars().count() + word.chars().count() < width => row.extend([" ", word]),
            _ => rows.push(word.to_owned()),
        }
    }
    rows.iter().map(|row| clip(row, width)).collect()
}

fn clip(text: &str, width: usize) -> String {
    if text.chars().count() <= width {
        return text.to_owned();
    }
    text.chars().take(width.saturating_sub(1)).chain(['…']).collect()
}

fn span(duration: Duration) -> String {
    match duration.as_secs() {
        0..10 if duration.subsec_millis() > 0 => format!("{:.1}s", duration.as_secs_f64()),
        seconds @ 0..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

pub fn bytes(count: u64) -> String {
    let units = [(30, "GiB"), (20, "MiB"), (10, "KiB")];
    match units.into_iter().find(|(bits, _)| count >> bits > 0) {
        Some((bits, unit)) => format!("{:.1} {unit}", count as f64 / f64::from(1 << bits)),
        None => format!("{count} B"),
    }
}
