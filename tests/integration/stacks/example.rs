//! The stack that the manual walks through.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;
use crate::support::repo;

#[test]
fn it_installs_stays_as_it_is_and_is_removed() {
    // Its names are fixed, and the example installer uses some of them too.
    let space = Space::private();
    let (shop, agent) = (space.in_namespace("shop"), space.in_namespace("shop-agent"));
    let ensure = |flags: &str| space.deployer("ensure-stack -f").arg(repo("examples/stack/stack.yaml")).args(flags);
    space.assert_no_writes(|| ensure("--dry-run").ok().prints("6 of 6 steps would change"));
    ensure("").ok().prints("6 of 6 steps changed");
    let address = &shop.get("Service", "guestbook-web")["spec"]["clusterIP"];
    let pod = &shop.get("Deployment", "proxy")["spec"]["template"]["spec"];
    assert_eq!(pod["containers"][0]["env"][0]["value"], format!("http://{}", address.as_str().unwrap()));
    assert_eq!(pod["priorityClassName"], "shop-critical");
    assert!(shop.exists("GuestbookEntry", "first-visit") && agent.exists("Deployment", "agent"));
    space.assert_no_writes(|| ensure("").ok().prints("none changed"));

    ensure("--var replicas=3 --var agent=false --prune").ok().prints("2 of 6 steps changed");
    assert_eq!(shop.get("Deployment", "guestbook-web")["spec"]["replicas"], 3);
    assert!(!agent.exists("Deployment", "agent"));
    space.deployer("stack status shop").ok().prints("shop/guestbook r2 (guestbook 0.1.0)");
    space.deployer("stack remove shop -n shop").ok();
    assert_eq!(space.helm("list -A -q").ok().stdout, "");
}

#[test]
fn the_app_gets_its_secret_ingress_and_migration_and_no_output_shows_the_password() {
    const PASSWORDS: [&str; 2] = ["Correct-H0rse-Battery", "Another-St4ple-Entirely"];
    let space = Space::private();
    let shop = space.in_namespace("shop");
    let run = |command: &str| {
        let outcome = space.deployer(command).run();
        PASSWORDS
            .iter()
            .fold(outcome, |outcome, password| outcome.lacks(password).lacks(&BASE64_STANDARD.encode(password)))
    };
    for (password, flags) in PASSWORDS.into_iter().zip(["-v", "-o json"]) {
        let file = repo("examples/stack/stack.yaml");
        let ensure = format!("ensure-stack -f {} --var databasePassword={password}", file.display());
        run(&format!("{ensure} --diff --all")).ok().prints("orders-env");
        run(&format!("{ensure} --plan-out plan.json -o json")).ok();
        assert!(!space.read("plan.json").contains(password));
        for format in ["text", "markdown", "json"] {
            run(&format!("plan show plan.json -o {format}")).ok().prints("orders-migration");
        }
        let writes = space.writes_during(|| run(&format!("{ensure} --plan plan.json {flags}")).ok());
        let first = |write: &str| writes.iter().position(|it| it.contains(write)).unwrap();
        assert!(first("jobs shop/orders-migration") < first("deployments shop/orders"), "{writes:#?}");
        assert_eq!(shop.get("Secret", "orders-env")["data"]["DATABASE_PASSWORD"], BASE64_STANDARD.encode(password));
        run(&format!("{ensure} --check")).ok();
    }
    assert_eq!(shop.get("Ingress", "orders")["spec"]["rules"][0]["host"], "orders.shop.example");
    for command in ["status orders --values", "history orders", "list", "stack status shop", "stack history shop"] {
        for format in ["text", "json"] {
            run(&format!("{command} -n shop -o {format}")).ok();
        }
    }
    run("rollback orders -n shop --diff").ok();
    run("remove orders -n shop --diff").ok();
    let readable = ["Deployment", "ReplicaSet", "ConfigMap", "Ingress"].map(|kind| shop.list(kind));
    assert!(PASSWORDS.iter().all(|password| !json!(readable).to_string().contains(password)));
}
