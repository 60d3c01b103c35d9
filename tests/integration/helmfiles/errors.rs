//! What is refused, and where the error says that it is.

use super::*;

#[test]
fn a_fault_is_named_with_its_file_and_line() {
    let scratch = Scratch::new();
    scratch.write("values.yaml.gotmpl", "a: 1\nb: {{ .Values.absent }}\n");
    scratch.write("list.yaml", "- 1\n");
    for (keys, problem) in [
        ("timout: 5", "helmfile.yaml:4: unknown key `timout` in a release"),
        ("wait: maybe", "helmfile.yaml:4: `wait` must be true or false"),
        ("postRenderer: ./edit.sh", "helmfile.yaml:4: release `web`: `postRenderer` is not supported"),
        ("dependencies: [{chart: a/b}]", "helmfile.yaml:4: release `web`: `dependencies` is not supported"),
        ("trackMode: kubedog", "helmfile.yaml:4: release `web`: `trackMode: kubedog` is not supported"),
        ("values: [absent.yaml]", "helmfile.yaml:4: release `web`: no file matches absent.yaml"),
        ("values: ['git::https://127.0.0.1/a.git@v.yaml']", "helmfile.yaml:4: release `web`: a `git` address"),
        ("values: [values.yaml.gotmpl]", "values.yaml.gotmpl:2:14: release `web`: map has no entry for key \"absent\""),
        ("values: [list.yaml]", "list.yaml:1: release `web`: values must be a map"),
        ("set: [{name: a, file: absent.txt}]", "helmfile.yaml:4: absent.txt does not exist"),
        ("needs: [db]", "helmfile.yaml:4: `web` needs `db`, which is no release"),
        ("needs: [web]", "steps need each other in a cycle"),
        ("condition: metrics.enabled", "helmfile.yaml:4: the state values have no map `metrics`"),
        ("inherit: [{template: app}]", "helmfile.yaml:4: the helmfile has no template `app`"),
        ("namespace: 'a{{ .Release.Namespace }}'", "use each other"),
        ("wait: true\n- {name: web, chart: ./chart}", "helmfile.yaml:5: the release `web` is also declared at"),
        ("wait: true\nhelmfiles: [helmfile.yaml]", "the helmfile names itself"),
        ("wait: true\nhelmDefaults: {args: [--post-renderer=x]}", "helmfile.yaml:5: release `web`: `--post-renderer`"),
    ] {
        write_helmfile(&scratch, format!("releases:\n- name: web\n  chart: ./chart\n  {keys}\n"));
        scratch.deployer("ensure-stack -f helmfile.yaml --render").fails_with(problem);
    }
}

#[test]
fn the_line_is_that_of_the_template_and_not_of_its_output() {
    let scratch = Scratch::new();
    let head =
        "values: [{names: [a, b, c]}]\n---\nreleases:\n{{- range .Values.names }}\n- name: {{ . }}\n  chart: ./chart\n";
    scratch.write("app.gotmpl", format!("{head}{{{{- end }}}}\n  timout: 5\n"));
    scratch.deployer("stack show -f app.gotmpl").fails_with("app.gotmpl:8: unknown key `timout`").says("`timeout`");
    scratch.write("app.gotmpl", format!("{head}  version: {{{{ requiredEnv \"VERSION\" }}}}\n{{{{- end }}}}\n"));
    scratch.deployer("stack show -f app.gotmpl").fails_with("app.gotmpl:7:15:").says("VERSION is not set");
}

#[test]
fn what_only_an_installation_needs_is_a_warning_when_showing() {
    let scratch = Scratch::new();
    write_helmfile(&scratch, "releases: [{name: web, chart: ./chart, set: [{name: ca, file: made-later.pem}]}]");
    show(&scratch, "").ok().says("made-later.pem does not exist");
    write_helmfile(&scratch, "releases: [{name: web, chart: ./chart, recreatePods: true, postRenderer: ./edit.sh}]");
    show(&scratch, "").ok().says("`recreatePods` is not supported").says("`postRenderer` is not supported");
    scratch.deployer("bundle create -f helmfile.yaml --to all.tar").ok().says("`recreatePods` is not supported");
    scratch.deployer("ensure-stack --bundle all.tar").fails_with("is not supported");
}

#[test]
fn flags_that_do_not_fit_are_refused() {
    let scratch = Scratch::new();
    write_helmfile(&scratch, "environments: {prod: {}}\n---\nreleases: [{name: web, chart: ./chart}]");
    show(&scratch, "-e prd").fails_with("the helmfile has no environment `prd`").says("did you mean `prod`?");
    show(&scratch, "-l name=db").fails_with("no step matches");
    show(&scratch, "--var a=1").fails_with("--state-values-set");
    show(&scratch, "--state-values-set a").fails_with("KEY=VALUE");
    scratch.deployer("ensure-stack -f helmfile.yaml --prune").fails_with("--name NAME");
    scratch.write("stack.yaml", "apiVersion: deployer/v1\nkind: Stack\nname: a\nsteps: [{name: a, chart: ./chart}]");
    scratch.deployer("stack show --state-values-set a=1").fails_with("only a helmfile has state values");
}

#[test]
fn a_helmfile_gets_only_what_its_context_allows() {
    use deployer::{Context, stack::Stack};
    let scratch = Scratch::new();
    let refusal = |template: &str, context: Context| {
        let path = scratch.write("helmfile.yaml.gotmpl", format!("releases: [{{name: {template}, chart: ./chart}}]"));
        crate::support::block_on(Stack::from_helmfile(path).with_context(context).show()).unwrap_err().to_string()
    };
    assert!(refusal("web", Context::new()).contains("may not use local files"));
    assert!(refusal("{{ env `HOME` }}", Context::new().allow_files()).contains("not allowed to read the environment"));
    assert!(refusal("{{ exec `true` list }}", Context::new().allow_files()).contains("not allowed to run `true`"));
}
