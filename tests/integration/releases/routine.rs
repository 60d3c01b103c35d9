//! Upgrades that only edit a release's objects, and so send some of their requests together.

use serde_json::json;

use super::survival::{all_at_once, assert_only_the_last_is_deployed};
use crate::support::fixtures::config_map;
use crate::support::{Fault, Space};

/// The charts `plain1` to `plain3`, which have the same objects and no hooks.
fn editor_with_plain_charts() -> Space {
    let space = Space::new().editor();
    for version in 1..=3 {
        let objects = [config_map("same", "{}"), config_map("edited", &format!("{{k{version}: x}}"))].concat();
        space.chart(&format!("plain{version}"), &format!("{version}.0.0"), &[&objects]);
    }
    space
}

#[test]
fn a_routine_upgrade_killed_after_any_write_is_finished_or_reversed_by_the_next_run() {
    const WRITES: usize = 5;
    all_at_once(0..WRITES * 3, |case| {
        let (space, write, next) = (editor_with_plain_charts(), 1 + case / 3, 1 + case % 3);
        space.deployer("ensure-chart app plain1").ok();
        assert!(space.proxy().kill_after_write(write, space.deployer("ensure-chart app plain2")), "write {write}");
        space.expire_locks();
        space.deployer(format!("ensure-chart app plain{next}")).ok();

        assert_eq!(space.get("ConfigMap", "edited")["data"], json!({format!("k{next}"): "x"}), "write {write}");
        assert_only_the_last_is_deployed(&space, &format!("write {write}, then version {next}"));
        space.assert_no_writes(|| space.deployer(format!("ensure-chart app plain{next}")).ok());
    });
}

#[test]
fn concurrent_routine_upgrades_make_one_revision() {
    let space = editor_with_plain_charts();
    space.deployer("ensure-chart app plain1").ok();
    all_at_once(0..8, |_| drop(space.deployer("ensure-chart app plain2").ok()));
    assert_eq!(space.states("app"), ["superseded", "deployed"]);
}

fn leave_two_deployed(space: &Space) {
    leave_two_deployed_by(space, 400, "cannot mark revision 1 of app as superseded");
}

/// Upgrades to `plain2`, but one of the two writes that end the upgrade is answered with `status`.
fn leave_two_deployed_by(space: &Space, status: u16, warning: &str) {
    space.deployer("ensure-chart app plain1").ok();
    let (proxy, mut patches) = (space.proxy(), 0);
    proxy.fail_when(move |method, target| {
        let is_patch_of_old = method == "PATCH" && target.contains("sh.helm.release.v1.app.v1");
        patches += usize::from(is_patch_of_old);
        (is_patch_of_old && patches > 1).then_some(Fault::Status(status))
    });
    let upgrade = space.deployer("ensure-chart app plain2").kubeconfig(proxy.kubeconfig());
    upgrade.ok().says(warning);
    assert_eq!(space.states("app"), ["deployed", "deployed"]);
}

#[test]
fn a_revision_that_was_not_marked_as_superseded_is_marked_by_the_next_run() {
    let cases: [(&str, &[&str]); 3] = [
        ("ensure-chart app plain2", &["superseded", "deployed"]),
        ("ensure-chart app plain3", &["superseded", "superseded", "deployed"]),
        ("rollback app", &["superseded", "superseded", "deployed"]),
    ];
    all_at_once(0..cases.len(), |case| {
        let (space, (command, states)) = (editor_with_plain_charts(), cases[case]);
        leave_two_deployed(&space);
        space.deployer(command).ok();
        assert_eq!(space.states("app"), states, "{command}");
    });
}

#[test]
fn an_upgrade_warns_if_its_lock_expires_before_the_old_revision_is_marked() {
    leave_two_deployed_by(&editor_with_plain_charts(), 503, "there was no time to update the old revisions of app");
}

#[test]
fn helm_goes_by_the_newer_of_two_deployed_revisions() {
    for helm in [Space::helm, Space::helm3] {
        let space = editor_with_plain_charts();
        leave_two_deployed(&space);
        helm(&space, "get manifest app").ok().prints("k2");
        helm(&space, "upgrade app plain3").ok();
        assert_eq!(space.get("ConfigMap", "edited")["data"], json!({"k3": "x"}));
    }
}

#[test]
fn a_routine_upgrade_that_the_cluster_makes_impossible_gives_the_lock_back() {
    let space = editor_with_plain_charts();
    space.deployer("ensure-chart app plain1").ok();
    space.patch("ConfigMap", "same", json!({"metadata": {"annotations": {"meta.helm.sh/release-name": "other"}}}));
    space.deployer("ensure-chart app plain2").fails_with("other");
    assert_eq!(space.states("app"), ["deployed"]);
    assert_eq!(space.get("Secret", "sh.helm.release.v1.app.v1")["metadata"]["annotations"], json!(null));
    assert_eq!(space.get("ConfigMap", "edited")["data"], json!({"k1": "x"}));
}

#[test]
fn an_upgrade_of_the_same_objects_that_is_refused_for_its_input_writes_nothing() {
    let space = editor_with_plain_charts();
    space.deployer("ensure-chart app plain1").ok();
    let mut random = fastrand::Rng::with_seed(1);
    let mut noise = || format!("{{k: x{}}}", String::from_iter((0..700_000).map(|_| random.alphanumeric())));
    space.chart("huge", "2.0.0", &[&[config_map("same", &noise()), config_map("edited", &noise())].concat()]);
    for (arguments, cause) in
        [("huge", "the release is too large"), ("plain2 --output-field a=ConfigMap/other:.data.k2", "other")]
    {
        space.assert_no_writes(|| space.deployer(format!("ensure-chart app {arguments}")).fails_with(cause));
    }
}

#[test]
fn a_large_object_that_an_upgrade_repeats_stays_the_releases_and_is_repaired() {
    let space = Space::new().editor();
    let large = |letter: &str| config_map("large", &format!("{{k: {}}}", letter.repeat(100_000)));
    for (version, letter) in [(1, "a"), (2, "a"), (3, "b")] {
        let small = config_map("small", &format!("{{k{version}: x}}"));
        space.chart(&format!("v{version}"), &format!("{version}.0.0"), &[&large(letter), &small]);
    }
    space.deployer("ensure-chart app v1").ok();
    space.deployer("ensure-chart app v2").ok().prints("1 configured, 1 unchanged");
    space.patch("ConfigMap", "large", json!({"data": {"k": "edited by hand"}}));
    space.deployer("ensure-chart app v1").ok().prints("2 configured");
    space.deployer("ensure-chart app v3").ok().prints("2 configured");
    // Each of these records has parts that were copied from the one before it, in compressed form.
    for (revision, letter) in [(1, "a"), (2, "a"), (3, "a"), (4, "b")] {
        for helm in [Space::helm, Space::helm3] {
            helm(&space, format!("get manifest app --revision {revision}")).ok().prints(&letter.repeat(100_000));
        }
    }
    space.deployer("rollback app 2").ok();
    assert_eq!(space.get("ConfigMap", "large")["data"]["k"], "a".repeat(100_000));
}

#[test]
fn a_routine_upgrade_sends_requests_that_do_not_depend_on_each_other_together() {
    let space = editor_with_plain_charts();
    space.deployer("ensure-chart app plain1").ok();
    // Each of these requests fails until its partner has been sent, so one after the other they would never end.
    let (proxy, mut old_patches, mut new_patches) = (space.proxy(), 0, 0);
    proxy.fail_when(move |method, target| {
        let patches = |revision: &str| method == "PATCH" && target.contains(&format!("release.v1.app.{revision}"));
        let reads_objects = method == "GET" && target.contains("/configmaps");
        let is_early = (reads_objects && old_patches == 0) || (patches("v1") && old_patches > 0 && new_patches == 0);
        old_patches += usize::from(patches("v1"));
        new_patches += usize::from(patches("v2"));
        is_early.then_some(Fault::Status(503))
    });
    space.deployer("ensure-chart app plain2 --timeout 60s").kubeconfig(proxy.kubeconfig()).ok();
    assert_eq!(space.states("app"), ["superseded", "deployed"]);
}
