//! The flags that say which cluster to talk to, and how.

use std::path::PathBuf;

#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct ConnectionArgs {
    /// The kubeconfig file [default: $KUBECONFIG, then ~/.kube/config, then the pod's service account]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// Log each request
    #[arg(short, long, global = true)]
    verbose: bool,
}

impl ConnectionArgs {
    pub fn start_logging(&self) {}
}
