//! Reads or downloads the files, charts and components that a stack file refers to. No other module does.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use url::Url;

use super::Stack;
use crate::component::Component;
use crate::error::{Error, Location, Result};
use crate::event::Observer;
use crate::fetch::{FetchOptions, blocking, is_url, without_secrets};
use crate::kustomization::{Kustomization, LoadRestrictor};
use crate::source::{ChartSource, Manifests};
use crate::spec::{Context, PathOrMap, StepSpec, Text};
use crate::yaml;

/// Something that a stack file names, as it is written there once its variables are filled in.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reference {
    /// Values, settings or patches.
    File(String),
    /// A file, folder or URL of objects.
    Manifests(String),
    Kustomization(String, LoadRestrictor),
    Chart(ChartReference),
    Component(String),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ChartReference {
    pub chart: String,
    pub repo: Option<String>,
    pub version: Option<String>,
    pub sha256: Option<String>,
    pub save_to: Option<String>,
    /// The folder in which `chart` may be a path, as seen from the stack's file.
    pub folder: String,
    pub signatures: Signatures,
}

/// Who must have signed a chart.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub(super) struct Signatures {
    verify: bool,
    keyring: Option<String>,
    verify_key: Option<String>,
}

/// What a [`Reference`] stands for. A kustomization is built, and so becomes manifests.
#[derive(Clone)]
pub(super) enum Input {
    /// As it is stored, and so perhaps encrypted.
    File(Vec<u8>),
    Manifests(Manifests),
    Chart(ChartSource),
    Component(Component),
}

pub(super) type Inputs = BTreeMap<Reference, Input>;

/// Where a stack came from, which is what its paths are relative to.
#[derive(Clone)]
pub(super) enum BaseLocation {
    Folder(PathBuf),
    Url(Url),
    /// With the folder that the files of its commands are unpacked to, if it has any.
    #[cfg(feature = "bundle")]
    Bundle(Option<std::sync::Arc<crate::watchdog::PrivateFolder>>),
}

enum Place {
    Path(PathBuf),
    Url(String),
}

impl Reference {
    pub fn name(&self) -> &str {
        match self {
            Self::File(name) | Self::Manifests(name) | Self::Kustomization(name, _) | Self::Component(name) => name,
            Self::Chart(chart) => &chart.chart,
        }
    }
}

impl BaseLocation {
    /// What the stack may use by default. A stack from a URL or a bundle gets less, because the user may not have read
    /// it.
    pub fn default_context(&self) -> Context {
        if matches!(self, Self::Folder(_)) {
            Context::all()
        } else {
            Context::new().allow_stored_credentials().allow_decryption_keys()
        }
    }

    /// Where its commands run.
    pub fn folder(&self) -> &Path {
        match self {
            Self::Folder(folder) if folder != Path::new("") => folder,
            #[cfg(feature = "bundle")]
            Self::Bundle(Some(folder)) => folder.path(),
            _ => Path::new("."),
        }
    }

    /// Where the commands of a file in `folder` run. A bundle has that folder only if it holds files for them.
    pub fn working_folder(&self, folder: &str) -> PathBuf {
        let inner = self.folder().join(folder);
        match self {
            Self::Folder(_) if !folder.is_empty() => inner,
            #[cfg(feature = "bundle")]
            Self::Bundle(Some(_)) if !folder.starts_with('/') && !folder.starts_with("..") && inner.is_dir() => inner,
            _ => self.folder().to_owned(),
        }
    }

    /// The URL that `name` stands for, if it stands for one.
    fn url_of(&self, name: &str) -> Option<String> {
        match self {
            _ if is_url(name) => Some(name.to_owned()),
            Self::Url(url) => {
                url.join(name).ok().filter(|it| ["https", "http", "oci"].contains(&it.scheme())).map(Into::into)
            }
            _ => None,
        }
    }

    /// What messages call the file `name`.
    pub fn label(&self, name: &str) -> String {
        match (self.url_of(name), self) {
            (Some(url), _) => without_secrets(&url).to_string(),
            (None, Self::Folder(folder)) => folder.join(name).display().to_string(),
            (None, _) => name.to_owned(),
        }
    }
}

/// The path `name` in `folder`, without `.`, and with `..` only at its start. With no folder, `name` stays as it is.
pub(super) fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() || name.starts_with('/') || name.contains("://") {
        return name.to_owned();
    }
    crate::files::join(folder, name)
}

impl StepSpec {
    pub(super) fn chart_reference(&self) -> Option<Reference> {
        let [repo, version, sha256] = [&self.repo, &self.version, &self.sha256].map(Clone::clone);
        let (save_to, folder) = (self.save_to.as_ref().map(|path| path.value.clone()), self.folder.clone());
        let chart = self.chart.as_ref()?.value.clone();
        let [keyring, verify_key] = [&self.keyring, &self.verify_key].map(|path| Some(path.as_ref()?.value.clone()));
        let verify = self.verify.unwrap_or(keyring.is_some());
        let signatures = Signatures { verify, keyring: keyring.filter(|_| verify), verify_key };
        Some(Reference::Chart(ChartReference { chart, repo, version, sha256, save_to, folder, signatures }))
    }

    pub(super) fn kustomization_reference(&self, target: &Text) -> Reference {
        Reference::Kustomization(target.value.clone(), self.load_restrictor.unwrap_or_default())
    }

    /// All that the step names outside the stack's file.
    pub(super) fn references(&self) -> Vec<(Reference, Location)> {
        let named = |text: &Text, kind: fn(String) -> Reference| (kind(text.value.clone()), text.node.at.clone());
        let files = self.patches.iter().chain(&self.values_context).filter_map(PathOrMap::path);
        let files = files.chain(&self.values_files).chain(&self.values_template).chain(&self.settings_files);
        (self.chart_reference().zip(self.chart.as_ref().map(|chart| chart.node.at.clone())).into_iter())
            .chain(self.component.iter().map(|name| named(name, Reference::Component)))
            .chain(self.yaml.iter().filter_map(PathOrMap::path).map(|path| named(path, Reference::Manifests)))
            .chain(self.kustomize.iter().map(|it| (self.kustomization_reference(it), it.node.at.clone())))
            .chain(files.map(|path| named(path, Reference::File)))
            .chain(self.set_file.iter().flat_map(|it| it.entries()).map(|(_, path)| named(&path, Reference::File)))
            .collect()
    }
}

impl Stack {
    /// The local file that the stack's file calls `name`, if the stack may use local files.
    pub(super) fn local_path(&self, name: &str) -> Result<PathBuf> {
        let stack = match &self.base {
            BaseLocation::Folder(folder) if self.context.files => {
                let path = folder.join(name);
                return self
                    .fetch_options
                    .check_path(&path)
                    .map(|()| path)
                    .map_err(|error| error.context(without_secrets(name)));
            }
            BaseLocation::Url(_) => "a stack from a URL",
            _ => "a stack that may not use local files",
        };
        Err(Error::input(format!("{stack} cannot name `{}`", without_secrets(name))))
    }

    fn locate(&self, name: &str) -> Result<Place> {
        self.base.url_of(name).map_or_else(|| self.local_path(name).map(Place::Path), |url| Ok(Place::Url(url)))
    }

    /// Reads or downloads what `reference` names. A chart is only located.
    pub(super) async fn fetch(
        &self,
        reference: &Reference,
        options: FetchOptions,
        observer: &Observer,
    ) -> Result<Input> {
        match (reference, Box::pin(self.fetch_stored(reference, options, observer)).await?) {
            (Reference::File(name), Input::File(bytes)) => {
                // Decrypting may take a program and a key service, so it happens here. The decryptor keeps the result.
                let (decryptor, label) = (self.decryptor.clone(), self.base.label(name));
                blocking(move || {
                    if yaml::decode(&bytes, &label).is_ok() {
                        decryptor.file_text(&bytes, &label)?;
                    }
                    Ok(Input::File(bytes))
                })
                .await
            }
            (_, input) => Ok(input),
        }
    }

    async fn fetch_stored(&self, reference: &Reference, options: FetchOptions, observer: &Observer) -> Result<Input> {
        #[cfg(feature = "bundle")]
        match (self.unpack(reference).await?, &self.base) {
            (Some(input), _) => return Ok(input),
            (None, BaseLocation::Bundle(_)) => {
                return Err(Error::input(format!("the bundle does not hold {}", without_secrets(reference.name())))
                    .with_hint(
                        "a bundle holds only the files that the stack used with the environment and variables given to `bundle create`",
                    ));
            }
            (None, _) => {}
        }
        let decryptor = self.decryptor.clone();
        Ok(match reference {
            Reference::File(name) => Input::File(match self.locate(name)? {
                Place::Url(url) => self.download(name, &url, &options, observer).await?,
                Place::Path(path) => {
                    tokio::fs::read(&path).await.map_err(|error| Error::io("read the file", &path, &error))?
                }
            }),
            Reference::Manifests(name) => Input::Manifests(match self.locate(name)? {
                Place::Path(path) => blocking(move || Manifests::load(&path, &decryptor)).await?,
                Place::Url(url) => {
                    let bytes = self.download(name, &url, &options, observer).await?;
                    blocking(move || Manifests::read(vec![(without_secrets(&url), bytes)], &decryptor)).await?
                }
            }),
            Reference::Kustomization(name, restrictor) => {
                let target = if Kustomization::is_address(name) { name.into() } else { self.local_path(name)? };
                let kustomization = Kustomization::new(target).load_restrictor(*restrictor);
                let objects = blocking(kustomization.builder(options, self.context, observer)).await?;
                Input::Manifests(Manifests { objects, stored: None })
            }
            Reference::Component(name) if Component::is_built_in_name(name) => {
                Input::Component(Component::built_in(name))
            }
            Reference::Component(name) => Input::Component(match self.locate(name)? {
                Place::Path(path) => Component::from_path(path),
                Place::Url(url) => Component::from_bytes(self.download(name, &url, &options, observer).await?),
            }),
            Reference::Chart(chart) => {
                let source = self.pinned_chart(self.chart_source(chart)?, chart, &options).await?;
                Input::Chart(self.verifying(source, &chart.signatures, &options, observer).await?.options(options))
            }
        })
    }

    /// Returns `source` with the signature checks that its step asks for.
    pub(super) async fn verifying(
        &self,
        mut source: ChartSource,
        signatures: &Signatures,
        options: &FetchOptions,
        observer: &Observer,
    ) -> Result<ChartSource> {
        source = match signatures.keyring.as_deref().map(|name| self.locate(name)).transpose()? {
            Some(Place::Path(path)) => source.keyring(path),
            Some(Place::Url(url)) => source.keyring_bytes(options.download(&url, observer).await?),
            None if signatures.verify && (!self.context.files || options.is_confined()) => {
                let error = Error::input("a stack that may not use this machine's files has no default keyring");
                return Err(error.with_hint("name one with `keyring`").naming(&["keyring"]));
            }
            None if signatures.verify => source.verify(),
            None => source,
        };
        Ok(match signatures.verify_key.as_deref().map(|name| self.locate(name)).transpose()? {
            Some(Place::Path(path)) => source.verify_key(path),
            Some(Place::Url(url)) => source.verify_key_bytes(options.download(&url, observer).await?),
            None => source,
        })
    }

    fn chart_source(&self, reference: &ChartReference) -> Result<ChartSource> {
        let ChartReference { chart, repo, version, sha256, save_to, folder, .. } = reference;
        let mut source = match repo {
            Some(repo) => ChartSource::from(chart).repo(repo),
            None if chart.starts_with("oci://") => chart.into(),
            None => match self.locate(&join(folder, chart))? {
                Place::Url(url) => url.into(),
                Place::Path(_) => ChartSource::from(chart).relative_to(self.base.folder().join(folder)),
            },
        };
        source = version.iter().fold(source, ChartSource::version);
        source = sha256.iter().fold(source, ChartSource::sha256);
        save_to.iter().try_fold(source, |source, path| Ok(source.save_to(self.local_path(path)?)))
    }
}
