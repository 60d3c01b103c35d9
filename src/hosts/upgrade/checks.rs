//! What must hold before the first host is upgraded.

use std::time::Duration;

use serde_json::Value;

use super::{KUBERNETES, removed_apis};
use crate::cluster::{Cluster, Query, Resource};
use crate::error::Result;
use crate::hosts::health::Probe;
use crate::hosts::nodes::{all_nodes, items};
use crate::hosts::plan::Problem;
use crate::hosts::prepare::{Needs, Preparation};
use crate::hosts::spec::HookPoint;
use crate::hosts::{Build, each, facts::Facts};
use crate::version::Version;

/// A host that was restarted a moment ago gets this long to become healthy.
const PATIENCE: Duration = Duration::from_secs(30);

/// Why what runs `running` cannot go to `wanted` by kubeadm's rules, if it cannot.
pub(in crate::hosts) fn version_problem(running: &str, wanted: &str) -> Option<String> {
    let (from, to) = Version::parse(running).ok().zip(Version::parse(wanted).ok())?;
    let both = format!("it runs Kubernetes {running}, and the bundle has {wanted}");
    if to < from {
        Some(format!("{both}; a cluster cannot be downgraded"))
    } else if to.major != from.major || to.minor > from.minor + 1 {
        Some(format!("{both}; no minor version can be skipped, so upgrade to {}.{} first", from.major, from.minor + 1))
    } else {
        None
    }
}

impl Build {
    /// Changes nothing. `cluster` is absent if no API server answers.
    pub(in crate::hosts) async fn upgrade_problems(
        &self,
        needs: &Needs<'_>,
        cluster: Option<&Cluster>,
    ) -> Result<Vec<Problem>> {
        let upgraded = Vec::from_iter(needs.hosts.iter().filter(|host| host.is_upgrade(self.version())));
        if upgraded.is_empty() {
            return Ok(Vec::new());
        }
        let is_resumed = upgraded.iter().any(|host| host.is_unfinished());
        let cluster = match cluster {
            Some(cluster) => cluster.clone(),
            // The only control plane may be the one that is starting again.
            None if is_resumed => Cluster::clone(&*self.cluster().await?),
            None => {
                let text =
                    "no API server answers, so the cluster cannot be upgraded; repair it with its current bundle first";
                return Ok(vec![Problem::general(text)]);
            }
        };
        let mut problems = self.unhealthy_hosts(needs).await;
        // That may have used up the time.
        let cluster = cluster.with_deadline_in(Some(self.timeout));
        problems.extend(self.pods_that_would_be_lost(&cluster, &upgraded).await?);
        let nodes = all_nodes(&cluster).await?;
        let mut is_new_version = false;
        for host in &needs.hosts {
            let machine = host.machine;
            let Some(kubelet) =
                nodes.get(machine.name()).and_then(|it| it["status"]["nodeInfo"]["kubeletVersion"].as_str())
            else {
                continue;
            };
            let is_bundled = |name: &&str| self.payload.program(name, &machine.platform, &Facts::default()).is_some();
            let is_behind = machine.facts.version.as_ref().is_some_and(|running| running != self.version());
            is_new_version |= is_behind;
            if KUBERNETES.iter().all(is_bundled) {
                let text = version_problem(kubelet.split(['-', '+']).next().unwrap_or_default(), self.version());
                problems.extend(text.map(|text| Problem::on(machine.name(), text)));
            } else if is_behind && !machine.has_hook_to_run(HookPoint::BeforePrepare) && !host.is_unfinished() {
                problems.push(Problem::on(machine.name(), "an upgrade needs kubeadm and the kubelet in the bundle"));
            }
        }
        if is_new_version && let Ok(version) = Version::parse(self.version()) {
            problems.extend(Box::pin(removed_apis::problems(&cluster, &version)).await?);
        }
        Ok(problems)
    }

    async fn unhealthy_hosts(&self, needs: &Needs<'_>) -> Vec<Problem> {
        let check = async |host: &Preparation<'_>| {
            let found = Probe::new(self, host.machine).within(PATIENCE.min(self.timeout)).await_part().await;
            let why = found.err().map(|error| Problem::of(host.machine.name(), &error).text);
            why.map(|why| Problem::on(host.machine.name(), format!("only a healthy cluster is upgraded, and {why}")))
        };
        let settled =
            needs.hosts.iter().filter(|host| !host.is_unfinished() && host.machine.host.identity.runs_kubelet());
        each(settled.map(|host| Box::pin(check(host))).collect()).await.into_iter().flatten().collect()
    }

    /// A drain deletes pods, and only a controller brings one back.
    async fn pods_that_would_be_lost(&self, cluster: &Cluster, upgraded: &[&Preparation<'_>]) -> Result<Vec<Problem>> {
        let mut problems = Vec::new();
        for name in Vec::from_iter(upgraded.iter().map(|host| host.machine.name())) {
            let query = Query::fields(format!("spec.nodeName={name},status.phase!=Succeeded,status.phase!=Failed"));
            let found = cluster.list(&Resource::pods(), None, &Query { metadata_only: true, ..query }).await?.items;
            let is_bare = |metadata: &&Value| {
                items(&metadata["ownerReferences"]).is_empty() && metadata["deletionTimestamp"].is_null()
            };
            problems.extend(found.iter().map(|pod| &pod["metadata"]).filter(is_bare).map(|metadata| {
                let pod =
                    Resource::pods().id(metadata["namespace"].as_str(), metadata["name"].as_str().unwrap_or_default());
                Problem::on(
                    name,
                    format!("{pod} has no controller, and a drain would delete it for good; delete it yourself"),
                )
            }));
        }
        Ok(problems)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_may_stay_or_go_up_by_one_minor() {
        for wanted in ["v1.33.4", "v1.33.5", "v1.34.0"] {
            assert_eq!(version_problem("v1.33.4", wanted), None, "{wanted}");
        }
        for (wanted, expected) in
            [("v1.33.3", "downgraded"), ("v1.32.9", "downgraded"), ("v1.35.0", "upgrade to 1.34 first")]
        {
            assert!(version_problem("v1.33.4", wanted).unwrap().ends_with(expected), "{wanted}");
        }
    }
}
