use super::{objects, patched, try_patch};
use crate::patch::{ImageRef, images_of};

fn images_after(rules: &str) -> Vec<String> {
    images_of(&patched(&format!("images: {rules}"))[0])
}

#[test]
fn short_names_mean_docker_hub() {
    let cases = [
        ("nginx", "docker.io/library/nginx"),
        ("bitnami/redis:7", "docker.io/bitnami/redis:7"),
        ("index.docker.io/nginx", "docker.io/library/nginx"),
        ("localhost/a", "localhost/a"),
        ("host:5000/a/b:1", "host:5000/a/b:1"),
        ("[::1]:5000/a", "[::1]:5000/a"),
    ];
    for (text, full) in cases {
        assert_eq!(ImageRef::parse(text).unwrap().to_string(), full);
    }
    for text in ["", "Nginx", "a b", "a:", "a//b", "a@sha256:1", "https://example.com/a", "example.com/../a"] {
        assert!(ImageRef::parse(text).is_err(), "{text}");
    }
}

#[test]
fn images_are_listed_for_workloads_and_custom_resources() {
    let all: Vec<String> = objects().iter().map(|object| images_of(object).join(" ")).collect();
    let deployment = "busybox registry.k8s.io/web/manager:v1 nginx:1.25";
    assert_eq!(all, [deployment, "bitnami/postgresql", "busybox", "busybox", "", "", "quay.io/widget/widget:2"]);
}

#[test]
fn rules_move_and_pin() {
    assert_eq!(
        images_after("[{registry: m.example/x/}, {name: docker.io/library/nginx, tag: 1.30}]"),
        ["m.example/x/library/busybox", "m.example/x/web/manager:v1", "m.example/x/library/nginx:1.30"]
    );
    assert_eq!(
        images_after(
            "[{registry: m.example}, {name: 'docker.io/*', registry: hub.example}, {name: nginx, newName: a/b}]"
        ),
        ["hub.example/library/busybox", "m.example/web/manager:v1", "docker.io/a/b:1.25"]
    );
}

#[test]
fn a_new_tag_drops_the_digest_that_would_override_it() {
    let digest = format!("sha256:{}", "a".repeat(64));
    let pin = format!("[{{name: nginx, digest: '{digest}'}}]");
    let pinned = format!("docker.io/library/nginx:1.25@{digest}");
    assert_eq!(images_after(&pin), ["busybox", "registry.k8s.io/web/manager:v1", &pinned]);
    assert_eq!(images_after(&format!("{pin}\n---\nimages: [{{name: nginx, tag: 2}}]"))[2], "docker.io/library/nginx:2");
}

#[test]
fn a_container_narrows_the_rules() {
    let images = images_after("[{tag: v2}]\ncontainer: manager");
    assert_eq!(images, ["busybox", "registry.k8s.io/web/manager:v2", "nginx:1.25"]);
}

#[test]
fn rules_that_feed_each_other_are_refused() {
    let error = try_patch("images: [{name: nginx, newName: other}, {name: other, tag: 2}]").unwrap_err();
    assert!(error.message().contains("would then change that image again"), "{error}");
}
