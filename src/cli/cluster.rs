//! `deployer ensure-cluster` and `deployer cluster`.

use std::fmt::Write;
use std::io::{BufRead, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use deployer::FetchOptions;
use deployer::bundle::BundleLocation;
use deployer::stack::{BuildStatus, ClusterBuild, ClusterReport, ClusterSummary, HostChange, Stack};
use serde_json::json;

use super::connection::ConnectionArgs;
use super::ensure_args::{PreviewArgs, duration};
use super::output::{self, Format};
use super::progress::Progress;
use super::report::View;
use super::signals::{Interrupted, Signals};
use super::source_args::FetchArgs;
use super::stack_args::{VarArgs, bundle_location, read_stack};
use super::stack_report::{observe, print_outcome, state_name};
use super::{Switch, switch_on};

const ENSURE_EXAMPLES: &str = "Examples:
  deployer ensure-cluster -f site.yaml --bundle platform.tar --kubeconfig-out admin.conf
  deployer ensure-cluster -f site.yaml --bundle platform.tar --prune-hosts --dry-run";

#[derive(clap::Args)]
#[command(after_help = ENSURE_EXAMPLES)]
pub struct EnsureArgs {
    /// The stack, with the hosts under `cluster`
    #[arg(short = 'f', long = "filename", value_name = "FILE")]
    file: String,
    /// The hosts' programs and images, and the steps' charts
    #[arg(long, value_name = "FILE|oci://…")]
    bundle: String,
    /// Refuse a bundle with any other digest
    #[arg(long, value_name = "sha256:HEX")]
    bundle_digest: Option<String>,
    /// Refuse a bundle that cosign has not signed with this public key
    #[arg(long, value_name = "FILE")]
    verify_key: Option<PathBuf>,
    /// Write the administrator's kubeconfig here, with mode 600
    #[arg(long, value_name = "FILE")]
    kubeconfig_out: Option<PathBuf>,
    /// Drain, remove and reset the hosts that have left the file
    #[arg(long)]
    prune_hosts: bool,
    /// Remove the steps that have left the file or are switched off
    #[arg(long)]
    prune: bool,
    /// Let --prune delete what holds data, such as claims, their owners, CRDs and Namespaces
    #[arg(long, requires = "prune")]
    delete_data: bool,
    /// The time allowed for each wait, and each step that sets none, as in 90s or 10m [default: 5m]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    timeout: Option<Duration>,
    /// The form of the output
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    preview: PreviewArgs,
    #[command(flatten)]
    vars: VarArgs,
    #[command(flatten)]
    fetch: FetchArgs,
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  deployer cluster reset -f site.yaml")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Take a cluster, and all data in it, off its hosts
    #[command(after_help = "Example:\n  deployer cluster reset -f site.yaml")]
    Reset(ResetArgs),
}

#[derive(clap::Args)]
struct ResetArgs {
    /// The stack, with the hosts under `cluster`
    #[arg(short = 'f', long = "filename", value_name = "FILE")]
    file: String,
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
    /// List the hosts that would be reset, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    vars: VarArgs,
}

pub async fn ensure(args: EnsureArgs, connection: &ConnectionArgs) -> anyhow::Result<ExitCode> {
    refuse_a_named_cluster(connection)?;
    let (progress, options, format) = (Progress::new(), args.fetch.options()?, args.output);
    let (shown, view) = (progress.clone(), View { is_preview: false, all: args.preview.all });
    let stack = read_stack(&args.file, options.clone(), &progress)
        .await?
        .on_event(move |event| observe(event, &shown, format, view));
    let switches: [Switch<_>; 4] = [
        (args.prune, Stack::prune),
        (args.delete_data, Stack::delete_data),
        (args.preview.is_dry_run(), Stack::dry_run),
        (args.preview.diff, Stack::diff),
    ];
    let stack = args.timeout.into_iter().fold(switch_on(args.vars.give_to(stack), &switches), Stack::timeout);
    let bundle =
        args.bundle_digest.iter().fold(bundle_location(&args.bundle, options, &progress), BundleLocation::digest);
    let bundle = args.verify_key.iter().fold(bundle, BundleLocation::verify_key);
    let build = args.kubeconfig_out.iter().fold(ClusterBuild::new(stack, bundle), ClusterBuild::kubeconfig_out);
    let outcome = until_signal(switch_on(build, &[(args.prune_hosts, ClusterBuild::prune_hosts)]).ensure()).await;
    progress.finish();
    match (outcome?, format) {
        (Ok(report), format) => print_report(&report, format).map(|()| args.preview.exit_code(report.changed())),
        (Err(error), Format::Json) => output::print_json(&json!({"error": error})).and(Err(error.into())),
        (Err(error), Format::Text) => Err(error.into()),
    }
}

pub async fn run(
    Args { command: Command::Reset(args) }: Args,
    connection: &ConnectionArgs,
) -> anyhow::Result<ExitCode> {
    refuse_a_named_cluster(connection)?;
    let stack = args.vars.give_to(read_stack(&args.file, FetchOptions::new(), &Progress::new()).await?);
    let name = stack.name().to_owned();
    if !args.yes && !args.dry_run {
        let can_ask = std::io::stdin().is_terminal();
        anyhow::ensure!(can_ask, "a reset destroys the cluster, and there is no terminal to ask on\nhint: pass --yes");
        let hosts = stack.clone().on_event(|_| {}).dry_run().reset_cluster().await?;
        if !hosts.is_empty() {
            confirm(&name, &hosts)?;
        }
    }
    let changes = until_signal(switch_on(stack, &[(args.dry_run, Stack::dry_run)]).reset_cluster()).await??;
    output::print(&format!("{}{}", change_lines(&changes), total(&name, &changes, args.dry_run)))?;
    Ok(ExitCode::SUCCESS)
}

/// Somebody who passes these expects them to limit what is touched.
fn refuse_a_named_cluster(connection: &ConnectionArgs) -> anyhow::Result<()> {
    anyhow::ensure!(
        !connection.names_a_cluster(),
        "this command acts on the hosts in the file, and takes no --kubeconfig or --context, nor a server or user\nhint: to get a kubeconfig, pass --kubeconfig-out"
    );
    Ok(())
}

fn confirm(name: &str, hosts: &[HostChange]) -> anyhow::Result<()> {
    let hosts: Vec<_> = hosts.iter().map(|change| change.host.as_str()).collect();
    output::note(&format!(
        "This destroys the cluster {name} and all data in it, on {}.\nType its name to go on:",
        hosts.join(", ")
    ));
    let mut answer = String::new();
    std::io::stdin().lock().read_line(&mut answer)?;
    anyhow::ensure!(answer.trim() == name, "that is not its name, and nothing was changed");
    Ok(())
}

async fn until_signal<T>(work: impl Future<Output = T>) -> anyhow::Result<T> {
    let mut signals = Signals::listen()?;
    tokio::select! {
        outcome = work => Ok(outcome),
        signal = signals.next() => Err(Interrupted(signal).into()),
    }
}

fn print_report(report: &ClusterReport, format: Format) -> anyhow::Result<()> {
    if format == Format::Json {
        let mut value = json!(report);
        value["changed"] = report.changed().into();
        return output::print_json(&value);
    }
    report.steps.clone().map(|steps| print_outcome(Ok(steps), format)).transpose()?;
    let summary = report.cluster.as_ref().map(summary_text).unwrap_or_default();
    let total = total(&report.name, &report.changes, report.dry_run);
    output::print_styled(&format!("{}{total}{summary}", change_lines(&report.changes)))
}

fn change_lines(changes: &[HostChange]) -> String {
    let width = changes.iter().map(|change| change.host.len()).max().unwrap_or_default();
    changes.iter().map(|change| format!("{:width$}  {}\n", change.host, change.action)).collect()
}

fn total(cluster: &str, changes: &[HostChange], is_dry_run: bool) -> String {
    let hosts: std::collections::BTreeSet<_> = changes.iter().map(|change| &change.host).collect();
    let hosts = match hosts.len() {
        0 => "no host".to_owned(),
        1 => "1 host".to_owned(),
        count => format!("{count} hosts"),
    };
    format!("cluster {cluster}: {hosts} {}\n", if is_dry_run { "would change (dry run)" } else { "changed" })
}

/// The part of `deployer stack status` about a stack's own cluster.
pub fn build_text(build: &BuildStatus) -> String {
    let time = |time: &Option<String>| time.clone().unwrap_or("-".into());
    let rows = build.stages.iter().map(|it| {
        vec![it.stage.to_string(), state_name(it.state), time(&it.started), time(&it.ended), it.message.clone()]
    });
    let stages = output::table(&["STAGE", "STATE", "STARTED", "ENDED", "MESSAGE"], rows);
    format!("\n{stages}{}", build.summary.as_ref().map(summary_text).unwrap_or_default())
}

fn summary_text(cluster: &ClusterSummary) -> String {
    let ClusterSummary { kubernetes_version, endpoint, control_planes, workers, etcd_members, nodes, .. } = cluster;
    let mut text = format!("\nKubernetes {kubernetes_version} at {endpoint}");
    text.extend(cluster.network_plugin.iter().map(|plugin| format!(", network plugin {plugin}")));
    let _ = writeln!(
        text,
        "\nnodes: {}, control planes: {control_planes}, workers: {workers}, etcd members: {etcd_members}",
        nodes.len()
    );
    text.extend(cluster.certificates_expire.iter().map(|time| format!("certificates expire {time}\n")));
    let rows = nodes.iter().map(|node| {
        let state = if node.ready { "Ready" } else { "NotReady" };
        vec![
            node.name.clone(),
            node.address.clone().unwrap_or_default(),
            node.roles.join(","),
            node.version.clone(),
            state.into(),
        ]
    });
    format!("{text}\n{}", output::table(&["NODE", "ADDRESS", "ROLES", "VERSION", "STATE"], rows))
}
