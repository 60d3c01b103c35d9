//! Each mistake gives one error that says where it is, and where possible comes before any write.

use crate::support::Space;
use crate::support::fixtures::config_map;

#[test]
fn bad_input_is_refused_before_any_write() {
    let space = Space::new();
    let cases = [
        ("---\na: [\n", "app.yaml:"),
        ("---\na:\n\tb: c\n", "tab"),
        ("---\n{apiVersion: v1, kind: ConfigMop, metadata: {name: b}}", "app.yaml:7: ConfigMop/b"),
        ("---\n{apiVersion: extensions/v1beta1, kind: Deployment, metadata: {name: b}}", "apps/v1"),
        ("---\n{apiVersion: v1, metadata: {name: b}}", "kind"),
        ("---\n{apiVersion: v1, kind: ConfigMap, metadata: {generateName: b}}", "generateName"),
        ("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: ../b}}", "not a valid name"),
        ("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: b, namespace: absent}}", "absent does not exist"),
        (
            "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}",
            "also defined at app.yaml:2, with other content",
        ),
    ];
    for (second, expected) in cases {
        space.write("app.yaml", config_map("a", "{k: v}") + second);
        let outcome = space.assert_no_writes(|| space.deployer("ensure-yaml -f app.yaml").run());
        assert_eq!(outcome.exits_with(1).says(expected).stderr.matches("error:").count(), 1);
    }
    space.deployer("ensure-yaml -f absent.yaml").fails_with("absent.yaml: cannot read");
    space.deployer("ensure-yaml -f - --name app").stdin("# nothing").fails_with("the input has no objects");
    space.deployer("ensure-yaml -f app.yaml --atomic").fails_with("only a release can be rolled back");
}

#[test]
fn an_unreachable_server_is_named() {
    let space = Space::new();
    space.write("app.yaml", config_map("a", "{}"));
    let closed = format!("https://{}", std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    let kubeconfig = space.write("elsewhere", space.kubeconfig_text().replace(space.sandbox().url(), &closed));
    space.deployer("ensure-yaml -f app.yaml --timeout 1s").kubeconfig(kubeconfig).fails_with(&closed);
}

#[test]
fn a_denied_request_names_the_object_and_is_not_tried_again() {
    let viewer = Space::new().with_role("view");
    viewer.write("app.yaml", config_map("a", "{}"));
    let writes = viewer.writes_during(|| {
        viewer.deployer("ensure-yaml -f app.yaml").fails_with("forbidden").says("app.yaml:2: ConfigMap/")
    });
    assert_eq!(writes.len(), 1);
}

#[test]
fn a_failure_still_reports_what_was_done() {
    let space = Space::new();
    let bad = "---\n{apiVersion: v1, kind: Service, metadata: {name: bad}, spec: {ports: [{port: 0}]}}";
    space.write("app.yaml", config_map("a", "{}") + bad);
    let report = space.deployer("ensure-yaml -f app.yaml -o json").fails_with("Service/").json();
    assert_eq!(report["objects"][0]["action"], "created");
    assert_eq!((&report["error"]["kind"], &report["error"]["object"]["name"]), (&"rejected".into(), &"bad".into()));
}

#[test]
fn the_servers_error_does_not_quote_a_secret() {
    let space = Space::new();
    space.write(
        "app.yaml",
        "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {password: 'hunter2!x'}}\n---
{apiVersion: v1, kind: Service, metadata: {name: s, labels: {leak: 'hunter2!x'}}, spec: {ports: [{port: 80}]}}",
    );
    space.deployer("ensure-yaml -f app.yaml --name app -v -o json").fails_with("***").lacks("hunter2");
    space.deployer("history app").ok().prints("failed").lacks("hunter2");
}
