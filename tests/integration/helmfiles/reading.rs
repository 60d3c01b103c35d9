//! Which releases a helmfile has, and with which values.

use std::collections::BTreeMap;

use serde_json::json;

use super::*;

/// Compares the releases and values in a folder of `testdata/helmfile` with those of `helmfile write-values`.
#[track_caller]
fn assert_like_helmfile(folder: &str, flags: &str) {
    let scratch = Scratch::new();
    let there = |command: Cmd| command.current_dir(repo("testdata/helmfile").join(folder)).env("REGION", "north");
    let template = scratch.path("{{.Release.Name}}");
    there(helmfile(&scratch, flags)).args("write-values --skip-deps --output-file-template").arg(template).ok();
    let names = std::fs::read_dir(scratch.dir()).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap());
    let theirs: BTreeMap<_, Value> =
        names.map(|it| (it.clone(), serde_yaml::from_str(&scratch.read(it)).unwrap())).collect();

    let ours = steps(there(scratch.deployer("stack show -o json --show-secrets").args(flags)));
    let enabled = ours.iter().filter(|step| step["enabled"] == true);
    let ours: BTreeMap<_, _> =
        enabled.map(|it| (it["release"].as_str().unwrap().to_owned(), it["values"].clone())).collect();
    assert!(!theirs.is_empty());
    assert_eq!(ours, theirs, "{folder} {flags}");
}

#[test]
fn values_merge_in_helmfiles_order() {
    let overrides = "-e prod --state-values-file overrides.yaml --state-values-set ports[2]=30,nested.b=007,flag=true";
    for flags in ["", "-e prod", overrides, "--state-values-set-string count=1,text='a,b'"] {
        assert_like_helmfile("merging", &format!("-f helmfile.yaml.gotmpl {flags}"));
    }
}

#[test]
fn scalars_and_anchors_are_read_as_helmfile_reads_them() {
    assert_like_helmfile("scalars", "-f helmfile.yaml");
}

#[test]
fn releases_inherit_and_fill_their_templates() {
    for flags in ["", "-l kind=web-app", "-l name=web -n other"] {
        assert_like_helmfile("templates", &format!("-f helmfile.yaml {flags}"));
    }
}

#[test]
fn helmfiles_functions_give_the_same() {
    assert_like_helmfile("functions", "-f helmfile.yaml");
}

#[test]
fn nested_helmfiles_get_their_own_values_and_selectors() {
    for flags in ["", "-e prod", "-l tier=front", "-l name=last -l tier=data,name!=given-data"] {
        assert_like_helmfile("nested", &format!("-f helmfile.yaml.gotmpl {flags}"));
    }
    assert_like_helmfile("nested", "-f helmfile.d");
}

#[test]
fn a_chart_gets_the_values_that_helm_would_be_given() {
    let scratch = Scratch::new();
    scratch.write("values.yaml", "a: {file: 1, set: 1}\nswitch: yes\nday: 2024-01-01\n---\nsecond: document\n");
    scratch.write("note.txt", "a, {b} \\c\n");
    write_helmfile(
        &scratch,
        r#"
releases:
- name: web
  chart: ./chart
  values: [values.yaml, {word: yes, text: "${{ vars.x }}"}]
  set:
  - {name: a.set, value: 2}
  - {name: 'dotted\.key', value: "x,{y}"}
  - {name: list, values: [1, "b,c"]}
  - {name: empty, value: ""}
  - {name: note, file: note.txt}
  setString: [{name: tag, value: 1.10}, {name: note, value: lost}]
  env: [{name: region, value: REGION}]
"#,
    );
    let values = |command: Cmd| command.env("REGION", "north").ok().documents()[0]["data"]["values"].clone();
    let ours = values(scratch.deployer("ensure-stack -f helmfile.yaml --render"));
    assert_eq!(ours, values(helmfile(&scratch, "template --skip-deps")));
    assert!(ours.as_str().unwrap().contains("${{ vars.x }}"));
}

#[test]
fn needs_name_releases_by_namespace_and_context() {
    let scratch = Scratch::new();
    write_helmfile(
        &scratch,
        "releases:
- {name: db, namespace: a, chart: ./chart}
- {name: db, namespace: b, chart: ./chart}
- {name: dns, namespace: b, chart: ./chart, kubeContext: 'arn:aws:eks:cluster/edge'}
- {name: web, namespace: a, chart: ./chart, needs: [db, b/db, 'arn:aws:eks:cluster/edge/b/dns']}
- {name: other, chart: ./chart, values: [absent.yaml]}",
    );
    let all = steps(show(&scratch, "-l name=web --include-needs"));
    assert_eq!(Vec::from_iter(all.iter().map(|step| &step["name"])), ["a-db", "b-db", "dns", "web"]);
    assert_eq!(all[3]["needs"], json!(["a-db", "b-db", "dns"]));
    assert_eq!(steps(show(&scratch, "-l name=db,chart=chart")).len(), 2);
}

#[test]
fn nested_helmfiles_come_in_turn_but_are_not_needed() {
    let scratch = Scratch::new();
    scratch.write("first.yaml", "releases: [{name: a, chart: ./chart}, {name: b, chart: ./chart, needs: [a]}]");
    write_helmfile(&scratch, "helmfiles: [first.yaml]\nreleases: [{name: c, chart: ./chart}]");
    assert_eq!(steps(show(&scratch, ""))[2]["needs"], json!(["b"]));
    assert_eq!(steps(show(&scratch, "-l name=c --include-needs")).len(), 1);
    scratch.deployer("stack graph -f helmfile.yaml").ok().prints("s1 --> s2");
}

#[test]
fn a_plain_yaml_file_is_rendered_only_if_it_has_to_be_or_is_asked_to() {
    let scratch = Scratch::new();
    let text = |command: Cmd| steps(command)[0]["values"]["text"].clone();
    write_helmfile(&scratch, "releases: [{name: web, chart: ./chart, values: [{text: '{{ add 1 2 }}'}]}]");
    assert_eq!(text(show(&scratch, "")), "{{ add 1 2 }}");
    assert_eq!(text(show(&scratch, "").env("HELMFILE_RENDER_YAML", "true")), "3");

    let template = "\u{feff}values: [{n: 4}]\n---\nreleases:\n- name: web\n  chart: ./chart\n  values:\n  - text: {{ .Values.n }}\n";
    write_helmfile(&scratch, template.replace('\n', "\r\n"));
    assert_eq!(text(show(&scratch, "")), 4);
    assert_eq!(text(scratch.deployer("stack show -f - -o json").stdin(template)), 4);
}
