//! What holds for any template.

use std::collections::BTreeMap;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::{MissingKey, render, render_files};
use crate::{Map, Str, Value, bytes_of, fmt, limits, text_of};

fn config() -> ProptestConfig {
    let config = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
    if config.rng_seed == RngSeed::Random { ProptestConfig { rng_seed: RngSeed::Fixed(1), ..config } } else { config }
}

fn words(list: &'static str) -> impl Strategy<Value = String> + Clone {
    select(list.split(' ').collect::<Vec<_>>()).prop_map(|word| word.replace('~', " "))
}

/// Pieces of templates, in any order.
fn soup() -> impl Strategy<Value = String> {
    let pieces = "{{ {{ {{-~ }} }} ~-}} ~ ~ \n /* */ ( ) | , := = $ $x . .a .é \" ` ' \\ \\x \\u 0 0x 1 9 e p i _ + - é \0 \
                  if else end range with define block template break continue nil true print and \"x\"";
    vec(words(pieces), 0..24).prop_map(|pieces| pieces.concat())
}

fn format_string() -> impl Strategy<Value = String> {
    vec(words("% % % % [ ] * . # + - ~ 0 1 2 17 v s d q x X c U f e g b o O t T p w é"), 0..10)
        .prop_map(|all| all.concat())
}

fn pipeline() -> impl Strategy<Value = String> {
    let atoms = ". $ $x $y .a .a.b .s .z .z.z $x.a nil true 0 1 -1 3 9223372036854775807 1.5 1e300 5e-324 2i 'é' \
                 `` `t` `main` \"é\\xff\" `{{.}}` dict list";
    let functions = "and or not eq ne lt ge len index slice print println html js urlquery call list set deepEqual \
                     deepCopy include tpl";
    words(atoms).prop_recursive(4, 24, 4, move |inner| {
        let arguments = vec(inner.clone(), 0..4).prop_map(|all| all.join(" "));
        prop_oneof![
            4 => (words(functions), arguments.clone()).prop_map(|(name, arguments)| format!("({name} {arguments})")),
            2 => (format_string(), arguments).prop_map(|(format, arguments)| format!("(printf `{format}` {arguments})")),
            1 => (inner.clone(), words(functions)).prop_map(|(value, name)| format!("({value} | {name})")),
            1 => (words("$x~:= $y~= set~$x~`a`"), inner.clone()).prop_map(|(store, value)| format!("({store} {value})")),
            1 => inner.prop_map(|value| format!("({value}).a")),
        ]
    })
}

/// Templates that parse, more often than not.
fn program() -> impl Strategy<Value = String> {
    let prefixes = "~ ~ ~ $x~:= $y~= template~`t` template~`main`";
    let action = prop_oneof![
        12 => (words(prefixes), pipeline()).prop_map(|(prefix, value)| format!("{{{{ {prefix} {value} }}}} ")),
        1 => words("{{break}} {{continue}} {{/*~*/}} text"),
    ];
    let body = action.prop_recursive(3, 12, 3, |inner| {
        let openings = "if with range with~$x~:= range~$x,~$y~:= range~$y~= range~$y,~$x~=";
        (words(openings), pipeline(), vec(inner.clone(), 0..3), inner).prop_map(|(opening, value, body, other)| {
            format!("{{{{ {opening} {value} }}}}{}{{{{ else }}}}{other}{{{{ end }}}}", body.concat())
        })
    });
    body.prop_map(|body| {
        format!("{{{{ define `t` }}}}{{{{ . }}}}{{{{ end }}}}{{{{ $x := dict }}}}{{{{ $y := .a }}}}{body}")
    })
}

/// Whatever the source, the render ends, says where it failed, and leaves nothing behind.
fn check_ends_well(source: &str) {
    let before = limits::held();
    if let Err(error) = render_files(&[("main", source)], MissingKey::Zero, 2_000) {
        assert!(error.location().is_some_and(|location| location.line().is_some()), "{error}");
    }
    assert_eq!(limits::held(), before);
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn any_source_ends_well(source in soup()) {
        check_ends_well(&source);
        check_ends_well(&format!("{{{{ {source} }}}}"));
    }

    #[test]
    fn any_program_ends_well(source in program()) {
        check_ends_well(&source);
    }

    #[test]
    fn any_bytes_survive_as_a_string(bytes in vec(prop_oneof![any::<u8>(), select(&b"\xf4\x8f\xbe\xbf\x80"[..])], 0..12)) {
        prop_assert_eq!(&*bytes_of(&text_of(&bytes)).into_owned(), &bytes[..]);
        let quoted = fmt::sprintf("%q", &[Str::from_bytes(&bytes).into()]).unwrap();
        prop_assert_eq!(render(&format!("{{{{ printf `%x` {quoted} }}}}")).unwrap(), hex::encode(&bytes));
    }

    #[test]
    fn a_printed_float_reads_back(bits: u64, verb in words("%v %x %.17e %.20g %#v")) {
        let number = f64::from_bits(bits);
        prop_assume!(number.is_finite() && number.fract() != 0.0);
        let text = fmt::sprintf(&verb, &[number.into()]).unwrap();
        let exact = fmt::sprintf("%b", &[number.into()]).unwrap();
        prop_assert_eq!(render(&format!("{{{{ printf `%b` {text} }}}}")).unwrap(), exact);
    }

    #[test]
    fn a_map_of_any_size_is_sorted_and_keeps_the_last_value(keys in vec(0..400i64, 0..600), split in 0..600usize) {
        let pairs: Vec<_> = keys.iter().zip(0..).map(|(key, value)| (key.to_string(), value)).collect();
        let (built, inserted) = pairs.split_at(split.min(pairs.len()));
        let map: Map = built.iter().map(|(key, value)| (key.as_str(), Value::Int(*value))).collect();
        for (key, value) in inserted {
            map.insert(key.as_str(), Value::Int(*value));
        }
        let mut model: BTreeMap<_, _> = pairs.iter().cloned().collect();
        prop_assert_eq!(map.remove("7").and_then(|value| value.as_int()), model.remove("7"));
        let entries = map.to_vec().into_iter().map(|(key, _)| (key.to_string(), map.get(&key).unwrap().as_int().unwrap()));
        prop_assert_eq!(entries.collect::<Vec<_>>(), Vec::from_iter(model));
    }
}
