//! Handles the fields that the server silently keeps when an update leaves them out.

use serde_json::Value;

use super::managed::{self, field_path, holds};
use super::{ApplyOptions, Item};
use crate::error::{Error, ErrorKind};

impl Item {
    /// An error for a change that the server would accept and ignore, and that only recreating the object can make.
    pub(super) fn unreported_refusal(&self, options: &ApplyOptions) -> Option<Error> {
        let is_service = self.id.is("", "Service");
        let may_retain = (is_service || self.id.is("", "ReplicationController")) && !options.fields_only;
        let live = self.live.as_ref().filter(|_| may_retain)?;
        let wanted = self.wanted(options);
        let spec = &wanted["spec"];
        let (field, problem) = if is_service {
            let stays_headless = is_headless(live) && !is_headless(&wanted) && spec["type"] != "ExternalName";
            stays_headless
                .then_some(("clusterIP", "is None and immutable, so the Service cannot be given an address"))?
        } else {
            let is_stale =
                spec["selector"].is_null() && live["spec"]["selector"] != spec["template"]["metadata"]["labels"];
            is_stale.then_some((
                "selector",
                "follows the labels of the pod template, and changing it would orphan the pods",
            ))?
        };
        let is_theirs = |entry: &Value| {
            !managed::is_by(entry, &options.manager) && holds(&entry["fieldsV1"], &field_path(&["spec", field]))
        };
        (!self.entries_after_handover(options, live).iter().any(is_theirs))
            .then(|| Error::new(ErrorKind::Rejected, format!("spec.{field} {problem}")))
    }

    /// `desired` with the default `ipFamilyPolicy` spelled out, if the live one is ours or a default, and stale.
    pub fn with_default_ip_family(&self, options: &ApplyOptions, desired: &Value) -> Option<Value> {
        let live = self.live.as_ref().filter(|_| self.id.is("", "Service"))?;
        let spec = &desired["spec"];
        let default = if has_both_families(desired) { "RequireDualStack" } else { "SingleStack" };
        let is_stale = spec["ipFamilyPolicy"].is_null()
            && spec["type"] != "ExternalName"
            && live["spec"]["ipFamilyPolicy"].as_str().is_some_and(|policy| policy != default);
        let is_ours = || {
            let policy = field_path(&["spec", "ipFamilyPolicy"]);
            let entries = self.entries_after_handover(options, live);
            entries.iter().any(|it| managed::is_by(it, &options.manager) && holds(&it["fieldsV1"], &policy))
        };
        let was_default = has_both_families(live) && live["spec"]["ipFamilyPolicy"] == "RequireDualStack";
        (is_stale && spec.is_object() && (was_default || is_ours())).then(|| {
            let mut explicit = desired.clone();
            explicit["spec"]["ipFamilyPolicy"] = default.into();
            explicit
        })
    }

    fn entries_after_handover(&self, options: &ApplyOptions, live: &Value) -> Vec<Value> {
        match self.handover(options) {
            Some(Value::Array(entries)) => entries,
            _ => managed::entries(live).to_vec(),
        }
    }
}

/// Whether the server gives the Service both IP families by default.
fn has_both_families(service: &Value) -> bool {
    is_headless(service) && service["spec"]["selector"].as_object().is_none_or(|selector| selector.is_empty())
}

fn is_headless(service: &Value) -> bool {
    service["spec"]["clusterIP"] == "None" || service["spec"]["clusterIPs"][0] == "None"
}
