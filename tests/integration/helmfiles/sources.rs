//! Where a helmfile's charts and secrets come from, and what is done to the objects.

use serde_json::json;

use super::*;
use crate::secrets::{encrypt, install_key};
use crate::sources::servers::{PASSWORD, USER, Web};
use crate::support::fixtures::{config_map, deployment};

/// Publishes the chart `settings` in these versions, in `www/`.
fn publish(scratch: &Scratch, versions: &[&str]) {
    for version in versions {
        scratch.helm(format!("package -d www --version {version}")).arg(repo("testdata/helmfile/chart")).ok();
    }
    scratch.helm("repo index www").ok();
}

#[test]
fn a_repository_gives_the_version_that_either_lock_has() {
    let space = Space::new();
    publish(&space, &["1.0.0", "1.1.0"]);
    let web = Web::start(&space, Web::PRIVATE);
    let repositories = format!("repositories: [{{name: my-charts, url: '{}', username: {USER}}}]", web.url);
    write_helmfile(
        &space,
        format!("{repositories}\nreleases: [{{name: web, chart: my-charts/settings, version: ^1}}]"),
    );
    let logged_in = |command: Cmd| command.env("MY_CHARTS_PASSWORD", PASSWORD);
    let install = |version: &str| {
        logged_in(ensure(&space, "--refresh")).ok().lacks(PASSWORD);
        space.helm("list").ok().prints(&format!("settings-{version}"));
    };

    space.write("helmfile.lock", "dependencies: [{name: settings, version: 2.0.0}]");
    logged_in(ensure(&space, "")).fails_with("helmfile.lock has no version of settings that meets `^1`");
    space.write("helmfile.lock", "dependencies: [{name: settings, version: 1.0.0}]");
    install("1.0.0");

    std::fs::remove_file(space.path("helmfile.lock")).unwrap();
    logged_in(space.deployer("stack lock -f helmfile.yaml")).ok().prints("1.1.0");
    publish(&space, &["1.2.0"]);
    install("1.1.0");
    assert_eq!(steps(logged_in(show(&space, "--name other")))[0]["version"], "1.1.0");
}

#[test]
fn secrets_are_decrypted_and_masked() {
    let space = Space::new();
    install_key(&space);
    encrypt(&space, "prod.yaml", "word: hush-of-environment");
    encrypt(&space, "web.yaml", "own: hush-of-release");
    space.write("values.yaml.gotmpl", "own: lost\nshared: {{ .Values.word }}");
    let release = "{name: web, chart: ./chart, secrets: [web.yaml], values: [values.yaml.gotmpl]}";
    write_helmfile(&space, format!("environments: {{default: {{secrets: [prod.yaml]}}}}\n---\nreleases: [{release}]"));
    show(&space, "").ok().lacks("hush-");
    ensure(&space, "--diff --all").ok().prints("shared").lacks("hush-");
    ensure(&space, "").ok();
    assert_eq!(values_of(&space, "web"), json!({"own": "hush-of-release", "shared": "hush-of-environment"}));
}

#[test]
fn a_bundle_holds_the_helmfile_and_its_charts_but_no_secret() {
    let (origin, site) = (Scratch::new(), Space::new());
    publish(&origin, &["1.0.0"]);
    let web = Web::start(&origin, "");
    install_key(&origin);
    encrypt(&origin, "secrets.yaml", "word: hush-of-release");
    origin.write("values.yaml.gotmpl", "site: {{ .Values.site }}");
    let remote = "{name: remote, chart: charts/settings, values: [values.yaml.gotmpl], secrets: [secrets.yaml]}";
    let head = format!("values: [{{site: none}}]\nrepositories: [{{name: charts, url: '{}'}}]", web.url);
    write_helmfile(&origin, format!("{head}\nreleases: [{remote}, {{name: local, chart: chart}}]"));
    let bundle = site.path("platform.tar");
    origin.deployer("bundle create -f helmfile.yaml --state-values-set site=origin --to").arg(&bundle).ok();
    drop(web);
    assert!(!String::from_utf8_lossy(&std::fs::read(&bundle).unwrap()).contains("hush-"));

    let key = std::fs::read_to_string(install_key(&site)).unwrap();
    site.write("site.yaml", "site: north");
    site.deployer("ensure-stack --bundle platform.tar --state-values-file site.yaml").env("SOPS_AGE_KEY", key).ok();
    assert_eq!(values_of(&site, "remote"), json!({"site": "north", "word": "hush-of-release"}));
    assert!(site.exists("ConfigMap", "local"));
}

#[test]
fn a_bundle_of_format_3_installs() {
    let space = Space::new();
    space
        .deployer("ensure-stack --state-values-set site=north --bundle")
        .arg(repo("testdata/formats/stack-bundle-3.tar"))
        .ok();
    assert_eq!(values_of(&space, "web"), json!({"site": "north"}));
    assert!(space.exists("ConfigMap", "built"));
}

/// Compares the objects with those of `helmfile template`.
#[track_caller]
fn assert_same_objects(scratch: &Scratch) {
    let objects = |command: Cmd| {
        let mut objects = command.ok().documents();
        for object in &mut objects {
            // An object that names no namespace goes to the release's.
            object["metadata"].as_object_mut().unwrap().entry("namespace").or_insert("apps".into());
        }
        objects.sort_by_key(|object| object["metadata"]["name"].to_string());
        objects
    };
    let theirs = objects(helmfile(scratch, "template --skip-deps --kustomize-binary").arg(program("kustomize")));
    assert!(!theirs.is_empty());
    assert_eq!(objects(scratch.deployer("ensure-stack -f helmfile.yaml --render")), theirs);
}

#[test]
fn patches_give_what_they_give_in_helmfile() {
    let scratch = Scratch::new();
    scratch.write("app/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}");
    scratch.write(
        "app/templates/all.yaml",
        deployment("web", "", "replicas: 1") + &config_map("settings", "{a: b, c: d}"),
    );
    let containers = "containers: [{name: app, env: [{name: RELEASE, value: {{ .Release.Name }} }]}]";
    let patch = format!(
        "apiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: web}}\nspec:\n  template:\n    spec:\n      {containers}"
    );
    scratch.write("patch.yaml.gotmpl", patch);
    write_helmfile(
        &scratch,
        "releases:
- name: app
  namespace: apps
  chart: ./app
  strategicMergePatches: [patch.yaml.gotmpl, {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {c: null}}]
  jsonPatches:
  - {target: {group: apps, version: v1, kind: Deployment, name: w.*}, patch: [{op: replace, path: /spec/replicas, value: 3}]}
  - {target: {kind: Job}, patch: [{op: remove, path: /spec}]}",
    );
    assert_same_objects(&scratch);
}

#[test]
fn a_folder_of_manifests_is_a_release() {
    let space = Space::new();
    space.write("manifests/a.yaml", config_map("a", "{text: '${{ x }}'}"));
    space.write("manifests/inner/b.yml.gotmpl", config_map("b", "{release: {{ .Release.Name }} }"));
    space.write("manifests/README.md", "Not a manifest.");
    write_helmfile(&space, "releases: [{name: plain, namespace: apps, chart: ./manifests}]");
    assert_same_objects(&space);

    write_helmfile(&space, "releases: [{name: plain, chart: ./manifests}]");
    let sync = || helmfile(&space, "sync --skip-deps").kubeconfig(space.kubeconfig()).ok();
    sync();
    let uid = space.get("ConfigMap", "b")["metadata"]["uid"].clone();
    ensure(&space, "").ok();
    space.assert_no_writes(|| ensure(&space, "").ok());
    sync();
    assert_eq!(space.get("ConfigMap", "b")["metadata"]["uid"], uid);
}

#[test]
fn a_kustomization_gets_the_releases_namespace_and_values() {
    let scratch = Scratch::new();
    scratch.write("app/all.yaml", deployment("web", "envFrom: [{configMapRef: {name: settings}}]", ""));
    let generator = "configMapGenerator: [{name: settings, literals: [a=b]}]";
    scratch.write("app/kustomization.yaml", format!("namespace: own\nresources: [all.yaml]\n{generator}"));
    let values = "[{namePrefix: blue-, images: [{name: registry.example/app, newTag: v2}]}]";
    write_helmfile(&scratch, format!("releases: [{{name: app, namespace: apps, chart: ./app, values: {values}}}]"));
    assert_same_objects(&scratch);
}
