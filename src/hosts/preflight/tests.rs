use serde_json::json;

use super::super::fixtures::{blank, spec};
use super::*;

/// The problems of the first host of `spec`, which has every program but the `absent` ones.
fn said(spec: &Spec, minor: u64, system: &System, absent: &[&str]) -> String {
    let host = &spec.hosts[0];
    let programs = program_names().filter(|name| !absent.contains(name)).map(|name| (name.into(), name.into()));
    let facts = Facts { system: system.clone(), programs: programs.collect(), ..blank(host) };
    Preflight { spec, host, facts: &facts, minor, has_early_hook: false, is_bundled: &|_| false }.problems().join("\n")
}

/// The minor versions from 31 to 36 for which a worker has a problem.
fn refused_by(system: &System, absent: &[&str]) -> Vec<u64> {
    (31..=36).filter(|&minor| !said(&spec("w"), minor, system, absent).is_empty()).collect()
}

#[test]
fn each_version_needs_its_own_programs_and_kernel() {
    let plain = System::default();
    assert_eq!(refused_by(&plain, &[]), [0; 0]);
    assert_eq!(refused_by(&plain, &["conntrack"]), [31]);
    assert_eq!(refused_by(&plain, &["nsenter"]), [31, 32]);
    assert_eq!(refused_by(&plain, &["losetup"]), [33, 34, 35, 36]);
    assert_eq!(refused_by(&System { kernel: Some("4.18.0-553.el8".into()), ..plain.clone() }, &[]), [32, 33]);
    assert_eq!(refused_by(&System { has_cgroup_v1: true, ..plain.clone() }, &[]), [35, 36]);
    assert_eq!(refused_by(&System { kubelet_version: Some("v1.32.1".into()), ..plain }, &[]), [31, 36]);
}

#[test]
fn cgroup_v1_needs_the_consent_of_both_kubeadm_and_the_kubelet() {
    let (mut spec, system) = (spec("w"), System { has_cgroup_v1: true, ..System::default() });
    let ignoring = json!({"nodeRegistration": {"ignorePreflightErrors": ["systemverification"]}});
    spec.kubeadm.insert("InitConfiguration".into(), ignoring.clone());
    assert!(said(&spec, 35, &system, &[]).contains("SystemVerification"));
    spec.kubeadm.insert("JoinConfiguration".into(), ignoring);
    assert!(said(&spec, 35, &system, &[]).starts_with("the kubelet does not start"));
    spec.kubelet = Some(json!({"failCgroupV1": false}));
    assert_eq!(said(&spec, 35, &system, &[]), "");
}

#[test]
fn a_host_is_judged_by_its_role() {
    let mut options: Vec<String> = kernel_option_pattern().split('|').map(String::from).collect();
    options.retain(|name| !["MEMCG", "IP_NF_TARGET_REDIRECT"].contains(&name.as_str()));
    let system = System {
        cpus: Some(1),
        memory_mib: Some(1024),
        kernel_options: Some(options),
        controllers: Some(["cpu", "cpuset", "pids"].map(String::from).into()),
        leftovers: vec!["/var/lib/etcd/lost+found".into(), "/etc/kubernetes/pki/ca.crt".into()],
        ..System::default()
    };
    let parts = [
        "NumCPU",
        "1700 MiB",
        "DirAvailable--var-lib-etcd",
        "ca.crt exists",
        "without MEMCG (",
        "controllers memory (",
    ];
    let found = |role| parts.map(|part| said(&spec(role), 34, &system, &[]).contains(part));
    assert_eq!(found("c"), [true, true, true, false, true, true]);
    assert_eq!(found("w"), [false, false, false, true, true, true]);
    assert_eq!(found("e"), [false; 6]);
}
