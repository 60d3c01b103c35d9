//! Files that the real `sops` has encrypted must read as it decrypts them.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use deployer_core::error::Result;
use deployer_core::mask::Masker;
use deployer_core::yaml;
use deployer_sops::{Decryptor, Keys};
use serde_json::{Value, json};

const EVERY_TYPE: &str = r#"# A comment at the top.
text: hello # A comment beside a value.
empty: ""
nothing: null
integer: -42
octal: 0644
fraction: 1.5
huge: 1e21
whole: 2.0
flag: true
word: yes
digits: "007"
date: 2001-12-14
time: 2001-12-14T21:59:43.10-05:00
binary: !!binary aGVsbG8=
odd: "\t\"\\ \0 \N \L \uFEFF \x7f é 😀 ${{ a }} #x"
lines: |
  one
    two
list:
  # A comment in a list.
  - a
  # Another.
  - [1, false]
  - {key: value}
no_keys: {}
no_items: []
"a:b c": {"on": 1, "1.10": 2}
left_unencrypted: {word: yes, flag: false, date: 2001-12-14, whole: 2.0, huge: 1e21, nothing: ~, lines: "a\nb\n"}
base: &base {a: 1, b: 2}
merged: {<<: *base, b: 3}
---
# encrypt
second: document
"#;

struct Key {
    secret: String,
    recipient: String,
}

impl Key {
    fn new(flags: &[&str]) -> Self {
        let secret = run("age-keygen", flags, "", "");
        Self { recipient: run("age-keygen", &["-y"], &secret, "").trim().to_owned(), secret }
    }

    fn encrypt(&self, format: &str, flags: &[&str], text: &str) -> String {
        sops(&[&["encrypt", "--age", &self.recipient], flags].concat(), format, text, "")
    }
}

fn run(program: &str, arguments: &[&str], input: &str, key: &str) -> String {
    let folder = std::env::var_os("KUBEBUILDER_ASSETS").unwrap_or_default();
    let mut child = Command::new(Path::new(&folder).join(program))
        .args(arguments)
        .env_clear()
        .envs([("SOPS_DISABLE_VERSION_CHECK", "1"), ("SOPS_AGE_KEY", key)])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap_or_else(|why| panic!("cannot run {program}, which scripts/setup installs: {why}"));
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn sops(arguments: &[&str], format: &str, input: &str, key: &str) -> String {
    run("sops", &[arguments, &["--input-type", format, "--output-type", format, "/dev/stdin"]].concat(), input, key)
}

/// Encrypts YAML by a creation rule, as in `.sops.yaml`.
fn encrypt_by(rule: Value, text: &str) -> String {
    let config = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&config, json!({"creation_rules": [rule]}).to_string()).unwrap();
    sops(&["--config", config.path().to_str().unwrap(), "encrypt"], "yaml", text, "")
}

fn decryptor(given: &[&Key]) -> Decryptor {
    let mut keys = Keys::default().allowing(false, false);
    given.iter().for_each(|key| keys.push(key.secret.clone()));
    Decryptor::new(&keys, &Masker::default())
}

fn parse(text: &str) -> Vec<Value> {
    yaml::documents(text, "file").unwrap().into_iter().map(|document| document.value).collect()
}

fn read(keys: &[&Key], stored: impl AsRef<[u8]>) -> Result<Vec<Value>> {
    Ok(parse(&decryptor(keys).file_text(stored.as_ref(), "file")?))
}

#[test]
fn every_type_reads_as_sops_decrypts_it_under_every_rule() {
    let key = Key::new(&[]);
    let rules = [
        ("unencrypted_suffix", "_unencrypted"),
        ("encrypted_suffix", "e"),
        ("encrypted_regex", "^(list|text|flag)$"),
        ("unencrypted_regex", "^(list|integer)$"),
        ("encrypted_comment_regex", "encrypt"),
        ("unencrypted_comment_regex", "Another"),
    ];
    for rule in rules {
        let stored = encrypt_by(json!({"age": key.recipient, rule.0: rule.1}), EVERY_TYPE);
        let expected = parse(&sops(&["decrypt"], "yaml", &stored, &key.secret));
        assert_eq!((&expected[0]["merged"], expected.len()), (&json!({"a": 1, "b": 3}), 2));
        assert_eq!(read(&[&key], &stored).unwrap(), expected, "{rule:?}");
        let from_windows = format!("\u{feff}{}", stored.replace('\n', "\r\n"));
        assert_eq!(read(&[&key], from_windows).unwrap(), expected, "{rule:?}");
    }
}

#[test]
fn json_reads_as_sops_decrypts_it() {
    let key = Key::new(&[]);
    let plain = r#"{"a": [1, 1.5, true, null, "<é>\n"], "b": {}, "c_unencrypted": [1e3, 0.25, 1e22, "<yes>", false]}"#;
    assert_eq!(read(&[&key], key.encrypt("json", &[], plain)).unwrap(), parse(plain));
}

#[test]
fn a_file_that_was_encrypted_whole_gives_its_bytes() {
    let (key, plain) = (Key::new(&[]), "-----BEGIN KEY-----\r\n{{ not: yaml\n");
    let stored = key.encrypt("binary", &[], plain);
    assert_eq!(&*decryptor(&[&key]).file_content(stored.as_bytes(), "key.pem").unwrap(), plain.as_bytes());
    let stored = key.encrypt("yaml", &[], "a: [b]\n");
    assert_eq!(&*decryptor(&[&key]).file_content(stored.as_bytes(), "a.yaml").unwrap(), b"a:\n- b\n");
}

#[test]
fn any_one_recipient_is_enough() {
    let [first, second, stranger, post_quantum] = [&[][..], &[], &[], &["-pq"]].map(Key::new);
    let recipients = [&first, &second, &post_quantum].map(|key| key.recipient.as_str()).join(",");
    let stored = sops(&["encrypt", "--age", &recipients], "yaml", "a: b", "");
    for key in [&first, &second, &post_quantum] {
        assert_eq!(read(&[&stranger, key], &stored).unwrap(), [json!({"a": "b"})]);
    }
    let error = read(&[&stranger], &stored).unwrap_err().to_string();
    assert!(error.starts_with("file: the file is encrypted with SOPS, and there is no key for it"), "{error}");
    assert!(error.contains(&second.recipient), "{error}");
}

#[test]
fn key_groups_and_a_mac_of_only_the_encrypted_values() {
    let keys = [(); 3].map(|()| Key::new(&[]));
    let groups = keys.each_ref().map(|key| json!({"age": [key.recipient]}));
    let rule =
        json!({"key_groups": groups, "shamir_threshold": 2, "mac_only_encrypted": true, "encrypted_regex": "^a"});
    let stored = encrypt_by(rule, "a: b\nopen: one\n");

    let stored = stored.replace("open: one", "open: two");
    assert_eq!(read(&[&keys[0], &keys[2]], &stored).unwrap(), [json!({"a": "b", "open": "two"})]);
    assert!(read(&[&keys[1]], &stored).unwrap_err().to_string().contains("keys from 2 of its 3 key groups"));
    assert!(
        read(&keys.each_ref(), format!("added: x\n{stored}")).unwrap_err().message().contains("`added` was changed")
    );
}

#[test]
fn every_change_to_the_file_is_refused() {
    let key = Key::new(&[]);
    let stored = key.encrypt("yaml", &[], "a: one\nb: two\nlist: [x, z]\nc_unencrypted: three\n");
    let lines: Vec<_> = stored.split_inclusive('\n').collect();
    let without = |start: &str| lines.iter().filter(|line| !line.trim().starts_with(start)).copied().collect();
    let changed: [(String, &str); 10] = [
        (stored.replace("three", "four"), "file: the file was changed"),
        (without("b:"), "file: the file was changed"),
        ([&lines[..3], &[lines[4], lines[3]], &lines[5..]].concat().concat(), "file: the file was changed"),
        (stored.replace("lastmodified: \"2", "lastmodified: \"1"), "file: the file was changed"),
        (stored.replace("\nb: ", "\nd: "), "file:2: the value of `d` was changed"),
        (stored.replacen("data:", "data:AAAA", 1), "file:1: the value of `a` was changed"),
        (format!("{stored}---\na: mine\n"), "was not encrypted together"),
        (format!("{}{stored}", lines[0]), "file:2:"),
        (format!("<<<<<<< HEAD\n{stored}"), "restore the file"),
        (without("mac:"), "missing field `mac`"),
    ];
    for (text, expected) in changed {
        let error = read(&[&key], &text).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}\n{text}");
    }
}

#[test]
fn what_is_not_meant_for_us_passes_untouched() {
    let key = Key::new(&[]);
    let object = "kind: SopsSecret\nspec: {secretTemplates: [{stringData: {a: b}}]}\n";
    let for_operator = key.encrypt("yaml", &["--encrypted-suffix", "Templates"], object);
    for text in [&format!("kind: ConfigMap\n---\n{for_operator}"), "sops: {enabled: true, mac: 'aa:bb'}", "{{ a"] {
        assert_eq!(decryptor(&[&key]).file_text(text.as_bytes(), "file").unwrap(), text);
    }
}

#[test]
fn values_stay_on_their_lines_and_placeholders_keep_their_types() {
    let key = Key::new(&[]);
    let stored = key.encrypt("yaml", &[], "a: [1]\n---\n# Why.\nb: {c: false, d: text, e_unencrypted: open}\n");
    let text = decryptor(&[&key]).file_text(stored.as_bytes(), "file").unwrap();
    let line_of = |text: &str, key| text.lines().position(|line| line.contains(key));
    assert_eq!(line_of(&text, "e_unencrypted"), line_of(&stored, "e_unencrypted"));

    let keyless = decryptor(&[]).tolerating_missing_keys();
    let expected = json!({"b": {"c": true, "d": "known-after-apply", "e_unencrypted": "open"}});
    assert_eq!(parse(&keyless.file_text(stored.as_bytes(), "file").unwrap())[1], expected);
    assert_eq!(Vec::from_iter(keyless.locked_files()), ["file"]);
}
