//! What is refused in a stack's `cluster`, before the bundle is opened or any host is asked.

use crate::support::{Outcome, Scratch};

const HEAD: &str = "apiVersion: deployer/v1\nkind: Stack\nname: site\ncluster:\n";
const HOSTS: &str = "hosts: [{name: n1, address: 127.0.0.1, roles: [control-plane]}]";

/// With a `cluster` of these lines, from line 5 on. There is no bundle, so no run gets as far as a host.
fn ensure(scratch: &Scratch, lines: &[&str], args: &str) -> Outcome {
    scratch.write("site.yaml", format!("{HEAD}  {}\n", lines.join("\n  ")));
    scratch.deployer(format!("ensure-cluster -f site.yaml --bundle absent.tar {args}")).run()
}

#[test]
fn a_fault_is_named_with_its_line() {
    let scratch = Scratch::new();
    for (line, message) in [
        ("podsubnet: 10.0.0.0/8", "did you mean `podSubnet`?"),
        ("podSubnet: 10.0.0.0/33", "must be a subnet"),
        ("endpoint: https://cp.example:6443", "must be a host and a port"),
        ("virtualAddress: cp.example", "must be an IP address"),
        ("maxUnavailable: 0", "must be a number from 1"),
        ("ssh: {user: '-oProxyCommand=x'}", "not the name of a user"),
        ("ssh: {port: 0}", "from 1 to 65535"),
        ("ssh: {identityFile: absent}", "does not exist"),
        ("sysctl: {../x: 1}", "not a kernel setting"),
        ("kubeadm: {KubeletConfiguration: {}}", "under `cluster.kubelet`"),
        ("kubeadm: {ClusterConfiguration: {kubernetesVersion: v1.40.0}}", "cannot be overridden"),
        ("files: [{path: etc/motd, content: x}]", "not a plain absolute path"),
        ("files: [{path: /etc/motd, content: x, mode: 999}]", "in octal"),
        ("files: [{path: /etc/motd, content: x, hosts: [n2]}]", "unknown host `n2`"),
        ("files: [{path: /etc/motd, content: '{{ host.nmae }}', template: true}]", "the template of /etc/motd"),
        ("hooks: {beforeJoin: []}", "unknown key `beforeJoin`"),
        ("hooks: {beforeInit: [{name: a}]}", "either `script` or `source`"),
        ("hooks: {beforeInit: [{name: a, script: 'echo ${{ 1 }}'}]}", "pass the value in `env`"),
        ("hooks: {beforeInit: [{name: a, script: 'true', env: {'A;B': x}}]}", "cannot be an environment variable"),
    ] {
        ensure(&scratch, &[HOSTS, line], "").fails_with(message).says("site.yaml:6");
    }
}

#[test]
fn an_unset_variable_does_not_reach_a_file_of_the_hosts() {
    let scratch = Scratch::new();
    let ensure = |content: &str| {
        let files = format!("files: [{{path: /etc/motd, content: '{content}', template: true}}]\nvars: {{motd: null}}");
        ensure(&scratch, &[HOSTS, &files], "")
    };
    ensure("{{ vars.motd }}").fails_with("the template of /etc/motd: the template prints an undefined value");
    ensure("{{ vars.motd | default(1) }}{% if vars.motd %}{{ vars.motd }}{% endif %}").fails_with("absent.tar");
}

#[test]
fn hosts_that_cannot_make_a_cluster_are_refused() {
    let scratch = Scratch::new();
    for (host, message) in [
        ("name: N_2, address: localhost, roles: worker", "cannot be the name of a host"),
        ("name: n2, address: 'ops@localhost', roles: worker", "the user and the port go under `ssh`"),
        ("name: n2, address: localhost, roles: [wroker]", "did you mean `worker`?"),
        ("name: n2, address: localhost, roles: []", "has no roles"),
        ("name: n2, address: localhost, roles: worker, labels: {disk: a b}", "not a valid label"),
        ("name: n2, address: localhost, roles: [worker, etcd]", "cannot have the role etcd"),
    ] {
        let hosts = HOSTS.replace("}]", &format!("}}, {{{host}}}]"));
        ensure(&scratch, &[&hosts], "").fails_with(message).says("site.yaml:5");
    }
    ensure(&scratch, &["hosts: []"], "").fails_with("no host has the role control-plane");
}

#[test]
fn the_status_is_in_a_local_file_while_there_is_no_cluster() {
    let scratch = Scratch::new();
    ensure(&scratch, &[HOSTS], "--dry-run").fails_with("absent.tar");
    scratch.deployer("stack status site").run().exits_with(1);
    ensure(&scratch, &[HOSTS], "").fails_with("absent.tar");
    let status = scratch.deployer("stack status site -o json").ok().json();
    let stages = &status["build"]["stages"];
    assert_eq!([&status["state"], &stages[0]["state"], &stages[1]["state"]], ["failed", "failed", "pending"]);
}

#[test]
fn a_stored_local_status_is_read() {
    let scratch = Scratch::new();
    scratch.write("state/deployer/clusters/site.json", include_str!("../../../testdata/formats/cluster-status-1.json"));
    scratch
        .deployer("stack status site")
        .env("XDG_STATE_HOME", scratch.path("state"))
        .ok()
        .prints("`kubeadm init` failed");
}

#[test]
fn a_kubeconfig_of_other_clusters_is_not_overwritten() {
    let scratch = Scratch::new();
    scratch.write("config", "clusters: [{name: site}, {name: production}]");
    ensure(&scratch, &[HOSTS], "--kubeconfig-out config").fails_with("will not overwrite it");
    ensure(&scratch, &[HOSTS], "--kubeconfig config").fails_with("pass --kubeconfig-out");
}

#[test]
fn ensure_stack_refuses_a_stack_with_a_cluster() {
    let scratch = Scratch::new();
    scratch.write("site.yaml", format!("{HEAD}  {HOSTS}\n"));
    scratch.deployer("ensure-stack -f site.yaml").fails_with("use `deployer ensure-cluster`").says("site.yaml:4");
}

#[test]
fn the_schema_takes_the_stack_of_the_test_hosts() {
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.add_resource("stack.json", deployer::stack::Stack::schema()).unwrap();
    let schema = compiler.compile("stack.json", &mut schemas).unwrap();
    let mut stack: serde_json::Value = serde_yaml::from_str(include_str!("../../../testdata/hosts/site.yaml")).unwrap();
    schemas.validate(&stack, schema).unwrap();
    stack["cluster"]["ssh"]["password"] = "x".into();
    assert!(schemas.validate(&stack, schema).is_err());
}

#[test]
fn a_build_can_be_spawned() {
    let stack = deployer::stack::Stack::from_yaml(format!("{HEAD}  {HOSTS}\n")).unwrap().dry_run();
    let build = deployer::stack::ClusterBuild::new(stack, "absent.tar");
    let outcome = crate::support::block_on(async { tokio::spawn(build.ensure()).await.unwrap() });
    assert_eq!(outcome.unwrap_err().kind(), deployer::ErrorKind::Io);
}
