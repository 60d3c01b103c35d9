//! What the controller does when somebody changes its objects. No interval passes in these tests, so only a watch can help.

use super::*;

#[test]
fn an_edit_or_a_deletion_is_repaired_with_one_watch_for_each_kind() {
    let (site, git) = (Site::start(), GitServer::start());
    let secret =
        "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData: {password: '{{ randAlphaNum 20 }}'}\n";
    git.files.write("app/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}");
    git.files.write("app/templates/all.yaml", format!("{secret}{}", fixtures::deployment("app", "", "replicas: 2")));
    git.commit(&stack_file(&["{name: app, chart: app}".into(), step("web", "one")]));
    site.stack("shop", &format!("interval: 1h, {}", from_git(&git)));
    site.stack("other", &format!("interval: 1h, steps: [{}]", step("other", "one")));
    site.reaches("shop", "Succeeded");
    site.reaches("other", "Succeeded");
    let password = site.get("Secret", "login")["data"].clone();

    // A repair does not need the source.
    let asked = git.requests_during(|| {
        site.edit("web", "by hand");
        site.shows("web", "one");
        site.delete("ConfigMap", "other");
        site.shows("other", "one");
        site.patch("Deployment", "app", json!({"spec": {"replicas": 7}}));
        site.until("the replicas are back", || site.get("Deployment", "app")["spec"]["replicas"] == 2);
        site.delete("Secret", "login");
        site.until("the Secret is back", || site.exists("Secret", "login"));
    });
    assert_eq!((asked, &site.get("Secret", "login")["data"]), (0, &password));
    assert_eq!(site.states("app"), ["deployed"]);
    site.until("there are Events", || site.events("Repaired").len() == 4);
    assert!(site.events("Repaired").iter().any(|note| note.ends_with("/web had been changed by by-hand")));

    let own = site.own.requests().into_iter().filter(|it| it.verb == "watch" && it.impersonated.is_empty());
    let mut watched = Vec::from_iter(own.map(|request| request.resource));
    watched.sort();
    assert_eq!(watched, ["configmaps", "deployments", "secrets", "stacks"]);
}

#[test]
fn drift_is_repaired_while_a_run_waits_for_another_step() {
    let site = Site::start();
    site.stack("shop", &format!("interval: 1h, steps: [{}]", step("web", "one")));
    site.reaches("shop", "Succeeded");
    site.stack("shop", &format!("interval: 1h, steps: [{}, {}]", step("web", "one"), stuck_step("slow")));
    site.until("the run waits", || site.exists("Deployment", "slow"));
    site.delete("ConfigMap", "web");
    site.shows("web", "one");
    site.reaches("shop", "Progressing");
}

#[test]
fn what_a_record_cannot_settle_takes_a_run() {
    let site = Site::start();
    site.apply(fixtures::config_map("theirs", "{other: theirs}"));
    let fields_only = step("theirs", "ours").replacen("yaml:", "fieldsOnly: true, yaml:", 1);
    let once = step("once", "one").replacen("yaml:", "installOnly: true, yaml:", 1);
    let ignoring = step("free", "one").replacen("yaml:", "ignoreFields: ['ConfigMap:data.value'], yaml:", 1);
    site.stack("shop", &format!("interval: 1h, steps: [{}, {fields_only}, {once}, {ignoring}]", step("web", "one")));
    site.reaches("shop", "Succeeded");
    site.edit("once", "by hand");
    site.edit("free", "by hand");

    site.edit("theirs", "by hand");
    site.shows("theirs", "ours");
    site.helm("uninstall web").ok();
    site.shows("web", "one");
    site.until("it is installed again", || site.states("web") == ["deployed"]);
    assert_eq!([site.value("once"), site.value("free")], ["by hand", "by hand"]);
}

#[test]
fn a_fight_backs_off_and_is_reported_until_it_ends() {
    let site = Site::start();
    site.stack("shop", &format!("interval: 1h, steps: [{}]", step("web", "ours")));
    site.reaches("shop", "Succeeded");
    let contested = || condition(&site.get(STACKS, "shop"), "Contested");
    for _ in 0..5 {
        site.apply_as("rival", fixtures::config_map("web", "{value: theirs}"));
        site.shows("web", "ours");
    }
    site.until("the fight is reported", || contested()["status"] == "True");
    assert!(contested()["message"].as_str().unwrap().contains("/web keeps being changed by rival"));
    site.deployer("stack status shop").ok().prints("keeps being changed by rival");
    site.deployer("stack reconcile shop").ok();
    assert_eq!((contested()["status"].as_str(), site.events("Contested").len()), (Some("True"), 1));
    site.until("the fight is over", || contested().is_null());
    site.reaches("shop", "Succeeded");
}
