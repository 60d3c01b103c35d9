//! Reads images from archives, as `docker save`, `ctr images export`, podman and skopeo write them.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::Blobs;
use super::format::{describe, read_manifest, read_small};
use super::images::reference;
use crate::error::{Error, Location, Result};
use crate::fetch::registry::{Descriptor, MAX_MANIFEST_SIZE, Manifest, OCI_INDEX, OCI_MANIFEST};
use crate::fetch::{Cache, Digest, Extent, Hasher, blocking};

const CONFIG: &str = "application/vnd.oci.image.config.v1+json";
const LAYER: &str = "application/vnd.oci.image.layer.v1.tar";
const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];
const NAME_ANNOTATIONS: [&str; 2] = ["io.containerd.image.name", "org.opencontainers.image.ref.name"];

/// The images of several archives.
#[derive(Default)]
pub(crate) struct Archived {
    /// For each image's full name, its manifest or index.
    pub(super) tops: BTreeMap<String, Digest>,
    pub(super) blobs: Blobs,
}

/// An entry of Docker's `manifest.json`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Saved {
    config: String,
    repo_tags: Option<Vec<String>>,
    layers: Vec<String>,
}

/// A file in an archive.
#[derive(Clone)]
struct Member {
    content: Extent,
    is_gzipped: bool,
}

impl Archived {
    /// An image that several archives hold, each for a platform of its own, becomes one image.
    pub(crate) async fn read(archives: &[PathBuf], cache: &Cache) -> Result<Self> {
        let (mut all, mut named) = (Self::default(), BTreeMap::<String, Vec<Digest>>::new());
        for path in archives {
            let images = all.add(path, cache).await.map_err(|error| error.at(Location::of_path(path)))?;
            images.into_iter().for_each(|(name, top)| named.entry(name).or_default().push(top));
        }
        for (name, mut tops) in named {
            tops.sort();
            tops.dedup();
            let top = all.unite(&tops, cache).await.map_err(|error| error.context(format_args!("image {name}")))?;
            all.tops.insert(name, top);
        }
        Ok(all)
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &String> {
        self.tops.keys()
    }

    async fn add(&mut self, path: &Path, cache: &Cache) -> Result<Vec<(String, Digest)>> {
        let path = path.to_owned();
        let members = blocking(move || scan(&path)).await?;
        members.values().for_each(|member| self.blobs.add(member.content.clone()));
        let mut images = Vec::new();
        if let Some(index) = members.get("index.json") {
            let index = read_manifest(&index.content).await?;
            images.extend(index.children().iter().filter_map(|child| Some((name_of(child)?, child.digest))));
        }
        if let Some(list) = members.get("manifest.json").filter(|_| images.is_empty()) {
            let list: Vec<Saved> = serde_json::from_slice(&read_small(&list.content, MAX_MANIFEST_SIZE).await?)
                .map_err(|why| Error::input("its manifest.json cannot be read").because(why))?;
            for saved in list {
                let top = self.store(&saved.to_manifest(&members)?, cache).await?;
                images.extend(saved.repo_tags.into_iter().flatten().map(|name| (name, top)));
            }
        }
        if images.is_empty() {
            return Err(Error::input("the archive holds no image with a name")
                .with_hint("save images by their full names, as in `docker save registry.example/web:1`"));
        }
        images.into_iter().map(|(name, top)| Ok((reference(&name)?.to_string(), top))).collect()
    }

    /// One manifest or index for all of `tops`, without the platforms that an index lists and its archive lacks.
    async fn unite(&mut self, tops: &[Digest], cache: &Cache) -> Result<Digest> {
        let (mut children, mut is_whole) = (Vec::new(), true);
        for top in tops {
            let top = self.blobs.get(*top)?;
            let manifest = read_manifest(top).await?;
            if let Some(config) = &manifest.config {
                let config = read_small(self.blobs.get(config.digest)?, MAX_MANIFEST_SIZE).await?;
                let platform = serde_json::from_slice(&config).ok();
                children.push(Descriptor { platform, ..describe(manifest.media_type(), top) });
            }
            for child in manifest.children() {
                match self.blobs.get(child.digest) {
                    Ok(_) => children.push(child.clone()),
                    Err(_) => is_whole = false,
                }
            }
        }
        if let ([top], true) = (tops, is_whole) {
            return Ok(*top);
        }
        let mut platforms = BTreeMap::new();
        for child in &children {
            let Some(platform) = child.platform.as_ref().and_then(super::Platform::of) else { continue };
            if platforms.insert(platform.clone(), child.digest).is_some_and(|other| other != child.digest) {
                return Err(Error::input(format!("the archives hold different images of this name for {platform}")));
            }
        }
        self.store(&Manifest { manifests: Some(children), ..document(OCI_INDEX) }, cache).await
    }

    async fn store(&mut self, manifest: &Manifest, cache: &Cache) -> Result<Digest> {
        let stored = cache.put(serde_json::to_vec(manifest).unwrap_or_default()).await?;
        self.blobs.add(stored.clone());
        Ok(stored.digest)
    }
}

impl Saved {
    fn to_manifest(&self, members: &BTreeMap<String, Member>) -> Result<Manifest> {
        let find = |name: &String| members.get(name).ok_or_else(|| Error::input(format!("the archive lacks {name}")));
        let layer = |member: &Member| {
            describe(&format!("{LAYER}{}", if member.is_gzipped { "+gzip" } else { "" }), &member.content)
        };
        Ok(Manifest {
            config: Some(describe(CONFIG, &find(&self.config)?.content)),
            layers: Some(self.layers.iter().map(|name| find(name).map(layer)).collect::<Result<_>>()?),
            ..document(OCI_MANIFEST)
        })
    }
}

fn document(media_type: &str) -> Manifest {
    Manifest { schema_version: 2, media_type: Some(media_type.to_owned()), ..Manifest::default() }
}

/// Some tools write only the tag, which names no image.
fn name_of(image: &Descriptor) -> Option<String> {
    let names = NAME_ANNOTATIONS.iter().filter_map(|key| image.annotations.as_ref()?.get(*key));
    names.into_iter().find(|name| name.contains([':', '/'])).cloned()
}

fn scan(path: &Path) -> Result<BTreeMap<String, Member>> {
    let unreadable = |why: io::Error| Error::io("read the image archive", path, &why);
    let damaged = |_| Error::input("this is not a tar archive of images, or it is truncated");
    let mut file = File::open(path).map_err(unreadable)?;
    if start_of(&mut file).map_err(unreadable)? == GZIP_MAGIC {
        return Err(Error::input("an image archive must not be compressed").with_hint("run gunzip on it"));
    }
    file.rewind().map_err(unreadable)?;
    let (mut members, mut links) = (BTreeMap::new(), Vec::new());
    for entry in tar::Archive::new(io::BufReader::new(file)).entries().map_err(damaged)? {
        let mut entry = entry.map_err(damaged)?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).trim_start_matches("./").to_owned();
        // A layer that two images share is saved once, and linked to from one folder down.
        if let Some(target) = entry.link_name_bytes() {
            links.push((name, String::from_utf8_lossy(&target).trim_start_matches("../").to_owned()));
        } else if entry.header().entry_type().is_file() {
            let (offset, size, mut hasher) = (entry.raw_file_position(), entry.size(), Hasher::default());
            let start = start_of(&mut entry).map_err(damaged)?;
            if io::copy(&mut start.chain(entry), &mut hasher).map_err(damaged)? != size {
                return Err(damaged(io::ErrorKind::UnexpectedEof.into()));
            }
            let content = Extent { digest: hasher.finish(), path: path.to_owned(), offset, size };
            members.insert(name, Member { content, is_gzipped: start == GZIP_MAGIC });
        }
    }
    for (name, target) in links {
        members.extend(members.get(&target).cloned().map(|member| (name, member)));
    }
    Ok(members)
}

fn start_of(content: impl Read) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    content.take(GZIP_MAGIC.len() as u64).read_to_end(&mut start).map(|_| start)
}
