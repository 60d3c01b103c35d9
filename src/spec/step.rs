//! The keys that only a stack file has. A step also takes the [`Options`].

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::schema::Reads::{Nothing, Outputs, OutputsInMaps, Vars};
use super::schema::{ALL, INSTALLS};
use super::{Located, Options, Text, TextMap, Tree, declare};
use crate::kustomization::LoadRestrictor;
use crate::yaml::node::{Content, Node};

declare! {
    /// The top of a stack file, without its steps and its cluster.
    #[derive(Default, Deserialize, JsonSchema)]
    #[serde(default, rename_all = "camelCase")]
    struct StackSpec {
        #[schemars(extend("reads" = Nothing))] {
            /// The stack's name.
            name: String,
            /// The variables, each with its default.
            vars: Option<Tree>,
            /// The variables that are masked in all output, wherever their values come from.
            secret_vars: Vec<Text>,
            /// The places that the stack is installed in, each with its own variables.
            #[schemars(with = "BTreeMap<String, Option<EnvironmentSpec>>")]
            environments: Option<Tree>,
        }
        #[schemars(extend("reads" = Outputs))] {
            /// Default keys for the steps. A step gets each key that its kind takes, unless it sets that key itself.
            defaults: Option<Tree>,
        }
        #[schemars(extend("reads" = Vars))] {
            /// Files with more steps, or patterns of them.
            include: Vec<Text>,
            /// The kubeconfig context of the status, and of steps that set none.
            context: Option<String>,
            /// The namespace of the status, and of steps that set none.
            namespace: Option<Text>,
            /// Patch layers for every step, or files of them.
            patches: Vec<PathOrMap>,
            /// More images for a bundle, besides those that the steps name.
            images: Vec<Text>,
        }
    }
}

/// One of a stack's environments.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct EnvironmentSpec {
    /// The kubeconfig context of its cluster, in place of the stack's.
    pub context: Option<Text>,
    /// Its namespace, in place of the stack's.
    pub namespace: Option<Text>,
    /// Files of values for variables; later ones win.
    pub var_files: Vec<Text>,
    /// Values for the stack's variables. They override `varFiles`.
    pub vars: Option<Tree>,
}

declare! {
    /// A step of a stack file, with its expressions filled in.
    #[derive(Default, Deserialize, JsonSchema)]
    #[serde(default, rename_all = "camelCase")]
    struct StepSpec {
        #[schemars(extend("steps" = ALL, "reads" = Vars))] {
            /// The step's name.
            name: String,
            /// The steps that must be ready first. A `*` in a name stands for any text.
            needs: Vec<Text>,
            /// Names and values for selectors to test.
            tags: Option<TextMap>,
            /// A list or a map. The step is made once for each of its items.
            #[schemars(extend("type" = ["array", "object"]))]
            for_each: Option<Located<Value>>,
            /// How many of the items of forEach may run at once.
            #[schemars(extend("requires" = "forEach"))]
            concurrency: Option<usize>,
            /// The kubeconfig context of another cluster.
            context: Option<String>,
            /// More images for a bundle, which the step's manifests do not name.
            images: Vec<Text>,
        }
        #[schemars(extend("steps" = ALL, "reads" = Outputs))] {
            /// False switches the step off.
            when: Option<bool>,
        }
        #[schemars(extend("steps" = INSTALLS, "reads" = Vars))] {
            /// The name of the step's release. The default is the step's name.
            release: Option<Text>,
        }
        #[schemars(extend("steps" = ["yaml"], "reads" = OutputsInMaps))] {
            /// Files, folders, URLs and objects written in place.
            yaml: Vec<PathOrMap>,
        }
        #[schemars(extend("steps" = ["yaml"], "reads" = Vars))] {
            /// Folders with a kustomization, or their addresses in git repositories.
            kustomize: Vec<Text>,
            /// Which files a local kustomization may read.
            #[schemars(extend("requires" = "kustomize"))]
            load_restrictor: Option<LoadRestrictor>,
        }
        #[schemars(extend("steps" = ["chart"], "reads" = Vars))] {
            /// A folder, a .tgz, a URL, an oci:// reference, or a name in a repository.
            chart: Option<Text>,
            /// The URL of the chart's repository.
            repo: Option<String>,
            /// The chart's version, or a constraint on it.
            version: Option<String>,
            /// The digest that the chart's archive must have.
            sha256: Option<String>,
            /// A path for the chart's archive. If no file is there, deployer downloads the chart to it.
            save_to: Option<Text>,
            /// Refuse a chart whose provenance file is missing, or is not signed by a key of the keyring. The default is
            /// true if there is a keyring.
            verify: Option<bool>,
            /// A file of OpenPGP keys to verify the chart with. The default is ~/.gnupg/pubring.gpg.
            keyring: Option<Text>,
            /// A file with the public key that cosign must have signed the chart with.
            verify_key: Option<Text>,
            /// Files of values; later ones win.
            values_files: Vec<Text>,
            /// Secrets and ConfigMaps in the step's namespace that hold values. They override `valuesFiles`.
            values_from: Vec<Located<ValuesSource>>,
            /// A file with a Go template that gives values.
            values_template: Option<Text>,
            /// For each key, the file whose text is its value.
            set_file: Option<TextMap>,
        }
        #[schemars(extend("steps" = ["chart"], "reads" = Outputs))] {
            /// Values for the chart. They override `valuesFiles` and `valuesFrom`.
            values: Option<Tree>,
        }
        #[schemars(extend("steps" = ["chart"], "reads" = OutputsInMaps, "requires" = "valuesTemplate"))] {
            /// What valuesTemplate sees: maps, or files of them.
            values_context: Vec<PathOrMap>,
        }
        #[schemars(extend("steps" = ["chart"], "reads" = Nothing))] {
            /// Assignments as for --set-json.
            set_json: Vec<String>,
            /// Assignments as for --set-literal.
            set_literal: Vec<String>,
        }
        #[schemars(extend("steps" = ["chart", "component"], "reads" = Nothing))] {
            /// Assignments as for --set.
            set: Vec<String>,
            /// Assignments as for --set-string.
            set_string: Vec<String>,
        }
        #[schemars(extend("steps" = ["yaml", "chart"], "reads" = Vars))] {
            /// The user to log in as, at the host of the chart or of the first URL.
            #[schemars(extend("requires" = "password"))]
            username: Option<String>,
            /// That user's password. Take it from a variable.
            #[schemars(extend("requires" = "username"))]
            password: Option<String>,
            /// A PEM file of more certificate authorities to trust.
            ca_file: Option<Text>,
            /// A client certificate to present to the server.
            #[schemars(extend("requires" = "keyFile"))]
            cert_file: Option<Text>,
            /// The key of certFile.
            #[schemars(extend("requires" = "certFile"))]
            key_file: Option<Text>,
            /// Accept any certificate from the server.
            insecure_skip_tls_verify: bool,
            /// Use HTTP for a registry, and follow a redirect to HTTP.
            plain_http: bool,
        }
        #[schemars(extend("steps" = ["component"], "reads" = Vars))] {
            /// A built-in's name, a folder or a .tgz.
            component: Option<Text>,
            /// Files of settings; later ones win.
            settings_files: Vec<Text>,
        }
        #[schemars(extend("steps" = ["component"], "reads" = Outputs))] {
            /// Settings for the component. They override `settingsFiles`.
            settings: Option<Tree>,
        }
        #[schemars(extend("steps" = ["run"], "reads" = Outputs))] {
            /// A program and its arguments. No shell reads them.
            run: Option<CommandLine>,
            /// A command that is run first. If it exits with 0, the program in `run` is skipped.
            unless: Option<CommandLine>,
            /// Environment variables for `run` and `unless`.
            env: Option<TextMap>,
        }
        #[schemars(extend("steps" = ["run"], "reads" = Vars))] {
            /// Steps to wait for. The program runs only if one of them has changed since it last succeeded.
            on_change: Vec<Text>,
            /// The files and folders that the commands read, for a bundle to hold.
            #[serde(rename = "files")]
            command_files: Vec<Text>,
        }
        #[schemars(extend("steps" = INSTALLS, "reads" = OutputsInMaps))] {
            /// Patch layers, or files of them. They are applied after those of the stack.
            patches: Vec<PathOrMap>,
        }
        #[schemars(extend("steps" = INSTALLS, "reads" = Outputs))] {
            /// Labels for every object and pod.
            labels: Option<TextMap>,
            /// Annotations for every object and pod.
            annotations: Option<TextMap>,
            /// The priority class of every pod.
            priority_class: Option<Text>,
        }
        #[serde(skip)] {
            options: Options,
            /// Whether something was left out, because it reads an output that is not known yet.
            is_partial: bool,
            /// For an included step: the folder that its command runs in, or that its chart's name may be a path in.
            folder: String,
            /// What `valuesFrom` names, once that has been read.
            cluster_values: Vec<Value>,
        }
    }
}

/// An object in the cluster that holds values.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ValuesSource {
    /// The name of a Secret.
    pub secret: Option<String>,
    /// The name of a ConfigMap.
    pub config_map: Option<String>,
    /// The key that holds the values, as YAML. The default is values.yaml.
    pub key: Option<String>,
    /// Go on if the object or the key is missing.
    pub optional: bool,
}

/// A file, or its content written in place.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(try_from = "Located<Value>")]
#[schemars(with = "Value", extend("type" = ["string", "object"]))]
pub(crate) enum PathOrMap {
    Path(Text),
    Map(Node),
}

impl TryFrom<Located<Value>> for PathOrMap {
    type Error = String;

    fn try_from(Located { node, .. }: Located<Value>) -> Result<Self, String> {
        match (Text::of(&node), &node.content) {
            (Some(path), _) => Ok(Self::Path(path)),
            (None, Content::Map(_)) => Ok(Self::Map(node)),
            (None, _) => Err(format!("must be a path or a map, not {}", node.sort())),
        }
    }
}

impl PathOrMap {
    pub fn path(&self) -> Option<&Text> {
        if let Self::Path(path) = self { Some(path) } else { None }
    }
}

/// A program and its arguments.
#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "Located<Vec<Text>>")]
#[schemars(with = "Vec<String>", extend("minItems" = 1))]
pub(crate) struct CommandLine {
    pub program: Text,
    pub arguments: Vec<String>,
}

impl TryFrom<Located<Vec<Text>>> for CommandLine {
    type Error = &'static str;

    fn try_from(Located { node, value }: Located<Vec<Text>>) -> Result<Self, &'static str> {
        let mut words = value.into_iter();
        let program = words.next().filter(|_| matches!(node.content, Content::List(_)));
        let program = program.ok_or(concat!(
            "must be a list: a program and its arguments\n",
            "for a shell, write [sh, -c, '…'] and pass values to it in `env`"
        ))?;
        Ok(Self { program, arguments: words.map(|word| word.value).collect() })
    }
}
