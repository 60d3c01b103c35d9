//! Encrypted files and secret variables in a stack, and in its bundle.

use deployer::Context;
use deployer::stack::Stack;

use super::*;
use crate::support::fixtures::config_map;
use crate::support::{Space, block_on};

fn write_stack(scratch: &Scratch, rest: &str) {
    scratch.write("stack.yaml", format!("apiVersion: deployer/v1\nkind: Stack\nname: site\n{rest}"));
}

/// A stack in which every kind of file is encrypted.
fn write_encrypted_stack(scratch: &Scratch) {
    write_chart(scratch);
    encrypt(scratch, "vars.yaml", "word: hush-var");
    encrypt(scratch, "values.yaml", "note: hush-values");
    encrypt(scratch, "whole.txt", "hush-whole");
    encrypt(scratch, "patch.yaml", "annotations: {a: hush-patch}");
    encrypt(scratch, "objects/b.yaml", config_map("hidden", "{a: hush-object}"));
    scratch.write("objects/a.yaml", config_map("open", "{a: b}"));
    write_stack(
        scratch,
        "vars: {word: null}
environments: {default: {varFiles: vars.yaml}}
patches: patch.yaml
steps:
- {name: app, chart: chart, valuesFiles: values.yaml, setFile: {whole: whole.txt}, values: {word: '${{ vars.word }}'}}
- {name: objects, yaml: objects}",
    );
}

#[track_caller]
fn assert_installed(space: &Space) {
    let installed = format!("{}{}", space.get("ConfigMap", "app"), space.get("ConfigMap", "hidden"));
    for value in ["hush-var", "hush-values", "hush-whole", "hush-patch", "hush-object"] {
        assert!(installed.contains(value), "{value} is not in {installed}");
    }
    assert!(space.exists("ConfigMap", "open"));
}

#[test]
fn a_bundle_carries_the_encrypted_files_and_is_made_with_or_without_the_key() {
    let space = Space::new();
    write_encrypted_stack(&space);
    let create = |to: &str| space.deployer(format!("bundle create -f stack.yaml --to {to}"));
    create("keyless.tar").ok().says("there is no key for values.yaml");
    space.assert_no_writes(|| space.deployer("ensure-stack --bundle keyless.tar").fails_with("there is no key"));
    install_key(&space);
    masked(create("site.tar").ok()).lacks("warning");
    assert!(std::fs::read(space.path("keyless.tar")).unwrap() == std::fs::read(space.path("site.tar")).unwrap());

    masked(space.deployer("ensure-stack --bundle site.tar --plan-out plan.json").ok());
    assert!(space.read("plan.json").contains("***"));
    masked(space.deployer("ensure-stack --bundle site.tar").ok());
    assert_installed(&space);
    space.assert_no_writes(|| masked(space.deployer("ensure-stack -f stack.yaml").ok()));
    for folder in [space.dir(), space.home()] {
        assert_no_file_holds(&folder, &[MARK]);
    }
}

#[test]
fn a_bundle_of_format_2_installs() {
    let space = Space::new();
    install_key(&space);
    space.deployer("ensure-stack --bundle").arg(repo("testdata/formats/stack-bundle-2.tar")).ok();
    assert_installed(&space);
}

#[test]
fn without_the_key_the_images_that_it_hides_are_reported() {
    let scratch = Scratch::new();
    encrypt(&scratch, "env.yaml", "env: {A: hush-env}");
    encrypt(&scratch, "image.yaml", "image: registry.example/hidden:1");
    write_stack(
        &scratch,
        "steps:
- {name: open, component: service, settingsFiles: env.yaml, settings: {image: 'registry.example/open:1'}}
- {name: hidden, component: service, settingsFiles: image.yaml}",
    );
    let listed = scratch.deployer("images stack -f stack.yaml").ok().says("the images of `hidden` are left out");
    assert_eq!(listed.lacks("`open`").stdout, "registry.example/open:1\n");
}

#[test]
fn a_secret_variable_is_masked_wherever_it_comes_from_and_wherever_it_goes() {
    let space = Space::new();
    write_chart(&space);
    let stack = |secret_vars: &str, more: &str| {
        let values = "{note: '${{ vars.word }}', short: '${{ vars.pin }}', turned: '${{ vars.word | reverse }}'}";
        let steps = format!("steps:\n- {{name: app, chart: chart, values: {values}}}\n{more}");
        write_stack(&space, &format!("vars: {{word: hush-default, pin: 731}}\nsecretVars: {secret_vars}\n{steps}"));
    };
    stack("[word, pin]", "");
    space.write("plain.yaml", "word: hush-file");
    let run = |command: &str| masked(space.deployer(command).env("WORD", "hush-env").run()).lacks("-hsuh");
    for (flags, value) in [
        ("", "hush-default"),
        ("--var word=hush-flag", "hush-flag"),
        ("--var-file plain.yaml", "hush-file"),
        ("--var-file plain.yaml --var-env word=WORD", "hush-env"),
    ] {
        let shown = run(&format!("stack show -o json {flags}")).ok().json();
        assert_eq!(shown["steps"][0]["values"], serde_json::json!({"note": "***", "short": "***", "turned": "***"}));
        space.deployer(format!("stack show -o json --show-secrets {flags}")).env("WORD", "hush-env").ok().prints(value);
        run(&format!("ensure-stack -f stack.yaml --diff {flags}")).ok().lacks("HUSH").lacks(":731");
        run(&format!("ensure-stack -f stack.yaml {flags}")).ok();
        assert_eq!(space.get("ConfigMap", "app")["data"]["note"], value);
    }

    let failing = "- {name: shout, run: [sh, -c, 'echo got $A; exit 1'], env: {A: '${{ vars.word }}'}}
- {name: refused, component: service, settings: {image: web}, priorityClass: 'Bad ${{ vars.word }}'}";
    stack("[word]", failing);
    run("ensure-stack -f stack.yaml").fails_with("***");
    stack("[word]", failing.lines().next().unwrap());
    run("ensure-stack -f stack.yaml").fails_with("got ***");
    run("ensure-stack -f stack.yaml -o json").exits_with(1);
    assert_lacks(&space.get("ConfigMap", "deployer.stack.site").to_string(), MARK, "the status");

    run("stack show --var-env word=hush-by-mistake")
        .fails_with("the environment variable that was named for `word` is not set");
    space.deployer("stack show --var-env word=WORD").env("WORD", "").fails_with("is empty");
    stack("[wrod]", "");
    run("stack show").fails_with("stack.yaml:5: unknown variable `wrod`").says("did you mean `word`?");
    stack("[]", "");
    run("stack show --var-env word=WORD").ok();
}

#[test]
fn a_stack_that_is_allowed_no_keys_uses_those_that_it_is_given() {
    let scratch = Scratch::new();
    write_encrypted_stack(&scratch);
    let stack = Stack::from_file(scratch.path("stack.yaml")).unwrap().with_context(Context::new().allow_files());
    let error = block_on(stack.clone().render()).err().unwrap();
    assert!(error.hint().unwrap().contains("may not use the keys of this machine"), "{error}");

    let stack = stack.age_key(key());
    let rendered: String = block_on(stack.render()).unwrap().into_iter().map(|step| step.yaml).collect();
    assert!(rendered.contains("hush-values"));
}
