//! How a release is installed: waiting, timeouts, and the other flags that helmfile gives to Helm.

use deployer_core::error::{Error, Result};
use deployer_core::yaml::node::Node;
use serde_json::Value;

use super::Builder;
use crate::record::Record;

/// Keys that ask for something that we cannot do, with what to do instead.
const UNSUPPORTED: [(&str, &str); 10] = [
    ("postRenderer", "make its changes with `strategicMergePatches` or `jsonPatches`"),
    ("transformers", "make their changes with `strategicMergePatches` or `jsonPatches`"),
    ("dependencies", "name them in the chart's Chart.yaml, or make each a release"),
    ("adopt", "use `takeOwnership: true`"),
    ("recreatePods", "Helm 4 has dropped it too; put a checksum of the configuration into the pods' annotations"),
    ("enableDNS", "give the chart the address as a value"),
    ("updateStrategy", "`force: true` recreates just the objects whose immutable fields have changed"),
    ("syncReleaseLabels", "selectors work without it"),
    ("forceGoGetter", "keep a copy of the chart in the repository, or publish it"),
    ("chartPath", "name the chart with `chart`"),
];

/// Keys that have no effect here, where that changes no object in the cluster, with what happens instead.
const WITHOUT_EFFECT: [(&str, &str); 3] = [
    ("suppressDiff", "a diff shows every release, with its secrets masked"),
    ("suppressOutputLineRegex", "a diff shows every line, with its secrets masked"),
    ("cleanupOnFail", "what a failed upgrade has created stays until the next run, unless `atomic` is set"),
];

/// Helm's flags in `args` and `syncArgs` that only steer its output, or ask for what always happens.
const NEEDLESS_FLAGS: [&str; 9] = [
    "--debug",
    "--hide-notes",
    "--render-subchart-notes",
    "--install",
    "--reset-values",
    "--wait-for-jobs",
    "--force-conflicts",
    "--server-side",
    "--dependency-update",
];

impl Builder<'_> {
    pub(super) fn add_settings(&self, keys: &mut Node) -> Result<()> {
        let (at, is_chart) = (&self.spec.at, keys.get("chart").is_some());
        let is_on = |key| self.asked(key).is_some();
        keys.put_value("wait", is_on("wait"), at);
        keys.put_value("rollbackOnFailure", self.rolls_back(), at);
        keys.put_value("recreate", is_on("force"), at);
        keys.put_value("adopt", self.asked_anywhere("takeOwnership").is_some(), at);
        keys.put_value("createNamespace", self.setting("createNamespace").is_none() || is_on("createNamespace"), at);
        if is_on("disableOpenAPIValidation") {
            keys.put_value("validate", "warn", at);
        }
        self.setting("historyMax").into_iter().for_each(|count| keys.put("historyMax", count.clone()));
        self.spec.given("description").into_iter().for_each(|text| keys.put("description", text.clone()));
        self.add_timeout("timeout", keys);
        if is_chart {
            keys.put_value(if is_on("reuseValues") { "reuseValues" } else { "resetValues" }, true, at);
            keys.put_value("skipSchemaValidation", self.asked_anywhere("skipSchemaValidation").is_some(), at);
            // Helm creates the CRDs that are missing, and never upgrades one.
            keys.put_value("crds", if is_on("skipCRDs") { "skip" } else { "create" }, at);
        }
        ["args", "syncArgs"].into_iter().try_for_each(|key| self.add_flags(self.defaults.items(key), is_chart, keys))
    }

    pub(super) fn add_removal_settings(&self, keys: &mut Node) -> Result<()> {
        self.refuse_other_than("cascade", &["background", "foreground"], "remove the release with Helm")?;
        self.add_timeout("deleteTimeout", keys);
        Ok(())
    }

    fn rolls_back(&self) -> bool {
        self.asked("atomic").or(self.asked("rollbackOnFailure")).is_some()
    }

    fn add_timeout(&self, key: &str, keys: &mut Node) {
        if let Some(seconds) = self.asked(key) {
            keys.put_value("timeout", format!("{}s", seconds.to_json()), &seconds.at);
        }
    }

    pub(super) fn check_support(&self) -> Result<()> {
        for (key, advice) in UNSUPPORTED {
            if let Some(value) = self.asked(key) {
                self.refuse(key, value, advice)?;
            }
        }
        self.refuse_other_than("trackMode", &["helm", "helm-legacy"], "use `wait: true`")?;
        self.refuse_other_than("serverSide", &["true", "auto"], "objects are always applied on the server's side")?;
        let namespace = self.spec.text_of("namespace").unwrap_or_default();
        self.refuse_other_than("forceNamespace", &[namespace], "objects that name no namespace go to the release's")?;
        for (key, instead) in WITHOUT_EFFECT {
            if let Some(value) = self.asked(key).filter(|_| key != "cleanupOnFail" || !self.rolls_back()) {
                self.host.warn(format!("{}: `{key}` has no effect: {instead}", value.at));
            }
        }
        Ok(())
    }

    fn refuse_other_than(&self, key: &str, supported: &[&str], advice: &str) -> Result<()> {
        match self.asked(key).and_then(|value| Some((value, value.text()?))) {
            Some((value, text)) if !supported.contains(&text) => self.refuse(&format!("{key}: {text}"), value, advice),
            _ => Ok(()),
        }
    }

    /// An item may hold several words, and a flag's value may be the next item.
    fn add_flags(&self, items: &[Node], is_chart: bool, keys: &mut Node) -> Result<()> {
        let words =
            items.iter().flat_map(|item| item.text().unwrap_or_default().split_whitespace().map(move |it| (it, item)));
        let mut words = words.peekable();
        while let Some((word, item)) = words.next() {
            let (flag, value) = word.split_once('=').map_or((word, None), |(flag, value)| (flag, Some(value)));
            let value = value.or_else(|| words.next_if(|(next, _)| !next.starts_with('-')).map(|(next, _)| next));
            let is_on = Value::from(value != Some("false"));
            let (key, value): (_, Value) = match (flag, value) {
                ("--wait", _) => ("wait", is_on),
                ("--atomic" | "--rollback-on-failure", _) => ("rollbackOnFailure", is_on),
                ("--force" | "--force-replace", _) => ("recreate", is_on),
                ("--create-namespace", _) => ("createNamespace", is_on),
                ("--take-ownership", _) => ("adopt", is_on),
                ("--no-hooks", _) => ("noHooks", is_on),
                ("--skip-schema-validation" | "--skip-crds", _) if !is_chart => continue,
                ("--skip-schema-validation", _) => ("skipSchemaValidation", is_on),
                ("--skip-crds", None) => ("crds", "skip".into()),
                ("--disable-openapi-validation", None) => ("validate", "warn".into()),
                ("--timeout", Some(time)) => ("timeout", time.into()),
                ("--history-max", Some(count)) => {
                    ("historyMax", count.parse::<u64>().map_or(count.into(), Value::from))
                }
                _ if NEEDLESS_FLAGS.contains(&flag) => continue,
                _ => {
                    self.refuse(flag, item, "use the key of `helmDefaults` that means the same, if there is one")?;
                    continue;
                }
            };
            keys.put_value(key, value, &item.at);
        }
        Ok(())
    }

    /// The release cannot be installed, but its values can still be shown, and so can all that stands in the way.
    pub(super) fn refuse(&self, what: &str, node: &Node, advice: &str) -> Result<()> {
        let name = self.spec.text_of("name").unwrap_or_default();
        let error = Error::input(format!("release `{name}`: `{what}` is not supported"));
        self.host.cannot_install(error.at(node.at.clone()).with_hint(advice))
    }
}
