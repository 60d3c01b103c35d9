//! Completes a plan with the server's dry runs, and reports it.

use std::time::Duration;

use serde_json::Value;

use super::waves::{concurrently, waves};
use super::{Decision, HookBatch, Item, Plan, Run, diff, managed};
use crate::cluster::{ApiError, ApiResult};
use crate::error::Result;
use crate::manifest::entry;
use crate::readiness::contract;
use crate::report::{Action, Change, HookRun};

/// What applying the plan would do to one object.
#[derive(Clone)]
pub(crate) struct Prediction {
    pub change: Change,
    /// The two sides of its diff. Both are absent if it stays as it is, or if the server cannot be asked about it.
    pub before: Option<Value>,
    pub after: Option<Value>,
}

impl From<Change> for Prediction {
    fn from(change: Change) -> Self {
        Self { change, before: None, after: None }
    }
}

/// What a dry run says about an object that it does not refuse.
enum Answer {
    WouldStore(Value),
    /// The object is valid, but the server cannot tell what it would store.
    Valid,
    /// The server cannot judge the object yet, for this reason.
    NotValidated(String),
}

impl Run {
    /// Reports what a decided plan would do. After a failure, it reports what was found until then.
    pub async fn preview(&self, plan: &mut Plan) -> Result<()> {
        let order = Vec::from_iter(plan.items.iter().map(|item| item.id.clone()));
        let outcome = self.predict(plan).await;
        for item in plan.namespace.iter().chain(&plan.crds).chain(&plan.items).chain(&plan.dropped) {
            let Some(Prediction { change, before, after }) = item.prediction.as_deref() else { continue };
            let mut change = change.clone();
            if self.options.diff {
                change.diff = diff::unified(before.as_ref(), after.as_ref(), item.resource.has_status);
            }
            self.journal.record(change);
        }
        for batch in [&plan.before, &plan.after] {
            for hook in batch.items.iter().filter(|hook| hook.prediction.is_some()) {
                self.journal.record_hook(HookRun::new(hook.id.clone(), batch.event));
            }
        }
        outcome?;
        self.options.earlier_steps.iter().for_each(|earlier_steps| earlier_steps.learn(plan));
        Box::pin(self.review(plan, &order)).await
    }

    /// Gives each object of a decided plan its prediction, and settles the decisions that need a dry run. The plan
    /// can still be applied afterwards.
    pub async fn predict(&self, plan: &mut Plan) -> Result<()> {
        self.predict_all(plan.namespace.as_mut_slice()).await?;
        self.predict_all(&mut plan.crds).await?;
        self.validate_hooks(&mut plan.before).await?;
        for wave in waves(&mut plan.items) {
            self.predict_all(wave).await?;
        }
        self.predict_all(&mut plan.dropped).await?;
        self.validate_hooks(&mut plan.after).await
    }

    async fn validate_hooks(&self, batch: &mut HookBatch) -> Result<()> {
        for hook in &mut batch.items {
            let change = Change::new(hook.id.clone(), Action::Created);
            self.note_change(&change);
            hook.prediction = Some(Box::new(change.into()));
            self.check_valid(hook).await.map_err(|error| hook.blame_hook(error, batch.event))?;
        }
        Ok(())
    }

    async fn predict_all(&self, items: &mut [Item]) -> Result<()> {
        concurrently(items.iter_mut().map(|item| self.predict_one(item))).await.1
    }

    async fn predict_one(&self, item: &mut Item) -> Result<()> {
        self.compare(item).await?;
        let prediction = match item.prediction.take().map(|given| *given).or(item.untouched().map(Prediction::from)) {
            Some(prediction) => prediction,
            None if matches!(item.decision, Decision::Delete | Decision::DeleteFirst) => {
                self.try_deleting(item).await?
            }
            None => self.try_writing(item).await.map_err(|error| item.blame(error))?,
        };
        self.note_change(&prediction.change);
        item.prediction = Some(Box::new(prediction));
        Ok(())
    }

    async fn try_deleting(&self, item: &Item) -> Result<Prediction> {
        if self.options.readiness.follows_contract(&item.id) {
            // A dry run does not store the confirmation, so the deletion itself would be refused.
            item.merge_patch(&self.dry_run(), &contract::deletion_confirmation()).await?;
        } else {
            item.delete(&self.dry_run()).await?;
        }
        Ok(Prediction { change: Change::new(item.id.clone(), Action::Deleted), before: item.live.clone(), after: None })
    }

    async fn try_writing(&self, item: &mut Item) -> Result<Prediction> {
        let options = &self.options;
        let created = Change::new(item.id.clone(), Action::Created);
        if item.awaits_kind() {
            return Ok(created.because("not validated, because a hook has to install its CRD first").into());
        } else if item.is_terminating() && !options.fields_only {
            return Ok(created.because("once its deletion has finished").into());
        }
        let body = item.body_to_write(options).into_owned();
        let mut answer = Answer::Valid;
        if self.would_be_gone(&item.id) {
            answer = Answer::NotValidated("the object that it replaces has to be deleted first".into());
        } else if item.recreation().is_none() {
            match self.ask(item, item.with_default_ip_family(options, &body).as_ref().unwrap_or(&body)).await {
                Ok(given) => answer = given,
                Err(refusal) => self.decide_to_recreate(item, refusal).await?,
            }
        }
        if item.recreation().is_some() {
            self.check_replacement(item, &body).await?;
        }
        // What the server adds is noise in a diff, unless both sides have it.
        let as_applied = || item.live.as_ref().map(|live| managed::as_applied(live, &options.manager));
        let (change, before, after) = match answer {
            Answer::WouldStore(stored) => {
                let change = item.describe(options, item.live.as_ref(), &stored, None);
                (change, item.live.clone(), if item.live.is_some() { stored } else { body })
            }
            Answer::Valid => (item.describe(options, item.live.as_ref(), &body, item.recreation()), as_applied(), body),
            Answer::NotValidated(why) => {
                let remark = Some(format!("not validated: {why}"));
                (item.describe(options, item.live.as_ref(), &body, remark), as_applied(), body)
            }
        };
        Ok(Prediction { change, before, after: Some(after) })
    }

    async fn ask(&self, item: &Item, body: &Value) -> ApiResult<Answer> {
        let failure = match self.try_submitting(item, body).await {
            Ok(stored) => return Ok(Answer::WouldStore(stored)),
            Err(failure) => failure,
        };
        if let Some(obstacle) = self.passing_obstacle(item, &failure, Duration::ZERO) {
            return Ok(Answer::NotValidated(obstacle.into()));
        } else if !is_missing_something(&failure) {
            return Err(failure);
        }
        // What the object needs may be missing only because nothing has been written.
        let not_validated = Answer::NotValidated(failure.message().to_owned());
        if !failure.message().starts_with("namespaces ") {
            return Ok(not_validated);
        }
        // Every cluster has this namespace, and an object is as valid in one as in another.
        let mut body = body.clone();
        *entry(&mut body, &["metadata", "namespace"]) = "default".into();
        match self.dry_run().create(&item.resource, &item.resource.id(Some("default"), &item.id.name), &body).await {
            Err(failure) if failure.is(400) || failure.is(422) || failure.code.is_none() => Err(failure),
            Err(failure) if !failure.is(409) => Ok(not_validated),
            _ => Ok(Answer::Valid),
        }
    }
}

fn is_missing_something(failure: &ApiError) -> bool {
    failure.is(404)
        || failure.is(403)
            && ["not found", "was found", "is being terminated"].iter().any(|sign| failure.message().contains(sign))
}
