mod errors;
mod idempotence;
mod images;
mod settings;

use serde_json::Value;

use super::{Patch, apply_layers};
use crate::error::Result;
use crate::manifest::{self, Object};

fn objects() -> Vec<Object> {
    manifest::parse(include_str!("objects.yaml"), "objects.yaml").unwrap()
}

fn try_patch(layers: &str) -> Result<Vec<Object>> {
    let mut objects = objects();
    apply_layers(&Patch::from_yaml(layers)?, &mut objects, "home").map(|()| objects)
}

fn patched(layers: &str) -> Vec<Object> {
    try_patch(layers).unwrap_or_else(|error| panic!("{layers}\n{error}"))
}

fn deployment_pod(layers: &str) -> Value {
    patched(layers)[0].body["spec"]["template"]["spec"].take()
}
