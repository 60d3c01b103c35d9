//! One render: the templates, the host and the budget.

use super::limits::{self, Budget};
use super::{CallError, CallResult, Templates, Value};
use crate::error::Result;

/// What reading a key that a map lacks does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MissingKey {
    /// It gives the zero value, as in Helm.
    Zero,
    /// It is an error.
    Error,
}

/// The world outside the templates, for functions and objects that need it.
pub(crate) trait Host {
    /// Answers a question. The host's own functions choose the questions and their arguments.
    fn ask(&self, question: &str, args: &[Value]) -> CallResult;
}

/// Runs templates. All that one context runs shares one budget.
pub(crate) struct Context<'a> {
    templates: &'a Templates,
    host: Option<&'a dyn Host>,
    missing_key: MissingKey,
    budget: Budget,
}

impl<'a> Context<'a> {
    pub(crate) fn new(templates: &'a Templates, missing_key: MissingKey) -> Self {
        Self { templates, host: None, missing_key, budget: Budget::start() }
    }

    pub(crate) fn with_host(mut self, host: &'a dyn Host) -> Self {
        self.host = Some(host);
        self
    }

    /// Runs the template `name`. Missing values print as `<no value>`.
    pub(crate) fn execute(&mut self, name: &str, data: &Value) -> Result<String> {
        Ok(self.include(name, data)?.as_str().unwrap_or_default().to_owned())
    }

    /// Runs the template `name` from inside a function, giving a string.
    pub(crate) fn include(&mut self, _name: &str, _data: &Value) -> CallResult {
        Err(CallError::new("the evaluator is not built yet"))
    }

    /// Runs `text` as a template from inside a function, giving a string without `<no value>`. It sees all other
    /// templates, and what it defines lasts only while it runs.
    pub(crate) fn tpl(&mut self, text: &super::Str, data: &Value) -> CallResult {
        self.include(text, data)
    }

    /// Asks the host.
    pub(crate) fn ask(&self, question: &str, args: &[Value]) -> CallResult {
        self.host.ok_or_else(|| CallError::new(format!("{question} is not available here")))?.ask(question, args)
    }

    /// Counts slow work before it is done, at about 25 ns a step. Values that a function makes count themselves.
    pub(crate) fn charge(&self, steps: usize) -> CallResult<()> {
        limits::spend(steps);
        self.budget.check(0)
    }

    /// Fails unless there is room for a string of this many bytes.
    pub(crate) fn reserve_text(&self, bytes: usize) -> CallResult<()> {
        limits::check_text(bytes)?;
        self.budget.check(bytes)
    }

    /// Fails unless there is room for a list or map of this many items.
    pub(crate) fn reserve_items(&self, items: usize) -> CallResult<()> {
        self.budget.check(items.saturating_mul(size_of::<Value>()))
    }
}
