//! A chart at a URL: the cache, saved copies, credentials and certificates.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::servers::{LOGIN, PASSWORD, Web};
use super::{cached, package, sha256};
use crate::support::{Scratch, repo};

/// A scratch folder whose `www` has `web-1.0.0.tgz`, and that archive's digest.
fn site() -> (Scratch, String) {
    let scratch = Scratch::new();
    let digest = sha256(&fs::read(package(&scratch, "www", "web", "1.0.0")).unwrap());
    (scratch, digest)
}

#[test]
fn a_local_chart_sets_up_nothing_and_must_be_the_one_asked_for() {
    let (scratch, digest) = site();
    let template = |more: &str| scratch.deployer(format!("template x {more} --ca-file absent.pem"));
    template("unpacked/web --version ^1").ok().prints("<web-1.0.0>");
    template(&format!("www/web-1.0.0.tgz --sha256 {digest}")).ok().prints("<web-1.0.0>");
    assert!(!scratch.home().join(".cache/deployer").exists());

    template("unpacked/web --version 2").fails_with("the chart is web 1.0.0, but version 2 was requested");
    template(&format!("www/web-1.0.0.tgz --sha256 {}", sha256(b""))).fails_with(&format!("found    sha256:{digest}"));
    template(&format!("unpacked/web --sha256 {digest}")).fails_with("this is a folder");
    template("www/web-1.0.0.tgz --sha256 abc").fails_with("is not a SHA-256 digest");
    template("unpacked/web --save-to x.tgz").fails_with("only a download can be saved");
    template("registry.example/charts/web:1.0.0").fails_with("put oci:// before");
    template("unpacked/wbe").fails_with("unpacked/wbe: there is no such chart");
}

#[test]
fn a_url_is_revalidated_unless_it_is_pinned() {
    let (scratch, digest) = site();
    let web = Web::start(&scratch, "");
    let url = format!("{}/web-1.0.0.tgz", web.url);
    let template = |more: &str| scratch.deployer(format!("template x {url} {more}"));

    template("--offline").fails_with("is not in the cache");
    template("").ok().prints("<web-1.0.0>");
    template("").ok().prints("<web-1.0.0>");
    assert_eq!(web.requests(2), ["/web-1.0.0.tgz 200 -", "/web-1.0.0.tgz 304 -"]);
    template(&format!("--sha256 {}", sha256(b""))).fails_with("does not have the expected digest");

    drop(web);
    for pin in [&format!("--sha256 {digest}"), "--version 1.0.0", "--offline"] {
        template(pin).ok().prints("<web-1.0.0>");
    }
    template("").fails_with("cannot reach");
}

#[test]
fn a_stale_digest_does_not_bring_back_the_chart_of_another_url() {
    let (scratch, digest) = site();
    package(&scratch, "www", "web", "2.0.0");
    let web = Web::start(&scratch, "");
    scratch.deployer(format!("template x {}/web-1.0.0.tgz --sha256 {digest}", web.url)).ok();
    scratch.deployer(format!("template x {}/web-2.0.0.tgz --sha256 {digest}", web.url)).fails_with("digest");
}

#[test]
fn a_cache_of_format_1_is_read() {
    let scratch = Scratch::new();
    scratch.command("cp", "-r").arg(repo("testdata/formats/cache-1")).arg("cache").ok();
    let command = "template x http://127.0.0.1:18471/web-1.0.0.tgz --offline --cache-dir cache";
    scratch.deployer(command).ok().prints("<web-1.0.0>");
}

#[test]
fn a_damaged_cache_is_mended() {
    let (scratch, digest) = site();
    let web = Web::start(&scratch, "");
    let command = format!("template x {}/web-1.0.0.tgz --version 1.0.0", web.url);
    scratch.deployer(&command).ok();
    for folder in ["blobs/sha256", "names"] {
        cached(&scratch, folder).iter().for_each(|file| fs::write(file, "torn").unwrap());
        scratch.deployer(&command).ok().prints("<web-1.0.0>");
    }
    assert_eq!(sha256(&fs::read(&cached(&scratch, "blobs/sha256")[0]).unwrap()), digest);
}

#[test]
fn a_home_that_cannot_hold_a_cache_is_only_a_warning() {
    let (scratch, _) = site();
    let web = Web::start(&scratch, "");
    let command = format!("template x {}/web-1.0.0.tgz", web.url);
    scratch.deployer(&command).env("HOME", "/dev/null").ok().prints("<web-1.0.0>").says("are not cached");
    scratch.deployer(&command).args("--cache-dir /dev/null/cache").fails_with("cannot make the cache");
}

#[test]
fn a_saved_copy_is_used_if_it_matches_and_is_never_replaced() {
    let (scratch, digest) = site();
    let web = Web::start(&scratch, "");
    let url = format!("{}/web-1.0.0.tgz", web.url);
    let template = |more: &str| scratch.deployer(format!("template x {url} --save-to kept/web.tgz {more}"));

    template("--version 2.0.0").fails_with("the chart is web 1.0.0");
    assert!(!scratch.path("kept").exists());
    template("").ok().prints("<web-1.0.0>");

    drop(web);
    template(&format!("--cache-dir other --version 1.0.0 --sha256 {digest}")).ok().prints("<web-1.0.0>");
    template("--version 2.0.0").fails_with("kept/web.tgz: the chart is web 1.0.0").says("remove the file");
    template(&format!("--sha256 {}", sha256(b"")))
        .fails_with("kept/web.tgz: the archive does not have the expected digest");
    assert_eq!(sha256(&fs::read(scratch.path("kept/web.tgz")).unwrap()), digest);
}

#[test]
fn a_web_page_is_reported_as_one() {
    let (scratch, digest) = site();
    scratch.write("www/login.tgz", "\n<!DOCTYPE html>\n<html><head><title>Sign in</title></head></html>");
    let web = Web::start(&scratch, "");
    for more in [String::new(), format!("--sha256 {digest}"), "--save-to web.tgz".to_owned()] {
        scratch.deployer(format!("template x {}/login.tgz {more}", web.url)).fails_with("HTML page titled \"Sign in\"");
    }
    scratch.deployer(format!("template x {}/absent.tgz", web.url)).fails_with("absent.tgz answered 404 Not Found");
    assert!(!scratch.path("web.tgz").exists() && cached(&scratch, "blobs/sha256").is_empty());
}

#[test]
fn credentials_follow_a_redirect_only_on_their_own_host() {
    let (scratch, _) = site();
    let other = Web::start(&scratch, "");
    let rules = format!(
        "{} location /here {{ return 302 /web-1.0.0.tgz; }} location /away {{ return 302 {}/web-1.0.0.tgz; }}
         location /loop {{ return 302 /loop; }}",
        Web::PRIVATE,
        other.url
    );
    let web = Web::start(&scratch, &rules);
    for path in ["here", "away"] {
        scratch.deployer(format!("template x {}/{path} {LOGIN}", web.url)).stdin(format!("{PASSWORD}\r\n")).ok();
    }
    assert_eq!(web.requests(3), ["/here 302 robot", "/web-1.0.0.tgz 200 robot", "/away 302 robot"]);
    assert_eq!(other.requests(1), ["/web-1.0.0.tgz 200 -"]);
    scratch.deployer(format!("template x {}/loop", web.url)).fails_with("redirects more than 10 times");
}

#[test]
fn secrets_in_a_url_work_and_are_not_shown() {
    let (scratch, _) = site();
    let web = Web::start(&scratch, Web::PRIVATE);
    let with_login = web.url.replace("://", "://robot:s3cret%20p%40ss:word@");
    scratch.deployer(format!("template x {with_login}/web-1.0.0.tgz")).ok().lacks("s3cret");
    for url in [
        format!("{with_login}/absent.tgz?token=s3cret"),
        format!("{}/web-1.0.0.tgz", web.url.replace("://", "://robot:s3cret@")),
        format!("{}/web-1.0.0.tgz", web.url.replace("://", "://robot:s3cret/more@")),
    ] {
        scratch.deployer(format!("template x {url}")).fails_with(&web.url).lacks("s3cret");
    }
    scratch.deployer(format!("template x {}/web-1.0.0.tgz {LOGIN}", web.url)).fails_with("no password");
}

#[test]
fn certificates_are_checked_both_ways() {
    let (scratch, _) = site();
    let plain = Web::start(&scratch, "");
    let web = Web::start_tls(&scratch, &format!("location /down {{ return 302 {}/web-1.0.0.tgz; }}", plain.url));
    let template = |url: &str, more: &str| scratch.deployer(format!("template x {url}/web-1.0.0.tgz {more}"));
    template(&web.url, "").fails_with("certificate").says("--ca-file").lacks("trying again");
    template(&web.url, "--ca-file tls.key").fails_with("tls.key: it holds no certificate");
    template(&web.url, "--insecure-skip-tls-verify").ok();
    scratch.write("saved.pem", format!("\u{feff}{}", scratch.read("ca.pem").replace('\n', "\r\n")));
    template(&web.url, "--ca-file saved.pem").ok();
    template(&format!("{}/down", web.url), "--ca-file ca.pem").fails_with("which is not encrypted");

    let strict = Web::start_tls(&scratch, "ssl_verify_client on;");
    template(&strict.url, "--ca-file ca.pem").fails_with("400");
    template(&strict.url, "--ca-file ca.pem --cert-file tls.crt --key-file tls.key").ok();
}

#[test]
fn the_proxy_comes_from_the_environment() {
    let (scratch, _) = site();
    // nginx serves the path of a proxy request from its own folder.
    let rules =
        format!("if ($http_proxy_authorization != 'Basic {}') {{ return 407; }}", BASE64_STANDARD.encode("me:p@ss"));
    let (proxy, origin) = (Web::start(&scratch, &rules), Web::start(&scratch, "return 410;"));
    let proxy = proxy.url.replace("://", "://me:p%40ss@");
    let by_name = "template x http://charts.localhost/web-1.0.0.tgz";
    for command in [scratch.helm(by_name), scratch.deployer(by_name)] {
        command.env("HTTP_PROXY", &proxy).ok().prints("<web-1.0.0>");
    }
    scratch
        .deployer(by_name)
        .env("HTTP_PROXY", "ftp://me:hunter2@127.0.0.1")
        .fails_with("HTTP_PROXY is not")
        .lacks("hunter2");

    let on_loopback = format!("template x {}/web-1.0.0.tgz", origin.url);
    for command in [scratch.helm(&on_loopback), scratch.deployer(&on_loopback)] {
        command.env("HTTP_PROXY", &proxy).env("ALL_PROXY", &proxy).fails_with("410");
    }
}
