//! What the server keeps, without a word, when an update leaves it out.

use serde_json::Value;

use super::managed::{self, field_path, holds};
use super::{Item, Run};
use crate::error::{Error, ErrorKind};

impl Run {
    /// The refusal that the server does not give, where only a new object can be what the input says.
    pub(super) fn unreported_refusal(&self, item: &Item) -> Option<Error> {
        let is_service = item.id.is("", "Service");
        let may_retain = (is_service || item.id.is("", "ReplicationController")) && !self.options.fields_only;
        let live = item.live.as_ref().filter(|_| may_retain)?;
        let wanted = self.wanted(item);
        let spec = &wanted["spec"];
        let (field, problem) = if is_service {
            let stays_headless = is_headless(live) && !is_headless(&wanted) && spec["type"] != "ExternalName";
            stays_headless
                .then_some(("clusterIP", "is None and immutable, so the Service cannot be given an address"))?
        } else {
            let is_stale =
                spec["selector"].is_null() && live["spec"]["selector"] != spec["template"]["metadata"]["labels"];
            is_stale.then_some(("selector", "follows the template's labels, and to change it would orphan the pods"))?
        };
        let is_theirs = |entry: &Value| {
            !managed::is_by(entry, &self.options.manager) && holds(&entry["fieldsV1"], &field_path(&["spec", field]))
        };
        (!self.entries_after_handover(item, live).iter().any(is_theirs))
            .then(|| Error::new(ErrorKind::Rejected, format!("spec.{field} {problem}")))
    }

    /// `desired` with the default `ipFamilyPolicy` spelled out, if the policy that we set has left the input.
    pub(super) fn with_default_ip_family(&self, item: &Item, desired: &Value) -> Option<Value> {
        let live = item.live.as_ref().filter(|_| item.id.is("", "Service"))?;
        let spec = &desired["spec"];
        let default = if is_headless(live) && spec["selector"].is_null() { "RequireDualStack" } else { "SingleStack" };
        let is_stale = spec["ipFamilyPolicy"].is_null()
            && spec["type"] != "ExternalName"
            && live["spec"]["ipFamilyPolicy"].as_str().is_some_and(|policy| policy != default);
        let is_ours = || {
            let policy = field_path(&["spec", "ipFamilyPolicy"]);
            let entries = self.entries_after_handover(item, live);
            entries.iter().any(|it| managed::is_by(it, &self.options.manager) && holds(&it["fieldsV1"], &policy))
        };
        (is_stale && spec.is_object() && is_ours()).then(|| {
            let mut explicit = desired.clone();
            explicit["spec"]["ipFamilyPolicy"] = default.into();
            explicit
        })
    }

    fn entries_after_handover(&self, item: &Item, live: &Value) -> Vec<Value> {
        match self.handover(item) {
            Some(Value::Array(entries)) => entries,
            _ => managed::entries(live).to_vec(),
        }
    }
}

fn is_headless(service: &Value) -> bool {
    service["spec"]["clusterIP"] == "None" || service["spec"]["clusterIPs"][0] == "None"
}
