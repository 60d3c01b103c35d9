use super::*;

fn read(text: impl Into<Vec<u8>>) -> Result<Listing> {
    parse(text.into(), &"https://charts.example/index.yaml?token=s3cret".parse().unwrap(), "web")
}

/// To stay short, the entries here have no name, which Helm would drop them for.
fn entry(version: &str, digest: &str, url: &str) -> Entry {
    Entry { version: version.into(), digest: digest.into(), url: url.into(), is_valid: false }
}

#[test]
fn only_the_chart_asked_for_is_read() {
    let text = "apiVersion: v1\nentries:\n  db:\n  - {version: 9.0.0, urls: [db.tgz], web: [x]}\n  web:\n  \
                - version: 1.10\n    digest: 123\n    dependencies: [{version: 7.0.0}]\n    urls: [a.tgz, b.tgz]\n  \
                - null\n  - {version: 0.9.0}\n  - {version: 0.8.0, digest: null, urls: [c.tgz]}\ngenerated: now";
    let expected = [entry("1.10", "123", "a.tgz"), entry("0.8.0", "", "c.tgz")];
    assert_eq!(read(text).unwrap().entries, expected);
    assert_eq!(read(format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap().entries, expected);
    assert_eq!(read(text.replace("  web:\n", "  www:\n")).unwrap().others, ["db", "www"]);
}

#[test]
fn in_helms_layout_the_other_charts_are_not_even_parsed() {
    let text = "apiVersion: v1\nentries:\n  db:\n  - ]\n  web:\n  - {version: 2.0.0, urls: [b.tgz]}\n\n# old\n  \
                - version: 1.0.0\n    urls:\n    - a.tgz\n  webb:\n  - {version: 3.0.0, urls: [c.tgz]}\n";
    assert_eq!(read(text).unwrap().entries, [entry("2.0.0", "", "b.tgz"), entry("1.0.0", "", "a.tgz")]);
}

#[test]
fn the_name_elsewhere_is_not_the_chart() {
    let lookalike = "\n  web:\n  - {version: 1.0.0, urls: [a.tgz]}\n";
    for before in ["entries:\n  db: []\nmirrors:", "entries:\n db:"] {
        assert_eq!(read(format!("apiVersion: v1\n{before}{lookalike}")).unwrap().entries, []);
    }
}

#[test]
fn aliases_reach_into_charts_that_are_skipped() {
    let text = "apiVersion: v1\nentries:\n  db:\n  - &db {version: &v 2.0.0, urls: &u [a.tgz]}\n  web:\n  \
                - {version: *v, urls: *u}\n  - {<<: *db, version: 1.0.0}";
    assert_eq!(read(text).unwrap().entries, [entry("2.0.0", "", "a.tgz"), entry("1.0.0", "", "a.tgz")]);
}

#[test]
fn json_and_gzip_are_read() {
    let text = r#"{"entries":{"db":[],"web":[{"version":"1.0.0","digest":"ab","urls":["a.tgz"]},null]}}"#;
    let mut packed = Vec::new();
    flate2::read::GzEncoder::new(text.as_bytes(), flate2::Compression::fast()).read_to_end(&mut packed).unwrap();
    let expected = Listing { entries: vec![entry("1.0.0", "ab", "a.tgz")], others: vec!["db".into()] };
    assert_eq!(read(text).unwrap(), expected);
    assert_eq!(read(packed).unwrap(), expected);
}

#[test]
fn what_is_no_index_is_refused_with_its_place() {
    let chain: String = (1..500).map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1)).collect();
    for (text, expected) in [
        (String::new(), "index.yaml: this is not the index of a chart repository: it has no `entries`"),
        ("{\"message\": \"hello\"}".into(), "it has no `entries`"),
        ("entries:\n  web:\n  - version: 'open\n".into(), "index.yaml:3: this is not the index"),
        (format!("entries: {{db: {}{}}}", "[".repeat(150), "]".repeat(150)), "nested more than 100 deep"),
        (format!("a0: &a0 []\n{chain}"), "nested more than 100 deep"),
    ] {
        let error = read(text).unwrap_err().to_string();
        assert!(error.contains(expected) && !error.contains("s3cret"), "{error}");
    }
}

#[test]
fn the_newest_version_that_fits_is_chosen() {
    let versions = ["1.2.0", "v1.10.0", "2.0.0-rc.1", "1.9.0+b", "1.9.0+a", "latest"];
    let choose = |text| Wanted::parse(text).unwrap().choose(&versions, |version| version, "web").copied();
    assert_eq!(choose(None).unwrap(), "v1.10.0");
    assert_eq!(choose(Some("~1.2")).unwrap(), "1.2.0");
    assert_eq!(choose(Some("1.10.0")).unwrap(), "v1.10.0");
    assert_eq!(choose(Some("1.9.0+a")).unwrap(), "1.9.0+a");
    assert_eq!(choose(Some(">=0.0.0-0")).unwrap(), "2.0.0-rc.1");
    assert_eq!(
        choose(Some("^3")).unwrap_err().to_string(),
        "web has no version that meets ^3\n  its newest versions: 2.0.0-rc.1, v1.10.0, 1.9.0+b, 1.9.0+a, 1.2.0"
    );
}

#[test]
fn only_a_whole_version_is_exact() {
    let exact = |text| Wanted::parse(Some(text)).unwrap().exact().map(str::to_owned);
    assert_eq!(exact("= v1.2.3-rc.1+b").as_deref(), Some("v1.2.3-rc.1+b"));
    assert_eq!(exact("2024.01.15").as_deref(), Some("2024.01.15"));
    assert!(["", "1.2", "1.2-rc.1", "1.2.x", "^1.2.3", ">=1.2.3"].into_iter().all(|text| exact(text).is_none()));
}
