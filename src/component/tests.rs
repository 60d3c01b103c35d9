use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::{Component, Settings};
use crate::chart::{OfflineCluster, RenderOptions};
use crate::error::{Error, ErrorKind, Result};
use crate::manifest::{self, Object};

const HEADER: &str = "apiVersion: deployer/v1\nkind: Component\nname: probe\nversion: 1.0.0\nsettings:\n";
/// Templates in these tests write the `spec` of this object, from line 5 on.
const OBJECT: &str = "apiVersion: v1\nkind: Probe\nmetadata: {name: probe}\nspec:\n";
const ANY: &str = "  x: {type: any, optional: true}";

fn component(settings: &str, spec: &str) -> Component {
    Component::from_files([
        ("component.yaml", format!("{HEADER}{settings}")),
        ("templates/probe.yaml", format!("{OBJECT}{spec}")),
    ])
}

fn render(component: &Component, settings: &Settings, name: &str, namespace: &str) -> Result<Vec<Object>> {
    let options = RenderOptions {
        name: name.into(),
        namespace: namespace.into(),
        revision: 1,
        is_install: true,
        skip_schema_validation: false,
        with_crds: false,
        finds_unread_values: false,
        masker: Default::default(),
    };
    super::render(&component.configure(settings)?, &options, &OfflineCluster::new(None, &[])?, None)?.into_objects()
}

fn spec_of(component: &Component, settings: Settings) -> Result<Value> {
    Ok(render(component, &settings, "web", "shop")?.remove(0).body["spec"].take())
}

fn with_x(spec: &str, x: Value) -> Result<Value> {
    spec_of(&component(ANY, spec), Settings::new().object(json!({"x": x})))
}

fn given(declarations: &str, settings: Settings) -> Result<Value> {
    spec_of(&component(declarations, "  {{ settings }}"), settings)
}

fn place(error: &Error) -> String {
    error.location().map(ToString::to_string).unwrap_or_default()
}

#[test]
fn urlencode_escapes_all_but_the_unreserved_characters() {
    let spec = with_x("  url: db://app:{{ settings.x | urlencode }}@host", json!("a/b c+d@:%é-._~")).unwrap();
    assert_eq!(spec["url"], "db://app:a%2Fb%20c%2Bd%40%3A%25%C3%A9-._~@host");
}

const EVERY_POSITION: &str = r#"
{% macro entry(value) %}
inner: {{ value }}
quoted: "<{{ value }}>"
{% endmacro %}
{% set captured %}{{ settings.x }}!{% endset %}
  plain: {{ settings.x }}
  middle: a{{ settings.x }}b # {{ settings.x }}
  double: "{{ settings.x }}"
  single: 'a {{ settings.x }}'
  literal: |
    a
    {{ settings.x }}
  folded: >-
    a
    {{ settings.x }}
  flow: [{{ settings.x }}, {k: {{ settings.x }}}]
  keys:
    {{ settings.x }}: 1
  joined: {{ [settings.x, "b"] | join("-") }}
  concatenated: {{ "a" ~ settings.x ~ 1 }}
  upper: {{ settings.x | upper }}
  captured: {{ captured }}
  capturedAndJoined: {{ captured ~ settings.x }}
  capturedInList: {{ [captured] }}
  capturedLength: {{ captured | length }}
  capturedAsJson: {{ [captured] | tojson }}
  filtered: {% filter upper %}{{ settings.x }}{% endfilter %}

  fromMacro:
    {{ entry(settings.x) | indent(4) }}
  roundTrip: {{ settings.x | b64encode | b64decode }}
"#;

fn assert_survives(x: &str) {
    let settings = Settings::new().object(json!({"x": x}));
    let objects = render(&component("  x: {type: string}", EVERY_POSITION), &settings, "web", "shop").unwrap();
    let expected = json!({
        "plain": x, "middle": format!("a{x}b"), "double": x, "single": format!("a {x}"),
        "literal": format!("a\n{x}\n"), "folded": format!("a {x}"), "flow": [x, {"k": x}], "keys": {x: 1},
        "joined": format!("{x}-b"), "concatenated": format!("a{x}1"), "upper": x.to_uppercase(),
        "captured": format!("{x}!"), "capturedAndJoined": format!("{x}!{x}"), "capturedInList": [format!("{x}!")],
        "capturedLength": x.chars().count() + 1, "capturedAsJson": json!([format!("{x}!")]).to_string(),
        "filtered": x.to_uppercase(), "fromMacro": {"inner": x, "quoted": format!("<{x}>")}, "roundTrip": x,
    });
    assert_eq!(objects.len(), 1);
    assert_eq!(objects[0].body["spec"], expected);
    // A release's record holds the objects as text.
    let recorded = manifest::parse(&manifest::to_yaml(&objects), "record").unwrap();
    assert_eq!(recorded[0].body["spec"], expected);
}

const TROUBLE: [&str; 30] = [
    "",
    " ",
    "yes",
    "007",
    "1e3",
    "null",
    "~",
    "<<",
    "a: b",
    " #",
    "\n",
    "\r\n",
    "\n---\n",
    "\"",
    "'",
    "\\",
    "{{ 1 }}",
    "{% raw %}",
    "- ",
    "*a",
    "&a",
    "!!int",
    "|",
    "[",
    "}",
    "\t",
    "\0",
    "\u{85}",
    "\u{feff}",
    "\u{2028}",
];

#[test]
fn troublesome_strings_survive() {
    TROUBLE.into_iter().for_each(assert_survives);
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_string_survives(parts in prop::collection::vec(
        prop_oneof![prop::sample::select(&TROUBLE[..]).prop_map(String::from), any::<char>().prop_map(String::from)],
        0..8,
    )) {
        assert_survives(&parts.concat());
    }
}

#[test]
fn a_whole_unquoted_value_keeps_its_type_and_any_other_is_text() {
    let spec =
        "  a: {{ settings.x }}\n  b: '{{ settings.x }}'\n  c: {{ settings.x }}{{ settings.x }}\n  d: -{{ settings.x }}";
    assert_eq!(with_x(spec, json!(3)).unwrap(), json!({"a": 3, "b": "3", "c": "33", "d": "-3"}));
    assert_eq!(with_x(spec, json!(true)).unwrap(), json!({"a": true, "b": "true", "c": "truetrue", "d": "-true"}));
    for x in [json!(null), json!([1, "no"]), json!({"y": {"z": 1.5}}), json!(u64::MAX)] {
        assert_eq!(with_x("  a: {{ settings.x }}", x.clone()).unwrap(), json!({"a": x}));
    }
}

#[test]
fn a_list_or_none_inside_a_string_is_an_error_at_its_line() {
    for x in [json!([1]), json!(null)] {
        let error = with_x("  a: 1\n  b: --flag={{ settings.x }}", x).unwrap_err();
        assert!(error.message().contains("cannot be part of a string"), "{error}");
        assert_eq!(place(&error), "templates/probe.yaml:6");
    }
}

#[test]
fn a_map_merges_beneath_the_keys_of_the_template() {
    let spec = "  a: 1\n  <<: {{ settings.x }}\n  text: '<<: {{ 2 }}'";
    assert_eq!(with_x(spec, json!({"a": 0, "b": 2})).unwrap(), json!({"a": 1, "b": 2, "text": "<<: 2"}));
}

#[test]
fn a_key_from_a_setting_cannot_displace_another() {
    let error = with_x("  a: 1\n  {{ settings.x }}: 2", json!("a")).unwrap_err();
    assert_eq!(error.message(), "the template produces the key `a` twice in one map");
}

#[test]
fn no_filter_turns_a_setting_into_yaml() {
    assert!(with_x("  {{ settings.x | safe }}", json!("a: 1")).unwrap_err().message().contains("safe is unknown"));
    let spec = "{% set t %}-{% endset %}\n  a: {{ [t, settings.x] | join(t) }}\n  b: {{ t | replace('-', settings.x) }}\n  c: {{ (t + settings.x) | trim }}";
    assert_eq!(with_x(spec, json!("[1]")).unwrap(), json!({"a": "--[1]", "b": "[1]", "c": "-[1]"}));
}

#[test]
fn unquoted_values_take_the_declared_type() {
    let declared = "  tag: {type: string}\n  n: {type: integer}\n  r: {type: number}\n  on: {type: boolean}";
    let expected = json!({"tag": "007", "n": 7, "r": 1.5, "on": true});
    assert_eq!(given(declared, Settings::new().set("tag=007,n=7,r=1.5,on=true")).unwrap(), expected);
    assert_eq!(given(declared, Settings::new().yaml("{tag: 007, n: 7, r: 1.5, on: yes}")).unwrap(), expected);
    for text in ["1.10", "yes", "1e3", "true"] {
        let settings = Settings::new().yaml(format!("tag: {text}"));
        assert_eq!(given("  tag: {type: string}", settings).unwrap(), json!({"tag": text}));
    }
    let untyped = given(ANY, Settings::new().set("x={1,007,true,yes}")).unwrap();
    assert_eq!(untyped, json!({"x": [1, "007", true, "yes"]}));
}

#[test]
fn layers_merge_over_defaults_and_null_removes() {
    let declared = "  m: {type: map, items: {type: string}, default: {a: x, b: y}}\n  l: {type: list, items: {type: integer}}\n  o: {type: integer, default: 1, optional: true}\n  d: {type: integer, default: 1}";
    let settings =
        Settings::new().yaml("m: {b: null, c: 1.0}\nl: [1, 2]\no: null\n---\nd: 5").set("l[1]=3,m.d=4,d=null");
    let expected = json!({"m": {"a": "x", "c": "1.0", "d": "4"}, "l": [1, 3], "o": null, "d": 1});
    assert_eq!(given(declared, settings).unwrap(), expected);
}

#[test]
fn a_bad_setting_is_named_and_its_value_is_not() {
    let cases = [
        ("replicas: 2", "the setting `image` is required", ""),
        ("image: a\nreplcas: 2", "settings:2: unknown setting `replcas`", "did you mean `replicas`?"),
        ("image: a\nreplicas: hunter2", "settings:2: the setting `replicas` must be an integer, not a string", ""),
        ("image: a\nreplicas: -1", "settings:2: the setting `replicas` must be at least 0", ""),
        ("image: [hunter2]", "settings:1: the setting `image` must be a string, not a list", ""),
        ("image: a\nports:\n- {prot: 1}", "settings:3: unknown setting `ports[0].prot`", "did you mean `port`?"),
        ("image: a\nports: [{name: a}]", "the setting `ports[0].port` is required", ""),
        ("image: a\nimagePullPolicy: always", "settings:2: the setting `imagePullPolicy` must be one of", "`Always`?"),
        ("[hunter2]", "settings:1: the settings must be a map, not a list", ""),
    ];
    for (yaml, start, end) in cases {
        let error = spec_of(&"service".into(), Settings::new().yaml(yaml)).unwrap_err().to_string();
        assert!(error.starts_with(start) && error.ends_with(end) && !error.contains("hunter2"), "{error}");
    }
    let strict = spec_of(&"service".into(), Settings::new().object(json!({"image": 7}))).unwrap_err();
    assert_eq!(strict.message(), "the setting `image` must be a string, not an integer");
}

#[test]
fn template_errors_name_the_line_and_no_value() {
    let cases = [
        ("{% if false %}\n  a: {{ settings.xx }}\n{% endif %}", 6, "did you mean `x`?"),
        ("  a: 1\n  b: {{ nothing }}", 6, "nothing"),
        ("  a: {{ 1 +", 5, "syntax error"),
        ("{% if true %}\n  a: {{ settings.x }}\n{% endif %}\n  b: c: {{ settings.x }}", 8, "b: c: {{ … }}"),
        ("  a: {{ fail('too few') }}", 5, "too few"),
    ];
    for (spec, line, part) in cases {
        let error = with_x(spec, json!("hunter2")).unwrap_err();
        assert_eq!(place(&error), format!("templates/probe.yaml:{line}"), "{error}");
        assert!(error.to_string().contains(part) && !error.to_string().contains("hunter2"), "{error}");
    }
}

#[test]
fn a_runaway_template_is_stopped() {
    let cases = [
        "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
        "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
        "{% include 'probe.yaml' %}",
        "{% for a in range(99999) %}\n  - {{ settings.x }}\n{% endfor %}",
        "{% set t %}{{ settings.x }}{% endset %}\n{% for a in range(9999) %}\n  - {{ t }}\n{% endfor %}",
        "{% set n = namespace(v=[]) %}{% for a in range(99999) %}{% for b in range(9) %}{% set n.v = [n.v] %}{% endfor %}{% endfor %}",
    ];
    for spec in cases {
        let error = with_x(spec, "x".repeat(100_000).into()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Limit, "{spec}: {error}");
    }
    let error = with_x("{% set n = namespace() %}{% set n.v = n %}  a: {{ n }}", json!(1)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Template, "{error}");
}

#[test]
fn a_bad_definition_is_an_error_at_its_line() {
    let cases = [
        ("  a: {type: strng}", "component.yaml:6: unknown type `strng`\nhint: did you mean `string`?"),
        ("  a: {type: integer, default: x}", "component.yaml:6: bad default: the setting `a` must be an integer"),
        ("  a: {type: string, pattern: '('}", "component.yaml:6: `pattern` is not a regular expression"),
        (
            "  a: {type: string, pattern: 'a+', default: ab}",
            "component.yaml:6: bad default: the setting `a` must match",
        ),
        ("  a: {type: oneOf, variants: [{type: string}, {type: integer}]}", "component.yaml:6: the `variants` must"),
        ("  a: {type: object, fields: {}, exactlyOneOf: [b]}", "component.yaml:6: `exactlyOneOf` names `b`"),
        ("  a:\n    type: string\n    defualt: x", "component.yaml:8: unknown key `defualt`"),
    ];
    for (declared, start) in cases {
        let error = component(declared, "").describe().unwrap_err().to_string();
        assert!(error.starts_with(start), "{error}");
    }
    let newer = Component::from_files([("component.yaml", HEADER.replace("/v1", "/v2"))]);
    assert_eq!(newer.describe().unwrap_err().message(), "`apiVersion` must be deployer/v1, not deployer/v2");
}

#[test]
fn a_folder_and_its_archive_render_alike() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("templates")).unwrap();
    let files = [
        ("component.yaml", format!("\u{feff}{HEADER}{ANY}").replace('\n', "\r\n")),
        ("templates/_part.yaml", "  text: |\r\n    {{ release.name }}\r\n".into()),
        ("templates/probe.yaml", format!("\u{feff}{OBJECT}{{% include '_part.yaml' %}}")),
        ("templates/.probe.yaml.swp", "{{".into()),
    ];
    files.iter().for_each(|(path, text)| std::fs::write(folder.path().join(path), text).unwrap());
    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    archive.append_dir_all("probe", folder.path()).unwrap();
    let archive = archive.into_inner().unwrap().finish().unwrap();

    for component in [Component::from_path(folder.path()), Component::from_bytes(archive)] {
        assert_eq!(spec_of(&component, Settings::new()).unwrap(), json!({"text": "web\n"}));
    }
}

#[test]
fn every_file_in_templates_is_compiled_in() {
    let folders = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/templates")).unwrap();
    let folders: Vec<_> = folders.map(|entry| entry.unwrap().path()).collect();
    assert_eq!(folders.len(), Component::built_ins().len());
    for folder in folders {
        let built_in = Component::built_in(folder.file_name().unwrap().to_str().unwrap());
        assert_eq!(built_in.files().unwrap(), Component::from_path(folder).files().unwrap());
        let settings = built_in.describe().unwrap().settings;
        assert!(settings.iter().all(|setting| !setting.description.is_empty()));
    }
}

/// Each built-in is a whole component that users may copy, so they cannot share a file.
#[test]
fn the_built_ins_have_the_same_variables_and_autoscaler() {
    let [service, adapter] = ["service", "karmada-metrics-adapter"].map(|name| Component::from(name).files().unwrap());
    for file in ["templates/_environment.yaml", "templates/autoscaler.yaml"] {
        assert_eq!(service[file], adapter[file], "{file}");
    }
}

#[test]
fn the_karmada_adapter_names_things_by_its_prefix() {
    for (name, prefix) in [("prod", "prod-karmada"), ("my-karmada-1", "my-karmada-1")] {
        let objects = render(&"karmada-metrics-adapter".into(), &Settings::new(), name, "k").unwrap();
        let ids: Vec<_> = objects.iter().map(|object| object.id().to_string()).collect();
        assert_eq!(ids, ["Deployment", "Service"].map(|kind| format!("{kind}/k/{prefix}-metrics-adapter")));
        let volumes = &objects[0].body["spec"]["template"]["spec"]["volumes"];
        assert_eq!(volumes[0]["secret"]["secretName"], format!("{prefix}-metrics-adapter-config"));
        assert_eq!(volumes[1]["secret"]["secretName"], format!("{prefix}-cert"));
        assert_eq!(objects[1].body["spec"]["ports"][0]["port"], 443);
    }
}
