//! `deployer history` and `deployer diff`.

use std::process::ExitCode;

use deployer::{Revision, RevisionDiff};

use super::connection::ConnectionArgs;
use super::inspect::{FACTS, connect, facts};
use super::output::{self, Format, HEADING};
use super::release::NamedArgs;
use super::report::change_lines;

/// The most names of one sort in a row of the history.
const MOST_NAMED: usize = 3;

#[derive(clap::Args)]
pub struct DiffArgs {
    #[command(flatten)]
    release: NamedArgs,
    /// The revision on the old side [default: the one before the newest]
    from: Option<u32>,
    /// The revision on the new side [default: the newest]
    to: Option<u32>,
}

pub async fn history(args: NamedArgs, connection: &ConnectionArgs) -> anyhow::Result<ExitCode> {
    let revisions = connect(connection).await?.history(args.release()).await?;
    match args.run.output {
        Format::Json => output::print_json(&revisions)?,
        Format::Text => {
            let row = |it: &Revision| [facts(it), vec![changes(it), it.description.clone()]].concat();
            let headings = [&FACTS[..], &["CHANGES", "DESCRIPTION"]].concat();
            output::print_styled(&output::table(&headings, revisions.iter().map(row)))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// The inputs that a revision changed. Only if none explains the revision are its objects named.
fn changes(revision: &Revision) -> String {
    let Some(changes) = &revision.changes else { return "-".into() };
    let chart =
        changes.former_chart_version.as_ref().map(|former| format!("chart {former} → {}", revision.chart_version));
    let inputs = [chart, some_of("values", &changes.values), some_of("patches", &changes.patches)];
    match Vec::from_iter(inputs.into_iter().flatten()).as_slice() {
        [] => some_of("objects", &changes.objects).unwrap_or_else(|| "none".into()),
        inputs => inputs.join("; "),
    }
}

fn some_of(sort: &str, names: &[impl ToString]) -> Option<String> {
    let named = Vec::from_iter(names.iter().take(MOST_NAMED).map(ToString::to_string)).join(", ");
    match names.len() {
        0 => None,
        1..=MOST_NAMED => Some(format!("{sort} {named}")),
        count => Some(format!("{sort} {named} and {} more", count - MOST_NAMED)),
    }
}

pub async fn diff(args: DiffArgs, connection: &ConnectionArgs) -> anyhow::Result<ExitCode> {
    let diff = connect(connection).await?.diff(args.release.release(), args.from, args.to).await?;
    match args.release.run.output {
        Format::Json => output::print_json(&diff)?,
        Format::Text => output::print_styled(&diff_text(&diff))?,
    }
    Ok(ExitCode::SUCCESS)
}

fn diff_text(RevisionDiff { from, to, values, objects, .. }: &RevisionDiff) -> String {
    let mut text = String::new();
    for (label, side) in [("From:", from), ("To:", to)] {
        let Revision { revision, chart, chart_version, updated, description, .. } = side;
        let (updated, description) = (output::time(updated), output::one_line(description));
        text += &format!(
            "{HEADING}{label:5}{HEADING:#} revision {revision}, {chart}-{chart_version}, {updated}: {description}\n"
        );
    }
    if !values.is_empty() {
        text += &format!("{HEADING}Values:{HEADING:#}\n");
        text.extend(values.iter().map(|value| format!("  {value}\n")));
    }
    text.push('\n');
    text.extend(objects.iter().map(|change| change_lines(None, change)));
    if objects.is_empty() { text + "no object differs\n" } else { text }
}
