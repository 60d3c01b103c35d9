//! Turns a stack's file into its flat list of steps, for one environment and one set of variables.
//!
//! Nothing after this knows of `environments`, `include`, `defaults` or `forEach`.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::environment::Environment;
use super::expression::{Scope, Variables};
use super::file::{self, Included, StepList};
use super::helmfile::Reading;
use super::input::{Input, Inputs, Reference};
use super::load::named_at;
use super::vars::{Given, Vars};
use super::{Stack, Step};
use crate::error::{Error, Result};
use crate::fetch::blocking;
use crate::spec::StepSpec;

/// What a reader has found out about a stack, besides its steps.
#[derive(Default)]
pub(super) struct Resolved {
    pub environment: Environment,
    /// The kubeconfig context of the stack. A command that needs no cluster may do without the variables in it.
    pub context: Option<Result<String>>,
    /// With those that the included files declare, and with all that was given for them.
    pub vars: Vars,
    pub values: Variables,
    /// Whether placeholders stand in for the variables of a file that there is no key for.
    pub has_placeholders: bool,
    #[cfg_attr(not(feature = "bundle"), expect(dead_code))]
    pub sources: Sources,
    pub helmfile: Option<Reading>,
}

/// What had to be read to find a stack's steps and variables. A bundle has to hold it too.
#[derive(Default)]
pub(super) struct Sources {
    pub files: Inputs,
    /// The files that each pattern in `include` has matched.
    pub matches: BTreeMap<String, Vec<String>>,
}

impl Sources {
    /// The text of the file `name`, decrypted if need be. What is kept for a bundle is the file as it is stored.
    pub async fn read(&mut self, stack: &Stack, name: &str) -> Result<Vec<u8>> {
        let (reference, options) = (Reference::File(name.to_owned()), stack.fetch_options_for(&StepSpec::default())?);
        let Input::File(bytes) = Box::pin(stack.fetch(&reference, options, &stack.observer)).await? else {
            return Err(Error::input("it is not a file"));
        };
        let text = stack.decryptor.file_text(&bytes, &stack.base.label(name))?.into_owned();
        self.files.insert(reference, Input::File(bytes));
        Ok(text.into())
    }
}

impl Stack {
    /// Reads the environment and the included files, and works out the variables and the list of steps.
    ///
    /// Every run calls this by itself. You need it only before [`context_name`](Self::context_name) and
    /// [`to_mermaid`](Self::to_mermaid), after you have set the environment and the variables. Reading a helmfile runs
    /// its `exec` calls and its `prepare` hooks, unless the stack is a [dry run](Self::dry_run).
    pub async fn resolve(self) -> Result<Self> {
        if let Some(helmfile) = self.helmfile.clone() {
            return Box::pin(self.resolve_helmfile(helmfile)).await;
        }
        self.refuse_state_values()?;
        if self.resolved.is_some() {
            return Ok(self);
        }
        let stack = self.with_new_decryptor();
        let masker = stack.masker().clone();
        stack.read_sources().await.map_err(|error| masker.mask_error(error))
    }

    async fn read_sources(self) -> Result<Self> {
        let (environment, mut sources) = (self.choose_environment()?, Sources::default());
        let included = match &self.file {
            Some(root) => Included::by(&self, root, environment.name.as_deref(), &mut sources).await?,
            None => Included::default(),
        };
        let mut given = Vec::new();
        for path in &environment.spec.var_files {
            let bytes = sources.read(&self, &path.value).await.map_err(|error| named_at(error, &path.node.at))?;
            given.push(Given::Content(self.base.label(&path.value), bytes));
        }
        given.extend(environment.spec.vars.iter().map(|vars| Given::Map(vars.node.clone())));
        let mut vars = self.vars.extended(&included.vars, given)?;
        included
            .files
            .iter()
            .map(|(file, _)| file)
            .chain(&self.file)
            .try_for_each(|file| vars.add_secret_names(file))?;
        let decryptor = self.decryptor.clone();
        let (values, vars) = blocking(move || Ok((vars.resolve(&decryptor)?.into(), vars))).await?;
        self.assemble(Resolved { environment, vars, values, sources, ..Resolved::default() }, &included)
    }

    /// As [`resolve`](Self::resolve), for a stack that needs no other file for that.
    pub(super) fn resolve_alone(self) -> Result<Self> {
        if self.resolved.is_some() {
            return Ok(self);
        } else if self.is_helmfile() {
            return Err(Error::input("a helmfile has to be resolved first"));
        } else if self.file.iter().any(|root| root.field("include").or(root.field("environments")).is_some()) {
            return Err(Error::input("a stack with `include` or `environments` has to be resolved first"));
        }
        let stack = self.with_new_decryptor();
        let (environment, vars) = (stack.choose_environment()?, stack.vars.clone());
        let values = vars.resolve(&stack.decryptor)?.into();
        stack.assemble(Resolved { environment, vars, values, ..Resolved::default() }, &Included::default())
    }

    fn assemble(self, mut resolved: Resolved, included: &Included) -> Result<Self> {
        resolved.has_placeholders = !self.decryptor.locked_files().is_empty();
        let Some(root) = &self.file else { return Ok(self.with_resolved(resolved, Vec::new())) };
        let scope = self.scope_with(&resolved);
        file::check_stack_expressions(root, &resolved.vars)?;
        let own_context = resolved.environment.spec.context.as_ref().map(|context| Ok(context.value.clone()));
        resolved.context = own_context.or_else(|| {
            let spec = file::stack_keys(root, &scope, &["context"]);
            spec.map(|spec| spec.context.filter(|name| !name.is_empty())).transpose()
        });
        if let Some(cluster) = self.own_cluster().filter(|_| resolved.context.is_some()) {
            return Err(Error::input("a stack that builds its own cluster takes no `context`").at(cluster.at.clone()));
        }

        let mut list = StepList::new(root, &resolved.vars, &scope);
        for (file, folder) in &included.files {
            list.add_file(file, folder)?;
        }
        list.add_file(root, "")?;
        let steps = list.finish()?;
        Ok(self.with_resolved(resolved, steps))
    }

    /// Takes what a reader has found. Its `steps` come before those that were added in Rust.
    pub(super) fn with_resolved(mut self, resolved: Resolved, mut steps: Vec<Step>) -> Self {
        steps.extend(self.steps.into_iter().filter(|step| step.declaration().is_none()));
        self.steps = steps;
        self.resolved = Some(Arc::new(resolved));
        self
    }

    pub(super) fn resolved(&self) -> Result<&Resolved> {
        self.resolved.as_deref().ok_or_else(|| Error::input("the stack has to be resolved first"))
    }

    /// The variables, and no outputs.
    pub(super) fn scope(&self) -> Result<Scope> {
        self.resolved().map(|resolved| self.scope_with(resolved))
    }

    fn scope_with(&self, resolved: &Resolved) -> Scope {
        Scope {
            vars: resolved.values.clone(),
            environment: resolved.environment.name.clone(),
            tolerates_unset: self.options.tolerates_unset,
            masker: self.masker().clone(),
            ..Scope::default()
        }
    }

    /// The kubeconfig context that a [resolved](Self::resolve) stack is meant for, if it names one.
    pub fn context_name(&self) -> Result<Option<String>> {
        // A Stack resource says where its stack goes, as `--context` does.
        if self.options.controlled.is_some() {
            return Ok(None);
        }
        self.options.kube_context.clone().map(Ok).or(self.resolved()?.context.clone()).transpose()
    }
}
