//! The warning for a value that no template reads.

use super::chart_with;
use crate::support::Scratch;

const DEFAULTS: &str = "replicas: 1\nimage: {tag: a}\nannotations: {}\nserver: {port: 1}\ntext: ''\n";

/// The chart's one template prints `actions` in a comment.
fn chart(actions: &str) -> Scratch {
    let scratch = chart_with(&format!("kind: ConfigMap\n# {actions}\n"));
    scratch.write("app/values.yaml", DEFAULTS);
    scratch
}

fn warnings(scratch: &Scratch, set: &str) -> Vec<String> {
    let outcome = scratch.deployer("template app ./app --set").arg(set).ok();
    outcome.stderr.lines().map(|line| line.trim_start_matches("warning: ").to_owned()).collect()
}

#[test]
fn an_unread_value_is_named_with_the_nearest_key() {
    let scratch = chart(
        "{{ .Values.replicas }} {{ with .Values.image }}{{ .tag }}{{ .digest }}{{ end }} {{ .Values.server.port }}",
    );
    for (set, hint) in [
        ("replicaCount=9", "`replicaCount`; did you mean `replicas`?"),
        ("imgae.tag=b", "`imgae`; did you mean `image`?"),
        ("image.digets=b", "`image.digets`; did you mean `image.digest`?"),
        ("port=2", "`port`; did you mean `server.port`?"),
        (r"image\.tag=b", "`image.tag`; its dots are part of one key, so nest it"),
        ("unheard=1", "`unheard`"),
    ] {
        assert_eq!(warnings(&scratch, set), [format!("no template reads the value {hint}")]);
    }
    let render = |flags: &str| scratch.deployer("template app ./app").args(flags).ok().stdout;
    assert_eq!(render("--set replicaCount=9"), render(""));
    assert!(warnings(&scratch, "annotations.a=b,global.a=b,gone=null,x-shared.a=b").is_empty());
}

#[test]
fn a_value_that_may_be_read_in_any_way_gets_no_warning() {
    let helper = r#"{{ define "app.part" }}{{ .part.extra }}{{ (first .all).Values.replicas }}{{ end }}"#;
    let cases = [
        "{{ if false }}{{ .Values.server.extra }}{{ end }}".to_owned(),
        "{{ if false }}{{ toJson .Values.server }}{{ end }}".into(),
        "{{ range $key, $value := .Values.server }}{{ $key }}{{ end }}".into(),
        r#"{{ index .Values "server" "extra" }}"#.into(),
        r#"{{ dig "extra" "" .Values.server }}"#.into(),
        r#"{{ hasKey .Values.server "extra" }}"#.into(),
        r#"{{ range list "extra" }}{{ get $.Values.server . }}{{ end }}"#.into(),
        r#"{{ get .Values.server (printf "ex%s" (lower "TRA")) }}"#.into(),
        "{{ $it := dict }}{{ if false }}{{ $it = .Values.server }}{{ end }}{{ $it.extra }}".into(),
        r#"{{ $it := .Values }}{{ range splitList "." "server.extra" }}{{ $it = index $it . }}{{ end }}"#.into(),
        "{{ $it := dict }}{{ $_ := merge $it .Values.server }}{{ $it.extra }}".into(),
        "{{ (.Values.other | default .Values.server).extra }}".into(),
        format!(r#"{helper}{{{{ include "app.part" (dict "part" .Values.server "all" (list .)) }}}}"#),
        format!(
            r#"{helper}{{{{ include (printf "%s.part" .Chart.Name) (dict "part" .Values.server "all" (list $)) }}}}"#
        ),
    ];
    for actions in cases {
        let expected = ["no template reads the value `unheard`"];
        assert_eq!(warnings(&chart(&actions), "server.extra=1,unheard=1"), expected, "{actions}");
    }
    assert!(warnings(&chart("{{ toJson .Values }}"), "unheard=1").is_empty());
}

#[test]
fn values_and_files_that_are_templates_read_values_too() {
    let scratch = chart(r#"{{ tpl .Values.text . }} {{ tpl (.Files.Get "conf") . }}"#);
    scratch.write("app/conf", "{{ toJson .Values.server }}");
    scratch.write("values.yaml", "{text: '{{ .Values.mine }}', mine: 1, server: {extra: 1}, unheard: 1}");
    let outcome = scratch.deployer("template app ./app -f values.yaml").ok();
    assert_eq!(outcome.stderr, "warning: no template reads the value `unheard`\n");
}

#[test]
fn a_subchart_is_judged_by_its_own_templates_unless_it_is_switched_off() {
    let scratch = chart("");
    let dependency = "dependencies: [{name: db, version: 1.0.0, alias: store, condition: withStore}]";
    scratch.write("app/Chart.yaml", format!("{}{dependency}", super::CHART_YAML));
    scratch.write("app/charts/db/Chart.yaml", super::CHART_YAML.replace("app", "db"));
    scratch.write("app/charts/db/templates/main.yaml", "kind: ConfigMap\n# {{ .Values.size }}\n");
    let expected = ["no template reads the value `store.sise`; did you mean `store.size`?"];
    assert_eq!(warnings(&scratch, "withStore=true,store.sise=1"), expected);
    assert!(warnings(&scratch, "store.size=1").is_empty());
    assert!(warnings(&scratch, "withStore=false,store.size=1").is_empty());
}
