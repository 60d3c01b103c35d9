//! Turns a release into the keys of a stack's step.

mod lock;
mod patches;
mod settings;
mod source;
mod values;

use deployer_core::error::Result;
use deployer_core::yaml::node::Node;
use deployer_gotemplate::Value;

use crate::record::{Record, empty_map};
use crate::template::Renderer;
use crate::tree::File;
use crate::{Helmfile, Host, Presence, Release, release};

/// What to do for a release.
pub struct Step {
    /// Keys of a step in a stack file, but for its name, its tags and its needs. All text in them is literal, and paths
    /// are those of the [`Host`].
    pub keys: Node,
    /// The release's `values` and `secrets`, merged. Only a chart also has them among its keys.
    pub values: serde_json::Value,
    /// The Kubernetes version that the chart is to see where there is no cluster to ask.
    pub kube_version: Option<String>,
}

struct Builder<'a> {
    helmfile: &'a Helmfile<'a>,
    renderer: &'a Renderer<'a>,
    host: &'a dyn Host,
    file: &'a File,
    spec: &'a Node,
    /// `helmDefaults`
    defaults: &'a Node,
    /// What the release's templates see.
    data: Value,
}

impl Helmfile<'_> {
    /// The step that installs a release, with all that it names read and rendered. Its `prepare` hooks must have run.
    pub fn step(&self, release: &Release) -> Result<Step> {
        self.build(release, |builder, keys| {
            builder.check_support()?;
            let values = builder.values()?;
            builder.add_source(&values, keys)?;
            builder.add_settings(keys)?;
            builder.add_patches(keys)?;
            builder.add_values(&values, keys).map(|()| values)
        })
    }

    /// The step for a release that is not to be installed by this run. It says where the release is and how to remove
    /// it, and reads no file.
    pub fn outline(&self, release: &Release) -> Result<Step> {
        self.build(release, |builder, keys| {
            keys.put_value("chart", release.chart.as_str(), &release.at);
            release.spec.given("version").into_iter().for_each(|version| keys.put("version", version.clone()));
            if release.presence == Presence::Removed && release.is_selected {
                builder.add_removal_settings(keys)?;
            }
            Ok(serde_json::json!({}))
        })
    }

    fn build(
        &self,
        release: &Release,
        fill: impl FnOnce(&Builder, &mut Node) -> Result<serde_json::Value>,
    ) -> Result<Step> {
        let (file, spec, none) = (&self.files[release.file], &release.spec, empty_map(&release.at));
        let defaults = file.spec.get("helmDefaults").unwrap_or(&none);
        let (renderer, data) = (&self.renderer, release::template_data(spec, file));
        let builder = Builder { helmfile: self, renderer, host: renderer.host, file, spec, defaults, data };

        let mut keys = none.clone();
        for (key, own) in [("release", "name"), ("namespace", "namespace")] {
            spec.given(own).into_iter().for_each(|value| keys.put(key, value.clone()));
        }
        release.context.iter().for_each(|context| keys.put_value("context", context.as_str(), &release.at));
        let values = fill(&builder, &mut keys);
        let values =
            values.map_err(|error| error.at(release.at.clone()).context(format_args!("release `{}`", release.name)))?;
        let kube_version = spec.text_of("kubeVersion").or(file.spec.text_of("kubeVersion")).map(str::to_owned);
        Ok(Step { keys, values, kube_version })
    }
}

impl Builder<'_> {
    /// The release's own value for a key, or else that of `helmDefaults`.
    fn setting(&self, key: &str) -> Option<&Node> {
        self.spec.get(key).or(self.defaults.get(key))
    }

    /// The [setting](Self::setting), unless it is false or empty.
    fn asked(&self, key: &str) -> Option<&Node> {
        if self.spec.get(key).is_some() { self.spec.given(key) } else { self.defaults.given(key) }
    }

    /// For the few keys that a release cannot switch off once `helmDefaults` has switched them on.
    fn asked_anywhere(&self, key: &str) -> Option<&Node> {
        self.spec.given(key).or(self.defaults.given(key))
    }
}
