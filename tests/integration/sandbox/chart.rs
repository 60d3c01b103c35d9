//! The demo's chart, judged by Helm.

use crate::support::{Space, helm, repo};

#[test]
fn helm_installs_tests_and_upgrades_the_demo_chart() {
    helm("lint --strict --with-subcharts charts/guestbook").ok();
    helm("template demo charts/guestbook --set replicaCount=many").fails_with("replicaCount");

    let space = Space::new();
    let install = || space.helm("upgrade --install demo --wait --timeout 100s").arg(repo("charts/guestbook"));
    install().ok().prints("port-forward service/demo-web");
    let password = space.get("Secret", "demo-store")["data"].clone();
    space.helm("test demo").ok().prints("Succeeded");
    space.kubectl("apply -f").arg(repo("charts/visitors.yaml")).ok();

    install().args("--set greeting=Hello").ok();
    assert_eq!(space.get("GuestbookEntry", "demo-greeting")["spec"]["message"], "Hello");
    assert_eq!(space.get("Secret", "demo-store")["data"], password);
}
