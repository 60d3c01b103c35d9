//! Resources that another controller fulfils.

use std::time::Duration;

use deployer::{Deployer, ErrorCode, ErrorKind, Yaml};
use serde_json::{Value, json};

use super::controller::{Cloud, Controller, FINALIZER, NODES_CIDR, OPERATION};
use super::ensure;
use crate::support::{Space, block_on};

#[expect(dead_code, reason = "its `main` is not called here")]
#[path = "../../../examples/infrastructure.rs"]
mod example;

const VPC: &str = "--output-field vpc=Infrastructure/main:.status.providerStatus.vpc -o json";

fn infrastructure(region: &str) -> [Value; 1] {
    [json!({
        "apiVersion": "extensions.gardener.cloud/v1alpha1", "kind": "Infrastructure",
        "metadata": {"name": "main"}, "spec": {"type": "test", "region": region},
    })]
}

#[test]
fn an_infrastructure_lives_its_whole_life() {
    let space = Space::new();
    let controller = Controller::of_infrastructure(&space);
    let run = |region| ensure(&space, &infrastructure(region)).args(VPC);

    // An error on the way is progress.
    controller.set(Cloud::Fails("the API of the cloud hiccupped", &[]));
    let mut creation = run("north").args("--output-field cidr=Infrastructure/main:.status.nodesCIDR").spawn();
    creation.wait_for("last error: the API of the cloud hiccupped");
    controller.set(Cloud::Works);
    assert_eq!(creation.wait().ok().json()["outputs"], json!({"cidr": NODES_CIDR, "vpc": "vpc-1"}));

    // The removed annotation is not drift.
    assert_eq!(space.get("Infrastructure", "main")["metadata"]["annotations"][OPERATION], Value::Null);
    assert_eq!(space.assert_no_writes(|| run("north").ok()).json()["outputs"]["vpc"], "vpc-1");

    // Each new request is answered anew, however soon it follows.
    assert_eq!(run("north").arg("--reconcile").ok().json()["outputs"]["vpc"], "vpc-2");
    assert_eq!(run("south").ok().json()["outputs"]["vpc"], "vpc-3");

    controller.set(Cloud::Fails("no more networks", &["ERR_INFRA_QUOTA_EXCEEDED"]));
    run("west").fails_with("no more networks (ERR_INFRA_QUOTA_EXCEEDED)").says("raise the quota").lacks("timed out");

    // The next run asks again, and does not take the old error for the answer.
    controller.set(Cloud::Works);
    assert_eq!(run("west").ok().json()["outputs"]["vpc"], "vpc-5");

    space.deployer("remove -f objects.yaml --wait").ok().prints("kept");
    assert_eq!(space.get("Infrastructure", "main")["metadata"]["deletionTimestamp"], Value::Null);

    controller.set(Cloud::Fails("a subnet is still in use", &["ERR_INFRA_DEPENDENCIES"]));
    let remove = || space.deployer("remove -f objects.yaml --delete-data --wait");
    let mut removal = remove().spawn();
    removal.wait_for("last error: a subnet is still in use");
    let annotations = &space.get("Infrastructure", "main")["metadata"]["annotations"];
    assert_eq!(annotations["confirmation.gardener.cloud/deletion"], "true");
    remove().args("--timeout 2s").fails_with("timed out").says(FINALIZER).says("a subnet is still in use");
    controller.set(Cloud::Works);
    removal.wait().ok().says("gone");
    assert!(!space.exists("Infrastructure", "main"));
    remove().ok();
}

#[test]
fn a_release_asks_and_is_left_in_peace_as_plain_yaml_is() {
    let space = Space::new();
    let controller = Controller::of_infrastructure(&space);
    let run = || ensure(&space, &infrastructure("north")).args("--name infra").args(VPC);
    run().ok();
    assert_eq!(space.assert_no_writes(|| run().ok()).json()["outputs"]["vpc"], "vpc-1");
    assert_eq!(run().arg("--reconcile").ok().json()["outputs"]["vpc"], "vpc-2");
    assert_eq!(controller.requests(), 2);

    space.deployer("remove infra --delete-data --wait").ok();
    assert!(!space.exists("Infrastructure", "main"));
}

#[test]
fn a_controller_whose_clock_is_behind_is_believed() {
    let space = Space::new();
    let controller = Controller::of_infrastructure(&space);
    controller.set_clock(-10);
    let run = || ensure(&space, &infrastructure("north")).args(VPC).args("--timeout 30s");
    run().ok();
    space.assert_no_writes(|| run().ok());
    assert_eq!(run().arg("--reconcile").ok().json()["outputs"]["vpc"], "vpc-2");
    controller.set(Cloud::Fails("no more networks", &["ERR_INFRA_QUOTA_EXCEEDED"]));
    run().arg("--reconcile").fails_with("no more networks").lacks("timed out");
}

#[test]
fn an_old_answer_by_a_clock_that_is_ahead_does_not_pass_for_the_new_one() {
    let space = Space::new();
    let controller = Controller::of_infrastructure(&space);
    controller.set_clock(10);
    let run = || ensure(&space, &infrastructure("north")).args(VPC);
    run().ok();
    drop(controller);

    // A controller removes the annotation first, and only then says that it is at work.
    let mut second = run().arg("--reconcile").spawn();
    second.wait_for("has not picked up");
    space.patch("Infrastructure", "main", json!({"metadata": {"annotations": {OPERATION: null}}}));
    second.wait_for("older than the request");
    let later = format!("{:.0}", jiff::Timestamp::now() + jiff::SignedDuration::from_mins(10));
    let answer = json!({"lastOperation": {"lastUpdateTime": later}, "providerStatus": {"vpc": "new"}});
    space.patch_status("Infrastructure", "main", answer);
    assert_eq!(second.wait().ok().json()["outputs"]["vpc"], "new");
}

#[test]
fn a_failure_has_codes_and_says_whether_to_try_again() {
    let space = Space::new();
    let controller = Controller::of_infrastructure(&space);
    let failure = |cloud, seconds| {
        controller.set(cloud);
        let yaml = Yaml::new(infrastructure("north")[0].to_string()).wait(Duration::from_secs(seconds));
        let error = block_on(async { Deployer::new(space.config())?.ensure_yaml(yaml).await }).unwrap_err();
        assert_eq!(error.object().unwrap().name, "main");
        (error.kind(), error.codes().to_vec(), error.is_retryable())
    };
    let listed = Cloud::Fails("bad region", &["ERR_CONFIGURATION_PROBLEM"]);
    assert_eq!(failure(listed, 60), (ErrorKind::Failed, vec![ErrorCode::Configuration], false));
    let in_text = Cloud::Fails("UnauthorizedOperation: CreateVpc", &[]);
    assert_eq!(failure(in_text, 60), (ErrorKind::Failed, vec![ErrorCode::Unauthorized], false));
    let passing = Cloud::Fails("no machines", &["ERR_INFRA_RESOURCES_DEPLETED"]);
    assert_eq!(failure(passing, 4), (ErrorKind::Timeout, vec![ErrorCode::ResourcesDepleted], true));
}

#[test]
fn an_output_of_a_fulfilled_object_is_there_or_optional() {
    let space = Space::new();
    let _controller = Controller::of_infrastructure(&space);
    let run = |output| ensure(&space, &infrastructure("north")).args(["-o", "json", "--output-field", output]);
    assert_eq!(run("egress?=Infrastructure/main:.status.egressCIDRs").ok().json()["outputs"], json!({}));
    run("egress=Infrastructure/main:.status.egressCIDRs")
        .fails_with(".status.egressCIDRs is not set")
        .lacks("timed out");
}

#[test]
fn any_kind_follows_the_contract_on_request() {
    let space = Space::new();
    let controller = Controller::start(&space, "readiness.example.com", "Tunnel");
    let tunnel = [json!({"apiVersion": "readiness.example.com/v1alpha1", "kind": "Tunnel", "metadata": {"name": "a"}})];
    ensure(&space, &tunnel).ok();
    assert_eq!(space.get("Tunnel", "a")["metadata"]["annotations"][OPERATION], Value::Null);

    controller.set(Cloud::Hangs);
    let mut run = ensure(&space, &tunnel).args("--contract-kind Tunnel --reconcile").spawn();
    run.wait_for("Create Processing");
    controller.set(Cloud::Works);
    run.wait().ok();
    assert_eq!(controller.requests(), 1);
}

#[test]
fn the_example_carries_the_cidr_to_a_second_cluster() {
    let (seed, garden) = (Space::new(), Space::private());
    let _controller = Controller::of_infrastructure(&seed);
    garden.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: network}, data: {pods: 100.96.0.0/11}}");

    let (from, to) =
        block_on(async { (Deployer::new(seed.config()).unwrap(), Deployer::new(garden.config()).unwrap()) });
    block_on(example::provision(&from, &to)).unwrap();
    assert_eq!(garden.get("ConfigMap", "network")["data"], json!({"nodes": NODES_CIDR, "pods": "100.96.0.0/11"}));
    garden.assert_no_writes(|| seed.assert_no_writes(|| block_on(example::provision(&from, &to)).unwrap()));
}
