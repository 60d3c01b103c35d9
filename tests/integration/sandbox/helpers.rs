//! Other tests prove things by counting writes and injecting faults, so those tools are tested too.

use serde_json::json;

use crate::support::{Fault, Space, block_on, eventually};

fn config_maps(count: usize) -> String {
    (0..count).map(|i| format!("---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: map-{i}}}\n")).collect()
}

#[test]
fn a_space_counts_only_its_own_writes() {
    let (space, other) = (Space::new(), Space::new());
    let writes = space.writes_during(|| {
        space.kubectl("create configmap mine").ok();
        space.kubectl("create configmap rehearsed --dry-run=server").ok();
        space.kubectl("delete configmap mine --dry-run=server").ok();
        other.kubectl("create configmap theirs").ok();
        space.patch("cm", "mine", json!({"data": {"edited": "by hand"}}));
    });
    assert_eq!(writes, [format!("create configmaps {}/mine", space.namespace())]);
    assert_eq!(space.names("ConfigMap"), ["mine"]);
    assert_eq!(space.in_namespace(other.namespace()).names("configmaps"), ["theirs"]);
}

#[test]
fn an_editor_is_confined_to_its_namespace() {
    let editor = Space::new().editor();
    editor.kubectl("create secret generic allowed").ok();
    editor.kubectl("create secret generic denied -n default").fails_with("forbidden");
    editor.kubectl("get namespaces").fails_with("forbidden");
}

#[test]
fn a_reset_comes_before_or_after_the_write() {
    let space = Space::new();
    let proxy = space.proxy();
    for (name, fault) in [("refused", Fault::Status(503)), ("before", Fault::Reset), ("after", Fault::ResetAfter)] {
        proxy.fail_when(move |method, _| (method == "POST").then_some(fault));
        let message = if name == "refused" { "injected 503" } else { "connection reset" };
        space.kubectl(["create", "configmap", name]).kubeconfig(proxy.kubeconfig()).fails_with(message);
    }
    assert_eq!(space.names("ConfigMap"), ["after"]);
}

#[test]
fn a_seed_decides_the_faults() {
    let faults = |seed| {
        let space = Space::new();
        let proxy = space.proxy();
        proxy.fail_randomly(0.5, seed, Fault::ALL);
        let mut config = proxy.config();
        config.default_retry = false;
        let failures = block_on(async {
            let client = kube::Client::try_from(config).unwrap();
            let mut failures = 0;
            for _ in 0..60 {
                let request = http::Request::get(format!("/api/v1/namespaces/{}", space.namespace()));
                failures += usize::from(client.request_text(request.body(Vec::new()).unwrap()).await.is_err());
            }
            failures
        });
        assert_eq!(failures, proxy.faults().len());
        proxy.faults()
    };
    let first = faults(1);
    assert!((15..45).contains(&first.len()) && Fault::ALL.iter().all(|fault| first.contains(fault)), "{first:?}");
    assert_eq!(first, faults(1));
    assert_ne!(first, faults(2));
}

#[test]
fn a_watch_streams_until_it_is_cut() {
    let space = Space::new();
    let proxy = space.proxy();
    let path = format!("/api/v1/namespaces/{}/configmaps?watch=true&resourceVersion=0", space.namespace());
    let mut watch = space.kubectl(["get", "--raw", &path]).kubeconfig(proxy.kubeconfig()).spawn();
    eventually("the watch is open", || space.requests().iter().any(|request| request.verb == "watch"));
    space.apply(config_maps(1));
    watch.wait_for("map-0");
    proxy.cut();
    watch.wait().fails_with("connection reset");
}

#[test]
fn a_client_is_killed_at_an_exact_write() {
    let space = Space::new();
    let proxy = space.proxy();
    let apply = || space.kubectl("apply --server-side --validate=false -f -").stdin(config_maps(3));
    assert!(proxy.kill_after_write(2, apply()));
    assert_eq!(space.names("ConfigMap"), ["map-0", "map-1"]);
    assert!(!proxy.kill_after_write(4, apply()));
    assert_eq!(space.names("ConfigMap").len(), 3);
}

#[test]
fn an_action_runs_between_two_writes() {
    let space = Space::new();
    let (proxy, (seen, names)) = (space.proxy(), std::sync::mpsc::channel());
    let observer = space.clone();
    proxy.after_write(1, move || seen.send(observer.names("ConfigMap")).unwrap());
    space.kubectl("create --validate=false -f -").stdin(config_maps(2)).kubeconfig(proxy.kubeconfig()).ok();
    assert_eq!(names.try_recv().unwrap(), ["map-0"]);
}
