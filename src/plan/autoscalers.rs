//! Leaves a workload's count of replicas to the autoscaler that targets it.

use std::collections::HashMap;

use serde_json::Value;

use super::managed::{self, field_path, holds};
use super::{Item, Plan, Run};
use crate::cluster::{Query, Resource};
use crate::error::Result;
use crate::manifest::is_built_in;
use crate::readiness::FieldPath;
use crate::report::ObjectId;

/// The kinds that are looked for in the cluster. KEDA deletes its HorizontalPodAutoscaler while it is paused.
const AUTOSCALERS: [(&str, &str); 2] = [("autoscaling", "HorizontalPodAutoscaler"), ("keda.sh", "ScaledObject")];
const USUAL_PATH: [&str; 2] = ["spec", "replicas"];

/// A replica count that deployer leaves to an autoscaler.
#[derive(Clone)]
pub(super) struct Autoscaled {
    pub path: FieldPath,
    /// The same path, as the keys of a field set.
    pub field: Vec<String>,
    /// For the report, if the input has another count.
    note: Option<String>,
}

/// The autoscalers that will exist when the run ends.
#[derive(Default)]
pub(super) struct Autoscalers {
    in_input: Vec<Autoscaler>,
    /// Those that the run deletes.
    going: Vec<Autoscaler>,
    /// By namespace. None if the user may not list them.
    listed: HashMap<String, Option<Vec<Autoscaler>>>,
}

struct Autoscaler {
    id: ObjectId,
    target: Value,
    owners: Value,
}

enum Search {
    Found(String),
    NoneThere,
    Denied,
}

impl Autoscaler {
    fn of(id: &ObjectId, object: &Value) -> Option<Self> {
        let target = Some(&object["spec"]["scaleTargetRef"]).filter(|target| target.is_object())?.clone();
        Some(Self { id: id.clone(), target, owners: object["metadata"]["ownerReferences"].clone() })
    }

    fn targets(&self, workload: &ObjectId) -> bool {
        let group = self.target["apiVersion"].as_str().and_then(|it| it.split_once('/')).map(|(group, _)| group);
        self.id.namespace == workload.namespace
            && self.target["name"] == workload.name
            && self.target["kind"].as_str().unwrap_or("Deployment") == workload.kind
            && group.is_none_or(|group| group == workload.group || group == "extensions")
    }

    fn is_or_belongs_to(&self, other: &Self) -> bool {
        let is_other = |owner: &Value| owner["kind"] == other.id.kind && owner["name"] == other.id.name;
        self.id == other.id || self.owners.as_array().is_some_and(|owners| owners.iter().any(is_other))
    }
}

impl Item {
    pub fn is_autoscaled(&self) -> bool {
        self.autoscaled.is_some()
    }

    pub(super) fn autoscaling_note(&self) -> Option<String> {
        self.autoscaled.as_ref()?.note.clone()
    }
}

impl Run {
    /// Notes the autoscalers that this run writes and deletes. They take precedence over those that the cluster has
    /// now.
    pub async fn expect_autoscalers(&self, Plan { items, dropped, .. }: &Plan) {
        let going = dropped.iter().filter(|item| !item.is_left_alone() && !item.has_keep_policy());
        *self.autoscalers.lock().await = Autoscalers {
            in_input: items.iter().filter_map(|item| Autoscaler::of(&item.id, &item.object.body)).collect(),
            going: going.filter_map(|item| Autoscaler::of(&item.id, item.live.as_ref()?)).collect(),
            listed: HashMap::new(),
        };
    }

    /// Sets `item.autoscaled`. It looks for autoscalers only if writing the item would change its replica count. With
    /// `is_replaced`, that is also the case when the input has no count.
    pub async fn find_autoscaling(&self, item: &mut Item, is_replaced: bool) -> Result<()> {
        item.autoscaled = None;
        item.autoscaled = self.autoscaled(item, is_replaced).await?;
        Ok(())
    }

    async fn autoscaled(&self, item: &Item, is_replaced: bool) -> Result<Option<Autoscaled>> {
        let is_custom = !is_built_in(&item.id.group);
        let scales = is_custom
            || matches!(item.id.kind.as_str(), "Deployment" | "StatefulSet" | "ReplicaSet" | "ReplicationController");
        let Some(live) = item.live.as_ref().filter(|_| scales && item.resource.namespaced) else { return Ok(None) };
        let wanted = item.wanted(&self.options);
        let (inherited, _) = managed::inherited_and_others(live, &self.options.manager);
        let is_ours = |path: &[&str]| inherited.iter().any(|entry| holds(&entry["fieldsV1"], &field_path(path)));
        let would_change = |path: &[&str]| match at(&wanted, path) {
            _ if !at(live, path).is_number() => false,
            Value::Null => is_replaced || is_ours(path) || item.former.iter().any(|body| !at(body, path).is_null()),
            count => count != at(live, path),
        };

        let last_scaling = last_scaling(live);
        let known_path =
            last_scaling.as_ref().map(|(_, path)| path.clone()).or((!is_custom).then(|| USUAL_PATH.into()));
        let suspects = known_path.clone().map_or_else(|| numbers(&live["spec"], vec!["spec"]), |path| vec![path]);
        if !suspects.iter().any(|path| would_change(path)) {
            // The count has been scaled to what the input says. To own it again would be a write that changes nothing.
            let scaled = last_scaling.filter(|(_, path)| !is_ours(path) && !at(&wanted, path).is_null());
            return scaled.map(|(_, path)| left_alone(&path, None)).transpose();
        }

        let search = self.find_autoscaler(&item.id).await?;
        let defined_path = match (&known_path, &search) {
            (None, Search::Found(_)) => self.defined_replicas_path(item).await?,
            _ => None,
        };
        let defined_path = defined_path.as_ref().map(|path| path.trim_start_matches('.').split('.').collect());
        let path = known_path.or(defined_path).unwrap_or(USUAL_PATH.into());
        let has_count = !at(&wanted, &path).is_null();
        // An autoscaler does not start a workload that we have stopped.
        let was_stopped_by_us =
            *at(live, &path) == 0 && (is_ours(&path) || item.former.iter().any(|body| *at(body, &path) == 0));
        let scaler = match search {
            _ if !would_change(&path) || was_stopped_by_us => return Ok(None),
            Search::Found(autoscaler) => Some(autoscaler),
            Search::NoneThere => return Ok(None),
            // The object itself still tells who scaled it last.
            Search::Denied => match last_scaling.filter(|(manager, _)| !manager.starts_with("kubectl")) {
                None if has_count => return Ok(None),
                scaling => scaling.map(|(manager, _)| manager.to_owned()),
            },
        };
        let note = scaler.filter(|_| has_count).map(|scaler| format!("{} is left to {scaler}", path.join(".")));
        left_alone(&path, note).map(Some)
    }

    async fn find_autoscaler(&self, workload: &ObjectId) -> Result<Search> {
        let found = |autoscaler: &Autoscaler| Search::Found(format!("{}/{}", autoscaler.id.kind, autoscaler.id.name));
        let mut known = self.autoscalers.lock().await;
        if let Some(autoscaler) = known.in_input.iter().find(|it| it.targets(workload)) {
            return Ok(found(autoscaler));
        }
        let namespace = workload.namespace.clone().unwrap_or_default();
        if !known.listed.contains_key(&namespace) {
            let listed = self.list_autoscalers(&namespace).await?;
            known.listed.insert(namespace.clone(), listed);
        }
        let stays = |it: &&Autoscaler| !known.in_input.iter().chain(&known.going).any(|own| it.is_or_belongs_to(own));
        Ok(match &known.listed[&namespace] {
            Some(listed) => {
                listed.iter().filter(stays).find(|it| it.targets(workload)).map_or(Search::NoneThere, found)
            }
            None if known.going.iter().any(|it| it.targets(workload)) => Search::NoneThere,
            None => Search::Denied,
        })
    }

    /// None if the user may list no kind of them.
    async fn list_autoscalers(&self, namespace: &str) -> Result<Option<Vec<Autoscaler>>> {
        let kinds = self.discovery().await?;
        let mut autoscalers = None;
        for resource in AUTOSCALERS.iter().filter_map(|(group, kind)| kinds.find_in_group(group, kind)) {
            let listed = match self.cluster.list(resource, Some(namespace), &Query::default()).await {
                Err(failure) if failure.is(403) || failure.is(404) => continue,
                listed => listed?.items,
            };
            let read = |object: &Value| {
                Autoscaler::of(&resource.id(Some(namespace), object["metadata"]["name"].as_str()?), object)
            };
            autoscalers.get_or_insert_with(Vec::new).extend(listed.iter().filter_map(read));
        }
        Ok(autoscalers)
    }

    /// Where the definition of a custom kind says that its count is, if the user may read that.
    async fn defined_replicas_path(&self, item: &Item) -> Result<Option<String>> {
        let resource = &item.resource;
        let definition = match self.cluster.get(&Resource::definitions(), &resource.definition_id()).await {
            Err(failure) if failure.is(403) => return Ok(None),
            definition => definition?.unwrap_or_default(),
        };
        let mut versions = definition["spec"]["versions"].as_array().into_iter().flatten();
        let version = versions.find(|version| version["name"] == resource.version);
        Ok(version.and_then(|it| it["subresources"]["scale"]["specReplicasPath"].as_str()).map(str::to_owned))
    }
}

fn left_alone(path: &[&str], note: Option<String>) -> Result<Autoscaled> {
    Ok(Autoscaled { path: path.join(".").parse()?, field: field_path(path), note })
}

/// The manager that last set the count through the `scale` subresource, and the path of the count.
fn last_scaling(live: &Value) -> Option<(&str, Vec<&str>)> {
    let entry = managed::entries(live).iter().find(|entry| entry["subresource"] == "scale")?;
    let (mut path, mut fields) = (Vec::new(), &entry["fieldsV1"]);
    while let Some((key, inner)) = fields.as_object()?.iter().find(|(key, _)| *key != ".") {
        path.push(key.strip_prefix("f:")?);
        fields = inner;
    }
    Some((entry["manager"].as_str()?, path)).filter(|(_, path)| !path.is_empty())
}

/// The paths of the whole numbers in `value` that are not inside a list. Any of them may be a custom kind's count.
fn numbers<'a>(value: &'a Value, path: Vec<&'a str>) -> Vec<Vec<&'a str>> {
    match value {
        Value::Object(map) => {
            map.iter().flat_map(|(key, it)| numbers(it, [&path[..], &[key.as_str()]].concat())).collect()
        }
        _ if value.is_u64() => vec![path],
        _ => Vec::new(),
    }
}

fn at<'a>(root: &'a Value, path: &[&str]) -> &'a Value {
    path.iter().fold(root, |parent, key| &parent[key])
}
