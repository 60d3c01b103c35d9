//! A step's `release`.

use deployer::stack::{Stack, Step};
use deployer::{Deployer, Yaml};

use super::*;
use crate::support::block_on;

#[test]
fn a_renamed_step_keeps_its_release() {
    let space = Space::new();
    write_chart(&space, "chart");
    write_stack(&space, "steps: [{name: old, chart: chart}]");
    ensure(&space, "").ok();

    write_stack(&space, "steps: [{name: new, release: old, chart: chart}]");
    assert_states(ensure(&space, "--prune --check -o json").ok(), "new:succeeded");
    let writes = space.writes_during(|| ensure(&space, "--prune").ok());
    assert!(writes.iter().all(|write| write.ends_with("deployer.stack.platform")), "{writes:#?}");
    assert_eq!(states(&status(&space)), "new:succeeded");
    space.deployer("stack status platform").ok().prints("/old r1");
    space.assert_no_writes(|| ensure(&space, "--prune").ok());

    space.deployer("stack remove platform").ok();
    assert!(!space.exists("ConfigMap", "old"));
}

#[test]
fn two_steps_share_a_release_name_only_in_different_namespaces() {
    let space = Space::new();
    let other = space.in_namespace(&format!("{}-other", space.namespace()));
    write_steps(&space, &[step("a", "release: app"), step("b", "release: app")]);
    space.assert_no_writes(|| ensure(&space, "").fails_with("stack.yaml:6: step `b`: the step `a` also has"));
    write_steps(&space, &[step("a", "release: App")]);
    space.assert_no_writes(|| ensure(&space, "").fails_with("is not a valid release name"));

    let elsewhere = step("b", &format!("release: app, namespace: {}", other.namespace()));
    write_steps(&space, &[step("a", "release: app"), elsewhere.clone()]);
    ensure(&space, "").ok();
    write_steps(&space, &[elsewhere]);
    ensure(&space, "--prune").ok();
    assert_eq!([&space, &other].map(|it| it.helm("list -q").ok().stdout), ["", "app\n"]);
}

#[test]
fn steps_that_are_built_in_rust_can_swap_their_names() {
    let space = Space::new();
    let run = |names: [&str; 2]| {
        let step = |name: &str, release: &str| Step::yaml(name, Yaml::new(config_map(release, ""))).release(release);
        let stack = Stack::new("platform").step(step(names[0], "one")).step(step(names[1], "two")).prune();
        block_on(async { Deployer::new(space.config()).unwrap().ensure_stack(stack).await }).unwrap()
    };
    assert!(run(["a", "b"]).changed());
    assert!(!run(["b", "a"]).changed());
    let status = status(&space);
    assert_eq!(states(&status), "b:succeeded a:succeeded");
    assert_eq!([0, 1].map(|place| &status["steps"][place]["release"]["name"]), ["one", "two"]);
}
