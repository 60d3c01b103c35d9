//! Components.

use serde::Serialize;
use tracing::{Instrument, info_span};

use super::{App, Deployer, TemplateOptions};
use crate::component::{Component, Settings};
use crate::error::Result;
use crate::manifest;
use crate::release::{ComponentInputs, Source};
use crate::report::Report;

/// A component and its settings, as the release of a name. Hand it to [`Deployer::ensure_component`].
///
/// ```
/// # #[tokio::main] async fn main() -> deployer::Result<()> {
/// let app = deployer::ComponentApp::new("web", "service").settings(serde_json::json!({"image": "web:1"}));
/// assert!(app.render().await?.contains("kind: Deployment"));
/// # Ok(()) }
/// ```
pub type ComponentApp = App<FromComponent>;

/// What a [`ComponentApp`] is made from.
#[derive(Clone)]
pub struct FromComponent {
    pub(crate) component: Component,
    pub(crate) settings: Settings,
}

impl ComponentApp {
    /// The release `name` of `component`: a built-in's name, a folder, or any other [`Component`].
    pub fn new(name: impl Into<String>, component: impl Into<Component>) -> Self {
        Self::of(Some(name.into()), FromComponent { component: component.into(), settings: Settings::new() })
    }

    /// Adds a struct or map of settings, over those added before.
    pub fn settings(self, settings: impl Serialize) -> Self {
        self.with_settings(Settings::new().object(settings))
    }

    /// Adds settings of any form: files, text, or assignments as for `--set`.
    pub fn with_settings(mut self, settings: Settings) -> Self {
        self.source.settings = self.source.settings.and(settings);
        self
    }

    /// Draws the generated passwords of one Secret anew, where they would be kept. `target` is the Secret's name, or
    /// `NAME:KEY` for one of its keys. Every place that has the same password gets the new one.
    pub fn regenerate(mut self, target: impl Into<String>) -> Self {
        self.options.regenerate.targets.push(target.into());
        self
    }

    /// Draws all of the component's generated passwords anew.
    pub fn regenerate_all(mut self) -> Self {
        self.options.regenerate.all = true;
        self
    }

    pub(crate) fn into_source(self) -> Source {
        let FromComponent { component, settings } = self.source;
        let inputs = ComponentInputs { component, settings, regenerate: self.options.regenerate };
        Source::Component(Box::new(inputs), self.patches)
    }

    /// The final YAML, with hooks and Secrets. It needs no cluster, so `lookup` finds nothing and passwords are new.
    pub async fn render(&self) -> Result<String> {
        Ok(manifest::to_yaml(&self.install_objects(TemplateOptions::new()).await?))
    }
}

impl Deployer {
    /// Installs the component, upgrades it if it renders differently now, or else puts back what has drifted.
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
