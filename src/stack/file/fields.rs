//! The keys of a step, or of the stack, with their expressions filled in.

use std::collections::BTreeMap;
use std::time::Duration;

use super::keys::{self, Key, Reads, STACK_KEYS, STEP_KEYS, Sort, one_or_many};
use crate::error::{Error, Location, Result};
use crate::stack::content::{ChartReference, Reference};
use crate::stack::expression::{OPEN, Scope, has_expression};
use crate::yaml::node::{Content, Node};

/// The keys of a patch layer that refuse a null.
const NEVER_NULL: [&str; 3] = ["target", "container", "optional"];

/// Every value has passed its key's check, so reading one cannot fail.
#[derive(Default)]
pub(in crate::stack) struct Fields {
    values: BTreeMap<&'static str, Node>,
    /// Whether something was left out, because it reads an output that is not known yet.
    pub is_partial: bool,
}

impl Fields {
    pub fn of_stack(root: &Node, scope: &Scope) -> Result<Self> {
        Self::fill(root, scope, STACK_KEYS.iter().filter(|key| key.reads == Reads::Vars))
    }

    pub fn of_step(step: &Node, scope: &Scope) -> Result<Self> {
        Self::fill(step, scope, STEP_KEYS.iter().filter(|key| key.name != "when"))
    }

    /// Only whether the step is switched on: the rest of one that is not may well be unusable. `None` if not known.
    pub fn when(step: &Node, scope: &Scope) -> Result<Option<bool>> {
        let Some(written) = step.get("when") else { return Ok(Some(true)) };
        if !scope.knows(written)? {
            return Ok(None);
        }
        // All of it is a test, to which a variable with no value is false.
        let value = Scope { tolerates_unset: true, ..scope.clone() }.fill(written)?;
        if value.is_null() && has_expression(written) {
            return Ok(Some(false));
        }
        STEP_KEYS.iter().filter(|key| key.name == "when").try_for_each(|key| key.check(&value))?;
        value.expect_bool("`when`").map(Some)
    }

    /// Whether the step only sets fields, as far as that can be told without the rest of it.
    pub fn is_fields_only(step: &Node, scope: &Scope) -> bool {
        let fields = Self::fill(step, scope, STEP_KEYS.iter().filter(|key| key.name == "fieldsOnly"));
        fields.is_ok_and(|fields| fields.is_on("fieldsOnly"))
    }

    fn fill(map: &Node, scope: &Scope, keys: impl Iterator<Item = &'static Key>) -> Result<Self> {
        let mut fields = Self::default();
        for (key, written) in keys.filter_map(|key| Some((key, map.get(key.name)?))) {
            let value = if scope.knows(written)? {
                scope.fill(written)?
            } else {
                fields.is_partial = true;
                scope.check_known_expressions(written)?;
                if key.name == "settings" {
                    fields.values.extend(known_part(written, scope)?.map(|known| (key.name, known)));
                }
                let (Sort::FilesOrMaps | Sort::Command) = key.sort else { continue };
                let mut items = Vec::new();
                for item in one_or_many(written) {
                    match (scope.knows(item)?, key.sort) {
                        (true, _) => items.push(scope.fill(item)?),
                        // The words of a command keep their places.
                        (false, Sort::Command) => items.push(Node::from_json("".into(), &item.at)),
                        (false, _) if key.name == "patches" => items.extend(known_part(item, scope)?),
                        (false, _) => {}
                    }
                }
                let content = Content::List(items);
                Node { at: written.at.clone(), content }
            };
            key.check(&value)?;
            // A variable that was left unset must not send a step to the default cluster or namespace.
            let is_blank = value.text().is_none_or(str::is_empty);
            if is_blank && ["context", "namespace"].contains(&key.name) && has_expression(written) {
                return Err(Error::input(format!("the expression in `{}` gives no name", key.name)).at(value.at));
            }
            if !value.is_null() {
                fields.values.insert(key.name, value);
            } else if ["yaml", "chart", "component", "run"].contains(&key.name) {
                return Err(Error::input(format!("`{}` is null", key.name)).at(value.at));
            }
        }
        Ok(fields)
    }

    pub fn node(&self, key: &str) -> Option<&Node> {
        self.values.get(key)
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.node(key)?.text()
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        self.node(key)?.scalar()?.as_bool()
    }

    pub fn is_on(&self, key: &str) -> bool {
        self.flag(key) == Some(true)
    }

    pub fn count(&self, key: &str) -> Option<usize> {
        keys::count(self.node(key)?)
    }

    pub fn duration(&self, key: &str) -> Option<Duration> {
        keys::duration(self.node(key)?)
    }

    pub fn items(&self, key: &str) -> &[Node] {
        self.node(key).map(one_or_many).unwrap_or_default()
    }

    /// The strings among the items of `key`, each with its place.
    pub fn texts(&self, key: &str) -> impl Iterator<Item = (&str, &Location)> {
        self.items(key).iter().filter_map(|item| Some((item.text()?, &item.at)))
    }

    pub fn pairs(&self, key: &str) -> impl Iterator<Item = (&str, &str, &Location)> {
        let entries = self.node(key).and_then(|map| map.expect_map(key).ok()).unwrap_or_default();
        entries.iter().filter_map(|(name, value)| Some((name.as_str(), value.text()?, &value.at)))
    }

    pub fn chart(&self) -> Option<(Reference, &Location)> {
        let (chart, at) = self.texts("chart").next()?;
        let [repo, version, sha256, save_to] =
            ["repo", "version", "sha256", "saveTo"].map(|key| self.text(key).map(String::from));
        Some((Reference::Chart(ChartReference { chart: chart.to_owned(), repo, version, sha256, save_to }), at))
    }

    /// All that these fields name outside the file.
    pub fn references(&self) -> Vec<(Reference, Location)> {
        let file_keys = ["patches", "valuesFiles", "valuesTemplate", "valuesContext", "settingsFiles"];
        let files = file_keys.into_iter().flat_map(|key| self.texts(key));
        let files = files.chain(self.pairs("setFile").map(|(_, path, at)| (path, at)));
        (self.chart().into_iter())
            .chain(self.texts("component").map(|(name, at)| (Reference::Component(name.into()), at)))
            .chain(self.texts("yaml").map(|(path, at)| (Reference::Manifests(path.into()), at)))
            .chain(files.map(|(path, at)| (Reference::File(path.into()), at)))
            .map(|(reference, at)| (reference, at.clone()))
            .collect()
    }
}

/// A map with null for each value that is not known yet, so that its keys can still be checked.
fn known_part(map: &Node, scope: &Scope) -> Result<Option<Node>> {
    let Content::Map(entries) = &map.content else { return Ok(None) };
    let mut known = Vec::new();
    for (key, value) in entries.iter().filter(|(key, _)| !key.contains(OPEN)) {
        if scope.knows(value)? {
            known.push((key.clone(), scope.fill(value)?));
        } else if !NEVER_NULL.contains(&key.as_str()) {
            known.push((key.clone(), Node::from_json(serde_json::Value::Null, &value.at)));
        }
    }
    Ok(Some(Node { at: map.at.clone(), content: Content::Map(known) }))
}
