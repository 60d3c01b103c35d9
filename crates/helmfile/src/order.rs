//! Which releases there are, and which comes after which.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};

use deployer_core::error::{Error, Result};
use deployer_core::yaml::node::suggest;

use crate::record::Record;
use crate::tree::File;
use crate::{Presence, Release};

/// A context, a namespace and a name.
type Id = [String; 3];

fn id_of(release: &Release) -> Id {
    [release.context.clone(), release.namespace.clone(), Some(release.name.clone())].map(Option::unwrap_or_default)
}

/// A helmfile may have one release several times, if conditions or selectors leave one of them to install.
pub fn without_duplicates(releases: Vec<Release>) -> Result<Vec<Release>> {
    let rank = |release: &Release| (release.is_selected && release.presence != Presence::Ignored, release.presence);
    let mut chosen = HashMap::new();
    for (place, release) in releases.iter().enumerate() {
        match chosen.entry(id_of(release)) {
            Entry::Vacant(entry) => drop(entry.insert(place)),
            Entry::Occupied(mut entry) => {
                let earlier = &releases[*entry.get()];
                if rank(earlier) == (true, Presence::Installed) && rank(release) == rank(earlier) {
                    let message = format!("the release `{}` is also declared at {}", release.name, earlier.at);
                    return Err(Error::input(message).at(release.at.clone()));
                }
                if rank(release) > rank(earlier) {
                    entry.insert(place);
                }
            }
        }
    }
    let chosen: BTreeSet<_> = chosen.into_values().collect();
    Ok(releases.into_iter().enumerate().filter(|(place, _)| chosen.contains(place)).map(|(_, it)| it).collect())
}

/// Fills in `needs` and `after`. `on_unknown` decides about a need that names no release.
pub fn link(releases: &mut [Release], files: &[File], on_unknown: impl Fn(Error) -> Result<()>) -> Result<()> {
    let places: HashMap<_, _> = releases.iter().map(id_of).zip(0..).collect();
    for place in 0..releases.len() {
        let (release, mut needs) = (&releases[place], Vec::new());
        for need in release.spec.items("needs") {
            let text = need.text().unwrap_or_default();
            match places.get(&needed_id(text, release, &files[release.file])) {
                Some(&needed) => needs.push(needed),
                None if release.presence == Presence::Installed && release.is_selected => {
                    on_unknown(unknown_need(text, release, releases).at(need.at.clone()))?;
                }
                None => {}
            }
        }
        releases[place].needs = needs;
    }

    // For each file, the releases that end last. Waiting for those is waiting for all.
    let mut last: Vec<BTreeSet<usize>> = Vec::new();
    for (index, file) in files.iter().enumerate() {
        let earlier: BTreeSet<_> = file.after.iter().flat_map(|&before| last[before].iter().copied()).collect();
        let own = releases.partition_point(|it| it.file < index)..releases.partition_point(|it| it.file <= index);
        let mut ends: BTreeSet<_> = own.clone().collect();
        for release in &mut releases[own.clone()] {
            for need in &release.needs {
                ends.remove(need);
            }
            if !release.needs.iter().any(|need| own.contains(need)) {
                release.after = earlier.iter().copied().collect();
            }
        }
        last.push(if own.is_empty() { earlier } else { ends });
    }
    Ok(())
}

/// A need is `[[CONTEXT/]NAMESPACE/]NAME`, and what it leaves out is as in the release that has it.
fn needed_id(need: &str, release: &Release, file: &File) -> Id {
    let mut id = id_of(release);
    // A context may hold slashes, as those of EKS do.
    id.iter_mut().rev().zip(need.rsplitn(3, '/')).for_each(|(part, given)| given.clone_into(part));
    for (part, key) in id.iter_mut().zip(["kubeContext", "namespace"]) {
        file.spec.text_of(key).into_iter().for_each(|forced| forced.clone_into(part));
    }
    id
}

fn unknown_need(need: &str, release: &Release, all: &[Release]) -> Error {
    let name = need.rsplit('/').next().unwrap_or(need);
    let hint = match all.iter().find(|other| other.name == name) {
        Some(other) if other.context == release.context => format!("write it as `{}`", id_of(other)[1..].join("/")),
        Some(other) => format!("write it as `{}`", id_of(other).join("/")),
        None => suggest(name, all.iter().map(|other| other.name.as_str())),
    };
    Error::input(format!("`{}` needs `{need}`, which is no release", release.name)).with_hint(hint)
}
