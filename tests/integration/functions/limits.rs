//! What would exhaust Helm's memory or stack is a short error here.

use super::{Snippets, Tool, render};

fn assert_refused(snippet: &str, reason: &str) {
    let outcome = Snippets::new(&[snippet]).command(Tool::Deployer).run().exits_with(1).says(reason);
    assert!(outcome.stderr.len() < 2_000, "{snippet} gave a long error");
}

#[test]
fn huge_results_are_refused_before_they_are_made() {
    for pipeline in [
        "until 1000000000",
        "untilStep -9223372036854775808 9223372036854775807 1",
        "seq 1000000000",
        r#"repeat 4000000000 "a""#,
        r#"repeat 9223372036854775807 "abc""#,
        r#"indent 4000000000 "a""#,
        r#"repeat 100000 "\n" | nindent 100000"#,
        r#"repeat 100000 "a" | replace "a" (repeat 100000 "b")"#,
        r#"repeat 100000 "a" | wrapWith 1 (repeat 100000 "b")"#,
        r#"until 100000 | join (repeat 100000 "b")"#,
        r#"regexReplaceAll "a" (repeat 100000 "a") (repeat 100000 "b")"#,
        r#"regexReplaceAll "a+" (repeat 100000 "a") (repeat 100000 "$0")"#,
        "randAlpha 4000000000",
        "randBytes 4000000000",
    ] {
        assert_refused(&format!("{{{{ {pipeline} }}}}"), " MiB ");
    }
}

#[test]
fn a_dict_that_holds_itself_is_refused_even_where_errors_are_swallowed() {
    for pipeline in [
        "toYaml $a",
        "toYamlPretty $a",
        "toJson $a",
        "toPrettyJson $a",
        "toToml $a",
        "toString $a",
        "quote $a",
        "deepCopy $a",
        "deepEqual $a $b",
        "uniq (list $a $b)",
        "merge $a $b",
    ] {
        let setup = r#"{{ $a := dict }}{{ $b := dict }}{{ $_ := set $a "k" $a }}{{ $_ = set $b "k" $b }}"#;
        assert_refused(&format!("{setup}{{{{ $_ = {pipeline} }}}}"), "holds itself");
    }
}

#[test]
fn deep_documents_are_refused() {
    assert_refused(r#"{{ repeat 100000 "[" | fromJson }}"#, "deep");
    assert_refused(r#"{{ repeat 100000 "[" | fromYaml }}"#, "deep");
    let [keys] = render(Tool::Deployer, [r#"{{ repeat 100000 "[" | print "a = " | fromToml | keys }}"#]);
    assert_eq!(keys, "[Error]");
}

#[test]
fn certificates_that_are_never_read_cost_no_keys() {
    // Making them all would pass the limit on steps many times over.
    let snippet = r#"{{ range until 500 }}{{ $_ := genCA "ca" 1 | genSignedCert "a" nil nil 1 }}{{ end }}done"#;
    assert_eq!(render(Tool::Deployer, [snippet]), ["done"]);
}

#[test]
fn a_faulty_url_is_not_quoted() {
    let snippets = Snippets::new(&[r#"{{ print "postgres://user:hunter" 2 "@host:port" | urlParse }}"#]);
    snippets.command(Tool::Deployer).fails_with("invalid port").lacks("hunter2");
}
