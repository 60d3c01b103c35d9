//! Nothing is taken or lost by accident.

use serde_json::json;

use crate::support::Space;
use crate::support::fixtures::config_map;

const CLAIM: &str = "---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi} } } }\n";
const GREEDY_SET: &str = "---\n{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db},
  spec: {replicas: 0, selector: {matchLabels: {app: db} }, persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete},
    template: {metadata: {labels: {app: db} }, spec: {containers: [{name: db, image: db}]} },
    volumeClaimTemplates: [{metadata: {name: d}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi} } } }]} }\n";

fn ensure(space: &Space, name: &str, objects: &str) -> crate::support::Cmd {
    space.deployer(format!("ensure-yaml -f - --name {name}")).stdin(objects)
}

fn data(space: &Space) -> String {
    let namespace =
        format!("---\n{{apiVersion: v1, kind: Namespace, metadata: {{name: {}-data}} }}\n", space.namespace());
    [CLAIM, GREEDY_SET, &namespace, &space.widget_definition(&["v1"])].concat()
}

#[test]
fn pruning_and_removing_keep_data_unless_told_otherwise() {
    let space = Space::new();
    let (plain, all) = (config_map("a", "{}"), config_map("a", "{}") + &data(&space));
    ensure(&space, "app", &all).ok();
    ensure(&space, "app", &plain).ok().prints("1 unchanged, 4 kept");
    ensure(&space, "app", &all).ok().prints("5 unchanged");
    space.deployer("remove app").ok().prints("1 deleted, 4 kept");
    assert!(space.states("app").is_empty());

    ensure(&space, "app", &all).ok().prints("1 created, 4 unchanged");
    ensure(&space, "app", &plain).arg("--delete-data").ok().prints("4 deleted");
}

#[test]
fn the_keep_policy_holds_even_against_delete_data() {
    let space = Space::new();
    let precious = config_map("precious, annotations: {helm.sh/resource-policy: keep} ", "{}");
    ensure(&space, "app", &(precious + &config_map("later", "{}") + &config_map("a", "{}"))).ok();
    space.patch("ConfigMap", "later", json!({"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}}));
    space.deployer("remove app --delete-data").ok().prints("1 deleted, 2 kept");
    assert_eq!(space.config_maps(), ["later", "precious"]);
}

#[test]
fn an_object_that_is_not_ours_is_refused_before_any_write() {
    let space = Space::new();
    space.apply(config_map("theirs", "{}"));
    let objects = config_map("a", "{}") + &config_map("theirs", "{k: v}");
    space.assert_no_writes(|| ensure(&space, "app", &objects).fails_with("--adopt").says("/theirs"));
    ensure(&space, "app", &objects).arg("--take-ownership").ok();
    space.assert_no_writes(|| ensure(&space, "other", &objects).arg("--adopt").fails_with("belongs to the release"));
}

#[test]
fn what_has_moved_to_another_release_is_not_deleted() {
    let space = Space::new();
    ensure(&space, "app", &(config_map("a", "{}") + &config_map("moved", "{}"))).ok();
    space.patch("ConfigMap", "moved", json!({"metadata": {"annotations": {"meta.helm.sh/release-name": "other"}}}));
    space.deployer("remove app --delete-data").ok().prints("1 deleted, 1 kept");
    assert_eq!(space.config_maps(), ["moved"]);
}

#[test]
fn a_chart_may_hold_its_own_namespace() {
    let space = Space::new();
    let own = space.in_namespace(&format!("{}-own", space.namespace()));
    let namespace = "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: {{ .Release.Namespace }}\n  labels: {a: b}\n";
    own.chart("app", "1.0.0", &[namespace, &config_map("a", "{}")]);
    own.deployer("ensure-chart app app").ok().prints("2 created");
    own.assert_no_writes(|| own.deployer("ensure-chart app app --create-namespace").ok());
    own.deployer("remove app").ok().prints("1 deleted, 1 kept");
    own.deployer("ensure-chart app app").ok();
    own.deployer("remove app --delete-data").ok().prints("2 deleted");
}

#[test]
fn a_reinstall_renders_first_and_keeps_secrets_and_data() {
    let space = Space::new();
    let secret = "---\napiVersion: v1\nkind: Secret\nmetadata: {name: s}\ndata:
  password: {{ dig `data` `password` (randAlphaNum 12 | b64enc) (lookup `v1` `Secret` .Release.Namespace `s`) }}\n";
    space.chart(
        "app",
        "1.0.0",
        &[&config_map("a", "{}"), CLAIM, secret, "{{ if .Values.broken }}{{ fail `no` }}{{ end }}"],
    );
    space.deployer("ensure-chart app app").ok();
    let uids = || {
        [("ConfigMap", "a"), ("Secret", "s"), ("pvc", "data")]
            .map(|(kind, name)| space.get(kind, name)["metadata"]["uid"].clone())
    };
    let (before, password) = (uids(), space.get("Secret", "s")["data"].clone());
    space.assert_no_writes(|| space.deployer("ensure-chart app app --reinstall --set broken=true").fails_with("no"));
    space.assert_no_writes(|| space.deployer("ensure-chart app app --reinstall --dry-run").ok().prints("1 deleted"));
    space.deployer("ensure-chart app app --reinstall").ok().prints("installed as revision 1");
    let after = uids();
    assert!(before[0] != after[0] && before[1..] == after[1..]);
    assert_eq!(space.get("Secret", "s")["data"], password);
}

#[test]
fn deleting_data_spares_what_holds_another_release() {
    let space = Space::new();
    let inner = space.in_namespace(&format!("{}-data", space.namespace()));
    ensure(&space, "base", &data(&space)).ok();
    ensure(&inner, "tenant", &space.widget("v1", "theirs", "{}")).ok();
    space.deployer("remove base --delete-data").ok().prints("2 deleted, 2 kept").prints("-data/tenant");
}
