//! `stack.lock`.

use super::*;
use crate::sources::servers::{Registry, Web};
use crate::support::repo;

/// Adds a version of the chart `mirror` to the repository in `www`. Its ConfigMap holds `mark`.
fn publish(scratch: &Scratch, version: &str, mark: &str) {
    scratch.write("chart/Chart.yaml", format!("apiVersion: v2\nname: mirror\nversion: {version}\n"));
    scratch.write("chart/templates/mark.yaml", config_map("{{ .Release.Name }}", &format!("mark: {mark}")));
    scratch.helm("package chart -d www").ok();
    scratch.helm("repo index www").ok();
}

fn render(scratch: &Scratch, flags: &str) -> Cmd {
    scratch.deployer("ensure-stack -f stack.yaml --render --plain-http").args(flags)
}

fn marks(scratch: &Scratch, flags: &str) -> String {
    let objects = render(scratch, flags).ok().documents();
    Vec::from_iter(objects.iter().filter_map(|object| object["data"]["mark"].as_str())).join(" ")
}

#[test]
fn runs_take_the_locked_versions_until_they_are_updated() {
    let (space, registry) = (Space::new(), Registry::open());
    let web = Web::start(&space, "");
    let release = |version: &str, mark: &str| {
        publish(&space, version, mark);
        space.helm(format!("push www/mirror-{version}.tgz oci://{}/charts --plain-http", registry.host)).ok();
    };
    let write = |constraint: &str| {
        let indexed = format!("- {{name: indexed, chart: mirror, repo: '{}', version: '{constraint}'}}\n", web.url);
        write_steps(
            &space,
            &[indexed, format!("- {{name: pushed, chart: 'oci://{}/charts/mirror'}}\n", registry.host)],
        );
    };
    let lock = |flags: &str| space.deployer("stack lock --plain-http").args(flags);
    release("1.0.0", "first");
    write("^1");
    lock("").ok().prints("2 pins changed");
    let first = space.read("stack.lock");

    release("1.1.0", "second");
    assert_eq!([marks(&space, ""), marks(&space, "--cache-dir cold")], ["first first"; 2]);
    assert_eq!(show(&space, "")[0]["version"], "1.0.0");
    lock("").ok().prints("no pin changed");
    assert_eq!(space.read("stack.lock"), first);
    space.deployer("bundle create -f stack.yaml --to out.tar --plain-http").ok().lacks("1.1.0");

    lock("--update indxed").fails_with("did you mean `indexed`?");
    let changes = lock("--update indexed -o json").ok().json()["changes"].clone();
    let source = format!("mirror from {}", web.url);
    assert_eq!(changes, json!([{"environment": null, "source": source, "old": "1.0.0", "new": "1.1.0"}]));
    assert_eq!(marks(&space, ""), "second first");
    lock("--update").ok().prints("1.0.0   1.1.0");
    assert_eq!(marks(&space, ""), "second second");

    write("~1.0");
    space.assert_no_writes(|| ensure(&space, "--plain-http").fails_with("stack.yaml:5: stack.lock is out of date"));
    lock("").ok().prints("1.1.0   1.0.0");
    assert_eq!(marks(&space, ""), "first second");
}

#[test]
fn content_that_has_changed_under_its_name_is_refused() {
    let scratch = Scratch::new();
    let web = Web::start(&scratch, "etag off;");
    publish(&scratch, "1.0.0", "first");
    scratch.write("www/plain.yaml", config_map("plain", "mark: first"));
    let chart = format!("- {{name: chart, chart: mirror, repo: '{}', version: 1.0.0}}\n", web.url);
    write_steps(&scratch, &[chart, format!("- {{name: plain, yaml: '{}/plain.yaml?token=s3cret'}}\n", web.url)]);
    scratch.deployer("stack lock").ok().lacks("s3cret");
    assert!(!scratch.read("stack.lock").contains("s3cret"));

    scratch.write("www/plain.yaml", config_map("plain", "mark: second"));
    render(&scratch, "").fails_with("plain.yaml has changed since stack.lock was written");
    scratch.deployer("stack lock --update plain").ok().prints("sha256:");
    publish(&scratch, "1.0.0", "second");
    assert_eq!(marks(&scratch, ""), "first second");
    render(&scratch, "--cache-dir cold").fails_with("does not have the expected digest");
    scratch.deployer("stack lock --update").ok().prints("1.0.0 (sha256:");
    assert_eq!(marks(&scratch, ""), "second second");
}

#[test]
fn each_environment_moves_on_by_itself() {
    let scratch = Scratch::new();
    let web = Web::start(&scratch, "");
    publish(&scratch, "1.0.0", "first");
    let write = |environments: &str| {
        let step = format!("{{name: app, chart: mirror, repo: '{}', when: '${{{{ vars.app }}}}'}}", web.url);
        write_stack(&scratch, format!("vars: {{app: false}}\nenvironments: {{{environments}}}\nsteps: [{step}]"));
    };
    let mark = |environment: &str| marks(&scratch, &format!("-e {environment} --var app=true"));
    write("prod: {}, staging: {}");
    scratch.deployer("stack lock").ok();
    publish(&scratch, "2.0.0", "second");
    write("dev: {}, prod: {}, staging: {}");
    render(&scratch, "-e dev --var app=true").fails_with("in the environment `dev`");
    scratch.deployer("stack lock -e dev").ok();
    scratch.deployer("stack lock -e staging --update").ok();
    assert_eq!(["dev", "prod", "staging"].map(mark), ["first", "first", "second"]);

    scratch.command("cp", "stack.yaml stack.lock www").ok();
    let from_url = |command: &str| scratch.deployer(format!("{command} -f {}/stack.yaml -e prod", web.url));
    from_url("ensure-stack --render --var app=true").ok().prints("mark: first");
    from_url("stack lock").fails_with("must be a local file");
}

#[test]
fn the_first_format_is_read_and_a_later_one_is_left_alone() {
    let scratch = Scratch::new();
    write_stack(&scratch, "steps: [{name: app, chart: web, repo: 'https://charts.example', version: ^1}]");
    let sample = std::fs::read_to_string(repo("testdata/formats/stack-lock-1.yaml")).unwrap();
    scratch.write("stack.lock", format!("\u{feff}{}", sample.replace('\n', "\r\n")));
    assert_eq!(show(&scratch, "")[0]["version"], "1.10.0");
    for (text, message) in [
        (sample.replace("format: 1", "format: 2"), "stack.lock:2: the lock file has format 2"),
        (sample.replace("sha256:", "sha1:"), "stack.lock:"),
        (String::new(), "a lock file holds one document"),
    ] {
        scratch.write("stack.lock", &text);
        scratch.deployer("stack show").fails_with(message);
        scratch.deployer("stack lock --offline").fails_with(message);
        assert_eq!(scratch.read("stack.lock"), text);
    }
}
