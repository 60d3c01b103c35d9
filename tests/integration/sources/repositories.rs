//! Chart repositories that `helm repo index` has made.

use std::fs;

use super::servers::{LOGIN, PASSWORD, Web};
use super::{package, publish, write_chart};
use crate::support::Scratch;

#[test]
fn a_constraint_chooses_what_helm_chooses() {
    let scratch = Scratch::new();
    publish(&scratch, &["1.2.0", "1.10.0", "1.10.1+build.5", "2.0.0-rc.1"]);
    let web = Web::start(&scratch, "gzip on; gzip_types *;");
    for (constraint, chosen) in
        [("", "1.10.1+build.5"), ("~1.2", "1.2.0"), ("1.10.0", "1.10.0"), (">=1-0", "2.0.0-rc.1")]
    {
        let args = ["template", "x", "web", "--repo", &web.url, "--version", constraint];
        scratch.deployer(args).ok().prints(&format!("<web-{chosen}>"));
        scratch.helm(args).ok().prints(&format!("<web-{chosen}>"));
    }
    let template = |more: &str| scratch.deployer(format!("template x {more} --repo {}", web.url));
    template("web --version ^3").fails_with("no version that meets ^3").says("2.0.0-rc.1, 1.10.1+build.5");
    template("wbe").fails_with("no chart named \"wbe\"").says("did you mean \"web\"?");
    scratch.deployer(format!("template x web --repo {}/other", web.url)).fails_with("/other/index.yaml answered 404");
}

#[test]
fn a_pinned_chart_needs_no_network_and_a_constraint_sees_new_versions() {
    let scratch = Scratch::new();
    publish(&scratch, &["1.0.0"]);
    let web = Web::start(&scratch, "");
    let url = web.url.clone();
    let template = |more: &str| scratch.deployer(format!("template x web --repo {url} {more}"));
    template("--version ^1").ok().prints("<web-1.0.0>");
    template("--version ^1").ok().prints("<web-1.0.0>");
    assert_eq!(web.requests(3), ["/index.yaml 200 -", "/web-1.0.0.tgz 200 -", "/index.yaml 304 -"]);

    publish(&scratch, &["1.1.0", "2.0.0"]);
    template("--version ^1").ok().prints("<web-1.1.0>");
    drop(web);
    template("--version 1.0.0").ok().prints("<web-1.0.0>");
    template("--version ~1.0 --offline").ok().prints("<web-1.0.0>");
    template("--version 2.0.0 --offline").fails_with("web-2.0.0.tgz is needed, and is not in the cache");
    template("--version 1.0.0 --refresh").fails_with("cannot reach");
}

#[test]
fn links_may_be_relative_and_the_index_may_be_json() {
    let scratch = Scratch::new();
    package(&scratch, "www/stable/files", "web", "1.0.0");
    scratch.helm("repo index www/stable --json").ok();
    scratch.write("www/other/index.yaml", scratch.read("www/stable/index.yaml").replace("files/", "../stable/files/"));
    let web = Web::start(&scratch, "if ($arg_token != s3cret) { return 403; }");
    for (cache, path) in ["stable", "stable/", "other"].iter().enumerate() {
        let command = format!("template x web --repo {}/{path}?token=s3cret --cache-dir cache{cache}", web.url);
        scratch.deployer(command).ok().prints("<web-1.0.0>").lacks("s3cret");
    }
}

#[test]
fn an_archive_must_have_the_digest_in_the_index() {
    let scratch = Scratch::new();
    publish(&scratch, &["1.0.0", "1.1.0"]);
    fs::copy(scratch.path("www/web-1.0.0.tgz"), scratch.path("www/web-1.1.0.tgz")).unwrap();
    let web = Web::start(&scratch, "");
    let command = format!("template x web --repo {}", web.url);
    scratch.deployer(&command).fails_with("web-1.1.0.tgz does not have the expected digest");
    scratch.write("www/web-1.1.0.tgz", "<html><body>Maintenance</body></html>");
    scratch.deployer(&command).fails_with("HTML page");
    scratch.write("www/index.yaml", "<html><body>Maintenance</body></html>");
    scratch.deployer(&command).fails_with("index.yaml answered with an HTML page");
}

#[test]
fn an_index_cannot_send_the_password_elsewhere() {
    let scratch = Scratch::new();
    package(&scratch, "www", "web", "1.0.0");
    let (private, other) = (Web::start(&scratch, Web::PRIVATE), Web::start(&scratch, ""));
    scratch.helm(format!("repo index www --url {}", other.url)).ok();
    let command = format!("template x web --repo {}", private.url);
    scratch.deployer(&command).fails_with("401").says("--username");
    scratch.deployer(&command).args(LOGIN).stdin(PASSWORD).ok().prints("<web-1.0.0>");
    assert_eq!(other.requests(1), ["/web-1.0.0.tgz 200 -"]);
}

#[test]
fn helms_repositories_are_known_by_name_unless_the_path_exists() {
    let scratch = Scratch::new();
    publish(&scratch, &["1.0.0"]);
    let web = Web::start_tls(&scratch, Web::PRIVATE);
    let add = scratch.helm(format!("repo add stable {} {LOGIN} --ca-file", web.url));
    add.arg(scratch.path("ca.pem")).stdin(PASSWORD).ok();

    scratch.deployer("template x stable/web").ok().prints("<web-1.0.0>");
    scratch.deployer(format!("template x {}/web-1.0.0.tgz", web.url)).ok().prints("<web-1.0.0>");
    scratch.deployer("template x stabel/web").fails_with("did you mean stable/web?");
    write_chart(&scratch, "stable/web", "web", "9.0.0", "");
    scratch.deployer("template x stable/web").ok().prints("<web-9.0.0>");
}
