//! `deployer stack lock`.

use deployer::stack::{LockChange, LockUpdate};

use crate::cli::output::{self, Format};
use crate::cli::progress::Progress;
use crate::cli::source_args::FetchArgs;
use crate::cli::stack_args::{InputArgs, check_login, read_stack};

#[derive(clap::Args)]
pub struct LockArgs {
    /// The stack's file, or a helmfile
    #[arg(short = 'f', long = "filename", value_name = "FILE", default_value = "stack.yaml")]
    file: String,
    /// Move the pins of these steps, or of all, to the newest that the stack allows
    #[arg(long, value_name = "STEP", num_args = 0.., value_delimiter = ',')]
    update: Option<Vec<String>>,
    /// The output format
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    inputs: InputArgs,
    #[command(flatten)]
    fetch: FetchArgs,
}

pub async fn lock(args: LockArgs) -> anyhow::Result<()> {
    check_login(&args.file, &args.fetch)?;
    let progress = Progress::new();
    let stack = args.inputs.give_to(read_stack(&args.file, args.fetch.options()?, &progress).await?);
    let update = match args.update {
        None => LockUpdate::None,
        Some(steps) if steps.is_empty() => LockUpdate::All,
        Some(steps) => LockUpdate::Steps(steps),
    };
    let report = stack.lock(update).await;
    progress.finish();
    let report = report?;
    let path = report.path.display();
    match (args.output, report.changes.len()) {
        (Format::Json, _) => output::print_json(&report),
        (Format::Text, 0) => output::print(&format!("{path}: no pin changed\n")),
        (Format::Text, count) => {
            let table = output::table(&["ENVIRONMENT", "SOURCE", "OLD", "NEW"], report.changes.iter().map(row));
            output::print_styled(&format!(
                "{table}{path}: {count} {} changed\n",
                if count == 1 { "pin" } else { "pins" }
            ))
        }
    }
}

fn row(change: &LockChange) -> Vec<String> {
    let cells = [change.environment.as_ref(), Some(&change.source), change.old.as_ref(), change.new.as_ref()];
    cells.into_iter().map(|cell| cell.map_or("-", String::as_str).to_owned()).collect()
}
