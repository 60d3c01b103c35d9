//! Every key under `cluster`. Reading a file and its JSON Schema both go by these tables.

use serde_json::{Map, Value, json};

use crate::error::Result;
use crate::hosts::KUBEADM_KINDS;
use crate::hosts::spec::Role;
use crate::yaml::node::Node;

/// A map with fixed keys: what it is called, and each key with its shape and meaning.
pub(super) struct Table(&'static str, &'static [(&'static str, Shape, &'static str)]);

enum Shape {
    Text,
    Flag,
    Texts,
    Roles,
    TextMap,
    Overlay,
    Kinds,
    Keys(&'static Table),
    ListOf(&'static Table),
}

use Shape::{Flag, Keys, Kinds, ListOf, Overlay, Roles, Text, TextMap, Texts};

#[rustfmt::skip]
pub(super) const CLUSTER: Table = Table("`cluster`", &[
    ("hosts", ListOf(&HOST), "The machines."),
    ("ssh", Keys(&SSH), "How to log in. What is not set is left to the user's configuration of SSH."),
    ("endpoint", Text, "The HOST:PORT at which all nodes reach the API. Several control planes need it."),
    ("podSubnet", Text, "The addresses of pods, such as 10.244.0.0/16."),
    ("serviceSubnet", Text, "The addresses of services."),
    ("sysctl", TextMap, "More settings of the kernel."),
    ("containerd", Overlay, "Laid over containerd's config.toml, in its version 2."),
    ("kubelet", Overlay, "Laid over the KubeletConfiguration."),
    ("kubeadm", Kinds, "Laid over kubeadm's documents, by their kinds."),
    ("files", ListOf(&FILE), "More files for hosts."),
    ("hooks", Keys(&HOOKS), "Scripts that run once on each of their hosts."),
    ("bundle", Keys(&BUNDLE), "What `bundle create` packs for the hosts."),
]);

#[rustfmt::skip]
pub(super) const HOST: Table = Table("a host", &[
    ("name", Text, "Its name, which is also its node's."),
    ("address", Text, "Where SSH reaches it: an address, a name, or an alias from the user's configuration."),
    ("internalAddress", Text, "Its IP address within the cluster, if SSH goes to another."),
    ("roles", Roles, "What it does."),
    ("labels", TextMap, "The labels of its node."),
    ("ssh", Keys(&SSH), "How to log in to this one."),
]);

#[rustfmt::skip]
pub(super) const SSH: Table = Table("`ssh`", &[
    ("user", Text, "root, or a user who has sudo with no password."),
    ("port", Text, "The port of sshd."),
    ("identityFile", Text, "The private key."),
    ("configFile", Text, "A configuration of SSH to use in place of the user's."),
]);

#[rustfmt::skip]
pub(super) const FILE: Table = Table("a file", &[
    ("path", Text, "Its absolute path on the hosts."),
    ("content", Text, "Its text."),
    ("source", Text, "A local file with its content."),
    ("template", Flag, "Whether the content is a minijinja template over host, hosts, cluster and vars."),
    ("mode", Text, "Its permissions, in octal. The default is 644."),
    ("hosts", Texts, "The names of the hosts that get it. With neither these nor roles, all do."),
    ("roles", Roles, "The roles of the hosts that get it."),
]);

#[rustfmt::skip]
pub(super) const HOOKS: Table = Table("`hooks`", &[
    ("beforePrepare", ListOf(&HOOK), "After the checks, before any file is written."),
    ("beforeInit", ListOf(&HOOK), "Before kubeadm initialises or joins."),
    ("beforeSteps", ListOf(&HOOK), "When all nodes have joined."),
    ("afterInstall", ListOf(&HOOK), "When the steps are done and the nodes are Ready."),
]);

#[rustfmt::skip]
pub(super) const HOOK: Table = Table("a hook", &[
    ("name", Text, "What messages call it."),
    ("script", Text, "The script. With no #! line, `sh -e` runs it."),
    ("source", Text, "A local file with the script."),
    ("env", TextMap, "Its environment variables."),
    ("timeout", Text, "The time allowed, such as 90s. The default is 10m."),
    ("hosts", Texts, "The names of the hosts that run it. With neither these nor roles, all do."),
    ("roles", Roles, "The roles of the hosts that run it."),
]);

#[rustfmt::skip]
pub(super) const BUNDLE: Table = Table("`cluster.bundle`", &[
    ("root", ListOf(&ROOT), "The files that are copied to every host."),
    ("images", Texts, "The control plane's images, to pull from their registries."),
    ("imageArchives", ListOf(&ARCHIVE), "Tar archives of images, for the control plane or the steps."),
]);

#[rustfmt::skip]
pub(super) const ROOT: Table = Table("an entry of `root`", &[
    ("from", Text, "A file, a folder or a URL."),
    ("sha256", Text, "The digest of the file. A URL needs one."),
    ("to", Text, "Its absolute path on the hosts. For a folder or an archive the default is /."),
    ("unpack", Flag, "Whether it is a .tar or .tar.gz archive to take the files from."),
    ("executable", Flag, "Whether the file is a program. A local file's default is its own mode."),
    ("platform", Text, "The one platform that it is for, such as linux/arm64."),
]);

#[rustfmt::skip]
pub(super) const ARCHIVE: Table = Table("an image archive", &[
    ("from", Text, "A file or a URL."),
    ("sha256", Text, "Its digest. A URL needs one."),
]);

impl Table {
    pub fn check(&self, node: &Node) -> Result<()> {
        node.expect_keys(self.0, &self.1.iter().map(|(key, ..)| *key).collect::<Vec<_>>())
    }

    /// The text of a key that must be there, and its place.
    pub fn required<'a>(&self, node: &'a Node, key: &str) -> Result<(&'a str, &'a Node)> {
        let value = node.required(key, self.0)?;
        Ok((value.expect_text(&format!("`{key}`"))?, value))
    }

    fn schema(&self) -> Value {
        let properties: Map<_, _> =
            self.1.iter().map(|(key, shape, meaning)| ((*key).to_owned(), shape.schema(meaning))).collect();
        json!({"type": "object", "properties": properties, "additionalProperties": false})
    }
}

impl Shape {
    fn schema(&self, meaning: &str) -> Value {
        let text = json!({"$ref": "#/definitions/text"});
        let list_of = |item: Value| json!({"type": "array", "items": item});
        let one_or_many = |item: Value| json!({"anyOf": [list_of(item.clone()), item]});
        let form = match self {
            Text => text,
            Flag => json!({"type": "boolean"}),
            Texts => one_or_many(text),
            Roles => one_or_many(json!({"enum": Role::ALL})),
            TextMap => json!({"type": "object", "additionalProperties": text}),
            Overlay => json!({"type": "object"}),
            Kinds => json!({"type": "object", "propertyNames": {"enum": KUBEADM_KINDS}}),
            Keys(table) => table.schema(),
            ListOf(table) => list_of(table.schema()),
        };
        json!({"description": meaning, "anyOf": [form, {"$ref": "#/definitions/expression"}]})
    }
}

pub(in crate::stack) fn schema() -> Value {
    let mut schema = CLUSTER.schema();
    schema["description"] = "The cluster to build for the steps, with `deployer ensure-cluster`.".into();
    schema
}
