//! The keys of a helmfile and their types. Whether a release can do what a key asks is decided when it becomes a step.

use deployer_core::error::{Error, Result};
use deployer_core::yaml::Scalar;
use deployer_core::yaml::node::{Content, Node, suggest};
use serde_json::Value;

use Shape::{Choice, Flag, List, Named, Number, OneOrList, PathOr, Record, Text, Unchecked, Values};

enum Shape {
    Text,
    Choice(&'static [&'static str]),
    Flag,
    Number,
    /// A map with any content.
    Values,
    Unchecked,
    PathOr(&'static Shape),
    List(&'static Shape),
    OneOrList(&'static Shape),
    /// A map whose keys the user chooses.
    Named(&'static Shape),
    /// What messages call it, and its keys.
    Record(&'static str, &'static [Keys]),
}

/// Keys of one shape share an entry, parted by spaces.
type Keys = &'static [(&'static str, Shape)];

const TEXTS: Shape = List(&Text);
const ENTRIES: Shape = List(&PathOr(&Values));

const MISSING_FILES: Keys = &[
    ("missingFileHandler", Choice(&["Error", "Warn", "Info", "Debug"])),
    ("missingFileHandlerConfig", Record("`missingFileHandlerConfig`", &[&[("ignoreMissingGitBranch", Flag)]])),
];

const HOOK: Keys =
    &[("name command", Text), ("events args", TEXTS), ("kubectlApply", Named(&Text)), ("showlogs", Flag)];
const HOOKS: Shape = List(&Record("a hook", &[HOOK]));

/// What both `helmDefaults` and a release take.
const SETTINGS: Keys = &[
    ("kubeContext keyring postRenderer cascade trackMode serverSide", Text),
    ("verify enableDNS devel wait waitForJobs recreatePods force forceConflicts atomic cleanupOnFail", Flag),
    ("createNamespace reuseValues skipDeps skipRefresh skipSchemaValidation insecureSkipTLSVerify plainHttp", Flag),
    ("disableValidation disableOpenAPIValidation disableAutoDetectedKubeVersionForDiff", Flag),
    ("deleteWait syncReleaseLabels takeOwnership rollbackOnFailure", Flag),
    ("timeout historyMax waitRetries deleteTimeout helmStuckGrace", Number),
    ("postRendererArgs suppressOutputLineRegex", TEXTS),
];

const ASSIGNMENT: Keys = &[("name value file", Text), ("values", TEXTS)];
const INHERIT: Keys = &[
    ("template", Text),
    ("except", List(&Choice(&["labels", "values", "valuesTemplate", "set", "setString", "setTemplate", "secrets"]))),
];

const RELEASE_ONLY: Keys = &[
    ("name namespace chart directory chartPath version condition description kubeVersion valuesPathPrefix", Text),
    ("installedTemplate waitTemplate verifyTemplate updateStrategy forceNamespace", Text),
    (
        "installed disableValidationOnInstall suppressDiff forceGoGetter trackLogs trackFailedLogs trackFailOnError",
        Flag,
    ),
    ("needs apiVersions unitTests adopt trackKinds skipKinds", TEXTS),
    ("values valuesTemplate secrets jsonPatches strategicMergePatches transformers", ENTRIES),
    ("set setString setTemplate env", List(&Record("an assignment", &[ASSIGNMENT]))),
    ("labels", Named(&Text)),
    ("hooks", HOOKS),
    ("inherit", OneOrList(&Record("`inherit`", &[INHERIT]))),
    ("dependencies trackResources trackTimeout kubedogQPS kubedogBurst", Unchecked),
];
const RELEASE: Shape = Record("a release", &[RELEASE_ONLY, SETTINGS, MISSING_FILES]);

const ENVIRONMENT: Keys = &[
    ("values", ENTRIES),
    ("secrets", TEXTS),
    ("kubeContext", Text),
    ("mergeStrategy", Choice(&["override", "fallback"])),
];

const REPOSITORY: Keys = &[
    ("name url caFile certFile keyFile username password registryConfig managed keyring", Text),
    ("oci verify passCredentials skipTLSVerify plainHttp", Flag),
];

const NESTED: Keys = &[("path", Text), ("selectors", TEXTS), ("selectorsInherited", Flag), ("values", ENTRIES)];

const STATE: Keys = &[
    ("kubeContext namespace chart kubeVersion lockFilePath helmBinary kustomizeBinary", Text),
    ("bases apiVersions", TEXTS),
    ("values", ENTRIES),
    ("environments", Named(&Record("an environment", &[ENVIRONMENT, MISSING_FILES]))),
    (
        "helmDefaults",
        Record("`helmDefaults`", &[SETTINGS, &[("args diffArgs syncArgs templateArgs", TEXTS), ("skipCRDs", Flag)]]),
    ),
    ("helmfiles", List(&PathOr(&Record("an item of `helmfiles`", &[NESTED])))),
    ("repositories", List(&Record("a repository", &[REPOSITORY]))),
    ("commonLabels", Named(&Text)),
    ("releases", List(&RELEASE)),
    ("templates", Named(&RELEASE)),
    ("defaultInherit", OneOrList(&Text)),
    ("hooks", HOOKS),
];

/// Checks a document of a helmfile. Afterwards every value has its type, and no key or list holds a null.
pub fn check(document: &mut Node) -> Result<()> {
    const HELMFILE: Shape = Record("the helmfile", &[STATE, MISSING_FILES]);
    conform(document, &HELMFILE, "a helmfile")
}

/// Reads a boolean in any of YAML's spellings, as helmfile does where it expects one.
pub fn flag(text: &str) -> Option<bool> {
    if let Scalar::Bool(flag) = Scalar::of_plain(text) { Some(flag) } else { None }
}

fn conform(node: &mut Node, shape: &Shape, what: &str) -> Result<()> {
    let value: Value = match shape {
        Text | Choice(_) | PathOr(_) if node.scalar().is_some() => {
            let text = node.text().map(str::to_owned);
            let text =
                text.or_else(|| node.scalar().filter(|it| !it.is_null()).map(Value::to_string)).unwrap_or_default();
            if let Choice(choices) = shape
                && !text.is_empty()
                && !choices.contains(&text.as_str())
            {
                let error = Error::input(format!("{what} cannot be `{text}`")).at(node.at.clone());
                return Err(error.with_hint(suggest(&text, choices.iter().copied())));
            }
            text.into()
        }
        Text | Choice(_) => return Err(node.mismatch(what, "a string")),
        Flag => node.text().and_then(flag).map_or_else(|| node.expect_bool(what), Ok)?.into(),
        Number => node.scalar().and_then(Value::as_i64).ok_or_else(|| node.mismatch(what, "a whole number"))?.into(),
        Values => return node.expect_map(what).map(drop),
        Unchecked => return Ok(()),
        PathOr(other) => return conform(node, other, what),
        List(item) | OneOrList(item) => return conform_list(node, item, matches!(shape, OneOrList(_)), what),
        Named(_) | Record(..) => return conform_map(node, shape, what),
    };
    node.content = Content::Scalar { value, written: None };
    Ok(())
}

fn conform_list(node: &mut Node, item: &Shape, takes_one: bool, what: &str) -> Result<()> {
    if takes_one && !matches!(node.content, Content::List(_)) {
        node.content = Content::List(vec![node.clone()]);
    }
    let Content::List(items) = &mut node.content else { return Err(node.mismatch(what, "a list")) };
    items.retain(|it| !it.is_null());
    let what = format!("an item of {what}");
    items.iter_mut().try_for_each(|it| conform(it, item, &what))
}

fn conform_map(node: &mut Node, shape: &Shape, what: &str) -> Result<()> {
    if node.is_null() {
        node.content = Content::Map(Vec::new());
    }
    let Content::Map(entries) = &mut node.content else { return Err(node.mismatch(what, "a map")) };
    for (key, value) in entries.iter_mut() {
        match shape {
            Record(record, groups) => {
                let known = groups.iter().copied().flatten();
                let mut known = known.flat_map(|(names, shape)| names.split(' ').map(move |name| (name, shape)));
                let all = known.clone().map(|(name, _)| name);
                let Some((_, shape)) = known.find(|(name, _)| name == key) else {
                    let error = Error::input(format!("unknown key `{key}` in {record}")).at(value.at.clone());
                    return Err(error.with_hint(suggest(key, all)));
                };
                if !value.is_null() {
                    conform(value, shape, &format!("`{key}`"))?;
                }
            }
            Named(shape) => conform(value, shape, &format!("`{key}` in {what}"))?,
            _ => {}
        }
    }
    entries.retain(|(_, value)| !value.is_null());
    Ok(())
}
