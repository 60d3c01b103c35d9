//! `onChange`.

use deployer::stack::{Stack, Step};
use deployer::{Deployer, Yaml};

use super::*;
use crate::support::block_on;

/// The command watches `web` and not `other`. It counts its runs, and fails while the file `broken` exists.
fn write(space: &Space, web: &str, other: &str) {
    let smoke = "- {name: smoke, onChange: [web], run: [sh, -c, 'echo >> runs; test ! -e broken']}\n".into();
    write_steps(
        space,
        &[step_with("web", &format!("k: {web}"), ""), step_with("other", &format!("k: {other}"), ""), smoke],
    );
}

/// How often the command has run since this was last asked.
fn runs(space: &Space) -> usize {
    let count = std::fs::read_to_string(space.path("runs")).unwrap_or_default().len();
    space.write("runs", "");
    count
}

fn installed() -> Space {
    let space = Space::new();
    write(&space, "a", "a");
    ensure(&space, "--check").run().exits_with(3);
    ensure(&space, "").ok();
    assert_eq!(runs(&space), 1);
    space
}

fn edit_by_hand(space: &Space, value: &str) {
    space.patch("ConfigMap", "web", json!({"data": {"k": value}}));
}

#[test]
fn the_command_runs_only_after_a_step_that_it_watches_has_changed() {
    let space = installed();
    space.assert_no_writes(|| {
        ensure(&space, "--check").ok();
        ensure(&space, "").ok().prints("no step that it watches has changed");
    });
    write(&space, "a", "b");
    ensure(&space, "").ok();
    // This takes the field's ownership, and changes nothing else.
    edit_by_hand(&space, "edited");
    edit_by_hand(&space, "a");
    ensure(&space, "").ok();
    assert_eq!(runs(&space), 0);

    write(&space, "b", "b");
    assert_states(
        ensure(&space, "--check -o json").run().exits_with(3),
        "web:succeeded other:succeeded smoke:deferred",
    );
    ensure(&space, "").ok();
    edit_by_hand(&space, "edited");
    ensure(&space, "").ok();
    space.deployer("stack rollback platform 1").ok();
    write(&space, "a", "a");
    ensure(&space, "").ok();
    assert_eq!(runs(&space), 3);
    ensure(&space, "--check").ok();
}

#[test]
fn it_stays_due_until_it_has_succeeded() {
    let space = installed();
    write(&space, "b", "a");
    ensure(&space, "--only web").ok();
    assert_eq!(runs(&space), 0);
    space.write("broken", "");
    for _ in 0..2 {
        ensure(&space, "--check").run().exits_with(3);
        ensure(&space, "").fails_with("step `smoke`");
    }
    std::fs::remove_file(space.path("broken")).unwrap();
    ensure(&space, "").ok();
    ensure(&space, "").ok();
    assert_eq!(runs(&space), 3);
}

#[test]
fn it_is_still_due_after_a_kill_at_any_write() {
    let space = installed();
    // A repair makes no revision, so nothing but the status can remember it.
    edit_by_hand(&space, "edited");
    let writes = space.writes_during(|| ensure(&space, "").ok()).len();
    for write in 1..writes {
        runs(&space);
        edit_by_hand(&space, "edited");
        let proxy = space.proxy();
        proxy.kill_after_write(write, ensure(&space, ""));
        space.expire_locks();
        ensure(&space, "").ok();
        assert!(runs(&space) >= 1, "the command was lost by a kill after write {write}");
        ensure(&space, "--check").ok();
    }
}

#[test]
fn a_saved_plan_has_the_command_only_if_it_may_run() {
    let space = installed();
    write(&space, "a", "b");
    ensure(&space, "--plan-out other.json").ok().lacks("Commands that may run");
    ensure(&space, "--plan other.json").ok();
    assert_eq!(runs(&space), 0);

    write(&space, "b", "b");
    ensure(&space, "--plan-out web.json").ok().prints("Commands that may run");
    ensure(&space, "--plan web.json").ok();
    ensure(&space, "--plan web.json").ok();
    assert_eq!(runs(&space), 1);
}

#[test]
fn a_command_may_watch_another_whose_check_a_preview_cannot_run() {
    let space = Space::new();
    let first = "{name: first, run: [touch, made], unless: [test, -e, made]}";
    write_stack(&space, format!("steps: [{first}, {{name: then, onChange: 'fir*', run: [sh, -c, 'echo >> runs']}}]"));
    ensure(&space, "").ok();
    ensure(&space, "").ok();
    ensure(&space, "--check --plan-out plan.json").ok();
    std::fs::remove_file(space.path("made")).unwrap();
    ensure(&space, "--plan plan.json").ok();
    assert_eq!(runs(&space), 2);

    write_stack(&space, format!("steps: [{first}, {{name: then, onChange: [frist], run: ['true']}}]"));
    ensure(&space, "").fails_with("`frist`, which is not a step");
}

#[test]
fn a_closure_can_watch_a_step() {
    let space = Space::new();
    let has_run = |data: &str| {
        let web = Step::yaml("web", Yaml::new(config_map("web", data)));
        let stack = Stack::new("platform").step(web).step(Step::run("smoke", |_| async { Ok(()) }).on_change("web"));
        let report = block_on(async { Deployer::new(space.config()).unwrap().ensure_stack(stack).await }).unwrap();
        report.step("smoke").unwrap().changed
    };
    assert_eq!(["k: a", "k: a", "k: b"].map(has_run), [true, false, true]);
}
