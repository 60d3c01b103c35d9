//! Variables, outputs and `when`.

use super::*;

#[test]
fn variables_take_the_type_of_their_default_from_files_and_flags() {
    let space = Space::new();
    write_chart(&space, "chart");
    write_stack(
        &space,
        "vars: {pin: '0', count: 1, ready: false, zones: [a], db: {host: h, port: 1}, tag: latest}
steps:
- name: all
  chart: chart
  values:
    vars: ${{ vars }}
    text: ${{ vars.db.host | upper }}:${{ vars.db.port + 1 }}
    literal: ${{ '${{' }} x }}
",
    );
    space.write("site.yaml", "count: 2\ndb: {port: 5432}\ntag: 1.10\n");
    ensure(&space, "--var pin=007 --var count=3 --var-file site.yaml --var ready=true --var zones=[b,c]").ok();
    let db = json!({"host": "h", "port": 5432});
    let vars = json!({"pin": "007", "count": 3, "ready": true, "zones": ["b", "c"], "db": db, "tag": "1.10"});
    assert_eq!(values_of(&space, "all"), json!({"vars": vars, "text": "H:5433", "literal": "${{ x }}"}));

    space.assert_no_writes(|| {
        ensure(&space, "--var cuont=3").fails_with("unknown variable `cuont`").says("did you mean `count`?");
        ensure(&space, "--var count=many").fails_with("the variable `count` must be a number");
        space.write("site.yaml", "count: 2\nzone: a\n");
        ensure(&space, "--var-file site.yaml").fails_with("site.yaml:2: unknown variable `zone`");
    });
}

#[test]
fn a_value_stays_data_in_a_variable_and_in_an_output() {
    let space = Space::new();
    write_chart(&space, "chart");
    let steps = [
        step_with("the-source", "text: '${{ vars.text }}'", "outputs: {the-text: 'ConfigMap/the-source:.data.text'}"),
        "- {name: chart, chart: chart, values: {whole: 'OUTPUT', inside: '<OUTPUT>'}}\n".into(),
        "- {name: web, component: service, settings: {image: web, args: ['OUTPUT']}}\n".into(),
        "- {name: shell, run: [sh, -c, 'printf %s \"$1$TEXT\" > seen', sh, 'OUTPUT'], env: {TEXT: 'OUTPUT'}}\n".into(),
    ];
    let steps = steps.concat().replace("OUTPUT", "${{ steps.the-source.outputs.the-text }}");
    write_stack(&space, format!("vars: {{text: ''}}\nsteps:\n{steps}"));
    for text in ["007", "a: b # c\n---\n- \"{{ 1 }}\" ${{ vars.text }} $(true) 'yes', \\"] {
        ensure(&space, "--var").arg(format!("text={text}")).ok();
        assert_eq!(values_of(&space, "chart"), json!({"whole": text, "inside": format!("<{text}>")}));
        assert_eq!(space.get("Deployment", "web")["spec"]["template"]["spec"]["containers"][0]["args"], json!([text]));
        assert_eq!(space.read("seen"), text.repeat(2));
    }
}

#[test]
fn an_output_can_switch_a_step_and_an_optional_one_can_have_a_default() {
    let space = Space::new();
    let outputs = "outputs: {mode: 'ConfigMap/a:.data.mode', extra: 'ConfigMap/a:.data.extra?'}";
    let steps = [
        step_with("a", "mode: small", outputs),
        step("large", "when: '${{ steps.a.outputs.mode == \"large\" }}'"),
        step_with("b", "extra: '${{ steps.a.outputs.extra | default(\"none\") }}'", "needs: large"),
        step_with("c", "extra: '${{ steps.a.outputs.extra }}'", ""),
    ];
    write_steps(&space, &steps);
    let outcome = ensure(&space, "-o json").fails_with("stack.yaml:8: step `c`: the step `a` gave no output `extra`");
    assert_states(outcome, "a:succeeded large:disabled b:succeeded c:failed");
    assert_eq!(space.get("ConfigMap", "b")["data"]["extra"], "none");
}

#[test]
fn an_output_from_a_secret_is_passed_on_and_never_shown() {
    let space = Space::new();
    space.write("secret.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {word: swordfish}}");
    let word = "'${{ steps.db.outputs.word | b64decode }}'";
    let write = |last: String| {
        let db = "- {name: db, yaml: secret.yaml, outputs: {word: 'Secret/db:.data.word'}}\n".into();
        write_steps(&space, &[db, last]);
    };
    let is_discreet = |outcome: Outcome| outcome.lacks("swordfish").lacks("c3dvcmRmaXNo");
    write(step_with("copy", &format!("word: {word}"), ""));
    is_discreet(ensure(&space, "").ok().prints("word = ***"));
    assert_eq!(space.get("ConfigMap", "copy")["data"]["word"], "swordfish");

    write(step_with("copy", &format!("moved: {word}"), ""));
    is_discreet(ensure(&space, "--diff").ok().prints("moved: ***"));
    is_discreet(ensure(&space, "--diff -o json").ok());
    write(format!("- {{name: leak, run: [sh, -c, 'echo $0; false', {word}]}}"));
    is_discreet(ensure(&space, "-o json").fails_with("***"));
    is_discreet(space.deployer("stack status platform").ok());
}
