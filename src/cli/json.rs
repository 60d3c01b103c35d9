//! The one document that `-o json` prints, however the command ends.

use std::sync::{Mutex, PoisonError};

use deployer::stack::StackError;
use serde_json::{Value, json};

use super::signals::Interrupted;
use super::{advice, output};

/// The command's result. It is held back until the command ends, as an error that comes later has to go into it.
static RESULT: Mutex<Option<String>> = Mutex::new(None);

pub fn set_result(document: String) {
    *RESULT.lock().unwrap_or_else(PoisonError::into_inner) = Some(document);
}

fn take_result() -> Option<String> {
    RESULT.lock().unwrap_or_else(PoisonError::into_inner).take()
}

/// Prints the result of a command that has succeeded, if it has one.
pub fn print_result() -> anyhow::Result<()> {
    take_result().map_or(Ok(()), |document| output::print(&(document + "\n")))
}

/// Prints the result as far as there is one, with `error` in it.
pub fn print_failure(error: &anyhow::Error) {
    let of_stack = error.downcast_ref().map(StackError::error);
    print_error(match of_stack.or_else(|| error.chain().find_map(|cause| cause.downcast_ref())) {
        Some(of_library) => json!(of_library),
        None if error.is::<Interrupted>() => own_error("interrupted", &error.to_string()),
        None if error.root_cause().is::<std::io::Error>() => own_error("io", &format!("{error:#}")),
        None => own_error("input", &format!("{error:#}")),
    });
}

pub fn print_wrong_usage(error: &clap::Error) {
    let text = error.to_string();
    let message = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
    print_error(own_error("usage", message));
}

fn print_error(mut error: Value) {
    if !is_asked_for() {
        return;
    }
    advice::in_json(&mut error);
    let mut document: serde_json::Map<String, Value> =
        take_result().and_then(|result| serde_json::from_str(&result).ok()).unwrap_or_default();
    document.entry("error").or_insert(error);
    // The error goes to standard error too, so nothing is lost if this fails.
    let _ = output::print(&format!("{:#}\n", Value::Object(document)));
}

/// An error of the command itself, in the form of the library's.
fn own_error(kind: &str, text: &str) -> Value {
    let mut error = json!({"kind": kind, "message": text, "codes": [], "retryable": kind == "interrupted"});
    if let Some((message, hint)) = text.split_once("\nhint: ") {
        (error["message"], error["hint"]) = (message.into(), hint.into());
    }
    error
}

/// Reads the arguments as they were typed, since the failure may be that they do not parse.
fn is_asked_for() -> bool {
    let arguments = Vec::from_iter(std::env::args_os().take_while(|argument| argument != "--"));
    arguments.iter().any(|argument| matches!(argument.to_str(), Some("-ojson" | "-o=json" | "--output=json")))
        || arguments.windows(2).any(|pair| (pair[0] == "-o" || pair[0] == "--output") && pair[1] == "json")
}
