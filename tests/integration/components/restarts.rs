//! The layer key `restartOnConfigChange`, for YAML and charts.

use serde_json::{Value, json};

use crate::support::Space;
use crate::support::fixtures::{config_map, deployment};

const LAYER: &str = "restartOnConfigChange: true";

fn secret(field: &str, data: &str) -> String {
    format!("---\napiVersion: v1\nkind: Secret\nmetadata: {{name: db}}\n{field}: {data}\n")
}

fn workloads() -> String {
    let mounting = deployment("mounts", "", "").replace(
        "containers:",
        "volumes: [{name: v, projected: {sources: \
        [{configMap: {name: settings} }]} }], containers:",
    );
    let one_key = deployment("key", "env: [{name: A, valueFrom: {secretKeyRef: {name: db, key: a} } }]", "");
    [mounting, one_key, deployment("whole", "envFrom: [{secretRef: {name: db} }]", ""), deployment("idle", "", "")]
        .concat()
}

/// The Deployments whose pod template `action` changes.
fn restarted_by<T>(space: &Space, action: impl FnOnce() -> T) -> Vec<String> {
    let templates = || Vec::from_iter(space.list("Deployment").into_iter().map(|mut it| it["spec"]["template"].take()));
    let before: Vec<Value> = templates();
    action();
    let changed = space.names("Deployment").into_iter().zip(before.into_iter().zip(templates()));
    changed.filter(|(_, (before, after))| before != after).map(|(name, _)| name).collect()
}

#[test]
fn only_the_workloads_that_read_what_changed_are_restarted() {
    for command in ["ensure-yaml -f app/templates/all.yaml --name app", "ensure-chart app ./app"] {
        let space = Space::new();
        space.write("layer.yaml", LAYER);
        let write = |secret: &str, mode: &str| {
            space.chart("app", "1.0.0", &[secret, &config_map("settings", &format!("{{mode: {mode}}}")), &workloads()]);
        };
        let ensure = |secret: &str, mode: &str| {
            write(secret, mode);
            restarted_by(&space, || space.deployer(command).args("--patch layer.yaml").ok())
        };
        let plain = |data: &str| secret("stringData", data);
        write(&plain("{a: one, b: one}"), "slow");
        space.deployer(command).ok();

        assert!(ensure(&plain("{a: one, b: one}"), "slow").is_empty(), "switching it on restarts nothing");
        assert_eq!(ensure(&plain("{a: one, b: one}"), "fast"), ["mounts"]);
        assert_eq!(ensure(&plain("{a: one, b: two}"), "fast"), ["whole"]);
        assert!(ensure(&secret("data", "{a: b25l, b: dHdv}"), "fast").is_empty());
        assert_eq!(ensure(&plain("{a: two, b: two}"), "fast"), ["key", "whole"]);
        space.assert_no_writes(|| ensure(&plain("{a: two, b: two}"), "fast"));
        let annotations = &space.get("Deployment", "whole")["spec"]["template"]["metadata"]["annotations"];
        assert_eq!(*annotations, json!({"deployer/config-generation": "2"}), "nothing is computed from the Secret");

        assert_eq!(restarted_by(&space, || space.deployer("rollback app").ok()), ["key", "whole"]);
        assert_eq!(ensure(&plain("{a: three, b: two}"), "fast"), ["key", "whole"]);
    }
}

#[test]
fn a_plan_shows_the_restart_and_a_layer_switches_it_off_in_a_built_in() {
    let space = Space::new();
    let ensure =
        |password: &str| space.deployer(format!("ensure-component web service --set image=a,secretEnv.A={password}"));
    ensure("Passw0rd-1").ok();
    ensure("Passw0rd-2").args("--plan-out plan.json").ok().prints("Restarted").prints("config-generation");
    assert_eq!(restarted_by(&space, || ensure("Passw0rd-2").args("--plan plan.json").ok()), ["web"]);

    space.write("off.yaml", "restartOnConfigChange: false");
    ensure("Passw0rd-2").args("--patch off.yaml").ok();
    assert!(restarted_by(&space, || ensure("Passw0rd-3").args("--patch off.yaml").ok()).is_empty());
}

#[test]
fn it_is_refused_where_it_could_have_no_effect() {
    let space = Space::new();
    space.write("app.yaml", config_map("settings", "{}") + &workloads());
    space.write("layer.yaml", LAYER);
    space.write("aimed.yaml", format!("target: {{kind: ConfigMap}}\n{LAYER}"));
    space.assert_no_writes(|| {
        space.deployer("ensure-yaml -f app.yaml --patch layer.yaml").fails_with("these objects have no name");
        space.deployer("ensure-yaml -f app.yaml --name app --patch aimed.yaml").fails_with("needs a Deployment");
    });
}
