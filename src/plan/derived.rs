//! Finds the fields that the server derives from other fields when an object is created. No manager owns them, so they
//! would stay after their source has changed.

use serde_json::{Value, json};

use super::Item;
use super::compare::contains;
use super::data_owners::text;
use super::managed::{field_path, holds};

/// A derived field that has to be removed, so that the server derives it anew.
pub(super) struct Stale {
    /// As the keys of a field set.
    pub path: Vec<String>,
    /// Whether it stays if another manager holds it, as somebody may have chosen its value.
    pub is_left_to_others: bool,
}

impl Stale {
    fn default_value(path: Vec<String>) -> Self {
        Self { path, is_left_to_others: true }
    }

    /// A field that only makes sense with one of ours, or that is one of ours under another name.
    fn dependent(path: Vec<String>) -> Self {
        Self { path, is_left_to_others: false }
    }

    pub fn fields(&self) -> Value {
        self.path.iter().rfold(json!({}), |inner, key| json!({key: inner}))
    }
}

/// The derived fields of the live object that do not fit `wanted`. `ours` is the fields that we own.
pub(super) fn stale_fields(item: &Item, wanted: &Value, ours: &Value) -> Vec<Stale> {
    let Some(live) = &item.live else { return Vec::new() };
    let update = Update { live, wanted, ours };
    let pod_template = |path: &[&str]| update.account(path).into_iter().chain(update.pull_policies(path));
    match (item.id.group.as_str(), item.id.kind.as_str()) {
        ("apps", _) => pod_template(&["spec", "template", "spec"]).chain(update.rolling_update()).collect(),
        ("batch", "Job") | ("", "ReplicationController") => pod_template(&["spec", "template", "spec"])
            .chain(update.template_labels())
            .chain(update.completions())
            .collect(),
        ("batch", "CronJob") => pod_template(&["spec", "jobTemplate", "spec", "template", "spec"]).collect(),
        ("", "PodTemplate") => pod_template(&["template", "spec"]).collect(),
        // A Pod that names no account is given this one, and its pull policy cannot change.
        ("", "Pod") if live["spec"]["serviceAccountName"] != "default" => update.account(&["spec"]),
        ("networking.k8s.io", "NetworkPolicy") => update.policy_types().into_iter().collect(),
        ("autoscaling", _) => update.fields_of_other_version(&item.former),
        _ => Vec::new(),
    }
}

struct Update<'a> {
    live: &'a Value,
    wanted: &'a Value,
    ours: &'a Value,
}

impl Update<'_> {
    /// The live and the wanted value at a path.
    fn at(&self, path: &[&str]) -> [&Value; 2] {
        [self.live, self.wanted].map(|root| path.iter().fold(root, |parent, key| &parent[key]))
    }

    /// `serviceAccountName` and the deprecated `serviceAccount` are each refilled from the other.
    fn account(&self, pod_spec: &[&str]) -> Vec<Stale> {
        let [live, wanted] = self.at(pod_spec);
        let differs = text(&wanted["serviceAccountName"]).is_empty()
            && text(&wanted["serviceAccount"]) != text(&live["serviceAccountName"]);
        let paths = ["serviceAccountName", "serviceAccount"].map(|key| field_path(&[pod_spec, &[key]].concat()));
        let is_stale = differs && paths.iter().any(|path| holds(self.ours, path));
        paths.into_iter().filter(|_| is_stale).map(Stale::dependent).collect()
    }

    fn pull_policies(&self, pod_spec: &[&str]) -> Vec<Stale> {
        let [live, wanted] = self.at(pod_spec);
        let mut stale = Vec::new();
        for list in ["initContainers", "containers"] {
            for new in items(&wanted[list]).iter().filter(|new| text(&new["imagePullPolicy"]).is_empty()) {
                let Some(old) = items(&live[list]).iter().find(|old| old["name"] == new["name"]) else { continue };
                let [was, will_be] = [old, new].map(|container| default_pull_policy(text(&container["image"])));
                if new["image"].is_string() && old["imagePullPolicy"] == was && was != will_be {
                    let mut path = field_path(&[pod_spec, &[list]].concat());
                    path.extend([format!("k:{}", json!({"name": new["name"]})), "f:imagePullPolicy".into()]);
                    stale.push(Stale::default_value(path));
                }
            }
        }
        stale
    }

    fn rolling_update(&self) -> Option<Stale> {
        let is_stale = |field: &&str| {
            let [live, wanted] = self.at(&["spec", field]);
            live["type"] == "RollingUpdate"
                && !matches!(text(&wanted["type"]), "" | "RollingUpdate")
                && wanted["rollingUpdate"].is_null()
        };
        let field = ["strategy", "updateStrategy"].into_iter().find(is_stale)?;
        Some(Stale::dependent(field_path(&["spec", field, "rollingUpdate"])))
    }

    /// An object with no labels of its own is given those of its template.
    fn template_labels(&self) -> Vec<Stale> {
        let [live, wanted] = self.at(&["metadata", "labels"]);
        let path = ["spec", "template", "metadata", "labels"];
        let [live_template, wanted_template] = self.at(&path);
        let is_dropped = |key: &String| {
            wanted_template[key].is_null() && holds(self.ours, &field_path(&[&path[..], &[key.as_str()]].concat()))
        };
        let template_changes = !contains(live_template, wanted_template)
            || live_template.as_object().is_some_and(|labels| labels.keys().any(is_dropped));
        let is_stale = (wanted.is_object() || template_changes)
            && !holds(self.ours, &field_path(&["metadata", "labels"]))
            && live == live_template;
        let keys = live.as_object().filter(|_| is_stale).into_iter().flat_map(|labels| labels.keys());
        keys.map(|key| Stale::default_value(field_path(&["metadata", "labels", key]))).collect()
    }

    /// A Job needs one completion by default only if it does not set its parallelism.
    fn completions(&self) -> Option<Stale> {
        let [live, wanted] = self.at(&["spec"]);
        let gains_parallelism =
            wanted["parallelism"].is_number() && !holds(self.ours, &field_path(&["spec", "parallelism"]));
        (gains_parallelism && wanted["completions"].is_null() && live["completions"] == 1)
            .then(|| Stale::default_value(field_path(&["spec", "completions"])))
    }

    /// A policy restricts egress by default only if it has rules for that.
    fn policy_types(&self) -> Option<Stale> {
        let [live, wanted] = self.at(&["spec"]);
        let is_stale = match (items(&live["policyTypes"]).contains(&"Egress".into()), items(&wanted["egress"])) {
            (true, []) => !items(&live["egress"]).is_empty() && holds(self.ours, &field_path(&["spec", "egress"])),
            (restricts_egress, rules) => !restricts_egress && !rules.is_empty(),
        };
        (is_stale && items(&wanted["policyTypes"]).is_empty())
            .then(|| Stale::default_value(field_path(&["spec", "policyTypes"])))
    }

    /// The two versions of an autoscaler have different fields for the same settings.
    fn fields_of_other_version(&self, former: &[Value]) -> Vec<Stale> {
        let in_annotation = |key| ["metadata", "annotations", key];
        let (metrics, behavior) = (
            in_annotation("autoscaling.alpha.kubernetes.io/metrics"),
            in_annotation("autoscaling.alpha.kubernetes.io/behavior"),
        );
        type Paths<'a> = &'a [&'a [&'a str]];
        let settings: [(Paths, Paths); 2] = [
            (&[&["spec", "targetCPUUtilizationPercentage"], &metrics], &[&["spec", "metrics"]]),
            (&[&behavior], &[&["spec", "behavior"]]),
        ];
        let was_declared = |path: &&[&str]| {
            holds(self.ours, &field_path(path))
                || former.iter().any(|body| !path.iter().fold(body, |parent, key| &parent[key]).is_null())
        };
        let mut stale = Vec::new();
        for (in_first, in_second) in settings {
            let in_other = if self.live["apiVersion"] == "autoscaling/v1" { in_second } else { in_first };
            if in_other.iter().any(was_declared) {
                stale.extend(in_first.iter().chain(in_second).map(|path| Stale::dependent(field_path(path))));
            }
        }
        stale
    }
}

fn default_pull_policy(image: &str) -> &'static str {
    let (name, has_digest) = image.split_once('@').map_or((image, false), |(name, _)| (name, true));
    match name.rsplit('/').next().and_then(|last| last.split_once(':')) {
        Some((_, "latest")) => "Always",
        None if !has_digest => "Always",
        _ => "IfNotPresent",
    }
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
