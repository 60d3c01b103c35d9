//! Packs a stack into a bundle, and reads it from one.
//!
//! | Path | Holds |
//! |---|---|
//! | `stack/format` | the version of this layout |
//! | `stack/stack.yaml` | the stack's file, byte for byte |
//! | `stack/helmfile/…` | in place of that file, a helmfile and all that it has read |
//! | `stack/{charts,components,files,kustomizations,manifests}/KEY/…` | what a reference in it stood for |
//! | `stack/schemas/KEY/…` | the schemas that the chart with this KEY refers to by URL |
//! | `stack/includes.json` | the files that each pattern in `include` has matched, if there is any |
//! | `stack/run/…` | the files of its commands |
//!
//! KEY comes from a digest of the reference, which may be a URL with a password in it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component as Part, Path};
use std::sync::Arc;

use super::file;
use super::input::{BaseLocation, Input, Reference, Signatures, join};
use super::loaded::LoadedStack;
use super::{Stack, StepKind};
use crate::bundle::{Bundle, BundleBuilder, BundledFile, NewFile, PushedImage};
use crate::chart::SchemaFiles;
use crate::component::Component;
use crate::error::{Error, ErrorKind, Location, Result};
use crate::event::Observer;
use crate::fetch::{Digest, blocking};
use crate::links::LinkBoundary;
use crate::manifest;
use crate::patch::ImageRef;
use crate::sops;
use crate::source::{ChartSource, Manifests};
use crate::watchdog::PrivateFolder;

const FORMAT: &str = "1";
/// The format of a bundle with encrypted files. It has the same layout, but a reader of the first format would install
/// those files without decrypting them.
const FORMAT_WITH_SOPS: &str = "2";
/// A helmfile stands in for the stack's file, and may have encrypted files too.
const FORMAT_WITH_HELMFILE: &str = "3";
const FORMAT_FILE: &str = "stack/format";
const STACK_FILE: &str = "stack/stack.yaml";
const MATCHES_FILE: &str = "stack/includes.json";
pub(super) const RUN_FOLDER: &str = "stack/run/";
const KEY_DIGITS: usize = 16;
const MAX_FOLDER_DEPTH: usize = 32;

impl Stack {
    /// Starts a bundle that holds this stack's file, everything that its enabled steps refer to, and their
    /// [images](Self::images).
    ///
    /// The environment and the variables decide what is packed. The environment's `varFiles` are packed unchanged, and
    /// no other variables are. A file that SOPS has encrypted stays encrypted, so you need no key for it here.
    pub async fn to_bundle(self) -> Result<BundleBuilder> {
        if self.steps.iter().any(|step| step.declaration().is_none()) || !self.patches.is_empty() {
            return Err(Error::input(
                "a bundle can only be made from a stack file, and this stack has steps or layers that were added later",
            ));
        }
        let observer = self.observer.clone();
        let loaded = LoadedStack::of(self.before_variables_are_given(), &observer).await?;
        let sources = &loaded.stack.resolved()?.sources;
        let has_encrypted = sources.files.values().chain(loaded.inputs.values()).any(|input| match input {
            Input::File(bytes) => sops::is_encrypted(bytes),
            Input::Manifests(manifests) => manifests.stored.is_some(),
            _ => false,
        });
        let stack_file = || vec![NewFile::from_bytes(STACK_FILE, &*loaded.stack.bytes)];
        let (format, mut files) = match loaded.stack.pack_helmfile() {
            Some(files) => (FORMAT_WITH_HELMFILE, files),
            None if has_encrypted => (FORMAT_WITH_SOPS, stack_file()),
            None => (FORMAT, stack_file()),
        };
        files.insert(0, NewFile::from_bytes(FORMAT_FILE, format));
        if !sources.matches.is_empty() {
            files.push(NewFile::from_bytes(MATCHES_FILE, serde_json::json!(sources.matches).to_string()));
        }
        for (reference, input) in BTreeMap::from_iter(sources.files.iter().chain(&loaded.inputs)) {
            files.extend(pack(reference, input.clone(), &observer).await?);
        }
        files.extend(loaded.files_of_commands()?);
        let bundle = files.into_iter().fold(Bundle::builder(&loaded.stack.name), BundleBuilder::file);
        #[cfg(feature = "hosts")]
        let bundle = super::cluster::pack(&loaded.stack, bundle).await?;
        Ok(loaded.images(&observer).await?.into_iter().fold(bundle, BundleBuilder::image))
    }

    /// Reads the stack in `bundle`. The stack needs no other files. To let it run commands, call
    /// [`allow_run`](Self::allow_run).
    pub async fn from_bundle(bundle: Bundle) -> Result<Self> {
        check_format(&bundle).await?;
        if let Some(stack) = Self::from_bundled_helmfile(&bundle).await? {
            return Ok(stack.bundle(bundle));
        }
        let base = BaseLocation::Bundle(unpack_commands(&bundle).await?.map(Arc::new));
        Ok(file::read(&bundle.read(STACK_FILE).await?, "stack.yaml", base)?.bundle(bundle))
    }

    /// Takes charts from `bundle`, as well as any other file that the stack refers to and that is not next to the stack
    /// file.
    pub fn bundle(mut self, bundle: Bundle) -> Self {
        self.bundle = Some(bundle);
        self
    }

    /// The files that `pattern` matched when the stack's bundle was made.
    pub(super) async fn bundled_matches(&self, pattern: &str) -> Result<Vec<String>> {
        let has_matches = |bundle: &&Bundle| bundle.contents().files().iter().any(|file| file.path() == MATCHES_FILE);
        let Some(bundle) = self.bundle.as_ref().filter(has_matches) else { return Ok(Vec::new()) };
        let mut matches: BTreeMap<String, Vec<String>> = serde_json::from_slice(&bundle.read(MATCHES_FILE).await?)
            .map_err(|cause| Error::input(format!("the bundle's {MATCHES_FILE} cannot be read: {cause}")))?;
        Ok(matches.remove(pattern).unwrap_or_default())
    }

    /// The content that `reference` had when the stack's bundle was made. Returns `None` if it does not have to come
    /// from the bundle.
    pub(super) async fn unpack(&self, reference: &Reference) -> Result<Option<Input>> {
        let Some(bundle) = &self.bundle else { return Ok(None) };
        check_format(bundle).await?;
        let is_beside_file = |name: &str| self.local_path(name).is_ok_and(|path| path.exists());
        if !matches!(reference, Reference::Chart(_)) && is_beside_file(reference.name()) {
            return Ok(None);
        }
        let mut files = read_folder(bundle, &folder_of(reference)).await?;
        let label = self.base.label(reference.name());
        Ok(match reference {
            _ if files.is_empty() => None,
            Reference::Component(_) => Some(Input::Component(Component::from_files(files))),
            Reference::File(_) => Some(Input::File(files.remove(0).1)),
            Reference::Chart(_) => {
                let schemas = read_folder(bundle, &schema_folder_of(reference)).await?;
                let schemas = schemas.into_iter().map(|(name, text)| (name.to_owned(), text)).collect();
                Some(Input::Chart(ChartSource::from_bytes(files.remove(0).1).bundled_schemas(schemas)))
            }
            Reference::Manifests(_) | Reference::Kustomization(..) => {
                files.sort();
                let is_folder = files.len() > 1;
                let named = |(name, bytes): (&str, Vec<u8>)| match name.split_once('-').filter(|_| is_folder) {
                    Some((_place, name)) => (format!("{label}/{name}"), bytes),
                    None => (label.clone(), bytes),
                };
                let (files, decryptor) = (files.into_iter().map(named).collect(), self.decryptor.clone());
                Some(Input::Manifests(blocking(move || Manifests::read(files, &decryptor)).await?))
            }
        })
    }
}

impl LoadedStack {
    /// Pushes the bundle's images to the stack's registry. A dry run only reports which images the registry lacks.
    pub(super) async fn push_images(&self, observer: &Observer) -> Result<Vec<PushedImage>> {
        let (Some(bundle), Some(registry)) = (&self.stack.bundle, &self.stack.options.registry) else {
            return Ok(Vec::new());
        };
        self.warn_of_images_not_in(bundle, registry, observer).await;
        match self.stack.options.dry_run {
            true => bundle.check_images(registry).await,
            false => bundle.push_images(registry).await,
        }
    }

    /// Warns of images that the bundle lacks. This is not an error, because the site may have them already, and a step
    /// may render only with a cluster.
    async fn warn_of_images_not_in(&self, bundle: &Bundle, registry: &str, observer: &Observer) {
        let moved = |image: &str| {
            let mut image = ImageRef::parse(image).ok()?.moved_to(registry);
            image.tag = image.tag.or(image.digest.is_none().then(|| "latest".into()));
            Some(image.to_string())
        };
        let held: BTreeSet<_> = bundle.contents().images().iter().filter_map(|it| moved(it.reference())).collect();
        let wanted = self.images(&Observer::default()).await.unwrap_or_default();
        for image in wanted.iter().filter_map(|image| moved(image)).filter(|image| !held.contains(image)) {
            observer.warn(format!("the bundle has no image for {image}"));
        }
    }

    /// Each command's `files`, and its programs that lie beside the stack's file.
    fn files_of_commands(&self) -> Result<Vec<NewFile>> {
        let (mut packed, mut folders) = (Vec::new(), BTreeSet::new());
        for step in self.stack.steps.iter().filter(|step| step.kind == StepKind::Run) {
            let Some(node) = step.declaration() else { continue };
            if self.is_enabled(step, &self.scope)? == Some(false) {
                continue;
            }
            let spec = file::step_spec(node, &self.scope)?;
            let programs = spec.run.iter().chain(&spec.unless).map(|command| &command.program);
            let programs = programs.filter(|program| program.value.contains('/') && !program.value.starts_with('/'));
            let programs = programs.map(|program| (join(&spec.folder, &program.value), program));
            let named =
                Vec::from_iter(programs.chain(spec.command_files.iter().map(|file| (file.value.clone(), file))));
            if !named.is_empty() && !spec.folder.is_empty() {
                // The command runs there, and a bundle holds no empty folders.
                folders.insert(inner_path(&spec.folder).map_err(|error| step.blame(error))?);
            }
            for (path, file) in named {
                let gathered = inner_path(&path).and_then(|path| {
                    self.stack.local_path(&path)?;
                    let root = self.stack.base.folder();
                    gather(root, &LinkBoundary::around(root)?, &path, &mut packed)
                });
                gathered.map_err(|error| super::load::named_at(error, &file.node.at))?;
            }
        }
        packed.extend(folders.iter().map(|folder| NewFile::from_bytes(format!("{RUN_FOLDER}{folder}/.deployer"), "")));
        Ok(packed)
    }
}

fn folder_of(reference: &Reference) -> String {
    let signatures;
    let (folder, parts) = match reference {
        Reference::File(name) => ("files", vec![Some(name)]),
        Reference::Manifests(name) => ("manifests", vec![Some(name)]),
        Reference::Kustomization(name, _) => ("kustomizations", vec![Some(name)]),
        Reference::Component(name) => ("components", vec![Some(name)]),
        Reference::Chart(it) => {
            let mut parts = vec![Some(&it.chart), it.repo.as_ref(), it.version.as_ref(), it.sha256.as_ref()];
            parts.extend((!it.folder.is_empty()).then_some(Some(&it.folder)));
            // A chart that was packed unchecked must not pass for one whose signature was checked.
            signatures = serde_json::json!(it.signatures).to_string();
            parts.extend((it.signatures != Signatures::default()).then_some(Some(&signatures)));
            ("charts", parts)
        }
    };
    let digest = Digest::of(serde_json::json!(parts).to_string().as_bytes()).to_string();
    format!("stack/{folder}/{}/", &digest.trim_start_matches("sha256:")[..KEY_DIGITS])
}

fn schema_folder_of(chart: &Reference) -> String {
    folder_of(chart).replacen("/charts/", "/schemas/", 1)
}

/// The files that hold `input`, named for those who inspect the bundle.
async fn pack(reference: &Reference, input: Input, observer: &Observer) -> Result<Vec<NewFile>> {
    let name = base_name(reference.name());
    let mut schemas = SchemaFiles::new();
    let files = match input {
        Input::File(bytes) => vec![(name, bytes)],
        Input::Manifests(Manifests { stored: Some(files), .. }) => {
            let numbered =
                |(place, (name, bytes)): (usize, (String, _))| (format!("{place:06}-{}", base_name(&name)), bytes);
            files.into_iter().enumerate().map(numbered).collect()
        }
        Input::Manifests(Manifests { objects, .. }) => vec![(name, manifest::to_yaml(&objects).into())],
        Input::Component(component) => blocking(move || component.files().map(Vec::from_iter)).await?,
        Input::Chart(source) => {
            let chart = source.load(observer).await?;
            let name = format!("{}-{}.tgz", chart.name(), chart.version());
            let archive;
            (archive, schemas) = blocking(move || Ok((chart.to_archive()?, chart.referred_schemas()?))).await?;
            vec![(name, archive)]
        }
    };
    let files = files.into_iter().map(|(name, bytes)| NewFile::from_bytes(folder_of(reference) + &name, bytes));
    let schemas =
        schemas.into_iter().map(|(name, text)| NewFile::from_bytes(schema_folder_of(reference) + &name, text));
    Ok(files.chain(schemas).collect())
}

/// The last part of a path or a URL, fit to be the name of a file.
fn base_name(path: &str) -> String {
    let path = path.split(['?', '#']).next().unwrap_or_default();
    let name = path.rsplit(['/', '@']).find(|part| !part.trim_matches('.').is_empty()).unwrap_or("content");
    name.replace(|c: char| c == '\\' || c.is_control(), "_")
}

/// `path` with no `.` in it, unless it leads out of the stack's folder.
fn inner_path(path: &str) -> Result<String> {
    let parts = Path::new(path).components().filter(|part| *part != Part::CurDir).map(|part| match part {
        Part::Normal(name) => Ok(name.to_string_lossy()),
        _ => Err(Error::input(format!("a command's file must lie in the stack's folder, and {path} does not"))),
    });
    Ok(parts.collect::<Result<Vec<_>>>()?.join("/"))
}

fn gather(root: &Path, boundary: &LinkBoundary, inner: &str, packed: &mut Vec<NewFile>) -> Result<()> {
    let path = root.join(inner);
    boundary.check_path(&path)?;
    let unreadable = |why| Error::io("read it", &path, &why);
    let found = fs::metadata(&path).map_err(unreadable)?;
    if found.is_file() {
        let file = NewFile::from_path(format!("{RUN_FOLDER}{inner}"), &path);
        packed.push(if found.permissions().mode() & 0o100 == 0 { file } else { file.executable() });
    } else if inner.is_empty() {
        return Err(Error::input("name single files or folders, rather than the whole folder of the stack"));
    } else if inner.matches('/').count() >= MAX_FOLDER_DEPTH {
        let message = format!("folders are nested more than {MAX_FOLDER_DEPTH} deep");
        return Err(Error::new(ErrorKind::Limit, message).at(Location::of_path(&path)));
    } else {
        for child in fs::read_dir(&path).map_err(unreadable)? {
            let name = child.map_err(unreadable)?.file_name();
            gather(root, boundary, &format!("{inner}/{}", name.to_string_lossy()), packed)?;
        }
    }
    Ok(())
}

async fn unpack_commands(bundle: &Bundle) -> Result<Option<PrivateFolder>> {
    let files = files_in(bundle, RUN_FOLDER);
    if files.is_empty() {
        return Ok(None);
    }
    let folder = PrivateFolder::new("deployer-stack-")?;
    for (name, file) in files {
        bundle.extract_as(file, folder.path().join(name)).await?;
    }
    Ok(Some(folder))
}

async fn read_folder<'a>(bundle: &'a Bundle, folder: &str) -> Result<Vec<(&'a str, Vec<u8>)>> {
    let mut files = Vec::new();
    for (name, file) in files_in(bundle, folder) {
        files.push((name, bundle.read(file.path()).await?));
    }
    Ok(files)
}

/// The files below `folder`, each with its path from there.
fn files_in<'a>(bundle: &'a Bundle, folder: &str) -> Vec<(&'a str, &'a BundledFile)> {
    bundle.contents().files().iter().filter_map(|file| Some((file.path().strip_prefix(folder)?, file))).collect()
}

async fn check_format(bundle: &Bundle) -> Result<()> {
    match bundle.read(FORMAT_FILE).await {
        Ok(format) if [FORMAT, FORMAT_WITH_SOPS, FORMAT_WITH_HELMFILE].iter().any(|it| format == it.as_bytes()) => {
            Ok(())
        }
        Ok(_) => Err(Error::input(format!("the bundle's stack is in a later format than {FORMAT_WITH_HELMFILE}"))
            .with_hint("use a newer deployer")),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            Err(Error::input(format!("the bundle `{}` holds no stack", bundle.contents().name())))
        }
        Err(error) => Err(error),
    }
}
