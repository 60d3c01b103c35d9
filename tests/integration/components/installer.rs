//! The example installer.

use deployer::Deployer;
use serde_json::json;

use crate::support::{Space, block_on, deployer};

#[path = "../../../examples/installer.rs"]
#[expect(dead_code, reason = "`main` only connects and prints")]
mod example;

#[test]
fn it_installs_all_three_sources_with_shared_layers() {
    let space = Space::new();
    let deployer = block_on(async { Deployer::new(space.config()) }).unwrap();
    let install = || block_on(example::install(&deployer, "High Street: #1")).unwrap();
    assert!(install().iter().all(deployer::Report::changed));

    let part_of = |object: &serde_json::Value| object["metadata"]["labels"]["app.kubernetes.io/part-of"].clone();
    assert_eq!(part_of(&space.get("PriorityClass", "shop-critical")), "shop");
    for (name, argument) in [("cache", "--memory-limit=128"), ("agent", "--site=High Street: #1")] {
        let template = &space.in_namespace("shop").get("Deployment", name)["spec"]["template"];
        assert_eq!(part_of(template), "shop");
        assert_eq!(template["spec"]["priorityClassName"], "shop-critical");
        assert_eq!(template["spec"]["containers"][0]["args"], json!([argument]));
    }
    assert!(!space.assert_no_writes(install).iter().any(deployer::Report::changed));
}

#[test]
fn its_packaged_chart_is_up_to_date() {
    let render = |chart: &str| deployer("template cache").arg(format!("examples/installer/{chart}")).ok().stdout;
    assert_eq!(render("cache-0.1.0.tgz"), render("cache"));
}
