//! `--verify-key`, on charts and bundles that cosign has signed in a registry.

use std::io::ErrorKind;
use std::net::TcpListener;

use super::package;
use super::servers::{Registry, Web};
use crate::bundles::{raw_manifest, skopeo};
use crate::sources::sha256;
use crate::support::{Cmd, Scratch, Space, fixtures};

/// The flags for a `.sig` tag, and for a referrer.
const FORMS: [&str; 2] = ["--new-bundle-format=false", "--new-bundle-format=true"];

/// Runs cosign with its public services switched off, and behind a proxy that would show any request that leaves
/// loopback.
fn cosign(scratch: &Scratch, args: &str) {
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", proxy.local_addr().unwrap());
    scratch.command("cosign", args).env("COSIGN_PASSWORD", "").env("HTTPS_PROXY", &url).env("HTTP_PROXY", &url).ok();
    proxy.set_nonblocking(true).unwrap();
    assert_eq!(proxy.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

pub fn sign(scratch: &Scratch, command: &str, key: &str, artifact: &str) {
    cosign(
        scratch,
        &format!("{command} --yes --key {key}.key --use-signing-config=false --tlog-upload=false {artifact}"),
    );
}

pub fn generate_keys(scratch: &Scratch) {
    cosign(scratch, "generate-key-pair --output-key-prefix ours");
    cosign(scratch, "generate-key-pair --output-key-prefix other");
}

/// Gives the chart's name without its scheme.
fn push(scratch: &Scratch, registry: &Registry, version: &str) -> String {
    let archive = package(scratch, "packed", "web", version);
    scratch.helm("push --plain-http").arg(archive).arg(format!("oci://{}/charts", registry.host)).ok();
    format!("{}/charts/web:{version}", registry.host)
}

fn template(scratch: &Scratch, chart: &str, key: &str) -> Cmd {
    scratch.deployer(format!("template a oci://{chart} --plain-http --verify-key {key}.pub"))
}

#[test]
fn a_chart_is_checked_in_both_forms_also_from_the_cache_and_offline() {
    let (space, registry) = (Space::new(), Registry::open());
    generate_keys(&space);
    let charts = ["1.0.0", "2.0.0"].map(|version| push(&space, &registry, version));
    for (chart, form) in charts.iter().zip(FORMS) {
        let ensure = || space.deployer(format!("ensure-chart web oci://{chart} --plain-http --verify-key ours.pub"));
        space.deployer(format!("template a oci://{chart} --plain-http")).ok();
        space.assert_no_writes(|| ensure().fails_with("it has no cosign signature"));
        ensure().arg("--offline").fails_with("cannot get its signature");
        sign(&space, &format!("sign {form}"), "other", chart);
        space.assert_no_writes(|| ensure().fails_with("none of its cosign signatures was made with ours.pub"));
        sign(&space, &format!("sign {form}"), "ours", chart);
        ensure().ok();
    }
    cosign(&space, "generate-key-pair --output-key-prefix third");
    let step = |key: &str| {
        let step = format!("{{name: web, chart: 'oci://{}', plainHttp: true, verifyKey: {key}.pub}}", charts[0]);
        space.write("stack.yaml", format!("apiVersion: deployer/v1\nkind: Stack\nname: a\nsteps: [{step}]"));
        space.deployer("ensure-stack -f stack.yaml --render")
    };
    step("third").fails_with("was made with third.pub");
    step("ours").ok();
    drop(registry);
    for chart in &charts {
        template(&space, chart, "ours").ok().prints("<web-");
        template(&space, chart, "ours").arg("--offline").ok();
        template(&space, chart, "third").arg("--offline").run().exits_with(1).says("signature");
    }
    space
        .deployer("template a packed/web-1.0.0.tgz --verify-key ours.pub")
        .fails_with("only a chart in an OCI registry");
    space
        .deployer("template a packed/web-1.0.0.tgz --verify-key ours.key")
        .fails_with("ours.key: this is not an ECDSA or RSA public key");
}

#[test]
fn neither_a_signature_of_other_content_nor_an_attestation_counts() {
    let (scratch, registry) = (Scratch::new(), Registry::open());
    generate_keys(&scratch);
    let [signed, unsigned] = ["1.0.0", "2.0.0"].map(|version| push(&scratch, &registry, version));
    scratch.write("scan.json", r#"{"result": "failed"}"#);
    sign(&scratch, "attest --predicate scan.json --type https://scan.example/v1", "ours", &unsigned);
    template(&scratch, &unsigned, "ours").fails_with("it has no cosign signature");

    sign(&scratch, &format!("sign {}", FORMS[0]), "ours", &signed);
    let [from, to] = [&signed, &unsigned].map(|chart| sha256(raw_manifest(&scratch, chart).as_bytes()));
    let [from, to] = [from, to].map(|hex| format!("docker://{}/charts/web:sha256-{hex}.sig", registry.host));
    skopeo(&scratch, &format!("copy --src-tls-verify=false --dest-tls-verify=false {from} {to}")).ok();
    template(&scratch, &unsigned, "ours").fails_with("its cosign signature is for other content");
}

#[test]
fn a_registry_with_the_referrers_api_is_asked_through_it() {
    let (scratch, registry) = (Scratch::new(), Registry::open());
    // Any key that cosign can import will do.
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384).unwrap();
    scratch.write("imported.pem", key.serialize_pem());
    cosign(&scratch, "import-key-pair --key imported.pem --output-key-prefix ours");
    sign(&scratch, "sign", "ours", &push(&scratch, &registry, "1.0.0"));

    // The registry has no such API, so nginx serves the list that cosign has put under a tag, and hides that tag.
    let rules = format!(
        "location ~ /manifests/sha256- {{ return 404; }}
         location ~ ^(.*)/referrers/sha256:(.*)$ {{ proxy_pass http://{0}$1/manifests/sha256-$2; }}
         location / {{ proxy_pass http://{0}; }}",
        registry.host
    );
    let front = Web::start(&scratch, &rules);
    template(&scratch, &format!("{}/charts/web:1.0.0", front.url.trim_start_matches("http://")), "ours").ok();
}

#[test]
fn a_bundle_is_checked_in_both_forms_also_from_the_cache() {
    let (space, registry) = (Space::new(), Registry::open());
    generate_keys(&space);
    let mut bundles = Vec::new();
    for (name, form) in ["one", "two"].into_iter().zip(FORMS) {
        space.write("map.yaml", fixtures::config_map(name, "{a: b}"));
        let step = format!("{{name: {name}, yaml: map.yaml}}");
        space.write("stack.yaml", format!("apiVersion: deployer/v1\nkind: Stack\nname: {name}\nsteps: [{step}]"));
        let bundle = format!("{}/bundles/site:{name}", registry.host);
        space.deployer(format!("bundle create -f stack.yaml --to oci://{bundle} --plain-http")).ok();
        let flags = format!("oci://{bundle} --plain-http --verify-key");
        let ensure = |key: &str| space.deployer(format!("ensure-stack --bundle {flags} {key}.pub"));
        space.assert_no_writes(|| ensure("ours").fails_with("it has no cosign signature"));
        sign(&space, &format!("sign {form}"), "ours", &bundle);
        space.deployer(format!("bundle inspect {flags} other.pub")).fails_with("was made with other.pub");
        ensure("ours").ok();
        assert!(space.exists("ConfigMap", name));
        bundles.push(flags);
    }
    drop(registry);
    for flags in bundles {
        space.deployer(format!("bundle inspect --offline {flags} ours.pub")).ok();
        space.deployer(format!("bundle inspect --offline {flags} other.pub")).run().exits_with(1).says("signature");
    }
    space.deployer("bundle create -f stack.yaml --to site.tar").ok();
    space.deployer("bundle inspect site.tar --verify-key ours.pub").fails_with("this is a file");
}
