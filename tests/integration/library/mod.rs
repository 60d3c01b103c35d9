//! What a program sees of a run besides its report: causes, events and spans.

use std::error::Error;
use std::io;
use std::sync::mpsc;

use deployer::{Deployer, Yaml};
use serde_json::json;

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
