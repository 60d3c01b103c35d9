//! What runs when, and what a failure or a kill leaves to the next run.

use super::*;
use crate::support::eventually;

#[test]
fn a_step_starts_when_what_it_needs_is_ready_and_no_later() {
    let space = Space::new();
    write_steps(
        &space,
        &[step("last", "needs: [slow]"), held_step("slow", ""), step("quick", ""), step("next", "needs: quick")],
    );
    let mut run = ensure(&space, "-o json").spawn();
    run.wait_for("succeeded  [next]");
    run.wait_for("waiting    [slow]");
    assert!(!space.exists("ConfigMap", "last"));
    release(&space, "slow");
    assert_states(run.wait().ok(), "slow:succeeded last:succeeded quick:succeeded next:succeeded");
    assert_eq!(space.helm("list -q").ok().stdout, "last\nnext\nquick\nslow\n");
}

#[test]
fn a_step_waits_until_ready_unless_told_not_to() {
    let space = Space::new();
    let never_ready = "component: service, settings: {image: web}, annotations: {sandbox.deployer/simulate: hold}";
    write_stack(&space, format!("steps:\n- {{name: web, {never_ready}, wait: false}}"));
    ensure(&space, "").ok();
    write_stack(&space, format!("steps:\n- {{name: web, {never_ready}, timeout: 3s}}"));
    ensure(&space, "").fails_with("step `web`: timed out after 3s");
}

#[test]
fn a_failure_skips_what_needs_it_and_the_next_run_goes_on_from_there() {
    let space = Space::new();
    let others = [step("child", "needs: bad"), step("grandchild", "needs: child"), held_step("other", "")].concat();
    write_steps(&space, &[failing_step("bad", ""), others.clone()]);
    let mut run = ensure(&space, "-o json").spawn();
    run.wait_for("skipped    [grandchild] bad failed");
    run.wait_for("waiting    [other]");
    release(&space, "other");
    let outcome = run.wait().exits_with(1).says("step `bad`").says("no spaces allowed");
    let outcome = assert_states(outcome, "bad:failed child:skipped grandchild:skipped other:succeeded");
    assert_eq!(outcome.json()["error"]["kind"], "rejected");
    assert_eq!(status(&space)["state"], "failed");

    write_steps(&space, &[step("bad", ""), others]);
    let writes = space.writes_during(|| ensure(&space, "").ok().prints("3 of 4 steps changed"));
    assert!(!writes.iter().any(|write| write.contains("other")), "{writes:#?}");
    assert_eq!(status(&space)["state"], "succeeded");
}

#[test]
fn after_a_kill_the_same_command_goes_on() {
    let space = Space::new();
    write_steps(&space, &[step("first", ""), held_step("second", "needs: first"), step("third", "needs: second")]);
    let mut run = ensure(&space, "").spawn();
    run.wait_for("waiting    [second]");
    run.kill();
    space.expire_locks();
    assert_eq!(states(&status(&space)), "first:succeeded second:running third:pending");

    release(&space, "second");
    let writes = space.writes_during(|| ensure(&space, "").ok());
    assert!(!writes.iter().any(|write| write.contains("first")), "{writes:#?}");
    assert_eq!(states(&status(&space)), "first:succeeded second:succeeded third:succeeded");
    space.assert_no_writes(|| ensure(&space, "").ok());
}

#[test]
fn an_interrupt_gives_the_locks_back() {
    let space = Space::new();
    write_steps(&space, &[held_step("a", ""), held_step("b", "")]);
    let mut run = ensure(&space, "").spawn();
    run.wait_for("waiting    [a]");
    run.wait_for("waiting    [b]");
    run.signal(rustix::process::Signal::INT);
    run.wait().exits_with(130);
    release(&space, "a");
    release(&space, "b");
    ensure(&space, "").ok().lacks("delayed");
}

#[test]
fn two_runs_at_once_both_succeed_and_install_once() {
    let space = Space::new();
    write_steps(&space, &[step("a", ""), step("b", "needs: a"), step("c", "")]);
    for run in [ensure(&space, "").spawn(), ensure(&space, "").spawn()] {
        run.wait().ok();
    }
    let status = status(&space);
    assert_eq!(status["state"], "succeeded");
    assert!(status["steps"].as_array().unwrap().iter().all(|step| step["release"]["revision"] == 1), "{status:#}");
}

#[test]
fn steps_share_one_discovery_and_see_the_kinds_of_earlier_ones() {
    let space = Space::new();
    let group = format!("{}.example.com", space.namespace());
    let schema = "openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}";
    space.write(
        "crd.yaml",
        format!(
            "{{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {{name: gears.{group}}},
               spec: {{group: {group}, scope: Namespaced, names: {{kind: Gear, plural: gears}},
                       versions: [{{name: v1, served: true, storage: true, schema: {{{schema}}}}}]}}}}"
        ),
    );
    write_chart(&space, "chart");
    let gear = format!("{{apiVersion: {group}/v1, kind: Gear, metadata: {{name: big}}}}");
    let template = format!("{{{{ if .Capabilities.APIVersions.Has \"{group}/v1/Gear\" }}}}{gear}{{{{ end }}}}");
    space.write("chart/templates/gear.yaml", template);
    let steps = "- {name: crd, yaml: crd.yaml}\n- {name: gear, chart: chart, needs: crd}\n";
    write_steps(&space, &[steps.into(), step("a", ""), step("b", "needs: a")]);

    let requests = space.requests_during(|| ensure(&space, "").ok());
    assert!(space.exists(&format!("gears.{group}"), "big"));
    assert_eq!(requests.iter().filter(|request| request.uri.split('?').next() == Some("/apis")).count(), 1);
    space.assert_no_writes(|| ensure(&space, "").ok());
}

#[test]
fn steps_may_create_the_same_namespace_at_once() {
    let space = Space::new();
    let name = format!("{}-new", space.namespace());
    write_steps(&space, &["a", "b", "c"].map(|it| step(it, &format!("namespace: {name}"))));
    ensure(&space, "").ok();
    assert_eq!(space.helm(format!("list -q -n {name}")).ok().stdout, "a\nb\nc\n");
    space.assert_no_writes(|| ensure(&space, "").ok());
}

#[test]
fn only_runs_one_step_with_the_outputs_that_the_cluster_has() {
    let space = Space::new();
    let write = |text: &str| {
        let source = step_with("source", &format!("a: {text}"), "outputs: {a: 'ConfigMap/source:.data.a'}");
        let copy = step_with("copy", &format!("a: '${{{{ steps.source.outputs.a }}}}', own: {text}"), "");
        write_steps(&space, &[source, copy, step("other", "")]);
    };
    write("old");
    ensure(&space, "--only copy").fails_with("it is not installed").says("--only source");
    ensure(&space, "--only cpy").fails_with("did you mean `copy`?");
    ensure(&space, "--only source").ok();
    assert_eq!(status(&space)["state"], "pending");

    write("new");
    assert_states(ensure(&space, "--only copy -o json").ok(), "copy:succeeded");
    assert_eq!(space.get("ConfigMap", "copy")["data"], json!({"a": "old", "own": "new"}));
    assert_eq!(space.get("ConfigMap", "source")["data"]["a"], "old");
    assert_eq!(states(&status(&space)), "source:succeeded copy:succeeded other:pending");
    space.assert_no_writes(|| ensure(&space, "--only copy").ok());
}

#[test]
fn an_output_goes_from_one_cluster_into_an_object_in_another() {
    let (home, away) = (Space::new(), Space::private());
    let mut kubeconfig = json!({"apiVersion": "v1", "kind": "Config", "current-context": "home"});
    for (list, key) in [("clusters", "cluster"), ("users", "user"), ("contexts", "context")] {
        let entry = |(name, space): (&str, &Space)| {
            let own: Value = serde_yaml::from_str(&space.kubeconfig_text()).unwrap();
            let context = json!({"cluster": name, "user": name, "namespace": space.namespace()});
            json!({"name": name, key: if key == "context" { &context } else { &own[list][0][key] }})
        };
        kubeconfig[list] = json!([("home", &home), ("away", &away)].map(entry));
    }
    let both = home.write_private("both.json", &kubeconfig.to_string());
    let run = |args: &str| home.deployer(args).kubeconfig(&both);
    away.apply(config_map("theirs", "kept: as it was"));
    home.write("infra.yaml", config_map("infra", ""));
    let fields = config_map("theirs", "cidr: '${{ steps.infra.outputs.cidr }}'");
    write_stack(
        &home,
        format!(
            "patches: [{{labels: {{team: platform}}}}]
steps:
- {{name: infra, yaml: infra.yaml, outputs: {{cidr: 'ConfigMap/infra:.data.cidr'}}}}
- {{name: tell, context: away, fieldsOnly: true, yaml: {fields}}}
- {{name: look, context: away, run: [kubectl, get, configmap, theirs]}}
{}",
            step("far", "context: away")
        ),
    );

    let running = run("ensure-stack -f stack.yaml").spawn();
    eventually("the first step has made its object", || home.exists("ConfigMap", "infra"));
    home.patch("ConfigMap", "infra", json!({"data": {"cidr": "10.250.0.0/16"}}));
    running.wait().ok().prints("cidr = 10.250.0.0/16");
    let theirs = away.get("ConfigMap", "theirs");
    assert_eq!(theirs["data"], json!({"kept": "as it was", "cidr": "10.250.0.0/16"}));
    assert_eq!(theirs["metadata"]["labels"], Value::Null);
    assert!(away.exists("ConfigMap", "far") && !home.exists("ConfigMap", "far"));
    away.assert_no_writes(|| run("ensure-stack -f stack.yaml").ok());

    home.assert_no_writes(|| home.deployer("stack remove platform").fails_with("away"));
    run("stack remove platform").ok();
    assert!(away.exists("ConfigMap", "theirs") && !away.exists("ConfigMap", "far"));
}

/// util-linux's `script` lends the command a terminal.
#[cfg(target_os = "linux")]
#[test]
fn a_terminal_has_a_live_line_for_each_step() {
    let space = Space::new();
    write_steps(&space, &[held_step("slow", ""), step("last", "needs: slow")]);
    let command = space.command("script", ["-qec", "\"$DEPLOYER\" ensure-stack -f stack.yaml", "/dev/null"]);
    let command = command.env("DEPLOYER", env!("CARGO_BIN_EXE_deployer")).env("TERM", "xterm").env("NO_COLOR", "1");
    let mut run = command.kubeconfig(space.kubeconfig()).spawn();
    run.wait_for("1s slow");
    run.wait_for("last  after slow");
    release(&space, "slow");
    run.wait().ok().prints("succeeded  [last]").lacks("running");
}
