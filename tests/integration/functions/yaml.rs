//! The YAML reader and writer, beside Helm's.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::Scratch;

#[rustfmt::skip]
const FRAGMENTS: &[&str] = &[
    "a", "word", " ", " ", "  ", "\n", "\n\n", ":", ": ", "#", " #", "-", "- ", "?", "'", "\"", "\\", "\t", "é", "日本",
    "😀", "\u{2028}", "\u{a0}", "\u{feff}", "\r", "\u{1b}", "yes", "No", "null", "~", "1", "0", "08", ".5", "e3", "_",
    "0x", "12:30", "2024-01-01", "T1:02:03Z", "<<", "=", "---", "...", "[", "}", ",", "*", "&", "!", "|", ">", "%", "@",
    "+", ".inf", "a run of words that is long enough to be folded when it comes twice",
];

fn text(rng: &mut Rng, fragments: &[&str], most: usize) -> String {
    (0..rng.usize(..=most)).map(|_| fragments[rng.usize(..fragments.len())]).collect()
}

fn value(rng: &mut Rng, depth: usize) -> Value {
    const NUMBERS: [f64; 9] = [1.5, -3.0, 1e6, 1_234_567.5, 1e19, 1e20, 1e21, 1e-4, 1e-7];
    // Helm's order of keys such as `2`, `10` and `1a` has cycles, and differs from run to run.
    let key = |rng: &mut Rng| match rng.bool() {
        true => text(rng, FRAGMENTS, 5).replace(|c: char| c.is_ascii_digit(), "x"),
        false => format!("k{}", text(rng, &["0", "1", "9"], 3)),
    };
    match rng.u8(..10) {
        0..2 if depth > 0 => (0..rng.u8(..3)).map(|_| value(rng, depth - 1)).collect(),
        2..5 if depth > 0 => (0..rng.u8(..4)).map(|_| (key(rng), value(rng, depth - 1))).collect(),
        5 => NUMBERS[rng.usize(..NUMBERS.len())].into(),
        6 => text(rng, FRAGMENTS, 16).into(),
        _ => text(rng, FRAGMENTS, 3).into(),
    }
}

/// Both programs must give the same for `expression`, in which `.` is each of `cases`.
fn assert_same_as_helm(expression: &str, cases: &[Value]) {
    let scratch = Scratch::new();
    scratch.write("chart/Chart.yaml", "{apiVersion: v2, name: cases, version: 1.0.0}");
    scratch.write("chart/cases.json", json!(cases).to_string());
    let each = format!("\n#= {{{{ {expression} | toJson }}}}");
    let template = format!("{{{{ range .Files.Get `cases.json` | fromJsonArray }}}}{each}{{{{ end }}}}\nend: true");
    scratch.write("chart/templates/cases.yaml", template);
    let [ours, helms] = [scratch.deployer("template x ./chart"), scratch.helm("template x ./chart")].map(|command| {
        command.ok().stdout.lines().filter_map(|line| line.strip_prefix("#= ")).map(str::to_owned).collect::<Vec<_>>()
    });
    assert_eq!((ours.len(), helms.len()), (cases.len(), cases.len()));
    for ((case, ours), helms) in cases.iter().zip(ours).zip(helms) {
        assert_eq!(ours, helms, "{expression} of {case}");
    }
}

#[test]
fn awkward_values_are_written_as_helm_writes_them() {
    let mut rng = Rng::with_seed(1);
    let cases: Vec<Value> = (0..2000).map(|_| value(&mut rng, 3)).collect();
    assert_same_as_helm("list (toYaml .) (toYamlPretty .)", &cases);
}

/// The wording of errors is our own, so only the fact of one is compared.
const READ: &str = "list (fromYaml . | keys | has `Error`) (omit (fromYaml .) `Error`)";

#[test]
fn awkward_scalars_are_read_as_helm_reads_them() {
    let fragments =
        ["0", "1", "8", "9223372036854775807", "_", ".", "e", "+", "-", "0x", "0o", "0b", "F", "inf", "y", "~"];
    let mut rng = Rng::with_seed(1);
    let scalars = (0..1500).map(|_| text(&mut rng, &fragments, 4));
    let cases: Vec<Value> =
        scalars.flat_map(|text| [format!("k: {text}"), format!("{text}: v")]).map(Value::from).collect();
    assert_same_as_helm(READ, &cases);
}

#[test]
fn where_yaml_1_2_differs_helm_is_followed() {
    let cases = [
        "a:\n  b: \"one\ntwo\"",
        "a:\n  b: [\n1,\n2\n]",
        "a:\n  b: {\n\t\"c\": \"d\",\n\t\"e\": \"f\"\n\t}",
        "a: \"x\"# note\nb: []# note\nc: |# note\n  d",
        "a: [cat, -]",
        r#"a: &full "it\'s \\' \"\'""#,
        r#"a: "it\'s""#,
        "a: [fe80::, b:]\nc: {d:, ?e: f}",
        "a: [b?c]",
        "a: [:b]",
        "a: &b.c d",
        "a:\n  b:\n  |\n    text\n",
        "a: &k key\n*k: 1",
        "a:\n  \tb: 1",
        "a: |\n  no final newline",
        "  a: 1\nb: 2",
        "a: &a {b: 1, c: 1}\nd: {b: 2, <<: [*a, {c: 3, e: 3}], e: 4}",
        "a: [!!str 1, !!float 2, !!binary aGk=, !own 3, ! 4, !!timestamp 2024-01-01]",
    ];
    assert_same_as_helm(READ, &cases.map(Value::from));
}
