//! `deployer ensure-stack` and `deployer stack`.

pub mod controlled;
mod lock;

use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use deployer::bundle::Bundle;
use deployer::stack::{Stack, StackRemoval};
use deployer::{FetchOptions, StepState};

use super::connection::ConnectionArgs;
use super::ensure_args::{PreviewArgs, duration};
use super::inspect::ListArgs;
use super::output::{self, Format};
use super::patch_args::PatchArgs;
use super::plan::PlanArgs;
use super::progress::Progress;
use super::report::View;
use super::source_args::FetchArgs;
use super::stack_args::{BundleArgs, InputArgs, ReadArgs, SelectorArgs, check_login, observed, read_stack};
use super::stack_history::{self, HistoryArgs, RollbackArgs};
use super::stack_report::{ShownStack, state_name};
use super::stack_show::{self, ShowArgs};
use super::stack_status::{self, StatusArgs};
use super::stack_steps::{self, ForgetArgs, TestArgs};
use super::{Switch, switch_on};

const ENSURE_EXAMPLES: &str = "Examples:
  deployer ensure-stack -f stack.yaml --var domain=shop.example
  deployer ensure-stack -f stack.yaml --only dns --diff
  deployer ensure-stack -f stack.yaml -e prod -l tier=data
  deployer ensure-stack -f helmfile.yaml.gotmpl -e prod --diff
  deployer ensure-stack --bundle platform.tar --registry registry.site:5000";

#[derive(clap::Args)]
#[command(after_help = ENSURE_EXAMPLES)]
pub struct EnsureArgs {
    /// The stack or helmfile: a file, a URL, a helmfile.d folder, or - for standard input
    #[arg(short = 'f', long = "filename", value_name = "FILE", required_unless_present = "bundle")]
    file: Option<String>,
    #[command(flatten)]
    bundle: BundleArgs,
    /// Push the bundle's images to this registry, and run them from there
    #[arg(long, value_name = "HOST[/PATH]", requires = "bundle", help_heading = "Bundle")]
    registry: Option<String>,
    /// Overwrite a tag in --registry that points to a different image
    #[arg(long, requires = "registry", help_heading = "Bundle")]
    overwrite_tags: bool,
    /// Run this step and leave the others as they are (repeatable)
    #[arg(long, value_name = "STEP", value_delimiter = ',', conflicts_with = "selectors")]
    only: Vec<String>,
    #[command(flatten)]
    selectors: SelectorArgs,
    /// Run at most this many steps at once [default: 500]
    #[arg(long, value_name = "NUMBER")]
    concurrency: Option<NonZeroUsize>,
    /// Go ahead although the cluster has the stack installed as this other environment
    #[arg(long, value_name = "NAME")]
    replace_environment: Option<String>,
    /// Remove the steps that are no longer in the file or are switched off; with --selector, only those that match
    #[arg(long, conflicts_with = "only")]
    prune: bool,
    /// A description for the new revisions, such as a commit ID
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// Roll all steps back if one of them fails
    #[arg(long, visible_alias = "rollback-on-failure")]
    atomic: bool,
    /// Let every step take over an existing release or existing objects that do not belong to this stack
    #[arg(long)]
    adopt: bool,
    /// Let pruning delete objects that hold data, such as PersistentVolumeClaims, their owners, CRDs and Namespaces
    #[arg(long)]
    delete_data: bool,
    #[command(flatten)]
    run: RunArgs,
    /// Print the final YAML, Secrets included, with no cluster
    #[arg(long, help_heading = "Preview", conflicts_with_all = ["dry_run", "diff", "check", "output", "prune", "plan", "plan_out"])]
    render: bool,
    /// With --render, the Kubernetes version that charts see
    #[arg(long, value_name = "VERSION", requires = "render", help_heading = "Preview")]
    kube_version: Option<String>,
    #[command(flatten)]
    preview: PreviewArgs,
    #[command(flatten)]
    plan: PlanArgs,
    #[command(flatten)]
    inputs: InputArgs,
    #[command(flatten)]
    patches: PatchArgs,
    #[command(flatten)]
    fetch: FetchArgs,
}

#[derive(clap::Args)]
struct RunArgs {
    /// The namespace of the stack's status, and of steps that set none
    #[arg(short, long)]
    namespace: Option<String>,
    /// The time allowed for each step that sets none, as in 90s or 10m [default: 5m]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    timeout: Option<Duration>,
    /// The output format
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  deployer stack status platform")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the stacks
    #[command(visible_alias = "ls", after_help = "Example:\n  deployer stack list -A")]
    List(ListArgs),
    /// Show the state of a stack's last run, whether its steps are ready, and what has drifted
    #[command(after_help = "Example:\n  deployer stack status platform --check")]
    Status(StatusArgs),
    /// Run the test hooks of a stack's releases
    #[command(after_help = "Example:\n  deployer stack test platform")]
    Test(TestArgs),
    /// Take a step out of a stack, and leave its release installed
    #[command(after_help = "Example:\n  deployer stack forget platform database")]
    Forget(ForgetArgs),
    /// List the runs that changed a stack
    #[command(after_help = "Example:\n  deployer stack history platform")]
    History(HistoryArgs),
    /// Roll every step back to the revision that it had after an earlier run, and keep the objects that hold data
    #[command(after_help = "Example:\n  deployer stack rollback platform 3 --diff")]
    Rollback(RollbackArgs),
    /// Remove a stack's steps in reverse order, and keep the objects that hold data
    #[command(after_help = "Example:\n  deployer stack remove platform --dry-run")]
    Remove(RemoveArgs),
    /// Show the plan that waits for approval in a Stack resource, and approve exactly that plan
    #[command(after_help = "Example:\n  deployer stack approve platform -n ops")]
    Approve(controlled::ApproveArgs),
    /// Stop the controller's work on a Stack resource
    #[command(after_help = "Example:\n  deployer stack suspend platform -n ops")]
    Suspend(controlled::NamedArgs),
    /// Let the controller work on a suspended Stack resource again
    #[command(after_help = "Example:\n  deployer stack resume platform -n ops")]
    Resume(controlled::NamedArgs),
    /// Ask the controller to check the source of a Stack resource now
    #[command(after_help = "Example:\n  deployer stack reconcile platform -n ops")]
    Reconcile(controlled::NamedArgs),
    /// Print the steps and their dependencies as a Mermaid flowchart
    #[command(after_help = "Example:\n  deployer stack graph -f stack.yaml")]
    Graph(Box<ReadArgs>),
    /// Print the steps with their values for one environment, without a cluster
    #[command(after_help = "Example:\n  deployer stack show -f stack.yaml -e prod -o json")]
    Show(Box<ShowArgs>),
    /// Pin the version and digest of each remote chart and URL in stack.lock, for all environments unless you pass -e
    #[command(
        after_help = "Examples:\n  deployer stack lock -f stack.yaml\n  deployer stack lock -e staging --update db"
    )]
    Lock(Box<lock::LockArgs>),
    /// Print the JSON Schema of a stack file, for editors
    #[command(after_help = "Example:\n  deployer stack schema > stack.schema.json")]
    Schema,
}

#[derive(clap::Args)]
struct RemoveArgs {
    /// The stack's name
    name: String,
    /// Also delete objects that hold data, such as PersistentVolumeClaims, their owners, CRDs and Namespaces
    #[arg(long)]
    delete_data: bool,
    /// Run no hooks
    #[arg(long)]
    no_hooks: bool,
    /// Report what would be removed, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    run: RunArgs,
}

pub async fn ensure(args: EnsureArgs, connection: &ConnectionArgs) -> anyhow::Result<ExitCode> {
    let progress = Progress::new();
    let (connection, stack) = connection.for_stack(args.stack(&progress).await?).await?;
    if args.render {
        let steps = stack.default_namespace(connection.default_namespace()?).render().await?;
        progress.finish();
        for step in steps {
            output::print(&match step.state {
                StepState::Succeeded => format!("# Step: {}\n{}", step.name, step.yaml),
                state => format!("# Step: {} is {}: {}\n{}", step.name, state_name(state), step.message, step.yaml),
            })?;
        }
        return Ok(ExitCode::SUCCESS);
    }
    stack.check_installable()?;
    let shown = ShownStack::new(connection.connect().await?, progress, args.run.output);
    let shown = shown.with_view(args.preview.view(Some(&args.plan)));
    let report = shown.run(shown.deployer.ensure_stack(stack)).await?;
    args.plan.save(report.plan.as_ref())?;
    Ok(args.preview.exit_code(report.changed()))
}

impl EnsureArgs {
    async fn open_bundle(&self, options: FetchOptions, progress: &Progress) -> anyhow::Result<Option<Bundle>> {
        let bundle = self.bundle.open(options, progress).await?;
        Ok(if self.overwrite_tags { bundle.map(Bundle::overwrite_tags) } else { bundle })
    }

    async fn stack(&self, progress: &Progress) -> anyhow::Result<Stack> {
        let reads_input_twice = self.fetch.password_stdin && self.file.as_deref() == Some("-");
        anyhow::ensure!(!reads_input_twice, "standard input can be read only once");
        if let (Some(file), false) = (&self.file, self.bundle.is_given()) {
            check_login(file, &self.fetch)?;
        }
        let (options, layers) = (self.fetch.options()?, self.patches.layers()?);
        let mut stack = match &self.file {
            Some(file) => {
                let stack = read_stack(file, options.clone(), progress).await?;
                self.open_bundle(options, progress).await?.into_iter().fold(stack, Stack::bundle)
            }
            None => {
                let bundle = self.open_bundle(options, progress).await?.context("name a stack with -f or --bundle")?;
                observed(Stack::from_bundle(bundle).await?, progress)
            }
        };
        stack = layers.into_iter().fold(self.inputs.give_to(stack), Stack::patch);
        stack = self.only.iter().fold(self.selectors.give_to(stack), Stack::only);
        stack = self.concurrency.into_iter().map(NonZeroUsize::get).fold(stack, Stack::concurrency);
        stack = self.replace_environment.iter().fold(stack, Stack::replace_environment);
        stack = self.description.iter().fold(stack, Stack::description);
        stack = self.registry.iter().fold(stack, Stack::registry);
        stack = self.kube_version.iter().fold(stack, Stack::kube_version);
        stack = self.run.namespace.iter().fold(stack, Stack::namespace);
        stack = self.run.timeout.into_iter().fold(stack, Stack::timeout);
        let switches: [Switch<_>; 6] = [
            (self.prune, Stack::prune),
            (self.adopt, Stack::adopt),
            (self.delete_data, Stack::delete_data),
            (self.atomic, Stack::atomic),
            (self.preview.is_dry_run() || self.render, Stack::dry_run),
            (self.preview.diff, Stack::diff),
        ];
        self.plan.configure(switch_on(stack, &switches), Stack::make_plan, Stack::follow_plan)
    }
}

pub async fn run(args: Args, connection: &ConnectionArgs) -> anyhow::Result<ExitCode> {
    match args.command {
        Command::List(args) => stack_status::list(args, connection).await?,
        Command::Status(args) => return stack_status::status(args, connection).await,
        Command::Test(args) => stack_steps::test(args, connection).await?,
        Command::Forget(args) => stack_steps::forget(args, connection).await?,
        Command::History(args) => stack_history::history(args, connection).await?,
        Command::Rollback(args) => return stack_history::rollback(args, connection).await,
        Command::Remove(args) => remove(args, connection).await?,
        Command::Approve(args) => controlled::approve(args, connection).await?,
        Command::Suspend(args) => controlled::suspend(args, true, connection).await?,
        Command::Resume(args) => controlled::suspend(args, false, connection).await?,
        Command::Reconcile(args) => controlled::reconcile(args, connection).await?,
        Command::Graph(args) => stack_show::graph(*args).await?,
        Command::Show(args) => stack_show::show(*args, connection).await?,
        Command::Lock(args) => lock::lock(*args).await?,
        Command::Schema => output::print_json(&Stack::schema())?,
    }
    Ok(ExitCode::SUCCESS)
}

async fn remove(args: RemoveArgs, connection: &ConnectionArgs) -> anyhow::Result<()> {
    let deployer = connection.connect().await?;
    if let Some(resource) = controlled::resource_of(&deployer, &args.name, args.run.namespace.as_deref()).await? {
        let hint = "hint: delete the Stack resource with `prune: true` in its spec, or suspend it first";
        anyhow::ensure!(resource.suspended || args.dry_run, "the controller would install this stack again\n{hint}");
    }
    let removal = args.run.namespace.iter().fold(StackRemoval::new(args.name), StackRemoval::namespace);
    let switches: [Switch<_>; 3] = [
        (args.delete_data, StackRemoval::delete_data),
        (args.no_hooks, StackRemoval::no_hooks),
        (args.dry_run, StackRemoval::dry_run),
    ];
    let removal = args.run.timeout.into_iter().fold(switch_on(removal, &switches), StackRemoval::timeout);
    let shown = ShownStack::new(deployer, Progress::new(), args.run.output);
    let shown = shown.with_view(View { is_preview: args.dry_run, ..View::default() });
    shown.run(shown.deployer.remove_stack(removal)).await.map(drop)
}
