//! The stack that the manual walks through.

use super::*;
use crate::support::repo;

#[test]
fn it_installs_stays_as_it_is_and_is_removed() {
    // Its names are fixed, and the example installer uses some of them too.
    let space = Space::private();
    let (shop, agent) = (space.in_namespace("shop"), space.in_namespace("shop-agent"));
    let ensure = |flags: &str| space.deployer("ensure-stack -f").arg(repo("examples/stack/stack.yaml")).args(flags);
    space.assert_no_writes(|| ensure("--dry-run").ok().prints("5 of 5 steps would change"));
    ensure("").ok().prints("5 of 5 steps changed");
    let address = &shop.get("Service", "guestbook-web")["spec"]["clusterIP"];
    let pod = &shop.get("Deployment", "proxy")["spec"]["template"]["spec"];
    assert_eq!(pod["containers"][0]["env"][0]["value"], format!("http://{}", address.as_str().unwrap()));
    assert_eq!(pod["priorityClassName"], "shop-critical");
    assert!(shop.exists("GuestbookEntry", "first-visit") && agent.exists("Deployment", "agent"));
    space.assert_no_writes(|| ensure("").ok().prints("none changed"));

    ensure("--var replicas=3 --var agent=false --prune").ok().prints("2 of 5 steps changed");
    assert_eq!(shop.get("Deployment", "guestbook-web")["spec"]["replicas"], 3);
    assert!(!agent.exists("Deployment", "agent"));
    space.deployer("stack status shop").ok().prints("shop/guestbook r2 (guestbook 0.1.0)");
    space.deployer("stack remove shop -n shop").ok();
    assert_eq!(space.helm("list -A -q").ok().stdout, "");
}
