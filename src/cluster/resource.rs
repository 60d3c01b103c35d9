//! A kind of object, as the API server serves it.

use crate::fetch::url_escape;
use crate::report::ObjectId;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Resource {
    pub group: String,
    pub version: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
    /// Whether `status` is written apart from the rest.
    pub has_status: bool,
}

impl Resource {
    /// A kind that every cluster serves, for our own reads and writes. Users' kinds come from discovery.
    pub fn built_in(api_version: &str, kind: &str, plural: &str, namespaced: bool) -> Self {
        let (group, version) = split_api_version(api_version);
        let (group, version, kind, plural) = (group.into(), version.into(), kind.into(), plural.into());
        Self { group, version, kind, plural, namespaced, has_status: false }
    }

    pub fn secrets() -> Self {
        Self::built_in("v1", "Secret", "secrets", true)
    }

    pub fn config_maps() -> Self {
        Self::built_in("v1", "ConfigMap", "configmaps", true)
    }

    pub fn pods() -> Self {
        Self::built_in("v1", "Pod", "pods", true)
    }

    pub fn volume_claims() -> Self {
        Self::built_in("v1", "PersistentVolumeClaim", "persistentvolumeclaims", true)
    }

    pub fn nodes() -> Self {
        Self::built_in("v1", "Node", "nodes", false)
    }

    pub fn namespaces() -> Self {
        Self { has_status: true, ..Self::built_in("v1", "Namespace", "namespaces", false) }
    }

    pub fn definitions() -> Self {
        Self::built_in("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", false)
    }

    /// The CustomResourceDefinition of this kind, if it is a custom one.
    pub fn definition_id(&self) -> ObjectId {
        Self::definitions().id(None, &format!("{}.{}", self.plural, self.group))
    }

    pub fn api_version(&self) -> String {
        if self.group.is_empty() { self.version.clone() } else { format!("{}/{}", self.group, self.version) }
    }

    pub fn id(&self, namespace: Option<&str>, name: &str) -> ObjectId {
        ObjectId::new(&self.group, &self.kind, namespace.filter(|_| self.namespaced), name)
    }

    pub(super) fn path(&self, namespace: Option<&str>, name: Option<&str>) -> String {
        let mut segments = if self.group.is_empty() { vec!["api"] } else { vec!["apis", &self.group] };
        segments.push(&self.version);
        if let Some(namespace) = namespace.filter(|_| self.namespaced) {
            segments.extend(["namespaces", namespace]);
        }
        segments.push(&self.plural);
        segments.extend(name);
        segments.into_iter().flat_map(|segment| ["/"].into_iter().chain(url_escape(segment))).collect()
    }
}

pub(super) fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_one_segment_of_the_path() {
        let roles = Resource::built_in("rbac.authorization.k8s.io/v1", "Role", "roles", true);
        assert_eq!(
            roles.path(Some("team"), Some("a:b/c?d#e")),
            "/apis/rbac.authorization.k8s.io/v1/namespaces/team/roles/a%3Ab%2Fc%3Fd%23e"
        );
        assert_eq!(Resource::namespaces().path(Some("ignored"), None), "/api/v1/namespaces");
    }
}
