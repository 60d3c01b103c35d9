//! What Helm cannot be asked about. The language itself is checked against Helm in `testdata/language`.

mod errors;
mod limits;
mod properties;
mod values;

use super::{Context, Function, List, Map, MissingKey, Param, Templates, Value};
use deployer_core::error::Result;

/// Stand-ins for the few functions of Helm and Sprig that these tests need.
fn functions(name: &str) -> Option<Function> {
    Some(match name {
        "include" => {
            Function::new(&[Param::Str, Param::Any], |context, args| context.include(args.str(0), args.value(1)))
        }
        "tpl" => Function::new(&[Param::Str, Param::Any], |context, args| context.tpl(&args.string(0), args.value(1))),
        "fail" => Function::new(&[Param::Str], |_, args| Err(super::CallError::from_author(args.str(0)))),
        "list" => Function::variadic(&[Param::Any], |_, args| Ok(List::from(args.all().to_vec()).into())),
        "dict" => Function::new(&[], |_, _| Ok(Map::new().into())),
        "set" => Function::new(&[Param::Map, Param::Str, Param::Any], |context, args| {
            context.set_entry(&args.map(0), args.string(1), args.value(2).clone());
            Ok(args.value(0).clone())
        }),
        "deepEqual" => Function::new(&[Param::Any; 2], |_, args| Ok(args.value(0).deep_equal(args.value(1))?.into())),
        "deepCopy" => Function::new(&[Param::Any], |_, args| args.value(0).deep_copy()),
        _ => return None,
    })
}

fn data() -> Value {
    Value::from_json(&serde_json::json!({"a": {"b": [1, "é", null]}, "s": "text", "password": "hunter2 {{ .a.x.y }}"}))
}

/// Runs the last file, with no more than this many steps.
fn render_files(files: &[(&str, &str)], missing_key: MissingKey, steps: usize) -> Result<String> {
    let mut templates = Templates::new(functions);
    for (name, source) in files {
        templates.parse(name, source)?;
    }
    let mut context = Context::new(&templates, missing_key);
    super::limits::spend(super::limits::MAX_STEPS - steps);
    context.execute(files[files.len() - 1].0, &data())
}

fn render(source: &str) -> Result<String> {
    render_files(&[("main", source)], MissingKey::Zero, super::limits::MAX_STEPS)
}

#[test]
fn a_later_file_redefines_unless_its_definition_is_blank() {
    let render_after = |second| {
        let files = [("1", r#"{{ define "x" }}first{{ end }}"#), ("2", second), ("main", r#"{{ template "x" }}"#)];
        render_files(&files, MissingKey::Zero, 1_000).unwrap()
    };
    assert_eq!(render_after(r#"{{ define "x" }}later{{ end }}"#), "later");
    assert_eq!(render_after("{{ define \"x\" }} \n{{/* none */}}{{ end }}"), "first");
}

#[test]
fn a_missing_key_can_be_an_error() {
    let strictly = |source| render_files(&[("main", source)], MissingKey::Error, 1_000);
    assert_eq!(strictly("{{ .s }} {{ index .a `x` }}").unwrap(), "text <no value>");
    assert_eq!(strictly("{{ .a.x }}").unwrap_err().message(), r#"map has no entry for key "x""#);
    assert_eq!(strictly("{{ (index .a `x`).y }}").unwrap_err().message(), r#"nil data; no entry for key "y""#);
}

#[test]
fn carriage_returns_are_trimmed_as_space_and_dropped_from_raw_strings() {
    assert_eq!(render("a\r\n{{- `b\r\nc` -}}\r\n{{\r\n1\r\n}}\r\n").unwrap(), "ab\nc1\r\n");
}

/// Helm cannot be asked, as Sprig's function of the same name hides this one.
#[test]
fn slice_cuts_strings_by_bytes_and_lists_by_items() {
    assert_eq!(render("{{ slice `aéb` 1 3 }} {{ slice .a.b 2 }} {{ slice .a.b 0 1 2 }}").unwrap(), "é [<nil>] [1]");
    for source in ["{{ slice .s 5 }}", "{{ slice .s 2 1 }}", "{{ slice .s 0 1 2 }}", "{{ slice .a }}"] {
        assert!(render(source).unwrap_err().message().starts_with("error calling slice: "));
    }
}
