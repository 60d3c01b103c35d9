//! A slip in the input must not pass for the wish to delete objects.

use crate::support::Space;
use crate::support::fixtures::config_map;

const RUN_TOGETHER: &str = "two objects have run together";

fn without_separator(object: &str) -> String {
    object.replace("---\n", "")
}

#[test]
fn two_objects_with_no_separator_are_refused_from_every_source() {
    let space = Space::new();
    space.write("component/component.yaml", "{apiVersion: deployer/v1, kind: Component, name: pair, version: 1.0.0}");
    space.chart("chart", "1.0.0", &[]);
    for (name, file, command) in [
        ("plain", "app.yaml", "ensure-yaml -f app.yaml --name plain"),
        ("chart", "chart/templates/all.yaml", "ensure-chart chart ./chart"),
        ("patched", "chart/templates/all.yaml", "ensure-chart patched ./chart --label a=b"),
        ("component", "component/templates/all.yaml", "ensure-component component ./component"),
    ] {
        let (first, second) = (config_map(&format!("{name}-1"), "{a: b}"), config_map(&format!("{name}-2"), "{}"));
        space.write(file, format!("{first}{second}"));
        space.deployer(command).ok();
        space.write(file, first + &without_separator(&second));
        space.assert_no_writes(|| {
            for flags in ["", "--diff", "--render"] {
                let file_name = file.rsplit('/').next().unwrap();
                space.deployer(command).args(flags).fails_with(RUN_TOGETHER).says(file_name);
            }
        });
    }
}

#[test]
fn hooks_with_no_separator_are_refused_and_template_prints_them_as_helm_does() {
    let space = Space::new();
    let hook = |name: &str| config_map(&format!("{name}, annotations: {{helm.sh/hook: post-install}}"), "{}");
    space.chart("chart", "1.0.0", &[&config_map("app", "{}"), &hook("first"), &without_separator(&hook("second"))]);
    space.assert_no_writes(|| space.deployer("ensure-chart app ./chart").fails_with(RUN_TOGETHER));
    assert_eq!(space.deployer("template app ./chart").ok().stdout, space.helm("template app ./chart").ok().stdout);
}

#[test]
fn other_keys_may_repeat_and_a_release_that_helm_made_with_the_slip_can_be_mended() {
    let space = Space::new();
    let repeating = "---\nkind: ConfigMap\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: first
  labels:\n    app: old\n    app: new\n";
    space.chart("chart", "1.0.0", &[repeating, &without_separator(&config_map("second", "{}"))]);
    space.helm3("install app ./chart").ok();
    space.deployer("status app").ok();

    space.chart("chart", "1.0.0", &[repeating, &config_map("second", "{}")]);
    space.deployer("ensure-chart app ./chart").ok();
    assert_eq!(space.config_maps(), ["first", "second"]);
    assert_eq!(space.get("ConfigMap", "first")["metadata"]["labels"]["app"], "new");
}

#[test]
fn a_dangling_link_and_a_list_with_a_misspelt_key_are_refused() {
    let space = Space::new();
    let list = |key: &str| {
        let item = "{apiVersion: v1, kind: ConfigMap, metadata: {name: listed}}";
        space.write("site/list.yaml", format!("apiVersion: v1\nkind: List\n{key}: [{item}]\n"));
    };
    list("items");
    space.write("site/own.yaml", config_map("own", "{}"));
    space.write("shared/app.yaml", config_map("shared", "{}"));
    std::os::unix::fs::symlink("../shared", space.path("site/base")).unwrap();
    let ensure = || space.deployer("ensure-yaml -f site --name app");
    ensure().ok();

    list("item");
    space.assert_no_writes(|| ensure().fails_with("list.yaml:3: a List has no key `item`"));
    list("items");
    std::fs::rename(space.path("shared"), space.path("moved")).unwrap();
    space.assert_no_writes(|| ensure().fails_with("site/base: cannot follow the link"));
    assert_eq!(space.config_maps(), ["listed", "own", "shared"]);
}
