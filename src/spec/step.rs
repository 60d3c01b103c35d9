//! The keys that only a stack file has. A step also takes the [`Options`].

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::schema::Reads::{Nothing, Outputs, OutputsInMaps, Vars};
use super::schema::{ALL, INSTALLS};
use super::{Located, Options, Text, TextMap, Tree, declare};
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
        }
        #[schemars(extend("reads" = Vars))] {
            /// The namespace of the status, and of steps that name none.
            namespace: Option<Text>,
            /// Patch layers for every step, or files of them.
            patches: Vec<PathOrMap>,
            /// Images for a bundle to hold, beside those that the steps name.
            images: Vec<Text>,
        }
    }
}

declare! {
    /// A step of a stack file, with its expressions filled in.
    #[derive(Default, Deserialize, JsonSchema)]
    #[serde(default, rename_all = "camelCase")]
    struct StepSpec {
        #[schemars(extend("steps" = ALL, "reads" = Nothing))] {
            /// The step's name.
            name: String,
            /// The steps that must be ready first.
            needs: Vec<Text>,
        }
        #[schemars(extend("steps" = ALL, "reads" = Vars))] {
            /// The kubeconfig context of another cluster.
            context: Option<String>,
            /// Images for a bundle to hold, which rendering the step ahead does not show.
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
        #[schemars(extend("steps" = ["chart"], "reads" = Vars))] {
            /// A folder, a .tgz, a URL, an oci:// reference, or a name in a repository.
            chart: Option<Text>,
            /// The URL of the chart's repository.
            repo: Option<String>,
            /// The chart's version, or a constraint on it.
            version: Option<String>,
            /// The digest that the chart's archive must have.
            sha256: Option<String>,
            /// A path to use the chart from if it is there, and else to download it to.
            save_to: Option<String>,
            /// Files of values; later ones win.
            values_files: Vec<Text>,
            /// A file with a Go template that gives values.
            values_template: Option<Text>,
            /// For each key, the file whose text is its value.
            set_file: Option<TextMap>,
        }
        #[schemars(extend("steps" = ["chart"], "reads" = Outputs))] {
            /// Values, over those of the files.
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
            /// A client certificate to show.
            #[schemars(extend("requires" = "keyFile"))]
            cert_file: Option<Text>,
            /// The key of certFile.
            #[schemars(extend("requires" = "certFile"))]
            key_file: Option<Text>,
            /// Accept any certificate from the server.
            insecure_skip_tls_verify: bool,
            /// Speak HTTP to a registry, and follow a redirect to HTTP.
            plain_http: bool,
        }
        #[schemars(extend("steps" = ["component"], "reads" = Vars))] {
            /// A built-in's name, a folder or a .tgz.
            component: Option<Text>,
            /// Files of settings; later ones win.
            settings_files: Vec<Text>,
        }
        #[schemars(extend("steps" = ["component"], "reads" = Outputs))] {
            /// Settings, over those of the files.
            settings: Option<Tree>,
        }
        #[schemars(extend("steps" = ["run"], "reads" = Outputs))] {
            /// A program and its arguments. No shell reads them.
            run: Option<CommandLine>,
            /// A check. If it exits with 0, the program is not run.
            unless: Option<CommandLine>,
            /// Environment variables for both.
            env: Option<TextMap>,
        }
        #[schemars(extend("steps" = ["run"], "reads" = Vars))] {
            /// The files and folders that the commands read, for a bundle to hold.
            #[serde(rename = "files")]
            command_files: Vec<Text>,
        }
        #[schemars(extend("steps" = INSTALLS, "reads" = OutputsInMaps))] {
            /// Patch layers, or files of them, over those of the stack.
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
        }
    }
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
