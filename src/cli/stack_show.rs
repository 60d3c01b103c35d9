//! `deployer stack show` and `deployer stack graph`, which need no cluster.

use deployer::stack::{ShownStep, Stack};
use serde_json::json;

use super::connection::ConnectionArgs;
use super::output::{self, Format};
use super::progress::Progress;
use super::stack_args::{ReadArgs, SelectorArgs};
use super::switch_on;

#[derive(clap::Args)]
pub struct ShowArgs {
    /// The namespace of steps that set none
    #[arg(short, long)]
    namespace: Option<String>,
    /// Print secret values as they are
    #[arg(long)]
    show_secrets: bool,
    /// The output format; only JSON has the values
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    selectors: SelectorArgs,
    #[command(flatten)]
    stack: ReadArgs,
}

pub async fn show(args: ShowArgs, connection: &ConnectionArgs) -> anyhow::Result<()> {
    let progress = Progress::new();
    let stack = args.namespace.iter().fold(args.stack.read(&progress).await?, Stack::namespace);
    let stack = switch_on(args.selectors.give_to(stack), &[(args.show_secrets, Stack::show_secrets)]);
    let (connection, stack) = connection.for_stack(stack).await?;
    let steps = stack.default_namespace(connection.default_namespace()?).show().await?;
    progress.finish();
    match args.output {
        Format::Json => output::print_json(&json!({"steps": steps})),
        Format::Text => {
            let headings = ["STEP", "RELEASE", "NAMESPACE", "ENABLED", "CHART", "VERSION", "NEEDS"];
            output::print_styled(&output::table(&headings, steps.into_iter().map(row)))
        }
    }
}

fn row(step: ShownStep) -> Vec<String> {
    let enabled = step.enabled.map_or("unknown", |is_on| if is_on { "yes" } else { "no" }).to_owned();
    let needs = Some(step.needs.join(",")).filter(|needs| !needs.is_empty());
    let cells = [Some(step.name), step.release, Some(step.namespace), Some(enabled), step.chart, step.version, needs];
    cells.into_iter().map(|cell| cell.unwrap_or_else(|| "-".into())).collect()
}

pub async fn graph(args: ReadArgs) -> anyhow::Result<()> {
    let progress = Progress::new();
    let stack = args.read(&progress).await?.resolve().await?;
    progress.finish();
    output::print(&stack.to_mermaid()?)
}
