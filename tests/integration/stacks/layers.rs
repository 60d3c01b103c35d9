//! Patch layers that several steps share.

use super::*;
use crate::support::fixtures::deployment;

const MISSPELT: &str = "layers.yaml:1: images: no image is named `registry.example/ap`";

/// The chart `web` runs `registry.example/app`.
fn space_with_rule_for(name: &str) -> Space {
    let space = Space::new();
    space.chart("web", "1.0.0", &[&deployment("web", "", "")]);
    write_rule(&space, name, "");
    space
}

fn write_rule(space: &Space, name: &str, more: &str) {
    space.write("layers.yaml", format!("{{images: [{{name: registry.example/{name}, tag: pinned}}], {more}}}"));
}

fn image(space: &Space) -> Value {
    space.get("Deployment", "web")["spec"]["template"]["spec"]["containers"][0]["image"].clone()
}

#[test]
fn an_image_rule_of_the_stack_has_to_match_in_some_step() {
    let space = space_with_rule_for("app");
    let write = |more: &str| {
        let steps = format!("{}- {{name: web, chart: web}}\n", step("plain", more));
        write_stack(&space, format!("patches: layers.yaml\nsteps:\n{steps}"));
    };
    write("");
    ensure(&space, "").ok().lacks("warning");
    assert_eq!(image(&space), "registry.example/app:pinned");
    ensure(&space, "--only plain").ok();

    write_rule(&space, "ap", "");
    space.assert_no_writes(|| ["", "--dry-run"].map(|flags| ensure(&space, flags).fails_with(MISSPELT)));
    write("when: false");
    ensure(&space, "--dry-run").ok();
    write("");
    write_rule(&space, "ap", "optional: true");
    ensure(&space, "--dry-run").ok();

    space.write("layers.yaml", "# nothing\n");
    space.assert_no_writes(|| ensure(&space, "").fails_with("layers.yaml: the patch file has no layer in it"));
}

#[test]
fn an_image_rule_in_a_file_of_several_steps_has_to_match_in_one_of_them() {
    let space = space_with_rule_for("app");
    let web = "- {name: web, chart: web, patches: layers.yaml}\n".into();
    write_steps(&space, &[step("plain", "patches: layers.yaml"), web]);
    ensure(&space, "").ok();
    assert_eq!(image(&space), "registry.example/app:pinned");
    write_rule(&space, "ap", "");
    space.assert_no_writes(|| ensure(&space, "").fails_with(MISSPELT));
}
