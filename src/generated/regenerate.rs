//! Says which generated values the user wants replaced.

use super::places::Place;
use crate::error::{Error, Result, nearest};

#[derive(Clone, Debug, Default)]
pub(crate) struct Regenerate {
    pub all: bool,
    /// Each is `SECRET` or `SECRET:KEY`.
    pub targets: Vec<String>,
}

impl Regenerate {
    pub fn is_asked(&self) -> bool {
        self.all || !self.targets.is_empty()
    }

    pub(super) fn covers(&self, place: &Place) -> bool {
        self.all || self.targets.iter().any(|target| names(target, place))
    }

    pub(super) fn touches_secret(&self, name: &str) -> bool {
        self.all || self.targets.iter().any(|target| target.split(':').next() == Some(name))
    }

    /// Fails if a target names none of the places that hold generated values.
    pub(super) fn check_targets<'a>(&self, places: impl Iterator<Item = &'a Place>) -> Result<()> {
        let places: Vec<&Place> = places.filter(|place| place.is_secret()).collect();
        let is_unknown = |target: &&String| !places.iter().any(|place| names(target, place));
        let Some(unknown) = self.targets.iter().find(is_unknown) else { return Ok(()) };
        let known: std::collections::BTreeSet<String> = places.into_iter().map(target_for).collect();
        let error = Error::input(format!("there is no generated value in {unknown:?} to regenerate"));
        Err(error.with_hint(match nearest(unknown, known.iter().map(String::as_str)) {
            Some(near) => format!("did you mean {near}?"),
            None if known.is_empty() => {
                "with these values, the templates generate no password, key or certificate".into()
            }
            None => format!("the templates generate {}", Vec::from_iter(known).join(", ")),
        }))
    }
}

/// How the user names the key of a Secret.
pub(super) fn target_for(place: &Place) -> String {
    format!("{}:{}", place.object.name, place.key.as_deref().unwrap_or_default())
}

fn names(target: &str, place: &Place) -> bool {
    place.is_secret() && (target == place.object.name || target == target_for(place))
}
