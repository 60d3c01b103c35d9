//! `history`, `status --revision` and `diff`.

use serde_json::json;

use crate::support::Space;
use crate::support::fixtures::{config_map, job};

/// Three revisions: an install, new values, and then a new chart with a patch and one more object.
fn with_three_revisions() -> Space {
    let space = Space::new();
    let secret = "---\napiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:\n  p: {{ .Values.db.login }}\n";
    let settings = config_map("a", "\n  tag: '{{ .Values.image.tag }}'\n  url: 'db://app:{{ .Values.db.login }}@db'");
    space.chart("app", "1.0.0", &[&settings, secret]);
    space.write("app/templates/NOTES.txt", "Log in with {{ .Values.db.login }}.");
    let ensure = |flags: &str| space.deployer(format!("ensure-chart app app {flags}")).ok();
    ensure("--set image.tag=one,db.login=Old-Word-1");
    ensure("--set image.tag=two,db.login=New-Word-2 --description abc123");
    space.chart("app", "1.1.0", &[&settings, secret, &config_map("b", "{}")]);
    ensure("--set image.tag=two,db.login=New-Word-2 --label team=shop");
    space
}

#[test]
fn the_history_says_what_each_revision_changed() {
    let space = with_three_revisions();
    space.deployer("rollback app 2 --description broken").ok();
    let history = space.deployer("history app -o json").ok().lacks("-Word-").json();
    assert!(history[0]["changes"].is_null());
    assert_eq!(history[1]["changes"]["values"], json!(["db.login", "image.tag"]));
    assert_eq!((&history[1]["changes"]["patches"], &history[1]["description"]), (&json!([]), &json!("abc123")));
    assert_eq!(history[2]["changes"]["formerChartVersion"], "1.0.0");
    let shown = space.deployer("history app").ok().prints("values db.login, image.tag");
    shown
        .prints("chart 1.0.0 → 1.1.0; patches labels")
        .prints("chart 1.1.0 → 1.0.0; patches labels")
        .prints("broken (Rollback to 2)");
    assert_eq!(space.helm("history app -o json").ok().json()[1]["description"], "abc123");
}

#[test]
fn a_description_makes_no_revision_and_stays_with_one_that_fails() {
    let space = Space::new();
    let ensure = |flags: &str| space.deployer(format!("ensure-yaml -f app.yaml {flags}"));
    space.write("app.yaml", config_map("a", "{}"));
    space.assert_no_writes(|| ensure("--description one").fails_with("only a release has revisions"));
    ensure("--name app --description one").ok();
    space.assert_no_writes(|| ensure("--name app --description two").ok());

    space.write("app.yaml", config_map("a", "{}") + &job("migrate", "sandbox.deployer/simulate: fail", ""));
    let report = ensure("--name app --description three --atomic -o json").run().exits_with(1).json();
    assert_eq!(report["failedRevision"], 2);
    let history =
        space.deployer("history app").ok().prints("objects Job/migrate").prints("three (Upgrade failed: Job/");
    history.prints("  Rollback to 1\n");
}

#[test]
fn an_earlier_revision_is_shown_as_it_is_recorded() {
    let space = with_three_revisions();
    let shown = space.deployer("status app --revision 1").ok().prints("superseded").prints("Log in with ***.");
    shown.lacks("-Word-").lacks("Drift");
    space.deployer("status app --revision 1 --values").ok().prints(r#""tag": "one""#);
    let first = space.deployer("status app --revision 1 --manifest -o json").ok().json();
    assert!(first["manifest"].as_str().unwrap().contains("p: Old-Word-1") && first["values"].is_null());
    space.deployer("status app --revision 9").fails_with("has no revision 9").says("its newest is 3");
}

#[test]
fn a_diff_of_two_revisions_hides_the_secrets_of_both() {
    let space = with_three_revisions();
    let diff = space.assert_no_writes(|| space.deployer("diff app 1 2").ok()).lacks("-Word-").lacks("T2xkLVdvcmQtMQ");
    let diff = diff.prints(r#"image.tag: "one" → "two""#).prints(r#"db.login: "***" → "***""#);
    diff.prints("-  tag: one\n").prints("+  tag: two\n").prints("+  p: '*** (after)'");
    space
        .deployer("diff app")
        .ok()
        .prints("From: revision 2")
        .prints("created    ConfigMap/")
        .prints("+    team: shop");
    space.deployer("diff app 2 2").ok().prints("no object differs");

    let back = space.deployer("diff app 3 1 -o json").ok().lacks("-Word-").json();
    assert_eq!((&back["from"]["revision"], &back["to"]["chartVersion"]), (&json!(3), &json!("1.0.0")));
    assert_eq!(back["objects"].as_array().unwrap().last().unwrap()["action"], "deleted");
    space.deployer("diff app 1 7").fails_with("has no revision 7");
}
