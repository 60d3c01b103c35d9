//! What a `run` step prints.

use super::*;

#[test]
fn the_output_is_logged_with_v_and_its_end_is_in_the_json_masked() {
    let space = Space::new();
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: Tr0ub4dor}}";
    space.write_script("smoke.sh", r#"seq 1000 1100; echo "login Tr0ub4dor $API_TOKEN" >&2; echo done"#);
    let smoke = "{name: smoke, needs: db, run: [./smoke.sh], env: {API_TOKEN: t0ken-value}}";
    write_stack(&space, format!("steps: [{{name: db, yaml: {secret}}}, {smoke}]"));
    ensure(&space, "").ok().lacks("login");
    // By now the release has nothing to change, and its secrets are known all the same.
    let outcome = ensure(&space, "-v -o json").ok().says("[smoke] 1000\n").lacks("Tr0ub4dor").lacks("t0ken-value");
    let output = outcome.json()["steps"][1]["output"].as_str().unwrap().to_owned();
    assert!(output.starts_with("1083\n") && output.ends_with("1100\nlogin *** ***\ndone"), "{output}");
    assert!(!space.get("ConfigMap", "deployer.stack.platform").to_string().contains("login"));
}

#[test]
fn standard_output_can_be_an_output() {
    let space = Space::new();
    let steps = [
        "- {name: git, run: [sh, -c, 'echo noise >&2; echo abc123'], outputs: {commit: stdout}}\n".into(),
        "- {name: vault, run: [sh, -c, 'echo S3cr3t-$((6*7))'], outputs: {login: secretStdout}}\n".into(),
        step_with("app", "commit: '${{ steps.git.outputs.commit }}', login: '${{ steps.vault.outputs.login }}'", ""),
    ];
    write_steps(&space, &steps);
    space.assert_no_writes(|| {
        ensure(&space, "--plan-out plan.json --all").ok().prints("commit: known-after-apply");
        ensure(&space, "--only app").fails_with("it uses the output of `git`, which is not selected");
    });
    let outcome =
        ensure(&space, "-v --plan plan.json").ok().prints("[git] commit = abc123").prints("[vault] login = ***");
    outcome.lacks("S3cr3t-42");
    assert_eq!(space.get("ConfigMap", "app")["data"], json!({"commit": "abc123", "login": "S3cr3t-42"}));
    ensure(&space, "-o json").ok().lacks("S3cr3t-42");
}

#[test]
fn an_output_that_a_command_cannot_give_is_refused() {
    let space = Space::new();
    let refusals = [
        ("run: ['true'], outputs: {a: stderr}", "must be `stdout` or `secretStdout`"),
        ("run: ['true'], unless: ['true'], outputs: {a: stdout}", "with `unless` does not always run"),
        ("run: ['true'], onChange: [], outputs: {a: stdout}", "with `onChange` does not always run"),
        ("run: [head, -c, 2000000, /dev/zero], outputs: {a: stdout}", "more than the 1 MiB"),
        (r"run: [printf, '\377'], outputs: {a: stdout}", "not UTF-8"),
    ];
    for (keys, message) in refusals {
        write_stack(&space, format!("steps: [{{name: a, {keys}}}]"));
        ensure(&space, "").fails_with(message).says("stack.yaml:4");
    }
}
