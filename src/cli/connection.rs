//! The flags that say which cluster to talk to, and how.

use std::path::PathBuf;

use deployer::Deployer;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct ConnectionArgs {
    /// The kubeconfig file [default: $KUBECONFIG, then ~/.kube/config, then the pod's service account]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use [default: its current one]
    #[arg(long, global = true, visible_alias = "kube-context", value_name = "NAME")]
    context: Option<String>,
    /// Send at most this many requests a second [default: no limit]
    #[arg(long, global = true, value_name = "NUMBER", value_parser = rate)]
    qps: Option<f64>,
    /// Let this many requests go at once before --qps applies [default: 1]
    #[arg(long, global = true, value_name = "NUMBER", requires = "qps", value_parser = clap::value_parser!(u32).range(1..))]
    burst: Option<u32>,
    /// Log each request
    #[arg(short, long, global = true)]
    verbose: bool,
}

impl ConnectionArgs {
    pub fn start_logging(&self) {
        if self.verbose {
            // Only our own lines: those of the HTTP libraries could show credentials.
            let ours = Targets::new().with_target("deployer", LevelFilter::DEBUG);
            let lines =
                tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false).with_level(false);
            tracing_subscriber::registry()
                .with(lines.with_timer(tracing_subscriber::fmt::time::uptime()))
                .with(ours)
                .init();
        }
    }

    pub fn names_a_cluster(&self) -> bool {
        self.kubeconfig.is_some() || self.context.is_some()
    }

    pub async fn connect(&self) -> anyhow::Result<Deployer> {
        let driver = std::env::var_os("HELM_DRIVER").unwrap_or_default();
        let storage = driver.to_string_lossy().parse()?;
        let deployer =
            Deployer::locate(self.kubeconfig.as_deref(), self.context.as_deref()).await?.release_storage(storage);
        Ok(self.qps.into_iter().fold(deployer, |deployer, qps| deployer.rate_limit(qps, self.burst.unwrap_or(1))))
    }
}

fn rate(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|rate: &f64| rate.is_finite() && *rate > 0.0).ok_or("expected a number above 0")
}
