use serde_json::{Value, json};

use super::{deployment_pod, objects, patched};
use crate::patch::{ImageRule, Patch, Target, apply_layers, pod};

fn manager(layers: &str) -> Value {
    deployment_pod(layers)["containers"][0].take()
}

#[test]
fn labels_reach_objects_and_templates_but_no_selector_or_claim() {
    let after = patched("labels: {version: 1.10, on: no}\nannotations: {note: 'a: b'}");
    for (object, before) in after.iter().zip(objects()) {
        for holder in pod::template(object).into_iter().chain([&object.body]) {
            assert_eq!(holder["metadata"]["labels"]["version"], "1.10");
            assert_eq!(holder["metadata"]["labels"]["on"], "no");
            assert_eq!(holder["metadata"]["annotations"]["note"], "a: b");
        }
        for untouched in ["selector", "volumeClaimTemplates"] {
            assert_eq!(object.body["spec"][untouched], before.body["spec"][untouched]);
        }
    }
    assert_eq!(after[2].body["spec"]["jobTemplate"]["metadata"]["labels"]["on"], "no");
}

#[test]
fn removing_what_is_absent_changes_nothing() {
    let layer = "{labels: {x: null}, nodeSelector: {x: null}, env: {X: null}, extraArgs: {x: null}, affinity: null,
        resources: {limits: {example.com/gpu: null}}, priorityClassName: null, tolerations: null}";
    assert!(patched(layer).iter().map(|object| &object.body).eq(objects().iter().map(|object| &object.body)));
}

#[test]
fn pod_settings_reach_every_workload() {
    let after = patched("{priorityClassName: high, nodeSelector: {pool: a}, imagePullSecrets: [pull], replicas: 3}");
    let specs: Vec<&Value> = after.iter().filter_map(pod::template).map(|template| &template["spec"]).collect();
    assert_eq!(specs.len(), 4);
    for spec in specs {
        assert_eq!((&spec["priorityClassName"], spec.get("priority")), (&json!("high"), None));
        assert_eq!(spec["nodeSelector"], json!({"pool": "a"}));
        assert_eq!(spec["imagePullSecrets"], json!([{"name": "pull"}]));
    }
    let scaled = after.iter().filter(|object| object.body["spec"]["replicas"] == 3).map(|object| object.kind());
    assert_eq!(scaled.collect::<Vec<_>>(), ["Deployment", "StatefulSet"]);
}

#[test]
fn targets_choose_objects() {
    let cases = [
        ("{kind: deployment, name: '*-controller'}", "web-controller"),
        ("{group: apps}", "web-controller db"),
        ("{group: ''}", "probe settings"),
        ("{namespace: data}", "db"),
        ("{namespace: home, name: '*e*r*'}", "web-controller"),
        ("{labelSelector: 'app in (web, db), !canary'}", "web-controller"),
        ("{labelSelector: {app: web}}", "web-controller"),
        ("{labelSelector: 'app!=web', group: apps}", "db"),
    ];
    for (target, expected) in cases {
        let after = patched(&format!("target: {target}\nannotations: {{hit: yes}}"));
        let hit = after.iter().filter(|object| object.annotation("hit").is_some()).map(|object| object.name());
        assert_eq!(hit.collect::<Vec<_>>().join(" "), expected, "{target}");
    }
}

#[test]
fn container_settings_go_to_the_first_or_the_named() {
    for (container, expected) in
        [("", "manager"), ("container: setup", "setup"), ("container: '*'", "setup manager proxy")]
    {
        let after = patched(&format!("{container}\nenv: {{NEW: 1}}"));
        let hit = pod::containers(&after[0]).filter(|container| container["env"].to_string().contains("NEW"));
        assert_eq!(hit.map(pod::name_of).collect::<Vec<_>>().join(" "), expected);
    }
}

#[test]
fn resources_merge_key_by_key() {
    let resources = |layers| manager(layers)["resources"].take();
    let expected = json!({"limits": {"memory": "256Mi"}, "requests": {"cpu": "0.5", "memory": "128Mi"}});
    assert_eq!(resources("resources: {limits: {cpu: null, memory: 256Mi}, requests: {cpu: 0.5}}"), expected);
    assert_eq!(resources("resources: {limits: null}"), json!({"requests": {"memory": "128Mi"}}));
    assert_eq!(resources("resources: null"), Value::Null);
    let mended = resources("resources: {limits: {memory: 64Mi}}\n---\nresources: {requests: {memory: 64Mi}}");
    assert_eq!(mended["requests"]["memory"], "64Mi");
}

#[test]
fn variables_are_replaced_in_place_added_and_removed() {
    let layer = "env: {MODE: 007, OLD: null, KEY: {valueFrom: {secretKeyRef: {name: s, key: k, optional: true}}}}";
    let from_secret =
        json!({"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k", "optional": true}}});
    assert_eq!(manager(layer)["env"], json!([{"name": "MODE", "value": "007"}, from_secret]));
    assert_eq!(manager("env: [{name: Z, value: yes}]")["env"][2], json!({"name": "Z", "value": "yes"}));
}

#[test]
fn flags_replace_those_of_the_same_name() {
    let cases = [
        ("extraArgs: [--v=4, --new]", "--verbose serve --port 80 --v=4 --feature-gates=A=true,B=true --new"),
        ("extraArgs: {port: 81, feature-gates: null}", "--verbose serve --port=81 --v=2"),
        (
            "extraArgs: [--verbose=false, -port, 81]",
            "--verbose=false serve -port 81 --v=2 --feature-gates=A=true,B=true",
        ),
        ("extraArgs: {v: [1, 2], port: null}", "--verbose serve --v=1 --v=2 --feature-gates=A=true,B=true"),
        (
            "extraArgs: [--port, -1]\n---\nextraArgs: {port: 3}",
            "--verbose serve --port=3 --v=2 --feature-gates=A=true,B=true",
        ),
        ("featureGates: {A: null, C: false}", "--verbose serve --port 80 --v=2 --feature-gates=B=true,C=false"),
        ("featureGates: {A: null, B: null}", "--verbose serve --port 80 --v=2"),
    ];
    for (layer, expected) in cases {
        let container = manager(layer);
        let words = ["command", "args"].iter().flat_map(|list| container[list].as_array().unwrap()).skip(1);
        assert_eq!(words.filter_map(Value::as_str).collect::<Vec<_>>().join(" "), expected, "{layer}");
    }
}

#[test]
fn lists_gain_items_or_have_them_replaced() {
    let spec = deployment_pod(
        "volumes: [{name: data, secret: {secretName: s, defaultMode: 0400}}]
volumeMounts: [{name: data, mountPath: /data, readOnly: true}]
tolerations: [{key: a, operator: Exists}, {key: b, value: c}, {key: a, operator: Exists}]
sidecars:
  - {name: log, image: busybox, resources: {limits: {cpu: 0.1}}}
  - {name: mesh, image: busybox, restartPolicy: Always}",
    );
    assert_eq!(spec["volumes"], json!([{"name": "data", "secret": {"secretName": "s", "defaultMode": 256}}]));
    assert_eq!(
        spec["containers"][0]["volumeMounts"],
        json!([{"name": "data", "mountPath": "/data", "readOnly": true}])
    );
    assert_eq!(spec["tolerations"].as_array().unwrap().len(), 2);
    assert_eq!([&spec["containers"][2]["name"], &spec["initContainers"][1]["name"]], ["log", "mesh"]);
}

#[test]
fn a_custom_resource_takes_a_json_merge_patch() {
    let after = patched("target: {kind: Widget}\nmerge: {spec: {image: null, containers: [{name: b}]}}");
    assert_eq!(after[6].body["spec"], json!({"containers": [{"name": "b"}]}));
}

#[test]
fn a_merge_may_list_one_port_for_two_protocols() {
    let ports = json!([{"containerPort": 53, "protocol": "UDP"}, {"containerPort": 53}]);
    let pod = json!({"spec": {"containers": [{"name": "probe", "ports": ports}]}});
    assert_eq!(
        patched(&format!("target: {{kind: Pod}}\nmerge: {pod}"))[3].body["spec"]["containers"][0]["ports"],
        ports
    );
}

#[test]
fn a_layer_with_no_target_may_find_nothing_to_do() {
    let mut only_data = vec![objects().remove(4)];
    let layer = Patch::new().priority_class("high").replicas(2).limit("cpu", "1").image(ImageRule::all().tag("1"));
    apply_layers(&[layer], &mut only_data, "home").unwrap();
    assert_eq!(only_data[0].body, objects()[4].body);
}

#[test]
fn the_builder_makes_what_a_file_says() {
    let built = Patch::new()
        .target(Target::new().kind("Deployment").label_selector("app=web"))
        .container("manager")
        .optional()
        .label("a", "b")
        .remove_annotation("c")
        .limit("cpu", "1")
        .resources(json!({"limits": {"memory": null}}))
        .env("A", "1")
        .extra_arg("--v=4")
        .feature_gate("G", true)
        .image(ImageRule::named("nginx").tag("1.10"));
    let file = "{target: {kind: Deployment, labelSelector: app=web}, container: manager, optional: true,
        labels: {a: b}, annotations: {c: null}, resources: {limits: {cpu: '1', memory: null}}, extraArgs: [--v=4],
        env: [{name: A, value: 1}], featureGates: {G: true}, images: [{name: nginx, tag: 1.10}]}";
    assert_eq!(json!(built), json!(Patch::from_yaml(file).unwrap()[0]));
    assert_eq!(serde_json::from_value::<Patch>(json!(built)).unwrap(), built);
    assert!(serde_json::from_value::<Patch>(json!({"lables": {}})).is_err());
}
