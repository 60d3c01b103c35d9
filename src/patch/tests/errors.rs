use serde_json::json;

use super::{objects, try_patch};
use crate::error::ErrorKind;
use crate::patch::{Patch, apply_layers};

/// Each expected text is found in the error, in which `hunter2` is not.
fn assert_refused(cases: &[(&str, &str)]) {
    let wrong: Vec<String> = cases
        .iter()
        .map(|(layers, expected)| (layers, expected, try_patch(layers).map(drop).map_err(|error| error.to_string())))
        .filter(|(_, expected, got)| {
            !got.as_ref().is_err_and(|got| got.contains(**expected) && !got.contains("hunter2"))
        })
        .map(|(layers, _, got)| format!("{layers:?} gave {got:?}"))
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_mistake_in_a_layer_names_its_line() {
    assert_refused(&[
        ("labels: {}\n---\nreplicas: 1\nlables: {}", ":4: unknown key `lables`\nhint: did you mean `labels`?"),
        ("target:\n  knd: Pod", ":2: target: unknown key `knd`\nhint: did you mean `kind`?"),
        ("target:\n  kind: Pod\n  name:", ":3: target.name: "),
        ("replicas: 0\ntarget:", ":2: target: "),
        ("labels: {}\nlabels: {}", ":2: the key `labels` is given twice"),
        ("labels:\n  a: b\n  c: d e", ":3: labels.c: \"d e\" is not a valid label value"),
        ("labels:\n  a: b\n  Bad.Domain/c: d", ":3: labels.Bad.Domain/c: `Bad.Domain/c` is not a valid key"),
        ("resources:\n  limits:\n    memory: 256MB", ":3: resources.limits.memory: `256MB` is not a quantity"),
        ("resources: {limits: {cpu: -1}}", "is negative"),
        ("resources: {limits: {memroy: 1}}", "did you mean `memory`?"),
        ("replicas: -1", "replicas: expected a whole number"),
        ("priorityClassName: High", "is not a valid name"),
        ("tolerations:\n- {key: a}\n- {efect: b}", ":3: tolerations[1]: unknown key `efect`"),
        ("sidecars: [{name: a}]", "`image` is missing"),
        ("sidecars: [{name: a, image: b, resources: {limits: {cpu: lots}}}]", "`lots` is not a quantity"),
        ("volumes: [{name: a, secret: {name: b}}]", "unknown key `secret.name`"),
        ("env: {A: {valu: hunter2}}", "A: unknown key `valu`"),
        ("annotations: hunter2", "annotations: expected a map, found a string"),
        ("extraArgs: [hunter2]", "item 1 is not a flag"),
        ("target: {labelSelector: 'a in b'}", "target.labelSelector"),
        ("images: [{registry: 'https://example.com'}]", "is not a registry"),
        ("images: [{registry: mirror}]", "is not a registry"),
        ("images: [{name: 'nginx:1', tag: 2}]", "must be a name alone"),
        ("images: [{name: nginx}]", "the rule needs"),
        ("images: [{digest: 'sha256:12'}]", "is not a digest"),
        ("jsonPatch: [{op: ad, path: /a}]", "did you mean `add`?"),
        ("- {op: add}", "a patch layer must be a map, not a list"),
        ("apiVersion: v1\nkind: Pod", "put it under the key `merge`"),
    ]);
}

#[test]
fn what_a_layer_names_must_exist_unless_it_is_optional() {
    let cases = [
        ("target: {kind: Deploymnet}", "matches no object\n  did you mean `Deployment`?"),
        ("target: {kind: Deployment, name: other}", "the candidates are: Deployment/web-controller"),
        ("target: {kind: ClusterRole, namespace: home}", "matches no object"),
        ("target: {kind: Pod}\ncontainer: manager", "no container is named `manager`\n  the containers are: probe"),
        ("target: {kind: ConfigMap}\npriorityClassName: a", "matches no workload"),
        ("target: {kind: CronJob}\nreplicas: 2", "`replicas` needs a Deployment"),
    ];
    assert_refused(&cases);
    for (layer, _) in cases {
        try_patch(&format!("{layer}\noptional: true")).unwrap();
    }
}

#[test]
fn a_layer_cannot_break_selectors_ownership_or_objects() {
    assert_refused(&[
        ("labels: {app: other}", "Deployment/web-controller: the label `app` would stop the pods from matching"),
        ("labels: {app: null}", "would stop the pods from matching"),
        ("labels: {canary: 'true'}", "StatefulSet/data/db: the label `canary`"),
        ("target: {kind: Deployment}\nmerge: {spec: {selector: {matchLabels: {a: b}}}}", "the label `a`"),
        ("labels: {app.kubernetes.io/managed-by: me}", "marks which release owns"),
        ("annotations: {meta.helm.sh/release-name: other}", "marks which release owns"),
        ("merge: {metadata: {labels: null}}", "marks which release owns"),
        ("resources: {limits: {memory: 64Mi}}", "would request 128Mi of memory, above its limit of 64Mi"),
        ("jsonPatch: [{op: remove, path: /kind}]", "in the result, the object has no `kind`"),
        ("jsonPatch: [{op: replace, path: '', value: 1}]", "in the result, expected a Kubernetes object"),
        ("jsonPatch: [{op: remove, path: /spec/x}]", "operation 1, at /spec/x: the object has no such path"),
        ("merge: {$patch: delete}", "cannot delete a whole object"),
        ("merge: {spec: {containers: [{image: hunter2}]}}", "each item needs a `name`"),
        ("target: {kind: Widget}\nmerge: {spec: {$patch: replace}}", "works only on built-in kinds"),
        ("{target: {kind: Pod}, env: {A: b}, merge: {spec: {containers: [{name: b}]}}}", "must name its `container`"),
        (
            "{target: {kind: Pod}, extraArgs: [-x], merge: {spec: {containers: [{name: probe, args: [sh, -ec, run]}]}}}",
            "container `probe`: it runs a shell script",
        ),
    ]);
}

#[test]
fn a_json_patch_cannot_grow_an_object_without_bound() {
    for copy in [|_| "/spec/a".to_owned(), |n| format!("/spec/{n}")] {
        let operations: Vec<_> = (0..200).map(|n| json!({"op": "copy", "from": "/spec", "path": copy(n)})).collect();
        let mut widget = vec![objects().remove(6)];
        widget[0].body["spec"]["padding"] = "x".repeat(10_000).into();
        let error = apply_layers(&[Patch::new().json_patch(operations)], &mut widget, "home").unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Limit);
    }
}

#[test]
fn a_built_layer_is_named_by_its_number() {
    let error = apply_layers(&[Patch::new(), Patch::new().label("a", "b c")], &mut [], "home").unwrap_err();
    assert!(error.to_string().starts_with("patch layer 2: labels.a:"), "{error}");
    assert!(!format!("{:?}", Patch::new().env("TOKEN", "hunter2")).contains("hunter2"));
}

#[test]
fn a_label_may_not_cut_a_service_off() {
    let text = "{apiVersion: v1, kind: Pod, metadata: {name: a, labels: {tier: x}}}\n---
{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {selector: {tier: x}}}";
    let apply = |layers| {
        apply_layers(&Patch::from_yaml(layers).unwrap(), &mut crate::manifest::parse(text, "a.yaml").unwrap(), "home")
    };
    assert!(apply("labels: {tier: z}").unwrap_err().to_string().starts_with("Service/a: the patched labels"));
    apply("labels: {tier: z}\n---\ntarget: {kind: Service}\nmerge: {spec: {selector: {tier: z}}}").unwrap();
}
