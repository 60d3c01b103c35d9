//! Several controllers, of which one leads.

use super::*;

#[test]
fn the_other_replica_finishes_an_upgrade_when_the_leader_is_killed() {
    let site = Site::start();
    let mut second = controller(&site.as_new_admin(), "").spawn();
    second.wait_for("waiting for the Lease");
    site.stack("shop", &format!("steps: [{}]", step("app", "one")));
    site.reaches("shop", "Succeeded");
    site.stack("shop", &format!("steps: [{}]", stuck_step("app")));
    site.until("the upgrade is under way", || site.exists("Deployment", "app"));
    assert!(!second.log().contains("is the leader"));

    let Site { space, own, controller } = site;
    controller.kill();
    assert_eq!(space.states("app"), ["deployed", "pending-upgrade"]);
    second.wait_for("this replica is the leader");
    let site = Site { space, own, controller: second };
    let generation = site.get("Deployment", "app")["metadata"]["generation"].clone();
    let conditions = json!([
        {"type": "Available", "status": "True"},
        {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"},
    ]);
    let mut ready = json!({"observedGeneration": generation, "conditions": conditions});
    ["replicas", "updatedReplicas", "readyReplicas", "availableReplicas"]
        .iter()
        .for_each(|count| ready[count] = 1.into());
    site.patch_status("Deployment", "app", ready);
    site.reaches("shop", "Succeeded");
    assert_eq!(site.states("app"), ["superseded", "deployed"]);
}

#[test]
fn a_leader_that_loses_its_lease_stops() {
    let site = Site::start();
    site.patch("Lease", "deployer-controller", json!({"spec": {"holderIdentity": "another"}}));
    site.controller.wait().fails_with("has lost the Lease");
}
