//! `deployer ensure-cluster` and `deployer cluster`.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::io::{BufRead, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use deployer::FetchOptions;
use deployer::bundle::{BundleLocation, Platform};
use deployer::stack::{BuildStatus, ClusterBuild, ClusterReport, ClusterStarter, ClusterSummary, HostChange, Stack};
use serde_json::json;

use super::connection::ConnectionArgs;
use super::ensure_args::{PreviewArgs, duration};
use super::output::{self, Format};
use super::plan::PlanArgs;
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
    #[command(flatten)]
    build: BuildArgs,
    /// Drain, remove and reset the hosts that are no longer in the file
    #[arg(long)]
    prune_hosts: bool,
    /// Renew all certificates now [default: those with less than 90 days left]
    #[arg(long)]
    renew_certificates: bool,
    /// Remove the steps that are no longer in the file or are switched off
    #[arg(long)]
    prune: bool,
    /// Let --prune delete objects that hold data, such as PersistentVolumeClaims, their owners, CRDs and Namespaces
    #[arg(long, requires = "prune")]
    delete_data: bool,
    #[command(flatten)]
    preview: PreviewArgs,
    #[command(flatten)]
    plan: PlanArgs,
}

#[derive(clap::Args)]
struct BuildArgs {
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
    /// The time allowed for each wait, and each step that sets none, as in 90s or 10m [default: 5m]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    timeout: Option<Duration>,
    /// The output format
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    vars: VarArgs,
    #[command(flatten)]
    fetch: FetchArgs,
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  deployer cluster backup -f site.yaml --to site.backup")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print a first stack file, with the downloads and images for a version of Kubernetes
    #[command(after_help = "Example:\n  deployer cluster init --kube-version 1.34 > site.yaml")]
    Init(InitArgs),
    /// Save a snapshot of etcd and the certificate authorities, in a file that only you can read
    #[command(after_help = "Example:\n  deployer cluster backup -f site.yaml --to site.backup")]
    Backup(BackupArgs),
    /// Bring a cluster back from a backup, on hosts that have been reset
    #[command(after_help = "Example:\n  deployer cluster restore -f site.yaml --bundle site.tar --from site.backup")]
    Restore(Box<RestoreArgs>),
    /// Take a cluster, and all data in it, off its hosts
    #[command(after_help = "Example:\n  deployer cluster reset -f site.yaml")]
    Reset(ResetArgs),
}

#[derive(clap::Args)]
struct InitArgs {
    /// The version of Kubernetes, such as 1.34.3, or 1.34 for its newest patch release
    #[arg(long, value_name = "VERSION")]
    kube_version: String,
    /// The platform of the hosts (repeatable) [default: linux/amd64]
    #[arg(long, value_name = "OS/ARCH", value_delimiter = ',')]
    platform: Vec<Platform>,
    /// Take each https://HOST/PATH from URL/HOST/PATH, here and in the file
    #[arg(long, value_name = "URL")]
    mirror: Option<String>,
}

#[derive(clap::Args)]
struct SiteArgs {
    /// The stack, with the hosts under `cluster`
    #[arg(short = 'f', long = "filename", value_name = "FILE")]
    file: String,
    #[command(flatten)]
    vars: VarArgs,
}

#[derive(clap::Args)]
struct BackupArgs {
    /// The file to write
    #[arg(long, value_name = "FILE")]
    to: PathBuf,
    #[command(flatten)]
    site: SiteArgs,
}

#[derive(clap::Args)]
struct RestoreArgs {
    /// The file that `cluster backup` wrote
    #[arg(long, value_name = "FILE")]
    from: PathBuf,
    #[command(flatten)]
    consent: ConsentArgs,
    #[command(flatten)]
    build: BuildArgs,
}

#[derive(clap::Args)]
struct ResetArgs {
    #[command(flatten)]
    consent: ConsentArgs,
    #[command(flatten)]
    site: SiteArgs,
}

#[derive(clap::Args)]
struct ConsentArgs {
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
    /// List what each host would undergo, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl ConsentArgs {
    /// Fails if the user has to be asked, and cannot be.
    fn must_ask(&self, danger: &str) -> anyhow::Result<bool> {
        let must_ask = !self.yes && !self.dry_run;
        let can_ask = std::io::stdin().is_terminal();
        anyhow::ensure!(
            can_ask || !must_ask,
            "{danger}, and there is no terminal to confirm that on\nhint: pass --yes"
        );
        Ok(must_ask)
    }
}

impl SiteArgs {
    async fn stack(&self) -> anyhow::Result<Stack> {
        Ok(self.vars.give_to(read_stack(&self.file, FetchOptions::new(), &Progress::new()).await?))
    }
}

impl BuildArgs {
    async fn inputs(&self, progress: &Progress, view: View) -> anyhow::Result<(Stack, BundleLocation)> {
        let (shown, format, options) = (progress.clone(), self.output, self.fetch.options()?);
        let stack = read_stack(&self.file, options.clone(), progress).await?;
        let stack = self.vars.give_to(stack.on_event(move |event| observe(event, &shown, format, view)));
        let bundle = bundle_location(&self.bundle, options, progress);
        let bundle = self.bundle_digest.iter().fold(bundle, BundleLocation::digest);
        let bundle = self.verify_key.iter().fold(bundle, BundleLocation::verify_key);
        Ok((self.timeout.into_iter().fold(stack, Stack::timeout), bundle))
    }

    fn build(&self, stack: Stack, bundle: BundleLocation) -> ClusterBuild {
        self.kubeconfig_out.iter().fold(ClusterBuild::new(stack, bundle), ClusterBuild::kubeconfig_out)
    }

    /// Runs `build`, and prints how it ended.
    async fn run(&self, build: ClusterBuild, progress: &Progress) -> anyhow::Result<ClusterReport> {
        let outcome = until_signal(build.ensure()).await;
        progress.finish();
        match (outcome?, self.output) {
            (Ok(report), format) => print_report(&report, format).map(|()| report),
            (Err(error), Format::Json) => output::print_json(&json!({"error": error})).and(Err(error.into())),
            (Err(error), Format::Text) => Err(error.into()),
        }
    }
}

pub async fn ensure(args: EnsureArgs, connection: &ConnectionArgs) -> anyhow::Result<ExitCode> {
    refuse_a_named_cluster(connection)?;
    let progress = Progress::new();
    let switches: [Switch<_>; 4] = [
        (args.prune, Stack::prune),
        (args.delete_data, Stack::delete_data),
        (args.preview.is_dry_run(), Stack::dry_run),
        (args.preview.diff, Stack::diff),
    ];
    let (stack, bundle) = args.build.inputs(&progress, View { is_preview: false, all: args.preview.all }).await?;
    let stack = args.plan.configure(switch_on(stack, &switches), Stack::make_plan, Stack::follow_plan)?;
    let build = args.build.build(stack, bundle);
    let switches: [Switch<_>; 2] =
        [(args.prune_hosts, ClusterBuild::prune_hosts), (args.renew_certificates, ClusterBuild::renew_certificates)];
    let report = args.build.run(switch_on(build, &switches), &progress).await?;
    args.plan.save(report.plan.as_ref())?;
    Ok(args.preview.exit_code(report.changed()))
}

pub async fn run(Args { command }: Args, connection: &ConnectionArgs) -> anyhow::Result<ExitCode> {
    refuse_a_named_cluster(connection)?;
    match command {
        Command::Init(args) => {
            let starter =
                args.platform.into_iter().fold(ClusterStarter::new(args.kube_version), ClusterStarter::platform);
            output::print(&args.mirror.iter().fold(starter, ClusterStarter::mirror).write().await?)?;
        }
        Command::Backup(BackupArgs { to, site }) => {
            let stack = site.stack().await?;
            let name = stack.name().to_owned();
            until_signal(stack.back_up_cluster(&to)).await??;
            output::print(&format!("cluster {name}: saved in {}\n", to.display()))?;
        }
        Command::Restore(args) => restore(*args).await?,
        Command::Reset(args) => reset(args).await?,
    }
    Ok(ExitCode::SUCCESS)
}

async fn restore(RestoreArgs { from, consent, build: args }: RestoreArgs) -> anyhow::Result<()> {
    let progress = Progress::new();
    let (stack, bundle) = args.inputs(&progress, View::default()).await?;
    let build = |stack| args.build(stack, bundle.clone()).restore_from(&from);
    if consent.must_ask("a restore starts the cluster's workloads again as they were")? {
        let preview = build(stack.clone().on_event(|_| {}).dry_run()).ensure().await?;
        let what = format!(
            "This restores the cluster {} from {}, and starts its workloads as they were then",
            stack.name(),
            from.display()
        );
        progress.suspend(|| confirm(&what, stack.name(), &preview.changes))?;
    }
    args.run(build(switch_on(stack, &[(consent.dry_run, Stack::dry_run)])), &progress).await.map(drop)
}

async fn reset(ResetArgs { consent, site }: ResetArgs) -> anyhow::Result<()> {
    let stack = site.stack().await?;
    let name = stack.name().to_owned();
    if consent.must_ask("a reset destroys the cluster")? {
        let hosts = stack.clone().on_event(|_| {}).dry_run().reset_cluster().await?;
        if !hosts.is_empty() {
            confirm(&format!("This destroys the cluster {name} and all data in it"), &name, &hosts)?;
        }
    }
    let changes = until_signal(switch_on(stack, &[(consent.dry_run, Stack::dry_run)]).reset_cluster()).await??;
    output::print(&format!("{}{}", change_lines(&changes), total(&name, &changes, consent.dry_run)))
}

/// Somebody who passes these expects them to limit what is touched.
fn refuse_a_named_cluster(connection: &ConnectionArgs) -> anyhow::Result<()> {
    anyhow::ensure!(
        !connection.names_a_cluster(),
        "this command acts on the hosts in the file, and takes no --kubeconfig or --context, nor a server or user\nhint: to get a kubeconfig, pass --kubeconfig-out"
    );
    Ok(())
}

fn confirm(what: &str, name: &str, changes: &[HostChange]) -> anyhow::Result<()> {
    output::note(&format!("{what}, on {}.\nType its name to go on:", Vec::from_iter(hosts_in(changes)).join(", ")));
    let mut answer = String::new();
    std::io::stdin().lock().read_line(&mut answer)?;
    anyhow::ensure!(answer.trim() == name, "that is not the name of the cluster, so nothing was changed");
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

fn hosts_in(changes: &[HostChange]) -> BTreeSet<&str> {
    changes.iter().map(|change| change.host.as_str()).filter(|host| !host.starts_with('(')).collect()
}

fn total(cluster: &str, changes: &[HostChange], is_dry_run: bool) -> String {
    let hosts = match hosts_in(changes).len() {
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
