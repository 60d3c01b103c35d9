//! What would outlast a change of the input, or stand in its way, under plain server-side apply.

use serde_json::{Value, json};

use super::traps::ensure;
use crate::support::fixtures::deployment;
use crate::support::{Outcome, Space};

fn pod_spec(space: &Space) -> Value {
    space.get("Deployment", "web")["spec"]["template"]["spec"].clone()
}

fn web_with(pod_fields: &str) -> String {
    deployment("web", "", "").replace("spec: {containers", &format!("spec: {{{pod_fields}, containers"))
}

fn service(name: &str, spec: &str) -> String {
    format!("---\n{{apiVersion: v1, kind: Service, metadata: {{name: {name}}}, spec: {{{spec}}} }}\n")
}

/// Previews `yaml`, and then ensures it. Returns the preview.
#[track_caller]
fn preview_and_ensure(space: &Space, yaml: &str, flags: &str) -> Outcome {
    space.write("app.yaml", yaml);
    let preview = space.assert_no_writes(|| space.deployer(format!("ensure-yaml -f app.yaml --diff {flags}")).ok());
    ensure(space, yaml, flags);
    preview
}

#[test]
fn a_dropped_account_is_not_refilled_from_its_deprecated_twin() {
    let space = Space::new();
    for old in ["serviceAccountName: old", "serviceAccount: old"] {
        ensure(&space, &web_with(old), "");
        preview_and_ensure(&space, &deployment("web", "", ""), "").prints("-      serviceAccountName: old");
        assert!(pod_spec(&space)["serviceAccountName"].is_null());
    }
    space.kubectl("set serviceaccount deployment/web theirs").ok();
    ensure(&space, &deployment("web", "", "minReadySeconds: 1"), "");
    assert_eq!(pod_spec(&space)["serviceAccountName"], "theirs");
}

#[test]
fn what_we_drop_goes_whoever_else_holds_it() {
    let container = "env: [{name: A, value: a}, {name: B, value: b}], livenessProbe: {httpGet: {port: 80}},
        ports: [{containerPort: 80}]";
    let makers =
        ["create --field-manager helm-controller", "apply --server-side --field-manager argocd-controller", "create"];
    for (maker, flags) in makers.into_iter().zip(["--name app --adopt", "--name app --adopt", ""]) {
        let space = Space::new();
        let old = deployment("web", container, "minReadySeconds: 1");
        space.write("theirs.yaml", old.replace("name: B,", "name: THEIRS, value: x}, {name: B,"));
        space.kubectl(format!("{maker} -f theirs.yaml")).ok();
        ensure(&space, &old, flags);
        preview_and_ensure(&space, &deployment("web", "env: [{name: A, value: a}]", ""), flags)
            .prints("-        - name: B");
        let container = &pod_spec(&space)["containers"][0];
        assert_eq!(container["env"], json!([{"name": "A", "value": "a"}, {"name": "THEIRS", "value": "x"}]), "{maker}");
        assert!(container["livenessProbe"].is_null() && container["ports"].is_null(), "{container}");
        assert!(space.get("Deployment", "web")["spec"]["minReadySeconds"].is_null());
    }
}

#[test]
fn a_hotfix_that_the_chart_took_up_goes_as_under_helm_3() {
    let env_after = |upgrade: &dyn Fn(&Space) -> Outcome, last_edit: &str| {
        let space = Space::new();
        let write =
            |env: &str| space.chart("app", "1.0.0", &[&deployment("web", &format!("env: [{{name: A}}, {env}]"), "")]);
        write("");
        space.helm3("install app ./app").ok();
        space.kubectl("set env deployment/web FIX=one").ok();
        write("{name: FIX, value: one}");
        space.helm3("upgrade app ./app").ok();
        space.kubectl(format!("set env deployment/web {last_edit}")).ok();
        write("");
        upgrade(&space);
        pod_spec(&space)["containers"][0]["env"].clone()
    };
    let ours = |space: &Space| space.deployer("ensure-chart app app").ok();
    assert_eq!(env_after(&ours, "B=b"), env_after(&|space| space.helm3("upgrade app ./app").ok(), "B=b"));
    assert_eq!(env_after(&ours, "FIX=two"), json!([{"name": "A"}, {"name": "FIX", "value": "two"}]));
}

#[test]
fn an_autoscaler_that_goes_back_to_version_1_loses_its_memory_metric() {
    let space = Space::new();
    let autoscaler = |version: &str, spec: &str| {
        format!(
            "{{apiVersion: autoscaling/{version}, kind: HorizontalPodAutoscaler, metadata: {{name: web}},
              spec: {{maxReplicas: 3, scaleTargetRef: {{apiVersion: apps/v1, kind: Deployment, name: web}}, {spec} }} }}"
        )
    };
    let metric = |name: &str| json!({"type": "Resource", "resource": {"name": name, "target": {"type": "Utilization", "averageUtilization": 50}}});
    ensure(&space, &autoscaler("v2", &format!("metrics: [{}]", metric("memory"))), "");
    preview_and_ensure(&space, &autoscaler("v1", "targetCPUUtilizationPercentage: 50"), "").prints("memory");
    let path = format!("/apis/autoscaling/v2/namespaces/{}/horizontalpodautoscalers/web", space.namespace());
    assert_eq!(space.request("GET", &path, None)["spec"]["metrics"], json!([metric("cpu")]));
}

#[test]
fn a_service_stops_being_headless_only_by_recreation() {
    for flags in ["", "--name app"] {
        let space = Space::new();
        ensure(&space, &service("s", "clusterIP: None, ports: [{port: 80}]"), flags);
        let addressed = service("s", "ports: [{port: 80}]");
        space.write("app.yaml", &addressed);
        for preview in ["--dry-run", "", ""] {
            space
                .deployer(format!("ensure-yaml -f app.yaml {flags} {preview}"))
                .fails_with("immutable")
                .says("--recreate");
        }
        preview_and_ensure(&space, &addressed, &format!("{flags} --recreate")).prints("created again");
        assert_ne!(space.get("Service", "s")["spec"]["clusterIP"], "None");
    }
}

#[test]
fn a_headless_service_can_gain_a_selector() {
    let space = Space::new();
    ensure(&space, &service("s", "clusterIP: None"), "");
    preview_and_ensure(&space, &service("s", "clusterIP: None, selector: {a: b}"), "");
    assert_eq!(space.get("Service", "s")["spec"]["ipFamilies"], json!(["IPv4"]));
}

#[test]
fn a_default_selector_is_replaced_whole_beside_a_repeated_key() {
    let space = Space::new();
    let controller = |selector: &str| {
        format!(
            "{{apiVersion: v1, kind: ReplicationController, metadata: {{name: web}}, spec: {{ {selector}
              template: {{metadata: {{labels: {{a: b, c: d}} }},
                spec: {{containers: [{{name: app, image: app, env: [{{name: A}}, {{name: A}}]}}]}} }} }} }}"
        )
    };
    ensure(&space, &controller(""), "");
    ensure(&space, &controller("selector: {a: b},"), "");
    assert_eq!(space.get("ReplicationController", "web")["spec"]["selector"], json!({"a": "b"}));
}

#[test]
fn a_field_that_excludes_ours_goes_and_no_other_does() {
    let space = Space::new();
    let rule = "{type: object, properties: {a: {type: integer}, b: {type: integer}, c: {type: integer} },
        x-kubernetes-validations: [{rule: 'has(self.a) != has(self.b)'}]}";
    space.apply(
        space.widget_definition(&["v1"]).replace("{type: object, x-kubernetes-preserve-unknown-fields: true}", rule),
    );
    space.list(&space.widgets());
    let budget =
        "---\n{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {maxUnavailable: 1}}\n";
    let config = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: {key: text}}\n";
    let web = web_with("volumes: [{name: v, emptyDir: {}}]")
        .replace("name: app,", "name: app, volumeMounts: [{name: v, mountPath: /v}],");
    let yaml = web + budget + config + &space.widget("v1", "web", "{a: 1}");
    ensure(&space, &yaml, "");
    let mut expected = pod_spec(&space);
    expected["hostname"] = "theirs".into();

    let edit = json!({"volumes": [{"name": "v", "hostPath": {"path": "/tmp"}}], "hostname": "theirs"});
    space.patch("Deployment", "web", json!({"spec": {"template": {"spec": edit}}}));
    let edit = json!({"maxUnavailable": null, "minAvailable": 1, "unhealthyPodEvictionPolicy": "AlwaysAllow"});
    space.patch("PodDisruptionBudget", "web", json!({"spec": edit}));
    space.patch("ConfigMap", "web", json!({"data": null, "binaryData": {"key": "eA==", "theirs": "eA=="}}));
    space.patch(&space.widgets(), "web", json!({"spec": {"a": null, "b": 1, "c": 1}}));
    preview_and_ensure(&space, &yaml, "").prints("4 configured").prints("-  minAvailable: 1").prints("from by-hand");

    assert_eq!(pod_spec(&space), expected);
    let budget = json!({"maxUnavailable": 1, "unhealthyPodEvictionPolicy": "AlwaysAllow"});
    assert_eq!(space.get("PodDisruptionBudget", "web")["spec"], budget);
    assert_eq!(space.get("ConfigMap", "web")["binaryData"], json!({"theirs": "eA=="}));
    assert_eq!(space.get(&space.widgets(), "web")["spec"], json!({"a": 1, "c": 1}));
}

#[test]
fn a_container_of_others_is_not_removed_for_using_a_volume_that_we_drop() {
    let space = Space::new();
    ensure(&space, &web_with("volumes: [{name: v, emptyDir: {}}]"), "");
    let theirs = json!([{"name": "theirs", "image": "a", "volumeMounts": [{"name": "v", "mountPath": "/v"}]}]);
    space.patch("Deployment", "web", json!({"spec": {"template": {"spec": {"initContainers": theirs}}}}));
    space.write("app.yaml", deployment("web", "", ""));
    space.deployer("ensure-yaml -f app.yaml").fails_with("Not found");
    assert_eq!(pod_spec(&space)["initContainers"][0]["volumeMounts"], theirs[0]["volumeMounts"]);
}

#[test]
fn a_conversion_webhook_can_go_after_an_injector_has_filled_it() {
    for conversion in ["conversion: {strategy: None},", ""] {
        let space = Space::new();
        let definition =
            |conversion: &str| space.widget_definition(&["v1"]).replace("scope:", &format!("{conversion} scope:"));
        let service = format!("{{name: absent, namespace: {}}}", space.namespace());
        let webhook = format!(
            "conversion: {{strategy: Webhook, webhook: {{conversionReviewVersions: [v1], clientConfig: {{service: {service}}} }} }},"
        );
        ensure(&space, &definition(&webhook), "--name app");
        let config: Value = serde_yaml::from_str(&space.kubeconfig_text()).unwrap();
        let injected =
            json!({"clientConfig": {"caBundle": config["clusters"][0]["cluster"]["certificate-authority-data"]}});
        let filled = space.patch("crd", &space.widgets(), json!({"spec": {"conversion": {"webhook": injected}}}));
        assert!(filled["spec"]["conversion"]["webhook"]["clientConfig"]["caBundle"].is_string());
        preview_and_ensure(&space, &definition(conversion), "--name app");
        assert_eq!(space.get("crd", &space.widgets())["spec"]["conversion"], json!({"strategy": "None"}));
    }
}

#[test]
fn a_node_port_moves_to_a_renamed_service_or_to_another() {
    let space = Space::new();
    // The server allocates ports this low only when all others are taken.
    let exposed =
        |name: &str, port: u32| service(name, &format!("type: NodePort, ports: [{{port: 80, nodePort: {port}}}]"));
    ensure(&space, &exposed("old", 30011), "--name app");
    space.write("app.yaml", exposed("new", 30011).replace("port: 80", "port: 80, name: Not_Valid"));
    space.deployer("ensure-yaml -f app.yaml --name app").fails_with("Not_Valid");
    assert_eq!(space.names("Service"), ["old"]);

    preview_and_ensure(&space, &exposed("new", 30011), "--name app").prints("1 deleted");
    assert_eq!(space.names("Service"), ["new"]);
    preview_and_ensure(&space, &(exposed("first", 30011) + &exposed("new", 30012)), "--name app");
    assert_eq!(space.get("Service", "first")["spec"]["ports"][0]["nodePort"], 30011);

    space.write("app.yaml", exposed("first", 30012) + &exposed("new", 30011));
    for preview in ["--dry-run", ""] {
        space.deployer(format!("ensure-yaml -f app.yaml --name app {preview}")).fails_with("already allocated");
    }
}
