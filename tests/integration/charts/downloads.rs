//! Values and schemas at a URL.

use serde_json::json;

use super::chart_with;
use crate::sources::servers::{LOGIN, PASSWORD, Web};
use crate::support::fixtures::config_map;
use crate::support::{Scratch, Space};

#[test]
fn values_and_set_file_take_urls() {
    let space = Space::new();
    space.chart("app", "1.0.0", &[&config_map("app", "{{ toJson .Values }}")]);
    space.write("www/values.yaml", "a: remote\nb: remote");
    space.write("www/text", "line\n");
    space.write("local.yaml", "b: local");
    let web = Web::start(&space, "");
    let url = web.url.clone();
    let flags = format!("demo ./app -f {url}/values.yaml?token=hunter2 -f local.yaml --set-file c={url}/text");
    let theirs = space.helm("template").args(&flags).ok().stdout;
    assert_eq!(space.deployer("template").args(&flags).args(LOGIN).stdin(PASSWORD).ok().stdout, theirs);
    assert!(web.requests(4).iter().all(|request| request.ends_with("200 -")));

    space.deployer("ensure-chart").args(&flags).ok().lacks("hunter2");
    assert_eq!(space.get("ConfigMap", "app")["data"], json!({"a": "remote", "b": "local", "c": "line\n"}));
    space.write("www/values.yaml", "a: changed on the server");
    space.deployer("ensure-chart").args(&flags).ok();
    assert_eq!(space.get("ConfigMap", "app")["data"]["a"], "changed on the server");

    space.write("www/bad.yaml", "- a list");
    space.assert_no_writes(|| {
        let ensure = |file: &str| space.deployer(format!("ensure-chart demo ./app -f {url}/{file}?token=hunter2"));
        ensure("gone.yaml").fails_with("gone.yaml answered 404").lacks("hunter2");
        ensure("bad.yaml").fails_with("bad.yaml:1: values must be a map").lacks("hunter2");
        drop(web);
        space.deployer("ensure-chart --offline").args(&flags).ok();
    });
}

/// Gives the chart `app` a schema whose rule for `port` is two downloads away.
fn refer_to_remote_schema(scratch: &Scratch) -> Web {
    let web = Web::start(scratch, "");
    scratch.write("app/values.yaml", "port: http");
    scratch.write("www/all.json", json!({"$defs": {"port": {"$ref": "port.json"}}}).to_string());
    scratch.write("www/port.json", json!({"type": "string", "pattern": r"^[\w-.]+$"}).to_string());
    let rules = json!({"port": {"$ref": format!("{}/all.json#/$defs/port", web.url)}});
    scratch.write("app/values.schema.json", json!({"properties": rules}).to_string());
    web
}

#[test]
fn a_schemas_reference_is_downloaded_through_the_cache() {
    let scratch = chart_with("a: 1");
    let web = refer_to_remote_schema(&scratch);
    let template = |flags: &str| scratch.deployer("template demo ./app").args(flags);
    template("--skip-schema-validation --offline").ok();
    template("--offline").fails_with("all.json is needed, and is not in the cache");
    for command in [scratch.helm("template demo ./app"), template("")] {
        command.args("--set port=a/b").fails_with("pattern");
    }
    template("--set port=http").ok().lacks("warning");

    std::fs::remove_file(scratch.path("www/port.json")).unwrap();
    for command in [scratch.helm("template demo ./app"), template("")] {
        command.fails_with("404");
    }
    drop(web);
    template("--set port=a/b --offline").fails_with("port: must match the pattern");
    template("--set port=http").ok().says("using the copy in the cache");
}

#[test]
fn a_schema_reads_no_file_and_passes_over_a_urn() {
    let scratch = chart_with("a: 1");
    let outside = scratch.write("outside.json", "{}");
    scratch.write("app/values.schema.json", json!({"$ref": format!("file://{}", outside.display())}).to_string());
    scratch.deployer("template demo ./app").fails_with("a schema can refer only to its own parts");
    scratch.write("app/values.schema.json", json!({"$ref": "urn:example:values"}).to_string());
    for command in [scratch.helm("template demo ./app"), scratch.deployer("template demo ./app")] {
        command.ok().says("urn:example:values");
    }
}

#[test]
fn a_bundle_brings_the_schemas_that_its_charts_refer_to() {
    let (origin, site) = (chart_with(&config_map("app", "{}")), Space::new());
    let web = refer_to_remote_schema(&origin);
    let step = "{name: app, chart: app, values: {port: '${{ vars.port }}'}}";
    origin.write(
        "stack.yaml",
        format!("{{apiVersion: deployer/v1, kind: Stack, name: s, vars: {{port: http}}, steps: [{step}]}}"),
    );
    origin.deployer("bundle create -f stack.yaml --to").arg(site.path("site.tar")).ok();
    drop(web);
    site.deployer("ensure-stack --bundle site.tar --var port=a/b").fails_with("port: must match the pattern");
    site.deployer("ensure-stack --bundle site.tar").ok().lacks("warning");
}
