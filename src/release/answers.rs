//! Records what a chart asks the cluster through `lookup` and `.Capabilities`. The answers are inputs of the release,
//! just as its values are.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::ownership::Owner;
use super::{Release, digest};
use crate::chart::ClusterView;
use crate::cluster::{Discovery, Query};
use crate::error::{Error, Result};
use crate::fetch::block_on;
use crate::plan::{Item, contains};
use crate::report::ObjectId;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(tag = "ask", rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Question {
    Version,
    Api { api: String },
    Apis,
    Lookup { api_version: String, kind: String, namespace: String, name: String },
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Answer {
    #[serde(flatten)]
    question: Question,
    digest: String,
}

impl Answer {
    pub fn is_lookup(&self) -> bool {
        matches!(self.question, Question::Lookup { .. })
    }

    /// Whether it is the lookup of the object `id`.
    pub fn is_about(&self, id: &ObjectId) -> bool {
        let Question::Lookup { api_version, kind, namespace, name } = &self.question else { return false };
        id.is(api_version.split_once('/').map_or("", |(group, _)| group), kind)
            && id.name == *name
            && id.namespace.as_ref().is_none_or(|own| own == namespace)
    }
}

/// Answers a chart's questions from the cluster, and remembers them.
pub(super) struct LiveClusterView {
    release: Release,
    kinds: Arc<Discovery>,
    runtime: tokio::runtime::Handle,
    asked: Mutex<BTreeMap<Question, Value>>,
    may_answer_differently: AtomicBool,
}

impl LiveClusterView {
    pub fn new(release: &Release, kinds: Arc<Discovery>) -> Self {
        let (runtime, (asked, may_answer_differently)) = (tokio::runtime::Handle::current(), Default::default());
        Self { release: release.clone(), kinds, runtime, asked, may_answer_differently }
    }

    /// Whether the chart has asked about something that an install may yet bring: an object, or an API that is missing.
    pub fn may_answer_differently(&self) -> bool {
        self.may_answer_differently.load(Ordering::Relaxed)
    }

    pub fn answers(&self) -> Vec<Answer> {
        let asked = self.asked.lock().unwrap_or_else(PoisonError::into_inner);
        asked
            .iter()
            .map(|(question, value)| Answer { question: question.clone(), digest: self.digest(value) })
            .collect()
    }

    /// Whether the cluster would give the same answers now. Changes that the release itself made to the objects in
    /// `own` do not count.
    pub async fn confirms(&self, answers: &[Answer], own: &[&Item]) -> Result<bool> {
        let mut checks = Vec::new();
        for answer in answers {
            checks.push(self.confirms_one(answer, own.iter().copied().find(|item| answer.is_about(&item.id))));
        }
        Ok(futures::future::try_join_all(checks).await?.into_iter().all(|same| same))
    }

    async fn confirms_one(&self, answer: &Answer, own: Option<&Item>) -> Result<bool> {
        // One that was deleted is put back as it was, passwords included.
        if own.is_some_and(|item| item.live.as_ref().is_none_or(|live| contains(live, &item.object.body))) {
            return Ok(true);
        }
        Ok(self.digest(&self.ask(&answer.question).await?) == answer.digest)
    }

    async fn ask(&self, question: &Question) -> Result<Value> {
        match question {
            Question::Version => Ok(self.release.run.version().await?.git_version.as_str().into()),
            Question::Api { api } => Ok(self.kinds.has_api(api)?.into()),
            Question::Apis => Ok(self.kinds.apis()?.into()),
            Question::Lookup { api_version, kind, namespace, name } => {
                let found = self.look_up(api_version, kind, namespace, name).await?;
                Ok(found.unwrap_or_else(|| json!({})))
            }
        }
    }

    /// Reads a Secret for the thread that renders, without making it one of the answers.
    pub fn read_secret(&self, namespace: &str, name: &str) -> Result<Option<Value>> {
        block_on(&self.runtime, self.look_up("v1", "Secret", namespace, name))
    }

    async fn look_up(&self, api_version: &str, kind: &str, namespace: &str, name: &str) -> Result<Option<Value>> {
        let Some(resource) = self.kinds.find(api_version, kind) else {
            let is_down = self.kinds.is_unavailable(api_version);
            return if is_down { Err(self.kinds.unknown_kind(api_version, kind)) } else { Ok(None) };
        };
        let run = &self.release.run;
        let namespace = Some(namespace).filter(|namespace| !namespace.is_empty());
        if [name, namespace.unwrap_or_default()].iter().any(|name| matches!(*name, "." | "..") || name.contains('/')) {
            return Err(Error::input(format!("{name:?} in {:?} is not a valid name", namespace.unwrap_or_default())));
        }
        if !name.is_empty() {
            let found = run.cluster.get(resource, &resource.id(namespace, name)).await?;
            return Ok(found.inspect(|found| run.journal.note_secrets_of(found)));
        }
        let items = match run.cluster.list(resource, namespace, &Query::default()).await {
            Err(failure) if failure.is(404) => Vec::new(),
            list => list?.items,
        };
        items.iter().for_each(|item| run.journal.note_secrets_of(item));
        Ok(Some(json!({"apiVersion": api_version, "kind": format!("{kind}List"), "metadata": {}, "items": items})))
    }

    /// Leaves out what changes by itself or through the release: bookkeeping, and our own objects in a list.
    fn digest(&self, answer: &Value) -> String {
        let release = &self.release;
        let is_ours = |metadata: &Value| {
            let is_record = metadata["labels"]["owner"] == "helm" && metadata["labels"]["name"] == release.name;
            is_record || release.owner(metadata) == Owner::Us
        };
        let without_bookkeeping = |object: &Value| {
            let mut object = object.clone();
            if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
                metadata.retain(|key, _| !matches!(key.as_str(), "resourceVersion" | "managedFields"));
            }
            // A node reports every few minutes that nothing has changed.
            for condition in
                object.pointer_mut("/status/conditions").and_then(Value::as_array_mut).into_iter().flatten()
            {
                condition.as_object_mut().map(|condition| condition.remove("lastHeartbeatTime"));
            }
            object
        };
        let stable = match answer["items"].as_array().filter(|_| answer["metadata"]["name"].is_null()) {
            Some(items) => items.iter().filter(|item| !is_ours(&item["metadata"])).map(without_bookkeeping).collect(),
            None => without_bookkeeping(answer),
        };
        digest(&[stable.to_string().as_bytes()])
    }

    /// For the thread that renders, which may block.
    fn answer(&self, question: Question) -> Result<Value> {
        let mut asked = self.asked.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = asked.get(&question) {
            return Ok(known.clone());
        }
        let answer = block_on(&self.runtime, self.ask(&question));
        let is_settled = answer.as_ref().is_ok_and(|answer| question == Question::Version || *answer == true);
        self.may_answer_differently.fetch_or(!is_settled, Ordering::Relaxed);
        let answer = answer?;
        asked.insert(question, answer.clone());
        Ok(answer)
    }
}

impl ClusterView for LiveClusterView {
    fn kube_version(&self) -> Result<String> {
        Ok(self.answer(Question::Version)?.as_str().unwrap_or_default().to_owned())
    }

    /// They change only along with the version, so they need no answer of their own in the record.
    fn major_and_minor(&self) -> Result<Option<[String; 2]>> {
        let version = block_on(&self.runtime, self.release.run.version())?;
        Ok(Some([version.major.clone(), version.minor.clone()]))
    }

    fn has_api(&self, api: &str) -> Result<bool> {
        Ok(self.answer(Question::Api { api: api.into() })? == true)
    }

    fn api_versions(&self) -> Result<Vec<String>> {
        self.answer(Question::Apis).and_then(|_| self.kinds.apis())
    }

    fn lookup(&self, api_version: &str, kind: &str, namespace: &str, name: &str) -> Result<Value> {
        let (api_version, kind, namespace, name) = (api_version.into(), kind.into(), namespace.into(), name.into());
        self.answer(Question::Lookup { api_version, kind, namespace, name })
    }
}
