//! Finds all the helmfiles of a run: those in a folder, and those that `helmfiles` names.

use deployer_core::error::{Error, ErrorKind, Location, Result};
use deployer_core::yaml::node::{Node, suggest};
use deployer_gotemplate::Value;

use crate::environment::Environment;
use crate::files::{self, IfMissing};
use crate::record::{Record, into_items};
use crate::selector::{Filter, Selector};
use crate::state::{Loaded, Loader, State};
use crate::template::Renderer;
use crate::{FileKind, Options, assignments};

const MAX_FILES: usize = 5_000;
const MAX_DEPTH: usize = 32;

/// One helmfile, as it is read for the run.
pub struct File {
    pub path: String,
    pub folder: String,
    pub spec: Node,
    /// `.Environment`
    pub environment: Value,
    /// `.Values`. All templates of the file's releases share it, and see what those before them have changed.
    pub values: Value,
    /// The `kubeContext` of the environment.
    pub default_context: Option<String>,
    pub filter: Filter,
    /// The files whose releases must have ended before this one's start.
    pub after: Vec<usize>,
}

struct Walk<'a> {
    renderer: &'a Renderer<'a>,
    options: &'a Options,
    environment: &'a str,
    files: Vec<File>,
    /// The files that are being read, the outermost first.
    open: Vec<String>,
    read: usize,
    /// The environments of the files that lack ours.
    others: Vec<String>,
}

/// The files in the order in which helmfile goes through them.
pub fn read(renderer: &Renderer, options: &Options, environment: &str, path: &str) -> Result<Vec<File>> {
    let host = renderer.host;
    let folder = if host.kind(path)? == Some(FileKind::Folder) { ".".to_owned() } else { files::folder_of(path) };
    let named = |name: &String| Node::from_json(name.as_str().into(), &Location::new("the files of state values"));
    let mut entries: Vec<_> = options.values_files.iter().map(named).collect();
    if !options.values.is_empty() {
        entries.push(Node::from_json(options.values.clone().into(), &Location::new("the state values")));
    }
    let mut overrides = Environment::named(environment);
    overrides.values = overrides.load(renderer, &entries, &folder, IfMissing::Fail, false)?;
    overrides.assigned = assignments::values(&options.assignments, &options.string_assignments)?;
    let overrides = (!entries.is_empty() || !overrides.assigned.is_empty()).then_some(&overrides);

    let mut walk =
        Walk { renderer, options, environment, files: Vec::new(), open: Vec::new(), read: 0, others: Vec::new() };
    walk.visit(path, overrides, &Filter::new(&options.selectors)?, Vec::new())?;
    if walk.files.iter().any(|file| file.spec.given("releases").is_some()) {
        return Ok(walk.files);
    }
    let at = Location::new(host.label(path));
    if walk.files.len() == walk.read {
        return Err(Error::input(format!("the helmfile has no releases in the environment `{environment}`")).at(at));
    }
    walk.others.sort();
    walk.others.dedup();
    let error = Error::input(format!("the helmfile has no environment `{environment}`")).at(at);
    Err(error.with_hint(suggest(environment, walk.others.iter().map(String::as_str))))
}

/// Says where the file of `error` was named.
pub fn named_at(error: Error, entry: &Node) -> Error {
    match error.location() {
        Some(_) => error.with_detail(format!("named at {}", entry.at)),
        None => error.at(entry.at.clone()),
    }
}

impl Walk<'_> {
    /// Reads a file or a folder, whose releases come `after` those of some files. Returns the files that end last.
    fn visit(
        &mut self,
        path: &str,
        overrides: Option<&Environment>,
        filter: &Filter,
        after: Vec<usize>,
    ) -> Result<Vec<usize>> {
        let host = self.renderer.host;
        if host.kind(path)? != Some(FileKind::Folder) {
            return self.visit_file(path, overrides, filter, after);
        }
        let mut paths = [files::glob(host, path, "*.y*ml")?, files::glob(host, path, "*.y*ml.gotmpl")?].concat();
        paths.sort();
        // The files of a folder run side by side.
        let mut last = if paths.is_empty() { after.clone() } else { Vec::new() };
        for path in paths {
            last.extend(self.visit_file(&path, overrides, filter, after.clone())?);
        }
        last.sort_unstable();
        last.dedup();
        Ok(last)
    }

    fn visit_file(
        &mut self,
        path: &str,
        overrides: Option<&Environment>,
        filter: &Filter,
        mut after: Vec<usize>,
    ) -> Result<Vec<usize>> {
        self.count(path)?;
        let folder = files::folder_of(path);
        let namespace = self.options.namespace.as_deref().unwrap_or_default();
        let loader = Loader { renderer: self.renderer, folder: &folder, namespace };
        let State { mut spec, environment } = match loader.load(path, self.environment, overrides)? {
            Loaded::State(state) => *state,
            Loaded::OtherEnvironments(names) => {
                self.others.extend(names);
                return Ok(after);
            }
        };
        self.apply_options(&mut spec)?;

        self.open.push(path.to_owned());
        for nested in into_items(spec.take("helmfiles")) {
            after = self.visit_nested(&nested, &folder, filter, after)?;
        }
        self.open.pop();

        let own = spec.get("environments").and_then(|all| all.get(self.environment));
        let default_context = own.and_then(|it| it.text_of("kubeContext")).map(str::to_owned);
        let (values, environment) = (environment.merged()?, environment.to_value()?);
        let (path, filter) = (path.to_owned(), filter.clone());
        self.files.push(File { path, folder, spec, environment, values, default_context, filter, after });
        Ok(vec![self.files.len() - 1])
    }

    fn count(&mut self, path: &str) -> Result<()> {
        self.read += 1;
        let message = if self.open.iter().any(|open| open == path) {
            "the helmfile names itself in `helmfiles`, or names one that does".to_owned()
        } else if self.open.len() > MAX_DEPTH || self.read > MAX_FILES {
            format!("helmfiles are nested more than {MAX_DEPTH} deep, or are more than {MAX_FILES}")
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::Limit, message).at(Location::new(self.renderer.host.label(path))))
    }

    fn apply_options(&self, spec: &mut Node) -> Result<()> {
        let at = spec.at.clone();
        for (key, given) in [("namespace", &self.options.namespace), ("kubeContext", &self.options.context)] {
            let Some(given) = given else { continue };
            if let Some(own) = spec.given(key).filter(|own| own.text() != Some(given)) {
                let error = Error::input(format!("the helmfile sets `{key}`, so the run cannot have `{given}`"));
                return Err(error.at(own.at.clone()));
            }
            spec.put_value(key, given.as_str(), &at);
        }
        Ok(())
    }

    fn visit_nested(&mut self, item: &Node, folder: &str, filter: &Filter, after: Vec<usize>) -> Result<Vec<usize>> {
        let mut overrides = Environment::named(self.environment);
        overrides.values = overrides.load(self.renderer, item.items("values"), folder, IfMissing::Fail, false)?;

        let is_inherited = item.flag_of("selectorsInherited") == Some(true);
        if let Some(own) = item.given("selectors").filter(|_| is_inherited) {
            return Err(Error::input("`selectors` and `selectorsInherited` exclude each other").at(own.at.clone()));
        }
        let experiments = self.renderer.host.setting("HELMFILE_EXPERIMENTAL").unwrap_or_default();
        let must_ask = experiments == "true" || experiments.contains("explicit-selector-inheritance");
        let parse = |it: &Node| Selector::parse(it.text().unwrap_or_default()).map_err(|error| error.at(it.at.clone()));
        let filter = match is_inherited || (item.get("selectors").is_none() && !must_ask) {
            true => filter.clone(),
            false => filter.with_own(item.items("selectors").iter().map(parse).collect::<Result<_>>()?),
        };
        let path = item.text_of("path").unwrap_or_default();
        self.visit(path, item.given("values").map(|_| &overrides), &filter, after)
    }
}
