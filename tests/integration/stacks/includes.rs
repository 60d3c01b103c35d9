//! A stack in several files.

use super::*;
use crate::sources::servers::Web;

/// A stack in `site`, whose included files name something of each kind.
fn write_site(scratch: &Scratch, include: &str) {
    let head = "vars: {size: 1}\nenvironments: {prod: {varFiles: env/prod.yaml}, dev: {varFiles: env/dev.yaml}}";
    let rest = format!("defaults: {{valuesFiles: common.yaml}}\ninclude: {include}");
    scratch.write("site/stack.yaml", format!("{HEAD}{head}\n{rest}"));
    scratch.write("site/env/prod.yaml", "{size: 9, tier: gold}");
    scratch.write("site/common.yaml", "common: true");
    scratch.write(
        "site/apps/web/steps.yaml",
        "vars: {size: 2, tier: plain}
include: ../../shared/steps.yaml
steps:
- {name: web, chart: ../../mirror-1.2.3.tgz, needs: shared, patches: layer.yaml, setFile: {text: text},
   values: {size: '${{ vars.size }}', tier: '${{ vars.tier }}'}}",
    );
    scratch.write("site/apps/web/layer.yaml", "labels: {from: web}");
    scratch.write("site/apps/web/text", "web's");
    scratch.write(
        "site/apps/db/steps.yaml",
        "include: ../../shared/steps.yaml\nsteps: [{name: db, chart: pack/db.tgz, valuesFiles: common.yaml}]",
    );
    scratch.write("site/apps/db/common.yaml", "own: true");
    scratch.write("site/shared/steps.yaml", "steps: [{name: shared, yaml: object.yaml}]");
    scratch.write("site/shared/object.yaml", config_map("shared", ""));
    write_chart(scratch, "chart");
    scratch.helm("package chart -d site").ok();
    scratch.write("site/apps/db/pack/db.tgz", std::fs::read(scratch.path("site/mirror-1.2.3.tgz")).unwrap());
}

fn assert_installed(space: &Space) {
    assert_eq!(values_of(space, "web"), json!({"common": true, "size": 9, "tier": "gold", "text": "web's"}));
    assert_eq!(values_of(space, "db"), json!({"own": true}));
    assert_eq!(space.get("ConfigMap", "web")["metadata"]["labels"]["from"], "web");
    assert_eq!(states(&status(space)), "shared:succeeded db:succeeded web:succeeded");
}

#[test]
fn paths_start_from_the_file_that_has_them() {
    let space = Space::new();
    write_site(&space, "apps/*/steps.yaml");
    space.deployer("ensure-stack -f site/stack.yaml -e prod").ok();
    assert_installed(&space);
    space.write("site/env/dev.yaml", "{}");
    assert_eq!(show(&space, "-f site/stack.yaml -e dev -l name=web")[0]["values"]["size"], 1);
}

#[test]
fn includes_and_environments_work_from_a_url() {
    let space = Space::new();
    write_site(&space, "[apps/db/steps.yaml, apps/web/steps.yaml]");
    space.command("mv", "site www").ok();
    let web = Web::start(&space, "");
    let run = || space.deployer(format!("ensure-stack -f {}/stack.yaml -e prod", web.url));
    run().ok();
    assert_installed(&space);
    space.write("www/shared/steps.yaml", "steps: [{name: shared, run: [ls]}]");
    run().fails_with("--allow-run");
    space.write("www/stack.yaml", format!("{HEAD}environments: {{prod: }}\ninclude: apps/*/steps.yaml"));
    run().fails_with("cannot include the pattern");
}

#[test]
fn includes_and_environments_work_from_a_bundle() {
    let (origin, space) = (Scratch::new(), Space::new());
    write_site(&origin, "'**/apps/*/steps.yaml'");
    origin.deployer("bundle create -f site/stack.yaml -e prod --to").arg(space.path("site.tar")).ok();
    drop(origin);
    space.deployer("ensure-stack --bundle site.tar -e dev").fails_with("the bundle does not hold env/dev.yaml");
    space.deployer("ensure-stack --bundle site.tar -e prod").ok();
    assert_installed(&space);
    assert_eq!(shown_names(&space, "--bundle site.tar -e prod"), "shared db web");
}

#[test]
fn a_command_runs_in_the_folder_of_its_file() {
    let space = Space::new();
    write_stack(&space, "include: jobs/steps.yaml");
    space.write("jobs/steps.yaml", "steps: [{name: seed, run: [../bin/seed], files: ../data}]");
    space.write("data/name", "seeded");
    space.write_script("bin/seed", r#"kubectl create configmap "$(cat ../data/name)""#);
    ensure(&space, "").ok();
    space.delete("ConfigMap", "seeded");
    space.deployer("bundle create -f stack.yaml --to site.tar").ok();
    space.command("rm", "-r jobs data bin").ok();
    space.deployer("ensure-stack --bundle site.tar --allow-run").ok();
    assert!(space.exists("ConfigMap", "seeded"));
}

#[test]
fn an_error_names_the_included_file() {
    let scratch = Scratch::new();
    write_stack(&scratch, "include: [b.yaml, 'apps/*.yaml']");
    scratch.write("b.yaml", format!("vars: {{size: 1}}\nsteps:\n{}", step("b", "")));
    for (text, message) in [
        ("steps:\n- {name: a, chrt: x}", "apps/a.yaml:2: unknown key `chrt`"),
        ("steps:\n- {name: b, run: [ls]}", "apps/a.yaml:2: two steps are named `b`"),
        ("steps:\n- {name: a, yaml: gone.yaml}", "named at apps/a.yaml:2"),
        ("steps:\n- {name: a, run: ['${{ vars.sise }}']}", "apps/a.yaml:2: unknown variable `sise`"),
        ("defaults: {}", "apps/a.yaml:1: unknown key `defaults` in an included file"),
        ("vars: {size: 2}", "apps/a.yaml:1: the variable `size` has another default at b.yaml:1"),
        ("include: ../stack.yaml", "in a cycle: stack.yaml → apps/a.yaml → stack.yaml"),
        ("include: '*.yml'", "apps/a.yaml:1: no file matches `*.yml`"),
        ("include: '${{ vars.size }}'", "apps/a.yaml:1: an expression in `include` can use only `environment`"),
        ("include: 'http://127.0.0.1:1/a.yaml'", "`include` takes paths, and no URLs"),
        ("", "apps/a.yaml: the file is empty"),
    ] {
        scratch.write("apps/a.yaml", text);
        scratch.deployer("ensure-stack -f stack.yaml --render").fails_with(message);
    }
}

#[test]
fn a_stack_that_may_not_use_files_includes_none() {
    let scratch = Scratch::new();
    scratch.write("b.yaml", format!("steps:\n{}", step("b", "")));
    for rest in ["include: b.yaml", "include: '*.yaml'", "environments: {default: {varFiles: b.yaml}}\nsteps: []"] {
        write_stack(&scratch, rest);
        let stack = deployer::stack::Stack::from_file(scratch.path("stack.yaml")).unwrap();
        let error = crate::support::block_on(stack.with_context(deployer::Context::new()).show()).unwrap_err();
        assert!(error.message().contains("may not use local files"), "{rest}: {error}");
    }
}
