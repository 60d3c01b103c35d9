//! What kubeadm's preflight checks would refuse, found before any host is changed.
//!
//! These are the checks that are errors in some version from 1.31 on, and that preparing a host does not satisfy.
//! [`checks`](super::checks) has those for ports, names and the state of another cluster.

use serde_json::Value;

use super::facts::Facts;
use super::nodes::items;
use super::spec::{Host, Role, Spec};
use crate::version::Version;

const CONTROL_PLANE_CPUS: u64 = 2;
const CONTROL_PLANE_MIB: u64 = 1700;
const SYSTEM: &str = "SystemVerification";

/// The programs that kubeadm looks for, each with the minor versions that do. We need `ip` and `iptables` in any case.
const PROGRAMS: [(&str, std::ops::Range<u64>); 5] =
    [("conntrack", 0..32), ("nsenter", 0..33), ("mount", 0..u64::MAX), ("losetup", 33..u64::MAX), ("cp", 33..u64::MAX)];

/// Options of the kernel's configuration. Of those that are joined by a `|`, one is enough.
const KERNEL_OPTIONS: [&str; 16] = [
    "NAMESPACES",
    "NET_NS",
    "PID_NS",
    "IPC_NS",
    "UTS_NS",
    "CGROUPS",
    "CGROUP_PIDS",
    "CGROUP_SCHED",
    "CPUSETS",
    "MEMCG",
    "FAIR_GROUP_SCHED",
    "INET",
    "EXT4_FS",
    "PROC_FS",
    "NETFILTER_XT_TARGET_REDIRECT|IP_NF_TARGET_REDIRECT",
    "NETFILTER_XT_MATCH_COMMENT",
];
const CONTROLLERS: [&str; 4] = ["cpu", "cpuset", "memory", "pids"];
const MORE_CONTROLLERS_OF_V1: [&str; 3] = ["cpuacct", "devices", "freezer"];

/// What the survey of a host finds out for these checks alone. What could not be read is `None`, and is not judged.
#[derive(Clone, Debug, Default)]
pub(super) struct System {
    pub cpus: Option<u64>,
    pub memory_mib: Option<u64>,
    pub kernel: Option<String>,
    /// Those of [`KERNEL_OPTIONS`] that are on.
    pub kernel_options: Option<Vec<String>>,
    /// Whether the kernel's configuration is nowhere that kubeadm looks.
    pub lacks_kernel_configuration: bool,
    pub has_cgroup_v1: bool,
    pub controllers: Option<Vec<String>>,
    /// Of the kubelet that the host has itself.
    pub kubelet_version: Option<String>,
    /// Files that kubeadm wants absent, and that do not show that the host belongs to a cluster.
    pub leftovers: Vec<String>,
}

pub(super) fn program_names() -> impl Iterator<Item = &'static str> {
    PROGRAMS.into_iter().map(|(name, _)| name)
}

/// An extended regular expression for the names of the kernel's options that matter.
pub(super) fn kernel_option_pattern() -> String {
    KERNEL_OPTIONS.join("|")
}

/// A host that has yet to be initialised or joined.
pub(super) struct Preflight<'a> {
    pub spec: &'a Spec,
    pub host: &'a Host,
    pub facts: &'a Facts,
    /// The minor version of Kubernetes.
    pub minor: u64,
    /// Whether a hook runs first, which may install programs and delete files.
    pub has_early_hook: bool,
    /// Whether the bundle has a program for the host.
    pub is_bundled: &'a dyn Fn(&str) -> bool,
}

impl Preflight<'_> {
    pub fn problems(&self) -> Vec<String> {
        let mut failed = Vec::new();
        if self.host.identity.is_node() {
            failed.extend(self.size());
            failed.extend(self.system().into_iter().map(|text| (SYSTEM.to_owned(), text)));
            failed.extend(self.forwarding());
            if !self.has_early_hook {
                failed.extend(self.programs().into_iter().chain(self.leftovers()));
            }
        }
        failed.retain(|(check, _)| !self.is_ignored(check));
        let texts = failed.into_iter().map(|(check, text)| format!("{text} (kubeadm's check {check})"));
        texts.chain(self.kubelet_refusal()).collect()
    }

    fn size(&self) -> Vec<(String, String)> {
        let system = &self.facts.system;
        let needs = [
            ("NumCPU", system.cpus, CONTROL_PLANE_CPUS, "CPUs"),
            ("Mem", system.memory_mib, CONTROL_PLANE_MIB, "MiB of memory"),
        ];
        let lacking = needs.into_iter().filter_map(|(check, has, needed, unit)| {
            let has = has.filter(|has| *has < needed && self.host.has(Role::ControlPlane))?;
            Some((check.to_owned(), format!("a control plane needs {needed} {unit}, and it has {has}")))
        });
        lacking.collect()
    }

    fn system(&self) -> Vec<String> {
        let (system, mut texts) = (&self.facts.system, Vec::new());
        // From 1.34 on, an old kernel gives only a warning.
        let oldest = match self.minor {
            ..32 => (3, 10),
            32..34 => (4, 19),
            _ => (0, 0),
        };
        if let Some(kernel) = system.kernel.as_ref().filter(|it| release_of(it).is_some_and(|release| release < oldest))
        {
            texts.push(format!(
                "its kernel is {kernel}, and Kubernetes 1.{} needs {}.{}",
                self.minor, oldest.0, oldest.1
            ));
        }
        if system.lacks_kernel_configuration {
            texts.push("its kernel's configuration is neither in /proc/config.gz nor in /boot".to_owned());
        }
        let lacking = |has: &Option<Vec<String>>, wanted: &[&str]| {
            let has = has.as_ref()?;
            let is_missing = |names: &&str| !names.split('|').any(|name| has.iter().any(|it| it == name));
            Some(wanted.iter().copied().filter(is_missing).collect::<Vec<_>>().join(", ")).filter(|it| !it.is_empty())
        };
        texts.extend(
            lacking(&system.kernel_options, &KERNEL_OPTIONS).map(|it| format!("its kernel was built without {it}")),
        );
        let more: &[&str] = if system.has_cgroup_v1 { &MORE_CONTROLLERS_OF_V1 } else { &[] };
        let controllers = lacking(&system.controllers, &[&CONTROLLERS, more].concat());
        texts.extend(controllers.map(|it| format!("it lacks the cgroup controllers {it}")));
        if system.has_cgroup_v1 && self.minor >= 35 {
            texts.push("it has cgroup v1, which kubeadm refuses from 1.35 on; boot it with cgroup v2".to_owned());
        }
        texts
    }

    /// The kubelet has a check of its own, which also stops it on a host of etcd.
    fn kubelet_refusal(&self) -> Option<String> {
        let setting = self.spec.kubelet.as_ref().and_then(|kubelet| kubelet["failCgroupV1"].as_bool());
        (self.facts.system.has_cgroup_v1 && setting.unwrap_or(self.minor >= 35)).then(|| {
            "the kubelet does not start with cgroup v1; boot it with cgroup v2, or set `kubelet.failCgroupV1: false`".into()
        })
    }

    fn forwarding(&self) -> Option<(String, String)> {
        let is_off =
            |(name, value): (&String, &String)| name.replace('/', ".") == "net.ipv4.ip_forward" && value != "1";
        let is_needed = self.facts.ip(self.host).is_some_and(|ip| ip.is_ipv4()) && self.host.has(Role::ControlPlane);
        (is_needed && self.spec.sysctl.iter().any(is_off))
            .then(|| ("FileContent--proc-sys-net-ipv4-ip_forward".into(), "`sysctl` turns forwarding off".into()))
    }

    fn programs(&self) -> Vec<(String, String)> {
        let is_missing = |name: &str| !(self.is_bundled)(name) && !self.facts.programs.contains_key(name);
        let missing = PROGRAMS.into_iter().filter(|(name, minors)| minors.contains(&self.minor) && is_missing(name));
        let mut failed: Vec<_> = missing
            .map(|(name, _)| (format!("FileExisting-{name}"), format!("neither the host nor the bundle has {name}")))
            .collect();
        let own_kubelet = self.facts.system.kubelet_version.as_ref().filter(|_| !(self.is_bundled)("kubelet"));
        let is_unfit = |version: Version| version.minor > self.minor || version.minor + 3 < self.minor;
        if let Some(version) = own_kubelet.filter(|version| Version::parse(version).is_ok_and(is_unfit)) {
            let text = format!("its kubelet is {version}, which is not compatible with Kubernetes 1.{}", self.minor);
            failed.push(("KubeletVersion".into(), text));
        }
        failed
    }

    fn leftovers(&self) -> Vec<(String, String)> {
        // What an unfinished attempt has left is deleted first.
        let leftovers = self.facts.system.leftovers.iter().filter(|_| self.facts.state.is_empty());
        let is_control_plane = self.host.has(Role::ControlPlane);
        let failed = leftovers.filter_map(|path| {
            let (check, subject, applies) = match path.strip_suffix("/lost+found") {
                Some(folder) => ("DirAvailable", folder, self.spec.runs_etcd(&self.host.identity)),
                // A control plane may be given its certificate authority, and a worker gets it when it joins.
                None => ("FileAvailable", path.as_str(), path.ends_with("ca.crt") != is_control_plane),
            };
            applies.then(|| (format!("{check}-{}", subject.replace('/', "-")), format!("{path} exists; delete it")))
        });
        failed.collect()
    }

    /// Which control plane initialises is not known yet, so for those either configuration counts.
    fn is_ignored(&self, check: &str) -> bool {
        let kinds =
            ["JoinConfiguration"].into_iter().chain(self.host.has(Role::ControlPlane).then_some("InitConfiguration"));
        let lists = |list: &Value, name: &str| {
            items(list).iter().filter_map(Value::as_str).any(|it| it.eq_ignore_ascii_case(name))
        };
        kinds.filter_map(|kind| self.spec.kubeadm.get(kind)).any(|overlay| {
            let ignored = &overlay["nodeRegistration"]["ignorePreflightErrors"];
            lists(ignored, check) || lists(ignored, "all") || lists(&overlay["skipPhases"], "preflight")
        })
    }
}

/// The first two numbers of a release such as `5.14.0-503.el9`.
fn release_of(kernel: &str) -> Option<(u64, u64)> {
    let mut numbers = kernel.split(|c: char| !c.is_ascii_digit()).map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

#[cfg(test)]
mod tests;
