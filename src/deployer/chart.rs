//! Helm charts.

use serde::Serialize;
use tracing::{Instrument, info_span};

use super::{App, Deployer};
use crate::chart::Values;
use crate::error::Result;
use crate::release::{ChartInputs, Source};
use crate::report::Report;
use crate::source::ChartSource;
use crate::spec::Options;

/// A Helm chart and its values, to be installed as a release. Pass it to [`Deployer::ensure_chart`].
///
/// ```
/// use std::time::Duration;
///
/// use deployer::{ChartApp, Patch};
///
/// let app = ChartApp::new("ingress", "oci://registry.example/charts/ingress-nginx:4.13.0")
///     .namespace("ingress")
///     .create_namespace()
///     .values(serde_json::json!({"controller": {"replicaCount": 2}}))
///     .patch(Patch::new().label("team", "platform"))
///     .wait(Duration::from_secs(300));
/// ```
pub type ChartApp = App<FromChart>;

/// The source of a [`ChartApp`]: its chart and its values.
#[derive(Clone)]
pub struct FromChart {
    pub(crate) chart: ChartSource,
    pub(crate) values: Values,
}

impl ChartApp {
    /// Describes the release `name` of `chart`, which is a folder, a `.tgz`, a URL, an `oci://` reference or any other
    /// [`ChartSource`].
    pub fn new(name: impl Into<String>, chart: impl Into<ChartSource>) -> Self {
        Self::of(Some(name.into()), FromChart { chart: chart.into(), values: Values::new() })
    }

    /// Adds values from a struct or a map. They override the values that you added earlier.
    pub fn values(self, values: impl Serialize) -> Self {
        self.with_values(Values::new().object(values))
    }

    /// Renders a Go template with `context`, and adds the result as values. See [`Values::template`].
    pub fn values_template(self, template: impl Into<String>, context: impl Serialize) -> Self {
        self.with_values(Values::new().template(template, context))
    }

    /// Adds values of any form: files, text, or assignments as for `--set`.
    pub fn with_values(mut self, values: Values) -> Self {
        self.source.values = self.source.values.extend(values);
        self
    }

    /// Replaces the generated values of one Secret, which deployer would otherwise keep. `target` is the Secret's name,
    /// or `NAME:KEY` for one of its keys. Every other place that has the same value gets the new one too.
    pub fn regenerate(mut self, target: impl Into<String>) -> Self {
        self.options.regenerate.targets.push(target.into());
        self
    }

    /// Replaces all passwords, keys and certificates that the chart has generated.
    pub fn regenerate_all(mut self) -> Self {
        self.options.regenerate.all = true;
        self
    }

    pub(crate) fn inputs(&self) -> ChartInputs {
        let Options { reuse_values, reset_values, skip_schema_validation, regenerate, .. } = self.options.clone();
        let FromChart { chart: source, values } = self.source.clone();
        ChartInputs { source, values, reuse_values, reset_values, skip_schema_validation, regenerate }
    }
}

impl Deployer {
    /// Installs the chart, or upgrades the release if you changed the chart, the values or the patches. If you changed
    /// nothing, it repairs the objects that have drifted, and makes no revision.
    pub async fn ensure_chart(&self, app: ChartApp) -> Result<Report> {
        let release = app.open(self)?;
        let source = Source::Chart(Box::new(app.inputs()), app.patches);
        let mut ensuring = Box::pin(release.ensure(std::future::ready(Ok(source))))
            .instrument(info_span!("ensure_chart", release = release.name));
        // Most charts ask for the version, and now it costs no round trip of its own.
        let outcome = tokio::select! {
            biased;
            outcome = &mut ensuring => outcome,
            _ = release.run.version() => ensuring.await,
        };
        release.finish(outcome).await
    }
}
