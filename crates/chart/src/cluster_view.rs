//! What a chart can learn about the cluster.

use serde_json::Value;

use deployer_core::error::{Error, Result};

/// A render asks only what the chart needs, since the answers become inputs of the release.
pub trait ClusterView: Sync {
    /// As the server reports it, such as `v1.34.1-gke.2`.
    fn kube_version(&self) -> Result<String>;

    /// The major and minor version, where the server reports them apart from its version, as in `1` and `33+`.
    fn major_and_minor(&self) -> Result<Option<[String; 2]>> {
        Ok(None)
    }

    /// Whether `group/version` or `group/version/Kind` is served.
    fn has_api(&self, api: &str) -> Result<bool>;

    /// Everything for which [`Self::has_api`] is true.
    fn api_versions(&self) -> Result<Vec<String>>;

    /// An object, or a list if `name` is empty. What is not found is an empty map.
    fn lookup(&self, api_version: &str, kind: &str, namespace: &str, name: &str) -> Result<Value>;

    /// Whether the answers are made up, and so cost nothing.
    fn is_offline(&self) -> bool {
        false
    }
}

/// What `helm template` assumes in place of a cluster.
pub struct OfflineCluster {
    kube_version: String,
    extra_apis: Vec<String>,
}

impl OfflineCluster {
    pub fn new(kube_version: Option<&str>, extra_apis: &[String]) -> Result<Self> {
        let given = kube_version.filter(|version| !version.is_empty()).unwrap_or(DEFAULT_KUBE_VERSION);
        release_numbers(given)?;
        let kube_version = format!("v{}", given.strip_prefix('v').unwrap_or(given));
        Ok(Self { kube_version, extra_apis: extra_apis.to_vec() })
    }

    fn apis(&self) -> impl Iterator<Item = &str> {
        BUILT_IN_APIS.split_ascii_whitespace().chain(self.extra_apis.iter().map(String::as_str))
    }
}

impl ClusterView for OfflineCluster {
    fn kube_version(&self) -> Result<String> {
        Ok(self.kube_version.clone())
    }

    fn has_api(&self, api: &str) -> Result<bool> {
        Ok(self.apis().any(|known| known == api))
    }

    fn api_versions(&self) -> Result<Vec<String>> {
        Ok(self.apis().map(str::to_owned).collect())
    }

    fn lookup(&self, _: &str, _: &str, _: &str, _: &str) -> Result<Value> {
        Ok(Value::Object(serde_json::Map::new()))
    }

    fn is_offline(&self) -> bool {
        true
    }
}

/// The two or more numbers that a Kubernetes version begins with: 1, 34 and 1 of `v1.34.1-gke.2`.
pub fn release_numbers(version: &str) -> Result<Vec<u64>> {
    let digits = version.trim().strip_prefix('v').unwrap_or(version.trim());
    let digits = digits.split(|c: char| !c.is_ascii_digit() && c != '.').next().unwrap_or_default();
    let numbers: Vec<u64> = digits.split('.').map_while(|number| number.parse().ok()).collect();
    if numbers.len() < 2 {
        return Err(
            Error::input(format!("{version:?} is not a Kubernetes version")).with_hint("write it as 1.34 or v1.34.1")
        );
    }
    Ok(numbers)
}

const DEFAULT_KUBE_VERSION: &str = "v1.36.0";

/// The group versions that Helm 4.2 knows without a cluster, in the order in which it lists them.
const BUILT_IN_APIS: &str = "
    v1 admissionregistration.k8s.io/v1 admissionregistration.k8s.io/v1alpha1 admissionregistration.k8s.io/v1beta1
    internal.apiserver.k8s.io/v1alpha1 apps/v1 apps/v1beta1 apps/v1beta2
    authentication.k8s.io/v1 authentication.k8s.io/v1alpha1 authentication.k8s.io/v1beta1
    authorization.k8s.io/v1 authorization.k8s.io/v1beta1 autoscaling/v1 autoscaling/v2 batch/v1 batch/v1beta1
    certificates.k8s.io/v1 certificates.k8s.io/v1beta1 certificates.k8s.io/v1alpha1
    coordination.k8s.io/v1alpha2 coordination.k8s.io/v1beta1 coordination.k8s.io/v1
    discovery.k8s.io/v1 discovery.k8s.io/v1beta1 events.k8s.io/v1 events.k8s.io/v1beta1 extensions/v1beta1
    flowcontrol.apiserver.k8s.io/v1 flowcontrol.apiserver.k8s.io/v1beta1
    flowcontrol.apiserver.k8s.io/v1beta2 flowcontrol.apiserver.k8s.io/v1beta3
    networking.k8s.io/v1 networking.k8s.io/v1beta1 node.k8s.io/v1 node.k8s.io/v1alpha1 node.k8s.io/v1beta1
    policy/v1 policy/v1beta1
    rbac.authorization.k8s.io/v1 rbac.authorization.k8s.io/v1beta1 rbac.authorization.k8s.io/v1alpha1
    resource.k8s.io/v1 resource.k8s.io/v1beta2 resource.k8s.io/v1beta1 resource.k8s.io/v1alpha3
    scheduling.k8s.io/v1alpha2 scheduling.k8s.io/v1beta1 scheduling.k8s.io/v1
    storage.k8s.io/v1beta1 storage.k8s.io/v1 storage.k8s.io/v1alpha1 storagemigration.k8s.io/v1beta1
    apiextensions.k8s.io/v1beta1 apiextensions.k8s.io/v1";
