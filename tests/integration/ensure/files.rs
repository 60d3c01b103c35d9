//! What `ensure-yaml` takes, and in what order it writes.

use crate::support::fixtures::config_map;
use crate::support::{Space, eventually};

#[test]
fn a_second_run_writes_nothing_and_nothing_is_ever_deleted() {
    let space = Space::new();
    space.write("app.yaml", config_map("a", "{k: v}") + &config_map("b", "{k: v}"));
    let first = space.deployer("ensure-yaml -f app.yaml").ok();
    let namespace = space.namespace();
    assert_eq!(
        first.stdout,
        format!("created    ConfigMap/{namespace}/a\ncreated    ConfigMap/{namespace}/b\n2 created\n")
    );
    assert_eq!(space.get("ConfigMap", "a")["metadata"]["managedFields"][0]["manager"], "deployer");
    space.assert_no_writes(|| space.deployer("ensure-yaml -f app.yaml").ok().prints("2 unchanged"));

    space.write("app.yaml", config_map("a", "{k: w}"));
    space.deployer("ensure-yaml -f app.yaml --field-manager ours").ok().prints("1 configured");
    assert_eq!(space.config_maps(), ["a", "b"]);
}

#[test]
fn namespaces_definitions_and_their_objects_go_in_one_run_in_any_order() {
    let space = Space::new();
    let inner = format!("{}-inner", space.namespace());
    let namespace = format!("---\n{{apiVersion: v1, kind: Namespace, metadata: {{name: {inner}}}}}\n");
    space.write("all.yaml", space.widget("v1", "w", "{size: 1}") + &space.widget_definition(&["v1"]) + &namespace);
    let run = || space.deployer(format!("ensure-yaml -f all.yaml -n {inner}")).ok();
    run().prints("3 created");
    assert_eq!(space.in_namespace(&inner).get(&space.widgets(), "w")["spec"]["size"], 1);
    space.assert_no_writes(run);
}

#[test]
fn a_missing_namespace_is_created_only_on_request() {
    let space = Space::new();
    let command = format!("ensure-yaml -f app.yaml -n {}-new", space.namespace());
    space.write("app.yaml", config_map("a", "{}"));
    space.assert_no_writes(|| space.deployer(&command).fails_with("--create-namespace"));
    space.deployer(&command).arg("--create-namespace").ok().prints("2 created");
    space.assert_no_writes(|| space.deployer(&command).arg("--create-namespace").ok());
}

#[test]
fn files_folders_and_standard_input_add_up() {
    let space = Space::new();
    space.write("dir/a.yaml", config_map("a", "{}"));
    space.write("dir/deep/b.yml", config_map("b", "{}"));
    space.write("dir/empty.yaml", "");
    space.write("dir/README.md", "not: [yaml");
    let json = |name: &str| format!(r#"{{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {{"name": "{name}"}}}}"#);
    space.write("two.json", json("c") + &json("d"));
    let list = format!("{{apiVersion: v1, kind: List, items: [{}, {}]}}", json("e"), json("c"));
    space.deployer("ensure-yaml -f dir -f two.json -f -").stdin(list).ok().prints("5 created");
    assert_eq!(space.config_maps(), ["a", "b", "c", "d", "e"]);
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let space = Space::new();
    let (first, second) = (config_map("a", "\n  text: |\n    é\n    ---\n    end"), config_map("b", "{k: v}"));
    let clean = format!("{first}{second}");
    space.write("app.yaml", &clean);
    space.deployer("ensure-yaml -f app.yaml").ok();
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        clean.replace('\n', "\r\n"),
        format!("\u{feff}{first}\u{feff}{second}"),
        format!("# note\n--- # note\n\n{first}---  \n# nothing\n{second}---"),
        format!("{first}...\n{}", second.trim_start_matches("---\n").trim_end()),
    ];
    for variant in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        space.write("app.yaml", variant);
        space.deployer("ensure-yaml -f app.yaml --check").ok().prints("2 unchanged");
    }
}

#[test]
fn a_dead_aggregated_api_is_not_asked() {
    let space = Space::private();
    space.apply(
        "{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.dead.example.com},
          spec: {group: dead.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1,
                 insecureSkipTLSVerify: true, service: {name: absent, namespace: default}}}",
    );
    space.write("app.yaml", config_map("a", "{}"));
    space.deployer("ensure-yaml -f app.yaml -v").ok().lacks("dead.example.com");

    // Its objects may well exist, so their removal has not succeeded.
    space.write("dead.yaml", "{apiVersion: dead.example.com/v1, kind: Thing, metadata: {name: a}}");
    eventually("the API is listed", || !space.deployer("remove -f dead.yaml").run().status.success());
    space.deployer("remove -f dead.yaml").fails_with("is registered, but not available");
}

#[test]
fn removing_files_keeps_data_and_what_a_release_owns() {
    let space = Space::new();
    space.write("owned.yaml", config_map("owned", "{}"));
    space.write("app.yaml", config_map("a", "{}") + &space.widget_definition(&["v1"]));
    space.deployer("ensure-yaml -f owned.yaml --name owner").ok();
    space.deployer("ensure-yaml -f app.yaml").ok();
    let remove = || space.deployer("remove -f app.yaml -f owned.yaml --wait");
    space.assert_no_writes(|| remove().arg("--dry-run").ok().prints("1 deleted, 2 kept"));
    remove().ok().prints("1 deleted, 2 kept").prints("belongs to the release");
    remove().arg("--delete-data").ok().prints("1 deleted, 1 kept");
    assert_eq!(space.config_maps(), ["owned"]);
    space.deployer("remove -f app.yaml").ok().prints("nothing to do");
}
