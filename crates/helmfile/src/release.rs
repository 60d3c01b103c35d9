//! A release with its templates inherited and its `{{ … }}` filled in.

use std::collections::BTreeMap;

use deployer_core::error::{Error, ErrorKind, Location, Result};
use deployer_core::yaml::node::{Content, Node, suggest};
use deployer_gotemplate::{Map, MapType, Value};

use crate::record::{Lists, Record, empty_map, into_items, list};
use crate::template::{Renderer, Struct};
use crate::tree::File;
use crate::{schema, yaml};

/// How often a release's name and the like are rendered, since each may use the others.
const MAX_ROUNDS: usize = 6;
/// How many templates one release may inherit, counting those that they inherit.
const MAX_INHERITED: usize = 100;

/// A release of a helmfile.
pub struct Release {
    pub at: Location,
    pub name: String,
    pub namespace: Option<String>,
    /// The kubeconfig context.
    pub context: Option<String>,
    /// The chart as it is written.
    pub chart: String,
    /// With `name`, `namespace` and `chart`.
    pub labels: BTreeMap<String, String>,
    pub presence: Presence,
    /// Whether the selectors ask for it.
    pub is_selected: bool,
    /// The places of the releases that its `needs` name.
    pub needs: Vec<usize>,
    /// The places of the releases that it follows only because their helmfile comes before its own.
    pub after: Vec<usize>,
    pub(crate) file: usize,
    pub(crate) spec: Node,
}

/// What the helmfile wants of a release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Presence {
    /// Nothing: its `condition` is false, or the `selectors` of a nested helmfile leave it out.
    Ignored,
    /// `installed: false`
    Removed,
    Installed,
}

pub fn read_all(renderer: &Renderer, file: &File, place: usize) -> Result<Vec<Release>> {
    let mut templates = file.spec.get("templates").cloned().unwrap_or_else(|| empty_map(&file.spec.at));
    let mut releases = Vec::new();
    for written in file.spec.items("releases") {
        let mut spec = Heritage { templates: &mut templates, open: Vec::new(), count: 0 }.of_release(written, file)?;
        add_defaults(&mut spec, file);
        let mut spec = Filler { renderer, file }.fill(spec)?;
        for key in ["namespace", "kubeContext"] {
            file.spec.given(key).into_iter().for_each(|value| spec.put(key, value.clone()));
        }
        releases.push(Release::of(spec, file, place)?);
    }
    Ok(releases)
}

impl Release {
    fn of(mut spec: Node, file: &File, place: usize) -> Result<Self> {
        let at = spec.at.clone();
        let lacks = |key| Error::input(format!("the release has no `{key}`")).at(at.clone());
        let name = spec.text_of("name").ok_or_else(|| lacks("name"))?.to_owned();
        let chart = spec.given("chart").or(spec.given("directory")).ok_or_else(|| lacks("chart"))?;
        let short_name = chart.text().and_then(|it| it.rsplit('/').next()).unwrap_or_default().to_owned();
        let chart = file.spec.given("chart").unwrap_or(chart).clone();
        let namespace = spec.text_of("namespace").map(str::to_owned);
        let context = spec.text_of("kubeContext").map(str::to_owned).or(file.default_context.clone());

        let mut own = spec.take("labels").unwrap_or_else(|| empty_map(&at));
        own.put_value("name", name.as_str(), &at);
        own.put_value("namespace", namespace.clone().unwrap_or_default(), &at);
        own.put_value("chart", short_name, &at);
        spec.put("labels", own);
        spec.put("chart", chart);
        let labels = labels_of(&spec).map(|(key, value)| (key.to_owned(), value.to_owned())).collect();

        let presence = match spec.flag_of("installed") {
            _ if !condition_holds(&spec, &file.values)? || !file.filter.includes(&labels) => Presence::Ignored,
            Some(false) => Presence::Removed,
            _ => Presence::Installed,
        };
        let (is_selected, chart) = (file.filter.selects(&labels), spec.text_of("chart").unwrap_or_default().to_owned());
        let (needs, after) = Default::default();
        Ok(Self { at, name, namespace, context, chart, labels, presence, is_selected, needs, after, file: place, spec })
    }
}

fn labels_of(spec: &Node) -> impl Iterator<Item = (&str, &str)> {
    spec.entries("labels").iter().map(|(key, value)| (key.as_str(), value.text().unwrap_or_default()))
}

/// `.Release`. Hooks know the version as `Version`, and values as `ChartVersion`.
pub fn to_value(spec: &Node) -> Value {
    let text = |key| Value::from(spec.text_of(key).unwrap_or_default());
    let labels: Map = labels_of(spec).map(|(key, value)| (key, value.into())).collect();
    let fields = vec![
        ("Name", text("name")),
        ("Namespace", text("namespace")),
        ("Labels", labels.with_type(&MapType::STRINGS).into()),
        ("Chart", text("chart")),
        ("ChartVersion", text("version")),
        ("Version", text("version")),
        ("KubeContext", text("kubeContext")),
    ];
    Struct::value("state.ReleaseSpec", fields)
}

/// What the templates in a release, and its files of values, see.
pub fn template_data(spec: &Node, file: &File) -> Value {
    let text = |key| Value::from(file.spec.text_of(key).unwrap_or_default());
    let fields = vec![
        ("Environment", file.environment.clone()),
        ("Release", to_value(spec)),
        ("Values", file.values.clone()),
        ("StateValues", file.values.clone()),
        ("KubeContext", text("kubeContext")),
        ("Namespace", text("namespace")),
        ("Chart", text("chart")),
    ];
    Struct::value("state.releaseTemplateData", fields)
}

fn add_defaults(spec: &mut Node, file: &File) {
    let mut defaults = empty_map(&spec.at);
    // Unlike all else, the common labels win over the release's.
    file.spec.get("commonLabels").into_iter().for_each(|labels| defaults.put("labels", labels.clone()));
    let context = file.spec.get("helmDefaults").and_then(|it| it.given("kubeContext"));
    if let Some(context) = context.filter(|_| spec.given("kubeContext").is_none()) {
        defaults.put("kubeContext", context.clone());
    }
    spec.absorb(defaults, Lists::Append);
}

/// A `condition` is the path of an `enabled` in the state values. Only that last key may be missing.
fn condition_holds(spec: &Node, values: &Value) -> Result<bool> {
    let Some((condition, node)) = spec.text_of("condition").zip(spec.get("condition")) else { return Ok(true) };
    let refuse = |message: String| Error::input(message).at(node.at.clone());
    let keys: Vec<_> = condition.split('.').collect();
    let [parents @ .., "enabled"] = &keys[..] else {
        return Err(refuse("a `condition` must end in `enabled`, as in `metrics.enabled`".to_owned()));
    };
    let mut map = values.as_map().cloned().unwrap_or_default();
    for (index, key) in parents.iter().enumerate() {
        let Some(Value::Map(inner)) = map.get(key) else {
            return Err(refuse(format!(
                "the state values have no map `{}` for the `condition`",
                keys[..=index].join(".")
            )));
        };
        map = inner;
    }
    Ok(matches!(map.get("enabled"), Some(Value::Bool(true))))
}

/// Works out `inherit`.
struct Heritage<'a> {
    templates: &'a mut Node,
    /// The templates that are being inherited, the outermost first.
    open: Vec<String>,
    count: usize,
}

impl Heritage<'_> {
    fn of_release(&mut self, written: &Node, file: &File) -> Result<Node> {
        let mut release = written.clone();
        let own = into_items(release.take("inherit"));
        let mut all: Vec<Node> = Vec::new();
        for default in file.spec.items("defaultInherit") {
            let name = default.text().unwrap_or_default().trim();
            if own.iter().chain(&all).all(|item| item.text_of("template") != Some(name)) {
                all.push(Node::from_json(serde_json::json!({"template": name}), &default.at));
            }
        }
        all.extend(own);
        release.put("inherit", list(all, &written.at));
        Ok(self.resolve(release)?.0)
    }

    /// `spec` laid over its templates, and the template that its `installed` first came from.
    fn resolve(&mut self, mut spec: Node) -> Result<(Node, Option<String>)> {
        let (mut merged, mut decider) = (empty_map(&spec.at), None);
        for item in into_items(spec.take("inherit")) {
            let Some(name) = item.text_of("template") else { continue };
            let template = self.template(name).map_err(|error| error.at(item.at.clone()))?;
            self.open.push(name.to_owned());
            let (mut template, inner) = self.resolve(template)?;
            self.open.pop();
            item.items("except").iter().filter_map(Node::text).for_each(|key| drop(template.take(key)));
            if decider.is_none() && template.get("installed").is_some() {
                decider = inner.or(Some(name.to_owned()));
            }
            merged.absorb(template, Lists::Append);
        }
        merged.absorb(spec, Lists::Append);
        // In helmfile, a release that turns a template's `installed: false` into true does so for all later releases
        // of that template too. Without this, we would remove releases that helmfile has installed.
        let template = decider.as_ref().and_then(|name| self.templates.get_mut(name));
        if let Some((template, installed)) = template.zip(merged.given("installed")) {
            template.put("installed", installed.clone());
        }
        Ok((merged, decider))
    }

    fn template(&mut self, name: &str) -> Result<Node> {
        self.count += 1;
        if self.open.iter().any(|open| open == name) {
            return Err(Error::input(format!(
                "templates inherit each other in a cycle: {} → {name}",
                self.open.join(" → ")
            )));
        }
        if self.count > MAX_INHERITED {
            return Err(Error::new(
                ErrorKind::Limit,
                format!("a release inherits more than {MAX_INHERITED} templates"),
            ));
        }
        self.templates.get(name).cloned().ok_or_else(|| {
            let known = self.templates.expect_map("").unwrap_or_default().iter().map(|(name, _)| name.as_str());
            Error::input(format!("the helmfile has no template `{name}`")).with_hint(suggest(name, known))
        })
    }
}

/// Renders the keys of a release that may hold a template.
struct Filler<'a> {
    renderer: &'a Renderer<'a>,
    file: &'a File,
}

impl Filler<'_> {
    fn fill(&self, written: Node) -> Result<Node> {
        let mut spec = self.with_identity(written)?;
        let data = template_data(&spec, self.file);
        for (key, flag) in [("installedTemplate", "installed"), ("waitTemplate", "wait"), ("verifyTemplate", "verify")]
        {
            let Some(mut template) = spec.take(key) else { continue };
            self.fill_texts(&mut template, &data)?;
            let text = template.text().unwrap_or_default().trim();
            let value = if text.is_empty() { Some(false) } else { schema::flag(text) };
            let refuse = || Error::input(format!("`{key}` must give true or false")).at(template.at.clone());
            spec.put_value(flag, value.ok_or_else(refuse)?, &template.at);
        }

        let mut values = Vec::new();
        for entry in into_items(spec.take("valuesTemplate")) {
            values.push(if entry.text().is_some() { entry } else { self.fill_map(&entry, &data)? });
        }
        values.extend(into_items(spec.take("values")));
        spec.put("values", list(values, &spec.at));
        for key in ["values", "secrets", "needs"] {
            let Some(Node { content: Content::List(items), .. }) = spec.get_mut(key) else { continue };
            items.iter_mut().filter(|it| it.text().is_some()).try_for_each(|it| self.fill_texts(it, &data))?;
        }

        let mut assignments = into_items(spec.take("setTemplate"));
        assignments.iter_mut().try_for_each(|it| self.fill_texts(it, &data))?;
        assignments.extend(into_items(spec.take("set")));
        spec.put("set", list(assignments, &spec.at));
        Ok(spec)
    }

    /// Fills in the keys that `.Release` shows. Each round sees the results of the one before, until none changes.
    fn with_identity(&self, mut spec: Node) -> Result<Node> {
        const KEYS: [&str; 5] = ["name", "namespace", "chart", "version", "labels"];
        let written: Vec<_> = KEYS.into_iter().filter_map(|key| Some((key, spec.get(key)?.clone()))).collect();
        for _ in 0..MAX_ROUNDS {
            let (data, mut has_changed) = (template_data(&spec, self.file), false);
            for (key, mut value) in written.iter().cloned() {
                self.fill_texts(&mut value, &data)?;
                if let Some(text) = value.text() {
                    value = Node::from_json(text.trim().into(), &value.at);
                }
                has_changed |= spec.get(key).map(Node::to_json) != Some(value.to_json());
                spec.put(key, value);
            }
            if !has_changed {
                return Ok(spec);
            }
        }
        Err(Error::input("the templates in the release's name, namespace, chart, version and labels use each other")
            .at(spec.at))
    }

    /// Renders every string in and below `node`.
    fn fill_texts(&self, node: &mut Node, data: &Value) -> Result<()> {
        match &mut node.content {
            Content::Scalar { value: serde_json::Value::String(text), .. } if text.contains("{{") => {
                *text = self.renderer.render(text, &node.at, &self.file.folder, data)?.text;
                Ok(())
            }
            Content::Scalar { .. } => Ok(()),
            Content::List(items) => items.iter_mut().try_for_each(|item| self.fill_texts(item, data)),
            Content::Map(entries) => entries.iter_mut().try_for_each(|(_, value)| self.fill_texts(value, data)),
        }
    }

    /// A map in `valuesTemplate` is written as YAML, rendered, and read again.
    fn fill_map(&self, map: &Node, data: &Value) -> Result<Node> {
        let text = crate::template::to_yaml(&yaml::value_of(map))?;
        let text = self.renderer.render(&text, &map.at, &self.file.folder, data)?.text;
        Ok(Node::from_json(Value::from(yaml::map(&text, &|_| map.at.clone())?).to_json()?, &map.at))
    }
}
