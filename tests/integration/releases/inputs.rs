//! What makes a new revision, and what does not.

use serde_json::json;

use crate::support::fixtures::{config_map, job};
use crate::support::{Space, eventually, repo};

const VALUES: &str = "\n  values: {{ toJson .Values | quote }}";

#[test]
fn our_own_chart_installs_and_then_needs_no_write() {
    let space = Space::new();
    let run = || space.deployer("ensure-chart book --wait").arg(repo("charts/guestbook")).ok();
    run().prints("installed as revision 1").says("port-forward");
    space.assert_no_writes(run).prints("stays at revision 1").lacks("hook");
    space.deployer("test book").ok().prints("1 passed");
    space.assert_no_writes(run);
}

#[test]
fn chance_and_time_make_no_revision() {
    let space = Space::new();
    let data = "\n  a: {{ randAlphaNum 9 | quote }}\n  b: {{ now | quote }}\n  c: '{{ .Release.Revision }}'";
    space.chart("app", "1.0.0", &[&config_map("a", data)]);
    space.deployer("ensure-chart app app").ok();
    let first = space.get("ConfigMap", "a")["data"].clone();
    space.assert_no_writes(|| space.deployer("ensure-chart app app").ok());
    space.delete("ConfigMap", "a");
    space.deployer("ensure-chart app app").ok().prints("stays at revision 1: 1 created");
    assert_eq!(space.get("ConfigMap", "a")["data"], first);
    space.deployer("ensure-chart app app --new-revision").ok().prints("upgraded to revision 2");
}

#[test]
fn an_upgrade_writes_only_what_changed_and_deletes_what_was_dropped() {
    let space = Space::new();
    space.chart(
        "app",
        "1.0.0",
        &[&config_map("same", "{}"), &config_map("changed", VALUES), &config_map("dropped", "{}")],
    );
    space.deployer("ensure-chart app app").ok();
    space.chart("app", "1.1.0", &[&config_map("same", "{}"), &config_map("changed", VALUES)]);
    let mut writes = space.writes_during(|| space.deployer("ensure-chart app app --set a=1").ok());
    writes.retain(|write| !write.contains("sh.helm.release"));
    let namespace = space.namespace();
    assert_eq!(
        writes,
        [format!("patch configmaps {namespace}/changed"), format!("delete configmaps {namespace}/dropped")]
    );
    assert_eq!(space.states("app"), ["superseded", "deployed"]);
}

#[test]
fn values_are_carried_over_only_on_request() {
    let space = Space::new();
    space.chart("app", "1.0.0", &[&config_map("a", VALUES)]);
    let after = |flags: &str| {
        space.deployer(format!("ensure-chart app app {flags}")).ok();
        space.get("ConfigMap", "a")["data"]["values"].clone()
    };
    space.helm("install app app --set a=1").ok();
    space.assert_no_writes(|| space.deployer("ensure-chart app app").fails_with("--reset-values"));
    assert_eq!(after("--reuse-values --set b=2"), r#"{"a":1,"b":2}"#);
    space.assert_no_writes(|| (after("--reuse-values --set b=2"), after("--reuse-values")));
    assert_eq!(after("--set c=3"), r#"{"c":3}"#);
    assert_eq!(after(""), "{}");
    space.helm("upgrade app app --set a=1").ok();
    assert_eq!(after("--reset-values"), "{}");
}

#[test]
fn patches_are_inputs() {
    let space = Space::new();
    space.chart("app", "1.0.0", &[&config_map("a", "{}")]);
    space.deployer("ensure-chart app app --label team=core").ok();
    space.helm("get manifest app").ok().prints("team: core");
    space.assert_no_writes(|| space.deployer("ensure-chart app app --label team=core").ok());
    space.deployer("ensure-chart app app").ok().prints("upgraded to revision 2");
    assert!(space.get("ConfigMap", "a")["metadata"]["labels"]["team"].is_null());
}

#[test]
fn a_lookup_is_an_input_where_it_changes_the_result() {
    let space = Space::new();
    let copy = "\n  k: {{ dig `data` `k` `none` (lookup `v1` `ConfigMap` .Release.Namespace `source`) }}";
    space.chart("app", "1.0.0", &[&config_map("copy", copy)]);
    let run = || space.deployer("ensure-chart app app").ok();
    run();
    space.apply(config_map("source", "{k: found}"));
    run().prints("upgraded to revision 2");
    assert_eq!(space.get("ConfigMap", "copy")["data"]["k"], "found");
    space.patch("ConfigMap", "source", json!({"data": {"unused": "x"}}));
    space.assert_no_writes(run);
}

#[test]
fn a_chart_that_looks_up_its_own_password_keeps_it_and_stays_put() {
    let space = Space::new();
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\ndata:
  password: {{ dig `data` `password` (randAlphaNum 12 | b64enc) (lookup `v1` `Secret` .Release.Namespace `s`) }}
  nonce: {{ randAlphaNum 12 | b64enc }}\n";
    space.chart("app", "1.0.0", &[secret]);
    space.deployer("ensure-chart app app").ok();
    let password = space.get("Secret", "s")["data"]["password"].clone();
    space.assert_no_writes(|| space.deployer("ensure-chart app app").ok());
    space.deployer("ensure-chart app app --set a=1").ok();
    space.assert_no_writes(|| space.deployer("ensure-chart app app --set a=1").ok());
    assert_eq!(space.get("Secret", "s")["data"]["password"], password);
}

#[test]
fn an_api_that_appears_is_an_input() {
    let space = Space::new();
    let condition = format!("{{{{ if .Capabilities.APIVersions.Has `{}/v1/Widget` }}}}\n", space.group());
    space.chart("app", "1.0.0", &[&config_map("a", "{}"), &condition, &space.widget("v1", "w", "{}"), "{{ end }}"]);
    space.deployer("ensure-chart app app").ok().prints("1 created");
    space.write("crd.yaml", space.widget_definition(&["v1"]));
    space.deployer("ensure-yaml -f crd.yaml").ok();
    space.deployer("ensure-chart app app").ok().prints("upgraded to revision 2: 1 created, 1 unchanged");
}

#[test]
fn a_job_removed_by_its_ttl_is_not_run_again() {
    let space = Space::new();
    space.chart("app", "1.0.0", &[&job("once", "", "ttlSecondsAfterFinished: 0"), &config_map("a", VALUES)]);
    space.deployer("ensure-chart app app --wait").ok();
    eventually("the job has expired", || !space.exists("Job", "once"));
    space.assert_no_writes(|| space.deployer("ensure-chart app app --wait").ok().prints("removed by its TTL"));
    space.deployer("ensure-chart app app --set a=1").ok().prints("removed by its TTL");
}

#[test]
fn a_record_that_would_be_too_large_leaves_out_the_charts_files() {
    let space = Space::new();
    space.chart("app", "1.0.0", &[&config_map("a", "{}")]);
    let mut noise = fastrand::Rng::with_seed(1);
    let noise: String = std::iter::repeat_with(|| noise.alphanumeric()).take(2 << 20).collect();
    space.write("app/files/blob", &noise);
    space.write("app/templates/_unused.tpl", &noise);
    space.deployer("ensure-chart app app").ok();
    space.assert_no_writes(|| space.deployer("ensure-chart app app").ok());
    space.helm("get manifest app").ok().prints("ConfigMap");
}

#[test]
fn a_run_with_nothing_to_change_lists_the_records_once() {
    let space = Space::new();
    space.chart("app", "1.0.0", &[&config_map("a", "{}")]);
    for _ in 0..3 {
        space.deployer("ensure-chart app app --new-revision --history-max 2").ok();
    }
    assert_eq!(space.states("app"), ["superseded", "deployed"]);
    let requests = space.requests_during(|| space.deployer("ensure-chart app app").ok());
    assert_eq!(requests.iter().filter(|request| request.uri.contains("/secrets")).count(), 1);

    // That list leaves out superseded records, and one of those may be the newest.
    space.delete("Secret", "sh.helm.release.v1.app.v3");
    space.deployer("ensure-chart app app").ok().prints("upgraded to revision 3");
}
