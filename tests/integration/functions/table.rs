//! Asks Helm and deployer about each case in `testdata/functions/*.txt`, and compares the answers.
//!
//! A line of a table is one of these:
//!
//! | Line | Meaning |
//! |---|---|
//! | `upper "a"` | A pipeline. The result's Go type, its printed form and its JSON must be the same. |
//! | `{{ upper "a" }}` | A template. Its output must be the same. |
//! | `! upper 1` | A pipeline that must fail as it runs. Each costs a run of Helm. |
//! | `@text = "a" ; "b"` | A set. A case that says `@text` is run with each member, in every combination. |

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;

use super::{Snippets, Tool};
use crate::support::repo;

#[derive(Default)]
struct Table {
    succeeding: Vec<String>,
    failing: Vec<String>,
}

impl Table {
    fn read(name: &str) -> Self {
        let text = std::fs::read_to_string(repo(format!("testdata/functions/{name}.txt"))).unwrap();
        let (mut table, mut sets) = (Self::default(), BTreeMap::new());
        for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            match line.split_once(" = ").filter(|(name, _)| name.starts_with('@') && !name.contains(' ')) {
                Some((name, members)) => _ = sets.insert(name, members.split(" ; ").collect()),
                None => match line.strip_prefix("! ") {
                    Some(case) => table.failing.extend(expand(case, &sets)),
                    None => table.succeeding.extend(expand(line, &sets)),
                },
            }
        }
        table
    }
}

fn expand(case: &str, sets: &BTreeMap<&str, Vec<&str>>) -> Vec<String> {
    match sets.iter().find(|(name, _)| case.contains(**name)) {
        Some((name, members)) => {
            members.iter().flat_map(|member| expand(&case.replacen(name, member, 1), sets)).collect()
        }
        None => vec![case.to_owned()],
    }
}

fn as_template(case: &str) -> String {
    if case.starts_with("{{") {
        return case.to_owned();
    }
    format!("{{{{ $result := {case} }}}}{{{{ printf \"%T | %v | %s\" $result $result (toJson $result) }}}}")
}

fn compare(name: &str) {
    let table = Table::read(name);
    let snippets = Snippets::new(&table.succeeding.iter().map(|case| as_template(case)).collect::<Vec<_>>());
    let (expected, actual) = (snippets.render(Tool::Helm), snippets.render(Tool::Deployer));
    let mut faults = Vec::new();
    for ((case, expected), actual) in table.succeeding.iter().zip(expected).zip(actual) {
        if expected != actual {
            faults.push(format!("{case}\n  helm: {}\n  ours: {}", expected.escape_ascii(), actual.escape_ascii()));
        }
    }
    for case in &table.failing {
        let snippets = Snippets::new(&[as_template(case)]);
        for tool in [Tool::Helm, Tool::Deployer] {
            let outcome = snippets.command(tool).run();
            let is_refusal = outcome.stderr.contains("cases.yaml:") && !outcome.stderr.contains("parse error");
            if !is_refusal || outcome.stderr.contains("panicked") {
                faults.push(format!("{case}\n  {tool:?} did not refuse it as it ran: {}", outcome.stderr));
            }
        }
    }
    assert!(faults.is_empty(), "{} cases differ:\n{}", faults.len(), faults.join("\n"));
}

macro_rules! tables {
    ($($name:ident),*) => {
        const TABLES: &[&str] = &[$(stringify!($name)),*];
        $(#[test]
        fn $name() {
            compare(stringify!($name));
        })*
    };
}

tables!(
    casing, casts, crypto, dates, dicts, encoding, json, lists, logic, math, regex, semver, strings, toml, urls, yaml
);

/// The names in the manual's table of functions. A unit test holds that table to what is implemented.
fn documented() -> BTreeSet<String> {
    let manual = std::fs::read_to_string(repo("docs/reference/functions.md")).unwrap();
    let section = manual.split("\n## ").find(|section| section.starts_with("Available functions")).unwrap();
    let rows = section.lines().filter(|line| line.starts_with('|'));
    rows.flat_map(|row| row.split('`').skip(1).step_by(2)).map(str::to_owned).collect()
}

#[test]
fn every_function_has_a_case() {
    let (literal, word) = (Regex::new(r#""(\\.|[^"\\])*"|`[^`]*`"#).unwrap(), Regex::new(r"[.$]?\w+").unwrap());
    let mut untested = documented();
    assert!(untested.len() > 200);
    for table in TABLES.iter().map(|name| Table::read(name)) {
        for case in table.succeeding.iter().chain(&table.failing) {
            word.find_iter(&literal.replace_all(case, " ")).for_each(|name| _ = untested.remove(name.as_str()));
        }
    }
    assert_eq!(untested, BTreeSet::new());
}

#[test]
fn what_helm_leaves_out_is_left_out() {
    for name in ["env", "expandenv"] {
        let snippets = Snippets::new(&[format!("{{{{ {name} \"HOME\" }}}}")]);
        for tool in [Tool::Helm, Tool::Deployer] {
            snippets.command(tool).fails_with(&format!("function \"{name}\" not defined"));
        }
    }
}
