//! Every kubeconfig that kubectl takes works, and one that cannot work gives one clear error.

mod credentials;
mod helm_settings;
mod oidc;
mod proxies;
mod self_signed;

use std::sync::atomic::{AtomicUsize, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::{Cmd, Space, program};

/// A space, and the parts from which to build kubeconfigs for it.
struct Fixture {
    space: Space,
    cluster: Value,
    certificate_user: Value,
    token: String,
}

impl Fixture {
    fn new() -> Self {
        let space = Space::new();
        let own: Value = serde_yaml::from_str(&space.kubeconfig_text()).unwrap();
        let admin: Value = serde_yaml::from_str(&space.sandbox().admin().kubeconfig()).unwrap();
        Self {
            cluster: own["clusters"][0]["cluster"].clone(),
            certificate_user: own["users"][0]["user"].clone(),
            token: admin["users"][0]["user"]["token"].as_str().unwrap().to_owned(),
            space,
        }
    }

    /// A kubeconfig for the sandbox, with `cluster` merged into the usual settings.
    fn kubeconfig(&self, cluster: Value, user: Value) -> Value {
        let mut settings = self.cluster.clone();
        json_patch::merge(&mut settings, &cluster);
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "main",
            "contexts": [{"name": "main", "context": {"cluster": "c", "user": "u", "namespace": self.space.namespace()}}],
            "clusters": [{"name": "c", "cluster": settings}],
            "users": [{"name": "u", "user": user}],
        })
    }

    fn token_user(&self) -> Value {
        json!({"token": self.token})
    }

    fn usual(&self) -> Value {
        self.kubeconfig(json!({}), self.token_user())
    }

    fn ensure(&self, name: &str) -> Cmd {
        self.space.deployer("ensure-yaml -f -").stdin(config_map(name))
    }

    fn ensure_with(&self, kubeconfig: &Value) -> Cmd {
        self.ensure("probe").kubeconfig(self.space.write("config", kubeconfig.to_string()))
    }

    /// With `set_up` applied to each, both kubectl and deployer create an object in this space.
    #[track_caller]
    fn works(&self, set_up: impl Fn(Cmd) -> Cmd) {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        let [theirs, ours] = ["kubectl", "deployer"].map(|by| format!("{by}-{}", NEXT.fetch_add(1, Ordering::Relaxed)));
        // Where it finds no configuration, kubectl would try a well-known port instead.
        let kubectl = self.space.kubectl(["create", "configmap", &theirs]);
        set_up(kubectl.env("KUBERNETES_MASTER", self.space.sandbox().url())).ok();
        set_up(self.ensure(&ours)).ok().lacks(&self.token);
        assert!(self.space.exists("ConfigMap", &theirs) && self.space.exists("ConfigMap", &ours));
    }

    #[track_caller]
    fn works_with(&self, kubeconfig: &Value) {
        let path = self.space.write("kube/config", kubeconfig.to_string());
        self.works(|command| command.kubeconfig(&path));
    }
}

fn config_map(name: &str) -> String {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}).to_string()
}

fn decoded(data: &Value) -> String {
    String::from_utf8(BASE64_STANDARD.decode(data.as_str().unwrap()).unwrap()).unwrap()
}

/// A port of ours on which nothing listens, for as long as the socket is kept.
fn closed_port() -> (tokio::net::TcpSocket, String) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    (socket, address)
}

#[test]
fn the_flag_beats_the_variable_which_beats_the_home_folder() {
    let test = Fixture::new();
    let good = test.space.write("good", test.usual().to_string());
    let refused = test.kubeconfig(json!({}), json!({"token": "wrong"})).to_string();
    let bad = test.space.write("bad", &refused);
    let home = test.space.home().join(".kube/config");

    test.space.write(&home, refused);
    test.works(|command| command.kubeconfig(&good));
    test.works(|command| command.kubeconfig(&bad).arg("--kubeconfig").arg(&good));
    test.space.write(&home, test.usual().to_string());
    test.works(|command| command.env_remove("KUBECONFIG"));
    test.works(|command| command.kubeconfig(""));
}

#[test]
fn a_list_is_merged_and_the_first_entry_wins() {
    let test = Fixture::new();
    let whole = test.usual();
    test.space.write("empty", "");
    // As `kubectl config` leaves a file that it has made.
    let blank = "apiVersion: v1\nkind: Config\ncurrent-context: ''\nclusters: null\ncontexts: null\npreferences: {}\n";
    test.space.write("blank", blank);
    test.space.write("users", json!({"users": whole["users"]}).to_string());
    test.space.write("contexts", json!({"current-context": "main", "contexts": whole["contexts"]}).to_string());
    let mut last = test.kubeconfig(json!({}), json!({"token": "shadowed"}));
    last["current-context"] = "shadowed".into();
    test.space.write("last", last.to_string());
    test.works(|command| command.kubeconfig(":missing:empty::blank:users:contexts:users:last:"));
}

#[test]
fn a_context_is_chosen_by_name_and_brings_its_namespace() {
    let (test, other) = (Fixture::new(), Space::new());
    let mut kubeconfig = test.usual();
    kubeconfig["current-context"] = "other".into();
    kubeconfig["contexts"].as_array_mut().unwrap().extend([
        json!({"name": "other", "context": {"cluster": "c", "user": "u", "namespace": other.namespace()}}),
        json!({"name": "unfinished", "context": {"namespace": "later"}}),
    ]);

    test.ensure_with(&kubeconfig).ok();
    assert_eq!((other.names("ConfigMap"), test.space.names("ConfigMap")), (vec!["probe".to_owned()], vec![]));
    test.works(|command| command.kubeconfig("config").args("--context main"));
    test.works(|command| command.kubeconfig("config").args(["-n", test.space.namespace()]));
    test.ensure_with(&kubeconfig).args("--kube-context main").ok();
    assert!(test.space.exists("ConfigMap", "probe"));

    test.ensure_with(&kubeconfig).args("--context mian").fails_with("no context \"mian\"").says("did you mean main?");
    test.ensure_with(&kubeconfig).args("--context unfinished").fails_with("has no cluster");
    kubeconfig["current-context"] = "".into();
    test.ensure_with(&kubeconfig).fails_with("no current context");
}

#[test]
fn files_are_found_beside_the_kubeconfig() {
    let test = Fixture::new();
    test.space.write("kube/pki/ca.crt", decoded(&test.cluster["certificate-authority-data"]).replace('\n', "\r\n"));
    test.space.write("kube/pki/user.crt", decoded(&test.certificate_user["client-certificate-data"]).trim_end());
    test.space.write("kube/pki/user.key", decoded(&test.certificate_user["client-key-data"]));
    let cluster = json!({"certificate-authority-data": null, "certificate-authority": "pki/ca.crt"});
    test.works_with(
        &test.kubeconfig(cluster, json!({"client-certificate": "pki/user.crt", "client-key": "./pki/user.key"})),
    );
    test.works(|command| command.kubeconfig("kube/config"));

    for ending in ["", "\n", "\r\n"] {
        test.space.write("kube/token", format!("{}{ending}", test.token));
        test.works_with(&test.kubeconfig(json!({}), json!({"tokenFile": "token"})));
    }
    test.works_with(&test.kubeconfig(json!({}), json!({"tokenFile": "token", "token": "stale"})));
}

#[test]
fn settings_are_read_as_leniently_as_by_kubectl() {
    let test = Fixture::new();
    let address = test.space.sandbox().url().replace("https://", "");
    let authority = test.cluster["certificate-authority-data"].as_str().unwrap();
    for cluster in [
        json!({"server": format!("https://{address}/")}),
        json!({"certificate-authority-data": format!("{}\n{}\n", &authority[..76], &authority[76..])}),
        json!({"certificate-authority-data": "", "insecure-skip-tls-verify": true}),
        json!({"certificate-authority": "", "proxy-url": "", "tls-server-name": ""}),
        json!({"tls-server-name": "kubernetes.default.svc", "disable-compression": true}),
    ] {
        test.works_with(&test.kubeconfig(cluster, test.token_user()));
    }
    let mut user = test.certificate_user.clone();
    json_patch::merge(&mut user, &json!({"token": "", "tokenFile": "", "username": "", "password": "", "as": ""}));
    test.works_with(&test.kubeconfig(json!({}), user));
}

#[test]
fn any_encoding_works() {
    let test = Fixture::new();
    let text = test.space.kubeconfig_text();
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for bytes in [
        text.trim_end().as_bytes().to_vec(),
        windows.clone().into_bytes(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        format!("{:#}", test.usual()).replace("  ", "\t").into_bytes(),
    ] {
        let path = test.space.write("config", bytes);
        test.works(|command| command.kubeconfig(&path));
    }
}

#[test]
#[ignore = "needs a private mount namespace; scripts/test runs it where there is one"]
fn a_pod_uses_its_service_account_in_a_mount_namespace() {
    let test = Fixture::new();
    let (space, other) = (&test.space, Space::new());
    space.write("account/token", &test.token);
    space.write("account/ca.crt", decoded(&test.cluster["certificate-authority-data"]));
    space.write("account/namespace", space.namespace());
    let in_pod = |account: &str| {
        let script = format!(
            "mount -t tmpfs tmpfs /var/run && mkdir -p /var/run/secrets/kubernetes.io &&
             cp -r account /var/run/secrets/kubernetes.io/{account} && exec \"$0\" ensure-yaml -f -"
        );
        let pod = space.command("unshare", "--map-root-user --mount").arg(program("sh")).args(["-c", &script]);
        pod.arg(env!("CARGO_BIN_EXE_deployer"))
            .stdin(config_map("probe"))
            .env("KUBERNETES_SERVICE_HOST", "127.0.0.1")
            .env("KUBERNETES_SERVICE_PORT", space.sandbox().url().rsplit(':').next().unwrap())
    };
    in_pod("serviceaccount").ok();
    in_pod("serviceaccount").env("POD_NAMESPACE", other.namespace()).ok();
    assert!(space.exists("ConfigMap", "probe") && other.exists("ConfigMap", "probe"));
    in_pod("misplaced").fails_with("cannot use the pod's service account");
}

#[test]
fn with_no_configuration_no_address_is_guessed() {
    let test = Fixture::new();
    test.ensure("probe").env_remove("KUBECONFIG").fails_with("no cluster is configured").says(".kube/config");
    test.ensure("probe").kubeconfig("/dev/null").fails_with("no cluster is configured");
    test.ensure("probe").args("--kubeconfig /dev/null").fails_with("no cluster is configured");
    test.ensure("probe").args("--kubeconfig typo").fails_with("typo: cannot read the kubeconfig");
    test.ensure_with(&test.kubeconfig(json!({"server": ""}), test.token_user())).fails_with("has no `server`");
}

#[test]
fn a_broken_kubeconfig_is_named_but_not_quoted() {
    let test = Fixture::new();
    for (text, error) in [
        ("users:\n- name: u\n  user: {token: hunter2]\n", "config:3"),
        ("users:\n- name: u\n  user: {token: [hunter2]}\n", "users[0].user.token has the wrong form"),
        ("hunter2\n", "config: not a kubeconfig"),
        ("{kind: Secret, data: {key: hunter2}}", "its kind is not Config"),
    ] {
        test.ensure("probe").kubeconfig(test.space.write("config", text)).fails_with(error).lacks("hunter2");
    }
    for (cluster, user, error) in [
        (json!({"certificate-authority-data": "?"}), json!({}), "certificate-authority-data is not base64"),
        (json!({"certificate-authority-data": "aGk="}), json!({}), "holds no certificate"),
        (json!({}), json!({"tokenFile": "gone"}), "cannot read the token"),
        (json!({}), json!({"client-certificate": "gone.crt", "client-key": "gone.key"}), "gone.crt"),
    ] {
        test.ensure_with(&test.kubeconfig(cluster, user)).fails_with(error);
    }
}

#[test]
fn an_unreachable_or_unknown_server_is_named() {
    let test = Fixture::new();
    let (_socket, dead) = closed_port();
    test.ensure_with(&test.kubeconfig(json!({"server": format!("https://{dead}")}), test.token_user()))
        .fails_with(&format!("cannot reach the API server at https://{dead}"))
        .lacks(&test.token);
    test.ensure_with(&test.kubeconfig(json!({"tls-server-name": "other.test"}), test.token_user()))
        .fails_with("certificate");
}

#[test]
fn a_denied_request_names_the_object_and_the_user() {
    let test = Fixture::new();
    let viewer = test.space.with_role("view");
    let denied = |command: Cmd| command.fails_with("probe").says("forbidden").says(viewer.user().name());
    denied(test.ensure("probe").kubeconfig(viewer.kubeconfig()));
    denied(test.ensure_with(&test.kubeconfig(json!({}), json!({"token": test.token, "as": viewer.user().name()}))));
    test.ensure_with(&test.kubeconfig(json!({}), json!({"token": "hunter2"})))
        .fails_with("credentials")
        .lacks("hunter2");
    assert!(!test.space.exists("ConfigMap", "probe"));
}

#[test]
fn every_request_names_the_program() {
    let test = Fixture::new();
    let requests = test.space.requests_during(|| test.ensure("probe").ok());
    let mut agents: Vec<_> = requests.iter().map(|request| request.user_agent.as_str()).collect();
    agents.dedup();
    assert_eq!(agents, [concat!("deployer/", env!("CARGO_PKG_VERSION"))]);
}
