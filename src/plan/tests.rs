//! Deciding needs no cluster: these tests give it an input and what was read.

use serde_json::{Value, json};

use super::decide::{Reason, decide};
use super::deletions::{DataFacts, decide_deletions};
use super::successors::make_room;
use super::{ApplyOptions, Decision, Item};
use crate::cluster::Resource;
use crate::spec::IgnoredField;
use crate::spec::Options;

/// An object with the fields of `rest`, which the cluster has just as it is.
fn item(api_version: &str, kind: &str, name: &str, rest: Value) -> Item {
    let resource = Resource::built_in(api_version, kind, &format!("{}s", kind.to_lowercase()), kind != "Namespace");
    let mut item = Item::named(resource, Some("shop"), name);
    json_patch::merge(&mut item.object.body, &rest);
    item.live = Some(item.object.body.clone());
    item
}

fn options() -> ApplyOptions {
    Options::default().resolve("us")
}

fn deleting_data() -> ApplyOptions {
    let mut options = options();
    options.delete_data = true;
    options
}

/// A ConfigMap that we have applied, with `edit` made to the live object since.
fn settings(edit: Value) -> Item {
    let mut item = item("v1", "ConfigMap", "settings", json!({"data": {"mode": "safe"}}));
    let applied = json!({"manager": "us", "operation": "Apply", "fieldsV1": {"f:data": {"f:mode": {}}}});
    item.live.as_mut().unwrap()["metadata"]["managedFields"] = json!([applied]);
    json_patch::merge(item.live.as_mut().unwrap(), &edit);
    item
}

/// The names of the objects that are deleted, in their order.
fn deleted(mut dropped: Vec<Item>, staying: &[&Item], data: &[&Item], options: &ApplyOptions) -> Vec<String> {
    let data = data.iter().map(|item| (item.id.clone(), "it holds data".into())).collect();
    decide_deletions(&mut dropped, staying, DataFacts { data, ..DataFacts::default() }, options);
    dropped.into_iter().filter(|item| item.decision == Decision::Delete).map(|item| item.id.name).collect()
}

#[test]
fn each_write_has_its_reason() {
    let by_helm_3 = json!([{"manager": "us", "operation": "Update", "fieldsV1": {"f:data": {"f:mode": {}}}}]);
    for (item, decision) in [
        (settings(json!({"data": {"theirs": "x"}})), Decision::Unchanged),
        (settings(json!({"data": {"mode": "reckless"}})), Decision::NeedsDryRun),
        (Item { live: None, ..settings(json!({})) }, Decision::Write(Reason::Missing)),
        (Item { former: vec![json!({})], ..settings(json!({})) }, Decision::Write(Reason::InputChanged)),
        (settings(json!({"metadata": {"deletionTimestamp": "now"}})), Decision::Write(Reason::Terminating)),
        (settings(json!({"metadata": {"managedFields": by_helm_3}})), Decision::Write(Reason::OwnershipChanged)),
    ] {
        assert_eq!(decide(&item, &options()), decision);
    }
}

#[test]
fn a_change_of_an_ignored_field_is_none() {
    let mut options = options();
    options.ignored.push(IgnoredField::parse("ConfigMap:data.mode").unwrap());
    let item = Item { former: vec![json!({})], ..settings(json!({"data": {"mode": "theirs"}})) };
    assert_eq!(decide(&item, &options), Decision::Unchanged);
}

#[test]
fn data_stays_with_its_secrets_and_its_namespace_unless_it_may_be_deleted() {
    let [shop, password, claim, web] =
        [("Namespace", "shop"), ("Secret", "password"), ("PersistentVolumeClaim", "claim"), ("Pod", "web")]
            .map(|(kind, name)| item("v1", kind, name, json!({})));
    let all = vec![shop, password, claim.clone(), web];
    assert_eq!(deleted(all.clone(), &[], &[&claim], &options()), ["web"]);
    assert_eq!(deleted(all, &[], &[&claim], &deleting_data()), ["web", "claim", "password", "shop"]);
}

#[test]
fn what_the_same_plan_writes_can_keep_an_object() {
    let claim = item("v1", "PersistentVolumeClaim", "data-db-0", json!({}));
    let user =
        item("v1", "Pod", "a", json!({"spec": {"volumes": [{"persistentVolumeClaim": {"claimName": "data-db-0"}}]}}));
    assert!(deleted(vec![claim], &[&user], &[], &deleting_data()).is_empty());

    let store = item("example.com/v1", "Store", "store", json!({}));
    let holds_data = json!({"metadata": {"annotations": {"deployer/holds-data": "true"}}});
    let crd = item("apiextensions.k8s.io/v1", "CustomResourceDefinition", "stores.example.com", holds_data);
    assert_eq!(deleted(vec![store.clone()], &[], &[], &options()), ["store"]);
    assert!(deleted(vec![store], &[&crd], &[], &options()).is_empty());
}

#[test]
fn a_service_goes_first_if_its_node_port_is_taken_over() {
    let service = |name, port: u16| item("v1", "Service", name, json!({"spec": {"ports": [{"nodePort": port}]}}));
    let mut items = [Item { live: None, ..service("new", 30001) }];
    let mut dropped = [service("old", 30001), service("other", 30002)];
    assert!(make_room(&mut items, &mut dropped) && items[0].takes_over);
    assert_eq!(dropped.map(|item| item.decision == Decision::DeleteFirst), [true, false]);
}
