//! The kubeconfig's OIDC provider, with one that takes each refresh token only once.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};

use super::Fixture;
use crate::sources::servers::Web;
use crate::support::eventually;

/// How a provider wants a client to name itself.
#[derive(Clone, Copy)]
enum Client {
    Public,
    SecretInHeader,
    SecretInForm,
}

struct Provider {
    front: Web,
    /// It takes only the refresh token `refresh-N`, where N is this.
    refreshes: Arc<AtomicUsize>,
}

impl Provider {
    /// Its ID token is that of a service account, which the API server takes.
    fn start(test: &Fixture, client: Client) -> Self {
        let (space, namespace) = (&test.space, test.space.namespace());
        space
            .kubectl(format!("create rolebinding editor --clusterrole edit --serviceaccount {namespace}:default"))
            .ok();
        let may_create = format!("auth can-i create configmaps --as system:serviceaccount:{namespace}:default");
        eventually("the role is in force", || space.kubectl(&may_create).run().status.success());
        let id_token = space.kubectl("create token default").ok().stdout.trim().to_owned();

        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let front = Web::start_tls(
            space,
            &format!("location /token {{ proxy_pass http://{}; }}", listener.local_addr().unwrap()),
        );
        let description = json!({"token_endpoint": format!("{}/token", front.url)});
        space.write("www/.well-known/openid-configuration", description.to_string());
        let refreshes = Arc::new(AtomicUsize::new(0));
        let count = refreshes.clone();
        std::thread::spawn(move || {
            for mut connection in listener.incoming().flatten() {
                let (status, body) = match refresh_token(&connection, client) {
                    None => (401, json!({"error": "invalid_client"})),
                    Some(token) if token == format!("refresh-{}", count.load(Ordering::SeqCst)) => {
                        let next = format!("refresh-{}", count.fetch_add(1, Ordering::SeqCst) + 1);
                        (200, json!({"access_token": "unused", "id_token": id_token, "refresh_token": next}))
                    }
                    Some(token) => (400, json!({"error": "invalid_grant", "error_description": token})),
                };
                write!(connection, "HTTP/1.0 {status} -\r\nContent-Type: application/json\r\n\r\n{body}").ok();
            }
        });
        Self { front, refreshes }
    }

    fn refreshes(&self) -> usize {
        self.refreshes.load(Ordering::SeqCst)
    }

    /// A kubeconfig whose ID token has expired, with `more` among the provider's settings.
    fn kubeconfig(&self, test: &Fixture, more: Value) -> Value {
        let mut config = json!({
            "idp-issuer-url": self.front.url,
            "idp-certificate-authority": test.space.path("ca.pem"),
            "client-id": "cli",
            "id-token": format!("e30.{}.c2ln", BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp":1}"#)),
            "refresh-token": format!("refresh-{}", self.refreshes()),
        });
        json_patch::merge(&mut config, &more);
        test.kubeconfig(json!({}), json!({"auth-provider": {"name": "oidc", "config": config}}))
    }
}

/// The refresh token in a request, if the client has named itself in the right way.
fn refresh_token(connection: &TcpStream, client: Client) -> Option<String> {
    let mut reader = BufReader::new(connection);
    let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| {
        head.iter()
            .filter_map(|line| line.split_once(": "))
            .find(|(key, _)| key.eq_ignore_ascii_case(name))
            .map(|(_, value)| value)
    };
    let mut body = vec![0; header("content-length")?.parse().ok()?];
    reader.read_exact(&mut body).ok()?;
    let form: HashMap<String, String> = url::form_urlencoded::parse(&body).into_owned().collect();
    let field = |name: &str| form.get(name).map(String::as_str);
    let basic = format!("Basic {}", BASE64_STANDARD.encode("cli:s3%2Fcret"));
    let expected = match client {
        Client::Public => (None, Some("cli"), None),
        Client::SecretInHeader => (Some(basic.as_str()), None, None),
        Client::SecretInForm => (None, Some("cli"), Some("s3/cret")),
    };
    let is_known = (header("authorization"), field("client_id"), field("client_secret")) == expected;
    form.get("refresh_token").filter(|_| is_known && field("grant_type") == Some("refresh_token")).cloned()
}

/// Makes the ID token in the kubeconfig `file` one that has to be renewed.
fn drop_id_token(test: &Fixture, file: &str) {
    test.space.kubectl("config set-credentials u --auth-provider-arg id-token-").kubeconfig(file).ok();
}

#[test]
fn a_rotated_refresh_token_is_written_back_for_kubectl_to_use() {
    for (client, secret) in
        [(Client::Public, None), (Client::SecretInHeader, Some("s3/cret")), (Client::SecretInForm, Some("s3/cret"))]
    {
        let test = Fixture::new();
        let provider = Provider::start(&test, client);
        let mut kubeconfig = provider.kubeconfig(&test, json!({"client-secret": secret}));
        let users = test.space.write_private("users", &json!({"users": kubeconfig["users"].take()}).to_string());
        test.space.write("rest", kubeconfig.to_string());

        for _ in 0..2 {
            test.ensure("probe").kubeconfig("rest:users").ok().lacks("refresh-");
            assert_eq!(provider.refreshes(), 1);
        }
        assert_eq!(test.space.read("rest"), kubeconfig.to_string());
        assert_eq!(users.metadata().unwrap().permissions().mode() & 0o777, 0o600);

        drop_id_token(&test, "users");
        test.space.kubectl("get configmap probe").kubeconfig("rest:users").ok();
        assert_eq!(provider.refreshes(), 2);
    }
}

#[test]
fn runs_at_the_same_time_refresh_once() {
    let test = Fixture::new();
    let provider = Provider::start(&test, Client::Public);
    let authority = BASE64_STANDARD.encode(test.space.read("ca.pem"));
    let settings = json!({"idp-certificate-authority": null, "idp-certificate-authority-data": authority});
    test.space.write("config", provider.kubeconfig(&test, settings).to_string());
    for run in ["a", "b", "c", "d"].map(|name| test.ensure(name).kubeconfig("config").spawn()) {
        run.wait().ok();
    }
    assert_eq!(provider.refreshes(), 1);
}

#[test]
fn a_command_of_a_stack_gets_no_refresh_token_to_spend() {
    let test = Fixture::new();
    let provider = Provider::start(&test, Client::Public);
    test.space.write("config", provider.kubeconfig(&test, json!({})).to_string());
    test.space.write_script("step", r#"cat "$KUBECONFIG" > seen && kubectl create configmap made"#);
    test.space
        .write("stack.yaml", "{apiVersion: deployer/v1, kind: Stack, name: s, steps: [{name: a, run: [./step]}]}");
    test.space.deployer("ensure-stack -f stack.yaml").kubeconfig("config").ok();
    assert!(test.space.exists("ConfigMap", "made") && !test.space.read("seen").contains("refresh"));
}

#[test]
fn a_login_that_cannot_be_renewed_says_why_and_quotes_no_token() {
    let test = Fixture::new();
    let provider = Provider::start(&test, Client::Public);
    for (settings, error) in [
        (json!({"refresh-token": "hunter2"}), "400 Bad Request (invalid_grant)"),
        (json!({"refresh-token": null}), "has no refresh-token"),
        (json!({"idp-certificate-authority": null}), "invalid peer certificate"),
    ] {
        let kubeconfig = provider.kubeconfig(&test, settings);
        test.ensure_with(&kubeconfig).fails_with(error).lacks("hunter2");
        assert_eq!(test.space.read("config"), kubeconfig.to_string());
    }
}
