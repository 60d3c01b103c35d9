use super::{MissingKey, render, render_files};
use deployer_core::error::ErrorKind;

fn failure(files: &[(&str, &str)]) -> String {
    render_files(files, MissingKey::Zero, 1_000_000).unwrap_err().to_string()
}

#[test]
fn a_failure_shows_its_line_and_every_call_that_led_to_it() {
    let helpers =
        "{{ define `inner` }}\n\té: {{ .a.x.y }}\r\n{{ end }}{{ define `outer` }}{{ template `inner` . }}{{ end }}";
    let expected = "\
_helpers:2:12: nil pointer evaluating interface {}.y
  2 |  é: {{ .a.x.y }}
    |            ^^
  from template `inner` at _helpers:3:42
  included from main:1:4
hint: .a.x is not set";
    assert_eq!(failure(&[("_helpers", helpers), ("main", "{{ include `outer` . }}")]), expected);
}

#[test]
fn an_unclosed_block_is_shown_where_it_opens() {
    let error = failure(&[("main", "a\n{{ if 1 }}\n{{ with 2 }}{{ end }}\n")]);
    assert_eq!(error, "main:2:4: unexpected EOF: this if has no {{end}}\n  2 | {{ if 1 }}\n    |    ^^");
}

#[test]
fn a_function_is_named_but_an_author_speaks_for_themselves() {
    assert_eq!(render("{{ len 1 }}").unwrap_err().message(), "error calling len: len of type int");
    let error = render("{{ define `x` }}{{ fail `set a name` }}{{ end }}{{ include `x` . }}").unwrap_err();
    assert_eq!((error.kind(), error.message()), (ErrorKind::Template, "set a name"));
}

#[test]
fn text_from_values_is_not_shown() {
    let error = failure(&[("main", "{{ tpl .password . }}")]);
    assert!(error.starts_with("main:1:4: nil pointer"), "{error}");
    assert!(error.contains("in the text given to tpl:1:16: .y") && !error.contains("hunter2"), "{error}");
}

#[test]
fn a_file_that_repeats_another_is_named_itself() {
    let helpers = "{{ define `x` }}{{ len 1 }}{{ end }}";
    assert!(failure(&[("one", helpers), ("two", helpers), ("main", "{{ template `x` }}")]).starts_with("two:1:20:"));
}

#[test]
fn a_misspelt_template_gets_a_suggestion() {
    let error = render("{{ define `app.labels` }}x{{ end }}{{ include `app.lables` . }}").unwrap_err();
    assert_eq!(error.hint(), Some(r#"did you mean "app.labels"?"#));
}

#[test]
fn long_lines_and_long_chains_are_cut() {
    let padding = "x".repeat(10_000);
    let error = failure(&[("main", &format!("{padding}{{{{ len 1 }}}}{padding}"))]);
    assert!(error.starts_with("main:1:10004:") && error.len() < 400, "{error}");

    let error = failure(&[("main", "{{ include `main` . }}")]);
    assert!(error.contains("… 991 more …") && error.lines().count() < 20, "{error}");
}
