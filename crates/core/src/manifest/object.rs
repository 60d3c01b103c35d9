//! One Kubernetes object, as plain data.

use serde_json::Value;

use crate::error::{Error, Location};
use crate::report::ObjectId;

/// An object to apply, and where it came from. Its body is a map with `apiVersion` and `kind`.
#[derive(Clone, Debug)]
pub struct Object {
    pub body: Value,
    pub origin: Location,
}

impl Object {
    pub fn api_version(&self) -> &str {
        self.body["apiVersion"].as_str().unwrap_or_default()
    }

    pub fn group(&self) -> &str {
        self.api_version().split_once('/').map_or("", |(group, _)| group)
    }

    pub fn kind(&self) -> &str {
        self.body["kind"].as_str().unwrap_or_default()
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind() == kind && self.group() == group
    }

    pub fn is_crd(&self) -> bool {
        self.is("apiextensions.k8s.io", "CustomResourceDefinition")
    }

    /// Empty for an object with only `generateName`.
    pub fn name(&self) -> &str {
        self.body["metadata"]["name"].as_str().unwrap_or_default()
    }

    pub fn namespace(&self) -> Option<&str> {
        self.body["metadata"]["namespace"].as_str().filter(|namespace| !namespace.is_empty())
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.body["metadata"]["annotations"][key].as_str()
    }

    pub fn set_label(&mut self, key: &str, value: &str) {
        *entry(&mut self.body, &["metadata", "labels", key]) = value.into();
    }

    pub fn set_annotation(&mut self, key: &str, value: &str) {
        *entry(&mut self.body, &["metadata", "annotations", key]) = value.into();
    }

    pub fn id(&self) -> ObjectId {
        ObjectId::new(self.group(), self.kind(), self.namespace(), self.name())
    }

    /// Names this object and its place in `error`.
    pub fn blame(&self, error: Error) -> Error {
        error.at(self.origin.clone()).on(self.id())
    }
}

/// The value at `path`, made on the way if need be. Whatever is in the way and is not a map is replaced.
pub fn entry<'a>(value: &'a mut Value, path: &[&str]) -> &'a mut Value {
    path.iter().fold(value, |parent, key| {
        if !parent.is_object() {
            *parent = Value::Null;
        }
        &mut parent[*key]
    })
}

/// Whether the API server stores the group's objects as Go structs, to which null, absent and empty are all one.
/// Listed in full, since custom resources use groups that end in `k8s.io` too.
pub fn is_built_in(group: &str) -> bool {
    matches!(group, "" | "apps" | "autoscaling" | "batch" | "extensions" | "policy")
        || matches!(
            group.strip_suffix(".k8s.io"),
            Some(
                "admissionregistration"
                    | "apiextensions"
                    | "apiregistration"
                    | "authentication"
                    | "authorization"
                    | "certificates"
                    | "coordination"
                    | "discovery"
                    | "events"
                    | "flowcontrol.apiserver"
                    | "networking"
                    | "node"
                    | "rbac.authorization"
                    | "resource"
                    | "scheduling"
                    | "storage"
            )
        )
}
