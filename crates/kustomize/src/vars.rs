//! `vars`: values of objects that are put in the place of `$(NAME)`.

use std::collections::{HashMap, HashSet};

use deployer_core::error::{Error, Location, Result};
use deployer_core::yaml::Scalar as Meaning;
use deployer_core::yaml::node::Node;

use crate::Host;
use crate::build::Gathered;
use crate::fields::{Configuration, Kinds, Purpose, path, specs_for};
use crate::keys::Keys;
use crate::resource::{Id, Resource, split_api_version};
use crate::tree::{Form, Scalar, Yaml};

pub struct Var {
    name: String,
    field_path: String,
    at: Location,
}

impl Var {
    pub fn add_to(self, vars: &mut Vec<Self>) -> Result<()> {
        if let Some(first) = vars.iter().find(|other| other.name == self.name) {
            let error = Error::input(format!("the variable {} is declared twice", self.name));
            return Err(error.with_detail(format!("the first is at {}", first.at)).at(self.at));
        }
        vars.push(self);
        Ok(())
    }

    /// `None` if its field is a map or a list.
    fn value(&self, resources: &[Resource]) -> Result<Option<Scalar>> {
        let refuse = |problem| Error::input(format!("the variable {} {problem}", self.name)).at(self.at.clone());
        let source = resources.iter().find(|resource| resource.history.vars.contains(&self.name));
        let source = source.ok_or_else(|| refuse("names an object that the kustomization does not have".to_owned()))?;
        // Here an index can also be written `ports[0]`.
        let with_index = |step: String| match step.strip_suffix(']').and_then(|step| step.rsplit_once('[')) {
            Some((key, index)) if index.parse::<usize>().is_ok() => vec![key.to_owned(), index.to_owned()],
            _ => vec![step],
        };
        let steps: Vec<String> = path::steps(&self.field_path).into_iter().flat_map(with_index).collect();
        match path::lookup(&source.body, &steps) {
            Some(Yaml::Scalar(value)) => Ok(Some(value.clone())),
            Some(_) => Ok(None),
            None => Err(refuse(format!("names `{}`, which {} does not have", self.field_path, source.object_id()))),
        }
    }
}

/// Ties each variable of a kustomization to its object. The value is read at the end of the build.
pub fn declare(keys: &Node, gathered: &mut Gathered) -> Result<()> {
    for item in keys.items("vars")? {
        let name = item.string("name")?.to_owned();
        let object = item.key("objref").ok_or_else(|| item.error("a variable needs an `objref`"))?;
        let kinds = Kinds::read(object)?;
        let (group, version) = match split_api_version(object.string("apiVersion")?) {
            ("", "") => (&*kinds.group, &*kinds.version),
            ("", version) => (&*kinds.group, version),
            both => both,
        };
        let wanted = Id {
            group,
            version,
            kind: &kinds.kind,
            name: object.string("name")?,
            namespace: object.string("namespace")?,
        };
        let is_wanted =
            |id: Id<'_>| wanted == if wanted.namespace.is_empty() { Id { namespace: "", ..id } } else { id };
        let mut sources = gathered.resources.iter_mut().filter(|resource| resource.ids().any(is_wanted));
        match (sources.next(), sources.next()) {
            (Some(one), Some(other)) => {
                return Err(item.error(format!(
                    "the variable {name} could be {} or {}",
                    one.object_id(),
                    other.object_id()
                )));
            }
            (source, _) => source.into_iter().for_each(|source| source.history.vars.push(name.clone())),
        }
        let field_path = item.key("fieldref").map_or(Ok(None), |field| field.given("fieldPath"))?;
        let field_path = field_path.map_or("metadata.name", |(_, path)| path).to_owned();
        Var { name, field_path, at: item.at.clone() }.add_to(&mut gathered.vars)?;
    }
    Ok(())
}

pub fn substitute(
    resources: &mut [Resource],
    vars: &[Var],
    configuration: &Configuration,
    host: &dyn Host,
) -> Result<()> {
    if vars.is_empty() {
        return Ok(());
    }
    let mut values = Values::default();
    for var in vars {
        values.by_name.extend(var.value(resources)?.map(|value| (var.name.as_str(), value)));
    }
    let specs = configuration.specs(Purpose::Vars);
    for resource in resources {
        let specs = specs_for(&specs, resource.id());
        let mut fill = |field: &mut Yaml| {
            match field {
                Yaml::Scalar(_) => values.fill(field),
                Yaml::List(items) => items.iter_mut().for_each(|item| values.fill(item)),
                Yaml::Map(fields) => fields.values_mut().for_each(|value| values.fill(value)),
            }
            Ok(())
        };
        resource.edit(|body| specs.iter().try_for_each(|spec| spec.visit(body, None, &mut fill)))?;
    }
    for var in vars.iter().filter(|var| !values.used.contains(var.name.as_str())) {
        host.warn(format!("{}: the variable {} is never used", var.at, var.name));
    }
    Ok(())
}

#[derive(Default)]
struct Values<'a> {
    by_name: HashMap<&'a str, Scalar>,
    used: HashSet<&'a str>,
}

impl Values<'_> {
    fn get(&mut self, name: &str) -> Option<&Scalar> {
        let (name, value) = self.by_name.get_key_value(name)?;
        self.used.insert(name);
        Some(value)
    }

    /// A string that is nothing but a variable takes that variable's type.
    fn fill(&mut self, field: &mut Yaml) {
        let Yaml::Scalar(scalar) = field else { return };
        if !scalar.text.contains('$') {
            return;
        }
        let whole =
            scalar.text.strip_prefix("$(").and_then(|rest| rest.strip_suffix(')')).and_then(|name| self.get(name));
        let typed = whole.filter(|value| !matches!(value.meaning(), Meaning::String(_) | Meaning::Null)).cloned();
        scalar.form = if typed.is_some() { Form::Typed } else { Form::Bare };
        let text = typed.map_or_else(|| self.expand(&scalar.text), |value| value.text);
        scalar.set_text(text);
    }

    /// `$$` is one `$`, and a name that is no variable's stays for Kubernetes to fill in.
    fn expand(&mut self, mut text: &str) -> String {
        let mut expanded = String::new();
        while let Some((before, after)) = text.split_once('$') {
            expanded.push_str(before);
            text = match after.strip_prefix('(').and_then(|rest| rest.split_once(')')) {
                Some((name, rest)) => {
                    expanded.push_str(&self.get(name).map_or_else(|| format!("$({name})"), spelling));
                    rest
                }
                None => {
                    expanded.push('$');
                    after.strip_prefix('$').unwrap_or(after)
                }
            };
        }
        expanded + text
    }
}

fn spelling(value: &Scalar) -> String {
    match value.meaning() {
        Meaning::Bool(flag) => flag.to_string(),
        Meaning::Float(number) => number.to_string(),
        _ => value.text.clone(),
    }
}
