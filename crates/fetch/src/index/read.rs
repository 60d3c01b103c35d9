//! Finds one chart in an index without building the rest, which may list a hundred thousand versions.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use granit_parser::{Event, Parser, ScalarStyle, StrInput};
use serde_json::value::RawValue;

use super::{Entry, Listing};
use deployer_core::version::Version;

/// Why a text is no index, and the line if one is to blame.
type Fault = (String, Option<usize>);

const MAX_DEPTH: usize = 100;

pub(super) fn listing(text: &str, chart: &str) -> Result<Listing, Fault> {
    let quickly = from_json(text, chart).or_else(|| from_section(text, chart));
    let mut listing = quickly.map_or_else(|| Reader::new(text).listing(chart), Ok)?;
    listing.entries.retain(|entry| !entry.url.is_empty());
    Ok(listing)
}

/// Reads what `helm repo index --json` writes. As YAML, that is one line, of which the parser would hold too much.
fn from_json(text: &str, chart: &str) -> Option<Listing> {
    #[derive(serde::Deserialize)]
    struct Index<'a> {
        #[serde(borrow)]
        entries: BTreeMap<String, &'a RawValue>,
    }
    let mut entries = serde_json::from_str::<Index>(text).ok()?.entries;
    let versions: Vec<&RawValue> =
        entries.remove(chart).and_then(|versions| serde_json::from_str(versions.get()).ok()).unwrap_or_default();
    let entry = |raw: &RawValue| Node::from_json(serde_json::from_str(raw.get()).unwrap_or_default()).to_entry();
    Some(Listing { entries: versions.into_iter().map(entry).collect(), others: entries.into_keys().collect() })
}

/// Parses only the chart's own lines, in an index that is laid out as Helm writes it. With any other layout, or an
/// alias that leads out of those lines, there is no answer and the whole has to be read.
fn from_section(text: &str, chart: &str) -> Option<Listing> {
    let (_, entries) = text.split_once("\nentries:")?;
    let start = memchr::memmem::rfind(entries.as_bytes(), format!("\n  {chart}:\n  - ").as_bytes())?;
    let mut lines = entries[start + 1..].split_inclusive('\n');
    let heading = lines.next()?;
    let is_within = |line: &&str| {
        let words = line.trim_start();
        line.starts_with("   ") || line.starts_with("  -") || words.is_empty() || words.starts_with('#')
    };
    let section: String = ["entries:\n", heading].into_iter().chain(lines.take_while(is_within)).collect();
    let is_top_level = |line: &str| line.starts_with(|c: char| !c.is_whitespace());
    let is_laid_out_so =
        entries.strip_prefix("\n  ").is_some_and(is_top_level) && !entries[..start].lines().any(is_top_level);
    Reader::new(&section).listing(chart).ok().filter(|listing| is_laid_out_so && !listing.entries.is_empty())
}

/// Scalars stay text, so that version `1.10` is not taken for 1.1. Aliases share their node.
#[derive(Default)]
enum Node<'a> {
    #[default]
    Nothing,
    Text(Cow<'a, str>),
    List(Vec<Rc<Node<'a>>>),
    /// Keys and values in turn.
    Map(Vec<Rc<Node<'a>>>),
}

impl<'a> Node<'a> {
    fn from_json(value: serde_json::Value) -> Self {
        let node = |value| Rc::new(Self::from_json(value));
        match value {
            serde_json::Value::String(text) => Self::Text(text.into()),
            serde_json::Value::Array(items) => Self::List(items.into_iter().map(node).collect()),
            serde_json::Value::Object(map) => {
                Self::Map(map.into_iter().flat_map(|(key, value)| [node(key.into()), node(value)]).collect())
            }
            _ => Self::Nothing,
        }
    }

    fn text(&self) -> &str {
        if let Self::Text(text) = self { text } else { "" }
    }

    fn items(&self) -> &[Rc<Node<'a>>] {
        if let Self::List(items) = self { items } else { &[] }
    }

    fn own(&self, key: &str) -> Option<&Node<'a>> {
        let Self::Map(pairs) = self else { return None };
        pairs.as_chunks().0.iter().rev().find(|[name, _]| name.text() == key).map(|[_, value]| &**value)
    }

    fn get(&self, key: &str) -> Option<&Node<'a>> {
        self.own(key).or_else(|| self.own("<<")?.own(key))
    }

    fn to_entry(&self) -> Entry {
        let text = |node: Option<&Node>| node.map_or("", Node::text).to_owned();
        let url = self.get("urls").and_then(|urls| urls.items().first()).map(|url| &**url);
        Entry {
            version: text(self.get("version")),
            digest: text(self.get("digest")),
            url: text(url),
            is_valid: self.is_valid_entry(),
        }
    }

    /// Helm holds an entry to the rules for `Chart.yaml`, except that two dependencies may have one name.
    fn is_valid_entry(&self) -> bool {
        let text = |key| self.get(key).map_or("", Node::text);
        let list = |key| self.get(key).map_or(&[][..], Node::items);
        let is_alias = |alias: &Node| alias.text().chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'));
        !matches!(text("name"), "" | "." | "..")
            && !text("name").contains('/')
            && Version::parse(text("version")).is_ok()
            && matches!(text("type"), "" | "application" | "library")
            && list("maintainers").iter().chain(list("dependencies")).all(|item| matches!(**item, Self::Map(_)))
            && list("dependencies").iter().all(|dependency| dependency.get("alias").is_none_or(is_alias))
    }
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    /// Anchored nodes, and how deep each is.
    anchors: HashMap<usize, (Rc<Node<'a>>, usize)>,
    nothing: Rc<Node<'a>>,
    deepest: usize,
}

impl<'a> Reader<'a> {
    fn new(text: &'a str) -> Self {
        let parser = Parser::new_from_str_with_options(text, granit_parser::options! { emit_comments: false });
        Self { parser, anchors: HashMap::new(), nothing: Rc::default(), deepest: 0 }
    }

    fn listing(mut self, chart: &str) -> Result<Listing, Fault> {
        let no_entries = || ("it has no `entries`".to_owned(), None);
        if !matches!(self.next()?, Some(Event::MappingStart { .. })) {
            return Err(no_entries());
        }
        let mut found = None;
        while let Some(key) = self.next_node(true, 1)? {
            match self.next()? {
                Some(Event::MappingStart { .. }) if key.text() == "entries" => found = Some(self.entries(chart)?),
                Some(start) => drop(self.node(start, false, 1)?),
                None => break,
            }
        }
        found.ok_or_else(no_entries)
    }

    fn entries(&mut self, chart: &str) -> Result<Listing, Fault> {
        let mut listing = Listing::default();
        while let Some(name) = self.next_node(true, 2)? {
            if name.text() == chart {
                listing.entries = self.versions()?;
            } else {
                self.next_node(false, 2)?;
                listing.others.push(name.text().to_owned());
            }
        }
        Ok(listing)
    }

    /// Builds one version at a time, as a chart may have most of the index to itself.
    fn versions(&mut self) -> Result<Vec<Entry>, Fault> {
        match self.next()? {
            Some(start @ Event::SequenceStart { .. }) if start.anchor_id().is_none() => {
                std::iter::from_fn(|| self.next_node(true, 3).transpose()).map(|it| Ok(it?.to_entry())).collect()
            }
            Some(start) => Ok(self.node(start, true, 2)?.items().iter().map(|version| version.to_entry()).collect()),
            None => Ok(Vec::new()),
        }
    }

    /// The event that starts the next node, or `None` at the end of a collection or of the text.
    fn next(&mut self) -> Result<Option<Event<'a>>, Fault> {
        for parsed in self.parser.by_ref() {
            match parsed.map_err(|error| (error.info().to_string(), Some(error.marker().line())))?.0 {
                Event::MappingEnd { .. } | Event::SequenceEnd { .. } => break,
                event if event.is_node() => return Ok(Some(event)),
                _ => {}
            }
        }
        Ok(None)
    }

    fn next_node(&mut self, keep: bool, depth: usize) -> Result<Option<Rc<Node<'a>>>, Fault> {
        self.next()?.map(|start| self.node(start, keep, depth)).transpose()
    }

    /// Reads the node that `start` begins. It is built only if it is to be kept, or an alias may name it later.
    fn node(&mut self, start: Event<'a>, keep: bool, depth: usize) -> Result<Rc<Node<'a>>, Fault> {
        let alias = start.alias_id().and_then(|id| self.anchors.get(&id));
        let reach = depth + alias.map_or(0, |(_, height)| *height);
        if reach > MAX_DEPTH {
            return Err((format!("it is nested more than {MAX_DEPTH} deep"), None));
        }
        self.deepest = self.deepest.max(reach);
        if let Some((node, _)) = alias {
            return Ok(node.clone());
        }
        let anchor = start.anchor_id().filter(|_| !start.is_alias());
        let keep = keep || anchor.is_some();
        let deepest_outside = std::mem::replace(&mut self.deepest, depth);
        let node = match start {
            Event::Scalar { value, style: ScalarStyle::Plain { .. }, .. } if value == "null" || value == "~" => {
                Node::Nothing
            }
            Event::Scalar { value, .. } => Node::Text(value),
            Event::SequenceStart { .. } => Node::List(self.children(keep, depth + 1)?),
            Event::MappingStart { .. } => Node::Map(self.children(keep, depth + 1)?),
            _ => Node::Nothing,
        };
        let node = if keep { Rc::new(node) } else { self.nothing.clone() };
        self.anchors.extend(anchor.map(|id| (id, (node.clone(), self.deepest - depth))));
        self.deepest = self.deepest.max(deepest_outside);
        Ok(node)
    }

    fn children(&mut self, keep: bool, depth: usize) -> Result<Vec<Rc<Node<'a>>>, Fault> {
        let mut children = Vec::new();
        while let Some(child) = self.next_node(keep, depth)? {
            children.extend(keep.then_some(child));
        }
        Ok(children)
    }
}
