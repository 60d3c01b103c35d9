//! Steps that leave a stack, and stacks that are removed.

use super::*;

#[test]
fn a_step_that_left_or_is_switched_off_stays_until_it_is_pruned() {
    let space = Space::new();
    write_steps(&space, &[step("kept", ""), step("dropped", ""), step("paused", "")]);
    ensure(&space, "").ok();
    write_steps(&space, &[step("kept", ""), step("paused", "when: false")]);
    ensure(&space, "").ok().prints("no longer in the stack, but still installed; --prune removes it");
    assert_eq!(states(&status(&space)), "kept:succeeded paused:disabled dropped:orphaned");
    space.assert_no_writes(|| {
        assert_states(ensure(&space, "-o json").ok(), "kept:succeeded paused:disabled dropped:orphaned");
        ensure(&space, "--prune --check").run().exits_with(3).prints("deleted    [dropped]");
        ensure(&space, "--prune --only kept").run().exits_with(2);
    });

    assert_states(ensure(&space, "--prune -o json").ok(), "kept:succeeded paused:removed dropped:removed");
    assert_eq!(space.helm("list -q").ok().stdout, "kept\n");
    assert!(!space.exists("ConfigMap", "dropped") && !space.exists("ConfigMap", "paused"));
    assert_eq!(states(&status(&space)), "kept:succeeded paused:disabled");
    space.assert_no_writes(|| ensure(&space, "--prune").ok());
}

#[test]
fn nothing_is_pruned_after_a_failure() {
    let space = Space::new();
    write_steps(&space, &[step("old", "")]);
    ensure(&space, "").ok();
    write_steps(&space, &[failing_step("new", "")]);
    ensure(&space, "--prune").fails_with("nothing is pruned after a failure");
    assert!(space.exists("ConfigMap", "old"));
}

#[test]
fn a_step_that_moves_leaves_its_old_release_to_be_pruned() {
    let space = Space::new();
    let other = space.in_namespace(&format!("{}-new", space.namespace()));
    write_steps(&space, &[step("app", "")]);
    ensure(&space, "").ok();
    write_steps(&space, &[step("app", &format!("namespace: {}", other.namespace()))]);
    assert_states(ensure(&space, "-o json").ok(), "app:succeeded app:orphaned");
    ensure(&space, "--prune").ok();
    assert!(other.exists("ConfigMap", "app") && !space.exists("ConfigMap", "app"));
}

#[test]
fn remove_goes_in_reverse_order_with_no_file_and_keeps_data() {
    let space = Space::new();
    let claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}";
    let data = format!("- {{name: data, yaml: {claim}}}\n");
    let between = "- {name: between, run: ['true'], needs: b}\n".into();
    write_steps(&space, &[step("c", "needs: between"), step("a", ""), step("b", "needs: a"), between, data]);
    ensure(&space, "").ok();
    std::fs::remove_file(space.path("stack.yaml")).unwrap();

    space.assert_no_writes(|| space.deployer("stack remove platform --dry-run").ok().prints("deleted    [a]"));
    let writes = space.writes_during(|| space.deployer("stack remove platform").ok().prints("kept       [data]"));
    assert_eq!(config_maps_in(&writes, "delete"), ["c", "b", "a"]);
    assert!(space.exists("PersistentVolumeClaim", "data") && !space.exists("ConfigMap", "deployer.stack.platform"));
    assert_eq!(space.helm("list -q").ok().stdout, "");
    let again = format!("stack remove platform -n {}", space.namespace());
    space.assert_no_writes(|| space.deployer(&again).ok().prints("nothing to do"));
}

#[test]
fn what_a_step_needs_stays_until_that_step_is_gone() {
    let space = Space::new();
    write_steps(&space, &[step("base", ""), step("top", "needs: base")]);
    ensure(&space, "").ok();
    space.patch("ConfigMap", "top", json!({"metadata": {"finalizers": ["example.com/hold"]}}));
    let outcome = space.deployer("stack remove platform --timeout 3s -o json").fails_with("timed out");
    assert_states(outcome, "top:failed base:skipped");
    assert!(space.exists("ConfigMap", "base"));

    space.patch("ConfigMap", "top", json!({"metadata": {"finalizers": null}}));
    space.deployer("stack remove platform").ok();
    assert!(!space.exists("ConfigMap", "base"));
}

#[test]
fn a_release_that_the_stack_failed_to_take_over_is_not_removed_with_it() {
    let space = Space::new();
    write_chart(&space, "chart");
    space.helm("install theirs ./chart --set precious=true").ok();
    write_stack(&space, "steps: [{name: theirs, chart: chart}]");
    ensure(&space, "").fails_with("with values, and this run has none");
    space.deployer("stack remove platform").ok();
    assert_eq!(values_of(&space, "theirs"), json!({"precious": true}));
}

#[test]
fn another_name_for_the_same_cluster_is_no_move() {
    let space = Space::new();
    write_steps(&space, &[step("app", "")]);
    ensure(&space, "").ok();
    let context = space.kubectl("config current-context").ok().stdout;
    write_steps(&space, &[step("app", &format!("context: {}", context.trim()))]);
    assert_states(ensure(&space, "--prune -o json").ok(), "app:succeeded");
    assert!(space.exists("ConfigMap", "app"));
    space.assert_no_writes(|| ensure(&space, "--prune").ok());
}

#[test]
fn a_step_of_another_stack_is_taken_only_on_request_and_then_left_to_it() {
    let space = Space::new();
    write_steps(&space, &[step("shared", "")]);
    ensure(&space, "").ok();
    let other = |keys: &str| {
        let text = format!("{}steps:\n{}", HEAD.replace("platform", "other"), step("shared", keys));
        space.deployer("ensure-stack -f -").stdin(text)
    };
    other("").fails_with("is a step of the stack `platform`");
    other("adopt: true").ok();
    space.assert_no_writes(|| other("").ok());
    space.deployer("stack remove platform").ok().says("now a step of the stack `other`");
    assert!(space.exists("ConfigMap", "shared"));
}
