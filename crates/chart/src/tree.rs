//! The charts that take part in a render: aliases, conditions, tags and `import-values` applied.

use std::collections::BTreeSet;

use super::coalesce::{Defaults, GLOBAL, KeyPath, Nulls, Pass, deep_copy};
use super::metadata::{Dependency, Metadata};
use super::{Chart, UserValues, values};
use deployer_core::error::{Error, ErrorKind, Result};
use deployer_gotemplate::{CallResult, Map, Value};

/// Aliases multiply at each level, so the size of the files does not bound this.
const MAX_ALIASED_CHARTS: usize = 2_000;
pub(super) const TAGS: &str = "tags";

/// One use of a chart.
#[derive(Clone)]
pub(super) struct Node<'a> {
    pub chart: &'a Chart,
    /// Its alias, if it has one.
    pub name: &'a str,
    pub defaults: Map,
    pub subcharts: Vec<Node<'a>>,
    /// The declared dependencies that are enabled. Until they are worked out, all of them.
    dependencies: Vec<Dependency>,
}

impl<'a> Node<'a> {
    /// Reads every chart's defaults, and keeps the subcharts that `user` leaves enabled.
    pub fn resolve(chart: &'a Chart, user: &UserValues, warnings: &mut Vec<String>) -> Result<Self> {
        let mut root = Self::read(chart)?;
        if chart.metadata.dependencies.is_some() {
            let mut keys = BTreeSet::from([GLOBAL, TAGS]);
            deciding_keys(chart, &mut keys);
            let mut selection = Selection { keys: &keys, aliased: 0, warnings };
            selection.apply(&mut root, &user.to_map(), "")?;
        }
        root.absorb_subcharts(warnings)?;
        Ok(root)
    }

    /// The values that templates see. It uses up the defaults of every chart.
    pub fn coalesce(&self, user: &UserValues, warnings: &mut Vec<String>) -> Result<Map> {
        let values = user.to_map();
        let mut pass = Pass::new(Nulls::Delete, Defaults::Take);
        pass.chart(self, &values, KeyPath::ROOT)?;
        warnings.append(&mut pass.warnings);
        Ok(values)
    }

    /// Chart.yaml as templates and the release record see it.
    pub fn metadata(&self) -> Metadata {
        Metadata {
            name: self.name.to_owned(),
            dependencies: Some(self.dependencies.clone()),
            ..self.chart.metadata.clone()
        }
    }

    fn read(chart: &'a Chart) -> Result<Self> {
        let file = chart.file("values.yaml");
        let defaults =
            file.map(|file| values::read_defaults(&file.read()?, &chart.place_of(&file.name))).transpose()?;
        Ok(Self {
            chart,
            name: chart.name(),
            defaults: defaults.unwrap_or_default(),
            subcharts: chart.subcharts.iter().map(Self::read).collect::<Result<_>>()?,
            dependencies: chart.metadata.dependencies.clone().unwrap_or_default(),
        })
    }

    fn is_wanted_by(&self, dependency: &Dependency) -> bool {
        self.name == dependency.name && dependency.accepts(self.chart.version())
    }

    /// Makes the defaults of the subcharts, and what is imported from them, part of their parent's defaults.
    fn absorb_subcharts(&mut self, warnings: &mut Vec<String>) -> Result<()> {
        self.subcharts.iter_mut().try_for_each(|subchart| subchart.absorb_subcharts(warnings))?;
        if self.dependencies.is_empty() {
            return Ok(());
        }
        let mut pass = Pass::new(Nulls::Keep, Defaults::Copy);
        pass.subcharts(self, &self.defaults, KeyPath::ROOT)?;
        let imported = Map::new();
        for dependency in &self.dependencies {
            for import in &dependency.import_values {
                let from = format!("{}.{}", dependency.name, import.child);
                match find(&self.defaults, &from) {
                    Some(Value::Map(table)) => pass.fill(&imported, &nest(table, &import.parent))?,
                    _ => warnings.push(format!("{} imports `{from}`, which is not a map of values", self.name)),
                }
            }
        }
        if imported.is_empty() {
            return Ok(self.unshare_globals(&self.defaults)?);
        }
        self.defaults = deep_copy(&self.defaults)?;
        Ok(pass.fill(&self.defaults, &deep_copy(&imported)?)?)
    }

    fn unshare_globals(&self, values: &Map) -> CallResult<()> {
        for subchart in &self.subcharts {
            let Some(Value::Map(own)) = values.get(subchart.name) else { continue };
            if let Some(globals) = own.get(GLOBAL) {
                own.insert(GLOBAL, globals.deep_copy()?);
            }
            subchart.unshare_globals(&own)?;
        }
        Ok(())
    }
}

/// Decides which subcharts are enabled.
struct Selection<'a> {
    /// Every key on the way to a condition or a tag.
    keys: &'a BTreeSet<&'a str>,
    aliased: usize,
    warnings: &'a mut Vec<String>,
}

impl Selection<'_> {
    /// `values` are the top chart's at every level, and `prefix` leads from there to `node`'s.
    fn apply(&mut self, node: &mut Node<'_>, values: &Map, prefix: &str) -> Result<()> {
        let Some(declared) = &node.chart.metadata.dependencies else { return Ok(()) };
        let held = std::mem::take(&mut node.subcharts);
        let is_declared = |subchart: &&Node<'_>| declared.iter().any(|dependency| subchart.is_wanted_by(dependency));
        node.subcharts.extend(held.iter().filter(|subchart| !is_declared(subchart)).cloned());
        for dependency in declared {
            let Some(subchart) = held.iter().find(|subchart| subchart.is_wanted_by(dependency)) else { continue };
            let mut subchart = Node { name: dependency.local_name(), ..subchart.clone() };
            if !dependency.alias.is_empty() {
                self.give_own_defaults(&mut subchart)?;
            }
            node.subcharts.push(subchart);
        }

        let only = Defaults::Only(self.keys);
        let values = only.of(values)?;
        Pass::new(Nulls::Delete, only).chart(node, &values, KeyPath::ROOT)?;
        node.dependencies.clear();
        for dependency in declared {
            let name = dependency.local_name();
            if self.is_enabled(dependency, &values, prefix) {
                node.dependencies.push(Dependency { name: name.to_owned(), enabled: true, ..dependency.clone() });
            } else {
                node.subcharts.retain(|subchart| subchart.name != name);
            }
        }
        node.subcharts
            .iter_mut()
            .try_for_each(|subchart| self.apply(subchart, &values, &format!("{prefix}{}.", subchart.name)))
    }

    fn give_own_defaults(&mut self, node: &mut Node<'_>) -> Result<()> {
        self.aliased += 1;
        if self.aliased > MAX_ALIASED_CHARTS {
            let message = format!("aliases make more than the limit of {MAX_ALIASED_CHARTS} subcharts");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        node.defaults = deep_copy(&node.defaults)?;
        node.subcharts.iter_mut().try_for_each(|subchart| self.give_own_defaults(subchart))
    }

    /// The first condition that is set decides. Failing that, any true tag enables, and otherwise a false one disables.
    fn is_enabled(&mut self, dependency: &Dependency, values: &Map, prefix: &str) -> bool {
        let mut switch = |path: String, value: Option<Value>| match value? {
            Value::Bool(on) => Some(on),
            _ => {
                let name = dependency.local_name();
                self.warnings.push(format!("the value `{path}` is not true or false, so it does not switch {name}"));
                None
            }
        };
        let by_condition = dependency.condition_paths().map(|path| format!("{prefix}{path}")).find_map(|path| {
            let value = find(values, &path);
            switch(path, value)
        });
        let tags = values.get(TAGS);
        let tag = |name: &String| switch(format!("{TAGS}.{name}"), tags.as_ref()?.as_map()?.get(name));
        by_condition.or_else(|| dependency.tags.iter().filter_map(tag).max()).unwrap_or(true)
    }
}

/// Adds every key on the way to a subchart, a condition or a tag.
pub(super) fn deciding_keys<'a>(chart: &'a Chart, keys: &mut BTreeSet<&'a str>) {
    for dependency in chart.metadata.dependencies.iter().flatten() {
        keys.insert(dependency.local_name());
        keys.extend(dependency.condition_paths().flat_map(|path| path.split('.')));
        keys.extend(dependency.tags.iter().map(String::as_str));
    }
    for subchart in &chart.subcharts {
        keys.insert(subchart.name());
        deciding_keys(subchart, keys);
    }
}

/// The value at a dotted path.
pub(super) fn find(values: &Map, path: &str) -> Option<Value> {
    path.split('.').try_fold(Value::from(values.clone()), |parent, key| parent.as_map()?.get(key))
}

fn nest(table: Map, path: &str) -> Map {
    if path == "." { table } else { path.rsplit('.').fold(table, |inner, key| Map::from_iter([(key, inner.into())])) }
}
