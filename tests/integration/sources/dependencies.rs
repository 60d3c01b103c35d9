//! Dependencies that a chart's folder does not hold.

use std::fs;

use super::registries::push;
use super::servers::{LOGIN, PASSWORD, Registry, Web};
use super::{package, publish, write_chart};
use crate::support::{Scratch, Space};

fn write_app(scratch: &Scratch, dependencies: &str) {
    write_chart(scratch, "app", "app", "0.1.0", &format!("dependencies: [{dependencies}]"));
}

#[test]
fn dependencies_come_from_folders_repositories_and_registries_as_with_helm() {
    let (scratch, registry) = (Scratch::new(), Registry::open());
    push(&scratch, &registry, "3.1.0", "--plain-http");
    package(&scratch, "www", "db", "1.0.0");
    package(&scratch, "www", "db", "2.0.0");
    scratch.helm("repo index www").ok();
    let web = Web::start(&scratch, "");
    write_chart(&scratch, "common", "common", "0.3.0", "");
    let (url, host) = (&web.url, &registry.host);
    write_app(
        &scratch,
        &format!(
            "{{name: common, version: 0.x, repository: 'file://../common'}},
             {{name: db, version: ^1, repository: '{url}', alias: old}}, {{name: db, version: ^2, repository: '{url}'}},
             {{name: web, version: ^3, repository: 'oci://{host}/charts'}}"
        ),
    );
    let ours = scratch.deployer("template x app --plain-http").ok().prints("<old-1.0.0>").prints("<web-3.1.0>");
    assert_eq!(fs::read_dir(scratch.path("app")).unwrap().count(), 2, "nothing is written into the folder");

    scratch.helm("dependency update app --plain-http").ok();
    assert_eq!(ours.documents(), scratch.helm("template x app").ok().documents());
}

#[test]
fn the_lock_file_decides_and_makes_the_network_needless() {
    let scratch = Scratch::new();
    publish(&scratch, &["1.0.0"]);
    let web = Web::start(&scratch, "");
    write_app(&scratch, &format!("{{name: web, version: ^1, repository: '{}'}}", web.url));
    scratch.helm("dependency update app").ok();
    fs::remove_dir_all(scratch.path("app/charts")).unwrap();
    publish(&scratch, &["1.1.0"]);

    scratch.deployer("template x app").ok().prints("<web-1.0.0>");
    let lock = scratch.read("app/Chart.lock");
    fs::remove_file(scratch.path("app/Chart.lock")).unwrap();
    scratch.deployer("template x app").ok().prints("<web-1.1.0>");

    drop(web);
    scratch.write("app/Chart.lock", lock);
    scratch.deployer("template x app").ok().prints("<web-1.0.0>");
}

#[test]
fn a_dependency_gets_helms_credentials_and_not_those_of_the_command() {
    let scratch = Scratch::new();
    publish(&scratch, &["1.0.0"]);
    let web = Web::start(&scratch, Web::PRIVATE);
    write_app(&scratch, &format!("{{name: web, version: ^1, repository: '{}'}}", web.url));
    scratch.deployer(format!("template x app {LOGIN}")).stdin(PASSWORD).fails_with("app: dependency web: ");
    assert_eq!(web.requests(1), ["/index.yaml 401 -"]);

    scratch.helm(format!("repo add stable {} {LOGIN}", web.url)).stdin(PASSWORD).ok();
    scratch.deployer("template x app").ok().prints("<web-1.0.0>");
    write_app(&scratch, "{name: web, version: ^1, repository: '@stable'}");
    scratch.deployer("template x app").ok().prints("<web-1.0.0>");
    write_app(&scratch, "{name: web, version: ^1, repository: 'alias:other'}");
    scratch.deployer("template x app").fails_with("Helm knows no repository named other");
}

#[test]
fn folders_are_followed_to_any_depth_but_not_in_a_circle() {
    let scratch = Scratch::new();
    let needs = |name: &str| format!("dependencies: [{{name: {name}, version: 0.x, repository: 'file://../{name}'}}]");
    write_chart(&scratch, "app", "app", "0.1.0", &needs("middle"));
    write_chart(&scratch, "middle", "middle", "0.1.0", &needs("base"));
    write_chart(&scratch, "base", "base", "0.1.0", "");
    scratch.deployer("template x app").ok().prints("<base-0.1.0>");

    write_chart(&scratch, "base", "base", "1.0.0", "");
    scratch.deployer("template x app").fails_with("the chart is base 1.0.0, but version 0.x was requested");
    write_chart(&scratch, "base", "base", "0.1.0", &needs("app"));
    scratch.deployer("template x app").fails_with("the chart depends on itself");
}

#[test]
fn a_password_in_a_repository_stays_out_of_the_record() {
    let space = Space::new();
    write_app(&space, "{name: db, version: 1.0.0, repository: 'http://robot:hunter2@127.0.0.1:1/charts'}");
    write_chart(&space, "app/charts/db", "db", "1.0.0", "");
    space.deployer("ensure-chart app app").ok();
    space.helm("get metadata app -o json").ok().prints("http://127.0.0.1:1/charts").lacks("hunter2");
    space
        .deployer("template app robot:hunter2@127.0.0.1:1/db.tgz")
        .fails_with("does not start with https://")
        .lacks("hunter2");
}
