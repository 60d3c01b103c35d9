//! Runs a chart's templates.

use std::cmp::Reverse;

use super::cluster_view::release_numbers;
use super::documents;
use super::metadata::satisfies;
use super::parse::{Parsing, with_parsing};
use super::scope::{ClusterHost, Scope};
use super::tree::Node;
use super::unread::Doubts;
use super::{Chart, ClusterView, File, UserValues, base_name, crds, schema};
use deployer_core::error::{Error, Location, Result};
use deployer_core::manifest::Rendered;
use deployer_core::mask::Masker;
use deployer_gotemplate::{Context, Interceptor, Map, MissingKey, Str};

/// What templates see as `.Release`, and which checks to make.
#[derive(Clone, Debug)]
pub struct RenderOptions {
    pub name: String,
    pub namespace: String,
    pub revision: u32,
    pub is_install: bool,
    pub skip_schema_validation: bool,
    /// The files of `crds/` can be most of a chart, so they are read only on request.
    pub with_crds: bool,
    /// Whether to warn of the user's values that no template reads.
    pub finds_unread_values: bool,
    /// Knows what an error must not show, and learns more if there is one.
    pub masker: Masker,
}

pub fn render(
    chart: &Chart,
    user: &UserValues,
    options: &RenderOptions,
    cluster: &dyn ClusterView,
    interceptor: Option<&dyn Interceptor>,
) -> Result<Rendered> {
    check_installable(chart, cluster)?;
    let job = Job { user, options, host: ClusterHost::new(cluster)?, interceptor };
    let once = || with_parsing(chart, |parsing| render_once(chart, parsing, &job));
    let mut rendered = once();
    if job.host.has_missed() {
        job.host.learn_everything()?;
        rendered = once();
    }
    rendered.map_err(|error| job.masker().mask_error(error))
}

/// All that a render needs besides the chart.
struct Job<'a> {
    user: &'a UserValues,
    options: &'a RenderOptions,
    host: ClusterHost<'a>,
    interceptor: Option<&'a dyn Interceptor>,
}

impl Job<'_> {
    /// For an error. A render that fails has no Secrets to tell what is secret, so all that may be is masked.
    fn masker(&self) -> Masker {
        let masker = self.options.masker.fork();
        masker.add_credentials_in(&self.user.to_json());
        self.interceptor.iter().flat_map(|interceptor| interceptor.secrets()).for_each(|secret| masker.add(&secret));
        masker
    }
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
            return Err(if cluster.is_offline() {
                error.with_hint("name another with `kube_version`").naming(&["kube_version"])
            } else {
                error
            });
        }
    }
    Ok(())
}

fn render_once(chart: &Chart, parsing: &Parsing, job: &Job<'_>) -> Result<Rendered> {
    let Job { user, options, .. } = *job;
    let mut warnings = Vec::new();
    if chart.metadata.deprecated {
        warnings.push(format!("the chart {} is deprecated", chart.name()));
    }
    let root = Node::resolve(chart, user, &mut warnings)?;
    let doubts = if options.finds_unread_values { Doubts::find(&root, user) } else { Doubts::default() };
    let values = root.coalesce(user, &mut warnings)?;
    let checks = if options.skip_schema_validation { Vec::new() } else { schema::checks(&root, &values)? };
    let (verdict, rendered) = schema::validate_while(&checks, || run_templates(&root, parsing, values, doubts, job));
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

fn run_templates(root: &Node<'_>, parsing: &Parsing, values: Map, doubts: Doubts, job: &Job<'_>) -> Result<Rendered> {
    let Job { options, host, interceptor, .. } = job;
    let scopes = Scope::all(root, values, options, host.capabilities());
    let files = in_running_order(&scopes);
    let templates = parsing.finish(files.iter().map(|template| (template.name.as_str(), template.file)))?;

    let mut rendered = Rendered::default();
    let mut context = Context::new(&templates, MissingKey::Zero).with_host(host).with_interceptor(*interceptor);
    let notes = format!("{}/templates/NOTES.txt", root.name);
    let mut outputs = Vec::new();
    for Template { name, scope, .. } in files.iter().filter(|template| !is_partial(&template.name)) {
        let text = match context.execute(name, &scope.data_for(name)) {
            Ok(text) => documents::without_missing_values(text),
            Err(error) => {
                // The templates that have yet to run may show that what the error cites is in a Secret.
                let files = files.iter().filter(|it| !is_partial(&it.name) && it.name != *name).skip(outputs.len());
                let later: Vec<_> =
                    files.filter_map(|it| context.execute(&it.name, &it.scope.data_for(&it.name)).ok()).collect();
                documents::note_secrets(outputs.iter().map(|(_, text)| text).chain(&later), &options.masker);
                return Err(error);
            }
        };
        if *name == notes {
            rendered.notes = Some(Str::from(text).to_lossy().into_owned()).filter(|notes| !notes.is_empty());
        } else if !name.ends_with("NOTES.txt") {
            outputs.push((name.as_str(), text));
        }
    }
    documents::sort_into(&mut rendered, outputs, || job.masker())?;
    let runs: Vec<_> = files.iter().filter(|it| !is_partial(&it.name)).map(|it| (it.name.as_str(), it.scope)).collect();
    rendered.warnings.extend(doubts.warnings(&templates, &runs, &scopes));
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
