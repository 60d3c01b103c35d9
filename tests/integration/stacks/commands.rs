//! `run` steps.

use super::*;
use crate::sources::servers::Web;
use crate::support::eventually;

#[test]
fn a_command_runs_beside_the_file_on_the_steps_cluster_unless_it_need_not() {
    let space = Space::new();
    space.write_script("site/mark.sh", r#"echo "$KUBECONFIG" > used; kubectl create configmap "$1""#);
    let step = "{name: mark, run: [./mark.sh, marked], unless: [kubectl, get, configmap, marked]}";
    space.write("site/stack.yaml", format!("{HEAD}steps: [{step}]"));
    // The flag names the cluster, so the command cannot have it from our own environment.
    let ensure = || Scratch::deployer(&space, "ensure-stack -f site/stack.yaml --kubeconfig").arg(space.kubeconfig());
    ensure().ok().prints("1 of 1 step changed");
    assert!(space.exists("ConfigMap", "marked"));
    assert!(!std::path::Path::new(space.read("site/used").trim()).exists(), "the kubeconfig was left behind");
    space.assert_no_writes(|| ensure().ok().prints("had no need to run"));
}

#[test]
fn a_command_that_fails_shows_its_last_output() {
    let space = Space::new();
    write_stack(
        &space,
        "steps:\n- {name: a, run: [sh, -c, 'seq 1000 1100; echo no room >&2; exit 7']}\n- {name: b, run: [absent-program]}",
    );
    let outcome = ensure(&space, "").fails_with("stack.yaml:5: step `a`: `sh` ended with exit status: 7");
    outcome.says("1100\n  no room").lacks("  1000\n").says("absent-program");
}

#[test]
fn a_command_that_takes_too_long_is_ended_with_all_that_it_started() {
    let space = Space::new();
    write_stack(&space, "steps: [{name: a, run: [sh, -c, 'sleep 600 & echo $! > child; wait'], timeout: 3s}]");
    ensure(&space, "").fails_with("timed out after 3s");
    eventually("the child has ended", || has_ended(&space.read("child")));
}

fn has_ended(process: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{}/stat", process.trim())).ok().is_none_or(|it| it.contains(") Z "))
}

#[test]
fn a_kill_ends_a_command_with_all_that_it_started_and_leaves_no_credentials() {
    let space = Space::new();
    // One child leaves the process group, and one drops its environment. All end by themselves in the end.
    let script = r#"cd "$OUT"; echo $$ > started; setsid sleep 100 & echo $! >> started
        env -i sleep 100 & echo $! >> started; cp "$KUBECONFIG" "$KUBECONFIG.old"; mv started all; wait"#;
    space.write_script("site/work.sh", script);
    space.write("site/stack.yaml", format!("{HEAD}steps: [{{name: a, run: [./work.sh]}}]"));
    space.deployer("bundle create -f site/stack.yaml --to site.tar").ok();
    std::fs::create_dir(space.path("tmp")).unwrap();
    let command = space.deployer("ensure-stack --bundle site.tar --allow-run").env("OUT", space.dir());
    let run = command.env("TMPDIR", space.path("tmp")).spawn();
    eventually("the command is at work", || space.path("all").exists());
    assert_ne!(space.path("tmp").read_dir().unwrap().count(), 0);

    run.kill();
    eventually("all processes have ended", || space.read("all").lines().all(has_ended));
    eventually("no file is left", || space.path("tmp").read_dir().unwrap().count() == 0);
}

#[test]
fn a_stack_from_a_url_has_its_paths_there_and_runs_commands_only_if_allowed() {
    let space = Space::new();
    space.write("www/site/app.yaml", config_map("app", "from: the server"));
    space.write("app.yaml", config_map("app", "from: this machine"));
    space.write(
        "www/site/stack.yaml",
        format!("{HEAD}steps:\n- {{name: app, yaml: app.yaml}}\n- {{name: mark, run: [touch, ran]}}"),
    );
    let web = Web::start(&space, "");
    let ensure = |flags: &str| space.deployer(format!("ensure-stack -f {}/site/stack.yaml {flags}", web.url));
    space.assert_no_writes(|| {
        ensure("").fails_with("stack.yaml:6: the step `mark` runs a command").says("--allow-run");
        ensure("--dry-run").ok();
    });
    ensure("--only app").ok();
    assert_eq!(space.get("ConfigMap", "app")["data"]["from"], "the server");
    assert!(!space.path("ran").exists());
    ensure("--allow-run").ok();
    assert!(space.path("ran").exists());

    write_chart(&space, "chart");
    space.write(
        "www/site/stack.yaml",
        format!("{HEAD}steps: [{{name: a, chart: 'file://{}'}}]", space.path("chart").display()),
    );
    ensure("").fails_with("a stack from a URL cannot name");
}
