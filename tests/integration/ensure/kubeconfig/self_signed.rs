//! Servers whose certificate is its own authority, as `openssl req -x509` makes it.

use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair, date_time_ymd};
use serde_json::json;

use super::Fixture;
use crate::sources::package;
use crate::sources::servers::Web;
use crate::support::Scratch;

/// Writes a certificate to where [`Web::start_tls`] takes the server's from, and to `ca.pem`.
fn write_certificate(scratch: &Scratch, name: &str, last_year: i32) {
    let mut params = CertificateParams::new([name.to_owned()]).unwrap();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.not_after = date_time_ymd(last_year, 1, 1);
    let key = KeyPair::generate().unwrap();
    let certificate = params.self_signed(&key).unwrap().pem();
    scratch.write("ca.pem", &certificate);
    scratch.write("tls.crt", &certificate);
    scratch.write("tls.key", key.serialize_pem());
}

#[test]
fn an_api_server_may_have_one() {
    let test = Fixture::new();
    let upstream = test.space.proxy();
    let rules = format!(
        "location / {{ proxy_http_version 1.1; proxy_pass http://{}; }}",
        upstream.config().cluster_url.authority().unwrap()
    );
    let start = |name: &str, last_year| {
        write_certificate(&test.space, name, last_year);
        let server = Web::start_tls(&test.space, &rules);
        let cluster = json!({"server": server.url, "certificate-authority-data": null, "certificate-authority": test.space.path("ca.pem")});
        (test.kubeconfig(cluster, test.token_user()), server)
    };
    let refused = |kubeconfig| {
        test.ensure_with(&kubeconfig).fails_with("invalid peer certificate");
        test.space.kubectl("get configmaps").kubeconfig("config").fails_with("x509");
    };

    let (kubeconfig, _server) = start("127.0.0.1", 4000);
    test.works_with(&kubeconfig);
    // The same name with another key is not the certificate that the server shows.
    write_certificate(&test.space, "127.0.0.1", 4000);
    refused(kubeconfig);
    for (name, last_year) in [("other.test", 4000), ("127.0.0.1", 2001)] {
        let (kubeconfig, _server) = start(name, last_year);
        refused(kubeconfig);
    }
}

#[test]
fn a_repository_may_have_one() {
    let scratch = Scratch::new();
    package(&scratch, "www", "web", "1.0.0");
    write_certificate(&scratch, "127.0.0.1", 4000);
    let web = Web::start_tls(&scratch, "");
    let template = format!("template x {}/web-1.0.0.tgz", web.url);
    scratch.deployer(&template).fails_with("--ca-file");
    for command in [scratch.helm(&template), scratch.deployer(&template)] {
        command.args("--ca-file ca.pem").ok().prints("<web-1.0.0>");
    }
    scratch.deployer(&template).env("SSL_CERT_FILE", "ca.pem").ok();
}
