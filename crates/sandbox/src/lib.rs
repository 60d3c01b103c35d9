//! A throwaway Kubernetes control plane for tests: a real etcd, API server and controller manager on loopback.
//!
//! It needs neither Docker nor root, only the programs `etcd`, `kube-apiserver` and `kube-controller-manager`, in
//! the folder that `KUBEBUILDER_ASSETS` names or on `PATH`. The servers end when the [`Sandbox`] is dropped, and
//! also when its process ends in any other way.
//!
//! ```no_run
//! # mod deployer { pub use {deployer_core::error::Result, deployer_sandbox as sandbox}; }
//! use deployer::sandbox::Sandbox;
//!
//! # async fn example() -> deployer::Result<()> {
//! let sandbox = Sandbox::builder().simulate_workloads(true).start().await?;
//! let client = sandbox.admin().client()?;
//! // Run the installer with `client`, twice. Then, to see what it sent:
//! for request in sandbox.requests().await?.iter().filter(|request| request.is_write()) {
//!     println!("{request}");
//! }
//! # Ok(())
//! # }
//! ```

#![cfg_attr(not(test), warn(unused_crate_dependencies))]
#![deny(missing_docs)]

mod audit;
mod egress;
mod folder;
mod pki;
mod process;
mod servers;
mod simulator;
mod user;
mod workloads;

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::sync::oneshot;

pub use self::audit::Request;
pub use self::user::User;
pub use self::workloads::SIMULATE_ANNOTATION;

use self::audit::AuditLog;
use self::folder::Folder;
use self::pki::Authority;
use self::servers::{Programs, Servers};
use self::user::{ADMINS, Endpoint};
use deployer_core::error::{Error, ErrorKind, Result};

/// How often a change is looked for where nothing announces it.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

deployer_core::declare! {
    /// The settings of a [`Sandbox`] that has not started yet.
    #[derive(Clone, Debug)]
    #[must_use]
    pub struct Builder for (Builder) {
        /// Puts the kubeconfig and the logs in `dir`, where the logs stay afterwards.
        ///
        /// The folder must be missing, empty, or left by an earlier sandbox. The default is a temporary one.
        dir: Option<PathBuf> => dir(dir: impl Into<PathBuf>) = Some(dir.into()),
        /// Looks for the servers in `dir` alone, instead of in `KUBEBUILDER_ASSETS` and on `PATH`.
        programs: Option<PathBuf> => programs(dir: impl Into<PathBuf>) = Some(dir.into()),
        /// Writes the status that a healthy cluster would give each workload, or the status that
        /// [`SIMULATE_ANNOTATION`] asks for.
        ///
        /// The sandbox has no nodes, so without this no workload ever gets ready.
        simulate_workloads: bool => simulate_workloads(simulate: bool) = simulate,
        /// How long each server may take to get ready. The default is two minutes.
        timeout: Duration => timeout(timeout: Duration) = timeout,
    }
}

impl Builder {
    /// Starts the servers, and returns when they are ready.
    pub async fn start(self) -> Result<Sandbox> {
        let programs = Programs::find(self.programs.as_deref())?;
        let folder = Folder::open(self.dir.as_deref()).await?;
        let authority = Authority::new()?;
        let servers = Servers::prepare(programs, &folder, &authority, self.timeout)?;
        let endpoint = servers.endpoint().clone();
        let admin = endpoint.token_user("admin", servers.admin_token());

        let simulator = self.simulate_workloads.then(|| servers.own_user().clone());
        let background = start_background(&folder, simulator)?;
        servers.start().await?;
        // Written last, so that its presence tells other processes that the sandbox is ready.
        folder::write_private(&folder.kubeconfig(), &admin.kubeconfig())?;

        let audit = AuditLog::new(folder.audit_log());
        let kubeconfig = folder.kubeconfig();
        Ok(Sandbox { servers, _background: background, folder, authority, endpoint, admin, audit, kubeconfig })
    }
}

/// A running control plane. Dropping it ends the servers and deletes their data.
///
/// It is tied to no async runtime, so tests that each have their own can share one from a `static`.
pub struct Sandbox {
    // Fields drop in this order: the servers must be gone before their folder is.
    servers: Servers,
    _background: oneshot::Sender<()>,
    folder: Folder,
    authority: Authority,
    endpoint: Endpoint,
    admin: User,
    audit: AuditLog,
    kubeconfig: PathBuf,
}

impl Sandbox {
    /// Starts a sandbox with the default settings.
    pub async fn start() -> Result<Self> {
        Self::builder().start().await
    }

    /// The default settings, to be changed.
    pub fn builder() -> Builder {
        Builder { dir: None, programs: None, simulate_workloads: false, timeout: Duration::from_secs(120) }
    }

    /// The API server's address, such as `https://127.0.0.1:40123`.
    pub fn url(&self) -> &str {
        self.endpoint.url()
    }

    /// The folder that holds the kubeconfig, `audit.log`, and a log of each server.
    pub fn dir(&self) -> &Path {
        self.folder.public()
    }

    /// The kubeconfig file of the user `admin`.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// The user `admin`, who may do everything.
    pub fn admin(&self) -> &User {
        &self.admin
    }

    /// A new user who may do everything. Tests that share a sandbox tell their requests apart by such names.
    pub fn new_admin(&self, name: &str) -> Result<User> {
        Ok(self.endpoint.certificate_user(name, &self.authority.client(name, Some(ADMINS))?))
    }

    /// A new user who may do nothing until a role is bound to `name`.
    pub fn new_user(&self, name: &str) -> Result<User> {
        Ok(self.endpoint.certificate_user(name, &self.authority.client(name, None)?))
    }

    /// Returns every request that has reached the API server, oldest first. The requests of the sandbox's own
    /// components are left out.
    ///
    /// A request is logged before it is handled, so one that has been answered is never missing.
    pub async fn requests(&self) -> Result<Vec<Request>> {
        self.audit.read(None).await
    }

    /// Like [`requests`](Self::requests), for one user.
    pub async fn requests_by(&self, user: &str) -> Result<Vec<Request>> {
        self.audit.read(Some(user)).await
    }

    /// Kills the API server, as a crash would. Its address refuses connections until it is started again.
    pub fn stop_api_server(&self) {
        self.servers.stop_api_server();
    }

    /// Starts the API server anew, with the same address and data, and returns when it is ready.
    ///
    /// One that is still running is killed first.
    pub async fn restart_api_server(&self) -> Result<()> {
        self.servers.restart_api_server().await
    }

    /// Returns when another process calls [`stop`] on this sandbox's folder, and fails if a server ends by itself.
    pub async fn stop_requested(&self) -> Result<()> {
        while !self.folder.stop_requested() {
            self.servers.check()?;
            tokio::time::sleep(2 * POLL_INTERVAL).await;
        }
        Ok(())
    }
}

impl fmt::Debug for Sandbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sandbox").field("url", &self.url()).field("dir", &self.dir()).finish_non_exhaustive()
    }
}

/// The kubeconfig file of the sandbox that runs in `dir`, if one does. Waits for one that is still starting.
pub async fn find(dir: impl AsRef<Path>) -> Result<Option<PathBuf>> {
    folder::find_running(dir.as_ref()).await
}

/// Asks the owner of the sandbox in `dir` to drop it, and waits until it has. Returns whether one was running.
///
/// The owner learns of this through [`Sandbox::stop_requested`].
pub async fn stop(dir: impl AsRef<Path>) -> Result<bool> {
    folder::stop_running(dir.as_ref()).await
}

/// Runs the egress gate and the simulator until the returned sender is dropped.
///
/// They get a thread of their own, since the caller's runtime may block, or end before the sandbox does.
fn start_background(folder: &Folder, simulator: Option<User>) -> Result<oneshot::Sender<()>> {
    let failed = |cause: std::io::Error| Error::new(ErrorKind::Program, "cannot start a thread").because(cause);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(failed)?;
    let prepared = {
        let _context = runtime.enter();
        egress::Gate::bind(folder).and_then(|gate| Ok((gate, simulator.as_ref().map(User::client).transpose()?)))
    };
    let (gate, client) = match prepared {
        Ok(prepared) => prepared,
        Err(error) => {
            // Merely dropping a runtime is not allowed inside another.
            runtime.shutdown_background();
            return Err(error);
        }
    };
    runtime.spawn(gate.serve());
    if let Some(client) = client {
        runtime.spawn(simulator::run(client));
    }
    let (running, stopped) = oneshot::channel();
    std::thread::Builder::new().name("sandbox".into()).spawn(move || runtime.block_on(stopped)).map_err(failed)?;
    Ok(running)
}
