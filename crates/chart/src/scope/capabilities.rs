//! `.Capabilities` and `lookup`: the cluster is asked only what a template reads.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use crate::ClusterView;
use crate::cluster_view::release_numbers;
use deployer_core::error::Result;
use deployer_gotemplate::{CallError, CallResult, Context, Function, Host, List, Map, Object, Param, Value};

/// What templates can ask the [`ClusterHost`].
pub(crate) struct Question;

impl Question {
    pub const LOOKUP: &str = "lookup";
    const KUBE_VERSION: &str = "the Kubernetes version";
    const HAS_API: &str = "the list of APIs";
}

/// The answers so far.
///
/// Printing or ranging over `.Capabilities` gives no chance to ask. The read is noted as a miss instead, and the chart
/// is rendered again once everything is known.
#[derive(Default)]
struct Known {
    version: OnceCell<Value>,
    apis: OnceCell<Value>,
    missed: Cell<bool>,
}

impl Known {
    fn read(&self, answer: &OnceCell<Value>) -> Option<Value> {
        self.missed.set(self.missed.get() || answer.get().is_none());
        answer.get().cloned()
    }
}

pub(crate) struct ClusterHost<'a> {
    cluster: &'a dyn ClusterView,
    known: Rc<Known>,
}

impl<'a> ClusterHost<'a> {
    pub fn new(cluster: &'a dyn ClusterView) -> Result<Self> {
        let host = Self { cluster, known: Rc::default() };
        if cluster.is_offline() {
            host.learn_everything()?;
        }
        Ok(host)
    }

    pub fn capabilities(&self) -> Value {
        Value::object(Capabilities(self.known.clone()))
    }

    /// Whether a template has read an answer that was not there, so that its output is wrong.
    pub fn has_missed(&self) -> bool {
        self.known.missed.get()
    }

    pub fn learn_everything(&self) -> Result<()> {
        self.kube_version()?;
        let apis = self.cluster.api_versions()?;
        self.known.apis.get_or_init(|| List::of_strings(apis).into());
        Ok(())
    }

    fn kube_version(&self) -> Result<Value> {
        if let Some(version) = self.known.version.get() {
            return Ok(version.clone());
        }
        let version = self.cluster.kube_version()?;
        let numbers: Vec<_> = release_numbers(&version)?.iter().map(u64::to_string).collect();
        let normalized = if self.cluster.is_offline() { format!("v{}", numbers.join(".")) } else { String::new() };
        let [major, minor] = self.cluster.major_and_minor()?.unwrap_or_else(|| [0, 1].map(|at| numbers[at].clone()));
        let version = KubeVersion { version, normalized, major, minor };
        Ok(self.known.version.get_or_init(|| Value::object(version)).clone())
    }
}

impl Host for ClusterHost<'_> {
    fn ask(&self, question: &str, args: &[Value]) -> CallResult {
        let arg = |index: usize| args.get(index).and_then(Value::as_str).unwrap_or_default();
        match question {
            Question::KUBE_VERSION => Ok(self.kube_version()?),
            Question::HAS_API => Ok(self.cluster.has_api(arg(0))?.into()),
            Question::LOOKUP => Ok(match self.cluster.lookup(arg(0), arg(1), arg(2), arg(3))? {
                serde_json::Value::Null => Map::new().into(),
                found => Value::from_json_with_integers(&found),
            }),
            _ => Err(CallError::new(format!("{question} is not available in a chart"))),
        }
    }
}

struct Capabilities(Rc<Known>);

impl Object for Capabilities {
    fn type_name(&self) -> &'static str {
        "*common.Capabilities"
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        vec![
            ("KubeVersion", self.0.read(&self.0.version).unwrap_or_default()),
            ("APIVersions", Value::object(ApiVersions(self.0.clone()))),
            ("HelmVersion", Value::object(HelmVersion)),
        ]
    }

    fn field(&self, context: &mut Context<'_>, name: &str) -> CallResult<Option<Value>> {
        Ok(match name {
            "KubeVersion" => Some(context.ask(Question::KUBE_VERSION, &[])?),
            "APIVersions" => Some(Value::object(ApiVersions(self.0.clone()))),
            "HelmVersion" => Some(Value::object(HelmVersion)),
            _ => None,
        })
    }

    fn method(&self, name: &str) -> Option<Function> {
        (name == "Copy").then_some(Function::new(&[], |_, args| Ok(args.receiver().clone())))
    }
}

struct ApiVersions(Rc<Known>);

impl Object for ApiVersions {
    fn type_name(&self) -> &'static str {
        "common.VersionSet"
    }

    fn method(&self, name: &str) -> Option<Function> {
        (name == "Has")
            .then_some(Function::new(&[Param::Str], |context, args| context.ask(Question::HAS_API, args.all())))
    }

    fn underlying(&self) -> Option<Value> {
        Some(self.0.read(&self.0.apis).unwrap_or_else(|| List::nil(List::STRINGS).into()))
    }
}

struct KubeVersion {
    version: String,
    /// Without a vendor's suffix. Helm has it only for a version that the user gave.
    normalized: String,
    major: String,
    minor: String,
}

impl KubeVersion {
    fn short(&self) -> &str {
        if self.normalized.is_empty() { &self.version } else { &self.normalized }
    }

    fn exported(&self) -> [(&'static str, &str); 3] {
        [("Version", &self.version), ("Major", &self.major), ("Minor", &self.minor)]
    }
}

impl Object for KubeVersion {
    fn type_name(&self) -> &'static str {
        "common.KubeVersion"
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        let mut fields = self.exported().map(|(name, text)| (name, text.into())).to_vec();
        fields.insert(1, ("normalizedVersion", self.normalized.as_str().into()));
        fields
    }

    fn field(&self, _: &mut Context<'_>, name: &str) -> CallResult<Option<Value>> {
        Ok(self.exported().into_iter().find(|(field, _)| *field == name).map(|(_, text)| text.into()))
    }

    fn method(&self, name: &str) -> Option<Function> {
        match name {
            "GitVersion" => Some(Function::new(&[], |_, args| Ok(args.this::<Self>()?.version.as_str().into()))),
            "String" => Some(Function::new(&[], |_, args| Ok(args.this::<Self>()?.short().into()))),
            _ => None,
        }
    }

    fn to_data(&self) -> Value {
        Map::from_iter(self.exported().map(|(name, text)| (name, text.into()))).into()
    }
}

/// The Helm whose behaviour is matched. Charts read it to choose between code paths.
struct HelmVersion;

impl HelmVersion {
    /// Each field's name in templates, its name in JSON, and its value.
    const FIELDS: [(&str, &str, &str); 5] = [
        ("Version", "version", "v4.2.0"),
        ("GitCommit", "git_commit", ""),
        ("GitTreeState", "git_tree_state", "clean"),
        ("GoVersion", "go_version", "go1.26.3"),
        ("KubeClientVersion", "kube_client_version", "v1.36"),
    ];
}

impl Object for HelmVersion {
    fn type_name(&self) -> &'static str {
        "version.BuildInfo"
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        Self::FIELDS.map(|(name, _, value)| (name, value.into())).to_vec()
    }

    fn to_data(&self) -> Value {
        let fields = Self::FIELDS.into_iter().filter(|(.., value)| !value.is_empty());
        fields.map(|(_, name, value)| (name, value.into())).collect::<Map>().into()
    }
}
