//! The three servers: finding their programs, their flags, and waiting until they are ready.

use std::ffi::OsString;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::Value;
use tokio::net::TcpSocket;

use super::folder::{Folder, write_private};
use super::pki::{self, Authority};
use super::process::{Group, Process};
use super::user::{ADMINS, Endpoint, User};
use super::{POLL_INTERVAL, audit, egress};
use deployer_core::error::{Error, ErrorKind, Result};

/// Who the controller manager and the simulator are. The audit log leaves this user out.
const OWN_USER: &str = "system:sandbox";

/// The socket files that etcd listens on, which it wants named like a host and a port. Unlike a port on loopback,
/// a socket in a private folder is closed to the machine's other users, and never taken.
const ETCD_CLIENTS: &str = "unix://etcd-clients:0";
const ETCD_PEERS: &str = "unix://etcd-peers:0";

/// What installing and removing depend on. Workload controllers are left out: their pods could never run.
const CONTROLLERS: &[&str] = &[
    "clusterrole-aggregation",
    "garbagecollector",
    "namespace",
    "pv-protection",
    "pvc-protection",
    "resourcequota",
    "serviceaccount",
    "serviceaccount-token",
    "ttl-after-finished",
];

#[derive(Clone, Copy)]
enum Server {
    Etcd,
    Api,
    Controllers,
}

impl Server {
    const ALL: [Self; 3] = [Self::Etcd, Self::Api, Self::Controllers];

    fn program(self) -> &'static str {
        match self {
            Self::Etcd => "etcd",
            Self::Api => "kube-apiserver",
            Self::Controllers => "kube-controller-manager",
        }
    }

    fn log(self, dir: &Path) -> PathBuf {
        dir.join(format!("{}.log", self.program()))
    }
}

/// The path of each [`Server`]'s program.
pub(super) struct Programs([PathBuf; 3]);

impl Programs {
    pub(super) fn find(only_in: Option<&Path>) -> Result<Self> {
        let (dirs, searched) = match only_in {
            Some(dir) => (vec![dir.to_owned()], format!("in {}", dir.display())),
            None => {
                let assets = std::env::var_os("KUBEBUILDER_ASSETS").map(PathBuf::from);
                let path = std::env::var_os("PATH").unwrap_or_default();
                let dirs = assets.into_iter().chain(std::env::split_paths(&path)).collect();
                (dirs, "in KUBEBUILDER_ASSETS or on PATH".to_owned())
            }
        };
        // The servers run in another folder, so their paths must be absolute.
        let dirs: Vec<_> = dirs.iter().filter_map(|dir| std::path::absolute(dir).ok()).collect();
        match Server::ALL.map(|server| dirs.iter().map(|dir| dir.join(server.program())).find(|path| can_run(path))) {
            [Some(etcd), Some(api), Some(controllers)] => Ok(Self([etcd, api, controllers])),
            found => {
                let missing = Server::ALL.iter().zip(found).filter(|(_, path)| path.is_none());
                let missing: Vec<_> = missing.map(|(server, _)| server.program()).collect();
                Err(Error::new(ErrorKind::Program, format!("cannot find {} {searched}", missing.join(", "))).with_hint(
                    "install conda-forge's packages `etcd` and `kubernetes-server`, and set KUBEBUILDER_ASSETS to \
                     the folder that holds their programs",
                ))
            }
        }
    }
}

fn can_run(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

pub(super) struct Servers {
    /// Indexed by [`Server`].
    running: Mutex<[Option<Process>; 3]>,
    group: Group,
    programs: Programs,
    _reservation: TcpSocket,
    port: u16,
    endpoint: Endpoint,
    admin_token: String,
    own_user: User,
    work_dir: PathBuf,
    log_dir: PathBuf,
    audit_log: PathBuf,
    timeout: Duration,
}

impl Servers {
    /// Writes the files that the servers read.
    pub(super) fn prepare(
        programs: Programs,
        folder: &Folder,
        authority: &Authority,
        timeout: Duration,
    ) -> Result<Self> {
        let group = Group::new(&[folder.private(), &folder.kubeconfig()])?;
        let (reservation, port) = reserve_port()
            .map_err(|cause| Error::new(ErrorKind::Io, "cannot reserve a port on 127.0.0.1").because(cause))?;
        let endpoint = Endpoint::new(port, authority)?;
        let (admin_token, own_token) = (pki::random_token()?, pki::random_token()?);
        let own_user = endpoint.token_user(OWN_USER, &own_token);
        let serving = authority.server()?;
        let (signing_key, verifying_key) = pki::signing_keys()?;

        let files = [
            ("ca.crt", authority.certificate()),
            ("tls.crt", serving.certificate),
            ("tls.key", serving.key),
            ("sa.key", signing_key),
            ("sa.pub", verifying_key),
            ("tokens.csv", format!("{admin_token},admin,1,{ADMINS}\n{own_token},{OWN_USER},2,{ADMINS}\n")),
            ("controllers.kubeconfig", own_user.kubeconfig()),
            ("audit-policy.json", audit::policy(&[OWN_USER, "system:apiserver"]).to_string()),
            ("egress.json", egress::configuration().to_string()),
        ];
        for (name, text) in files {
            write_private(&folder.private().join(name), &text)?;
        }
        for log in Server::ALL.map(|server| server.log(folder.public())).into_iter().chain([folder.audit_log()]) {
            write_private(&log, "")?;
        }

        Ok(Self {
            running: Mutex::default(),
            group,
            programs,
            _reservation: reservation,
            port,
            endpoint,
            admin_token,
            own_user,
            work_dir: folder.private().to_owned(),
            log_dir: folder.public().to_owned(),
            audit_log: folder.audit_log(),
            timeout,
        })
    }

    pub(super) fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    pub(super) fn admin_token(&self) -> &str {
        &self.admin_token
    }

    pub(super) fn own_user(&self) -> &User {
        &self.own_user
    }

    pub(super) async fn start(&self) -> Result<()> {
        self.spawn(Server::Etcd)?;
        self.restart_api_server().await?;
        self.spawn(Server::Controllers)?;
        // Until then no pod is admitted, and the built-in roles grant nothing.
        self.wait_for(Server::Controllers, "/api/v1/namespaces/default/serviceaccounts/default", |_| true).await?;
        for role in ["view", "edit", "admin"] {
            let path = format!("/apis/rbac.authorization.k8s.io/v1/clusterroles/{role}");
            self.wait_for(Server::Controllers, &path, is_aggregated).await?;
        }
        Ok(())
    }

    pub(super) fn stop_api_server(&self) {
        self.running()[Server::Api as usize] = None;
    }

    pub(super) async fn restart_api_server(&self) -> Result<()> {
        self.stop_api_server();
        self.spawn(Server::Api)?;
        self.wait_for(Server::Api, "/readyz", |_| true).await
    }

    /// Fails if a server has ended by itself.
    pub(super) fn check(&self) -> Result<()> {
        self.running().iter_mut().flatten().try_for_each(Process::check)
    }

    fn running(&self) -> MutexGuard<'_, [Option<Process>; 3]> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn spawn(&self, server: Server) -> Result<()> {
        let flags = match server {
            Server::Etcd => etcd_flags(),
            Server::Api => api_server_flags(self.port, &self.audit_log),
            Server::Controllers => controller_flags(),
        };
        let program = &self.programs.0[server as usize];
        let process = self.group.spawn(program, flags, &self.work_dir, server.log(&self.log_dir))?;
        self.running()[server as usize] = Some(process);
        Ok(())
    }

    /// Waits until `path` can be read and `is_ready` accepts the answer; `server` is blamed if that never happens.
    async fn wait_for(&self, server: Server, path: &str, is_ready: fn(&str) -> bool) -> Result<()> {
        let client = self.own_user.client()?;
        let poll = async {
            loop {
                self.check()?;
                if let Ok(request) = http::Request::get(path).body(Vec::new())
                    && client.request_text(request).await.is_ok_and(|answer| is_ready(&answer))
                {
                    return Ok(());
                }
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        };
        tokio::time::timeout(self.timeout, poll).await.unwrap_or_else(|_| {
            let what = format!("did not get ready within {:?}", self.timeout);
            Err(match &self.running()[server as usize] {
                Some(process) => process.error(ErrorKind::Timeout, &what),
                None => Error::new(ErrorKind::Timeout, format!("{} {what}", server.program())),
            })
        })
    }
}

impl Drop for Servers {
    /// Clients go before their servers, so that the logs do not end in connection errors.
    fn drop(&mut self) {
        self.running().iter_mut().rev().for_each(|process| *process = None);
    }
}

/// Whether a built-in role has its rules. Those of `view` are the last to reach `edit`, and then `admin`.
fn is_aggregated(role: &str) -> bool {
    let role: Value = serde_json::from_str(role).unwrap_or_default();
    let mut rules = role["rules"].as_array().into_iter().flatten();
    rules.any(|rule| rule["resources"].as_array().is_some_and(|resources| resources.contains(&"namespaces".into())))
}

/// Binds a free port without listening on it. The API server shares it, so nobody else can take it in between, or
/// during a restart.
fn reserve_port() -> std::io::Result<(TcpSocket, u16)> {
    let socket = TcpSocket::new_v4()?;
    socket.bind(SocketAddr::from((Ipv4Addr::LOCALHOST, 0)))?;
    // Only now: with this set, the kernel could have picked a port that another sandbox shares.
    socket.set_reuseport(true)?;
    let port = socket.local_addr()?.port();
    Ok((socket, port))
}

fn etcd_flags() -> Vec<OsString> {
    flags(&[
        "--data-dir=etcd",
        &format!("--listen-client-urls={ETCD_CLIENTS}"),
        &format!("--advertise-client-urls={ETCD_CLIENTS}"),
        &format!("--listen-peer-urls={ETCD_PEERS}"),
        &format!("--initial-advertise-peer-urls={ETCD_PEERS}"),
        &format!("--initial-cluster=default={ETCD_PEERS}"),
        "--enable-grpc-gateway=false",
        "--unsafe-no-fsync",
        // The only member still waits out an election before it leads.
        "--heartbeat-interval=20",
        "--election-timeout=100",
    ])
}

fn api_server_flags(port: u16, audit_log: &Path) -> Vec<OsString> {
    let mut flags = flags(&[
        &format!("--etcd-servers={ETCD_CLIENTS}"),
        "--bind-address=127.0.0.1",
        &format!("--secure-port={port}"),
        "--permit-port-sharing",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        "--tls-cert-file=tls.crt",
        "--tls-private-key-file=tls.key",
        "--client-ca-file=ca.crt",
        "--token-auth-file=tokens.csv",
        "--authorization-mode=RBAC",
        "--allow-privileged",
        "--service-account-issuer=https://kubernetes.default.svc",
        "--service-account-key-file=sa.pub",
        "--service-account-signing-key-file=sa.key",
        "--service-cluster-ip-range=10.96.0.0/16",
        "--egress-selector-config-file=egress.json",
        // A service is then reached by its endpoints, so a webhook with no pods fails as it does in a real cluster.
        "--enable-aggregator-routing",
        "--profiling=false",
        "--audit-policy-file=audit-policy.json",
        "--audit-log-mode=blocking",
        // In megabytes. A rotated log would lose requests.
        "--audit-log-maxsize=1000000",
        "--audit-log-path",
    ]);
    flags.push(audit_log.into());
    flags
}

fn controller_flags() -> Vec<OsString> {
    flags(&[
        "--kubeconfig=controllers.kubeconfig",
        &format!("--controllers={}", CONTROLLERS.join(",")),
        "--secure-port=0",
        "--leader-elect=false",
        "--service-account-private-key-file=sa.key",
        "--root-ca-file=ca.crt",
        "--kube-api-qps=1000",
        "--kube-api-burst=2000",
    ])
}

fn flags(flags: &[&str]) -> Vec<OsString> {
    flags.iter().map(OsString::from).collect()
}
