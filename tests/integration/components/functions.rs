//! What a component's templates can ask for, and the component to start from.

use serde_json::json;

use super::{secret_value, write_component};
use crate::support::fixtures::{config_map, job};
use crate::support::{Scratch, Space};

const ENSURE: &str = "ensure-component app ./app";
const HEAD: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: app}\ndata:\n";

#[test]
fn a_template_reads_the_cluster_and_a_changed_answer_is_an_upgrade() {
    let space = Space::new();
    let data = r#"{% set site = lookup("v1", "ConfigMap", release.namespace, "site") %}
  version: {{ cluster.version }}
  facts: "{{ cluster.version_matches('>=1.20') }} {{ cluster.version_matches('<1.20') }} {{ 'apps/v1' in cluster.apis }}"
  apis: "{{ cluster.has_api('apps/v1/Deployment') }} {{ cluster.has_api('absent.example/v1') }}"
  zone: {{ site.data.zone if site else "unknown" }}
  accounts: {{ lookup("v1", "ServiceAccount", release.namespace) | map(attribute="metadata.name") | join(",") }}"#;
    write_component(&space, "{}", &format!("{HEAD}{data}"));
    space.deployer(ENSURE).ok();
    let version = space.request("GET", "/version", None)["gitVersion"].take();
    let expected = json!({"version": version, "facts": "true false true", "apis": "true false", "zone": "unknown", "accounts": "default"});
    assert_eq!(space.get("ConfigMap", "app")["data"], expected);
    space.assert_no_writes(|| space.deployer(ENSURE).ok());

    space.apply(config_map("site", "{zone: north}"));
    space.deployer(ENSURE).ok();
    assert_eq!(space.get("ConfigMap", "app")["data"]["zone"], "north");
    assert_eq!(space.states("app"), ["superseded", "deployed"]);
    space.deployer(ENSURE).arg("--render").ok().prints("zone: unknown");
}

#[test]
fn a_step_may_look_up_what_an_earlier_step_brings() {
    let space = Space::new();
    let data = r#"  zone: {{ lookup("v1", "ConfigMap", release.namespace, "site").data.zone }}"#;
    write_component(&space, "{}", &format!("{HEAD}{data}"));
    space.write("site.yaml", config_map("site", "{zone: north}"));
    let stack = |needs: &str| {
        let steps = format!("[{{name: site, yaml: site.yaml}}, {{name: app, component: ./app, needs: [{needs}]}}]");
        space.write("stack.yaml", format!("{{apiVersion: deployer/v1, kind: Stack, name: site, steps: {steps}}}"));
        space.deployer("ensure-stack -f stack.yaml")
    };
    stack("site").ok();
    assert_eq!(space.get("ConfigMap", "app")["data"]["zone"], "north");
    space.assert_no_writes(|| stack("site").ok());
}

#[test]
fn files_are_read_as_they_are() {
    let scratch = Scratch::new();
    let dashboard = "{\"legend\": \"{{pod}} {% x\",\r\n \"n\": 1}\n";
    scratch.write("app/files/dashboards/pods.json", dashboard);
    scratch.write("app/files/logo.png", [0x89, b'P', 0xff]);
    let data = r#"  {% for path in list_files("dashboards") %}
  {{ path | split("/") | last }}: {{ read_file(path) }}
  {% endfor %}
binaryData:
  logo: {{ read_file("logo.png") | b64encode }}"#;
    let render = |data: &str| {
        write_component(&scratch, "{}", &format!("{HEAD}{data}"));
        scratch.deployer(ENSURE).arg("--render")
    };
    let object = render(data).ok().documents().remove(0);
    assert_eq!((&object["data"], &object["binaryData"]), (&json!({"pods.json": dashboard}), &json!({"logo": "iVD/"})));
    render("  a: {{ read_file('logo.png') }}").fails_with("b64encode");
    render("  a: {{ read_file('logo.pgn') }}").fails_with("all.yaml:5").says("did you mean `logo.png`?");
    render("  a: {{ read_file('../component.yaml') }}").fails_with("there is no `../component.yaml`");
}

#[test]
fn a_password_is_the_same_wherever_its_name_is_and_has_to_reach_a_secret() {
    let space = Space::new();
    let secret = |name: &str, value: &str| {
        format!("---\napiVersion: v1\nkind: Secret\nmetadata: {{name: {name}}}\nstringData:\n  key: {value}\n")
    };
    let password = "{{ generate_password('db', length=12) }}";
    let url = secret("url", &format!("{{{{ settings.scheme }}}}://app:{password}@db"));
    write_component(&space, "{scheme: {type: string, default: postgres}}", &(secret("db", password) + &url));
    space.write("app/templates/NOTES.txt", format!("The password is {password}."));
    space.deployer(ENSURE).ok().says("The password is ***.");
    let drawn = secret_value(&space, "db", "key");
    assert_eq!(drawn.len(), 12);
    space.deployer(ENSURE).args("--set scheme=mysql").ok().lacks(&drawn);
    assert_eq!(secret_value(&space, "url", "key"), format!("mysql://app:{drawn}@db"));

    write_component(&space, "{}", &format!("{HEAD}  a: {password}"));
    space.assert_no_writes(|| space.deployer(ENSURE).fails_with("the generated password `db` is in no Secret"));
}

#[test]
fn a_change_of_files_that_has_no_effect_runs_no_hook() {
    let space = Space::new();
    let hook = |events: &str| job("check", &format!("helm.sh/hook: '{events}'"), "").replace("}}", "} }");
    let write = |more: &str| write_component(&space, "{}", &format!("{HEAD}  a: b\n{more}"));
    write(&hook("post-install,post-upgrade"));
    space.deployer(ENSURE).ok();
    assert!(space.exists("Job", "check"));
    write(&format!("{{# A remark. #}}\n{}", hook("post-install,post-upgrade")));
    space.assert_no_writes(|| space.deployer(ENSURE).ok());

    write(&hook("post-instal"));
    space.assert_no_writes(|| {
        space.deployer(ENSURE).fails_with("is not one of Helm's hook events").says("`post-install`?")
    });
}

#[test]
fn endless_questions_are_refused() {
    let scratch = Scratch::new();
    let data = "{% for n in range(501) %}{% if cluster.has_api('a/v' ~ n) %}{% endif %}{% endfor %}";
    write_component(&scratch, "{}", &format!("{HEAD}{data}"));
    scratch.deployer(ENSURE).arg("--render").fails_with("more than 500");
}

#[test]
fn a_new_component_installs_and_replaces_no_file() {
    let space = Space::new();
    space.deployer("components new My_Site").ok().says("deployer ensure-component my-site ./My_Site --render");
    let ensure = || space.deployer("ensure-component site ./My_Site --wait").ok();
    ensure().says("the page is at http://site.").lacks("warning");
    assert!(space.get("ConfigMap", "site")["data"]["index.html"].as_str().unwrap().contains("{{ braces }}"));
    space.assert_no_writes(ensure);

    let before = space.get("Deployment", "site")["spec"]["template"].take();
    space.write("My_Site/files/index.html", "mine");
    ensure();
    assert_ne!(space.get("Deployment", "site")["spec"]["template"], before);
    space.deployer("components new My_Site").fails_with("is not empty");
    assert_eq!(space.read("My_Site/files/index.html"), "mine");
}
