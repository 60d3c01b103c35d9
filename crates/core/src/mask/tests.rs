use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;
use crate::report::{Action, ObjectId};

fn knowing(secret: Value) -> Masker {
    let masker = Masker::default();
    masker.add_object(&json!({"kind": "Secret", "metadata": {"name": "database"}, "stringData": secret}));
    masker
}

fn masked_diff(masker: &Masker, diff: &str) -> String {
    let mut change = Change::new(ObjectId::new("", "ConfigMap", None, "a"), Action::Configured);
    change.diff = Some(diff.into());
    masker.mask_change(&mut change);
    change.diff.unwrap()
}

#[test]
fn what_else_a_secret_holds_stays_readable() {
    let masker = knowing(json!({
        "password": "hunter22", "admin-password": "admin", "username": "grafana", "DB_HOST": "pg-primary",
        "a": "db.example.com:5432", "b": "v1.2.3-alpine", "c": "https://example.com/api", "d": "database",
    }));
    let readable = "\"admin\" grafana pg-primary db.example.com:5432 v1.2.3-alpine https://example.com/api database";
    assert_eq!(masker.mask(&format!("hunter22 aHVudGVyMjI= {readable}")), format!("*** *** {readable}"));
}

#[test]
fn a_message_shows_no_value_that_it_cites() {
    let masker = knowing(json!({"user": "admin"}));
    assert_eq!(masker.mask_message(r#"Invalid value: "admin" for the admin"#), r#"Invalid value: "***" for the admin"#);
}

#[test]
fn credentials_inside_files_and_urls_are_masked_alone() {
    let masker =
        knowing(json!({"app.ini": "host = db.local\ntoken = \"t0k3n\"\nurl = pg://app:s3cr3t@db.local/app\n"}));
    assert_eq!(masker.mask("t0k3n, s3cr3t and db.local"), "***, *** and db.local");
}

#[test]
fn a_password_that_is_a_word_is_masked_only_where_it_stands_alone() {
    let masker = knowing(json!({"password": "postgres"}));
    assert_eq!(masker.mask("postgres://u:postgres@postgres-0 postgres:16"), "postgres://u:***@postgres-0 postgres:16");
    assert_eq!(masker.mask("postgres/a.yaml: postgres.user is postgres."), "postgres/a.yaml: postgres.user is ***.");
}

#[test]
fn what_is_computed_from_a_secret_is_secret() {
    let masker = Masker::default();
    masker.add_computation("x-s3cret", "X-S3CRET");
    masker.add_computation("X-S3CRET", "0a1b2c3d");
    masker.add_computation("public", "PUBLIC");
    masker.add("s3cret");
    assert_eq!(masker.mask("X-S3CRET 0a1b2c3d PUBLIC"), "*** *** PUBLIC");
}

#[test]
fn a_diff_shows_neither_a_folded_secret_nor_the_one_before_it() {
    let masker = Masker::default();
    masker.add("it's s3cret");
    let diff = " url: 'u:it''s s3cret@h'\n-  tag: 1\n-  value: former\n+  tag: 2\n+  value: it's\n+    s3cret\n a: b\n";
    let masked = " url: 'u:***@h'\n-  tag: 1\n-  value: ***\n+  tag: 2\n+  value: ***\n+    ***\n a: b\n";
    assert_eq!(masked_diff(&masker, diff), masked);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_secret_is_found_anywhere_in_base64(secret in "[A-Z][!-~]{7,20}", before in "\\PC{0,9}", after in "\\PC{0,9}") {
        let masker = Masker::default();
        masker.add(&secret);
        prop_assert_eq!(masker.mask(&BASE64_STANDARD.encode(format!("{before}{secret}{after}"))), MASK);
    }

    #[test]
    fn masking_keeps_the_lines_of_any_text(secret in "[ab é\n]{0,8}", text in "[-+ab é\n]{0,40}") {
        let masker = Masker::default();
        masker.add(&secret);
        prop_assert_eq!(masked_diff(&masker, &format!("{text}\n")).lines().count(), format!("{text}\n").lines().count());
    }
}

#[test]
fn a_decrypted_value_is_masked_unless_it_is_short_or_in_plain_input() {
    let masker = Masker::default();
    masker.add_plain_input("region: eu-west-1\nname: swordfish-db\n");
    masker.add_decrypted(&json!({
        "kind": "ConfigMap", "region": "eu-west-1", "zone": "europe-a", "user": "admin", "port": 5432,
        "word": "swordfish", "host": "db.internal.example", "pin": 12345678, "file": "[main]\nlogin = tiger lily\n",
    }));
    masker.add_plain_input("zone: europe-a");
    let readable = "ConfigMap eu-west-1 europe-a admin 5432";
    assert_eq!(masker.mask(readable), readable);
    assert_eq!(masker.mask("xswordfish:1 db.internal.example 1.2345678e+07"), "x***:1 *** ***");
    assert_eq!(masker.mask("+    login = tiger lily\n"), "+    ***\n");

    let mut values = json!({"pin": 12345678, "port": 5432});
    assert_eq!(masker.secret_inputs_in(&["c3dvcmRmaXNo"], &values), ["1.2345678e+07", "12345678", "swordfish"]);
    masker.mask_value(&mut values);
    assert_eq!(values, json!({"pin": "***", "port": 5432}));
}

#[test]
fn a_secret_variable_is_masked_even_if_it_is_short_or_in_plain_input() {
    let masker = Masker::default();
    masker.add_secret_variable(&json!({"pin": 42, "words": ["cat", "admin", ""], "on": true}));
    masker.add_plain_input("admin cat 42");
    assert_eq!(masker.mask("42 cat admin true 1420 category"), "*** *** *** true 1420 category");
}
