//! What plain server-side apply refuses or gets wrong.

use serde_json::json;

use crate::support::fixtures::{config_map, deployment, job};
use crate::support::{Outcome, Space, eventually};

/// Ensures `yaml`, and then shows that a second run has nothing to write.
#[track_caller]
pub(super) fn ensure(space: &Space, yaml: &str, flags: &str) -> Outcome {
    space.write("app.yaml", yaml);
    let run = || space.deployer(format!("ensure-yaml -f app.yaml {flags}")).ok();
    let first = run();
    space.assert_no_writes(run);
    first
}

#[test]
fn a_deployment_can_switch_to_recreate() {
    let space = Space::new();
    ensure(&space, &deployment("web", "", ""), "");
    let recreating = deployment("web", "", "strategy: {type: Recreate}");
    space.write("next.yaml", &recreating);
    space.assert_no_writes(|| space.deployer("ensure-yaml -f next.yaml --diff").ok().prints("+    type: Recreate"));
    ensure(&space, &recreating, "");
    assert_eq!(space.get("Deployment", "web")["spec"]["strategy"], json!({"type": "Recreate"}));
}

#[test]
fn a_key_dropped_from_string_data_goes() {
    let space = Space::new();
    let secret = |data: &str| format!("{{apiVersion: v1, kind: Secret, metadata: {{name: s}}, stringData: {data}}}");
    ensure(&space, &secret("{a: x, b: x}"), "");
    ensure(&space, &secret("{a: x}"), "");
    assert_eq!(space.get("Secret", "s")["data"], json!({"a": "eA=="}));
}

#[test]
fn an_aggregated_role_is_left_to_its_controller() {
    let space = Space::new();
    let name = space.namespace();
    let role = "apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole";
    space.apply(format!(
        "{{{role}, metadata: {{name: {name}-part, labels: {{part-of: {name}}}}}, rules: [{{apiGroups: [''], resources: [pods], verbs: [get]}}]}}"
    ));
    let whole = format!(
        "{{{role}, metadata: {{name: {name}}}, rules: [], aggregationRule: {{clusterRoleSelectors: [{{matchLabels: {{part-of: {name}}}}}]}}}}"
    );
    ensure(&space, &whole, "");
    eventually("the rules are aggregated", || space.get("ClusterRole", name)["rules"][0].is_object());
    ensure(&space, &whole, "").prints("1 unchanged");
}

#[test]
fn an_unknown_field_is_an_error_or_on_request_a_warning() {
    let space = Space::new();
    let yaml = deployment("web", "colour: red", "");
    space.write("app.yaml", &yaml);
    space.deployer("ensure-yaml -f app.yaml").fails_with("colour").says("app.yaml:2").says("--validate warn");
    ensure(&space, &yaml, "--validate=warn").says("warning:").says("colour");
    assert!(space.exists("Deployment", "web"));
}

#[test]
fn the_servers_warnings_are_shown() {
    let space = Space::new();
    ensure(&space, "{apiVersion: v1, kind: Endpoints, metadata: {name: old}}", "").says("deprecated");
}

#[test]
fn an_immutable_field_needs_recreate() {
    let space = Space::new();
    let frozen = |value: &str| config_map("a", &format!("{{k: {value}}}\nimmutable: true"));
    ensure(&space, &frozen("old"), "");
    space.write("app.yaml", frozen("new"));
    space.deployer("ensure-yaml -f app.yaml").fails_with("--recreate");
    space.assert_no_writes(|| {
        space.deployer("ensure-yaml -f app.yaml --recreate --dry-run").ok().prints("created again")
    });
    ensure(&space, &frozen("new"), "--recreate");
    assert_eq!(space.get("ConfigMap", "a")["data"]["k"], "new");

    ensure(&space, &job("once", "", ""), "");
    ensure(&space, &job("once", "", "").replace("example/job", "example/other"), "--recreate").prints("created again");
}

#[test]
fn recreate_never_deletes_a_claim() {
    let space = Space::new();
    let claim = |mode: &str| {
        format!(
            "{{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: data}},
              spec: {{accessModes: [{mode}], resources: {{requests: {{storage: 1Gi}}}}}}}}"
        )
    };
    ensure(&space, &claim("ReadWriteOnce"), "");
    space.write("app.yaml", claim("ReadWriteMany"));
    space.deployer("ensure-yaml -f app.yaml --recreate --delete-data").fails_with("it holds data");
    assert!(space.get("PersistentVolumeClaim", "data")["metadata"]["deletionTimestamp"].is_null());
}

#[test]
fn recreate_keeps_an_ignored_field_and_heeds_the_keep_policy() {
    let space = Space::new();
    let web = |label: &str| deployment("web", "", "replicas: 3").replace("app: web", label);
    let flags = "--recreate --ignore-field Deployment:spec.replicas";
    ensure(&space, &web("app: old"), flags).lacks("warning");
    space.kubectl("scale deployment/web --replicas 8").ok();
    space.write("app.yaml", web("app: new"));
    space.deployer(format!("ensure-yaml -f app.yaml {flags} --diff")).ok().prints("+      app: new").lacks("dnsPolicy");
    ensure(&space, &web("app: new"), flags).prints("created again");
    assert_eq!(space.get("Deployment", "web")["spec"]["replicas"], 8);
    ensure(&space, &web("app: new"), "--ignore-field Deployment:spec.replica")
        .says("no object of the input has the field to ignore");

    space.kubectl("annotate deployment/web helm.sh/resource-policy=keep").ok();
    space.write("app.yaml", web("app: newer"));
    space.deployer("ensure-yaml -f app.yaml --recreate").fails_with("resource-policy is keep");
}

#[test]
fn an_edit_that_excludes_our_field_is_undone() {
    let space = Space::new();
    let container = "env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}],
        livenessProbe: {httpGet: {port: 80}}";
    let service =
        "---\n{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{name: http, port: 80}]}}";
    let yaml = deployment("web", container, "") + service;
    ensure(&space, &yaml, "");
    let container = || space.get("Deployment", "web")["spec"]["template"]["spec"]["containers"][0].clone();
    let mut expected = container();

    space.kubectl("set env deployment/web A=debug B=theirs").ok();
    let edit = |object: &str, path: &str, value| {
        let patch = json!([{"op": "replace", "path": path, "value": value}]).to_string();
        space.kubectl(["patch", object, "--type=json", "-p", &patch]).ok();
    };
    edit("deployment/web", "/spec/template/spec/containers/0/livenessProbe", json!({"tcpSocket": {"port": 80}}));
    edit("service/web", "/spec/ports/0/port", json!(81));
    space.assert_no_writes(|| space.deployer("ensure-yaml -f app.yaml --dry-run").ok().prints("2 configured"));
    ensure(&space, &yaml, "").prints("2 configured").prints("kubectl-patch and kubectl-set");
    expected["env"].as_array_mut().unwrap().push(json!({"name": "B", "value": "theirs"}));
    assert_eq!(container(), expected);
    assert_eq!(space.get("Service", "web")["spec"]["ports"][0]["port"], 80);

    space.write("app.yaml", yaml.replace("name: A,", "name: A, value: both,"));
    space.deployer("ensure-yaml -f app.yaml").fails_with("may not be specified when");
}
