//! What counts as ready, failed and gone.

use std::time::Duration;

use deployer::{Deployer, WaitFor, Yaml};
use serde_json::{Value, json};

use super::{claim, deployment, ensure, finish_job, gizmo, held, job, pod_spec, record_event, roll_out, workload};
use crate::support::{Fault, Space, block_on, eventually};

fn simulated(mut object: Value, outcome: Option<&str>) -> Value {
    object["metadata"]["annotations"] = outcome.map(|outcome| json!({"sandbox.deployer/simulate": outcome})).into();
    object
}

#[test]
fn every_built_in_kind_gets_ready() {
    let space = Space::new();
    let workloads = ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"].map(|kind| workload(kind, "a"));
    let others = [job("a"), claim("a", "any"), held("v1", "Pod", "a", pod_spec("Always"))];
    let objects: Vec<_> = workloads.into_iter().chain(others).map(|object| simulated(object, None)).collect();
    ensure(&space, &objects).ok();
    assert_eq!(space.get("StatefulSet", "a")["status"]["readyReplicas"], 1);
    assert_eq!(space.get("Job", "a")["status"]["succeeded"], 1);
}

#[test]
fn a_run_that_changes_nothing_still_waits() {
    let space = Space::new();
    space.write("web.yaml", deployment("web").to_string());
    space.deployer("ensure-yaml -f web.yaml").ok();
    let mut run = space.deployer("ensure-yaml -f web.yaml --wait").spawn();
    run.wait_for("0 of 1 pods created");
    roll_out(&space, "web", 1);
    run.wait().ok().prints("unchanged");
}

#[test]
fn the_status_of_the_generation_before_is_not_ready() {
    let space = Space::new();
    let mut web = deployment("web");
    space.apply(&web);
    roll_out(&space, "web", 1);
    web["spec"]["minReadySeconds"] = json!(1);
    let mut run = ensure(&space, &[web]).spawn();
    run.wait_for("has not seen generation 2");
    roll_out(&space, "web", 1);
    run.wait().ok();
}

#[test]
fn a_rollback_is_not_failed_by_the_deadline_that_it_undoes() {
    let space = Space::new();
    let mut web = deployment("web");
    space.apply(&web);
    let late = json!([{"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}]);
    space.patch_status("Deployment", "web", json!({"observedGeneration": 1, "conditions": late}));
    let mut change = |generation: u8| {
        web["spec"]["minReadySeconds"] = json!(generation);
        let mut run = ensure(&space, &[web.clone()]).spawn();
        run.wait_for("has not seen generation");
        space.patch_status("Deployment", "web", json!({"observedGeneration": generation}));
        run
    };
    // A failure that is never withdrawn does count.
    change(2).wait().fails_with("ProgressDeadlineExceeded").lacks("timed out");
    let run = change(3);
    roll_out(&space, "web", 1);
    run.wait().ok();
}

#[test]
fn all_are_ready_at_the_same_time() {
    let space = Space::new();
    let mut run = ensure(&space, &[deployment("a"), deployment("b")]).spawn();
    run.wait_for("/b: 0 of 1 pods created");
    roll_out(&space, "a", 1);
    roll_out(&space, "a", 0);
    roll_out(&space, "b", 1);
    run.wait_for("/b after");
    assert!(run.is_running());
    roll_out(&space, "a", 1);
    run.wait().ok().says("/a: 0 of 1 pods ready");
}

#[test]
fn what_cannot_recover_fails_at_once() {
    let space = Space::new();
    let pod = held("v1", "Pod", "bad", pod_spec("Never"));
    for (object, cause) in [
        (job("bad"), "BackoffLimitExceeded"),
        (deployment("bad"), "ProgressDeadlineExceeded"),
        (pod, "exited with code 1"),
    ] {
        ensure(&space, &[deployment("slow"), simulated(object, Some("fail"))]).fails_with(cause).lacks("timed out");
    }

    let stalled = gizmo(&space, "a");
    space.apply(&stalled);
    let conditions = json!([{"type": "Stalled", "status": "True", "message": "no such size"}]);
    space.patch_status("Gizmo", "a", json!({"conditions": conditions}));
    ensure(&space, &[stalled]).fails_with("stalled: no such size").lacks("timed out");
}

#[test]
fn a_crashing_or_unschedulable_pod_may_recover() {
    let space = Space::new();
    let mut run = ensure(&space, &[held("v1", "Pod", "a", pod_spec("Always"))]).spawn();
    run.wait_for("not scheduled yet");
    space.patch_status(
        "Pod",
        "a",
        json!({"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}),
    );
    run.wait_for("Unschedulable");
    let crashing = json!([{"name": "app", "state": {"waiting": {"reason": "CrashLoopBackOff"}}}]);
    space.patch_status("Pod", "a", json!({"phase": "Running", "conditions": null, "containerStatuses": crashing}));
    run.wait_for("CrashLoopBackOff");
    space.patch_status("Pod", "a", json!({"conditions": [{"type": "Ready", "status": "True"}]}));
    run.wait().ok();
}

#[test]
fn a_job_that_is_cleaned_up_is_judged_by_how_it_ended() {
    let space = Space::new();
    let mut run = ensure(&space, &[job("a"), job("b")]).spawn();
    run.wait_for("/b: not started");
    finish_job(&space, "a", true);
    space.delete("Job", "a");
    finish_job(&space, "b", true);
    run.wait().ok();

    let mut run = ensure(&space, &[job("c")]).spawn();
    run.wait_for("not started");
    space.delete("Job", "c");
    run.wait().fails_with("deleted before it was seen to finish");
}

#[test]
fn a_claim_that_waits_for_its_first_consumer_is_ready() {
    let space = Space::new();
    let class = format!("late-{}", space.namespace());
    space.apply(json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": class},
        "provisioner": "example.com/none", "volumeBindingMode": "WaitForFirstConsumer",
    }));
    ensure(&space, &[claim("a", &class)]).ok();

    // Once a pod is scheduled, the volume is due.
    space.patch("pvc", "a", json!({"metadata": {"annotations": {"volume.kubernetes.io/selected-node": "n"}}}));
    ensure(&space, &[claim("a", &class)]).args("--timeout 2s").fails_with("not bound to a volume");

    // This user cannot read the class, and learns of it from the volume controller.
    let mut run = ensure(&space.editor(), &[claim("b", &class)]).spawn();
    run.wait_for("not bound to a volume");
    record_event(&space, json!({"kind": "PersistentVolumeClaim", "name": "b"}), "Normal", "WaitForFirstConsumer", "");
    run.wait().ok();
}

#[test]
fn an_api_service_must_be_available() {
    let space = Space::private();
    let service = json!({
        "apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": "v1.absent.example.com"},
        "spec": {
            "group": "absent.example.com", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1,
            "service": {"namespace": space.namespace(), "name": "absent"},
        },
    });
    ensure(&space, &[service]).spawn().wait_for("not available: ServiceNotFound");
}

#[test]
fn wait_for_takes_a_condition_or_a_field() {
    let space = Space::new();
    let criteria = "--wait-for Gizmo/a:condition=Synced --wait-for gizmo/a:jsonpath={.status.phase}=Up";
    let mut run = ensure(&space, &[gizmo(&space, "a")]).args(criteria).spawn();
    run.wait_for("it has no condition Synced yet");
    space.patch_status("Gizmo", "a", json!({"phase": "Down", "conditions": [{"type": "Synced", "status": "True"}]}));
    run.wait_for(r#".status.phase is "Down", not "Up""#);
    space.patch_status("Gizmo", "a", json!({"phase": "Up"}));
    run.wait().ok();
}

#[test]
fn the_library_takes_a_closure() {
    let space = Space::new();
    let (seen, sizes) = std::sync::mpsc::channel();
    let is_large = move |gizmo: &Value| {
        seen.send(gizmo["status"]["size"].clone()).unwrap();
        gizmo["status"]["size"] == 3
    };
    let yaml = Yaml::new(gizmo(&space, "a").to_string())
        .wait(Duration::from_secs(60))
        .wait_for(WaitFor::custom("Gizmo/a", is_large).unwrap());
    let config = space.config();
    let run = std::thread::spawn(move || block_on(async { Deployer::new(config)?.ensure_yaml(yaml).await }));
    assert_eq!(sizes.recv().unwrap(), Value::Null);
    space.patch_status("Gizmo", "a", json!({"size": 3}));
    run.join().unwrap().unwrap();
    assert_eq!(sizes.try_iter().last(), Some(json!(3)));
}

#[test]
fn a_criterion_for_no_object_is_refused_before_any_write() {
    let space = Space::new();
    for option in ["--wait-for Deployment/wep:condition=Available", "--output-field x=Deployment/wep:.spec"] {
        let run = ensure(&space, &[deployment("web")]).args(option);
        space.assert_no_writes(|| run.fails_with("Deployment/wep is not among").says("did you mean Deployment/web?"));
    }
    ensure(&space, &[deployment("web")])
        .args("--wait-for Deployment/web")
        .run()
        .exits_with(2)
        .says("KIND/NAME:condition=");
}

#[test]
fn an_output_is_waited_for_and_a_secret_one_is_masked() {
    let space = Space::new();
    let balancer = held("v1", "Service", "web", json!({"type": "LoadBalancer", "ports": [{"port": 80}]}));
    let secret =
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "data": {"key": "aHVudGVyMg=="}});
    let outputs =
        "--output-field ip=Service/web:.status.loadBalancer.ingress[0].ip --output-field key=Secret/db:.data.key";
    let mut run = ensure(&space, &[balancer, secret]).args(outputs).spawn();
    run.wait_for("is not set, which the output ip needs");
    space.patch_status("Service", "web", json!({"loadBalancer": {"ingress": [{"ip": "127.0.0.1"}]}}));
    run.wait().ok().prints("127.0.0.1").lacks("aHVudGVyMg");
}

#[test]
fn remove_waits_for_the_object_and_not_for_its_successor() {
    let space = Space::new();
    ensure(&space, &[gizmo(&space, "a")]).ok();
    space.patch("Gizmo", "a", json!({"metadata": {"finalizers": ["example.com/backup", "example.com/dns"]}}));
    let conditions = json!([{"type": "Ready", "status": "False", "message": "the zone is locked"}]);
    space.patch_status("Gizmo", "a", json!({"conditions": conditions}));
    let remove = || space.deployer("remove -f objects.yaml --wait");
    remove()
        .args("--timeout 2s")
        .fails_with("timed out")
        .says("held by the finalizers example.com/backup, example.com/dns; last error: the zone is locked");

    // The run is cut off while the object goes and comes back, and then finds its version expired.
    let proxy = space.proxy();
    let mut run = remove().kubeconfig(proxy.kubeconfig()).spawn();
    run.wait_for("held by the finalizers");
    proxy.fail_when(|_, _| Some(Fault::Reset));
    proxy.cut();
    space.patch("Gizmo", "a", json!({"metadata": {"finalizers": null}}));
    eventually("it is gone", || !space.exists("Gizmo", "a"));
    space.apply(gizmo(&space, "a"));
    proxy.fail_when(|_, path| path.contains("watch=true").then_some(Fault::Status(410)));
    run.wait().ok();
    assert!(space.exists("Gizmo", "a"));
}
