//! `${{ … }}` in a stack file. Expressions are filled into the parsed tree, so their values stay data.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use serde_json::{Value, json};

use super::{environment, unset};
use crate::component::jinja;
use crate::error::{Error, ErrorKind, Location, Result};
use crate::mask::Masker;
use crate::saved_plan::UNKNOWN;
use crate::yaml::node::{Content, Node, suggest};

pub(super) const OPEN: &str = "${{";
const NAMES: [&str; 4] = ["vars", "steps", "environment", "item"];
const NO_VALUE: &str = "has no value";

/// What expressions can see.
#[derive(Clone, Default)]
pub(super) struct Scope {
    pub vars: Variables,
    pub environment: Option<String>,
    /// In a step with `forEach`.
    pub item: Option<Value>,
    /// Whether `${{` is plain text.
    pub is_literal: bool,
    /// The outputs of each step whose outputs are known.
    pub outputs: BTreeMap<String, BTreeMap<String, Value>>,
    /// Whether a variable with no value reads as none, even where it is not only tested.
    pub tolerates_unset: bool,
    /// Whether a preview has put a placeholder into `outputs`. Whatever is computed from that is as unknown.
    pub has_unknowns: bool,
    /// Knows which variables and outputs are secret, and learns what is computed from them.
    pub masker: Masker,
}

/// The values of a stack's variables. A list of 1,000 tenants makes 1,000 steps, so the values are shared between steps
/// and converted only once.
#[derive(Clone, Default)]
pub(super) struct Variables(Arc<(BTreeMap<String, Value>, OnceLock<minijinja::Value>)>);

impl Variables {
    fn to_jinja(&self) -> minijinja::Value {
        self.0.1.get_or_init(|| jinja::from_json(&json!(self.0.0))).clone()
    }
}

impl From<BTreeMap<String, Value>> for Variables {
    fn from(values: BTreeMap<String, Value>) -> Self {
        Self(Arc::new((values, OnceLock::new())))
    }
}

impl Deref for Variables {
    type Target = BTreeMap<String, Value>;

    fn deref(&self) -> &Self::Target {
        &self.0.0
    }
}

/// Something that an expression reads.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Use {
    Var(String),
    Item,
    /// With no name, all the outputs of the step.
    Output {
        step: String,
        name: Option<String>,
    },
}

pub(super) fn has_expression(node: &Node) -> bool {
    let mut found = false;
    for_each_text(node, &mut |text, _| found |= text.contains(OPEN));
    found
}

/// Checks the expressions in and below `node`, and lists what they read.
pub(super) fn uses(node: &Node) -> Result<Vec<(Use, Location)>> {
    let mut texts = Vec::new();
    for_each_text(node, &mut |text, at| texts.extend(text.contains(OPEN).then_some((text, at))));
    let mut found = Vec::new();
    for (text, at) in texts {
        for part in split(text).map_err(|error| error.at(at.clone()))? {
            if let Part::Expression(source) = part {
                let expression = Expression::parse(source, &Scope::default()).and_then(Expression::checked);
                let uses = expression.map_err(|error| blame(error, source, at))?.uses;
                found.extend(uses.into_iter().map(|used| (used, at.clone())));
            }
        }
    }
    Ok(found)
}

fn for_each_text<'a>(node: &'a Node, visit: &mut impl FnMut(&'a str, &'a Location)) {
    match &node.content {
        Content::Scalar { value, .. } => value.as_str().into_iter().for_each(|text| visit(text, &node.at)),
        Content::List(items) => items.iter().for_each(|item| for_each_text(item, visit)),
        Content::Map(entries) => entries.iter().for_each(|(key, value)| {
            visit(key, &value.at);
            for_each_text(value, visit);
        }),
    }
}

impl Scope {
    /// Whether every output that `node` reads is known.
    pub fn knows(&self, node: &Node) -> Result<bool> {
        let is_known = |used: &Use| !matches!(used, Use::Output { step, .. } if !self.outputs.contains_key(step));
        let mut texts = Vec::new();
        for_each_text(node, &mut |text, _| texts.extend((!self.is_literal && text.contains(OPEN)).then_some(text)));
        for text in texts {
            for part in split(text).map_err(|error| error.at(node.at.clone()))? {
                let Part::Expression(source) = part else { continue };
                if !Expression::parse(source, self)?.uses.iter().all(is_known) {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// `node` with each `steps[EXPRESSION]` turned into the step's name, or `None` if it has none. The name decides the
    /// order of the steps, so it is worked out before anything else.
    pub fn name_steps(&self, node: &Node) -> Result<Option<Node>> {
        fn rewrite(scope: &Scope, node: &mut Node) -> Result<()> {
            match &mut node.content {
                Content::Scalar { value: Value::String(text), .. } if text.contains(OPEN) => {
                    let rewritten = |part| match part {
                        Part::Text(text) => Ok(text.to_owned()),
                        Part::Expression(source) => (scope.with_named_steps(source))
                            .map(|named| format!("{OPEN}{named}}}}}"))
                            .map_err(|error| blame(error, source, &node.at)),
                    };
                    let parts = split(text).map_err(|error| error.at(node.at.clone()))?;
                    *text = parts.into_iter().map(rewritten).collect::<Result<String>>()?;
                    Ok(())
                }
                Content::Scalar { .. } => Ok(()),
                Content::List(items) => items.iter_mut().try_for_each(|item| rewrite(scope, item)),
                Content::Map(entries) => entries.iter_mut().try_for_each(|(_, value)| rewrite(scope, value)),
            }
        }
        let mut is_needed = false;
        for_each_text(node, &mut |text, _| is_needed |= text.contains(OPEN) && text.contains("steps["));
        let mut named = is_needed.then(|| node.clone());
        named.iter_mut().try_for_each(|named| rewrite(self, named))?;
        Ok(named)
    }

    fn with_named_steps(&self, mut source: &str) -> Result<String> {
        let mut named = String::new();
        while !source.is_empty() {
            let token = next_token(source);
            let is_steps = token == "steps" && !named.trim_end().ends_with('.');
            named += token;
            source = &source[token.len()..];
            if let Some((index, rest)) = source.strip_prefix('[').filter(|_| is_steps).and_then(split_index) {
                let name = jinja::as_text(&self.evaluate(index)?).map_err(Error::input)?;
                named += &json!([name]).to_string();
                source = rest;
            }
        }
        Ok(named)
    }

    /// Evaluates the expressions in `node` that read no unknown output, so that their errors come before any write.
    pub fn check_known_expressions(&self, node: &Node) -> Result<()> {
        let mut texts = Vec::new();
        for_each_text(node, &mut |text, at| texts.push((text, at)));
        for (text, at) in texts {
            for part in split(text)? {
                let Part::Expression(source) = part else { continue };
                if Expression::parse(source, self)?.uses.iter().all(|used| matches!(used, Use::Var(_))) {
                    self.evaluate(source).map_err(|error| blame(error, source, at))?;
                }
            }
        }
        Ok(())
    }

    /// Checks whether a reference such as `vars.a.b` has no value. If so, it returns the name of the missing value, and
    /// the text after it.
    fn unset_at<'a>(&self, variable: Option<&str>, mut rest: &'a str) -> Option<(String, &'a str)> {
        let Some(variable) = variable else {
            let is_whole = !self.tolerates_unset && !rest.trim_start().starts_with('[');
            return self
                .vars
                .iter()
                .find(|(_, value)| is_whole && value.is_null())
                .map(|(name, _)| (name.clone(), rest));
        };
        let (mut name, mut value) = (variable.to_owned(), self.vars.get(variable)?);
        while !value.is_null() {
            let key = take_name(&mut rest)?;
            (name, value) = (format!("{name}.{key}"), value.get(key)?);
        }
        Some((name, rest))
    }

    /// `node` with its expressions filled in. What is filled in is never searched for expressions.
    pub fn fill(&self, node: &Node) -> Result<Node> {
        let content = match &node.content {
            _ if self.is_literal => node.content.clone(),
            Content::Scalar { value: Value::String(text), .. } if text.contains(OPEN) => {
                let value = match split(text)?.as_slice() {
                    [Part::Expression(source)] => self.evaluate(source).map_err(|e| blame(e, source, &node.at))?,
                    _ => self.fill_text(text, &node.at)?.into(),
                };
                let mut filled = Node::from_json(value, &node.at);
                unquote(&mut filled);
                return Ok(filled);
            }
            Content::Scalar { .. } => node.content.clone(),
            Content::List(items) => Content::List(items.iter().map(|item| self.fill(item)).collect::<Result<_>>()?),
            Content::Map(entries) => {
                let mut filled: Vec<(String, Node)> = Vec::new();
                for (written, value) in entries {
                    let key = self.fill_text(written, &value.at)?;
                    let is_taken = || filled.iter().chain(entries).any(|(other, _)| *other == key);
                    if key != *written && is_taken() {
                        return Err(Error::input(format!(
                            "the key `{key}` occurs twice once the expressions are filled in"
                        ))
                        .at(value.at.clone()));
                    }
                    filled.push((key, self.fill(value)?));
                }
                Content::Map(filled)
            }
        };
        Ok(Node { at: node.at.clone(), content })
    }

    fn fill_text(&self, text: &str, at: &Location) -> Result<String> {
        let fill = |part| match part {
            Part::Text(text) => Ok(text.to_owned()),
            Part::Expression(source) => (self.evaluate(source))
                .and_then(|value| jinja::as_text(&value).map_err(|why| Error::new(ErrorKind::Template, why)))
                .map_err(|error| blame(error, source, at)),
        };
        split(text)?.into_iter().map(fill).collect()
    }

    fn evaluate(&self, source: &str) -> Result<Value> {
        let expression = Expression::parse(source, self)?;
        if self.has_unknowns && expression.uses.iter().flat_map(|used| self.read_by(used)).any(is_unknown) {
            return Ok(UNKNOWN.into());
        }
        let steps: Value = self.outputs.iter().map(|(step, all)| (step.clone(), json!({"outputs": all}))).collect();
        let environment = self.environment.as_deref().unwrap_or(environment::DEFAULT);
        let context =
            [("vars", self.vars.to_jinja()), ("steps", jinja::from_json(&steps)), ("environment", environment.into())];
        let item = self.item.as_ref().map(|item| ("item", jinja::from_json(item)));
        let context = minijinja::Value::from(BTreeMap::from_iter(context.into_iter().chain(item)));
        let value = jinja::on_large_stack(|| {
            let mut env = jinja::environment();
            env.add_function(unset::REFUSE, |name: String| {
                Err::<bool, _>(jinja::invalid(format!("the variable `{name}` {NO_VALUE}")))
            });
            let value = env.compile_expression(&expression.jinja).and_then(|compiled| compiled.eval(context));
            value.and_then(|value| jinja::to_json(&env.empty_state(), &value))
        });
        if let Ok(value) = &value
            // A result that is written in the expression was only chosen, as by `if`.
            && value.as_str().is_none_or(|text| !source.contains(text))
        {
            if expression.uses.iter().any(|used| self.is_secret_input(used)) {
                self.masker.add_decrypted(value);
            }
            if expression.uses.iter().any(|used| self.is_secret(used)) {
                self.masker.add_strings("", value);
            }
        }
        value.map_err(|error| match self.absent_output(&expression) {
            Some(absent) if error.kind() == minijinja::ErrorKind::UndefinedError => absent,
            _ if error.detail().is_some_and(|detail| detail.ends_with(NO_VALUE)) => jinja::describe(&error)
                .with_hint("give it one with `var` or `var_file`; if it may be left out, add `| default(none)`")
                .naming(&["var", "var_file"]),
            _ => jinja::describe(&error),
        })
    }

    fn is_secret_input(&self, used: &Use) -> bool {
        let value = match used {
            Use::Var(name) => self.vars.get(name),
            Use::Item => self.item.as_ref(),
            Use::Output { .. } => None,
        };
        value.is_some_and(|value| self.masker.has_secret_input_among(value))
    }

    fn is_secret(&self, used: &Use) -> bool {
        self.read_by(used).into_iter().any(|value| self.masker.finds_secret_in(value))
    }

    fn read_by(&self, used: &Use) -> Vec<&Value> {
        let Use::Output { step, name } = used else { return Vec::new() };
        let outputs = self.outputs.get(step).into_iter().flatten();
        outputs.filter(|(output, _)| name.as_ref().is_none_or(|name| name == *output)).map(|(_, value)| value).collect()
    }

    fn absent_output(&self, expression: &Expression) -> Option<Error> {
        expression.uses.iter().find_map(|used| match used {
            Use::Output { step, name: Some(name) } if !self.outputs.get(step)?.contains_key(name) => Some(
                Error::input(format!("the step `{step}` gave no output `{name}`"))
                    .with_hint("if it is optional or the step may be switched off, add `| default(…)`"),
            ),
            _ => None,
        })
    }
}

pub(super) fn is_unknown(output: &Value) -> bool {
    output.to_string().contains(UNKNOWN)
}

/// Lets a filled value take the type that its place wants, as an unquoted one does: the port 80 can be a label.
fn unquote(node: &mut Node) {
    match &mut node.content {
        Content::Scalar { value, written } => *written = jinja::as_text(value).ok(),
        Content::List(items) => items.iter_mut().for_each(unquote),
        Content::Map(entries) => entries.iter_mut().for_each(|(_, value)| unquote(value)),
    }
}

fn blame(error: Error, source: &str, at: &Location) -> Error {
    error.at(at.clone()).with_detail(format!("{OPEN}{source}}}}}"))
}

enum Part<'a> {
    Text(&'a str),
    Expression(&'a str),
}

fn split(mut text: &str) -> Result<Vec<Part<'_>>> {
    let mut parts = Vec::new();
    while let Some((before, rest)) = text.split_once(OPEN) {
        parts.extend((!before.is_empty()).then_some(Part::Text(before)));
        let (mut end, mut depth) = (0, 0_usize);
        while depth > 0 || !rest[end..].starts_with("}}") {
            let token = next_token(&rest[end..]);
            match token {
                "" => {
                    return Err(Error::input("`${{` is not closed")
                        .with_hint("to write these characters as text, use ${{ '${{' }}"));
                }
                "{" => depth += 1,
                "}" => depth = depth.saturating_sub(1),
                _ => {}
            }
            end += token.len();
        }
        parts.push(Part::Expression(&rest[..end]));
        text = &rest[end + 2..];
    }
    parts.extend((!text.is_empty()).then_some(Part::Text(text)));
    Ok(parts)
}

/// The text up to the `]` that closes an index, and the text after it.
fn split_index(source: &str) -> Option<(&str, &str)> {
    let (mut end, mut depth) = (0, 0_usize);
    loop {
        let token = next_token(&source[end..]);
        match token {
            "" => return None,
            "[" => depth += 1,
            "]" if depth == 0 => return Some((&source[..end], &source[end + 1..])),
            "]" => depth -= 1,
            _ => {}
        }
        end += token.len();
    }
}

/// The string literal, word or single character that `source` starts with.
fn next_token(source: &str) -> &str {
    let mut is_escaped = false;
    let length = match source.chars().next() {
        None => Some(0),
        Some(quote @ ('"' | '\'')) => {
            let closes = |c: char| {
                !std::mem::replace(&mut is_escaped, false) && {
                    is_escaped = c == '\\';
                    c == quote
                }
            };
            source[1..].find(closes).map(|inside| inside + 2)
        }
        Some(c) if is_word(c) => source.find(|c| !is_word(c)),
        Some(c) => Some(c.len_utf8()),
    };
    &source[..length.unwrap_or(source.len())]
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

struct Expression {
    /// With `steps.cert-manager` as `steps["cert-manager"]`, which Jinja would otherwise read as a subtraction.
    jinja: String,
    uses: Vec<Use>,
    filters: Vec<String>,
}

impl Expression {
    /// The variables that have no value in `scope` are replaced by [stand-ins](unset::stand_in).
    fn parse(mut source: &str, scope: &Scope) -> Result<Self> {
        let (mut jinja, mut uses, mut filters) = (String::new(), Vec::new(), Vec::new());
        while !source.is_empty() {
            let token = next_token(source);
            source = &source[token.len()..];
            let is_attribute = jinja.trim_end().ends_with('.');
            if jinja.trim_end().ends_with('|') && token.starts_with(is_word) {
                filters.push(token.to_owned());
            }
            jinja += token;
            let depth = match token {
                "vars" if !is_attribute => 1,
                "steps" if !is_attribute => 3,
                _ => continue,
            };
            let path: Vec<_> = std::iter::from_fn(|| take_name(&mut source)).take(depth).collect();
            match scope.unset_at(path.first().copied(), source).filter(|_| token == "vars") {
                Some((name, rest)) => {
                    jinja.truncate(jinja.len() - token.len());
                    jinja += &unset::stand_in(&name, &jinja, rest, !scope.tolerates_unset);
                    source = rest;
                }
                None => jinja.extend(path.iter().map(|name| format!("[\"{name}\"]"))),
            }
            match (token, path.as_slice()) {
                ("vars", names) => uses.extend(names.first().map(|name| Use::Var((*name).into()))),
                (_, [step, "outputs", name @ ..]) => {
                    uses.push(Use::Output { step: (*step).into(), name: name.first().map(|name| (*name).into()) });
                }
                _ => return Err(Error::input("an output is written as steps.STEP.outputs.NAME")),
            }
        }
        Ok(Self { jinja, uses, filters })
    }

    fn checked(mut self) -> Result<Self> {
        let env = jinja::environment();
        let compiled = env.compile_expression(&self.jinja).map_err(|error| jinja::describe(&error))?;
        let is_known = |name: &str| NAMES.contains(&name) || env.globals().any(|(known, _)| known == name);
        let names = compiled.undeclared_variables(false);
        self.uses.extend(names.contains("item").then_some(Use::Item));
        if let Some(unknown) = names.into_iter().filter(|name| !is_known(name)).min() {
            let error = Error::input(format!("unknown name `{unknown}`"));
            return Err(error.with_hint(suggest(&unknown, NAMES)));
        }
        // Jinja looks a filter up only when it is applied, which for an output is after other steps have run.
        let test = env.compile_expression("name is filter").map_err(|error| jinja::describe(&error))?;
        let is_filter = |name: &str| test.eval(jinja::from_json(&json!({"name": name}))).is_ok_and(|it| it.is_true());
        if let Some(unknown) = self.filters.iter().find(|name| !is_filter(name)) {
            return Err(Error::input(format!("unknown filter `{unknown}`")));
        }
        drop((compiled, test));
        drop(env);
        Ok(self)
    }
}

/// Takes `.name` or `["name"]` from the start of `source`.
fn take_name<'a>(source: &mut &'a str) -> Option<&'a str> {
    let (name, rest) = if let Some(rest) = source.strip_prefix('.') {
        let run = rest.split(|c| !is_word(c) && c != '-').next()?;
        rest.split_at(run.trim_end_matches('-').len())
    } else {
        let rest = source.strip_prefix('[')?.trim_start();
        let literal = next_token(rest);
        let name = literal.strip_prefix(['"', '\''])?.strip_suffix(['"', '\''])?;
        (name, rest[literal.len()..].trim_start().strip_prefix(']')?)
    };
    (!name.is_empty() && !name.contains(['"', '\\'])).then(|| {
        *source = rest;
        name
    })
}
