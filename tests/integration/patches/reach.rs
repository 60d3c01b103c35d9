//! A patch that has lost its effect must not quietly undo what it did.

use crate::support::Space;
use crate::support::fixtures::deployment;

#[test]
fn a_misspelt_image_name_and_an_empty_patch_file_are_refused() {
    let space = Space::new();
    space.write("app.yaml", deployment("plain", "", ""));
    space.chart("chart", "1.0.0", &[&deployment("charted", "", "")]);
    for source in ["ensure-yaml -f app.yaml --name plain", "ensure-chart charted ./chart"] {
        let ensure = |layers: &str, flags: &str| {
            space.write("layers.yaml", layers);
            space.deployer(format!("{source} --patch layers.yaml {flags}"))
        };
        ensure("images: [{name: registry.example/app, tag: pinned}]", "").ok();
        let misspelt = "images: [{registry: mirror.example}, {name: registry.example/ap, tag: pinned}]";
        space.assert_no_writes(|| {
            for flags in ["", "--diff"] {
                ensure(misspelt, flags).fails_with("layers.yaml:1: images: no image is named `registry.example/ap`");
                ensure("# nothing\n---\n", flags).fails_with("layers.yaml: the patch file has no layer in it");
            }
            ensure(&format!("optional: true\n{misspelt}"), "--dry-run").ok();
            ensure("{}", "--dry-run").ok();
        });
    }
}
