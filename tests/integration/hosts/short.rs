//! Two hosts, from nothing to a cluster and back.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::site::{FINGERPRINT, Site, changes, shape};
use crate::support::{eventually, repo};

#[test]
#[ignore = "needs the hosts of scripts/test-hosts"]
fn two_hosts_become_a_cluster_and_stay_as_they_are() {
    let mut site = Site::with_hosts("1 2");
    every_problem_is_told_before_any_change(&mut site);

    site.list("1:control-plane 2:worker");
    site.vars["hosts"][0]["ssh"] = json!({"user": "root"});
    site.vars["hosts"][1]["labels"] = json!({"disk": "ssd"});
    site.vars["greeting"] = "it's $(false) `too`".into();
    site.ensure("a dry run", "--check")
        .exits_with(3)
        .prints("n1  initialise the cluster")
        .prints("n2  join as a worker");
    assert_untouched(&site);

    a_killed_run_leaves_no_connection(&site);

    let built = site.ensure("two hosts to a cluster with its steps", "-v").ok();
    assert!(!regex::Regex::new(r"\b[a-f0-9]{6}\.[a-f0-9]{16}\b").unwrap().is_match(&(built.stdout + &built.stderr)));
    the_cluster_works(&site);
    a_second_run_changes_nothing(&site);
    only_what_differs_is_put_right(&mut site);
    a_bad_setting_stops_at_the_first_host(&mut site);
    waiting_explains_what_is_wrong_on_real_nodes(&site);
    the_controller_runs_in_a_pod(&site);

    site.deployer("cluster reset").fails_with("--yes");
    site.deployer("cluster reset --yes").ok().prints("2 hosts changed");
    assert_eq!(site.on(1, "find /etc/kubernetes /var/lib/etcd -type f; pgrep 'kube|etcd' || true"), "");
    what_kubeadm_refuses_is_told_before_any_change(&mut site);
}

/// The reset has left kubeadm on the hosts, so it can be asked too.
fn what_kubeadm_refuses_is_told_before_any_change(site: &mut Site) {
    // A hook that runs first might put these right.
    site.vars["firstHookOn"] = json!(["worker"]);
    site.on(1, "mkdir -p /var/lib/etcd/lost+found; rm /usr/sbin/losetup; systemctl start containerd");
    site.on(1, "mkdir -p /etc/kubernetes/manifests; touch /etc/kubernetes/manifests/kube-scheduler.yaml");
    let preflight = "kubeadm init --kubernetes-version $(kubeadm version -o short) \
        --apiserver-advertise-address 10.77.0.11 2>&1 || true";
    let theirs = site.on(1, preflight);
    let checks: Vec<_> = theirs.split("[ERROR ").skip(1).filter_map(|rest| rest.split(']').next()).collect();
    assert_eq!(checks.len(), 3, "{theirs}");
    let ours = site.ensure("a refusal", "").fails_with("3 problems, and none has been changed");
    checks.into_iter().fold(ours, |ours, check| ours.says(check));
}

fn every_problem_is_told_before_any_change(site: &mut Site) {
    site.list("1:control-plane 2:worker 9:worker");
    site.vars["hosts"][1]["ssh"] = json!({"user": "guest"});
    site.on(1, "systemd-run --quiet --unit squatter --service-type forking busybox httpd -p 6443");
    site.on(1, "mkdir -p /var/lib/etcd/member");
    let refused = site.ensure("a refusal", "").fails_with("none has been changed");
    refused
        .says("n1: it belongs to another cluster")
        .says("n2: the user must be root, or have sudo")
        .says("n9: SSH failed");
    site.scratch.deployer("stack status site").ok().prints("none has been changed");

    site.on(1, "rm -r /var/lib/etcd");
    site.ensure("a refusal", "").fails_with("n1: port 6443 is in use");
    site.on(1, "systemctl stop squatter");
    assert_untouched(site);
}

fn a_killed_run_leaves_no_connection(site: &Site) {
    // The first hook writes to this file, and so does not end before it is read.
    site.on(2, "mkfifo /var/log/hooks");
    let run = site.start("");
    eventually("the hook has begun", || !site.on(2, "pgrep -f 'deployer.tmp.*/scrip[t]$' || true").is_empty());
    run.kill();
    // The tests have a process namespace of their own.
    let is_connected = || site.scratch.command("pgrep", ["-f", "^ssh.*deployer-ssh-"]).run().status.success();
    eventually("every ssh has ended", || !is_connected());
    eventually("no socket is left", || site.scratch.path("tmp").read_dir().unwrap().count() == 0);
    site.on(2, "timeout 5 cat /var/log/hooks; rm /var/log/hooks");
}

fn assert_untouched(site: &Site) {
    for host in [1, 2] {
        assert_eq!(
            site.on(host, "find /usr/local/bin /var/lib /var/log -name deployer -o -name 'kube*' -o -name hooks"),
            ""
        );
    }
}

fn the_cluster_works(site: &Site) {
    assert_eq!(site.scratch.path("admin.conf").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(site.kubectl(1, "logs -n web job/web-check").contains("served by web-"));
    eventually("the pods answer on the other node", || site.page(1).contains("served by web-"));
    assert_eq!(site.kubectl(1, "get nodes -l disk=ssd -o name"), "node/n2");
    assert_eq!(site.kubectl(1, "get secrets -A -l deployer/join-token -o name"), "");
    assert_eq!(
        site.on(1, "cat /var/log/hooks"),
        "beforePrepare n1 it's $(false) `too`\nbeforeInit\nbeforeSteps\nafterInstall"
    );
    assert_eq!(site.on(2, "cat /proc/sys/net/ipv4/tcp_keepalive_time; grep n2 /etc/hosts"), "600\n10.77.0.12 n2");
    assert_eq!(site.on(2, "find / /run /var -xdev -name 'deployer.tmp.*' -o -name .deployer-part"), "");
    assert_eq!(site.scratch.path("tmp").read_dir().unwrap().count(), 0);

    let status = site.scratch.deployer("stack status site -o json").kubeconfig("admin.conf").ok().json();
    assert!(
        status["build"]["stages"].as_array().unwrap().iter().all(|stage| stage["state"] == "succeeded"),
        "{status:#}"
    );
    let summary = &status["build"]["summary"];
    assert_eq!((shape(summary).as_str(), &summary["networkPlugin"]), ("n1 n2: 1/1/1", &json!("bridge")));
    let left = summary["certificatesExpire"]
        .as_str()
        .unwrap()
        .parse::<jiff::Timestamp>()
        .unwrap()
        .duration_since(jiff::Timestamp::now());
    assert_eq!((left.as_hours() + 12) / 24, 365);
    assert!(!site.scratch.home().join(".local/state/deployer/clusters/site.json").exists());
}

fn a_second_run_changes_nothing(site: &Site) {
    let status = "get configmap deployer.stack.site -o jsonpath={.metadata.resourceVersion}";
    let state = || [site.on(1, FINGERPRINT), site.on(2, FINGERPRINT), site.kubectl(1, status)];
    let before = state();
    site.ensure_unchanged();
    assert_eq!(state(), before);
}

fn only_what_differs_is_put_right(site: &mut Site) {
    site.on(2, "echo >>/opt/cni/bin/loopback");
    site.vars["maxPods"] = 60.into();
    let report = site.ensure("a changed setting of the kubelet", "-o json").ok().json();
    let overlay = "/etc/deployer/kubelet.conf.d/50-overlay.conf";
    assert_eq!(
        changes(&report).join("; "),
        format!(
            "n1 write {overlay}; n1 restart kubelet; n2 write {overlay}, /opt/cni/bin/loopback; n2 restart kubelet"
        )
    );
    eventually("the node has the setting", || {
        site.kubectl(1, "get node n2 -o jsonpath={.status.capacity.pods}") == "60"
    });
}

fn a_bad_setting_stops_at_the_first_host(site: &mut Site) {
    let worker = site.on(2, FINGERPRINT);
    site.vars["maxPods"] = (-1).into();
    // The second run finds nothing left to write on n1, and must not take that for a reason to go on.
    for _ in 0..2 {
        site.ensure("a setting that the kubelet refuses", "--timeout 5s")
            .fails_with("n1 is not healthy")
            .says("maxPods");
        assert_eq!(site.on(2, FINGERPRINT), worker);
    }
    site.vars["maxPods"] = 60.into();
    site.ensure("the corrected setting", "").ok().prints("1 host changed");
    site.ensure_unchanged();
}

fn waiting_explains_what_is_wrong_on_real_nodes(site: &Site) {
    let install = |name: &str, setting: &str| {
        let command = site.scratch.deployer(format!("ensure-chart {name} --wait --timeout 40s --set nodePort=null"));
        command.arg(repo("testdata/hosts/web")).args(["--set-literal", setting]).kubeconfig("admin.conf").spawn()
    };
    let missing = install("missing", "image=127.0.0.1:1/absent:1");
    let crashing = install("crashing", "serve=echo out of luck; exit 7");
    let hooked = install("hooked", "check=echo the schema is $((40 + 2)) versions behind; exit 1");
    missing.wait().fails_with("127.0.0.1:1/absent:1");
    crashing.wait().fails_with("out of luck");
    hooked.wait().fails_with("the schema is 42 versions behind");
}

fn the_controller_runs_in_a_pod(site: &Site) {
    // The test's own build is mostly debug information.
    site.scratch.command("strip", "-o small").arg(&site.program).ok();
    site.scratch.command(repo("scripts/image"), "small image.tar --name registry.example/deployer:1 --level 0").ok();
    let image = std::fs::read(site.scratch.path("image.tar")).unwrap();
    site.ssh(2, "ctr --namespace k8s.io images import -").stdin(image).ok();
    site.kubectl(1, "create namespace deployer");
    site.kubectl(1, "label namespace deployer pod-security.kubernetes.io/enforce=restricted");
    let values = "--set image.repository=registry.example/deployer --set-string image.tag=1";
    let install = site.scratch.deployer(format!("ensure-chart deployer -n deployer --wait --timeout 100s {values}"));
    install.arg(repo("charts/deployer-controller")).kubeconfig("admin.conf").ok();

    site.kubectl(1, "create rolebinding edit -n web --clusterrole edit --serviceaccount web:default");
    let step =
        json!({"name": "note", "yaml": [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "note"}}]});
    let metadata = json!({"name": "notes", "namespace": "web"});
    let stack =
        json!({"apiVersion": "deployer.dev/v1", "kind": "Stack", "metadata": metadata, "spec": {"steps": [step]}});
    site.kubectl_command(1, "create -f -").stdin(stack.to_string()).ok();
    site.kubectl(1, "wait -n web stack/notes --for condition=Ready --timeout 60s");
    site.kubectl(1, "delete -n web configmap note");
    site.kubectl(1, "wait -n web configmap/note --for create --timeout 30s");
}
