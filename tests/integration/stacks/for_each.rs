//! One step for each item, and how many run at once.

use super::*;
use crate::support::eventually;

#[test]
fn each_item_has_its_own_step_needs_and_outputs() {
    let space = Space::new();
    write_chart(&space, "chart");
    write_stack(
        &space,
        format!(
            "vars: {{tenants: {{a: {{size: 1}}, b: {{size: '${{x}}'}}}}, none: []}}
steps:
- name: db-${{{{ item.key }}}}
  forEach: ${{{{ vars.tenants }}}}
  yaml: {}
  outputs: {{size: 'ConfigMap/db-${{{{ item.key }}}}:.data.size'}}
- name: app-${{{{ item }}}}
  forEach: ${{{{ vars.tenants | list }}}}
  chart: chart
  values:
    size: ${{{{ steps['db-' ~ item].outputs.size }}}}
- {{name: 'extra-${{{{ item }}}}', forEach: '${{{{ vars.none }}}}', chart: chart}}
{}",
            config_map("'db-${{ item.key }}'", "size: '${{ item.value.size | string }}'"),
            step("last", "needs: ['app-*', 'extra-*']"),
        ),
    );
    let needs = Vec::from_iter(show(&space, "").iter().map(|step| step["needs"].clone()));
    assert_eq!(json!(needs), json!([[], [], ["db-a"], ["db-b"], ["app-a", "app-b"]]));
    assert_eq!(show(&space, "")[2]["values"], json!({"size": "known-after-apply"}));
    ensure(&space, "").ok();
    assert_eq!(
        [values_of(&space, "app-a"), values_of(&space, "app-b")],
        [json!({"size": "1"}), json!({"size": "${x}"})]
    );
    space.assert_no_writes(|| ensure(&space, "").ok());

    space.write("fewer.yaml", "tenants: {b: null}");
    ensure(&space, "--var-file fewer.yaml --prune").ok();
    assert_eq!(states(&status(&space)), "db-a:succeeded app-a:succeeded last:succeeded");
}

#[test]
fn a_mistake_in_for_each_is_named() {
    let scratch = Scratch::new();
    for (keys, message) in [
        ("name: a, forEach: [1, 2]", "two steps are named `a`\nhint: with `forEach`, put ${{ item }}"),
        ("name: '${{ item }}'", "stack.yaml:5: there is no `item` here"),
        ("name: '${{ item }}', forEach: [A]", "`A` cannot be the name of a step"),
        ("name: '${{ item }}', forEach: a", "`forEach` must be a list or a map"),
        ("name: '${{ item }}', forEach: '${{ vars.unset }}'", "the variable `unset` has no value"),
        ("name: '${{ item }}', forEach: [a], concurrency: 0", "`concurrency` must be 1 or more"),
        ("name: a, concurrency: 1", "`concurrency` needs `forEach`"),
        ("name: a, forEach: '${{ steps.b.outputs.all }}'", "`forEach` cannot use an output"),
        ("name: 'a${{ item }}', forEach: '${{ range(5001) | list }}'", "at most 5000 steps"),
        ("name: a, needs: 'b-*'", "needs `b-*`, which matches no step"),
    ] {
        write_stack(&scratch, format!("vars: {{unset: null}}\nsteps: [{{run: [ls], {keys}}}]"));
        scratch.deployer("stack graph").fails_with(message);
    }
}

#[test]
fn concurrency_bounds_the_items_and_the_whole_run() {
    for (keys, flags) in [("concurrency: 2", ""), ("", "--concurrency 2")] {
        let space = Space::new();
        let waits = "waitFor: 'ConfigMap/${{ item }}:jsonpath={.data.go}=now'";
        write_steps(&space, &[step_with("'${{ item }}'", "a: b", &format!("forEach: [a, b, c], {waits}, {keys}"))]);
        let run = ensure(&space, flags).spawn();
        eventually("two have begun", || space.exists("ConfigMap", "a") && space.exists("ConfigMap", "b"));
        assert_eq!(states(&status(&space)), "a:running b:running c:pending");
        release(&space, "b");
        eventually("the third has begun", || space.exists("ConfigMap", "c"));
        ["a", "c"].into_iter().for_each(|name| release(&space, name));
        run.wait().ok();
    }
}

#[test]
fn an_addon_reaches_three_clusters_and_stops_at_the_one_that_fails() {
    let (one, two, three) = (Space::new(), Space::private(), Space::private());
    let kubeconfig = write_kubeconfig(&[("one", &one), ("two", &two), ("three", &three)]);
    write_chart(&one, "chart");
    write_stack(
        &one,
        "vars: {fleet: [one, two, three], version: 1}
steps:
- name: addon-${{ item }}
  forEach: ${{ vars.fleet }}
  concurrency: 1
  context: ${{ item }}
  release: addon
  chart: chart
  values: {version: '${{ vars.version }}'}
",
    );
    let run = |flags: &str| ensure(&one, "-o json").args(flags).kubeconfig(&kubeconfig);
    let versions = || [&one, &two, &three].map(|space| values_of(space, "addon")["version"].as_u64().unwrap());
    run("").ok();
    assert_eq!(versions(), [1, 1, 1]);

    two.patch("ConfigMap", "addon", json!({"immutable": true}));
    let outcome = three.assert_no_writes(|| run("--var version=2").fails_with("step `addon-two`"));
    assert_states(outcome, "addon-one:succeeded addon-two:failed addon-three:skipped");
    assert_eq!(versions(), [2, 1, 1]);

    two.delete("ConfigMap", "addon");
    run("--var version=2").ok();
    assert_eq!(versions(), [2, 2, 2]);
}
