//! Writes one object.

use std::borrow::Cow;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::Executor;
use crate::cluster::{ApiResult, Backoff, PatchKind};
use crate::error::Result;
use crate::plan::{Decision, Item, as_if_applied};
use crate::readiness::{self, contract};
use crate::report::Change;

impl Executor {
    pub(super) async fn apply_one(&self, item: &mut Item) -> Result<Change> {
        self.run.compare(item).await?;
        match item.untouched() {
            Some(change) => Ok(change),
            None => self.write(item).await.map_err(|error| item.blame(error)),
        }
    }

    /// Writes a hook's object whatever its live state, and leaves it out of the report.
    pub async fn write_hook(&self, item: &mut Item) -> Result<()> {
        self.run.decide_write(item).await?;
        self.write(item).await?;
        self.await_crds(std::slice::from_mut(item)).await
    }

    async fn write(&self, item: &mut Item) -> Result<Change> {
        let run = &self.run;
        if item.is_terminating() && !run.options.fields_only {
            readiness::wait_gone(&run.cluster, vec![item.target()]).await?;
            item.live = None;
            run.find_autoscaling(item, false).await?;
        }
        if item.follows_contract(&run.options) {
            self.wait_past_last_operation(item).await?;
        }
        let before = item.live.clone();
        self.hand_over(item).await?;

        // Most objects are written just as the input has them, and a large one should not be copied for that.
        let adapted = match item.body_to_write(&run.options) {
            Cow::Borrowed(_) => None,
            Cow::Owned(body) => Some(body),
        };
        let mut recreation = item.recreation();
        if recreation.is_none()
            && let Err(refusal) = self.update_in_place(item, adapted.as_ref()).await
        {
            run.decide_to_recreate(item, refusal).await?;
            recreation = item.recreation();
        }
        if recreation.is_some() {
            let body = run.check_replacement(item, adapted.as_ref().unwrap_or(&item.object.body)).await?;
            self.delete_and_wait(item).await?;
            self.submit(item, Some(&body)).await?;
        }

        item.decision = Decision::Written;
        let after = item.live.as_ref().or(adapted.as_ref()).unwrap_or(&item.object.body);
        let change = item.describe(&run.options, before.as_ref(), after, recreation);
        run.note_change(&change);
        item.id.name = item.live_metadata()["name"].as_str().unwrap_or(&item.id.name).to_owned();
        if item.is_crd() && !run.options.readiness.names(&item.id) {
            item.forget_schemas();
        }
        if item.is_autoscaled() {
            // If the object was created anew, the count that it was given is ours again.
            self.hand_over(item).await?;
        }
        Ok(change)
    }

    async fn update_in_place(&self, item: &mut Item, adapted: Option<&Value>) -> ApiResult<()> {
        if let Some(explicit) = item.with_default_ip_family(&self.run.options, adapted.unwrap_or(&item.object.body)) {
            self.submit(item, Some(&explicit)).await?;
        }
        self.submit(item, adapted).await
    }

    /// Writes the `adapted` body or else the input, and sets the item's `live` to the answer. It retries while the server
    /// has not caught up with this run's earlier writes.
    async fn submit(&self, item: &mut Item, adapted: Option<&Value>) -> ApiResult<()> {
        let body = adapted.unwrap_or(&item.object.body);
        let (started, mut backoff) = (Instant::now(), Backoff::new(20, 400));
        let (stored, updated_with) = loop {
            let waited = started.elapsed();
            match self.run.submit(&self.writer, item, body, waited).await {
                Err(failure) if self.run.passing_obstacle(item, &failure, waited).is_some() => backoff.pause().await,
                outcome => break outcome?,
            };
        };
        item.live = Some(stored);
        if let Some(body) = updated_with {
            let manager = &self.run.options.manager;
            self.write_managed_fields(item, |item| Some(as_if_applied(item.live.as_ref()?, &body, manager))).await?;
        }
        Ok(())
    }

    async fn hand_over(&self, item: &mut Item) -> Result<()> {
        self.write_managed_fields(item, |item| item.handover(&self.run.options)).await
    }

    /// Stores the `managedFields` that `entries` gives, asking it again whenever the object has changed in between.
    async fn write_managed_fields(&self, item: &mut Item, entries: impl Fn(&Item) -> Option<Value>) -> Result<()> {
        while let Some(entries) = entries(item) {
            let patch = json!([
                {"op": "replace", "path": "/metadata/resourceVersion", "value": item.live_metadata()["resourceVersion"]},
                {"op": "add", "path": "/metadata/managedFields", "value": entries},
            ]);
            match self.writer.clone().strict(false).patch(&item.resource, &item.id, PatchKind::Json, &patch).await {
                Ok(live) => {
                    item.live = Some(live);
                    break;
                }
                Err(failure) if failure.is(409) || failure.is(404) => self.run.read_one(item).await?,
                Err(failure) => return Err(failure.into()),
            }
        }
        Ok(())
    }

    /// Waits a second after the controller's last operation. A status gives times in whole seconds, so this makes sure
    /// that the answer to a new request has a different time.
    async fn wait_past_last_operation(&self, item: &mut Item) -> Result<()> {
        let last_update = |item: &Item| item.live.as_ref().and_then(contract::last_update).map(str::to_owned);
        // A controller that is at work may never pause for that long.
        for is_last_try in [false, false, true] {
            let Some(seen) = last_update(item) else { break };
            tokio::time::sleep(Duration::from_secs(1)).await;
            let mut fresh = item.clone();
            self.run.read_one(&mut fresh).await?;
            if is_last_try || last_update(&fresh).is_none_or(|now| now == seen) {
                break;
            }
            item.live = fresh.live;
            self.run.find_autoscaling(item, false).await?;
        }
        Ok(())
    }
}
