//! `approval: manual`.

use super::*;

fn plan_id(site: &Site) -> String {
    site.get(STACKS, "shop")["status"]["plan"]["id"].as_str().unwrap_or_default().to_owned()
}

#[test]
fn a_change_waits_until_exactly_its_plan_is_approved() {
    let (site, git) = (Site::start(), GitServer::start());
    git.commit(&stack_file(&[step("web", "one")]));
    site.stack("shop", &format!("approval: manual, interval: 1h, {}", from_git(&git)));
    site.reaches("shop", "AwaitingApproval");
    site.deployer("stack status shop --check").run().exits_with(3).prints("deployer stack approve shop");
    site.deployer("stack approve shop").fails_with("nothing was approved").prints("created");
    assert_eq!(site.config_maps(), ["deployer.plan.shop"]);
    site.deployer("stack approve shop --yes").ok();
    assert_eq!(site.config_maps(), ["deployer.stack.shop", "web"]);
    assert_eq!(site.get(STACKS, "shop")["metadata"]["annotations"]["deployer/approved-plan"], Value::Null);
    site.deployer("stack approve shop --yes").fails_with("has no plan");

    // Drift goes back to what was approved last, and a plan that waits costs no writes.
    git.commit(&stack_file(&[step("web", "two")]));
    site.deployer("stack reconcile shop").ok().prints("waits for approval");
    site.edit("web", "by hand");
    site.shows("web", "one");
    let second = plan_id(&site);
    let writes = site.own.writes_during(|| site.deployer("stack reconcile shop").ok());
    assert!(writes.iter().all(|write| !write.contains("configmaps")), "{writes:?}");
    site.deployer("stack approve shop --dry-run").ok().prints("-  value: one").prints("+  value: two").prints(&second);

    // A commit that nobody has seen does not ride on the approval of an earlier one.
    git.commit(&stack_file(&[step("web", "three")]));
    site.deployer(format!("stack approve shop --plan {second}")).fails_with("a new plan awaits approval");
    site.deployer(format!("stack approve shop --plan {second}")).fails_with("the plan that awaits approval is");
    assert_eq!(site.value("web"), "one");
    site.deployer(format!("stack approve shop --plan {}", plan_id(&site))).ok();
    assert_eq!(site.value("web"), "three");

    let unrelated = git.commit("-- README.md\nA shop.");
    site.deployer("stack reconcile shop").ok().prints(&format!("applied {unrelated}"));
}

#[test]
fn neither_a_secret_nor_the_stored_plan_can_be_swapped_after_the_review() {
    let site = Site::start();
    site.secret("vars", json!({"password": "first-s3cret"}));
    let steps = format!("steps: [{}]", step("web", "${{ vars.password }}"));
    site.stack("shop", &format!("approval: manual, interval: 1h, varsFrom: [{{secret: vars}}], {steps}"));
    site.reaches("shop", "AwaitingApproval");
    let (first, stored) = (plan_id(&site), site.get("ConfigMap", "deployer.plan.shop"));
    assert!(!stored.to_string().contains("s3cret"));
    site.secret("vars", json!({"password": "second-s3cret"}));
    site.until("there is a new plan", || plan_id(&site) != first);

    site.deployer("stack suspend shop").ok();
    let edited = stored["data"]["plan"].as_str().unwrap().replace("created", "unchanged");
    site.patch("ConfigMap", "deployer.plan.shop", json!({"data": {"plan": edited}}));
    site.deployer("stack approve shop --yes").fails_with("has been replaced, edited or deleted");
    site.deployer("stack resume shop").ok();
    site.deployer("stack approve shop --yes --all").ok().lacks("s3cret");
    assert_eq!(site.value("web"), "second-s3cret");
}
