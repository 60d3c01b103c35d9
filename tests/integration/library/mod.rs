//! What a program sees of a run besides its report: causes, events, spans and rendered objects.

use std::error::Error;
use std::io;
use std::sync::mpsc;

use deployer::{ChartApp, ComponentApp, Deployer, Patch, TemplateOptions, Yaml};
use serde_json::{Value, json};

use crate::support::fixtures::config_map;
use crate::support::{Scratch, Space, block_on};

fn io_cause(error: &deployer::Error) -> Option<io::ErrorKind> {
    let causes = std::iter::successors(error.source(), |&cause| cause.source());
    causes.filter_map(|cause| cause.downcast_ref()).map(io::Error::kind).last()
}

#[test]
fn an_error_has_its_cause_as_its_source_and_the_command_prints_that_once() {
    let scratch = Scratch::new();
    let error = block_on(Yaml::from_path(scratch.path("absent.yaml")).render()).unwrap_err();
    assert_eq!(io_cause(&error), Some(io::ErrorKind::NotFound));
    let printed = scratch.deployer("images yaml -f absent.yaml").fails_with("No such file");
    assert_eq!(printed.stderr.matches("No such file").count(), 1, "{printed}");
}

#[test]
fn the_source_of_a_failed_download_shows_no_token() {
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let scratch = Scratch::new();
    let options = deployer::FetchOptions::new().cache_dir(scratch.path("cache"));
    let yaml = Yaml::from_url(format!("http://{closed}/app.yaml?token=hunter2")).fetch_options(options);
    let error = block_on(yaml.render()).unwrap_err();
    assert_eq!(io_cause(&error), Some(io::ErrorKind::ConnectionRefused));
    assert!(!format!("{:?}", error.source()).contains("hunter2"));
}

#[test]
fn events_serialize() {
    let space = Space::new();
    let (sender, events) = mpsc::channel();
    block_on(async {
        let deployer = Deployer::new(space.config())?.on_event(move |event| _ = sender.send(json!(event)));
        deployer.ensure_yaml(Yaml::new(config_map("a", "{}"))).await
    })
    .unwrap();
    let object = json!({"group": "", "kind": "ConfigMap", "namespace": space.namespace(), "name": "a"});
    let created = json!({"type": "object", "data": {"object": object, "action": "created"}});
    assert!(events.try_iter().any(|event| event == created));
}

#[test]
fn requests_are_logged_within_the_spans_of_their_run() {
    let space = Space::new();
    let step = "{name: first, yaml: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}}";
    space.write("stack.yaml", format!("{{apiVersion: deployer/v1, kind: Stack, name: site, steps: [{step}]}}"));
    space
        .deployer("ensure-stack -f stack.yaml -v")
        .env("NO_COLOR", "1")
        .ok()
        .says(r#"ensure_stack{stack="site"}:step{name="first"}"#);
}

fn write_chart(scratch: &Scratch) {
    scratch.write("app/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0, deprecated: true}");
    scratch.write("app/crds/kind.yaml", config_map("crd", "{}"));
    scratch.write("app/templates/plain.yaml", config_map("plain", "{}"));
    let hook = "{apiVersion: v1, kind: ConfigMap, metadata: {name: hook, annotations: {helm.sh/hook: pre-install}}}";
    scratch.write("app/templates/hook.yaml", hook);
}

#[test]
fn every_source_renders_to_patched_objects() {
    let scratch = Scratch::new();
    write_chart(&scratch);
    let layer = || Patch::new().label("team", "web");
    let names = |objects: deployer::Result<Vec<Value>>| {
        let objects = objects.unwrap();
        assert!(objects.iter().all(|object| object["metadata"]["labels"]["team"] == "web"));
        Vec::from_iter(objects.iter().map(|object| object["metadata"]["name"].clone()))
    };
    let all = TemplateOptions::new;
    assert_eq!(names(block_on(Yaml::new(config_map("a", "{}")).patch(layer()).objects(all()))), ["a"]);
    let component = ComponentApp::new("web", "service").settings(json!({"image": "web:1"})).patch(layer());
    assert!(names(block_on(component.objects(all()))).contains(&json!("web")));
    let chart = ChartApp::new("app", scratch.path("app")).patch(layer());
    assert_eq!(names(block_on(chart.objects(all()))), ["crd", "plain", "hook"]);
    assert_eq!(names(block_on(chart.objects(all().show_only("templates/p*")))), ["plain"]);
    assert_eq!(names(block_on(chart.no_hooks().objects(all()))), ["crd", "plain"]);
}

#[test]
fn a_step_tells_its_charts_warnings_for_any_version_of_kubernetes() {
    let scratch = Scratch::new();
    write_chart(&scratch);
    scratch.write("stack.yaml", "{apiVersion: deployer/v1, kind: Stack, name: site, steps: [{name: a, chart: app}]}");
    scratch.deployer("images stack -f stack.yaml").ok().says("the chart app is deprecated");
    scratch.deployer("images stack -f stack.yaml --kube-version 1.34").ok().says("the chart app is deprecated");
}
