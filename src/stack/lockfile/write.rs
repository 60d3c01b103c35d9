//! Makes a lock file, or brings it up to date.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::PathBuf;

use futures::{FutureExt, StreamExt, stream};
use serde::Serialize;

use super::format::{LockFile, Pin, Source};
use super::{FILE, read_if_there};
use crate::error::{Error, Location, Result};
use crate::fetch::{Digest, Extent, FetchOptions, blocking, is_url, write_atomically};
use crate::spec::StepSpec;
use crate::stack::input::{BaseLocation, ChartReference, Input, Reference};
use crate::stack::load::named_at;
use crate::stack::{Stack, environment, file};
use crate::watchdog::PrivateFolder;
use crate::yaml::node::suggest;

const AT_ONCE: usize = 8;
const SHOWN_DIGITS: usize = 12;

/// Says which pins [`Stack::lock`] updates to the newest version that the stack allows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum LockUpdate {
    /// Updates no pin. Missing pins are still added, and unused pins are removed.
    #[default]
    None,
    /// Updates all pins.
    All,
    /// Updates the pins of these steps. Another step that asks for the same chart and version shares the pin.
    Steps(Vec<String>),
}

/// What [`Stack::lock`] did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LockReport {
    /// The lock file.
    pub path: PathBuf,
    /// The pins that were added, updated or removed.
    pub changes: Vec<LockChange>,
}

/// One pin that has changed.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LockChange {
    /// The environment, if the stack has any.
    pub environment: Option<String>,
    /// The chart or the URL.
    pub source: String,
    /// The earlier version, or the start of the earlier digest if the version is the same. It is `None` for a new pin.
    pub old: Option<String>,
    /// The new version, or the start of the new digest. It is `None` for a pin that was removed.
    pub new: Option<String>,
}

/// A download that the stack names.
struct Named {
    reference: Reference,
    options: FetchOptions,
    at: Location,
    steps: BTreeSet<String>,
    /// False if only steps that are switched off name it.
    is_needed: bool,
}

type Pins = BTreeMap<Source, Vec<Pin>>;

impl Stack {
    /// Writes `stack.lock` next to the stack file, with the version and digest of each remote chart and URL. Later runs
    /// use exactly those, and fail if they need a download that is not in the lock file.
    ///
    /// Each environment has its own pins. If you have not chosen an [`environment`](Self::environment), all
    /// environments of a stack file are locked. For a helmfile, the default environment is.
    pub async fn lock(mut self, update: LockUpdate) -> Result<LockReport> {
        let (Some(_), BaseLocation::Folder(folder)) = (self.lock.take(), &self.base) else {
            return Err(Error::input(format!(
                "{FILE} is written next to the stack file, so the stack must be a local file"
            )));
        };
        let path = folder.join(FILE);
        let stored = read_if_there(&path).await?;
        let mut file = match &stored {
            Some(bytes) => LockFile::parse(bytes, &self.base.label(FILE))?,
            None => LockFile::default(),
        };
        let before = file.stacks.remove(self.name_in_lock()).unwrap_or_default();
        let stacks = self.in_each_environment().await?;
        check_steps(&update, &stacks)?;

        let is_for_one = self.options.environment.is_some() || self.is_helmfile();
        let mut after = if is_for_one { before.clone() } else { BTreeMap::new() };
        let (mut changes, mut found) = (Vec::new(), Pins::new());
        for stack in &stacks {
            let name = stack.environment_name().unwrap_or(environment::DEFAULT);
            let old = before.get(name).map_or(&[][..], Vec::as_slice);
            // A new environment starts with what another one has tried already.
            let mut kept = Pins::new();
            before.values().map(Vec::as_slice).chain([old]).for_each(|pins| kept.extend(by_source(pins)));
            let new = stack.pin_all(&update, kept, &mut found).boxed().await?;
            changes.extend(differences(stack.environment_name(), old, &new));
            after.insert(name.to_owned(), new);
        }
        for (name, old) in before.iter().filter(|(name, _)| !after.contains_key(*name)) {
            changes.extend(differences(Some(name), old, &[]));
        }

        file.stacks.insert(self.name_in_lock().to_owned(), after);
        let (text, target) = (file.to_text(), path.clone());
        if stored.is_none_or(|stored| stored != text.as_bytes()) {
            let unwritable = |cause| Error::io("write the lock file", std::path::Path::new(FILE), &cause);
            blocking(move || write_atomically(&target, |file| file.write_all(text.as_bytes()).map_err(unwritable)))
                .await?;
        }
        Ok(LockReport { path, changes })
    }

    /// The stack, resolved for the chosen environment, or else for each of them.
    async fn in_each_environment(&self) -> Result<Vec<Self>> {
        let stack = Self { resolved: None, ..self.clone() }.before_variables_are_given();
        let declared = self.file.as_ref().and_then(|root| root.field("environments"));
        let names = match declared.filter(|_| self.options.environment.is_none()) {
            Some(declared) => Vec::from_iter(declared.expect_map("`environments`")?.iter().map(|(name, _)| name)),
            None => Vec::new(),
        };
        if names.is_empty() {
            return Ok(vec![stack.resolve().boxed().await?]);
        }
        let mut stacks = Vec::new();
        for name in names {
            let resolved = stack.clone().environment(name).resolve().boxed().await;
            stacks.push(resolved.map_err(|error| error.context(format_args!("environment `{name}`")))?);
        }
        Ok(stacks)
    }

    /// The pins of one environment. `found` has what was downloaded for those before it.
    async fn pin_all(&self, update: &LockUpdate, mut kept: Pins, found: &mut Pins) -> Result<Vec<Pin>> {
        let downloads = self.downloads().await?;
        let moves = |named: &Named| match update {
            LockUpdate::None => false,
            LockUpdate::All => true,
            LockUpdate::Steps(steps) => steps.iter().any(|step| named.steps.contains(step)),
        };
        let mut pending = Vec::new();
        for (source, all) in &downloads {
            let is_moved = all.iter().any(moves);
            if is_moved || !kept.contains_key(source) {
                match found.get(source) {
                    Some(pins) => drop(kept.insert(source.clone(), pins.clone())),
                    None => pending.push(self.pin(source, all, is_moved).map(move |pins| (source, all, pins)).boxed()),
                }
            }
        }
        let mut pinned = stream::iter(pending).buffered(AT_ONCE);
        while let Some((source, all, pins)) = pinned.next().await {
            match pins {
                Ok(pins) => {
                    found.insert(source.clone(), pins.clone());
                    kept.insert(source.clone(), pins);
                }
                Err(error) if all.iter().any(|named| named.is_needed) => return Err(error),
                Err(error) => self.observer.warn(format!("{source} keeps its old pin: {}", error.message())),
            }
        }
        Ok(downloads.keys().filter_map(|source| kept.remove(source)).flatten().collect())
    }

    async fn pin(&self, source: &Source, all: &[Named], is_update: bool) -> Result<Vec<Pin>> {
        let mut pins = Vec::new();
        for Named { reference, options, at, .. } in all {
            // The cache would not show that a version has been published again with other content.
            let options = if is_update && !options.offline { options.clone().refresh() } else { options.clone() };
            let (version, digest) = self.identify(reference, options).await.map_err(|error| named_at(error, at))?;
            let pin = Pin { source: source.clone(), version, digest };
            if source.chart.is_some() && pins.iter().any(|other| *other != pin) {
                let message = format!("two charts at {source} differ only in the login or the query of their URLs");
                return Err(Error::input(message).at(at.clone()).with_hint("give each its `version` or its `sha256`"));
            } else if !pins.contains(&pin) {
                pins.push(pin);
            }
        }
        Ok(pins)
    }

    /// The version and the digest that `reference` has now.
    async fn identify(&self, reference: &Reference, options: FetchOptions) -> Result<(Option<String>, Digest)> {
        let Reference::Chart(chart) = reference else {
            return Ok((None, Digest::of(&options.download(reference.name(), &self.observer).await?)));
        };
        let unsaved = Reference::Chart(ChartReference { save_to: None, ..chart.clone() });
        let Input::Chart(source) = self.fetch(&unsaved, options, &self.observer).boxed().await? else {
            return Err(Error::input("it is not a chart"));
        };
        let folder = PrivateFolder::new("deployer-lock-")?;
        let archive = folder.path().join("chart.tgz");
        let version = source.save_to(&archive).load(&self.observer).boxed().await?.version().to_owned();
        Ok((Some(version), blocking(move || Extent::of_file(&archive)).await?.digest))
    }

    /// All that the stack downloads from elsewhere. A step that is switched off counts, as a variable may switch it on.
    async fn downloads(&self) -> Result<BTreeMap<Source, Vec<Named>>> {
        let (scope, resolved) = (self.scope()?, self.resolved()?);
        let top = self.file.as_ref().map(|root| file::stack_spec(root, &scope)).transpose()?.unwrap_or_default();
        let values_files = resolved.environment.spec.var_files.clone();
        let mut specs = vec![(None, true, StepSpec { patches: top.patches, values_files, ..StepSpec::default() })];
        for step in &self.steps {
            let Some(declared) = step.declaration() else { continue };
            let is_needed = file::is_enabled(declared, &scope)? != Some(false);
            match file::step_spec(declared, &scope) {
                Err(_) if !is_needed => {}
                spec => specs.push((Some(&step.name), is_needed, spec.map_err(|error| step.blame(error))?)),
            }
        }

        let mut downloads = BTreeMap::<_, Vec<Named>>::new();
        for (step, is_needed, spec) in specs {
            let options = self.fetch_options_for(&spec)?;
            for (reference, at) in spec.references() {
                let source = match &reference {
                    Reference::Chart(chart) if self.is_remote(chart, &options).await? => Source::of_chart(chart),
                    Reference::Kustomization(..) => continue,
                    other if is_url(other.name()) => Source::of_url(other.name()),
                    _ => continue,
                };
                let all = downloads.entry(source).or_default();
                let place = all.iter().position(|named| named.reference == reference).unwrap_or(all.len());
                if place == all.len() {
                    all.push(Named { reference, options: options.clone(), at, steps: BTreeSet::new(), is_needed });
                }
                all[place].steps.extend(step.cloned());
                all[place].is_needed |= is_needed;
            }
        }
        Ok(downloads)
    }
}

fn check_steps(update: &LockUpdate, stacks: &[Stack]) -> Result<()> {
    let LockUpdate::Steps(wanted) = update else { return Ok(()) };
    let names = BTreeSet::from_iter(stacks.iter().flat_map(|stack| &stack.steps).map(|step| step.name.as_str()));
    match wanted.iter().find(|name| !names.contains(name.as_str())) {
        Some(unknown) => {
            Err(Error::input(format!("the stack has no step `{unknown}`")).with_hint(suggest(unknown, names)))
        }
        None => Ok(()),
    }
}

fn by_source(pins: &[Pin]) -> Pins {
    let mut all = Pins::new();
    pins.iter().for_each(|pin| all.entry(pin.source.clone()).or_default().push(pin.clone()));
    all
}

/// A pin that is gone and one that has come count as one change if they are of the same chart or URL.
fn differences(environment: Option<&str>, old: &[Pin], new: &[Pin]) -> Vec<LockChange> {
    let mut gone = Vec::from_iter(old.iter().filter(|pin| !new.contains(pin)));
    let mut pairs = Vec::new();
    for pin in new.iter().filter(|pin| !old.contains(pin)) {
        let same = gone.iter().position(|other| other.source == pin.source);
        let place = same.or_else(|| gone.iter().position(|other| other.source.name() == pin.source.name()));
        pairs.push((pin.source.name(), place.map(|place| gone.remove(place)), Some(pin)));
    }
    pairs.extend(gone.into_iter().map(|pin| (pin.source.name(), Some(pin), None)));
    let change = |(source, old, new): (String, Option<&Pin>, Option<&Pin>)| {
        let is_republished =
            old.zip(new).is_some_and(|(old, new)| old.version == new.version && old.digest != new.digest);
        let describe = |pin: &Pin| {
            let digest = format!("sha256:{}", &pin.digest.hex()[..SHOWN_DIGITS]);
            match &pin.version {
                Some(version) if is_republished => format!("{version} ({digest})"),
                version => version.clone().unwrap_or(digest),
            }
        };
        LockChange { environment: environment.map(Into::into), source, old: old.map(describe), new: new.map(describe) }
    };
    pairs.into_iter().map(change).collect()
}
