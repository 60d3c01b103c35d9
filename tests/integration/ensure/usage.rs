//! The command line itself.

use crate::support::{Scratch, deployer};

#[test]
fn every_command_has_an_example_in_its_help() {
    let help = deployer("--help").ok().stdout;
    let listed = help.split("Commands:\n").nth(1).unwrap().split("\n\n").next().unwrap();
    let commands: Vec<&str> = listed.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next()).collect();
    assert!(commands.len() > 10, "{help}");
    for command in commands.into_iter().filter(|command| !["", "help"].contains(command)) {
        deployer([command, "--help"]).ok().prints("Example");
    }
}

#[test]
fn completions_know_the_commands_and_their_flags() {
    for shell in ["bash", "zsh", "fish"] {
        deployer(["completions", shell]).ok().prints("ensure-chart").prints("rollback-on-failure");
    }
}

#[test]
fn wrong_usage_exits_with_2() {
    for line in
        ["ensure-yaml", "ensure-yaml -f a --timeout soon", "ensure-chart a b --reinstall --install-only", "remove"]
    {
        deployer(line).run().exits_with(2);
    }
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let scratch = Scratch::new();
    scratch.write("big.yaml", crate::support::fixtures::config_map("a", &format!("{{k: {}}}", "x".repeat(300_000))));
    let script =
        format!("set -o pipefail; {} ensure-yaml -f big.yaml --render | head -c 1", env!("CARGO_BIN_EXE_deployer"));
    scratch.command("bash", ["-c", &script]).ok().lacks("panic");
}
