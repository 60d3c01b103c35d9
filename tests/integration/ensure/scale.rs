//! How many requests a run makes.

use serde_json::json;

use crate::support::Space;
use crate::support::fixtures::config_map;

fn config_maps(prefix: &str, count: usize) -> String {
    (0..count).map(|number| config_map(&format!("{prefix}-{number}"), "{k: v}")).collect()
}

#[test]
fn many_objects_are_read_by_a_list_and_few_are_not() {
    let space = Space::new();
    space.write("many.yaml", config_maps("many", 100));
    space.write("few.yaml", config_maps("z", 10));
    space.deployer("ensure-yaml -f many.yaml -f few.yaml").ok();
    assert!(
        space.requests_during(|| space.deployer("ensure-yaml -f many.yaml").ok().prints("100 unchanged")).len() <= 4
    );
    // The list gives up among so many objects of others.
    space.deployer("ensure-yaml -f few.yaml -v").ok().prints("10 unchanged").says("limit=30").lacks("continue=");
}

#[test]
fn among_the_objects_of_a_list_only_those_that_differ_are_written() {
    let space = Space::new();
    let input = |last: &str| config_maps("many", 10) + &config_map("last", last);
    space.write("app.yaml", input("{k: v, dropped: v}"));
    space.deployer("ensure-yaml -f app.yaml").ok();
    space.patch("ConfigMap", "many-3", json!({"data": {"k": "edited"}}));
    space.write("app.yaml", input("{k: v}"));

    space.deployer("ensure-yaml -f app.yaml --plan-out plan.json").ok();
    space.deployer("ensure-yaml -f app.yaml --plan plan.json").ok().prints("2 configured, 9 unchanged");
    for name in ["many-3", "last"] {
        assert_eq!(space.get("ConfigMap", name)["data"], json!({"k": "v"}));
    }
    space.assert_no_writes(|| space.deployer("ensure-yaml -f app.yaml").ok().prints("11 unchanged"));
}

#[test]
fn a_user_who_may_not_list_still_succeeds() {
    let space = Space::new();
    let role = format!("{}-blind", space.namespace());
    space.apply(format!(
        "{{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {{name: {role}}},
          rules: [{{apiGroups: [''], resources: [configmaps, secrets], verbs: [get, create, patch, delete]}}]}}"
    ));
    let blind = space.with_role(&role);
    blind.write("app.yaml", config_maps("a", 12));
    blind.deployer("ensure-yaml -f app.yaml").ok().prints("12 created");
    blind.assert_no_writes(|| blind.deployer("ensure-yaml -f app.yaml").ok().prints("12 unchanged"));
}

#[test]
fn a_rate_limit_holds_requests_back() {
    let space = Space::new();
    space.write("app.yaml", config_maps("a", 3));
    let run = || space.deployer("ensure-yaml -f app.yaml --qps 0.01 --burst 3 --timeout 2s").fails_with("timed out");
    assert!(space.requests_during(run).len() <= 3);
}
