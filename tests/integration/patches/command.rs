//! The flags that give layers.

use crate::support::{Scratch, Space};

const WORKLOAD: &str = include_str!("workload.yaml");

const HOOK: &str = "
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations: {helm.sh/hook: pre-install}
spec:
  template:
    spec:
      containers: [{name: migrate, image: busybox}]
";

const LAYERS: &str = "
labels: {team: file, stage: one}
images: [{registry: mirror.example}]
---
target: {kind: Job}
resources: {limits: {memory: 64Mi}}
labels: {stage: two}
";

#[test]
fn one_set_of_layers_reaches_the_objects_and_hooks_of_a_chart() {
    let scratch = Scratch::new();
    scratch.write("chart/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}");
    scratch.write("chart/templates/web.yaml", WORKLOAD);
    scratch.write("chart/templates/hook.yaml", HOOK);
    scratch.write("layers.yaml", LAYERS);
    let command = "template web ./chart --label team=flag --patch layers.yaml --annotation a=b=c --priority-class high";
    let objects = scratch.deployer(command).ok().documents();

    let [deployment, job] = &objects[..] else { panic!("expected two objects: {objects:?}") };
    for (object, stage, image) in
        [(deployment, "one", "mirror.example/app:1"), (job, "two", "mirror.example/library/busybox")]
    {
        let template = &object["spec"]["template"];
        for metadata in [&object["metadata"], &template["metadata"]] {
            assert_eq!([&metadata["labels"]["team"], &metadata["labels"]["stage"]], ["flag", stage]);
            assert_eq!(metadata["annotations"]["a"], "b=c");
        }
        assert_eq!(template["spec"]["priorityClassName"], "high");
        assert_eq!(template["spec"]["containers"][0]["image"], image);
    }
    assert_eq!(job["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"]["memory"], "64Mi");
}

#[test]
fn changing_a_layer_upgrades_and_removing_it_undoes_it() {
    let space = Space::new();
    let command = "ensure-component web service --set image=web:1";
    let ensure = |layer: &str| {
        space.write("layers.yaml", layer);
        space.deployer(command).args("--patch layers.yaml").ok();
        space.get("Deployment", "web")["spec"]["template"].clone()
    };
    let plain = ensure("{}");
    assert_eq!(ensure("nodeSelector: {pool: a}")["spec"]["nodeSelector"]["pool"], "a");
    assert_eq!(ensure("nodeSelector: {pool: b}")["spec"]["nodeSelector"]["pool"], "b");
    space.assert_no_writes(|| ensure("nodeSelector:\n  pool: b  # the same, written otherwise"));
    space.helm("get manifest web").ok().prints("pool: b");

    space.write("layers.yaml", "{target: {name: other}, replicas: 2}");
    space.assert_no_writes(|| space.deployer(command).args("--patch layers.yaml").fails_with("layers.yaml:1"));
    space.deployer(command).ok();
    assert_eq!(space.get("Deployment", "web")["spec"]["template"], plain);
    assert_eq!(space.helm("history web -o json").ok().json().as_array().unwrap().len(), 4);
}

#[test]
fn files_saved_on_windows_give_the_same_result() {
    let scratch = Scratch::new();
    let render = |save: fn(&str) -> Vec<u8>| {
        scratch.write("objects.yaml", save(&format!("{WORKLOAD}---{HOOK}")));
        scratch.write("layers.yaml", save(LAYERS));
        scratch.deployer("ensure-yaml -f objects.yaml --render --patch layers.yaml").ok().prints("64Mi").stdout
    };
    let windows = |text: &str| {
        format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect()
    };
    assert_eq!(render(windows), render(|text| text.into()));
}

#[test]
fn a_bad_flag_is_wrong_usage_and_a_bad_layer_a_failure() {
    let scratch = Scratch::new();
    scratch.write("web.yaml", WORKLOAD);
    scratch.write("layers.yaml", "labels: {a: b}\n---\ntarget: {name: wbe}");
    let render = |flags: &str| scratch.deployer(format!("ensure-yaml -f web.yaml --render {flags}").as_str()).run();
    render("--label team").exits_with(2).says("KEY=VALUE");
    render("--label team=a/b").exits_with(2).says("not a valid label value");
    render("--label app=other").exits_with(1).says("from matching their selector");
    render("--patch missing.yaml").exits_with(1).says("missing.yaml: cannot read the patch file");
    render("--patch layers.yaml").exits_with(1).says("layers.yaml:3").says("did you mean `web`?").lacks("apiVersion");
}
