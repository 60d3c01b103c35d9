//! `merge` and `jsonPatch`, beside `kubectl patch --local`.

use serde_json::{Map, Value, json};

use crate::support::{Scratch, Space};

const WORKLOAD: &str = include_str!("workload.yaml");

/// `kubectl_type` is kubectl's `--type`.
fn assert_same_as_kubectl(object: &str, kubectl_type: &str, patch: &Value) {
    let scratch = Scratch::new();
    let key = if kubectl_type == "json" { "jsonPatch" } else { "merge" };
    scratch.write("object.yaml", object);
    scratch.write("layer.json", json!({key: patch}).to_string());
    let kubectl = scratch.command("kubectl", "patch --local -f object.yaml -o json");
    let expected = kubectl.args(["--type", kubectl_type, "--patch", &patch.to_string()]).ok().json();
    let ours = scratch.deployer("ensure-yaml -f object.yaml --render --patch layer.json").ok().documents();
    assert_eq!(ours, [expected], "{patch}");
}

fn in_pod(spec: Value) -> Value {
    json!({"spec": {"template": {"spec": spec}}})
}

fn in_container(mut fields: Value) -> Value {
    fields["name"] = "app".into();
    in_pod(json!({"containers": [fields]}))
}

#[test]
fn containers_and_volumes_merge_by_name() {
    for spec in [
        json!({"containers": [{"name": "proxy", "image": "example.com/proxy:2"}]}),
        json!({"containers": [{"name": "new", "image": "example.com/new:1"}]}),
        json!({"containers": [{"name": "proxy"}, {"name": "new", "image": "new"}, {"name": "app", "args": ["--c"]}]}),
        json!({"containers": [{"name": "proxy", "$patch": "delete"}, {"name": "absent", "$patch": "delete"}]}),
        json!({"containers": [{"$patch": "replace"}, {"name": "only", "image": "only"}]}),
        json!({"$setElementOrder/containers": [{"name": "proxy"}, {"name": "app"}]}),
        json!({"initContainers": [{"name": "setup", "image": "setup"}], "tolerations": [{"key": "b"}]}),
        json!({"volumes": [{"name": "data", "emptyDir": null, "hostPath": {"path": "/a"}}, {"name": "new"}]}),
        json!({"volumes": [{"name": "config", "$retainKeys": ["name", "secret"], "secret": {"secretName": "a"}}]}),
        json!({"volumes": [{"name": "data", "$patch": "delete"}]}),
    ] {
        assert_same_as_kubectl(WORKLOAD, "strategic", &in_pod(spec));
    }
}

#[test]
fn ports_variables_and_mounts_merge_by_their_keys() {
    for fields in [
        json!({"ports": [{"containerPort": 443, "name": "tls"}, {"containerPort": 9090}]}),
        json!({"ports": [{"containerPort": 80, "$patch": "delete"}]}),
        json!({"env": [{"name": "C", "value": "x"}, {"name": "N", "value": "n"}, {"name": "A", "value": null}]}),
        json!({"env": [{"name": "B", "$patch": "delete"}, {"name": "N", "value": "n"}]}),
        json!({"env": [{"name": "N"}], "$setElementOrder/env": [{"name": "C"}, {"name": "A"}, {"name": "N"}]}),
        json!({"env": [], "args": [], "ports": null}),
        json!({"volumeMounts": [{"mountPath": "/data", "readOnly": true}, {"mountPath": "/etc/a", "name": "config"}]}),
    ] {
        assert_same_as_kubectl(WORKLOAD, "strategic", &in_container(fields));
    }
}

#[test]
fn maps_and_scalar_lists_obey_directives() {
    for patch in [
        json!({"metadata": {"labels": {"tier": null, "new": "a"}, "annotations": {"a": "b", "absent": null}}}),
        json!({"metadata": {"finalizers": ["example.com/c", "example.com/b"]}}),
        json!({"metadata": {"$deleteFromPrimitiveList/finalizers": ["example.com/a"]}}),
        json!({"spec": {"strategy": {"$retainKeys": ["type"], "type": "Recreate"}}}),
        json!({"spec": {"strategy": {"$patch": "delete"}}}),
        in_pod(json!({"nodeSelector": {"$patch": "replace", "disk": "ssd"}, "affinity": {"$patch": "delete"}})),
    ] {
        assert_same_as_kubectl(WORKLOAD, "strategic", &patch);
    }
}

#[test]
fn a_custom_resource_takes_a_json_merge_patch() {
    let widget = WORKLOAD.replace("apps/v1", "example.com/v1");
    assert_same_as_kubectl(&widget, "merge", &in_pod(json!({"containers": [{"name": "a"}], "volumes": null})));
}

#[test]
fn json_patches_apply_every_operation() {
    let app = "/spec/template/spec/containers/0";
    for patch in [
        json!([
            {"op": "test", "path": format!("{app}/name"), "value": "app"},
            {"op": "add", "path": format!("{app}/env/-"), "value": {"name": "N", "value": "n"}},
            {"op": "add", "path": format!("{app}/ports/0"), "value": {"containerPort": 1}},
            {"op": "replace", "path": format!("{app}/image"), "value": "other"},
        ]),
        json!([
            {"op": "remove", "path": "/spec/template/spec/volumes/1"},
            {"op": "copy", "from": format!("{app}/env"), "path": "/spec/template/spec/containers/1/env"},
            {"op": "move", "from": "/metadata/labels/tier", "path": "/metadata/labels/example.com~1tier"},
        ]),
    ] {
        assert_same_as_kubectl(WORKLOAD, "json", &patch);
    }
}

/// A list in a kind's schema: the way to it, with the merge key of each list on the way, and its own merge key.
type Route = Vec<(String, Option<String>)>;

/// Collects every list of maps that a merge can reach.
fn find_lists(definitions: &Value, schema: &Value, route: &Route, found: &mut Vec<Route>) {
    let Some(name) = schema["$ref"].as_str().and_then(|link| link.rsplit('/').next()) else { return };
    for (field, schema) in definitions[name]["properties"].as_object().into_iter().flatten() {
        let merge_key = schema["x-kubernetes-patch-merge-key"].as_str().map(str::to_owned);
        let is_merged = merge_key.is_some();
        let route = [route.clone(), vec![(field.clone(), merge_key)]].concat();
        if schema["items"]["$ref"].is_string() {
            found.push(route.clone());
        }
        // Nobody applies a status, and a CRD's schema is endless.
        if field != "status" && field != "openAPIV3Schema" {
            find_lists(definitions, if is_merged { &schema["items"] } else { schema }, &route, found);
        }
    }
}

/// A value whose list at the end of `route` holds one item, known by `mark`.
fn along(route: &[(String, Option<String>)], mark: &str) -> Value {
    let Some(((field, merge_key), rest)) = route.split_first() else { return json!({"mark": mark}) };
    let mut inner = along(rest, mark);
    if let Some(key) = merge_key {
        inner[key] = if rest.is_empty() { mark } else { "same" }.into();
    }
    Map::from_iter([(field.clone(), if merge_key.is_some() || rest.is_empty() { json!([inner]) } else { inner })])
        .into()
}

#[test]
fn lists_merge_exactly_where_the_server_says_they_do() {
    let space = Space::new();
    let definitions = space.kubectl("get --raw /openapi/v2").ok().json()["definitions"].take();
    let mut cases = Vec::new();
    for (name, definition) in definitions.as_object().unwrap().iter().filter(|(name, _)| name.starts_with("io.k8s.")) {
        let Some([id]) = definition["x-kubernetes-group-version-kind"].as_array().map(Vec::as_slice) else { continue };
        let [group, version, kind] = ["group", "version", "kind"].map(|key| id[key].as_str().unwrap());
        // A custom resource's schema is written out in place, and links only to its metadata.
        let is_built_in = name.starts_with("io.k8s.api.") || name.contains(".pkg.apis.");
        if is_built_in && !kind.ends_with("List") && kind != "ComponentStatus" {
            let mut routes = Vec::new();
            find_lists(&definitions, &json!({"$ref": name}), &Route::new(), &mut routes);
            let api_version = format!("{group}/{version}").trim_start_matches('/').to_owned();
            cases.extend(routes.into_iter().map(|route| (api_version.clone(), kind, route)));
        }
    }
    assert!(cases.len() > 300, "only {} lists found", cases.len());

    let (mut objects, mut layers) = (String::new(), String::new());
    for (index, (api_version, kind, route)) in cases.iter().enumerate() {
        let mut object = along(route, "before");
        (object["apiVersion"], object["kind"]) = (json!(api_version), json!(kind));
        object["metadata"]["name"] = index.to_string().into();
        objects += &object.to_string();
        layers += &json!({"target": {"name": index.to_string()}, "merge": along(route, "after")}).to_string();
    }
    let scratch = Scratch::new();
    scratch.write("objects.json", objects);
    scratch.write("layers.json", layers);
    let patched = scratch.deployer("ensure-yaml -f objects.json --render --patch layers.json").ok().documents();
    assert_eq!(patched.len(), cases.len());
    for object in patched {
        let (_, kind, route) = &cases[object["metadata"]["name"].as_str().unwrap().parse::<usize>().unwrap()];
        let is_merged = route.last().is_some_and(|(_, merge_key)| merge_key.is_some());
        assert_eq!(object.to_string().contains("\"before\""), is_merged, "{kind} {route:?}");
    }
}
