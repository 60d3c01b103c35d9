//! The commands that a helmfile runs around its releases.

use std::collections::BTreeSet;

use deployer_core::error::{Error, Location, Result};
use deployer_core::yaml::node::Node;
use deployer_gotemplate::{Map, Object, Value};

use crate::record::Record;
use crate::template::Struct;
use crate::tree::File;
use crate::{Command, Helmfile, Release, release};

/// When a hook runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Prepare,
    PreApply,
    PreSync,
    PreUninstall,
    PostUninstall,
    PostSync,
    Cleanup,
}

impl Event {
    const OF_FILES: [Self; 2] = [Self::Prepare, Self::Cleanup];
    const ALL: [Self; 7] = [
        Self::Prepare,
        Self::PreApply,
        Self::PreSync,
        Self::PreUninstall,
        Self::PostUninstall,
        Self::PostSync,
        Self::Cleanup,
    ];

    /// Its name in a helmfile.
    pub fn name(self) -> &'static str {
        match self {
            Self::Prepare => "prepare",
            Self::PreApply => "preapply",
            Self::PreSync => "presync",
            Self::PreUninstall => "preuninstall",
            Self::PostUninstall => "postuninstall",
            Self::PostSync => "postsync",
            Self::Cleanup => "cleanup",
        }
    }
}

/// One command for one event.
#[derive(Clone)]
pub struct Hook {
    pub at: Location,
    pub event: Event,
    /// A template that fails is an error only for a hook that is due.
    pub command: Result<Command>,
    /// The command with `.Event.Error` set, for after a release has failed.
    pub command_after_failure: Result<Command>,
    /// `showlogs`
    pub shows_output: bool,
}

impl Helmfile<'_> {
    /// The hooks of a release, in the order of the file.
    pub fn hooks(&self, release: &Release) -> Vec<Hook> {
        self.read_hooks(&self.files[release.file], Some(release))
    }

    /// The hooks of the files that have any of `releases`, and of those that only name other files.
    pub fn file_hooks<'a>(&self, releases: impl IntoIterator<Item = &'a Release>) -> Vec<Hook> {
        let used: BTreeSet<_> = releases.into_iter().map(|release| release.file).collect();
        let files = self.files.iter().enumerate();
        let files = files.filter(|(place, file)| used.contains(place) || file.spec.given("releases").is_none());
        files.flat_map(|(_, file)| self.read_hooks(file, None)).collect()
    }

    fn read_hooks(&self, file: &File, release: Option<&Release>) -> Vec<Hook> {
        let (owner, events) = release.map_or((&file.spec, &Event::OF_FILES[..]), |it| (&it.spec, &Event::ALL[..]));
        let mut hooks = Vec::new();
        for spec in owner.items("hooks") {
            for named in spec.items("events") {
                let name = named.text().unwrap_or_default();
                let Some(&event) = events.iter().find(|event| event.name() == name) else {
                    self.renderer
                        .host
                        .warn(format!("{}: there is no event `{name}` here, so the hook never runs", named.at));
                    continue;
                };
                let command = |has_failed| self.command(spec, file, &self.hook_data(file, release, event, has_failed));
                let usual = command(false);
                let command_after_failure = if event == Event::PostSync { command(true) } else { usual.clone() };
                let shows_output = spec.given("showlogs").is_some();
                hooks.push(Hook { at: spec.at.clone(), event, command: usual, command_after_failure, shows_output });
            }
        }
        hooks
    }

    fn hook_data(&self, file: &File, release: Option<&Release>, event: Event, has_failed: bool) -> Value {
        let command = match event {
            Event::Prepare | Event::Cleanup if self.options.is_preview => "diff",
            Event::Prepare | Event::Cleanup | Event::PreApply => "apply",
            _ => "sync",
        };
        let error = if has_failed { "the release has failed".into() } else { Value::object(NoError) };
        let data = Map::new();
        data.insert("Environment", file.environment.clone());
        data.insert("Namespace", file.spec.text_of("namespace").unwrap_or_default());
        data.insert("HelmfileCommand", command);
        data.insert("Event", Struct::value("event.event", vec![("Name", event.name().into()), ("Error", error)]));
        data.insert("Values", file.values.clone());
        release.into_iter().for_each(|it| data.insert("Release", release::to_value(&it.spec)));
        data.into()
    }

    fn command(&self, spec: &Node, file: &File, data: &Value) -> Result<Command> {
        let render = |word: &Node| {
            self.renderer.render(word.text().unwrap_or_default(), &word.at, &file.folder, data).map(|it| it.text)
        };
        let refuse = |message| Err(Error::input(message).at(spec.at.clone()));
        let (program, arguments) = match (spec.entries("kubectlApply"), spec.given("command")) {
            ([], None) => return refuse("the hook has no `command`"),
            ([], Some(program)) => (render(program)?, spec.items("args").iter().map(render).collect::<Result<_>>()?),
            ([(key, path)], _) if key == "filename" || key == "kustomize" => {
                ("kubectl".to_owned(), vec!["apply".to_owned(), format!("--{key}"), render(path)?])
            }
            _ => return refuse("`kubectlApply` takes either `filename` or `kustomize`"),
        };
        Ok(Command { program, arguments, variables: Vec::new(), folder: file.folder.clone() })
    }
}

/// Go's nil error, which is false and prints as `<nil>`.
struct NoError;

impl Object for NoError {
    fn type_name(&self) -> &'static str {
        "error"
    }

    fn to_text(&self) -> Option<String> {
        Some("<nil>".to_owned())
    }

    fn underlying(&self) -> Option<Value> {
        Some(Value::Nil)
    }
}
