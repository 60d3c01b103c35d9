//! A stack's history, and going back in it.

use deployer::Deployer;
use deployer::stack::{Stack, StackRollback};

use super::*;
use crate::support::{block_on, repo};

const STATUS: &str = "deployer.stack.platform";
const CLAIM: &str = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, \
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}";

fn at(name: &str, version: &str, more: &str) -> String {
    step_with(name, &format!("version: {version}"), more)
}

fn deploy(space: &Space, flags: &str, steps: &[String]) {
    write_steps(space, steps);
    ensure(space, flags).ok();
}

fn rollback(space: &Space, flags: &str) -> Cmd {
    space.deployer("stack rollback platform").args(flags)
}

/// The version in each ConfigMap, as in `a:one b:two`.
fn versions(space: &Space) -> String {
    let version =
        |it: &Value| Some(format!("{}:{}", it["metadata"]["name"].as_str()?, it["data"]["version"].as_str()?));
    Vec::from_iter(space.list("ConfigMap").iter().filter_map(version)).join(" ")
}

fn history(space: &Space) -> Value {
    space.deployer(format!("stack history platform -o json -n {}", space.namespace())).ok().json()
}

/// The runs, as in `1:succeeded 2:failed 3:succeeded>1`, where the last is a rollback to the first.
fn runs(space: &Space) -> String {
    let run = |run: &Value| {
        let target = run["rollbackTo"].as_u64().map(|target| format!(">{target}")).unwrap_or_default();
        format!("{}:{}{target}", run["number"], run["state"].as_str().unwrap())
    };
    Vec::from_iter(history(space).as_array().unwrap().iter().map(run)).join(" ")
}

#[test]
fn every_step_goes_back_in_order_and_what_came_since_is_removed_but_for_its_data() {
    let space = Space::new();
    let first = [at("app", "one", "needs: db"), at("db", "one", ""), at("same", "one", "")];
    deploy(&space, "", &first);
    space.apply(config_map("theirs", "version: theirs"));
    let cache = format!(
        "- {{name: cache, wait: false, adopt: true, yaml: [{CLAIM}, {}, {}]}}\n",
        config_map("cache", "version: swordfish"),
        config_map("theirs", "version: theirs")
    );
    let command = "- {name: migrate, run: ['true']}\n".to_owned();
    deploy(
        &space,
        "",
        &[at("app", "two", "needs: [db, cache]"), at("db", "two", ""), first[2].clone(), cache, command],
    );
    assert!(!space.get("ConfigMap", STATUS).to_string().contains("swordfish"));
    space.deployer("stack history platform").ok().prints("app r2, db r2, cache r1, migrate");

    let expected = "db:succeeded app:succeeded same:succeeded cache:removed migrate:skipped";
    let preview = space.assert_no_writes(|| rollback(&space, "--check --diff -o json").run().exits_with(3));
    assert_states(preview, expected).prints("version: one");
    rollback(&space, "--diff").ok().prints("Cluster:").prints("Deleted:").prints("Releases:").prints("version: one");
    let writes = space.writes_during(|| assert_states(rollback(&space, "-o json").ok(), expected));
    let mut order = config_maps_in(&writes, "patch");
    order.dedup();
    assert_eq!(order, ["db", "app"]);
    let position = |text: &str| writes.iter().rposition(|write| write.ends_with(text)).unwrap();
    assert!(position("/app") < position("/cache"), "{writes:#?}");
    assert_eq!(versions(&space), "app:one db:one same:one theirs:theirs");
    assert!(space.exists("PersistentVolumeClaim", "data"));
    assert_eq!(runs(&space), "1:succeeded 2:succeeded 3:succeeded>1");
    assert_eq!(states(&status(&space)), "app:succeeded db:succeeded same:succeeded");

    space.assert_no_writes(|| rollback(&space, "").ok().says("a rollback already"));
    space.assert_no_writes(|| deploy(&space, "", &first));
    space.assert_no_writes(|| rollback(&space, "9").fails_with("no run 9"));
    space.assert_no_writes(|| rollback(&space, "2").fails_with("cache has been removed since"));
    rollback(&space, "2 --skip cache").ok();
    assert_eq!(versions(&space), "app:two db:two same:one theirs:theirs");
}

#[test]
fn it_is_refused_before_any_write_if_a_step_cannot_go_back() {
    let space = Space::new();
    let sealed = |version: &str| {
        let object = config_map("sealed", &format!("version: {version}")).replacen('{', "{immutable: true, ", 1);
        format!("- {{name: sealed, yaml: {object}}}\n")
    };
    let mut first = Vec::from(["fine", "pruned", "remade", "trimmed"].map(|name| at(name, "one", "")));
    first.push(sealed("one"));
    deploy(&space, "", &first);
    space.delete("ConfigMap", "sealed");
    let (remade, trimmed) = (at("remade", "two", "reinstall: true"), at("trimmed", "two", "historyMax: 1"));
    deploy(&space, "--prune", &[at("fine", "two", ""), remade, trimmed, sealed("two")]);
    for flags in ["", "--dry-run"] {
        space.assert_no_writes(|| {
            rollback(&space, flags)
                .fails_with("pruned has been removed since")
                .says("remade has been reinstalled")
                .says("trimmed no longer has revision 1")
                .says("--skip pruned,remade,trimmed")
        });
    }
    space.assert_no_writes(|| rollback(&space, "--skip pruned,remade,trimmed").fails_with("immutable"));
    space.assert_no_writes(|| rollback(&space, "--skip prunde").fails_with("no step `prunde`"));
    rollback(&space, "--skip pruned,remade,trimmed --recreate").ok();
    assert_eq!(versions(&space), "fine:one remade:two sealed:one trimmed:two");
}

#[test]
fn steps_that_were_renamed_switched_off_or_taken_over_since_lose_nothing() {
    let space = Space::new();
    deploy(&space, "", &[at("old", "one", ""), at("idle", "one", ""), at("aliased", "one", "")]);
    write_chart(&space, "chart");
    space.helm("install helms chart --set by=helm").ok();
    let context = format!("context: {}", space.kubectl("config current-context").ok().stdout.trim());
    let renamed = format!("- {{name: new, release: old, yaml: {}}}\n", config_map("old", "version: two"));
    let helms = "- {name: helms, chart: chart, values: {by: stack}}\n".to_owned();
    deploy(&space, "", &[renamed, at("idle", "two", "when: false"), at("aliased", "two", &context), helms]);
    rollback(&space, "").ok();
    assert_eq!(versions(&space), "aliased:one idle:one old:one");
    assert_eq!(values_of(&space, "helms"), json!({"by": "helm"}));
    assert_eq!(states(&status(&space)), "old:succeeded idle:succeeded aliased:succeeded");

    rollback(&space, "2").ok();
    assert_eq!(versions(&space), "aliased:two idle:one old:two");
    assert_eq!(values_of(&space, "helms"), json!({"by": "stack"}));
    assert_eq!(states(&status(&space)), "new:succeeded idle:disabled aliased:succeeded helms:succeeded");
}

#[test]
fn objects_that_have_moved_to_other_steps_go_back_in_place() {
    let space = Space::new();
    let holding = |step: &str, names: &[&str], version: &str| {
        let objects = Vec::from_iter(names.iter().map(|name| config_map(name, &format!("version: {version}"))));
        format!("- {{name: {step}, yaml: [{}]}}\n", objects.join(", "))
    };
    let first = [holding("a", &["a", "x", "w"], "one"), holding("b", &["b"], "one"), holding("old", &["z"], "one")];
    let second = [holding("a", &["a"], "two"), holding("b", &["b", "x"], "two"), holding("new", &["w", "z"], "two")];
    let identities = || {
        let metadata = ["x", "w", "z"].map(|name| space.get("ConfigMap", name)["metadata"].take());
        metadata.map(|it| (it["uid"].clone(), it["annotations"]["meta.helm.sh/release-name"].clone()))
    };
    deploy(&space, "", &first);
    let before = identities();
    deploy(&space, "", &second);
    rollback(&space, "").ok();
    assert_eq!((identities(), versions(&space)), (before.clone(), "a:one b:one w:one x:one z:one".into()));

    write_steps(&space, &[second.concat(), failing_step("last", "needs: [a, b, new]")]);
    ensure(&space, "--atomic").fails_with("was rolled back");
    assert_eq!((identities(), versions(&space)), (before, "a:one b:one w:one x:one z:one".into()));
}

#[test]
fn a_step_goes_back_in_its_own_cluster_and_fields_that_were_set_stay() {
    let (home, away) = (Space::new(), Space::private());
    let mut kubeconfig = json!({"apiVersion": "v1", "kind": "Config", "current-context": "home"});
    for (list, key) in [("clusters", "cluster"), ("users", "user"), ("contexts", "context")] {
        let entry = |(name, space): (&str, &Space)| {
            let own: Value = serde_yaml::from_str(&space.kubeconfig_text()).unwrap();
            let context = json!({"cluster": name, "user": name, "namespace": space.namespace()});
            json!({"name": name, key: if key == "context" { &context } else { &own[list][0][key] }})
        };
        kubeconfig[list] = json!([("home", &home), ("away", &away)].map(entry));
    }
    let both = home.write_private("both.json", &kubeconfig.to_string());
    away.apply(config_map("theirs", ""));
    for version in ["one", "two"] {
        let fields = at("theirs", version, "context: away, fieldsOnly: true");
        write_steps(&home, &[at("near", version, ""), at("far", version, "context: away"), fields]);
        ensure(&home, "").kubeconfig(&both).ok();
    }
    home.assert_no_writes(|| rollback(&home, "").fails_with("away").says("--skip far"));
    assert_states(rollback(&home, "-o json").kubeconfig(&both).ok(), "near:succeeded far:succeeded theirs:skipped");
    assert_eq!([versions(&home), versions(&away)], ["near:one", "far:one theirs:two"]);
}

#[test]
fn the_same_command_finishes_a_rollback_that_was_killed() {
    // Each thread takes every fourth write, until the rollback has no more.
    std::thread::scope(|scope| {
        for first in 1..=4 {
            scope.spawn(move || {
                for write in (first..).step_by(4) {
                    let space = Space::new();
                    deploy(&space, "", &[at("a", "one", "")]);
                    deploy(&space, "", &[at("a", "two", "historyMax: 2"), at("b", "two", "needs: a")]);
                    if !space.proxy().kill_after_write(write, rollback(&space, "")) {
                        return assert!(write > 10);
                    }
                    space.expire_locks();
                    rollback(&space, "").ok();
                    assert_eq!(versions(&space), "a:one", "killed after write {write}");
                    assert_eq!(runs(&space), "1:succeeded 2:succeeded 3:succeeded>1", "killed after write {write}");
                    assert_eq!(states(&status(&space)), "a:succeeded", "killed after write {write}");
                }
            });
        }
    });
}

#[test]
fn a_rollback_waits_for_a_run_and_then_takes_it_back() {
    let space = Space::new();
    deploy(&space, "", &[at("a", "one", "")]);
    write_steps(&space, &[at("a", "two", ""), held_step("slow", "needs: a")]);
    let mut run = ensure(&space, "").spawn();
    run.wait_for("waiting    [slow]");
    let mut back = rollback(&space, "").spawn();
    back.wait_for("waiting for another run");
    release(&space, "slow");
    run.wait().ok();
    back.wait().ok();
    assert_eq!(versions(&space), "a:one");
    assert!(!space.exists("ConfigMap", "slow"));
}

#[test]
fn an_atomic_run_goes_back_to_what_it_found() {
    let space = Space::new();
    write_steps(&space, &[at("a", "zero", ""), failing_step("b", "needs: a")]);
    ensure(&space, "--atomic").fails_with("rolled back to before its first run");
    assert_eq!((versions(&space), space.states("a").len(), space.states("b").len()), (String::new(), 0, 0));

    deploy(&space, "--atomic", &[at("a", "one", ""), at("b", "one", ""), at("left", "one", "")]);
    deploy(&space, "--atomic", &[at("a", "two", ""), at("b", "one", ""), at("left", "one", "")]);
    space.deployer("rollback a").ok();
    write_steps(
        &space,
        &[at("a", "three", "historyMax: 1"), at("new", "three", ""), failing_step("b", "needs: [a, new]")],
    );
    let report = ensure(&space, "--atomic --prune -o json").fails_with("rolled back to run 4").json();
    assert_eq!(states(&report), "a:succeeded new:succeeded b:failed");
    assert_eq!(states(&report["rollback"]), "a:succeeded b:succeeded left:succeeded new:removed");
    assert_eq!(versions(&space), "a:one b:one left:one");
    assert_eq!(runs(&space), "1:failed 2:succeeded>0 3:succeeded 4:succeeded 5:failed 6:succeeded>4");
    assert_eq!(states(&status(&space)), "a:succeeded b:failed left:succeeded");

    write_steps(&space, &[at("a", "four", "reinstall: true")]);
    space.assert_no_writes(|| ensure(&space, "--atomic").fails_with("the revisions that a rollback needs"));
}

#[test]
fn an_atomic_run_also_takes_back_the_one_that_was_killed_before_it() {
    let space = Space::new();
    deploy(&space, "", &[at("a", "one", "")]);
    write_steps(&space, &[at("a", "two", ""), held_step("slow", "needs: a")]);
    let mut run = ensure(&space, "--atomic").spawn();
    run.wait_for("waiting    [slow]");
    run.kill();
    space.expire_locks();
    write_steps(&space, &[at("a", "two", ""), failing_step("slow", "needs: a")]);
    ensure(&space, "--atomic").fails_with("rolled back to run 1");
    assert_eq!(versions(&space), "a:one");
    assert!(!space.exists("ConfigMap", "slow"));
}

#[test]
fn a_status_with_no_history_is_the_first_run_and_commands_do_not_crowd_it_out() {
    let space = Space::new();
    deploy(&space, "", &[at("a", "one", "")]);
    space.patch("ConfigMap", STATUS, json!({"data": {"history": null}}));
    space.assert_no_writes(|| ensure(&space, "").ok());
    assert_eq!(runs(&space), "1:succeeded");
    space.assert_no_writes(|| rollback(&space, "").fails_with("no earlier run"));

    write_steps(&space, &[at("a", "two", ""), "- {name: always, run: ['true']}\n".into()]);
    let deployer = block_on(async { Deployer::new(space.config()) }).unwrap();
    for _ in 0..21 {
        block_on(deployer.ensure_stack(Stack::from_file(space.path("stack.yaml")).unwrap().atomic())).unwrap();
    }
    let kept = block_on(deployer.stack_history("platform", None)).unwrap();
    assert_eq!((kept.len(), kept[0].number, kept[1].number, kept[19].number), (20, 1, 2, 22));
    let work = async move { deployer.rollback_stack(StackRollback::new("platform")).await };
    assert_eq!(block_on(async { tokio::spawn(work).await }).unwrap().unwrap().rollback_to, Some(1));
    assert_eq!(versions(&space), "a:one");
}

#[test]
fn the_first_format_is_read_and_a_later_one_is_left_alone() {
    let space = Space::new();
    let sample = |name: &str| std::fs::read_to_string(repo(format!("testdata/formats/{name}"))).unwrap();
    space.apply(sample("stack-status-1.yaml"));
    assert_eq!(runs(&space), "1:failed");
    let stored = sample("stack-history-1.json");
    space.patch("ConfigMap", STATUS, json!({"data": {"history": stored}}));
    assert_eq!(history(&space), serde_json::from_str::<Value>(&stored).unwrap()["runs"]);

    space.patch("ConfigMap", STATUS, json!({"data": {"history": r#"{"format": 2}"#}}));
    write_steps(&space, &[step("a", "")]);
    space.assert_no_writes(|| ensure(&space, "").fails_with("its history has format 2"));
}
