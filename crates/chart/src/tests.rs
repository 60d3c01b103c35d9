use std::sync::Mutex;

use serde_json::{Value, json};

use super::*;
use deployer_core::error::Result;

const CHART_YAML: &str = "apiVersion: v2\nname: app\nversion: 1.0.0\n";

fn chart(files: &[(&str, &str)]) -> Chart {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [("Chart.yaml", CHART_YAML)].iter().chain(files) {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    let mut chart = Chart::from_path(folder.path()).unwrap();
    chart.hold().unwrap();
    chart
}

/// A parent whose subchart `db` can be switched off.
fn parent() -> Chart {
    chart(&[
        ("Chart.yaml", &format!("{CHART_YAML}dependencies: [{{name: db, version: 2.x, condition: db.enabled}}]")),
        ("values.yaml", "replicas: 1"),
        ("templates/a.yaml", "a: 1"),
        ("charts/db/Chart.yaml", "name: db\nversion: 2.0.0"),
        ("charts/db/values.yaml", "port: 5432"),
        ("charts/db/crds/db.yaml", "kind: CustomResourceDefinition"),
    ])
}

fn user(values: Values) -> UserValues {
    values.resolve(None).unwrap()
}

/// Notes what it is asked.
#[derive(Default)]
struct Witness(Mutex<Vec<String>>);

impl Witness {
    fn answer<T>(&self, question: &str, answer: T) -> Result<T> {
        self.0.lock().unwrap().push(question.to_owned());
        Ok(answer)
    }
}

impl ClusterView for Witness {
    fn kube_version(&self) -> Result<String> {
        self.answer("version", "v1.33.4-gke.1".into())
    }

    fn has_api(&self, api: &str) -> Result<bool> {
        self.answer(api, true)
    }

    fn api_versions(&self) -> Result<Vec<String>> {
        self.answer("all", vec!["v1".into(), "v1/Pod".into()])
    }

    fn lookup(&self, _: &str, kind: &str, _: &str, _: &str) -> Result<Value> {
        self.answer(kind, json!({"spec": {"replicas": 1_000_000}}))
    }
}

fn render_with(chart: &Chart, cluster: &Witness) -> Rendered {
    try_render(chart, Values::new(), cluster).unwrap()
}

fn try_render(chart: &Chart, values: Values, cluster: &Witness) -> Result<Rendered> {
    let options = RenderOptions {
        name: "a".into(),
        namespace: "b".into(),
        revision: 1,
        is_install: true,
        skip_schema_validation: false,
        with_crds: true,
        finds_unread_values: true,
        masker: Default::default(),
    };
    render(chart, &user(values), &options, cluster, None)
}

#[test]
fn the_cluster_is_asked_only_what_the_chart_reads() {
    let cases: [(&str, &str, &[&str]); 6] = [
        ("{{ if .Capabilities }}{{ .Capabilities.HelmVersion.Version }}{{ end }}", "v4.2.0", &[]),
        ("{{ .Capabilities.KubeVersion.Minor }} {{ .Capabilities.KubeVersion }}", "33 v1.33.4-gke.1", &["version"]),
        (r#"{{ .Capabilities.APIVersions.Has "x/v1" }}"#, "true", &["x/v1"]),
        (r#"{{ $apis := .Capabilities.APIVersions }}{{ $apis.Has "x/v1" }}"#, "true", &["x/v1"]),
        (r#"{{ (lookup "apps/v1" "Deployment" "b" "a").spec.replicas }}"#, "1000000", &["Deployment"]),
        ("{{ index .Capabilities.APIVersions 1 }}", "v1/Pod", &["version", "all"]),
    ];
    for (template, printed, asked) in cases {
        let cluster = Witness::default();
        let rendered = render_with(&chart(&[("templates/a.yaml", &format!("a: {template}"))]), &cluster);
        assert_eq!(rendered.manifests[0].text(), format!("a: {printed}"));
        assert_eq!(*cluster.0.lock().unwrap(), asked, "{template}");
    }
}

#[test]
fn only_the_top_charts_notes_are_kept() {
    let chart = chart(&[
        ("templates/NOTES.txt", "Hello, {{ .Release.Name }}."),
        ("charts/db/Chart.yaml", "name: db\nversion: 2.0.0"),
        ("charts/db/templates/NOTES.txt", "Not shown."),
    ]);
    let rendered = render_with(&chart, &Witness::default());
    assert_eq!((rendered.notes.as_deref(), rendered.manifests.len()), (Some("Hello, a."), 0));
}

#[test]
fn the_digest_follows_the_content_and_not_the_packing() {
    let chart_digest = parent().digest().unwrap();
    let archive = parent().to_archive().unwrap();
    assert_eq!(archive, parent().to_archive().unwrap());
    assert_eq!(Chart::from_archive(&archive, "app.tgz").unwrap().digest().unwrap(), chart_digest);

    let plain = chart(&[]).digest().unwrap();
    assert_eq!(
        chart(&[("Chart.yaml", "# Reordered.\nversion: 1.0.0\nname: app\napiVersion: v2")]).digest().unwrap(),
        plain
    );
    let sub = ("charts/db/Chart.yaml", "name: db\nversion: 2.0.0");
    let others = [
        plain,
        chart(&[("Chart.yaml", &format!("{CHART_YAML}appVersion: x"))]).digest().unwrap(),
        chart(&[("a", "bc")]).digest().unwrap(),
        chart(&[("ab", "c")]).digest().unwrap(),
        chart(&[sub]).digest().unwrap(),
        chart(&[sub, ("charts/db/values.yaml", "a: 1")]).digest().unwrap(),
    ];
    assert_eq!(others.iter().collect::<std::collections::BTreeSet<_>>().len(), others.len());
}

#[test]
fn missing_dependencies_carry_their_locked_versions() {
    let mut app = chart(&[
        ("Chart.yaml", &format!("{CHART_YAML}dependencies: [{{name: db, version: 2.x, repository: 'oci://r'}}]")),
        ("Chart.lock", "dependencies: [{name: db, version: 2.1.0}]"),
    ]);
    let expected = MissingDependency {
        name: "db".into(),
        version: "2.x".into(),
        repository: "oci://r".into(),
        locked: Some("2.1.0".into()),
    };
    assert_eq!(app.missing_dependencies(), [expected]);
    app.add_dependency(chart(&[("Chart.yaml", "name: db\nversion: 2.1.0")]));
    assert_eq!(app.missing_dependencies(), []);
}

#[test]
fn the_record_and_the_crds_follow_what_is_enabled() {
    let (enabled, disabled) = (user(Values::new()), user(Values::new().set("db.enabled=false")));
    let record = parent().to_record(&enabled).unwrap();
    assert_eq!(record["values"], json!({"replicas": 1, "db": {"port": 5432, "global": {}}}));
    assert_eq!(record["templates"], json!([{"name": "templates/a.yaml", "data": "YTogMQ=="}]));
    assert_eq!(crds(&parent(), &enabled).unwrap()[0].source, "app/charts/db/crds/db.yaml");

    let metadata = json!({"apiVersion": "v2", "name": "app", "version": "1.0.0"});
    let record = parent().to_record(&disabled).unwrap();
    assert_eq!([&record["metadata"], &record["values"]], [&metadata, &json!({"replicas": 1})]);
    assert!(crds(&parent(), &disabled).unwrap().is_empty());
}

#[test]
fn reused_values_lie_under_the_new_ones() {
    let earlier = json!({"kept": 1, "map": {"kept": 1, "changed": 1, "reset": 1}});
    let values = Values::new().set("map.changed=2,map.reset=null,deleted=null").resolve(Some(earlier)).unwrap();
    assert_eq!(values.to_json(), json!({"kept": 1, "map": {"kept": 1, "changed": 2}, "deleted": null}));
    assert_eq!(values.to_typed_json()["map"], json!({"kept": 1.0, "changed": 2}));
}

/// A chart that is large enough for a second thread. Its subchart `db` has the alias `store`.
fn large_chart(subchart_template: &str) -> Chart {
    let dependency = "dependencies: [{name: db, version: 2.x, alias: store, condition: store.enabled}]";
    let mut files = Vec::from_iter((100..300).map(|n| {
        (format!("templates/{n}.yaml"), format!("n: {{{{ {n} }}}}\n{}", "{{ if true }}# padding\n{{ end }}".repeat(50)))
    }));
    files.push(("Chart.yaml".into(), format!("{CHART_YAML}{dependency}")));
    files.push(("charts/db/Chart.yaml".into(), "name: db\nversion: 2.0.0".into()));
    files.push(("charts/db/templates/db.yaml".into(), subchart_template.into()));
    chart(&Vec::from_iter(files.iter().map(|(name, text)| (name.as_str(), text.as_str()))))
}

#[test]
fn a_large_chart_keeps_the_order_of_its_documents() {
    let rendered = render_with(&large_chart("n: 99"), &Witness::default());
    let numbers = rendered.manifests.iter().map(|document| document.text().lines().next().unwrap().to_owned());
    assert!(numbers.eq((99..300).map(|n| format!("n: {n}"))));
}

#[test]
fn a_fault_in_a_subchart_of_a_large_chart_counts_only_if_that_is_enabled() {
    for fault in ["a: 1\n{{ if }}", "a: 1\nb: c: d"] {
        let chart = large_chart(fault);
        let error = try_render(&chart, Values::new(), &Witness::default()).err().unwrap();
        assert_eq!(error.location().unwrap().file(), "app/charts/store/templates/db.yaml");
        let rendered = try_render(&chart, Values::new().set("store.enabled=false"), &Witness::default()).unwrap();
        assert_eq!(rendered.manifests.len(), 200);
    }
}
