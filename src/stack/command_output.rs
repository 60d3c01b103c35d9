//! What a `run` step prints: for the log, for the report, and as an output for later steps.

use std::fs::File;
use std::os::unix::fs::FileExt;

use serde_json::Value;

use super::Step;
use super::report::Details;
use crate::error::{Error, ErrorKind, Result};
use crate::mask::{Masker, names_secret};
use crate::report::Report;
use crate::yaml::node::Node;

/// The most of a command's output that is read, and the largest standard output that can be a step's output.
const MOST_READ: u64 = 1 << 20;
/// How much of the output a report or an error has.
const END_BYTES: usize = 8 << 10;
const END_LINES: usize = 20;

const STDOUT: &str = "stdout";
const SECRET_STDOUT: &str = "secretStdout";

/// The outputs of a step that are its command's standard output.
#[derive(Default)]
pub(super) struct StdoutOutputs {
    pub names: Vec<String>,
    pub is_secret: bool,
}

impl StdoutOutputs {
    /// Reads the `outputs` of a `run` step in a file.
    pub fn read(step: &Node) -> Result<Self> {
        let mut outputs = Self::default();
        let Some(declared) = step.field("outputs") else { return Ok(outputs) };
        for (name, source) in declared.expect_map("`outputs`")? {
            let refuse = |message: String, hint: &str| Err(Error::input(message).at(source.at.clone()).with_hint(hint));
            if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c)) {
                return refuse(format!("'{name}' cannot name an output"), "use letters, digits, '_', '-' and '.'");
            } else if !matches!(source.text(), Some(STDOUT | SECRET_STDOUT)) {
                return refuse(
                    format!("the output `{name}` of a command must be `{STDOUT}` or `{SECRET_STDOUT}`"),
                    "to read a field of an object, give `outputs` to the step that installs the object",
                );
            } else if let Some(key) = ["unless", "onChange"].into_iter().find(|key| step.field(key).is_some()) {
                return refuse(
                    format!("a command with `{key}` does not always run, so it cannot have outputs"),
                    "outputs are not stored; add a step that only prints the value, and needs this one",
                );
            }
            outputs.names.push(name.clone());
            outputs.is_secret |= source.text() == Some(SECRET_STDOUT) || names_secret(name);
        }
        Ok(outputs)
    }

    /// The part of a step's report that gives `stdout` as each of these outputs.
    pub fn details(self, stdout: String, masker: &Masker) -> Details {
        let named = |text: &str| self.names.iter().map(|name| (name.clone(), text.into())).collect();
        let mut report = Report::default();
        (report.outputs, report.masked_outputs) = (named(&stdout), named(&masker.mask(&stdout)));
        let secret_outputs = self.names.into_iter().filter(|_| self.is_secret).collect();
        Details { report: Some(report), secret_outputs, ..Details::default() }
    }
}

impl Step {
    /// The file's reader has refused those that are not valid.
    pub(super) fn stdout_outputs(&self) -> StdoutOutputs {
        let declared = self.declaration().filter(|_| self.kind == super::StepKind::Run);
        declared.and_then(|node| StdoutOutputs::read(node).ok()).unwrap_or_default()
    }
}

/// What a command has printed.
#[derive(Default)]
pub(super) struct Printed {
    /// The last lines of it all, masked.
    pub end: String,
    /// Its standard output without the last line break, if that is an output.
    pub stdout: Option<Result<String>>,
}

impl Printed {
    /// `log` has both streams, unless standard output has gone to `stdout`. All of it goes to the debug log.
    pub fn read(log: &File, stdout: Option<&File>, outputs: &StdoutOutputs, step: &str, masker: &Masker) -> Self {
        let value = stdout.map(whole_text);
        let mut text = String::new();
        match (stdout, &value) {
            (Some(stdout), _) if !outputs.is_secret => text = last_lines(stdout),
            (_, Some(Ok(secret))) => masker.add_strings(SECRET_STDOUT, &Value::from(secret.as_str())),
            _ => {}
        }
        // A secret of several lines would not be found in a part of the text, so the text is cut only afterwards.
        let text = masker.mask_message(&(text + &last_lines(log)));
        text.lines().for_each(|line| tracing::debug!("[{step}] {line}"));
        let lines = Vec::from_iter(text[text.ceil_char_boundary(text.len().saturating_sub(END_BYTES))..].lines());
        Self { end: lines[lines.len().saturating_sub(END_LINES)..].join("\n"), stdout: value }
    }
}

/// The end of a file, and whether that is all of it. The file's position stays, since a daemon may still be writing.
fn read_end(file: &File) -> std::io::Result<(Vec<u8>, bool)> {
    let length = file.metadata()?.len();
    let start = length.saturating_sub(MOST_READ);
    let mut bytes = vec![0; (length - start) as usize];
    file.read_exact_at(&mut bytes, start).map(|()| (bytes, start == 0))
}

/// Whole lines, each with its line break.
fn last_lines(file: &File) -> String {
    let (bytes, is_whole) = read_end(file).unwrap_or_default();
    String::from_utf8_lossy(&bytes).lines().skip(usize::from(!is_whole)).flat_map(|line| [line, "\n"]).collect()
}

fn whole_text(file: &File) -> Result<String> {
    let unreadable = |cause| Error::new(ErrorKind::Io, "cannot read its standard output").because(cause);
    let (bytes, true) = read_end(file).map_err(unreadable)? else {
        return Err(Error::new(ErrorKind::Limit, "the command printed more than the 1 MiB that an output can hold"));
    };
    let text = String::from_utf8(bytes).map_err(|_| {
        Error::new(
            ErrorKind::Program,
            "the command printed something that is not UTF-8 text, so it cannot be an output",
        )
        .with_hint("have the command print it in base64")
    })?;
    Ok(text.trim_end_matches(['\r', '\n']).to_owned())
}
