//! A step takes what its command takes.

use std::collections::BTreeSet;

use super::*;
use crate::sources::servers::{LOGIN, PASSWORD, USER, Web};
use crate::support::deployer;

/// Flags that belong to a whole run, or that a step spells as one of its main keys.
const NOT_KEYS: &str = "help output kubeconfig context qps burst verbose color
    kube-apiserver kube-ca-file kube-tls-server-name kube-insecure-skip-tls-verify[=<BOOL>] kube-token kube-as-user kube-as-group render dry-run diff check offline refresh
    registry-config repository-config pass-credentials cache-dir filename name output-field password-stdin priority-class
    all plan plan-out";

#[test]
fn every_flag_of_a_command_has_a_key() {
    let schema = deployer("stack schema").ok().json();
    for (place, command) in ["ensure-yaml", "ensure-chart", "ensure-component"].into_iter().enumerate() {
        let keys = schema["definitions"]["step"]["oneOf"][place]["properties"].as_object().unwrap().keys();
        let keys: BTreeSet<_> = keys.map(|key| key.to_lowercase()).collect();
        // Unwrapped, so that an alias starts no line.
        let help = deployer([command, "--help"]).ok().stdout.replace("[alias:\n", "");
        let options = help.lines().map(str::trim).filter(|line| line.starts_with('-'));
        let flags: Vec<_> =
            options.filter_map(|line| line.split_whitespace().take(2).find_map(|it| it.strip_prefix("--"))).collect();
        assert!(flags.contains(&"recreate"));
        for flag in flags.into_iter().filter(|flag| !NOT_KEYS.split_whitespace().any(|other| other == *flag)) {
            let has_key = ["", "s", "es"].iter().any(|plural| keys.contains(&(flag.replace('-', "") + plural)));
            assert!(has_key, "{command} --{flag} has no key");
        }
    }
}

#[test]
fn values_are_layered_as_the_flags_layer_them() {
    let space = Space::new();
    write_chart(&space, "site/chart");
    space.write("site/base.yaml", "a: file\nb: file\nc: file\nswitch: yes\n---\nnested: {one: 1}\n");
    space.write("site/template.yaml", "c: {{ .name }}\nd: template\n");
    space.write("site/context.yaml", "name: context\n");
    space.write("site/text", "{a,b}\\\n");
    space.write("site/inline.yaml", "b: inline\n");
    let keys =
        "valuesFiles: base.yaml, values: {b: inline}, valuesTemplate: template.yaml, valuesContext: context.yaml,
        set: ['d=4,nested.two=2'], setString: e=5, setJson: 'f=[1]', setFile: {g: text}, setLiteral: 'h=a,b'";
    space.write("site/stack.yaml", format!("{HEAD}steps: [{{name: keys, chart: chart, {keys}}}]"));
    space.deployer("ensure-stack -f site/stack.yaml").ok();
    let flags = "-f base.yaml -f inline.yaml --values-template template.yaml --values-context context.yaml
        --set d=4,nested.two=2 --set-string e=5 --set-json f=[1] --set-file g=text --set-literal h=a,b";
    space.deployer("ensure-chart flags chart").args(flags).current_dir(space.path("site")).ok();
    assert_eq!(values_of(&space, "keys"), values_of(&space, "flags"));
    assert_eq!(values_of(&space, "keys")["g"], "{a,b}\\\n");
}

#[test]
fn layers_apply_from_the_stack_to_the_step_to_the_command_line() {
    let space = Space::new();
    space.write("layers.yaml", "labels: {b: file}\n---\ntarget: {kind: Deployment}\nreplicas: 3\n");
    space.write("settings.yaml", "image: web:1\nenv: {PIN: 007}\n");
    let web = "- {name: web, component: service, settingsFiles: settings.yaml, set: env.MORE=1,
        patches: {labels: {c: step}}, labels: {d: shorthand, e: shorthand}, priorityClass: high}\n";
    let layers = "patches: [{labels: {a: stack, b: stack, c: stack, d: stack}}, layers.yaml]";
    write_stack(&space, format!("{layers}\nsteps:\n{web}{}", step("plain", "")));
    ensure(&space, "--label e=flag").ok().lacks("warning");
    let spec = &space.get("Deployment", "web")["spec"];
    let labels = ["a", "b", "c", "d", "e"].map(|key| spec["template"]["metadata"]["labels"][key].as_str().unwrap());
    assert_eq!(labels, ["stack", "file", "step", "shorthand", "flag"]);
    assert_eq!((&spec["replicas"], &spec["template"]["spec"]["priorityClassName"]), (&json!(3), &json!("high")));
    assert_eq!(spec["template"]["spec"]["containers"][0]["env"][1], json!({"name": "PIN", "value": "007"}));
    assert_eq!(space.get("ConfigMap", "plain")["metadata"]["labels"]["b"], "file");

    space.write("layers.yaml", "target: {kind: Deploymnet}\nreplicas: 3\n");
    ensure(&space, "--dry-run").ok().says("layers.yaml:1: a layer of the stack has no effect");
}

#[test]
fn release_options_reach_the_release() {
    let space = Space::new();
    write_chart(&space, "chart");
    space.apply(config_map("found", "mine: x"));
    let output = "outputs: {was: 'ConfigMap/once:.data.values'}";
    let write = |text: &str| {
        let steps = [
            step("found", "adopt: true"),
            step_with("ignored", &format!("a: {text}"), "ignoreFields: 'ConfigMap:data.a'"),
            step("again", "newRevision: true, historyMax: 1"),
            format!("- {{name: once, chart: chart, installOnly: true, values: {{a: {text}}}, {output}}}\n"),
        ];
        write_steps(&space, &steps);
    };
    write("old");
    ensure(&space, "").ok();
    write("new");
    std::fs::remove_dir_all(space.path("chart")).unwrap();
    ensure(&space, "").ok().prints(r#"{"a":"old"}"#);
    assert_eq!(space.get("ConfigMap", "found")["metadata"]["annotations"]["meta.helm.sh/release-name"], "found");
    assert_eq!(space.get("ConfigMap", "ignored")["data"]["a"], "old");
    assert_eq!(values_of(&space, "once")["a"], "old");
    let history = space.helm("history again -o json").ok().json();
    assert_eq!(history.as_array().unwrap().last().unwrap()["revision"], 2);

    write_steps(&space, &[step("lost", "namespace: never-made, createNamespace: false")]);
    ensure(&space, "").fails_with("the namespace never-made does not exist");
}

#[test]
fn a_step_logs_in_to_its_own_repository() {
    let space = Space::new();
    write_chart(&space, "chart");
    space.helm("package chart -d www").ok();
    space.helm("repo index www").ok();
    let web = Web::start_tls(&space, Web::PRIVATE);
    let source = format!("chart: mirror, repo: '{}', version: ^1, caFile: ca.pem", web.url);
    let login = format!("username: {USER}, password: '${{{{ vars.password }}}}'");
    write_stack(&space, format!("vars: {{password: null}}\nsteps: [{{name: app, {source}, {login}}}]"));
    ensure(&space, "--var password=wrong").fails_with("401");
    ensure(&space, LOGIN).stdin(PASSWORD).fails_with("give the step a `username`");
    ensure(&space, "--var").arg(format!("password={PASSWORD}")).ok().lacks(PASSWORD);
    assert!(space.exists("ConfigMap", "app"));
}
