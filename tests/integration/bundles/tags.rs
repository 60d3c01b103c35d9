//! Tags that a site's registry has already.

use super::{architectures, pull, push_image, raw_manifest, skopeo};
use crate::sources::servers::{Registry, Web};
use crate::support::{Cmd, Space};

/// Packs a stack with a pod for each of `images` into `site.tar`.
fn pack(space: &Space, images: &[String], platforms: &str) {
    let step = |(number, image)| {
        format!(
            "- {{name: s{number}, yaml: {{apiVersion: v1, kind: Pod, metadata: {{name: p{number}}},
               spec: {{containers: [{{name: a, image: '{image}'}}]}}}}}}\n"
        )
    };
    let steps: String = images.iter().enumerate().map(step).collect();
    space.write("stack.yaml", format!("apiVersion: deployer/v1\nkind: Stack\nname: site\nsteps:\n{steps}"));
    space.deployer(format!("bundle create -f stack.yaml --to site.tar --plain-http --platform {platforms}")).ok();
}

fn install(space: &Space, registry: &str) -> Cmd {
    space.deployer(format!("ensure-stack --bundle site.tar --plain-http --registry {registry}"))
}

#[test]
fn a_tag_that_names_another_image_moves_only_when_asked() {
    let (space, source, site) = (Space::new(), Registry::open(), Registry::open());
    let images = ["api:1", "web:1"].map(|name| format!("{}/{name}", source.host));
    let digests = images.each_ref().map(|image| push_image(&space, image, &["amd64"], ""));
    pack(&space, &images, "linux/amd64");
    let taken = format!("{}/web:1", site.host);
    let other = push_image(&space, &taken, &["amd64"], "");
    let rules = format!("location / {{ proxy_pass http://{}; proxy_hide_header Docker-Content-Digest; }}", site.host);
    let without_digests = Web::start(&space, &rules);

    let writes = site.count("P");
    space.assert_no_writes(|| {
        for flags in ["", "--dry-run"] {
            install(&space, &site.host).args(flags).fails_with("--overwrite-tags").says(&format!("{taken} is {other}"));
        }
        install(&space, without_digests.url.trim_start_matches("http://")).fails_with("--overwrite-tags").says(&other);
    });
    assert_eq!(site.count("P"), writes);

    install(&space, &site.host).arg("--overwrite-tags").ok();
    assert_eq!(raw_manifest(&space, &taken), raw_manifest(&space, &format!("{}/web@{}", source.host, digests[1])));
}

#[test]
fn an_image_with_a_digest_leaves_its_tag_to_the_image_that_has_it() {
    let (space, source, site) = (Space::new(), Registry::open(), Registry::open());
    let digest = push_image(&space, &format!("{}/web:1", source.host), &["amd64"], "");
    pack(&space, &[format!("{}/web:1@{digest}", source.host)], "linux/amd64");
    let taken = format!("{}/web:1", site.host);
    push_image(&space, &taken, &["amd64"], "");
    let before = raw_manifest(&space, &taken);

    install(&space, &site.host).ok();
    assert_eq!(raw_manifest(&space, &taken), before);
    pull(&space, &format!("{}/web@{digest}", site.host));
}

#[test]
fn the_same_image_for_other_platforms_is_no_conflict_and_loses_none() {
    let (space, source, site) = (Space::new(), Registry::open(), Registry::open());
    let [image, at_site] = [&source, &site].map(|registry| format!("{}/web:1", registry.host));
    push_image(&space, &image, &["amd64", "arm64", "s390x"], "");
    for platforms in ["linux/amd64", "linux/amd64,linux/arm64"] {
        pack(&space, std::slice::from_ref(&image), platforms);
        install(&space, &site.host).ok();
    }
    assert_eq!(architectures(&space, &at_site), ["amd64", "arm64"]);

    let flags = "--all --preserve-digests --src-tls-verify=false --dest-tls-verify=false";
    skopeo(&space, &format!("copy {flags} docker://{image} docker://{at_site}")).ok();
    install(&space, &site.host).ok().prints("present");
    assert_eq!(architectures(&space, &at_site), ["amd64", "arm64", "s390x"]);
}
