//! Helm's variables and global flags.

use serde_json::{Value, json};

use super::{Fixture, closed_port, decoded};
use crate::support::fixtures::config_map;
use crate::support::{Cmd, Space};

/// Variables, each with the flag that means the same.
type Settings<'a> = &'a [(&'a str, &'a str, &'a str)];

/// The same command for Helm and for deployer, each with `settings` as variables and as flags.
fn each_way(space: &Space, kubeconfig: &Value, settings: Settings<'_>) -> Vec<Cmd> {
    space.chart("chart", "1.0.0", &[&config_map("'{{ .Release.Name }}'", "{}")]);
    let path = space.write_private("config", &kubeconfig.to_string());
    let by_variables =
        |command| settings.iter().fold(command, |command: Cmd, (name, _, value)| command.env(name, value));
    let by_flags = |command| {
        settings.iter().fold(command, |command: Cmd, (_, flag, value)| command.arg(format!("{flag}={value}")))
    };
    let commands = [
        by_variables(space.helm("upgrade --install a chart")),
        by_flags(space.helm("upgrade --install b chart")),
        by_variables(space.deployer("ensure-chart c chart")),
        by_flags(space.deployer("ensure-chart d chart")),
    ];
    // Where it finds no configuration, Helm would try a well-known port instead.
    commands.map(|command| command.kubeconfig(&path).env("KUBERNETES_MASTER", space.sandbox().url())).into()
}

/// A kubeconfig whose current context is the test's, and whose context `staging` is in the namespace of `other`.
fn with_staging(test: &Fixture, other: &Space) -> Value {
    let mut kubeconfig = test.usual();
    let context = json!({"name": "staging", "context": {"cluster": "c", "user": "u", "namespace": other.namespace()}});
    kubeconfig["contexts"].as_array_mut().unwrap().push(context);
    kubeconfig
}

#[test]
fn the_context_and_the_namespace_are_chosen_as_by_helm() {
    let test = Fixture::new();
    for by_context in [true, false] {
        let other = Space::new();
        let setting = match by_context {
            true => ("HELM_KUBECONTEXT", "--kube-context", "staging"),
            false => ("HELM_NAMESPACE", "--namespace", other.namespace()),
        };
        for command in each_way(&test.space, &with_staging(&test, &other), &[setting]) {
            command.ok();
        }
        assert_eq!(other.config_maps(), ["a", "b", "c", "d"]);
        assert!(test.space.config_maps().is_empty());

        test.space.chart("where", "1.0.0", &[&config_map("a", "{in: {{ .Release.Namespace }} }")]);
        let space = &test.space;
        space.write("stack.yaml", "{apiVersion: deployer/v1, kind: Stack, name: s, steps: [{name: x, chart: where}]}");
        for command in [
            space.helm("template x where"),
            space.deployer("template x where"),
            space.deployer("ensure-chart x where --render"),
            space.deployer("ensure-stack -f stack.yaml --render"),
        ] {
            command.kubeconfig("config").env(setting.0, setting.2).ok().prints(other.namespace());
        }
    }
    let overruled =
        test.ensure("flags").kubeconfig("config").env("HELM_KUBECONTEXT", "gone").env("HELM_NAMESPACE", "gone");
    overruled.args(["--context", "main", "-n", test.space.namespace()]).ok();
    assert_eq!(test.space.config_maps(), ["flags"]);
}

#[test]
fn the_server_and_the_token_need_no_kubeconfig() {
    let test = Fixture::new();
    test.space.write("ca.pem", decoded(&test.cluster["certificate-authority-data"]));
    let (_socket, dead) = closed_port();
    let stale = json!({"server": format!("https://{dead}"), "tls-server-name": "other.test", "certificate-authority-data": "aGk="});
    let stale = test.kubeconfig(stale, json!({"token": "stale"}));
    let common = [
        ("HELM_KUBEAPISERVER", "--kube-apiserver", test.space.sandbox().url()),
        ("HELM_KUBETOKEN", "--kube-token", &test.token),
        ("HELM_NAMESPACE", "--namespace", test.space.namespace()),
    ];
    let authority = ("HELM_KUBECAFILE", "--kube-ca-file", "ca.pem");
    let insecure = ("HELM_KUBEINSECURE_SKIP_TLS_VERIFY", "--kube-insecure-skip-tls-verify", "true");
    for (kubeconfig, trust) in [(json!({}), authority), (stale.clone(), authority), (stale, insecure)] {
        for command in each_way(&test.space, &kubeconfig, &[&common[..], &[trust]].concat()) {
            command.ok().lacks(&test.token);
        }
        assert_eq!(test.space.config_maps(), ["a", "b", "c", "d"]);
    }
    for command in
        each_way(&test.space, &test.usual(), &[("HELM_KUBETLS_SERVER_NAME", "--kube-tls-server-name", "other.test")])
    {
        command.fails_with("other.test");
    }
    // The kubeconfig's client certificate would have been taken.
    test.ensure("probe")
        .env("HELM_KUBETOKEN", "hunter2")
        .fails_with("does not accept the credentials")
        .lacks("hunter2");
    test.space.deployer("list --help").env("HELM_KUBETOKEN", "hunter2").ok().lacks("hunter2");
}

#[test]
fn users_and_groups_are_impersonated() {
    let test = Fixture::new();
    let user = ("HELM_KUBEASUSER", "--kube-as-user", "nobody");
    for command in each_way(&test.space, &test.usual(), &[user]) {
        command.fails_with("User \"nobody\" cannot");
    }
    for command in
        each_way(&test.space, &test.usual(), &[user, ("HELM_KUBEASGROUPS", "--kube-as-group", "system:masters")])
    {
        command.ok();
    }
    test.ensure("probe").env("HELM_KUBEASUSER", "nobody").env("HELM_KUBEASGROUPS", "a,system:masters,").ok();
}

#[test]
fn what_a_stack_names_wins_and_gets_no_server_or_token() {
    let (test, other, third) = (Fixture::new(), Space::new(), Space::new());
    let mut kubeconfig = with_staging(&test, &other);
    kubeconfig["users"].as_array_mut().unwrap().push(json!({"name": "own", "user": test.certificate_user}));
    kubeconfig["contexts"][1]["context"]["user"] = "own".into();
    test.space.write("config", kubeconfig.to_string());
    let object = |name: &str| super::config_map(name);
    let (namespace, named, plain) = (other.namespace(), object("named"), object("plain"));
    test.space.write(
        "stack.yaml",
        format!(
            "apiVersion: deployer/v1\nkind: Stack\nname: s\nnamespace: {}\nsteps:
- {{name: plain, yaml: {plain}}}
- {{name: named, context: staging, namespace: {namespace}, yaml: {named}}}
- {{name: command, context: staging, namespace: {namespace}, run: [helm, install, nested, chart]}}",
            test.space.namespace()
        ),
    );
    test.space.chart("chart", "1.0.0", &[&config_map("nested", "{}")]);
    let requests = test.space.requests_during(|| {
        let run =
            test.space.deployer("ensure-stack -f stack.yaml").kubeconfig("config").env("HELM_KUBECONTEXT", "main");
        let run = run.env("HELM_NAMESPACE", third.namespace()).env("HELM_KUBETOKEN", &test.token);
        run.env("HELM_KUBEASUSER", "somebody").env("HELM_KUBEASGROUPS", "system:masters").ok()
    });
    assert_eq!((test.space.exists("ConfigMap", "plain"), third.config_maps()), (true, vec![]));
    assert_eq!(other.config_maps(), ["named", "nested"]);
    // These are the requests of the user that `staging` names.
    let writes: Vec<_> = requests.iter().filter(|request| request.is_write()).map(ToString::to_string).collect();
    let wrote = |name: &str| writes.iter().any(|write| write.ends_with(&format!("/{name}")));
    assert!(wrote("named") && wrote("nested") && !wrote("plain"), "{writes:#?}");
}

#[test]
fn helm_max_history_is_the_default_for_releases_and_steps() {
    let space = Space::new();
    space.chart("chart", "1.0.0", &[&config_map("'{{ .Release.Name }}'", "{count: '{{ .Values.count }}'}")]);
    let run = |command: String| space.deployer(command).env("HELM_MAX_HISTORY", "2").ok();
    for n in 0..4 {
        let step = |name: &str, more: &str| format!("{{name: {name}, chart: chart, set: ['count={n}'], {more}}}");
        let steps = [step("step", ""), step("own", "historyMax: 3")].join(", ");
        space.write("stack.yaml", format!("{{apiVersion: deployer/v1, kind: Stack, name: s, steps: [{steps}]}}"));
        run("ensure-stack -f stack.yaml".into());
        run(format!("ensure-chart plain chart --set count={n}"));
        run(format!("ensure-chart flag chart --set count={n} --history-max 0"));
    }
    run("rollback plain".into());
    assert_eq!(["step", "own", "plain", "flag"].map(|name| space.states(name).len()), [2, 3, 2, 4]);
}

#[test]
fn the_environment_of_a_helm_plugin_changes_nothing_and_a_bad_value_is_named() {
    let test = Fixture::new();
    let listed = test.space.helm("env").ok().stdout;
    let variables = listed.lines().filter_map(|line| line.split_once('='));
    variables
        .fold(test.ensure("probe"), |command, (name, value)| command.env(name, value.trim_matches('"')))
        .ok()
        .lacks("GET");
    assert!(test.space.exists("ConfigMap", "probe"));

    for name in ["HELM_MAX_HISTORY", "HELM_QPS", "HELM_BURST_LIMIT", "HELM_KUBEINSECURE_SKIP_TLS_VERIFY"] {
        test.ensure("probe").env(name, "many").fails_with(name);
    }
    test.ensure("probe").env("HELM_DEBUG", "true").ok().says("GET /api");
    test.ensure("coloured").env("HELM_COLOR", "always").ok().prints("\u{1b}[");
    test.ensure("slow")
        .env("HELM_QPS", "0.01")
        .env("HELM_BURST_LIMIT", "1")
        .args("--timeout 1s")
        .fails_with("timed out");
}
