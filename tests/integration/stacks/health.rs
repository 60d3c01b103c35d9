//! `stack status` with live readiness, `stack list`, `stack test` and `stack forget`.

use super::*;
use crate::support::fixtures::{deployment, job};

fn check(space: &Space) -> Outcome {
    space.deployer("stack status platform --check").run()
}

#[test]
fn the_status_shows_what_is_not_ready_or_has_drifted_since_the_run() {
    let space = Space::new();
    space.write("web.yaml", deployment("web", "", "replicas: 4"));
    write_steps(&space, &["- {name: web, yaml: web.yaml}\n".into(), step_with("a", "k: v", "")]);
    ensure(&space, "").ok();
    space.assert_no_writes(|| check(&space).ok().prints("succeeded   ready"));

    space.patch("Deployment", "web", json!({"metadata": {"annotations": {"sandbox.deployer/simulate": "hold"}}}));
    let generation = space.get("Deployment", "web")["metadata"]["generation"].clone();
    let lost = json!({"observedGeneration": generation, "readyReplicas": 0, "availableReplicas": 0});
    space.patch_status("Deployment", "web", lost);
    check(&space).exits_with(3).prints("succeeded, but web is not ready").prints("/web: 0 of 4 pods ready");
    space.patch("ConfigMap", "a", json!({"data": {"k": "edited"}}));
    check(&space).exits_with(3).prints("2 steps are not healthy").prints("data.k was changed by by-hand");
    let status = status(&space);
    assert_eq!((&status["state"], &status["healthy"]), (&json!("succeeded"), &json!(false)));
    assert_eq!(status["live"][1]["drift"][0]["fields"][0]["path"], "data.k");

    space.deployer("rollback a 1").ok();
    space.deployer("remove web").ok();
    check(&space).exits_with(3).prints("revision 2 was made outside the stack").prints("its release is not installed");
}

#[test]
fn a_failed_step_shows_the_revision_that_failed() {
    let space = Space::new();
    write_steps(&space, &["- {name: a, yaml: a.yaml}\n".into()]);
    space.write("a.yaml", config_map("a", ""));
    ensure(&space, "--description abc123").ok();
    space.deployer("history a").ok().prints("abc123");
    space.write("a.yaml", job("migrate", "sandbox.deployer/simulate: fail", ""));
    ensure(&space, "").fails_with("migrate").prints("revision 2: Job/");
    check(&space).exits_with(3).prints("/a r1, r2 failed");
    space.deployer("stack history platform").ok().prints("a r2 failed");
    ensure(&space, "--atomic").fails_with("migrate");
    assert_eq!(status(&space)["steps"][0]["release"]["failedRevision"], 3);

    space.write("a.yaml", config_map("a", ""));
    ensure(&space, "").ok();
    check(&space).ok().lacks("failed");
}

#[test]
fn stacks_are_listed_and_a_release_names_its_stack() {
    let (space, other) = (Space::new(), Space::new());
    write_steps(&space, &[step("a", ""), step("b", &format!("namespace: {}", other.namespace()))]);
    // With this driver, the records are ConfigMaps that have the stack's label too.
    let run = |command: &str| space.deployer(command).env("HELM_DRIVER", "configmap").ok();
    run("ensure-stack -f stack.yaml");
    let listed = run("stack list -o json").lacks("warning").json();
    assert_eq!((listed.as_array().unwrap().len(), &listed[0]["name"]), (1, &json!("platform")));
    other.deployer("stack list").ok().says("There are no stacks in the namespace");
    let all = other.deployer("stack list -A").ok().stdout;
    assert!(all.lines().any(|row| row.contains(space.namespace()) && row.contains("succeeded")), "{all}");

    run("list").prints("STACK").prints(" platform\n");
    run(&format!("status b -n {}", other.namespace())).prints(&format!("Stack        {}/platform", space.namespace()));
    assert_eq!(run("status a -o json").json()["stack"], "platform");
}

#[test]
fn the_tests_of_all_steps_run_although_one_fails() {
    let space = Space::new();
    for (name, more) in [("bad", "sandbox.deployer/simulate: fail"), ("good", "")] {
        space.chart(name, "1.0.0", &[&job(name, &format!("helm.sh/hook: test, {more}"), "")]);
    }
    write_steps(&space, &["- {name: bad, chart: bad}\n- {name: good, chart: good}\n".into(), step("plain", "")]);
    ensure(&space, "").ok();
    let outcome = space.deployer("stack test platform -o json").fails_with("step `bad`: the test hook failed");
    assert_states(outcome, "bad:failed good:succeeded plain:succeeded");
    space.deployer("stack test platform --only good,plain").ok().prints("no tests").prints("stack platform: 1 passed");
    space.deployer("stack test platform --only goud").fails_with("good");
}

#[test]
fn a_forgotten_release_is_touched_by_no_prune_rollback_or_removal() {
    let space = Space::new();
    for version in ["k: old", "k: new"] {
        write_steps(&space, &[step_with("a", version, ""), step_with("db", version, "")]);
        ensure(&space, "").ok();
    }
    write_steps(&space, &[step_with("a", "k: new", "")]);
    ensure(&space, "").ok().prints("orphaned");
    let before = space.get("ConfigMap", "db");
    space.deployer("stack forget platform bd").fails_with("no step `bd`");
    space.deployer("stack forget platform db").ok().prints("/db stays installed").lacks("warning");
    assert_eq!(states(&status(&space)), "a:succeeded");
    assert!(space.deployer("status db --check -o json").ok().json()["stack"].is_null());

    space.assert_no_writes(|| ensure(&space, "--prune").ok());
    space.deployer("stack rollback platform 1").ok();
    assert_eq!(space.get("ConfigMap", "a")["data"]["k"], "old");
    space.deployer("stack remove platform").ok();
    assert_eq!((space.get("ConfigMap", "db"), space.states("db").len()), (before, 2));
}

#[test]
fn a_forgotten_step_that_stays_in_the_file_comes_back_and_another_stack_may_take_it() {
    let space = Space::new();
    write_steps(&space, &[step("a", ""), step("db", "")]);
    ensure(&space, "").ok();
    let forget = || space.deployer("stack forget platform db -o json").ok().says("remove `db` from the stack file");
    assert_eq!(forget().json()["releases"][0]["name"], "db");
    assert_states(ensure(&space, "-o json").ok(), "a:succeeded db:succeeded");

    forget();
    space.write("other.yaml", format!("{}steps:\n{}", HEAD.replace("platform", "data"), step("db", "")));
    space.deployer("ensure-stack -f other.yaml").ok();
    assert_eq!(
        (&space.deployer("status db -o json").ok().json()["stack"], space.states("db").len()),
        (&json!("data"), 1)
    );
}

#[test]
fn a_step_that_lacks_the_kind_of_a_sibling_is_told_to_need_it() {
    let space = Space::new();
    space.write("operator/Chart.yaml", "{apiVersion: v2, name: operator, version: 1.0.0}");
    space.write("operator/crds/widget.yaml", space.widget_definition(&["v1"]));
    space.write("app.yaml", space.widget("v1", "w", "{}"));
    let write = |more: &str| {
        write_stack(
            &space,
            format!("steps: [{{name: monitoring, chart: operator}}, {{name: app, yaml: app.yaml, {more}}}]"),
        );
    };
    write("");
    for flags in ["--dry-run", "--only app"] {
        ensure(&space, flags).fails_with("add `needs: [monitoring]` to the step `app`");
    }
    space.write("app.yaml", space.widget("v1", "w", "{}").replace("Widget", "Gadget"));
    ensure(&space, "--dry-run").fails_with("does not serve the kind Gadget").lacks("needs:");

    space.write("app.yaml", space.widget("v1", "w", "{}"));
    write("needs: [monitoring]");
    ensure(&space, "").ok();
}
