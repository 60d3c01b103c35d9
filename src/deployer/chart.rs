//! Helm charts.

use serde::Serialize;

use super::{App, Deployer};
use crate::chart::Values;
use crate::error::{Error, Result};
use crate::generated::Regenerate;
use crate::release::{ChartInputs, CrdPolicy, Mode, Source};
use crate::report::Report;
use crate::source::ChartSource;

/// A chart and its values, as the release of a name. Hand it to [`Deployer::ensure_chart`].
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

/// What a [`ChartApp`] is made from.
#[derive(Clone)]
pub struct FromChart(pub(crate) ChartInputs);

impl ChartApp {
    /// The release `name` of `chart`: a folder, a `.tgz`, a URL, an `oci://` reference, or any other [`ChartSource`].
    pub fn new(name: impl Into<String>, chart: impl Into<ChartSource>) -> Self {
        let inputs = ChartInputs {
            source: chart.into(),
            values: Values::new(),
            reuse_values: false,
            reset_values: false,
            skip_schema_validation: false,
            regenerate: Regenerate::default(),
        };
        Self::of(Some(name.into()), FromChart(inputs))
    }

    /// Adds a struct or map of values, over those added before.
    pub fn values(self, values: impl Serialize) -> Self {
        self.with_values(Values::new().object(values))
    }

    /// Adds the values that a Go template gives for `context`. See [`Values::template`].
    pub fn values_template(self, template: impl Into<String>, context: impl Serialize) -> Self {
        self.with_values(Values::new().template(template, context))
    }

    /// Adds values of any form: files, text, or assignments as for `--set`.
    pub fn with_values(mut self, values: Values) -> Self {
        self.source.0.values = self.source.0.values.extend(values);
        self
    }

    /// Starts from the values of the last revision. By default the values given are all there are.
    pub fn reuse_values(mut self) -> Self {
        self.source.0.reuse_values = true;
        self.with_one_start()
    }

    /// Allows giving no values to a release that Helm last installed with some.
    pub fn reset_values(mut self) -> Self {
        self.source.0.reset_values = true;
        self.with_one_start()
    }

    /// Does not check the values against `values.schema.json`.
    pub fn skip_schema_validation(mut self) -> Self {
        self.source.0.skip_schema_validation = true;
        self
    }

    /// Draws the generated values of one Secret anew, where they would be kept. `target` is the Secret's name, or
    /// `NAME:KEY` for one of its keys. Every place that has the same value gets the new one.
    pub fn regenerate(mut self, target: impl Into<String>) -> Self {
        self.source.0.regenerate.targets.push(target.into());
        self
    }

    /// Draws all of the chart's passwords, keys and certificates anew.
    pub fn regenerate_all(mut self) -> Self {
        self.source.0.regenerate.all = true;
        self
    }

    /// Says what to do with the chart's `crds/` folder. By default its files are created and upgraded.
    pub fn crds(self, policy: CrdPolicy) -> Self {
        self.with(|options| options.release.crds = policy)
    }

    fn with_one_start(self) -> Self {
        match self.source.0.reuse_values && self.source.0.reset_values {
            true => self.mistaken(Error::input("values cannot be both reused and reset")),
            false => self,
        }
    }
}

impl Deployer {
    /// Installs the chart, upgrades it if its inputs differ from those recorded, or else puts back what has drifted.
    pub async fn ensure_chart(&self, app: ChartApp) -> Result<Report> {
        if app.options.release.mode == Mode::InstallOnly && app.source.0.regenerate.is_asked() {
            return Err(Error::input("install-only leaves a release alone, so it cannot regenerate its values"));
        }
        let release = app.open(self)?;
        let source = Source::Chart(Box::new(app.source.0), app.patches);
        let mut ensuring = Box::pin(release.ensure(std::future::ready(Ok(source))));
        // Most charts ask for the version, and now it costs no round trip of its own.
        let outcome = tokio::select! {
            biased;
            outcome = &mut ensuring => outcome,
            _ = release.run.version() => ensuring.await,
        };
        release.finish(outcome).await
    }
}
