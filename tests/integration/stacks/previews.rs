//! `--dry-run`, `--diff`, `--check` and `--render`.

use super::*;

fn write(scratch: &Scratch, text: &str) {
    let steps = [
        step_with("source", &format!("a: {text}"), "outputs: {a: 'ConfigMap/source:.data.a'}"),
        step_with("copy", "a: '${{ steps.source.outputs.a }}'", ""),
        "- {name: mark, run: [touch, ran], unless: [sh, -c, 'touch asked; test -e ran']}\n".into(),
        step("unwanted", "when: false"),
    ];
    write_steps(scratch, &steps);
}

#[test]
fn a_preview_writes_nothing_runs_nothing_and_defers_what_it_cannot_know() {
    let space = Space::new();
    write(&space, "old");
    space.assert_no_writes(|| {
        let expected = "source:succeeded copy:deferred mark:deferred unwanted:disabled";
        assert_states(ensure(&space, "--dry-run -o json").ok(), expected);
        ensure(&space, "--diff --all").ok().prints("+  a: old").prints("the outputs of source are not known yet");
        ensure(&space, "--check").run().exits_with(3);
    });
    assert!(!space.path("ran").exists() && !space.path("asked").exists());

    ensure(&space, "").ok();
    space.assert_no_writes(|| {
        let expected = "source:succeeded copy:succeeded mark:deferred unwanted:disabled";
        assert_states(ensure(&space, "--check -o json").ok(), expected);
        space.patch("ConfigMap", "copy", json!({"data": {"a": "drifted"}}));
        ensure(&space, "--check --diff").run().exits_with(3).prints("-  a: drifted\n+  a: old");
        write(&space, "new");
        let expected = "source:succeeded copy:deferred mark:deferred unwanted:disabled";
        assert_states(ensure(&space, "--check -o json").run().exits_with(3), expected);
    });
}

#[test]
fn a_preview_defers_what_an_earlier_step_has_yet_to_bring() {
    let space = Space::new();
    let steps = [
        step("late", "outputs: {a: 'ConfigMap/late:.data.a'}"),
        step_with("copy", "a: '${{ steps.late.outputs.a }}'", ""),
        format!("- {{name: fields, needs: late, fieldsOnly: true, yaml: {}}}", config_map("late", "b: c")),
    ];
    write_steps(&space, &steps);
    assert_states(ensure(&space, "--dry-run -o json").ok(), "late:succeeded copy:deferred fields:deferred");

    // The object is there now, and its controller has still to fill the output in.
    write_steps(&space, &[step("late", "")]);
    ensure(&space, "").ok();
    write_steps(&space, &steps);
    assert_states(ensure(&space, "--dry-run -o json").ok(), "late:succeeded copy:deferred fields:succeeded");
    ensure(&space, "--only copy").fails_with("`a` is not set yet");
}

#[test]
fn render_needs_no_cluster() {
    let scratch = Scratch::new();
    write(&scratch, "old");
    let outcome = scratch.deployer("ensure-stack -f stack.yaml --render --label team=core").ok();
    let outcome = outcome.prints("# Step: copy is deferred").prints("# Step: unwanted is disabled");
    let metadata = json!({"name": "source", "labels": {"team": "core"}});
    let documents = outcome.documents();
    assert_eq!(
        documents[0],
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"a": "old"}})
    );
    assert_eq!(documents[1]["data"]["a"], "known-after-apply");
    assert!(!scratch.path("ran").exists() && !scratch.path("asked").exists());
}
