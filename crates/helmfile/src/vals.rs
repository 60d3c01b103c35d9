//! Values such as `ref+vault://…`, which the user's `vals` looks up.

use std::cell::RefCell;
use std::collections::HashMap;

use deployer_core::error::{Error, ErrorKind, Result};
use serde_json::{Value, json};

use crate::{Command, Host, Purpose};

/// What `vals` has answered for each string, so that none is looked up twice.
#[derive(Default)]
pub struct Vals(RefCell<HashMap<String, Value>>);

/// The schemes of the references in `text`.
fn schemes(text: &str) -> impl Iterator<Item = &str> {
    let is_scheme = |word: &&str| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric());
    text.split("ref+").skip(1).filter_map(|rest| Some(rest.split_once("://")?.0)).filter(is_scheme)
}

pub fn has_reference(text: &str) -> bool {
    schemes(text).next().is_some()
}

impl Vals {
    /// Replaces the references in and below `value`. Their paths are relative to `folder`.
    pub fn expand(&self, host: &dyn Host, folder: &str, value: &mut Value) -> Result<()> {
        let key = |text: &str| format!("{folder}\0{text}");
        let mut found = Vec::new();
        references(value, &mut found);
        let texts = found.iter().filter_map(|reference| reference.as_str());
        let unknown: Vec<_> = texts.filter(|text| !self.0.borrow().contains_key(&key(text))).collect();
        if !unknown.is_empty() {
            let answers = look_up(host, folder, &unknown)?;
            self.0.borrow_mut().extend(unknown.into_iter().map(key).zip(answers));
        }
        for reference in found {
            *reference = self.0.borrow().get(&key(reference.as_str().unwrap_or_default())).cloned().unwrap_or_default();
        }
        Ok(())
    }
}

fn references<'a>(value: &'a mut Value, found: &mut Vec<&'a mut Value>) {
    if value.as_str().is_some_and(has_reference) {
        return found.push(value);
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| references(item, found)),
        Value::Object(entries) => entries.values_mut().for_each(|entry| references(entry, found)),
        _ => {}
    }
}

/// Only the strings with references are handed to `vals`, all at once.
fn look_up(host: &dyn Host, folder: &str, texts: &[&str]) -> Result<Vec<Value>> {
    let runs_commands = texts.iter().flat_map(|text| schemes(text)).any(|scheme| scheme == "exec");
    let purpose = if runs_commands { Purpose::Exec } else { Purpose::Lookup };
    let arguments = ["eval", "-f", "-", "-o", "json"].map(str::to_owned).into();
    let command = Command { program: "vals".to_owned(), arguments, variables: Vec::new(), folder: folder.to_owned() };
    let input: serde_json::Map<_, _> =
        texts.iter().enumerate().map(|(n, text)| (format!("v{n}"), json!(text))).collect();
    let output = host.run(&command, Value::Object(input).to_string().as_bytes(), purpose);
    let output = output.map_err(|error| error.context("cannot look up a `ref+` value"))?;

    let unreadable = || Error::new(ErrorKind::Program, "`vals eval` did not print the values that it was asked for");
    let output: Value =
        deployer_core::yaml::first_document(&String::from_utf8_lossy(&output), "vals")?.unwrap_or_default();
    host.hide(&output);
    (0..texts.len()).map(|n| output.get(format!("v{n}")).cloned().ok_or_else(unreadable)).collect()
}
