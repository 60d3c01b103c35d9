//! What a chart sees of a cluster, with Helm as the judge.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::sources::servers::Web;
use crate::support::fixtures::config_map;
use crate::support::{Fault, Proxy, Space, eventually};

/// A way to the API server, as to one from before aggregated discovery. `rules` are further locations of nginx.
fn legacy_server(space: &Space, upstream: &Proxy, rules: &str) -> (Web, PathBuf) {
    let address = upstream.config().cluster_url.authority().unwrap().to_string();
    let pass = format!("proxy_pass http://{address};");
    let rules = format!(
        "proxy_http_version 1.1; proxy_set_header Accept application/json; location / {{ {pass} }} {}",
        rules.replace("PASS", &pass)
    );
    let front = Web::start(space, &rules);
    let kubeconfig = space.read(upstream.kubeconfig()).replace(&format!("http://{address}"), &front.url);
    (front, space.write_private("legacy", &kubeconfig))
}

#[test]
fn capabilities_equal_helms() {
    let space = Space::private();
    space.apply(
        "{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.down.example.com}, spec: {group: down.example.com,
          version: v1, groupPriorityMinimum: 1, versionPriority: 1, insecureSkipTLSVerify: true, service: {namespace: default, name: absent}}}",
    );
    eventually("the API is listed", || space.request("GET", "/apis", None).to_string().contains("down.example.com"));
    let data = r#"
  all: {{ .Capabilities.APIVersions | toJson | fromJsonArray | sortAlpha | join " " | quote }}
  has: "{{ range list "down.example.com/v1" "v1/Eviction" "apps/v1/Scale" "v1/Pod" "policy/v1/Eviction" "/v1" }}{{ $.Capabilities.APIVersions.Has . }} {{ end }}"
  version: "{{ with .Capabilities.KubeVersion }}{{ . }} {{ .GitVersion }} {{ .Major }} {{ .Minor }}{{ end }}""#;
    space.chart("chart", "1.0.0", &[&config_map("'{{ .Release.Name }}'", data)]);
    let upstream = space.proxy();
    let version = json!({"major": "1", "minor": "33+", "gitVersion": "v1.33.4-eks-1"});
    let (_front, legacy) =
        legacy_server(&space, &upstream, &format!("location = /version {{ return 200 '{version}'; }}"));

    // At this rate, the last groups wait some seconds for their turn.
    for (name, kubeconfig, flags) in [("new", space.kubeconfig(), ""), ("old", &legacy, "--qps 6")] {
        space.helm(format!("install helm-{name} chart --disable-openapi-validation")).kubeconfig(kubeconfig).ok();
        space.deployer(format!("ensure-chart {name} chart {flags}")).kubeconfig(kubeconfig).ok();
        let seen = |name: &str| -> Value { space.get("ConfigMap", name)["data"].take() };
        assert_eq!(seen(name), seen(&format!("helm-{name}")));
    }
    let old = space.get("ConfigMap", "old")["data"].take();
    assert!(
        old["version"].as_str().unwrap().ends_with(" 33+") && old["all"].as_str().unwrap().contains("apps/v1/Scale")
    );
}

#[test]
fn a_group_that_is_slow_or_fails_is_never_taken_for_absent() {
    let space = Space::new();
    let budget = config_map("budget", "{}");
    space.chart(
        "asks",
        "1.0.0",
        &[
            r#"{{ if .Capabilities.APIVersions.Has "policy/v1/PodDisruptionBudget" }}"#,
            "\n",
            &budget,
            "{{ end }}\n",
            &config_map("rest", "{}"),
        ],
    );
    space.chart("plain", "1.0.0", &[&config_map("plain", "{}")]);
    let upstream = space.proxy();
    let (_front, kubeconfig) = legacy_server(&space, &upstream, "location = /apis/policy/v1 { limit_rate 200; PASS }");
    let ensure = |chart: &str| space.deployer(format!("ensure-chart {chart} {chart}")).kubeconfig(&kubeconfig);

    for status in [403, 503] {
        upstream.fail_when(move |_, path| (path == "/apis/policy/v1").then_some(Fault::Status(status)));
        ensure("asks").fails_with("cannot list the kinds that policy/v1 serves");
    }
    ensure("plain").ok();
    assert_eq!(space.config_maps(), ["plain"]);

    upstream.fail_when(|_, _| None);
    ensure("asks").ok();
    assert_eq!(space.config_maps(), ["budget", "plain", "rest"]);
}
