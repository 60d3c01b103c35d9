//! How changes are seen, and what that survives.

use serde_json::json;

use super::{deployment, ensure, finish_job, job, roll_out};
use crate::support::{Fault, Space, block_on, eventually};

#[test]
fn there_is_one_watch_for_each_kind_and_none_for_what_is_ready() {
    let space = Space::new();
    let config = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}});
    let objects = [config, deployment("a"), deployment("b"), deployment("c"), job("a")];
    let watches = |action: &dyn Fn()| {
        let requests = space.requests_during(action).into_iter().filter(|request| request.verb == "watch");
        let mut watches: Vec<_> = requests.map(|request| (request.resource, request.name)).collect();
        watches.sort();
        watches
    };
    let first = watches(&|| {
        let mut run = ensure(&space, &objects).spawn();
        run.wait_for("not started");
        for name in ["a", "b", "c"] {
            roll_out(&space, name, 1);
        }
        finish_job(&space, "a", true);
        run.wait().ok();
    });
    assert_eq!(first, [("deployments".into(), String::new()), ("jobs".into(), "a".into())]);
    assert_eq!(watches(&|| drop(ensure(&space, &objects).ok())), []);
}

#[test]
fn a_change_while_the_watch_is_down_is_not_missed() {
    let space = Space::new();
    let proxy = space.proxy();
    let mut run = ensure(&space, &[deployment("web")]).kubeconfig(proxy.kubeconfig()).spawn();
    run.wait_for("0 of 1 pods created");
    roll_out(&space, "web", 0);
    run.wait_for("0 of 1 pods ready");

    proxy.fail_when(|_, _| Some(Fault::Reset));
    proxy.cut();
    eventually("the run tries again", || !proxy.faults().is_empty());
    roll_out(&space, "web", 1);
    proxy.fail_when(|_, _| None);
    run.wait().ok();
}

#[test]
fn an_expired_version_leads_to_a_list_and_a_new_watch() {
    let space = Space::new();
    let proxy = space.proxy();
    let mut expired = 0..2;
    proxy.fail_when(move |_, path| {
        (path.contains("watch=true") && expired.next().is_some()).then_some(Fault::Status(410))
    });
    let run = ensure(&space, &[deployment("web")]).kubeconfig(proxy.kubeconfig()).spawn();
    eventually("a watch gets through", || space.requests().iter().any(|request| request.verb == "watch"));
    roll_out(&space, "web", 1);
    run.wait().ok();
    assert_eq!(proxy.faults().len(), 2);
}

/// A server that has just started holds no history, and says so within the stream.
#[test]
fn a_wait_outlives_the_api_server() {
    let space = Space::private();
    let mut run = ensure(&space, &[deployment("web")]).spawn();
    run.wait_for("0 of 1 pods created");
    space.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: later}}");
    block_on(space.sandbox().restart_api_server()).unwrap();
    roll_out(&space, "web", 1);
    run.wait().ok();
}

#[test]
fn a_user_who_may_not_watch_or_list_polls() {
    let space = Space::new();
    for (name, verbs) in [("lister", &["get", "create", "patch", "list"][..]), ("getter", &["get", "create", "patch"])]
    {
        let role = format!("{name}-{}", space.namespace());
        space.apply(json!({
            "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": role},
            "rules": [{"apiGroups": ["", "apps"], "resources": ["configmaps", "deployments"], "verbs": verbs}],
        }));
        let mut run = ensure(&space.with_role(&role), &[deployment(name)]).spawn();
        run.wait_for("0 of 1 pods created");
        roll_out(&space, name, 0);
        run.wait_for("0 of 1 pods ready");
        roll_out(&space, name, 1);
        run.wait().ok();
    }
}

#[test]
fn a_timeout_says_when_the_server_was_the_trouble() {
    let space = Space::new();
    let proxy = space.proxy();
    proxy.fail_when(|_, path| path.contains("watch=true").then_some(Fault::Status(503)));
    ensure(&space, &[deployment("web")])
        .kubeconfig(proxy.kubeconfig())
        .args("--timeout 3s")
        .fails_with("0 of 1 pods created")
        .says("this may be out of date: injected 503");
}
