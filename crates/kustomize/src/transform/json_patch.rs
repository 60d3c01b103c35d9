//! JSON patches as kustomize applies them.
//!
//! It is more lenient than RFC 6902, and people rely on that: `replace` adds a key that is missing, and an index can
//! count from the end.

use deployer_core::error::{Error, Result};
use deployer_core::yaml::{self, node::Node};
use deployer_patch::strategic::Tree;

use crate::keys::{self, Keys, Placed};
use crate::resource::Resource;
use crate::schema::OpenApi;
use crate::tree::Yaml;

pub(super) struct JsonPatch(Node);

impl JsonPatch {
    pub fn parse(text: &str, file: &str) -> Result<Self> {
        let operations = keys::parse(text, file)?;
        for operation in operations.expect_list("a JSON patch")? {
            operation.expect_map("an operation")?;
            operation.required("path", "the operation")?;
        }
        Ok(Self(operations))
    }

    pub fn apply(&self, resource: &mut Resource, schema: &OpenApi) -> Result<()> {
        let id = resource.object_id();
        // kustomize keeps an object's history in annotations, so a patch can count on that map being there.
        let annotations = resource.body.entry("metadata").entry("annotations");
        if annotations.is_null() {
            *annotations = Yaml::empty_map();
        }
        resource.body.forget_spelling();
        resource.links = 0;
        for operation in self.0.expect_list("a JSON patch")? {
            perform(operation, &mut resource.body).map_err(|error| error.on(id.clone())).at(operation)?;
        }
        resource.spell_out("annotations");
        resource.learn_scope(schema);
        if resource.kind().is_empty() || resource.name().is_empty() {
            return Err(self.0.error("the patch leaves the object with no kind or no name").on(id));
        }
        Ok(())
    }
}

fn perform(operation: &Node, body: &mut Yaml) -> Result<()> {
    let (name, path) = (operation.string("op")?, operation.string("path")?);
    let value = || Yaml::from(operation.get("value").map(Node::to_json).unwrap_or_default());
    let missing = |path: &str| Error::input(format!("cannot {name} `{path}`: the object has no such path"));
    let outcome = match name {
        "add" => insert(body, path, value()),
        "remove" => take(body, path).map(drop),
        "replace" if path.is_empty() => {
            *body = value();
            Some(())
        }
        "replace" => slot(body, path).map(|slot| *slot = value()),
        "move" | "copy" => {
            let from = operation.string("from")?;
            let moved = if name == "move" { take(body, from) } else { get(body, from) };
            insert(body, path, moved.ok_or_else(|| missing(from))?).ok_or_else(|| missing(path))?;
            // Each `copy` can double the object, and each `move` can deepen it.
            return yaml::check_size(&body.clone().into_json());
        }
        "test" if get(body, path).is_some_and(|found| found.into_json() == value().into_json()) => Some(()),
        "test" => return Err(Error::input(format!("the test of `{path}` failed"))),
        _ => return Err(Error::input("`op` must be add, remove, replace, move, copy or test")),
    };
    outcome.ok_or_else(|| missing(path))
}

/// The map or list that holds the value at `path`, and the last step.
fn parent<'a>(body: &'a mut Yaml, path: &str) -> Option<(&'a mut Yaml, String)> {
    let mut steps: Vec<String> =
        path.split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~")).collect();
    let last = steps.pop()?;
    let parent = steps.iter().try_fold(body, |node, step| match node {
        Yaml::List(items) => index(step, items.len()).map(|index| &mut items[index]),
        other => other.get_mut(step),
    });
    Some((parent?, last))
}

/// A position below `length`.
fn index(step: &str, length: usize) -> Option<usize> {
    let index = step.parse::<isize>().ok()?;
    if index < 0 {
        length.checked_add_signed(index)
    } else {
        Some(index.unsigned_abs()).filter(|index| *index < length)
    }
}

fn slot<'a>(body: &'a mut Yaml, path: &str) -> Option<&'a mut Yaml> {
    match parent(body, path)? {
        (Yaml::List(items), step) => index(&step, items.len()).map(|index| &mut items[index]),
        (Yaml::Map(fields), step) => Some(fields.entry(step).or_default()),
        (Yaml::Scalar(_), _) => None,
    }
}

/// A key that a map lacks is null.
fn get(body: &mut Yaml, path: &str) -> Option<Yaml> {
    match parent(body, path)? {
        (Yaml::List(items), step) => index(&step, items.len()).map(|index| items[index].clone()),
        (Yaml::Map(fields), step) => Some(fields.get(&step).cloned().unwrap_or_else(|| serde_json::Value::Null.into())),
        (Yaml::Scalar(_), _) => None,
    }
}

fn take(body: &mut Yaml, path: &str) -> Option<Yaml> {
    match parent(body, path)? {
        (Yaml::List(items), step) => index(&step, items.len()).map(|index| items.remove(index)),
        (other, step) => other.remove(&step),
    }
}

fn insert(body: &mut Yaml, path: &str, value: Yaml) -> Option<()> {
    match parent(body, path)? {
        (Yaml::List(items), step) if step == "-" => items.push(value),
        (Yaml::List(items), step) => items.insert(index(&step, items.len() + 1)?, value),
        (other, step) => drop(other.as_map_mut()?.insert(step, value)),
    }
    Some(())
}
