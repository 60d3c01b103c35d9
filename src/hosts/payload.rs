//! What a bundle has for hosts: a root file tree for each platform, and images.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::facts::Facts;
use super::records;
use super::script::{File, FileContent};
use super::spec::{Host, Role};
use crate::bundle::{Bundle, BundledFile, BundledImage, Platform};
use crate::error::{Error, Result};
use crate::patch::ImageRef;
use crate::version::Version;

/// The folder of a bundle that is copied to `/` on each host.
pub(crate) const ROOT: &str = "cluster/root";
/// The file of a bundle that tells the cluster's own images from those of the steps.
pub(crate) const IMAGE_LIST: &str = "cluster/images.json";

/// The first whose kubeadm reads the configuration that we write.
const OLDEST: (u64, u64) = (1, 31);
const PROGRAM_FOLDERS: [&str; 7] =
    ["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin", "/opt/bin"];
const CONTROL_PLANE: [&str; 3] = ["kube-apiserver", "kube-controller-manager", "kube-scheduler"];
const BALANCERS: [&str; 2] = ["haproxy", "keepalived"];
/// An image is stored both packed and unpacked, and unpacked it is about twice as large.
const ROOM_PER_IMAGE_BYTE: u64 = 3;
const BLOCK: u64 = 512;

#[derive(Serialize, Deserialize)]
struct ImageList {
    images: BTreeSet<String>,
}

/// The images that kubeadm runs, which also say which version of Kubernetes this is.
#[derive(Clone, Debug)]
pub(crate) struct Distribution {
    pub version: String,
    /// Where the images are, such as `registry.k8s.io`.
    pub(super) repository: String,
    /// By the last part of their names.
    pub(super) images: BTreeMap<&'static str, ImageRef>,
}

pub(crate) struct Payload {
    bundle: Bundle,
    pub distribution: Distribution,
}

/// An image, with the names that a container runtime looks for it by.
pub(super) struct Image<'a> {
    pub bundled: &'a BundledImage,
    pub reference: ImageRef,
    pub tag: Option<String>,
    pub names: Vec<String>,
}

impl Distribution {
    pub fn among<'a>(images: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let all = images.into_iter().map(ImageRef::parse).collect::<Result<BTreeSet<_>>>()?;
        let mut images = BTreeMap::new();
        for part in CONTROL_PLANE.into_iter().chain(["kube-proxy", "etcd", "coredns", "pause"]) {
            let mut found = all.iter().filter(|image| is_named(image, part));
            match (found.next(), found.next()) {
                (Some(image), None) => drop(images.insert(part, image.clone())),
                (Some(one), Some(other)) => {
                    return Err(Error::input(format!("a cluster cannot run both {one} and {other}")));
                }
                // The network plugin may replace the one, and a step the other.
                (None, _) if ["kube-proxy", "coredns"].contains(&part) => {}
                (None, _) => {
                    return Err(Error::input(format!("the bundle has no image of {part} for the cluster"))
                        .with_hint("list what `kubeadm config images list` prints under `cluster.bundle.images`"));
                }
            }
        }
        // These may be a step's, so two of a name are no fault until the cluster needs one.
        for part in BALANCERS {
            if let [only] = Vec::from_iter(all.iter().filter(|image| is_named(image, part)))[..] {
                images.insert(part, only.clone());
            }
        }
        let api_server = &images["kube-apiserver"];
        let (repository, version) = (folder_of(api_server), api_server.tag.clone().unwrap_or_default());
        let is_odd = |image: &&ImageRef| folder_of(image) != repository || image.tag != api_server.tag;
        if let Some(odd) = images.iter().filter(|(part, _)| part.starts_with("kube-")).map(|it| it.1).find(is_odd) {
            return Err(Error::input(format!("{odd} is not compatible with {api_server}")));
        }
        if !Version::parse(&version).is_ok_and(|version| (version.major, version.minor) >= OLDEST) {
            return Err(Error::input(format!("{api_server} is older than Kubernetes {}.{}", OLDEST.0, OLDEST.1)));
        }
        Ok(Self { version, repository, images })
    }

    /// Takes the images for the cluster's own endpoint from `other`, as far as this has none.
    pub fn with_balancers_of(mut self, other: &Self) -> Self {
        for (part, image) in other.images.iter().filter(|(part, _)| BALANCERS.contains(part)) {
            self.images.entry(part).or_insert(image.clone());
        }
        self
    }

    /// The content of [`IMAGE_LIST`].
    pub fn to_list(&self) -> String {
        records::encode(&ImageList { images: self.images.values().map(ToString::to_string).collect() })
    }

    fn from_list(list: &[u8]) -> Result<Self> {
        Self::among(records::decode::<ImageList>(list, IMAGE_LIST)?.images.iter().map(String::as_str))
    }

    fn part_of(&self, image: &ImageRef) -> Option<&'static str> {
        self.images.iter().find(|(_, own)| *own == image).map(|(part, _)| *part)
    }
}

fn is_named(image: &ImageRef, part: &str) -> bool {
    image.tag.is_some() && image.name().ends_with(&format!("/{part}"))
}

/// The name of an image without its last part.
pub(super) fn folder_of(image: &ImageRef) -> String {
    image.name().rsplit_once('/').unwrap_or_default().0.to_owned()
}

impl Payload {
    pub async fn of(bundle: Bundle) -> Result<Self> {
        let distribution = match bundle.contents().files().iter().any(|file| file.path() == IMAGE_LIST) {
            true => Distribution::from_list(&bundle.read(IMAGE_LIST).await?)?,
            false => Distribution::among(bundle.contents().images().iter().map(BundledImage::reference))?,
        };
        Ok(Self { bundle, distribution })
    }

    pub(super) fn bundle(&self) -> &Bundle {
        &self.bundle
    }

    pub(super) fn platforms(&self) -> String {
        self.bundle.contents().platforms().iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
    }

    pub(super) fn platform_for(&self, host: &Facts) -> Option<&Platform> {
        let host: Platform = host.platform.parse().ok()?;
        self.bundle.contents().platforms().iter().find(|platform| platform.runs_on(&host))
    }

    /// By their paths on a host. A platform's own file replaces that for all.
    fn tree(&self, platform: &Platform) -> BTreeMap<&str, &BundledFile> {
        let files =
            self.bundle.contents().files().iter().filter(|file| file.platform().is_none_or(|it| it == platform));
        files
            .filter_map(|file| Some((file.path().strip_prefix(ROOT).filter(|it| it.starts_with('/'))?, file)))
            .collect()
    }

    pub(super) fn files(&self, platform: &Platform) -> Result<Vec<File>> {
        let file = |(path, file): (&str, &BundledFile)| {
            let mode = if file.is_executable() { 0o755 } else { 0o644 };
            Ok(File { path: path.to_owned(), mode, content: FileContent::Stored(self.bundle.content_of(file)?) })
        };
        self.tree(platform).into_iter().map(file).collect()
    }

    /// Where a program will be on a host: the bundle's, or else the host's own.
    pub(super) fn program(&self, name: &str, platform: &Platform, facts: &Facts) -> Option<String> {
        let (tree, mut paths) = (self.tree(platform), PROGRAM_FOLDERS.iter().map(|folder| format!("{folder}/{name}")));
        let bundled = paths.find(|path| tree.get(path.as_str()).is_some_and(|file| file.is_executable()));
        bundled.or_else(|| facts.programs.get(name).cloned())
    }

    pub(super) fn room_needed(&self, host: &Host, platform: &Platform) -> u64 {
        let images = self.bundle.contents().images().iter();
        let copies =
            u64::from(host.has(Role::Registry)) + ROOM_PER_IMAGE_BYTE * u64::from(host.identity.runs_kubelet());
        let images = images.map(|image| (image.size() / image.platforms().len().max(1) as u64).saturating_mul(copies));
        images.chain(self.tree(platform).values().map(|file| file.size())).fold(0, u64::saturating_add)
    }

    pub(super) fn images(&self) -> Result<Vec<Image<'_>>> {
        let all = self.bundle.contents().images();
        let mut tagged: BTreeSet<_> = all.iter().map(|image| image.reference().to_owned()).collect();
        let image = |bundled| {
            let reference = ImageRef::parse(BundledImage::reference(bundled))?;
            let by_tag = |tag: &String| format!("{}:{tag}", reference.name());
            // One that is named by tag and digest gets its tag too, unless another goes by that tag.
            let tag = reference.tag.clone().filter(|tag| reference.digest.is_none() || tagged.insert(by_tag(tag)));
            let by_digest = reference.digest.iter().map(|digest| format!("{}@{digest}", reference.name()));
            let names = tag.iter().map(by_tag).chain(by_digest).collect();
            Ok(Image { bundled, reference, tag, names })
        };
        all.iter().map(image).collect()
    }

    /// The images to load into a host. With a registry, those are only what the cluster needs in order to start.
    pub(super) fn images_for(
        &self,
        host: &Host,
        platform: &Platform,
        runs_etcd: bool,
        has_registry: bool,
    ) -> Result<Vec<Image<'_>>> {
        let mut images = self.images()?;
        images.retain(|image| {
            image.bundled.platforms().iter().any(|it| it == platform || it.runs_on(platform) || platform.runs_on(it))
        });
        images.retain(|image| match self.distribution.part_of(&image.reference) {
            Some("pause") => host.identity.runs_kubelet(),
            Some("etcd") => runs_etcd,
            Some(part) if CONTROL_PLANE.contains(&part) => host.has(Role::ControlPlane),
            Some(_) => host.identity.is_node(),
            None => host.identity.is_node() && !has_registry,
        });
        Ok(images)
    }

    /// `images` as a tar archive in OCI's layout, which is never whole in memory or on a disk.
    pub(super) async fn archive(&self, images: &[Image<'_>], platform: &Platform) -> Result<Vec<FileContent>> {
        let (mut manifests, mut entries) = (Vec::new(), BTreeMap::new());
        for image in images {
            let pieces = self.bundle.pieces_of(image.bundled, Some(platform)).await?;
            for name in &image.names {
                let mut named = json!(pieces.top);
                named["annotations"] = json!({"io.containerd.image.name": name});
                manifests.push(named);
            }
            let blobs = pieces.manifests.into_iter().chain(pieces.blobs);
            entries
                .extend(blobs.map(|blob| (format!("blobs/sha256/{}", blob.digest.hex()), FileContent::Stored(blob))));
        }
        let index = json!({"schemaVersion": 2, "manifests": manifests});
        for (name, document) in [("index.json", index), ("oci-layout", json!({"imageLayoutVersion": "1.0.0"}))] {
            entries.insert(name.to_owned(), FileContent::Bytes(document.to_string().into()));
        }
        let mut archive = Vec::new();
        for (name, content) in entries {
            let (mut header, size) = (tar::Header::new_gnu(), content.size());
            header.set_path(&name).map_err(|why| Error::input(format!("cannot archive {name}")).because(why))?;
            header.set_size(size);
            header.set_cksum();
            let padding = vec![0; (size.next_multiple_of(BLOCK) - size) as usize];
            archive.extend([FileContent::Bytes(header.as_bytes().into()), content, FileContent::Bytes(padding)]);
        }
        archive.push(FileContent::Bytes(vec![0; 2 * BLOCK as usize]));
        Ok(archive)
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub fn distribution() -> Distribution {
        Distribution::from_list(include_bytes!("../../testdata/formats/cluster-images-1.json")).unwrap()
    }

    fn changed(from: &str, to: &str) -> String {
        let names: Vec<_> = distribution().images.values().map(|image| image.to_string().replace(from, to)).collect();
        Distribution::among(names.iter().map(String::as_str)).unwrap_err().message().to_owned()
    }

    #[test]
    fn the_images_say_which_kubernetes_it_is() {
        let Distribution { version, repository, .. } = distribution();
        assert_eq!((version.as_str(), repository.as_str()), ("v1.34.3", "registry.k8s.io"));
    }

    #[test]
    fn images_that_cannot_make_a_cluster_are_refused() {
        assert!(changed("/etcd", "/other").contains("no image of etcd"));
        assert!(changed("scheduler:v1.34.3", "scheduler:v1.34.2").contains("is not compatible with"));
        assert!(changed("v1.34.3", "v1.30.9").contains("older than Kubernetes 1.31"));
        assert!(changed("kube-proxy", "kube-apiserver/pause").contains("cannot run both"));
    }
}
