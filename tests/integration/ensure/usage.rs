//! The command line itself.

use crate::support::{Scratch, deployer};

/// Checks the commands below `parent`, and returns how many there are.
fn check_help_below(parent: &str) -> usize {
    let help = deployer(format!("{parent} --help")).ok().stdout;
    let listing = help.split("Commands:\n").nth(1).unwrap_or_default().split("\n\n").next().unwrap();
    let listed = listing.lines().filter_map(|line| line.strip_prefix("  ")?.split_once(' '));
    let check = |(name, summary): (&str, &str)| {
        let command = format!("{parent} {name}");
        let help = deployer(format!("{command} -h")).ok().prints("Example").prints(&format!("deployer{command}"));
        assert!(help.stdout.starts_with(&summary.trim()[..10]), "{help}");
        1 + check_help_below(&command)
    };
    listed.filter(|(name, _)| !["", "help"].contains(name)).map(check).sum()
}

#[test]
fn every_command_says_what_it_does_and_has_an_example() {
    assert!(check_help_below("") > 30);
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
