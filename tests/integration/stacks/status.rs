//! The status in the cluster.

use super::*;
use crate::support::{eventually, repo};

const OBJECT: &str = "deployer.stack.platform";

#[test]
fn it_is_written_as_the_run_goes_and_not_by_a_run_that_changes_nothing() {
    let space = Space::new();
    write_chart(&space, "chart");
    let chart = "- {name: chart, chart: chart, values: {word: swordfish}}\n".into();
    write_steps(&space, &[chart, held_step("slow", "needs: chart"), step("last", "needs: slow")]);
    let mut run = ensure(&space, "").spawn();
    run.wait_for("waiting    [slow]");
    let during = status(&space);
    assert_eq!(
        (&during["state"], states(&during)),
        (&json!("running"), "chart:succeeded slow:running last:pending".into())
    );
    assert!(during["steps"][1]["started"].is_string() && during["steps"][1]["ended"].is_null(), "{during:#}");
    release(&space, "slow");
    run.wait().ok();

    let after = status(&space);
    let first = &after["steps"][0];
    let time = |key: &str| first[key].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    assert!(time("started") <= time("ended"));
    assert_eq!(first["message"], "1 created");
    assert_eq!(
        first["release"],
        json!({"name": first["name"], "namespace": space.namespace(), "revision": 1, "source": "mirror", "version": "1.2.3"})
    );
    assert_eq!(after["cluster"]["kubernetesVersion"], space.request("GET", "/version", None)["gitVersion"]);
    assert!(!space.get("ConfigMap", OBJECT).to_string().contains("swordfish"));
    space.assert_no_writes(|| ensure(&space, "").ok().prints("3 steps, none changed"));

    space.delete("ConfigMap", "last");
    eventually("the object is gone", || !space.exists("ConfigMap", "last"));
    ensure(&space, "").ok();
    assert_eq!(status(&space)["steps"][0]["message"], "1 unchanged");
}

#[test]
fn it_ends_with_the_nodes_and_their_roles() {
    let space = Space::new();
    let (role, head, plain) =
        (space.namespace(), format!("{}-head", space.namespace()), format!("{}-plain", space.namespace()));
    let labels = json!({"node-role.kubernetes.io/control-plane": "", format!("node-role.kubernetes.io/{role}"): ""});
    space.apply(json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": head, "labels": labels}}));
    space.apply(json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": plain}}));
    let addresses = json!([{"type": "Hostname", "address": "head"}, {"type": "InternalIP", "address": "127.0.0.1"}]);
    space.patch_status("Node", &head, json!({"addresses": addresses}));
    write_steps(&space, &[step("a", "")]);
    ensure(&space, "").ok();
    space.delete("Node", &head);
    space.delete("Node", &plain);

    let cluster = &status(&space)["cluster"];
    let nodes = cluster["nodes"].as_array().unwrap();
    assert!(nodes.contains(&json!({"name": head, "address": "127.0.0.1", "roles": ["control-plane", role]})));
    assert!(nodes.contains(&json!({"name": plain, "roles": ["worker"]})));
    assert_eq!(cluster["nodeCounts"][role], 1);
    space.deployer("stack status platform").ok().prints(&format!("127.0.0.1   control-plane,{role}"));
}

#[test]
fn a_user_of_one_namespace_can_run_a_stack() {
    let space = Space::new().editor();
    write_steps(&space, &[step("a", "")]);
    ensure(&space, "").ok();
    assert_eq!(status(&space)["cluster"]["nodes"], Value::Null);
    space.deployer("stack remove platform").ok();
    space.deployer("stack status platform").fails_with("there is no stack `platform`");
}

#[test]
fn it_is_found_in_another_namespace_but_removed_only_when_that_is_named() {
    let space = Space::new();
    let name = format!("{}-own", space.namespace());
    space.write(
        "stack.yaml",
        format!("{}namespace: {name}\nsteps:\n{}", HEAD.replace("platform", &name), step("a", "")),
    );
    ensure(&space, "").ok();
    space.deployer(format!("stack status {name}")).ok().prints(&format!("stack {name}/{name}: succeeded"));
    space
        .assert_no_writes(|| space.deployer(format!("stack remove {name}")).fails_with(&format!("--namespace {name}")));
    space.deployer(format!("stack remove {name} -n {name}")).ok();
    assert!(!space.in_namespace(&name).exists("ConfigMap", "a"));
}

#[test]
fn the_first_format_is_read_and_a_later_one_is_left_alone() {
    let space = Space::new();
    let stored = space.apply(std::fs::read_to_string(repo("testdata/formats/stack-status-1.yaml")).unwrap());
    let mut written: Value = serde_json::from_str(stored["data"]["status"].as_str().unwrap()).unwrap();
    written["steps"][0]["release"]["name"] = "dns".into();
    written["steps"][3]["release"]["name"] = "old".into();
    let mut shown = status(&space);
    shown.as_object_mut().unwrap().retain(|key, _| key != "live" && key != "healthy");
    assert_eq!(shown, written);
    space.deployer("stack status platform").ok().prints("kube-system/dns r3 (coredns 1.43.0) in edge");

    space.patch("ConfigMap", OBJECT, json!({"data": {"format": "2"}}));
    write_steps(&space, &[step("a", "")]);
    space.assert_no_writes(|| ensure(&space, "").fails_with("it has format 2").says("newer version"));
}
