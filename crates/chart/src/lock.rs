//! Which version `Chart.lock` pins each dependency to.

use super::Chart;
use super::metadata::Dependency;
use deployer_core::error::{Error, Location, Result};

impl Chart {
    /// Fails if `Chart.yaml` asks for a dependency that the lock does not pin and `charts/` does not hold. To go on
    /// would install a version that nobody has chosen.
    pub fn check_lock(&self) -> Result<()> {
        let Some(lock) = &self.lock else { return Ok(()) };
        let is_held = |wanted: &Dependency| {
            let fits = |version| wanted.version.is_empty() || wanted.accepts(version);
            self.subcharts.iter().any(|held| held.name() == wanted.name && fits(held.version()))
        };
        let outgrown = self
            .locked_dependencies()
            .filter(|(wanted, locked)| locked.is_none() && !wanted.repository.is_empty() && !is_held(wanted));
        let describe = |(wanted, _): (&Dependency, _)| {
            let Dependency { name, version, .. } = wanted;
            let found = match lock.dependencies.iter().find(|locked| locked.name == *name) {
                None => "does not list it".to_owned(),
                Some(locked) if has_same_repository(wanted, locked) => format!("has {}", locked.version),
                Some(_) => "has it from another repository".to_owned(),
            };
            format!("{name} {version} is asked for, and the lock {found}")
        };
        let problems: Vec<_> = outgrown.map(describe).collect();
        if problems.is_empty() {
            return Ok(());
        }
        let file = if self.file("requirements.lock").is_some() { "requirements.lock" } else { "Chart.lock" };
        Err(Error::input("the lock is out of date with the chart's dependencies")
            .at(Location::new(self.place_of(file)))
            .with_detail(problems.join("\n"))
            .with_hint("run `helm dependency update`, or delete the lock to take the newest versions that fit"))
    }

    /// Each declared dependency, with the lock's entry for it if that still fits.
    pub(super) fn locked_dependencies(&self) -> impl Iterator<Item = (&Dependency, Option<&Dependency>)> {
        let entries = self.lock.as_ref().map_or(&[][..], |lock| &lock.dependencies);
        self.metadata.dependencies.iter().flatten().enumerate().map(move |(position, wanted)| {
            // Helm writes the entries in the order of the declarations, which tells two aliases of one chart apart.
            let mut candidates = entries.get(position).into_iter().chain(entries);
            (wanted, candidates.find(|locked| pins(locked, wanted)))
        })
    }
}

fn pins(locked: &Dependency, wanted: &Dependency) -> bool {
    // For a repository that it does not know, Helm may copy the constraint into the lock.
    let fits = wanted.version.is_empty() || wanted.version == locked.version || wanted.accepts(&locked.version);
    locked.name == wanted.name && fits && has_same_repository(wanted, locked)
}

/// A repository that is given by its name, as `@stable` is, has its URL in the lock, so the two cannot be compared.
fn has_same_repository(wanted: &Dependency, locked: &Dependency) -> bool {
    let [wanted, locked] = [wanted, locked].map(|dependency| dependency.repository.trim_end_matches('/'));
    wanted == locked || !wanted.contains("://") || !locked.contains("://")
}
