//! `replacements`: a value that is copied from one field into others.

use deployer_core::error::{Error, Result};
use deployer_core::yaml::{self, node::Content, node::Node};
use deployer_patch::strategic::Tree;

use super::embedded;
use crate::fields::{Kinds, path};
use crate::folder::Folder;
use crate::keys::{Keys, Placed};
use crate::known_keys;
use crate::resource::{Id, Resource, or_default};
use crate::select::{Pattern, Selector};
use crate::tree::{Form, Yaml};

const DEFAULT_PATH: &str = "metadata.name";

/// Applies the `replacements` of `keys`, each of which may be a file of some.
pub(super) fn apply_all(resources: &mut [Resource], keys: &Node, folder: &Folder<'_>) -> Result<()> {
    for item in keys.items("replacements")? {
        let Some((node, name)) = item.given("path")? else {
            apply(resources, item).at(item)?;
            continue;
        };
        if item.key("source").or(item.key("targets")).is_some() {
            return Err(item.error("a replacement is either in a file or written in place, not both"));
        }
        let file = folder.read(node, name)?.parse()?;
        let listed = if let Content::List(items) = &file.content { &items[..] } else { std::slice::from_ref(&file) };
        for item in listed {
            known_keys::warn_of_unknown(item, "replacement", folder.build.host)?;
            apply(resources, item).at(item)?;
        }
    }
    Ok(())
}

fn apply(resources: &mut [Resource], keys: &Node) -> Result<()> {
    let value = match (keys.key("source"), keys.key("sourceValue"), keys.key("targets")) {
        (Some(source), None, Some(_)) => read_source(resources, source).at(source)?,
        (None, Some(_), Some(_)) => Yaml::of(keys.string("sourceValue")?, Form::Typed),
        _ => return Err(keys.error("a replacement needs `targets`, and either a `source` or a `sourceValue`")),
    };
    for target in keys.items("targets")? {
        let select = Selector::read(target.key("select").ok_or_else(|| target.error("a target needs a `select`"))?)?;
        let rejects: Vec<Selector> = target.items("reject")?.iter().map(Selector::read).collect::<Result<_>>()?;
        let mut paths = target.strings("fieldPaths")?;
        if paths.is_empty() {
            paths.push((target, DEFAULT_PATH));
        }
        let creates = target.key("options").map_or(Ok(false), |options| options.flag("create"))?;
        let writer = Writer { value: &value, part: Part::read(target)?, creates };
        let is_chosen = |it: &&mut Resource| {
            select.fits_any_id(it) && select.fits_metadata(it) && !rejects.iter().any(|reject| reject.rejects(it))
        };
        for resource in resources.iter_mut().filter(is_chosen) {
            for &(node, path) in &paths {
                let steps = path::steps(path::checked(path).map_err(|problem| node.error(problem))?);
                let written = resource.edit(|body| match writer.write(body, &steps) {
                    Ok(0) => Err(Error::input(format!("the object has no `{path}`")).with_hint(writer.hint())),
                    other => other.map_err(|error| error.context(path)),
                });
                written.at(node)?;
            }
        }
    }
    Ok(())
}

fn read_source(resources: &[Resource], keys: &Node) -> Result<Yaml> {
    let (kinds, name, namespace) = (Kinds::read(keys)?, keys.string("name")?, keys.string("namespace")?);
    let fits = |id: Id<'_>| {
        (name.is_empty() || id.name == name) && (namespace.is_empty() || id.namespace == namespace) && kinds.include(id)
    };
    let is_source =
        |it: &&Resource| fits(Id { namespace: or_default(it.namespace()), ..it.id() }) || it.former_ids().any(fits);
    let mut sources = resources.iter().filter(is_source);
    let source = match (sources.next(), sources.next()) {
        (Some(source), None) => source,
        (Some(one), Some(other)) => {
            return Err(keys.error(format!("the `source` could be {} or {}", one.object_id(), other.object_id())));
        }
        (None, _) => return Err(keys.error("the `source` matches no object")),
    };
    let refuse = |message: String| keys.error(message).on(source.object_id());
    let field_path = keys.given("fieldPath")?.map_or(DEFAULT_PATH, |(_, path)| path);
    let is_filled = |it: &&Yaml| it.as_str().is_some() || !it.items().is_empty() || it.pairs().next().is_some();
    let found = path::lookup(&source.body, &path::steps(field_path)).filter(is_filled);
    let mut value = found.ok_or_else(|| refuse(format!("the object has nothing at `{field_path}`")))?.clone();
    value.for_each_scalar(&mut |scalar| scalar.link = None);
    // A map that is copied into itself doubles each time.
    yaml::check_size(&value.clone().into_json())?;
    if let Some(Part { delimiter, index }) = Part::read(keys)? {
        let Yaml::Scalar(scalar) = &mut value else { return Err(refuse(NOT_A_SCALAR.to_owned())) };
        let part = usize::try_from(index).ok().and_then(|index| scalar.text.split(delimiter).nth(index));
        scalar.text =
            part.ok_or_else(|| refuse(format!("`{field_path}` has no part with the index {index}")))?.to_owned();
    }
    Ok(value)
}

const NOT_A_SCALAR: &str = "a `delimiter` cannot split a map or a list";

/// One part of a string.
#[derive(Clone, Copy)]
struct Part<'a> {
    delimiter: &'a str,
    index: i64,
}

impl<'a> Part<'a> {
    fn read(keys: &'a Node) -> Result<Option<Self>> {
        let Some(options) = keys.key("options") else { return Ok(None) };
        let index = options.integer("index")?;
        Ok(options.given("delimiter")?.map(|(_, delimiter)| Self { delimiter, index }))
    }

    /// An index before the first part or after the last one adds a part.
    fn replaced_in(self, text: &str, new: &str) -> String {
        let mut parts: Vec<&str> = text.split(self.delimiter).collect();
        match usize::try_from(self.index) {
            Ok(index) if index < parts.len() => parts[index] = new,
            Ok(_) => parts.push(new),
            Err(_) => parts.insert(0, new),
        }
        parts.join(self.delimiter)
    }
}

#[derive(Clone, Copy)]
struct Writer<'a> {
    value: &'a Yaml,
    part: Option<Part<'a>>,
    creates: bool,
}

impl Writer<'_> {
    fn hint(&self) -> &'static str {
        if self.creates { "check the path" } else { "check the path, or add `options: {create: true}` to the target" }
    }

    /// Writes to every field at `steps`, and returns how many there are.
    fn write(&self, node: &mut Yaml, steps: &[String]) -> Result<usize> {
        let Some((step, rest)) = steps.split_first() else { return self.set(node).map(|()| 1) };
        if self.creates && node.is_null() {
            *node = self.blank(steps);
        }
        match node {
            Yaml::List(items) => self.write_items(items, step, rest),
            Yaml::Map(_) if step == "*" || path::condition(step).is_some() => Ok(0),
            Yaml::Map(fields) if self.creates => {
                self.write(fields.entry(step.clone()).or_insert_with(|| self.blank(rest)), rest)
            }
            Yaml::Map(fields) => fields.get_mut(step).map_or(Ok(0), |field| self.write(field, rest)),
            // kustomize takes no notice of a delimiter there.
            Yaml::Scalar(text) => embedded::edit(text, |inner| Self { part: None, ..*self }.write(inner, steps)),
        }
    }

    fn write_items(&self, items: &mut Vec<Yaml>, step: &str, rest: &[String]) -> Result<usize> {
        if step == "*" {
            return items.iter_mut().map(|item| self.write(item, rest)).sum();
        }
        if let Ok(index) = step.parse::<usize>() {
            if self.creates && index == items.len() {
                items.push(self.blank(rest));
            }
            return items.get_mut(index).map_or(Ok(0), |item| self.write(item, rest));
        }
        let Some((key, pattern)) = path::condition(step) else { return Ok(0) };
        let mut written = 0;
        for item in items.iter_mut() {
            let compared = if key.is_empty() { Some(&*item) } else { item.field(key) };
            if compared.map_or(Ok(false), |compared| Pattern::occurs_in(pattern, compared.written()))? {
                written += self.write(item, rest)?;
            }
        }
        if written == 0 && self.creates {
            let value = Yaml::of(pattern, Form::Typed);
            let mut item = if key.is_empty() { value } else { Yaml::Map([(key.to_owned(), value)].into()) };
            written = self.write(&mut item, rest)?;
            items.push(item);
        }
        Ok(written)
    }

    /// What to make for a missing field from which `steps` lead on.
    fn blank(&self, steps: &[String]) -> Yaml {
        match steps.first() {
            Some(step) if step.parse::<usize>().is_ok() || path::condition(step).is_some() => Yaml::List(Vec::new()),
            None if matches!(self.value, Yaml::Scalar(_)) => Yaml::default(),
            _ => Yaml::empty_map(),
        }
    }

    /// A scalar keeps its type, so a number can go into a string. A new one is typed by its spelling.
    fn set(&self, field: &mut Yaml) -> Result<()> {
        match (field, self.part) {
            (Yaml::Scalar(scalar), Some(part)) => scalar.set_text(part.replaced_in(&scalar.text, self.value.written())),
            (Yaml::Scalar(scalar), None) => scalar.set_text(self.value.written()),
            (_, Some(_)) => return Err(Error::input(NOT_A_SCALAR)),
            (field, None) => field.clone_from(self.value),
        }
        Ok(())
    }
}
