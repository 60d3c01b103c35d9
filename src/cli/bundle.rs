//! `deployer bundle`.

use std::path::PathBuf;
use std::process::ExitCode;

use deployer::bundle::{Bundle, BundleBuilder, BundleLocation, Contents, Platform};
use deployer::stack::Stack;

use super::output::{self, Format};
use super::progress::{Progress, bytes};
use super::source_args::FetchArgs;
use super::stack_args::{InputArgs, bundle_location, read_stack};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  deployer bundle create -f stack.yaml --to platform.tar")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Pack a stack, its charts, components and files, and its images
    #[command(after_help = "Examples:
  deployer bundle create -f stack.yaml --to platform.tar --platform linux/amd64,linux/arm64
  deployer bundle create -f stack.yaml --to oci://registry.example/bundles/platform:1.0")]
    Create(Box<CreateArgs>),
    /// Show what a bundle holds
    #[command(after_help = "Example:\n  deployer bundle inspect platform.tar")]
    Inspect(Box<InspectArgs>),
}

#[derive(clap::Args)]
struct CreateArgs {
    /// The stack or helmfile: a file, a URL, or a helmfile.d folder
    #[arg(short = 'f', long = "filename", value_name = "FILE")]
    file: String,
    /// Where to write the bundle
    #[arg(long, value_name = "FILE|oci://…")]
    to: String,
    /// The platforms to take images for [default: linux/amd64]
    #[arg(long = "platform", value_name = "OS/ARCH", value_delimiter = ',')]
    platforms: Vec<Platform>,
    /// The site's Kubernetes version, for charts that choose images by it
    #[arg(long, value_name = "VERSION")]
    kube_version: Option<String>,
    /// The output format
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    inputs: InputArgs,
    #[command(flatten)]
    fetch: FetchArgs,
}

#[derive(clap::Args)]
struct InspectArgs {
    /// The bundle
    #[arg(value_name = "FILE|oci://…")]
    bundle: String,
    /// Refuse a bundle that cosign has not signed with this public key
    #[arg(long, value_name = "FILE")]
    verify_key: Option<PathBuf>,
    /// The output format
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    fetch: FetchArgs,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let progress = Progress::new();
    let (contents, format) = match args.command {
        Command::Create(args) => (create(&args, &progress).await, args.output),
        Command::Inspect(args) => {
            let location = bundle_location(&args.bundle, args.fetch.options()?, &progress);
            let location = args.verify_key.iter().fold(location, BundleLocation::verify_key);
            (Bundle::inspect(location).await.map_err(Into::into), args.output)
        }
    };
    progress.finish();
    match format {
        Format::Json => output::print_json(&contents?)?,
        Format::Text => output::print_styled(&describe(&contents?))?,
    }
    Ok(ExitCode::SUCCESS)
}

async fn create(args: &CreateArgs, progress: &Progress) -> anyhow::Result<Contents> {
    let [from, to] = [&args.file, &args.to].map(|path| std::fs::canonicalize(path).ok());
    anyhow::ensure!(from.is_none() || from != to, "--to names the stack's own file, which the bundle would replace");
    let options = args.fetch.options()?;
    let stack = args.inputs.give_to(read_stack(&args.file, options.clone(), progress).await?);
    let bundle = args.kube_version.iter().fold(stack, Stack::kube_version).to_bundle().await?;
    let bundle = args.platforms.iter().cloned().fold(bundle, BundleBuilder::platform);
    Ok(bundle.write(bundle_location(&args.to, options, progress)).await?)
}

fn describe(contents: &Contents) -> String {
    let list = |platforms: &[Platform]| platforms.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
    let files = contents.files().iter().map(|file| {
        vec![file.path().into(), bytes(file.size()), file.platform().map_or_else(|| "any".into(), ToString::to_string)]
    });
    let images = contents.images().iter();
    let images = images.map(|image| vec![image.reference().into(), bytes(image.size()), list(image.platforms())]);
    format!(
        "{}\n{}\nbundle {} for {}, {}\ndigest {}\n",
        output::table(&["FILE", "SIZE", "PLATFORM"], files),
        if contents.images().is_empty() {
            "no images\n".into()
        } else {
            output::table(&["IMAGE", "SIZE", "PLATFORMS"], images)
        },
        contents.name(),
        list(contents.platforms()),
        bytes(contents.size()),
        contents.digest(),
    )
}
