//! From one minor version of Kubernetes to the next.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::client::without_failed_requests;
use crate::hosts::site::{FINGERPRINT, IDENTITY, Site, finish, patiently, shape, timed};

/// Asserts that the cluster, its kubelets and its own pods all have the minor version `wanted`.
fn assert_version(site: &Site, cluster: &Value, wanted: &str) {
    let nodes = cluster["nodes"].as_array().unwrap().iter().map(|node| &node["version"]);
    assert!(
        nodes.chain([&cluster["kubernetesVersion"]]).all(|it| it.as_str().unwrap().contains(wanted)),
        "{cluster:#}"
    );
    let images = site.kubectl(1, "get pods -n kube-system -o jsonpath={.items[*].spec.containers[*].image}");
    assert!(images.split(' ').filter(|it| it.contains("/kube-")).all(|it| it.contains(wanted)), "{images}");
}

#[test]
#[ignore = "needs the hosts of scripts/test-hosts"]
fn three_control_planes_serve_through_an_upgrade_a_kill_and_the_loss_of_one() {
    let mut site = Site::with_former_hosts("1 2 3 4");
    site.list("1:control-plane 2:control-plane 3:control-plane+worker 4:worker");
    site.ensure("four hosts to a cluster with its own endpoint", "").ok().prints("at 127.0.0.1:6444");
    assert_version(&site, &site.ensure_unchanged(), "1.33.");
    site.kubectl(1, "create configmap dear --from-literal word=kept");
    site.kubectl(1, "create poddisruptionbudget web -n web --selector app=web --min-available 1");

    site.pack_upgrade();
    let preview = site.ensure("a dry run", "--dry-run").ok().prints("n1  save a backup");
    (1..=4).fold(preview, |preview, host| preview.prints(&format!("n{host}  upgrade to Kubernetes v1.34.")));
    without_failed_requests(&site, 4, || {
        let (began, mut run) = (Instant::now(), site.start(""));
        let has_new_server = || site.on(2, "cat /etc/kubernetes/manifests/kube-apiserver.yaml").contains(":v1.34.");
        patiently(|| {
            std::thread::sleep(Duration::from_secs(2));
            !run.is_running() || has_new_server()
        });
        assert!(run.is_running(), "{}", run.log());
        run.kill();
        eprintln!("{:6.1} s  an upgrade, until it is killed at the second host", began.elapsed().as_secs_f64());
        site.ensure("the rest of the upgrade", "")
            .ok()
            .prints("n2  upgrade")
            .lacks("n1  upgrade")
            .lacks("save a backup");
    });
    let cluster = site.ensure_unchanged();
    assert_eq!(shape(&cluster), "n1 n2 n3 n4: 3/2/3");
    assert_version(&site, &cluster, "1.34.");
    assert_eq!(site.kubectl(1, "get configmap dear -o jsonpath={.data.word}"), "kept");
    assert_eq!(site.kubectl(1, "get nodes -o jsonpath={.items[*].spec.unschedulable}"), "");
    site.deployer("ensure-cluster --bundle former.tar").fails_with("cannot be downgraded");

    the_others_work_without_the_first(&site);
}

fn the_others_work_without_the_first(site: &Site) {
    site.machine("off 1");
    let ready = || site.kubectl(2, r#"get nodes -o jsonpath={.items[*].status.conditions[?(@.type=="Ready")].status}"#);
    // The others have had as long to report as the first, once it counts as lost.
    patiently(|| {
        std::thread::sleep(Duration::from_secs(10));
        ready().starts_with("Unknown")
    });
    std::thread::sleep(Duration::from_secs(20));
    assert_eq!(ready(), "Unknown True True True");
    site.ensure("a refusal", "").fails_with("n1: SSH failed").lacks("n2:");
    site.deployer("cluster backup --to site.backup").ok().says("n1: SSH failed");
    site.machine("up 1");
    site.ensure("a run after the first control plane is back", "").ok().prints("nodes: 4,").lacks("NotReady");
}

#[test]
#[ignore = "needs the hosts of scripts/test-hosts"]
fn an_upgrade_is_checked_and_planned_outlives_a_power_cut_and_can_be_undone() {
    let mut site = Site::with_former_hosts("1 2 3");
    site.list("1:control-plane+worker 2:worker 3:etcd");
    site.ensure("three hosts to a cluster with its steps", "").ok();
    let identity = site.kubectl(1, IDENTITY);
    site.pack_upgrade();
    what_would_be_lost_is_refused(&site);

    site.ensure("a plan", "--plan-out plan.json").ok().prints("n2  drain its node").prints("n3  restart etcd");
    site.vars["maxPods"] = 60.into();
    site.ensure("a refusal", "--plan plan.json").fails_with("n1: the plan does not include");
    site.vars["maxPods"] = 50.into();

    site.kubectl(1, "create poddisruptionbudget web -n web --selector app=web --min-available 2");
    site.ensure("a drain that a budget forbids", "--plan plan.json --timeout 90s").fails_with("disruption budget");
    assert!(site.on(2, "kubelet --version").contains("v1.33."));
    site.kubectl(1, "delete poddisruptionbudget web -n web");

    let mut run = site.start("");
    patiently(|| !run.is_running() || site.has(2, "/var/lib/deployer/due/node-upgrade"));
    site.machine("off 2");
    site.machine("up 2");
    timed("an upgrade in which a host loses its power", run).fails_with("n2");
    site.ensure("the rest of the upgrade", "").ok().prints("n2  upgrade").lacks("n1  upgrade");
    assert_version(&site, &site.ensure_unchanged(), "1.34.");
    assert!(site.on(3, "cat /etc/kubernetes/manifests/etcd.yaml").contains("etcd:3.5.16"));

    let saved = site.on(3, "base64 --wrap 0 /var/lib/deployer/backups/before-v1.34.*.tar");
    site.scratch.write("site.backup", BASE64_STANDARD.decode(saved).unwrap());
    site.deployer("cluster reset --yes").ok();
    site.deployer("cluster restore --yes --from site.backup --bundle bundle.tar").fails_with("is of Kubernetes v1.33.");
    let restore = site.deployer("cluster restore --yes --from site.backup --bundle former.tar -o json");
    let report = timed("going back with the backup that the upgrade made", restore.spawn()).ok().json();
    assert_eq!((shape(&report["cluster"]).as_str(), site.kubectl(1, IDENTITY)), ("n1 n2: 1/2/1", identity));
    assert!(report["cluster"]["kubernetesVersion"].as_str().unwrap().contains("1.33."));
}

fn what_would_be_lost_is_refused(site: &Site) {
    let before = site.on(1, FINGERPRINT);
    site.kubectl(
        1,
        "run dear --image registry.example/tools/busybox:1 --overrides {\"spec\":{\"nodeName\":\"n2\"}} -- sleep 3600",
    );
    site.ensure("a refusal", "").fails_with("n2: Pod/default/dear has no controller");
    site.kubectl(1, "delete pod dear --grace-period 1");

    site.on(2, "systemctl stop kubelet");
    site.ensure("a refusal", "--timeout 5s").fails_with("n2: only a healthy cluster is upgraded");
    site.on(2, "systemctl start kubelet");
    assert_eq!(site.on(1, FINGERPRINT), before);
}

#[test]
#[ignore = "needs the hosts of scripts/test-hosts"]
fn workers_are_upgraded_in_batches_of_max_unavailable() {
    let mut site = Site::with_former_hosts("1 2 3 4");
    site.list("1:control-plane+worker 2:worker 3:worker 4:worker");
    site.vars["maxUnavailable"] = 2.into();
    site.ensure("four hosts to a cluster with its steps", "").ok();
    site.pack_upgrade();

    let (began, mut run, mut batches) = (Instant::now(), site.start(""), BTreeSet::new());
    while run.is_running() {
        // This fails while the only API server restarts.
        let cordoned = "get nodes --field-selector spec.unschedulable=true -o jsonpath={.items[*].metadata.name}";
        batches.insert(site.kubectl_command(1, cordoned).run().stdout);
        std::thread::sleep(Duration::from_secs(2));
    }
    finish(run).ok();
    eprintln!("{:6.1} s  upgrading a control plane, and three workers two at a time", began.elapsed().as_secs_f64());
    // The two of a batch do not begin and end at the same moment.
    batches.retain(|nodes| !["", "n2", "n3"].contains(&nodes.as_str()));
    assert_eq!(Vec::from_iter(batches), ["n1", "n2 n3", "n4"]);
    assert_version(&site, &site.ensure_unchanged(), "1.34.");
}

#[test]
#[ignore = "needs the hosts of scripts/test-hosts"]
fn a_release_with_an_api_that_goes_holds_the_upgrade_back() {
    let mut site = Site::with_former_hosts("1");
    site.list("1:control-plane+worker");
    let flag = json!({"name": "runtime-config", "value": "admissionregistration.k8s.io/v1beta1=true"});
    site.vars["clusterConfiguration"] = json!({"apiServer": {"extraArgs": [flag]}});
    site.ensure("one host to a cluster with its steps", "").ok();
    let install = |site: &Site, version: &str| {
        let binding = json!({
            "apiVersion": format!("admissionregistration.k8s.io/{version}"),
            "kind": "ValidatingAdmissionPolicyBinding",
            "metadata": {"name": "rule"},
            "spec": {"policyName": "rule", "validationActions": ["Warn"]},
        });
        site.scratch.write("rule/Chart.yaml", "{apiVersion: v2, name: rule, version: 1.0.0}");
        site.scratch.write("rule/templates/binding.yaml", binding.to_string());
        site.scratch.deployer("ensure-chart rule ./rule").kubeconfig("admin.conf").ok();
    };
    install(&site, "v1beta1");

    site.pack_upgrade();
    let refused = site.ensure("a refusal", "").fails_with("the release default/rule has");
    refused.says("admissionregistration.k8s.io/v1beta1 ValidatingAdmissionPolicyBinding");
    install(&site, "v1");
    site.ensure("upgrading one host", "").ok();
    assert_version(&site, &site.ensure_unchanged(), "1.34.");
}
