//! Every key of a stack file. Checking a file and its JSON Schema both go by these tables.

use std::time::Duration;

use serde_json::Value;

use crate::error::{Error, Result};
use crate::stack::StepKind::{self, Chart, Component, Run, Yaml};
use crate::yaml::node::{Content, Node, suggest};

pub(in crate::stack) struct Key {
    pub name: &'static str,
    pub sort: Sort,
    /// The kinds of step that take it.
    pub kinds: &'static [StepKind],
    pub reads: Reads,
    pub description: &'static str,
}

/// What a key's value looks like.
#[derive(Clone, Copy)]
pub(in crate::stack) enum Sort {
    Text,
    Flag,
    Count,
    Duration,
    Choice(&'static [&'static str]),
    /// A list of strings, or one alone.
    Texts,
    /// True for all, or strings that name some.
    FlagOrTexts,
    /// A program and its arguments.
    Command,
    TextMap,
    Map,
    /// A list of files and of maps written in place, or one alone.
    FilesOrMaps,
    Steps,
}

/// What the expressions in a key's value may read.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(in crate::stack) enum Reads {
    Nothing,
    /// It must be known before any step runs.
    Vars,
    Outputs,
}

const fn key(
    name: &'static str,
    sort: Sort,
    kinds: &'static [StepKind],
    reads: Reads,
    description: &'static str,
) -> Key {
    Key { name, sort, kinds, reads, description }
}

const ALL: &[StepKind] = &[Yaml, Chart, Component, Run];
const INSTALLS: &[StepKind] = &[Yaml, Chart, Component];
const FETCHES: &[StepKind] = &[Yaml, Chart];
const SETS: &[StepKind] = &[Chart, Component];

use Reads::{Nothing, Outputs, Vars};
use Sort::{Choice, Count, FilesOrMaps, Flag, Map, Text, TextMap, Texts};

#[rustfmt::skip]
pub(in crate::stack) const STACK_KEYS: &[Key] = &[
    key("apiVersion", Choice(&[super::API_VERSION]), ALL, Nothing, "The version of this format."),
    key("kind", Choice(&[super::KIND]), ALL, Nothing, "What this file is."),
    key("name", Text, ALL, Nothing, "The stack's name."),
    key("namespace", Text, ALL, Vars, "The namespace of the status, and of steps that name none."),
    key("vars", Map, ALL, Nothing, "The variables, each with its default."),
    key("patches", FilesOrMaps, ALL, Vars, "Patch layers for every step, or files of them."),
    key("images", Texts, ALL, Vars, "Images for a bundle to hold, beside those that the steps name."),
    key("steps", Sort::Steps, ALL, Outputs, "What to install and run."),
];

#[rustfmt::skip]
pub(in crate::stack) const STEP_KEYS: &[Key] = &[
    key("name", Text, ALL, Nothing, "The step's name, which is also its release's."),
    key("needs", Texts, ALL, Nothing, "The steps that must be ready first."),
    key("when", Flag, ALL, Outputs, "False switches the step off."),
    key("context", Text, ALL, Vars, "The kubeconfig context of another cluster."),
    key("namespace", Text, ALL, Outputs, "The namespace of the release, and of objects that name none."),
    key("timeout", Sort::Duration, ALL, Outputs, "The time allowed, such as 90s or 5m."),
    key("images", Texts, ALL, Vars, "Images for a bundle to hold, which rendering the step ahead does not show."),

    key("yaml", FilesOrMaps, &[Yaml], Outputs, "Files, folders, URLs and objects written in place."),
    key("fieldsOnly", Flag, &[Yaml], Vars, "Set only the given fields, on objects that belong to somebody else."),
    key("fieldManager", Text, &[Yaml], Outputs, "With fieldsOnly, the field manager to write as."),

    key("chart", Text, &[Chart], Vars, "A folder, a .tgz, a URL, an oci:// reference, or a name in a repository."),
    key("repo", Text, &[Chart], Vars, "The URL of the chart's repository."),
    key("version", Text, &[Chart], Vars, "The chart's version, or a constraint on it."),
    key("sha256", Text, &[Chart], Vars, "The digest that the chart's archive must have."),
    key("saveTo", Text, &[Chart], Vars, "A path to use the chart from if it is there, and else to download it to."),
    key("valuesFiles", Texts, &[Chart], Vars, "Files of values; later ones win."),
    key("values", Map, &[Chart], Outputs, "Values, over those of the files."),
    key("valuesTemplate", Text, &[Chart], Vars, "A file with a Go template that gives values."),
    key("valuesContext", FilesOrMaps, &[Chart], Outputs, "What valuesTemplate sees: maps, or files of them."),
    key("set", Texts, SETS, Nothing, "Assignments as for --set."),
    key("setString", Texts, SETS, Nothing, "Assignments as for --set-string."),
    key("setJson", Texts, &[Chart], Nothing, "Assignments as for --set-json."),
    key("setLiteral", Texts, &[Chart], Nothing, "Assignments as for --set-literal."),
    key("setFile", TextMap, &[Chart], Vars, "For each key, the file whose text is its value."),
    key("reuseValues", Flag, &[Chart], Outputs, "Start from the values of the last revision."),
    key("resetValues", Flag, &[Chart], Outputs, "Allow dropping the values that Helm last installed with."),
    key("skipSchemaValidation", Flag, &[Chart], Outputs, "Do not check values against the chart's schema."),
    key("regenerate", Sort::FlagOrTexts, &[Chart], Outputs, "Draw generated values anew: true for all, or SECRET[:KEY]."),
    key("crds", Choice(&["create", "upgrade", "skip"]), &[Chart], Outputs, "What to do with the chart's crds/."),

    key("username", Text, FETCHES, Vars, "The user to log in as, at the host of the chart or of the first URL."),
    key("password", Text, FETCHES, Vars, "That user's password. Take it from a variable."),
    key("caFile", Text, FETCHES, Vars, "A PEM file of more certificate authorities to trust."),
    key("certFile", Text, FETCHES, Vars, "A client certificate to show."),
    key("keyFile", Text, FETCHES, Vars, "The key of certFile."),
    key("insecureSkipTlsVerify", Flag, FETCHES, Vars, "Accept any certificate from the server."),
    key("plainHttp", Flag, FETCHES, Vars, "Speak HTTP to a registry, and follow a redirect to HTTP."),

    key("component", Text, &[Component], Vars, "A built-in's name, a folder or a .tgz."),
    key("settingsFiles", Texts, &[Component], Vars, "Files of settings; later ones win."),
    key("settings", Map, &[Component], Outputs, "Settings, over those of the files."),

    key("run", Sort::Command, &[Run], Outputs, "A program and its arguments. No shell reads them."),
    key("unless", Sort::Command, &[Run], Outputs, "A check. If it exits with 0, the program is not run."),
    key("env", TextMap, &[Run], Outputs, "Environment variables for both."),
    key("files", Texts, &[Run], Vars, "The files and folders that they read, for a bundle to hold."),

    key("patches", FilesOrMaps, INSTALLS, Outputs, "Patch layers, or files of them, over those of the stack."),
    key("labels", TextMap, INSTALLS, Outputs, "Labels for every object and pod."),
    key("annotations", TextMap, INSTALLS, Outputs, "Annotations for every object and pod."),
    key("priorityClass", Text, INSTALLS, Outputs, "The priority class of every pod."),
    key("createNamespace", Flag, INSTALLS, Outputs, "False leaves a missing namespace as an error."),
    key("wait", Flag, INSTALLS, Outputs, "False ends the step once its objects are applied."),
    key("waitFor", Texts, INSTALLS, Outputs, "More to wait for, as KIND/NAME:condition=X or KIND/NAME:jsonpath={.a}=Y."),
    key("outputs", TextMap, INSTALLS, Outputs, "Fields for later steps, as KIND/NAME:.path. A final ? makes one optional."),
    key("reconcile", Flag, INSTALLS, Outputs, "Ask the objects' controller to reconcile, changed or not."),
    key("contractKinds", Texts, INSTALLS, Outputs, "More kinds that follow the contract of Gardener's extensions."),
    key("ignoreFields", Texts, INSTALLS, Outputs, "Fields to leave to others, as KIND:PATH."),
    key("validate", Choice(&["strict", "warn"]), INSTALLS, Outputs, "What an unknown field is."),
    key("recreate", Flag, INSTALLS, Outputs, "Delete and create an object whose immutable field changed."),
    key("adopt", Flag, INSTALLS, Outputs, "Take over objects or a release that are not this step's."),
    key("deleteData", Flag, INSTALLS, Outputs, "Also prune what holds data, CRDs and Namespaces."),
    key("noHooks", Flag, INSTALLS, Outputs, "Run no hooks."),
    key("rollbackOnFailure", Flag, INSTALLS, Outputs, "Undo a failed install or upgrade."),
    key("historyMax", Count, INSTALLS, Outputs, "How many revisions to keep; 0 keeps all."),
    key("newRevision", Flag, INSTALLS, Outputs, "Upgrade although nothing changed."),
    key("installOnly", Flag, INSTALLS, Vars, "Leave a deployed release alone."),
    key("reinstall", Flag, INSTALLS, Outputs, "Uninstall, then install."),
    key("recover", Flag, INSTALLS, Outputs, "Take over a release that Helm left pending."),
];

/// Keys that would do nothing without another.
pub(in crate::stack) const COMPANIONS: &[(&str, &str)] = &[
    ("fieldManager", "fieldsOnly"),
    ("valuesContext", "valuesTemplate"),
    ("username", "password"),
    ("password", "username"),
    ("certFile", "keyFile"),
    ("keyFile", "certFile"),
];

impl Key {
    /// Checks a value that holds no expression, or no longer does.
    pub fn check(&self, node: &Node) -> Result<()> {
        let (what, item) = (format!("`{}`", self.name), format!("an item of `{}`", self.name));
        let texts = |nodes: &[Node]| nodes.iter().try_for_each(|node| node.expect_text(&item).map(drop));
        match self.sort {
            _ if node.is_null() && self.name != "when" => Ok(()),
            Text => node.expect_text(&what).map(drop),
            Flag if node.scalar().and_then(Value::as_str).is_some_and(|text| text.contains("vars.")) => {
                Err(node.mismatch(&what, "true or false").with_hint("an expression is written as ${{ … }}"))
            }
            Flag => node.expect_bool(&what).map(drop),
            Count => count(node).map(drop).ok_or_else(|| node.mismatch(&what, "a whole number, 0 or more")),
            Sort::Duration => duration(node)
                .map(drop)
                .ok_or_else(|| Error::input(format!("{what} must be a time such as 90s or 5m")).at(node.at.clone())),
            Choice(choices) => match node.expect_text(&what)? {
                text if choices.contains(&text) => Ok(()),
                text => Err(Error::input(format!("{what} cannot be `{text}`"))
                    .at(node.at.clone())
                    .with_hint(suggest(text, choices.iter().copied()))),
            },
            Sort::FlagOrTexts if node.scalar().is_some_and(Value::is_boolean) => Ok(()),
            Texts | Sort::FlagOrTexts => texts(one_or_many(node)),
            Sort::Command => match &node.content {
                Content::List(words) if !words.is_empty() => texts(words),
                _ => Err(Error::input(format!("{what} must be a list: a program and its arguments"))
                    .at(node.at.clone())
                    .with_hint("for a shell, write [sh, -c, '…'] and pass values to it in `env`")),
            },
            TextMap => (node.expect_map(&what)?.iter())
                .try_for_each(|(key, value)| value.expect_text(&format!("`{key}` in {what}")).map(drop)),
            Map => node.expect_map(&what).map(drop),
            FilesOrMaps => one_or_many(node).iter().try_for_each(|node| match node.content {
                Content::Map(_) => Ok(()),
                _ => node.text().map(drop).ok_or_else(|| node.mismatch(&item, "a path or a map")),
            }),
            Sort::Steps => node.expect_list(&what).map(drop),
        }
    }
}

pub(in crate::stack) fn one_or_many(node: &Node) -> &[Node] {
    match &node.content {
        Content::List(items) => items,
        _ if node.is_null() => &[],
        _ => std::slice::from_ref(node),
    }
}

pub(super) fn count(node: &Node) -> Option<usize> {
    node.scalar()?.as_u64()?.try_into().ok()
}

pub(super) fn duration(node: &Node) -> Option<Duration> {
    let span: jiff::SignedDuration = node.text()?.parse().ok()?;
    Duration::try_from(span).ok().filter(|duration| !duration.is_zero())
}
