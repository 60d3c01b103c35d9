//! How a failing template reads at the command line.

use super::chart;

#[test]
fn an_error_shows_the_place_the_line_and_the_includes() {
    let helpers = "{{ define \"tag\" }}\n  {{ .Values.image.tag }}\n{{ end }}";
    chart(&[("_helpers.tpl", helpers), ("pod.yaml", "kind: Pod\ntag: {{ include \"tag\" . }}\n")])
        .deployer("template x ./c")
        .fails_with("c/templates/_helpers.tpl:2:19: nil pointer evaluating interface {}.tag")
        .says("2 |   {{ .Values.image.tag }}")
        .says("included from c/templates/pod.yaml:2:9")
        .says(".Values.image is not set");
}

#[test]
fn what_helm_never_finishes_is_refused() {
    for (template, words) in [
        (r#"{{ $t := "{{ tpl . . }}" }}{{ tpl $t $t }}"#, "levels deep"),
        (r#"{{ $m := dict }}{{ $_ := set $m "m" $m }}{{ $m }}"#, "holds itself"),
        (r#"{{ $m := dict }}{{ $_ := set $m "m" $m }}{{ toYaml $m }}"#, "itself"),
        ("{{ until 1000000000 }}", "memory"),
        (r#"{{ repeat 4000000000 "a" }}"#, "MiB of text"),
    ] {
        chart(&[("a.yaml", template)]).deployer("template x ./c").fails_with(words).says("c/templates/a.yaml:1:");
    }
}
