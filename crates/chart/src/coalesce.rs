//! Fills a map of values with the defaults of a chart and its subcharts.
//!
//! Maps are changed in place and moved, not copied. Nested maps under `global` end up shared between a chart and its
//! subcharts, as in Helm, where charts rely on a subchart's global defaults reaching the parent that way.

use std::collections::BTreeSet;
use std::fmt;

use super::tree::Node;
use deployer_core::error::{Error, Result};
use deployer_gotemplate::{CallResult, Map, Value, limits};

pub(super) const GLOBAL: &str = "global";

/// What a null does.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Nulls {
    /// It deletes the default beneath it, and is itself dropped from defaults.
    Delete,
    /// It stays, to delete a default later.
    Keep,
}

/// How a pass gets at each chart's defaults.
#[derive(Clone, Copy)]
pub(super) enum Defaults<'a> {
    /// It uses them up.
    Take,
    /// It copies them.
    Copy,
    /// It copies only what is reached through these keys. No other key can affect the outcome at those paths.
    Only(&'a BTreeSet<&'a str>),
}

impl Defaults<'_> {
    pub fn of(self, values: &Map) -> CallResult<Map> {
        match self {
            Self::Take => Ok(values.clone()),
            Self::Copy => deep_copy(values),
            Self::Only(keys) => copy_only(values, keys, 0),
        }
    }
}

pub(super) fn deep_copy(map: &Map) -> CallResult<Map> {
    Ok(Value::from(map.clone()).deep_copy()?.as_map().cloned().unwrap_or_default())
}

fn copy_only(map: &Map, keys: &BTreeSet<&str>, depth: usize) -> CallResult<Map> {
    limits::descend(depth, |depth| {
        let entries = map.entries();
        let wanted = entries.iter().filter(|(key, _)| keys.contains(key.as_str()));
        wanted
            .map(|(key, value)| match value {
                Value::Map(inner) => Ok((key.clone(), copy_only(inner, keys, depth)?.into())),
                other => Ok((key.clone(), other.clone())),
            })
            .collect()
    })
}

/// A dotted path, spelled out only for a message.
#[derive(Clone, Copy)]
pub(super) struct KeyPath<'a>(Option<(&'a KeyPath<'a>, &'a str)>);

impl KeyPath<'_> {
    pub const ROOT: Self = Self(None);
}

impl fmt::Display for KeyPath<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut keys: Vec<_> = std::iter::successors(self.0, |(parent, _)| parent.0).map(|(_, key)| key).collect();
        keys.reverse();
        f.write_str(&keys.join("."))
    }
}

pub(super) struct Pass<'a> {
    nulls: Nulls,
    defaults: Defaults<'a>,
    pub warnings: Vec<String>,
}

impl<'a> Pass<'a> {
    pub fn new(nulls: Nulls, defaults: Defaults<'a>) -> Self {
        Self { nulls, defaults, warnings: Vec::new() }
    }

    /// Adds to `values` the defaults of `chart`, and under each subchart's name its defaults and the globals.
    pub fn chart(&mut self, chart: &Node<'_>, values: &Map, path: KeyPath<'_>) -> Result<()> {
        for (key, default) in self.defaults.of(&chart.defaults)?.to_vec() {
            let path = KeyPath(Some((&path, &key)));
            match (values.get(&key), default) {
                (Some(Value::Nil), _) if self.nulls == Nulls::Delete => drop(values.remove(&key)),
                (Some(Value::Map(given)), Value::Map(default)) => {
                    // Nulls meant for a subchart must last until its own defaults are reached.
                    let for_subchart = chart.subcharts.iter().any(|subchart| subchart.name == key.as_str());
                    let nulls = if for_subchart { Nulls::Keep } else { self.nulls };
                    if nulls == Nulls::Delete {
                        drop_nulls(&default, 0)?;
                    }
                    self.tables(&given, &default, nulls, path, 0)?;
                }
                (Some(Value::Map(_)), default) if !default.is_nil() => {
                    self.warn(path, "is a map, but its default is not")
                }
                (Some(_), _) => {}
                (None, Value::Nil) if self.nulls == Nulls::Delete => {}
                (None, default) => {
                    if let (Value::Map(default), Nulls::Delete) = (&default, self.nulls) {
                        drop_nulls(default, 0)?;
                    }
                    values.insert(key, default);
                }
            }
        }
        self.subcharts(chart, values, path)
    }

    pub fn subcharts(&mut self, chart: &Node<'_>, values: &Map, path: KeyPath<'_>) -> Result<()> {
        for subchart in &chart.subcharts {
            let path = KeyPath(Some((&path, subchart.name)));
            let Value::Map(own) = values.get(subchart.name).unwrap_or_else(|| Map::new().into()) else {
                return Err(Error::input(format!(
                    "the value `{path}` must be a map: it holds the values of a subchart"
                )));
            };
            values.insert(subchart.name, own.clone());
            self.inherit_globals(&own, values, KeyPath(Some((&path, GLOBAL))))?;
            self.chart(subchart, &own, path)?;
        }
        Ok(())
    }

    fn inherit_globals(&mut self, child: &Map, parent: &Map, path: KeyPath<'_>) -> CallResult<()> {
        let globals = |values: &Map| values.get(GLOBAL).unwrap_or_else(|| Map::new().into());
        let (Value::Map(own), Value::Map(inherited)) = (globals(child), globals(parent)) else {
            self.warn(path, "is not inherited, since it or the parent's is not a map");
            return Ok(());
        };
        for (key, value) in inherited.to_vec() {
            let path = KeyPath(Some((&path, &key)));
            match (value, own.get(&key)) {
                (Value::Map(table), None) => own.insert(key, table.shallow_copy()),
                (Value::Map(table), Some(Value::Map(beneath))) => {
                    let table = table.shallow_copy();
                    self.tables(&table, &beneath, Nulls::Keep, path, 0)?;
                    own.insert(key, table);
                }
                (Value::Map(_), Some(_)) | (_, Some(Value::Map(_))) => {
                    self.warn(path, "is not inherited, since only one of it and the parent's is a map");
                }
                (value, _) => own.insert(key, value),
            }
        }
        child.insert(GLOBAL, own);
        Ok(())
    }

    /// Adds to `over` whatever only `under` has, at any depth.
    pub fn fill(&mut self, over: &Map, under: &Map) -> CallResult<()> {
        self.tables(over, under, self.nulls, KeyPath::ROOT, 0)
    }

    fn tables(&mut self, over: &Map, under: &Map, nulls: Nulls, path: KeyPath<'_>, depth: usize) -> CallResult<()> {
        limits::descend(depth, |depth| {
            for (key, default) in under.to_vec() {
                let path = KeyPath(Some((&path, &key)));
                match (over.get(&key), default) {
                    (None, default) => over.insert(key, default),
                    (Some(_), Value::Nil) => {}
                    (Some(Value::Nil), _) if nulls == Nulls::Delete => drop(over.remove(&key)),
                    (Some(Value::Nil), _) => {}
                    (Some(Value::Map(given)), Value::Map(default)) => {
                        self.tables(&given, &default, nulls, path, depth)?
                    }
                    (Some(_), Value::Map(_)) => self.warn(path, "is not a map, but its default is"),
                    (Some(Value::Map(_)), _) => self.warn(path, "is a map, but its default is not"),
                    (Some(_), _) => {}
                }
            }
            Ok(())
        })
    }

    fn warn(&mut self, path: KeyPath<'_>, problem: &str) {
        self.warnings.push(format!("the value `{path}` {problem}"));
    }
}

fn drop_nulls(map: &Map, depth: usize) -> CallResult<()> {
    limits::descend(depth, |depth| {
        let mut nulls = Vec::new();
        for (key, value) in map.entries().iter() {
            match value {
                Value::Nil => nulls.push(key.clone()),
                Value::Map(inner) => drop_nulls(inner, depth)?,
                _ => {}
            }
        }
        nulls.iter().for_each(|key| drop(map.remove(key)));
        Ok(())
    })
}
