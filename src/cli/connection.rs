//! The flags that say which cluster to talk to, and how. Each wins over Helm's variable of the same meaning.

use std::path::PathBuf;
use std::str::FromStr;

use anstream::ColorChoice;
use deployer::stack::Stack;
use deployer::{ConnectOptions, Deployer};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

/// How many requests Helm lets go at once before `HELM_QPS` applies.
const HELM_BURST: u32 = 100;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct ConnectionArgs {
    /// The kubeconfig file [default: $KUBECONFIG, then ~/.kube/config, then the pod's service account]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use [default: $HELM_KUBECONTEXT, then its current one]
    #[arg(long, global = true, visible_alias = "kube-context", value_name = "NAME")]
    context: Option<String>,
    /// Use this API server URL instead of the one in the kubeconfig
    #[arg(long, global = true, value_name = "URL")]
    kube_apiserver: Option<String>,
    /// The certificate authorities to verify the API server's certificate with
    #[arg(long, global = true, value_name = "FILE")]
    kube_ca_file: Option<PathBuf>,
    /// The name to expect in the API server's certificate
    #[arg(long, global = true, value_name = "NAME")]
    kube_tls_server_name: Option<String>,
    /// Accept any certificate from the API server
    #[arg(long, global = true, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", hide_possible_values = true)]
    kube_insecure_skip_tls_verify: Option<bool>,
    /// Log in with this bearer token; $HELM_KUBETOKEN keeps it out of the list of processes
    #[arg(long, global = true, value_name = "TOKEN")]
    kube_token: Option<String>,
    /// Impersonate this user
    #[arg(long, global = true, value_name = "NAME")]
    kube_as_user: Option<String>,
    /// Impersonate this group (repeatable)
    #[arg(long, global = true, value_name = "NAME")]
    kube_as_group: Vec<String>,
    /// Send at most this many requests a second [default: no limit]
    #[arg(long, global = true, value_name = "NUMBER", value_parser = rate)]
    qps: Option<f64>,
    /// Allow a burst of this many requests before --qps applies [default: 1]
    #[arg(long, global = true, visible_alias = "burst-limit", value_name = "NUMBER")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    burst: Option<u32>,
    /// Log each request
    #[arg(short, long, global = true, visible_alias = "debug")]
    verbose: bool,
    /// When to use colours [default: auto]
    #[arg(long, global = true, alias = "colour", value_name = "WHEN", value_parser = ["never", "auto", "always"])]
    color: Option<String>,
}

impl ConnectionArgs {
    pub fn start_logging(&self) {
        let by_variable = || variable("HELM_COLOR").filter(|_| variable("NO_COLOR").is_none());
        match self.color.clone().or_else(by_variable).unwrap_or_default().to_lowercase().as_str() {
            "never" => ColorChoice::Never.write_global(),
            "always" => ColorChoice::Always.write_global(),
            _ => {}
        }
        let is_debugging =
            variable("HELM_DEBUG").is_some_and(|value| matches!(&*value.to_lowercase(), "1" | "t" | "true"));
        if self.verbose || is_debugging {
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

    /// Whether a flag says which cluster or user is meant.
    pub fn names_a_cluster(&self) -> bool {
        let names = [&self.context, &self.kube_apiserver, &self.kube_token, &self.kube_as_user];
        self.kubeconfig.is_some() || !self.kube_as_group.is_empty() || names.iter().any(|name| name.is_some())
    }

    pub async fn connect(&self) -> anyhow::Result<Deployer> {
        let (qps, burst) = self.rate_limit()?;
        let storage = std::env::var_os("HELM_DRIVER").unwrap_or_default().to_string_lossy().parse()?;
        Ok(Deployer::connect(self.options()?).await?.release_storage(storage).rate_limit(qps, burst))
    }

    /// Resolves `stack`, and gives the flags for its cluster. Its context wins over the kubeconfig's current one and
    /// over `HELM_KUBECONTEXT`, but not over `--context`.
    pub async fn for_stack(&self, stack: Stack) -> anyhow::Result<(Self, Stack)> {
        // A helmfile's templates see the context, and each of its releases may name one.
        let stack = match &self.context {
            Some(given) if stack.is_helmfile() && !given.is_empty() => stack.kube_context(given),
            _ => stack,
        };
        let stack = stack.resolve().await?;
        match (&self.context, stack.context_name()?) {
            (Some(given), Some(named)) if *given != named && !given.is_empty() => {
                super::output::warn(&format!(
                    "the stack names the context {named}, but --context {given} overrides it"
                ));
                Ok((self.clone(), stack.kube_context(given)))
            }
            (given, named) => Ok((Self { context: named.or(given.clone()), ..self.clone() }, stack)),
        }
    }

    /// The namespace that a run would default to, for commands that do not connect.
    pub fn default_namespace(&self) -> anyhow::Result<String> {
        Ok(self.options()?.default_namespace())
    }

    fn options(&self) -> anyhow::Result<ConnectOptions> {
        let mut options =
            self.kubeconfig.iter().fold(ConnectOptions::from_helm_variables()?, ConnectOptions::kubeconfig);
        options = self.context.iter().fold(options, ConnectOptions::context);
        options = self.kube_apiserver.iter().fold(options, ConnectOptions::server);
        options = self.kube_ca_file.iter().fold(options, ConnectOptions::ca_file);
        options = self.kube_tls_server_name.iter().fold(options, ConnectOptions::tls_server_name);
        options =
            self.kube_insecure_skip_tls_verify.into_iter().fold(options, ConnectOptions::insecure_skip_tls_verify);
        options = self.kube_token.iter().fold(options, ConnectOptions::token);
        options = self.kube_as_user.iter().fold(options, ConnectOptions::as_user);
        Ok(if self.kube_as_group.is_empty() { options } else { options.as_groups(&self.kube_as_group) })
    }

    /// Requests a second, where 0 means no limit, and how many may go at once.
    fn rate_limit(&self) -> anyhow::Result<(f64, u32)> {
        let (qps, usual_burst) = match self.qps {
            Some(qps) => (qps, 1),
            None => (number("HELM_QPS")?.unwrap_or(0.0), HELM_BURST),
        };
        // For Helm, a negative burst switches the limit off.
        let helm_burst = number::<i64>("HELM_BURST_LIMIT")?.map(|burst| burst.try_into().unwrap_or(u32::MAX));
        Ok((qps, self.burst.or(helm_burst).unwrap_or(usual_burst)))
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn number<T: FromStr>(name: &str) -> anyhow::Result<Option<T>> {
    variable(name).map(|text| text.trim().parse().map_err(|_| anyhow::anyhow!("{name} must be a number"))).transpose()
}

fn rate(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|rate: &f64| rate.is_finite() && *rate > 0.0).ok_or("expected a number above 0")
}
