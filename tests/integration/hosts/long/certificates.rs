//! Renewing certificates, before and after they expire.

use std::time::Duration;

use serde_json::{Value, json};

use crate::hosts::site::{IDENTITY, Site, patiently, shape};
use crate::support::eventually;

const SHORT_LIFE: &str = "150s";

fn days_left(cluster: &Value) -> i64 {
    let expiry: jiff::Timestamp = cluster["certificatesExpire"].as_str().unwrap().parse().unwrap();
    (expiry.duration_since(jiff::Timestamp::now()).as_hours() + 12) / 24
}

#[test]
#[ignore = "needs the hosts of scripts/test-hosts"]
fn certificates_are_renewed_before_and_after_they_expire() {
    let mut site = Site::with_hosts("1 2 3");
    site.list("1:control-plane 2:worker+registry 3:etcd");
    site.vars["clusterConfiguration"] = json!({"certificateValidityPeriod": "2136h"});
    let built = site.ensure("three hosts to a cluster with its steps", "-o json").ok().json();
    assert_eq!(days_left(&built["cluster"]), 89);

    site.vars["clusterConfiguration"] = json!({"certificateValidityPeriod": "2184h"});
    let renewed = site.ensure("renewing certificates with 89 days left", "").ok();
    renewed.prints("n1  renew its certificates").prints("n3  renew its certificates").lacks("n2  renew");
    assert_eq!(days_left(&site.ensure_unchanged()), 91);

    site.vars["clusterConfiguration"] = json!({"certificateValidityPeriod": SHORT_LIFE});
    let registry_certificate = "find /etc/deployer /etc/containerd -name '*.crt' -exec cat {} +";
    let before = site.on(2, registry_certificate);
    site.ensure("renewing all certificates on request", "--renew-certificates").ok().prints("3 hosts changed");
    assert_ne!(site.on(2, registry_certificate), before);
    give_the_worker_an_expired_certificate(&site);
    patiently(|| {
        std::thread::sleep(Duration::from_secs(5));
        site.kubectl_command(1, IDENTITY).run().stderr.contains("certificate has expired")
    });
    // After a reboot, no connection from before the expiry is left.
    site.machine("off 1 2 3");
    site.machine("up 1 2 3");

    site.vars["clusterConfiguration"] = json!({});
    site.ensure("renewing expired certificates", "").ok().prints("n2  renew its certificates");
    let cluster = site.ensure_unchanged();
    assert_eq!((shape(&cluster).as_str(), days_left(&cluster)), ("n1 n2: 1/1/1", 365));
    site.kubectl(1, "delete pods -n web -l app=web");
    eventually("new pods answer", || site.page(2).contains("served by web-"));
}

/// The controller manager signs none for less than ten minutes.
fn give_the_worker_an_expired_certificate(site: &Site) {
    for name in ["ca.crt", "ca.key"] {
        site.scratch.write(name, site.on(1, &format!("cat /etc/kubernetes/pki/{name}")));
    }
    let openssl = |args: &str| site.scratch.command("openssl", args).ok().stdout;
    openssl("req -new -newkey rsa:2048 -nodes -keyout key -out request -subj /O=system:nodes/CN=system:node:n2");
    let pem =
        openssl("x509 -req -in request -CA ca.crt -CAkey ca.key -set_serial 1 -days 0") + &site.scratch.read("key");
    site.ssh(2, "cat >/var/lib/kubelet/pki/kubelet-client-current.pem").stdin(pem).ok();
}
