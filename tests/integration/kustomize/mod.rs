//! Kustomizations: the same objects as kustomize builds, as one more source.

mod installing;
mod refusals;
mod remote;

use std::fs;

use crate::support::{Scratch, program, repo};

fn config_map(name: &str) -> String {
    format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {{a: b}}}}")
}

/// Both tools must give the same objects, in the same order.
#[track_caller]
fn assert_same_objects(scratch: &Scratch, arguments: &str) {
    let ours = scratch.deployer("ensure-yaml --render -k").args(arguments).ok().documents();
    let theirs = scratch.command("kustomize", "build --enable-helm --helm-command").arg(program("helm"));
    assert_eq!(ours, theirs.args(arguments).ok().documents());
}

macro_rules! cases {
    ($($test:ident: $file:literal,)*) => {
        $(#[test]
        fn $test() {
            let scratch = Scratch::new();
            scratch.write_all(&fs::read_to_string(repo(concat!("testdata/kustomize/", $file, ".txt"))).unwrap());
            assert_same_objects(&scratch, ".");
        })*
    };
}

cases! {
    references_follow_an_overlay: "overlay",
    a_base_can_be_used_twice: "one-base-twice",
    generators_give_the_same_hashes: "generators",
    patches_work_in_every_spelling: "patches",
    replacements_and_variables_copy_values: "replacements",
    custom_kinds_can_be_configured: "configured",
    scalars_mean_what_they_do_to_kustomize: "scalars",
    charts_render_as_with_helm: "charts",
}

#[test]
fn files_saved_on_windows_give_the_same_objects() {
    let (clean, windows) = (Scratch::new(), Scratch::new());
    for (path, text) in [
        (
            "kustomization.yaml",
            "resources:\n- a.yaml\npatches:\n- path: p.json\n  target: {name: a}\nsecretGenerator:\n- {name: s, envs: [s.env]}\n",
        ),
        ("a.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  text: |\n    one\n    two\n"),
        ("p.json", "[{\"op\": \"add\", \"path\": \"/data/b\", \"value\": \"c\"}]\n"),
        ("s.env", "A=1\nB=2\n"),
    ] {
        clean.write(path, text);
        windows.write(path, format!("\u{feff}{}", text.replace('\n', "\r\n")));
    }
    let render = |scratch: &Scratch| scratch.deployer("ensure-yaml --render -k .").ok().stdout;
    assert_eq!(render(&windows), render(&clean));
}

#[test]
fn binary_files_are_kept_byte_for_byte() {
    let scratch = Scratch::new();
    scratch.write("blob", Vec::from_iter(0..=u8::MAX));
    scratch.write(
        "kustomization.yaml",
        "configMapGenerator: [{name: a, files: [blob]}]\nsecretGenerator: [{name: a, files: [blob]}]",
    );
    assert_same_objects(&scratch, ".");
}
