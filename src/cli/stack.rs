//! `deployer stack`.

use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: Args, _: &super::ConnectionArgs) -> anyhow::Result<ExitCode> {
    anyhow::bail!("this command is not built yet")
}

#[derive(clap::Args)]
pub struct EnsureArgs {}

pub async fn ensure(_: EnsureArgs, _: &super::ConnectionArgs) -> anyhow::Result<ExitCode> {
    anyhow::bail!("this command is not built yet")
}
