//! The fields that kustomize changes with no configuration.
//!
//! The gaps are kustomize's too. A ReplicaSet's `serviceAccountName`, for one, does not follow a rename.

use std::sync::OnceLock;

use super::{FieldSpec, Kinds, Purpose};

pub(super) fn specs(purpose: Purpose) -> &'static [FieldSpec] {
    const PURPOSES: usize = Purpose::NameReference as usize + 1;
    static TABLES: [OnceLock<Vec<FieldSpec>>; PURPOSES] = [const { OnceLock::new() }; PURPOSES];
    TABLES[purpose as usize].get_or_init(|| match purpose {
        Purpose::NamePrefix | Purpose::NameSuffix => fields(ANY, "metadata/name"),
        Purpose::Namespace => namespaces(),
        Purpose::CommonLabels => [selectors(), template_labels()].concat(),
        Purpose::Labels => Vec::new(),
        Purpose::TemplateLabels => template_labels(),
        Purpose::Annotations => template_metadata("annotations", "StatefulSet"),
        Purpose::Vars => vars(),
        Purpose::Images => {
            let in_pod = "{containers[]/image,initContainers[]/image,volumes[]/image/reference}";
            created(ANY, &format!("{{spec,spec/template/spec}}/{in_pod}"))
        }
        Purpose::Replicas => created("Deployment ReplicationController ReplicaSet StatefulSet", "spec/replicas"),
        Purpose::NameReference => name_references(),
    })
}

const ANY: &str = "";

/// `KIND`, `GROUP/KIND` or `GROUP/VERSION/KIND`. An empty part stands for any.
fn kinds(name: &str) -> Kinds {
    let (rest, kind) = name.rsplit_once('/').unwrap_or(("", name));
    let (group, version) = rest.split_once('/').unwrap_or((rest, ""));
    Kinds::new(group, version, kind)
}

/// Spells out the alternatives in braces, as a shell does.
fn expand(pattern: &str) -> Vec<String> {
    let braces = pattern.split_once('{').and_then(|(before, rest)| Some((before, rest.split_once('}')?)));
    let Some((before, (choices, after))) = braces else { return vec![pattern.to_owned()] };
    choices.split(',').flat_map(|choice| expand(&format!("{before}{choice}{after}"))).collect()
}

/// A spec for each of the kinds in `names` and each of the `paths`.
fn fields(names: &str, paths: &str) -> Vec<FieldSpec> {
    let paths = expand(paths);
    names.split(' ').flat_map(|name| paths.iter().map(move |path| FieldSpec::new(kinds(name), path, false))).collect()
}

fn created(names: &str, paths: &str) -> Vec<FieldSpec> {
    fields(names, paths).into_iter().map(|spec| FieldSpec { create: true, ..spec }).collect()
}

/// As [`fields`], with `paths` starting at the spec of each kind's pod.
fn in_pods(names: &str, paths: &str) -> Vec<FieldSpec> {
    let pod_of = |name: &str| match name.rsplit('/').next() {
        Some("Pod") => "spec",
        Some("PodTemplate") => "template/spec",
        Some("CronJob") => "spec/jobTemplate/spec/template/spec",
        _ => "spec/template/spec",
    };
    names.split(' ').flat_map(|name| fields(name, &format!("{}/{paths}", pod_of(name)))).collect()
}

fn namespaces() -> Vec<FieldSpec> {
    [
        created("Namespace", "metadata/name"),
        created("apiregistration.k8s.io/APIService", "spec/service/namespace"),
        fields(
            "apiextensions.k8s.io/CustomResourceDefinition",
            "spec/conversion/webhook/clientConfig/service/namespace",
        ),
    ]
    .concat()
}

/// The `labels` or `annotations` of every object, and of the templates in workloads.
fn template_metadata(field: &str, stateful_set: &str) -> Vec<FieldSpec> {
    let workloads = format!("/v1/ReplicationController Deployment ReplicaSet DaemonSet {stateful_set} batch/Job");
    [
        created(ANY, &format!("metadata/{field}")),
        created(&workloads, &format!("spec/template/metadata/{field}")),
        created("batch/CronJob", &format!("spec/{{jobTemplate,jobTemplate/spec/template}}/metadata/{field}")),
    ]
    .concat()
}

fn template_labels() -> Vec<FieldSpec> {
    let claims = created("apps/StatefulSet", "spec/volumeClaimTemplates[]/metadata/labels");
    [template_metadata("labels", "apps/StatefulSet"), claims].concat()
}

fn selectors() -> Vec<FieldSpec> {
    let terms = "affinity/{podAffinity,podAntiAffinity}/\
        {preferredDuringSchedulingIgnoredDuringExecution/podAffinityTerm,requiredDuringSchedulingIgnoredDuringExecution}";
    [
        created("/v1/Service /v1/ReplicationController", "spec/selector"),
        created("Deployment ReplicaSet DaemonSet apps/StatefulSet", "spec/selector/matchLabels"),
        in_pods("apps/Deployment apps/StatefulSet", &format!("{terms}/labelSelector/matchLabels")),
        in_pods("apps/Deployment apps/StatefulSet", "topologySpreadConstraints/labelSelector/matchLabels"),
        fields("batch/Job policy/PodDisruptionBudget", "spec/selector/matchLabels"),
        fields("batch/CronJob", "spec/jobTemplate/spec/selector/matchLabels"),
        fields("networking.k8s.io/NetworkPolicy", "{spec,spec/ingress/from,spec/egress/to}/podSelector/matchLabels"),
    ]
    .concat()
}

fn vars() -> Vec<FieldSpec> {
    let in_containers = "{containers,initContainers}/{args,command,env/value,volumeMounts/mountPath}";
    [
        in_pods("Pod Deployment ReplicaSet DaemonSet StatefulSet Job CronJob", in_containers),
        in_pods("Pod Deployment ReplicaSet DaemonSet Job", "volumes/nfs/server"),
        fields("CronJob", "spec/jobTemplate/spec/template/volumes/nfs/server"),
        fields("StatefulSet", "spec/volumeClaimTemplates/spec/nfs/server"),
        fields("PersistentVolume", "spec/nfs/server"),
        fields("Deployment", "spec/template/metadata/annotations"),
        fields("Ingress", "spec/{rules/host,tls/hosts,tls/secretName}"),
        fields("Service", "spec/ports/{port,targetPort}"),
        fields(ANY, "metadata/{labels,annotations}"),
    ]
    .concat()
}

fn name_references() -> Vec<FieldSpec> {
    const MOUNTING: &str = "/v1/Pod PodTemplate Deployment ReplicaSet DaemonSet StatefulSet Job CronJob";
    const RUNNING: &str = "Pod Deployment ReplicationController DaemonSet StatefulSet Job CronJob";
    const BINDINGS: &str = "rbac.authorization.k8s.io/RoleBinding rbac.authorization.k8s.io/ClusterRoleBinding";
    const WEBHOOKS: &str = "admissionregistration.k8s.io/ValidatingWebhookConfiguration \
        admissionregistration.k8s.io/MutatingWebhookConfiguration";
    let config_maps = [
        in_pods(MOUNTING, "{volumes,volumes/projected/sources}/configMap/name"),
        in_pods(MOUNTING, "{containers,initContainers}/{env/valueFrom/configMapKeyRef,envFrom/configMapRef}/name"),
        fields("Node", "spec/configSource/configMap"),
        fields("Role ClusterRole", "rules/resourceNames"),
        fields("Ingress", r"metadata/annotations/nginx.ingress.kubernetes.io\/fastcgi-params-configmap"),
    ];
    let secrets = [
        in_pods(MOUNTING, "{volumes/secret/secretName,volumes/projected/sources/secret/name,imagePullSecrets/name}"),
        in_pods(MOUNTING, "{containers,initContainers}/{env/valueFrom/secretKeyRef,envFrom/secretRef}/name"),
        in_pods("serving.knative.dev/v1/Service", "containers/env/valueFrom/secretKeyRef/name"),
        fields("Ingress", "spec/tls/secretName"),
        fields("Ingress", r"metadata/annotations/{ingress,nginx.ingress}.kubernetes.io\/auth-secret"),
        fields("Ingress", r"metadata/annotations/nginx.ingress.kubernetes.io\/auth-tls-secret"),
        fields("ServiceAccount", "imagePullSecrets/name"),
        fields("StorageClass", "parameters/{secretName,adminSecretName,userSecretName,secretRef}"),
        fields("Role ClusterRole", "rules/resourceNames"),
        fields("PersistentVolume", "spec/azureFile/secretName"),
    ];
    let services = [
        fields("apps/StatefulSet", "spec/serviceName"),
        fields("Ingress", "spec/{backend,rules/http/paths/backend}/serviceName"),
        fields("Ingress", "spec/{defaultBackend,rules/http/paths/backend}/service/name"),
        fields("apiregistration.k8s.io/APIService", "spec/service/name"),
        fields(WEBHOOKS, "webhooks/clientConfig/service"),
    ];
    let storage_classes = [
        fields("PersistentVolume PersistentVolumeClaim", "spec/storageClassName"),
        fields("StatefulSet", "spec/volumeClaimTemplates/spec/storageClassName"),
    ];
    let volumes = [fields("PersistentVolumeClaim", "spec/volumeName"), fields("ClusterRole", "rules/resourceNames")];
    let policies = fields("admissionregistration.k8s.io/ValidatingAdmissionPolicyBinding", "spec/policyName");
    let scaled = || fields("HorizontalPodAutoscaler", "spec/scaleTargetRef/name");
    let by_target = [
        ("storage.k8s.io/v1/StorageClass", storage_classes.concat()),
        ("/v1/ServiceAccount", [fields(BINDINGS, "subjects"), in_pods(RUNNING, "serviceAccountName")].concat()),
        ("rbac.authorization.k8s.io/Role", fields("rbac.authorization.k8s.io/RoleBinding", "roleRef/name")),
        ("rbac.authorization.k8s.io/ClusterRole", fields(BINDINGS, "roleRef/name")),
        ("/v1/ConfigMap", config_maps.concat()),
        ("/v1/Secret", secrets.concat()),
        ("/v1/Service", services.concat()),
        ("scheduling.k8s.io/v1/PriorityClass", in_pods(RUNNING, "priorityClassName")),
        ("/v1/PersistentVolume", volumes.concat()),
        ("/v1/PersistentVolumeClaim", in_pods(RUNNING, "volumes/persistentVolumeClaim/claimName")),
        ("Deployment", scaled()),
        ("StatefulSet", scaled()),
        ("admissionregistration.k8s.io/ValidatingAdmissionPolicy", policies),
        ("ReplicaSet", scaled()),
        ("ReplicationController", scaled()),
    ];
    let refer = |(target, specs): (&'static str, Vec<FieldSpec>)| {
        specs.into_iter().map(move |spec| FieldSpec { refers_to: kinds(target), ..spec })
    };
    by_target.into_iter().flat_map(refer).collect()
}
