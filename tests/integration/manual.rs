//! The examples and links of the manual. Its Rust examples are doc tests.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::support::{Cmd, Scratch, deployer, program, repo};

fn pages() -> Vec<PathBuf> {
    let entries = ["docs", "docs/guides", "docs/reference"].into_iter().flat_map(|it| fs::read_dir(repo(it)).unwrap());
    entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_file()).chain([repo("README.md")]).collect()
}

fn captures(pattern: &str, text: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}

fn blocks_of(page: &Path, language: &str) -> Vec<String> {
    captures(&format!("(?ms)^```(?:{language})\n(.*?)^```$"), &fs::read_to_string(page).unwrap())
}

fn blocks(language: &str) -> Vec<String> {
    pages().iter().flat_map(|page| blocks_of(page, language)).collect()
}

/// Runs commands of the manual that start a sandbox. Whatever fails, that ends.
fn walk_through(scratch: &Scratch, script: &str) -> Cmd {
    let script = script.replace("$(scripts/setup servers)", "$KUBEBUILDER_ASSETS");
    let prelude = "PATH=${DEPLOYER%/*}:$PATH; trap 'deployer sandbox down' EXIT";
    let shell = scratch.command("bash", ["-euc", &format!("{prelude}\n{script}")]);
    shell.env("KUBEBUILDER_ASSETS", program("etcd").parent().unwrap()).env("DEPLOYER", env!("CARGO_BIN_EXE_deployer"))
}

#[test]
fn each_walk_through_runs() {
    let mut scripts = blocks("sh");
    scripts.retain(|script| script.contains("deployer sandbox up") && script.contains("deployer sandbox down"));
    assert!(scripts.len() >= 4);
    for script in scripts {
        walk_through(&Scratch::new(), &script).current_dir(repo("")).ok();
    }
}

#[test]
fn the_tutorial_runs_and_prints_the_plan_that_it_and_the_readme_show() {
    let tutorial = repo("docs/tutorial.md");
    let printed = walk_through(&Scratch::new(), &blocks_of(&tutorial, "sh").concat()).ok().stdout;
    for page in [tutorial, repo("README.md")] {
        let shown = &blocks_of(&page, "text")[0];
        assert!(shown.split("…\n").all(|part| printed.contains(part)), "{shown}\nis not in\n{printed}");
    }
}

#[test]
fn the_commands_of_the_example_pipeline_exist() {
    let pipeline = fs::read_to_string(repo("examples/ci/github-actions.yaml")).unwrap();
    let commands = captures(r"(?m)^ +deployer ([^>\n]*)", &pipeline);
    assert_eq!(commands.len(), 3);
    for command in commands {
        deployer(format!("{command} --help")).ok();
    }
}

#[test]
fn each_command_is_one_that_exists() {
    let lines = blocks("sh|console").concat().replace(" | ", "\n");
    let commands = captures(r"(?m)(?:^|\$ )deployer (.*?)(?: +#.*| -- .*| > .*)?$", &lines);
    assert!(commands.len() >= 30);
    for command in commands {
        // The arguments are checked from the left, up to the request for help.
        deployer(format!("{command} --help")).ok();
    }
}

#[test]
fn each_stack_and_layer_reads() {
    let mut stacks = blocks("yaml");
    stacks.retain(|text| text.contains("apiVersion: deployer/v1\nkind: Stack\n"));
    assert!(stacks.len() >= 3);
    for stack in stacks {
        deployer("stack graph -f -").stdin(stack.replace('…', &"a".repeat(64))).ok().prints("flowchart");
    }
    for layers in blocks_of(&repo("docs/guides/patches.md"), "yaml") {
        assert!(!deployer::Patch::from_yaml(&layers).unwrap().is_empty());
    }
}

#[test]
fn the_example_component_renders() {
    let scratch = Scratch::new();
    for file in blocks_of(&repo("docs/guides/components.md"), "yaml") {
        scratch.write(format!("greeter/{}", captures(r"\A# (\S+)", &file)[0]), &file);
    }
    scratch.deployer("ensure-component web ./greeter --set greeting=Hello --render").ok().prints("greeting: Hello");
}

#[test]
fn each_link_leads_somewhere() {
    let anchor = |heading: &String| {
        heading.to_lowercase().replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && c != '-', "")
    };
    for page in pages().into_iter().chain([repo("CHANGELOG.md")]) {
        for link in captures(r"\]\(([^):\s]+)\)", &fs::read_to_string(&page).unwrap()) {
            let (file, section) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let text = fs::read_to_string(&target).unwrap_or_else(|_| panic!("{}: {link}", page.display()));
            let is_there =
                section.is_empty() || captures("(?m)^#+ (.*)$", &text).iter().any(|it| anchor(it) == section);
            assert!(is_there, "{}: {link}", page.display());
        }
    }
}

#[test]
fn the_index_lists_every_page() {
    let index = fs::read_to_string(repo("docs/README.md")).unwrap();
    for page in pages().iter().filter(|page| !page.ends_with("README.md")) {
        let link = format!("]({})", page.strip_prefix(repo("docs")).unwrap().display());
        assert!(index.contains(&link), "{link}");
    }
}
