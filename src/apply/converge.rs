//! Brings one object to its desired state, with no write where none is needed.

use std::borrow::Cow;
use std::time::Duration;

use serde_json::Value;

use super::compare::{contains, surely_matches};
use super::definitions::keep_stored_versions;
use super::submit::{Submitted, is_immutable};
use super::waves::Redefined;
use super::{Item, Run, Standing, diff, managed};
use crate::cluster::{ApiError, ApiResult};
use crate::error::{Error, ErrorKind, Result};
use crate::manifest::entry;
use crate::readiness::{self, FieldPath, contract};
use crate::report::{Action, Change};

impl Run {
    /// Settles whether `item` has to be written: by its live state if that is enough, else by a dry run.
    pub(super) async fn judge(&self, item: &mut Item) -> Result<()> {
        if item.standing == Standing::Unknown {
            let matches = self.matches_live(item).await?;
            item.standing = if matches { Standing::Matches } else { Standing::Differs };
        }
        Ok(())
    }

    /// Whether the live object has every value of `item` that is ours to set, whoever set it.
    pub async fn has_values(&self, item: &mut Item) -> Result<bool> {
        self.settle_replicas(item, false).await?;
        Ok(item.live.as_ref().is_some_and(|live| contains(live, &self.wanted(item))))
    }

    async fn matches_live(&self, item: &mut Item) -> Result<bool> {
        self.settle_replicas(item, false).await?;
        let Some(live) = item.live.as_ref().filter(|_| !item.is_terminating()) else { return Ok(false) };
        let is_due = self.follows_contract(item) && (self.options.reconcile || contract::needs_request(live));
        if is_due || self.handover(item).is_some() || self.unreported_refusal(item).is_some() {
            return Ok(false);
        }
        let desired = self.desired(item);
        if surely_matches(&desired, live, managed::applied_by(live, &self.options.manager), &item.id.group) {
            return Ok(true);
        }
        let outcome = match self.submit(item, desired, true, &Redefined::default()).await {
            Ok(Submitted::Stored(outcome)) => outcome,
            Err(failure) if failure.code.is_none() => return Err(item.blame(failure)),
            // The write itself will say what is wrong, if what comes before it does not cure it.
            _ => return Ok(false),
        };
        if outcome["metadata"]["resourceVersion"] != live["metadata"]["resourceVersion"] {
            // A controller wrote in between, and its change is not ours.
            self.read_one(item).await?;
        }
        Ok(item.live.as_ref().is_some_and(|live| self.difference(item, live, &outcome) == Difference::None))
    }

    pub(super) async fn converge(&self, item: &mut Item, redefined: &Redefined) -> Result<Change> {
        self.judge(item).await?;
        let mut change = match &item.standing {
            Standing::Exempt(change) => (**change).clone(),
            Standing::Matches => Change::new(item.id.clone(), Action::Unchanged),
            Standing::Unknown | Standing::Differs | Standing::Spent | Standing::Written => {
                self.write(item, redefined).await.map_err(|error| item.blame(error))?
            }
        };
        change.reason = change.reason.or_else(|| item.autoscaled.as_ref()?.note.clone());
        Ok(change)
    }

    /// Writes one object whatever its live state, and leaves it out of the report. For hooks.
    pub async fn put(&self, item: &mut Item) -> Result<()> {
        item.standing = Standing::Differs;
        self.converge(item, &self.redefined()).await?;
        self.await_definitions(std::slice::from_mut(item)).await
    }

    async fn write(&self, item: &mut Item, redefined: &Redefined) -> Result<Change> {
        let mut change = Change::new(item.id.clone(), Action::Created);
        if item.is_terminating() && !self.options.fields_only {
            if self.options.dry_run {
                return Ok(change.because("once its deletion has finished"));
            }
            readiness::wait_gone(&self.cluster, vec![item.target()]).await?;
            item.live = None;
        }
        if self.follows_contract(item) && !self.options.dry_run {
            self.outwait_last_operation(item).await?;
        }
        let before = item.live.clone();
        self.settle_replicas(item, false).await?;
        self.hand_over(item).await?;

        let mut desired = self.desired(item).into_owned();
        if self.follows_contract(item) {
            for (key, value) in contract::reconcile_request(item.live.as_ref()) {
                *entry(&mut desired, &["metadata", "annotations", key]) = value.into();
            }
        }
        let submitted = self.overwrite(item, &desired, redefined, &mut change).await?;
        let after = match &submitted {
            Submitted::Stored(after) => after,
            Submitted::Untried(why) => {
                change.reason.get_or_insert_with(|| format!("not validated: {why}"));
                &desired
            }
            Submitted::Valid => &desired,
        };

        if let Some(before) = &before {
            change.action = Action::Configured;
            match self.difference(item, before, after) {
                Difference::None => change.action = Action::Unchanged,
                Difference::Ownership if item.autoscaled.as_ref().is_some_and(|count| count.note.is_some()) => {}
                Difference::Ownership => change.reason = Some("only the ownership of its fields changed".into()),
                Difference::Content if change.reason.is_some() => {}
                Difference::Content => change.taken_from = managed::taken_from(before, after, &self.options.manager),
            }
        }
        if self.options.diff {
            // What the server adds is noise, unless both sides have it.
            let (before, after) = match (before, &submitted) {
                (Some(before), Submitted::Stored(after)) => (Some(before), after),
                (before, _) => (before.map(|live| managed::as_applied(&live, &self.options.manager)), &desired),
            };
            change.diff = diff::unified(before.as_ref(), Some(after), item.resource.has_status);
        }
        if let (Submitted::Stored(after), false) = (submitted, self.options.dry_run) {
            item.id.name = after["metadata"]["name"].as_str().unwrap_or(&item.id.name).to_owned();
            item.live = Some(after);
            item.standing = Standing::Written;
            if item.autoscaled.is_some() {
                // If the object was created anew, the count that it was given is ours again.
                self.hand_over(item).await?;
            }
        }
        Ok(change)
    }

    /// Applies `desired`, or replaces the live object where no change of it can lead there.
    async fn overwrite(
        &self,
        item: &mut Item,
        desired: &Value,
        redefined: &Redefined,
        change: &mut Change,
    ) -> Result<Submitted> {
        if item.standing == Standing::Spent && item.live.is_some() {
            change.reason = Some("deleted and created again, as it had failed".into());
            return self.replace(item, desired).await;
        }
        let refusal = match self.unreported_refusal(item) {
            Some(refusal) => ApiError::from(refusal),
            None => match self.submit_with_defaults(item, desired, redefined).await {
                Err(refusal) if item.live.is_some() && is_immutable(&refusal) => refusal,
                outcome => return Ok(outcome?),
            },
        };
        change.reason = Some("deleted and created again, as an immutable field changed".into());
        self.settle_replicas(item, self.options.recreate).await?;
        self.recreate(item, desired, refusal).await
    }

    async fn submit_with_defaults(&self, item: &Item, desired: &Value, redefined: &Redefined) -> ApiResult<Submitted> {
        let dry_run = self.options.dry_run;
        if let Some(explicit) = self.with_default_ip_family(item, desired) {
            let submitted = self.submit(item, Cow::Owned(explicit), dry_run, redefined).await?;
            if dry_run {
                return Ok(submitted);
            }
        }
        self.submit(item, Cow::Borrowed(desired), dry_run, redefined).await
    }

    /// The fields of `item` that are others' to set once it exists.
    pub(super) fn left_to_others<'a>(&'a self, item: &'a Item) -> impl Iterator<Item = &'a FieldPath> {
        let ignored = self.options.ignored.iter().filter(|ignored| ignored.applies_to(&item.id));
        ignored.map(|ignored| &ignored.path).chain(item.autoscaled.iter().map(|count| &count.path))
    }

    /// What the object is to end up as: the input, with the live values of the fields that are left to others.
    pub(super) fn wanted<'a>(&self, item: &'a Item) -> Cow<'a, Value> {
        let mut wanted = Cow::Borrowed(&item.object.body);
        if let Some(live) = &item.live {
            self.left_to_others(item).for_each(|path| path.copy(live, wanted.to_mut()));
        }
        wanted
    }

    /// The body to apply: the input, with the parts that depend on the live object.
    fn desired<'a>(&self, item: &'a Item) -> Cow<'a, Value> {
        let mut desired = Cow::Borrowed(&item.object.body);
        let Some(live) = &item.live else { return desired };
        let owned = || {
            let (mut ours, _) = managed::inherited_and_others(live, &self.options.manager);
            ours.retain(|entry| !self.options.fields_only || managed::is_by(entry, &self.options.manager));
            managed::owned_part(live, &managed::united(&ours))
        };
        // Leaving out a field that is still ours would remove it, so that one is sent as it is.
        self.left_to_others(item).for_each(|path| path.copy(&owned(), desired.to_mut()));
        if self.follows_contract(item) {
            let owned = owned();
            for key in contract::REQUEST_ANNOTATIONS {
                carry_annotation(desired.to_mut(), key, &owned["metadata"]["annotations"][key]);
            }
        }
        if item.is_definition() && live["spec"]["versions"] != desired["spec"]["versions"] {
            for version in keep_stored_versions(desired.to_mut(), live) {
                self.journal.warn(&format!("{}: version {version} stays, as objects may be stored in it", item.id));
            }
        }
        desired
    }

    fn follows_contract(&self, item: &Item) -> bool {
        !self.options.fields_only && self.options.readiness.follows_contract(&item.id)
    }

    /// A status tells the time in whole seconds, by the controller's clock. Once a second has passed since we saw the
    /// last operation, the answer to a new request is sure to have another time.
    async fn outwait_last_operation(&self, item: &mut Item) -> Result<()> {
        let last_update = |item: &Item| item.live.as_ref().and_then(contract::last_update).map(str::to_owned);
        // A controller that is at work may never pause for that long.
        for is_last_try in [false, false, true] {
            let Some(seen) = last_update(item) else { break };
            tokio::time::sleep(Duration::from_secs(1)).await;
            let mut fresh = item.clone();
            self.read_one(&mut fresh).await?;
            if is_last_try || last_update(&fresh).is_none_or(|now| now == seen) {
                break;
            }
            item.live = fresh.live;
        }
        Ok(())
    }

    fn difference(&self, item: &Item, before: &Value, after: &Value) -> Difference {
        let owned = |live| managed::without_empty(managed::applied_by(live, &self.options.manager), &item.object.body);
        if diff::content(before, item.resource.has_status) != diff::content(after, item.resource.has_status) {
            Difference::Content
        } else if owned(before) != owned(after) || self.options.dry_run && self.handover(item).is_some() {
            Difference::Ownership
        } else {
            Difference::None
        }
    }

    /// Fails if an item cannot be written as this run was asked to. Called before the first write.
    pub fn check_writable(&self, items: &[Item]) -> Result<()> {
        for item in items {
            if item.id.name.is_empty() {
                let error = Error::input("it has only `generateName`, so a second run could not find it again");
                return Err(item.blame(error.with_hint("give it a `metadata.name`")));
            }
            if self.options.fields_only && item.live.is_none() {
                let error = Error::new(ErrorKind::NotFound, "it does not exist, and only its fields are to be set");
                return Err(item.blame(error.retryable(true)));
            }
        }
        for field in &self.options.ignored {
            let sets_it = |item: &Item| field.applies_to(&item.id) && !field.path.select(&item.object.body).is_empty();
            if !items.iter().any(sets_it) {
                self.journal.warn(&format!("the field to ignore, {field}, is in no object of the input"));
            }
        }
        self.options.readiness.check_targets(&items.iter().map(|item| item.id.clone()).collect::<Vec<_>>())
    }
}

#[derive(PartialEq)]
enum Difference {
    None,
    Ownership,
    Content,
}

/// A request is sent again as it stands, and one that the controller has taken is not made anew.
fn carry_annotation(desired: &mut Value, key: &str, ours: &Value) {
    if ours.is_string() {
        *entry(desired, &["metadata", "annotations", key]) = ours.clone();
    } else if let Some(annotations) = desired["metadata"].get_mut("annotations").and_then(Value::as_object_mut) {
        annotations.remove(key);
    }
}
