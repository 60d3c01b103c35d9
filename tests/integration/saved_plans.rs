//! `--plan-out`, `plan show` and `--plan`.

use serde_json::json;

use crate::support::fixtures::{config_map, deployment, job};
use crate::support::{Outcome, Space, repo};

const DIFFERS: &str = "differ from the plan";

/// Saves the plan of `command` as `plan.json`.
#[track_caller]
fn plan(space: &Space, command: &str) -> Outcome {
    space.assert_no_writes(|| space.deployer(format!("{command} --plan-out plan.json")).ok())
}

#[track_caller]
fn follow(space: &Space, command: &str) -> Outcome {
    space.deployer(format!("{command} --plan plan.json")).ok()
}

#[track_caller]
fn refuse(space: &Space, command: &str, cause: &str) {
    space.assert_no_writes(|| space.deployer(format!("{command} --plan plan.json")).fails_with(cause));
}

fn secret(value: &str) -> String {
    format!("---\napiVersion: v1\nkind: Secret\nmetadata: {{name: db}}\nstringData:\n  word: {value}\n")
}

fn write_stack(space: &Space, steps: &str) {
    space.write("stack.yaml", format!("apiVersion: deployer/v1\nkind: Stack\nname: platform\nsteps:\n{steps}"));
}

#[test]
fn a_run_does_what_its_plan_shows_or_nothing() {
    let space = Space::new();
    let command = "ensure-yaml -f app.yaml --name app";
    let write = |spec: &str, more: &str| {
        space.write("app.yaml", deployment("web", "", spec) + &config_map("same", "{k: v}") + more);
    };
    write("replicas: 1", &config_map("old", "{}"));
    space.deployer(command).ok();
    let new = config_map("new", "{body: hidden}");
    write("replicas: 2", &new);
    plan(&space, command).prints("Deleted:\n  ConfigMap/").prints("1 unchanged").lacks("/same").lacks("hidden");
    space.deployer("plan show plan.json --all").ok().prints("/same").prints("+  body: hidden");
    space.deployer("plan show plan.json -o markdown").ok().prints("```diff").prints("+  replicas: 2");

    for (spec, more, cause) in [
        ("replicas: 3", new.clone(), "spec.replicas: 1 → 3"),
        ("replicas: 1", new.clone(), "would not change as the plan says"),
        ("replicas: 2", config_map("new", "{body: other}"), "data.body"),
        ("replicas: 2", String::new(), "not in the input"),
        ("replicas: 2", new.clone() + &config_map("old", "{}"), "the plan deletes it"),
        ("replicas: 2", new.clone() + &config_map("extra", "{}"), "is not in the plan"),
    ] {
        write(spec, &more);
        refuse(&space, command, cause);
    }
    write("replicas: 2", &new);
    refuse(&space, "remove app", DIFFERS);
    space.patch("ConfigMap", "same", json!({"data": {"k": "edited"}}));
    refuse(&space, command, "data.k");
    space.patch("ConfigMap", "same", json!({"data": {"k": "v", "theirs": "x"}}));
    space.patch("Deployment", "web", json!({"metadata": {"labels": {"theirs": "x"}}}));
    follow(&space, command);
    assert_eq!(space.get("Deployment", "web")["spec"]["replicas"], 2);
    space.assert_no_writes(|| follow(&space, command));

    plan(&space, "remove app").prints("removed");
    follow(&space, "remove app");
    assert!(space.config_maps().is_empty());
}

#[test]
fn a_plan_is_for_one_cluster_and_a_file_that_is_none_is_refused() {
    let space = Space::new().editor();
    space.write("app.yaml", config_map("a", "{}"));
    let command = "ensure-yaml -f app.yaml";
    plan(&space, command);
    let saved = space.read("plan.json");
    let uid = space.get("Namespace", space.namespace())["metadata"]["uid"].take();
    for (text, cause) in [
        (saved.replace(uid.as_str().unwrap(), "other"), "another cluster"),
        (saved.replace("\"format\": 1", "\"format\": 2"), "format 2"),
        ("[]".into(), "plan.json: this is not a plan"),
    ] {
        space.write("plan.json", text);
        refuse(&space, command, cause);
    }
    space.write("plan.json", saved);
    follow(&space, command).prints("1 created");
}

/// A chart with a secret, its digest, draws, the time and the revision in its objects.
fn write_lively_chart(space: &Space, version: &str, hook_spec: &str) {
    let env = "env: [{name: ROLL, value: 'r-{{ randAlphaNum 5 }}'}, {name: AT, value: '{{ now }}'},
        {name: SUM, value: 's{{ .Values.word | sha256sum | trunc 12 }}'}, {name: LEVEL, value: '{{ .Values.level }}'}]";
    let drawn = config_map("'drawn-{{ randAlpha 6 | lower }}'", "{revision: '{{ .Release.Revision }}'}");
    let hook = job("'migrate-{{ .Release.Revision }}'", "helm.sh/hook: 'pre-install,pre-upgrade'", hook_spec);
    space.chart("app", version, &[&secret("{{ .Values.word }}"), &deployment("web", env, ""), &drawn, &hook]);
}

#[test]
fn a_plan_sums_up_hides_secrets_and_is_finished_after_a_kill() {
    let space = Space::new();
    write_lively_chart(&space, "1.10.0", "backoffLimit: 1");
    space.deployer("ensure-chart app app --set word=otter,level=1,gone=x").ok();
    write_lively_chart(&space, "1.9.0", "backoffLimit: 2");
    let command = "ensure-chart app app --set word=heron,level=2";
    let shown = plan(&space, command).prints("app 1.10.0 → 1.9.0 (DOWNGRADE)").prints("level: 1 → 2");
    let shown = shown.prints("gone: \"x\" → (dropped)").prints("web, because of spec.containers[name=app].env");
    shown.prints("migrate-(varies) (pre-upgrade hook)").prints("+  backoffLimit: 2");
    let saved = space.read("plan.json");
    let digest = |word: &str| hex::encode(aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, word.as_bytes()));
    for hidden in ["otter", "heron", "b3R0ZXI", "aGVyb24", &digest("otter")[..12], &digest("heron")[..12]] {
        assert!(!saved.contains(hidden), "{hidden} is in {saved}");
    }

    refuse(&space, &format!("{command} --no-hooks"), "would not run");
    refuse(&space, "ensure-chart app app --set word=heron,level=3", "LEVEL");
    for writes in [4, 9] {
        assert!(space.proxy().kill_after_write(writes, space.deployer(format!("{command} --plan plan.json"))));
        space.expire_locks();
    }
    follow(&space, command);
    assert_eq!(space.config_maps().len(), 1);
    space.assert_no_writes(|| follow(&space, command));
}

#[test]
fn an_immutable_field_is_named_and_recreating_or_reinstalling_follows_a_plan() {
    let space = Space::new();
    let command = "ensure-yaml -f app.yaml --name app";
    let write = |label: &str| space.write("app.yaml", deployment("web", "", "").replace("app: web", label));
    write("app: old");
    space.deployer(command).ok();
    write("app: new");
    let refused = space.deployer(format!("{command} --diff")).fails_with("spec.selector.matchLabels.app is immutable");
    refused.says("+      app: new");
    let recreate = format!("{command} --recreate");
    plan(&space, &recreate).prints("Recreated:").prints("changed: spec.selector.matchLabels.app");
    follow(&space, &recreate).prints("created again");

    let reinstall = format!("{command} --reinstall");
    plan(&space, &reinstall);
    write("app: newer");
    refuse(&space, &reinstall, DIFFERS);
    write("app: new");
    follow(&space, &reinstall).prints("installed as revision 1");
}

#[test]
fn a_stack_shows_what_uses_outputs_and_refuses_as_a_whole() {
    let space = Space::new();
    let command = "ensure-stack -f stack.yaml --prune";
    space.write("crd.yaml", space.widget_definition(&["v1"]) + &secret("Sw0rdfish"));
    space.write("widget.yaml", space.widget("v1", "w", "{word: Sw0rdfish}"));
    let write = |port: u16, tag: &str, more: &str| {
        let steps = format!(
            "- name: user\n  yaml: {{apiVersion: v1, kind: ConfigMap, metadata: {{name: user}},
    data: {{tag: {tag}, url: 'http://${{{{ steps.db.outputs.ip }}}}:${{{{ steps.db.outputs.port }}}}'}} }}
- name: db\n  outputs: {{ip: 'Service/db:.spec.clusterIP', port: 'Service/db:.spec.ports[0].port'}}
  yaml: [crd.yaml, {{apiVersion: v1, kind: Service, metadata: {{name: db}}, spec: {{ports: [{{port: {port}}}]}} }}]\n{more}"
        );
        write_stack(&space, &steps);
    };
    let more = "- {name: widget, needs: db, yaml: widget.yaml}\n- {name: mark, run: [touch, ran]}\n";
    write(80, "one", more);
    plan(&space, &format!("{command} --all")).prints("http://known-after-apply:80").prints("[mark] touch ran");
    assert!(!space.read("plan.json").contains("Sw0rdfish"));
    write(80, "two", more);
    refuse(&space, command, "data.tag");
    write(80, "one", &more.replace("ran", "other"));
    refuse(&space, command, "this command");
    write(80, "one", "");
    refuse(&space, command, "would not run");
    assert!(!space.path("ran").exists());
    write(80, "one", more);
    follow(&space, command);
    assert!(space.exists(&space.widgets(), "w") && space.path("ran").exists());

    write(81, "two", "");
    let ip = space.get("Service", "db")["spec"]["clusterIP"].take();
    let url = format!("http://{}:81", ip.as_str().unwrap());
    let shown = plan(&space, command).prints("+  tag: two").prints(&url).prints("Deleted:\n  [widget] Widget/");
    assert!(shown.stdout.find("configured [user]").unwrap() < shown.stdout.find("configured [db]").unwrap());
    refuse(&space, "ensure-stack -f stack.yaml", "does not prune");
    follow(&space, command).lacks("unchanged  [");
    assert_eq!(space.get("ConfigMap", "user")["data"]["url"], url);
    space.assert_no_writes(|| follow(&space, command));
}

#[test]
fn the_example_stack_is_installed_from_its_plan() {
    let space = Space::private();
    let command = format!("ensure-stack -f {}", repo("examples/stack/stack.yaml").display());
    plan(&space, &command).lacks("Not planned");
    follow(&space, &command).prints("6 of 6 steps changed");
}

#[test]
fn a_move_between_steps_is_in_the_summary_and_is_finished_after_a_kill() {
    let space = Space::new();
    let command = "ensure-stack -f stack.yaml";
    write_stack(&space, "- {name: a, yaml: a.yaml}\n- {name: b, yaml: b.yaml}\n");
    let [a, b, moving] = ["a", "b", "moving"].map(|name| config_map(name, "{k: v}"));
    space.write("a.yaml", a.clone() + &moving + &config_map("old", "{}"));
    space.write("b.yaml", &b);
    space.deployer(command).ok();
    let uid = space.get("ConfigMap", "moving")["metadata"]["uid"].take();
    space.write("a.yaml", a);
    space.write("b.yaml", b + &moving);
    plan(&space, command).prints("Moved:\n  [a] ConfigMap/").prints("Deleted:\n  [a] ConfigMap/");
    assert!(space.proxy().kill_after_write(8, space.deployer(format!("{command} --plan plan.json"))));
    space.expire_locks();
    follow(&space, command);
    assert_eq!(space.get("ConfigMap", "moving")["metadata"]["uid"], uid);
    assert!(!space.exists("ConfigMap", "old"));
}
