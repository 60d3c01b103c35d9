//! Turns a component and its settings into objects.

use std::ops::RangeInclusive;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Rest, ValueOrKwargs};
use minijinja::{AutoEscape, Environment, OutputSpan, OutputSpanKind, State, Value};
use serde_json::json;

use super::definition::Definition;
use super::functions::{Questions, add_file_functions};
use super::jinja::{self, JinjaResult};
use super::placeholder::Placeholders;
use super::{ConfiguredComponent, documents};
use crate::chart::{ClusterView, RenderOptions};
use crate::error::{Error, ErrorKind, Location, Result};
use crate::gotemplate::Interceptor;
use crate::manifest::{self, Object, Package, Rendered};
use crate::mask::Masker;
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
const NOTES: &str = "NOTES.txt";
/// What a filter makes of a secret is secret too. A longer input is a whole file.
const SECRET_LENGTHS: RangeInclusive<usize> = 4..=4096;

/// Its questions go to `cluster`, and its generated passwords through `interceptor`, as those of a chart do.
pub(crate) fn render(
    component: &ConfiguredComponent,
    options: &RenderOptions,
    cluster: &dyn ClusterView,
    interceptor: Option<&dyn Interceptor>,
) -> Result<Rendered> {
    let (definition, questions) = (&*component.definition, Questions::default());
    component.tell_secrets(&options.masker);
    interceptor.inspect(|interceptor| interceptor.start());
    let rendered = jinja::on_large_stack(|| {
        let context = jinja::from_json(&json!({
            "settings": component.complete,
            "release": {"name": options.name, "namespace": options.namespace},
            "component": {"name": definition.name, "version": definition.version},
        }));
        let (mut env, placeholders) = environment_with_placeholders(definition, &options.masker)?;
        questions.add_to(&mut env);
        add_file_functions(&mut env, &definition.files);
        Renderer { definition, env, placeholders, context, questions: &questions, cluster, interceptor }.render()
    });
    let rendered = rendered.map_err(|error| {
        let masker = options.masker.fork();
        questions.passwords().iter().for_each(|(_, password)| masker.add(password));
        masker.mask_error(error)
    })?;
    Ok(Rendered { package: Package { metadata: component.metadata(), values: component.given.clone() }, ..rendered })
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

/// An environment in which `{{ … }}` writes placeholders.
fn environment_with_placeholders<'a>(definition: &'a Definition, masker: &Masker) -> Result<(Environment<'a>, Shared)> {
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
        let (shared, masker) = (placeholders.clone(), masker.clone());
        env.add_filter(filter, move |arguments: Rest<ValueOrKwargs>| {
            let arguments = arguments.into_values().into_iter().map(|argument| shared.reveal(argument));
            let arguments = arguments.collect::<JinjaResult<Vec<_>>>()?;
            let result = PLAIN.empty_state().apply_filter(filter, &arguments)?;
            let input = arguments.first().and_then(Value::as_str).filter(|it| SECRET_LENGTHS.contains(&it.len()));
            if let Some((input, result)) = input.zip(result.as_str()).filter(|(input, result)| input != result) {
                masker.add_computation(input, result);
            }
            JinjaResult::Ok(result)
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
    Ok((env, placeholders))
}

struct Renderer<'a> {
    definition: &'a Definition,
    env: Environment<'a>,
    placeholders: Shared,
    context: Value,
    questions: &'a Questions,
    cluster: &'a dyn ClusterView,
    interceptor: Option<&'a dyn Interceptor>,
}

impl<'a> Renderer<'a> {
    fn render(&self) -> Result<Rendered> {
        let mut objects = Vec::new();
        for template in self.definition.manifests() {
            objects.extend(self.objects(template)?);
        }
        let notes = self.definition.templates.contains_key(NOTES).then(|| self.notes()).transpose()?;
        let notes = notes.filter(|notes| !notes.trim().is_empty());
        for (name, password) in self.questions.passwords() {
            check_kept(&name, &password, &objects, notes.as_deref())?;
        }
        Ok(Rendered { notes, ..documents::sort(objects)? })
    }

    /// Runs `template` until it has the answers to all of its questions.
    fn run(&self, template: &'a str) -> Result<Output<'a>> {
        let (text, spans) = loop {
            deployer_core::cancel::check()?;
            self.placeholders.lock().forget_values();
            let outcome = (self.env.get_template(template))
                .and_then(|template| template.render_with_spans(self.context.clone()))
                .map_err(|error| template_error(self.definition, template, &error));
            let asked_at = outcome.as_ref().err().and_then(Error::location).cloned();
            let answered = self.questions.answer_open(self.cluster, self.interceptor);
            if !answered.map_err(|error| asked_at.into_iter().fold(error, Error::at))? {
                break outcome?;
            }
        };
        for span in spans.iter().filter(|span| span.kind() == OutputSpanKind::Expression) {
            let at = self.definition.place_of(span.name()).with_line(span.line());
            self.placeholders.lock().locate(&text[span.output_range()], &at);
        }
        Ok(Output { definition: self.definition, template, text, spans })
    }

    fn notes(&self) -> Result<String> {
        let output = self.run(NOTES)?;
        self.placeholders.lock().fill_text(&output.text).map_err(|error| error.at(self.definition.place_of(NOTES)))
    }

    fn objects(&self, template: &'a str) -> Result<Vec<Object>> {
        let output = self.run(template)?;
        let mut placeholders = self.placeholders.lock();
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

/// Refuses a password that is in no Secret. A release finds its passwords through its Secrets, so this one would change
/// with every revision.
fn check_kept(name: &str, password: &str, objects: &[Object], notes: Option<&str>) -> Result<()> {
    let finder = Masker::default();
    finder.add(password);
    let holders: Vec<&Object> = objects.iter().filter(|object| finder.finds_secret_in(&object.body)).collect();
    let is_used = !holders.is_empty() || finder.finds_secret_in(&notes.into());
    if !is_used || holders.iter().any(|object| object.is("", "Secret")) {
        return Ok(());
    }
    let error = Error::new(ErrorKind::Template, format!("the generated password `{name}` is in no Secret"))
        .with_hint("put it into a Secret, so that it stays the same from one revision to the next");
    Err(holders.iter().take(1).fold(error, |error, object| object.blame(error)))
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
