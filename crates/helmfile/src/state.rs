//! Reads one helmfile: its parts, each rendered with the values of those before it, and its bases.

use deployer_core::error::{Error, Location, Result};
use deployer_core::yaml::node::Node;

use crate::environment::{self, Environment};
use crate::files::{self, IfMissing};
use crate::record::{Lists, Record, empty_map, into_entries, into_items, list};
use crate::template::Renderer;
use crate::{schema, yaml};

const SEPARATOR: &str = "\n---\n";

/// A helmfile with all its parts and bases merged.
pub struct State {
    pub spec: Node,
    pub environment: Environment,
}

pub enum Loaded {
    State(Box<State>),
    /// The file does not have the environment, but these.
    OtherEnvironments(Vec<String>),
}

pub struct Loader<'a> {
    pub renderer: &'a Renderer<'a>,
    /// What paths are relative to, also those in the bases.
    pub folder: &'a str,
    /// `.Namespace`
    pub namespace: &'a str,
}

/// The text between two lines of `---`.
struct Part<'a> {
    text: &'a str,
    lines_before: usize,
    /// Its documents, if the file is no template.
    documents: Option<Vec<Node>>,
}

impl Loader<'_> {
    /// Reads the helmfile at `path`. The `overrides` come from the command line, or from the file that names it.
    pub fn load(&self, path: &str, name: &str, overrides: Option<&Environment>) -> Result<Loaded> {
        let text = self.text(path)?;
        let mut spec = empty_map(&Location::new(self.renderer.host.label(path)));
        let mut environment = Environment::named(name);
        for part in self.parts(path, &text)? {
            environment = environment.carried_on(overrides);
            let own = self.read_part(path, part, &environment)?;
            let mut part = self.on_bases(own, &environment)?;
            environment = environment.with_part(self.renderer, &part, self.folder)?;
            self.find_nested(&mut part)?;
            spec.absorb(part, Lists::Replace);

            let known = spec.entries("environments");
            if name != environment::DEFAULT && !known.is_empty() && known.iter().all(|(known, _)| known != name) {
                return Ok(Loaded::OtherEnvironments(known.iter().map(|(name, _)| name.clone()).collect()));
            }
        }
        if name != environment::DEFAULT && overrides.is_none() && spec.given("environments").is_none() {
            return Ok(Loaded::OtherEnvironments(Vec::new()));
        }
        Ok(Loaded::State(Box::new(State { spec, environment })))
    }

    fn text(&self, path: &str) -> Result<String> {
        Ok(files::text(self.renderer.host, path)?.replace("\r\n", "\n"))
    }

    /// A file that is not named as a template is one if it has to be: helmfile rendered every file before version 1.
    fn parts<'t>(&self, path: &str, text: &'t str) -> Result<Vec<Part<'t>>> {
        let (host, mut parts, mut lines_before) = (self.renderer.host, Vec::new(), 0);
        for text in text.split(SEPARATOR) {
            parts.push(Part { text, lines_before, documents: None });
            lines_before += text.matches('\n').count() + 2;
        }
        if files::is_template(path) || host.setting("HELMFILE_RENDER_YAML").as_deref() == Some("true") {
            return Ok(parts);
        }
        let file = Location::new(host.label(path));
        let read = |part: &Part| documents(part.text, &|line| file.clone().with_line(part.lines_before + line));
        match parts.iter().map(read).collect::<Result<Vec<_>>>() {
            Ok(all) => parts.iter_mut().zip(all).for_each(|(part, documents)| part.documents = Some(documents)),
            Err(_) if text.contains("{{") => {}
            Err(error) => return Err(error),
        }
        Ok(parts)
    }

    fn read_part(&self, path: &str, part: Part, environment: &Environment) -> Result<Node> {
        let start = Location::new(self.renderer.host.label(path)).with_line(part.lines_before + 1);
        let documents = match part.documents {
            Some(documents) => documents,
            None => {
                let data = environment.template_data(self.namespace)?;
                let rendered = self.renderer.render(part.text, &start, self.folder, &data)?;
                documents(&rendered.text, &|line| rendered.place(line))?
            }
        };
        let mut merged = empty_map(&start);
        documents.into_iter().for_each(|document| merged.absorb(document, Lists::Append));
        Ok(merged)
    }

    /// `part` laid over its `bases`.
    fn on_bases(&self, mut part: Node, environment: &Environment) -> Result<Node> {
        let mut merged = empty_map(&part.at);
        for base in into_items(part.take("bases")) {
            let name = base.text().unwrap_or_default();
            let path = files::join(self.folder, name);
            let text = files::refuse_remote(name).and_then(|()| self.text(&path));
            let text = text.map_err(|error| crate::tree::named_at(error, &base))?;
            add_layer(&mut merged, self.read_base(&path, &text, environment.clone())?);
        }
        add_layer(&mut merged, part);
        Ok(merged)
    }

    fn read_base(&self, path: &str, text: &str, mut environment: Environment) -> Result<Node> {
        let mut spec = empty_map(&Location::new(self.renderer.host.label(path)));
        let mut parts = self.parts(path, text)?.into_iter().peekable();
        while let Some(part) = parts.next() {
            let part = self.read_part(path, part, &environment)?;
            if let Some(bases) = part.given("bases") {
                let error = Error::input("a base cannot have `bases` of its own").at(bases.at.clone());
                return Err(error.with_hint("name them all in the helmfile"));
            }
            // The values of the last part are loaded by the helmfile, together with its own.
            if parts.peek().is_some() {
                environment = environment.with_part(self.renderer, &part, self.folder)?;
            }
            spec.absorb(part, Lists::Replace);
        }
        Ok(spec)
    }

    /// Gives each file that `helmfiles` matches an item of its own, whose `path` is no longer relative to the file.
    fn find_nested(&self, part: &mut Node) -> Result<()> {
        let (if_missing, mut found) = (IfMissing::of([&*part]), Vec::new());
        for item in into_items(part.take("helmfiles")) {
            let name = item.text().or(item.text_of("path")).unwrap_or_default().to_owned();
            if name.is_empty() {
                return Err(Error::input("an item of `helmfiles` has no `path`").at(item.at));
            }
            files::refuse_remote(&name).map_err(|error| error.at(item.at.clone()))?;
            let item = if item.text().is_some() { empty_map(&item.at) } else { item };
            for path in if_missing.find(self.renderer.host, self.folder, &name, &item)? {
                let mut nested = item.clone();
                nested.put_value("path", path, &item.at);
                found.push(nested);
            }
        }
        part.put("helmfiles", list(found, &part.at));
        Ok(())
    }
}

fn documents(text: &str, place: &dyn Fn(usize) -> Location) -> Result<Vec<Node>> {
    let mut documents = yaml::documents(text, place)?;
    documents.iter_mut().try_for_each(schema::check)?;
    Ok(documents)
}

/// Between a base and what lies on it, lists add up, also inside an environment that both have.
fn add_layer(merged: &mut Node, mut layer: Node) {
    let mut environments = merged.take("environments").unwrap_or_else(|| empty_map(&layer.at));
    for (name, mut spec) in into_entries(layer.take("environments")) {
        let Some(earlier) = environments.get_mut(&name) else {
            environments.put(&name, spec);
            continue;
        };
        let values = into_items(spec.take("values"));
        earlier.absorb(spec, Lists::Append);
        // The later layer wins under either strategy.
        let mut all = into_items(earlier.take("values"));
        let place = if earlier.text_of("mergeStrategy") == Some("fallback") { 0 } else { all.len() };
        all.splice(place..place, values);
        earlier.put("values", list(all, &earlier.at));
    }
    merged.absorb(layer, Lists::Append);
    merged.put("environments", environments);
}
