//! A stack's variables: declared with defaults in the file, and given other values from outside.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::Value;

use super::expression::has_expression;
use crate::error::{Error, Location, Result};
use crate::mask::Masker;
use crate::sops::Decryptor;
use crate::spec::{self, Text};
use crate::yaml::node::{Content, Node, suggest};
use crate::yaml::{self, describe};

#[derive(Clone, Default)]
pub(super) struct Vars {
    defaults: BTreeMap<String, Value>,
    pub given: Vec<Given>,
    /// The names of the secret variables, each with the place that says so.
    pub secret: Vec<(String, Option<Location>)>,
}

#[derive(Clone)]
pub(super) enum Given {
    Value(String, Result<Value>),
    /// To be read as the type of the default.
    Text(String, String),
    /// The same, from a place where secrets are kept.
    SecretText(String, String),
    File(PathBuf),
    /// A file that has been read, with what messages call it.
    Content(String, Vec<u8>),
    Map(Node),
}

impl Vars {
    pub fn declared_in(vars: &Node) -> Result<Self> {
        let mut declared = Self::default();
        vars.expect_map("`vars`")?.iter().try_for_each(|(name, default)| declared.declare(name, default))?;
        Ok(declared)
    }

    /// These variables and those in `defaults`. What is in `given` lies under what has been given so far.
    pub fn extended(&self, defaults: &BTreeMap<String, Node>, given: Vec<Given>) -> Result<Self> {
        let mut all = self.clone();
        all.given.splice(..0, given);
        defaults.iter().try_for_each(|(name, default)| all.declare(name, default))?;
        Ok(all)
    }

    fn declare(&mut self, name: &str, default: &Node) -> Result<()> {
        if has_expression(default) {
            return Err(Error::input("the default of a variable cannot hold an expression").at(default.at.clone()));
        }
        self.defaults.insert(name.to_owned(), read(default, &Value::Null, name)?);
        Ok(())
    }

    pub fn default_of(&self, name: &str) -> Result<&Value> {
        self.defaults.get(name).ok_or_else(|| {
            let hint = match self.defaults.is_empty() {
                true => "declare it under `vars`, with a default".to_owned(),
                false => suggest(name, self.defaults.keys().map(String::as_str)),
            };
            Error::input(format!("unknown variable `{name}`")).with_hint(hint)
        })
    }

    /// Notes the `secretVars` of a stack's file, or of a file that it includes.
    pub fn add_secret_names(&mut self, file: &Node) -> Result<()> {
        let names = file.field("secretVars").map(|names| spec::read::<Vec<Text>>(names, "`secretVars`")).transpose()?;
        self.secret.extend(names.into_iter().flatten().map(|name| (name.value, Some(name.node.at))));
        Ok(())
    }

    /// The values of the variables. It blocks, and the masker of `decryptor` learns the secret ones.
    pub fn resolve(&self, decryptor: &Decryptor) -> Result<BTreeMap<String, Value>> {
        let mut values = self.defaults.clone();
        for given in &self.given {
            for (name, node) in self.assignments(given, decryptor)? {
                let default = self.default_of(&name).map_err(|error| error.at(node.at.clone()))?;
                let value = read(&node, default, &name)?;
                if matches!(given, Given::SecretText(..)) {
                    decryptor.masker().add_decrypted(&value);
                }
                json_patch::merge(values.entry(name).or_default(), &value);
            }
        }
        self.tell_secrets(&values, decryptor.masker()).map(|()| values)
    }

    fn tell_secrets(&self, values: &BTreeMap<String, Value>, masker: &Masker) -> Result<()> {
        for (name, at) in &self.secret {
            // A misspelt name would leave the variable that was meant in the open.
            self.default_of(name).map_err(|error| at.iter().cloned().fold(error, Error::at))?;
            values.get(name).into_iter().for_each(|value| masker.add_secret_variable(value));
        }
        Ok(())
    }

    fn assignments(&self, given: &Given, decryptor: &Decryptor) -> Result<Vec<(String, Node)>> {
        let flag = Location::new("--var");
        match given {
            Given::Value(name, value) => {
                Ok(vec![(name.clone(), Node::from_json(value.clone()?, &Location::new("vars")))])
            }
            Given::Text(name, text) | Given::SecretText(name, text) => {
                let parsed = match self.defaults.get(name) {
                    None | Some(Value::Null | Value::String(_)) => None,
                    Some(_) => Node::parse(text, flag.file()).ok().and_then(|mut documents| documents.pop()),
                };
                let node = parsed.unwrap_or_else(|| Node::from_json(text.as_str().into(), &flag));
                Ok(vec![(name.clone(), Node { at: flag, ..node })])
            }
            Given::File(path) => {
                assignments_in(decryptor.read(path, "read the variables")?.as_bytes(), &path.display().to_string())
            }
            Given::Content(file, bytes) => assignments_in(bytes, file),
            Given::Map(map) => Ok(map.expect_map("`vars`")?.to_vec()),
        }
    }

    /// What has been given by name, for a helmfile, which declares nothing. `masker` learns the secret ones.
    pub fn as_state_values(&self, masker: &Masker) -> Result<serde_json::Map<String, Value>> {
        let mut values = serde_json::Map::new();
        for given in &self.given {
            match given {
                Given::Value(name, value) => values.insert(name.clone(), value.clone()?),
                Given::Text(name, text) => values.insert(name.clone(), text.as_str().into()),
                _ => None,
            };
        }
        self.secret.iter().filter_map(|(name, _)| values.get(name)).for_each(|it| masker.add_secret_variable(it));
        Ok(values)
    }

    /// Those of `values` that did not come from the stack's own file, and so may be secret.
    pub fn given_values(&self, values: &BTreeMap<String, Value>) -> Vec<Value> {
        let given = values.iter().filter(|(name, value)| self.defaults.get(*name) != Some(value));
        given.map(|(_, value)| value.clone()).collect()
    }
}

fn assignments_in(bytes: &[u8], file: &str) -> Result<Vec<(String, Node)>> {
    let mut assignments = Vec::new();
    for document in Node::parse(&yaml::decode(bytes, file)?, file)? {
        assignments.extend_from_slice(document.expect_map("the variables")?);
    }
    Ok(assignments)
}

/// Reads `node` as the type of `default`, or with none as it stands.
fn read(node: &Node, default: &Value, name: &str) -> Result<Value> {
    let what = format!("the variable `{name}`");
    let value = match (&node.content, default) {
        _ if node.is_null() => Value::Null,
        (_, Value::String(_)) => node.expect_text(&what)?.into(),
        (Content::Map(entries), _) => (entries.iter())
            .map(|(key, value)| Ok((key.clone(), read(value, &default[key], &format!("{name}.{key}"))?)))
            .collect::<Result<_>>()?,
        (Content::List(items), _) => items.iter().map(|item| read(item, &Value::Null, name)).collect::<Result<_>>()?,
        // With no type to go by, `1.10` or `007` could be either a number or a text that must not lose a digit.
        (Content::Scalar { value: Value::Number(number), written: Some(written) }, Value::Null)
            if number.to_string() != *written =>
        {
            return Err(Error::input(format!("{what} looks like text, but YAML reads it as a number"))
                .at(node.at.clone())
                .with_hint("put it in quotes, or write the number in its shortest decimal form"));
        }
        _ => node.to_json(),
    };
    if default.is_null() || value.is_null() || describe(&value) == describe(default) {
        Ok(value)
    } else {
        Err(node.mismatch(&what, describe(default)))
    }
}
