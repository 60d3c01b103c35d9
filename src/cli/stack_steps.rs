//! `deployer stack test` and `deployer stack forget`.

use std::time::Duration;

use deployer::stack::{StackTest, StepReport};
use serde_json::json;

use super::connection::ConnectionArgs;
use super::ensure_args::duration;
use super::output::{self, Format};
use super::progress::Progress;
use super::stack_report::{ShownStack, print_outcome, step_table};

#[derive(clap::Args)]
pub struct TestArgs {
    /// The stack's name
    name: String,
    /// The namespace of the stack's status
    #[arg(short, long)]
    namespace: Option<String>,
    /// Test this step and no others (repeatable)
    #[arg(long, value_name = "STEP", value_delimiter = ',')]
    only: Vec<String>,
    /// The time allowed for each step, as in 90s or 10m [default: 5m]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    timeout: Option<Duration>,
    /// The output format
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

#[derive(clap::Args)]
pub struct ForgetArgs {
    /// The stack's name
    name: String,
    /// The step whose release is to be let go
    step: String,
    /// The namespace of the stack's status
    #[arg(short, long)]
    namespace: Option<String>,
    /// The output format
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

pub async fn test(args: TestArgs, connection: &ConnectionArgs) -> anyhow::Result<()> {
    let mut test = args.namespace.iter().fold(StackTest::new(args.name), StackTest::namespace);
    test = args.only.iter().fold(test, StackTest::only);
    test = args.timeout.into_iter().fold(test, StackTest::timeout);
    let shown = ShownStack::new(connection.connect().await?, Progress::new(), args.output);
    match (shown.outcome(shown.deployer.test_stack(test)).await?, args.output) {
        (Ok(report), Format::Text) => {
            let total = match report.steps.iter().filter_map(StepReport::report).map(|it| it.hooks.len()).sum() {
                0_usize => "it has no tests".to_owned(),
                passed => format!("{passed} passed"),
            };
            output::print_styled(&format!("{}stack {}: {total}\n", step_table(&report), report.name))
        }
        (outcome, format) => print_outcome(outcome, format).map(drop),
    }
}

pub async fn forget(args: ForgetArgs, connection: &ConnectionArgs) -> anyhow::Result<()> {
    let ForgetArgs { name, step, namespace, output: format } = args;
    let shown = ShownStack::new(connection.connect().await?, Progress::new(), format);
    let releases = shown.outcome(shown.deployer.forget_step(&name, namespace.as_deref(), &step)).await??;
    if format == Format::Json {
        return output::print_json(&json!({"name": name, "step": step, "releases": releases}));
    }
    releases.iter().try_for_each(|release| {
        let release = format!("{}/{}", release.namespace, release.name);
        output::print(&format!("release {release} stays installed, and is no longer part of the stack {name}\n"))
    })
}
