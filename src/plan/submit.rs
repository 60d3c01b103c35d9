//! Sends one object to the server, and deals with the refusals that have a remedy.
//!
//! A dry run has to send just what a write would, so the executor uses this code too, with its own writer.

use std::borrow::Cow;
use std::time::Duration;

use serde_json::Value;

use super::managed::Member;
use super::normalise::drop_nulls;
use super::strings::reword_refusal;
use super::successors::is_taken;
use super::update::has_repeated_keys;
use super::{Decision, Item, Run, as_if_applied};
use crate::cluster::{ApiError, ApiResult, PatchKind, Writer};
use crate::error::{Error, ErrorKind, Result};
use crate::manifest::entry;

/// How long the server may go on with a kind's old definition, or with none, after the new one is established.
const DEFINITION_LAG: Duration = Duration::from_secs(3);
/// How long an object may have to wait for a node port or the like that another is letting go of.
const RELEASE_LAG: Duration = Duration::from_secs(10);
const UNDECLARED: &str = ": field not declared in schema";

impl Run {
    /// Returns the object as the server stores it. If it took an update and not an apply, also returns the body that
    /// was sent, as the ownership of its fields has yet to be set. `waited` is for `passing_obstacle`.
    pub async fn submit(
        &self,
        writer: &Writer,
        item: &Item,
        body: &Value,
        waited: Duration,
    ) -> ApiResult<(Value, Option<Value>)> {
        if let Some(refusal) = item.unreported_refusal(&self.options) {
            return Err(refusal.into());
        }
        let mut body = Cow::Borrowed(body);
        if self.options.fields_only {
            // With a uid, an apply cannot create the object should it have just been deleted.
            *entry(body.to_mut(), &["metadata", "uid"]) = item.live_metadata()["uid"].clone();
        }
        let needs_update = self.apply_would_mislead(writer, item, &body);
        // Even then the apply is tried, as the server explains best what is wrong with one.
        let applier = if needs_update { &self.dry_run() } else { writer };
        let mut by_update = false;
        loop {
            let sent = match item.id.name.as_str() {
                "" => writer.create(&item.resource, &item.id, &body).await,
                _ if by_update => self.update(writer, item, &body).await,
                _ => applier.patch(&item.resource, &item.id, PatchKind::Apply, &body).await,
            };
            match sent {
                Ok(_) if needs_update && !by_update => by_update = true,
                Ok(stored) => return Ok((stored, by_update.then(|| body.into_owned()))),
                Err(failure) if failure.code.is_none() => return Err(failure),
                Err(failure) if has_repeated_keys(&failure) && !by_update => by_update = true,
                Err(failure) if self.strip_refused_nulls(&mut body, &failure) => {}
                Err(failure) if self.passing_obstacle(item, &failure, waited).is_some() => return Err(failure),
                Err(failure) if let Some(error) = reword_refusal(failure.message()) => return Err(error.into()),
                Err(failure) if self.strip_unknown_fields(item, &mut body, &failure)? => {}
                Err(failure)
                    if !by_update && (self.may_be_clash(item, &failure) || needs_update && failure.is(422)) =>
                {
                    by_update = true;
                }
                Err(failure) => return Err(failure),
            }
        }
    }

    /// What the server would store if `body` were written.
    pub(super) async fn try_submitting(&self, item: &Item, body: &Value) -> ApiResult<Value> {
        let (mut stored, updated_with) = self.submit(&self.dry_run(), item, body, Duration::ZERO).await?;
        if let Some(body) = updated_with {
            *entry(&mut stored, &["metadata", "managedFields"]) = as_if_applied(&stored, &body, &self.options.manager);
        }
        Ok(stored)
    }

    /// Says why a refusal may be temporary, because another change of this run has not taken effect yet. Returns `None`
    /// once we have `waited` long enough.
    pub fn passing_obstacle(&self, item: &Item, refusal: &ApiError, waited: Duration) -> Option<&'static str> {
        refusal.code?;
        if item.takes_over && is_taken(refusal) && waited < RELEASE_LAG {
            Some("it needs something that another object releases in this run")
        } else if self.has_changed_crd_of(item) && refusal.kind() != ErrorKind::Denied && waited < DEFINITION_LAG {
            Some("this run also installs its CRD")
        } else {
            None
        }
    }

    /// A create or update drops the nulls that a custom resource's schema does not allow; an apply refuses them.
    fn strip_refused_nulls(&self, body: &mut Cow<Value>, failure: &ApiError) -> bool {
        if !(failure.is(422) && failure.message().contains("\"null\"")) {
            return false;
        }
        let with_nulls = body.clone().into_owned();
        drop_nulls(body.to_mut(), "");
        **body != with_nulls
    }

    /// Returns whether it is worth sending `body` again.
    fn strip_unknown_fields(&self, item: &Item, body: &mut Cow<Value>, failure: &ApiError) -> Result<bool> {
        let paths = unknown_fields(failure.message());
        if paths.is_empty() {
            return Ok(false);
        }
        let names = paths.iter().map(|path| path.trim_start_matches('.')).collect::<Vec<_>>().join(", ");
        if self.is_strict() {
            return Err(Error::new(ErrorKind::Rejected, format!("unknown field {names}"))
                .with_hint("correct it, or use `validation warn` to leave it out")
                .naming(&["validation"]));
        }
        self.journal.warn(&format!("{}: unknown field {names} is left out", item.id));
        Ok(paths.iter().filter(|path| remove_field(body.to_mut(), path)).count() > 0)
    }

    /// Decides to recreate the object if `refusal` is about an immutable field, and that is allowed. Otherwise fails.
    pub async fn decide_to_recreate(&self, item: &mut Item, refusal: ApiError) -> Result<()> {
        if item.live.is_none() || !is_immutable(&refusal) && item.unreported_refusal(&self.options).is_none() {
            return Err(refusal.into());
        }
        let is_kept = item.has_keep_policy().then_some("its helm.sh/resource-policy is keep");
        if let Some(reason) = self.irreplaceable(item).or(is_kept) {
            let hint = format!("an immutable field changed, and {reason}: restore the field, or delete it by hand");
            return Err(self.explain_immutable(item, refusal).with_hint(hint));
        }
        if !self.options.recreate || self.options.fields_only {
            let hint = "an immutable field changed: restore it, or use `recreate` to delete and create the object";
            return Err(self.explain_immutable(item, refusal).with_hint(hint).naming(&["recreate"]));
        }
        item.immutable_fields = self.immutable_fields(item, &refusal);
        item.decision = Decision::NeedsRecreate("an immutable field changed");
        self.find_autoscaling(item, true).await
    }

    /// Fails unless the object may be deleted, and a new one would be valid. Returns the body of the new one.
    pub async fn check_replacement(&self, item: &Item, body: &Value) -> Result<Value> {
        // Whoever else sets these fields would not know that they are gone.
        let mut body = body.clone();
        for path in item.left_to_others(&self.options) {
            item.live.iter().for_each(|live| path.copy(live, &mut body));
        }
        self.try_creating(item, &body).await?;
        if !self.options.delete_data
            && let Some(reason) = self.find_data(&[item]).await?.remove(&item.id)
        {
            let error =
                Error::new(ErrorKind::Conflict, format!("it has to be deleted and created again, but {reason}"));
            return Err(error.with_hint("--delete-data allows that"));
        }
        Ok(body)
    }

    /// Fails if the server would find `item` invalid as a new object. A namespace or CRD that is still missing is not
    /// an error.
    pub async fn check_valid(&self, item: &Item) -> Result<()> {
        if item.awaits_kind() || self.has_changed_crd_of(item) {
            return Ok(());
        }
        match self.try_creating(item, &item.object.body).await {
            Err(failure) if failure.is(400) || failure.is(422) => Err(item.blame(failure)),
            _ => Ok(()),
        }
    }

    /// Creates the object in a dry run. The server validates an object before it checks whether the name or address is
    /// taken.
    pub(super) async fn try_creating(&self, item: &Item, body: &Value) -> ApiResult<()> {
        match self.dry_run().create(&item.resource, &item.id, body).await {
            Err(failure) if !failure.is(409) && !failure.message().contains("already allocated") => Err(failure),
            _ => Ok(()),
        }
    }
}

pub(super) fn is_immutable(failure: &ApiError) -> bool {
    let signs = [
        "immutable",
        "updates to statefulset spec",
        "may not change",
        "cannot change",
        "may not be changed",
        "must not update",
        "can not be modified",
        "less than or equal to previous value",
        // A Job's template cannot lose all of its labels, as those that the server added would go with them.
        "labels[job-name]: Required value",
        "updates to parameters",
        "updates to provisioner",
        "updates to reclaimPolicy",
    ];
    failure.is(422) && signs.iter().any(|sign| failure.message().contains(sign))
}

/// Paths such as `.spec.containers[name="app"].colour`, from the server's message.
fn unknown_fields(message: &str) -> Vec<&str> {
    let paths = message.lines().filter_map(|line| line.strip_suffix(UNDECLARED));
    paths.map(|path| path.split_once("): ").map_or(path, |(_, path)| path).trim()).collect()
}

fn remove_field(value: &mut Value, path: &str) -> bool {
    match (value, path.split_at_checked(1)) {
        (Value::Object(map), Some((".", path))) => {
            // A key may hold dots, so each is tried as the start of the path.
            map.remove(path).is_some()
                || map
                    .iter_mut()
                    .any(|(key, child)| path.strip_prefix(key).is_some_and(|rest| remove_field(child, rest)))
        }
        (Value::Array(list), Some(("[", path))) => {
            let Some((selector, rest)) = path.split_once(']') else { return false };
            let keys = selector.split(',').filter_map(|pair| pair.split_once('='));
            let member = Member::Keyed(
                keys.filter_map(|(key, it)| Some((key.into(), serde_json::from_str(it).ok()?))).collect(),
            );
            let item = match selector.parse::<usize>() {
                Ok(index) => list.get_mut(index),
                Err(_) => list.iter_mut().find(|item| member.is(item)),
            };
            item.is_some_and(|item| remove_field(item, rest))
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_fields_that_the_server_names_are_removed() {
        let message = "failed to create typed patch object (a/b; apps/v1, Kind=Deployment): errors:\n  \
            .spec.containers[name=\"app\"].ports[containerPort=80,protocol=\"TCP\"].a.b: field not declared in schema\n  \
            .spec.tolerations[0].c: field not declared in schema";
        let mut body = json!({"spec": {
            "containers": [{"name": "app", "ports": [{"containerPort": 80, "a.b": 1}]}],
            "tolerations": [{"c": 1}],
        }});
        assert!(unknown_fields(message).iter().all(|path| remove_field(&mut body, path)));
        let clean = json!({"containers": [{"name": "app", "ports": [{"containerPort": 80}]}], "tolerations": [{}]});
        assert_eq!(body["spec"], clean);
    }
}
