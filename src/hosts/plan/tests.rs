use super::super::fixtures::{blank, ip, spec};
use super::super::records::{Mark, Roster};
use super::*;
use crate::fetch::Digest;

const VERSION: &str = "v1.34.3";

/// `.` is blank, `m` a member, `u` a member of etcd in use, `i`, `j` and `l` are unfinished in initialising, joining
/// and leaving, `w` is a member that was wiped by hand, `x` has a cluster and no mark, and `?` cannot be reached.
const STATES: &str = ".muijlwx?";

fn facts_of(spec: &Spec, host: &Host, state: char) -> Option<Facts> {
    let phase = match state {
        '?' => return None,
        '.' | 'x' => None,
        'i' => Some(Phase::Initialising),
        'j' => Some(Phase::Joining),
        'l' => Some(Phase::Leaving),
        _ => Some(Phase::Member),
    };
    let file = if spec.runs_etcd(&host.identity) { "/var/lib/etcd/member" } else { "/etc/kubernetes/kubelet.conf" };
    Some(Facts {
        mark: phase.map(|phase| Mark::new("site", &host.identity, phase)),
        state: if ".w".contains(state) { Vec::new() } else { vec![file.to_owned()] },
        is_in_use: state == 'u',
        version: Some(VERSION.to_owned()),
        ..blank(host)
    })
}

fn read(spec: &Spec, states: &str) -> Vec<Option<Facts>> {
    spec.hosts.iter().zip(states.chars()).map(|(host, state)| facts_of(spec, host, state)).collect()
}

/// The plan in words, or the problems.
fn outcome(spec: &Spec, facts: &[Option<Facts>], prunes: bool) -> String {
    let word = |host_plan: &HostPlan| format!("{}{:?}", if host_plan.resets { "Reset+" } else { "" }, host_plan.action);
    let words: Vec<_> = match decide(spec, facts, VERSION, prunes) {
        Ok(plan) => plan
            .host_plans
            .iter()
            .map(word)
            .chain(plan.departed.iter().map(|it| format!("-{}", it.identity.name)))
            .collect(),
        Err(problems) => ["Refused".to_owned()].into_iter().chain(problems.iter().map(ToString::to_string)).collect(),
    };
    words.join(" ")
}

fn behind_a_balancer(hosts: &str) -> Spec {
    Spec { endpoint: Some(Endpoint { host: "cp.example".into(), port: 6443 }), ..spec(hosts) }
}

/// The outcome once `change` has been made to a cluster in which all hosts are members.
fn after(hosts: &str, change: impl FnOnce(&mut Spec, &mut [Facts])) -> String {
    let mut spec = behind_a_balancer(hosts);
    let mut facts: Vec<_> = read(&spec, "mmmmm").into_iter().flatten().collect();
    let hosts =
        (1..).zip(&spec.hosts).map(|(number, host)| Enrolled { identity: host.identity.clone(), ip: ip(number) });
    facts[0].roster = Some(Roster { endpoint: spec.endpoint.clone().unwrap(), balancer: None, hosts: hosts.collect() });
    change(&mut spec, &mut facts);
    outcome(&spec, &facts.into_iter().map(Some).collect::<Vec<_>>(), true)
}

#[test]
fn a_run_goes_on_from_where_the_hosts_are() {
    for (hosts, states, expected) in [
        ("c c w r", "....", "Initialise Join Join Keep"),
        ("c c w", "mmm", "Keep Keep Keep"),
        ("c c w", "i..", "Reset+Initialise Join Join"),
        ("c c w", "mj.", "Keep Reset+Join Join"),
        ("c c w", "mml", "Keep Keep Reset+Join"),
        ("c c c", ".mm", "Join Keep Keep"),
        ("c c c", "wmm", "Join Keep Keep"),
        ("c c", "im", "Reset+Join Keep"),
        ("c e e", "...", "Initialise Initialise Join"),
        ("c e e", ".mj", "Initialise Keep Reset+Join"),
        ("c e e", "imm", "Reset+Initialise Keep Keep"),
        ("c e e", "m.u", "Keep Join Keep"),
    ] {
        let spec = behind_a_balancer(hosts);
        assert_eq!(outcome(&spec, &read(&spec, states), false), expected, "{hosts} in {states}");
    }
}

#[test]
fn whatever_state_the_hosts_are_in_no_cluster_is_destroyed() {
    let mut plans = 0;
    for spec in ["c c c w", "c c e e", "c w e w"].map(behind_a_balancer) {
        for number in 0..STATES.len().pow(4) {
            let state = |place: u32| STATES.as_bytes()[number / STATES.len().pow(place) % STATES.len()] as char;
            let states: String = (0..4).map(state).collect();
            let Ok(plan) = decide(&spec, &read(&spec, &states), VERSION, true) else { continue };
            plans += 1;
            assert!(!states.contains(['?', 'x']), "{states}");
            let hosts = || {
                spec.hosts
                    .iter()
                    .zip(states.chars())
                    .zip(&plan.host_plans)
                    .map(|((host, state), host_plan)| (host, state, host_plan))
            };
            for (host, state, host_plan) in hosts() {
                let role = if host.has(Role::Etcd) { Role::Etcd } else { Role::ControlPlane };
                let has_member = hosts().any(|(other, state, _)| other.has(role) && "mu".contains(state));
                assert_eq!(host_plan.resets, "ijl".contains(state), "{states}");
                assert!(!host_plan.resets || state == 'i' || has_member, "{states}");
                if host_plan.action == Action::Initialise {
                    let is_harmless = |other: &Host, state| {
                        ".wi".contains(state) || (other.has(Role::Etcd) && role != Role::Etcd && state != 'u')
                    };
                    assert!(hosts().all(|(other, state, _)| is_harmless(other, state)), "{states}");
                    assert_eq!(
                        hosts()
                            .filter(|(it, _, host_plan)| it.has(role) && host_plan.action == Action::Initialise)
                            .count(),
                        1
                    );
                }
            }
        }
    }
    assert!(plans > 1000, "{plans}");
}

#[test]
fn a_cluster_that_has_lost_its_control_planes_is_not_replaced() {
    for (hosts, states) in [("c w", ".m"), ("c c", ".j"), ("c", "l"), ("c e", ".u"), ("c e", "m."), ("c w", "im")] {
        let spec = behind_a_balancer(hosts);
        assert!(outcome(&spec, &read(&spec, states), false).contains("has left its state on"), "{hosts} in {states}");
    }
}

#[test]
fn a_member_that_disagrees_is_named() {
    let refuses =
        |text: &str, outcome: String| assert!(outcome.starts_with("Refused") && outcome.contains(text), "{outcome}");
    refuses(
        "n2: it belongs to another cluster, `lab`",
        after("c w", |_, it| it[1].mark.as_mut().unwrap().cluster = "lab".into()),
    );
    refuses("n2: it belongs to another cluster than n1", after("c w", |_, it| it[1].authority = Some(Digest::of(b""))));
    refuses("n2: it runs Kubernetes v1.32.0", after("c w", |_, it| it[1].version = Some("v1.32.0".into())));
    refuses("has the port 7443", after("c w", |_, it| it[0].api_port = Some(7443)));
    refuses(
        "cannot become 192.0.2.99:6444",
        after("c w", |spec, _| (spec.endpoint, spec.virtual_address) = (None, Some(ip(99)))),
    );
    refuses("cannot be renamed", after("c w", |spec, _| spec.hosts[1].identity.name = "other".into()));
    refuses("with the role worker", after("c w", |spec, _| spec.hosts[1].identity.roles = [Role::ControlPlane].into()));
    refuses("cannot become cp.example:1", after("c w", |spec, _| spec.endpoint.as_mut().unwrap().port = 1));
    refuses("cannot change its address", after("c e", |spec, _| spec.hosts[1].internal_address = Some(ip(9))));
    let joining_another = after("c w", |_, it| {
        (it[1].mark.as_mut().unwrap().phase, it[1].authority) = (Phase::Joining, Some(Digest::of(b"")));
    });
    refuses("n2: it belongs to another cluster than n1", joining_another);
    refuses("etcd cannot move", after("c e", |spec, _| drop(spec.hosts.pop())));
    assert_eq!(after("c w", |spec, _| spec.hosts[0].identity.roles.extend([Role::Worker])), "Keep Keep");
}

#[test]
fn the_endpoint_is_never_given_up() {
    let without_n2 = |targets: &[u8]| {
        after("c c", |spec, facts| {
            facts[0].endpoint = targets.iter().copied().map(ip).collect();
            spec.hosts.pop();
        })
    };
    assert!(without_n2(&[2]).contains("leads only to n2, which would be removed"));
    assert!(without_n2(&[]).contains("cannot tell which hosts the endpoint"));
    let in_both_families = after("c c", |spec, facts| {
        facts[0].endpoint = [ip(2), "2001:db8::2".parse().unwrap()].into();
        spec.hosts.pop();
    });
    assert!(in_both_families.contains("leads only to n2"), "{in_both_families}");
    assert_eq!([without_n2(&[1, 2]), without_n2(&[100])], ["Keep -n2"; 2]);
    let rebuilt = after("c c", |spec, facts| (facts[0].endpoint, facts[1]) = ([ip(2)].into(), blank(&spec.hosts[1])));
    assert!(rebuilt.contains("leads only to n2, which has yet to join"), "{rebuilt}");
}

#[test]
fn the_host_that_the_endpoint_leads_to_is_the_first() {
    let spec = behind_a_balancer("c c");
    let facts: Vec<_> = spec.hosts.iter().map(|host| Some(Facts { endpoint: [ip(2)].into(), ..blank(host) })).collect();
    assert_eq!(outcome(&spec, &facts, false), "Join Initialise");
}

#[test]
fn a_host_that_has_gone_to_another_cluster_is_no_longer_ours() {
    let (spec, [ours, theirs]) = (spec("w"), [b"a", b"b"].map(|text| Digest::of(text)));
    let member = Facts { authority: Some(ours), ..facts_of(&spec, &spec.hosts[0], 'm').unwrap() };
    assert!(member.is_still("site", "n1", &[ours]));
    assert!(!member.is_still("site", "n1", &[theirs]) && !member.is_still("lab", "n1", &[ours]));
    let by_hand = Facts { mark: Some(Mark::new("site", &spec.hosts[0].identity, Phase::Prepared)), ..member };
    assert!(!by_hand.is_still("site", "n1", &[ours]));
}
