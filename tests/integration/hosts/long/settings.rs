//! Changes to the file of a running cluster.

use serde_json::json;

use crate::hosts::site::{FINGERPRINT, IDENTITY, Site, changes, shape};

const API_SERVER: &str = "cat /etc/kubernetes/manifests/kube-apiserver.yaml";

#[test]
#[ignore = "needs the hosts of scripts/test-hosts"]
fn one_control_plane_grows_to_three_and_its_settings_follow_the_file() {
    let mut site = Site::with_hosts("1 2 3 4");
    site.list("1:control-plane 4:worker");
    site.ensure("two hosts to a cluster with its steps", "").ok().prints("at 10.77.0.11:6443");
    let identity = site.kubectl(1, IDENTITY);
    labels_and_created_files_go_with_their_entries(&mut site);

    site.list("1:control-plane 2:control-plane 3:control-plane 4:worker");
    site.ensure("growing to three control planes", "").ok().prints("n4  point its kubelet to 127.0.0.1:6444");
    assert_eq!(shape(&site.ensure_unchanged()), "n1 n2 n3 n4: 3/1/3");

    let flag = |name: &str| json!([{"name": name, "value": "2h"}]);
    site.vars["clusterConfiguration"] = json!({"apiServer": {"extraArgs": flag("no-such-flag")}});
    let before = [1, 2, 3].map(|host| site.on(host, API_SERVER));
    let failed = site.ensure("a flag that the API server refuses", "").fails_with("n1 has its earlier settings again");
    failed.says("unknown flag: --no-such-flag");
    assert_eq!([1, 2, 3].map(|host| site.on(host, API_SERVER)), before);
    site.kubectl(1, "get --raw /readyz");

    site.vars["clusterConfiguration"] =
        json!({"apiServer": {"certSANs": ["api.test"], "extraArgs": flag("event-ttl")}});
    site.ensure("a new name and a new flag on three control planes", "").ok().prints("3 hosts changed");
    for host in 1..=3 {
        assert!(site.on(host, API_SERVER).contains("--event-ttl=2h"));
        assert_eq!(site.kubectl(host, &format!("--tls-server-name api.test {IDENTITY}")), identity);
    }
    site.ensure_unchanged();

    let before = site.on(1, FINGERPRINT);
    site.vars["clusterConfiguration"]["networking"] = json!({"dnsDomain": "other.test"});
    site.vars["maxPods"] = 60.into();
    site.ensure("a refusal", "").fails_with("networking.dnsDomain is cluster.local, and cannot become other.test");
    assert_eq!(site.on(1, FINGERPRINT), before);
}

fn labels_and_created_files_go_with_their_entries(site: &mut Site) {
    site.kubectl(1, "label node n4 by=hand");
    site.vars["hosts"][1]["labels"] = json!({"disk": "ssd"});
    site.vars["note"] = "/etc/issue".into();
    site.ensure("a file that takes the place of another", "").ok();
    assert!(!site.has(4, "/etc/note"));

    site.vars["hosts"][1]["labels"] = json!({});
    site.vars["note"] = "/etc/note".into();
    let report = site.ensure("a label and a file that leave the stack", "-o json").ok().json();
    assert!(site.has(4, "/etc/issue"), "{:?}", changes(&report));
    assert_eq!(site.kubectl(1, "get nodes -l by=hand,!disk -o name"), "node/n4");
}
