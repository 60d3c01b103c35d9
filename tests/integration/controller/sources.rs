//! Where a Stack's stack, variables and keys come from, and which cluster it goes to.

use super::*;
use crate::secrets::{encrypt, key};
use crate::sources::cosign::{generate_keys, sign};
use crate::sources::provenance::Gpg;
use crate::sources::servers::{PASSWORD, Registry, USER, Web};

#[test]
fn a_private_repository_is_read_over_https_at_a_branch_a_tag_or_a_commit() {
    let (site, git) = (Site::start(), GitServer::start());
    let origin = git.url.trim_end_matches("/shop/config.git");
    let web = Web::start_tls(&site, &format!("{} location / {{ proxy_pass {origin}; }}", Web::PRIVATE));
    // Files that are nearly the same come as deltas.
    let filler = String::from_iter((0..500).map(|line| format!("# line {line}\n")));
    let files = |value: &str| {
        let file = stack_file(&["{name: web, yaml: [../objects/web.yaml]}".into()]).replace("-- ", "-- deploy/");
        let object = fixtures::config_map("web", &format!("{{value: {value}}}"));
        format!("{file}-- objects/web.yaml\n{filler}{object}\n-- objects/copy\n{filler}{filler}")
    };
    git.commit(&files("tagged"));
    git.files.command("git", "-c user.name=test -c user.email=test@example.com tag -a v1 -m release").ok();
    let newest = git.commit(&files("newest"));
    let spec = |reference: &str| {
        let url = format!("{}/shop/config.git", web.url);
        format!(
            "interval: 1h, source: {{git: {{url: '{url}', ref: '{reference}', secret: login}}, path: deploy/stack.yaml}}"
        )
    };

    site.stack("shop", &spec("main"));
    assert!(site.reaches("shop", "SourceFailed").contains("names the Secret login, which does not exist"));
    site.secret("login", json!({"ca.crt": site.read("ca.pem"), "username": USER, "password": "wrong"}));
    site.until("the login is refused", || site.reaches("shop", "SourceFailed").contains("401"));
    site.secret("login", json!({"ca.crt": site.read("ca.pem"), "username": USER, "password": format!("{PASSWORD}\n")}));
    site.shows("web", "newest");
    for (reference, value) in [("v1", "tagged"), (&newest, "newest")] {
        site.stack("shop", &spec(reference));
        site.reaches("shop", "Succeeded");
        assert_eq!(site.value("web"), value);
    }
    site.stack("shop", &spec("absent"));
    assert!(site.reaches("shop", "SourceFailed").contains("has no branch or tag `absent`"));
    assert!(!site.controller.log().contains(PASSWORD));
}

#[test]
fn variables_keys_and_an_environment_reach_the_stack_and_no_secret_leaves_it() {
    let (site, git) = (Site::start(), GitServer::start());
    encrypt(&git.files, "prod.yaml", "token: from-s0ps\n");
    let value = "${{ vars.region }} ${{ vars.replicas + 1 }} ${{ vars.password }} ${{ vars.token }}";
    let keys =
        "vars: {region: none, replicas: 1, password: '', token: ''}\nenvironments: {prod: {varFiles: [prod.yaml]}}";
    git.commit(&(stack_file(&[step("web", value)]) + keys));
    site.apply(fixtures::config_map("site", "{region: north, replicas: '2'}"));
    site.secret("passwords", json!({"password": "from-s3cret"}));
    site.secret("age", json!({"identity.agekey": key()}));
    let from = "varsFrom: [{configMap: site}, {secret: passwords}, {secret: absent, optional: true}]";
    let spec = format!("interval: 1h, environment: prod, vars: {{region: south}}, {from}, {}", from_git(&git));
    site.stack("shop", &spec);
    assert!(site.reaches("shop", "RunFailed").starts_with("prod.yaml"));
    site.stack("shop", &format!("{spec}, decryption: {{secret: age}}"));
    site.shows("web", "south 3 from-s3cret from-s0ps");
    site.patch("ConfigMap", "site", json!({"data": {"replicas": "5"}}));
    site.shows("web", "south 6 from-s3cret from-s0ps");

    // The API server quotes a name that it refuses.
    let named =
        step("web", "a").replace("metadata: {name: web}", "metadata: {name: '${{ vars.password }} ${{ vars.token }}'}");
    git.commit(&(stack_file(&[named]) + keys));
    site.deployer("stack reconcile shop").fails_with("***");
    let said = json!([site.get(STACKS, "shop"), site.list("Event"), site.controller.log()]).to_string();
    assert!(!said.contains("from-s3cret") && !said.contains("from-s0ps"), "{said}");
}

#[test]
fn a_helmfile_with_kustomizations_here_and_in_another_repository_works() {
    let (site, git, other) = (Site::start(), GitServer::start(), GitServer::start());
    other.commit(&format!(
        "-- base/kustomization.yaml\nresources: [a.yaml]\n-- base/a.yaml\n{}",
        fixtures::config_map("base", "{value: remote}")
    ));
    git.files.write("app/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}");
    git.files.write("app/templates/a.yaml", fixtures::config_map("web", "{value: '{{ .Values.word }}'}"));
    git.commit(&format!(
        "-- overlay/kustomization.yaml\nresources: ['{}//base']
-- helmfile.yaml.gotmpl
environments: {{prod: {{kubeContext: laptop-only}} }}
---
releases:
- {{name: app, chart: ./app, values: [{{word: '{{{{ .Environment.Name }}}}-{{{{ .Values.word }}}}'}}] }}
- {{name: overlay, chart: ./overlay}}",
        other.url
    ));
    let source = format!("source: {{git: {{url: '{}'}}, path: helmfile.yaml.gotmpl}}", git.url);
    site.stack("shop", &format!("environment: prod, vars: {{word: hello}}, prune: true, {source}"));
    site.reaches("shop", "Succeeded");
    assert_eq!([site.value("web"), site.value("base")], ["prod-hello", "remote"]);
}

#[test]
fn a_bundle_is_refused_until_a_trusted_key_has_signed_it() {
    let (site, registry) = (Site::start(), Registry::open());
    generate_keys(&site);
    site.write_all(&stack_file(&[step("web", "bundled")]));
    let bundle = format!("{}/bundles/shop:1", registry.host);
    site.deployer(format!("bundle create -f stack.yaml --to oci://{bundle} --plain-http")).ok();
    site.secret("keys", json!({"a.pub": site.read("other.pub"), "b.pub": site.read("ours.pub")}));
    site.stack(
        "shop",
        &format!("source: {{bundle: {{url: 'oci://{bundle}', plainHttp: true}} }}, verify: {{secret: keys}}"),
    );
    assert!(site.reaches("shop", "SourceFailed").contains("no cosign signature"));
    sign(&site, "sign", "ours", &bundle);
    site.deployer("stack reconcile shop").ok().prints("applied sha256:");
    assert_eq!(site.value("web"), "bundled");
}

#[test]
fn a_commit_is_refused_unless_a_trusted_key_has_signed_it() {
    let (site, git) = (Site::start(), GitServer::start());
    let gpg = Gpg(git.files.clone());
    ["trusted", "other"].iter().for_each(|name| gpg.generate(name, "ed25519"));
    site.secret("keys", json!({"key.asc": gpg.run("--armor --export trusted").ok().stdout}));
    git.commit(&stack_file(&[step("web", "signed")]));
    site.stack("shop", &format!("verify: {{secret: keys}}, {}", from_git(&git)));
    assert!(site.reaches("shop", "SourceFailed").contains("it has no OpenPGP signature"));
    let sign_by = |name: &str| {
        git.files
            .command(
                "git",
                format!("-c user.name=test -c user.email=test@example.com commit --amend --no-edit -S{name}"),
            )
            .ok();
        site.deployer("stack reconcile shop")
    };
    sign_by("other").fails_with("which is not in");
    sign_by("trusted").ok();
    assert_eq!(site.value("web"), "signed");
}

#[test]
fn a_stack_goes_to_the_cluster_of_its_kubeconfig_and_is_kept_true_there() {
    let (site, far) = (Site::start(), Space::private());
    site.secret("far", json!({"value": far.editor().kubeconfig_text()}));
    site.stack("shop", &format!("interval: 1h, prune: true, kubeConfigSecret: far, steps: [{}]", step("web", "one")));
    site.reaches("shop", "Succeeded");
    assert_eq!(site.config_maps(), [""; 0]);
    far.delete("ConfigMap", "web");
    site.until("it is back", || far.exists("ConfigMap", "web"));
    site.deployer("stack status shop --check").ok().prints("succeeded");
    site.deployer("stack rollback shop").fails_with("installs into another cluster");
    site.kubectl("delete stack shop").ok();
    assert_eq!(far.config_maps(), [""; 0]);
}
