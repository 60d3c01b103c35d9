//! Helmfiles on a cluster.

use serde_json::json;

use super::*;
use crate::support::fixtures::{config_map, deployment};

const KEPT_PASSWORD: &str = r#"---
{{- $old := lookup "v1" "Secret" .Release.Namespace "db" }}
apiVersion: v1
kind: Secret
metadata: {name: db}
data: {password: {{ dig "data" "password" (randAlphaNum 16 | b64enc) $old }} }
"#;

const PLATFORM: &str = "environments:
  prod: {values: [{replicas: 2, old: {enabled: false}}]}
---
helmDefaults: {skipDeps: true, historyMax: 5}
releases:
- {name: db, chart: ./db, version: 9.9.9}
- name: web
  chart: ./web
  needs: [db]
  values: [{replicas: {{ .Values.replicas }} }]
  hooks: [{events: [presync, postsync], command: sh, args: [-c, 'echo ran >> hooks.log']}]
- {name: settings, chart: ./chart, set: [{name: a, value: 1}]}
- {name: old, chart: ./chart, condition: old.enabled}
- {name: gone, chart: ./chart, installed: false}
";

#[test]
fn it_takes_over_from_helmfile_and_hands_back() {
    let space = Space::new();
    write_helmfile(&space, "");
    space.write("helmfile.yaml.gotmpl", PLATFORM);
    space.chart("db", "1.0.0", &[KEPT_PASSWORD, &deployment("db", "", "")]);
    space.chart("web", "1.0.0", &[&deployment("web", "", "replicas: {{ .Values.replicas }}")]);
    let theirs = |flags: &str| {
        helmfile(&space, "-f helmfile.yaml.gotmpl -e prod sync").args(flags).kubeconfig(space.kubeconfig()).ok()
    };
    let ours = |flags: &str| space.deployer("ensure-stack -f helmfile.yaml.gotmpl -e prod").args(flags).ok();
    // A new generation is what restarts pods.
    let state = || {
        let workloads = ["db", "web"].map(|name| space.get("Deployment", name)["metadata"].clone());
        let workloads = workloads.map(|it| (it["uid"].clone(), it["generation"].clone()));
        (workloads, space.get("Secret", "db")["data"].clone(), values_of(&space, "settings"))
    };

    theirs("");
    let (installed, hooks) = (state(), space.read("hooks.log"));
    space.assert_no_writes(|| ours("--diff"));
    ours("");
    assert_eq!(state(), installed);
    space.assert_no_writes(|| ours(""));
    assert_eq!(space.read("hooks.log"), hooks);

    theirs("");
    assert_eq!(state(), installed);
    theirs("--state-values-set replicas=3");
    assert_eq!(space.get("Deployment", "web")["spec"]["replicas"], 3);
    ours("");
    assert_eq!(space.get("Deployment", "web")["spec"]["replicas"], 2);
    assert_eq!(state().1, installed.1);
}

#[test]
fn installed_false_removes_a_release_whoever_installed_it() {
    let space = Space::new();
    let write = |installed: bool| {
        let releases =
            ["ours", "helms"].map(|name| format!("- {{name: {name}, chart: ./chart, installed: {installed}}}\n"));
        write_helmfile(&space, format!("releases:\n{}- {{name: stays, chart: ./chart}}", releases.concat()));
    };
    write(true);
    ensure(&space, "-l name!=helms").ok();
    space.helm("install helms ./chart").ok();

    write(false);
    space.assert_no_writes(|| ensure(&space, "--diff --plan-out plan.json").ok().prints("helms"));
    ensure(&space, "-l name=stays").ok();
    assert!(space.exists("ConfigMap", "ours") && space.exists("ConfigMap", "helms"));
    ensure(&space, "--plan plan.json").ok().prints("removed");
    assert!(!space.exists("ConfigMap", "ours") && !space.exists("ConfigMap", "helms"));
    assert_eq!(space.helm("list --short").ok().stdout, "stays\n");
    space.assert_no_writes(|| ensure(&space, "").ok().lacks("still installed"));
}

#[test]
fn a_successor_gets_the_objects_of_a_removed_release_as_its_plan_says() {
    for (flags, action) in [("", "created"), ("--atomic", "moved")] {
        let space = Space::new();
        space.chart("fixed", "1.0.0", &[&config_map("shared", "{owner: '{{ .Release.Name }}'}")]);
        write_helmfile(&space, "releases: [{name: old, chart: ./fixed}]");
        ensure(&space, "").ok();
        write_helmfile(
            &space,
            "releases: [{name: new, chart: ./fixed}, {name: old, chart: ./fixed, installed: false}]",
        );
        for plan in ["--plan-out plan.json", "--plan plan.json"] {
            ensure(&space, flags).args(plan).ok().prints(&format!("{action:10} [new] ConfigMap"));
        }
        assert_eq!(space.get("ConfigMap", "shared")["data"]["owner"], "new");
        assert_eq!(space.helm("list --short").ok().stdout, "new\n");
    }
}

#[test]
fn an_atomic_run_removes_a_release_only_once_all_else_has_succeeded() {
    let space = Space::new();
    write_helmfile(&space, "releases: [{name: old, chart: ./chart}]");
    ensure(&space, "").ok();
    let write = |key: &str| {
        let patch = format!("{{kind: ConfigMap, metadata: {{name: new}}, data: {{'{key}': x}}}}");
        let new = format!("{{name: new, chart: ./chart, strategicMergePatches: [{patch}]}}");
        write_helmfile(&space, format!("releases: [{{name: old, chart: ./chart, installed: false}}, {new}]"));
    };
    write("not valid");
    ensure(&space, "--atomic").fails_with("not valid");
    assert_eq!(space.helm("list --short").ok().stdout, "old\n");
    write("valid");
    ensure(&space, "--atomic").ok();
    assert_eq!(space.helm("list --short").ok().stdout, "new\n");
    space.assert_no_writes(|| ensure(&space, "--atomic").ok());
}

#[test]
fn one_environment_neither_replaces_nor_removes_the_releases_of_another() {
    let space = Space::new();
    let release = "{name: web, chart: ./chart, installedTemplate: '{{ ne .Environment.Name `empty` }}'}";
    write_helmfile(&space, format!("environments: {{prod: , staging: , empty: }}\n---\nreleases: [{release}]"));
    ensure(&space, "-e prod").ok();
    ensure(&space, "-e staging").fails_with("is a step of the stack");
    ensure(&space, "-e empty").ok().says("the release").says("stays");
    assert!(space.exists("ConfigMap", "web"));
}

#[test]
fn only_a_named_stack_prunes() {
    let space = Space::new();
    write_helmfile(&space, "releases: [{name: a, chart: ./chart}, {name: b, chart: ./chart}]");
    ensure(&space, "--name platform").ok();
    write_helmfile(&space, "releases: [{name: a, chart: ./chart}]");
    ensure(&space, "--name platform").ok();
    assert!(space.exists("ConfigMap", "b"));
    ensure(&space, "--name platform --prune").ok();
    assert!(space.exists("ConfigMap", "a") && !space.exists("ConfigMap", "b"));
}

#[test]
fn the_default_name_differs_by_repository_file_and_environment_but_not_by_clone() {
    let scratch = Scratch::new();
    let name = |folder: &str, remote: &str, file: &str, environment: &str| {
        scratch.write(format!("{folder}/.git/config"), format!("[remote \"origin\"]\n\turl = {remote}\n"));
        let path = scratch
            .write(format!("{folder}/{file}"), "environments: {a: , b: }\n---\nreleases: [{name: x, chart: ./x}]");
        let stack = deployer::stack::Stack::from_file(path).unwrap().environment(environment);
        crate::support::block_on(stack.resolve()).unwrap().name().to_owned()
    };
    let remote = "git@git.example:team/platform.git";
    let first = name("one", remote, "helmfile.yaml", "a");
    assert!(first.starts_with("platform-a-"), "{first}");
    assert_eq!(name("two", "https://robot:token@git.example/team/platform", "helmfile.yaml", "a"), first);
    assert_ne!(name("one", remote, "helmfile.yaml", "b"), first);
    assert_ne!(name("one", remote, "apps/helmfile.yaml", "a"), first);
    assert_ne!(name("one", "git@git.example:other/platform.git", "helmfile.yaml", "a"), first);
}

#[test]
fn it_waits_only_if_asked_to() {
    let space = Space::new();
    let claim = "---\n{apiVersion: v1, kind: PersistentVolumeClaim,
  metadata: {name: data, annotations: {sandbox.deployer/simulate: hold} },
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi} } } }\n";
    space.chart("slow", "1.0.0", &[claim]);
    write_helmfile(
        &space,
        "helmDefaults: {wait: true, timeout: 2}\nreleases: [{name: slow, chart: ./slow, wait: false}]",
    );
    ensure(&space, "").ok();
    write_helmfile(&space, "helmDefaults: {wait: true, timeout: 2}\nreleases: [{name: slow, chart: ./slow}]");
    ensure(&space, "").fails_with("timed out");
}

#[test]
fn the_helmfiles_context_is_used_unless_a_flag_names_another() {
    let (here, there) = (Space::new(), Space::new());
    let kubeconfig = crate::stacks::write_kubeconfig(&[("here", &here), ("there", &there)]);
    write_helmfile(&here, "helmDefaults: {kubeContext: there}\nreleases: [{name: web, chart: ./chart}]");
    ensure(&here, "").kubeconfig(&kubeconfig).ok();
    assert!(there.exists("ConfigMap", "web") && here.config_maps().is_empty());

    let releases = "[{name: a, chart: ./chart, kubeContext: there}, {name: b, chart: ./chart}]";
    write_helmfile(&here, format!("releases: {releases}"));
    ensure(&here, "--kube-context here").kubeconfig(&kubeconfig).ok();
    assert_eq!((values_of(&here, "a"), there.exists("ConfigMap", "a")), (json!({}), false));
}
