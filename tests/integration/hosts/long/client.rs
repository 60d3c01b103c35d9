//! A client that keeps writing to the API through a node's proxy, as that node's kubelet does.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{scope, sleep};
use std::time::Duration;

use crate::hosts::site::Site;
use crate::support::{Outcome, eventually};

const URL: &str = "https://127.0.0.1:16444/api/v1/namespaces/default/configmaps/pulse";

/// Stops the client also when the work panics.
struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// Does `work`, and asserts that meanwhile no request from `node` fails twice in a row.
pub fn without_failed_requests(site: &Site, node: u8, work: impl FnOnce()) {
    site.kubectl(1, "create configmap pulse");
    site.kubectl(1, "create rolebinding pulse --clusterrole edit --serviceaccount default:default");
    let authorization = format!("Authorization: Bearer {}", site.kubectl(1, "create token default"));
    let _tunnel = site.login(node).args("-N -L 127.0.0.1:16444:127.0.0.1:6444").spawn();
    let write = |count: usize| {
        let patch = format!(r#"--request PATCH --data {{"data":{{"count":"{count}"}}}} {URL}"#);
        let curl =
            site.scratch.command("curl", format!("--silent --show-error --fail --insecure --max-time 15 {patch}"));
        curl.args(["--header", &authorization, "--header", "Content-Type: application/merge-patch+json"]).run()
    };
    let is_ok = |outcome: &Outcome| outcome.status.success();
    eventually("the proxy answers", || is_ok(&write(0)));

    let is_done = AtomicBool::new(false);
    let client = || {
        let (mut count, mut retries, mut failures) = (0, 0, Vec::new());
        while !is_done.load(Ordering::Relaxed) {
            count += 1;
            let (began, first) = (jiff::Timestamp::now(), write(count));
            if !is_ok(&first) {
                eprintln!("a write from {began:.1} failed at {:.1}: {}", jiff::Timestamp::now(), first.stderr.trim());
                retries += 1;
                sleep(Duration::from_secs(1));
                failures.extend(Some(write(count)).filter(|again| !is_ok(again)).map(|again| again.stderr));
            }
            sleep(Duration::from_millis(250));
        }
        eprintln!("{count} writes, of which {retries} were tried again");
        failures
    };
    let failures = scope(|threads| {
        let (client, stop) = (threads.spawn(client), Stop(&is_done));
        work();
        drop(stop);
        client.join().unwrap()
    });
    eprintln!("{}", site.on(node, "journalctl --unit deployer-proxy --utc --output short-precise --no-hostname"));
    assert_eq!(failures, Vec::<String>::new());
}
