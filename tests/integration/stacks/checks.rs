//! What is refused before the first write, and the schema and graph of a file.

use super::*;
use crate::support::{deployer, repo};

/// A last step, and what is said about it. It starts on line 7.
const FAULTS: &[(&str, &str)] = &[
    (
        "{name: b, chart: chart, valeus: {}}",
        "stack.yaml:7: unknown key `valeus` in a step\nhint: did you mean `values`?",
    ),
    ("{name: b, chart: chart, settings: {}}", "stack.yaml:7: a `chart` step does not take `settings`"),
    ("{name: b, chart: chart, run: [ls]}", "stack.yaml:7: the step `b` must have exactly one of"),
    ("{name: a, chart: chart}", "stack.yaml:7: two steps are named `a`"),
    ("{name: B, chart: chart}", "stack.yaml:7: `B` cannot be the name of a step"),
    ("{name: b, chart: chart, needs: c}", "stack.yaml:7: the step `b` needs `c`, which is not a step"),
    (
        "{name: b, chart: chart, needs: c}\n- {name: c, chart: chart, needs: b}",
        "stack.yaml:7: steps need each other in a cycle: b → c → b",
    ),
    (
        "name: b\n  chart: chart\n  values:\n    x: ${{ steps.a.outputs.uud }}",
        "stack.yaml:10: the step `a` has no output `uud`\nhint: did you mean `uid`?",
    ),
    ("{name: b, chart: chart, values: {x: '${{ steps.z.outputs.uid }}'}}", "stack.yaml:7: the step `b` needs `z`"),
    ("{name: b, chart: chart, values: {x: '${{ vars.sise }}'}}", "stack.yaml:7: unknown variable `sise`"),
    ("{name: b, chart: chart, values: {x: '${{ size }}'}}", "stack.yaml:7: unknown name `size`"),
    ("{name: b, chart: chart, values: {x: '${{ vars.size + }}'}}", "stack.yaml:7: syntax error"),
    ("{name: b, chart: chart, values: {x: '${{ vars.size'}}", "stack.yaml:7: `${{` is not closed"),
    ("{name: b, chart: '${{ steps.a.outputs.uid }}'}", "stack.yaml:7: `chart` cannot use an output"),
    ("{name: b, chart: chart, set: 'x=${{ vars.size }}'}", "stack.yaml:7: `set` cannot hold an expression"),
    ("{name: b, chart: chart, set: 'x'}", "stack.yaml:7: step `b`: --set"),
    ("{name: b, chart: chart, when: vars.size}", "stack.yaml:7: `when` must be true or false"),
    ("{name: b, chart: chart, timeout: 5}", "stack.yaml:7: `timeout` must be a time"),
    ("{name: b, chart: chart, namespace: No}", "stack.yaml:7: step `b`: \"No\" is not a valid namespace"),
    ("{name: b, chart: chart, context: absent}", "absent"),
    ("{name: b, chart: chart, context: '${{ none }}'}", "stack.yaml:7: the expression in `context` gives no name"),
    ("{name: b, chart: chart, labels: {a b: c}}", "stack.yaml:7: "),
    ("{name: b, chart: chart, outputs: {x: nothing}}", "stack.yaml:7: step `b`: output x"),
    ("{name: b, chart: chart, newRevision: true, reinstall: true}", "stack.yaml:7: step `b`: choose only one of"),
    ("{name: b, chart: chart, valuesContext: {}}", "stack.yaml:7: `valuesContext` needs `valuesTemplate`"),
    ("{name: b, chart: ./absent}", "there is no such chart\n  named at stack.yaml:7"),
    ("{name: b, chart: broken, values: {x: '${{ steps.a.outputs.uid }}'}}", "named at stack.yaml:7"),
    ("{name: b, chart: chart, valuesFiles: absent.yaml}", "named at stack.yaml:7"),
    ("{name: b, chart: chart, valuesFiles: broken/Chart.yaml}", "broken/Chart.yaml:"),
    ("{name: b, yaml: {kind: ConfigMap}}", "stack.yaml:7: "),
    ("{name: b, yaml: []}", "stack.yaml:7: step `b`: the input has no objects"),
    (
        "{name: b, component: service, settings: {image: a, replcas: 1}}",
        "stack.yaml:7: step `b`: unknown setting `replcas`",
    ),
    ("{name: b, component: service, settings: {image: '${{ steps.a.outputs.uid }}', replcas: 1}}", "`replcas`"),
    ("{name: b, chart: chart, patches: [{lables: {a: '${{ steps.a.outputs.uid }}'}}]}", "`lables`"),
    ("{name: b, chart: chart, patches: [{target: {name: '${{ none }}'}, replicas: 0}]}", "stack.yaml:7: "),
    ("{name: b, component: service, settings: {image: a}, patches: [{target: {kind: Nope}}]}", "matches no object"),
    ("{name: b, chart: chart, values: {x: '${{ steps.a.outputs.uid | shout }}'}}", "unknown filter `shout`"),
    ("{name: b, chart: chart, crds: skpi}", "stack.yaml:7: `crds` cannot be `skpi`\nhint: did you mean `skip`?"),
    ("{name: b, chart: chart, when: false, historyMax: -1}", "stack.yaml:7: `historyMax` must be a whole number"),
    ("{name: b, chart: chart, adopt: '${{ vars.size }}'}", "stack.yaml:7: `adopt` must be true or false"),
    ("name: b\n  chart: chart\n  labels:\n    x: [y]", "stack.yaml:10: `x` in `labels` must be a string"),
    ("name: b\n  chart: chart\n  ignoreFields:\n  - nothing", "stack.yaml:10: step `b`: the field to ignore"),
    ("{name: b, yaml: '${{ steps.a.outputs.uid }}'}", "stack.yaml:7: a path in `yaml` cannot use an output"),
    ("{name: b, run: make install}", "stack.yaml:7: `run` must be a list"),
];

#[test]
fn a_fault_anywhere_is_an_error_with_its_line_before_any_write() {
    let space = Space::new();
    write_chart(&space, "chart");
    space.write("broken/Chart.yaml", "name: [\n");
    let first = step("a", "outputs: {uid: 'ConfigMap/a:.metadata.uid'}");
    space.assert_no_writes(|| {
        for (last, message) in FAULTS {
            write_stack(&space, format!("vars: {{size: 1}}\nsteps:\n{first}- {last}\n"));
            ensure(&space, "").fails_with(message);
        }
        write_steps(&space, &(0..5001).map(|n| step(&format!("s{n}"), "")).collect::<Vec<_>>());
        ensure(&space, "").fails_with("at most 5000 steps");
        write_stack(&space, "steps: []");
        ensure(&space, "--prune").fails_with("the stack has no steps");
        space.write("stack.yaml", HEAD.replace("v1", "v2"));
        ensure(&space, "").fails_with("stack.yaml:1: `apiVersion` must be deployer/v1");
    });
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let scratch = Scratch::new();
    let clean = format!("{HEAD}vars: {{a: b}}\nsteps:\n{}", step_with("a", "a: '${{ vars.a }}'", ""));
    let render = |bytes: Vec<u8>| scratch.deployer("ensure-stack -f - --render").stdin(bytes).ok().stdout;
    let windows = format!("\u{feff}---\r\n{}\r\n---", clean.trim_end().replace('\n', "\r\n"));
    assert_eq!(render(windows.encode_utf16().flat_map(u16::to_le_bytes).collect()), render(clean.clone().into()));
    assert_eq!(render(windows.into()), render(clean.into()));
}

#[test]
fn the_schema_accepts_the_example_and_refuses_mistakes() {
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.add_resource("urn:stack", deployer("stack schema").ok().json()).unwrap();
    let schema = compiler.compile("urn:stack", &mut schemas).unwrap();
    let example: Value = serde_yaml::from_slice(&std::fs::read(repo("examples/stack/stack.yaml")).unwrap()).unwrap();
    schemas.validate(&example, schema).unwrap();
    for (key, value) in [("valeus", json!({})), ("wait", json!("soon")), ("run", json!(["ls"])), ("crds", json!("all"))]
    {
        let mut wrong = example.clone();
        wrong["steps"][1][key] = value;
        assert!(schemas.validate(&wrong, schema).is_err(), "{key}");
    }
}

#[test]
fn the_manual_names_every_key_of_a_step() {
    let read = |page| std::fs::read_to_string(repo(page)).unwrap();
    let manual = ["docs/guides/stacks.md", "docs/guides/stack-commands.md"].map(read).concat();
    let schema = deployer("stack schema").ok().json();
    for kind in schema["definitions"]["step"]["oneOf"].as_array().unwrap() {
        for key in kind["properties"].as_object().unwrap().keys() {
            assert!(manual.contains(&format!("`{key}`")), "{key}");
        }
    }
}

#[test]
fn the_graph_shows_needs_and_outputs() {
    let scratch = Scratch::new();
    let steps = [
        step("a", "outputs: {uid: 'ConfigMap/a:.metadata.uid'}"),
        step_with("b", "a: '${{ steps.a.outputs.uid }}'", ""),
        "- {name: end, run: [ls], needs: b}".into(),
    ];
    write_steps(&scratch, &steps);
    let expected = r#"flowchart TD
    s0["a (yaml)"]
    s1["b (yaml)"]
    s2["end (run)"]
    s0 -->|"uid"| s1
    s1 --> s2
"#;
    assert_eq!(scratch.deployer("stack graph -f stack.yaml").ok().stdout, expected);
}
