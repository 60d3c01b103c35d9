//! The values that a user gives a chart.

mod defaults;
mod files;
pub(super) mod set;
mod template;

use std::fmt;
use std::path::PathBuf;

pub(super) use defaults::read_defaults;
use files::Files;
use serde::Serialize;
use serde_json::{Number, Value};
use set::{SetKind, apply_set};

use super::Downloader;
use deployer_core::error::{Error, Location, Result};
use deployer_fetch::sops::Decryptor;
use deployer_gotemplate as gotemplate;

type Table = serde_json::Map<String, Value>;

/// Values that override a chart's defaults. You add them in layers.
///
/// As with Helm's flags, a layer's precedence depends on its kind, and the order matters only among layers of one kind.
/// From lowest to highest, the kinds are: files, YAML and objects; templates; `set_json`; `set`; `set_string`;
/// `set_file`; and `set_literal`. Maps are merged, lists are replaced, and a null deletes the chart's default.
///
/// Nothing is read until the values are used, and any error is reported then. Files and text that SOPS has encrypted
/// are decrypted.
///
/// ```
/// # use deployer_chart as deployer;
/// use deployer::Values;
///
/// let values = Values::new()
///     .yaml("controller: {replicaCount: 2}")
///     .object(serde_json::json!({"rbac": {"create": false}}))
///     .set("controller.image.tag=v1.13.0");
/// assert!(!values.is_empty());
/// ```
#[derive(Clone, Default)]
pub struct Values {
    plain: Vec<Source>,
    templates: Vec<(Source, Source)>,
    sets: Vec<(SetKind, String)>,
    decryptor: Decryptor,
}

#[derive(Clone)]
enum Source {
    File(PathBuf),
    Text { name: &'static str, text: String },
    Object(Result<Value>),
}

impl Values {
    /// Returns no values, so that the chart's defaults apply.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a YAML or JSON file, as `-f` does. `-` is standard input, and an HTTP or HTTPS URL is downloaded.
    pub fn file(mut self, path: impl Into<PathBuf>) -> Self {
        self.plain.push(Source::File(path.into()));
        self
    }

    /// Adds YAML or JSON text. Several documents are merged in order.
    pub fn yaml(mut self, text: impl Into<String>) -> Self {
        self.plain.push(Source::Text { name: "<values>", text: text.into() });
        self
    }

    /// Adds a struct or a map, with the same result as a file that holds it.
    pub fn object(mut self, object: impl Serialize) -> Self {
        self.plain.push(Source::object(object));
        self
    }

    /// Renders a Go template with `context`, and adds the resulting YAML.
    ///
    /// The template can call `toYaml` and its relatives, and the Sprig functions that always give the same answer.
    /// Reading a key that the context lacks is an error.
    pub fn template(mut self, template: impl Into<String>, context: impl Serialize) -> Self {
        self.templates
            .push((Source::Text { name: "<values template>", text: template.into() }, Source::object(context)));
        self
    }

    /// Like [`Self::template`], from files, as `--values-template` and `--values-context` do.
    pub fn template_file(mut self, template: impl Into<PathBuf>, context: impl Into<PathBuf>) -> Self {
        self.templates.push((Source::File(template.into()), Source::File(context.into())));
        self
    }

    /// Adds assignments such as `a.b=1,c[0]=x,d={y,z}`, as `--set` does.
    pub fn set(self, assignments: impl Into<String>) -> Self {
        self.with_set(SetKind::Typed, assignments.into())
    }

    /// Like [`Self::set`], but every value is a string.
    pub fn set_string(self, assignments: impl Into<String>) -> Self {
        self.with_set(SetKind::String, assignments.into())
    }

    /// Like [`Self::set`], but every value is JSON. It also takes one JSON object.
    pub fn set_json(self, assignments: impl Into<String>) -> Self {
        self.with_set(SetKind::Json, assignments.into())
    }

    /// Like [`Self::set`], but every value is the path or URL of a text file that holds it.
    pub fn set_file(self, assignments: impl Into<String>) -> Self {
        self.with_set(SetKind::File, assignments.into())
    }

    /// Adds one `key=value`. The value is a string, and is used exactly as you write it.
    pub fn set_literal(self, assignment: impl Into<String>) -> Self {
        self.with_set(SetKind::Literal, assignment.into())
    }

    /// Adds the layers of `other`. Each comes after the layers of its own kind.
    pub fn extend(mut self, other: Values) -> Self {
        self.plain.extend(other.plain);
        self.templates.extend(other.templates);
        other.sets.into_iter().fold(self, |values, (kind, text)| values.with_set(kind, text))
    }

    /// Whether no layer has been added.
    pub fn is_empty(&self) -> bool {
        self.plain.is_empty() && self.templates.is_empty() && self.sets.is_empty()
    }

    fn with_set(mut self, kind: SetKind, text: String) -> Self {
        self.sets.insert(self.sets.partition_point(|(earlier, _)| *earlier <= kind), (kind, text));
        self
    }

    /// Reads the layers with the keys of a run, whose masker then learns what is decrypted.
    #[doc(hidden)]
    pub fn decrypting_with(self, decryptor: &Decryptor) -> Self {
        Self { decryptor: decryptor.clone(), ..self }
    }

    /// As [`resolve_with`](Self::resolve_with), for layers that name no URL.
    #[doc(hidden)]
    pub fn resolve(&self, base: Option<Value>) -> Result<UserValues> {
        self.resolve_with(base, &Downloader::default())
    }

    /// Reads and merges the layers, over the values of an earlier release if there is a `base`.
    #[doc(hidden)]
    pub fn resolve_with(&self, base: Option<Value>, downloader: &Downloader) -> Result<UserValues> {
        let files = &Files { downloader: downloader.clone(), decryptor: self.decryptor.clone() };
        let mut values = Table::new();
        for source in &self.plain {
            overlay(&mut values, source.table(files)?);
        }
        for (template, context) in &self.templates {
            let (name, text) = template.text(files)?;
            overlay(&mut values, template::evaluate(&name, &text, &context.table(files)?)?);
        }
        for (kind, text) in &self.sets {
            apply_set(&mut values, *kind, text, files)?;
        }
        if let Some(Value::Object(base)) = base.map(as_read_from_file) {
            reuse(&mut values, base);
        }
        Ok(UserValues(values))
    }
}

// Values may be secret.
impl fmt::Debug for Values {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Values({} layers)", self.plain.len() + self.templates.len() + self.sets.len())
    }
}

impl Source {
    fn object(object: impl Serialize) -> Self {
        let failed = |cause| Error::input(format!("cannot serialize the values: {cause}"));
        Self::Object(serde_json::to_value(object).map_err(failed))
    }

    /// A name for errors, and the text.
    fn text(&self, files: &Files) -> Result<(String, String)> {
        match self {
            Self::File(path) => files.named_text(path),
            Self::Text { name, text } => {
                Ok(((*name).into(), files.decryptor.given_text(text.trim_start_matches('\u{feff}'), name)?.into()))
            }
            Self::Object(object) => Ok(("<values>".into(), object.clone()?.to_string())),
        }
    }

    fn table(&self, files: &Files) -> Result<Table> {
        match self {
            Self::Object(object) => into_table(object.clone()?),
            _ => self.text(files).and_then(|(name, text)| parse(&text, &name)),
        }
    }
}

/// The user's layers, merged. As in Helm, a number is an integer only if `--set` made it.
#[derive(Clone, Default)]
pub struct UserValues(Table);

impl UserValues {
    /// The `config` of the release record.
    pub fn to_json(&self) -> Value {
        let mut values = Value::Object(self.0.clone());
        change_numbers(&mut values, |number| {
            let whole = number.as_f64().filter(|float| number.is_f64() && float.fract() == 0.0 && float.abs() < 9e18);
            whole.map(|whole| Number::from(whole as i64))
        });
        values
    }

    /// For a digest. Unlike [`Self::to_json`] it tells `--set a=1` from `a: 1` in a file, as templates can.
    pub fn to_typed_json(&self) -> Value {
        Value::Object(self.0.clone())
    }

    pub(super) fn to_map(&self) -> gotemplate::Map {
        to_map(&self.0)
    }
}

fn to_map(table: &Table) -> gotemplate::Map {
    table.iter().map(|(key, value)| (key.as_str(), to_value(value))).collect()
}

fn to_value(value: &Value) -> gotemplate::Value {
    match value {
        Value::Object(table) => to_map(table).into(),
        Value::Array(items) => items.iter().map(to_value).collect::<Vec<_>>().into(),
        scalar => scalar.as_i64().map_or_else(|| gotemplate::Value::from_json(scalar), gotemplate::Value::Int64),
    }
}

fn parse(text: &str, file: &str) -> Result<Table> {
    let mut values = Table::new();
    for document in deployer_core::yaml::documents(text, file)? {
        let place = Location::new(file).with_line(document.line);
        overlay(&mut values, into_table(document.value).map_err(|error| error.at(place))?);
    }
    Ok(values)
}

fn into_table(value: Value) -> Result<Table> {
    match as_read_from_file(value) {
        Value::Null => Ok(Table::new()),
        Value::Object(table) => Ok(table),
        _ => Err(not_a_map()),
    }
}

fn not_a_map() -> Error {
    Error::input("values must be a map, with lines such as `key: value`")
}

/// Helm reads every number in a file as a float.
fn as_read_from_file(mut value: Value) -> Value {
    change_numbers(&mut value, |number| number.as_f64().and_then(Number::from_f64));
    value
}

fn change_numbers(value: &mut Value, change: impl Fn(&Number) -> Option<Number>) {
    let mut pending = vec![value];
    while let Some(value) = pending.pop() {
        match value {
            Value::Number(number) => *number = change(number).unwrap_or_else(|| number.clone()),
            Value::Array(items) => pending.extend(items),
            Value::Object(table) => pending.extend(table.values_mut()),
            _ => {}
        }
    }
}

/// Merges maps, and lets anything else in `over` replace what is there.
fn overlay(values: &mut Table, over: Table) {
    for (key, value) in over {
        match (values.get_mut(&key), value) {
            (Some(Value::Object(under)), Value::Object(over)) => overlay(under, over),
            (_, value) => drop(values.insert(key, value)),
        }
    }
}

/// Keeps what an earlier release was given, except where `values` has a null: there the chart's default returns.
fn reuse(values: &mut Table, earlier: Table) {
    for (key, earlier) in earlier {
        match (values.get_mut(&key), earlier) {
            (None, earlier) => drop(values.insert(key, earlier)),
            (Some(Value::Null), earlier) if !earlier.is_null() => drop(values.remove(&key)),
            (Some(Value::Object(values)), Value::Object(earlier)) => reuse(values, earlier),
            _ => {}
        }
    }
}
