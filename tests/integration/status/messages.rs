//! The cluster that a run names, the namespace that was forgotten, and errors as JSON.

use rustix::process::Signal;

use crate::support::fixtures::config_map;
use crate::support::{Scratch, Space};

#[test]
fn every_run_that_writes_says_first_which_cluster_it_is_for() {
    let space = Space::new();
    let context = space.kubectl("config current-context").ok().stdout;
    let server = space.config().cluster_url.to_string();
    let line = format!("cluster    {}, context {context}", server.trim_end_matches('/'));
    space.write("app.yaml", config_map("a", "{}"));
    // A namesake in another test's namespace would be pointed out.
    let with_name = |text: &str| text.replace("STACK", space.namespace());
    let stack = "{apiVersion: deployer/v1, kind: Stack, name: STACK, steps: [{name: b, yaml: app.yaml}]}";
    space.write("stack.yaml", with_name(stack));
    let runs = "ensure-yaml -f app.yaml --name app -o json; rollback app 1; test app; remove app --wait
        ; ensure-stack -f stack.yaml; stack test STACK; stack rollback STACK 1; stack forget STACK b; stack remove STACK";
    for run in runs.split(';') {
        let outcome = space.deployer(with_name(run)).ok();
        assert!(outcome.stderr.starts_with(&line) && !outcome.stdout.contains("cluster "), "{outcome}");
    }
    for other in
        ["ensure-stack -f stack.yaml --dry-run", "stack remove STACK --dry-run", "remove b --dry-run", "status b"]
    {
        space.deployer(with_name(other)).ok().lacks(&line);
    }
}

#[test]
fn a_release_in_another_namespace_is_pointed_out() {
    let space = Space::new();
    // The name is this test's alone.
    let name = space.namespace();
    space.write("app.yaml", config_map("a", "{}"));
    space.deployer(format!("ensure-yaml -f app.yaml --name {name}")).ok();
    let (lost, elsewhere) = (space.in_namespace("default"), space.in_namespace("kube-public"));
    space.assert_no_writes(|| {
        for command in
            ["remove", "remove --dry-run", "status", "status --revision 1", "history", "rollback", "test", "diff"]
        {
            let outcome = lost.deployer(format!("{command} {name}")).fails_with(&format!("but there is one in {name}"));
            outcome.says(&format!("hint: use --namespace {name}"));
        }
        // Where somebody has chosen the namespace, removing what is absent still succeeds.
        lost.deployer(format!("remove {name} -n default")).ok().prints("is not installed");
        elsewhere.deployer(format!("remove {name}")).ok().says(&format!("but there is one in {name}"));
        lost.deployer(format!("remove {name}-nowhere")).ok().lacks("warning");
    });
    space.editor().deployer("status absent").fails_with("there is no release absent");
}

#[test]
fn any_failure_gives_one_json_document_with_the_error() {
    let space = Space::new();
    space.write("app.yaml", config_map("a", "{}"));
    let failures = [
        ("ensure-yaml -f absent.yaml", "io"),
        ("ensure-yaml -f app.yaml --patch absent.yaml", "io"),
        ("ensure-yaml -f app.yaml --plan-out absent/plan.json", "io"),
        ("ensure-yaml -f - -f -", "input"),
        ("ensure-yaml -f app.yaml --context absent", "config"),
        ("ensure-yaml --no-such-flag", "usage"),
        ("ensure-stack -f absent.yaml", "io"),
        ("ensure-cluster -f absent.yaml --bundle absent.tar", "io"),
        ("plan show absent.json", "io"),
        ("status absent", "notFound"),
        ("history absent", "notFound"),
        ("diff absent 1 2", "notFound"),
        ("stack status absent", "notFound"),
        ("stack history absent", "notFound"),
        ("stack test absent", "notFound"),
        ("stack forget absent a", "notFound"),
    ];
    for (command, kind) in failures {
        let outcome = space.deployer(format!("{command} -o json")).fails_with("error: ");
        let error = &outcome.json()["error"];
        assert!(error["kind"] == kind && error["message"].is_string(), "{outcome}");
    }
    assert_eq!(Scratch::new().deployer("list --output=json").fails_with("error: ").json()["error"]["kind"], "config");
    assert_eq!(space.deployer("status absent").fails_with("error: ").stdout, "");

    let mut run = space.deployer("ensure-yaml -f app.yaml --wait-for ConfigMap/a:condition=Never -ojson").spawn();
    run.wait_for("waiting");
    run.signal(Signal::INT);
    assert_eq!(run.wait().exits_with(130).json()["error"]["kind"], "interrupted");
}
