//! What a stack's file may use of the machine.

use deployer::stack::Stack;
use deployer::{Context, Deployer, FetchOptions};

use super::*;
use crate::sources::servers::{PASSWORD, USER, Web};
use crate::support::block_on;

fn stack(scratch: &Scratch, step: &str, context: Context) -> Stack {
    scratch.write("stack.yaml", format!("{HEAD}steps: [{{name: a, {step}}}]"));
    Stack::from_file(scratch.path("stack.yaml")).unwrap().with_context(context)
}

#[test]
fn no_key_names_a_local_file_unless_that_is_allowed() {
    let scratch = Scratch::new();
    write_chart(&scratch, "chart");
    let render = |step: &str, context| block_on(stack(&scratch, step, context).render());
    for step in [
        "chart: chart",
        "yaml: local.yaml",
        "component: ./local",
        "component: service, settingsFiles: local.yaml",
        "component: service, patches: local.yaml",
        "chart: 'http://127.0.0.1:1/a.tgz', saveTo: local.tgz",
        "chart: 'http://127.0.0.1:1/a.tgz', caFile: local.pem",
    ] {
        let error = render(step, Context::new().allow_commands()).err().unwrap();
        assert!(error.message().contains("may not use local files"), "{step}: {error}");
    }
    assert!(render("chart: chart", Context::new().allow_files()).is_ok());
    assert!(render("component: service, settings: {image: web}", Context::new()).is_ok());
}

#[test]
fn a_command_runs_only_if_that_is_allowed() {
    let space = Space::new();
    let ensure = |context| {
        let stack = stack(&space, "run: [touch, ran]", context);
        block_on(async { Deployer::new(space.config()).unwrap().ensure_stack(stack).await })
    };
    assert!(ensure(Context::new().allow_files()).unwrap_err().to_string().contains("runs a command"));
    assert!(!space.path("ran").exists());
    ensure(Context::new().allow_commands()).unwrap();
    assert!(space.path("ran").exists());
}

#[test]
fn a_stored_login_is_used_only_if_that_is_allowed() {
    let scratch = Scratch::new();
    write_chart(&scratch, "chart");
    scratch.helm("package chart -d www").ok();
    scratch.helm("repo index www").ok();
    let web = Web::start(&scratch, Web::PRIVATE);
    let known = json!({"repositories": [{"name": "own", "url": web.url, "username": USER, "password": PASSWORD}]});
    scratch.write("repositories.yaml", known.to_string());
    let options = FetchOptions::new().repository_config(scratch.path("repositories.yaml")).cache_dir(scratch.home());
    let render = |context| {
        let stack = stack(&scratch, &format!("chart: mirror, repo: '{}'", web.url), context);
        block_on(stack.fetch_options(options.clone()).render())
    };
    assert!(render(Context::new()).err().unwrap().to_string().contains("401"));
    render(Context::new().allow_stored_credentials()).unwrap();
}
