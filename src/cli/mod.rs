//! Arguments and output. Each command has a file with its `Args` and a `run`.

mod bundle;
mod components;
mod connection;
mod images;
mod output;
mod patch_args;
mod progress;
mod sandbox;
mod source_args;
mod stack;
mod template;
mod values_args;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use connection::ConnectionArgs;

/// Makes a Kubernetes cluster match YAML, Helm charts and components, however often it runs.
#[derive(Parser)]
#[command(name = "deployer", version, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    connection: ConnectionArgs,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Make the cluster match a stack: many steps from one file
    EnsureStack(Box<stack::EnsureArgs>),
    /// Print what a chart renders, as `helm template` does
    Template(Box<template::Args>),
    /// List the built-in components, or one component's settings
    Components(components::Args),
    /// Inspect or remove a stack
    Stack(Box<stack::Args>),
    /// List the container images that an input would run
    Images(Box<images::Args>),
    /// Pack a stack and its images for a site with no network
    Bundle(Box<bundle::Args>),
    /// Run a throwaway control plane on loopback
    Sandbox(sandbox::Args),
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    cli.connection.start_logging();
    let outcome = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Into::into).and_then(
        |runtime| {
            let outcome = runtime.block_on(run(cli));
            // An interrupted render, or a read of standard input, must not hold up the exit.
            runtime.shutdown_background();
            outcome
        },
    );
    outcome.unwrap_or_else(|error| output::fail(&error))
}

async fn run(Cli { command, connection }: Cli) -> anyhow::Result<ExitCode> {
    match command {
        Command::EnsureStack(args) => stack::ensure(*args, &connection).await,
        Command::Template(args) => template::run(*args).await,
        Command::Components(args) => components::run(args),
        Command::Stack(args) => stack::run(*args, &connection).await,
        Command::Images(args) => images::run(*args).await,
        Command::Bundle(args) => bundle::run(*args).await,
        Command::Sandbox(args) => sandbox::run(args).await,
    }
}
