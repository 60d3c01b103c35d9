//! What a wait looks like in a log and on a terminal.

use serde_json::json;

use super::{deployment, ensure, roll_out};
use crate::support::Space;

#[test]
fn a_log_gets_one_plain_line_for_each_change_of_state() {
    let space = Space::new();
    let mut run = ensure(&space, &[deployment("web")]).spawn();
    run.wait_for("0 of 1 pods created");
    roll_out(&space, "web", 0);
    for count in 1..4 {
        space.patch_status("Deployment", "web", json!({"collisionCount": count}));
    }
    roll_out(&space, "web", 1);
    let log = run.wait().ok().stderr.replace(space.namespace(), "ns");
    let expected = "\
waiting    Deployment/ns/web: 0 of 1 pods created
waiting    Deployment/ns/web: 0 of 1 pods ready
ready      Deployment/ns/web";
    assert_eq!(log.split_once('\n').unwrap().1.split_once(" after ").unwrap().0, expected);
}

/// util-linux's `script` lends the command a terminal.
#[cfg(target_os = "linux")]
#[test]
fn a_terminal_gets_live_lines_and_colour_only_if_it_is_wanted() {
    let space = Space::new();
    for (name, no_color) in [("coloured", ""), ("plain", "1")] {
        space.write("web.yaml", deployment(name).to_string());
        let mut run = space
            .command("script", ["-qec", "\"$DEPLOYER\" ensure-yaml -f web.yaml --wait", "/dev/null"])
            .kubeconfig(space.kubeconfig())
            .env("DEPLOYER", env!("CARGO_BIN_EXE_deployer"))
            .env("TERM", "xterm")
            .env("NO_COLOR", no_color)
            .env_remove("CI")
            .spawn();
        run.wait_for(&format!("/{name}  0 of 1 pods created"));
        run.wait_for(" 1s");
        roll_out(&space, name, 1);
        let screen = run.wait().ok().prints("\x1b[1A").lacks("waiting").stdout;
        assert_eq!(screen.contains("\x1b[0m"), no_color.is_empty(), "{screen:?}");
    }
}
