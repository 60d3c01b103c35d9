//! Builds a Kubernetes cluster with kubeadm, on hosts that it reaches over SSH.
//!
//! A [`Build`] starts by reading [`facts`] from every host. [`checks`] and [`plan`] are pure functions of those. Each
//! later stage has a file of its own, and makes its changes through the fixed shell scripts in `scripts/`.

mod api;
mod backup;
mod balancer;
mod certificates;
mod checks;
mod configuration;
mod etcd;
mod facts;
#[cfg(test)]
mod fixtures;
mod health;
mod hooks;
mod join;
mod journal;
mod kubeadm;
mod nodes;
mod payload;
mod plan;
mod preflight;
mod prepare;
mod quorum;
mod reconfigure;
mod records;
mod registry;
mod remove;
mod restore;
mod rollout;
mod script;
mod settings;
pub(crate) mod spec;
mod ssh;
mod summary;
mod upgrade;

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::{StreamExt, stream};
use tokio::sync::OnceCell;

pub(crate) use backup::{Backup, take as take_backup};
pub(crate) use journal::{Journal, counted};
pub(crate) use kubeadm::KINDS as KUBEADM_KINDS;
pub(crate) use payload::{Distribution, IMAGE_LIST, Payload, ROOT};
pub(crate) use remove::reset;
pub use summary::{ClusterSummary, NodeSummary};

use crate::bundle::Platform;
use crate::cluster::Cluster;
use crate::error::{Error, ErrorKind, Result};
use api::Api;
use balancer::{Balancer, Service};
use configuration::Comparison;
use facts::Facts;
use kubeadm::Kubeadm;
use plan::{Action, HostPlan, Problem};
use prepare::Needs;
use records::{Enrolled, Mark, Phase};
use remove::Departed;
use script::{File, Script};
use spec::{Endpoint, Host, Identity, Role, Spec};
use ssh::Session;

/// How many hosts are worked on at the same time. A jump host takes only ten logins at once by default.
const AT_ONCE: usize = 10;
const SURVEY_TIMEOUT: Duration = Duration::from_secs(120);

/// A run on hosts that have passed every check. Each stage is a method.
pub(crate) struct Build {
    spec: Spec,
    payload: Payload,
    machines: Vec<Machine>,
    endpoint: Endpoint,
    balancer: Option<Balancer>,
    departed: Vec<Departed>,
    prunes: bool,
    renews_certificates: bool,
    /// Present for a restore.
    backup: Option<Backup>,
    /// For each wait.
    timeout: Duration,
    journal: Journal,
    api: OnceCell<Api>,
}

/// What a run is to do, beyond what the file says.
pub(crate) struct Options {
    pub prunes: bool,
    pub renews_certificates: bool,
    pub backup: Option<Backup>,
    pub timeout: Duration,
}

/// A host of the file, and the connection to it.
struct Machine {
    host: Host,
    session: Session,
    /// As they were when the run began.
    facts: Facts,
    ip: IpAddr,
    platform: Platform,
    host_plan: HostPlan,
    /// What it runs for the cluster's own endpoint.
    services: &'static [Service],
    has_joined: AtomicBool,
    /// Set once this run has brought its member of a separate etcd up to date.
    has_current_etcd: AtomicBool,
}

impl Build {
    /// Reads all hosts, and fails with all of their problems. Changes nothing.
    pub async fn check(spec: Spec, payload: Payload, options: Options, journal: Journal) -> Result<Self> {
        let Options { prunes, renews_certificates, backup, timeout } = options;
        let visitor = Visitor::new(&spec, &journal)?;
        let (mut problems, mut sessions, mut facts) = (Vec::new(), Vec::new(), Vec::new());
        let visits = each(spec.hosts.iter().map(|host| visitor.visit(&host.identity)).collect()).await;
        for (host, visit) in spec.hosts.iter().zip(visits) {
            let (session, read) = visit.map_err(|error| problems.push(Problem::of(host.name(), &error))).ok().unzip();
            sessions.extend(session);
            facts.push(read);
        }
        problems.extend(checks::problems(&spec, &facts, &payload));
        let plan = match plan::decide(&spec, &facts, &payload.distribution.version, prunes) {
            Ok(plan) if problems.is_empty() => plan,
            other => {
                let error = refusal(problems.into_iter().chain(other.err().into_iter().flatten()).collect());
                let has_member = facts.iter().flatten().any(|facts| facts.phase() == Some(Phase::Member));
                let hint = "start the hosts that are down; if one is gone for good, remove it from the file and use `prune_hosts`";
                let is_host_down = has_member && facts.iter().any(Option::is_none);
                return Err(if is_host_down { error.with_hint(hint).naming(&["prune_hosts"]) } else { error });
            }
        };

        let mut machines = Vec::new();
        for ((host, host_plan), (session, facts)) in
            spec.hosts.iter().zip(plan.host_plans).zip(sessions.into_iter().zip(facts.into_iter().flatten()))
        {
            let known = facts.ip(host).zip(payload.platform_for(&facts).cloned());
            let (ip, platform) = known.ok_or_else(|| refusal(vec![Problem::on(host.name(), "it has no address")]))?;
            let has_joined = AtomicBool::new(host_plan.action == Action::Keep);
            let services = plan.balancer.map(|balancer| balancer.services_on(&host.identity)).unwrap_or_default();
            services.iter().try_for_each(|service| service.source(&payload).map(drop))?;
            let (host, has_current_etcd) = (host.clone(), AtomicBool::default());
            machines.push(Machine {
                host,
                session,
                facts,
                ip,
                platform,
                host_plan,
                services,
                has_joined,
                has_current_etcd,
            });
        }
        let authorities: Vec<_> = machines.iter().flat_map(|machine| machine.facts.authorities()).collect();
        let departed =
            all(plan.departed.into_iter().map(|it| visitor.find(it, prunes, &authorities)).collect()).await?;
        Ok(Self {
            spec,
            payload,
            machines,
            endpoint: plan.endpoint,
            balancer: plan.balancer,
            departed,
            prunes,
            renews_certificates,
            backup,
            timeout,
            journal,
            api: OnceCell::new(),
        })
    }

    /// Finds what the hosts in service lack, and fails if they cannot be given it. Changes nothing.
    ///
    /// `cluster` is absent if no API server answers. The stored settings are then checked once one does.
    pub async fn check_changes(&self, cluster: Option<&Cluster>) -> Result<Needs<'_>> {
        let mut problems = self.restore_problems();
        let needs = self.needs().await?;
        if let Some(cluster) = cluster {
            let stored = configuration::read(&cluster.with_deadline_in(Some(self.timeout))).await?;
            problems.extend(Comparison::new(&self.kubeadm().cluster(), &stored).problems());
        }
        problems.extend(Box::pin(self.upgrade_problems(&needs, cluster)).await?);
        self.warn_of_expiring_authorities();
        if problems.is_empty() { Ok(needs) } else { Err(refusal(problems)) }
    }

    pub fn host_count(&self) -> usize {
        self.machines.len()
    }

    /// Whether there is a cluster to talk to.
    pub fn exists(&self) -> bool {
        self.members(Role::ControlPlane).next().is_some()
    }

    fn with_role(&self, role: Role) -> impl Iterator<Item = &Machine> {
        self.machines.iter().filter(move |machine| machine.host.identity.main_role() == Some(role))
    }

    fn members(&self, role: Role) -> impl Iterator<Item = &Machine> {
        self.with_role(role).filter(|machine| machine.is_member())
    }

    fn kubeadm(&self) -> Kubeadm<'_> {
        let etcd = self.with_role(Role::Etcd).map(|machine| machine.ip).collect();
        let (distribution, has_proxies) = (&self.payload.distribution, self.balancer.is_some());
        Kubeadm { spec: &self.spec, distribution, endpoint: &self.endpoint, has_proxies, etcd }
    }

    /// The record of the file's hosts, and of those that have left it but not the cluster.
    fn roster(&self) -> records::Roster {
        let current = self.machines.iter().map(|it| Enrolled { identity: it.host.identity.clone(), ip: it.ip });
        let departed = self.departed.iter().filter(|it| !it.is_removed()).map(|it| it.host.clone());
        let mut hosts: Vec<_> = current.chain(departed).collect();
        hosts.sort_by(|a, b| a.identity.name.cmp(&b.identity.name));
        records::Roster { endpoint: self.endpoint.clone(), balancer: self.balancer, hosts }
    }
}

impl Machine {
    fn name(&self) -> &str {
        self.host.name()
    }

    fn is_member(&self) -> bool {
        self.has_joined.load(Ordering::Relaxed)
    }

    /// Whether the cluster relied on it before this run.
    fn is_in_service(&self) -> bool {
        self.host_plan.action == Action::Keep && self.facts.mark.is_some()
    }

    /// The services of systemd that it runs for us.
    fn units(&self) -> Vec<&'static str> {
        let mut units = Vec::new();
        if self.host.identity.runs_kubelet() {
            // Each needs those before it.
            units.extend(["containerd"].into_iter().chain(self.services.iter().map(|it| it.unit)).chain(["kubelet"]));
        }
        units.extend(self.host.has(Role::Registry).then_some(registry::UNIT));
        units
    }

    fn note_joined(&self) {
        self.has_joined.store(true, Ordering::Relaxed);
    }
}

/// A mark, as a scratch file for a script's `mark NAME`.
fn mark_file(name: &str, spec: &Spec, host: &Identity, phase: Phase) -> File {
    File::public(name, records::encode(&Mark::new(&spec.name, host, phase)))
}

fn marking(spec: &Spec, host: &Identity, phase: Phase) -> Script {
    let is_attempt = matches!(phase, Phase::Initialising | Phase::Joining);
    let script = Script::new("marking the host", if is_attempt { "mark_attempt new" } else { "mark new" });
    script.files([mark_file("new", spec, host, phase)])
}

/// Connects to hosts and reads them.
struct Visitor<'a> {
    spec: &'a Spec,
    journal: &'a Journal,
    run: Arc<ssh::Run>,
}

impl<'a> Visitor<'a> {
    fn new(spec: &'a Spec, journal: &'a Journal) -> Result<Self> {
        Ok(Self { spec, journal, run: ssh::Run::new()? })
    }

    async fn visit(&self, host: &Identity) -> Result<(Session, Facts)> {
        let session = Session::open(host, &self.run, &self.journal.observer).await?;
        let endpoint = self.spec.endpoint.as_ref().map_or("", |endpoint| &endpoint.host);
        let facts = tokio::time::timeout(SURVEY_TIMEOUT, Facts::read(&session, endpoint)).await;
        let facts = facts.map_err(|_| Error::new(ErrorKind::Timeout, "it stopped answering"))??;
        Ok((session, facts))
    }
}

fn refusal(mut problems: Vec<Problem>) -> Error {
    problems.sort_by(|a, b| a.host.cmp(&b.host));
    let lines: Vec<_> = problems.iter().map(ToString::to_string).collect();
    let message = format!("the hosts have {}, and none has been changed", counted(problems.len(), "problem"));
    Error::new(ErrorKind::Failed, message).with_detail(lines.join("\n"))
}

/// Runs a job for each host, and gives their results in order.
async fn each<F: Future>(jobs: Vec<F>) -> Vec<F::Output> {
    let numbered: Vec<_> = jobs.into_iter().enumerate().map(|(place, job)| async move { (place, job.await) }).collect();
    let mut done: Vec<_> = stream::iter(numbered).buffer_unordered(AT_ONCE).collect().await;
    done.sort_by_key(|(place, _)| *place);
    done.into_iter().map(|(_, result)| result).collect()
}

/// Lets every job finish, and reports every failure.
async fn all<T>(jobs: Vec<impl Future<Output = Result<T>>>) -> Result<Vec<T>> {
    let results = each(jobs).await;
    let mut failures = results.iter().filter_map(|result| result.as_ref().err());
    match failures.next() {
        Some(first) => Err(failures.fold(first.clone(), |all, other| all.with_detail(format!("also: {other}")))),
        None => results.into_iter().collect(),
    }
}

/// Retries `job` until it succeeds or `patience` has passed. Only retryable failures are retried.
async fn persist<T, F: Future<Output = Result<T>>>(patience: Duration, job: impl Fn() -> F) -> Result<T> {
    let began = tokio::time::Instant::now();
    loop {
        match job().await {
            Err(error) if error.is_retryable() && began.elapsed() < patience => {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            outcome => return outcome,
        }
    }
}
