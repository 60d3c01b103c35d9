//! Counts of replicas that an autoscaler sets.

use serde_json::{Value, json};

use super::traps::ensure;
use crate::support::Space;
use crate::support::fixtures::deployment;

fn autoscaler(api_version: &str, kind: &str, name: &str) -> String {
    format!(
        "---\n{{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {{name: auto}},
          spec: {{maxReplicas: 30, scaleTargetRef: {{apiVersion: {api_version}, kind: {kind}, name: {name}}} }} }}\n"
    )
}

fn web_autoscaler() -> String {
    autoscaler("apps/v1", "Deployment", "web")
}

/// Sets the count as the autoscaling controller does.
fn autoscale(space: &Space, resource: &str, name: &str, count: u32) {
    let patch = json!({"spec": {"replicas": count}}).to_string();
    let flags = ["--subresource=scale", "--type=merge", "--field-manager=kube-controller-manager", "-p", &patch];
    space.kubectl(["patch", resource, name]).args(flags).ok();
}

fn replicas(space: &Space) -> Value {
    space.get("Deployment", "web")["spec"]["replicas"].clone()
}

#[test]
fn the_count_is_left_to_an_autoscaler_and_is_drift_without_one() {
    for flags in ["", "--name app"] {
        let space = Space::new();
        let web = deployment("web", "", "replicas: 2");
        ensure(&space, &web, flags);
        let again = || space.deployer(format!("ensure-yaml -f app.yaml {flags}")).ok();
        let looks = |action: &dyn Fn()| {
            space.requests_during(action).iter().any(|request| request.to_string().contains("horizontalpodautoscalers"))
        };
        space.apply(web_autoscaler());
        assert!(!looks(&|| drop(again())));

        autoscale(&space, "deployment", "web", 20);
        space.assert_no_writes(again).prints("left to HorizontalPodAutoscaler/auto");
        ensure(&space, &deployment("web", "", "replicas: 3, minReadySeconds: 1"), flags);
        assert_eq!(replicas(&space), 20);
        autoscale(&space, "deployment", "web", 3);
        assert!(!looks(&|| drop(space.assert_no_writes(again))));

        space.delete("HorizontalPodAutoscaler", "auto");
        space.apply(autoscaler("apps/v1", "StatefulSet", "web"));
        space.kubectl("scale deployment/web --replicas 9").ok();
        again().prints("took fields from kubectl");
        assert_eq!(replicas(&space), 3);
    }
}

#[test]
fn a_count_that_leaves_the_input_stays_only_with_an_autoscaler() {
    for (flags, autoscaler, expected) in
        [("", web_autoscaler(), 5), ("--name app", web_autoscaler(), 5), ("", String::new(), 1)]
    {
        let space = Space::new();
        ensure(&space, &deployment("web", "", "replicas: 5"), flags);
        let without = deployment("web", "", "") + &autoscaler;
        space.write("next.yaml", &without);
        let preview =
            space.assert_no_writes(|| space.deployer(format!("ensure-yaml -f next.yaml --diff {flags}")).ok());
        assert_eq!(preview.stdout.contains("-  replicas: 5"), expected == 1, "{}", preview.stdout);
        ensure(&space, &without, flags);
        assert_eq!(replicas(&space), expected);
    }
}

#[test]
fn an_autoscaled_count_survives_takeover_rollback_and_recreation() {
    let space = Space::new();
    let web = deployment("web", "", "replicas: 2, minReadySeconds: {{ .Values.seconds | default 1 }}");
    let web = web.replace("app: web", "app: {{ .Values.label | default `web` }} ");
    space.chart("app", "1.0.0", &[&web, "{{ if not .Values.fixed }}\n", &web_autoscaler(), "{{ end }}"]);
    space.helm3("install app ./app").ok();
    autoscale(&space, "deployment", "web", 20);
    assert_eq!(space.deployer("status app -o json").ok().json()["drift"], json!([]));
    for command in
        ["ensure-chart app app --set seconds=2", "rollback app", "ensure-chart app app --set label=new --recreate"]
    {
        space.deployer(command).ok();
        assert_eq!(replicas(&space), 20, "{command}");
    }
    space.assert_no_writes(|| space.deployer("ensure-chart app app --set label=new").ok());

    // An autoscaler that the same run deletes has no say.
    space.deployer("ensure-chart app app --set label=new,fixed=true").ok();
    assert_eq!(replicas(&space), 2);
}

#[test]
fn a_workload_that_the_input_stopped_can_be_started() {
    let space = Space::new();
    for count in [0, 2] {
        ensure(&space, &(deployment("web", "", &format!("replicas: {count}")) + &web_autoscaler()), "");
        assert_eq!(replicas(&space), count);
    }
}

#[test]
fn a_custom_kind_keeps_its_count_wherever_it_has_it() {
    let space = Space::new();
    let scale =
        "subresources: {scale: {specReplicasPath: .spec.pool.size, statusReplicasPath: .status.size} }, schema:";
    space.apply(space.widget_definition(&["v1"]).replace("schema:", scale));
    space.list(&space.widgets());
    let spec = || space.get(&space.widgets(), "w")["spec"].clone();
    ensure(&space, &space.widget("v1", "w", "{pool: {size: 2}, port: 1}"), "");
    space.apply(autoscaler(&format!("{}/v1", space.group()), "Widget", "w"));
    ensure(&space, &space.widget("v1", "w", "{port: 2}"), "");
    assert_eq!(spec(), json!({"pool": {"size": 2}, "port": 2}));
    autoscale(&space, &space.widgets(), "w", 7);
    ensure(&space, &space.widget("v1", "w", "{pool: {size: 2}, port: 3}"), "");
    assert_eq!(spec(), json!({"pool": {"size": 7}, "port": 3}));
}

#[test]
fn a_user_who_may_not_list_autoscalers_goes_by_who_scaled() {
    let space = Space::new();
    let rules = json!([{"apiGroups": ["", "apps"], "resources": ["*"], "verbs": ["*"]}]);
    let metadata = json!({"name": space.namespace()});
    space.apply(
        json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": metadata, "rules": rules}),
    );
    let user = space.with_role(space.namespace());
    let web = deployment("web", "", "replicas: 2");
    ensure(&user, &web, "");
    space.kubectl("scale deployment/web --replicas 9").ok();
    ensure(&user, &web, "");
    assert_eq!(replicas(&space), 2);
    space.apply(web_autoscaler());
    autoscale(&space, "deployment", "web", 20);
    user.assert_no_writes(|| ensure(&user, &web, "").prints("left to kube-controller-manager"));
}
