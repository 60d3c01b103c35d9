//! For any series of runs on a release or on plain objects: a preview writes nothing and says what the run then does,
//! and after the run the plan is empty.

use deployer::{Action, Deployer, ObjectId, ReleaseRef, Report, Yaml};

use super::pairs::{draw_pair, patterns};
use crate::support::{Space, block_on};

/// Kinds from several waves, which need no cluster of their own. No run refuses to recreate one of them.
const KINDS: [&str; 7] = ["ConfigMap", "Secret", "Role", "RoleBinding", "NetworkPolicy", "Ingress", "Deployment"];

fn changes(report: &Report) -> Vec<(&ObjectId, Action)> {
    let mut changes: Vec<_> = report.objects.iter().map(|change| (&change.object, change.action)).collect();
    changes.sort();
    changes
}

/// `run` is given whether it is a preview, and `next` previews the run that follows. Returns the run's report, or
/// nothing if the server finds the input invalid.
fn check(
    space: &Space,
    story: &str,
    run: impl Fn(bool) -> deployer::Result<Report>,
    next: impl Fn() -> deployer::Result<Report>,
) -> Option<Report> {
    let preview = match space.assert_no_writes(|| run(true)) {
        Err(error) if error.message().contains("is invalid") && error.hint().is_none() => return None,
        preview => preview.unwrap_or_else(|error| panic!("{story}\n{error}")),
    };
    let done = run(false).unwrap_or_else(|error| panic!("{story}\n{error}"));
    assert_eq!((changes(&preview), &preview.release), (changes(&done), &done.release), "{story}");
    let rest = next().unwrap();
    assert!(!rest.changed(), "{story}\n{rest:#?}");
    Some(done)
}

fn check_series(is_release: bool) {
    let setting = |name: &str, default: u64| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let mut dice = fastrand::Rng::with_seed(setting("PROPTEST_RNG_SEED", 1) + u64::from(is_release));
    let patterns = patterns();
    let patterns = KINDS.map(|kind| patterns.iter().find(|it| it.contains(&format!("v1, kind: {kind},"))).unwrap());
    let space = Space::new();
    let deployer = block_on(async { Deployer::new(space.config()) }).unwrap();
    let input = |text: &str, is_preview: bool| {
        let yaml = Yaml::new(text.replace("$NAME", "app")).recreate();
        let yaml = if is_release { yaml.name("app") } else { yaml };
        if is_preview { yaml.dry_run() } else { yaml }
    };
    let ensure = |text: &str, is_preview| block_on(deployer.ensure_yaml(input(text, is_preview)));

    let cases = setting("PROPTEST_CASES", 8) as usize;
    let mut applied: Vec<(String, Report)> = Vec::new();
    for _ in 0..cases {
        let chosen = dice.choose_multiple(patterns, 4);
        let text = chosen.iter().map(|it| draw_pair(it, &mut dice)[0].clone()).collect::<Vec<_>>().join("\n---\n");
        let Some(report) = check(&space, &text, |is_preview| ensure(&text, is_preview), || ensure(&text, true)) else {
            continue;
        };
        // Somebody deletes an object, and the same input puts it back.
        let victim = dice.choice(report.objects.iter().filter(|it| it.action != Action::Deleted).collect::<Vec<_>>());
        space.delete(&victim.unwrap().object.kind, "app");
        let repair = check(&space, &text, |is_preview| ensure(&text, is_preview), || ensure(&text, true)).unwrap();
        assert_eq!(repair.count(Action::Created), 1, "{text}");
        applied.push((text, report));
    }
    assert!(applied.len() * 2 >= cases, "only {} of {cases} inputs were valid", applied.len());

    let (text, report) = &applied[applied.len().saturating_sub(2)];
    if let Some(revision) = report.release.as_ref().map(|release| release.revision) {
        let roll_back = |is_preview| {
            let release = ReleaseRef::new("app").recreate();
            block_on(deployer.rollback(if is_preview { release.dry_run() } else { release }, Some(revision)))
        };
        check(&space, "the rollback", roll_back, || ensure(text, true)).unwrap();
    }
    let remove = |is_preview| block_on(deployer.remove_yaml(input(text, is_preview)));
    assert_eq!(check(&space, "the removal", remove, || remove(true)).unwrap().count(Action::Deleted), 4);
}

#[test]
fn applying_the_plan_of_a_release_leaves_an_empty_plan() {
    check_series(true);
}

#[test]
fn applying_the_plan_of_plain_objects_leaves_an_empty_plan() {
    check_series(false);
}

#[test]
fn a_preview_of_a_releases_tests_writes_nothing() {
    let space = Space::new();
    space.chart("app", "1.0.0", &[&crate::support::fixtures::job("probe", "helm.sh/hook: test", "")]);
    space.deployer("ensure-chart app app").ok();
    let deployer = block_on(async { Deployer::new(space.config()) }).unwrap();
    let report = space.assert_no_writes(|| block_on(deployer.test(ReleaseRef::new("app").dry_run()))).unwrap();
    assert_eq!(report.hooks.len(), 1);
}
