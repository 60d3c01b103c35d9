//! `helmfile.lock`, in which `helmfile deps` has pinned the versions of charts.

use deployer_core::error::{Error, Result};
use deployer_core::version::{Constraint, Version};
use deployer_core::yaml::node::Node;

use super::Builder;
use crate::files;
use crate::record::Record;

impl Builder<'_> {
    /// The version that the lock has for the release's chart, whose name in its repository is `chart`.
    pub(super) fn locked_version(&self, chart: &str) -> Result<Option<String>> {
        let stem = self.file.path.trim_end_matches(".gotmpl").trim_end_matches(".yaml").trim_end_matches(".yml");
        let named = self.file.spec.text_of("lockFilePath").map(|path| files::join(&self.file.folder, path));
        let path = named.unwrap_or_else(|| format!("{stem}.lock"));
        let repository = self.spec.text_of("chart").and_then(|chart| chart.split('/').next());
        let is_own = self.file.spec.items("repositories").iter().any(|it| it.text_of("name") == repository);
        if !is_own || self.host.kind(&path)?.is_none() {
            return Ok(None);
        }

        let (label, wanted) = (self.host.label(&path), self.spec.text_of("version").unwrap_or("*"));
        let constraint = Constraint::parse(wanted)?;
        for lock in Node::parse(&files::text(self.host, &path)?, &label)? {
            for entry in lock.items("dependencies").iter().filter(|entry| entry.text_of("name") == Some(chart)) {
                let version = entry.required("version", "the dependency")?.expect_text("`version`")?;
                if constraint.matches(&Version::parse(version).map_err(|error| error.at(entry.at.clone()))?) {
                    return Ok(Some(version.to_owned()));
                }
            }
        }
        Err(Error::input(format!("{label} has no version of {chart} that meets `{wanted}`"))
            .with_hint("renew it with `helmfile deps`, or delete it"))
    }
}
