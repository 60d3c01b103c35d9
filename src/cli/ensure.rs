//! `deployer ensure-yaml`, `ensure-chart` and `ensure-component`.

use std::io::Read;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use deployer::{App, ChartApp, ComponentApp, CrdPolicy, Deployer, Report, TemplateOptions, Yaml};

use super::components::SettingsArgs;
use super::connection::ConnectionArgs;
use super::ensure_args::EnsureArgs;
use super::kustomize_args::KustomizeArgs;
use super::progress::Progress;
use super::report::Shown;
use super::source_args::{FetchArgs, SourceArgs};
use super::values_args::ValuesArgs;
use super::{output, switch_on};

/// What `--regenerate` alone stands for. An empty argument, as from an unset variable, must not mean that.
const ALL: &str = "*";

#[derive(clap::Args)]
pub struct YamlArgs {
    /// A file, a folder, a URL, or - for standard input (repeatable)
    #[arg(short = 'f', long = "filename", value_name = "FILE", required_unless_present = "kustomize")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    kustomize: KustomizeArgs,
    /// Record the objects as a release with this name, so that a later run deletes those that you have dropped
    #[arg(long)]
    name: Option<String>,
    /// The field manager to write as [default: deployer]
    #[arg(long, value_name = "NAME", conflicts_with = "name")]
    field_manager: Option<String>,
    /// Set only the given fields on existing objects that somebody else manages
    #[arg(long, conflicts_with_all = ["name", "create_namespace", "recreate", "adopt"])]
    fields_only: bool,
    #[command(flatten)]
    shared: EnsureArgs,
    #[command(flatten)]
    fetch: FetchArgs,
}

#[derive(clap::Args)]
pub struct ChartArgs {
    /// The release's name
    name: String,
    /// A folder, a .tgz, a URL, an oci:// reference, REPO/NAME, or a name in --repo
    chart: String,
    #[command(flatten)]
    values: ValuesArgs,
    /// Start from the values of the last revision
    #[arg(long, help_heading = "Values", conflicts_with_all = ["reset_values", "render"])]
    reuse_values: bool,
    /// Go ahead without any values, although Helm installed the release with values
    #[arg(long, help_heading = "Values")]
    reset_values: bool,
    /// Do not check the values against values.schema.json
    #[arg(long, help_heading = "Values")]
    skip_schema_validation: bool,
    /// Generate the chart's passwords, keys and certificates again, either all or those of one Secret (repeatable)
    #[arg(long, help_heading = "Values", value_name = "SECRET[:KEY]", num_args = 0..=1, default_missing_value = ALL)]
    regenerate: Vec<String>,
    /// What to do with the chart's crds/ folder
    #[arg(long, value_parser = crd_policy(), default_value = "upgrade", value_name = "WHAT")]
    crds: CrdPolicy,
    #[command(flatten)]
    shared: EnsureArgs,
    #[command(flatten)]
    source: SourceArgs,
}

fn crd_policy() -> impl TypedValueParser<Value = CrdPolicy> {
    PossibleValuesParser::new(["create", "upgrade", "skip"]).try_map(|name| serde_json::from_value(name.into()))
}

#[derive(clap::Args)]
pub struct ComponentArgs {
    /// The release's name
    name: String,
    /// A built-in's name, a folder or a .tgz
    component: String,
    #[command(flatten)]
    shared: EnsureArgs,
    #[command(flatten)]
    settings: SettingsArgs,
    /// Generate the component's passwords again, either all or those of one Secret (repeatable)
    #[arg(long, help_heading = "Settings", value_name = "SECRET[:KEY]", num_args = 0..=1, default_missing_value = ALL)]
    regenerate: Vec<String>,
}

pub async fn yaml(args: YamlArgs, connection: &ConnectionArgs) -> anyhow::Result<ExitCode> {
    let mut yaml = args.shared.configure(args.kustomize.add_to(read_yaml(&args.files, &args.fetch)?))?;
    yaml = args.name.iter().fold(yaml, Yaml::name);
    yaml = args.field_manager.iter().fold(yaml, Yaml::field_manager);
    yaml = switch_on(yaml, &[(args.fields_only, Yaml::fields_only)]);
    if args.shared.render {
        let yaml = for_render(yaml, &args.shared, connection)?;
        return print_rendered(async |options| yaml.render_with(options).await).await;
    }
    ensure(&args.shared, connection, async |deployer| deployer.ensure_yaml(yaml).await).await
}

pub async fn chart(args: ChartArgs, connection: &ConnectionArgs) -> anyhow::Result<ExitCode> {
    let app = ChartApp::new(args.name, args.source.source(&args.chart)?).with_values(args.values.values()?);
    let regenerate =
        |app: ChartApp, target: String| if target == ALL { app.regenerate_all() } else { app.regenerate(target) };
    let app = args.regenerate.into_iter().fold(app.crds(args.crds), regenerate);
    let app = switch_on(
        args.shared.configure(app)?,
        &[
            (args.reuse_values, ChartApp::reuse_values),
            (args.reset_values, ChartApp::reset_values),
            (args.skip_schema_validation, ChartApp::skip_schema_validation),
        ],
    );
    if args.shared.render {
        let app = for_render(app, &args.shared, connection)?;
        return print_rendered(async |options| app.render_with(options).await).await;
    }
    ensure(&args.shared, connection, async |deployer| deployer.ensure_chart(app).await).await
}

pub async fn component(args: ComponentArgs, connection: &ConnectionArgs) -> anyhow::Result<ExitCode> {
    let app = ComponentApp::new(args.name, args.component).with_settings(args.settings.settings()?);
    let regenerate =
        |app: ComponentApp, target: String| if target == ALL { app.regenerate_all() } else { app.regenerate(target) };
    let app = args.shared.configure(args.regenerate.into_iter().fold(app, regenerate))?;
    if args.shared.render {
        return print(&for_render(app, &args.shared, connection)?.render().await?);
    }
    ensure(&args.shared, connection, async |deployer| deployer.ensure_component(app).await).await
}

async fn ensure(
    args: &EnsureArgs,
    connection: &ConnectionArgs,
    work: impl AsyncFnOnce(&Deployer) -> deployer::Result<Report>,
) -> anyhow::Result<ExitCode> {
    let shown = Shown::connect(connection, args.run.output, args.preview.view(Some(&args.plan))).await?;
    let report = shown.run(work(&shown.deployer), args.outputs()).await?;
    args.plan.save(report.plan.as_ref())?;
    Ok(args.exit_code(&report))
}

/// Gives `app` the namespace that a run would take from the connection.
fn for_render<S>(app: App<S>, args: &EnsureArgs, connection: &ConnectionArgs) -> anyhow::Result<App<S>> {
    Ok(if args.run.namespace.is_some() { app } else { app.namespace(connection.default_namespace()?) })
}

/// Shows the warnings and downloads of `render`, and then its result.
async fn print_rendered(
    render: impl AsyncFnOnce(TemplateOptions) -> deployer::Result<String>,
) -> anyhow::Result<ExitCode> {
    let progress = Progress::new();
    let observer = progress.clone();
    let yaml = render(TemplateOptions::new().on_event(move |event| observer.observe(event))).await;
    progress.finish();
    print(&yaml?)
}

fn print(yaml: &str) -> anyhow::Result<ExitCode> {
    output::print(yaml).map(|()| ExitCode::SUCCESS)
}

/// The objects that `-f` names. Only standard input is read here.
pub fn read_yaml(files: &[PathBuf], fetch: &FetchArgs) -> anyhow::Result<Yaml> {
    let readers = files.iter().filter(|file| file.as_os_str() == "-").count() + usize::from(fetch.password_stdin);
    anyhow::ensure!(readers <= 1, "standard input can be read only once");
    let mut yaml = Yaml::new("").fetch_options(fetch.options()?);
    for file in files {
        yaml = yaml.and(match file.to_str() {
            Some("-") => {
                let mut bytes = Vec::new();
                std::io::stdin().read_to_end(&mut bytes).context("cannot read standard input")?;
                Yaml::from_bytes("standard input", bytes)
            }
            Some(url) if url.starts_with("http://") || url.starts_with("https://") => Yaml::from_url(url),
            _ => Yaml::from_path(file),
        });
    }
    Ok(yaml)
}
