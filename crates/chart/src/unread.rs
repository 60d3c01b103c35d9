//! Warns of values that no template reads, such as a misspelt key.
//!
//! A key that the chart's defaults have is taken to be read, and so is all beneath a default that is an empty map. So
//! most renders have no key in doubt, and pay only for comparing the user's keys with the defaults.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::UserValues;
use super::coalesce::GLOBAL;
use super::scope::Scope;
use super::tree::{Node, TAGS, deciding_keys};
use deployer_core::error::nearest;
use deployer_gotemplate::{Map, Str, Templates, Value, Watched};

const MOST_DOUBTS: usize = 200;
const MOST_WARNINGS: usize = 10;
const DEEPEST_KEY: usize = 20;
/// Two keys that begin with this many of the same letters are taken to be about the same thing.
const SHORTEST_STEM: usize = 5;

/// The user's keys that the defaults do not have, and what is needed to judge them.
#[derive(Default)]
pub(super) struct Doubts {
    keys: Vec<Doubt>,
    /// The values that are templates, which `tpl` may run.
    texts: Vec<Str>,
    /// How often each word is a key or a string in the values. A template may look one value up by another.
    words: BTreeMap<String, usize>,
}

struct Doubt {
    path: Vec<Str>,
    /// The keys that the defaults have beside it.
    siblings: Vec<Str>,
    /// The path of a default with the same key.
    namesake: Option<String>,
}

impl Doubt {
    fn key(&self) -> &str {
        self.path.last().map_or("", Str::as_str)
    }
}

impl Doubts {
    /// Call it before the values are coalesced, which uses up the defaults.
    pub fn find(root: &Node<'_>, user: &UserValues) -> Self {
        let (mut doubts, given) = (Self::default(), user.to_map());
        doubts.compare(&given, std::slice::from_ref(&root.defaults), Some(root), &mut Vec::new());
        if doubts.keys.is_empty() {
            return doubts;
        }
        let mut switches = BTreeSet::new();
        deciding_keys(root.chart, &mut switches);
        doubts.keys.retain(|doubt| !switches.contains(doubt.key()));
        doubts.words = doubts.keys.iter().map(|doubt| (doubt.key().to_owned(), 0)).collect();

        doubts.survey(given, None);
        let mut nodes = VecDeque::from([(String::new(), root)]);
        while let Some((path, node)) = nodes.pop_front() {
            doubts.survey(node.defaults.clone(), Some(&path));
            nodes.extend(node.subcharts.iter().map(|subchart| (format!("{path}{}.", subchart.name), subchart)));
        }
        doubts
    }

    /// `chart` is present where `given` holds the values of a chart.
    fn compare(&mut self, given: &Map, defaults: &[Map], chart: Option<&Node<'_>>, path: &mut Vec<Str>) {
        for (key, value) in given.to_vec() {
            let subchart = chart.and_then(|chart| chart.subcharts.iter().find(|it| it.name == key.as_str()));
            let is_switched_off = subchart.is_none() && chart.is_some_and(|chart| declares(chart, &key));
            // Files of values are shared between charts for their globals, and hold YAML anchors under such names.
            let is_shared = chart.is_some() && [GLOBAL, TAGS].contains(&key.as_str());
            let is_anchor = ["x-", "_", "."].iter().any(|start| key.starts_with(start));
            if value.is_nil() || is_switched_off || is_shared || is_anchor || self.keys.len() == MOST_DOUBTS {
                continue;
            }
            let mut beneath: Vec<Value> = defaults.iter().filter_map(|map| map.get(&key)).collect();
            beneath.extend(subchart.map(|subchart| subchart.defaults.clone().into()));
            let maps: Vec<Map> =
                beneath.iter().filter_map(Value::as_map).filter(|it| !it.is_empty()).cloned().collect();
            path.push(key);
            match &value {
                _ if beneath.is_empty() => {
                    let siblings = defaults.iter().flat_map(Map::to_vec).map(|(key, _)| key).collect();
                    self.keys.push(Doubt { path: path.clone(), siblings, namesake: None });
                }
                Value::Map(given) if (subchart.is_some() || !maps.is_empty()) && path.len() < DEEPEST_KEY => {
                    self.compare(given, &maps, subchart, path);
                }
                _ => {}
            }
            path.pop();
        }
    }

    /// Notes the templates and the words in `values`. `prefix` is present for defaults, and is their path.
    fn survey(&mut self, values: Map, prefix: Option<&str>) {
        let mut pending = VecDeque::from([(prefix.map(str::to_owned), Value::from(values))]);
        while let Some((prefix, value)) = pending.pop_front() {
            match value {
                Value::Str(text) if text.contains("{{") => self.texts.push(text),
                Value::Str(text) => self.words.get_mut(text.as_str()).into_iter().for_each(|count| *count += 1),
                Value::List(items) => pending.extend(items.iter().map(|item| (None, item.clone()))),
                Value::Map(map) => {
                    for (key, value) in map.entries().iter() {
                        if let Some(count) = self.words.get_mut(key.as_str()) {
                            *count += 1;
                            for doubt in self.keys.iter_mut().filter(|it| it.key() == key.as_str()) {
                                doubt.namesake =
                                    doubt.namesake.take().or(prefix.as_ref().map(|it| format!("{it}{key}")));
                            }
                        }
                        let prefix = prefix.as_ref().filter(|_| value.as_map().is_some());
                        pending.push_back((prefix.map(|prefix| format!("{prefix}{key}.")), value.clone()));
                    }
                }
                _ => {}
            }
        }
    }

    /// `runs` are the templates that make output, each with its chart.
    pub fn warnings(mut self, templates: &Templates, runs: &[(&str, &Scope<'_>)], scopes: &[Scope<'_>]) -> Vec<String> {
        if self.keys.is_empty() {
            return Vec::new();
        }
        self.texts.extend(scopes.iter().flat_map(templated_files));
        // A text may be a template only together with others, so its words count even if it does not parse.
        self.keys.retain(|doubt| !self.texts.iter().any(|text| text.contains(&format!(".{}", doubt.key()))));
        // The rest are for other programs, such as Alertmanager.
        self.texts.retain(|text| text.contains("Values") || text.contains("include"));

        let mut watched = Watched::default();
        watched.methods = &["AsMap", "PathValue", "Table", "YAML"];
        let mut values = BTreeMap::from([(Vec::new(), watched.add())]);
        let mut parts = Vec::new();
        for doubt in &self.keys {
            let (mut path, mut parent, mut part) = (Vec::new(), 0, 0);
            for key in &doubt.path {
                path.push(key.as_str());
                parent = part;
                part = *values.entry(path.clone()).or_insert_with(|| {
                    let child = watched.add();
                    watched.link(parent, key, child);
                    child
                });
            }
            parts.push((doubt, parent, part));
        }
        let data = watch_scopes(scopes, &values, &mut watched);
        let runs: Vec<_> = runs.iter().filter_map(|(name, scope)| Some((*name, *data.get(&*scope.path)?))).collect();
        templates.trace_reads(&runs, &self.texts, &|key| self.words.get(key).is_some_and(|it| *it > 1), &mut watched);

        parts.retain(|(_, _, part)| !watched.is_read(*part));
        let shown =
            parts.iter().take(MOST_WARNINGS).map(|(doubt, parent, _)| doubt.warning(watched.other_keys(*parent)));
        let more = parts.len().saturating_sub(MOST_WARNINGS);
        shown.chain((more > 0).then(|| format!("no template reads {more} more of the values"))).collect()
    }
}

impl Doubt {
    fn warning<'a>(&'a self, keys_read: impl Iterator<Item = &'a str>) -> String {
        let path = Vec::from_iter(self.path.iter().map(Str::as_str)).join(".");
        let (key, parent) = (self.key(), &path[..path.len() - self.key().len()]);
        let siblings: Vec<&str> = keys_read.chain(self.siblings.iter().map(Str::as_str)).collect();
        let stem = |other: &&str| key.bytes().zip(other.bytes()).take_while(|(a, b)| a.eq_ignore_ascii_case(b)).count();
        let related = siblings.iter().copied().rev().max_by_key(stem).filter(|it| stem(it) >= SHORTEST_STEM);
        let sibling = nearest(key, siblings.iter().copied()).or(related).map(|sibling| format!("{parent}{sibling}"));
        let hint = sibling.or_else(|| self.namesake.clone()).map(|meant| format!("; did you mean `{meant}`?"));
        let is_misplaced_path = key.split_once('.').is_some_and(|(first, _)| siblings.contains(&first));
        let hint = if is_misplaced_path { Some("; its dots are part of one key, so nest it".into()) } else { hint };
        format!("no template reads the value `{path}`{}", hint.unwrap_or_default())
    }
}

fn declares(node: &Node<'_>, subchart: &str) -> bool {
    node.chart.metadata.dependencies.iter().flatten().any(|dependency| dependency.local_name() == subchart)
}

/// Watches the `.` of each chart that has watched `values`, and returns those parts by the chart's path.
fn watch_scopes<'a>(
    scopes: &'a [Scope<'_>],
    values: &BTreeMap<Vec<&str>, usize>,
    watched: &mut Watched,
) -> BTreeMap<&'a str, usize> {
    let mut data = BTreeMap::new();
    for scope in scopes {
        let keys: Vec<&str> = scope.path.split("/charts/").skip(1).collect();
        let Some((_, own_values)) = values.iter().find(|(path, _)| **path == keys) else { continue };
        let own = watched.add();
        watched.link(own, "Values", *own_values);
        if let Some((parent, name)) = scope.path.rsplit_once("/charts/")
            && let Some(parent) = data.get(parent)
        {
            let subcharts = watched.add();
            watched.link(*parent, "Subcharts", subcharts);
            watched.link(subcharts, name, own);
        }
        data.insert(scope.path.as_str(), own);
    }
    data
}

/// The files that a chart may give to `tpl`.
fn templated_files(scope: &Scope<'_>) -> Vec<Str> {
    let files =
        scope.node.chart.plain_files().filter(|file| !file.name.starts_with("crds/") && file.name != "README.md");
    let holds = |data: &[u8], text: &str| memchr::memmem::find(data, text.as_bytes()).is_some();
    let contents = files.filter_map(|file| file.read().ok());
    let templated = contents.filter(|data| holds(data, "{{") && (holds(data, "Values") || holds(data, "include ")));
    templated.map(|data| Str::from_bytes(&data)).collect()
}
