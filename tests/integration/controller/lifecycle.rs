//! A Stack from its creation to its deletion.

use super::*;
use crate::support::{deployer, repo};

#[test]
fn a_stack_becomes_ready_and_then_costs_no_writes() {
    let site = Site::start();
    site.stack("shop", &format!("interval: 1s, vars: {{word: hello}}, steps: [{}]", step("web", "${{ vars.word }}")));
    site.kubectl("wait --for=condition=Ready stack/shop --timeout=60s").ok();
    assert_eq!(site.value("web"), "hello");
    let stack = site.get(STACKS, "shop");
    assert_eq!(stack["status"]["observedGeneration"], 1);
    assert_eq!(stack["status"]["steps"], json!([{"name": "web", "state": "succeeded", "revision": 1}]));
    assert_eq!(["Reconciling", "Stalled"].map(|name| condition(&stack, name)["status"].clone()), ["False", "False"]);
    site.kubectl("get stacks").ok().prints("READY").prints("Succeeded").prints("spec@");
    site.kubectl("explain stack.spec.steps.valuesFrom").ok().prints("Secrets and ConfigMaps");
    site.deployer("stack status shop --check").ok().prints("Stack resource").prints("web r1");
    assert_eq!(site.deployer("stack status shop -o json").ok().json()["controller"]["status"]["observedGeneration"], 1);
    site.helm("status web").ok().prints("deployed");
    site.until("there is an Event", || site.events("Succeeded").len() == 1);
    assert!(site.fetch("/healthz").contains("200 OK"));
    assert_eq!(site.metric(&format!("deployer_stack_ready{{namespace=\"{}\",name=\"shop\"}}", site.namespace())), 1.0);

    let runs = || site.metric("deployer_reconciles_total{reason=\"Succeeded\"}");
    let before = runs();
    let writes = site.own.writes_during(|| site.until("it has looked three more times", || runs() >= before + 3.0));
    assert!(writes.iter().all(|write| write.contains("leases")), "{writes:?}");
}

#[test]
fn a_stack_moves_from_a_laptop_to_the_controller_and_back() {
    let (site, git) = (Site::start(), GitServer::start());
    let file = stack_file(&[step("web", "one")]);
    site.write_all(&file);
    site.deployer("ensure-stack -f stack.yaml").ok();
    let commit = git.commit(&format!("{file}context: laptop-only"));
    site.stack("shop", &from_git(&git));
    site.reaches("shop", "Succeeded");
    assert_eq!(site.get(STACKS, "shop")["status"]["revision"], commit);
    assert_eq!(site.states("web"), ["deployed"]);
    site.deployer("stack remove shop").fails_with("the controller would install this stack again");

    site.delete(STACKS, "shop");
    site.assert_no_writes(|| site.deployer("ensure-stack -f stack.yaml").ok());
    assert_eq!(site.value("web"), "one");
}

#[test]
fn suspend_resume_and_reconcile_do_as_they_say() {
    let (site, git) = (Site::start(), GitServer::start());
    git.commit(&stack_file(&[step("web", "one")]));
    site.stack("shop", &format!("interval: 1h, {}", from_git(&git)));
    site.reaches("shop", "Succeeded");
    let second = git.commit(&stack_file(&[step("web", "two")]));
    site.deployer("stack reconcile shop").ok().prints(&second);
    assert_eq!(site.value("web"), "two");

    site.deployer("stack suspend shop").ok();
    assert_eq!(site.metric("deployer_watches"), 0.0);
    site.edit("web", "by hand");
    site.deployer("stack reconcile shop").fails_with("suspended");
    site.deployer("stack status shop --check").run().exits_with(3).prints("Suspended");
    assert_eq!(site.value("web"), "by hand");
    site.deployer("stack resume shop").ok();
    assert_eq!(site.value("web"), "two");

    git.commit("-- stack.yaml\napiVersion: deployer/v1\nkind: Stack\nname: shop\nsteps: [{name: web, yml: a}]");
    site.deployer("stack reconcile shop").fails_with("is not ready: stack.yaml:4");
    site.deployer("stack suspend absent").fails_with("there is no Stack `absent`");
}

#[test]
fn a_rollback_holds_until_the_source_or_the_spec_changes() {
    let (site, git) = (Site::start(), GitServer::start());
    git.commit(&stack_file(&[step("web", "good")]));
    site.stack("shop", &format!("interval: 1s, {}", from_git(&git)));
    site.reaches("shop", "Succeeded");
    git.commit(&stack_file(&[step("web", "bad")]));
    site.shows("web", "bad");
    site.deployer("stack rollback shop").ok();
    site.reaches("shop", "RolledBack");

    // Neither a pause, a new leader nor drift ends it, and drift goes back to the revision of the rollback.
    site.deployer("stack suspend shop").ok();
    site.deployer("stack resume shop").fails_with("rolled back");
    let Site { space, own, mut controller } = site;
    controller.signal(rustix::process::Signal::TERM);
    controller.wait().ok();
    space.patch("ConfigMap", "web", json!({"data": {"value": "by hand"}}));
    let site = Site { controller: super::controller(&own, "--allow-source 127.0.0.1").spawn(), space, own };
    site.shows("web", "good");
    site.deployer("stack reconcile shop").fails_with("rolled back");
    assert_eq!(site.states("web").len(), 3);

    git.commit(&stack_file(&[step("web", "fixed")]));
    site.shows("web", "fixed");
    site.deployer("stack rollback shop").ok();
    site.reaches("shop", "RolledBack");
    site.stack("shop", &format!("interval: 1s, prune: true, {}", from_git(&git)));
    site.reaches("shop", "Succeeded");
    assert_eq!(site.value("web"), "fixed");
}

#[test]
fn a_failure_is_retried_and_holds_up_no_other_stack() {
    let site = Site::start_in(Space::new(), "--concurrency 1");
    site.stack("stuck", &format!("steps: [{}]", stuck_step("stuck")));
    site.stack("misspelt", "steps: [{name: a, yaml: [], wiat: false}]");
    site.stack("early", &format!("interval: 1h, serviceAccountName: later, steps: [{}]", step("early", "one")));
    site.stack("fine", &format!("steps: [{}]", step("fine", "one")));
    site.reaches("fine", "Succeeded");
    assert!(site.reaches("misspelt", "SourceFailed").contains("did you mean `wait`"));
    assert_eq!(condition(&site.get(STACKS, "misspelt"), "Stalled")["status"], "True");
    assert!(site.reaches("early", "RunFailed").contains("forbidden"));
    assert_eq!(condition(&site.get(STACKS, "early"), "Reconciling")["status"], "True");
    grant(&site, "later", "edit");
    site.reaches("early", "Succeeded");

    // The fix need not wait until the broken run has timed out.
    site.until("its step shows", || site.get(STACKS, "stuck")["status"]["steps"][0]["state"] == "running");
    site.stack("stuck", &format!("steps: [{}]", step("stuck", "fixed")));
    site.reaches("stuck", "Succeeded");
}

#[test]
fn deleting_a_stack_removes_its_releases_only_with_prune_and_keeps_data() {
    let site = Site::start();
    let claim = "{name: data, yaml: [{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}} }}]}";
    site.stack("kept", &format!("steps: [{}]", step("kept", "one")));
    site.stack("pruned", &format!("prune: true, steps: [{}, {}, {claim}]", step("web", "one"), step("old", "one")));
    site.reaches("kept", "Succeeded");
    site.reaches("pruned", "Succeeded");
    site.stack("pruned", &format!("prune: true, steps: [{}, {claim}]", step("web", "one")));
    site.reaches("pruned", "Succeeded");
    assert!(!site.exists("ConfigMap", "old"));

    site.kubectl("delete stacks --all").ok();
    assert_eq!(site.config_maps(), ["deployer.stack.kept", "kept"]);
    assert!(site.exists("PersistentVolumeClaim", "data"));
    site.until("nothing is watched", || site.metric("deployer_watches") == 0.0);
}

#[test]
fn the_chart_grants_enough_and_removing_it_or_its_definition_removes_no_workload() {
    let definition = std::fs::read_to_string(repo("charts/deployer-controller/crds/stacks.yaml")).unwrap();
    assert_eq!(
        deployer("controller crd").ok().stdout,
        definition,
        "write the output of `deployer controller crd` there"
    );

    let space = Space::private();
    space.deployer("controller").fails_with("the cluster does not serve Stacks");
    let install = "ensure-chart deployer --set image.repository=registry.example/deployer --wait";
    space.deployer(install).arg(repo("charts/deployer-controller")).ok();
    let token = space.kubectl("create token deployer").ok().stdout;
    let controller = space.deployer("controller --cache-dir cache").env("HELM_KUBETOKEN", token).spawn();
    let site = Site { own: space.clone(), space, controller };
    grant(&site, "default", "edit");
    for name in ["shop", "gone"] {
        site.stack(name, &format!("prune: true, steps: [{}]", step(name, "one")));
        site.reaches(name, "Succeeded");
    }
    site.edit("shop", "by hand");
    site.shows("shop", "one");
    site.kubectl("delete stack gone").ok();
    assert!(!site.exists("ConfigMap", "gone"));

    site.kubectl(format!("delete crd {STACKS}")).ok();
    site.deployer("remove deployer --wait").ok();
    assert_eq!((site.value("shop"), site.states("shop")), (json!("one"), vec!["deployed".to_owned()]));
}

#[test]
fn the_api_server_refuses_a_spec_with_no_source_or_with_two() {
    let site = Site::start();
    for (spec, expected) in [
        ("{}", "either `source` or `steps`"),
        ("{steps: [], source: {git: {url: a} } }", "either `source` or `steps`"),
        ("{source: {path: a} }", "either `git` or `bundle`"),
        ("{steps: [], approval: later}", "Unsupported value"),
    ] {
        let stack = format!("{{apiVersion: deployer.dev/v1, kind: Stack, metadata: {{name: a}}, spec: {spec} }}");
        site.deployer("ensure-yaml -f -").stdin(stack).fails_with(expected);
    }
    site.stack("soon", "steps: [], interval: soon");
    assert_eq!(site.reaches("soon", "InvalidSpec"), "spec.interval: must be a time such as 90s or 5m");
}
