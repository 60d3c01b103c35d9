//! `--plan-out`, `--plan` and `deployer plan show`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use deployer::SavedPlan;

use super::output::{self, HEADING};
use super::report::change_lines;

#[derive(clap::Args)]
pub struct PlanArgs {
    /// A diff that also saves the plan to this file, for review and for --plan
    #[arg(long, value_name = "FILE", help_heading = "Preview", conflicts_with = "plan")]
    plan_out: Option<PathBuf>,
    /// Apply this saved plan, and refuse if the run would do anything else
    #[arg(long, value_name = "FILE", help_heading = "Preview")]
    plan: Option<PathBuf>,
}

impl PlanArgs {
    pub fn is_dry_run(&self) -> bool {
        self.plan_out.is_some()
    }

    /// Calls the builder's method for whichever flag is given.
    pub fn configure<T>(&self, builder: T, make: fn(T) -> T, follow: fn(T, SavedPlan) -> T) -> anyhow::Result<T> {
        Ok(match &self.plan {
            Some(path) => follow(builder, SavedPlan::from_file(path)?),
            None if self.is_dry_run() => make(builder),
            None => builder,
        })
    }

    pub fn save(&self, plan: Option<&SavedPlan>) -> anyhow::Result<()> {
        let Some(path) = &self.plan_out else { return Ok(()) };
        let text = plan.context("the run made no plan")?.to_json();
        std::fs::write(path, text).with_context(|| format!("cannot write the plan to {}", path.display()))
    }
}

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print a plan that --plan-out has saved
    #[command(after_help = "Example:\n  deployer plan show plan.json -o markdown")]
    Show {
        /// The plan's file
        file: PathBuf,
        /// The output format
        #[arg(short, long, value_enum, default_value_t)]
        output: PlanFormat,
        /// Also show what is unchanged, and the bodies of new objects
        #[arg(long)]
        all: bool,
    },
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum PlanFormat {
    #[default]
    Text,
    Json,
    Markdown,
}

pub fn run(Args { command: Command::Show { file, output, all } }: Args) -> anyhow::Result<ExitCode> {
    let plan = SavedPlan::from_file(file)?;
    match output {
        PlanFormat::Text => output::print_styled(&text(&plan, all))?,
        PlanFormat::Json => output::print(&plan.to_json())?,
        PlanFormat::Markdown => output::print(&plan.to_markdown(all))?,
    }
    Ok(ExitCode::SUCCESS)
}

/// The summary, and then each step's changes.
pub fn text(plan: &SavedPlan, all: bool) -> String {
    let mut text = String::new();
    for (heading, lines) in plan.summary() {
        text += &format!("{HEADING}{heading}:{HEADING:#}\n");
        text.extend(lines.iter().map(|line| format!("  {line}\n")));
    }
    text.push('\n');
    for step in &plan.steps {
        text.extend(step.changes(all).iter().map(|change| change_lines(step.name.as_deref(), change)));
    }
    text
}
