//! Objects that move between steps, and charts that are rendered before the first write.

use deployer::stack::{Stack, Step};
use deployer::{Deployer, OutputField, Yaml};

use super::*;
use crate::support::{block_on, fixtures};

const SECRET: &str = "---\napiVersion: v1\nkind: Secret\nmetadata: {name: db}
data:\n  password: {{ randAlphaNum 16 | b64enc }}\n";

/// A step of ConfigMaps with these names.
fn holding(name: &str, objects: &[&str], more: &str) -> String {
    let objects: Vec<_> = objects.iter().map(|name| config_map(name, "")).collect();
    format!("- {{name: {name}, yaml: [{}], {more}}}\n", objects.join(", "))
}

/// Installs the steps `a` and `b`, with `x` in `a`. Returns the uid of `x`.
fn install(space: &Space) -> Value {
    write_steps(space, &[holding("a", &["a", "x"], ""), holding("b", &["b"], "")]);
    ensure(space, "").ok();
    space.get("ConfigMap", "x")["metadata"]["uid"].clone()
}

#[track_caller]
fn assert_has_moved(space: &Space, uid: &Value, release: &str) {
    let metadata = &space.get("ConfigMap", "x")["metadata"];
    assert_eq!((&metadata["uid"], &metadata["annotations"]["meta.helm.sh/release-name"]), (uid, &json!(release)));
}

#[test]
fn an_object_is_handed_over_whichever_step_runs_first() {
    for (of_a, of_b) in [("needs: b", ""), ("", "needs: a"), ("", "")] {
        let space = Space::new();
        let uid = install(&space);
        let requests = space.requests_during(|| ensure(&space, "").ok()).len();
        write_steps(&space, &[holding("a", &["a"], of_a), holding("b", &["b", "x"], of_b)]);
        space.assert_no_writes(|| ensure(&space, "--diff").ok().prints("moved      [b]").lacks("deleted"));
        ensure(&space, "").ok().prints("from the step a").prints("to the step b");
        assert_has_moved(&space, &uid, "b");
        assert_eq!(space.requests_during(|| ensure(&space, "").ok()).len(), requests);
    }
}

#[test]
fn a_step_can_be_split_merged_and_given_another_namespace() {
    let space = Space::new();
    let uid = install(&space);
    let pinned = config_map(&format!("x, namespace: {}", space.namespace()), "");
    let elsewhere = format!("- {{name: all, namespace: {}-new, yaml: {pinned}}}\n", space.namespace());
    let versions = [
        ("two", vec![holding("one", &["a"], ""), holding("two", &["x"], ""), holding("b", &["b"], "")]),
        ("all", vec![holding("all", &["a", "b", "x"], "")]),
        ("all", vec![elsewhere, holding("rest", &["a", "b"], "")]),
    ];
    for (release, steps) in versions {
        write_steps(&space, &steps);
        ensure(&space, "--prune --dry-run").ok().prints("moved").lacks("deleted");
        let writes = space.writes_during(|| ensure(&space, "--prune").ok());
        assert_eq!(config_maps_in(&writes, "delete"), [""; 0]);
        assert_has_moved(&space, &uid, release);
    }
    assert_eq!(space.helm("list -q").ok().stdout, "rest\n");
}

#[test]
fn a_workload_and_its_generated_password_stay_as_they_are() {
    for (of_a, of_b) in [("needs: b", ""), ("", "needs: a")] {
        let space = Space::new();
        let moving = [SECRET, &fixtures::deployment("web", "", "")].concat();
        let [a, b] = ["a", "b"].map(|name| fixtures::config_map(name, "{}"));
        write_stack(&space, format!("steps: [{{name: a, chart: a, {of_a}}}, {{name: b, chart: b, {of_b}}}]"));
        let state = || {
            let (secret, web) = (space.get("Secret", "db"), space.get("Deployment", "web"));
            json!([secret["data"], secret["metadata"]["uid"], web["spec"], web["metadata"]["uid"]])
        };
        space.chart("a", "1.0.0", &[&a, &moving]);
        space.chart("b", "1.0.0", &[&b]);
        ensure(&space, "").ok();
        let before = state();

        space.chart("a", "2.0.0", &[&a]);
        space.chart("b", "2.0.0", &[&b, &moving]);
        ensure(&space, "").ok().prints("2 moved");
        assert_eq!(state(), before);
        space.assert_no_writes(|| ensure(&space, "").ok());
    }
}

#[test]
fn a_move_survives_a_kill() {
    let space = Space::new();
    let uid = install(&space);
    // The object goes back and forth, so the giver and the taker each run first in turn.
    for writes in (1..).step_by(2) {
        let mut was_killed = false;
        for (release, a, b) in [("b", &["a"][..], &["b", "x"][..]), ("a", &["a", "x"], &["b"])] {
            write_steps(&space, &[holding("a", a, ""), holding("b", b, "needs: a")]);
            was_killed |= space.proxy().kill_after_write(writes, ensure(&space, ""));
            space.expire_locks();
            ensure(&space, "").ok();
            assert_has_moved(&space, &uid, release);
        }
        if !was_killed {
            break;
        }
    }
}

#[test]
fn an_object_that_its_step_still_has_or_that_is_another_stacks_is_not_taken() {
    let space = Space::new();
    let uid = install(&space);
    let output = "outputs: {uid: 'ConfigMap/b:.metadata.uid'}";
    for of_a in ["", "labels: {uid: '${{ steps.b.outputs.uid }}'}"] {
        write_steps(&space, &[holding("a", &["a", "x"], of_a), holding("b", &["b", "x"], output)]);
        ensure(&space, "").fails_with("it belongs to the release");
    }
    let other = format!("{}steps:\n{}", HEAD.replace("platform", "other"), holding("a", &["a", "x"], "adopt: true"));
    space.deployer("ensure-stack -f -").stdin(other).ok();
    write_steps(&space, &[holding("b", &["b", "x"], "")]);
    ensure(&space, "").fails_with("it belongs to the release");
    assert_has_moved(&space, &uid, "a");
}

#[test]
fn an_object_whose_move_is_given_up_is_deleted_after_all() {
    let space = Space::new();
    install(&space);
    write_steps(&space, &[holding("a", &["a"], ""), holding("b", &["b", "x"], "")]);
    ensure(&space, "--only a").ok().prints("to the step b");
    assert!(space.exists("ConfigMap", "x"));

    write_steps(&space, &[holding("a", &["a"], ""), holding("b", &["b"], "")]);
    space.assert_no_writes(|| ensure(&space, "--check").run().exits_with(3).prints("deleted    [a]"));
    ensure(&space, "--only a").ok();
    assert!(!space.exists("ConfigMap", "x"));
    space.assert_no_writes(|| ensure(&space, "--check").ok());
}

#[test]
fn a_deletion_waits_for_a_step_that_cannot_be_rendered_ahead() {
    let space = Space::new();
    let run = |of_a: &[&str], of_b: &'static [&str]| {
        let yaml = |names: &[&str]| names.iter().map(|it| Yaml::new(config_map(it, ""))).reduce(Yaml::and).unwrap();
        let output = OutputField::new("uid", "ConfigMap/a:.metadata.uid").unwrap();
        let stack = Stack::new("platform")
            .step(Step::yaml("a", yaml(of_a).output_field(output)))
            .step(Step::yaml_with("b", move |_| Ok(yaml(of_b))).needs("a"));
        block_on(async { Deployer::new(space.config()).unwrap().ensure_stack(stack).await }).unwrap()
    };
    run(&["a", "x", "z"], &["b"]);
    let uid = space.get("ConfigMap", "x")["metadata"]["uid"].clone();
    assert_eq!(run(&["a"], &["b", "x"]).step("a").unwrap().message, "1 unchanged, 1 deleted, 1 moved");
    assert_has_moved(&space, &uid, "b");
    assert!(!space.exists("ConfigMap", "z"));
}

#[test]
fn a_deletion_that_cannot_wait_takes_no_other_object_along() {
    let space = Space::new();
    let agent = fixtures::deployment("agent", "ports: [{containerPort: 80, hostPort: 8080}]", "");
    space.write("a.yaml", [fixtures::config_map("a", "{}"), fixtures::config_map("x", "{}"), agent].concat());
    let if_a_has_changed = r#"{{ if (lookup "v1" "ConfigMap" .Release.Namespace "sign") }}"#;
    let (own, moved) = (fixtures::config_map("b", "{}"), fixtures::config_map("x", "{}"));
    space.chart("b", "1.0.0", &[&own]);
    write_steps(&space, &["- {name: a, yaml: a.yaml}\n- {name: b, chart: b, needs: a}\n".into()]);
    ensure(&space, "").ok();
    let uid = space.get("ConfigMap", "x")["metadata"]["uid"].clone();

    space.write("a.yaml", fixtures::config_map("a", "{}") + &fixtures::config_map("sign", "{}"));
    space.chart("b", "1.0.0", &[&own, &format!("{if_a_has_changed}\n{moved}{{{{ end }}}}\n")]);
    ensure(&space, "").ok();
    assert!(!space.exists("Deployment", "agent"));
    assert_has_moved(&space, &uid, "b");
}

#[test]
fn a_step_that_goes_back_after_a_failure_keeps_what_has_moved() {
    let space = Space::new();
    let uid = install(&space);
    let fails = "rollbackOnFailure: true, timeout: 3s, waitFor: 'ConfigMap/x:jsonpath={.data.go}=now'";
    write_steps(&space, &[holding("a", &["a"], ""), holding("b", &["b"], ""), holding("c", &["x"], fails)]);
    ensure(&space, "").fails_with("objects have moved to it");
    write_steps(&space, &[holding("a", &["a"], ""), holding("b", &["b"], ""), holding("c", &["x"], "")]);
    ensure(&space, "").ok();
    assert_has_moved(&space, &uid, "c");
}

#[test]
fn a_broken_template_in_the_last_step_stops_the_run_before_any_write() {
    let space = Space::new();
    let write = |data: &str, template: &str| {
        space.chart("last", "1.0.0", &[&fixtures::config_map("last", "{}"), template]);
        write_steps(&space, &[step_with("first", data, ""), "- {name: last, chart: last, needs: first}".into()]);
    };
    for data in ["a: install", "a: upgrade"] {
        write(data, "{{ fail \"it is broken\" }}");
        space.assert_no_writes(|| ensure(&space, "").fails_with("step `last`").says("it is broken"));
        write(data, "");
        ensure(&space, "").ok();
    }
}

#[test]
fn a_chart_that_waits_for_outputs_is_checked_for_its_syntax_only() {
    let space = Space::new();
    let last = "- {name: last, chart: last, values: {a: '${{ steps.first.outputs.a }}'}}".into();
    write_steps(&space, &[step_with("first", "a: b", "outputs: {a: 'ConfigMap/first:.data.a'}"), last]);
    let copy = fixtures::config_map("last", r#"{a: {{ required "no a" .Values.a }} }"#);
    space.chart("last", "1.0.0", &[&copy, "{{ if }}"]);
    space.assert_no_writes(|| ensure(&space, "").fails_with("step `last`").says("templates/all.yaml"));
    space.chart("last", "1.0.0", &[&copy]);
    ensure(&space, "").ok();
}

#[test]
fn a_chart_that_looks_up_what_an_earlier_step_brings_is_judged_at_its_turn() {
    let space = Space::new();
    let template = r#"{{ $first := lookup "v1" "ConfigMap" .Release.Namespace "first" }}"#;
    let copy = fixtures::config_map("last", r#"{a: {{ required "no first" $first.data.a }} }"#);
    space.chart("last", "1.0.0", &[template, "\n", &copy]);
    write_steps(&space, &[step_with("first", "a: b", ""), "- {name: last, chart: last, needs: first}".into()]);
    ensure(&space, "").ok();
    assert_eq!(space.get("ConfigMap", "last")["data"]["a"], "b");
}
