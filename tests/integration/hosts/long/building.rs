//! Building larger clusters, and adding and removing their hosts.

use serde_json::json;

use crate::hosts::site::{IDENTITY, Site, finish, patiently, shape};
use crate::support::eventually;

#[test]
#[ignore = "needs the hosts of scripts/test-hosts"]
fn three_control_planes_outlive_kills_and_changes_of_hosts() {
    let mut site = Site::with_hosts("1 2 3 4");
    site.vars["endpoint"] = "cp.test:6443".into();
    site.list("1:control-plane 2:control-plane 3:control-plane+worker");

    // The run is killed while n2 joins, and the join goes on without it.
    let mut run = site.start("");
    run.wait_for("[cluster/prepare]");
    site.ensure("a second run at the same time", "").fails_with("n1: another run is working on it");
    patiently(|| site.has(2, "/etc/kubernetes/admin.conf") || !run.is_running());
    run.kill();
    let identity = site.kubectl(1, IDENTITY);

    // In the next run, n3 loses its power just as it has become a member of etcd.
    let mut run = site.start("");
    patiently(|| site.has(3, "/etc/kubernetes/manifests/etcd.yaml") || !run.is_running());
    site.machine("off 3");
    site.machine("up 3");
    finish(run).fails_with("host n3: `kubeadm join` was cut off").lacks("reset");
    let resumed = site.ensure("going on after a host lost its power in a join", "").ok();
    resumed.prints("n3  remove its member of etcd").prints("n3  reset an unfinished attempt").lacks("n2  join");
    assert_eq!(shape(&site.ensure_unchanged()), "n1 n2 n3: 3/1/3");

    site.list("1:control-plane 2:control-plane 3:control-plane+worker 4:worker");
    site.ensure("adding a worker", "").ok().prints("cluster site: 4 hosts changed").prints("n4  join as a worker");

    settings_reach_one_host_after_another(&mut site);

    site.machine("down 1");
    site.ensure("a refusal", "").fails_with("n1: SSH failed");
    site.machine("up 1");
    site.ensure("a rebuilt first control plane", "")
        .ok()
        .prints("n1  join as a control plane")
        .lacks("initialise the cluster");
    assert_eq!(shape(&site.ensure_unchanged()), "n1 n2 n3 n4: 3/2/3");

    // With the etcd of n2 stopped, n3 is needed for the quorum.
    site.list("1:control-plane 2:control-plane 4:worker");
    site.ensure("a host taken out of the file", "").ok().says("n3 is no longer in the file");
    let etcd = site.on(2, r#"ctr -n k8s.io containers list -q 'labels."io.kubernetes.container.name"==etcd'"#);
    let signal_etcd = |signal: &str| {
        etcd.lines().for_each(|id| drop(site.ssh(2, &format!("ctr -n k8s.io tasks kill -s {signal} {id}")).run()));
    };
    signal_etcd("SIGSTOP");
    site.ensure("a refusal", "--prune-hosts").fails_with("etcd would lose its quorum").lacks("drain");
    signal_etcd("SIGCONT");
    site.ensure("removing a control plane", "--prune-hosts").ok().prints("n3  drain its node").prints("n3  reset");
    assert!(!site.has(3, "/var/lib/deployer") && !site.has(3, "/etc/kubernetes/kubelet.conf"));
    assert_eq!(shape(&site.ensure_unchanged()), "n1 n2 n4: 2/1/2");
    eventually("the pods have moved", || site.page(4).contains("served by web-"));
    assert_eq!(site.kubectl(1, IDENTITY), identity);
}

fn settings_reach_one_host_after_another(site: &mut Site) {
    // All hosts share this machine's clock.
    let starts = |site: &Site| {
        let start = |host| site.on(host, "systemctl show --value --property ExecMainStartTimestampMonotonic kubelet");
        [1, 2, 3, 4].map(|host| start(host).parse::<u64>().unwrap())
    };
    let before = starts(site);
    site.vars["maxPods"] = (-1).into();
    for _ in 0..2 {
        site.ensure("a setting that the kubelet refuses", "--timeout 5s").fails_with("n1 is not healthy");
        assert_eq!(starts(site)[1..], before[1..]);
    }
    site.vars["maxPods"] = 60.into();
    site.ensure("a changed setting on four hosts", "").ok().prints("4 hosts changed");
    let after = starts(site);
    assert!(after.windows(2).all(|pair| pair[0] + 10_000_000 < pair[1]), "{after:?}");
}

#[test]
#[ignore = "needs the hosts of scripts/test-hosts"]
fn etcd_runs_on_hosts_with_ipv6_addresses() {
    let mut site = Site::with_hosts("1 2 3");
    site.list("1:control-plane+worker 2:etcd 3:etcd");
    for host in 1..=3 {
        site.on(host, &format!("ip address add fd77::{host}/64 dev eth0 nodad"));
    }
    site.vars["hosts"][1]["internalAddress"] = "fd77::2".into();
    site.vars["hosts"][2]["internalAddress"] = "fd77::3".into();
    site.ensure("two members of etcd over IPv6", "--timeout 2m").ok().prints("n3  join etcd");
    assert_eq!(shape(&site.ensure_unchanged()), "n1: 1/1/2");
}

#[test]
#[ignore = "needs the hosts of scripts/test-hosts"]
fn etcd_and_a_registry_have_hosts_of_their_own() {
    let mut site = Site::with_hosts("1 2 3 4 5 6 7");
    site.vars["endpoint"] = "cp.test:6443".into();
    let config = site.vars["sshConfig"].as_str().unwrap();
    let through_n6 = format!("Host 10.77.0.11\n  ProxyJump ops@10.77.0.16\nHost *\n  Include {config}\n");
    site.vars["sshConfig"] = json!(site.scratch.write_private("ssh_config", &through_n6));

    site.list("1:control-plane 2:worker 3:etcd 4:etcd 5:etcd 6:registry");
    site.ensure("six hosts to a cluster with its steps", "").ok();
    assert_eq!(shape(&site.ensure_unchanged()), "n1 n2: 1/1/3");
    assert!(!site.has(1, "/var/lib/etcd/member"));
    assert!(
        site.kubectl(1, "get events -n kube-system")
            .contains(r#"Successfully pulled image "registry.example/tools/busybox:1""#)
    );
    eventually("the pods answer", || site.page(2).contains("served by web-"));

    site.machine("down 3");
    site.list("1:control-plane 2:worker 4:etcd 5:etcd 6:registry 7:etcd");
    let replaced = site.ensure("replacing a dead host of etcd", "--prune-hosts").ok();
    replaced.says("n3 itself is not reset").prints("n7  join etcd").prints("n1  restart the API server");
    assert_eq!(shape(&site.ensure_unchanged()), "n1 n2: 1/1/3");

    site.machine("up 3");
    site.list("1:control-plane 2:worker 3:control-plane 4:etcd 5:etcd 6:registry 7:etcd");
    site.ensure("adding a control plane", "").ok().prints("control planes: 2");
    assert!(site.on(3, "grep etcd-servers /etc/kubernetes/manifests/kube-apiserver.yaml").contains("10.77.0.17"));

    site.machine("down 1 2 3");
    site.machine("up 1");
    site.list("1:control-plane 4:etcd 5:etcd 7:etcd");
    site.ensure("a refusal", "").fails_with("the cluster has left its state on n4, n5, n7");
}

#[test]
#[ignore = "needs the hosts of scripts/test-hosts"]
fn one_host_recovers_from_a_failed_hook_a_failed_init_and_a_reset() {
    let mut site = Site::with_hosts("1 2");
    site.list("1:control-plane+worker");
    site.on(1, "mkdir /var/log/hooks");
    site.ensure("a failed hook", "").fails_with("host n1: `beforePrepare hook first` failed").says("Is a directory");
    site.on(1, "rmdir /var/log/hooks");

    // The hook appends to that file, so with this link it stands for one that mounts an old disk.
    site.on(1, "mkdir -p /var/lib/etcd && ln -s /var/lib/etcd/precious /var/log/hooks");
    site.ensure("data that a hook has brought", "").fails_with("/var/lib/etcd holds data that was not there");
    site.ensure("a refusal", "").fails_with("it has /var/lib/etcd/precious");
    site.on(1, "rm /var/log/hooks /var/lib/etcd/precious");

    site.vars["startWithin"] = "1s".into();
    site.ensure("a failed init", "").fails_with("host n1: `kubeadm init` failed").says("wait-control-plane");
    site.vars["startWithin"] = "4m".into();
    site.ensure("going on after a failed init", "").ok().prints("n1  reset an unfinished attempt");
    assert_eq!(shape(&site.ensure_unchanged()), "n1: 1/1/1");

    site.machine("off 1");
    site.machine("up 1");
    site.on(1, "echo 'DisableForwarding yes' >/etc/ssh/sshd_config.d/strict.conf; systemctl reload ssh");
    site.list("1:control-plane+worker 2:worker");
    site.ensure("adding a worker after a reboot, with no forwarding", "").ok().lacks("initialise the cluster");

    site.kubectl(1, "delete node n2");
    site.ensure("a node that was deleted by hand", "").ok().prints("n2  restart kubelet").prints("nodes: 2,");

    let pod = r#"{"spec":{"nodeName":"n2"}}"#;
    site.kubectl(1, &format!("run dear --image registry.example/tools/busybox:1 --overrides {pod} -- sleep 3600"));
    site.kubectl(1, "wait pod/dear --for condition=Ready --timeout 100s");
    site.kubectl(1, "create poddisruptionbudget dear --selector run=dear --min-available 1");
    site.list("1:control-plane+worker");
    site.ensure("a drain that a budget forbids", "--prune-hosts --timeout 15s").fails_with("disruption budget");
    assert_eq!(site.kubectl(1, "get node n2 -o jsonpath={.spec.unschedulable}"), "");

    site.deployer("cluster reset --yes").ok().prints("n1  reset").prints("n2  reset");
    site.ensure("building again after a reset", "").ok().prints("nodes: 1,");
}
