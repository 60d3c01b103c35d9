//! Helmfiles as stacks, compared with the real helmfile.

mod commands;
mod errors;
mod reading;
mod runs;
mod sources;

use serde_json::Value;

use crate::support::{Args, Cmd, Scratch, Space, program, repo};

/// The real helmfile, with no cluster.
fn helmfile(scratch: &Scratch, args: impl Args) -> Cmd {
    let command = scratch.command("helmfile", "--helm-binary").arg(program("helm"));
    command.env("HELMFILE_UPGRADE_NOTICE_DISABLED", "true").args(args)
}

/// Writes `helmfile.yaml`, and the chart `./chart`, whose ConfigMap has the release's name and holds its values.
fn write_helmfile(scratch: &Scratch, text: impl AsRef<[u8]>) {
    for file in ["Chart.yaml", "templates/settings.yaml"] {
        scratch.write(format!("chart/{file}"), std::fs::read(repo("testdata/helmfile/chart").join(file)).unwrap());
    }
    scratch.write("helmfile.yaml", text);
}

fn ensure(space: &Space, flags: &str) -> Cmd {
    space.deployer("ensure-stack -f helmfile.yaml").args(flags)
}

fn show(scratch: &Scratch, flags: &str) -> Cmd {
    scratch.deployer("stack show -f helmfile.yaml -o json").args(flags)
}

#[track_caller]
fn steps(command: Cmd) -> Vec<Value> {
    command.ok().json()["steps"].as_array().unwrap().clone()
}

fn values_of(space: &Space, release: &str) -> Value {
    serde_json::from_str(space.get("ConfigMap", release)["data"]["values"].as_str().unwrap()).unwrap()
}
