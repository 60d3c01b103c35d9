//! `deployer sandbox`.

mod run;

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{ExitCode, Stdio};

use anyhow::Context;
use deployer::sandbox::{self, Builder, Sandbox};

use super::output::{self, note};
use super::signals::Signals;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Start a sandbox in the background, and print the path of its kubeconfig
    #[command(after_help = "Example:\n  export KUBECONFIG=$(deployer sandbox up --simulate-workloads)")]
    Up {
        #[command(flatten)]
        place: Place,
        #[command(flatten)]
        options: Options,
    },
    /// Stop the sandbox that `up` started, and delete its data
    #[command(after_help = "Example:\n  deployer sandbox down")]
    Down(Place),
    /// Run a command with KUBECONFIG set to a new sandbox, which ends with the command
    #[command(after_help = "Example:\n  deployer sandbox run --simulate-workloads -- ./install.sh")]
    Run(run::Args),
    /// What `up` leaves running: the process that owns the servers
    #[command(hide = true)]
    Serve {
        #[command(flatten)]
        place: Place,
        #[command(flatten)]
        options: Options,
    },
}

#[derive(clap::Args)]
struct Place {
    /// The folder for the kubeconfig and the logs [default: ~/.local/state/deployer/sandbox]
    #[arg(long)]
    dir: Option<PathBuf>,
}

impl Place {
    fn dir(self) -> anyhow::Result<PathBuf> {
        let state = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|dir| dir.is_absolute());
        let state = state.or_else(|| Some(std::env::home_dir()?.join(".local/state")));
        self.dir.or_else(|| Some(state?.join("deployer/sandbox"))).context("there is no home folder; pass --dir")
    }
}

#[derive(clap::Args)]
struct Options {
    /// Write the status that a healthy cluster would: workloads ready, and Jobs complete
    #[arg(long)]
    simulate_workloads: bool,
}

impl Options {
    fn builder(&self) -> Builder {
        Sandbox::builder().simulate_workloads(self.simulate_workloads)
    }
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    match args.command {
        Command::Up { place, options } => up(&place.dir()?, &options).await,
        Command::Down(place) => down(&place.dir()?).await,
        Command::Run(args) => run::run(args).await,
        Command::Serve { place, options } => serve(&place.dir()?, &options).await,
    }
}

async fn up(dir: &Path, options: &Options) -> anyhow::Result<ExitCode> {
    if let Some(kubeconfig) = sandbox::find(dir).await? {
        note("The sandbox is up already, with the options that it was started with.");
        output::print(&format!("{}\n", kubeconfig.display()))?;
        return Ok(ExitCode::SUCCESS);
    }
    // The owner gets none of our own output: a caller that reads it to the end would wait for as long as it runs.
    let (mut report, owner_stderr) = std::io::pipe()?;
    let owner = std::process::Command::new(std::env::current_exe().context("cannot find this program's file")?)
        .args(["sandbox", "serve", "--dir"])
        .arg(std::path::absolute(dir).context("--dir is not a usable path")?)
        .args(options.simulate_workloads.then_some("--simulate-workloads"))
        .stdin(Stdio::null())
        .stdout(owner_stderr.try_clone()?)
        .stderr(owner_stderr)
        .spawn();
    drop(owner.context("cannot start the sandbox's background process")?);

    // Either the mark of success, or the start of an error message after which the owner ends.
    let mut said = Vec::new();
    (&mut report).take(1).read_to_end(&mut said)?;
    if said != [READY] {
        report.read_to_end(&mut said)?;
        let said = String::from_utf8_lossy(&said);
        anyhow::ensure!(!said.is_empty(), "the sandbox's background process ended before it was ready");
        anyhow::bail!("{}", said.trim_start_matches("error: ").trim_end());
    }
    let kubeconfig = sandbox::find(dir).await?.context("the sandbox was stopped as soon as it was ready")?;
    note("The sandbox is up. Set KUBECONFIG to this file, and end it with `deployer sandbox down`:");
    output::print(&format!("{}\n", kubeconfig.display()))?;
    Ok(ExitCode::SUCCESS)
}

/// What `serve` writes to `up` once the sandbox is ready.
const READY: u8 = 0;

async fn serve(dir: &Path, options: &Options) -> anyhow::Result<ExitCode> {
    // Closing the terminal must not end it.
    rustix::process::setsid().context("cannot detach from the terminal")?;
    let mut signals = Signals::listen()?;
    let sandbox = tokio::select! {
        started = options.builder().dir(dir).start() => started?,
        _ = signals.next() => return Ok(ExitCode::FAILURE),
    };
    // This fails if `up` was interrupted, and then nobody wants the sandbox.
    std::io::stdout().write_all(&[READY]).and_then(|()| std::io::stdout().flush())?;
    tokio::select! {
        stopped = sandbox.stop_requested() => stopped?,
        _ = signals.next() => {}
    }
    Ok(ExitCode::SUCCESS)
}

async fn down(dir: &Path) -> anyhow::Result<ExitCode> {
    note(&match sandbox::stop(dir).await? {
        true => format!("The sandbox is down. Its logs are in {}.", dir.display()),
        false => format!("No sandbox is up in {}.", dir.display()),
    });
    Ok(ExitCode::SUCCESS)
}
