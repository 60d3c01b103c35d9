//! Finds which objects a release is going to have, ahead of its run. Nothing is written.

use std::collections::HashSet;

use super::answers::Answer;
use super::record::{Record, ReleaseState};
use super::source::{Inputs, Source};
use super::{Mode, Release};
use crate::error::{Error, Result};
use crate::manifest::Object;
use crate::report::ObjectId;

/// What a release is going to have.
#[derive(Clone, Default)]
pub(crate) struct Forecast {
    /// Absent if they cannot be known yet.
    pub objects: Option<HashSet<ObjectId>>,
    /// Why its chart or component does not render.
    pub error: Option<Error>,
    /// Whether the forecast depends on something that may change before the release runs.
    pub is_provisional: bool,
}

impl Forecast {
    pub fn of(objects: impl IntoIterator<Item = ObjectId>) -> Self {
        Self { objects: Some(objects.into_iter().collect()), ..Self::default() }
    }

    pub fn has(&self, id: &ObjectId) -> bool {
        self.objects.as_ref().is_some_and(|objects| objects.contains(id))
    }
}

impl Release {
    /// An object of a kind that is not served yet is left out. It does not exist, so nobody can hand it over.
    pub async fn forecast_objects(&self, objects: Vec<Object>) -> Result<Forecast> {
        let items = self.run.resolve_former(objects, &self.namespace, &*self.run.discovery().await?);
        Ok(Forecast::of(items.into_iter().map(|item| item.id)))
    }

    /// For an install-only release, returns the objects that it has if it is installed.
    pub async fn forecast_installed(&self) -> Result<Option<Forecast>> {
        match self.partial_history_when_unlocked().await?.baseline() {
            Some(record) => self.forecast_record(record, &[]).await.map(Some),
            None => Ok(None),
        }
    }

    /// Renders the chart or component only if its inputs differ from those on record.
    pub async fn forecast_templates(&self, source: Source) -> Result<Forecast> {
        let (loaded, history) = tokio::try_join!(self.load(source), self.partial_history_when_unlocked())?;
        let inputs = self.inputs(&loaded, &history).await?;
        let is_current = |record: &&Record| record.state() == ReleaseState::Deployed && inputs.made(record);
        let current = history.newest().filter(is_current).filter(|_| self.options.mode == Mode::UpgradeIfChanged);
        let run = match inputs {
            Inputs::Content(draft) => return self.forecast_objects(draft.objects).await,
            Inputs::Templates(run) => run,
        };
        if let Some(record) = current {
            return self.forecast_record(record, &run.resolved.crds.without_schemas).await;
        }
        let is_install = self.options.mode == Mode::Reinstall || history.baseline().is_none();
        let view = self.cluster_view(&run).await?;
        match self.render_against(view.clone(), &run, history.next_revision(), is_install).await {
            Ok((mut draft, _)) => {
                let is_provisional = draft.provenance.answers.iter().any(Answer::is_lookup);
                draft.objects.append(&mut draft.crds);
                Ok(Forecast { is_provisional, ..self.forecast_objects(draft.objects).await? })
            }
            Err(error) => {
                let error = Some(self.run.journal.redact(error));
                Ok(Forecast { objects: None, error, is_provisional: view.may_answer_differently() })
            }
        }
    }

    async fn forecast_record(&self, record: &Record, crds: &[Object]) -> Result<Forecast> {
        let record = record.clone();
        let mut objects = self.run.cluster.compute(move || record.objects()).await?;
        objects.extend_from_slice(crds);
        self.forecast_objects(objects).await
    }
}
