//! What a timeout or a failure says of the cause underneath.

use serde_json::{Value, json};

use super::kubelet::Kubelet;
use super::{claim, deployment, ensure, finish_job, held, job, pod_spec, record_event, workload};
use crate::support::Space;

/// Makes a pod that the workload `app` selects, with `extra` in its spec and this status.
fn add_pod(space: &Space, app: &str, name: &str, extra: Value, status: Value) {
    let mut pod = held("v1", "Pod", name, pod_spec("Always"));
    json_patch::merge(&mut pod, &json!({"metadata": {"labels": {"app": app}}, "spec": extra}));
    space.apply(pod);
    space.patch_status("Pod", name, status);
}

fn waiting(phase: &str, reason: &str, message: &str) -> Value {
    json!({"phase": phase, "containerStatuses": [{"name": "app", "state": {"waiting": {"reason": reason, "message": message}}}]})
}

#[test]
fn a_timeout_names_each_object_and_the_cause_beneath_it() {
    let space = Space::new();
    let node = Kubelet::start(&space, |request| match request.contains("previous=true") {
        true => "starting\n\x1b[31mpanic: no database\x1b[0m\n",
        false => "the run that has only just begun\n",
    });
    for name in ["image-1", "image-2"] {
        add_pod(&space, "image", name, json!({}), waiting("Pending", "ImagePullBackOff", "app:1 not found"));
    }
    add_pod(&space, "crash", "crash-1", json!({"nodeName": node.name()}), waiting("Running", "CrashLoopBackOff", ""));
    let unschedulable =
        json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "0/3 nodes fit"});
    let volumes = json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]});
    add_pod(&space, "db", "db-0", volumes, json!({"conditions": [unschedulable]}));
    space.apply(claim("data", "absent"));
    let warn = |kind, name, reason, message| {
        record_event(&space, json!({"kind": kind, "name": name}), "Warning", reason, message)
    };
    warn("PersistentVolumeClaim", "data", "ProvisioningFailed", "no class absent");
    warn("ReplicaSet", "quota-7d9f6c", "FailedCreate", "exceeded quota: pods");
    warn("ReplicaSet", "quota-other-7d9f6c", "FailedCreate", "somebody else's trouble");

    let objects = [deployment("image"), deployment("crash"), deployment("quota"), workload("StatefulSet", "db")];
    let outcome = ensure(&space, &objects).args("--timeout 3s").fails_with("timed out");
    let error =
        outcome.stderr.split_once("error: ").unwrap().1.replace(space.namespace(), "ns").replace("image-2", "image-1");
    let expected = "\
timed out after 3s waiting until 4 objects are ready
  Deployment/ns/image: 0 of 1 pods created
    pod image-1 and 1 more: container app: ImagePullBackOff: app:1 not found
  Deployment/ns/crash: 0 of 1 pods created
    pod crash-1: container app: CrashLoopBackOff
      last log lines of container app:
      | starting
      | panic: no database
  Deployment/ns/quota: 0 of 1 pods created
    event: FailedCreate: exceeded quota: pods
  StatefulSet/ns/db: 0 of 1 pods created
    pod db-0: Unschedulable: 0/3 nodes fit
      claim data: not bound to a volume
        event: ProvisioningFailed: no class absent
";
    assert_eq!(error, expected);
}

#[test]
fn a_long_wait_tells_the_cause_before_it_ends() {
    let space = Space::new();
    add_pod(&space, "web", "web-1", json!({}), waiting("Pending", "ImagePullBackOff", "app:1 not found"));
    let mut run = ensure(&space, &[deployment("web")]).spawn();
    run.wait_for("0 of 1 pods created; pod web-1: container app: ImagePullBackOff: app:1 not found");
}

#[test]
fn a_failed_hook_shows_the_last_lines_of_its_pod() {
    let space = Space::new();
    let node = Kubelet::start(&space, |_| "migrating\ncolumn \"age\" does not exist\n");
    let mut hook = job("migrate");
    hook["metadata"]["annotations"]["helm.sh/hook"] = json!("pre-install");
    space.write("app/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}");
    space.write("app/templates/hook.yaml", serde_yaml::to_string(&hook).unwrap());

    let mut run = space.deployer("ensure-chart app ./app").spawn();
    run.wait_for("not started");
    let mut pod = held("v1", "Pod", "migrate-1", pod_spec("Never"));
    pod["metadata"]["labels"] = space.get("Job", "migrate")["spec"]["selector"]["matchLabels"].clone();
    pod["spec"]["nodeName"] = node.name().into();
    space.apply(pod);
    let containers = json!([{"name": "app", "state": {"terminated": {"exitCode": 3}}}]);
    space.patch_status("Pod", "migrate-1", json!({"phase": "Failed", "containerStatuses": containers}));
    finish_job(&space, "migrate", false);
    run.wait()
        .fails_with("BackoffLimitExceeded")
        .says("pod migrate-1: container app: exited with code 3")
        .says("| column \"age\" does not exist");
}
