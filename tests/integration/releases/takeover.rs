//! Only what is ours is replaced.

use crate::support::fixtures::config_map;
use crate::support::{Cmd, Space};

fn named_chart(space: &Space, name: &str) {
    space.write(format!("{name}/Chart.yaml"), format!("{{apiVersion: v2, name: {name}, version: 1.0.0}}"));
    space.write(format!("{name}/templates/all.yaml"), config_map(name, "{}"));
}

fn stack(space: &Space, step: &str) -> Cmd {
    space.write("stack.yaml", format!("{{apiVersion: deployer/v1, kind: Stack, name: shop, steps: [{{{step}}}]}}"));
    space.deployer("ensure-stack -f stack.yaml")
}

fn hook(kind: &str, name: &str, events: &str) -> String {
    let policy = "helm.sh/hook-delete-policy: 'before-hook-creation,hook-failed'";
    let annotations = format!("{{helm.sh/hook: '{events}', {policy} }}");
    format!("---\napiVersion: v1\nkind: {kind}\nmetadata: {{name: {name}, annotations: {annotations} }}\n")
}

#[test]
fn another_chart_or_component_does_not_replace_a_release() {
    let space = Space::new();
    for name in ["postgresql", "redis"] {
        named_chart(&space, name);
    }
    space.helm("install pg postgresql").ok();
    space.write("other.yaml", config_map("other", "{}"));
    for command in [
        "ensure-component pg service --set image=registry.example/app",
        "ensure-chart pg redis",
        "ensure-chart pg redis --dry-run",
        "ensure-chart pg redis --reinstall",
        "ensure-yaml -f other.yaml --name pg",
    ] {
        space.assert_no_writes(|| space.deployer(command).fails_with("the chart postgresql").says("--adopt"));
    }
    space.deployer("ensure-chart pg postgresql").ok();
    space.deployer("ensure-chart pg redis --adopt").ok();
    assert_eq!(space.config_maps(), ["redis"]);
}

#[test]
fn a_step_does_not_replace_a_release_that_stands_alone() {
    let space = Space::new();
    named_chart(&space, "postgresql");
    space.write("theirs.yaml", config_map("theirs", "{}"));
    space.write("ours.yaml", config_map("ours", "{}"));
    space.deployer("ensure-chart pg postgresql").ok();
    space.deployer("ensure-yaml -f theirs.yaml --name plain").ok();
    for name in ["pg", "plain"] {
        let step = format!("name: {name}, yaml: ours.yaml");
        stack(&space, &step).arg("--dry-run").fails_with("adopt: true");
        stack(&space, &step).fails_with("adopt: true");
        space.deployer("stack remove shop").ok();
    }
    assert_eq!(space.config_maps(), ["postgresql", "theirs"]);

    stack(&space, "name: pg, chart: postgresql").ok();
    // Once it is the stack's, its step may change at will.
    stack(&space, "name: pg, yaml: ours.yaml").ok();
    space.deployer("ensure-yaml -f theirs.yaml --name pg").fails_with("a step of the stack `shop`");
    space.write("new.yaml", config_map("new", "{}"));
    stack(&space, "name: plain, yaml: new.yaml, adopt: true").ok();
    assert_eq!(space.config_maps(), ["deployer.stack.shop", "new", "ours"]);
}

#[test]
fn a_hook_does_not_replace_what_no_hook_made() {
    let space = Space::new();
    let by_hand = |name: &str| {
        space.apply(format!("{{apiVersion: v1, kind: Secret, metadata: {{name: {name}}}, data: {{k: dg==}} }}"))
    };
    let hooks = hook("Secret", "key", "post-install,post-upgrade") + &hook("Secret", "last", "post-delete");
    space.chart("app", "1.0.0", &[&config_map("a", "{}"), &hooks, &hook("Secret", "probe", "test")]);
    let (key, last) = (by_hand("key"), by_hand("last"));
    for flags in ["", "--dry-run"] {
        let install = space.deployer(format!("ensure-chart app app {flags}"));
        space.assert_no_writes(|| install.fails_with("/key").says("--adopt"));
    }
    assert_eq!(space.get("Secret", "key"), key);
    space.deployer("ensure-chart app app --adopt").ok();
    space.helm3("upgrade app app").ok();
    space.deployer("ensure-chart app app").ok();

    by_hand("probe");
    space.assert_no_writes(|| space.deployer("test app").fails_with("/probe").says("--adopt"));
    space.deployer("test app --adopt").ok();
    space.assert_no_writes(|| space.deployer("remove app").fails_with("/last").says("--adopt"));
    assert_eq!(space.get("Secret", "last"), last);
    space.deployer("remove app --adopt").ok();
}

#[test]
fn an_object_may_stop_being_a_hook_and_become_one() {
    let space = Space::new();
    let plain = "---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: worker} }\n";
    space.chart("hooked", "1.0.0", &[&config_map("a", "{}"), &hook("ServiceAccount", "worker", "pre-install")]);
    space.chart("without", "2.0.0", &[&config_map("a", "{}")]);
    space.chart("plain", "3.0.0", &[&config_map("a", "{}"), plain]);
    space.helm3("install app hooked").ok();
    let account = || space.get("ServiceAccount", "worker")["metadata"].clone();
    let uid = account()["uid"].clone();
    space.deployer("ensure-chart other plain").fails_with("/worker");
    space.deployer("ensure-chart app without").ok();
    space.deployer("ensure-chart app plain").ok();
    assert!(account()["annotations"]["helm.sh/hook"].is_null());
    assert_eq!(account()["annotations"]["meta.helm.sh/release-name"], "app");

    space.deployer("ensure-chart app hooked").ok();
    assert_eq!(account()["uid"], uid);
    space.deployer("ensure-chart app plain").ok();
    space.deployer("remove app").ok();
    assert!(!space.exists("ServiceAccount", "worker"));
}
