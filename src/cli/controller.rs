//! `deployer controller`.

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use deployer::controller::Controller;

use super::connection::ConnectionArgs;
use super::output;
use super::signals::Signals;

const EXAMPLES: &str = "Examples:
  deployer controller crd | deployer ensure-yaml -f -
  deployer controller --listen 127.0.0.1:8080";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// Work only on the Stacks in this namespace [default: all namespaces]
    #[arg(short, long)]
    namespace: Option<String>,
    /// The namespace of the Lease for leader election [default: --namespace, then the context's]
    #[arg(long, value_name = "NAMESPACE")]
    lease_namespace: Option<String>,
    /// Let Stacks connect to this loopback or link-local host, HOST:PORT or network (repeatable)
    #[arg(long, value_name = "ADDRESS", value_delimiter = ',')]
    allow_source: Vec<String>,
    /// Serve /healthz and /metrics at this address, such as 0.0.0.0:8080
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<SocketAddr>,
    /// Keep downloads beneath this folder [default: the temporary folder]
    #[arg(long, value_name = "DIR")]
    cache_dir: Option<PathBuf>,
    /// Keep at most this many MiB of downloads
    #[arg(long, value_name = "MIB", default_value = "1024", value_parser = clap::value_parser!(u64).range(1..1 << 40))]
    cache_size: u64,
    /// Work on this many Stacks at once, not counting those that wait
    #[arg(long, value_name = "NUMBER", default_value = "4")]
    concurrency: NonZeroUsize,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print the CustomResourceDefinition of Stacks
    #[command(after_help = "Example:\n  deployer controller crd | deployer ensure-yaml -f -")]
    Crd,
}

pub async fn run(args: Args, connection: &ConnectionArgs) -> anyhow::Result<ExitCode> {
    if let Some(Command::Crd) = args.command {
        return output::print(&Controller::definition()).map(|()| ExitCode::SUCCESS);
    }
    let (mut signals, deployer) = (Signals::listen()?, connection.connect().await?);
    output::announce(&deployer);
    let mut controller =
        Controller::new(deployer).cache_size(args.cache_size << 20).concurrency(args.concurrency.get());
    controller = args.namespace.iter().fold(controller, Controller::namespace);
    controller = args.lease_namespace.iter().fold(controller, Controller::lease_namespace);
    controller = args.allow_source.iter().fold(controller, Controller::allow_source);
    controller = args.listen.into_iter().fold(controller, Controller::listen);
    controller = args.cache_dir.iter().fold(controller, Controller::cache_dir);
    // A tenant's text must not pass for a line of its own.
    let log = |line: &str| output::note(&format!("{:.3} {}", jiff::Timestamp::now(), output::one_line(line)));
    controller.on_log(log).run(async { _ = signals.next().await }).await?;
    Ok(ExitCode::SUCCESS)
}
