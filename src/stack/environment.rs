//! Chooses one of a stack's environments, and refuses to install it into the cluster of another environment.

use super::ensure::StackRun;
use super::step::check_name;
use super::{Stack, StackError, StackStatus, StepKind};
use crate::deployer::Deployer;
use crate::error::{Error, ErrorKind, Result};
use crate::event::Observer;
use crate::spec::{EnvironmentSpec, read};
use crate::yaml::node::{Node, suggest};

/// The environment that is used if none is chosen. A stack with no environments counts as being in it.
pub(super) const DEFAULT: &str = "default";

#[derive(Default)]
pub(super) struct Environment {
    /// Absent for a stack that has no environments.
    pub name: Option<String>,
    pub spec: EnvironmentSpec,
}

pub(super) fn check(environments: &Node) -> Result<()> {
    for (name, node) in environments.expect_map("`environments`")? {
        check_name("stack's environment", name).map_err(|error| error.at(node.at.clone()))?;
        read_spec(name, node)?;
    }
    Ok(())
}

fn read_spec(name: &str, node: &Node) -> Result<EnvironmentSpec> {
    if node.is_null() {
        return Ok(EnvironmentSpec::default());
    }
    let spec: EnvironmentSpec = read(node, &format!("the environment `{name}`"))?;
    // An empty name would stand for whichever cluster or namespace is at hand.
    match spec.context.iter().chain(&spec.namespace).find(|name| name.value.is_empty()) {
        Some(empty) => Err(Error::input("this name is empty").at(empty.node.at.clone())),
        None => Ok(spec),
    }
}

impl Stack {
    pub(super) fn choose_environment(&self) -> Result<Environment> {
        let wanted = self.options.environment.as_deref();
        let Some(root) = &self.file else {
            return Ok(Environment { name: wanted.map(Into::into), ..Environment::default() });
        };
        let declared = root.field("environments").map_or(Ok(&[][..]), |all| all.expect_map("`environments`"))?;
        let names = || declared.iter().map(|(name, _)| name.as_str());
        match (declared.iter().find(|(name, _)| name == wanted.unwrap_or(DEFAULT)), wanted) {
            (Some((name, node)), _) => Ok(Environment { name: Some(name.clone()), spec: read_spec(name, node)? }),
            (None, None | Some(DEFAULT)) if declared.is_empty() => Ok(Environment::default()),
            (None, Some(wanted)) => {
                Err(Error::input(format!("the stack has no environment `{wanted}`"))
                    .with_hint(suggest(wanted, names())))
            }
            (None, None) => {
                let names = Vec::from_iter(names()).join(", ");
                Err(Error::input(format!("the stack has environments, and none is chosen: {names}"))
                    .with_hint("choose one with `environment NAME`")
                    .naming(&["environment"]))
            }
        }
    }

    pub(super) fn environment_name(&self) -> Option<&str> {
        self.resolved.as_ref()?.environment.name.as_deref()
    }

    /// Fails if `stored` is the status of another environment.
    pub(super) fn check_environment(&self, stored: &StackStatus) -> Result<()> {
        let ours = self.environment_name().unwrap_or(DEFAULT);
        let is_other = |theirs: &&String| *theirs != ours && self.options.replaces.as_ref() != Some(*theirs);
        let Some(theirs) = stored.environment.as_ref().filter(is_other) else { return Ok(()) };
        let this_run = self.environment_name().map_or("has none".into(), |name| format!("is for `{name}`"));
        let StackStatus { name, namespace, .. } = stored;
        let message = format!(
            "the stack {namespace}/{name} in this cluster is the environment `{theirs}`, and this run {this_run}"
        );
        Err(Error::new(ErrorKind::Conflict, message)
            .with_hint(format!(
                "check the context and the namespace; if this place is to change its environment, use \
                 `replace_environment {theirs}`"
            ))
            .naming(&["replace_environment"]))
    }

    /// Whether `stored` may be any environment, and nothing says that it is this run's.
    pub(super) fn is_environment_in_doubt(&self, stored: &StackStatus) -> bool {
        let own_context = self.resolved.as_ref().and_then(|it| it.environment.spec.context.as_ref());
        let is_in_own_context =
            own_context.is_some_and(|own| self.options.kube_context.as_ref().is_none_or(|given| *given == own.value));
        stored.environment.is_none()
            && stored.steps.iter().any(|step| step.release.is_some())
            && self.environment_name().is_some_and(|name| name != DEFAULT)
            && self.options.replaces.as_deref() != Some(DEFAULT)
            && !(is_in_own_context && self.options.namespace.is_none())
    }
}

impl Deployer {
    /// This deployer, or if the stack names another context, one for that.
    pub(super) async fn for_stack(&self, stack: &Stack) -> Result<Self> {
        match stack.context_name()? {
            Some(context) if !self.is_in_context(&context) => self.in_context(&context).await,
            _ => Ok(self.clone()),
        }
    }

    /// For a stack that was installed with no environment, accepts this run's environment if the run would change
    /// nothing.
    pub(super) async fn settle_environment(&self, run: &StackRun) -> Result<(), StackError> {
        let stack = &run.loaded.stack;
        let Some(name) = stack.environment_name().filter(|_| run.is_environment_in_doubt) else { return Ok(()) };
        if stack.options.dry_run {
            run.observer.warn(format!(
                "the stack in this cluster was installed with no environment; make sure that it is `{name}`"
            ));
            return Ok(());
        }
        let mut whole = stack.clone().with_every_step().dry_run();
        whole.options.follows = None;
        let preview = Box::pin(self.with_observer(Observer::default()).ensure_stack(whole)).await?;
        let Some(changed) = preview.steps.iter().find(|step| step.changed && step.kind != StepKind::Run) else {
            return Ok(());
        };
        let message = format!(
            "the stack in this cluster was installed with no environment, and `{name}` would change its step `{}`",
            changed.name
        );
        Err(Error::new(ErrorKind::Conflict, message)
            .with_hint(format!(
                "look at the changes with `diff`; if this is {name}, use `replace_environment {DEFAULT}` once"
            ))
            .naming(&["diff", "replace_environment"])
            .into())
    }
}
