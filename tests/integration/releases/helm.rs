//! Helm 3, Helm 4 and we take turns on one release.

use serde_json::json;

use crate::support::Space;
use crate::support::fixtures::{config_map, deployment};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Tool {
    Helm3,
    Helm4,
    Deployer,
}

const TOOLS: [Tool; 3] = [Tool::Helm3, Tool::Helm4, Tool::Deployer];

impl Tool {
    #[track_caller]
    fn run(self, space: &Space, helms: &str, ours: &str) -> crate::support::Outcome {
        match self {
            Self::Helm3 => space.helm3(helms).ok(),
            Self::Helm4 => space.helm(helms).ok(),
            Self::Deployer => space.deployer(ours).ok(),
        }
    }

    fn deploy(self, space: &Space, step: &str) {
        let inputs = format!("app app --set step={step}");
        self.run(space, &format!("upgrade --install {inputs}"), &format!("ensure-chart {inputs}"));
    }
}

/// Each step has a key, a variable and an object of its own, and a value that all steps set.
fn space_with_chart() -> Space {
    let space = Space::new();
    let data = "\n  shared: {{ .Values.step }}\n  {{ .Values.step }}: x";
    let web = deployment("web", "env: [{name: '{{ .Values.step }}', value: x}]", "");
    let secret = "---\napiVersion: v1\nkind: Secret\nmetadata: {name: s}\ndata:\n  {{ .Values.step }}: eA==\n";
    space.chart("app", "1.0.0", &[&config_map("main", data), &config_map("'{{ .Values.step }}'", "{}"), &web, secret]);
    space
}

#[track_caller]
fn assert_is_at(space: &Space, step: &str, story: [Tool; 3]) {
    let env = &space.get("Deployment", "web")["spec"]["template"]["spec"]["containers"][0]["env"];
    let found =
        json!([space.get("ConfigMap", "main")["data"], env, space.get("Secret", "s")["data"], space.config_maps()]);
    let expected = json!([{"shared": step, step: "x"}, [{"name": step, "value": "x"}], {step: "eA=="}, ["main", step]]);
    assert_eq!(found, expected, "{story:?}");
}

#[test]
fn each_upgrades_rolls_back_and_uninstalls_what_the_others_made() {
    use Tool::{Deployer, Helm3, Helm4};
    // Every order in which we follow or precede each Helm. What the two Helms do to each other is their own affair.
    let stories = [
        [Helm3, Deployer, Helm4],
        [Helm4, Deployer, Helm3],
        [Deployer, Helm3, Deployer],
        [Deployer, Helm4, Deployer],
        [Helm3, Helm3, Deployer],
        [Deployer, Deployer, Helm4],
    ];
    std::thread::scope(|scope| {
        for story @ [installer, upgrader, last] in stories {
            scope.spawn(move || {
                let space = space_with_chart();
                installer.deploy(&space, "one");
                upgrader.deploy(&space, "two");
                assert_is_at(&space, "two", story);
                last.run(&space, "rollback app 1", "rollback app 1");
                assert_is_at(&space, "one", story);
                last.deploy(&space, "three");
                assert_is_at(&space, "three", story);
                upgrader.run(&space, "uninstall app", "remove app");
                assert!(space.config_maps().is_empty() && space.names("Secret").is_empty(), "{story:?}");
            });
        }
    });
}

#[test]
fn taking_over_with_the_same_inputs_restarts_no_pod() {
    for helm in [Tool::Helm3, Tool::Helm4] {
        let space = space_with_chart();
        helm.deploy(&space, "one");
        let diff = space.deployer("ensure-chart app app --set step=two --diff").ok();
        diff.prints("-  one: x").prints("-        - name: one").lacks("-  progressDeadline");
        Tool::Deployer.deploy(&space, "one");
        assert_eq!(space.get("Deployment", "web")["metadata"]["generation"], 1, "{helm:?}");
        space.assert_no_writes(|| Tool::Deployer.deploy(&space, "one"));
    }
}

#[test]
fn helms_upgrades_and_rollbacks_are_noticed() {
    for helm in [Tool::Helm3, Tool::Helm4] {
        let (space, story) = (space_with_chart(), [Tool::Deployer, helm, Tool::Deployer]);
        Tool::Deployer.deploy(&space, "one");
        Tool::Deployer.deploy(&space, "two");
        helm.run(&space, "rollback app", "");
        Tool::Deployer.deploy(&space, "two");
        assert_is_at(&space, "two", story);
        helm.deploy(&space, "three");
        Tool::Deployer.deploy(&space, "two");
        assert_is_at(&space, "two", story);
    }
}

#[test]
fn all_three_read_our_records() {
    let space = space_with_chart();
    Tool::Deployer.deploy(&space, "one");
    space.deployer("ensure-yaml -f - --name plain").stdin(config_map("plain", "{}")).ok();
    for tool in TOOLS {
        tool.run(&space, "list", "list").prints("app-1.0.0").prints("plain");
        tool.run(&space, "get all app", "status app --values --manifest").prints("step").prints("kind: Deployment");
    }
    space.helm3("uninstall plain").ok();
    assert!(!space.exists("ConfigMap", "plain"));
}

#[test]
fn a_release_that_helm_uninstalled_with_its_history_is_installed_anew() {
    let space = space_with_chart();
    Tool::Helm4.deploy(&space, "one");
    space.helm("uninstall app --keep-history").ok();
    space.deployer("ensure-chart app app --set step=two").ok().prints("installed as revision 2");
}

#[test]
fn a_scalar_that_keeps_its_last_lines_reads_as_in_helm() {
    let space = Space::new();
    space.chart("app", "1.0.0", &[&config_map("a", "\n  k: |+\n    x")]);
    Tool::Helm4.deploy(&space, "one");
    let by_helm = space.get("ConfigMap", "a")["data"].clone();
    for flags in ["", "--label a=b"] {
        let ensure = || space.deployer(format!("ensure-chart app app --reset-values {flags}")).ok();
        ensure();
        assert_eq!(space.get("ConfigMap", "a")["data"], by_helm);
        space.assert_no_writes(ensure);
    }
}

#[test]
fn helms_values_are_still_guarded_after_our_rollback() {
    let space = space_with_chart();
    Tool::Helm4.deploy(&space, "one");
    Tool::Deployer.deploy(&space, "two");
    space.deployer("rollback app").ok();
    space.deployer("ensure-chart app app").fails_with("--reset-values");
}
