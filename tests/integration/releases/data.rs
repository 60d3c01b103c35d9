//! No path deletes data without `--delete-data`.

use serde_json::{Value, json};

use crate::support::fixtures::{config_map, deployment, job};
use crate::support::{Cmd, Fault, Space, eventually};

const SECRET: &str = "---\n{apiVersion: v1, kind: Secret, metadata: {name: password}, stringData: {k: v} }\n";
const SET: &str = "---\n{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db},
  spec: {replicas: 0, selector: {matchLabels: {app: db} },
    template: {metadata: {labels: {app: db} }, spec: {containers: [{name: db, image: db}]} },
    volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi} } } }]} }\n";

fn ensure(space: &Space, objects: &[&str]) -> Cmd {
    space.deployer("ensure-yaml -f - --name app").stdin(config_map("base", "{}") + &objects.concat())
}

fn reference_to(owner: &Value) -> Value {
    let metadata = &owner["metadata"];
    json!([{"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": metadata["name"], "uid": metadata["uid"]}])
}

fn claim(metadata: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata,
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}})
}

/// Does what an operator would: gives `owner` a claim, by way of an object in between.
fn give_claim(space: &Space, owner: &Value) {
    let metadata = json!({"name": "between", "ownerReferences": reference_to(owner)});
    let between = space.apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}));
    space.apply(claim(json!({"name": "volume", "ownerReferences": reference_to(&between)})));
}

fn is_alive(space: &Space, kind: &str, name: &str) -> bool {
    space.try_get(kind, name).is_some_and(|object| object["metadata"]["deletionTimestamp"].is_null())
}

fn space_with_widgets() -> Space {
    let space = Space::new();
    space.apply(space.widget_definition(&["v1"]));
    space.list(&space.widgets());
    space
}

fn definition(group: &str, kind: &str, scope: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {"group": group, "scope": scope, "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}]}})
}

#[test]
fn no_path_deletes_the_owner_of_a_claim() {
    let space = space_with_widgets();
    let database = space.widget("v1", "database", "{}");
    ensure(&space, &[]).ok();
    ensure(&space, &[&database, &space.widget("v1", "plain", "{}")]).ok();
    let owner = space.get(&space.widgets(), "database");
    give_claim(&space, &owner);
    let keeps = |command: Cmd| {
        command.ok().prints("deleting it deletes PersistentVolumeClaim/");
        assert_eq!(space.get(&space.widgets(), "database")["metadata"]["uid"], owner["metadata"]["uid"]);
    };

    keeps(space.deployer("rollback app 1 --dry-run"));
    keeps(space.deployer("rollback app 1"));
    assert_eq!(space.names(&space.widgets()), ["database"]);
    ensure(&space, &[&database]).ok();
    keeps(ensure(&space, &[&database]).arg("--reinstall"));
    keeps(ensure(&space, &[]));
    ensure(&space, &[&database]).ok();
    keeps(space.deployer("remove app"));
    space.deployer("remove app --delete-data").ok().prints("1 deleted");
    assert!(space.names(&space.widgets()).is_empty());
}

#[test]
fn neither_do_files_a_stacks_pruning_or_an_undone_install() {
    let space = space_with_widgets();
    let widgets = space.widgets();
    space.write("loose.yaml", space.widget("v1", "loose", "{}"));
    space.deployer("ensure-yaml -f loose.yaml").ok();
    give_claim(&space, &space.get(&widgets, "loose"));
    space.deployer("remove -f loose.yaml").ok().prints("1 kept");

    space.write("step.yaml", space.widget("v1", "step", "{}"));
    space.write("base.yaml", config_map("other", "{}"));
    let stack = |steps: &str| {
        space.write("stack.yaml", format!("{{apiVersion: deployer/v1, kind: Stack, name: shop, steps: [{{name: base, yaml: base.yaml}}, {steps}]}}"));
        space.deployer("ensure-stack -f stack.yaml --prune").ok();
    };
    stack("{name: step, yaml: step.yaml}");
    give_claim(&space, &space.get(&widgets, "step"));
    stack("");

    let stuck = job("stuck", "sandbox.deployer/simulate: hold", "");
    let install = ensure(&space, &[&space.widget("v1", "undone", "{}"), &stuck]).arg("--atomic").spawn();
    eventually("the widget is there", || space.exists(&widgets, "undone"));
    give_claim(&space, &space.get(&widgets, "undone"));
    space.patch("Job", "stuck", json!({"metadata": {"annotations": {"sandbox.deployer/simulate": "fail"}}}));
    install.wait().fails_with("removed again");
    assert_eq!(space.names(&widgets), ["loose", "step", "undone"]);
}

#[test]
fn neither_do_recreating_and_hooks() {
    let space = space_with_widgets();
    let frozen = |value: &str| config_map("frozen", &format!("{{k: {value}}}\nimmutable: true"));
    ensure(&space, &[&frozen("old")]).ok();
    give_claim(&space, &space.get("ConfigMap", "frozen"));
    for flags in ["--recreate --dry-run", "--recreate"] {
        ensure(&space, &[&frozen("new")]).args(flags).fails_with("--delete-data");
    }
    assert_eq!(space.get("ConfigMap", "frozen")["data"]["k"], "old");
    ensure(&space, &[&frozen("new")]).args("--recreate --delete-data").ok();

    let space = space_with_widgets();
    let hook = space.widget("v1", "hook, annotations: {helm.sh/hook: 'pre-install,pre-upgrade'} ", "{}");
    space.chart("app", "1.0.0", &[&hook]);
    space.deployer("ensure-chart app app").ok();
    let first = space.get(&space.widgets(), "hook");
    give_claim(&space, &first);
    space.deployer("ensure-chart app app --new-revision").ok().says("is not deleted");
    assert_eq!(space.get(&space.widgets(), "hook")["metadata"]["uid"], first["metadata"]["uid"]);
}

#[test]
fn an_object_of_the_whole_cluster_may_own_a_volume() {
    let space = Space::new();
    let name = format!("{}-pool", space.namespace());
    let role =
        format!("---\n{{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {{name: {name}}} }}\n");
    ensure(&space, &[&role]).ok();
    space.apply(json!({"apiVersion": "v1", "kind": "PersistentVolume",
        "metadata": {"name": name, "ownerReferences": reference_to(&space.get("ClusterRole", &name))},
        "spec": {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "hostPath": {"path": "/pool"}}}));
    ensure(&space, &[]).ok().prints("deleting it deletes PersistentVolume/").prints("1 kept");
}

#[test]
fn the_claim_of_an_ephemeral_volume_is_not_data() {
    let space = Space::new();
    ensure(&space, &[&deployment("scratch", "", ""), &deployment("lasting", "", "")]).ok();
    let ephemeral = json!({"name": "v", "ephemeral": {"volumeClaimTemplate": {"spec": claim(json!({}))["spec"]}}});
    let ordinary = json!({"name": "v", "persistentVolumeClaim": {"claimName": "lasting-v"}});
    for (name, volume) in [("scratch", ephemeral), ("lasting", ordinary)] {
        let pod = space.apply(json!({"apiVersion": "v1", "kind": "Pod",
            "metadata": {"name": name, "ownerReferences": reference_to(&space.get("Deployment", name))},
            "spec": {"containers": [{"name": "app", "image": "app"}], "volumes": [volume]}}));
        space.apply(claim(json!({"name": format!("{name}-v"), "ownerReferences": reference_to(&pod)})));
    }
    ensure(&space, &[]).ok().prints("1 deleted, 1 kept");
    assert_eq!(space.names("Deployment"), ["lasting"]);
}

#[test]
fn kinds_that_stand_for_data_are_kept_with_their_owners_unless_annotated() {
    let space = space_with_widgets();
    for (group, kind) in [("s3.aws.m.upbound.io", "Bucket"), ("kms.aws.m.upbound.io", "Grant")] {
        space.apply(definition(group, kind, "Namespaced"));
        space.list(kind);
    }
    let object = |group: &str, kind: &str, metadata: &str| {
        format!("---\n{{apiVersion: {group}.aws.m.upbound.io/v1, kind: {kind}, metadata: {{name: {metadata}}} }}\n")
    };
    let annotated = |name: &str, value: &str| format!("{name}, annotations: {{deployer/holds-data: '{value}'}} ");
    let objects = [
        object("s3", "Bucket", "uploads"),
        object("s3", "Bucket", &annotated("cache", "false")),
        object("kms", "Grant", "grant"),
        config_map(&annotated("ledger", "true"), "{}"),
        space.widget("v1", "composite", "{}"),
    ];
    ensure(&space, &[&objects.concat()]).ok();
    let metadata =
        json!({"name": "composed", "ownerReferences": reference_to(&space.get(&space.widgets(), "composite"))});
    space.apply(json!({"apiVersion": "s3.aws.m.upbound.io/v1", "kind": "Bucket", "metadata": metadata}));
    ensure(&space, &[]).ok().prints("2 deleted, 3 kept");
    assert_eq!(space.names("Bucket"), ["composed", "uploads"]);
    assert!(space.names("Grant").is_empty() && space.exists("ConfigMap", "ledger"));

    space.patch("crd", &space.widgets(), json!({"metadata": {"annotations": {"deployer/holds-data": "true"}}}));
    ensure(&space, &[&space.widget("v1", "store", "{}"), &space.widget("v1", &annotated("toy", "false"), "{}")]).ok();
    ensure(&space, &[]).ok();
    assert_eq!(space.names(&space.widgets()), ["composite", "store"]);
}

#[test]
fn a_crossplane_claim_stands_for_what_its_composite_owns() {
    let space = space_with_widgets();
    for (group, kind) in [(space.group().as_str(), "Composite"), ("sql.gcp.upbound.io", "DatabaseInstance")] {
        space.apply(definition(group, kind, "Cluster"));
    }
    let (name, api_version) = (space.namespace(), format!("{}/v1", space.group()));
    let composite = space.apply(json!({"apiVersion": api_version, "kind": "Composite", "metadata": {"name": name}}));
    space.apply(json!({"apiVersion": "sql.gcp.upbound.io/v1", "kind": "DatabaseInstance",
        "metadata": {"name": name, "ownerReferences": reference_to(&composite)}}));
    let spec = format!("{{compositeDeletePolicy: Background, resourceRef: {{kind: Composite, name: {name}}} }}");
    ensure(&space, &[&space.widget("v1", "database", &spec)]).ok();
    ensure(&space, &[]).ok().prints("deleting it deletes DatabaseInstance/");
}

#[test]
fn an_answer_that_cannot_be_had_is_not_taken_for_no_data() {
    let space = space_with_widgets();
    let role = format!("{}-no-claims", space.namespace());
    space.apply(format!(
        "{{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {{name: {role}}},
          rules: [{{apiGroups: ['', {}], resources: [configmaps, secrets, widgets], verbs: ['*']}}]}}",
        space.group()
    ));
    let blind = space.with_role(&role);
    let objects = space.widget("v1", "database", "{}") + &config_map("settings", "{}");
    ensure(&blind, &[&objects]).ok();
    let proxy = space.proxy();
    proxy.fail_when(|_, path| path.contains("persistentvolumeclaims").then_some(Fault::ALL[0]));
    space.deployer("remove app --timeout 3s").kubeconfig(proxy.kubeconfig()).fails_with("error");
    assert!(space.exists("ConfigMap", "settings"));
    ensure(&blind, &[]).ok().prints("you may not list persistentvolumeclaims").prints("1 deleted, 1 kept");
    assert_eq!(space.names(&space.widgets()), ["database"]);
}

#[test]
fn secrets_stay_with_the_data_and_only_then() {
    let space = Space::new();
    let listed = format!("---\n{}\n", claim(json!({"name": "listed"})));
    let mounting = deployment("web", "", "")
        .replace("containers:", "volumes: [{name: v, persistentVolumeClaim: {claimName: theirs} }], containers:");
    for (data, stays) in [(deployment("web", "", ""), false), (listed.clone(), true), (mounting, true)] {
        ensure(&space, &[SECRET, &data]).ok();
        space.deployer("remove app").ok();
        space.deployer("remove app").ok();
        assert_eq!(space.exists("Secret", "password"), stays, "{data}");
        space.deployer("remove app --delete-data --wait").ok();
        assert!(space.names("Secret").is_empty() && space.names("pvc").is_empty(), "{data}");
    }

    ensure(&space, &[SECRET, &listed]).ok();
    ensure(&space, &[]).ok().prints("2 kept");
    space.patch("pvc", "listed", json!({"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}}));
    space.deployer("remove app --delete-data").ok().prints("1 deleted, 2 kept");
}

#[test]
fn so_do_the_secrets_of_a_step_that_the_data_needs() {
    let space = Space::new();
    space.write("password.yaml", SECRET);
    space.write("unrelated.yaml", SECRET.replace("password", "unrelated"));
    space.write("db.yaml", claim(json!({"name": "data"})).to_string());
    let steps = "{name: password, yaml: password.yaml}, {name: db, yaml: db.yaml, needs: password},
        {name: unrelated, yaml: unrelated.yaml}";
    space.write("stack.yaml", format!("{{apiVersion: deployer/v1, kind: Stack, name: shop, steps: [{steps}]}}"));
    space.deployer("ensure-stack -f stack.yaml").ok();
    space.deployer("stack remove shop").ok();
    assert!(space.exists("Secret", "password") && !space.exists("Secret", "unrelated"));
    space.deployer("ensure-stack -f stack.yaml").ok();
    space.deployer("stack remove shop --delete-data").ok();
    assert!(space.names("Secret").is_empty() && space.names("pvc").is_empty());
}

#[test]
fn the_claims_of_a_stateful_set_are_its_data() {
    let space = Space::new();
    let make_claims = || {
        for name in ["data-db-0", "data-db-1", "data-db-backup"] {
            space.apply(claim(json!({"name": name, "labels": {"app": "db"}})));
        }
    };
    ensure(&space, &[SET, SECRET]).ok();
    make_claims();
    space.deployer("remove app").ok().prints("/data-db-1").prints("2 deleted, 3 kept");
    assert!(is_alive(&space, "pvc", "data-db-0") && space.exists("Secret", "password"));

    // An install that fails has not made them, so it does not delete them.
    ensure(&space, &[SECRET, SET, &job("bad", "sandbox.deployer/simulate: fail", "")])
        .args("--atomic --delete-data")
        .fails_with("removed again");
    assert!(is_alive(&space, "pvc", "data-db-0") && space.exists("Secret", "password"));

    space.apply(SET);
    space.deployer("remove app --delete-data").ok().prints("the StatefulSet db uses it").prints("3 kept");
    space.delete("StatefulSet", "db");
    space.assert_no_writes(|| space.deployer("remove app --delete-data --dry-run").ok().prints("3 deleted"));
    space.deployer("remove app --delete-data --wait").ok().prints("3 deleted");
    assert_eq!((space.names("pvc"), space.names("Secret")), (vec!["data-db-backup".into()], vec![]));

    ensure(&space, &[SET]).ok();
    make_claims();
    ensure(&space, &[]).arg("--delete-data").ok().prints("3 deleted");
}

#[test]
fn what_a_release_has_left_behind_can_be_adopted() {
    let space = Space::new();
    let data = format!("{SECRET}---\n{}\n", claim(json!({"name": "data"})));
    let other = || space.deployer("ensure-yaml -f - --name other").stdin(&data);
    ensure(&space, &[&data]).ok();
    other().arg("--adopt").fails_with("belongs to the release");
    space.deployer("remove app").ok();
    space.assert_no_writes(|| other().fails_with("left behind by the release").says("--adopt"));
    other().arg("--adopt").ok();
    space.deployer("remove app --delete-data").ok().prints("2 kept");
    assert!(is_alive(&space, "pvc", "data") && space.exists("Secret", "password"));
}

#[test]
fn a_chart_that_now_renders_nothing_does_not_prune() {
    let space = Space::new();
    let test = job("probe", "helm.sh/hook: test", "");
    let objects = format!("{{{{ if .Values.on }}}}\n{}{{{{ end }}}}\n", config_map("a", "{}"));
    for (name, rest) in [("tested", test.as_str()), ("bare", "")] {
        space.chart(name, "1.0.0", &[&objects, rest]);
        space.deployer(format!("ensure-chart app {name} --set on=true")).ok();
        for flags in ["", "--dry-run", "--reinstall"] {
            let slip = space.deployer(format!("ensure-chart app {name} --set onn=true {flags}"));
            space.assert_no_writes(|| slip.fails_with("renders no objects"));
        }
    }
}
