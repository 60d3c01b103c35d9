use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn version(text: &str) -> Version {
    Version::parse(text).unwrap()
}

#[test]
fn loose_versions_have_a_canonical_form() {
    for (text, canonical) in [("v1.30", "1.30.0"), ("01.02.03", "1.2.3"), ("1-rc.1+b-7.01", "1.0.0-rc.1+b-7.01")] {
        assert_eq!(version(text).to_string(), canonical);
        assert!(Version::parse_strict(text).is_err(), "{text}");
        assert_eq!(Version::parse_strict(canonical).unwrap(), version(text));
    }
}

#[test]
fn malformed_versions_are_refused() {
    let huge = "18446744073709551616";
    for text in ["", "v", "V1", " 1", "1.", "1..2", "1.2.3.4", "1.x", "1-", "1+", "1-01", "1-a..b", "1-é", "1.+2", huge]
    {
        assert!(Version::parse(text).is_err(), "{text}");
    }
}

#[test]
fn versions_order_as_semver_says() {
    let rising = ["0.9.9", "1-2", "1-10", "1-a", "1-a.1", "1-a.b", "1-b.2", "1-b.11", "1", "1.0.1", "1.2", "1.10", "2"];
    assert!(rising.map(version).is_sorted_by(|lower, higher| lower < higher));
    assert_eq!(version("1.0.0+a"), version("1.0.0+b"));
}

#[test]
fn constraints_pick_the_right_versions() {
    for (text, inside, outside) in [
        ("*", "0.0.0 9.1.1", "1.0.0-rc"),
        ("1.2", "1.2.0 1.2.9", "1.3.0 1.1.9"),
        (">=1.19-0", "1.19.0-gke.1 v1.30.2", "1.18.9"),
        (">= 1.2, < 2 || 3.x", "1.2.0 3.4.0", "2.0.0 1.5.0-rc 4.0.0"),
        (">1.1-0 <2", "1.2.0-rc", "1.1.9"),
        ("1.2 - 1.4", "1.2.0 1.4.9", "1.5.0"),
        ("~1.2.3", "1.2.3 1.2.9", "1.3.0 1.2.2"),
        ("^1.2", "1.9.0", "2.0.0 1.1.0"),
        ("^0.2.3", "0.2.9", "0.3.0"),
        ("^0.0.3", "0.0.3", "0.0.4"),
        ("!=1.x", "2.0.0", "1.5.0"),
    ] {
        let constraint = Constraint::parse(text).unwrap();
        for (versions, expected) in [(inside, true), (outside, false)] {
            for candidate in versions.split(' ') {
                assert_eq!(constraint.matches(&version(candidate)), expected, "{candidate} against {text}");
            }
        }
    }
}

#[test]
fn malformed_constraints_are_refused() {
    for text in ["", " ", ">", "1 ||", "1,", ",1", "1,,2", "==1", ">1<2", ">1 - 2", "1 -2", "1 | 2", "latest", "1.xx"] {
        assert!(Constraint::parse(text).is_err(), "{text}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_version_survives_printing_and_matches_itself(text in r"v?[0-9]{1,3}(\.[0-9]{1,3}){0,2}(-[a-z1-9]{1,3})?(\+[a-z0-9]{1,3})?") {
        let printed = version(&text).to_string();
        prop_assert_eq!(Version::parse_strict(&printed).unwrap(), version(&text));
        for operator in ["", "=", ">=", "<=", "~", "^"] {
            let constraint = Constraint::parse(&format!("{operator}{text}")).unwrap();
            prop_assert!(constraint.matches(&version(&text)));
        }
    }

    #[test]
    fn no_text_panics_the_readers(text in r"([0-9xX*v.,+|<>=!~^ \t-]|\|\|| - |rc|\PC){0,24}") {
        let candidate = Version::parse(&text).unwrap_or_else(|_| Version::new(1, 2, 3));
        if let Ok(constraint) = Constraint::parse(&text) {
            let twice = Constraint::parse(&format!("{text} || {text}")).unwrap();
            prop_assert_eq!(constraint.matches(&candidate), twice.matches(&candidate));
        }
    }
}
