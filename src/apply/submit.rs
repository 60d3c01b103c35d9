//! Sends one object to the server, and deals with the refusals that have a remedy.

use std::borrow::Cow;
use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::managed::Member;
use super::normalise::drop_nulls;
use super::successors::is_taken;
use super::update::has_repeated_keys;
use super::waves::Redefined;
use super::{Item, Run, Validation};
use crate::cluster::{ApiError, ApiResult, Backoff, PatchKind, WriteOptions};
use crate::error::{Error, ErrorKind, Result};
use crate::manifest::entry;
use crate::readiness;

/// How long the server may go on with a kind's old definition, or with none, after the new one is established.
const DEFINITION_LAG: Duration = Duration::from_secs(3);
/// How long an object may have to wait for a node port or the like that another is letting go of.
const RELEASE_LAG: Duration = Duration::from_secs(10);
const UNDECLARED: &str = ": field not declared in schema";

pub(super) enum Submitted {
    /// The object as the server has it now, or in a dry run would.
    Stored(Value),
    /// A dry run found nothing wrong, but cannot tell the outcome.
    Valid,
    /// A dry run cannot try it, for this reason.
    Untried(String),
}

impl Run {
    pub(super) async fn submit(
        &self,
        item: &Item,
        mut body: Cow<'_, Value>,
        dry_run: bool,
        redefined: &Redefined,
    ) -> ApiResult<Submitted> {
        let options = WriteOptions { dry_run, ..self.write_options() };
        if self.options.fields_only {
            // With a uid, an apply cannot create the object should it have just been deleted.
            *entry(body.to_mut(), &["metadata", "uid"]) = item.live_metadata()["uid"].clone();
        }
        let needs_update = self.apply_would_mislead(item, &body, dry_run);
        // Even then the apply is tried, as the server explains best what is wrong with one.
        let apply_options = WriteOptions { dry_run: dry_run || needs_update, ..options };
        let mut by_update = false;
        let started = Instant::now();
        let mut backoff = Backoff::new(20, 400);
        loop {
            let sent = match item.id.name.as_str() {
                "" => self.cluster.create(&item.resource, &item.id, &body, options).await,
                _ if by_update => self.update(item, &body, options).await,
                _ => self.cluster.patch(&item.resource, &item.id, PatchKind::Apply, &body, apply_options).await,
            };
            let failure = match sent {
                Ok(_) if needs_update && !by_update => {
                    by_update = true;
                    continue;
                }
                Ok(stored) => return Ok(Submitted::Stored(stored)),
                Err(failure) if failure.code.is_none() => return Err(failure),
                Err(failure) => failure,
            };
            let may_be_lag = redefined.includes(item) && failure.kind() != ErrorKind::Denied;
            if item.takes_over && is_taken(&failure) && started.elapsed() < RELEASE_LAG {
                if dry_run {
                    return Ok(Submitted::Untried("it asks for what another object lets go of in this run".into()));
                }
                backoff.pause().await;
            } else if has_repeated_keys(&failure) && !by_update {
                by_update = true;
            } else if may_be_lag && dry_run {
                return Ok(Submitted::Untried("its definition is part of this run".into()));
            } else if dry_run && self.options.dry_run && is_missing_something(&failure) {
                return self.validate_apart(item, &body, &failure).await;
            } else if self.strip_refused_nulls(&mut body, &failure) {
                continue;
            } else if may_be_lag && started.elapsed() < DEFINITION_LAG {
                backoff.pause().await;
            } else if self.strip_unknown_fields(item, &mut body, &failure)? {
                continue;
            } else if !by_update && (self.may_be_clash(item, &failure) || needs_update && failure.is(422)) {
                by_update = true;
            } else {
                return Err(failure);
            }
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
        if self.options.validation == Validation::Strict {
            return Err(Error::new(ErrorKind::Rejected, format!("unknown field {names}"))
                .with_hint("correct it, or pass --validate=warn to leave it out"));
        }
        self.journal.warn(&format!("{}: unknown field {names} is left out", item.id));
        Ok(paths.iter().filter(|path| remove_field(body.to_mut(), path)).count() > 0)
    }

    /// In a dry run, what the object needs may be missing only because nothing was written.
    async fn validate_apart(&self, item: &Item, body: &Value, failure: &ApiError) -> ApiResult<Submitted> {
        let untried = Submitted::Untried(failure.message().to_owned());
        if !failure.message().starts_with("namespaces ") {
            return Ok(untried);
        }
        // Every cluster has this namespace, and an object is as valid in one as in another.
        let mut stand_in = item.id.clone();
        stand_in.namespace = Some("default".into());
        let mut body = body.clone();
        *entry(&mut body, &["metadata", "namespace"]) = "default".into();
        match self.cluster.create(&item.resource, &stand_in, &body, self.write_options()).await {
            Err(failure) if failure.is(400) || failure.is(422) || failure.code.is_none() => Err(failure),
            Err(failure) if !failure.is(409) => Ok(untried),
            _ => Ok(Submitted::Valid),
        }
    }

    /// The answer to a change of an immutable field.
    pub(super) async fn recreate(&self, item: &Item, body: &Value, refusal: ApiError) -> Result<Submitted> {
        let is_kept = item.has_keep_policy().then_some("its helm.sh/resource-policy is keep");
        if let Some(reason) = self.irreplaceable(item).or(is_kept) {
            let hint = format!("an immutable field changed, and {reason}: restore the field, or delete it by hand");
            return Err(Error::from(refusal).with_hint(hint));
        }
        if !self.options.recreate || self.options.fields_only {
            let hint = "an immutable field changed: restore it, or pass --recreate to delete and create the object";
            return Err(Error::from(refusal).with_hint(hint));
        }
        self.replace(item, body).await
    }

    /// Deletes the object and creates it anew, if the new one is valid.
    pub(super) async fn replace(&self, item: &Item, body: &Value) -> Result<Submitted> {
        // Whoever else sets these fields would not know that they are gone.
        let mut body = body.clone();
        for path in self.left_to_others(item) {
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
        if self.options.dry_run {
            return Ok(Submitted::Valid);
        }
        self.cluster.delete(&item.resource, &item.id, item.live_metadata()["uid"].as_str(), false).await?;
        readiness::wait_gone(&self.cluster, vec![item.target()]).await?;
        Ok(self.submit(item, Cow::Owned(body), false, &Redefined::default()).await?)
    }

    /// Fails if the server would find `item` invalid as a new object. What it lacks for now is no fault.
    pub async fn check_valid(&self, item: &Item) -> Result<()> {
        if self.redefined().includes(item) {
            return Ok(());
        }
        match self.try_creating(item, &item.object.body).await {
            Err(failure) if failure.is(400) || failure.is(422) => Err(item.blame(failure)),
            _ => Ok(()),
        }
    }

    /// A dry run. The server checks an object before it minds that its name or address is taken.
    pub(super) async fn try_creating(&self, item: &Item, body: &Value) -> ApiResult<()> {
        let trial = WriteOptions { dry_run: true, ..self.write_options() };
        match self.cluster.create(&item.resource, &item.id, body, trial).await {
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

fn is_missing_something(failure: &ApiError) -> bool {
    failure.is(404)
        || failure.is(403)
            && ["not found", "was found", "is being terminated"].iter().any(|sign| failure.message().contains(sign))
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
