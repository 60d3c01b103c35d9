//! The commands for a stack that the controller runs: `approve`, `suspend`, `resume` and `reconcile`.

use std::io::IsTerminal;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use deployer::controller::ControlledStack;
use deployer::{Deployer, ErrorKind};

use crate::cli::connection::ConnectionArgs;
use crate::cli::ensure_args::duration;
use crate::cli::output::{self, BAD};
use crate::cli::plan;

#[derive(clap::Args)]
pub struct NamedArgs {
    /// The name of the Stack resource
    name: String,
    /// Its namespace [default: the context's]
    #[arg(short, long)]
    namespace: Option<String>,
    /// Return without waiting for the controller
    #[arg(long)]
    no_wait: bool,
    /// How long to wait for the controller, as in 90s or 10m
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "10m")]
    timeout: Duration,
}

#[derive(clap::Args)]
pub struct ApproveArgs {
    #[command(flatten)]
    stack: NamedArgs,
    /// Approve the plan without asking
    #[arg(short, long)]
    yes: bool,
    /// Approve without asking, but only if the plan that waits has this ID
    #[arg(long, value_name = "ID")]
    plan: Option<String>,
    /// Show the plan, and approve nothing
    #[arg(long, conflicts_with_all = ["yes", "plan"])]
    dry_run: bool,
    /// Also show what is unchanged, and the bodies of new objects
    #[arg(long)]
    all: bool,
}

impl NamedArgs {
    /// A Stack in another namespace may be somebody else's, so it is only pointed out.
    async fn find(&self, connection: &ConnectionArgs) -> anyhow::Result<(Deployer, ControlledStack)> {
        let deployer = connection.connect().await?;
        let (name, namespace) = (&self.name, self.namespace.as_deref().unwrap_or(deployer.default_namespace()));
        match deployer.controlled_stack(name, self.namespace.as_deref()).await? {
            Some(stack) if stack.namespace == namespace => Ok((deployer, stack)),
            Some(other) => {
                bail!("there is no Stack `{name}` in {namespace}\nhint: use --namespace {}", other.namespace)
            }
            None => bail!(
                "there is no Stack `{name}` in {namespace}\nhint: this command is for a stack that the controller runs"
            ),
        }
    }

    /// Prints what the controller has made of the change, and fails if the Stack has failed.
    async fn follow(&self, deployer: &Deployer, stack: &ControlledStack) -> anyhow::Result<Option<ControlledStack>> {
        if self.no_wait {
            return Ok(None);
        }
        output::note("waiting for the controller");
        let stack = deployer.await_controller(stack, self.timeout).await?;
        let ready = stack.status.condition("Ready").context("the controller has written no conditions")?;
        let has_failed = stack.status.is("Reconciling") || stack.status.is("Stalled");
        ensure!(!has_failed, "the Stack {}/{} is not ready: {}", stack.namespace, stack.name, ready.message);
        output::print(&format!("Stack {}/{}: {}\n", stack.namespace, stack.name, ready.message))?;
        Ok(Some(stack))
    }
}

pub async fn approve(args: ApproveArgs, connection: &ConnectionArgs) -> anyhow::Result<()> {
    let (deployer, stack) = args.stack.find(connection).await?;
    let saved = deployer.pending_plan(&stack).await?;
    let pending = stack.status.plan.as_ref().context("the Stack has no plan")?;
    if let Some(id) = &args.plan {
        ensure!(*id == pending.id, "the plan that awaits approval is {}, not {id}", pending.id);
    }
    output::print_styled(&format!("{}\nplan {} for {}\n", plan::text(&saved, args.all), pending.id, pending.revision))?;
    if args.dry_run {
        return Ok(());
    }
    ensure!(!stack.suspended, "the Stack is suspended\nhint: resume it first");
    if !args.yes && args.plan.is_none() {
        let hint = format!("hint: to approve this plan without being asked, use --plan {}", pending.id);
        ensure!(std::io::stdin().is_terminal(), "there is no terminal to confirm on, so nothing was approved\n{hint}");
        output::note("Type yes to apply this plan:");
        let mut answer = String::new();
        std::io::stdin().read_line(&mut answer)?;
        ensure!(answer.trim() == "yes", "nothing was approved");
    }
    let after = args.stack.follow(&deployer, &deployer.approve_plan(&stack).await?).await?;
    let is_replaced = after.is_some_and(|after| after.status.plan.is_some());
    ensure!(
        !is_replaced,
        "the source or the cluster has changed since the plan was made, and a new plan awaits approval"
    );
    Ok(())
}

pub async fn suspend(args: NamedArgs, suspend: bool, connection: &ConnectionArgs) -> anyhow::Result<()> {
    let (deployer, stack) = args.find(connection).await?;
    args.follow(&deployer, &deployer.suspend_stack(&stack, suspend).await?).await.map(drop)
}

pub async fn reconcile(args: NamedArgs, connection: &ConnectionArgs) -> anyhow::Result<()> {
    let (deployer, stack) = args.find(connection).await?;
    ensure!(!stack.suspended, "the Stack is suspended\nhint: use `deployer stack resume {}`", stack.name);
    args.follow(&deployer, &deployer.request_reconcile(&stack).await?).await.map(drop)
}

/// The Stack resource of this name in this namespace or the context's, if there is one that the user may see.
pub async fn resource_of(
    deployer: &Deployer,
    name: &str,
    namespace: Option<&str>,
) -> anyhow::Result<Option<ControlledStack>> {
    match deployer.controlled_stack(name, Some(namespace.unwrap_or(deployer.default_namespace()))).await {
        Err(error) if error.kind() == ErrorKind::Denied => Ok(None),
        found => Ok(found?),
    }
}

/// The namespace of a stack's status, which its file may put elsewhere than its Stack resource.
pub fn status_namespace(resource: Option<&ControlledStack>, given: Option<&str>) -> anyhow::Result<Option<String>> {
    let Some(resource) = resource else { return Ok(given.map(Into::into)) };
    let Some(namespace) = &resource.status.stack_namespace else { return Ok(Some(resource.namespace.clone())) };
    ensure!(
        !resource.is_remote,
        "the Stack installs into another cluster\nhint: run this command against that cluster, with --namespace {namespace}"
    );
    Ok(Some(namespace.clone()))
}

/// What the controller says about the stack.
pub fn text(stack: &ControlledStack) -> String {
    let status = &stack.status;
    let mut text = format!("Stack resource {}/{}: ", stack.namespace, stack.name);
    text += &match status.condition("Ready") {
        Some(ready) if status.observed_generation == stack.generation => {
            let style = if ready.status == "False" { BAD } else { anstyle::Style::new() };
            format!("{style}{}{style:#}\n  {}\n", ready.reason, ready.message.replace('\n', "\n  "))
        }
        _ => "the controller has not seen its spec yet\n".to_owned(),
    };
    text.extend(status.condition("Contested").map(|fight| format!("  {BAD}{}{BAD:#}\n", fight.message)));
    text.extend(status.revision.iter().map(|revision| format!("revision {revision}\n")));
    text
}

pub fn is_ready(stack: &ControlledStack) -> bool {
    stack.status.observed_generation == stack.generation && stack.status.is("Ready")
}
