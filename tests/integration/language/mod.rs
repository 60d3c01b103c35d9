//! Go's template language: the cases under `testdata/language`, put to both Helm and deployer.

mod errors;

use std::fs;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use crate::support::{Outcome, Scratch, repo};

struct Case {
    template: String,
    /// The output, or words of the error.
    expected: Result<String, String>,
}

fn read_cases(topic: &str) -> Vec<Case> {
    let mut cases = Vec::new();
    let mut lines = Vec::new();
    for line in fs::read_to_string(repo(format!("testdata/language/{topic}.txt"))).unwrap().lines() {
        let expected = match line.split_at_checked(3) {
            Some(("=> ", text)) => Ok(serde_json::from_str(text).unwrap()),
            Some(("!! ", words)) => Err(words.to_owned()),
            _ if lines.is_empty() && (line.is_empty() || line.starts_with('#')) => continue,
            _ => {
                lines.push(line.to_owned());
                continue;
            }
        };
        cases.push(Case { template: std::mem::take(&mut lines).join("\n"), expected });
    }
    assert!(lines.is_empty() && !cases.is_empty(), "{topic}.txt must end with an outcome");
    cases
}

/// A chart with these files under `templates/`, at `c` in the scratch folder.
fn chart(templates: &[(&str, &str)]) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("c/Chart.yaml", "apiVersion: v2\nname: c\nversion: 1.0.0\n");
    scratch.write("c/values.yaml", fs::read(repo("testdata/language/values.json")).unwrap());
    for (name, text) in templates {
        scratch.write(format!("c/templates/{name}"), text);
    }
    scratch
}

/// A chart whose one document lists the output of each case, in base64 so that any text is valid YAML.
fn chart_of(cases: &[&Case]) -> Scratch {
    let scratch = chart(&[]);
    let mut document = String::from("outputs:\n");
    for (index, case) in cases.iter().enumerate() {
        scratch.write(format!("c/templates/_{index}"), &case.template);
        let output = format!(r#"include "c/templates/_{index}" . | replace "<no value>" "" | b64enc | quote"#);
        document.push_str(&format!("- {{{{ {output} }}}}\n"));
    }
    scratch.write("c/templates/outputs.yaml", document);
    scratch
}

fn mismatches(program: &str, outcome: Outcome, cases: &[&Case]) -> Vec<String> {
    let outputs = outcome.ok().documents()[0]["outputs"].as_array().unwrap().clone();
    assert_eq!(outputs.len(), cases.len());
    let texts = outputs.iter().map(|text| STANDARD.decode(text.as_str().unwrap()).unwrap());
    texts
        .map(|bytes| Ok(String::from_utf8_lossy(&bytes).into_owned()))
        .zip(cases)
        .filter(|(text, case)| *text != case.expected)
        .map(|(text, case)| format!("{}\n  {program}: {text:?}\n  expected: {:?}", case.template, case.expected))
        .collect()
}

fn check(topic: &str) {
    let cases = read_cases(topic);
    let rendered: Vec<_> = cases.iter().filter(|case| case.expected.is_ok()).collect();
    let scratch = chart_of(&rendered);
    let mut faults = mismatches("helm", scratch.helm("template x ./c").run(), &rendered);
    faults.extend(mismatches("deployer", scratch.deployer("template x ./c").run(), &rendered));

    for case in &cases {
        let Err(words) = &case.expected else { continue };
        let scratch = chart_of(&[case]);
        if scratch.helm("template x ./c").run().status.success() {
            faults.push(format!("{}\n  helm accepts it", case.template));
        }
        let ours = scratch.deployer("template x ./c").run();
        if ours.status.code() != Some(1) || !ours.stderr.contains(words) {
            faults.push(format!("{}\n  deployer: {}\n  expected: {words}", case.template, ours.stderr));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

macro_rules! topics {
    ($($topic:ident),*) => {$(
        #[test]
        fn $topic() {
            check(stringify!($topic));
        }
    )*};
}

topics!(text, literals, fields, variables, blocks, templates, calls, builtins, printf);
