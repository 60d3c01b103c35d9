//! Secret settings, patterns, and the report of all wrong settings.

use serde_json::json;

use super::write_component;
use crate::support::{Scratch, Space};

#[test]
fn all_wrong_and_missing_settings_are_reported_at_once() {
    let scratch = Scratch::new();
    let declared = "{zone: {type: string, pattern: 'eu-[0-9]'}, size: {type: integer}, owner: {type: string},
        colour: {type: string}, pin: {type: string, secret: true, pattern: '[0-9]{4}'}}";
    write_component(&scratch, declared, "{apiVersion: v1, kind: ConfigMap, metadata: {name: a} }");
    scratch.write("settings.yaml", "zone: eu-12\nsize: large\ncolor: red\npin: hunter2\n");
    let outcome = scratch.deployer("ensure-component app ./app -f settings.yaml --render").run();
    outcome
        .fails_with("5 settings are wrong or missing")
        .says("settings.yaml:1: the setting `zone` must match the pattern eu-[0-9]")
        .says("settings.yaml:2: the setting `size` must be an integer")
        .says("settings.yaml:3: unknown setting `color` (did you mean `colour`?)")
        .says("settings.yaml:4: the setting `pin` must match")
        .says("the setting `owner` is required")
        .lacks("hunter2");
    scratch.deployer("ensure-component app ./app --render --set zone=eu-1,size=1,owner=a,colour=b,pin=0123").ok();
    scratch.deployer("components ./app").ok().prints("string matching [0-9]{4}, secret, required");
}

#[test]
fn a_secret_setting_is_masked_although_neither_its_name_nor_a_secret_gives_it_away() {
    let space = Space::new();
    let declared = "{phrase: {type: string, secret: true}, door: {type: integer, secret: true, default: 1},
        room: {type: string, default: hall}, broken: {type: boolean, default: false}}";
    let template = "{% if settings.broken %}{{ fail('not ' ~ settings.phrase) }}{% endif %}
apiVersion: v1
kind: ConfigMap
metadata: {name: app}
data:
  greeting: say {{ settings.phrase }} twice
  loud: {{ settings.phrase | upper }}
  room: {{ settings.room }}";
    write_component(&space, declared, template);
    space.write("app/templates/NOTES.txt", "In the {{ settings.room }}, say {{ settings.phrase }}.\n");
    let run = |command: &str| {
        let outcome = space.deployer(command).run();
        ["Open-Sesame", "OPEN-SESAME", "Klaatu-Barada", "KLAATU-BARADA"].iter().fold(outcome, |it, text| it.lacks(text))
    };
    let first = "ensure-component app ./app --set phrase=Open-Sesame,door=42";
    run(&format!("{first} --diff --all")).ok().prints("say *** twice");
    run(&format!("{first},broken=true")).fails_with("not ***");
    run(&format!("{first},broken=true --render")).fails_with("not ***");
    run(first).ok().says("In the hall, say ***.");
    assert_eq!(space.get("ConfigMap", "app")["data"]["greeting"], "say Open-Sesame twice");

    let second = "ensure-component app ./app --set phrase=Klaatu-Barada,door=57,room=attic";
    run(&format!("{second} --plan-out plan.json")).ok().prints("attic");
    let plan = run("plan show plan.json -o json").ok().json();
    let values = plan["steps"][0]["release"]["values"].as_array().unwrap();
    let door = values.iter().find(|change| change["path"] == "door").unwrap();
    assert!(["before", "after"].iter().all(|side| door[side].as_str().unwrap().starts_with("***")), "{door}");
    run(&format!("{second} --plan plan.json")).ok();
    let shown = || run("status app --values -o json").ok().json()["values"].take();
    assert_eq!(shown(), json!({"phrase": "***", "door": "***", "room": "attic"}));
    run("rollback app 1 --diff").ok();

    space.helm("rollback app 1").ok();
    assert_eq!(
        space.deployer("status app --values -o json").ok().json()["values"],
        json!({"phrase": "***", "door": "***"})
    );
    space.deployer("status app --values").ok().lacks("Open-Sesame");
    run(&format!("{second} --diff")).ok();
}
