//! Packs what `cluster.bundle` names: the hosts' root file tree, and the control plane's images.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::file::{Section, invalid, is_host_path};
use super::keys::RootSpec;
use crate::bundle::{Archived, BundleBuilder, NewFile, Platform};
use crate::error::{Error, ErrorKind, Location, Result};
use crate::fetch::{Digest, Extent, Fetcher, blocking, is_url};
use crate::hosts::{self, Distribution, IMAGE_LIST};
use crate::spec::Located;
use crate::stack::Stack;
use crate::stack::load::named_at;
use crate::watchdog::PrivateFolder;

/// For a download, and for all that one archive unpacks to.
const MAX_SIZE: u64 = 32 << 30;
const MAX_DEPTH: usize = 32;

/// For each path below some folder, the local file with its content, and whether that is a program.
type Tree = BTreeMap<String, (PathBuf, bool)>;

pub(in crate::stack) async fn pack(stack: &Stack, mut bundle: BundleBuilder) -> Result<BundleBuilder> {
    if stack.own_cluster().is_none() {
        return Ok(bundle);
    }
    let section = Section::of(stack)?;
    let Located { node, value: wanted } = section.read(|key| key == "bundle")?.bundle.ok_or_else(|| {
        invalid(section.node, "`cluster` has no `bundle`")
            .with_hint("list the hosts' programs and the control plane's images there")
    })?;
    let unpacked = PrivateFolder::new("deployer-")?;
    let mut packer = Packer { section, fetchers: Vec::new(), unpacked };

    let mut files = BTreeMap::new();
    for entry in &wanted.root {
        let (platform, tree) = packer.tree(&entry.value).await.map_err(|error| named_at(error, &entry.node.at))?;
        files.extend(tree.into_iter().map(|(path, file)| ((path, platform.clone()), file)));
    }
    for ((path, platform), (source, is_program)) in files {
        let mut file = NewFile::from_path(format!("{}{path}", hosts::ROOT), source);
        if let Some(platform) = platform {
            (file, bundle) = (file.platform(platform.clone()), bundle.platform(platform));
        }
        bundle = bundle.file(if is_program { file.executable() } else { file });
    }

    let mut archives = Vec::new();
    for Located { node, value } in &wanted.image_archives {
        archives.push(packer.local(&value.from, &value.sha256).await.map_err(|error| named_at(error, &node.at))?);
    }
    let listed: Vec<_> = wanted.images.iter().map(String::as_str).collect();
    let archived =
        Archived::read(&archives, Fetcher::new(stack.fetch_options.clone(), &stack.observer).cache().await?).await?;
    // An archive may also hold another etcd or CoreDNS, for a step.
    let distribution = Distribution::among(listed.iter().copied().chain(archived.names().map(String::as_str)))
        .map(|all| Distribution::among(listed.iter().copied()).map_or(all.clone(), |own| own.with_balancers_of(&all)))
        .or_else(|error| Distribution::among(listed.iter().copied()).map_err(|_| error))
        .map_err(|error| error.at(node.at.clone()))?;
    bundle = listed.into_iter().fold(bundle, BundleBuilder::image);
    bundle = archives.into_iter().fold(bundle, BundleBuilder::image_archive);
    Ok(bundle
        .file(NewFile::from_bytes(IMAGE_LIST, distribution.to_list()))
        .keeping(Arc::new((packer.fetchers, packer.unpacked))))
}

struct Packer<'a> {
    section: Section<'a>,
    /// Their caches may be temporary.
    fetchers: Vec<Fetcher>,
    unpacked: PrivateFolder,
}

impl Packer<'_> {
    /// The files of an entry of `root`, by their paths on a host.
    async fn tree(&mut self, entry: &RootSpec) -> Result<(Option<Platform>, Tree)> {
        let source = self.local(&entry.from, &entry.sha256).await?;
        let platform = entry.platform.as_deref().map(str::parse).transpose()?;
        let (to, unpacks, is_program) = (entry.to.as_deref(), entry.unpack == Some(true), entry.executable);
        if to.is_none_or(|to| to.ends_with('/')) && !unpacks && source.is_file() {
            return Err(Error::input("a single file needs `to`, with its whole path on the hosts"));
        }
        let scratch = self.unpacked.path().to_owned();
        let found = blocking(move || {
            let mut tree = Tree::new();
            match unpacks {
                true => {
                    tree = unpack(&source, &scratch)
                        .map_err(|why| Error::input(format!("it cannot be unpacked: {why}")))?
                }
                false => walk(&source, String::new(), &mut tree)?,
            }
            Ok(tree)
        });
        let mut tree = Tree::new();
        for (below, (source, is_executable)) in found.await? {
            let path = format!("{}{below}", to.unwrap_or_default().trim_end_matches('/'));
            if !is_host_path(&path) {
                return Err(Error::input(format!("{path:?} is not a plain absolute path")));
            }
            tree.insert(path, (source, is_program.unwrap_or(is_executable)));
        }
        if tree.is_empty() {
            return Err(Error::input("it holds no files"));
        }
        Ok((platform, tree))
    }

    /// Where an entry's `from` lies, once it is downloaded and verified.
    async fn local(&mut self, from: &str, sha256: &Option<String>) -> Result<PathBuf> {
        let digest = sha256.as_deref().map(Digest::parse).transpose()?;
        if is_url(from) {
            let digest = digest.ok_or_else(|| Error::input("a URL needs a `sha256`"))?;
            let Stack { fetch_options, observer, .. } = self.section.stack;
            let (fetcher, url) = Fetcher::for_url(&fetch_options.clone().only_for(None), from, observer)?;
            let path = fetcher.pinned(&url, digest, MAX_SIZE).await?.path;
            self.fetchers.push(fetcher);
            return Ok(path);
        }
        let path = self.section.path(from)?;
        blocking(move || {
            match digest.map(|digest| Extent::of_file(&path).map(|file| (file.digest, digest))).transpose()? {
                Some((found, expected)) if found != expected => {
                    Err(Error::input(format!("its digest is {found}, and not {expected}")).at(Location::of_path(&path)))
                }
                _ => Ok(path),
            }
        })
        .await
    }
}

/// A link is taken as what it leads to.
fn walk(path: &Path, below: String, tree: &mut Tree) -> Result<()> {
    let unreadable = |why| Error::io("read it", path, &why);
    let found = fs::metadata(path).map_err(unreadable)?;
    if found.is_file() {
        tree.insert(below, (path.to_owned(), found.permissions().mode() & 0o100 != 0));
    } else if below.matches('/').count() >= MAX_DEPTH {
        return Err(Error::new(ErrorKind::Limit, format!("folders are nested more than {MAX_DEPTH} deep"))
            .at(Location::of_path(path)));
    } else {
        for child in fs::read_dir(path).map_err(unreadable)? {
            let child = child.map_err(unreadable)?;
            walk(&child.path(), format!("{below}/{}", child.file_name().to_string_lossy()), tree)?;
        }
    }
    Ok(())
}

/// No name from the archive is used on this machine.
fn unpack(archive: &Path, scratch: &Path) -> io::Result<Tree> {
    let mut file = BufReader::new(File::open(archive)?);
    let is_gzipped = file.fill_buf()?.starts_with(&[0x1f, 0x8b]);
    let content: Box<dyn Read> =
        if is_gzipped { Box::new(flate2::bufread::MultiGzDecoder::new(file)) } else { Box::new(file) };
    let (mut tree, mut links) = (Tree::new(), Vec::new());
    for entry in tar::Archive::new(content.take(MAX_SIZE)).entries()? {
        let mut entry = entry?;
        let (kind, path) = (entry.header().entry_type(), resolve("", &entry.path()?));
        if let Some(target) = entry.link_name()? {
            let folder = if kind.is_symlink() { path.rsplit_once('/').unwrap_or_default().0 } else { "" };
            links.push((resolve(folder, &target), path));
        } else if kind.is_file() {
            let (mut copy, place) = tempfile::NamedTempFile::new_in(scratch)?.keep()?;
            if io::copy(&mut entry, &mut copy)? != entry.size() {
                return Err(io::Error::other("the archive is truncated"));
            }
            tree.insert(path, (place, entry.header().mode()? & 0o100 != 0));
        }
    }
    for (target, path) in links {
        let file = tree.get(&target).cloned().ok_or_else(|| {
            io::Error::other(format!("{path} is a link that does not point to a file in the archive"))
        })?;
        tree.insert(path, file);
    }
    Ok(tree)
}

/// `path` as seen from `folder`, where `/` is the top of the archive.
fn resolve(folder: &str, path: &Path) -> String {
    let path = Path::new(folder).join(path).to_string_lossy().into_owned();
    let mut parts = Vec::new();
    for part in path.split('/').filter(|part| !["", "."].contains(part)) {
        if part != ".." || parts.pop().is_none() {
            parts.push(part);
        }
    }
    parts.iter().map(|part| format!("/{part}")).collect()
}
