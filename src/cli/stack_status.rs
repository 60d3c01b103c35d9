//! `deployer stack status` and `deployer stack list`.

use std::fmt::Write;
use std::process::ExitCode;

use deployer::controller::{ControlledStack, StepSummary};
use deployer::stack::{StackHealth, StackStatus, StepHealth, StepRelease, StepStatus};
use deployer::{ErrorKind, StepState};
use jiff::Timestamp;

use super::connection::ConnectionArgs;
use super::ensure_args::CHANGES_FOUND;
use super::inspect::{ListArgs, connect};
use super::output::{self, BAD, Format, HEADING};
use super::stack::controlled;
use super::stack_report::state_name;
use super::{advice, health};

#[derive(clap::Args)]
pub struct StatusArgs {
    /// The stack's name
    name: String,
    /// The namespace of its status [default: the context's, then any]
    #[arg(short, long)]
    namespace: Option<String>,
    /// Exit with 3 unless the last run succeeded, all is ready, and nothing has drifted
    #[arg(long)]
    check: bool,
    /// The output format
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

pub async fn status(args: StatusArgs, connection: &ConnectionArgs) -> anyhow::Result<ExitCode> {
    let is_healthy = match look_up(&args, connection).await {
        Ok(found) => args.print(&found, &found.text()).map(|()| found.is_healthy())?,
        // A cluster that is still being built cannot hold its status yet.
        Err(error) => {
            let status = StackStatus::read_local(&args.name)?.ok_or(error)?;
            args.print(&status, &status_text(&status, &[])).map(|()| false)?
        }
    };
    Ok(if args.check && !is_healthy { CHANGES_FOUND.into() } else { ExitCode::SUCCESS })
}

/// At least one of the two is present.
#[derive(serde::Serialize)]
struct Found {
    /// Absent for a Stack resource that has installed nothing in this cluster.
    #[serde(flatten)]
    health: Option<StackHealth>,
    #[serde(skip_serializing_if = "Option::is_none")]
    controller: Option<ControlledStack>,
}

async fn look_up(args: &StatusArgs, connection: &ConnectionArgs) -> anyhow::Result<Found> {
    let (deployer, name, given) = (connect(connection).await?, &args.name, args.namespace.as_deref());
    let mut controller = controlled::resource_of(&deployer, name, given).await?;
    if controller.as_ref().is_some_and(|resource| resource.is_remote) {
        return Ok(Found { health: None, controller });
    }
    let namespace = controlled::status_namespace(controller.as_ref(), given)?;
    let health = deployer.stack_health(name, namespace.as_deref()).await;
    if controller.is_none() && given.is_none() {
        // The stack was looked for in all namespaces, so its resource is too.
        let namespace = health.as_ref().ok().map(|health| &health.status.namespace);
        let is_its_own = |it: &ControlledStack| {
            namespace.is_none() || !it.is_remote && it.status.stack_namespace.as_ref() == namespace
        };
        controller = deployer.controlled_stack(name, None).await.unwrap_or_default().filter(is_its_own);
    }
    match health {
        Err(error) if error.kind() == ErrorKind::NotFound && controller.is_some() => {
            Ok(Found { health: None, controller })
        }
        health => Ok(Found { health: Some(health?), controller }),
    }
}

impl Found {
    fn is_healthy(&self) -> bool {
        self.health.iter().all(|health| health.healthy) && self.controller.iter().all(controlled::is_ready)
    }

    fn text(&self) -> String {
        let steps = match (&self.health, &self.controller) {
            (Some(health), _) => Some(status_text(&health.status, &health.live)),
            (None, Some(resource)) if !resource.status.steps.is_empty() => {
                let row = |it: &StepSummary| {
                    vec![it.name.clone(), state_name(it.state), it.message.clone().unwrap_or_default()]
                };
                Some(output::table(&["STEP", "STATE", "MESSAGE"], resource.status.steps.iter().map(row)))
            }
            _ => None,
        };
        Vec::from_iter(self.controller.iter().map(controlled::text).chain(steps)).join("\n")
    }
}

impl StatusArgs {
    fn print(&self, value: &impl serde::Serialize, text: &str) -> anyhow::Result<()> {
        if self.output == Format::Json { output::print_json(value) } else { output::print_styled(text) }
    }
}

pub async fn list(args: ListArgs, connection: &ConnectionArgs) -> anyhow::Result<()> {
    let deployer = connect(connection).await?;
    let namespace = args.namespace.as_deref().unwrap_or(deployer.default_namespace());
    let stacks =
        if args.all_namespaces { deployer.list_all_stacks().await? } else { deployer.list_stacks(namespace).await? };
    match args.output {
        Format::Json => output::print_json(&stacks)?,
        Format::Text if stacks.is_empty() && args.all_namespaces => output::note("There are no stacks."),
        Format::Text if stacks.is_empty() => {
            output::note(&format!("There are no stacks in the namespace {namespace}."))
        }
        Format::Text => {
            let headings = ["NAME", "NAMESPACE", "ENVIRONMENT", "STATE", "STEPS", "UPDATED"];
            output::print_styled(&output::table(&headings, stacks.iter().map(stack_row)))?;
        }
    }
    Ok(())
}

fn stack_row(status: &StackStatus) -> Vec<String> {
    let steps = status.steps.iter().filter(|step| step.state != StepState::Orphaned).count();
    vec![
        status.name.clone(),
        status.namespace.clone(),
        or_dash(status.environment.clone()),
        state_name(status.state),
        steps.to_string(),
        output::time(status.ended.as_ref().unwrap_or(&status.started)),
    ]
}

fn status_text(status: &StackStatus, live: &[StepHealth]) -> String {
    let StackStatus { name, namespace, state, .. } = status;
    let live_of =
        |step: &StepStatus| live.iter().find(|it| it.step == step.name && step.release.as_ref() == Some(&it.release));
    let mut text = format!("stack {namespace}/{name}: {}", state_name(*state));
    let in_use = status.steps.iter().filter(|step| !matches!(step.state, StepState::Orphaned | StepState::Disabled));
    let unhealthy = Vec::from_iter(in_use.filter_map(live_of).filter(|it| !it.healthy));
    let _ = match unhealthy.as_slice() {
        _ if *state != StepState::Succeeded => Ok(()),
        [] => Ok(()),
        [only] => write!(text, ", but {BAD}{} is {}{BAD:#}", only.step, verdict(only)),
        several => write!(text, ", but {BAD}{} steps are not healthy{BAD:#}", several.len()),
    };
    text.extend(status.environment.iter().map(|environment| format!("\nenvironment {environment}")));
    let _ = write!(text, "\nstarted {}", output::time(&status.started));
    text.extend(status.ended.iter().map(|ended| format!(", ended {}", output::time(ended))));
    let rows = status.steps.iter().map(|step| step_row(step, live_of(step)));
    let _ = write!(text, "\n\n{}", output::table(&["STEP", "STATE", "LIVE", "TOOK", "RELEASE", "MESSAGE"], rows));

    for StepHealth { step, problem, not_ready, drift, .. } in live.iter().filter(|it| !it.healthy) {
        let _ = writeln!(text, "\n{HEADING}{step}{HEADING:#}");
        let lines = problem.iter().cloned().chain(health::not_ready_lines(not_ready)).chain(health::drift_lines(drift));
        text.extend(lines.map(|line| format!("  {line}\n")));
    }
    text + &cluster_text(status)
}

fn verdict(live: &StepHealth) -> &'static str {
    health::trouble(&live.not_ready, &live.drift).unwrap_or(if live.healthy { "ready" } else { "not healthy" })
}

fn step_row(step: &StepStatus, live: Option<&StepHealth>) -> Vec<String> {
    vec![
        step.name.clone(),
        state_name(step.state),
        live.map_or("-", verdict).to_owned(),
        or_dash(time_taken(step)),
        or_dash(step.release.as_ref().map(release_text)),
        advice::in_note(&step.message),
    ]
}

fn time_taken(step: &StepStatus) -> Option<String> {
    let started: Timestamp = step.started.as_ref()?.parse().ok()?;
    Some(match &step.ended {
        Some(ended) => format!("{:#}", ended.parse::<Timestamp>().ok()?.duration_since(started)),
        None => format!("since {}", started.strftime("%T")),
    })
}

fn release_text(release: &StepRelease) -> String {
    let mut text = format!("{}/{}", release.namespace, release.name);
    text.extend(release.revision.map(|revision| format!(" r{revision}")));
    text.extend(release.source.iter().zip(&release.version).map(|(name, version)| format!(" ({name} {version})")));
    text.extend(release.context.iter().map(|context| format!(" in {context}")));
    text.extend(release.failed_revision.map(|revision| format!(", r{revision} failed")));
    text
}

fn cluster_text(status: &StackStatus) -> String {
    if let Some(build) = &status.build {
        return super::cluster::build_text(build);
    }
    let Some(cluster) = &status.cluster else { return String::new() };
    let counts: Vec<_> = cluster.node_counts.iter().map(|(role, count)| format!("{count} {role}")).collect();
    let nodes = match &cluster.nodes {
        None => "\n".to_owned(),
        Some(nodes) if nodes.is_empty() => ", no nodes\n".to_owned(),
        Some(nodes) => {
            let rows = nodes.iter().map(|it| vec![it.name.clone(), or_dash(it.address.clone()), it.roles.join(",")]);
            format!(", nodes: {}\n{}", counts.join(", "), output::table(&["NODE", "ADDRESS", "ROLES"], rows))
        }
    };
    format!("\nKubernetes {}{nodes}", cluster.kubernetes_version)
}

fn or_dash(text: Option<String>) -> String {
    text.unwrap_or_else(|| "-".to_owned())
}
