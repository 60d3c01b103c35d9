//! From a server into a cluster.

use super::publish;
use super::registries::push;
use super::servers::{PASSWORD, Registry, Web, docker_login};
use crate::support::Space;

#[test]
fn charts_that_helm_has_published_install_and_the_record_holds_no_password() {
    let space = Space::new();
    publish(&space, &["1.0.0"]);
    let (web, registry) = (Web::start(&space, Web::PRIVATE), Registry::private(&space));
    docker_login(&space, &[&registry.host]);
    push(&space, &registry, "2.0.0", "--ca-file ca.pem");

    let repository = web.url.replace("://", "://robot:s3cret%20p%40ss:word@");
    space.deployer(format!("ensure-chart x web --repo {repository} -o json")).ok().lacks("s3cret");
    assert_eq!(space.get("ConfigMap", "web")["data"]["is"], "<web-1.0.0>");
    let record = space.get("Secret", "sh.helm.release.v1.x.v1");
    assert!(!unpacked(record["data"]["release"].as_str().unwrap()).contains("s3cret"));

    let command = format!("ensure-chart x oci://{}/charts/web:2.0.0 --ca-file ca.pem", registry.host);
    space.deployer(&command).ok().lacks(PASSWORD);
    assert_eq!(space.get("ConfigMap", "web")["data"]["is"], "<web-2.0.0>");
    drop(registry);
    space.assert_no_writes(|| space.deployer(&command).ok());
}

fn unpacked(release: &str) -> String {
    use base64::prelude::{BASE64_STANDARD, Engine};
    let packed = BASE64_STANDARD.decode(BASE64_STANDARD.decode(release).unwrap()).unwrap();
    std::io::read_to_string(flate2::read::GzDecoder::new(&packed[..])).unwrap()
}

#[test]
fn yaml_comes_from_a_url() {
    let space = Space::new();
    space.write("www/app.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {a: b}}");
    space.write("www/page.yaml", "<!doctype html><title>app.yaml at main</title>");
    space.write("www/bad.yaml", "a: [");
    let web = Web::start(&space, "");
    space.deployer(format!("ensure-yaml -f {}/page.yaml", web.url)).fails_with("HTML page");
    space.deployer(format!("ensure-yaml -f {}/bad.yaml?token=s3cret", web.url)).fails_with("bad.yaml:").lacks("s3cret");
    space.deployer(format!("ensure-yaml -f {}/app.yaml", web.url)).ok();
    assert_eq!(space.get("ConfigMap", "app")["data"]["a"], "b");
}
