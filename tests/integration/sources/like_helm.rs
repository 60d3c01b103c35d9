//! Repositories and registries that are out of the ordinary, with Helm as the judge.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::registries::push;
use super::servers::{LOGIN, PASSWORD, Registry, USER, Web, docker_login};
use super::{package, publish};
use crate::bundles::{push_image, raw_manifest, skopeo};
use crate::support::{Cmd, Scratch, block_on};

fn both(scratch: &Scratch, args: &str) -> [Cmd; 2] {
    [scratch.helm(args), scratch.deployer(args).arg("--refresh")]
}

#[track_caller]
fn both_choose(scratch: &Scratch, args: &str, version: &str) {
    for command in both(scratch, args) {
        command.ok().prints(&format!("<web-{version}>"));
    }
}

#[test]
fn a_version_that_is_a_tag_takes_that_tag() {
    let (scratch, registry) = (Scratch::new(), Registry::open());
    for version in ["1.2.0", "1.2.7", "1.3.1", "2024.1.15"] {
        push(&scratch, &registry, version, "--plain-http");
    }
    let chart = format!("{}/charts/web", registry.host);
    for (from, to) in [("1.2.0", "1.2"), ("2024.1.15", "2024.01.15")] {
        let flags = "--src-tls-verify=false --dest-tls-verify=false";
        skopeo(&scratch, &format!("copy {flags} docker://{chart}:{from} docker://{chart}:{to}")).ok();
    }
    let template = |version: &str| format!("template x oci://{chart} --plain-http --version {version}");
    both_choose(&scratch, &template("1.2"), "1.2.0");
    both_choose(&scratch, &template("1.2.x"), "1.2.7");
    scratch.deployer(template("1.3")).ok().prints("<web-1.3.1>");

    push(&scratch, &registry, "2025.02.03", "--plain-http");
    both_choose(&scratch, &template("2025.02.03"), "2025.02.03");
    drop(registry);
    scratch.deployer(template("2025.02.03")).ok();
}

#[test]
fn a_chart_may_be_in_an_index_beside_an_image() {
    const INDEX: &str = "application/vnd.oci.image.index.v1+json";
    let (scratch, registry) = (Scratch::new(), Registry::open());
    let name = format!("{}/charts/web", registry.host);
    let image = push_image(&scratch, &format!("{name}:image"), &["amd64"], "");
    let [one, two] = ["1.0.0", "2.0.0"].map(|version| push(&scratch, &registry, version, "--plain-http"));
    let put_index = |tag: &str, digests: &[&String]| {
        let descriptor = |digest: &&String| {
            let size = raw_manifest(&scratch, &format!("{name}@{digest}")).len();
            json!({"mediaType": "application/vnd.oci.image.manifest.v1+json", "digest": digest, "size": size})
        };
        let index = json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": Vec::from_iter(digests.iter().map(descriptor))});
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let request = client.put(format!("http://{}/v2/charts/web/manifests/{tag}", registry.host));
        block_on(async { request.header("content-type", INDEX).body(index.to_string()).send().await })
            .unwrap()
            .error_for_status()
            .unwrap();
        format!("template x oci://{name}:{tag} --plain-http")
    };
    both_choose(&scratch, &put_index("1.0.0", &[&image, &one]), "1.0.0");
    scratch.deployer(put_index("none", &[&image])).fails_with("this is not a Helm chart");
    scratch.deployer(put_index("both", &[&one, &two])).fails_with("several charts");
}

#[test]
fn a_token_is_asked_for_the_scope_in_the_challenge() {
    let (scratch, registry) = (Scratch::new(), Registry::open());
    push(&scratch, &registry, "1.0.0", "--plain-http");
    // As Azure's registry does, it wants another action for the list of tags.
    let guarded = |path: &str, action: &str| {
        format!(
            r#"location ~ {path} {{
                add_header WWW-Authenticate 'Bearer realm="http://$http_host/token",service="test",scope="repository:charts/web:{action}"' always;
                if ($http_authorization !~ {action}) {{ return 401; }}
                proxy_pass http://{};
            }}"#,
            registry.host
        )
    };
    let token = r#"location = /token { return 200 '{"access_token": "$arg_scope"}'; }"#;
    let front = Web::start(&scratch, &[token, &guarded("/tags/", "metadata_read"), &guarded("/v2/", "pull")].concat());
    both_choose(&scratch, &format!("template x {}/charts/web --plain-http", front.url.replace("http", "oci")), "1.0.0");
}

#[test]
fn a_credential_helper_wins_over_a_stale_entry() {
    let scratch = Scratch::new();
    let registry = Registry::private(&scratch);
    let host = &registry.host;
    docker_login(&scratch, &[host]);
    push(&scratch, &registry, "1.0.0", "--ca-file ca.pem");
    let template = format!("template x oci://{host}/charts/web:1.0.0 --ca-file ca.pem");
    std::fs::rename(scratch.home().join(".docker/config.json"), scratch.path("logins.json")).unwrap();
    both_choose(&scratch, &format!("{template} --registry-config logins.json"), "1.0.0");

    for (helper, password) in [("good", PASSWORD), ("bad", "stale")] {
        let answer = json!({"Username": USER, "Secret": password});
        scratch.write_script(format!("bin/docker-credential-{helper}"), &format!("read -r host; echo '{answer}'"));
    }
    for mut config in [json!({"credsStore": "good"}), json!({"credsStore": "bad", "credHelpers": {host: "good"}})] {
        config["auths"] = json!({host: {"auth": BASE64_STANDARD.encode(format!("{USER}:stale"))}});
        scratch.write(scratch.home().join(".docker/config.json"), config.to_string());
        for command in both(&scratch, &template) {
            command.env("PATH", scratch.path("bin")).ok().prints("<web-1.0.0>");
        }
    }
}

#[test]
fn a_repository_may_pass_its_credentials_to_the_host_of_its_charts() {
    let scratch = Scratch::new();
    package(&scratch, "www", "web", "1.0.0");
    let (index, storage) = (Web::start(&scratch, Web::PRIVATE), Web::start(&scratch, Web::PRIVATE));
    scratch.helm(format!("repo index www --url {}", storage.url)).ok();
    for (name, flag) in [("strict", ""), ("passing", "--pass-credentials")] {
        let add = format!("repo add {name} {} {LOGIN} {flag} --repository-config {name}.yaml", index.url);
        scratch.helm(add).stdin(PASSWORD).ok();
    }
    for command in both(&scratch, "template x strict/web --repository-config strict.yaml") {
        command.fails_with("401");
    }
    both_choose(&scratch, "template x passing/web --repository-config passing.yaml", "1.0.0");
    let by_flags = format!("template x web --repo {} {LOGIN} --pass-credentials --cache-dir cold", index.url);
    scratch.deployer(by_flags).stdin(PASSWORD).ok().prints("<web-1.0.0>");
}

#[test]
fn an_entry_is_chosen_only_if_helm_keeps_it() {
    let scratch = Scratch::new();
    publish(&scratch, &["1.0.0", "2.0.0"]);
    let original: Value = serde_yaml::from_str(&scratch.read("www/index.yaml")).unwrap();
    let web = Web::start(&scratch, "etag off;");
    for (change, chosen) in [
        (json!({"digest": "d41d8cd98f00b204e9800998ecf8427e"}), "2.0.0"),
        (json!({"digest": "not-used"}), "2.0.0"),
        (json!({"apiVersion": null, "dependencies": [{"name": "db"}, {"name": "db"}]}), "2.0.0"),
        (json!({"name": null}), "1.0.0"),
        (json!({"name": "../web"}), "1.0.0"),
        (json!({"version": "2.0.0.1"}), "1.0.0"),
        (json!({"type": "plugin"}), "1.0.0"),
        (json!({"maintainers": [null]}), "1.0.0"),
        (json!({"dependencies": [null]}), "1.0.0"),
        (json!({"dependencies": [{"name": "db", "alias": "a.b"}]}), "1.0.0"),
    ] {
        let mut index = original.clone();
        json_patch::merge(&mut index["entries"]["web"][0], &change);
        let template = format!("template x web --repo {}", web.url);
        scratch.write("www/index.yaml", serde_yaml::to_string(&index).unwrap());
        both_choose(&scratch, &template, chosen);
        scratch.write("www/index.yaml", index.to_string());
        scratch.deployer(template).ok().prints(&format!("<web-{chosen}>"));
    }
}
