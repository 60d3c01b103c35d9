//! Writing to the terminal: results, errors and their colours.

use std::io::{self, Write};
use std::process::ExitCode;

use anstyle::{AnsiColor, Style};

pub const ERROR: Style = AnsiColor::Red.on_default().bold();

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

pub fn print_json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    print(&(serde_json::to_string_pretty(value)? + "\n"))
}

fn write_all(mut out: impl Write, text: &str) -> anyhow::Result<()> {
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        // The reader has all it wanted, as with `| head`.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.map_err(|error| anyhow::anyhow!("cannot write to standard output: {error}")),
    }
}

pub fn fail(error: &anyhow::Error) -> ExitCode {
    // With standard error gone, the exit code is all that is left to say it.
    let _ = writeln!(anstream::stderr(), "{ERROR}error:{ERROR:#} {error:#}");
    ExitCode::FAILURE
}
