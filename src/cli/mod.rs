//! Arguments and output. Each command has a file with its `Args` and a `run`.

mod advice;
mod bundle;
mod cluster;
mod components;
mod connection;
mod controller;
mod ensure;
mod ensure_args;
mod health;
mod helmfile_args;
mod history;
mod images;
mod inspect;
mod json;
mod kustomize_args;
mod new_component;
mod output;
mod patch_args;
mod plan;
mod progress;
mod release;
mod report;
mod sandbox;
mod signals;
mod source_args;
mod stack;
mod stack_args;
mod stack_history;
mod stack_report;
mod stack_show;
mod stack_status;
mod stack_steps;
mod template;
mod values_args;

use std::process::ExitCode;

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};

use connection::ConnectionArgs;

const HELP_WIDTH: usize = 110;

/// Makes a Kubernetes cluster match YAML, Helm charts and components, however often it runs.
#[derive(Parser)]
#[command(name = "deployer", version, max_term_width = HELP_WIDTH)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    connection: ConnectionArgs,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Create or update objects from YAML files
    #[command(after_help = "Example:\n  deployer ensure-yaml -f manifests/ -n shop --create-namespace --wait")]
    EnsureYaml(Box<ensure::YamlArgs>),
    /// Install or upgrade a Helm chart, and repair the objects that have drifted
    #[command(
        after_help = "Example:\n  deployer ensure-chart dns ./charts/coredns -n kube-system --set replicaCount=2"
    )]
    EnsureChart(Box<ensure::ChartArgs>),
    /// Install or upgrade a component, which is a set of templates with typed settings
    #[command(after_help = "Example:\n  deployer ensure-component web service --set image=registry.example/web:1")]
    EnsureComponent(Box<ensure::ComponentArgs>),
    /// Install or upgrade a stack or a helmfile, which describes many releases in one file
    EnsureStack(Box<stack::EnsureArgs>),
    /// Build or upgrade a cluster on hosts over SSH, and install a stack into it
    EnsureCluster(Box<cluster::EnsureArgs>),
    /// Show a saved plan
    #[command(after_help = "Example:\n  deployer plan show plan.json -o markdown")]
    Plan(plan::Args),
    /// List releases, Helm's included
    #[command(visible_alias = "ls", after_help = "Example:\n  deployer list -A")]
    List(inspect::ListArgs),
    /// Show a release, whether it is ready, and what has drifted
    #[command(after_help = "Example:\n  deployer status dns -n kube-system --values")]
    Status(inspect::StatusArgs),
    /// List a release's revisions, and what each changed
    #[command(after_help = "Example:\n  deployer history dns -n kube-system")]
    History(release::NamedArgs),
    /// Show how two revisions of a release differ
    #[command(after_help = "Example:\n  deployer diff dns 3 4 -n kube-system")]
    Diff(history::DiffArgs),
    /// Go back to an earlier revision of a release
    #[command(after_help = "Example:\n  deployer rollback dns 3 -n kube-system --wait")]
    Rollback(release::RollbackArgs),
    /// Run a release's test hooks
    #[command(after_help = "Example:\n  deployer test dns -n kube-system")]
    Test(release::TestArgs),
    /// Remove a release, or the objects in YAML files, and keep the objects that hold data
    #[command(
        after_help = "Examples:\n  deployer remove dns -n kube-system --wait\n  deployer remove -f manifests/ --dry-run"
    )]
    Remove(Box<release::RemoveArgs>),
    /// Print what a chart renders, as `helm template` does
    #[command(after_help = "Example:\n  deployer template dns ./charts/coredns -f values.yaml --kube-version 1.34")]
    Template(Box<template::Args>),
    /// List the built-in components, show one component's settings, or start a new one
    #[command(after_help = "Examples:\n  deployer components service\n  deployer components new my-app")]
    Components(components::Args),
    /// List, inspect, test, roll back or remove stacks, and manage those that the controller runs
    Stack(Box<stack::Args>),
    /// Run the controller, which installs the stacks that Stack resources describe and repairs their drift
    Controller(Box<controller::Args>),
    /// Write a first file for ensure-cluster, or back up, restore or reset a cluster
    Cluster(Box<cluster::Args>),
    /// List the container images that a chart, a component, YAML files or a stack would run
    Images(Box<images::Args>),
    /// Pack a stack and its images for a site with no network
    Bundle(Box<bundle::Args>),
    /// Run a throwaway control plane on loopback
    #[command(after_help = "Example:\n  deployer sandbox run --simulate-workloads -- deployer ensure-yaml -f app.yaml")]
    Sandbox(sandbox::Args),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(deployer completions bash)")]
    Completions { shell: clap_complete::Shell },
}

pub fn main() -> ExitCode {
    let cli = parse().unwrap_or_else(|error| {
        if error.use_stderr() {
            json::print_wrong_usage(&error);
        }
        error.exit()
    });
    cli.connection.start_logging();
    // A freed block of this many KiB goes back to the system at once. By default that includes the 32 MiB which each key
    // of `derivePassword` takes twice, and faulting them in again is a third of the time that some helmfiles take.
    mimalloc::option_set(mimalloc::sys::mi_option_arena_purge_immediate_size, 34 << 10);
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    if matches!(cli.command, Command::Controller(_)) {
        // The Lease is renewed on this thread, and so on time however busy the others are.
        runtime = tokio::runtime::Builder::new_multi_thread();
        runtime.worker_threads(std::thread::available_parallelism().map_or(2, usize::from).clamp(2, 4));
    }
    let outcome = runtime.enable_all().build().map_err(Into::into).and_then(|runtime| {
        let outcome = runtime.block_on(run(cli));
        keep_freed_memory();
        // An interrupted render, or a read of standard input, must not hold up the exit.
        runtime.shutdown_background();
        outcome
    });
    let outcome = outcome.inspect_err(json::print_failure).and_then(|code| json::print_result().map(|()| code));
    outcome.unwrap_or_else(|error| output::fail(&error))
}

/// Stops handing freed memory back to the system. That takes milliseconds, and gains nothing if the process is about to end.
fn keep_freed_memory() {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, -1);
}

/// clap copies the global flags into every subcommand, which takes a tenth of a small render. So if the first argument
/// names a subcommand, the others are left out.
fn parse() -> Result<Cli, clap::Error> {
    let mut command = Cli::command();
    if let Some(named) = std::env::args_os().nth(1).and_then(|name| command.find_subcommand(name)) {
        let root = clap::Command::new("deployer").max_term_width(HELP_WIDTH);
        command = ConnectionArgs::augment_args(root).subcommand(named.clone());
    }
    Cli::from_arg_matches_mut(&mut command.try_get_matches_from_mut(std::env::args_os())?)
        .map_err(|error| error.format(&mut command))
}

async fn run(Cli { command, connection }: Cli) -> anyhow::Result<ExitCode> {
    match command {
        Command::EnsureYaml(args) => ensure::yaml(*args, &connection).await,
        Command::EnsureChart(args) => ensure::chart(*args, &connection).await,
        Command::EnsureComponent(args) => ensure::component(*args, &connection).await,
        Command::EnsureStack(args) => stack::ensure(*args, &connection).await,
        Command::EnsureCluster(args) => cluster::ensure(*args, &connection).await,
        Command::Cluster(args) => cluster::run(*args, &connection).await,
        Command::Plan(args) => plan::run(args),
        Command::List(args) => inspect::list(args, &connection).await,
        Command::Status(args) => inspect::status(args, &connection).await,
        Command::History(args) => history::history(args, &connection).await,
        Command::Diff(args) => history::diff(args, &connection).await,
        Command::Rollback(args) => release::rollback(args, &connection).await,
        Command::Test(args) => release::test(args, &connection).await,
        Command::Remove(args) => release::remove(*args, &connection).await,
        Command::Template(args) => template::run(*args, &connection).await,
        Command::Components(args) => components::run(args),
        Command::Stack(args) => stack::run(*args, &connection).await,
        Command::Controller(args) => controller::run(*args, &connection).await,
        Command::Images(args) => images::run(*args).await,
        Command::Bundle(args) => bundle::run(*args).await,
        Command::Sandbox(args) => sandbox::run(args).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "deployer", &mut script);
            output::print(&String::from_utf8_lossy(&script)).map(|()| ExitCode::SUCCESS)
        }
    }
}

/// A flag, and the method of a builder that it stands for.
type Switch<T> = (bool, fn(T) -> T);

fn switch_on<T>(builder: T, switches: &[Switch<T>]) -> T {
    switches.iter().filter(|(is_on, _)| *is_on).fold(builder, |builder, (_, switch)| switch(builder))
}
