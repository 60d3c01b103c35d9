//! Reads a helmfile, and makes a step of each release.

use std::collections::HashMap;

use deployer_helmfile::{Event, Hook, Host, Options, Presence, Release};
use serde_json::{Map, Value, json};

use super::host::{Findings, Machine};
use super::name::{Origin, step_names};
use super::program::{Cleanup, Runner};
use super::{Extras, Folder, Helmfile, Reading};
use crate::cluster::DEFAULT_TIMEOUT;
use crate::error::{Error, Result};
use crate::stack::environment::Environment;
use crate::stack::file::literal_step;
use crate::stack::resolve::Resolved;
use crate::stack::{Stack, Step};
use crate::yaml::node::{Content, Node};

/// Reads the helmfile into `stack`. It blocks.
pub(super) fn read(mut stack: Stack, helmfile: &Helmfile) -> Result<Stack> {
    let runner = Runner {
        base: stack.base.folder().to_owned(),
        timeout: stack.options.timeout.unwrap_or(DEFAULT_TIMEOUT),
        observer: stack.masking(&stack.observer),
    };
    let (options, findings) = (options(&stack, helmfile)?, Default::default());
    let given_files = &options.values_files.clone();
    let machine = Machine { stack: &stack, helmfile, runner: &runner, given_files, findings };
    let mut cleanup = Cleanup { runner: runner.clone(), hooks: Vec::new() };
    let found = Reader::read(&machine, options, &mut cleanup).map_err(|error| stack.masker().mask_error(error))?;

    let Findings { mut snapshot, problems, .. } = machine.findings.into_inner();
    snapshot.environment.clone_from(&found.environment);
    snapshot.origin = match &helmfile.snapshot {
        Some(bundled) => bundled.origin.clone(),
        None => Origin::of(&stack.local_path(&helmfile.path)?),
    };
    if !stack.options.is_named {
        stack.name = snapshot.origin.stack_name(&found.environment);
    }
    stack.options.kube_version = stack.options.kube_version.take().or(found.kube_version);
    let reading =
        Reading { scope: stack.helmfile_scope(), releases: found.releases, problems, snapshot, _cleanup: cleanup };
    let resolved = Resolved {
        environment: Environment { name: Some(found.environment), ..Environment::default() },
        context: found.context.map(Ok),
        helmfile: Some(reading),
        has_placeholders: !stack.decryptor.locked_files().is_empty(),
        ..Resolved::default()
    };
    Ok(stack.with_resolved(resolved, found.steps))
}

fn options(stack: &Stack, helmfile: &Helmfile) -> Result<Options> {
    let given = &stack.options;
    let mut values_files = Vec::new();
    for path in &given.state_files {
        // helmfile looks beside the helmfile.
        let path = Some(stack.base.folder().join(path)).filter(|beside| beside.exists()).unwrap_or(path.clone());
        let whole = path.canonicalize().map_err(|cause| Error::io("read the state values", &path, &cause))?;
        values_files.push(whole.display().to_string());
    }
    Ok(Options {
        environment: given.environment.clone().or(helmfile.snapshot.as_ref().map(|it| it.environment.clone())),
        namespace: given.namespace.clone(),
        context: given.kube_context.clone(),
        selectors: given.selectors.clone(),
        values_files,
        values: stack.vars.as_state_values(stack.masker())?,
        assignments: given.state_values.clone(),
        string_assignments: given.state_strings.clone(),
        is_preview: given.dry_run,
    })
}

#[derive(Default)]
struct Found {
    steps: Vec<Step>,
    releases: HashMap<String, Extras>,
    environment: String,
    /// The context that all releases are in, if there is one. The stack's status goes there too.
    context: Option<String>,
    kube_version: Option<String>,
}

struct Reader<'a> {
    machine: &'a Machine<'a>,
    helmfile: deployer_helmfile::Helmfile<'a>,
    names: Vec<String>,
}

impl<'a> Reader<'a> {
    fn read(machine: &'a Machine<'a>, options: Options, cleanup: &mut Cleanup) -> Result<Found> {
        let helmfile = deployer_helmfile::Helmfile::read(&machine.helmfile.path, options, machine)?;
        let reader = Self { machine, names: step_names(helmfile.releases()), helmfile };
        let (releases, is_selected) = (reader.helmfile.releases(), reader.selection());
        let is_due = |place: &usize| is_selected[*place] && releases[*place].presence != Presence::Ignored;
        let due = Vec::from_iter((0..releases.len()).filter(is_due));
        let mut hooks: HashMap<_, _> =
            due.iter().map(|&place| (place, reader.helmfile.hooks(&releases[place]))).collect();
        for place in &due {
            reader.check_hooks(&releases[*place], &hooks[place])?;
        }
        let of_files = reader.helmfile.file_hooks(due.iter().map(|&place| &releases[place]));
        reader.prepare(&of_files, &Vec::from_iter(due.iter().flat_map(|place| &hooks[place]).cloned()), cleanup)?;

        let mut found = Found { environment: reader.helmfile.environment().to_owned(), ..Found::default() };
        let mut contexts = releases.iter().map(|release| &release.context);
        found.context = contexts.next().filter(|first| contexts.all(|other| other == *first)).cloned().flatten();
        for (place, release) in releases.iter().enumerate() {
            let (presence, is_selected) = (release.presence, is_selected[place]);
            let step = match presence {
                Presence::Installed if is_selected => reader.helmfile.step(release)?,
                _ => reader.helmfile.outline(release)?,
            };
            found.kube_version = found.kube_version.or(step.kube_version);
            let name = release.chart.trim_end_matches('/').rsplit('/').next().unwrap_or_default().to_owned();
            let folder = step.keys.get("chart").is_none().then_some(Folder { name, values: step.values });
            found.steps.push(reader.step(place, step.keys, found.context.is_some())?);
            let hooks = hooks.remove(&place).unwrap_or_default();
            found.releases.insert(reader.names[place].clone(), Extras { presence, is_selected, hooks, folder });
        }
        Ok(found)
    }

    /// Whether the run is about each release. Only `needs` bring others in, and not the order of the helmfiles.
    fn selection(&self) -> Vec<bool> {
        let (options, releases) = (&self.machine.stack.options, self.helmfile.releases());
        let is_asked_for = |place: &usize| match options.only.contains(&self.names[*place]) {
            false if options.selectors.is_empty() => options.only.is_empty(),
            is_named => is_named || releases[*place].is_selected,
        };
        let (mut is_selected, mut pending) =
            (vec![false; releases.len()], Vec::from_iter((0..releases.len()).filter(is_asked_for)));
        while let Some(place) = pending.pop() {
            if !std::mem::replace(&mut is_selected[place], true) && options.include_needs {
                pending.extend(&releases[place].needs);
            }
        }
        is_selected
    }

    /// Finds out before any write whether the hooks that may become due can be run.
    fn check_hooks(&self, release: &Release, hooks: &[Hook]) -> Result<()> {
        let events = [super::hooks::before(release.presence), super::hooks::after(release.presence)].concat();
        for hook in hooks.iter().filter(|hook| events.contains(&hook.event)) {
            if release.presence == Presence::Installed {
                hook.command.clone().map(drop).or_else(|error| self.machine.cannot_install(error))?;
            }
            if !self.machine.stack.previews_commands() {
                self.machine.check_may_run("its hooks").map_err(|error| error.at(hook.at.clone()))?;
            }
        }
        Ok(())
    }

    /// Runs the `prepare` hooks, which may make the very charts and values that are read next.
    fn prepare(&self, of_files: &[Hook], of_releases: &[Hook], cleanup: &mut Cleanup) -> Result<()> {
        let with = |event| move |hook: &&Hook| hook.event == event;
        let preparing = Vec::from_iter(of_files.iter().chain(of_releases).filter(with(Event::Prepare)));
        let cleaning = Vec::from_iter(of_releases.iter().chain(of_files).filter(with(Event::Cleanup)));
        let Some(first) = preparing.first().or(cleaning.first()) else { return Ok(()) };
        match self.machine.check_may_run("its hooks") {
            Err(_) if self.machine.stack.previews_commands() => {
                let skipped = "a preview runs the `prepare` and `cleanup` hooks only with `allow_run`";
                self.machine.warn(format!("{}: {skipped}", first.at));
                Ok(())
            }
            Err(error) => Err(error.at(first.at.clone())),
            Ok(()) => {
                cleanup.hooks.extend(cleaning.into_iter().cloned());
                preparing.into_iter().try_for_each(|hook| self.machine.runner.run_hook(hook))
            }
        }
    }

    /// Adds the keys that relate a release to the others.
    fn step(&self, place: usize, keys: Node, is_in_stacks_context: bool) -> Result<Step> {
        let release = &self.helmfile.releases()[place];
        let labels = release.labels.iter().filter(|(_, value)| !value.is_empty());
        let more = json!({
            "name": self.names[place],
            "needs": Vec::from_iter(release.needs.iter().chain(&release.after).map(|&other| &self.names[other])),
            "tags": Map::from_iter(labels.map(|(key, value)| (key.clone(), Value::from(value.as_str())))),
            "when": release.presence == Presence::Installed,
        });
        let entries = [Node::from_json(more, &release.at), keys].into_iter().flat_map(|node| match node.content {
            Content::Map(entries) => entries,
            _ => Vec::new(),
        });
        let entries = entries.filter(|(key, _)| !(is_in_stacks_context && key == "context")).collect();
        literal_step(Node { at: release.at.clone(), content: Content::Map(entries) }, "")
    }
}
