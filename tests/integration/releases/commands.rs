//! `list`, `status`, `history`, `rollback` and `remove`.

use serde_json::json;

use crate::support::Space;
use crate::support::fixtures::config_map;

fn installed(revisions: u32, flags: &str) -> Space {
    let space = Space::new();
    let secret = "---\napiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:\n  p: {{ .Values.password }}\n";
    space.chart("app", "1.2.3", &[&config_map("a", "\n  k: '{{ .Values.k }}'"), secret]);
    space.write("app/templates/NOTES.txt", "Log in with {{ .Values.password }}.");
    for revision in 1..=revisions {
        space
            .deployer(format!("ensure-chart app app --set k={revision},password=hunter2 {flags}"))
            .ok()
            .lacks("hunter2");
    }
    space
}

#[test]
fn status_shows_drift_and_shows_secrets_only_on_request() {
    let space = installed(1, "");
    space.deployer("status app").ok().prints("app-1.2.3").prints("none").prints("Log in with ***.").lacks("hunter2");
    space.patch("ConfigMap", "a", json!({"data": {"k": "edited"}}));
    space.delete("Secret", "s");
    space.assert_no_writes(|| space.deployer("status app").ok().prints("/a is edited").prints("/s is missing"));
    space.deployer("status app -o json").ok().lacks("hunter2");
    let status = space.deployer("status app --values --manifest -o json").ok().json();
    assert_eq!((&status["chartVersion"], &status["values"]["k"]), (&json!("1.2.3"), &json!(1)));
    assert!(status["manifest"].as_str().unwrap().contains("p: hunter2"));
    space.deployer("status absent").fails_with("there is no release absent");
}

#[test]
fn list_and_history_show_revisions() {
    let space = installed(4, "--history-max 2");
    space.deployer("list").ok().prints("NAME").prints("deployed");
    space.deployer("list -A").ok().prints(space.namespace());
    assert_eq!(space.deployer("list -o json").ok().json()[0]["revision"], 4);
    let history = space.deployer("history app -o json").ok().json();
    let rows: Vec<_> = history.as_array().unwrap().iter().map(|it| json!([it["revision"], it["status"]])).collect();
    assert_eq!(rows, [json!([3, "superseded"]), json!([4, "deployed"])]);
}

#[test]
fn rollback_goes_to_the_previous_or_a_named_revision() {
    let space = installed(3, "");
    let value = || space.get("ConfigMap", "a")["data"]["k"].clone();
    space.deployer("rollback app").ok().prints("rolled back as revision 4");
    assert_eq!(value(), "2");
    space.deployer("rollback app 1").ok();
    assert_eq!(value(), "1");
    space.assert_no_writes(|| space.deployer("rollback app 9").fails_with("no revision 9"));
    space.deployer("ensure-chart app app --set k=3,password=hunter2").ok().prints("upgraded to revision 6");
}

#[test]
fn removing_what_is_absent_succeeds() {
    let space = installed(2, "");
    space.deployer("remove app --wait").ok().prints("removed: 2 deleted");
    assert!(space.names("Secret").is_empty() && space.config_maps().is_empty());
    space.assert_no_writes(|| space.deployer("remove app").ok().prints("is not installed"));
}
