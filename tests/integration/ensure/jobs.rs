//! Jobs in plain YAML that their TTL removes.

use serde_json::json;

use crate::support::fixtures::job;
use crate::support::{Cmd, Space, eventually, repo};

const RECORD: &str = "deployer.job.once";

fn ensure(space: &Space, annotations: &str) -> Cmd {
    space.write("app.yaml", job("once", annotations, "ttlSecondsAfterFinished: 0"));
    space.deployer("ensure-yaml -f app.yaml --wait")
}

fn await_expiry(space: &Space) {
    eventually("the job has expired", || !space.exists("Job", "once"));
}

#[test]
fn an_expired_job_runs_again_only_if_it_changed_or_on_request() {
    let space = Space::new().editor();
    let assert_runs = |command: Cmd| {
        command.ok().prints("1 created");
        await_expiry(&space);
    };
    space.assert_no_writes(|| ensure(&space, "").arg("--dry-run").ok());
    assert_runs(ensure(&space, ""));
    space.assert_no_writes(|| ensure(&space, "").ok().prints("removed by its TTL").lacks("warning"));
    space.assert_no_writes(|| ensure(&space, "").arg("--check").ok());
    assert_runs(ensure(&space, "").arg("--recreate"));
    assert_runs(ensure(&space, "version: two"));
    space.assert_no_writes(|| ensure(&space, "version: two").ok());

    space.deployer("remove -f app.yaml").ok();
    assert!(space.config_maps().is_empty());
    assert_runs(ensure(&space, "version: two"));
}

#[test]
fn a_job_that_was_seen_to_fail_is_not_taken_for_done() {
    let space = Space::new();
    for _ in 0..2 {
        ensure(&space, "sandbox.deployer/simulate: fail").fails_with("Job/");
        await_expiry(&space);
    }
}

#[test]
fn a_record_that_a_killed_run_did_not_write_is_made_up_for() {
    let space = Space::new();
    space.write("app.yaml", job("once", "", "ttlSecondsAfterFinished: 3600"));
    let run = || space.deployer("ensure-yaml -f app.yaml");
    assert!(space.proxy().kill_after_write(1, run()));
    run().ok();
    let requests = space.requests_during(|| run().ok());
    assert!(!requests.iter().any(|request| request.is_write() || request.to_string().contains(RECORD)));
    space.delete("Job", "once");
    space.assert_no_writes(|| run().ok().prints("removed by its TTL"));
}

#[test]
fn the_first_format_of_a_jobs_record_is_read_and_a_later_one_refused() {
    let space = Space::new().in_namespace("job-record-sample");
    space.apply(std::fs::read_to_string(repo("testdata/formats/job-record-1.yaml")).unwrap());
    space.assert_no_writes(|| ensure(&space, "").ok().prints("removed by its TTL"));
    space.patch("ConfigMap", RECORD, json!({"data": {"format": "2"}}));
    space.assert_no_writes(|| ensure(&space, "").fails_with("newer version"));
}
