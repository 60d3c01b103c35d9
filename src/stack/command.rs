//! `run` steps: a local command, or an installer's closure.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;

use super::command_output::{Printed, StdoutOutputs};
use super::step::{BoxError, RunContext, from_closure};
use crate::cluster::ConnectOptions;
use crate::error::{Error, ErrorKind, Result};
use crate::watchdog::PrivateFolder;

pub(super) type Closure<T> = Arc<dyn Fn(RunContext) -> BoxFuture<'static, Result<T, BoxError>> + Send + Sync>;

#[derive(Clone)]
pub(super) enum Action<T> {
    Command(Command),
    Closure(Closure<T>),
}

#[derive(Clone)]
pub(super) struct Task {
    pub action: Action<()>,
    pub unless: Option<Action<bool>>,
    pub namespace: Option<String>,
    pub timeout: Option<Duration>,
}

impl Task {
    pub async fn is_needed(&self, step: &str, context: &RunContext) -> Result<bool> {
        match &self.unless {
            None => Ok(true),
            Some(Action::Closure(is_done)) => Ok(!is_done(context.clone()).await.map_err(from_closure)?),
            Some(Action::Command(command)) => {
                match command.run(step, context, self.namespace.as_deref(), &StdoutOutputs::default()).await? {
                    // A check that was killed has not said no.
                    (status, printed) if status.code().is_none() => Err(command.failure(status, &printed)),
                    (status, _) => Ok(!status.success()),
                }
            }
        }
    }

    pub async fn perform(&self, step: &str, context: &RunContext, outputs: &StdoutOutputs) -> Result<Printed> {
        match &self.action {
            Action::Closure(run) => run(context.clone()).await.map(|()| Printed::default()).map_err(from_closure),
            Action::Command(command) => match command.run(step, context, self.namespace.as_deref(), outputs).await? {
                (status, printed) if status.success() => Ok(printed),
                (status, printed) => Err(command.failure(status, &printed)),
            },
        }
    }
}

#[derive(Clone)]
pub(super) struct Command {
    pub program: String,
    pub arguments: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub folder: PathBuf,
}

impl Command {
    async fn run(
        &self,
        step: &str,
        context: &RunContext,
        namespace: Option<&str>,
        outputs: &StdoutOutputs,
    ) -> Result<(ExitStatus, Printed)> {
        let unwritable = |error| Error::io("write a temporary file", &std::env::temp_dir(), &error);
        let mut running = Running { folder: PrivateFolder::new("deployer-run-")?, has_ended: false };
        let (kubeconfig, text) =
            (running.folder.path().join("kubeconfig"), context.deployer().kubeconfig_text(namespace).await?);
        let file = File::options().write(true).create_new(true).mode(0o600).open(&kubeconfig);
        file.and_then(|mut file| file.write_all(text.as_bytes())).map_err(unwritable)?;
        // A file, as a daemon that the command starts would hold a pipe open.
        let output = tempfile::tempfile().map_err(unwritable)?;
        // In one file, the lines of both streams keep their order.
        let stdout = (!outputs.names.is_empty()).then(tempfile::tempfile).transpose().map_err(unwritable)?;

        let cannot_run =
            |error| Error::io("run the program", Path::new(&self.program), &error).with_kind(ErrorKind::Program);
        let program = match self.program.contains('/') {
            true => std::path::absolute(self.folder.join(&self.program)).map_err(cannot_run)?,
            false => self.program.as_str().into(),
        };
        let mut command = tokio::process::Command::new(program);
        // The kubeconfig says it all. These would lead Helm to another cluster than the step's.
        for name in ConnectOptions::HELM_VARIABLES {
            command.env_remove(name);
        }
        let mut child = command
            .args(&self.arguments)
            .current_dir(&self.folder)
            .env("KUBECONFIG", &kubeconfig)
            .envs(&self.env)
            .envs(running.folder.watchdog.mark())
            .stdin(Stdio::null())
            .stdout(stdout.as_ref().unwrap_or(&output).try_clone().map_err(unwritable)?)
            .stderr(output.try_clone().map_err(unwritable)?)
            .process_group(0)
            .spawn()
            .map_err(cannot_run)?;
        child.id().into_iter().for_each(|leader| running.folder.watchdog.watch_group(leader));
        let status = child.wait().await.map_err(cannot_run)?;
        running.has_ended = true;
        let masker = context.deployer().cluster().observer().masker();
        masker.add_credentials_in(&serde_json::json!(self.env));
        Ok((status, Printed::read(&output, stdout.as_ref(), outputs, step, masker)))
    }

    /// Arguments may be secret, so only the program is named.
    fn failure(&self, status: ExitStatus, printed: &Printed) -> Error {
        Error::new(ErrorKind::Program, format!("`{}` ended with {status}", self.program)).with_detail(&printed.end)
    }
}

/// Ends a command, and all that it started, when the run is cancelled or times out.
struct Running {
    /// Holds the kubeconfig. Its watchdog also ends the command if this process is killed.
    folder: PrivateFolder,
    /// A command that has ended by itself may leave a daemon running.
    has_ended: bool,
}

impl Drop for Running {
    fn drop(&mut self) {
        if !self.has_ended {
            self.folder.watchdog.fire();
        }
    }
}
