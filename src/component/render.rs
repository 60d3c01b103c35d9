//! Turns a component and its settings into objects.

use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Rest, ValueOrKwargs};
use minijinja::{AutoEscape, Environment, OutputSpan, OutputSpanKind, State, Value};
use serde_json::{Value as Json, json};

use super::definition::Definition;
use super::jinja::{self, JinjaResult};
use super::placeholder::Placeholders;
use super::{Component, Settings};
use crate::error::{Error, Location, Result};
use crate::manifest::{self, Object};
use crate::yaml;

/// The filters that look at the characters of their input, and so must see values rather than placeholders.
const TEXT_FILTERS: [&str; 18] = [
    "b64decode",
    "b64encode",
    "bool",
    "capitalize",
    "count",
    "float",
    "format",
    "int",
    "length",
    "lines",
    "lower",
    "replace",
    "reverse",
    "sha256",
    "split",
    "string",
    "title",
    "upper",
];
/// The same, for strings at any depth.
const SERIALIZING_FILTERS: [&str; 2] = ["tojson", "toyaml"];

pub(crate) struct RenderedComponent {
    pub name: String,
    pub version: String,
    pub description: String,
    /// The settings that the user gave, without defaults.
    pub settings: Json,
    pub objects: Vec<Object>,
}

/// Renders `component` for the release `name` in `namespace`. The same inputs always give the same objects.
pub(crate) fn render(
    component: &Component,
    settings: &Settings,
    name: &str,
    namespace: &str,
) -> Result<RenderedComponent> {
    let definition = component.load()?;
    let (settings, objects) = jinja::with_room(|| {
        let renderer = Renderer::new(&definition)?;
        let settings = definition.resolve(settings)?;
        let context = jinja::from_json(&json!({
            "settings": settings.complete,
            "release": {"name": name, "namespace": namespace},
            "component": {"name": definition.name, "version": definition.version},
        }));
        let mut objects = Vec::new();
        for template in definition.manifests() {
            deployer_core::cancel::check()?;
            objects.extend(renderer.objects(template, &context)?);
        }
        Ok::<_, Error>((settings.given, objects))
    })?;
    let Definition { name, version, description, .. } = definition;
    Ok(RenderedComponent { name, version, description, settings, objects })
}

/// Parses the templates, and checks that they use no setting that is not declared.
pub(super) fn environment(definition: &Definition) -> Result<Environment<'_>> {
    let mut env = jinja::environment();
    let syntax = SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true).build();
    env.set_syntax(syntax.map_err(|error| jinja::describe(&error))?);
    // With any escaping on, minijinja marks what macros and blocks wrote as safe: template text, not data.
    env.set_auto_escape_callback(|_| AutoEscape::Custom("placeholders".into()));
    for (name, source) in &definition.templates {
        env.add_template(name, source).map_err(|error| template_error(definition, name, &error))?;
    }
    for (name, template) in env.templates() {
        let variables = template.undeclared_variables(true);
        let used = variables.iter().filter_map(|variable| variable.strip_prefix("settings.")?.split('.').next());
        let declared = definition.settings.fields();
        if let Some(unknown) = used.filter(|used| declared.iter().all(|(name, _)| name != used)).min() {
            let error = definition.settings.unknown(unknown, "");
            let variable = format!("settings.{unknown}");
            let goes_on = |rest: &str| rest.starts_with(|c: char| c.is_alphanumeric() || c == '_');
            let uses = |line: &str| line.split(&variable).skip(1).any(|rest| !goes_on(rest));
            return Err(at_line(error, definition, name, template.source().lines().position(uses).map(|n| n + 1)));
        }
    }
    Ok(env)
}

#[derive(Clone)]
struct Shared(Arc<Mutex<Placeholders>>);

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Placeholders> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Turns what a macro or block wrote into an ordinary string.
    fn reveal(&self, value: Value) -> JinjaResult<Value> {
        match value.as_str() {
            Some(text) if value.is_safe() || self.lock().occur_in(text) => {
                self.lock().fill_text(text).map(Value::from).map_err(|error| jinja::invalid(error.message()))
            }
            _ => Ok(value),
        }
    }
}

struct Renderer<'a> {
    definition: &'a Definition,
    env: Environment<'a>,
    placeholders: Shared,
}

impl<'a> Renderer<'a> {
    fn new(definition: &'a Definition) -> Result<Self> {
        static PLAIN: LazyLock<Environment<'static>> = LazyLock::new(jinja::environment);
        let mut env = environment(definition)?;
        let placeholders = Shared(Arc::new(Mutex::new(Placeholders::new())));

        let shared = placeholders.clone();
        env.set_formatter(move |out, state, value| {
            // Only `{{ x if condition }}` gets here undefined; strictness stops every other case earlier.
            if value.is_safe() || value.is_undefined() {
                return Ok(out.write_str(value.as_str().unwrap_or_default())?);
            }
            let data = jinja::to_json(state, value)?;
            let placeholder = shared.lock().add(data).map_err(|error| jinja::invalid(error.message()))?;
            Ok(out.write_str(&placeholder)?)
        });
        for filter in TEXT_FILTERS {
            let shared = placeholders.clone();
            env.add_filter(filter, move |arguments: Rest<ValueOrKwargs>| {
                let arguments = arguments.into_values().into_iter().map(|argument| shared.reveal(argument));
                PLAIN.empty_state().apply_filter(filter, &arguments.collect::<JinjaResult<Vec<_>>>()?)
            });
        }
        for filter in SERIALIZING_FILTERS {
            let shared = placeholders.clone();
            env.add_filter(filter, move |state: &State, value: &Value| {
                let mut data = jinja::to_json(state, value)?;
                shared.lock().fill_strings(&mut data).map_err(|error| jinja::invalid(error.message()))?;
                PLAIN.empty_state().apply_filter(filter, &[jinja::from_json(&data)])
            });
        }
        Ok(Self { definition, env, placeholders })
    }

    fn objects(&self, template: &str, context: &Value) -> Result<Vec<Object>> {
        let (text, spans) = (self.env.get_template(template))
            .and_then(|template| template.render_with_spans(context.clone()))
            .map_err(|error| template_error(self.definition, template, &error))?;
        let output = Output { definition: self.definition, template, text, spans };
        let mut placeholders = self.placeholders.lock();
        for span in output.spans.iter().filter(|span| span.kind() == OutputSpanKind::Expression) {
            let at = self.definition.place_of(span.name()).with_line(span.line());
            placeholders.locate(&output.text[span.output_range()], &at);
        }

        let documents = yaml::documents_as(&placeholders.disguise_merges(&output.text), template)
            .map_err(|error| output.syntax_error(&error, &placeholders))?;
        let mut objects = Vec::new();
        for document in documents {
            let at = output.source_of(document.line);
            let value = placeholders.fill(document.value).map_err(|error| error.at(at.clone()))?;
            if !value.is_null() {
                objects.extend(manifest::from_value(value, &at)?);
            }
        }
        Ok(objects)
    }
}

/// What a template wrote, and which part of which template wrote each piece.
struct Output<'a> {
    definition: &'a Definition,
    template: &'a str,
    text: String,
    spans: Vec<OutputSpan>,
}

impl Output<'_> {
    /// The place in the templates that wrote a line of the output.
    fn source_of(&self, line: usize) -> Location {
        let offset: usize = self.text.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
        let Some(span) = self.spans.get(self.spans.partition_point(|span| span.output_range().end <= offset)) else {
            return self.definition.place_of(self.template);
        };
        let within = match span.kind() {
            OutputSpanKind::Raw => self.text.get(span.output_range().start..offset).unwrap_or_default(),
            _ => "",
        };
        self.definition.place_of(span.name()).with_line(span.line() + within.matches('\n').count())
    }

    fn syntax_error(&self, error: &Error, placeholders: &Placeholders) -> Error {
        let line = error.location().and_then(Location::line).unwrap_or(1);
        let excerpt: Vec<_> = self.text.lines().take(line + 1).skip(line.saturating_sub(3)).collect();
        Error::new(error.kind(), placeholders.hide(error.message()))
            .at(self.source_of(line))
            .with_detail(format!("the template wrote:\n{}", placeholders.hide(&excerpt.join("\n"))))
    }
}

fn template_error(definition: &Definition, template: &str, error: &minijinja::Error) -> Error {
    let error = jinja::innermost(error);
    at_line(jinja::describe(error), definition, error.name().unwrap_or(template), error.line())
}

/// Places `error` in a template, and quotes the line.
fn at_line(error: Error, definition: &Definition, template: &str, line: Option<usize>) -> Error {
    let place = definition.place_of(template);
    let Some(line) = line else { return error.at(place) };
    let source = definition.templates.get(template).and_then(|source| source.lines().nth(line.saturating_sub(1)));
    error.at(place.with_line(line)).with_detail(source.unwrap_or_default().trim())
}
