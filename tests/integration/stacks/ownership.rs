//! A stack replaces and removes only its own releases.

use super::*;

/// Installs a stack whose step `app` names its namespace, and returns the name of another namespace.
fn install_with_fixed_namespace(space: &Space) -> String {
    let app = step_with("app", "tier: '${{ vars.tier }}'", &format!("namespace: {}", space.namespace()));
    write_stack(space, format!("vars: {{tier: production}}\nsteps:\n{app}"));
    ensure(space, "").ok();
    format!("{}-staging", space.namespace())
}

/// Records used to name a stack without its namespace.
fn forget_stack_namespace(space: &Space) {
    let labels = json!({"metadata": {"labels": {"deployer/stack-namespace": null}}});
    space.patch("Secret", "sh.helm.release.v1.app.v1", labels);
}

fn assert_namesake_is_refused(space: &Space, staging: &str) {
    for preview in ["--dry-run", ""] {
        ensure(space, &format!("-n {staging} --var tier=staging {preview}"))
            .fails_with("is a step of the stack `platform` in");
    }
    space.deployer(format!("stack remove platform -n {staging}")).ok();
    assert_eq!(space.get("ConfigMap", "app")["data"]["tier"], "production");
    space.assert_no_writes(|| ensure(space, "").ok());
}

#[test]
fn a_stack_of_the_same_name_in_another_namespace_gets_a_release_only_by_adopting_it() {
    let space = Space::new();
    let staging = install_with_fixed_namespace(&space);
    assert_namesake_is_refused(&space, &staging);

    ensure(&space, &format!("-n {staging} --adopt")).ok();
    ensure(&space, "").fails_with(&format!("in the namespace {staging}"));
    space.deployer("stack remove platform").ok().says("stays, because it is now a step of the stack");
    assert!(space.exists("ConfigMap", "app"));
}

#[test]
fn a_record_that_names_no_namespace_stays_with_its_own_stack() {
    let space = Space::new();
    let staging = install_with_fixed_namespace(&space);
    forget_stack_namespace(&space);
    assert_namesake_is_refused(&space, &staging);

    // Both stacks could once come to list the release.
    let mut copy = status(&space);
    copy["namespace"] = staging.as_str().into();
    space.in_namespace(&staging).apply(json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "deployer.stack.platform", "labels": {"deployer/stack": "platform"}},
        "data": {"format": "1", "status": copy.to_string()},
    }));
    space.deployer(format!("stack remove platform -n {staging}")).ok().says("stays");
    assert!(space.exists("ConfigMap", "app"));

    space.delete("ConfigMap", "deployer.stack.platform");
    ensure(&space, "").ok();
    space.deployer("stack remove platform").ok();
    assert!(!space.exists("ConfigMap", "app"));
}

#[test]
fn a_release_that_helm_has_upgraded_is_left_and_one_that_it_has_only_tested_is_not() {
    let space = Space::new();
    write_chart(&space, "chart");
    let test = "{apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ .Release.Name }}-test',
        annotations: {helm.sh/hook: test}}}";
    space.write("chart/templates/test.yaml", test);
    let chart = |name: &str| format!("- {{name: {name}, chart: chart}}\n");
    write_steps(&space, &["pruned", "tested", "removed"].map(chart));
    ensure(&space, "").ok();
    space.helm("upgrade pruned ./chart --set by=helm").ok();
    space.helm("test tested").ok();

    write_steps(&space, &[chart("removed")]);
    for preview in ["--dry-run", ""] {
        ensure(&space, &format!("--prune {preview}")).ok().says("pruned stays, because Helm has upgraded it since");
    }
    assert_eq!(states(&status(&space)), "removed:succeeded");
    space.helm("upgrade removed ./chart --set by=helm").ok();
    space.deployer("stack remove platform").ok().says("removed stays, because Helm has upgraded it since");
    assert_eq!(space.helm("list -q").ok().stdout, "pruned\nremoved\n");
    assert_eq!(values_of(&space, "pruned"), json!({"by": "helm"}));
}

#[test]
fn a_release_that_was_installed_anew_by_hand_is_left() {
    let space = Space::new();
    write_steps(&space, &[step("app", "")]);
    ensure(&space, "").ok();
    space.deployer("remove app").ok();
    write_chart(&space, "chart");
    space.deployer("ensure-chart app ./chart").ok();
    space.deployer("stack remove platform").ok().says("the stack did not install it");
    assert!(space.exists("ConfigMap", "app"));
}

#[test]
fn a_step_that_becomes_fields_only_gives_its_objects_up() {
    let space = Space::new();
    write_steps(&space, &[step_with("app", "a: b, c: d", "")]);
    ensure(&space, "").ok();
    let uid = space.get("ConfigMap", "app")["metadata"]["uid"].clone();

    write_steps(&space, &[step_with("app", "a: new", "fieldsOnly: true")]);
    space.assert_no_writes(|| ensure(&space, "--prune --dry-run").ok().lacks("deleted"));
    ensure(&space, "--prune").ok().prints("no longer part of the release");
    assert_eq!(space.helm("list -q").ok().stdout, "");
    space.assert_no_writes(|| ensure(&space, "--prune").ok());
    space.deployer("stack remove platform").ok();

    let app = space.get("ConfigMap", "app");
    assert_eq!((&app["metadata"]["uid"], &app["data"]), (&uid, &json!({"a": "new", "c": "d"})));
    assert_eq!(app["metadata"]["annotations"], Value::Null);
}
