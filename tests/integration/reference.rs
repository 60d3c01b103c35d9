//! Generates the manual's reference of commands and of stack keys, and checks that the pages in `docs/` are current.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use regex::Regex;
use serde_json::Value;

use crate::support::{deployer, repo};

/// The heading of the flags that every command takes.
const GLOBAL: &str = "Connection";

fn check(page: &str, generated: &str) {
    let path = repo("docs/reference").join(page);
    if std::env::var_os("UPDATE_REFERENCE").is_some() {
        std::fs::write(&path, generated).unwrap();
    }
    let is_current = std::fs::read_to_string(&path).is_ok_and(|stored| stored == generated);
    assert!(is_current, "{page} is out of date; run `UPDATE_REFERENCE=1 scripts/test reference::`");
}

/// `text` on one line, for a table. Outside code spans, Markdown must not take any of it for markup.
fn cell(text: &str) -> String {
    let text = Vec::from_iter(text.split_whitespace()).join(" ").replace('|', "\\|");
    let markup = Regex::new(r"[*<$~]").unwrap();
    let escape =
        |(index, part)| if index % 2 == 0 { markup.replace_all(part, r"\$0").into() } else { String::from(part) };
    Vec::from_iter(text.split('`').enumerate().map(escape)).join("`")
}

/// The entries of one section of a help text, each as its name and its description.
fn entries(section: &str) -> Vec<(String, String)> {
    let start = Regex::new(r"^(?:  |      )([-<\[a-z]\S*(?: \S+)*)(?:  +(.*))?$").unwrap();
    let mut entries = Vec::<(String, String)>::new();
    for line in section.lines() {
        match start.captures(line) {
            Some(found) => entries.push((found[1].into(), found.get(2).map_or("", |it| it.as_str()).into())),
            None => write!(entries.last_mut().unwrap().1, " {line}").unwrap(),
        }
    }
    entries.retain(|(name, _)| name != "help" && name != "-h, --help");
    entries
}

/// `shown` has the command that first had each table. Later commands with the same table link to that one.
fn describe_command(command: &str, page: &mut String, shown: &mut BTreeMap<String, String>) {
    let help = deployer(format!("{} -h", command.trim_start_matches("deployer"))).ok().stdout;
    let (mut tables, mut shared, mut subcommands) = (String::new(), Vec::new(), Vec::new());
    let mut sections = help.trim_end().split("\n\n");
    writeln!(page, "\n## {command}\n\n{}.", cell(sections.next().unwrap())).unwrap();
    for (heading, body) in sections.map(|section| section.split_once(':').unwrap()) {
        let body = body.trim_start_matches('\n');
        let lines = || Vec::from_iter(body.lines().map(str::trim)).join("\n");
        match heading {
            "Usage" => writeln!(page, "\n```text\n{}\n```", lines()).unwrap(),
            "Example" | "Examples" => writeln!(page, "\n{heading}:\n\n```text\n{}\n```", lines()).unwrap(),
            "Commands" => subcommands = entries(body),
            GLOBAL if command != "deployer" => {}
            _ => {
                let row =
                    |(name, text): &(String, String)| format!("| {} | {} |\n", cell(&format!("`{name}`")), cell(text));
                let rows = String::from_iter(entries(body).iter().map(row));
                let is_group = !matches!(heading, "Arguments" | "Options");
                let first = shown.entry(format!("{heading}{rows}")).or_insert(command.into());
                if is_group && first != command {
                    shared.push(format!("[{heading}](#{})", first.replace(' ', "-")));
                } else if !rows.is_empty() {
                    write!(tables, "\n| {heading} | Meaning |\n|---|---|\n{rows}").unwrap();
                }
            }
        }
    }
    page.push_str(&tables);
    if !shared.is_empty() {
        writeln!(page, "\nIt also takes these groups of flags: {}.", shared.join(", ")).unwrap();
    }
    for (name, _) in subcommands {
        describe_command(&format!("{command} {name}"), page, shown);
    }
}

#[test]
fn the_reference_of_commands_is_current() {
    let mut page = format!(
        "# Commands and flags\n\nThis page is generated from `deployer --help`. Every command takes the flags under \"{GLOBAL}\".\n"
    );
    describe_command("deployer", &mut page, &mut BTreeMap::new());
    check("commands.md", &page);
}

/// Adds the keys of `schema` and of all maps inside it to `keys`, each with its description.
fn collect_keys(schema: &Value, prefix: &str, keys: &mut BTreeSet<(String, String)>) {
    for (name, inner) in schema["properties"].as_object().into_iter().flatten() {
        let description = inner["description"].as_str().unwrap_or_else(|| panic!("{prefix}{name} has no description"));
        keys.insert((format!("{prefix}{name}"), cell(description)));
        collect_keys(inner, &format!("{prefix}{name}."), keys);
    }
    for inner in schema["anyOf"].as_array().into_iter().flatten().chain(schema.get("items")) {
        collect_keys(inner, prefix, keys);
    }
    if let Some(inner) = schema.get("additionalProperties") {
        collect_keys(inner, &format!("{prefix}NAME."), keys);
    }
}

#[test]
fn the_reference_of_stack_keys_is_current() {
    let schema = deployer("stack schema").ok().json();
    let mut keys = BTreeSet::new();
    collect_keys(&schema, "", &mut keys);
    let mut page = "# Stack keys\n\nThis page is generated from `deployer stack schema`. [Stacks](../guides/stacks.md) explains how the \
        keys work together.\nA dot leads into a map, or into each item of a list.\n"
        .to_owned();
    for (heading, is_of_cluster) in [("The file", false), ("The cluster", true)] {
        writeln!(page, "\n## {heading}\n\n| Key | Meaning |\n|---|---|").unwrap();
        for (key, description) in keys.iter().filter(|(key, _)| key.starts_with("cluster.") == is_of_cluster) {
            writeln!(page, "| `{key}` | {description} |").unwrap();
        }
    }

    let kinds = schema["definitions"]["step"]["oneOf"].as_array().unwrap();
    let mut takers = BTreeMap::<(String, String), Vec<&str>>::new();
    for kind in kinds {
        let mut keys = BTreeSet::new();
        collect_keys(kind, "", &mut keys);
        for key in keys {
            takers.entry(key).or_default().push(kind["anyOf"][0]["required"][0].as_str().unwrap());
        }
    }
    page.push_str("\n## Steps\n\nA step with `kustomize` takes the same keys as one with `yaml`.\n");
    page.push_str("\n| Key | For steps with | Meaning |\n|---|---|---|\n");
    for ((key, description), names) in takers {
        let names = if names.len() == kinds.len() { "Any".to_owned() } else { format!("`{}`", names.join("`, `")) };
        writeln!(page, "| `{key}` | {names} | {description} |").unwrap();
    }
    check("stack-keys.md", &page);
}
