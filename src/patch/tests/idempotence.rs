use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::objects;
use crate::manifest::to_yaml;
use crate::patch::{Patch, apply_layers};

/// Each key of a layer, and some values for it.
const CHOICES: &[(&str, &[&str])] = &[
    ("target", &["{kind: Deployment}", "{group: apps}", "{name: '*e*'}"]),
    ("container", &["manager", "'*'", "setup", "log"]),
    ("labels", &["{team: a, tier: null}", "{tier: b}"]),
    ("annotations", &["{note: x}", "{note: null}"]),
    ("replicas", &["3", "null"]),
    ("priorityClassName", &["high", "null"]),
    ("nodeSelector", &["{pool: a}", "{pool: null}"]),
    ("tolerations", &["[{operator: Exists}, {key: a, value: b}]", "[{key: a, value: b, tolerationSeconds: 1}]"]),
    (
        "affinity",
        &["{nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: []}}}", "null"],
    ),
    ("imagePullSecrets", &["[a, b]", "[{name: b}]"]),
    ("volumes", &["[{name: data, secret: {secretName: a}}]", "[{name: more, emptyDir: {}}]"]),
    ("sidecars", &["[{name: log, image: busybox}]", "[{name: log, image: nginx, restartPolicy: Always}]"]),
    ("resources", &["{limits: {cpu: null, memory: 2Gi}}", "{requests: null}", "null"]),
    ("env", &["{MODE: a, OLD: null, NEW: b}", "[{name: B, value: b}, {name: A, value: a}, {name: B, value: c}]"]),
    ("extraArgs", &["[--port, 81, --new]", "{v: [1, 2], port: null}", "[--verbose, --feature-gates=Z=true]"]),
    ("featureGates", &["{A: false, C: true}", "{A: null, B: null, Z: null}"]),
    ("volumeMounts", &["[{name: more, mountPath: /data}, {name: more, mountPath: /more}]"]),
    (
        "images",
        &[
            "[{registry: m.example/a}]",
            "[{registry: m.example}, {name: nginx, registry: n.example/b, tag: 2}]",
            "[{name: busybox, newName: m.example/box}, {name: 'quay.io/*', tag: 3}]",
        ],
    ),
    (
        "merge",
        &[
            "{metadata: {finalizers: [b, a], labels: {tier: c}}}",
            "{spec: {template: {spec: {containers: [{name: proxy, $patch: delete}]}}}}",
            "{spec: {template: {spec: {initContainers: [{name: new, image: a, env: [{name: A, value: null}]}]}}}}",
            "{spec: {strategy: {$retainKeys: [type], type: Recreate}, template: {spec: {volumes: [{$patch: replace}]}}}}",
        ],
    ),
];

fn layer() -> impl Strategy<Value = String> {
    let line = |&(key, values): &(&'static str, &'static [&str])| {
        proptest::option::weighted(0.35, select(values).prop_map(move |value| format!("{key}: {value}\n")))
    };
    let lines: Vec<_> = CHOICES.iter().map(line).collect();
    lines.prop_map(|lines| lines.into_iter().flatten().fold("optional: true\n".to_owned(), |text, line| text + &line))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 400,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn applying_a_layer_twice_equals_applying_it_once(earlier in layer(), layer in layer()) {
        let layers = Patch::from_yaml(&format!("{earlier}---\n{layer}")).unwrap();
        let mut objects = objects();
        // The custom resource goes, as it would refuse the directives in `merge`.
        objects.pop();
        apply_layers(&layers, &mut objects, "home").unwrap();
        let once = to_yaml(&objects);
        apply_layers(&layers[1..], &mut objects, "home").unwrap();
        prop_assert_eq!(to_yaml(&objects), once);
    }
}
