//! Makes a step's work from its keys.

use super::Fields;
use crate::apply::Validation;
use crate::chart::Values;
use crate::component::Settings;
use crate::deployer::{App, ChartApp, ComponentApp, Yaml};
use crate::error::{Error, Location, Result};
use crate::manifest;
use crate::patch::Patch;
use crate::readiness::OutputField;
use crate::release::CrdPolicy;
use crate::stack::command::{Action, Command, Run};
use crate::stack::content::{Content, Contents, Home, Reference};
use crate::stack::work::{Install, Work};
use crate::stack::{Step, StepKind};
use crate::yaml::{self, node::Node};

pub(in crate::stack) struct Builder<'a> {
    pub fields: &'a Fields,
    pub contents: &'a Contents,
    pub home: &'a Home,
}

/// A key that is true or false, and the method that it stands for.
type Switch<T> = (&'static str, fn(T) -> T);

impl Builder<'_> {
    pub fn work(&self, step: &Step) -> Result<Work> {
        Ok(match step.kind {
            StepKind::Yaml => Install::Yaml(self.configure(self.yaml()?)?).into(),
            StepKind::Chart => Install::Chart(self.configure(self.chart(&step.name)?)?).into(),
            StepKind::Component => Install::Component(self.configure(self.component(&step.name)?)?).into(),
            StepKind::Run => Work::Run(Box::new(self.run())),
        })
    }

    pub fn patches(&self) -> Result<Vec<Patch>> {
        let mut layers = Vec::new();
        for item in self.fields.items("patches") {
            match item.text() {
                Some(path) => layers.extend(Patch::parse(&self.text_of(path, &item.at)?, &self.home.label(path))?),
                None => layers.push(Patch::from_node(item)?),
            }
        }
        Ok(layers)
    }

    fn yaml(&self) -> Result<Yaml> {
        let mut objects = Vec::new();
        for item in self.fields.items("yaml") {
            match item.text().map(|path| self.contents.get(&Reference::Manifests(path.into()))) {
                Some(Some(Content::Manifests(read))) => objects.extend_from_slice(read),
                Some(_) => return Err(not_loaded(&item.at)),
                None => objects.extend(manifest::from_value(item.to_json(), &item.at)?),
            }
        }
        let yaml = self.fields.text("fieldManager").into_iter().fold(Yaml::from_parsed(objects), Yaml::field_manager);
        Ok(self.switch_on(yaml, &[("fieldsOnly", Yaml::fields_only)]))
    }

    fn chart(&self, name: &str) -> Result<ChartApp> {
        let Some(Content::Chart(source)) = self.fields.chart().and_then(|(chart, _)| self.contents.get(&chart)) else {
            return Err(Error::input("its chart was not loaded"));
        };
        let app =
            ChartApp::new(name, source.clone()).with_values(self.values()?).crds(match self.fields.text("crds") {
                Some("create") => CrdPolicy::Create,
                Some("skip") => CrdPolicy::Skip,
                _ => CrdPolicy::Upgrade,
            });
        let targets = self.strings("regenerate").filter(|_| self.fields.flag("regenerate").is_none());
        let app = targets.fold(app, ChartApp::regenerate);
        let switches: [Switch<_>; 4] = [
            ("regenerate", ChartApp::regenerate_all),
            ("reuseValues", ChartApp::reuse_values),
            ("resetValues", ChartApp::reset_values),
            ("skipSchemaValidation", ChartApp::skip_schema_validation),
        ];
        Ok(self.switch_on(app, &switches))
    }

    fn values(&self) -> Result<Values> {
        let mut values = Values::new();
        for (path, at) in self.fields.texts("valuesFiles") {
            // Read by Helm's rules, which are not those of our own files.
            let label = self.home.label(path);
            for document in yaml::documents(&self.text_of(path, at)?, &label)? {
                let layer = Values::new().object(document.value);
                layer.resolve(None).map_err(|error| error.at(Location::new(&*label).with_line(document.line)))?;
                values = values.extend(layer);
            }
        }
        values = self.fields.node("values").map(Node::to_json).into_iter().fold(values, Values::object);
        // A template would stumble over a context that is not complete.
        if let Some((path, at)) = self.fields.texts("valuesTemplate").next().filter(|_| !self.fields.is_partial) {
            let mut context = Node::from_json(serde_json::json!({}), at);
            self.documents("valuesContext")?.into_iter().for_each(|document| context.merge(document));
            values = values.template(self.text_of(path, at)?, context.to_json());
        }
        values = self.strings("set").fold(values, Values::set);
        values = self.strings("setString").fold(values, Values::set_string);
        for (key, path, at) in self.fields.pairs("setFile") {
            let text = str::from_utf8(self.bytes_of(path, at)?)
                .map_err(|_| Error::input(format!("{path} is not UTF-8 text")).at(at.clone()))?;
            let escaped = text.replace('\\', r"\\").replace(',', r"\,").replace('{', r"\{");
            values = values.set_string(format!("{key}={escaped}"));
        }
        values = self.strings("setJson").fold(values, Values::set_json);
        Ok(self.strings("setLiteral").fold(values, Values::set_literal))
    }

    fn component(&self, name: &str) -> Result<ComponentApp> {
        let reference = self.fields.text("component").map(|name| Reference::Component(name.into()));
        let Some(Content::Component(component)) = reference.and_then(|it| self.contents.get(&it)) else {
            return Err(Error::input("its component was not loaded"));
        };
        let layers = self.documents("settingsFiles")?.into_iter().chain(self.fields.node("settings").cloned());
        let settings = self.strings("set").fold(layers.fold(Settings::new(), Settings::node), Settings::set);
        let settings = self.strings("setString").fold(settings, Settings::set_string);
        Ok(ComponentApp::new(name, component.clone()).with_settings(settings))
    }

    fn run(&self) -> Run {
        let command = |key| {
            let mut words = self.strings(key).map(String::from);
            Command {
                program: words.next().unwrap_or_default(),
                arguments: words.collect(),
                env: self.fields.pairs("env").map(|(name, value, _)| (name.into(), value.into())).collect(),
                folder: self.home.folder().to_owned(),
            }
        };
        Run {
            action: Action::Command(command("run")),
            unless: self.fields.node("unless").map(|_| Action::Command(command("unless"))),
            namespace: self.fields.text("namespace").map(String::from),
            timeout: self.fields.duration("timeout"),
        }
    }

    /// Sets the options that YAML, charts and components share.
    fn configure<S>(&self, mut app: App<S>) -> Result<App<S>> {
        let fields = self.fields;
        app = fields.text("namespace").into_iter().fold(app, App::namespace);
        app = fields.duration("timeout").into_iter().fold(app, App::timeout);
        app = fields.count("historyMax").into_iter().fold(app, App::history_max);
        app = self.strings("contractKinds").fold(app, App::contract_kind);
        app = self.patches()?.into_iter().chain(self.shorthands()?).fold(app, App::patch);
        for (criterion, at) in fields.texts("waitFor") {
            app = app.wait_for(criterion.parse().map_err(|error: Error| error.at(at.clone()))?);
        }
        for (name, field, at) in fields.pairs("outputs") {
            app = app.output_field(OutputField::new(name, field).map_err(|error| error.at(at.clone()))?);
        }
        for (field, at) in fields.texts("ignoreFields") {
            app = app.ignore_field(field);
            app.check().map_err(|error| error.at(at.clone()))?;
        }
        if fields.text("validate") == Some("warn") {
            app = app.validation(Validation::Warn);
        }
        if fields.flag("createNamespace").unwrap_or(!fields.is_on("fieldsOnly")) {
            app = app.create_namespace();
        }
        let switches: [Switch<_>; 10] = [
            ("reconcile", App::reconcile),
            ("recreate", App::recreate),
            ("adopt", App::adopt),
            ("deleteData", App::delete_data),
            ("noHooks", App::no_hooks),
            ("rollbackOnFailure", App::rollback_on_failure),
            ("newRevision", App::new_revision),
            ("installOnly", App::install_only),
            ("reinstall", App::reinstall),
            ("recover", App::recover),
        ];
        Ok(self.switch_on(app, &switches))
    }

    /// The layer of `labels`, `annotations` and `priorityClass`.
    fn shorthands(&self) -> Result<Option<Patch>> {
        let keys = [("labels", "labels"), ("annotations", "annotations"), ("priorityClass", "priorityClassName")];
        let entries: Vec<(String, Node)> =
            keys.iter().filter_map(|&(ours, theirs)| Some((theirs.into(), self.fields.node(ours)?.clone()))).collect();
        let Some(at) = entries.first().map(|(_, first)| first.at.clone()) else { return Ok(None) };
        Patch::from_node(&Node { at, content: yaml::node::Content::Map(entries) }).map(Some)
    }

    fn switch_on<T>(&self, app: T, switches: &[Switch<T>]) -> T {
        switches.iter().filter(|(key, _)| self.fields.is_on(key)).fold(app, |app, (_, switch)| switch(app))
    }

    fn strings(&self, key: &str) -> impl Iterator<Item = &str> {
        self.fields.texts(key).map(|(text, _)| text)
    }

    /// The maps that `key` holds, and the documents of the files that it names.
    fn documents(&self, key: &str) -> Result<Vec<Node>> {
        let mut documents = Vec::new();
        for item in self.fields.items(key) {
            match item.text() {
                Some(path) => documents.extend(Node::parse(&self.text_of(path, &item.at)?, &self.home.label(path))?),
                None => documents.push(item.clone()),
            }
        }
        Ok(documents)
    }

    fn text_of(&self, path: &str, at: &Location) -> Result<String> {
        Ok(yaml::decode(self.bytes_of(path, at)?, &self.home.label(path))?.into_owned())
    }

    fn bytes_of(&self, path: &str, at: &Location) -> Result<&[u8]> {
        match self.contents.get(&Reference::File(path.into())) {
            Some(Content::File(bytes)) => Ok(bytes),
            _ => Err(not_loaded(at)),
        }
    }
}

fn not_loaded(at: &Location) -> Error {
    Error::input("this was not loaded with the stack").at(at.clone())
}
