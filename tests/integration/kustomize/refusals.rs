//! What a build refuses, and how it says so.

use super::*;

fn refusal(files: &str, expected: &str) {
    let scratch = Scratch::new();
    scratch.write_all(&format!("-- app/a.yaml\n{}\n-- app/kustomization.yaml\n{files}", config_map("a")));
    scratch.deployer("ensure-yaml --render -k app").fails_with(expected).lacks("s3cret");
    assert!(scratch.command("kustomize", "build app").run().stdout.is_empty(), "kustomize builds {files}");
}

#[test]
fn a_mistake_is_named_with_its_file_and_line() {
    for (files, expected) in [
        ("resources: [a.yaml]\nnamePrefx: a", "app/kustomization.yaml:2: unknown key `namePrefx`"),
        ("resources: [a.yaml]\nimages:\n- {name: a, tag: b}", "yaml:3: unknown key `tag` in an item of `images`"),
        ("resources:\n- a.yaml\n- b.yaml", "app/kustomization.yaml:3: app/b.yaml does not exist"),
        ("resources: [a.yaml, ./a.yaml]", "ConfigMap/a: the kustomization has this object twice"),
        ("resources: [.]", "yaml:1: the kustomizations form a cycle"),
        ("kind: Kustomization", "the kustomization is empty"),
        ("components: [b]\n-- app/b/kustomization.yaml\nresources: []", "yaml:1: app/b is a Kustomization"),
        ("resources: [a.yaml]\nreplicas:\n- {name: a, count: 1}", "yaml:3: no object with replicas is named `a`"),
        ("secretGenerator:\n- name: a\n  literals: [s3cret]", "yaml:3: a literal must be KEY=VALUE"),
        ("secretGenerator:\n- {name: a, behavior: merge}", "yaml:2: Secret/a: there is no such object to merge"),
        ("resources: [a.yaml]\npatches:\n- {path: a.yaml, target: [{name: b}]}", "yaml:3: `target` must be a map"),
        (
            "resources: [a.yaml]\npatches:\n- patch: |\n    {apiVersion: v1, kind: ConfigMap,\n    metadata: {name: b}}",
            "yaml:4: ConfigMap/b: the patch is for an object that the kustomization does not have",
        ),
        (
            "resources: [a.yaml]\npatches:\n- target: {name: a}\n  patch: |\n    - {op: remove, path: /data/a}\n    - {op: remove, path: /data/a}",
            "yaml:6: ConfigMap/a: cannot remove `/data/a`",
        ),
        (
            "resources: [a.yaml]\nreplacements:\n- sourceValue: s3cret\n  targets:\n  - {select: {name: a}, fieldPaths: [data.b]}",
            "yaml:5: ConfigMap/a: the object has no `data.b`",
        ),
    ] {
        refusal(files, expected);
    }
}

#[test]
fn plugins_are_refused_by_name() {
    let plugin = |key: &str, function: &str| {
        let metadata = format!("{{name: a, annotations: {{config.kubernetes.io/function: '{function}'}}}}");
        format!("{key}: [p.yaml]\n-- app/p.yaml\n{{apiVersion: example.com/v1, kind: Mine, metadata: {metadata}}}")
    };
    refusal(&plugin("generators", "exec: {path: ./mine}"), "app/p.yaml:1: Mine (example.com/v1) is an exec plugin");
    refusal(&plugin("transformers", "container: {image: mine}"), "Mine (example.com/v1) is a container plugin");
}

#[test]
fn a_file_outside_the_folder_needs_the_restrictions_lifted() {
    let scratch = Scratch::new();
    let outside = scratch.write("outside.yaml", config_map("outside"));
    scratch.write("app/kustomization.yaml", "");
    std::os::unix::fs::symlink(&outside, scratch.path("app/link.yaml")).unwrap();
    for keys in [
        "resources: [../outside.yaml]".to_owned(),
        "resources: [link.yaml]".to_owned(),
        format!("secretGenerator: [{{name: a, files: ['{}']}}]", outside.display()),
    ] {
        scratch.write("app/kustomization.yaml", keys);
        let outcome = scratch.deployer("ensure-yaml --render -k app").fails_with("is not in or below");
        outcome.says("--load-restrictor LoadRestrictionsNone");
        assert_same_objects(&scratch, "app --load-restrictor LoadRestrictionsNone");
    }
}

#[test]
fn an_encrypted_secret_is_not_applied_as_it_is() {
    let scratch = Scratch::new();
    scratch.write("kustomization.yaml", "resources: [a.yaml]");
    scratch.write("a.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: a}, sops: {mac: 'ENC[…]'}}");
    scratch.deployer("ensure-yaml --render -k .").fails_with("a.yaml:1: Secret/a: this object is encrypted with SOPS");
}
