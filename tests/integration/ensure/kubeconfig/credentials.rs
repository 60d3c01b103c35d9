//! Credential plugins, and certificates that are out of the ordinary.

use base64::prelude::{BASE64_STANDARD, Engine};
use deployer::{Deployer, ErrorKind, Yaml};
use serde_json::{Value, json};

use super::{Fixture, closed_port, config_map, decoded};
use crate::sources::servers::Web;
use crate::support::{block_on, eventually};

impl Fixture {
    fn exec_user(&self, script: &str) -> Value {
        self.space.write_script("kube/bin/login", script);
        json!({"exec": {
            "apiVersion": "client.authentication.k8s.io/v1",
            "command": "bin/login",
            "interactiveMode": "IfAvailable",
        }})
    }
}

fn credential(status: Value) -> String {
    json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status}).to_string()
}

#[test]
fn an_exec_plugin_gives_a_token_or_a_certificate() {
    let test = Fixture::new();
    let certificate = json!({
        "clientCertificateData": decoded(&test.certificate_user["client-certificate-data"]),
        "clientKeyData": decoded(&test.certificate_user["client-key-data"]),
    });
    let mut user = test.exec_user(r#"printf '%s\n' "$KUBERNETES_EXEC_INFO" >> "$LOG"; cat "$1""#);
    json_patch::merge(
        &mut user["exec"],
        &json!({"args": ["answer"], "env": [{"name": "LOG", "value": "calls"}], "provideClusterInfo": true}),
    );
    let kubeconfig = test.kubeconfig(json!({}), user);
    for status in
        [certificate, test.token_user(), json!({"token": test.token, "expirationTimestamp": "2999-01-01T00:00:00Z"})]
    {
        test.space.write("answer", credential(status));
        test.works_with(&kubeconfig);
    }

    // Real plugins take a second or more, so this must parse as one call.
    test.space.write("calls", "");
    test.ensure("once").kubeconfig("kube/config").ok();
    let call: Value = serde_json::from_str(&test.space.read("calls")).unwrap();
    assert_eq!(call["spec"]["cluster"]["server"], test.space.sandbox().url());
    assert_eq!(call["spec"]["interactive"], false);
}

#[test]
fn a_token_that_has_expired_or_is_refused_is_fetched_again() {
    let test = Fixture::new();
    let kubeconfig = test.kubeconfig(json!({}), test.exec_user("echo >> calls; cat first && cp later first"));
    let path = test.space.write("kube/config", kubeconfig.to_string());
    test.space.write("later", credential(test.token_user()));
    for first in
        [json!({"token": test.token, "expirationTimestamp": "2001-01-01T00:00:00Z"}), json!({"token": "revoked"})]
    {
        test.space.write("first", credential(first));
        test.space.write("calls", "");
        test.ensure("probe").kubeconfig(&path).ok();
        assert_eq!(test.space.read("calls").lines().count(), 2);
    }

    test.space.write("first", credential(json!({"token": "revoked"})));
    test.space.write("later", "");
    test.ensure("probe").kubeconfig(&path).fails_with("did not print an ExecCredential");
}

#[test]
fn a_token_file_is_read_again_when_its_token_is_refused() {
    let test = Fixture::new();
    let file = test.space.write("token", "revoked\n");
    let kubeconfig = test.kubeconfig(json!({}), json!({"tokenFile": file})).to_string();
    let deployer = block_on(Deployer::from_kubeconfig(&kubeconfig)).unwrap();
    let ensure = || block_on(deployer.ensure_yaml(Yaml::new(config_map("probe"))));
    assert_eq!(ensure().unwrap_err().kind(), ErrorKind::Denied);

    test.space.write("token", format!("{}\n", test.token));
    assert!(ensure().unwrap().changed());
}

#[test]
fn the_oidc_provider_sends_its_id_token() {
    let test = Fixture::new();
    let account = format!("--serviceaccount {}:default", test.space.namespace());
    test.space.kubectl(format!("create rolebinding editor --clusterrole edit {account}")).ok();
    let token = test.space.kubectl("create token default").ok().stdout;
    let may_create = || {
        test.space
            .kubectl("auth can-i create configmaps --as")
            .arg(format!("system:serviceaccount:{}:default", test.space.namespace()))
            .run()
    };
    eventually("the role is in force", || may_create().status.success());

    let (_socket, dead) = closed_port();
    let config = json!({"idp-issuer-url": format!("https://{dead}"), "client-id": "test", "id-token": token.trim()});
    test.works_with(&test.kubeconfig(json!({}), json!({"auth-provider": {"name": "oidc", "config": config}})));
}

#[test]
fn a_token_beside_a_plugin_wins() {
    let test = Fixture::new();
    let mut user = test.exec_user("exit 1");
    user["token"] = test.token.as_str().into();
    test.works_with(&test.kubeconfig(json!({}), user));
}

#[test]
fn a_failing_plugin_is_explained_without_its_output() {
    let test = Fixture::new();
    let run = |user: Value| {
        let path = test.space.write("kube/config", test.kubeconfig(json!({}), user).to_string());
        test.ensure("probe").kubeconfig(path).run().lacks("hunter2")
    };
    run(test.exec_user("echo hunter2; echo 'log in first' >&2; exit 4"))
        .fails_with("kube/bin/login failed (exit status: 4)")
        .says("log in first");
    run(test.exec_user("echo '{\"status\": {\"token\": hunter2'")).fails_with("did not print an ExecCredential");
    run(json!({"exec": {"command": "no-such-plugin", "installHint": "Ask the platform team."}}))
        .fails_with("no-such-plugin: cannot run the kubeconfig's credential plugin")
        .says("Ask the platform team.");
}

#[test]
fn a_client_certificate_of_x509_version_1_works() {
    const VERSION_3: [u8; 5] = [0xa0, 3, 2, 1, 2];
    let test = Fixture::new();
    let key = rcgen::KeyPair::generate().unwrap();
    let mut certificate = rcgen::CertificateParams::default().self_signed(&key).unwrap().der().to_vec();
    let version = memchr::memmem::find(&certificate, &VERSION_3).unwrap() + VERSION_3.len() - 1;
    certificate[version] = 0;
    test.space.write("kube/user.crt", pem::encode(&pem::Pem::new("CERTIFICATE", certificate)));

    // The sandbox trusts only its own authority, so nginx stands before it and wants any certificate at all.
    let rules = format!(
        "ssl_verify_client optional_no_ca; if ($ssl_client_verify = NONE) {{ return 401; }}
         location / {{ proxy_pass {}; proxy_set_header Authorization 'Bearer {}'; }}",
        test.space.sandbox().url(),
        test.token
    );
    let front = Web::start_tls(&test.space, &rules);
    let cluster =
        json!({"server": front.url, "certificate-authority-data": null, "certificate-authority": "../ca.pem"});
    let user =
        json!({"client-certificate": "user.crt", "client-key-data": BASE64_STANDARD.encode(key.serialize_pem())});
    test.works_with(&test.kubeconfig(cluster, user));
}
