use std::collections::BTreeSet;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::{for_charts, for_values};
use deployer_gotemplate::{Context, Map, MissingKey, Templates, sprig};

/// The names in the tables of a section of the manual.
fn documented(heading: &str) -> BTreeSet<&'static str> {
    let manual = include_str!("../../../../docs/reference/functions.md");
    let section = manual.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    let rows = section.lines().filter(|line| line.starts_with('|'));
    rows.flat_map(|row| row.split('`').skip(1).step_by(2)).collect()
}

#[test]
fn the_manual_lists_what_is_offered() {
    let offered = documented("Available functions");
    assert_eq!(offered.iter().find(|name| for_charts(name).is_none()), None);
    assert_eq!(sprig::all().map(|(name, _)| name).find(|name| !offered.contains(name)), None);
    let refused: BTreeSet<_> = offered.into_iter().filter(|name| for_values(name).is_none()).collect();
    assert_eq!(refused, documented("What a values template cannot call"));
}

#[rustfmt::skip]
const ARGUMENTS: &[&str] = &[
    "nil", "true", "0", "1", "-1", "3", "64", "9223372036854775807", "-9223372036854775808", "(int64 7)", "0.5", "1e300",
    r#""""#, r#""a""#, r#""é\xff 東""#, r#""A_b c\n""#, r#""1.2.3-a""#, r#""-1h""#, r#""2006-01-02""#, r#""(a*)[""#,
    r#""(é|)""#, r#""$1""#, r#""a://b:c@[d]/%""#, r#""a: [1]""#, r#""{\"a\":1}""#, r#""a=1""#, r#""YQ==""#,
    "(list)", "(list 1 nil `a` (list))", "(dict)", "(dict `a` (dict `a` nil))", "(splitList `` `ab`)", "(split `` `ab`)",
    "(toDate `2006` `9999`)", "(semver `1.0`)", ".missing",
];

fn call() -> impl Strategy<Value = String> {
    let is_slow = |name: &str| name.starts_with("gen") || ["bcrypt", "htpasswd", "derivePassword"].contains(&name);
    let names = Vec::from_iter(documented("Available functions").into_iter().filter(|name| !is_slow(name)));
    (select(names), vec(select(ARGUMENTS), 0..5)).prop_map(|(name, all)| format!("{name} {}", all.join(" ")))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_call_gives_a_value_or_a_placed_error(call in call()) {
        let mut templates = Templates::new(for_charts);
        templates.parse("main", &format!("{{{{ {call} }}}}")).unwrap();
        if let Err(error) = Context::new(&templates, MissingKey::Zero).execute("main", &Map::new().into()) {
            prop_assert_eq!(error.location().and_then(|at| at.line()), Some(1));
        }
    }
}
