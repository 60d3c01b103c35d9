//! Components, from the command line to the cluster.

mod functions;
mod installer;
mod restarts;
mod service;
mod settings;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::{Scratch, Space, deployer};

const DEFINITION: &str = "\
apiVersion: deployer/v1
kind: Component
name: notes
version: 1.2.3
settings:
  text: {type: string, description: What to store.}
  extra: {type: boolean, default: false}
";

const TEMPLATE: &str = "\
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ release.name }}
data:
  whole: {{ settings.text }}
  inside: <{{ settings.text }}>
{% if settings.extra %}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ release.name }}-extra
{% endif %}
";

const EVERY_SERVICE_SETTING: &str = "\
image: registry.example/web:1
imagePullPolicy: Always
replicas: 2
command: [/bin/web]
args: [--port, 8080]
env: {PIN: 007, N: no, RATIO: 1.10}
ports:
  - {name: http, port: 80, targetPort: 8080}
  - {port: 8080}
  - {port: 53, targetPort: 5353, protocol: UDP}
readinessProbe: {httpGet: {path: /ready, port: http}}
livenessProbe: {tcpSocket: {port: 8080}}
startupProbe: {exec: {command: [/bin/web, check]}}
secrets: [{name: tls, mountPath: /etc/tls}]
configMaps: [{name: config, mountPath: /etc/web, optional: true}]
resources: {limits: {memory: 64Mi}}
readOnlyRootFilesystem: true
";

fn write_notes_component(scratch: &Scratch) {
    scratch.write("notes/component.yaml", DEFINITION);
    scratch.write("notes/templates/config.yaml", TEMPLATE);
}

/// Writes the component `app`, which has one template.
fn write_component(scratch: &Scratch, settings: &str, template: &str) {
    let head = "apiVersion: deployer/v1\nkind: Component\nname: app\nversion: 1.0.0";
    scratch.write("app/component.yaml", format!("{head}\nsettings: {settings}\n"));
    scratch.write("app/templates/all.yaml", template);
}

fn secret_value(space: &Space, name: &str, key: &str) -> String {
    String::from_utf8(BASE64_STANDARD.decode(space.get("Secret", name)["data"][key].as_str().unwrap()).unwrap())
        .unwrap()
}

/// Has the API server judge a pod made from the Deployment's template, as its controller would.
fn admit_pod_of(space: &Space, deployment: &str) -> Value {
    let spec = &space.get("Deployment", deployment)["spec"]["template"]["spec"];
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "trial"}, "spec": spec});
    space.request("POST", &format!("/api/v1/namespaces/{}/pods?dryRun=All", space.namespace()), Some(&pod))
}

#[test]
fn the_service_passes_the_restricted_level_with_no_settings_and_with_all() {
    let space = Space::new();
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    space.patch("Namespace", space.namespace(), json!({"metadata": {"labels": labels}}));
    space
        .deployer("ensure-component plain service --set image=registry.example/web:1 --wait")
        .ok()
        .lacks("PodSecurity");
    admit_pod_of(&space, "plain");
    assert_eq!(space.get("Service", "plain")["spec"]["ports"][0]["targetPort"], 8080);

    space.write("all.yaml", EVERY_SERVICE_SETTING);
    space.deployer("ensure-component full service -f all.yaml").ok().lacks("PodSecurity");
    let pod = admit_pod_of(&space, "full");
    let container = &pod["spec"]["containers"][0];
    assert_eq!(container["args"], json!(["--port", "8080"]));
    let env =
        json!([{"name": "N", "value": "no"}, {"name": "PIN", "value": "007"}, {"name": "RATIO", "value": "1.10"}]);
    assert_eq!(container["env"], env);
    assert_eq!(container["ports"].as_array().unwrap().len(), 2);
    assert_eq!(container["volumeMounts"].as_array().unwrap().len(), 3);
    assert_eq!(space.get("Service", "full")["spec"]["ports"][2]["name"], "udp-53");
    space.assert_no_writes(|| space.deployer("ensure-component full service -f all.yaml").ok());
}

#[test]
fn the_karmada_adapter_installs_with_patches() {
    let space = Space::new();
    let command = "ensure-component prod karmada-metrics-adapter --set certsSecret=pki --label team=core --wait";
    space.deployer(command).ok();
    let template = &space.get("Deployment", "prod-karmada-metrics-adapter")["spec"]["template"];
    assert_eq!(template["metadata"]["labels"]["team"], "core");
    assert_eq!(template["spec"]["volumes"][1]["secret"]["secretName"], "pki");
    assert_eq!(space.get("Service", "prod-karmada-metrics-adapter")["spec"]["ports"][0]["port"], 443);
    space.assert_no_writes(|| space.deployer(command).ok());
}

#[test]
fn a_component_is_a_release_that_upgrades_prunes_and_shows_in_helm() {
    let space = Space::new();
    write_notes_component(&space);
    let text = "a: b # c\n---\n\"{{ 1 }}\" 'yes'\r\n\t007 ";
    space.write("settings.json", json!({"text": text}).to_string());
    space.deployer("ensure-component memo notes -f settings.json --set extra=true").ok();
    assert_eq!(space.get("ConfigMap", "memo")["data"], json!({"whole": text, "inside": format!("<{text}>")}));
    assert_eq!(space.helm("list -o json").ok().json()[0]["chart"], "notes-1.2.3");
    assert_eq!(space.helm("get values memo -o json").ok().json(), json!({"text": text, "extra": true}));
    space.assert_no_writes(|| space.deployer("ensure-component memo notes -f settings.json --set extra=true").ok());

    space.deployer("ensure-component memo notes --set text=007").ok().prints("deleted");
    assert_eq!(space.get("ConfigMap", "memo")["data"]["whole"], "007");
    assert!(!space.exists("ConfigMap", "memo-extra"));

    space.helm("rollback memo 1").ok();
    assert_eq!(space.get("ConfigMap", "memo")["data"]["whole"], text);
}

#[test]
fn a_bad_setting_is_refused_before_any_write() {
    let space = Space::new();
    space.write("settings.yaml", "image: web\nreplcas: 2\n");
    space.assert_no_writes(|| {
        let ensure = |rest: &str| space.deployer(format!("ensure-component web {rest}").as_str());
        ensure("service").fails_with("the setting `image` is required");
        ensure("service -f settings.yaml").fails_with("settings.yaml:2: unknown setting `replcas`").says("`replicas`?");
        ensure("service --set image=web,replicas=two").fails_with("`replicas` must be an integer");
        ensure("service --set image=web --set-string replicas=2").fails_with("`replicas` must be an integer");
        ensure("servise").fails_with("did you mean the built-in `service`?");
    });
}

#[test]
fn settings_read_the_same_however_they_were_saved() {
    let scratch = Scratch::new();
    let render = |bytes: Vec<u8>| scratch.deployer("ensure-component web service -f - --render").stdin(bytes).ok();
    let clean = render(EVERY_SERVICE_SETTING.into()).documents();
    assert_eq!(clean.len(), 2);
    let windows = format!("\u{feff}{}", EVERY_SERVICE_SETTING.trim_end().replace('\n', "\r\n"));
    assert_eq!(render(windows.encode_utf16().flat_map(u16::to_le_bytes).collect()).documents(), clean);
    assert_eq!(render(windows.into()).documents(), clean);
}

#[test]
fn components_lists_the_built_ins_and_describes_any() {
    deployer("components").ok().prints("karmada-metrics-adapter").prints("service").prints("kubeconfigSecret");
    deployer("components service").ok().prints("image  string, required").prints("ports[].targetPort");
    assert_eq!(deployer("components -o json").ok().json()[1]["name"], "service");

    let scratch = Scratch::new();
    write_notes_component(&scratch);
    let text = json!({"name": "text", "type": "string", "required": true, "description": "What to store."});
    assert_eq!(scratch.deployer("components notes -o json").ok().json()["settings"][0], text);
}
