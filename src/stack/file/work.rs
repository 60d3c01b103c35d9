//! Makes a step's work from its keys.

use crate::chart::Values;
use crate::component::Settings;
use crate::deployer::{App, ChartApp, ComponentApp, Yaml};
use crate::error::{Error, Location, Result};
use crate::manifest;
use crate::patch::Patch;
use crate::spec::{CommandLine, PathOrMap, StepSpec, Text};
use crate::stack::command::{Action, Command, Task};
use crate::stack::input::{Input, Inputs, Reference};
use crate::stack::work::{Source, Work};
use crate::stack::{Stack, Step, StepKind, values_from};
use crate::yaml::{self, node::Node};

pub(in crate::stack) struct Builder<'a> {
    pub spec: &'a StepSpec,
    pub inputs: &'a Inputs,
    pub stack: &'a Stack,
}

impl Builder<'_> {
    pub fn work(&self, step: &Step) -> Result<Work> {
        Ok(match step.kind {
            StepKind::Yaml => self.configure(self.yaml()?)?.map_source(Source::Yaml).into(),
            StepKind::Chart => self.configure(self.chart()?)?.map_source(Source::Chart).into(),
            StepKind::Component => self.configure(self.component()?)?.map_source(Source::Component).into(),
            StepKind::Run => Work::Task(Box::new(self.task()?)),
        })
    }

    pub fn patches(&self) -> Result<Vec<Patch>> {
        let mut layers = Vec::new();
        for item in &self.spec.patches {
            match item {
                PathOrMap::Path(path) => layers.extend(self.parse(path, Patch::parse)?),
                PathOrMap::Map(layer) => layers.push(Patch::from_node(layer)?),
            }
        }
        Ok(layers)
    }

    fn configure<S>(&self, mut app: App<S>) -> Result<App<S>> {
        app.options = self.spec.options.clone();
        Ok(self.patches()?.into_iter().chain(self.shorthands()?).fold(app, App::patch))
    }

    fn yaml(&self) -> Result<Yaml> {
        let loaded = |reference: Reference, name: &Text| match self.inputs.get(&reference) {
            Some(Input::Manifests(read)) => Ok(&read.objects),
            _ => Err(not_loaded(name)),
        };
        let mut objects = Vec::new();
        for target in &self.spec.kustomize {
            objects.extend_from_slice(loaded(self.spec.kustomization_reference(target), target)?);
        }
        for item in &self.spec.yaml {
            match item {
                PathOrMap::Path(path) => {
                    objects.extend_from_slice(loaded(Reference::Manifests(path.value.clone()), path)?)
                }
                PathOrMap::Map(object) => objects.extend(manifest::from_value(object.to_json(), &object.at)?),
            }
        }
        Ok(Yaml::from_parsed(objects))
    }

    fn chart(&self) -> Result<ChartApp> {
        let Some(Input::Chart(source)) = self.spec.chart_reference().and_then(|it| self.inputs.get(&it)) else {
            return Err(Error::input("its chart was not loaded"));
        };
        Ok(ChartApp::new(&self.spec.name, source.clone()).with_values(self.values()?))
    }

    pub fn values(&self) -> Result<Values> {
        let (spec, mut values) = (self.spec, Values::new());
        for path in &spec.values_files {
            // Read by Helm's rules, which are not those of our own files.
            for document in self.parse(path, yaml::documents)? {
                let layer = Values::new().object(document.value);
                let place = Location::new(self.stack.base.label(&path.value)).with_line(document.line);
                layer.resolve(None).map_err(|error| error.at(place))?;
                values = values.extend(layer);
            }
        }
        spec.values_from.iter().try_for_each(|source| values_from::object_of(source).map(drop))?;
        values = spec.cluster_values.iter().fold(values, Values::object);
        values = spec.values.iter().map(|inline| &inline.value).fold(values, Values::object);
        // A template would stumble over a context that is not complete.
        if let Some(path) = spec.values_template.as_ref().filter(|_| !spec.is_partial) {
            let mut context = Node::from_json(serde_json::json!({}), &path.node.at);
            for item in &spec.values_context {
                match item {
                    PathOrMap::Path(file) => {
                        self.parse(file, Node::parse)?.into_iter().for_each(|it| context.merge(it))
                    }
                    PathOrMap::Map(map) => context.merge(map.clone()),
                }
            }
            values = values.template(self.parse(path, |text, _| Ok(text.to_owned()))?, context.to_json());
        }
        values = spec.set.iter().fold(values, Values::set);
        values = spec.set_string.iter().fold(values, Values::set_string);
        for (key, path) in spec.set_file.iter().flat_map(|files| files.entries()) {
            let content =
                self.stack.decryptor.file_content(self.bytes_of(&path)?, &self.stack.base.label(&path.value))?;
            let text = str::from_utf8(&content)
                .map_err(|_| Error::input(format!("{} is not UTF-8 text", path.value)).at(path.node.at))?;
            let escaped = text.replace('\\', r"\\").replace(',', r"\,").replace('{', r"\{");
            values = values.set_string(format!("{key}={escaped}"));
        }
        values = spec.set_json.iter().fold(values, Values::set_json);
        Ok(spec.set_literal.iter().fold(values, Values::set_literal))
    }

    fn component(&self) -> Result<ComponentApp> {
        let reference = self.spec.component.as_ref().map(|name| Reference::Component(name.value.clone()));
        let Some(Input::Component(component)) = reference.and_then(|it| self.inputs.get(&it)) else {
            return Err(Error::input("its component was not loaded"));
        };
        Ok(ComponentApp::new(&self.spec.name, component.clone()).with_settings(self.settings()?))
    }

    pub fn settings(&self) -> Result<Settings> {
        let (spec, mut settings) = (self.spec, Settings::new());
        for path in &spec.settings_files {
            settings = self.parse(path, Node::parse)?.into_iter().fold(settings, Settings::node);
        }
        settings = spec.settings.iter().map(|inline| inline.node.clone()).fold(settings, Settings::node);
        Ok(spec.set_string.iter().fold(spec.set.iter().fold(settings, Settings::set), Settings::set_string))
    }

    fn task(&self) -> Result<Task> {
        let StepSpec { run, unless, env, options, .. } = self.spec;
        let command = |line: &CommandLine| Command {
            program: line.program.value.clone(),
            arguments: line.arguments.clone(),
            env: env.iter().flat_map(|env| env.value.clone()).collect(),
            folder: self.stack.base.working_folder(&self.spec.folder),
        };
        Ok(Task {
            action: Action::Command(command(run.as_ref().ok_or_else(|| Error::input("it has no command"))?)),
            unless: unless.as_ref().map(command).map(Action::Command),
            namespace: options.namespace.clone(),
            timeout: options.timeout,
        })
    }

    /// The layer of `labels`, `annotations` and `priorityClass`.
    fn shorthands(&self) -> Result<Option<Patch>> {
        let entries = [
            self.spec.labels.as_ref().map(|it| ("labels".to_owned(), it.node.clone())),
            self.spec.annotations.as_ref().map(|it| ("annotations".to_owned(), it.node.clone())),
            self.spec.priority_class.as_ref().map(|it| ("priorityClassName".to_owned(), it.node.clone())),
        ];
        let entries: Vec<_> = entries.into_iter().flatten().collect();
        let Some(at) = entries.first().map(|(_, first)| first.at.clone()) else { return Ok(None) };
        Patch::from_node(&Node { at, content: yaml::node::Content::Map(entries) }).map(Some)
    }

    /// Gives `parse` the text of the file at `path`, and what messages call that file.
    fn parse<T>(&self, path: &Text, parse: impl FnOnce(&str, &str) -> Result<T>) -> Result<T> {
        let label = self.stack.base.label(&path.value);
        parse(&self.stack.decryptor.file_text(self.bytes_of(path)?, &label)?, &label)
    }

    fn bytes_of(&self, path: &Text) -> Result<&[u8]> {
        match self.inputs.get(&Reference::File(path.value.clone())) {
            Some(Input::File(bytes)) => Ok(bytes),
            _ => Err(not_loaded(path)),
        }
    }
}

fn not_loaded(path: &Text) -> Error {
    Error::input("this was not loaded with the stack").at(path.node.at.clone())
}
