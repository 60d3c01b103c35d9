//! One file for several environments, and what keeps them apart.

use super::*;

const APP: &str = "steps: [{name: app, chart: chart, values: {size: '${{ vars.size }}'}}]";

fn write_environments(space: &Space) {
    write_chart(space, "chart");
    let environments = "environments: {staging: {vars: {size: 1}}, prod: {vars: {size: 9}}}";
    write_stack(space, format!("vars: {{size: 0}}\n{environments}\n{APP}"));
}

#[test]
fn an_environment_lies_over_the_file_and_under_the_flags() {
    let scratch = Scratch::new();
    write_stack(
        &scratch,
        "vars: {a: file, b: file, c: file, d: file, e: file}
namespace: shop-${{ environment }}
environments:
  dev:
  prod: {namespace: live, varFiles: [env/prod.yaml], vars: {c: inline, d: inline, e: inline}}
steps:
- {name: app, chart: web, repo: 'https://charts.example', version: ^1, values: '${{ vars }}',
   valuesFiles: 'values/${{ environment }}.yaml'}
",
    );
    scratch.write("env/prod.yaml", "{b: varFiles, c: varFiles}");
    scratch.write("values/prod.yaml", "{password: s3cr3t-word, a: lost, count: 1}");
    scratch.write("values/dev.yaml", "{}");
    scratch.write("site.yaml", "{d: var-file, e: var-file}");
    let values = json!({"a": "file", "b": "varFiles", "c": "inline", "d": "var-file", "e": "var", "count": 1, "password": "***"});
    let expected = json!({
        "name": "app", "release": "app", "namespace": "live", "enabled": true, "needs": [],
        "chart": "web", "version": "^1", "values": values,
    });
    assert_eq!(show(&scratch, "-e prod --var e=var --var-file site.yaml"), [expected]);
    assert_eq!(show(&scratch, "-e prod --show-secrets")[0]["values"]["password"], "s3cr3t-word");
    assert_eq!(show(&scratch, "-e dev")[0]["namespace"], "shop-dev");
    scratch.deployer("stack show -e prod").ok().prints("live").lacks("s3cr3t");
    scratch.deployer("stack show -e prdo").fails_with("did you mean `prod`?");
    for command in ["stack show", "stack graph", "images stack", "bundle create --to out.tar", "ensure-stack"] {
        scratch.deployer(command).args("-f stack.yaml").fails_with("none is chosen: dev, prod").says("--environment");
    }
    scratch.deployer("ensure-cluster -f stack.yaml --bundle b.tar").fails_with("none is chosen");
}

#[test]
fn the_environment_named_default_needs_no_flag() {
    let scratch = Scratch::new();
    write_stack(
        &scratch,
        format!("vars: {{size: 0}}\nenvironments: {{default: {{vars: {{size: 2}}}}, b: {{}}}}\n{APP}"),
    );
    assert_eq!(show(&scratch, "")[0]["values"]["size"], 2);
    write_stack(&scratch, format!("vars: {{size: 0}}\nenvironments: {{default: {{vars: {{sise: 2}}}}}}\n{APP}"));
    scratch.deployer("stack show").fails_with("stack.yaml:5: unknown variable `sise`");
    write_stack(&scratch, format!("vars: {{size: 0}}\nenvironments: {{default: {{}}, b: {{contxt: b}}}}\n{APP}"));
    scratch.deployer("stack show").fails_with("unknown key `contxt` in the environment `b`");
    write_stack(&scratch, format!("vars: {{size: 0}}\n{APP}"));
    scratch.deployer("stack show -e prod").fails_with("the stack has no environment `prod`");
}

#[test]
fn another_environment_is_refused_until_it_is_meant() {
    let space = Space::new();
    write_environments(&space);
    ensure(&space, "-e prod").ok();
    assert_eq!(status(&space)["environment"], "prod");
    space.assert_no_writes(|| {
        ensure(&space, "-e prod").ok();
        for flags in ["", "--diff", "--plan-out plan.json", "--adopt --prune", "--replace-environment dev"] {
            ensure(&space, "-e staging")
                .args(flags)
                .fails_with("is the environment `prod`, and this run is for `staging`");
        }
        write_stack(&space, format!("vars: {{size: 0}}\n{APP}"));
        ensure(&space, "").fails_with("this run has none").says("--replace-environment prod");
    });

    write_environments(&space);
    ensure(&space, "-e prod --var size=10").ok();
    space.deployer("stack rollback platform").ok();
    space.deployer("stack status platform").ok().prints("environment prod");
    ensure(&space, "-e staging --replace-environment prod").ok();
    assert_eq!((&status(&space)["environment"], &values_of(&space, "app")["size"]), (&json!("staging"), &json!(1)));
    space
        .assert_no_writes(|| space.deployer("stack rollback platform").fails_with("belongs to the environment `prod`"));
}

#[test]
fn a_stack_with_no_environment_takes_the_one_that_changes_nothing() {
    let space = Space::new();
    write_chart(&space, "chart");
    write_stack(&space, format!("vars: {{size: 9}}\n{APP}"));
    ensure(&space, "").ok();
    write_environments(&space);
    space.assert_no_writes(|| {
        ensure(&space, "-e staging --diff").ok().says("installed with no environment");
        ensure(&space, "-e staging").fails_with("would change its step `app`").says("--replace-environment default");
    });
    ensure(&space, "-e prod").ok().prints("none changed");
    ensure(&space, "-e staging --replace-environment default").fails_with("is the environment `prod`");
}

#[test]
fn a_plan_is_for_one_environment() {
    let space = Space::new();
    write_environments(&space);
    ensure(&space, "-e prod --plan-out plan.json").ok();
    space.assert_no_writes(|| {
        ensure(&space, "-e staging --var size=9 --plan plan.json").fails_with("the plan is for the environment `prod`")
    });
    ensure(&space, "-e prod --plan plan.json").ok();
}

#[test]
fn each_environment_goes_to_its_own_context() {
    let (staging, prod) = (Space::new(), Space::new());
    let kubeconfig = write_kubeconfig(&[("staging", &staging), ("prod", &prod)]);
    let run = |flags: &str| ensure(&staging, flags).kubeconfig(&kubeconfig);
    let steps = step_with("app", "is: '${{ environment }}'", "");
    write_stack(
        &staging,
        format!("context: staging\nenvironments: {{staging: {{}}, prod: {{context: prod}}}}\nsteps:\n{steps}"),
    );
    staging.assert_no_writes(|| run("-e prod").env("HELM_KUBECONTEXT", "staging").ok());
    run("-e staging").ok();
    for (space, name) in [(&staging, "staging"), (&prod, "prod")] {
        assert_eq!(space.get("ConfigMap", "app")["data"]["is"], name);
        assert_eq!(status(space)["environment"], name);
    }
    prod.assert_no_writes(|| run("-e staging --context prod").fails_with("is the environment `prod`"));

    let stack = deployer::stack::Stack::from_file(staging.path("stack.yaml")).unwrap().environment("prod");
    let report = crate::support::block_on(async {
        deployer::Deployer::locate(Some(&kubeconfig), None).await.unwrap().ensure_stack(stack).await
    });
    assert!(!report.unwrap().changed());
}

#[test]
fn two_environments_share_a_cluster_but_no_release() {
    let space = Space::new();
    let home = space.namespace();
    let write = |more: &str| {
        let head = format!("namespace: {home}-${{{{ environment }}}}\nenvironments: {{a: {{}}, b: {{}}}}");
        write_stack(&space, format!("{head}\nsteps:\n{}{more}", step("app", "")));
    };
    write(&step("shared", &format!("namespace: {home}")));
    ensure(&space, "-e a").ok();
    ensure(&space, "-e b").fails_with(&format!("is a step of the stack `platform` in the namespace {home}-a"));
    write("");
    ensure(&space, "-e b --prune").ok();
    assert!(space.exists("ConfigMap", "shared") && space.in_namespace(&format!("{home}-b")).exists("ConfigMap", "app"));
}

#[test]
fn defaults_go_to_the_steps_that_take_them() {
    let scratch = Scratch::new();
    write_stack(
        &scratch,
        "defaults: {chart: app, namespace: apps, needs: base, values: {image: {tag: '1', pull: always}}, version: ^2}
steps:
- {name: base, run: [ls]}
- {name: plain}
- {name: own, chart: other, namespace: own, needs: [], values: {image: {tag: '2'}}, version: null}
",
    );
    let brief =
        |step: &Value| json!([step["chart"], step["namespace"], step["needs"], step["version"], step["values"]]);
    assert_eq!(
        Vec::from_iter(show(&scratch, "").iter().map(brief)),
        [
            json!([null, "apps", [], null, {}]),
            json!(["app", "apps", ["base"], "^2", {"image": {"tag": "1", "pull": "always"}}]),
            json!(["other", "own", [], null, {"image": {"tag": "2", "pull": "always"}}]),
        ]
    );
    write_stack(&scratch, "defaults: {timeuot: 1m}\nsteps: [{name: a, run: [ls]}]");
    scratch.deployer("stack show").fails_with("stack.yaml:4: unknown key `timeuot` in `defaults`");
}
