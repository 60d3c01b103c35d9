//! A `Chart.lock` that `Chart.yaml` has outgrown.

use super::servers::Web;
use super::{package, publish, write_chart};
use crate::support::Space;

#[test]
fn an_outgrown_lock_is_refused_as_helm_refuses_it() {
    let space = Space::new();
    package(&space, "www", "db", "1.0.0");
    publish(&space, &["1.0.0", "2.0.0"]);
    let (web, mirror) = (Web::start(&space, ""), Web::start(&space, ""));
    let entry =
        |name: &str, version: &str, url: &str| format!("{{name: {name}, version: {version}, repository: '{url}'}},");
    let declare = |entries: &str| write_chart(&space, "app", "app", "0.1.0", &format!("dependencies: [{entries}]"));
    let locked = entry("web", "^1", &web.url);
    declare(&locked);
    space.helm("dependency update app").ok();
    space.deployer("ensure-chart app app").ok();

    let refuses = |entries: &str, problem: &str| {
        declare(entries);
        space.helm("dependency build app").fails_with("out of sync");
        for flags in ["", "--dry-run"] {
            let run = || space.deployer("ensure-chart app app").args(flags).fails_with("app/Chart.lock");
            space.assert_no_writes(run).says(problem);
        }
    };
    // `charts/` still has the version that was locked.
    refuses(&entry("web", "^2", &web.url), "web ^2 is asked for, and the lock has 1.0.0");
    std::fs::remove_dir_all(space.path("app/charts")).unwrap();
    refuses(&entry("web", "^2", &web.url), "web ^2 is asked for, and the lock has 1.0.0");
    refuses(&(locked + &entry("db", "^1", &web.url)), "db ^1 is asked for, and the lock does not list it");
    refuses(&entry("web", "^1", &mirror.url), "the lock has it from another repository");

    declare(&entry("web", "'>=1'", &web.url));
    space.deployer("ensure-chart app app").ok();
    assert_eq!(space.get("ConfigMap", "web")["data"]["is"], "<web-1.0.0>");
}
