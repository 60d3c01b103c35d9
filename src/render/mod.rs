//! Renders any source, and applies the patch layers. All of this blocks, so it must not run on the async runtime.

use std::borrow::Cow;

use serde_json::json;

use crate::chart::{self, Chart, ClusterView, RenderOptions, UserValues};
use crate::component::{self, ConfiguredComponent};
use crate::error::Result;
use crate::gotemplate::Interceptor;
use crate::manifest::{Object, Package, Rendered};
use crate::patch::{Patch, apply_layers};

/// A source that is ready to render: what had to be downloaded for it is at hand.
pub enum LoadedSource<'a> {
    /// Plain YAML.
    Objects(Vec<Object>),
    /// A component and its settings.
    Component(Cow<'a, ConfiguredComponent>),
    /// A chart and its values.
    Chart(Box<Cow<'a, Chart>>, Cow<'a, UserValues>),
}

/// The questions of a chart or component go to `cluster`, and its random draws through `interceptor`.
#[tracing::instrument(skip_all)]
pub(crate) fn render(
    source: LoadedSource<'_>,
    layers: &[Patch],
    options: &RenderOptions,
    cluster: &dyn ClusterView,
    interceptor: Option<&dyn Interceptor>,
) -> Result<Rendered> {
    let rendered = match source {
        LoadedSource::Objects(objects) => {
            let metadata =
                json!({"apiVersion": "v2", "name": "yaml", "version": "0.0.0", "description": "Plain objects"});
            Rendered::of_objects(objects, Package { metadata, values: json!({}) })
        }
        LoadedSource::Component(component) => component::render(&component, options, cluster, interceptor)?,
        LoadedSource::Chart(chart, values) => chart::render(&chart, &values, options, cluster, interceptor)?,
    };
    with_layers(rendered, layers, &options.namespace)
}

/// The objects that [`render`] would give as the chart's `crds`. No template runs.
pub(crate) fn crds(chart: &Chart, values: &UserValues, layers: &[Patch], namespace: &str) -> Result<Vec<Object>> {
    let rendered = Rendered { crds: chart::crds(chart, values)?, ..Rendered::default() };
    with_layers(rendered, &optional(layers), namespace)?.into_objects()
}

/// `layers` for a part of a source's objects, among which a layer need not find its target.
pub(crate) fn optional(layers: &[Patch]) -> Vec<Patch> {
    layers.iter().cloned().map(Patch::optional).collect()
}

fn with_layers(mut rendered: Rendered, layers: &[Patch], namespace: &str) -> Result<Rendered> {
    // Without layers, a chart's documents need not be parsed.
    if !layers.is_empty() {
        rendered.patch(|objects| apply_layers(layers, objects, namespace))?;
    }
    Ok(rendered)
}
