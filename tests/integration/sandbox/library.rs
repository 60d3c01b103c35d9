//! `deployer::sandbox`: the audit log, the controllers, the egress gate and restarts.

use std::io::Read;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use deployer::ErrorKind;
use deployer::sandbox::Sandbox;
use serde_json::{Value, json};

use crate::support::{Scratch, Space, block_on, eventually};

#[test]
fn the_audit_log_describes_a_request() {
    let space = Space::new();
    space.kubectl("create deployment web --image=web --dry-run=server").ok();
    let request = space.requests().pop().unwrap();
    assert_eq!(request.to_string(), format!("create deployments {}/web (dry run)", space.namespace()));
    assert_eq!((request.group.as_str(), request.code), ("apps", Some(201)));
    assert!(request.user_agent.starts_with("kubectl/") && !request.is_write(), "{request:?}");

    let everyone = block_on(space.sandbox().requests()).unwrap();
    assert!(everyone.contains(&request) && everyone.iter().any(|request| request.user == "admin"));
    assert_eq!(everyone.iter().find(|request| request.user.starts_with("system:sandbox")), None);
}

#[test]
fn the_audit_log_has_a_request_as_soon_as_it_is_answered() {
    let space = Space::new();
    block_on(async {
        let client = space.user().client().unwrap();
        for i in 0..50 {
            let body = json!({"metadata": {"name": format!("map-{i}")}}).to_string().into_bytes();
            let request = http::Request::post(format!("/api/v1/namespaces/{}/configmaps", space.namespace()));
            client.request_text(request.body(body).unwrap()).await.unwrap();
            let requests = space.sandbox().requests_by(space.user().name()).await.unwrap();
            assert_eq!((requests.len(), &requests[i].name), (i + 1, &format!("map-{i}")));
        }
    });
}

#[test]
fn the_controllers_clean_up() {
    let space = Space::new();
    let owner = space.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: owner}}");
    let reference = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": owner["metadata"]["uid"]});
    space.apply(
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "owned", "ownerReferences": [reference]}}),
    );
    space.delete("ConfigMap", "owner");
    eventually("the dependent is collected", || !space.exists("Secret", "owned"));

    space.apply(
        "{apiVersion: batch/v1, kind: Job, metadata: {name: brief}, spec: {ttlSecondsAfterFinished: 0,
          template: {spec: {restartPolicy: Never, containers: [{name: main, image: app}]}}}}",
    );
    eventually("the finished job is removed", || !space.exists("Job", "brief"));

    let claim = space.apply(
        "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
          spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}",
    );
    assert_eq!(claim["metadata"]["finalizers"], json!(["kubernetes.io/pvc-protection"]));
    space.delete("Namespace", space.namespace());
    eventually("the namespace is gone", || !space.exists("Namespace", space.namespace()));
}

/// Registers a webhook for this namespace's ConfigMaps, and returns the error that creating one then meets.
fn call_webhook(space: &Space, client_config: Value) -> String {
    space.apply(json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": space.namespace()},
        "webhooks": [{
            "name": "hook.sandbox.test",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": 5,
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": space.namespace()}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["CREATE"]}],
            "clientConfig": client_config,
        }],
    }));
    let mut error = String::new();
    eventually("the webhook is called", || {
        error = space.kubectl("create configmap probe --dry-run=server").run().stderr;
        error.contains("failed calling webhook")
    });
    error
}

#[test]
fn a_webhook_on_localhost_is_called() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}/", listener.local_addr().unwrap());
    let first_byte = std::thread::spawn(move || {
        let mut byte = [0];
        listener.accept().unwrap().0.read_exact(&mut byte).unwrap();
        byte
    });
    let error = call_webhook(&Space::new(), json!({"url": url}));
    eventually(&format!("the listener is reached ({error})"), || first_byte.is_finished());
    assert_eq!(first_byte.join().unwrap(), [0x16], "a TLS handshake begins so");
}

/// The gate treats 127.0.0.2 as any other host, and a listener there shows whether something got through.
#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "only Linux answers at 127.0.0.2")]
fn a_webhook_elsewhere_is_never_called() {
    let listener = TcpListener::bind("127.0.0.2:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap();

    let by_url = call_webhook(&Space::new(), json!({"url": format!("https://{address}/")}));
    assert!(by_url.contains("the sandbox connects only to localhost"), "{by_url}");

    let space = Space::new();
    space.apply(
        "{apiVersion: v1, kind: Service, metadata: {name: hook}, spec: {type: ExternalName, externalName: 127.0.0.2}}",
    );
    let service = json!({"namespace": space.namespace(), "name": "hook", "port": address.port()});
    let by_service = call_webhook(&space, json!({"service": service}));
    assert!(by_service.contains("unsupported service type"), "{by_service}");

    assert_eq!(listener.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}

#[test]
fn the_api_server_restarts_and_a_drop_leaves_nothing() {
    let space = Space::private();
    let (dir, address) = (space.sandbox().dir().to_owned(), space.sandbox().url().replace("https://", ""));
    for entry in std::fs::read_dir(&dir).unwrap().map(Result::unwrap).filter(|entry| entry.path().is_file()) {
        assert_eq!(entry.metadata().unwrap().permissions().mode() & 0o777, 0o600, "{entry:?}");
    }
    space.kubectl("create configmap before").ok();

    space.sandbox().stop_api_server();
    space.kubectl("get --raw /version").fails_with("refused");
    block_on(space.sandbox().restart_api_server()).unwrap();

    space.kubectl("create deployment after --image=web").ok();
    assert!(space.exists("ConfigMap", "before"));
    eventually("the simulator is back", || space.get("Deployment", "after")["status"]["readyReplicas"] == 1);
    assert_eq!(space.requests().iter().filter(|request| request.is_write()).count(), 2);

    drop(space);
    assert!(!dir.exists());
    assert!(!super::is_listening(&address));
}

#[test]
fn a_missing_program_is_named() {
    let scratch = Scratch::new();
    scratch.write_script("etcd", "");
    let error = block_on(Sandbox::builder().programs(scratch.dir()).start()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Program);
    assert!(error.message().starts_with("cannot find kube-apiserver, kube-controller-manager in /"), "{error}");
}

#[test]
fn a_server_that_ends_or_hangs_shows_its_log() {
    let scratch = Scratch::new();
    for server in ["etcd", "kube-apiserver", "kube-controller-manager"] {
        scratch.write_script(server, "exec sleep 600");
    }
    let builder = Sandbox::builder().programs(scratch.dir());
    let error = block_on(builder.clone().timeout(std::time::Duration::from_millis(200)).start()).unwrap_err();
    assert!(error.message().ends_with("kube-apiserver did not get ready within 200ms"), "{error}");

    scratch.write_script("etcd", "echo 'no space left' >&2; exit 3");
    let error = block_on(builder.start()).unwrap_err();
    assert!(error.message().ends_with("etcd ended unexpectedly (exit status: 3)"), "{error}");
    assert_eq!(error.detail(), Some("no space left"));
}
