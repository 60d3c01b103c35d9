//! Hooks, `exec` and `vals`.

use serde_json::json;

use super::*;

const EVENTS: &str = "[prepare, preapply, presync, preuninstall, postuninstall, postsync, cleanup]";

/// Writes a helmfile whose hooks log their events. `more` are further keys of the release.
fn write_with_hooks(space: &Space, more: &str) {
    space.write_script("log", "echo \"$@\" >> hooks.log");
    let hook = |events, words| format!("[{{events: {events}, command: ./log, args: ['{words}']}}]");
    let of_file = hook("[prepare, cleanup]", "file:{{ .Event.Name }}");
    let of_release = hook(EVENTS, "{{ .Event.Name }}{{ if .Event.Error }}:failed{{ end }}");
    write_helmfile(
        space,
        format!("hooks: {of_file}\nreleases: [{{name: web, chart: ./chart, hooks: {of_release}, {more}}}]"),
    );
}

fn events_during<T>(space: &Space, run: impl FnOnce() -> T) -> String {
    space.write("hooks.log", "");
    run();
    Vec::from_iter(space.read("hooks.log").lines()).join(" ")
}

#[test]
fn hooks_run_around_a_change_and_never_in_a_preview() {
    let space = Space::new();
    let events = |flags: &str| events_during(&space, || ensure(&space, flags).ok());
    let around = |middle: &str| format!("file:prepare prepare {middle}cleanup file:cleanup");
    write_with_hooks(&space, "");
    assert_eq!(events_during(&space, || ensure(&space, "--diff").ok().says("--allow-run")), "");
    assert_eq!(events("--render"), "");
    assert_eq!(events_during(&space, || show(&space, "").ok()), "");
    assert_eq!(events("--diff --allow-run"), around(""));
    assert_eq!(events(""), around("preapply presync postsync "));
    assert_eq!(space.assert_no_writes(|| events("")), around(""));

    write_with_hooks(&space, "installed: false");
    assert_eq!(events(""), around("preapply presync preuninstall postuninstall postsync "));
    assert_eq!(events(""), around(""));

    write_with_hooks(
        &space,
        "strategicMergePatches: [{kind: ConfigMap, metadata: {name: web}, data: {'not valid': x}}]",
    );
    let failing = events_during(&space, || ensure(&space, "").fails_with("not valid"));
    assert_eq!(failing, around("preapply presync postsync:failed "));
}

#[test]
fn a_hook_gets_the_steps_cluster_and_is_owed_until_it_has_succeeded() {
    let space = Space::new();
    let script = "test -e go && $KUBEBUILDER_ASSETS/kubectl create configmap by-hook";
    let hook = format!("{{events: [postsync], showlogs: true, command: sh, args: [-c, '{script}']}}");
    write_helmfile(&space, format!("releases:\n- name: web\n  chart: ./chart\n  hooks: [{hook}]"));
    let run = |flags: &str| ensure(&space, flags).env_remove("KUBECONFIG").arg("--kubeconfig").arg(space.kubeconfig());
    run("--diff --plan-out plan.json").ok();
    assert!(space.read("plan.json").contains("sh (postsync)"));
    run("--plan plan.json")
        .fails_with("helmfile.yaml:4: step `web`: the postsync hook: `sh` ended with exit status: 1");
    space.write("go", "");
    run("").ok().says("configmap/by-hook created");
    space.assert_no_writes(|| run("").ok());
}

#[test]
fn a_plan_without_a_hook_does_not_let_it_run() {
    let space = Space::new();
    write_helmfile(&space, "releases: [{name: web, chart: ./chart}]");
    ensure(&space, "--diff --plan-out plan.json").ok();
    write_helmfile(&space, "releases: [{name: web, chart: ./chart, hooks: [{events: [presync], command: 'true'}]}]");
    space.assert_no_writes(|| ensure(&space, "--plan plan.json").fails_with("the plan does not include the hooks"));
}

#[test]
fn a_prepare_hook_can_make_the_values_and_exec_runs_in_a_preview_only_if_allowed() {
    let scratch = Scratch::new();
    let template =
        r#"a: {{ exec "cat" list "piped" }}, b: {{ envExec (dict "B" "set") "sh" (list "-c" "printf $B") }}"#;
    scratch.write("template.txt", format!("{{ {template} }}"));
    let hook = "{events: [prepare], command: cp, args: [template.txt, made.yaml.gotmpl]}";
    write_helmfile(
        &scratch,
        format!("releases: [{{name: web, chart: ./chart, values: [made.yaml.gotmpl], hooks: [{hook}]}}]"),
    );
    show(&scratch, "").fails_with("no file matches made.yaml.gotmpl").says("only with --allow-run");
    assert_eq!(steps(show(&scratch, "--allow-run"))[0]["values"], json!({"a": "piped", "b": "set"}));
    show(&scratch, "").fails_with("a preview does not run `cat`").says("--allow-run");
}

#[test]
fn references_are_looked_up_by_vals_and_masked() {
    let scratch = Scratch::new();
    // It stands in for `vals`, which no package has: it answers every reference with its own path.
    let vals = scratch.write_script("bin/vals", "echo \"$@\" >> vals.log; sed -E 's,ref[+][a-z]+://,found-,g'");
    let with_vals = |command: Cmd| command.env("PATH", format!("{}:/usr/bin:/bin", vals.parent().unwrap().display()));
    scratch.write(
        "values.yaml.gotmpl",
        "file: ref+vault://in-a-file\nfunction: {{ fetchSecretValue `ref+vault://in-a-file` }}",
    );
    let release = "name: web, chart: ./chart, values: [values.yaml.gotmpl]";
    write_helmfile(&scratch, format!("releases: [{{{release}, set: [{{name: set, value: 'ref+vault://in-a-set'}}]}}]"));
    let values = json!({"file": "found-in-a-file", "function": "found-in-a-file", "set": "found-in-a-set"});
    assert_eq!(steps(with_vals(show(&scratch, "--show-secrets")))[0]["values"], values);
    assert_eq!(scratch.read("vals.log"), "eval -f - -o json\n".repeat(2));
    with_vals(show(&scratch, "")).ok().lacks("found-");
    show(&scratch, "").env("PATH", "/usr/bin:/bin").fails_with("cannot run `vals`");

    scratch.write("values.yaml.gotmpl", "a: ref+exec://date");
    with_vals(show(&scratch, "")).fails_with("a preview does not run `vals`");
}
