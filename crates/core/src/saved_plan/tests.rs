use super::*;

const SAMPLE: &str = include_str!("../../../../testdata/formats/plan-1.json");

#[test]
fn format_1_opens_whole_and_a_later_one_is_refused() {
    let written = SavedPlan::from_json(SAMPLE).unwrap().to_json();
    assert_eq!(serde_json::from_str::<Value>(&written).unwrap(), serde_json::from_str::<Value>(SAMPLE).unwrap());
    assert!(SavedPlan::from_json(r#"{"format": 2}"#).unwrap_err().message().contains("format 2"));
}

#[test]
fn markdown_cuts_diffs_and_never_the_summary() {
    let mut plan = SavedPlan::from_json(SAMPLE).unwrap();
    let mut long = plan.steps[0].objects[0].clone();
    long.change.diff = Some("+ ``` é\n".repeat(3000));
    plan.steps[0].objects.extend(vec![long; 100]);
    let text = plan.to_markdown(false);
    assert!((55_000..60_000).contains(&text.len()), "{}", text.len());
    assert!(plan.summary().iter().flat_map(|(_, lines)| lines).all(|line| text.contains(line)));
    assert!(text.contains("(DOWNGRADE)") && text.contains("cut to fit"));
    assert_eq!(text.matches("\n````diff\n").count(), text.matches("\n````\n").count());
}
