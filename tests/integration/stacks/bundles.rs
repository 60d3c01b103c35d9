//! A stack's images, and stacks in bundles.

use super::*;
use crate::bundles::{architectures, pull, push_image};
use crate::sources::servers::{LOGIN, PASSWORD, Registry, Web, docker_login};
use crate::support::{deployer, repo};

fn pod(name: &str, image: &str) -> String {
    format!(
        "{{apiVersion: v1, kind: Pod, metadata: {{name: {name}}}, spec: {{containers: [{{name: a, image: '{image}'}}]}}}}"
    )
}

fn image_of(space: &Space, pod: &str) -> Value {
    space.get("Pod", pod)["spec"]["containers"][0]["image"].clone()
}

#[test]
fn images_lists_what_each_kind_of_input_runs_after_patches() {
    let scratch = Scratch::new();
    let images = |args: &str| scratch.deployer("images").args(args).ok().lacks("warning").stdout;
    scratch.write("mirror.yaml", "images: [{registry: mirror.example}]");
    scratch.write(
        "pods.yaml",
        [pod("a", "nginx:1"), pod("b", "docker.io/library/nginx:1"), pod("c", "quay.io/c")].join("\n---\n"),
    );
    assert_eq!(images("yaml -f pods.yaml"), "docker.io/library/nginx:1\nquay.io/c\n");
    assert_eq!(images("component service --set image=team/web:1 --patch mirror.yaml"), "mirror.example/team/web:1\n");

    write_chart(&scratch, "chart");
    let hook = pod("hook, annotations: {helm.sh/hook: pre-install}", "quay.io/kubectl:{{ .Capabilities.KubeVersion }}");
    scratch.write("chart/templates/hook.yaml", hook);
    assert_eq!(images("chart chart --kube-version 1.31.2"), "quay.io/kubectl:v1.31.2\n");

    let example = deployer("images stack -f examples/stack/stack.yaml -o json --var agent=false").ok().lacks("warning");
    assert_eq!(
        example.json(),
        json!([
            "docker.io/nginxinc/nginx-unprivileged:1.28-alpine",
            "docker.io/valkey/valkey:8-alpine",
            "registry.example/shop/orders:1.0"
        ])
    );

    let later = "- {name: later, component: service, settings: {image: '${{ steps.a.outputs.uid }}'}}
- {name: known, component: service, settings: {image: web, args: ['${{ steps.a.outputs.uid }}']}}";
    write_stack(
        &scratch,
        format!(
            "images: quay.io/operand:2\nsteps:\n{}{later}",
            step("a", "outputs: {uid: 'ConfigMap/a:.metadata.uid'}")
        ),
    );
    let outcome = scratch.deployer("images stack -f stack.yaml").ok().says("the images of `later` are left out");
    assert_eq!(outcome.stdout, "docker.io/library/web\nquay.io/operand:2\n");
}

/// Writes a stack with something from each kind of source, and fills the sources.
fn publish(origin: &Scratch, registry: &str, web: &str) {
    for name in ["web", "operand", "job", "agent"] {
        push_image(origin, &format!("{registry}/team/{name}:1"), &["amd64", "arm64"], "");
    }
    write_chart(origin, "chart");
    origin.write("chart/templates/pod.yaml", pod("{{ .Release.Name }}", "{{ .Values.image }}"));
    origin.helm("package chart -d www").ok();
    origin.helm("repo index www").ok();
    origin.helm(format!("push www/mirror-1.2.3.tgz oci://{registry}/charts --plain-http")).ok();
    origin.write("www/job.yaml", pod("job", &format!("{registry}/team/job:1")));

    let dependency = format!("dependencies: [{{name: mirror, version: ^1, repository: '{web}'}}]");
    origin.write("site/parent/Chart.yaml", format!("apiVersion: v2\nname: parent\nversion: 1.0.0\n{dependency}"));
    origin
        .write("site/values.yaml", format!("image: {registry}/team/web:1\nmirror: {{image: '{registry}/team/web:1'}}"));
    origin.write("site/parent/values.yaml", "image: ''");
    origin.write("site/layers.yaml", "labels: {team: platform}");
    origin.write("site/manifests/a.yaml", config_map("settings", "pin: '007'"));
    origin.write("site/own/component.yaml", "{apiVersion: deployer/v1, kind: Component, name: own, version: 1.0.0}");
    origin.write("site/own/templates/pod.yaml", pod("own", &format!("{registry}/team/agent:1")));
    origin.write("site/data/name", "seeded");
    origin.write_script("site/bin/seed", r#"kubectl create configmap "$(cat data/name)""#);
    let stack = format!(
        "{HEAD}vars: {{size: small, extra: false}}
patches: layers.yaml
images: ['{registry}/team/operand:1']
steps:
- {{name: plain, yaml: [manifests, '{web}/job.yaml'], outputs: {{pin: 'ConfigMap/settings:.data.pin'}}}}
- {{name: pushed, chart: 'oci://{registry}/charts/mirror', version: ^1, valuesFiles: values.yaml}}
- {{name: indexed, chart: mirror, repo: '{web}', valuesFiles: values.yaml, images: [],
    values: {{pin: '${{{{ steps.plain.outputs.pin }}}}', size: '${{{{ vars.size }}}}'}}}}
- {{name: parent, chart: parent, valuesFiles: values.yaml}}
- {{name: own, component: own}}
- {{name: seed, run: [bin/seed], unless: [kubectl, get, configmap, seeded], files: data}}
- {{name: extra, when: '${{{{ vars.extra }}}}', yaml: manifests/a.yaml}}
"
    );
    origin.write("site/stack.yaml", stack);
}

#[test]
fn a_stack_installs_from_a_bundle_when_every_source_is_gone() {
    let (origin, site) = (Scratch::new(), Space::new());
    let (registry, web) = (Registry::open(), Web::start(&origin, ""));
    publish(&origin, &registry.host, &web.url);
    let create = |flags: &str| origin.deployer("bundle create --plain-http --platform linux/arm64 -o json").args(flags);
    let made = create("-f site/stack.yaml --to").arg(site.path("platform.tar")).ok().lacks("warning").json();
    origin.command("cp", "-R site elsewhere").ok();
    let again = create("-f stack.yaml --to again.tar --cache-dir cold").current_dir(origin.path("elsewhere")).ok();
    assert_eq!(again.json()["digest"], made["digest"]);
    drop((registry, web, origin));

    let digest = made["digest"].as_str().unwrap();
    site.deployer("bundle inspect platform.tar")
        .ok()
        .prints(digest)
        .prints("/parent-1.0.0.tgz")
        .prints("/team/operand:1");
    let mirror = Registry::open();
    let ensure = |flags: &str| {
        site.deployer(format!(
            "ensure-stack --bundle platform.tar --registry {}/site --plain-http {flags}",
            mirror.host
        ))
    };
    site.assert_no_writes(|| {
        ensure("").fails_with("--allow-run");
        ensure("--allow-run --var extra=true").fails_with("stack.yaml:15: the bundle does not hold manifests/a.yaml");
        ensure(&format!("--allow-run --bundle-digest sha256:{}", "0".repeat(64)))
            .fails_with("does not have the expected digest");
        ensure("--check").run().exits_with(3);
    });
    assert_eq!(mirror.count("PUT /v2/"), 0);

    ensure(&format!("--allow-run --var size=large --bundle-digest {digest}")).ok().prints("pushed").lacks("warning");
    for (pod, image) in [("pushed", "web"), ("indexed", "web"), ("parent", "web"), ("job", "job"), ("own", "agent")] {
        assert_eq!(image_of(&site, pod), format!("{}/site/team/{image}:1", mirror.host));
    }
    assert_eq!(site.get("Pod", "own")["metadata"]["labels"]["team"], "platform");
    let values = values_of(&site, "indexed");
    assert_eq!((&values["pin"], &values["size"]), (&json!("007"), &json!("large")));
    assert!(site.exists("ConfigMap", "seeded"));
    let operand = format!("{}/site/team/operand:1", mirror.host);
    pull(&site, &operand);
    assert_eq!(architectures(&site, &operand), ["arm64"]);
    site.assert_no_writes(|| ensure("--allow-run --var size=large").ok().prints("present").prints("none changed"));
}

#[test]
fn a_bundle_in_a_private_registry_is_pulled_once_and_then_needs_none() {
    let space = Space::new();
    let (registry, mirror) = (Registry::private(&space), Registry::private(&space));
    let origin = Scratch::new();
    let image = format!("{}/team/web:1", registry.host);
    docker_login(&origin, &[&registry.host]);
    push_image(&origin, &image, &["amd64"], "");
    write_stack(
        &origin,
        format!("vars: {{image: '{image}'}}\nsteps: [{{name: web, yaml: {}}}]", pod("web", "${{ vars.image }}")),
    );
    let bundle = format!("oci://{}/bundles/platform:1", registry.host);
    origin.deployer(format!("bundle create -f stack.yaml --to {bundle} --ca-file")).arg(space.path("ca.pem")).ok();

    docker_login(&space, &[&mirror.host]);
    let ensure =
        || space.deployer(format!("ensure-stack --bundle {bundle} --ca-file ca.pem --registry {}", mirror.host));
    ensure().args(LOGIN).stdin(PASSWORD).ok().lacks(PASSWORD);
    assert_eq!(image_of(&space, "web"), format!("{}/team/web:1", mirror.host));
    drop(registry);
    space.assert_no_writes(|| {
        ensure().arg("--offline").ok().prints("none changed");
        ensure().args("--offline --dry-run --var image=other:2").ok().says("the bundle has no image for");
    });
}

#[test]
fn a_local_stack_takes_from_a_bundle_its_charts_and_what_it_lacks() {
    let (origin, site) = (Scratch::new(), Space::new());
    for scratch in [&origin, &*site] {
        write_stack(scratch, "steps: [{name: app, chart: chart, valuesFiles: [packed.yaml, own.yaml]}]");
    }
    write_chart(&origin, "chart");
    origin.write("packed.yaml", "a: packed");
    origin.write("own.yaml", "b: packed");
    site.write("own.yaml", "b: own");
    origin.deployer("bundle create -f stack.yaml --to").arg(site.path("platform.tar")).ok();
    ensure(&site, "--bundle platform.tar").ok();
    assert_eq!(values_of(&site, "app"), json!({"a": "packed", "b": "own"}));
}

#[test]
fn a_command_cannot_take_files_from_outside_the_stacks_folder() {
    let scratch = Scratch::new();
    write_stack(&scratch, "steps: [{name: a, run: [ls], files: ../home}]");
    let create = scratch.deployer("bundle create -f stack.yaml --to out.tar");
    create.fails_with("stack.yaml:4: a command's file must lie in the stack's folder");
    assert!(!scratch.path("out.tar").exists());
}

#[test]
fn a_bundle_in_the_first_format_installs() {
    let space = Space::new();
    space.deployer("ensure-stack --allow-run --bundle").arg(repo("testdata/formats/stack-bundle-1.tar")).ok();
    assert_eq!(values_of(&space, "chart"), json!({"from": "a file"}));
    assert!(["plain", "component", "command"].iter().all(|name| space.exists("ConfigMap", name)));
}
