//! Runs the cases under testdata/charts with both programs.

use std::fs;
use std::path::Path;

use crate::support::{Scratch, repo};

#[test]
fn every_case_agrees_with_helm() {
    let folders = fs::read_dir(repo("testdata/charts")).unwrap().map(|entry| entry.unwrap().path());
    let (mut compared, mut misses) = (0, Vec::new());
    for chart in folders.filter(|path| path.is_dir()) {
        for case in fs::read_to_string(chart.join("cases")).unwrap().lines() {
            compared += 1;
            misses.extend(miss(&chart, case).map(|miss| format!("{}: {case}\n{miss}", chart.display())));
        }
    }
    assert!(compared > 0 && misses.is_empty(), "{} of {compared} differ:\n\n{}", misses.len(), misses.join("\n\n"));
}

fn miss(chart: &Path, case: &str) -> Option<String> {
    let (flags, error) = case.split_once(" => ").map_or((case, None), |(flags, error)| (flags, Some(error)));
    let flags = flags.split(' ').filter(|flag| *flag != "defaults");
    let args: Vec<_> = ["template", "demo", "."].into_iter().chain(flags).collect();
    let scratch = Scratch::new();
    let ours = scratch.deployer(args.clone()).current_dir(chart).run();
    let helms = scratch.helm(args).current_dir(chart).run();
    let codes = (ours.status.code(), helms.status.code());
    let agrees = match error {
        Some(error) => codes == (Some(1), Some(1)) && ours.stderr.contains(error) && ours.stdout.is_empty(),
        None => codes == (Some(0), Some(0)) && ours.stdout == helms.stdout,
    };
    let diff = similar::TextDiff::from_lines(&helms.stdout, &ours.stdout);
    (!agrees).then(|| format!("helm: {}\ndeployer: {}\n{}", helms.stderr, ours.stderr, diff.unified_diff()))
}

#[test]
fn a_packaged_chart_renders_as_its_folder() {
    let scratch = Scratch::new();
    let folder = repo("testdata/charts/switches");
    scratch.helm("package").arg(&folder).ok();
    let packaged = scratch.deployer("template demo switches-1.0.0.tgz --include-crds").ok().stdout;
    assert_eq!(packaged, scratch.helm("template demo switches-1.0.0.tgz --include-crds").ok().stdout);
}

#[test]
fn the_name_can_be_left_out() {
    let scratch = super::chart_with("name: {{ .Release.Name }} in {{ .Release.Namespace }}");
    assert_eq!(scratch.deployer("template ./app").ok().stdout, scratch.helm("template ./app").ok().stdout);
}

#[test]
fn flags_can_stand_between_the_name_and_the_chart() {
    let scratch = super::chart_with("name: {{ .Release.Name }} in {{ .Release.Namespace }}");
    assert!(scratch.deployer("template demo -n edge ./app").ok().stdout.contains("name: demo in edge"));
}
