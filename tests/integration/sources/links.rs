//! How far the links in a folder are followed.

use std::fs;
use std::path::Path;

use super::write_chart;
use crate::support::fixtures::config_map;
use crate::support::{Scratch, Space};

const PRIVATE: &str = "not for the cluster";

fn link(scratch: &Scratch, path: impl AsRef<Path>, target: impl AsRef<Path>) {
    let path = scratch.path(path);
    fs::remove_file(&path).ok();
    std::os::unix::fs::symlink(target, path).unwrap();
}

/// Writes a chart that puts its file `linked` into a ConfigMap.
fn write_reader(space: &Space, folder: &str) {
    space.chart(folder, "1.0.0", &[&config_map("read", "{text: {{ .Files.Get `linked` | quote }} }")]);
}

#[track_caller]
fn assert_refused(space: &Space, chart: &str, link: &str) {
    let run = || space.deployer(format!("ensure-chart app {chart}")).fails_with("the link leads to");
    space.assert_no_writes(run).says(&format!("{link}: ")).lacks(PRIVATE);
}

#[track_caller]
fn assert_reads(space: &Space, chart: &str, text: &str) {
    space.deployer(format!("ensure-chart app {chart}")).ok();
    assert_eq!(space.get("ConfigMap", "read")["data"]["text"], text);
}

#[test]
fn links_stay_in_the_work_tree_or_else_in_the_parent_folder() {
    let space = Space::new();
    let (chart, linked) = ("repo/charts/app", "repo/charts/app/linked");
    write_reader(&space, chart);
    let kubeconfig = space.write(space.home().join(".kube/config"), PRIVATE);
    space.write("repo/charts/near", "near");
    space.write("repo/far", "far");

    link(&space, linked, &kubeconfig);
    assert_refused(&space, chart, linked);
    link(&space, linked, "../near");
    assert_reads(&space, chart, "near");
    link(&space, linked, "../../far");
    assert_refused(&space, chart, linked);

    space.write("repo/.git/config", PRIVATE);
    assert_reads(&space, chart, "far");
    link(&space, "repo/detour", &kubeconfig);
    for target in ["../../detour", "../../.git/config", "../..", "../../../../home/.kube"] {
        link(&space, linked, target);
        assert_refused(&space, chart, linked);
    }
    space.write("repo/charts/app/.helmignore", "linked");
    assert_reads(&space, chart, "");
    link(&space, "repo/charts/app/.helmignore", &kubeconfig);
    assert_refused(&space, chart, "repo/charts/app/.helmignore");
}

#[test]
fn the_home_folder_is_never_the_boundary() {
    let space = Space::new();
    space.write("../home/.kube/config", PRIVATE);
    let refuses_all_but_its_own = |chart: &str, target: &str| {
        let linked = format!("{chart}/linked");
        write_reader(&space, chart);
        link(&space, &linked, target);
        assert_refused(&space, chart, &linked);
        space.write(format!("{chart}/own"), chart);
        link(&space, &linked, "own");
        assert_reads(&space, chart, chart);
    };
    refuses_all_but_its_own("../home/app", "../.kube/config");
    refuses_all_but_its_own("../above", "../home/.kube/config");
    space.write("../home/.git/HEAD", "");
    refuses_all_but_its_own("../home/charts/app", "../../.kube/config");
}

#[test]
fn a_dependency_in_a_folder_has_the_same_limits() {
    let space = Space::new();
    write_chart(
        &space,
        "app",
        "app",
        "1.0.0",
        "dependencies: [{name: db, version: 1.0.0, repository: 'file://../db/'}]",
    );
    write_chart(&space, "../home/db", "db", "1.0.0", "");
    link(&space, "db", "../home/db");
    assert_refused(&space, "app", "app/../db");

    fs::remove_file(space.path("db")).unwrap();
    write_chart(&space, "db", "db", "1.0.0", "");
    link(&space, "db/linked", space.write("../home/token", PRIVATE));
    assert_refused(&space, "app", "db/linked");
}

#[test]
fn no_link_brings_an_outside_file_into_a_component_or_a_bundle() {
    let space = Space::new();
    let private = space.write("../home/private/a.yaml", config_map("private", "{}"));
    write_reader(&space, "site/chart");
    space.write("site/own/component.yaml", "{apiVersion: deployer/v1, kind: Component, name: own, version: 1.0.0}");
    space.write("site/own/templates/a.yaml", config_map("own", "{}"));
    space.write("site/data/name", "");
    for (step, path, target) in [
        ("chart: chart", "site/chart/linked", private.as_path()),
        ("component: own", "site/own/templates/b.yaml", &private),
        ("run: [ls], files: data", "site/data/linked", &private),
        ("run: [ls], files: through/a.yaml", "site/through", private.parent().unwrap()),
        ("run: [./program]", "site/program", &private),
    ] {
        link(&space, path, target);
        space.write(
            "site/stack.yaml",
            format!("apiVersion: deployer/v1\nkind: Stack\nname: s\nsteps: [{{name: a, {step}}}]"),
        );
        space.deployer("bundle create -f site/stack.yaml --to out.tar").fails_with("the link leads to").says(path);
        assert!(!space.path("out.tar").exists());
    }
    space.assert_no_writes(|| space.deployer("ensure-component own site/own").fails_with("b.yaml: the link leads to"));
}
