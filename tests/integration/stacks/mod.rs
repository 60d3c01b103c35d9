//! Stacks, on a real API server.

mod bundles;
mod checks;
mod command_output;
mod commands;
mod context;
mod environments;
mod example;
mod expressions;
mod for_each;
mod health;
mod hints;
mod includes;
mod large;
mod layers;
mod leftovers;
mod library;
mod locks;
mod moves;
mod on_change;
mod options;
mod order;
mod ownership;
mod previews;
mod renames;
mod rollback;
mod selectors;
mod status;
mod turns;
mod unset;
mod values_from;

use serde_json::{Value, json};

use crate::support::{Cmd, Outcome, Scratch, Space};

const HEAD: &str = "apiVersion: deployer/v1\nkind: Stack\nname: platform\n";

/// Writes `stack.yaml`. `rest` starts on its fourth line.
fn write_stack(scratch: &Scratch, rest: impl AsRef<str>) {
    scratch.write("stack.yaml", HEAD.to_owned() + rest.as_ref());
}

fn write_steps(scratch: &Scratch, steps: &[String]) {
    write_stack(scratch, format!("steps:\n{}", steps.concat()));
}

fn config_map(name: &str, data: &str) -> String {
    format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {{{data}}}}}")
}

/// A step of one ConfigMap with its own name. `more` is further keys.
fn step(name: &str, more: &str) -> String {
    step_with(name, "", more)
}

fn step_with(name: &str, data: &str, more: &str) -> String {
    format!("- {{name: {name}, yaml: {}, {more}}}\n", config_map(name, data))
}

/// A step that the API server refuses.
fn failing_step(name: &str, more: &str) -> String {
    step_with(name, "'no spaces allowed': x", more)
}

/// A step that is not ready before [`release`] is called.
fn held_step(name: &str, more: &str) -> String {
    step_with(name, "a: b", &format!("waitFor: 'ConfigMap/{name}:jsonpath={{.data.go}}=now', {more}"))
}

fn release(space: &Space, name: &str) {
    space.patch("ConfigMap", name, json!({"data": {"go": "now"}}));
}

/// A chart whose ConfigMap holds its values as JSON.
fn write_chart(scratch: &Scratch, folder: &str) {
    scratch.write(format!("{folder}/Chart.yaml"), "apiVersion: v2\nname: mirror\nversion: 1.2.3\n");
    let template = config_map("{{ .Release.Name }}", "values: {{ toJson .Values | quote }} ");
    scratch.write(format!("{folder}/templates/values.yaml"), template);
}

fn values_of(space: &Space, release: &str) -> Value {
    serde_json::from_str(space.get("ConfigMap", release)["data"]["values"].as_str().unwrap()).unwrap()
}

fn ensure(space: &Space, flags: &str) -> Cmd {
    space.deployer("ensure-stack -f stack.yaml").args(flags)
}

fn status(space: &Space) -> Value {
    space.deployer(format!("stack status platform -o json -n {}", space.namespace())).ok().json()
}

/// Writes a kubeconfig with these contexts. The first is the current one.
pub fn write_kubeconfig(contexts: &[(&str, &Space)]) -> std::path::PathBuf {
    let mut kubeconfig = json!({"apiVersion": "v1", "kind": "Config", "current-context": contexts[0].0});
    for (list, key) in [("clusters", "cluster"), ("users", "user"), ("contexts", "context")] {
        let entry = |(name, space): &(&str, &Space)| {
            let own: Value = serde_yaml::from_str(&space.kubeconfig_text()).unwrap();
            let context = json!({"cluster": name, "user": name, "namespace": space.namespace()});
            json!({"name": name, key: if key == "context" { &context } else { &own[list][0][key] }})
        };
        kubeconfig[list] = contexts.iter().map(entry).collect();
    }
    contexts[0].1.write_private("contexts.json", &kubeconfig.to_string())
}

/// The steps that `stack show` prints.
fn show(scratch: &Scratch, flags: &str) -> Vec<Value> {
    scratch.deployer("stack show -o json").args(flags).ok().json()["steps"].as_array().unwrap().clone()
}

fn shown_names(scratch: &Scratch, flags: &str) -> String {
    Vec::from_iter(show(scratch, flags).iter().map(|step| step["name"].as_str().unwrap())).join(" ")
}

/// The steps of a report or a status, as in `a:succeeded b:failed`.
fn states(of: &Value) -> String {
    let state = |step: &Value| format!("{}:{}", step["name"].as_str().unwrap(), step["state"].as_str().unwrap());
    of["steps"].as_array().unwrap().iter().map(state).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_states(outcome: Outcome, expected: &str) -> Outcome {
    assert_eq!(states(&outcome.json()), expected, "{outcome}");
    outcome
}

/// The ConfigMaps that were written to with `verb`, in order.
fn config_maps_in<'a>(writes: &'a [String], verb: &str) -> Vec<&'a str> {
    let writes = writes.iter().filter(|write| write.starts_with(&format!("{verb} configmaps")));
    writes.filter_map(|write| write.rsplit('/').next()).filter(|name| !name.starts_with("deployer.")).collect()
}
