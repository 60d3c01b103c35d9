//! Backing a cluster up and restoring it, here one with a virtual address.

use std::os::unix::fs::PermissionsExt;

use crate::hosts::site::{IDENTITY, Site, patiently, shape, timed};
use crate::support::eventually;

const ADDRESS: &str = "10.77.0.100";
const RESTORE: &str = "cluster restore --bundle bundle.tar --from site.backup";

#[test]
#[ignore = "needs the hosts of scripts/test-hosts"]
fn a_cluster_comes_back_from_its_backup_and_its_address_outlives_a_host() {
    let mut site = Site::with_hosts("1 2 3 4");
    site.list("1:control-plane 2:control-plane 3:control-plane 4:worker");
    site.vars["virtualAddress"] = ADDRESS.into();
    site.ensure("four hosts to a cluster with a virtual address", "").ok().prints("at 10.77.0.100:6444");
    let identity = site.kubectl(1, IDENTITY);
    site.kubectl(1, "create secret generic dear --from-literal word=kept");
    site.kubectl(1, "label node n4 by=hand");

    timed("a backup", site.deployer("cluster backup --to site.backup").spawn()).ok();
    assert_eq!(site.scratch.path("site.backup").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    site.kubectl(1, "create configmap later");
    site.deployer(RESTORE).arg("--yes").fails_with("n1: it is part of a cluster");
    site.deployer("cluster reset --yes").ok();
    assert!((1..=3).all(|host| !site.on(host, "ip address").contains(ADDRESS)));
    // One host is lost for good, and is replaced.
    site.machine("down 1");
    site.machine("up 1");

    site.deployer(RESTORE).fails_with("--yes");
    let mut run = site.deployer(RESTORE).arg("--yes").spawn();
    patiently(|| site.has(1, "/etc/kubernetes/manifests/etcd.yaml") || !run.is_running());
    run.kill();
    timed("a restore, after a first one was killed", site.deployer(RESTORE).arg("--yes").spawn()).ok();

    // The kubeconfig is the one from before the backup, and leads to the virtual address.
    let kubectl =
        |args: &str| site.scratch.command("kubectl", args).arg("--request-timeout=5s").kubeconfig("admin.conf");
    assert_eq!(kubectl(IDENTITY).ok().stdout, identity);
    kubectl("get secret dear -o jsonpath={.data.word}").ok().prints("a2VwdA==");
    kubectl("get nodes -l by=hand").ok().prints("n4");
    kubectl("get configmap later").fails_with("NotFound");
    eventually("the pods answer", || site.page(4).contains("served by web-"));
    assert_eq!(shape(&site.ensure_unchanged()), "n1 n2 n3 n4: 3/1/3");

    let holders = Vec::from_iter((1..=3).filter(|host| site.on(*host, "ip address").contains(ADDRESS)));
    assert_eq!(holders.len(), 1);
    site.machine(&format!("off {}", holders[0]));
    eventually("another host has taken the address", || kubectl(IDENTITY).run().status.success());
}
