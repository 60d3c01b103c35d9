use std::sync::Arc;

use super::{MissingKey, render, render_files};
use crate::limits::{self, MAX_SYNTAX_DEPTH, MAX_SYNTAX_PARTS, MAX_VARIABLES};
use crate::{FileParser, Templates};
use deployer_core::error::{ErrorKind, Result};

const CYCLE: &str = "{{ $m := dict }}{{ $_ := set $m `m` (list $m) }}";
/// `$v` is small in memory, and has 2^60 leaves.
const DOUBLED: &str =
    "{{ $v := dict }}{{ $w := dict }}{{ range 60 }}{{ $v = list $v $v }}{{ $w = list $w $w }}{{ end }}";

fn on_a_small_stack(source: &str) -> Result<String> {
    let thread = std::thread::Builder::new().stack_size(64 << 10);
    std::thread::scope(|scope| thread.spawn_scoped(scope, || render(source)).unwrap().join().unwrap())
}

#[track_caller]
fn assert_limit(result: Result<String>, words: &str) {
    let error = result.map(|text| text.len()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit, "{error}");
    assert!(
        error.message().contains(words) && error.location().is_some() && error.to_string().len() < 2_000,
        "{error}"
    );
}

#[test]
fn endless_recursion_is_refused() {
    assert_limit(on_a_small_stack("{{ include `main` . }}"), "includes itself");
    assert_limit(on_a_small_stack("{{ template `main` . }}"), "levels deep");
    assert_limit(on_a_small_stack("{{ $t := `{{ tpl . . }}` }}{{ tpl $t $t }}"), "levels deep");
    let in_blocks = format!("{}{{{{ template `main` }}}}{}", "{{ if 1 }}".repeat(5_000), "{{ end }}".repeat(5_000));
    assert_limit(on_a_small_stack(&in_blocks), "levels deep");
}

#[test]
fn source_nests_up_to_the_limit() {
    let parentheses = |depth| format!("{{{{ {}1{} }}}}", "(".repeat(depth), ")".repeat(depth));
    let blocks = |depth| format!("{}1{}", "{{ with 1 }}".repeat(depth), "{{ end }}".repeat(depth));
    let chain =
        |depth: usize| format!("{{{{ if 0 }}}}{}{{{{ else }}}}1{{{{ end }}}}", "{{ else if 0 }}".repeat(depth - 1));
    for source in [&parentheses as &dyn Fn(usize) -> String, &blocks, &chain] {
        assert_eq!(on_a_small_stack(&source(MAX_SYNTAX_DEPTH)).unwrap(), "1");
        assert_limit(on_a_small_stack(&source(MAX_SYNTAX_DEPTH + 1)), "levels deep");
    }
}

#[test]
fn huge_source_is_refused() {
    assert_limit(render(&format!("{{{{ list {}}}}}", ". ".repeat(MAX_SYNTAX_PARTS))), "actions and arguments");
    assert_limit(render(&"{{ $a := 1 }}".repeat(MAX_VARIABLES)), "variables");
}

#[test]
fn only_the_files_that_are_added_count_toward_the_size_of_all() {
    let parser = Arc::new(FileParser::new(|_| None));
    let over_half = |name| parser.parse(name, &format!("{name}{{{{ print {}}}}}", ". ".repeat(MAX_SYNTAX_PARTS / 2)));
    let (first, second) = (over_half("first").unwrap(), over_half("second").unwrap());

    let mut templates = Templates::with_parser(parser.clone());
    templates.add("first", &first).unwrap();
    templates.add("copy", &first).unwrap();
    assert!(templates.parse_text("{{ 1 }}").is_ok());
    assert_limit(templates.add("second", &second).map(|()| String::new()), "actions and arguments");
}

#[test]
fn endless_work_is_refused() {
    for source in [
        "{{ range 1000000000000 }}{{ end }}",
        "{{ define `f` }}{{ with . }}{{ template `f` slice . 1 }}{{ template `f` slice . 1 }}{{ end }}{{ end }}\
         {{ template `f` (printf `%099d` 0) }}",
        &format!("{DOUBLED}{{{{ $v }}}}"),
        &format!("{DOUBLED}{{{{ deepEqual $v $w }}}}"),
        &format!("{DOUBLED}{{{{ deepCopy $v }}}}"),
    ] {
        assert_limit(render_files(&[("main", source)], MissingKey::Zero, 100_000), "steps");
    }
}

#[test]
fn a_spent_budget_ends_with_its_render() {
    assert_limit(render_files(&[("main", "{{ range 999 }}{{ end }}")], MissingKey::Zero, 10), "steps");
    assert!(super::data().deep_copy().is_ok());
}

#[test]
fn too_much_text_or_memory_is_refused() {
    let megabyte = "{{ $s := `x` }}{{ range 20 }}{{ $s = print $s $s }}{{ end }}";
    assert_limit(render("{{ $s := `x` }}{{ range 99 }}{{ $s = print $s $s }}{{ end }}"), "of text");
    assert_limit(render(&format!("{megabyte}{{{{ range 999 }}}}{{{{ $s }}}}{{{{ end }}}}")), "of text");
    let hoard = "{{ $l := 0 }}{{ range 999 }}{{ $l = list $l (print $s) }}{{ end }}";
    assert_limit(render(&format!("{megabyte}{hoard}")), "of memory");
    // What is dropped again does not count.
    assert_eq!(render(&format!("{megabyte}{{{{ range 500 }}}}{{{{ $_ := print $s }}}}{{{{ end }}}}")).unwrap(), "");
}

#[test]
fn a_map_that_holds_itself_can_be_read_but_not_walked() {
    assert_eq!(render(&format!("{CYCLE}{{{{ len (index $m.m 0 `m` 0) }}}}")).unwrap(), "1");
    for walk in ["$m", "printf `%#v` $m", "deepCopy $m", "deepEqual $m (set $n `m` (list $n))"] {
        assert_limit(on_a_small_stack(&format!("{CYCLE}{{{{ $n := dict }}}}{{{{ {walk} }}}}")), "holds itself");
    }
}

#[test]
fn a_very_deep_value_is_dropped_without_recursion() {
    let deep = "{{ $v := 0 }}{{ range 50000 }}{{ $v = set dict `k` (list $v) }}{{ end }}";
    assert_eq!(on_a_small_stack(deep).unwrap(), "");
    assert_limit(on_a_small_stack(&format!("{deep}{{{{ $v }}}}")), "levels deep");
}

#[test]
fn a_render_frees_everything_even_cycles() {
    let before = limits::held();
    render(&format!("{CYCLE}{{{{ $_ := set .a `root` . }}}}{{{{ $_ := set $m `again` $m.m }}}}")).unwrap();
    assert_eq!(limits::held(), before);
}

#[test]
fn a_render_stops_once_its_caller_has_gone() {
    let caller = std::sync::Arc::new(());
    deployer_core::cancel::scope(std::sync::Arc::downgrade(&caller), || {
        assert_eq!(render("{{ range 3 }}a{{ end }}").unwrap(), "aaa");
        drop(caller);
        assert_eq!(render("{{ range 3 }}a{{ end }}").unwrap_err().message(), "the run was cancelled");
    });
}
