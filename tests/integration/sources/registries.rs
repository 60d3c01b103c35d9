//! Charts that `helm push` has put into a registry.

use std::fs;

use serde_json::json;

use super::servers::{LOGIN, PASSWORD, Registry, USER, Web, docker_login};
use super::{package, sha256};
use crate::support::Scratch;

/// Pushes a version of the chart `web` to `charts/web`, and gives the digest of its manifest.
pub fn push(scratch: &Scratch, registry: &Registry, version: &str, flags: &str) -> String {
    let archive = package(scratch, "packed", "web", version);
    let pushed = scratch.helm("push").arg(archive).args(format!("oci://{}/charts {flags}", registry.host)).ok();
    let said = pushed.stdout + &pushed.stderr;
    said.lines().find_map(|line| line.strip_prefix("Digest: ")).unwrap().to_owned()
}

/// Pushes version 1.0.0 with the password, and leaves no login behind.
fn push_privately(scratch: &Scratch, registry: &Registry) {
    docker_login(scratch, &[&registry.host]);
    push(scratch, registry, "1.0.0", "--ca-file ca.pem");
    docker_login(scratch, &[]);
}

#[test]
fn a_chart_is_found_by_tag_digest_or_constraint() {
    let (scratch, registry) = (Scratch::new(), Registry::open());
    let digest = push(&scratch, &registry, "1.2.0", "--plain-http");
    for version in ["1.10.0+build.5", "2.0.0-rc.1"] {
        push(&scratch, &registry, version, "--plain-http");
    }
    let chart = format!("oci://{}/charts/web", registry.host);
    let template = |rest: &str| scratch.deployer(format!("template x {chart}{rest} --plain-http"));
    let pinned = [
        (":1.2.0", "1.2.0"),
        (&format!("@{digest}"), "1.2.0"),
        (":1.10.0+build.5", "1.10.0+build.5"),
        (" --version 1.10.0", "1.10.0+build.5"),
    ];
    for (rest, chosen) in [("", "1.10.0+build.5"), (" --version >=2-0", "2.0.0-rc.1")].iter().chain(&pinned) {
        template(rest).ok().prints(&format!("<web-{chosen}>"));
    }
    template(" --version 3.0.0").fails_with("has no version that meets 3.0.0");
    template(":1.2.0 --version 2").fails_with("the chart is web 1.2.0");
    template(":9.9.9").fails_with("manifest unknown");
    scratch.deployer(format!("template x {chart}")).fails_with("--plain-http");
    scratch.deployer(format!("template x web --repo oci://{}/charts --plain-http", registry.host)).ok();

    template(&format!("@{digest} --save-to web.tgz")).ok();
    template(&format!("@{digest} --save-to web.tgz")).ok().prints("<web-1.2.0>");
    template(":2.0.0-rc.1 --save-to web.tgz").fails_with("web.tgz: it is version 1.2.0, not 2.0.0-rc.1");
    template(&format!("@{digest} --save-to packed/web-2.0.0-rc.1.tgz")).fails_with("it is not the archive of");

    drop(registry);
    for (rest, chosen) in pinned.iter().chain(&[(" --offline", "1.10.0+build.5")]) {
        template(rest).ok().prints(&format!("<web-{chosen}>"));
    }
}

#[test]
fn a_blob_that_the_registry_has_damaged_is_refused() {
    let (scratch, registry) = (Scratch::new(), Registry::open());
    push(&scratch, &registry, "1.0.0", "--plain-http");
    let mut archive = fs::read(scratch.path("packed/web-1.0.0.tgz")).unwrap();
    let file = registry.blob_file(&sha256(&archive));
    archive[20] ^= 1;
    fs::write(file, archive).unwrap();
    let command = format!("template x oci://{}/charts/web:1.0.0 --plain-http", registry.host);
    scratch.deployer(command).fails_with("does not have the expected digest");
}

#[test]
fn the_password_comes_from_flags_docker_helm_or_a_helper() {
    let scratch = Scratch::new();
    let registry = Registry::private(&scratch);
    push_privately(&scratch, &registry);
    let host = &registry.host;
    let template = || scratch.deployer(format!("template x oci://{host}/charts/web:1.0.0 --ca-file ca.pem --refresh"));

    template().fails_with("401").says("--username");
    template().args(LOGIN).stdin("s3cret and wrong").fails_with("401").lacks("s3cret");
    template().args(LOGIN).stdin(PASSWORD).ok().prints("<web-1.0.0>").lacks("s3cret");

    docker_login(&scratch, &[host]);
    template().ok().prints("<web-1.0.0>");

    scratch.write(scratch.home().join(".docker/config.json"), json!({"credHelpers": {host: "test"}}).to_string());
    let answer = json!({"Username": USER, "Secret": PASSWORD});
    scratch.write_script(
        "bin/docker-credential-test",
        &format!("read -r host; [ \"$host\" = {host} ] && echo '{answer}'"),
    );
    template().env("PATH", scratch.path("bin")).ok().prints("<web-1.0.0>");
    template().fails_with("the credential helper that it names cannot be run");

    docker_login(&scratch, &[]);
    scratch.helm(format!("registry login {host} {LOGIN} --ca-file ca.pem")).stdin(PASSWORD).ok();
    template().ok().prints("<web-1.0.0>");
}

#[test]
fn a_token_comes_from_the_service_that_the_registry_names() {
    let scratch = Scratch::new();
    let registry = Registry::with_tokens(&scratch, "charts/web");
    push_privately(&scratch, &registry);
    let template = || scratch.deployer(format!("template x oci://{}/charts/web --ca-file ca.pem", registry.host));
    template().fails_with("/token answered 401");
    template().args(LOGIN).stdin(PASSWORD).ok().prints("<web-1.0.0>");
}

#[test]
fn blob_storage_does_not_see_the_password() {
    let (scratch, registry) = (Scratch::new(), Registry::open());
    push(&scratch, &registry, "1.0.0", "--plain-http");
    let pass_on = format!("proxy_pass http://{};", registry.host);
    let storage = Web::start(&scratch, &format!("location / {{ {pass_on} }}"));
    let rules =
        format!("{} location / {{ {pass_on} }} location ~ /blobs/ {{ return 307 {}$uri; }}", Web::PRIVATE, storage.url);
    let front = Web::start(&scratch, &rules);
    let chart = front.url.replace("http", "oci") + "/charts/web:1.0.0";
    scratch.deployer(format!("template x {chart} --plain-http {LOGIN}")).stdin(PASSWORD).ok().prints("<web-1.0.0>");
    assert!(front.requests(3)[2].ends_with("307 robot"));
    assert!(storage.requests(1)[0].ends_with("200 -"));
}

#[test]
fn an_index_may_point_into_a_registry() {
    let (scratch, registry) = (Scratch::new(), Registry::open());
    push(&scratch, &registry, "1.0.0", "--plain-http");
    let entry =
        json!({"name": "web", "version": "1.0.0", "urls": [format!("oci://{}/charts/web:1.0.0", registry.host)]});
    scratch.write("www/index.yaml", json!({"apiVersion": "v1", "entries": {"web": [entry]}}).to_string());
    let web = Web::start(&scratch, "");
    scratch.deployer(format!("template x web --repo {} --plain-http", web.url)).ok().prints("<web-1.0.0>");
}
