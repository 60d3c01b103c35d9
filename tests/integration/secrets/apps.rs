//! Encrypted files that are given to a chart, a component or plain YAML, outside any stack.

use deployer::{ChartApp, Patch, TemplateOptions, Values, Yaml};

use super::*;
use crate::sources::provenance::Gpg;
use crate::support::fixtures::config_map;
use crate::support::{Space, block_on, program};

#[test]
fn every_file_of_a_chart_is_decrypted_and_no_later_command_shows_it() {
    let space = Space::new();
    write_chart(&space);
    let key_file = install_key(&space);
    encrypt(&space, "values.yaml", "note: hush-first\npolicy: IfNotPresent");
    encrypt(&space, "whole.txt", "hush-whole");
    encrypt(&space, "context.json", r#"{"word": "hush-context"}"#);
    space.write("template.yaml", "made: {{ .word }}");
    encrypt(&space, "patch.yaml", "annotations: {a: hush-patch}");
    let files =
        "-f values.yaml --set-file whole=whole.txt --values-template template.yaml --values-context context.json";
    let run = |command: &str| masked(space.deployer(command).ok()).lacks("HUSH");
    let ensure = |flags: &str| run(&format!("ensure-chart app ./chart {files} --patch patch.yaml {flags}"));

    ensure("--diff --all").prints("IfNotPresent");
    ensure("").says("Log in with ***.");
    let installed = space.get("ConfigMap", "app").to_string();
    for value in ["hush-first", "hush-whole", "hush-context", "hush-patch"] {
        assert!(installed.contains(value), "{value} is not in {installed}");
    }
    space.assert_no_writes(|| ensure(""));

    encrypt(&space, "values.yaml", "note: hush-second");
    ensure("--plan-out plan.json").prints("***");
    ensure("--plan plan.json -o json");
    assert_eq!(space.get("ConfigMap", "app")["data"]["note"], "hush-second");

    // The records say what is secret, so these need no key.
    std::fs::remove_file(key_file).unwrap();
    for command in ["status app --values --manifest", "status app --revision 1 --values --manifest -o json", "diff app"]
    {
        run(command).prints("***");
    }
    run("ensure-chart app ./chart --set note=open --diff").prints("open");
    run("rollback app --diff");
    run("rollback app");
    run("status app --values --manifest");
    space.deployer("status app --values --show-secrets").ok().prints("hush-first");
    assert_no_file_holds(&space.dir(), &[MARK]);
    assert_no_file_holds(&space.home(), &[MARK]);
}

#[test]
fn objects_and_settings_are_decrypted_from_files_and_from_standard_input() {
    let space = Space::new();
    install_key(&space);
    encrypt(&space, "objects/hidden.yaml", config_map("hidden", "{a: hush-object}"));
    encrypt(&space, "settings.yaml", "image: web\nenv: {WORD: hush-setting}");
    for (command, file) in [
        ("ensure-yaml", "objects/hidden.yaml"),
        ("ensure-yaml --name objects --adopt", "objects/hidden.yaml"),
        ("ensure-component web service", "settings.yaml"),
    ] {
        masked(space.deployer(format!("{command} -f {file} --diff --all")).ok());
        masked(space.deployer(format!("{command} -f -")).stdin(space.read(file)).ok());
    }
    assert_eq!(space.get("ConfigMap", "hidden")["data"]["a"], "hush-object");
    assert!(space.get("Deployment", "web").to_string().contains("hush-setting"));
    space.assert_no_writes(|| masked(space.deployer("ensure-yaml --name objects -f objects").ok()));
    for release in ["objects", "web"] {
        masked(space.deployer(format!("status {release} --values --manifest")).ok()).prints("***");
    }
    space.deployer("ensure-yaml -f objects --render").ok().prints("hush-object");
}

#[test]
fn a_missing_key_or_a_changed_file_is_an_error_before_any_write() {
    let space = Space::new();
    write_chart(&space);
    let files = [
        ("ensure-chart app ./chart --set note=a -f", "note: hush-values".to_owned()),
        ("ensure-chart app ./chart --set note=a --patch", "labels: {a: hush-patch}".to_owned()),
        ("ensure-component web service -f", "image: hush-image".to_owned()),
        ("ensure-yaml -f", config_map("hidden", "{a: hush-object}")),
    ];
    for (command, text) in files {
        encrypt(&space, "file.yaml", text);
        let run = || space.deployer(format!("{command} file.yaml"));
        space.assert_no_writes(|| run().fails_with("file.yaml: the file is encrypted with SOPS, and there is no key"));
        space.write("file.yaml", space.read("file.yaml").replace("\nsops:", "\nadded_unencrypted: x\nsops:"));
        space.assert_no_writes(|| masked(run().env("SOPS_AGE_KEY", key()).fails_with("MAC does not match")));
    }
}

#[test]
fn a_value_that_is_encrypted_later_is_masked_with_no_new_revision() {
    let space = Space::new();
    install_key(&space);
    space.chart("app", "1.0.0", &[&config_map("app", "{note: {{ .Values.note }} }")]);
    let ensure = || space.deployer("ensure-chart app ./app -f values.yaml").ok();
    let status = || space.deployer("status app --values --manifest -o json").ok();
    space.write("values.yaml", "note: hush-later");
    ensure();
    status().prints("hush-later");

    encrypt(&space, "values.yaml", "note: hush-later");
    ensure();
    assert_eq!(masked(status()).json()["revision"], 1);
    space.assert_no_writes(ensure);
}

#[test]
fn the_users_sops_decrypts_a_file_for_a_pgp_key() {
    let gpg = Gpg(Scratch::new());
    let scratch = &gpg.0;
    write_chart(scratch);
    gpg.run("--quick-generate-key team rsa2048 encrypt never").ok();
    let path = format!("{}:/usr/bin:/bin", program("sops").parent().unwrap().display());
    scratch.write("values.yaml", "note: hush-pgp");
    sops(scratch, &format!("encrypt --in-place --pgp {} values.yaml", gpg.fingerprint("team"))).env("PATH", &path).ok();
    assert_lacks(&scratch.read("values.yaml"), MARK, "the file");

    let template = |path: &str| scratch.deployer("template app ./chart -f values.yaml").env("PATH", path);
    template(&path).ok().prints("hush-pgp");
    template("/nowhere").fails_with("sops");
}

#[test]
fn an_error_does_not_quote_what_was_decrypted() {
    let scratch = Scratch::new();
    write_chart(&scratch);
    install_key(&scratch);
    scratch.write("chart/templates/check.yaml", "{{ fail (print \"bad note \" .Values.note) }}");
    encrypt(&scratch, "values.yaml", "note: hush-values");
    masked(scratch.deployer("template app ./chart -f values.yaml").fails_with("bad note ***"));
    encrypt(&scratch, "patch.yaml", "labels: {a: hush-not a label}");
    masked(scratch.deployer("template app ./chart --patch patch.yaml").fails_with("patch.yaml:2"));
}

#[test]
fn an_error_in_a_plain_values_file_does_not_quote_a_secret_of_an_earlier_one() {
    let space = Space::new();
    write_chart(&space);
    install_key(&space);
    encrypt(&space, "secret.yaml", "note: hush-values");
    space.write("broken.yaml", "copy: [hush-values, }");
    for command in ["template", "ensure-chart"] {
        let run = space.deployer(command).args("app ./chart -f secret.yaml -f broken.yaml");
        masked(run.fails_with("broken.yaml:1"));
    }
}

#[test]
fn what_only_looks_encrypted_passes_untouched() {
    let scratch = Scratch::new();
    write_chart(&scratch);
    scratch.write("values.yaml", "note: open\nsops: {enabled: true}");
    scratch.deployer("template app ./chart -f values.yaml").ok().prints(r#"\"sops\":{\"enabled\":true}"#);
    let operators = "apiVersion: isindir.github.com/v1alpha3\nkind: SopsSecret\nmetadata: {name: a}\nspec: {a: hush-a}";
    // The operator's objects have only their `spec` encrypted.
    scratch.write("object.yaml", operators);
    let recipient = recipient();
    sops(&scratch, &format!("encrypt --in-place --encrypted-regex ^spec$ --age {recipient} object.yaml")).ok();
    scratch.deployer("ensure-yaml -f object.yaml --render").ok().prints("ENC[").prints("mac:");
}

#[test]
fn a_program_can_give_the_key_and_embed_the_files() {
    let scratch = Scratch::new();
    write_chart(&scratch);
    encrypt(&scratch, "values.yaml", "note: hush-values");
    encrypt(&scratch, "patch.yaml", "annotations: {a: hush-patch}");
    encrypt(&scratch, "object.yaml", config_map("hidden", "{a: hush-object}"));

    let layer = Patch::from_file_with_age_key(scratch.path("patch.yaml"), key()).unwrap().remove(0);
    let values = Values::new().yaml(scratch.read("values.yaml"));
    let app = ChartApp::new("app", scratch.path("chart")).with_values(values).patch(layer).age_key(key());
    let objects = block_on(app.objects(TemplateOptions::new())).unwrap();
    assert_eq!(objects[0]["data"]["note"], "hush-values");
    assert_eq!(objects[0]["metadata"]["annotations"]["a"], "hush-patch");
    assert!(block_on(Yaml::new(scratch.read("object.yaml")).age_key(key()).render()).unwrap().contains("hush-object"));
}
