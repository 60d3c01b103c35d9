//! What a saved plan says about a release, besides its objects.

use super::Release;
use super::history::History;
use super::record::Record;
use crate::error::Result;
use crate::plan::Background;
use crate::report::ReleaseAction;
use crate::saved_plan::PlannedRelease;

impl Release {
    /// `record` is the revision that the run ends with. A removal has none.
    pub(super) async fn background(
        &self,
        action: ReleaseAction,
        record: Option<&Record>,
        history: &History,
    ) -> Result<Background> {
        let mut background = Background { is_removal: record.is_none(), ..Background::default() };
        if !self.run.is_reviewed() {
            return Ok(background);
        }
        let deployed = history.baseline();
        let release = background.release.insert(PlannedRelease::new(&self.name, &self.namespace, action));
        (release.chart, release.former_chart) = (record.map(chart_of), deployed.map(chart_of));
        if action == ReleaseAction::Unchanged {
            return Ok(background);
        }
        let kinds = self.run.discovery().await?;
        if let Some(deployed) = deployed {
            background.former_hooks = self.hook_objects(deployed.hooks.iter(), &kinds)?;
        }
        if let Some(record) = record {
            background.hooks = self.hook_objects(record.hooks.iter(), &kinds)?;
            background.values = deployed.map(|deployed| deployed.shown_configs(record));
        }
        Ok(background)
    }
}

fn chart_of(record: &Record) -> (String, String) {
    let chart = record.chart_metadata();
    ["name", "version"].map(|key| chart[key].as_str().unwrap_or_default().to_owned()).into()
}
