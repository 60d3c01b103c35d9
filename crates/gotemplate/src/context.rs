//! One render: the templates, the host and the budget.

use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;

use super::eval::{Piece, Slot};
use super::limits::{self, Budget, MAX_INCLUDE_DEPTH};
use super::templates::{Origin, Template, Unit};
use super::value::Cycles;
use super::{CallError, CallResult, Interceptor, Map, Str, Templates, Value};
use deployer_core::error::{Result, nearest};

pub(super) const NO_VALUE: &str = "<no value>";
/// The cache of texts parsed for `tpl` is emptied when their sources add up to this.
const MAX_CACHED_BYTES: usize = 2 << 20;

/// What reading a key that a map lacks does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MissingKey {
    /// It gives the zero value, as in Helm.
    Zero,
    /// It is an error.
    Error,
}

/// The world outside the templates, for functions and objects that need it.
pub trait Host {
    /// Answers a question. The host's own functions choose the questions and their arguments.
    fn ask(&self, question: &str, args: &[Value]) -> CallResult;
}

/// Runs templates. All that one context runs shares one budget.
pub struct Context<'a> {
    templates: &'a Templates,
    host: Option<&'a dyn Host>,
    pub(super) interceptor: Option<&'a dyn Interceptor>,
    pub(super) missing_key: MissingKey,
    _budget: Budget,
    /// The output of all running templates, the innermost last.
    pub(super) output: String,
    /// The size of the output that `execute` has given away.
    pub(super) finished_bytes: usize,
    /// The variables of all running templates, the innermost last.
    pub(super) variables: Vec<Slot>,
    pub(super) depth: usize,
    /// What the texts of running `tpl` calls define.
    local_templates: HashMap<Arc<str>, Rc<Template>>,
    parsed_texts: HashMap<Str, Rc<Unit>>,
    parsed_bytes: usize,
    cycles: Cycles,
    /// The plain text that the outermost template has written, if its caller wants to know.
    pub(super) pieces: Option<Vec<Piece>>,
    keeps_no_value: bool,
}

impl<'a> Context<'a> {
    pub fn new(templates: &'a Templates, missing_key: MissingKey) -> Self {
        Self {
            templates,
            host: None,
            interceptor: None,
            missing_key,
            _budget: Budget::start(),
            output: String::new(),
            finished_bytes: 0,
            variables: Vec::new(),
            depth: 0,
            local_templates: HashMap::default(),
            parsed_texts: HashMap::default(),
            parsed_bytes: 0,
            cycles: Cycles::default(),
            pieces: None,
            keeps_no_value: false,
        }
    }

    pub fn with_host(mut self, host: &'a dyn Host) -> Self {
        self.host = Some(host);
        self
    }

    /// Makes [`tpl`](Self::tpl) leave `<no value>` in its result, as Go does. Helm takes it out.
    pub fn keeping_no_value(mut self) -> Self {
        self.keeps_no_value = true;
        self
    }

    pub(super) fn source_of(&self, name: &str) -> Option<&str> {
        Some(&self.templates.get(name)?.unit.tree.source)
    }

    pub fn with_interceptor(mut self, interceptor: Option<&'a dyn Interceptor>) -> Self {
        self.interceptor = interceptor.inspect(|interceptor| interceptor.start());
        self
    }

    /// Runs the template `name`. Missing values print as `<no value>`.
    pub fn execute(&mut self, name: &str, data: &Value) -> Result<String> {
        let text = self.capture(|context| context.run_named(name, data), str::to_owned)?;
        self.finished_bytes += text.len();
        Ok(text)
    }

    /// Runs the template `name` from inside a function, giving a string.
    pub fn include(&mut self, name: &str, data: &Value) -> CallResult {
        self.with_template(name, |context, template| {
            let open = template.open_includes.get();
            if open > MAX_INCLUDE_DEPTH {
                return Err(CallError::limit(format_args!(
                    "{name:?} includes itself more than {MAX_INCLUDE_DEPTH} times"
                )));
            }
            template.open_includes.set(open + 1);
            let text = context.capture(|context| context.run(template, data), |text| text.into());
            template.open_includes.set(open);
            text
        })
    }

    /// Runs `text` as a template from inside a function, giving a string without `<no value>`. It sees all other
    /// templates, and what it defines lasts only while it runs.
    pub fn tpl(&mut self, text: &Str, data: &Value) -> CallResult {
        let keep: fn(&str) -> Value = if self.keeps_no_value { |text| text.into() } else { without_no_value };
        if !text.contains("{{") {
            return Ok(if text.contains(NO_VALUE) { keep(text) } else { text.clone().into() });
        }
        let (unit, origin) = (self.parse_text(text)?, Origin::Text(text.clone()));
        let tree = &unit.tree;
        let mut replaced = Vec::new();
        for (name, body) in &tree.definitions {
            if !body.is_blank || (!self.local_templates.contains_key(name) && self.templates.get(name).is_none()) {
                let template = Rc::new(Template::new(&origin, &unit, *body));
                replaced.push((name, self.local_templates.insert(name.clone(), template)));
            }
        }
        // Counted while it runs, as recursion could keep any number of trees alive.
        let weight = text.len() + tree.parts() * limits::BYTES_PER_SYNTAX_PART;
        limits::hold(weight);
        let text = self.capture(|context| context.run(&Template::new(&origin, &unit, tree.main), data), keep);
        limits::release(weight);
        for (name, earlier) in replaced {
            match earlier {
                Some(template) => self.local_templates.insert(name.clone(), template),
                None => self.local_templates.remove(name),
            };
        }
        text
    }

    fn parse_text(&mut self, text: &Str) -> CallResult<Rc<Unit>> {
        if let Some(unit) = self.parsed_texts.get(text) {
            return Ok(unit.clone());
        }
        let unit = Rc::new(self.templates.parse_text(text)?);
        self.charge(50 + 2 * unit.tree.parts())?;
        self.parsed_bytes += text.len() + 256;
        if self.parsed_bytes > MAX_CACHED_BYTES {
            self.parsed_texts.clear();
            self.parsed_bytes = 0;
        } else {
            self.parsed_texts.insert(text.clone(), unit.clone());
        }
        Ok(unit)
    }

    fn capture<T>(&mut self, run: impl FnOnce(&mut Self) -> CallResult<()>, keep: fn(&str) -> T) -> CallResult<T> {
        let start = self.output.len();
        let result = run(self).map(|()| keep(&self.output[start..]));
        self.output.truncate(start);
        result
    }

    pub(super) fn run_named(&mut self, name: &str, data: &Value) -> CallResult<()> {
        self.with_template(name, |context, template| context.run(template, data))
    }

    fn with_template<T>(
        &mut self,
        name: &str,
        run: impl FnOnce(&mut Self, &Template) -> CallResult<T>,
    ) -> CallResult<T> {
        deployer_core::cancel::check()?;
        let local = self.local_templates.get(name).cloned();
        match local.as_deref().or_else(|| self.templates.get(name)) {
            Some(template) => run(self, template),
            None => Err(self.no_such_template(name)),
        }
    }

    #[cold]
    fn no_such_template(&self, name: &str) -> CallError {
        let shown: String = name.chars().take(200).collect();
        let error = CallError::new(format_args!("no template {shown:?} is defined"));
        let mut names: Vec<_> = self.templates.names().filter(|other| other.len().abs_diff(shown.len()) < 8).collect();
        names.sort_unstable();
        match nearest(&shown, names) {
            Some(other) => error.with_hint(format!("did you mean {other:?}?")),
            None => error,
        }
    }

    /// Stores a value on a template's behalf. If that makes a map hold itself, it is still freed after the render.
    pub fn set_entry(&mut self, map: &Map, key: Str, value: Value) {
        if matches!(value, Value::Map(_) | Value::List(_)) {
            self.cycles.watch(map);
        }
        map.insert(key, value);
    }

    /// Asks the host.
    pub fn ask(&self, question: &str, args: &[Value]) -> CallResult {
        self.host.ok_or_else(|| CallError::new(format!("{question} is not available here")))?.ask(question, args)
    }

    /// Counts slow work before it is done, at about 25 ns a step. Values that a function makes count themselves.
    #[inline]
    pub fn charge(&self, steps: usize) -> CallResult<()> {
        limits::spend(steps);
        limits::check_budget(0)
    }

    /// Fails unless there is room for a string of this many bytes.
    pub fn reserve_text(&self, bytes: usize) -> CallResult<()> {
        limits::check_text(bytes)?;
        limits::check_budget(bytes)
    }

    /// Fails unless there is room for a list or map of this many items.
    pub fn reserve_items(&self, items: usize) -> CallResult<()> {
        limits::check_budget(items.saturating_mul(size_of::<Value>()))
    }
}

fn without_no_value(text: &str) -> Value {
    if text.contains(NO_VALUE) { text.replace(NO_VALUE, "").into() } else { text.into() }
}
