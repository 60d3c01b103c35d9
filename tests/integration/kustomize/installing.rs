//! A kustomization as the source of a release, a plan, a step and a bundle.

use deployer::stack::Stack;
use deployer::{Context, TemplateOptions, Yaml};

use super::*;
use crate::support::{Space, block_on};

fn write_app(scratch: &Scratch, password: &str) {
    scratch.write("site/base/kustomization.yaml", "resources: [a.yaml]");
    scratch.write("site/base/a.yaml", config_map("a"));
    let secret = format!("secretGenerator: [{{name: login, literals: [password={password}]}}]");
    scratch.write("site/app/kustomization.yaml", format!("resources: [../base]\nnamePrefix: my-\n{secret}"));
}

fn logins(space: &Space) -> Vec<String> {
    space.names("Secret").into_iter().filter(|name| name.starts_with("my-login-")).collect()
}

#[test]
fn a_release_takes_layers_follows_a_plan_and_prunes_what_was_generated_before() {
    let space = Space::new();
    let ensure = |flags: &str| space.deployer("ensure-yaml -k site/app --name app --label team=shop").args(flags);
    write_app(&space, "first-s3cret");
    ensure("").ok();
    assert_eq!(space.get("ConfigMap", "my-a")["metadata"]["labels"]["team"], "shop");
    space.assert_no_writes(|| ensure("").ok());
    let before = logins(&space);

    write_app(&space, "second-s3cret");
    space.assert_no_writes(|| ensure("--diff --plan-out plan.json").ok().prints("my-login-").lacks("s3cret"));
    ensure("--plan plan.json").ok();
    assert_eq!(logins(&space).len(), 1);
    assert_ne!(logins(&space), before);
}

#[test]
fn what_kubectl_applied_is_left_as_it_is_and_can_be_removed() {
    let space = Space::new();
    write_app(&space, "s3cret");
    space.kubectl("apply --server-side -k site/app").ok();
    let before = logins(&space);
    space.deployer("ensure-yaml -k site/app").ok().lacks("created");
    assert_eq!(logins(&space), before);
    space.deployer("remove -k site/app").ok();
    assert!(!space.exists("ConfigMap", "my-a") && logins(&space).is_empty());
}

#[test]
fn images_and_the_library_see_the_built_objects() {
    let scratch = Scratch::new();
    scratch.write("kustomization.yaml", "resources: [pod.yaml]\nimages: [{name: web, newName: registry.example/web}]");
    scratch
        .write("pod.yaml", "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{image: 'web:1'}]}}");
    assert_eq!(scratch.deployer("images yaml -k .").ok().stdout, "registry.example/web:1\n");
    let objects = block_on(Yaml::from_kustomization(scratch.dir()).objects(TemplateOptions::new())).unwrap();
    assert_eq!(objects[0]["spec"]["containers"][0]["image"], "registry.example/web:1");
}

const STACK: &str = "apiVersion: deployer/v1\nkind: Stack\nname: site\nvars: {overlay: app}
steps: [{name: app, kustomize: '${{ vars.overlay }}', labels: {team: shop}}]";

#[test]
fn a_step_installs_it_from_its_folder_or_from_a_bundle() {
    let (origin, space) = (Scratch::new(), Space::new());
    write_app(&origin, "s3cret");
    origin.write("site/stack.yaml", STACK);
    origin.deployer("bundle create -f site/stack.yaml --to").arg(space.path("site.tar")).ok();
    space.deployer("ensure-stack --bundle site.tar").ok();
    assert_eq!(space.get("ConfigMap", "my-a")["metadata"]["labels"]["team"], "shop");
    let from_folder = |flags: &str| space.deployer("ensure-stack -f").arg(origin.path("site/stack.yaml")).args(flags);
    from_folder("--check").ok();
    from_folder("--var overlay=base").ok();
    assert!(space.exists("ConfigMap", "a") && !space.exists("ConfigMap", "my-a"));
}

#[test]
fn the_context_of_a_stack_holds_for_its_kustomizations() {
    let scratch = Scratch::new();
    write_app(&scratch, "s3cret");
    let path = scratch.write("site/stack.yaml", STACK);
    let refusal =
        |context| block_on(Stack::from_file(&path).unwrap().with_context(context).images()).unwrap_err().to_string();
    assert!(refusal(Context::new()).contains("may not use local files"));
    scratch.write("site/app/kustomization.yaml", "resources: ['http://127.0.0.1:1/shop/config.git']");
    assert!(refusal(Context::new().allow_files()).contains("may not run commands"));
}
