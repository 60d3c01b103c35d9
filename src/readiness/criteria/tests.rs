use serde_json::json;

use super::*;

fn readiness(wait_for: &[&str], outputs: &[&str]) -> Readiness {
    Readiness {
        wait_for: wait_for.iter().map(|text| text.parse().unwrap()).collect(),
        outputs: outputs.iter().map(|text| text.parse().unwrap()).collect(),
        contract_kinds: vec!["Network.example.com".into()],
    }
}

fn id(kind: &str) -> ObjectId {
    ObjectId::new("example.com", kind, Some("prod"), "a:b")
}

fn object() -> Value {
    json!({"metadata": {"generation": 2}, "status": {
        "phase": "a=b", "size": 3, "zones": [{"up": true}, {"up": false}],
        "conditions": [
            {"type": "Synced", "status": "True"},
            {"type": "Degraded", "status": "False", "reason": "Fine"},
            {"type": "Old", "status": "True", "observedGeneration": 1},
        ],
    }})
}

#[test]
fn a_criterion_replaces_the_built_in_rule() {
    for (criterion, reason) in [
        ("condition=synced", None),
        ("condition=Degraded=false", None),
        ("condition=Degraded", Some("condition Degraded is False: Fine")),
        ("condition=Other", Some("it has no condition Other yet")),
        ("condition=Old", Some("its controller has not seen generation 2 yet")),
        ("jsonpath={.status.phase}=a=b", None),
        ("jsonpath=.status.size=3", None),
        ("jsonpath={.status.zones}", None),
        (r#"jsonpath={.status.conditions[?(@.type=="Synced")].status}=True"#, None),
        ("jsonpath={.status.zones[*].up}=true", Some(r#".status.zones[*].up is "false", not "true""#)),
        ("jsonpath={.status.address}", Some(".status.address is not set")),
    ] {
        let readiness = readiness(&[&format!("widget/a:b:{criterion}")], &[]);
        let verdict = readiness.assess(&id("Widget"), &object(), Verdict::pending("built in"));
        assert_eq!(verdict, reason.map_or(Verdict::Done, Verdict::pending), "{criterion}");
    }
}

#[test]
fn a_criterion_overrides_neither_staleness_nor_failure_nor_the_contract() {
    let readiness =
        readiness(&["Widget/a:b:condition=Synced", "Network/a:b:condition=Synced", "Job/a:b:condition=X"], &[]);
    let mut stale = object();
    stale["status"]["observedGeneration"] = json!(1);
    assert_ne!(readiness.assess(&id("Widget"), &stale, Verdict::Done), Verdict::Done);
    assert_eq!(readiness.assess(&id("Network"), &object(), Verdict::pending("asked")), Verdict::pending("asked"));
    let failure = Verdict::Failed("broken".into());
    assert_eq!(readiness.assess(&id("Job"), &object(), failure.clone()), failure);
}

#[test]
fn a_secrets_value_is_in_no_reason() {
    let readiness = readiness(&["Secret/db:jsonpath={.data.key}=d2FudGVk"], &["key=secret/db:.data.key"]);
    let secret = json!({"data": {"key": "Zm91bmQ="}});
    let verdict = readiness.assess(&ObjectId::new("", "Secret", None, "db"), &secret, Verdict::Done);
    assert_eq!(verdict, Verdict::pending(".data.key has another value"));
    assert!(readiness.outputs[0].is_secret());
}

#[test]
fn only_a_required_output_holds_the_wait_up() {
    let optional =
        readiness(&[], &["size=Widget/prod/a:b:.status.size", "a?=Widget/a:b:.none", "b=Widget/a:b:{.none}?"]);
    assert_eq!(optional.assess(&id("Widget"), &object(), Verdict::Done), Verdict::Done);
    assert_eq!(optional.read_outputs([(&id("Widget"), &object())]), [("size".into(), json!(3))].into());

    let required = readiness(&[], &["a=Widget/a:b:.none", "a=Network/a:b:.none"]);
    let reason = ".none is not set, which the output a needs";
    assert_eq!(required.assess(&id("Widget"), &object(), Verdict::Done), Verdict::pending(reason));
    let failure = Verdict::Failed(format!("its controller has finished, but {reason}"));
    assert_eq!(required.assess(&id("Network"), &object(), Verdict::Done), failure);
}

#[test]
fn each_criterion_names_one_object_of_the_input() {
    let ids = ["a", "b"].map(|namespace| ObjectId::new("apps", "Deployment", Some(namespace), "web"));
    let check = |outputs: &[&str]| readiness(&[], outputs).check_targets(&ids).map_err(|error| error.to_string());
    assert_eq!(check(&["x=deployment.apps/a/web:.spec"]), Ok(()));
    assert_eq!(check(&["x=Deployment/a/web:.a", "x=Deployment/b/web:.b"]).unwrap_err(), "two outputs are named x");
    assert!(check(&["x=Deployment/web:.spec"]).unwrap_err().contains("could be Deployment/a/web or Deployment/b/web"));
    assert_eq!(
        check(&["x=deploy/web:.spec"]).unwrap_err(),
        "output x: deploy/web is not among the objects to apply\nhint: did you mean Deployment/web?"
    );
}

#[test]
fn malformed_criteria_are_refused() {
    for text in [
        "",
        "Pod/a",
        "Pod:condition=Ready",
        "Pod/a:condition=",
        "Pod/a:phase=X",
        "Pod/a:jsonpath={.a}X",
        "/a:condition=X",
    ] {
        assert!(text.parse::<WaitFor>().is_err(), "{text}");
    }
    for text in ["", "Pod/a:.b", "=Pod/a:.b", "x=Pod/a", "x=Pod:.b", "x=Pod/a:", "x y=Pod/a:.b", "x=a/b/c/d:.e"] {
        assert!(text.parse::<OutputField>().is_err(), "{text}");
    }
}
