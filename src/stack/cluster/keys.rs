//! The keys under `cluster`. A file is read into these types, and its JSON Schema comes from them.

use std::collections::BTreeSet;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::hosts::KUBEADM_KINDS;
use crate::hosts::spec::Role;
use crate::spec::{Located, Text, TextMap, Tree, duration};

/// The cluster to build for the steps, with `deployer ensure-cluster`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(in crate::stack) struct ClusterSpec {
    /// The machines of the cluster.
    pub(super) hosts: Option<Located<Vec<Located<HostSpec>>>>,
    /// How to log in to the hosts. Your own SSH configuration supplies whatever you do not set here.
    pub(super) ssh: SshSpec,
    /// The HOST:PORT of your own load balancer for the API. Without it, the cluster provides an endpoint itself.
    pub(super) endpoint: Option<Text>,
    /// A free IP address in the network of the control planes. One of them holds it at any time, and serves the API on
    /// its port 6444.
    pub(super) virtual_address: Option<Text>,
    /// How many workers are drained and upgraded at a time. The default is 1.
    pub(super) max_unavailable: Option<Text>,
    /// The addresses of pods, such as 10.244.0.0/16.
    pub(super) pod_subnet: Option<Text>,
    /// The addresses of services.
    pub(super) service_subnet: Option<Text>,
    /// Additional kernel settings.
    pub(super) sysctl: Option<TextMap>,
    /// Settings to merge into containerd's config.toml, in version 2 of that format.
    pub(super) containerd: Option<Tree>,
    /// Settings to merge into the KubeletConfiguration.
    pub(super) kubelet: Option<Tree>,
    /// Settings to merge into kubeadm's configuration, under the name of each kind.
    #[schemars(extend("propertyNames" = {"enum": KUBEADM_KINDS}))]
    pub(super) kubeadm: Option<Tree>,
    /// Additional files to put on the hosts.
    pub(super) files: Vec<Located<FileSpec>>,
    /// Scripts that run once on each of their hosts.
    pub(super) hooks: HooksSpec,
    /// What `bundle create` packs for the hosts.
    pub(super) bundle: Option<Located<BundleSpec>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct HostSpec {
    /// The name of the host, and of its node.
    pub name: Text,
    /// Where SSH reaches the host: an address, a name, or an alias from your SSH configuration.
    pub address: Text,
    /// The host's IP address within the cluster, if it differs from the address for SSH.
    pub internal_address: Option<Text>,
    /// The host's roles: control-plane, worker, etcd or registry.
    pub roles: BTreeSet<Role>,
    /// The labels of its node.
    pub labels: Option<TextMap>,
    /// How to log in to this host.
    #[serde(default)]
    pub ssh: SshSpec,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct SshSpec {
    /// root, or a user who has sudo with no password.
    pub user: Option<Text>,
    /// The port of sshd.
    pub port: Option<Text>,
    /// The private key.
    pub identity_file: Option<Text>,
    /// An SSH configuration file to use instead of your own.
    pub config_file: Option<Text>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct FileSpec {
    /// The absolute path of the file on the hosts.
    pub path: Text,
    /// The text of the file.
    pub content: Option<Text>,
    /// A local file with its content.
    pub source: Option<Text>,
    /// Whether the content is a minijinja template. A template can use host, hosts, cluster and vars.
    pub template: Option<bool>,
    /// Its permissions, in octal. The default is 644.
    pub mode: Option<Text>,
    /// The names of the hosts that get the file. If you give neither hosts nor roles, every host gets it.
    pub hosts: Option<Vec<Text>>,
    /// The roles of the hosts that get the file.
    pub roles: Option<BTreeSet<Role>>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct HooksSpec {
    /// Scripts that run after the checks, and before any file is written.
    pub before_prepare: Vec<Located<HookSpec>>,
    /// Scripts that run before kubeadm initialises the cluster or joins the host.
    pub before_init: Vec<Located<HookSpec>>,
    /// Scripts that run once all nodes have joined.
    pub before_steps: Vec<Located<HookSpec>>,
    /// Scripts that run once the steps are done and the nodes are Ready.
    pub after_install: Vec<Located<HookSpec>>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct HookSpec {
    /// The hook's name in messages.
    pub name: Text,
    /// The script. With no #! line, `sh -e` runs it.
    pub script: Option<Text>,
    /// A local file with the script.
    pub source: Option<Text>,
    /// Its environment variables.
    pub env: Option<TextMap>,
    /// The time allowed, such as 90s. The default is 10m.
    #[serde(default, deserialize_with = "duration")]
    #[schemars(with = "String")]
    pub timeout: Option<Duration>,
    /// The names of the hosts that run the hook. If you give neither hosts nor roles, every host runs it.
    pub hosts: Option<Vec<Text>>,
    /// The roles of the hosts that run it.
    pub roles: Option<BTreeSet<Role>>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct BundleSpec {
    /// The files that are copied to every host.
    pub root: Vec<Located<RootSpec>>,
    /// The control plane's images, to pull from their registries.
    pub images: Vec<String>,
    /// Tar archives of images, for the control plane or the steps.
    pub image_archives: Vec<Located<ArchiveSpec>>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct RootSpec {
    /// A file, a folder or a URL.
    pub from: String,
    /// The digest of the file. A URL needs one.
    pub sha256: Option<String>,
    /// Its absolute path on the hosts. For a folder or an archive the default is /.
    pub to: Option<String>,
    /// Whether it is a .tar or .tar.gz archive to take the files from.
    pub unpack: Option<bool>,
    /// Whether the file is a program. A local file's default is its own mode.
    pub executable: Option<bool>,
    /// The one platform that it is for, such as linux/arm64.
    pub platform: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct ArchiveSpec {
    /// A file or a URL.
    pub from: String,
    /// Its digest. A URL needs one.
    pub sha256: Option<String>,
}
