use serde_json::json;

use super::super::fixtures::{blank, ip, spec};
use super::*;

#[test]
fn all_that_is_wrong_with_a_host_is_said_at_once() {
    let mut spec = spec("c w");
    let facts = Facts {
        has_systemd: false,
        swap: vec!["/swapfile".into()],
        addresses: [ip(9)].into(),
        listening: [22, 2379, 10250].into(),
        missing_modules: vec!["overlay".into()],
        ..Facts::default()
    };
    let said = own_problems(&spec, &spec.hosts[0], &facts).join("\n");
    for part in ["systemd", "/swapfile", "internalAddress", "port 2379", "port 10250", "lacks overlay"] {
        assert!(said.contains(part), "{part} is not in {said}");
    }
    spec.kubelet = Some(json!({"failSwapOn": false}));
    let said = own_problems(&spec, &spec.hosts[1], &facts).join("\n");
    assert!(!said.contains("swap") && !said.contains("2379"), "{said}");
}

#[test]
fn a_member_may_use_its_ports() {
    let spec = spec("c");
    let facts = Facts { listening: [6443].into(), state: vec!["admin.conf".into()], ..blank(&spec.hosts[0]) };
    assert_eq!(own_problems(&spec, &spec.hosts[0], &facts), [""; 0]);
}

#[test]
fn a_name_or_an_address_is_used_once() {
    let mut spec = spec("c w w");
    (spec.hosts[1].identity.name, spec.hosts[2].internal_address) = ("n1".into(), Some(ip(1)));
    let facts = Facts::default();
    let said: Vec<_> = duplicates(&spec, &[(&spec.hosts[0], &facts), (&spec.hosts[2], &facts)])
        .iter()
        .map(ToString::to_string)
        .collect();
    assert_eq!(said, ["n1: 192.0.2.1 and 192.0.2.2 have the same host name", "n3: n1 has the same address, 192.0.2.1"]);
}

#[test]
fn the_clock_that_is_off_is_blamed_and_a_slow_answer_is_not() {
    let spec = spec("c w w");
    let blamed = |offsets: &[(i64, i64)]| {
        let facts: Vec<_> =
            offsets.iter().map(|(from, to)| Facts { clock: Some(*from..=*to), ..Facts::default() }).collect();
        let problems = clocks(&spec.hosts.iter().zip(&facts).collect::<Vec<_>>());
        problems.into_iter().map(|problem| problem.host.unwrap_or("this".into())).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(blamed(&[(0, 1), (-40, 2), (3, 4)]), "");
    assert_eq!(blamed(&[(-60, -59), (0, 1), (0, 1)]), "n1");
    assert_eq!(blamed(&[(0, 1), (60, 61)]), "n2");
    assert_eq!(blamed(&[(900, 901), (900, 901)]), "this");
}
