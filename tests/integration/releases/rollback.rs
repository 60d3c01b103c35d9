//! A rollback loses nothing that was there before, and is finished by the same command.

use rustix::process::Signal;

use crate::support::fixtures::{config_map, job};
use crate::support::{Space, eventually};

#[test]
fn a_rollback_never_deletes_what_was_adopted() {
    let space = Space::new();
    space.apply(config_map("ours", "{}") + &config_map("helms", "{}"));
    let adopted_at = std::time::Instant::now();
    let chart = |names: &[&str]| {
        space.chart("app", "1.0.0", &[&names.iter().map(|name| config_map(name, "{}")).collect::<String>()]);
    };
    chart(&["a"]);
    space.deployer("ensure-chart app app").ok();
    chart(&["a", "ours", "made"]);
    space.deployer("ensure-chart app app --adopt").ok();
    for _ in 0..2 {
        space.deployer("ensure-chart app app --new-revision").ok();
    }
    // Only its age tells that Helm adopted an object, and the API server counts that in seconds.
    eventually("a second has passed", || adopted_at.elapsed().as_secs() >= 1);
    chart(&["a", "ours", "made", "helms"]);
    space.helm3("upgrade app app --take-ownership").ok();
    space.deployer("rollback app 1 --delete-data").ok().prints("1 deleted, 2 kept");
    assert_eq!(space.config_maps(), ["a", "helms", "ours"]);
}

/// Revision 1 is good and has a hook that holds a rollback up, and revision 2 is bad.
fn space_with_bad_revision() -> Space {
    let space = Space::new();
    let hook = job("slow", "helm.sh/hook: post-rollback, sandbox.deployer/simulate: hold", "");
    space.chart("good", "1.0.0", &[&config_map("a", "{k: good}"), &hook]);
    space.chart("bad", "2.0.0", &[&config_map("a", "{k: bad}")]);
    space.deployer("ensure-chart app good").ok();
    space.deployer("ensure-chart app bad").ok();
    space
}

#[track_caller]
fn assert_finishes(space: &Space, command: &str) {
    space.deployer(command).arg("--no-hooks").ok();
    assert_eq!(space.get("ConfigMap", "a")["data"]["k"], "good");
    space.deployer("status app").ok().prints("Rollback to 1");
}

#[test]
fn the_same_command_finishes_a_rollback_that_was_interrupted_or_timed_out() {
    for command in ["rollback app", "rollback app 1 --history-max 1"] {
        let space = space_with_bad_revision();
        let mut run = space.deployer(command).spawn();
        run.wait_for("waiting");
        run.signal(Signal::INT);
        run.wait().exits_with(130);
        space.deployer(command).args("--timeout 3s").fails_with("timed out");
        assert_finishes(&space, command);
    }
}

#[test]
fn the_same_command_finishes_a_rollback_that_was_killed() {
    // The writes are the lock, the new record, the ConfigMap and the old record.
    std::thread::scope(|scope| {
        for write in 1..=4 {
            scope.spawn(move || {
                let space = space_with_bad_revision();
                assert!(space.proxy().kill_after_write(write, space.deployer("rollback app --no-hooks")));
                space.expire_locks();
                assert_finishes(&space, "rollback app");
            });
        }
    });
}
