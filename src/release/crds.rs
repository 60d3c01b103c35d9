//! Decides which of a release's CRDs may be written. CRDs are shared between releases, and are never downgraded.

use std::collections::HashSet;

use super::Release;
use super::ownership::Owner;
use crate::plan::{Item, contains};
use crate::report::ObjectId;
pub use crate::spec::CrdPolicy;
use crate::version::Version;

/// The release that last wrote a definition, as `namespace/name`.
pub(super) const WRITTEN_BY: &str = "deployer/release";
const CHART: &str = "deployer/chart";
const CHART_VERSION: &str = "deployer/chart-version";

/// Copies the annotations that say who wrote a CRD from its live object, so that they do not show as a difference.
pub(super) fn keep_writer(item: &mut Item) {
    for key in [WRITTEN_BY, CHART, CHART_VERSION] {
        if let Some(noted) = item.live_metadata()["annotations"][key].as_str().map(String::from) {
            item.object.set_annotation(key, &noted);
        }
    }
}

impl Release {
    /// Annotates a CRD with this release and chart version. If a later version of the chart wrote the CRD, it is
    /// skipped.
    pub(super) fn note_writer(&self, item: &mut Item, chart: &serde_json::Value) {
        let [name, version] = ["name", "version"].map(|key| chart[key].as_str().unwrap_or_default());
        item.object.set_annotation(WRITTEN_BY, &self.qualified_name());
        item.object.set_annotation(CHART, name);
        item.object.set_annotation(CHART_VERSION, version);

        let noted = &item.live_metadata()["annotations"];
        let written = noted[CHART_VERSION].as_str().filter(|_| noted[CHART] == name).unwrap_or_default().to_owned();
        if let (Ok(theirs), Ok(ours)) = (Version::parse(&written), Version::parse(version))
            && theirs > ours
        {
            self.leave_alone(item, &format!("the newer version {written} of the chart installed it"));
        }
    }

    /// Decides whether an object from `crds/` may be written. Any number of releases may have the same one.
    pub(super) fn guard_shared(&self, item: &mut Item, abandoned: &HashSet<ObjectId>) {
        match self.owner(item.live_metadata()) {
            _ if item.live.is_some() && self.options.crds == CrdPolicy::Create => {
                item.skip("the CRD policy allows only creating it")
            }
            Owner::Other(_) if item.moved.is_some() || self.options.adopt && abandoned.contains(&item.id) => {}
            Owner::Other(owner) => self.leave_alone(item, &format!("the release {owner} installed it")),
            Owner::Us | Owner::Nobody => {}
        }
    }

    fn leave_alone(&self, item: &mut Item, reason: &str) {
        let differs = item.live.as_ref().is_some_and(|live| !contains(&live["spec"], &item.object.body["spec"]));
        let note = if differs { "differs from this chart's, but is left alone" } else { "is left alone" };
        self.run.journal.warn(&format!("{} {note}: {reason}", item.id));
        item.skip(reason);
    }
}
