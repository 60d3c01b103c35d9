use std::fs;

use super::{files_at, install_rank, parse, to_yaml};

/// Stands `A` and `B` for two objects in block style, and `a` and `b` for the same in JSON.
fn expand(form: &str) -> String {
    let block = |name| format!("apiVersion: v1\nkind: Pod\nmetadata: {{name: {name}}}");
    let json = |name| format!(r#"{{"apiVersion": "v1", "kind": "Pod", "metadata": {{"name": "{name}"}}}}"#);
    form.replace("$A", &block("a")).replace("$B", &block("b")).replace("$a", &json("a")).replace("$b", &json("b"))
}

#[test]
fn every_form_of_file_gives_both_objects_and_their_lines() {
    let forms = [
        ("$A\n---\n$B", [1, 5]),
        ("---\n$A\n--- # note\n$B\n---\n", [2, 6]),
        ("# only a comment\n---  \n\n---\n$A\n---\nnull\n---\n$B", [5, 11]),
        ("\u{feff}$A\n---\n\u{feff}$B", [1, 5]),
        ("$A\n\u{feff}---\n$B", [1, 5]),
        ("$A\ntext: |\n  ---\n  ...\n---\n$B", [1, 8]),
        ("$A\n...\n$B\n...\n", [1, 5]),
        ("%YAML 1.1\n---\n$A\n...\n%YAML 1.1\n---\n$B", [3, 9]),
        ("--- $a\n--- $b", [1, 2]),
        ("$a$b", [1, 1]),
        ("$a\n\n$b\n", [1, 3]),
        ("# from jq\n$a\n$b", [2, 3]),
        ("apiVersion: v1\nkind: List\nitems:\n- $a\n- {kind: List, items: [$b]}", [4, 5]),
        ("apiVersion: v1\nkind: PodList\nitems:\n- &a {metadata: {name: a}}\n- {<<: *a, metadata: {name: b}}", [4, 5]),
        ("kind: List\nitems:\n- &a $a\n- {<<: *a, kind: Pod, metadata: {name: b}}", [3, 4]),
    ];
    for (form, [a, b]) in forms {
        for line_break in ["\n", "\r\n", "\r"] {
            let objects = parse(&expand(form).replace('\n', line_break), "f").unwrap_or_else(|e| panic!("{form}: {e}"));
            let found: Vec<String> =
                objects.iter().map(|object| format!("{} {}", object.id(), object.origin)).collect();
            assert_eq!(found, [format!("Pod/a f:{a}"), format!("Pod/b f:{b}")], "{form}");
        }
    }
}

#[test]
fn a_bad_object_is_refused_with_its_line() {
    let cases = [
        ("$A\n---\njust text", "f:5: expected a Kubernetes object, found a string"),
        ("$A\n---\nreplicas: 1", "f:5: the object has no `kind`"),
        ("kind: Pod", "f:1: the object has no `apiVersion`"),
        ("kind: Pod\napiVersion: apps/", "f:2: `apps/` is not a VERSION or a GROUP/VERSION"),
        ("kind: Pod\napiVersion: v1", "f:1: the Pod has no `metadata.name`"),
        ("kind: Pod\napiVersion: v1\nmetadata:\n  name: 1", "f:4: `metadata.name` must be a string, not a number"),
        ("$A\n$B", "f:6: invalid YAML: two objects have run together"),
        ("$A\nkind: List\nitems: []", "f:5: invalid YAML: two objects have run together"),
        (
            "kind: List\nitems:\n- kind: Pod\n  metadata: {}\n  kind: Pod\n  metadata: {}",
            "f:6: invalid YAML: two objects",
        ),
        ("$A\nmetadata:\n  name: a\n  labels:\n    x: no", "f:7: `metadata.labels.x` must be a string, not a boolean"),
        ("kind: List\nitems:\n- $a\n- 3", "f:4: expected a Kubernetes object, found a number"),
        ("$a\n{\"kind\": ", "f:2"),
    ];
    for (form, expected) in cases {
        let message = parse(&expand(form), "f").unwrap_err().to_string();
        assert!(message.starts_with(expected), "{form} gave {message}");
    }
}

#[test]
fn a_named_custom_kind_that_ends_in_list_is_one_object() {
    let objects = parse("{apiVersion: x.example/v1, kind: AllowList, metadata: {name: a}, items: [1]}", "f").unwrap();
    assert_eq!(objects[0].body["items"][0], 1);
}

#[test]
fn written_objects_read_back() {
    let objects = parse(&expand("$A\ndata: {'<<': 'yes', text: \"a\\n\\n\"}\n---\n$B"), "f").unwrap();
    let again = parse(&to_yaml(&objects), "f").unwrap();
    assert!(again.iter().map(|object| &object.body).eq(objects.iter().map(|object| &object.body)));
}

#[test]
fn a_folder_is_read_in_order_without_hidden_or_foreign_files() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    assert!(files_at(root).unwrap_err().message().contains("holds no .yaml"));
    fs::create_dir(root.join("a")).unwrap();
    for (name, form) in [("b.YML", "$B"), ("a/z.json", "$a"), ("empty.yaml", ""), (".c.yaml", "["), ("d.md", "[")] {
        fs::write(root.join(name), expand(form)).unwrap();
    }
    #[cfg(unix)]
    std::os::unix::fs::symlink(root, root.join("a/loop")).unwrap();
    let objects = |path| parse(&std::fs::read_to_string(path).unwrap(), "").unwrap();
    let objects = Vec::from_iter(files_at(root).unwrap().into_iter().flat_map(objects));
    assert_eq!(Vec::from_iter(objects.iter().map(|object| object.name())), ["a", "b"]);
}

#[test]
fn unknown_kinds_install_last() {
    assert!(["Namespace", "ConfigMap", "Deployment", "Widget"].map(install_rank).is_sorted_by(|a, b| a < b));
}

#[test]
fn a_block_scalar_on_an_unended_last_line_keeps_its_line_break() {
    for (header, expected) in [("|", "x\n"), ("|+", "x\n"), ("|-", "x")] {
        let objects = parse(&expand(&format!("$A\ntext: {header}\n  x")), "f").unwrap();
        assert_eq!(objects[0].body["text"], expected);
    }
}
