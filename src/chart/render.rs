//! Runs a chart's templates.

use std::cmp::Reverse;

use super::cluster_view::release_numbers;
use super::documents::{self, Document, Listing};
use super::metadata::satisfies;
use super::scope::{ClusterHost, Scope};
use super::tree::Node;
use super::{Chart, ClusterView, File, UserValues, base_name, crds, functions, schema};
use crate::error::{Error, Location, Result};
use crate::gotemplate::{Context, Map, MissingKey, Str, Templates};
use crate::manifest::Object;

/// What templates see as `.Release`, and which checks to make.
#[derive(Clone, Debug)]
pub(crate) struct RenderOptions {
    pub name: String,
    pub namespace: String,
    pub revision: u32,
    pub is_install: bool,
    pub skip_schema_validation: bool,
    /// The files of `crds/` can be most of a chart, so they are read only on request.
    pub with_crds: bool,
}

/// All that a chart makes, in Helm's order.
#[derive(Clone, Default)]
pub(crate) struct Rendered {
    pub manifests: Vec<Document>,
    pub hooks: Vec<Document>,
    /// The files in `crds/`, each of which may hold many objects.
    pub crds: Vec<Document>,
    pub notes: Option<String>,
    pub warnings: Vec<String>,
}

impl Rendered {
    /// The `manifest` of the release record.
    pub fn manifest_text(&self) -> String {
        Listing::of(&self.manifests)
    }

    /// Gives `change` all the objects at once, CRDs and hooks included, and rewrites the documents that it changes.
    pub fn patch(&mut self, change: impl FnOnce(&mut [Object]) -> Result<()>) -> Result<()> {
        let documents = Vec::from_iter([&mut self.crds, &mut self.manifests, &mut self.hooks].into_iter().flatten());
        let originals = documents.iter().map(|document| document.objects()).collect::<Result<Vec<_>>>()?;
        let mut objects = originals.concat();
        change(&mut objects)?;

        let mut rest = &objects[..];
        for (document, before) in documents.into_iter().zip(&originals) {
            let after;
            (after, rest) = rest.split_at(before.len());
            if before.iter().zip(after).any(|(before, after)| before.body != after.body) {
                document.rewrite(after);
            }
        }
        Ok(())
    }
}

pub(crate) fn render(
    chart: &Chart,
    user: &UserValues,
    options: &RenderOptions,
    cluster: &dyn ClusterView,
) -> Result<Rendered> {
    check_installable(chart, cluster)?;
    let host = ClusterHost::new(cluster)?;
    let rendered = render_once(chart, user, options, &host);
    if !host.has_missed() {
        return rendered;
    }
    host.learn_everything()?;
    render_once(chart, user, options, &host)
}

fn check_installable(chart: &Chart, cluster: &dyn ClusterView) -> Result<()> {
    let refuse = |message: String| Error::input(message).at(Location::new(chart.place_of("Chart.yaml")));
    if chart.metadata.is_library() {
        return Err(refuse(format!("{} is a library chart, which only other charts can use", chart.name())));
    }
    let missing: Vec<_> = chart.missing_dependencies().into_iter().map(|dependency| dependency.name).collect();
    if !missing.is_empty() {
        return Err(refuse(format!("dependencies are declared but missing from charts/: {}", missing.join(", "))));
    }
    let wanted = &chart.metadata.kube_version;
    if !wanted.is_empty() {
        let version = cluster.kube_version()?;
        let release: Vec<_> = release_numbers(&version)?.iter().map(u64::to_string).collect();
        if !satisfies(&release.join("."), wanted) {
            let error = refuse(format!("the chart requires kubeVersion {wanted}, which Kubernetes {version} is not"));
            return Err(if cluster.is_offline() { error.with_hint("name another with --kube-version") } else { error });
        }
    }
    Ok(())
}

fn render_once(chart: &Chart, user: &UserValues, options: &RenderOptions, host: &ClusterHost<'_>) -> Result<Rendered> {
    let mut warnings = Vec::new();
    if chart.metadata.deprecated {
        warnings.push(format!("the chart {} is deprecated", chart.name()));
    }
    let root = Node::resolve(chart, user, &mut warnings)?;
    let values = root.coalesce(user, &mut warnings)?;
    let checks = if options.skip_schema_validation { Vec::new() } else { schema::checks(&root, &values)? };
    let (verdict, rendered) = schema::validate_while(&checks, || run_templates(&root, values, options, host));
    // Values that break the schema explain a failed template better than the template's own error does.
    warnings.extend(verdict?);
    let mut rendered = rendered?;
    warnings.append(&mut rendered.warnings);
    warnings.dedup();
    Ok(Rendered { warnings, ..rendered })
}

struct Template<'a> {
    /// Such as `parent/charts/child/templates/service.yaml`.
    name: String,
    file: &'a File,
    scope: &'a Scope<'a>,
}

fn is_partial(name: &str) -> bool {
    base_name(name).starts_with('_')
}

fn run_templates(root: &Node<'_>, values: Map, options: &RenderOptions, host: &ClusterHost<'_>) -> Result<Rendered> {
    let scopes = Scope::all(root, values, options, host.capabilities());
    let files = in_running_order(&scopes);
    let mut templates = Templates::new(functions::for_charts);
    for Template { name, file, .. } in &files {
        templates.parse(name, source_of(file, name)?)?;
    }

    let mut rendered = Rendered::default();
    let mut context = Context::new(&templates, MissingKey::Zero).with_host(host);
    let notes = format!("{}/templates/NOTES.txt", root.name);
    let mut outputs = Vec::new();
    for Template { name, scope, .. } in files.iter().filter(|template| !is_partial(&template.name)) {
        let text = documents::without_missing_values(context.execute(name, &scope.data_for(name))?);
        if *name == notes {
            rendered.notes = Some(Str::from(text).to_lossy().into_owned()).filter(|notes| !notes.is_empty());
        } else if !name.ends_with("NOTES.txt") {
            outputs.push((name.as_str(), text));
        }
    }
    documents::sort_into(&mut rendered, outputs)?;
    if options.with_crds {
        rendered.crds = crds::of_enabled(root)?;
    }
    Ok(rendered)
}

/// The deepest first, so that a parent's definitions replace its subcharts'. Templates can change the values, which
/// makes the order matter when they run too.
fn in_running_order<'a>(scopes: &'a [Scope<'a>]) -> Vec<Template<'a>> {
    let mut files = Vec::new();
    for scope in scopes {
        let chart = scope.node.chart;
        let usable = chart.templates().filter(|file| !chart.metadata.is_library() || is_partial(&file.name));
        files.extend(usable.map(|file| Template { name: format!("{}/{}", scope.path, file.name), file, scope }));
    }
    // Of two with one name, the later counts.
    files.reverse();
    files.sort_by_cached_key(|template| Reverse((template.name.matches('/').count(), template.name.clone())));
    files.dedup_by(|later, earlier| later.name == earlier.name);
    files
}

fn source_of(file: &File, name: &str) -> Result<Str> {
    let data = file.read()?;
    Ok(match *data {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => crate::yaml::decode(&data, name)?.into(),
        _ => Str::from_bytes(&data),
    })
}
