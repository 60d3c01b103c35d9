//! Random values that Helm drew, of which only its manifest tells.

use super::passwords::EVERY_FORM;
use super::{UNRELATED, secret, workload};
use crate::support::Space;

#[test]
fn every_generated_value_of_both_helms_is_recovered() {
    for helm in [Space::helm, Space::helm3] {
        let space = Space::new();
        let auth = secret("auth", &["auth: {{ htpasswd `admin` `given` | quote }}"]);
        space.chart("app", "1.0.0", &[&secret("all", &EVERY_FORM), &auth, UNRELATED]);
        helm(&space, "install app ./app").ok();
        let both = || [space.values_of("all"), space.values_of("auth")];
        let first = both();
        for value in [1, 2] {
            space.ensure(&format!("--set unrelated={value}")).ok();
            assert_eq!(both(), first);
        }
    }
}

#[test]
fn a_password_is_recovered_from_a_url_that_changes_in_the_same_run() {
    let space = Space::new();
    space.chart("app", "1.0.0", &[&secret("client", &["url: pg://app:{{ randAlphaNum 16 }}@{{ .Values.host }}/app"])]);
    space.helm("install app ./app --set host=primary").ok();
    let url = space.values_of("client")["url"].clone();
    space.ensure("--set host=replica").ok();
    assert_eq!(space.values_of("client")["url"], url.replace("primary", "replica"));
}

#[test]
fn taking_over_restarts_no_pod_until_its_secret_changes() {
    let space = Space::new();
    space.chart(
        "app",
        "1.0.0",
        &[&secret("db", &["password: {{ randAlphaNum 16 | quote }}", "user: u{{ .Values.user }}"])],
    );
    let checksum = "checksum/secret: {{ include (print $.Template.BasePath `/all.yaml`) . | sha256sum | quote }}";
    space.write("app/templates/web.yaml", workload("web", checksum) + &workload("worker", checksum) + UNRELATED);
    space.helm("install app ./app").ok();
    let [annotations, of_worker] = ["web", "worker"].map(|name| space.pod_annotations(name));
    for value in [1, 2] {
        space.ensure(&format!("--set unrelated={value}")).ok();
        assert_eq!([&space.pod_annotations("web"), &space.pod_annotations("worker")], [&annotations, &of_worker]);
    }
    space.ensure("--set user=other").ok();
    assert_ne!(space.pod_annotations("web"), annotations);

    // A change that comes with the takeover restarts the pods too.
    space.helm("upgrade app ./app --set user=helm").ok();
    let annotations = space.pod_annotations("web");
    space.ensure("--set user=other").ok();
    assert_ne!(space.pod_annotations("web"), annotations);
}

#[test]
fn a_chart_that_looks_its_password_up_restarts_no_pod_either() {
    let space = Space::new();
    let found = "{{ $found := (lookup `v1` `Secret` .Release.Namespace `db`).data | default dict }}\n";
    let line = "password: {{ get $found `password` | b64dec | default (randAlphaNum 16) | quote }}";
    space.chart("app", "1.0.0", &[found, &secret("db", &[line])]);
    let checksum = "checksum/secret: {{ include (print $.Template.BasePath `/all.yaml`) . | sha256sum | quote }}";
    space.write("app/templates/web.yaml", workload("web", checksum) + UNRELATED);
    space.helm("install app ./app").ok();
    let annotations = space.pod_annotations("web");
    for value in [1, 2, 3] {
        space.ensure(&format!("--set unrelated={value}")).ok();
        assert_eq!(space.pod_annotations("web"), annotations);
    }
}

#[test]
fn a_value_that_cannot_be_recovered_stops_the_takeover() {
    let space = Space::new();
    let lines = ["password: {{ randAlphaNum 16 | quote }}", "seed: {{ randAlphaNum 10 | b32enc | quote }}"];
    space.chart("app", "1.0.0", &[&secret("db", &lines)]);
    space.helm("install app ./app").ok();
    let first = space.values_of("db");
    space.assert_no_writes(|| space.ensure("").fails_with("/db: the value of its key seed cannot be kept"));
    space.ensure("--regenerate db:seed").ok();
    let second = space.values_of("db");
    assert!(second["seed"] != first["seed"] && second["password"] == first["password"]);
}

#[test]
fn two_passwords_are_not_merged_into_one() {
    let space = Space::new();
    space.chart("app", "1.0.0", &[&secret("db", &["a: {{ uuidv4 }}", "b: {{ uuidv4 }}"])]);
    space.helm("install app ./app").ok();
    space.chart("app", "2.0.0", &["{{ $one := uuidv4 }}\n", &secret("db", &["a: {{ $one }}", "b: {{ $one }}"])]);
    space.assert_no_writes(|| space.ensure("").fails_with("where there were two different ones"));
}

#[test]
fn the_secret_of_an_install_hook_counts_as_the_cluster_has_it() {
    let space = Space::new();
    let hook = secret("db", &["password: {{ $password | quote }}"])
        .replace("metadata:", "metadata:\n  annotations: {helm.sh/hook: pre-install}");
    let draw = "{{ $password := randAlphaNum 16 }}\n";
    space.chart("app", "1.0.0", &[draw, &hook, UNRELATED]);
    space.helm("install app ./app").ok();
    let password = space.values_of("db")["password"].clone();
    // Helm records a new password, and does not write it.
    space.helm("upgrade app ./app").ok();

    space.chart("app", "2.0.0", &[draw, &hook, &secret("client", &["password: {{ $password | quote }}"])]);
    space.ensure("").ok();
    assert_eq!(space.values_of("client")["password"], password);
    space.ensure("--regenerate client").ok();
    assert_ne!(space.values_of("db")["password"], password);
    assert_eq!(space.values_of("client"), space.values_of("db"));
}
