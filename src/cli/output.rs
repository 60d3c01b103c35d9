//! Writing to the terminal: results, errors and their colours.

use std::io::{self, Write};
use std::process::ExitCode;

use anstyle::{AnsiColor, Style};

use super::advice;
use super::signals::{Interrupted, killed_by};

pub const ERROR: Style = AnsiColor::Red.on_default().bold();
pub const HEADING: Style = Style::new().bold();
pub const BAD: Style = AnsiColor::Red.on_default();
const WARNING: Style = AnsiColor::Yellow.on_default();

/// The value of `-o`.
#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

/// Writes data to standard output exactly as it is.
pub fn print(text: &str) -> anyhow::Result<()> {
    write_all(io::stdout().lock(), text)
}

/// Writes text to standard output, with its colours only where they are wanted.
pub fn print_styled(text: &str) -> anyhow::Result<()> {
    write_all(anstream::stdout().lock(), text)
}

/// Gives the command's result for `-o json`. It is printed when the command ends.
pub fn print_json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    super::json::set_result(serde_json::to_string_pretty(value)?);
    Ok(())
}

fn write_all(mut out: impl Write, text: &str) -> anyhow::Result<()> {
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        // The reader has all it wanted, as with `| head`.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.map_err(|error| anyhow::anyhow!("cannot write to standard output: {error}")),
    }
}

/// Writes a line for people to standard error. With that gone, the exit code is all that is left to say anything.
pub fn note(text: &str) {
    let _ = writeln!(anstream::stderr(), "{text}");
}

pub fn warn(message: &str) {
    note(&format!("{WARNING}warning:{WARNING:#} {message}"));
}

pub fn fail(error: &anyhow::Error) -> ExitCode {
    // The library's errors have the words of their sources in their messages.
    let is_ours = |cause: &(dyn std::error::Error + 'static)| {
        cause.is::<deployer::Error>() || cause.is::<deployer::stack::StackError>()
    };
    let shown = error.chain().position(is_ours).map_or(usize::MAX, |last| last + 1);
    let causes = Vec::from_iter(error.chain().take(shown).map(ToString::to_string));
    note(&format!("{ERROR}error:{ERROR:#} {}", advice::in_error(causes.join(": "), error)));
    error.downcast_ref().map_or(ExitCode::FAILURE, |Interrupted(signal)| killed_by(signal.as_raw()))
}

/// A time in RFC 3339 form, as people read it.
pub fn time(text: &str) -> String {
    text.parse::<jiff::Timestamp>().map_or_else(|_| text.to_owned(), |time| time.strftime("%F %T UTC").to_string())
}

/// A controller's message may hold line breaks, or anything else.
pub fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_control() || c == ' ').filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ")
}

/// The line with which a run that writes says where it does so.
pub fn cluster_line(server: &str, context: Option<&str>) -> String {
    let context = context.map_or_else(|| "no context".to_owned(), |name| format!("context {HEADING}{name}{HEADING:#}"));
    format!("{HEADING}cluster   {HEADING:#} {server}, {context}")
}

pub fn announce(deployer: &deployer::Deployer) {
    note(&cluster_line(&deployer.server().unwrap_or_default(), deployer.context()));
}

/// Lines up `rows` under `headings`.
pub fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let headings = headings.iter().map(ToString::to_string).collect();
    let rows: Vec<Vec<String>> = std::iter::once(headings).chain(rows).collect();
    let width = |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max();
    let widths: Vec<usize> = (0..).map_while(width).collect();
    let line = |(number, row): (usize, &Vec<String>)| {
        let cells: String = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}   ")).collect();
        let style = if number == 0 { HEADING } else { Style::new() };
        format!("{style}{}{style:#}\n", cells.replace('\n', " ").trim_end())
    };
    rows.iter().enumerate().map(line).collect()
}
