//! `deployer rollback`, `test` and `remove`.

use std::path::PathBuf;
use std::process::ExitCode;

use deployer::{ReleaseRef, Yaml};

use super::connection::ConnectionArgs;
use super::ensure::read_yaml;
use super::ensure_args::{PreviewArgs, RunArgs};
use super::kustomize_args::KustomizeArgs;
use super::output::{self, Format};
use super::plan::PlanArgs;
use super::report::{Shown, View};
use super::source_args::FetchArgs;
use super::switch_on;

#[derive(clap::Args)]
pub struct NamedArgs {
    /// The release's name
    name: String,
    #[command(flatten)]
    pub run: RunArgs,
}

impl NamedArgs {
    pub fn release(&self) -> ReleaseRef {
        release(&self.name, &self.run)
    }
}

#[derive(clap::Args)]
pub struct RollbackArgs {
    #[command(flatten)]
    release: NamedArgs,
    /// The revision to go back to [default: the last earlier one that was deployed]
    revision: Option<u32>,
    /// Delete and recreate an object if one of its immutable fields changes
    #[arg(long)]
    recreate: bool,
    /// Take over a release that Helm has left in a pending state
    #[arg(long)]
    recover: bool,
    /// How many revisions to keep; 0 keeps all [default: 10]
    #[arg(long, value_name = "NUMBER")]
    history_max: Option<usize>,
    /// A description for the new revision in the history, such as the reason for the rollback
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    #[command(flatten)]
    change: ChangeArgs,
}

#[derive(clap::Args)]
pub struct TestArgs {
    #[command(flatten)]
    release: NamedArgs,
    /// Let a test replace an existing object that no hook made
    #[arg(long)]
    adopt: bool,
}

#[derive(clap::Args)]
pub struct RemoveArgs {
    /// The release's name
    #[arg(required_unless_present_any = ["files", "kustomize"], conflicts_with_all = ["files", "kustomize", "contract_kind"])]
    name: Option<String>,
    /// Delete the objects of a file, a folder, a URL, or - for standard input (repeatable)
    #[arg(short = 'f', long = "filename", value_name = "FILE", conflicts_with = "adopt")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    kustomize: KustomizeArgs,
    /// With -f or -k, treat KIND or KIND.GROUP as Gardener's extension resources are treated
    #[arg(long, value_name = "KIND")]
    contract_kind: Vec<String>,
    #[command(flatten)]
    run: RunArgs,
    #[command(flatten)]
    change: ChangeArgs,
    #[command(flatten)]
    plan: PlanArgs,
    #[command(flatten)]
    fetch: FetchArgs,
}

#[derive(clap::Args)]
struct ChangeArgs {
    /// Return only when the objects are ready, or gone
    #[arg(long)]
    wait: bool,
    /// Run no hooks
    #[arg(long)]
    no_hooks: bool,
    /// Take over existing objects that belong to no release
    #[arg(long, visible_alias = "take-ownership")]
    adopt: bool,
    /// Also delete objects that hold data, such as PersistentVolumeClaims, their owners, CRDs and Namespaces
    #[arg(long)]
    delete_data: bool,
    #[command(flatten)]
    preview: PreviewArgs,
}

impl ChangeArgs {
    fn configure(&self, release: ReleaseRef) -> ReleaseRef {
        switch_on(
            release,
            &[
                (self.wait, ReleaseRef::wait),
                (self.no_hooks, ReleaseRef::no_hooks),
                (self.adopt, ReleaseRef::adopt),
                (self.delete_data, ReleaseRef::delete_data),
                (self.preview.is_dry_run(), ReleaseRef::dry_run),
                (self.preview.diff, ReleaseRef::diff),
            ],
        )
    }
}

impl RemoveArgs {
    fn yaml(&self) -> anyhow::Result<Yaml> {
        let mut yaml = self.kustomize.add_to(read_yaml(&self.files, &self.fetch)?);
        yaml = self.run.namespace.iter().fold(yaml, Yaml::namespace);
        yaml = self.run.timeout.into_iter().fold(yaml, Yaml::timeout);
        yaml = self.plan.configure(yaml, Yaml::make_plan, Yaml::follow_plan)?;
        yaml = self.contract_kind.iter().fold(yaml, Yaml::contract_kind);
        Ok(switch_on(
            yaml,
            &[
                (self.change.wait, Yaml::wait_until_ready),
                (self.change.delete_data, Yaml::delete_data),
                (self.change.preview.is_dry_run(), Yaml::dry_run),
                (self.change.preview.diff, Yaml::diff),
            ],
        ))
    }
}

pub async fn rollback(args: RollbackArgs, connection: &ConnectionArgs) -> anyhow::Result<ExitCode> {
    let release =
        args.history_max.into_iter().fold(args.change.configure(args.release.release()), ReleaseRef::history_max);
    let release = args.description.iter().fold(release, ReleaseRef::description);
    let release = switch_on(release, &[(args.recreate, ReleaseRef::recreate), (args.recover, ReleaseRef::recover)]);
    let shown = Shown::connect(connection, args.release.run.output, args.change.preview.view(None)).await?;
    // To Helm, revision 0 is the one before.
    let report =
        shown.run(shown.deployer.rollback(release, args.revision.filter(|revision| *revision > 0)), &[]).await?;
    Ok(args.change.preview.exit_code(report.changed()))
}

pub async fn test(
    TestArgs { release: args, adopt }: TestArgs,
    connection: &ConnectionArgs,
) -> anyhow::Result<ExitCode> {
    let release = switch_on(args.release(), &[(adopt, ReleaseRef::adopt)]);
    let shown = Shown::connect(connection, args.run.output, View::default()).await?;
    let report = shown.outcome(shown.deployer.test(release), &[]).await?;
    if args.run.output == Format::Text {
        let passed: String = report.hooks.iter().map(|hook| format!("{:10} {}\n", "passed", hook.object)).collect();
        output::print(&match report.hooks.len() {
            0 => "the release has no tests\n".into(),
            count => format!("{passed}{count} passed\n"),
        })?;
    }
    Ok(ExitCode::SUCCESS)
}

pub async fn remove(args: RemoveArgs, connection: &ConnectionArgs) -> anyhow::Result<ExitCode> {
    let shown = Shown::connect(connection, args.run.output, args.change.preview.view(Some(&args.plan))).await?;
    let report = match &args.name {
        Some(name) => {
            let release = args.change.configure(release(name, &args.run));
            let release = args.plan.configure(release, ReleaseRef::make_plan, ReleaseRef::follow_plan)?;
            shown.run(shown.deployer.remove(release), &[]).await?
        }
        None => {
            let yaml = args.yaml()?;
            shown.run(shown.deployer.remove_yaml(yaml), &[]).await?
        }
    };
    args.plan.save(report.plan.as_ref())?;
    Ok(args.change.preview.exit_code(report.changed()))
}

fn release(name: &str, run: &RunArgs) -> ReleaseRef {
    let release = run.namespace.iter().fold(ReleaseRef::new(name), ReleaseRef::namespace);
    run.timeout.into_iter().fold(release, ReleaseRef::timeout)
}
