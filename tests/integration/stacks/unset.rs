//! Variables that have no default, and were given no value.

use super::*;

#[test]
fn an_unset_variable_in_a_value_is_refused_before_any_write() {
    let space = Space::new();
    write_chart(&space, "chart");
    let source = step_with("source", "a: b", "outputs: {a: 'ConfigMap/source:.data.a'}");
    for other in ["plain", "'${{ steps.source.outputs.a }}'"] {
        let chart = format!("- {{name: app, chart: chart, values: {{host: '${{{{ vars.host }}}}', b: {other}}}}}\n");
        write_stack(&space, format!("vars: {{host: null}}\nsteps:\n{source}{chart}"));
        ensure(&space, "--var host=shop.example").ok();
        space.assert_no_writes(|| {
            for flags in ["", "--diff", "--render"] {
                ensure(&space, flags).fails_with("stack.yaml:7: the variable `host` has no value").says("--var");
            }
        });
        assert_eq!(values_of(&space, "app")["host"], "shop.example");
    }
    // The site that installs a bundle is the one to give the value.
    space.deployer("bundle create -f stack.yaml --to site.tar").ok();
}

#[test]
fn an_unset_variable_may_be_tested_or_given_a_fallback() {
    let space = Space::new();
    let steps = [
        step_with("bare", "host: '${{ vars.host }}'", "when: '${{ vars.host }}'"),
        step_with("tested", "host: '${{ vars.host }}'", "when: '${{ vars.host is not none }}'"),
        step_with("fallback", "host: '${{ vars.host | default(\"localhost\") }}'", ""),
    ];
    write_stack(&space, format!("vars: {{host: null}}\nsteps:\n{}", steps.concat()));
    assert_states(ensure(&space, "-o json").ok(), "bare:disabled tested:disabled fallback:succeeded");
    assert_eq!(space.get("ConfigMap", "fallback")["data"]["host"], "localhost");
}
