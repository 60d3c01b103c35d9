//! Components.

use serde::Serialize;
use tracing::{Instrument, info_span};

use super::{App, Deployer, TemplateOptions};
use crate::component::{Component, Settings};
use crate::error::Result;
use crate::manifest;
use crate::release::{ComponentInputs, Source};
use crate::report::Report;

/// A component and its settings, to be installed as a release. Pass it to [`Deployer::ensure_component`].
///
/// ```
/// # #[tokio::main] async fn main() -> deployer::Result<()> {
/// let app = deployer::ComponentApp::new("web", "service").settings(serde_json::json!({"image": "web:1"}));
/// assert!(app.render().await?.contains("kind: Deployment"));
/// # Ok(()) }
/// ```
pub type ComponentApp = App<FromComponent>;

/// The source of a [`ComponentApp`]: its component and its settings.
#[derive(Clone)]
pub struct FromComponent {
    pub(crate) component: Component,
    pub(crate) settings: Settings,
}

impl ComponentApp {
    /// Describes the release `name` of `component`, which is the name of a built-in component, a folder or any other
    /// [`Component`].
    pub fn new(name: impl Into<String>, component: impl Into<Component>) -> Self {
        Self::of(Some(name.into()), FromComponent { component: component.into(), settings: Settings::new() })
    }

    /// Adds settings from a struct or a map. They override the settings that you added earlier.
    pub fn settings(self, settings: impl Serialize) -> Self {
        self.with_settings(Settings::new().object(settings))
    }

    /// Adds settings of any form: files, text, or assignments as for `--set`.
    pub fn with_settings(mut self, settings: Settings) -> Self {
        self.source.settings = self.source.settings.and(settings);
        self
    }

    /// Replaces the generated passwords of one Secret, which deployer would otherwise keep. `target` is the Secret's
    /// name, or `NAME:KEY` for one of its keys. Every other place that has the same password gets the new one too.
    pub fn regenerate(mut self, target: impl Into<String>) -> Self {
        self.options.regenerate.targets.push(target.into());
        self
    }

    /// Replaces all passwords that the component has generated.
    pub fn regenerate_all(mut self) -> Self {
        self.options.regenerate.all = true;
        self
    }

    pub(crate) fn into_source(self) -> Source {
        let FromComponent { component, settings } = self.source;
        let inputs = ComponentInputs { component, settings, regenerate: self.options.regenerate };
        Source::Component(Box::new(inputs), self.patches)
    }

    /// Returns the final YAML, including hooks and Secrets. It uses no cluster, so `lookup` finds nothing and every
    /// password is new.
    pub async fn render(&self) -> Result<String> {
        Ok(manifest::to_yaml(&self.install_objects(TemplateOptions::new()).await?))
    }
}

impl Deployer {
    /// Installs the component, or upgrades the release if the component now renders other objects. Otherwise it repairs
    /// the objects that have drifted, and makes no revision.
    pub async fn ensure_component(&self, app: ComponentApp) -> Result<Report> {
        let release = app.open(self)?;
        let source = std::future::ready(Ok(app.into_source()));
        release
            .finish(
                Box::pin(release.ensure(source))
                    .instrument(info_span!("ensure_component", release = release.name))
                    .await,
            )
            .await
    }
}
