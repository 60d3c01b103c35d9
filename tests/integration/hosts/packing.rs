//! `cluster.bundle`: root file trees and image archives in a bundle.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;

use deployer::bundle::Bundle;

use crate::bundles::{architectures, pull, push_image, skopeo};
use crate::sources::servers::{Registry, Web};
use crate::sources::sha256;
use crate::support::{Outcome, Scratch, block_on};

const IMAGES: [&str; 5] =
    ["kube-apiserver:v1.34.3", "kube-controller-manager:v1.34.3", "kube-scheduler:v1.34.3", "etcd:3", "pause:3"];

/// Has skopeo write `ARCHITECTURE.tar` as `docker save` does, with one image under the control plane's names.
fn save_images(scratch: &Scratch, architecture: &str) {
    let registry = Registry::open();
    let image = format!("{}/any:1", registry.host);
    push_image(scratch, &image, &[architecture], "");
    let names = IMAGES.map(|name| format!("--additional-tag registry.example/{name}")).join(" ");
    skopeo(scratch, &format!("copy --src-tls-verify=false {names} docker://{image} docker-archive:{architecture}.tar"))
        .ok();
}

fn create(scratch: &Scratch, root: &str, archives: &str) -> Outcome {
    let bundle = format!("{{root: [{root}], imageArchives: [{archives}]}}");
    scratch.write(
        "site.yaml",
        format!("apiVersion: deployer/v1\nkind: Stack\nname: site\ncluster:\n  bundle: {bundle}\n"),
    );
    scratch.deployer("bundle create -f site.yaml --to site.tar").run()
}

/// A program, and a link to `target`.
fn release_archive(target: &str) -> Vec<u8> {
    let (mut archive, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
    header.set_size(7);
    header.set_mode(0o755);
    archive.append_data(&mut header, "./bin/runtime", &b"runtime"[..]).unwrap();
    header.set_size(0);
    header.set_entry_type(tar::EntryType::Symlink);
    archive.append_link(&mut header, "sbin/alias", target).unwrap();
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(&archive.into_inner().unwrap()).unwrap();
    packed.finish().unwrap()
}

#[test]
fn each_platform_gets_its_tree_and_its_images() {
    let scratch = Scratch::new();
    save_images(&scratch, "amd64");
    save_images(&scratch, "arm64");
    let release = release_archive("../bin/runtime");
    scratch.write("www/runtime.tgz", &release);
    scratch.write("www/kubeadm", "for arm");
    scratch.write("tree/etc/motd", "for all");
    let web = Web::start(&scratch, "");
    let (url, of_release, of_kubeadm) = (&web.url, sha256(&release), sha256(b"for arm"));
    let root = format!(
        "{{from: tree}},
        {{from: '{url}/runtime.tgz', sha256: {of_release}, unpack: true, to: /usr/local, platform: linux/amd64}},
        {{from: '{url}/kubeadm', sha256: {of_kubeadm}, to: /usr/bin/kubeadm, executable: true, platform: linux/arm64}}"
    );
    let digest = |outcome: Outcome| outcome.ok().stdout.lines().last().unwrap().to_owned();
    let first = digest(create(&scratch, &root, "{from: amd64.tar}, {from: arm64.tar}"));
    assert_eq!(digest(create(&scratch, &root, "{from: amd64.tar}, {from: arm64.tar}")), first);

    let (site, options) = (Registry::open(), deployer::FetchOptions::new().plain_http().cache_dir(scratch.home()));
    let location = deployer::bundle::BundleLocation::from(scratch.path("site.tar")).options(options);
    let bundle = block_on(Bundle::open(location)).unwrap();
    for platform in ["amd64", "arm64"] {
        block_on(bundle.extract(scratch.path(platform), Some(&format!("linux/{platform}").parse().unwrap()))).unwrap();
    }
    let file = |platform: &str, path: &str| {
        let path = scratch.path(format!("{platform}/cluster/root{path}"));
        path.metadata().ok().map(|found| (scratch.read(&path), found.permissions().mode() & 0o100 != 0))
    };
    assert_eq!(file("amd64", "/usr/local/sbin/alias"), Some(("runtime".into(), true)));
    assert_eq!(
        [file("amd64", "/usr/bin/kubeadm"), file("arm64", "/usr/bin/kubeadm")],
        [None, Some(("for arm".into(), true))]
    );
    assert_eq!(file("arm64", "/etc/motd"), Some(("for all".into(), false)));

    block_on(bundle.push_images(&site.host)).unwrap();
    let (image, mut found) = (format!("{}/etcd:3", site.host), Vec::new());
    found.extend(architectures(&scratch, &image).iter().map(ToString::to_string));
    found.sort();
    assert_eq!(found, [r#""amd64""#, r#""arm64""#]);
    pull(&scratch, &image);
}

#[test]
fn what_cannot_be_packed_is_named() {
    let scratch = Scratch::new();
    save_images(&scratch, "amd64");
    scratch.write("kubeadm", "program");
    scratch.write("leaving.tgz", release_archive("../../../etc/passwd"));
    scratch.write("short.tar", &std::fs::read(scratch.path("amd64.tar")).unwrap()[..700]);
    let wrong_digest = format!("{{from: kubeadm, to: /k, sha256: {}}}", sha256(b"other"));
    for (root, message) in [
        ("{from: 'http://127.0.0.1:1/kubeadm', to: /k}", "a URL needs a `sha256`"),
        (&wrong_digest, "its digest is"),
        ("{from: kubeadm}", "needs `to`"),
        ("{from: kubeadm, to: /usr/../k}", "not a plain absolute path"),
        ("{from: absent, to: /k}", "No such file"),
        ("{from: kubeadm, unpack: true}", "cannot be unpacked"),
        ("{from: leaving.tgz, unpack: true}", "/sbin/alias is a link"),
    ] {
        create(&scratch, root, "{from: amd64.tar}").fails_with(message).says("site.yaml:5");
    }
    create(&scratch, "", "").fails_with("no image of kube-apiserver");
    create(&scratch, "", "{from: leaving.tgz}").fails_with("must not be compressed");
    create(&scratch, "", "{from: short.tar}").fails_with("truncated");
    assert!(!scratch.path("site.tar").exists());
}
