//! Kills, signals, rivals and a faulty network. All as a user who has only the `edit` role.

use std::time::Duration;

use deployer::{ChartApp, Deployer};
use rustix::process::Signal;

use crate::support::fixtures::{config_map, deployment, job};
use crate::support::{Fault, Space, block_on, eventually};

/// The charts `v1` to `v3`, each with ConfigMaps of its own, one that they share, and hooks.
fn editor_with_charts() -> Space {
    let space = Space::new().editor();
    for version in 1..=3 {
        let own = ["a", "b"].map(|name| config_map(&format!("{name}{version}"), "{}")).concat();
        let shared = config_map("shared", &format!("{{k{version}: x}}"));
        let transient = "helm.sh/hook: 'pre-install,pre-upgrade', helm.sh/hook-delete-policy: hook-succeeded";
        let hook = job(&format!("hook{version}"), transient, "");
        space.chart(
            &format!("v{version}"),
            &format!("{version}.0.0"),
            &[&own, &shared, &hook, &deployment("web", "", &format!("replicas: {version}"))],
        );
    }
    space
}

#[track_caller]
fn assert_converged(space: &Space, version: u32, story: &str) {
    assert_eq!(space.config_maps(), [format!("a{version}"), format!("b{version}"), "shared".into()], "{story}");
    assert_eq!(space.get("ConfigMap", "shared")["data"], serde_json::json!({format!("k{version}"): "x"}), "{story}");
    assert_eq!(space.names("Job"), [""; 0], "{story}");
    assert_only_the_last_is_deployed(space, story);
    space.assert_no_writes(|| space.deployer(format!("ensure-chart app v{version}")).ok());
}

#[track_caller]
pub(super) fn assert_only_the_last_is_deployed(space: &Space, story: &str) {
    let mut states = space.states("app");
    assert_eq!(states.pop().unwrap(), "deployed", "{story}");
    assert!(
        states.iter().all(|state| ["superseded", "failed", "uninstalled"].contains(&state.as_str())),
        "{story}: {states:?}"
    );
}

/// Runs `case` for each number at once.
pub(super) fn all_at_once(numbers: impl IntoIterator<Item = usize>, case: impl Fn(usize) + Sync) {
    std::thread::scope(|scope| {
        for number in numbers {
            let case = &case;
            scope.spawn(move || case(number));
        }
    });
}

#[test]
fn a_run_killed_after_any_write_is_finished_by_the_next() {
    const INSTALL_WRITES: usize = 8;
    const UPGRADE_WRITES: usize = 12;
    all_at_once(1..=INSTALL_WRITES + UPGRADE_WRITES, |case| {
        let space = editor_with_charts();
        let write = if case > INSTALL_WRITES { case - INSTALL_WRITES } else { case };
        if case > INSTALL_WRITES {
            space.deployer("ensure-chart app v1").ok();
        }
        assert!(
            space.proxy().kill_after_write(write, space.deployer("ensure-chart app v2")),
            "case {case} ended early"
        );
        space.expire_locks();
        let next = if case % 2 == 0 { 2 } else { 3 };
        space.deployer(format!("ensure-chart app v{next}")).ok();
        assert_converged(&space, next, &format!("case {case}"));
    });
}

#[test]
fn a_killed_removal_is_finished_or_reversed_by_the_next_run() {
    all_at_once(1..=6, |write| {
        let space = editor_with_charts();
        space.deployer("ensure-chart app v1").ok();
        assert!(space.proxy().kill_after_write(write, space.deployer("remove app")));
        space.expire_locks();
        if write % 2 == 0 {
            space.deployer("remove app").ok();
            assert!(space.config_maps().is_empty() && space.states("app").is_empty(), "write {write}");
        } else {
            space.deployer("ensure-chart app v2").ok();
            assert_converged(&space, 2, &format!("write {write}"));
        }
    });
}

#[test]
fn concurrent_runs_all_succeed_and_make_one_revision() {
    let space = editor_with_charts();
    for version in [1, 2] {
        all_at_once(0..8, |_| drop(space.deployer(format!("ensure-chart app v{version}")).ok()));
        assert_eq!(space.states("app").len(), version as usize);
        assert_converged(&space, version, "");
    }
}

#[test]
fn runs_succeed_when_a_tenth_of_all_requests_fail() {
    let faults = std::sync::Mutex::new(Vec::new());
    all_at_once(0..10, |seed| {
        let space = editor_with_charts();
        let proxy = space.proxy();
        proxy.fail_randomly(0.1, seed as u64, Fault::ALL);
        for version in ["v1", "v2"] {
            space.deployer(["ensure-chart", "app", version, "--wait"]).kubeconfig(proxy.kubeconfig()).ok();
        }
        assert_eq!(space.states("app").len(), 2);
        assert_converged(&space, 2, &format!("seed {seed}"));
        faults.lock().unwrap().extend(proxy.faults());
    });
    assert!(Fault::ALL.iter().all(|fault| faults.lock().unwrap().contains(fault)));
}

/// The one test that waits the 15 seconds after which a lock counts as abandoned. Its cases share that wait.
#[test]
fn abandoned_locks_are_taken_over() {
    let cases = [
        a_holder_that_was_cut_off_writes_nothing_over_its_successor,
        a_run_with_nothing_to_change_clears_an_abandoned_claim,
        a_killed_stack_and_its_steps_are_taken_over,
    ];
    all_at_once(0..cases.len(), |case| cases[case]());
}

fn a_run_with_nothing_to_change_clears_an_abandoned_claim() {
    let space = editor_with_charts();
    space.deployer("ensure-chart app v1").ok();
    assert!(space.proxy().kill_after_write(1, space.deployer("ensure-chart app v2")));
    space.deployer("ensure-chart app v1").ok().says("delayed");
    space.deployer("ensure-chart app v1").ok().lacks("delayed");
}

fn a_killed_stack_and_its_steps_are_taken_over() {
    let space = editor_with_charts();
    stuck_chart(&space);
    let ensure = |chart: &str| {
        let steps = format!("[{{name: app, chart: ./{chart}}}]");
        space.write("stack.yaml", format!("{{apiVersion: deployer/v1, kind: Stack, name: shop, steps: {steps}}}"));
        space.deployer("ensure-stack -f stack.yaml")
    };
    let run = ensure("stuck").spawn();
    eventually("the hook runs", || space.exists("Job", "slow"));
    run.kill();
    // The step's lock was taken within the stack's, so it needs no wait of its own.
    ensure("v1").ok().says("to finish with the stack shop").lacks("to finish with app");
    assert_eq!(space.states("app"), ["failed", "deployed"]);
}

fn a_holder_that_was_cut_off_writes_nothing_over_its_successor() {
    let space = editor_with_charts();
    space.deployer("ensure-chart app v1").ok();
    let proxy = space.proxy();
    proxy.hold_after_write(2);
    let mut sleeper = space.deployer("ensure-chart app v2").kubeconfig(proxy.kubeconfig()).spawn();
    assert!(proxy.wait_until_held(&mut sleeper));
    sleeper.signal(Signal::STOP);
    space.deployer("ensure-chart app v3").ok().says("delayed");
    proxy.release();
    sleeper.signal(Signal::CONT);
    // It finds that it has been overtaken, and takes a turn of its own.
    sleeper.wait().ok().prints("revision 4");
    assert_converged(&space, 2, "");
}

fn stuck_chart(space: &Space) {
    space.chart("stuck", "1.0.0", &[&job("slow", "helm.sh/hook: pre-install, sandbox.deployer/simulate: hold", "")]);
}

#[test]
fn a_signal_gives_the_lock_back() {
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let space = editor_with_charts();
        stuck_chart(&space);
        let mut run = space.deployer("ensure-chart app stuck").spawn();
        run.wait_for("waiting");
        run.signal(signal);
        run.wait().exits_with(code).says("interrupted");
        assert_eq!(space.states("app"), ["failed"]);
        space.deployer("ensure-chart app v1").ok().lacks("delayed");
    }
}

#[test]
fn a_dropped_future_gives_the_lock_back() {
    let space = editor_with_charts();
    stuck_chart(&space);
    let deployer = block_on(async { Deployer::new(space.config()).unwrap() });
    let (copy, app) = (deployer.clone(), ChartApp::new("app", space.path("stuck")));
    let run = block_on(async { [tokio::spawn(async move { copy.ensure_chart(app).await })] });
    eventually("the hook runs", || space.exists("Job", "slow"));
    run[0].abort();
    block_on(deployer.settle());
    assert_eq!(space.states("app"), ["failed"]);
}

#[test]
fn the_timeout_bounds_the_whole_run() {
    let space = editor_with_charts();
    stuck_chart(&space);
    space.deployer("ensure-chart app stuck --timeout 5s").fails_with("timed out");
    assert!(space.states("app").iter().all(|state| state == "failed"));
}

#[test]
fn a_restart_of_the_api_server_and_a_late_webhook_are_waited_out() {
    let space = Space::private();
    space.apply(
        "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: late},
          webhooks: [{name: late.example.com, admissionReviewVersions: [v1], sideEffects: None,
            objectSelector: {matchLabels: {guarded: 'yes'}}, clientConfig: {service: {name: absent, namespace: default}},
            rules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]}]}",
    );
    space.chart("app", "1.0.0", &[&config_map("a, labels: {guarded: 'yes'} ", "{}")]);
    eventually("the webhook is in force", || {
        space.kubectl("create --dry-run=server -f app/templates/all.yaml").run().stderr.contains("webhook")
    });
    let app = ChartApp::new("app", space.path("app")).timeout(Duration::from_secs(120));
    let mut run = space.deployer("ensure-chart app app").spawn();
    run.wait_for("failed calling webhook");
    block_on(space.sandbox().restart_api_server()).unwrap();
    space.delete("ValidatingWebhookConfiguration", "late");
    run.wait().ok();
    assert!(!block_on(async { Deployer::new(space.config())?.ensure_chart(app).await }).unwrap().changed());
}
