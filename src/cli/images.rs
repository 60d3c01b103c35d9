//! `deployer images`.

use std::path::PathBuf;
use std::process::ExitCode;

use deployer::stack::Stack;
use deployer::{App, ChartApp, ComponentApp, TemplateOptions};

use super::components::SettingsArgs;
use super::ensure::read_yaml;
use super::kustomize_args::KustomizeArgs;
use super::output::{self, Format};
use super::patch_args::PatchArgs;
use super::progress::Progress;
use super::source_args::{FetchArgs, SourceArgs};
use super::stack_args::{InputArgs, check_login, read_stack};
use super::values_args::ValuesArgs;

const EXAMPLES: &str = "Examples:
  deployer images chart ./charts/coredns -f values.yaml --patch mirror.yaml
  deployer images component service --set image=web:1
  deployer images yaml -f manifests/
  deployer images stack -f stack.yaml --var monitoring=true";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    input: Input,
    /// The output format
    #[arg(short, long, value_enum, default_value_t, global = true)]
    output: Format,
}

#[derive(clap::Subcommand)]
enum Input {
    /// The images of a chart, its hooks included
    #[command(after_help = "Example:\n  deployer images chart coredns --repo https://charts.example -f values.yaml")]
    Chart {
        /// A folder, a .tgz, a URL, an oci:// reference, REPO/NAME, or a name in --repo
        chart: String,
        #[command(flatten)]
        shared: SharedArgs,
        #[command(flatten)]
        values: ValuesArgs,
        #[command(flatten)]
        source: Box<SourceArgs>,
    },
    /// The images of a component
    #[command(after_help = "Example:\n  deployer images component service --set image=web:1")]
    Component {
        /// A built-in's name, a folder or a .tgz
        component: String,
        #[command(flatten)]
        shared: SharedArgs,
        #[command(flatten)]
        settings: SettingsArgs,
    },
    /// The images of YAML files and kustomizations
    #[command(after_help = "Example:\n  deployer images yaml -f manifests/")]
    Yaml {
        /// A file, a folder, a URL, or - for standard input (repeatable)
        #[arg(short = 'f', long = "filename", value_name = "FILE", required_unless_present = "kustomize")]
        files: Vec<PathBuf>,
        #[command(flatten)]
        kustomize: KustomizeArgs,
        #[command(flatten)]
        shared: SharedArgs,
        #[command(flatten)]
        fetch: FetchArgs,
    },
    /// The images of a stack's steps, and those that it lists
    #[command(after_help = "Example:\n  deployer images stack -f stack.yaml --var monitoring=true")]
    Stack {
        /// The stack or helmfile: a file, a URL, a helmfile.d folder, or - for standard input
        #[arg(short = 'f', long = "filename", value_name = "FILE")]
        file: String,
        #[command(flatten)]
        shared: SharedArgs,
        #[command(flatten)]
        inputs: InputArgs,
        #[command(flatten)]
        fetch: FetchArgs,
    },
}

#[derive(clap::Args)]
struct SharedArgs {
    /// The namespace to render for
    #[arg(short, long)]
    namespace: Option<String>,
    /// The Kubernetes version that charts see
    #[arg(long, value_name = "VERSION")]
    kube_version: Option<String>,
    #[command(flatten)]
    patches: PatchArgs,
}

/// What `template` calls a release that is given no name.
const RELEASE: &str = "release-name";

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let progress = Progress::new();
    let images = match args.input {
        Input::Chart { chart, shared, values, source } => {
            let app = ChartApp::new(RELEASE, source.source(&chart)?).with_values(values.values()?);
            let shown = progress.clone();
            let options = TemplateOptions::new().include_crds().on_event(move |event| shown.observe(event));
            shared
                .configure(app)?
                .images(shared.kube_version.iter().fold(options, TemplateOptions::kube_version))
                .await?
        }
        Input::Component { component, shared, settings } => {
            shared
                .configure(ComponentApp::new(RELEASE, component).with_settings(settings.settings()?))?
                .images()
                .await?
        }
        Input::Yaml { files, kustomize, shared, fetch } => {
            shared.configure(kustomize.add_to(read_yaml(&files, &fetch)?))?.images().await?
        }
        Input::Stack { file, shared, inputs, fetch } => {
            check_login(&file, &fetch)?;
            let mut stack = inputs.give_to(read_stack(&file, fetch.options()?, &progress).await?);
            stack = shared.patches.layers()?.into_iter().fold(stack, Stack::patch);
            stack = shared.namespace.iter().fold(stack, Stack::namespace);
            shared.kube_version.iter().fold(stack, Stack::kube_version).images().await?
        }
    };
    progress.finish();
    match args.output {
        Format::Json => output::print_json(&images)?,
        Format::Text => output::print(&images.iter().flat_map(|image| [image, "\n"]).collect::<String>())?,
    }
    Ok(ExitCode::SUCCESS)
}

impl SharedArgs {
    fn configure<S>(&self, app: App<S>) -> anyhow::Result<App<S>> {
        Ok(self.patches.layers()?.into_iter().fold(self.namespace.iter().fold(app, App::namespace), App::patch))
    }
}
