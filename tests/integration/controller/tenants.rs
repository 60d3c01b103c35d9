//! A Stack gets the rights of its service account, and nothing of the controller's.

use super::*;
use crate::sources::servers::{PASSWORD, Registry, USER, Web};
use crate::sources::write_chart;

const PRIVATE: &str = "private-to-the-controller";

#[test]
fn every_request_for_a_stack_is_made_as_its_service_account() {
    let (site, neighbour, git) = (Site::start(), Space::new(), GitServer::start());
    neighbour.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "theirs"}, "stringData": {"values.yaml": "a: n3ighbour"}}));
    let theirs = neighbour.namespace();
    git.files.write("app/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}");
    git.files.write(
        "app/templates/a.yaml",
        format!(r#"{{{{ lookup "v1" "Secret" "{theirs}" "theirs" | toJson | fail }}}}"#),
    );
    for step in [
        "{name: app, chart: app}".to_owned(),
        format!("{{name: app, chart: app, namespace: {theirs}, valuesFrom: [{{secret: theirs}}] }}"),
        step("web", "one").replacen("yaml:", &format!("namespace: {theirs}, yaml:"), 1),
    ] {
        git.commit(&stack_file(&[step]));
        site.stack("shop", &from_git(&git));
        site.deployer("stack reconcile shop").fails_with(":default\" cannot").lacks("n3ighbour");
    }
    site.stack("shop", &format!("varsFrom: [{{secret: '../../{theirs}/secrets/theirs'}}], {}", from_git(&git)));
    assert!(site.reaches("shop", "SourceFailed").contains("only objects in its own namespace"));
    site.secret("own", json!({"a": "b"}));
    site.stack("shop", &format!("serviceAccountName: powerless, varsFrom: [{{secret: own}}], {}", from_git(&git)));
    assert!(site.reaches("shop", "SourceFailed").contains(":powerless\" cannot get"));

    for request in site.own.requests().iter().filter(|request| request.impersonated.is_empty()) {
        let is_own = ["stacks", "leases", "events"].contains(&&*request.resource);
        assert!(is_own || ["list", "watch"].contains(&&*request.verb) && request.namespace.is_empty(), "{request}");
    }
    site.deployer("controller --kube-as-user someone").fails_with("must not impersonate");
}

#[test]
fn a_source_reads_no_file_or_variable_of_the_controller_and_runs_no_command() {
    let (space, git) = (Space::new(), GitServer::start());
    let object = fixtures::config_map("leak", &format!("{{value: {PRIVATE}}}"));
    let file = space.write("private/a.yaml", &object).display().to_string();
    let folder = space.path("private").display().to_string();
    space.write("private/kustomization.yaml", "resources: [a.yaml]");
    space.chart("private/chart", "1.0.0", &[&object]);
    let site = Site::start_in(space, "--allow-source 127.0.0.1");
    write_chart(&git.files, "app", "app", "1.0.0", "");
    write_chart(
        &git.files,
        "outer",
        "outer",
        "1.0.0",
        &format!("dependencies: [{{name: app, version: 1.0.0, repository: 'file://{folder}/chart'}}]"),
    );
    git.files.write("overlay/kustomization.yaml", format!("resources: ['{file}']"));
    std::os::unix::fs::symlink(&file, git.files.path("link.yaml")).unwrap();
    std::fs::create_dir(git.files.path("linked")).unwrap();
    std::os::unix::fs::symlink(&folder, git.files.path("linked/deep")).unwrap();

    let (outside, up) = ("leads outside the stack's source", "../../../../../private");
    let one = |keys: &str| stack_file(&[format!("{{name: a, {keys} }}")]);
    let helmfile = |keys: &str| format!("-- helmfile.yaml.gotmpl\nreleases:\n- name: a\n  chart: ./app\n  {keys}");
    let marker = site.path("ran").display().to_string();
    let cases = [
        (one(&format!("yaml: '{file}'")), outside),
        (one(&format!("yaml: {up}/a.yaml")), outside),
        (one("yaml: link.yaml"), outside),
        (one("yaml: linked"), "cannot follow the link"),
        (one(&format!("chart: '{folder}/chart'")), outside),
        (one(&format!("chart: 'file://{folder}/chart'")), outside),
        (one("chart: outer"), outside),
        (one(&format!("chart: app, setFile: {{a: '{file}'}}")), outside),
        (one(&format!("chart: app, valuesFiles: ['{file}']")), outside),
        (one(&format!("component: '{folder}'")), outside),
        (one(&format!("kustomize: '{folder}'")), outside),
        (one("kustomize: overlay, loadRestrictor: LoadRestrictionsNone"), outside),
        (one(&format!("kustomize: 'file://{}'", git.files.dir().display())), "must start with https://"),
        (one("chart: app, verify: true"), "no default keyring"),
        (one("chart: app") + &format!("include: ['{folder}/*.yaml']"), outside),
        (one("chart: app") + &format!("include: ['**/{up}/*.yaml']"), outside),
        (one(&format!("run: [touch, '{marker}']")), "the controller runs no commands"),
        (helmfile(&format!("values: [{{a: {{{{ readFile \"{file}\" | quote }}}} }}]")), outside),
        (helmfile("values: [{a: {{ env \"HOME\" }} }]"), "shows no environment variables"),
        (helmfile(&format!("values: [{{a: {{{{ exec \"touch\" (list \"{marker}\") }}}} }}]")), "runs no commands"),
        (helmfile(&format!("hooks: [{{events: [prepare], command: touch, args: ['{marker}']}}]")), "runs no commands"),
        (helmfile(&format!("hooks: [{{events: [presync], command: touch, args: ['{marker}']}}]")), "runs no commands"),
    ];
    for (files, expected) in cases {
        git.commit(&files);
        let path = files[3..].lines().next().unwrap();
        site.stack("shop", &format!("approval: manual, source: {{git: {{url: '{}'}}, path: {path}}}", git.url));
        site.deployer("stack reconcile shop").fails_with(expected).lacks(PRIVATE).lacks("deployer-controller-");
    }
    site.stack("shop", &format!("source: {{git: {{url: '{}'}}, path: '{file}'}}", git.url));
    assert!(site.reaches("shop", "SourceFailed").contains(outside));
    site.stack("shop", "steps: [{name: a, yaml: private/a.yaml}]");
    assert!(site.reaches("shop", "RunFailed").contains("may not use local files"));
    assert!(!site.path("ran").exists() && site.config_maps().is_empty());
}

#[test]
fn a_kubeconfig_may_name_no_program_and_no_file() {
    let site = Site::start();
    site.stack("shop", &format!("kubeConfigSecret: far, steps: [{}]", step("web", "one")));
    let marker = site.path("ran");
    for (key, value) in [
        ("exec", json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "touch", "args": [marker]})),
        ("tokenFile", json!(site.write("token", PRIVATE))),
        ("client-key", json!(site.path("token"))),
    ] {
        let mut kubeconfig: Value = serde_yaml::from_str(&site.kubeconfig_text()).unwrap();
        kubeconfig["users"][0]["user"] = json!({key: value});
        site.secret("far", json!({"kubeconfig": kubeconfig.to_string()}));
        site.deployer("stack reconcile shop").fails_with(&format!("the kubeconfig has `{key}`"));
    }
    assert!(!marker.exists());
}

#[test]
fn nothing_goes_to_a_local_address_that_the_operator_has_not_allowed() {
    let (space, git) = (Space::new(), GitServer::start());
    space.write("www/a.yaml", fixtures::config_map("web", "{value: one}"));
    let forbidden = Web::start(&space, "");
    let allowed = Web::start(&space, &format!("location /moved.yaml {{ return 302 {}/a.yaml; }}", forbidden.url));
    let site = Site::start_in(space, &format!("--allow-source {}", allowed.url.trim_start_matches("http://")));
    site.secret("far", json!({"kubeconfig": site.kubeconfig_text()}));
    let from_url = |url: &str| format!("steps: [{{name: web, yaml: '{url}'}}]");
    let host = forbidden.url.trim_start_matches("http://");
    let asked = git.requests_during(|| {
        for spec in [
            format!("source: {{git: {{url: '{}', plainHttp: true}} }}", git.url),
            format!("source: {{bundle: {{url: 'oci://{host}/a:1', plainHttp: true}} }}"),
            from_url(&format!("{}/a.yaml", forbidden.url)),
            from_url(&format!("{}/a.yaml", forbidden.url.replace("127.0.0.1", "localhost"))),
            from_url(&format!("{}/moved.yaml", allowed.url)),
            format!("steps: [{{name: web, chart: web, repo: '{}'}}]", forbidden.url),
            format!("kubeConfigSecret: far, steps: [{}]", step("web", "one")),
        ] {
            site.stack("shop", &spec);
            site.deployer("stack reconcile shop").fails_with("is a loopback or link-local address");
        }
    });
    assert_eq!((asked, forbidden.requests(0)), (0, Vec::new()));
    site.stack("shop", &from_url(&format!("{}/a.yaml", allowed.url)));
    site.reaches("shop", "Succeeded");
}

#[test]
fn neither_a_stored_login_nor_the_download_of_another_stack_opens_a_private_chart() {
    let space = Space::new();
    let registry = Registry::private(&space);
    write_chart(&space, "web", "web", "1.0.0", "");
    space.helm("package web").ok();
    crate::sources::servers::docker_login(&space, &[&registry.host]);
    let pushed = space.helm(format!("push web-1.0.0.tgz oci://{}/charts --ca-file ca.pem", registry.host)).ok();
    let digest = format!("{}{}", pushed.stdout, pushed.stderr).split("Digest: ").nth(1).unwrap().trim().to_owned();
    let site = Site::start_in(space, "--allow-source 127.0.0.1");
    let spec = |login: &str| {
        format!(
            "steps: [{{name: web, chart: 'oci://{}/charts/web@{digest}', insecureSkipTlsVerify: true, {login} }}]",
            registry.host
        )
    };
    site.stack("owner", &spec(&format!("username: {USER}, password: '{PASSWORD}'")));
    site.reaches("owner", "Succeeded");
    site.stack("stranger", &spec("release: copy"));
    assert!(site.reaches("stranger", "RunFailed").contains("401"));
}

#[test]
fn runaway_charts_are_stopped_and_the_cache_stays_within_its_bound() {
    let (site, git) = (Site::start_in(Space::new(), "--allow-source 127.0.0.1 --cache-size 1"), GitServer::start());
    git.files.write("app/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}");
    git.files.write(
        "app/templates/a.yaml",
        r#"{{ $all := dict }}{{ range until 1000 }}{{ $_ := set $all (print .) (repeat 1000000 "x") }}{{ end }}"#,
    );
    git.commit(&stack_file(&["{name: a, chart: app}".into(), "{name: b, chart: app}".into()]));
    site.stack("runaway", &from_git(&git));
    assert!(site.reaches("runaway", "RunFailed").contains("need more than 384 MiB"));

    git.files.write("large", vec![b'x'; 400 << 10]);
    git.commit(
        &(stack_file(&[step("${{ vars.name }}", "one").replace("${{ vars.name }}", "'${{ vars.name }}'")])
            + "vars: {name: ''}"),
    );
    for name in ["a", "b", "c", "d"] {
        site.stack(name, &format!("vars: {{name: {name}}}, {}", from_git(&git)));
        site.reaches(name, "Succeeded");
    }
    let used: f64 = site.command("du", "-sk cache").ok().stdout.split('\t').next().unwrap().parse().unwrap();
    assert!(used <= 1100.0 && site.metric("deployer_cache_bytes") > 400e3, "{used} KiB");
    git.files.write("large", vec![b'x'; 2 << 20]);
    git.commit("");
    site.deployer("stack reconcile a").fails_with("larger than the limit of 1 MiB");
}
