//! Every key that kustomize knows, so that a misspelt one is never passed over in silence.

use deployer_core::error::{Error, Result};
use deployer_core::yaml::node::{Content, Node, suggest};

use crate::Host;
use crate::keys::Keys;

/// The keys of each sort of map. `KEY:SORT` is a key that holds a map of that sort, or a list of them.
fn keys_of(sort: &str) -> &'static [&'static str] {
    const KINDS: &str = "group version kind";
    const OBJECT: &str = "apiVersion kind metadata";
    const FIELDS: &str = "fieldSpecs:fieldSpec";
    const GENERATOR: &str = "name namespace behavior literals files envs env options:generatorOptions";
    const GLOBALS: &str = "chartHome configHome";
    const CHART: &str = "name version repo releaseName namespace additionalValuesFiles valuesFile valuesInline \
        valuesMerge includeCRDs skipHooks apiVersions kubeVersion nameTemplate skipTests debug devel";
    const PATCH: &str = "path patch target:selector options:patchOptions";
    const REPLACEMENT: &str = "source:source sourceValue targets:target";
    match sort {
        "Kustomization" => {
            &["apiVersion kind metadata:metadata openapi:openapi buildMetadata sortOptions:sortOptions \
            resources bases components crds configurations generators transformers validators \
            namespace namePrefix nameSuffix commonLabels labels:labels commonAnnotations \
            patches:patch patchesJson6902:patch patchesStrategicMerge images:image imageTags:image \
            replicas:replica replacements:replacementOrPath vars:var \
            configMapGenerator:configMap secretGenerator:secret generatorOptions:generatorOptions \
            helmCharts:chart helmGlobals:helmGlobals helmChartInflationGenerator:oldChart"]
        }
        "metadata" => &["name namespace labels annotations"],
        "openapi" => &["path version"],
        "sortOptions" => &["order legacySortOptions:legacySortOptions"],
        "legacySortOptions" => &["orderFirst orderLast"],
        "labels" => &["pairs includeSelectors includeTemplates fields:fieldSpec"],
        "fieldSpec" => &[KINDS, "path create"],
        "patch" => &[PATCH],
        "patchOptions" => &["allowNameChange allowKindChange"],
        "selector" => &[KINDS, "name namespace labelSelector annotationSelector"],
        "image" => &["name newName newTag tagSuffix digest"],
        "replica" => &["name count"],
        "replacement" => &[REPLACEMENT],
        "replacementOrPath" => &[REPLACEMENT, "path"],
        "source" => &[KINDS, "name namespace fieldPath options:fieldOptions"],
        "target" => &["select:selector reject:selector fieldPaths options:fieldOptions"],
        "fieldOptions" => &["delimiter index create encoding"],
        "var" => &["name objref:objref fieldref:fieldref"],
        "objref" => &[KINDS, "apiVersion name namespace"],
        "fieldref" => &["fieldPath"],
        "configMap" => &[GENERATOR],
        "secret" => &[GENERATOR, "type"],
        "generatorOptions" => &["labels annotations disableNameSuffixHash immutable"],
        "chart" => &[CHART],
        "helmGlobals" => &[GLOBALS],
        "oldChart" => &["chartName chartVersion chartRepoUrl chartHome chartRepoName helmBin helmHome values \
            valuesLocal valuesMerge releaseName releaseNamespace extraArgs"],
        "configuration" => &["namePrefix:fieldSpec nameSuffix:fieldSpec namespace:fieldSpec commonLabels:fieldSpec \
            labels:fieldSpec templateLabels:fieldSpec commonAnnotations:fieldSpec varReference:fieldSpec \
            images:fieldSpec replicas:fieldSpec nameReference:nameReference"],
        "nameReference" => &[KINDS, FIELDS],
        "valueTarget" => &["selector:selector fieldPath filePathPosition"],
        "account" => &["name namespace projectId"],

        "ConfigMapGenerator" => &[OBJECT, GENERATOR],
        "SecretGenerator" => &[OBJECT, GENERATOR, "type"],
        "HelmChartInflationGenerator" => &[OBJECT, GLOBALS, CHART],
        "IAMPolicyGenerator" => &[OBJECT, "cloud kubernetesService:account serviceAccount:account"],
        "AnnotationsTransformer" => &[OBJECT, FIELDS, "annotations"],
        "LabelTransformer" => &[OBJECT, FIELDS, "labels"],
        "ImageTagTransformer" => &[OBJECT, FIELDS, "imageTag:image"],
        "NamespaceTransformer" => &[OBJECT, FIELDS, "unsetOnly setRoleBindingSubjects"],
        "PrefixTransformer" => &[OBJECT, FIELDS, "prefix"],
        "SuffixTransformer" => &[OBJECT, FIELDS, "suffix"],
        "PrefixSuffixTransformer" => &[OBJECT, FIELDS, "prefix suffix"],
        "ReplicaCountTransformer" => &[OBJECT, FIELDS, "replica:replica"],
        "PatchTransformer" => &[OBJECT, PATCH],
        "PatchJson6902Transformer" => &[OBJECT, "target:selector path jsonOp"],
        "PatchStrategicMergeTransformer" => &[OBJECT, "paths patches"],
        "ReplacementTransformer" => &[OBJECT, "replacements:replacementOrPath"],
        "ValueAddTransformer" => &[OBJECT, "value targetFilePath targets:valueTarget"],
        _ => &[OBJECT],
    }
}

/// Fails at the first key that a map of this `sort` does not have.
pub fn refuse_unknown(node: &Node, sort: &str) -> Result<()> {
    walk(node, sort, "the file", &Err)
}

/// For the files in which kustomize accepts unknown keys, and so people have some.
pub fn warn_of_unknown(node: &Node, sort: &str, host: &dyn Host) -> Result<()> {
    walk(node, sort, "the file", &|error| {
        host.warn(format!(
            "{}: {}, which kustomize ignores too",
            error.location().unwrap_or(&node.at),
            error.message()
        ));
        Ok(())
    })
}

fn walk(node: &Node, sort: &str, what: &str, report: &dyn Fn(Error) -> Result<()>) -> Result<()> {
    let known = || {
        let words = keys_of(sort).iter().flat_map(|words| words.split(' '));
        words.map(|word| word.split_once(':').unwrap_or((word, "")))
    };
    for (key, value) in node.expect_map(what)? {
        match known().find(|(name, _)| name.eq_ignore_ascii_case(key)) {
            None => {
                let hint = suggest(key, known().map(|(name, _)| name));
                report(value.error(format!("unknown key `{key}` in {what}")).with_hint(hint))?;
            }
            Some((_, "")) => {}
            Some((_, inner)) => {
                let (maps, what) = match &value.content {
                    Content::List(items) => (&items[..], format!("an item of `{key}`")),
                    _ => (std::slice::from_ref(value), format!("`{key}`")),
                };
                maps.iter().filter(|map| !map.is_null()).try_for_each(|map| walk(map, inner, &what, report))?;
                if matches!(value.content, Content::List(_)) && !holds_list(key) {
                    return Err(value.mismatch(&format!("`{key}`"), "a map"));
                }
            }
        }
    }
    Ok(())
}

/// A list in the place of a single map would otherwise read as an empty map, and a `target` would match everything.
fn holds_list(key: &str) -> bool {
    let single = "metadata openapi sortOptions legacySortOptions generatorOptions helmGlobals options target select \
        selector source objref fieldref imageTag replica kubernetesService serviceAccount";
    !single.split(' ').any(|name| name.eq_ignore_ascii_case(key))
}
