//! Folders and archives, good and bad.

use std::os::unix::fs::symlink;

use serde_json::json;

use super::{CHART_YAML, archive, chart_with};

#[test]
fn subcharts_load_from_nested_archives() {
    let scratch = chart_with("top: true");
    let inner =
        archive(&[("in/Chart.yaml", b"name: inner\nversion: 1.0.0"), ("in/templates/a.yaml", b"a: {{ .Values.a }}")]);
    let outer = archive(&[("out\\Chart.yaml", b"name: outer\nversion: 1.0.0"), ("out/charts/inner-1.0.0.tgz", &inner)]);
    scratch.write("app/charts/outer-1.0.0.tgz", outer);
    let args = "template demo ./app --set outer.inner.a=7";
    let ours = scratch.deployer(args).ok().prints("# Source: app/charts/outer/charts/inner/templates/a.yaml\na: 7");
    assert_eq!(ours.stdout, scratch.helm(args).ok().stdout);
}

#[test]
fn files_as_windows_saves_them_read_like_clean_ones() {
    let utf16 = |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let scratch = chart_with("\u{feff}{{ toYaml .Values }}\nfiles: {{ len .Files }}");
    scratch.write("app/Chart.yaml", utf16(&CHART_YAML.replace('\n', "\r\n")));
    scratch.write("app/values.yaml", utf16("city: Zürich\r\ntext: |\r\n  one\r\n  two\r\n"));
    scratch.write("app/values.schema.json", "\u{feff}{\"required\": [\"city\"]}\r\n");
    scratch.write("app/.helmignore", "\u{feff}*.bak\r\n.helmignore\r\n");
    scratch.write("app/old.bak", "");
    scratch.write("mine.yaml", "\u{feff}mine: 1\r\n---\r\nmore: 2");
    let documents = scratch.deployer("template demo ./app -f mine.yaml").ok().documents();
    assert_eq!(documents, [json!({"city": "Zürich", "text": "one\ntwo\n", "mine": 1, "more": 2, "files": 0})]);
}

#[test]
fn an_archive_made_on_a_mac_loads() {
    let scratch = chart_with("");
    let metadata: &[u8] = b"\0\x05\x16\x07";
    let files = [
        ("._app", metadata),
        ("app/Chart.yaml", CHART_YAML.as_bytes()),
        ("app/templates/._a.yaml", metadata),
        ("app/templates/a.yaml", b"a: 1"),
    ];
    scratch.write("app.tgz", archive(&files));
    assert_eq!(scratch.deployer("template demo app.tgz").ok().documents(), [json!({"a": 1})]);
}

#[test]
fn archive_paths_cannot_leave_the_chart() {
    let scratch = chart_with("");
    for path in ["app/../evil", "app/a/../../evil", "app//etc/evil", "app\\..\\evil", "app/c:/evil", "Chart.yaml"] {
        scratch.write("app.tgz", archive(&[("app/Chart.yaml", CHART_YAML.as_bytes()), (path, b"x")]));
        scratch.deployer("template demo app.tgz").fails_with("is outside the chart's folder").says("app.tgz");
    }
}

#[test]
fn what_is_not_a_whole_archive_is_refused() {
    let scratch = chart_with("");
    let whole = archive(&[("app/Chart.yaml", CHART_YAML.as_bytes()), ("app/templates/a.yaml", b"a: 1")]);
    let mut wrong_checksum = whole.clone();
    wrong_checksum[whole.len() - 6] ^= 1;
    for damaged in [&whole[..whole.len() / 2], &wrong_checksum] {
        scratch.write("app.tgz", damaged);
        scratch.deployer("template demo app.tgz").fails_with("app.tgz: the archive is damaged");
    }
    scratch.deployer("template demo app/Chart.yaml").fails_with("expected a folder or a gzipped tar archive");
    scratch.deployer("template demo app/templates").fails_with("it has no Chart.yaml");
}

#[test]
fn links_that_lead_nowhere_or_in_a_circle_are_named() {
    let scratch = chart_with("a: 1");
    symlink("absent", scratch.path("app/dangling")).unwrap();
    scratch.deployer("template demo ./app").fails_with("app/dangling: cannot follow the link");
    scratch.write("app/.helmignore", "dangling");
    scratch.deployer("template demo ./app").ok().prints("a: 1");
    symlink("..", scratch.path("app/templates/up")).unwrap();
    scratch.deployer("template demo ./app").fails_with("the link leads back to a folder that holds it");
}

#[test]
fn a_bad_chart_yaml_is_refused_with_its_line() {
    let scratch = chart_with("a: 1");
    let cases = [
        ("name: app", "Chart.yaml: `version` is required"),
        ("name: app\nversion: one", "Chart.yaml:2: `version` must be a semantic version"),
        ("name: ../app\nversion: 1.0.0", "Chart.yaml:1: `name` must not be a path"),
        ("name: app\nversion: 1.0.0\nkeywords: dns", "Chart.yaml:3: `keywords` must be a list"),
        ("name: app\nversion: 1.0.0\ntype: library", "app is a library chart"),
        ("name: app\nversion: 1.0.0\ndependencies: [{name: a}, {name: a}]", "Chart.yaml:3: `dependencies`: two have"),
        ("name: app\nversion: 1.0.0\ndependencies: [{name: a, alias: a/b}]", "may hold only letters"),
        ("name: app\n\tversion: 1.0.0", "Chart.yaml:2"),
    ];
    for (chart_yaml, error) in cases {
        scratch.write("app/Chart.yaml", chart_yaml);
        scratch.deployer("template demo ./app").fails_with(error);
        scratch.helm("template demo ./app").run().exits_with(1);
    }
}

#[test]
fn a_bad_helmignore_is_refused_with_its_line() {
    let scratch = chart_with("a: 1");
    scratch.write("app/.helmignore", "# comment\n**/*.bak\n");
    scratch.deployer("template demo ./app").fails_with(".helmignore:2: `**` is not supported");
}

#[test]
fn large_files_read_like_small_ones() {
    let long = format!("\u{feff}# {}\n", "é".repeat(20_000));
    let scratch = chart_with(&format!(
        "{long}got: {{{{ .Files.Get `big` | sha256sum }}}}\nall: {{{{ toJson .Files | sha256sum }}}}\nv: {{{{ .Values.v }}}}"
    ));
    scratch.write("app/big", &long);
    scratch.write("app/values.yaml", format!("{long}v: 1"));
    scratch.write("app/crds/a.yaml", format!("{long}kind: A"));
    let args = "template demo ./app --include-crds";
    assert_eq!(scratch.deployer(args).ok().stdout, scratch.helm(args).ok().stdout);
}
