//! The built-in `service` with what an ordinary app needs.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{admit_pod_of, secret_value};
use crate::support::{Scratch, Space, eventually};

const ENSURE: &str = "ensure-component web service -f settings.yaml";

fn write(scratch: &Scratch, settings: &str) {
    scratch.write("settings.yaml", format!("image: registry.example/web:1\n{settings}"));
}

fn pod_template(space: &Space) -> Value {
    space.get("Deployment", "web")["spec"]["template"].take()
}

#[test]
fn variables_come_from_secrets_and_config_maps_and_a_password_stays_out_of_the_deployment() {
    let space = Space::new();
    write(
        &space,
        "env:
  A_URL: postgres://app:$(PASSWORD)@db
  MODE: {configMapKeyRef: {name: flags, key: mode, optional: true}}
  POD_IP: {fieldRef: {fieldPath: status.podIP}}
  TOKEN: {secretKeyRef: {name: api, key: token}}
envFrom: [{secretRef: {name: smtp}}, {configMapRef: {name: flags}, prefix: FLAG_}]
secretEnv: {PASSWORD: 'Tr0ub4dor: &3', PIN: 007}",
    );
    space.deployer(ENSURE).ok();
    let container = &admit_pod_of(&space, "web")["spec"]["containers"][0];
    let own = |key: &str| json!({"name": key, "valueFrom": {"secretKeyRef": {"name": "web-env", "key": key}}});
    let expected = json!([
        own("PASSWORD"),
        own("PIN"),
        {"name": "MODE", "valueFrom": {"configMapKeyRef": {"name": "flags", "key": "mode", "optional": true}}},
        {"name": "POD_IP", "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": "status.podIP"}}},
        {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "api", "key": "token", "optional": false}}},
        {"name": "A_URL", "value": "postgres://app:$(PASSWORD)@db"},
    ]);
    assert_eq!(container["env"], expected);
    assert_eq!(
        container["envFrom"][1],
        json!({"prefix": "FLAG_", "configMapRef": {"name": "flags", "optional": false}})
    );
    assert_eq!(secret_value(&space, "web-env", "PASSWORD"), "Tr0ub4dor: &3");
    assert_eq!(secret_value(&space, "web-env", "PIN"), "007");
    assert!(!space.get("Deployment", "web").to_string().contains("Tr0ub4dor"));
    space.assert_no_writes(|| space.deployer(ENSURE).ok());
}

#[test]
fn a_generated_variable_stays_until_it_is_given_or_regenerated() {
    let space = Space::new();
    let ensure = |more: &str, flags: &str| {
        write(&space, &format!("generatedEnv: [KEY, OTHER]\n{more}"));
        space.deployer(ENSURE).args(flags).ok();
        (secret_value(&space, "web-env", "KEY"), pod_template(&space))
    };
    let first = ensure("", "");
    let other = secret_value(&space, "web-env", "OTHER");
    assert!(first.0.len() == 32 && first.0 != other);
    assert_eq!(space.assert_no_writes(|| ensure("", "")), first);
    assert_eq!(ensure("replicas: 2\nmigration: {args: [migrate]}", ""), first);
    assert_eq!(ensure("", "--reinstall"), first);

    let second = ensure("", "--regenerate web-env:KEY");
    assert!(second.0 != first.0 && second.1 != first.1);
    let given = ensure("secretEnv: {KEY: chosen-by-hand}", "");
    assert!(given.0 == "chosen-by-hand" && given.1 != second.1);
    assert_eq!(ensure("", ""), given);
    assert_eq!(secret_value(&space, "web-env", "OTHER"), other);
}

#[test]
fn an_ingress_and_an_autoscaler_are_admitted_and_pruned() {
    let space = Space::new();
    write(
        &space,
        "replicas: 3
ingress: {hosts: [shop.example, '*.shop.example'], className: nginx, tlsSecret: tls, annotations: {size: 8}}
autoscaler: {minReplicas: 2, maxReplicas: 5, memory: 70}
resources: {requests: {cpu: 100m}}",
    );
    let installed = space.deployer(ENSURE).arg("--wait").ok().says("web is at https://shop.example/");
    installed.says("set resources.requests.memory").lacks("requests.cpu");
    let ingress = space.get("Ingress", "web");
    assert_eq!(ingress["metadata"]["annotations"]["size"], "8");
    assert_eq!(ingress["spec"]["tls"], json!([{"hosts": ["shop.example", "*.shop.example"], "secretName": "tls"}]));
    let backend = &ingress["spec"]["rules"][1]["http"]["paths"][0]["backend"];
    assert_eq!(backend["service"], json!({"name": "web", "port": {"number": 80}}));
    let autoscaler = space.get("HorizontalPodAutoscaler", "web");
    assert_eq!(autoscaler["spec"]["metrics"].as_array().unwrap().len(), 2);
    space.kubectl("scale deployment web --replicas 4").ok();
    space.assert_no_writes(|| space.deployer(ENSURE).ok());

    write(&space, "replicas: 3");
    space.deployer(ENSURE).ok();
    assert!(!space.exists("Ingress", "web") && !space.exists("HorizontalPodAutoscaler", "web"));
    assert_eq!(space.get("Deployment", "web")["spec"]["replicas"], 3);

    write(&space, "autoscaler: {maxReplicas: 5}");
    space.deployer(ENSURE).ok();
    assert_eq!(space.get("Deployment", "web")["spec"]["replicas"], 3);
}

#[test]
fn an_http_route_leads_to_the_chosen_port() {
    let scratch = Scratch::new();
    let route =
        "{gateway: edge, gatewayNamespace: infra, listener: https, hosts: [shop.example], paths: [/api], port: 81}";
    write(&scratch, &format!("ports: [{{port: 80}}, {{port: 81}}]\nhttpRoute: {route}"));
    let documents = scratch.deployer(ENSURE).arg("--render").ok().documents();
    let spec = &documents.iter().find(|object| object["kind"] == "HTTPRoute").unwrap()["spec"];
    let group = "gateway.networking.k8s.io";
    let expected = json!({
        "parentRefs": [{"group": group, "kind": "Gateway", "name": "edge", "namespace": "infra", "sectionName": "https"}],
        "hostnames": ["shop.example"],
        "rules": [{
            "matches": [{"path": {"type": "PathPrefix", "value": "/api"}}],
            "backendRefs": [{"group": "", "kind": "Service", "name": "web", "port": 81, "weight": 1}],
        }],
    });
    assert_eq!(*spec, expected);
}

#[test]
fn settings_that_do_not_fit_together_are_refused() {
    let scratch = Scratch::new();
    for (settings, cause) in [
        ("ingress: {hosts: [a.example], port: 81}", "`ingress` must lead to one of `ports`"),
        ("ingress: {hosts: [a.example]}\nports: []", "`ingress` must lead to one of `ports`"),
        ("httpRoute: {gateway: a, hosts: []}", "`httpRoute` needs a host"),
        ("ingress: {hosts: ['https://a.example']}", "with no scheme"),
        ("autoscaler: {minReplicas: 3, maxReplicas: 2}", "is below `minReplicas`"),
        ("autoscaler: {maxReplicas: 2, cpu: null}", "no resource to go by"),
        ("migration: {}", "would start the app itself"),
        ("env: {A: b}\nsecretEnv: {A: c}", "the variable A is both"),
        ("secretEnv: {a b: c}", "the key `a b` of `secretEnv` must match"),
        ("env: {A: {}}", "`env.A` needs exactly one of secretKeyRef, configMapKeyRef, fieldRef"),
        ("env: {A: [b]}", "`env.A` must be a string or a map, not a list"),
    ] {
        write(&scratch, settings);
        scratch.deployer(ENSURE).arg("--render").fails_with(cause);
    }
}

#[test]
fn a_migration_runs_first_and_sees_the_new_password_while_the_app_keeps_the_old() {
    let space = Space::new();
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    space.patch("Namespace", space.namespace(), json!({"metadata": {"labels": labels}}));
    space
        .write("hold.yaml", "target: {kind: Job}\nmerge: {metadata: {annotations: {sandbox.deployer/simulate: hold}}}");
    let migrate = |password: &str, outcome: Value, while_it_runs: &dyn Fn()| {
        write(
            &space,
            &format!("command: [/bin/web]\nmigration: {{args: [migrate]}}\nsecretEnv: {{PASSWORD: {password}}}"),
        );
        let run = space.deployer(ENSURE).args("--patch hold.yaml").spawn();
        eventually("the Job exists", || space.exists("Job", "web-migration"));
        let pod = &space.get("Job", "web-migration")["spec"]["template"];
        let container = &pod["spec"]["containers"][0];
        assert_eq!((&container["command"], &container["args"]), (&json!(["/bin/web"]), &json!(["migrate"])));
        assert_eq!(pod["metadata"]["labels"]["app.kubernetes.io/name"], "web-migration");
        let secret = container["env"][0]["valueFrom"]["secretKeyRef"]["name"].as_str().unwrap();
        assert_eq!(secret_value(&space, secret, "PASSWORD"), password);
        while_it_runs();
        space.patch(
            "Job",
            "web-migration",
            json!({"metadata": {"annotations": {"sandbox.deployer/simulate": outcome}}}),
        );
        run.wait().lacks(password).lacks(&BASE64_STANDARD.encode(password)).lacks("PodSecurity")
    };

    migrate("First-Passw0rd", Value::Null, &|| assert!(!space.exists("Deployment", "web"))).ok();
    assert!(!space.exists("Job", "web-migration") && !space.exists("Secret", "web-migration"));
    space.assert_no_writes(|| space.deployer(ENSURE).args("--patch hold.yaml").ok());
    let first = pod_template(&space);

    let is_untouched = || {
        assert_eq!(secret_value(&space, "web-env", "PASSWORD"), "First-Passw0rd");
        assert_eq!(pod_template(&space), first);
    };
    migrate("Second-Passw0rd", "fail".into(), &is_untouched).fails_with("web-migration");
    is_untouched();
    assert!(space.exists("Job", "web-migration") && !space.exists("Secret", "web-migration"));
    space.delete("Job", "web-migration");

    migrate("Second-Passw0rd", Value::Null, &is_untouched).ok();
    assert_eq!(secret_value(&space, "web-env", "PASSWORD"), "Second-Passw0rd");
    assert_ne!(pod_template(&space), first);

    space.helm("get hooks web").ok().prints("kind: Job");
    space.deployer("rollback web 1").ok().lacks("web-migration");
    is_untouched();
}

#[test]
fn the_karmada_adapter_takes_variables_and_an_autoscaler() {
    let space = Space::new();
    let ensure = |proxy: &str| {
        let settings = format!("secretEnv.HTTPS_PROXY={proxy},env.GOGC=50,autoscaler.maxReplicas=3");
        space.deployer("ensure-component karmada karmada-metrics-adapter --set").arg(settings).ok();
        space.get("Deployment", "karmada-metrics-adapter")["spec"]["template"].take()
    };
    let first = ensure("http://a:one@proxy");
    let names = first["spec"]["containers"][0]["env"].as_array().unwrap().iter().map(|variable| &variable["name"]);
    assert_eq!(Vec::from_iter(names), ["POD_IP", "HTTPS_PROXY", "GOGC"]);
    assert!(space.exists("HorizontalPodAutoscaler", "karmada-metrics-adapter"));
    assert_ne!(ensure("http://a:two@proxy"), first);
}
