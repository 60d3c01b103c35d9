//! `deployer stack history` and `deployer stack rollback`.

use std::process::ExitCode;
use std::time::Duration;

use deployer::stack::{RecordedRun, RecordedStep, StackRollback};
use deployer::{Deployer, StepState};

use super::connection::ConnectionArgs;
use super::ensure_args::{PreviewArgs, duration};
use super::output::{self, Format};
use super::progress::Progress;
use super::stack::controlled;
use super::stack_report::{ShownStack, state_name};
use super::{Switch, switch_on};

#[derive(clap::Args)]
pub struct HistoryArgs {
    /// The stack's name
    name: String,
    /// The namespace of its status [default: the context's, then any]
    #[arg(short, long)]
    namespace: Option<String>,
    /// The output format
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

#[derive(clap::Args)]
pub struct RollbackArgs {
    /// The stack's name
    name: String,
    /// The run to go back to [default: the last earlier one that succeeded]
    run: Option<u32>,
    /// The namespace of the stack's status
    #[arg(short, long)]
    namespace: Option<String>,
    /// Leave this step as it is (repeatable)
    #[arg(long, value_name = "STEP", value_delimiter = ',')]
    skip: Vec<String>,
    /// Delete and recreate an object if one of its immutable fields changes
    #[arg(long)]
    recreate: bool,
    /// Also delete objects that hold data, such as PersistentVolumeClaims, their owners, CRDs and Namespaces
    #[arg(long)]
    delete_data: bool,
    /// Run no hooks
    #[arg(long)]
    no_hooks: bool,
    /// The time allowed for each step, as in 90s or 10m [default: what the step had]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    timeout: Option<Duration>,
    /// The output format
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    preview: PreviewArgs,
}

pub async fn history(args: HistoryArgs, connection: &ConnectionArgs) -> anyhow::Result<()> {
    let deployer = connection.connect().await?;
    let namespace = status_namespace(&deployer, &args.name, args.namespace.as_deref()).await?;
    let runs = deployer.stack_history(&args.name, namespace.as_deref()).await?;
    match args.output {
        Format::Json => output::print_json(&runs),
        Format::Text => {
            output::print_styled(&output::table(&["RUN", "STARTED", "STATE", "CHANGES"], runs.iter().map(run_row)))
        }
    }
}

async fn status_namespace(deployer: &Deployer, name: &str, given: Option<&str>) -> anyhow::Result<Option<String>> {
    controlled::status_namespace(controlled::resource_of(deployer, name, given).await?.as_ref(), given)
}

fn run_row(run: &RecordedRun) -> Vec<String> {
    let change = |step: &RecordedStep| match step.release.as_ref().and_then(|release| release.revision) {
        _ if step.state == StepState::Failed => match step.release.as_ref().and_then(|it| it.failed_revision) {
            Some(revision) => Some(format!("{} r{revision} failed", step.name)),
            None => Some(format!("{} failed", step.name)),
        },
        _ if !step.changed => None,
        Some(revision) => Some(format!("{} r{revision}", step.name)),
        None => Some(step.name.clone()),
    };
    let rollback = run.rollback_to.map(|target| match target {
        0 => "rollback of the first install".to_owned(),
        _ => format!("rollback to {target}"),
    });
    let removed = run.removed.iter().map(|name| format!("{name} removed"));
    let changes = Vec::from_iter(rollback.into_iter().chain(run.steps.iter().filter_map(change)).chain(removed));
    vec![run.number.to_string(), output::time(&run.started), state_name(run.state), changes.join(", ")]
}

pub async fn rollback(args: RollbackArgs, connection: &ConnectionArgs) -> anyhow::Result<ExitCode> {
    let deployer = connection.connect().await?;
    let namespace = status_namespace(&deployer, &args.name, args.namespace.as_deref()).await?;
    let mut rollback = namespace.iter().fold(StackRollback::new(args.name), StackRollback::namespace);
    rollback = args.run.into_iter().fold(rollback, StackRollback::to_run);
    rollback = args.skip.iter().fold(rollback, StackRollback::skip);
    rollback = args.timeout.into_iter().fold(rollback, StackRollback::timeout);
    let switches: [Switch<_>; 5] = [
        (args.recreate, StackRollback::recreate),
        (args.delete_data, StackRollback::delete_data),
        (args.no_hooks, StackRollback::no_hooks),
        (args.preview.is_dry_run(), StackRollback::dry_run),
        (args.preview.diff, StackRollback::diff),
    ];
    let shown = ShownStack::new(deployer, Progress::new(), args.output);
    let shown = shown.with_view(args.preview.view(None));
    let report = shown.run(shown.deployer.rollback_stack(switch_on(rollback, &switches))).await?;
    Ok(args.preview.exit_code(report.changed()))
}
