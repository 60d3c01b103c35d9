//! Runs of one stack take turns as a whole.

use super::*;
use crate::support::eventually;

const WAITING: &str = "waiting for another run to finish with the stack platform";
const COLOUR: &str = "colour: '${{ vars.colour }}'";

/// Between `first` and `last` there is a command, which for the colour red waits until there is a file `go`.
fn write_colourful_stack(space: &Space) {
    space.write_script("pause.sh", r#"touch "paused-$1"; while [ "$1" = red ] && [ ! -e go ]; do sleep 0.05; done"#);
    let pause = "- {name: pause, run: [./pause.sh, '${{ vars.colour }}'], needs: first}\n";
    let (first, last) = (step_with("first", COLOUR, ""), step_with("last", COLOUR, "needs: pause"));
    write_stack(space, format!("vars: {{colour: white}}\nsteps:\n{first}{pause}{last}"));
}

fn colours(space: &Space) -> [Value; 2] {
    ["first", "last"].map(|name| space.get("ConfigMap", name)["data"]["colour"].clone())
}

#[test]
fn a_second_run_waits_for_the_whole_of_the_first() {
    let space = Space::new();
    write_colourful_stack(&space);
    let red = ensure(&space, "--var colour=red").spawn();
    eventually("the first run is between its steps", || space.path("paused-red").exists());
    ensure(&space, "--var colour=blue --timeout 1s").fails_with(WAITING);
    ensure(&space, "--var colour=blue --dry-run").ok().says("another run");

    let mut blue = ensure(&space, "--var colour=blue").spawn();
    blue.wait_for(WAITING);
    space.write("go", "");
    red.wait().ok();
    blue.wait().ok();
    assert_eq!(colours(&space), ["blue", "blue"]);
    assert_eq!(space.get("ConfigMap", "deployer.stack.platform")["metadata"]["annotations"], Value::Null);
}

#[test]
fn a_run_that_is_overtaken_before_its_first_write_starts_again() {
    let space = Space::new();
    space.write_script("check.sh", "[ -e slow ] || exit 0; rm slow; while [ ! -e go ]; do sleep 0.05; done");
    let check = "- {name: check, run: ['true'], unless: [./check.sh], needs: first}\n";
    let (first, last) = (step_with("first", COLOUR, ""), step_with("last", COLOUR, "needs: check"));
    write_stack(&space, format!("vars: {{colour: white}}\nsteps:\n{first}{check}{last}"));
    ensure(&space, "").ok();

    // This run finds `first` as it wants it, and so has no lock while the other run changes both steps.
    space.write("slow", "");
    let white = ensure(&space, "").spawn();
    eventually("the run has passed its first step", || !space.path("slow").exists());
    ensure(&space, "--var colour=blue").ok().lacks(WAITING);
    space.write("go", "");
    white.wait().ok();
    assert_eq!(colours(&space), ["white", "white"]);
    space.assert_no_writes(|| ensure(&space, "").ok());
}

#[test]
fn a_removal_waits_for_a_run_and_then_leaves_nothing() {
    let space = Space::new();
    write_colourful_stack(&space);
    let red = ensure(&space, "--var colour=red").spawn();
    eventually("the run is between its steps", || space.path("paused-red").exists());
    let mut removal = space.deployer("stack remove platform").spawn();
    removal.wait_for(WAITING);
    space.write("go", "");
    red.wait().ok();
    removal.wait().ok();
    assert!(["first", "last", "deployer.stack.platform"].iter().all(|name| !space.exists("ConfigMap", name)));
}

#[test]
fn a_run_that_loses_its_lock_stops() {
    let space = Space::new();
    write_colourful_stack(&space);
    let red = ensure(&space, "--var colour=red").spawn();
    eventually("the run is between its steps", || space.path("paused-red").exists());
    let status = space.get("ConfigMap", "deployer.stack.platform");
    assert!(status["metadata"]["annotations"]["deployer/lock-holder"].is_string());
    let claim = json!({"metadata": {"annotations": {"deployer/lock-holder": "another"}}});
    space.patch("ConfigMap", "deployer.stack.platform", claim);
    red.wait().fails_with("another run has taken the stack platform over");
    assert!(!space.exists("ConfigMap", "last"));
}
