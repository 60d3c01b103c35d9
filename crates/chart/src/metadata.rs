//! `Chart.yaml`, `requirements.yaml` and their locks.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Map, Value};

use super::Chart;
use deployer_core::error::{Error, Location, Result};
use deployer_core::version::{Constraint, Version};

/// Serializes as in Helm's release record.
#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Metadata {
    pub name: String,
    pub version: String,
    pub api_version: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub app_version: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub kube_version: String,
    #[serde(rename = "type", skip_serializing_if = "String::is_empty")]
    pub chart_type: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub description: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub home: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub icon: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub condition: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub tags: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub keywords: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub maintainers: Vec<Maintainer>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub deprecated: bool,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
    /// Where there is no list at all, Helm applies no alias or condition in the subcharts either.
    #[serde(skip_serializing_if = "has_no_items")]
    pub dependencies: Option<Vec<Dependency>>,
}

fn has_no_items<T>(list: &Option<Vec<T>>) -> bool {
    list.as_ref().is_none_or(Vec::is_empty)
}

#[derive(Clone, Serialize)]
pub(super) struct Maintainer {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub email: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub url: String,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Dependency {
    pub name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub version: String,
    pub repository: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub condition: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub enabled: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub import_values: Vec<Import>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub alias: String,
}

/// Dotted paths: from where in the subchart's values, to where in the parent's.
#[derive(Clone, Serialize)]
pub(super) struct Import {
    pub child: String,
    pub parent: String,
}

#[derive(Clone, Serialize)]
pub(super) struct Lock {
    generated: String,
    digest: String,
    pub dependencies: Vec<Dependency>,
}

impl Metadata {
    pub fn read(chart: &Chart) -> Result<Self> {
        let Some(mut metadata) = read_file(chart, "Chart.yaml", Self::from_fields)? else {
            return Err(Error::input("this is not a chart: it has no Chart.yaml").at(Location::new(&*chart.origin)));
        };
        if let Some(required) = read_file(chart, "requirements.yaml", dependencies)? {
            metadata.dependencies = required.or(metadata.dependencies);
        }
        Ok(metadata)
    }

    fn from_fields(fields: Fields<'_>) -> Result<Self> {
        let maintainer = |fields: Fields<'_>| {
            Ok(Maintainer { name: fields.line("name")?, email: fields.line("email")?, url: fields.line("url")? })
        };
        let annotations = Fields::of(fields.get("annotations"), "annotations")?;
        let metadata = Self {
            name: fields.line("name")?,
            version: fields.line("version")?,
            api_version: Some(fields.line("apiVersion")?).filter(|text| !text.is_empty()).unwrap_or("v1".into()),
            app_version: fields.line("appVersion")?,
            kube_version: fields.line("kubeVersion")?,
            chart_type: fields.line("type")?,
            description: fields.line("description")?,
            home: fields.line("home")?,
            icon: fields.line("icon")?,
            condition: fields.line("condition")?,
            tags: fields.line("tags")?,
            sources: fields.lines("sources")?,
            keywords: fields.lines("keywords")?,
            maintainers: fields.each("maintainers", maintainer)?,
            deprecated: fields.flag("deprecated")?,
            annotations: (annotations.0.into_iter().flatten())
                .map(|(key, value)| Ok((key.clone(), text(value, &format!("annotations.{key}"))?)))
                .collect::<Result<_>>()?,
            dependencies: dependencies(fields)?,
        };
        metadata.check().map(|()| metadata)
    }

    fn check(&self) -> Result<()> {
        let Self { name, version, api_version, chart_type, .. } = self;
        Err(Error::input(if !matches!(&**api_version, "v1" | "v2") {
            format!("`apiVersion` must be v1 or v2, not {api_version:?}")
        } else if name.is_empty() {
            "`name` is required".into()
        } else if matches!(&**name, "." | "..") || name.contains('/') {
            format!("`name` must not be a path, as {name:?} is")
        } else if version.is_empty() {
            "`version` is required".into()
        } else if Version::parse(version).is_err() {
            format!("`version` must be a semantic version such as 1.2.3, not {version:?}")
        } else if !matches!(&**chart_type, "" | "application" | "library") {
            format!("`type` must be application or library, not {chart_type:?}")
        } else {
            return Ok(());
        }))
    }

    pub fn is_library(&self) -> bool {
        self.chart_type == "library"
    }
}

fn dependencies(fields: Fields<'_>) -> Result<Option<Vec<Dependency>>> {
    let list = fields.each("dependencies", Dependency::from_fields)?;
    let mut names = BTreeSet::new();
    for dependency in &list {
        let alias = &dependency.alias;
        if !alias.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-')) {
            return Err(Error::input(format!(
                "`dependencies`: the alias {alias:?} may hold only letters, digits, `_` and `-`"
            )));
        }
        if !names.insert(dependency.local_name()) {
            return Err(Error::input(format!(
                "`dependencies`: two have the name or alias {:?}",
                dependency.local_name()
            )));
        }
    }
    Ok((!fields.get("dependencies").is_null()).then_some(list))
}

impl Dependency {
    fn from_fields(fields: Fields<'_>) -> Result<Self> {
        let import = |item: &Value| match item {
            Value::String(export) => Some(Import { child: format!("exports.{export}"), parent: ".".into() }),
            Value::Object(paths) => {
                let path = |key| paths.get(key).and_then(|path| text(path, key).ok()).unwrap_or("<nil>".into());
                Some(Import { child: path("child"), parent: path("parent") })
            }
            _ => None,
        };
        Ok(Self {
            name: fields.line("name")?,
            version: fields.line("version")?,
            repository: fields.line("repository")?,
            condition: fields.line("condition")?,
            tags: fields.lines("tags")?,
            enabled: fields.flag("enabled")?,
            import_values: fields.list("import-values")?.iter().filter_map(import).collect(),
            alias: fields.line("alias")?,
        })
    }

    /// The key of its values in the parent's.
    pub fn local_name(&self) -> &str {
        if self.alias.is_empty() { &self.name } else { &self.alias }
    }

    pub fn accepts(&self, version: &str) -> bool {
        satisfies(version, &self.version)
    }

    pub fn condition_paths(&self) -> impl Iterator<Item = &str> {
        self.condition.trim().split(',').filter(|path| !path.is_empty())
    }
}

/// False also if either does not parse.
pub(super) fn satisfies(version: &str, constraint: &str) -> bool {
    matches!((Constraint::parse(constraint), Version::parse(version)), (Ok(range), Ok(version)) if range.matches(&version))
}

impl Lock {
    pub fn read(chart: &Chart) -> Result<Option<Self>> {
        let from_fields = |fields: Fields<'_>| {
            // Helm cannot read a record in which this is not a time.
            let generated = Some(fields.line("generated")?).filter(|time| time.parse::<jiff::Timestamp>().is_ok());
            Ok(Self {
                generated: generated.unwrap_or("0001-01-01T00:00:00Z".into()),
                digest: fields.line("digest")?,
                dependencies: fields.each("dependencies", Dependency::from_fields)?,
            })
        };
        Ok(read_file(chart, "requirements.lock", from_fields)?.or(read_file(chart, "Chart.lock", from_fields)?))
    }
}

fn read_file<T>(chart: &Chart, name: &str, convert: impl Fn(Fields<'_>) -> Result<T>) -> Result<Option<T>> {
    let Some(file) = chart.file(name) else { return Ok(None) };
    let place = chart.place_of(name);
    let data = file.read()?;
    let text = deployer_core::yaml::decode(&data, &place)?;
    let top = deployer_core::yaml::first_document(&text, &place)?.unwrap_or_default();
    Fields::of(&top, name).and_then(convert).map(Some).map_err(|error| {
        // Every message here begins with the key at fault.
        let key = error.message().split(['`', '.']).nth(1).unwrap_or_default();
        let line = text.lines().position(|line| line.strip_prefix(key).is_some_and(|rest| rest.starts_with(':')));
        error.at(line.into_iter().fold(Location::new(place), |location, line| location.with_line(line + 1)))
    })
}

/// A map, read as Go reads one into a struct: keys in any case, and any scalar as a string.
#[derive(Clone, Copy)]
struct Fields<'a>(Option<&'a Map<String, Value>>);

impl<'a> Fields<'a> {
    fn of(value: &'a Value, what: &str) -> Result<Self> {
        match value {
            Value::Null | Value::Object(_) => Ok(Self(value.as_object())),
            _ => Err(Error::input(format!("`{what}` must be a map"))),
        }
    }

    fn get(self, key: &str) -> &'a Value {
        let found = self.0.into_iter().flatten().rfind(|(name, _)| name.eq_ignore_ascii_case(key));
        found.map_or(&Value::Null, |(_, value)| value)
    }

    fn line(self, key: &str) -> Result<String> {
        text(self.get(key), key).map(printable)
    }

    fn flag(self, key: &str) -> Result<bool> {
        match self.get(key) {
            Value::Null => Ok(false),
            other => other.as_bool().ok_or_else(|| Error::input(format!("`{key}` must be true or false"))),
        }
    }

    fn list(self, key: &str) -> Result<&'a [Value]> {
        match self.get(key) {
            Value::Null => Ok(&[]),
            Value::Array(items) => Ok(items),
            _ => Err(Error::input(format!("`{key}` must be a list"))),
        }
    }

    fn lines(self, key: &str) -> Result<Vec<String>> {
        self.list(key)?.iter().map(|item| text(item, key).map(printable)).collect()
    }

    fn each<T>(self, key: &str, convert: impl Fn(Fields<'_>) -> Result<T>) -> Result<Vec<T>> {
        let item = |(item, number): (&Value, usize)| {
            let fields = item.as_object().ok_or_else(|| Error::input("it must be a map"));
            fields
                .and_then(|map| convert(Fields(Some(map))))
                .map_err(|error| error.context(format!("`{key}` item {number}")))
        };
        self.list(key)?.iter().zip(1..).map(item).collect()
    }
}

fn text(value: &Value, key: &str) -> Result<String> {
    Ok(match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Number(number) if number.is_f64() => {
            // Helm rounds to 32 bits on the way, so `appVersion: 1.23456789` loses digits.
            let rounded = (number.as_f64().unwrap_or_default() as f32).to_string().parse().unwrap_or_default();
            deployer_gotemplate::fmt::format_float(rounded, 'g', None)
        }
        Value::Bool(_) | Value::Number(_) => value.to_string(),
        _ => return Err(Error::input(format!("`{key}` must be text"))),
    })
}

/// Any white space becomes a space, and what cannot be printed is dropped.
fn printable(text: String) -> String {
    if text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
        return text;
    }
    let invisible =
        |c: &char| c.is_control() || matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}');
    text.chars().map(|c| if c.is_whitespace() { ' ' } else { c }).filter(|c| !invisible(c)).collect()
}
