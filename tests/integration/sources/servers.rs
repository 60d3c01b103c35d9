//! Real servers on loopback. Each stops when it is dropped.

use std::net::TcpListener;

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::{Value, json};

use crate::support::{Running, Scratch, eventually, program};

pub const USER: &str = "robot";
pub const PASSWORD: &str = "s3cret p@ss:word";
/// The flags that go with [`PASSWORD`] on standard input.
pub const LOGIN: &str = "--username robot --password-stdin";

/// Writes `ca.pem`, and `tls.crt` and `tls.key` that it has signed for 127.0.0.1, unless they are there.
fn write_certificates(scratch: &Scratch) {
    if scratch.path("ca.pem").exists() {
        return;
    }
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "test authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
    let certificate = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap().signed_by(&key, &authority).unwrap();
    scratch.write("ca.pem", authority.pem());
    scratch.write("tls.crt", certificate.pem());
    scratch.write("tls.key", key.serialize_pem());
}

/// nginx, serving the scratch folder's `www`.
pub struct Web {
    pub url: String,
    own: Scratch,
    _process: Running,
}

impl Web {
    /// A rule that asks for [`USER`] and [`PASSWORD`].
    pub const PRIVATE: &str = "auth_basic charts; auth_basic_user_file passwords;";

    /// `rules` go into nginx's `server` block.
    pub fn start(scratch: &Scratch, rules: &str) -> Self {
        Self::listen(scratch, "http", rules)
    }

    /// With a certificate that `ca.pem` has signed.
    pub fn start_tls(scratch: &Scratch, rules: &str) -> Self {
        write_certificates(scratch);
        let folder = scratch.dir().display().to_string();
        let files = format!("ssl_certificate {folder}/tls.crt; ssl_certificate_key {folder}/tls.key;");
        Self::listen(scratch, "https", &format!("{files} ssl_client_certificate {folder}/ca.pem; {rules}"))
    }

    fn listen(scratch: &Scratch, scheme: &str, rules: &str) -> Self {
        let own = Scratch::new();
        let hash = digest(&SHA1_FOR_LEGACY_USE_ONLY, PASSWORD.as_bytes());
        own.write("passwords", format!("{USER}:{{SHA}}{}\n", BASE64_STANDARD.encode(hash)));
        let (root, ssl) = (scratch.path("www").display().to_string(), if scheme == "https" { "ssl" } else { "" });
        let temporary =
            ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path tmp;"));
        // nginx cannot choose a port, and another test may take the one that was free a moment ago.
        for _ in 0..3 {
            let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
            let config = format!(
                "daemon off; master_process off; pid pid; events {{}}
                 http {{ {} log_format brief '$request_uri $status $remote_user$http_authorization'; access_log access brief;
                   server {{ listen {address} {ssl}; root {root}; {rules} }} }}",
                temporary.join(" ")
            );
            let config = own.write("nginx.conf", config);
            let mut process = own.command("nginx", "-e errors -p").arg(own.dir()).arg("-c").arg(config).spawn();
            eventually("nginx listens or ends", || own.path("pid").exists() || !process.is_running());
            if process.is_running() {
                return Self { url: format!("{scheme}://{address}"), own, _process: process };
            }
        }
        panic!("nginx does not start: {}", own.read("errors"));
    }

    /// The `count` requests so far, each as `PATH STATUS USER`, with `-` for a request that had no credentials.
    #[track_caller]
    pub fn requests(&self, count: usize) -> Vec<String> {
        // A line is written after its response is sent.
        eventually("nginx has logged the requests", || self.own.read("access").lines().count() >= count);
        self.own
            .read("access")
            .lines()
            .map(|line| line.replace("--", "-").split("Basic").next().unwrap().into())
            .collect()
    }
}

/// The CNCF Distribution registry.
pub struct Registry {
    pub host: String,
    own: Scratch,
    _process: Running,
    _token_service: Option<Web>,
}

impl Registry {
    /// Plain HTTP, open to all.
    pub fn open() -> Self {
        Self::start(Scratch::new(), Value::Null, Value::Null, None)
    }

    /// With a certificate that the scratch folder's `ca.pem` has signed, and for [`USER`] alone.
    pub fn private(scratch: &Scratch) -> Self {
        let own = Scratch::new();
        let passwords = own.write("passwords", format!("{USER}:{}\n", bcrypt::hash(PASSWORD, 4).unwrap()));
        Self::start(own, tls(scratch), json!({"htpasswd": {"realm": "test", "path": passwords}}), None)
    }

    /// Like [`Self::private`], but as the large registries do it: another server checks the password, and gives a
    /// token for `repository`.
    pub fn with_tokens(scratch: &Scratch, repository: &str) -> Self {
        let tls = tls(scratch);
        scratch.write("www/token", json!({"token": token(scratch, repository)}).to_string());
        let service = Web::start_tls(scratch, Web::PRIVATE);
        let (realm, authority) = (format!("{}/token", service.url), scratch.path("ca.pem"));
        let auth = json!({"token": {"realm": realm, "service": "test", "issuer": "test", "rootcertbundle": authority}});
        Self::start(Scratch::new(), tls, auth, Some(service))
    }

    fn start(own: Scratch, tls: Value, auth: Value, token_service: Option<Web>) -> Self {
        let mut config = json!({
            "version": 0.1,
            "storage": {"filesystem": {"rootdirectory": own.path("data")}},
            "http": {"addr": "127.0.0.1:0", "secret": "test"},
        });
        if !tls.is_null() {
            (config["http"]["tls"], config["auth"]) = (tls, auth);
        }
        own.write("config.yaml", config.to_string());
        own.write("log", "");
        let command =
            own.command("sh", ["-c", r#"exec "$0" serve config.yaml >>log 2>&1"#]).arg(program("docker-registry"));
        let mut process = command.env("OTEL_TRACES_EXPORTER", "none").spawn();
        let address = || Some(own.read("log").split_once("listening on ")?.1.split_once(['"', ','])?.0.to_owned());
        eventually("the registry listens or ends", || address().is_some() || !process.is_running());
        let host = address().unwrap_or_else(|| panic!("the registry does not start: {}", own.read("log")));
        Self { host, own, _process: process, _token_service: token_service }
    }

    /// How many of the requests so far start with `text`, such as `PUT /v2/`.
    pub fn count(&self, text: &str) -> usize {
        self.own.read("log").matches(&format!("] \"{text}")).count()
    }

    /// The file in which the registry keeps a blob.
    pub fn blob_file(&self, hex: &str) -> std::path::PathBuf {
        self.own.path(format!("data/docker/registry/v2/blobs/sha256/{}/{hex}/data", &hex[..2]))
    }
}

fn tls(scratch: &Scratch) -> Value {
    write_certificates(scratch);
    json!({"certificate": scratch.path("tls.crt"), "key": scratch.path("tls.key")})
}

/// A JSON Web Token for pulling and pushing, signed with `tls.key`.
fn token(scratch: &Scratch, repository: &str) -> String {
    let der = |file| pem::parse(scratch.read(file)).unwrap().into_contents();
    let header = json!({"typ": "JWT", "alg": "ES256", "x5c": [BASE64_STANDARD.encode(der("tls.crt"))]});
    let access = json!([{"type": "repository", "name": repository, "actions": ["pull", "push"]}]);
    let expires = jiff::Timestamp::now().as_second() + 3600;
    let claims = json!({"iss": "test", "aud": "test", "sub": USER, "exp": expires, "access": access});
    let signed = [header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let key = EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &der("tls.key")).unwrap();
    let signature = key.sign(&aws_lc_rs::rand::SystemRandom::new(), signed.as_bytes()).unwrap();
    format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))
}

/// Gives Docker's configuration in the scratch home the password for `hosts`.
pub fn docker_login(scratch: &Scratch, hosts: &[&str]) {
    let entry = json!({"auth": BASE64_STANDARD.encode(format!("{USER}:{PASSWORD}"))});
    let auths: serde_json::Map<_, _> = hosts.iter().map(|host| (host.to_string(), entry.clone())).collect();
    scratch.write(scratch.home().join(".docker/config.json"), json!({"auths": auths}).to_string());
}
