//! `cluster init`, with a mirror that is laid out as the real sites are.

use serde_json::Value;

use crate::sources::servers::Web;
use crate::sources::sha256;
use crate::support::Scratch;

const KUBERNETES: &str = "dl.k8s.io/release/v1.34.3/bin/linux/arm64";

fn publish(scratch: &Scratch) {
    let write = |path: &str, text: String| drop(scratch.write(format!("www/{path}"), text));
    let line = |name: &str| format!("{}  {name}\n", sha256(name.as_bytes()));
    write("dl.k8s.io/release/stable-1.34.txt", "v1.34.3".into());
    write(
        "raw.githubusercontent.com/kubernetes/kubernetes/v1.34.3/cmd/kubeadm/app/constants/constants.go",
        "const (\n\tDefaultEtcdVersion = \"3.6.5-0\"\n\tCoreDNSVersion = \"v1.12.1\"\n\tPauseVersion = \"3.10.1\"\n)\n"
            .into(),
    );
    for program in ["kubeadm", "kubelet"] {
        write(&format!("{KUBERNETES}/{program}.sha256"), sha256(program.as_bytes()));
    }
    let runc =
        format!("-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA512\n\n{}{}", line("runc.amd64"), line("runc.arm64"));
    write("github.com/opencontainers/runc/releases/download/v1.3.4/runc.sha256sum", runc);
    for (project, version, name, ending) in [
        ("containerd/containerd", "2.1.5", "containerd-2.1.5-linux-arm64.tar.gz", "sha256sum"),
        ("containernetworking/plugins", "1.8.0", "cni-plugins-linux-arm64-v1.8.0.tgz", "sha256"),
        ("distribution/distribution", "3.0.0", "registry_3.0.0_linux_arm64.tar.gz", "sha256"),
    ] {
        write(&format!("github.com/{project}/releases/download/v{version}/{name}.{ending}"), line(name));
    }
}

#[test]
fn the_first_file_has_the_downloads_and_images_of_its_version() {
    let scratch = Scratch::new();
    publish(&scratch);
    let web = Web::start(&scratch, "");
    let init = |version: &str| {
        scratch.deployer(format!("cluster init --kube-version {version} --platform linux/arm64 --mirror {}", web.url))
    };
    let printed = init("1.34").ok();
    let bundle = printed.documents().remove(0)["cluster"]["bundle"].take();
    let root = bundle["root"].as_array().unwrap();
    assert_eq!((root.len(), root[0]["from"].as_str().unwrap()), (6, &*format!("{}/{KUBERNETES}/kubeadm", web.url)));
    for entry in root {
        let name = entry["from"].as_str().unwrap().rsplit('/').next().unwrap();
        assert_eq!(entry["sha256"], sha256(name.as_bytes()), "{name}");
    }
    for image in ["kube-proxy:v1.34.3", "etcd:3.6.5-0", "coredns/coredns:v1.12.1", "pause:3.10.1"] {
        assert!(bundle["images"].as_array().unwrap().contains(&Value::from(format!("registry.k8s.io/{image}"))));
    }
    // This reads and checks all of the file before it looks for the bundle, and reaches no host without one.
    scratch.write("site.yaml", &printed.stdout);
    scratch.deployer("ensure-cluster -f site.yaml --bundle absent.tar").fails_with("absent.tar");

    init("1.99.0").fails_with("there is no Kubernetes v1.99.0");
    init("newest").fails_with("is not a version such as");
    scratch.write(format!("www/{KUBERNETES}/kubelet.sha256"), "");
    assert_eq!(init("1.34.3").fails_with("has no checksum for kubelet").stdout, "");
}
