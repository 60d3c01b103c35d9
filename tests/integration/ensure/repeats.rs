//! Lists in which two items have one key, which server-side apply refuses.

use serde_json::{Value, json};

use super::traps::ensure;
use crate::support::Space;
use crate::support::fixtures::{deployment, job};

const REPEATS: &str = "env: [{name: OPTS, value: a}, {name: B, value: ''}, {name: OPTS, value: $(OPTS) b}],
    ports: [{name: http, containerPort: 8080}, {name: metrics, containerPort: 8080}]";
const POD_REPEATS: &str = "spec: {hostAliases: [{ip: 10.0.0.1, hostnames: [a]}, {ip: 10.0.0.1, hostnames: [b]}],
    imagePullSecrets: [{name: pull}, {name: pull}], containers";

fn web(container: &str) -> String {
    deployment("web", container, "").replace("spec: {containers", POD_REPEATS)
}

fn pod_spec(space: &Space) -> Value {
    space.get("Deployment", "web")["spec"]["template"]["spec"].clone()
}

/// What the server makes of `yaml` when Helm 3 installs it.
fn as_helm_installs(yaml: &str) -> Value {
    let space = Space::new();
    space.chart("app", "1.0.0", &[yaml]);
    space.helm3("install app ./app").ok();
    pod_spec(&space)
}

#[test]
fn repeated_keys_are_kept_as_written_through_every_change() {
    let stages = [
        web(REPEATS),
        web(&REPEATS.replace("value: a", "value: c").replace("name: metrics", "name: stats")),
        deployment("web", "env: [{name: OPTS, value: $(OPTS) b}], ports: [{containerPort: 8080}]", ""),
        web(REPEATS),
        deployment("web", "", ""),
    ];
    let expected = stages.each_ref().map(|yaml| as_helm_installs(yaml));
    for flags in ["", "--name app"] {
        let space = Space::new();
        for (position, yaml) in stages.iter().enumerate() {
            space.write("app.yaml", yaml);
            let run = |more: &str| space.deployer(format!("ensure-yaml -f app.yaml {flags} {more}"));
            space.assert_no_writes(|| run("--check").run().exits_with(3));
            ensure(&space, yaml, flags);
            assert_eq!(pod_spec(&space), expected[position], "{yaml}");
            // Each change is one rollout, and a run with nothing to change only reads.
            assert_eq!(space.get("Deployment", "web")["metadata"]["generation"], position + 1);
            run("-v").ok().lacks("PATCH");
        }
    }
}

#[test]
fn drift_in_a_list_with_repeats_is_repaired_and_items_of_others_stay() {
    let space = Space::new();
    ensure(&space, &web(REPEATS), "--name app");
    let mut expected = pod_spec(&space);
    let (env, theirs) = ("/spec/template/spec/containers/0/env", json!({"name": "THEIRS", "value": "x"}));
    let patch = json!([
        {"op": "replace", "path": format!("{env}/0/value"), "value": "edited"},
        {"op": "add", "path": format!("{env}/-"), "value": theirs},
        {"op": "remove", "path": "/spec/template/spec/containers/0/ports/1"},
    ]);
    space.kubectl(["patch", "deployment/web", "--type=json", "-p", &patch.to_string()]).ok();
    let preview = || space.deployer("ensure-yaml -f app.yaml --name app --diff").ok();
    space.assert_no_writes(preview).prints("-          value: edited").prints("name: metrics");
    ensure(&space, &web(REPEATS), "--name app").prints("took fields from kubectl-patch");
    expected["containers"][0]["env"].as_array_mut().unwrap().push(theirs);
    assert_eq!(pod_spec(&space), expected);
}

#[test]
fn taking_over_repeats_from_helm_3_restarts_nothing() {
    let space = Space::new();
    space.chart("app", "1.0.0", &[&web(REPEATS)]);
    space.helm3("install app ./app").ok();
    space.deployer("ensure-chart app app").ok();
    assert_eq!(space.get("Deployment", "web")["metadata"]["generation"], 1);
    space.assert_no_writes(|| space.deployer("ensure-chart app app").ok());
}

#[test]
fn repeats_work_in_hooks_new_namespaces_and_recreated_objects() {
    let space = Space::new();
    let with_repeats = |job: String| job.replace("name: job,", &format!("name: job, {REPEATS},"));
    let once = with_repeats(job("once", "", ""));
    space.chart("app", "1.0.0", &[&with_repeats(job("hook", "helm.sh/hook: pre-install", "")), &once]);
    let elsewhere = format!("ensure-chart app app -n {}-new --create-namespace --dry-run", space.namespace());
    space.assert_no_writes(|| space.deployer(elsewhere).ok());
    space.deployer("ensure-chart app app").ok();
    space.chart("app", "1.0.0", &[&once.replace("value: a", "value: c")]);
    space.deployer("ensure-chart app app").fails_with("--recreate");
    space.deployer("ensure-chart app app --recreate").ok();
    space.assert_no_writes(|| space.deployer("ensure-chart app app").ok());
    for (name, first) in [("hook", "a"), ("once", "c")] {
        let env = &space.get("Job", name)["spec"]["template"]["spec"]["containers"][0]["env"];
        assert_eq!([&env[0]["value"], &env[2]["value"]], [first, "$(OPTS) b"]);
    }
}

#[test]
fn a_run_that_is_killed_between_its_writes_is_finished_by_the_next() {
    let space = Space::new();
    space.write("app.yaml", web(REPEATS));
    // The first write is the apply that the server refuses.
    assert!(space.proxy().kill_after_write(2, space.deployer("ensure-yaml -f app.yaml")));
    ensure(&space, &web(REPEATS), "");
    assert_eq!(space.get("Deployment", "web")["metadata"]["generation"], 1);
}

#[test]
fn a_repeat_that_the_kind_forbids_is_an_error() {
    let space = Space::new();
    let ports = "[{name: a, port: 80}, {name: b, port: 80}]";
    space.write(
        "app.yaml",
        format!("{{apiVersion: v1, kind: Service, metadata: {{name: s}}, spec: {{ports: {ports}}} }}"),
    );
    for flags in ["--dry-run", ""] {
        space.deployer(format!("ensure-yaml -f app.yaml {flags}")).fails_with("Duplicate value");
    }
}
