//! Writes a first stack file for a version of Kubernetes, with the downloads and images that its hosts need.

use futures::future::try_join_all;

use crate::bundle::Platform;
use crate::error::{Error, ErrorKind, Result};
use crate::event::Observer;
use crate::fetch::{Digest, FetchOptions, fetch_error, without_secrets};
use crate::hosts::Distribution;
use crate::version::Version;

const CONTAINERD: &str = "2.1.5";
const RUNC: &str = "1.3.4";
const CNI_PLUGINS: &str = "1.8.0";
const DISTRIBUTION: &str = "3.0.0";

deployer_core::declare! {
    /// Writes a first stack file with a `cluster` section, to which you add your hosts.
    ///
    /// It downloads only small files: the checksums that are published beside the programs, and kubeadm's list of the
    /// versions that go with Kubernetes.
    #[derive(Clone, Debug)]
    #[must_use]
    pub struct ClusterStarter for (ClusterStarter) {
        version: String,
        /// Lists the programs for this platform. The default is linux/amd64.
        platforms: Vec<Platform> => platform(platform: Platform) += platform,
        /// Replaces each `https://HOST/PATH` with `URL/HOST/PATH`, both in its own downloads and in the file that it
        /// writes.
        mirror: Option<String> => mirror(url: impl Into<String>) = Some(url.into()),
        /// Sets the certificates and the cache for the downloads.
        options: FetchOptions => fetch_options(options: FetchOptions) = options,
    }
}

/// An entry of `cluster.bundle.root`.
struct Download {
    /// Without its scheme, as is `checksums`.
    file: String,
    checksums: String,
    to: &'static str,
    is_archive: bool,
}

impl ClusterStarter {
    /// Prepares a file for a version such as `1.34.3`. For `1.34`, it uses the newest patch release.
    pub fn new(kube_version: impl Into<String>) -> Self {
        Self { version: kube_version.into(), platforms: Vec::new(), mirror: None, options: FetchOptions::new() }
    }

    /// Downloads the checksums, and returns the text of the file.
    pub async fn write(&self) -> Result<String> {
        let version = self.exact_version().await?;
        let images = self.images(&version).await?;
        Distribution::among(images.iter().map(String::as_str))?;
        let mut platforms = Vec::from_iter(self.platforms.iter().map(ToString::to_string));
        platforms.extend(platforms.is_empty().then(|| "linux/amd64".to_owned()));
        let mut entries = Vec::new();
        for platform in &platforms {
            let architecture = platform.strip_prefix("linux/").and_then(|rest| rest.split('/').next());
            let architecture = architecture.ok_or_else(|| Error::input(format!("a host cannot be {platform}")))?;
            entries.extend(downloads(&version, architecture).map(|download| Box::pin(self.entry(download, platform))));
        }
        let root = try_join_all(entries).await?.concat();
        let images = String::from_iter(images.iter().map(|image| format!("      - {image}\n")));
        Ok(include_str!("starter.yaml")
            .replace("@VERSION@", &version[1..])
            .replace("@IMAGES@", &images)
            .replace("@ROOT@", &root))
    }

    fn url(&self, address: &str) -> String {
        format!("{}/{address}", self.mirror.as_deref().map_or("https:/", |mirror| mirror.trim_end_matches('/')))
    }

    async fn text(&self, address: &str) -> Result<String> {
        let bytes = self.options.download(&self.url(address), &Observer::default()).await?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// With a `v` before it.
    async fn exact_version(&self) -> Result<String> {
        let invalid = |text: &str| Error::input(format!("{text:?} is not a version such as 1.34 or 1.34.3"));
        let given = self.version.trim().trim_start_matches('v');
        let parsed = Version::parse(given).map_err(|_| invalid(&self.version))?;
        let exact = match given.matches('.').count() {
            0 => return Err(invalid(&self.version)),
            1 => {
                let newest =
                    self.text(&format!("dl.k8s.io/release/stable-{}.{}.txt", parsed.major, parsed.minor)).await;
                Version::parse(newest.map_err(|error| unknown(error, given))?.trim())?
            }
            _ => parsed,
        };
        Ok(format!("v{exact}"))
    }

    /// What `kubeadm config images list` prints. Its source says that, so no program has to be run.
    async fn images(&self, version: &str) -> Result<Vec<String>> {
        let address =
            format!("raw.githubusercontent.com/kubernetes/kubernetes/{version}/cmd/kubeadm/app/constants/constants.go");
        let source = self.text(&address).await.map_err(|error| unknown(error, version))?;
        let constant = |name: &str| {
            let value = source
                .lines()
                .find_map(|line| line.trim().strip_prefix(name)?.trim_start().strip_prefix("= \"")?.split('"').next());
            value.ok_or_else(|| fetch_error(format!("{} does not set {name}", without_secrets(&self.url(&address)))))
        };
        let own =
            ["kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy"].map(|name| (name, version));
        let others = [
            ("coredns/coredns", constant("CoreDNSVersion")?),
            ("pause", constant("PauseVersion")?),
            ("etcd", constant("DefaultEtcdVersion")?),
        ];
        Ok(own.into_iter().chain(others).map(|(name, tag)| format!("registry.k8s.io/{name}:{tag}")).collect())
    }

    async fn entry(&self, download: Download, platform: &str) -> Result<String> {
        let name = download.file.rsplit('/').next().unwrap_or_default();
        let digest = checksum_of(name, &self.text(&download.checksums).await?);
        let digest = digest.ok_or_else(|| {
            fetch_error(format!("{} has no checksum for {name}", without_secrets(&self.url(&download.checksums))))
        })?;
        let (from, kind) = (
            serde_json::json!(without_secrets(&self.url(&download.file))),
            if download.is_archive { "unpack" } else { "executable" },
        );
        let lines = [
            format!("from: {from}"),
            format!("sha256: \"{}\"", digest.hex()),
            format!("to: {}", download.to),
            format!("{kind}: true"),
            format!("platform: {platform}"),
        ];
        Ok(format!("      - {}\n", lines.join("\n        ")))
    }
}

fn unknown(error: Error, version: &str) -> Error {
    if error.kind() == ErrorKind::NotFound {
        error.context(format_args!("there is no Kubernetes {version}"))
    } else {
        error
    }
}

fn downloads(version: &str, architecture: &str) -> impl Iterator<Item = Download> {
    let kubernetes = format!("dl.k8s.io/release/{version}/bin/linux/{architecture}");
    let release = |project: &str, version: &str| format!("github.com/{project}/releases/download/v{version}");
    let beside = |file: String, ending: &str, to, is_archive| Download {
        checksums: format!("{file}.{ending}"),
        file,
        to,
        is_archive,
    };
    let runc = release("opencontainers/runc", RUNC);
    let containerd =
        format!("{}/containerd-{CONTAINERD}-linux-{architecture}.tar.gz", release("containerd/containerd", CONTAINERD));
    let plugins = format!(
        "{}/cni-plugins-linux-{architecture}-v{CNI_PLUGINS}.tgz",
        release("containernetworking/plugins", CNI_PLUGINS)
    );
    let registry = format!(
        "{}/registry_{DISTRIBUTION}_linux_{architecture}.tar.gz",
        release("distribution/distribution", DISTRIBUTION)
    );
    [
        beside(format!("{kubernetes}/kubeadm"), "sha256", "/usr/local/bin/kubeadm", false),
        beside(format!("{kubernetes}/kubelet"), "sha256", "/usr/local/bin/kubelet", false),
        beside(containerd, "sha256sum", "/usr/local", true),
        Download {
            file: format!("{runc}/runc.{architecture}"),
            checksums: format!("{runc}/runc.sha256sum"),
            to: "/usr/local/sbin/runc",
            is_archive: false,
        },
        beside(plugins, "sha256", "/opt/cni/bin", true),
        beside(registry, "sha256", "/usr/local/bin", true),
    ]
    .into_iter()
}

/// A file of checksums has a digest alone, or lines as `sha256sum` prints them.
fn checksum_of(name: &str, checksums: &str) -> Option<Digest> {
    checksums.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        let digest = Digest::parse(words.next()?).ok()?;
        words.next().is_none_or(|file| file.trim_start_matches('*').rsplit('/').next() == Some(name)).then_some(digest)
    })
}
