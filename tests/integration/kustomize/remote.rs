//! Files, charts and repositories on servers.

use super::*;
use crate::sources::git::GitServer;
use crate::sources::servers::Web;

fn base_named(name: &str) -> String {
    let overlay = "-- overlay/kustomization.yaml\nresources: [../base]\nnamePrefix: remote-";
    format!("{overlay}\n-- base/kustomization.yaml\nresources: [a.yaml]\n-- base/a.yaml\n{}", config_map(name))
}

#[test]
fn a_base_in_git_comes_through_the_cache() {
    let (server, scratch) = (GitServer::start(), Scratch::new());
    let first = server.commit(&base_named("first"));
    let render = |reference: &str, flags: &str| {
        scratch.write("kustomization.yaml", format!("resources: ['{}//overlay?ref={reference}']", server.url));
        scratch.deployer("ensure-yaml --render -k .").args(flags)
    };
    render("main", "--offline").fails_with("is not in the cache");
    let uncached = server.requests_during(|| drop(render("main", "").ok().prints("remote-first")));
    assert!(server.requests_during(|| drop(render("main", "").ok().prints("remote-first"))) < uncached);
    assert_same_objects(&scratch, ".");

    server.commit(&base_named("second"));
    assert_eq!(server.requests_during(|| drop(render("main", "--offline").ok().prints("remote-first"))), 0);
    render("main", "").ok().prints("remote-second");
    render(&first, "").ok().prints("remote-first");
    assert_eq!(server.requests_during(|| drop(render(&first, "").ok().prints("remote-first"))), 0);
    assert_same_objects(&scratch, &format!("{}/base", server.url));

    render("absent", "").fails_with("kustomization.yaml:1: git cannot get").says("absent");
    assert_eq!(server.requests_during(|| drop(render("--depth=2", "").fails_with("is not the name of a branch"))), 0);
    let with_password = server.url.replace("://", "://me:s3cret@") + "?ref=absent";
    scratch.deployer("ensure-yaml --render -k").arg(with_password).fails_with("git cannot get").lacks("s3cret");
}

#[test]
fn a_remote_kustomization_stays_in_its_repository() {
    let (server, scratch) = (GitServer::start(), Scratch::new());
    let local = scratch.write("local.yaml", config_map("local"));
    std::os::unix::fs::symlink(&local, server.files.path("link.yaml")).unwrap();
    for (keys, expected) in [
        ("resources: [link.yaml]".to_owned(), "leads out of the repository"),
        (format!("resources: ['{}']", local.display()), "leads out of the repository"),
        ("helmCharts: [{name: a}]\nhelmGlobals: {chartHome: ../..}".to_owned(), "leads out of the repository"),
        (format!("resources: ['file://{}']", server.files.dir().display()), "cannot name a repository on this machine"),
        ("secretGenerator: [{name: a, files: [.git/config]}]".to_owned(), "does not exist"),
        (format!("resources: ['{}']", server.url), "form a cycle"),
    ] {
        server.commit(&format!("-- kustomization.yaml\n{keys}"));
        let render = scratch.deployer("ensure-yaml --render --load-restrictor LoadRestrictionsNone -k");
        render.arg(&server.url).fails_with(expected);
    }
}

#[test]
fn files_and_charts_are_downloaded_and_then_there_offline() {
    let scratch = Scratch::new();
    scratch.write("www/a.yaml", config_map("downloaded"));
    scratch.write("chart/Chart.yaml", "{apiVersion: v2, name: web, version: 1.2.3}");
    scratch.write("chart/values.yaml", "name: default");
    scratch.write("chart/values-prod.yaml", "name: prod");
    scratch.write("chart/templates/a.yaml", config_map("'{{ .Values.name }}'"));
    scratch.helm("package chart -d www").ok();
    scratch.helm("repo index www").ok();
    let web = Web::start_tls(&scratch, "");
    let chart = format!(
        "{{name: web, repo: '{}', version: 1.2.3, valuesFile: charts/web-1.2.3/web/values-prod.yaml}}",
        web.url
    );
    scratch.write("app/kustomization.yaml", format!("resources: ['{}/a.yaml']\nhelmCharts: [{chart}]", web.url));
    let online = scratch.deployer("ensure-yaml --render -k app --ca-file ca.pem").ok();
    let online = online.prints("name: downloaded").prints("name: prod");
    drop(web);
    assert_eq!(scratch.deployer("ensure-yaml --render -k app --offline").ok().stdout, online.stdout);
    assert!(!scratch.path("app/charts").exists());
}
