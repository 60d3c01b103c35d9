//! The configuration of containerd, the kubelet and the kernel.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::payload::Distribution;
use super::registry::MIRRORS;
use super::script::File;
use super::spec::{Host, Spec};
use crate::error::{Error, Result};
use crate::yaml;

pub(super) const CRI_SOCKET: &str = "unix:///run/containerd/containerd.sock";

const UNITS: &str = "/etc/systemd/system";
const KUBELET_OVERLAYS: &str = "/etc/deployer/kubelet.conf.d";
const KUBELET_FOR_ETCD: &str = "/etc/deployer/kubelet-for-etcd.yaml";

/// `base` with `overlay` merged into it: maps merge, null removes, and anything else replaces.
pub(super) fn overlaid(mut base: Value, overlay: Option<&Value>) -> Value {
    overlay.into_iter().for_each(|overlay| json_patch::merge(&mut base, overlay));
    base.sort_all_objects();
    base
}

pub(super) fn containerd(spec: &Spec, distribution: &Distribution, program: &str) -> Result<Vec<File>> {
    // containerd 1 and 2 both read this version.
    let base = json!({"version": 2, "plugins": {"io.containerd.grpc.v1.cri": {
        "sandbox_image": distribution.images["pause"].to_string(),
        "cni": {"bin_dir": "/opt/cni/bin", "conf_dir": "/etc/cni/net.d"},
        "registry": {"config_path": MIRRORS},
        "containerd": {"runtimes": {"runc": {"runtime_type": "io.containerd.runc.v2", "options": {"SystemdCgroup": true}}}},
    }}});
    let config = toml::to_string(&overlaid(base, spec.containerd.as_ref()))
        .map_err(|why| Error::input("`cluster.containerd` cannot be written as TOML").because(why))?;
    let unit = include_str!("units/containerd.service").replace("@PROGRAM@", program);
    Ok(vec![
        File::public("/etc/containerd/config.toml", config),
        File::public(format!("{UNITS}/containerd.service"), unit),
    ])
}

/// The overlay is a file of its own beside kubeadm's, so that changing it changes running nodes too.
pub(super) fn kubelet(spec: &Spec, host: &Host, program: &str) -> Vec<File> {
    let document = |settings: Option<&Value>| {
        let base = json!({"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"});
        yaml::to_string(&overlaid(base, settings))
    };
    let mut files = vec![
        File::public(format!("{UNITS}/kubelet.service"), include_str!("units/kubelet.service")),
        File::public(format!("{KUBELET_OVERLAYS}/50-overlay.conf"), document(spec.kubelet.as_ref())),
    ];
    let arguments = if host.identity.is_node() {
        "--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf \
         --config=/var/lib/kubelet/config.yaml $KUBELET_KUBEADM_ARGS"
            .to_owned()
    } else {
        // With no API server to check callers, it serves nobody.
        let alone = json!({
            "enableServer": false,
            "authentication": {"anonymous": {"enabled": false}, "webhook": {"enabled": false}},
            "authorization": {"mode": "AlwaysAllow"},
            "cgroupDriver": "systemd",
            "containerRuntimeEndpoint": CRI_SOCKET,
            "staticPodPath": "/etc/kubernetes/manifests",
        });
        files.push(File::public(KUBELET_FOR_ETCD, document(Some(&alone))));
        format!("--config={KUBELET_FOR_ETCD}")
    };
    // As a drop-in, it wins over the one that a package of kubeadm installs.
    let start = format!(
        "[Service]\nEnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env\nExecStart=\n\
         ExecStart={program} --config-dir={KUBELET_OVERLAYS} {arguments}\n"
    );
    files.push(File::public(format!("{UNITS}/kubelet.service.d/50-deployer.conf"), start));
    files
}

/// By their paths under `/proc/sys`.
pub(super) fn kernel_settings(spec: &Spec, has_ipv6: bool) -> BTreeMap<String, String> {
    let ipv4 = ["net.ipv4.ip_forward", "net.bridge.bridge-nf-call-iptables"];
    let ipv6 = ["net.ipv6.conf.all.forwarding", "net.bridge.bridge-nf-call-ip6tables"];
    let ours = ipv4.into_iter().chain(ipv6.into_iter().filter(|_| has_ipv6)).map(|name| (name, "1"));
    let all = ours.chain(spec.sysctl.iter().map(|(name, value)| (name.as_str(), value.as_str())));
    let path = |name: &str| if name.contains('/') { name.to_owned() } else { name.replace('.', "/") };
    all.map(|(name, value)| (path(name), value.split_whitespace().collect::<Vec<_>>().join(" "))).collect()
}

/// What keeps the kernel's settings over a reboot.
pub(super) fn kernel(settings: &BTreeMap<String, String>) -> Vec<File> {
    let lines: String = settings.iter().map(|(path, value)| format!("{path} = {value}\n")).collect();
    vec![
        File::public("/etc/modules-load.d/deployer.conf", "overlay\nbr_netfilter\n"),
        // It must come after 99-sysctl.conf, where hardened systems turn forwarding off.
        File::public("/etc/sysctl.d/99-zz-deployer.conf", lines),
    ]
}

/// Whether `unit` must be restarted when the file at `path` changes.
pub(super) fn is_read_by(unit: &str, path: &str) -> bool {
    let program = unit.trim_start_matches("deployer-");
    path.ends_with(&format!("bin/{program}"))
        || path.contains(&format!("/systemd/system/{unit}.service"))
        || path.starts_with(&format!("/etc/deployer/{program}"))
        || (path.starts_with(&format!("/etc/{unit}/")) && !path.starts_with(MIRRORS))
}

#[cfg(test)]
mod tests {
    use super::super::payload::tests::distribution;
    use super::super::script::FileContent;
    use super::*;

    #[test]
    fn an_overlay_changes_containerds_settings_and_keeps_the_rest() {
        let overlay =
            json!({"plugins": {"io.containerd.grpc.v1.cri": {"cni": {"bin_dir": "/usr/lib/cni"}, "registry": null}}});
        let files =
            containerd(&Spec { containerd: Some(overlay), ..Spec::default() }, &distribution(), "/bin/c").unwrap();
        let FileContent::Bytes(config) = &files[0].content else { panic!("the configuration is not in memory") };
        let cri = toml::from_slice::<Value>(config).unwrap()["plugins"]["io.containerd.grpc.v1.cri"].take();
        assert_eq!(cri["cni"], json!({"bin_dir": "/usr/lib/cni", "conf_dir": "/etc/cni/net.d"}));
        assert_eq!((&cri["sandbox_image"], &cri["registry"]), (&json!("registry.k8s.io/pause:3.10.1"), &Value::Null));
    }

    #[test]
    fn a_unit_restarts_only_for_its_own_files() {
        let readers = |path| ["containerd", "kubelet", "deployer-registry"].map(|unit| is_read_by(unit, path));
        assert_eq!(readers("/etc/containerd/config.toml"), [true, false, false]);
        assert_eq!(readers("/etc/systemd/system/containerd.service.d/proxy.conf"), [true, false, false]);
        assert_eq!(readers("/etc/deployer/kubelet.conf.d/50-overlay.conf"), [false, true, false]);
        assert_eq!(readers("/usr/local/bin/registry"), [false, false, true]);
        for path in ["/etc/containerd/certs.d/docker.io/hosts.toml", "/usr/local/bin/kubeadm", "/etc/motd"] {
            assert_eq!(readers(path), [false; 3], "{path}");
        }
    }
}
