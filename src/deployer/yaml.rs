//! Plain objects.

use std::path::PathBuf;

use serde::Serialize;
use tracing::{Instrument, info_span};

use super::offline::{Load, Reader};
use super::{App, Deployer, ReleaseRef, TemplateOptions};
use crate::error::{Error, Location, Result};
use crate::event::Observer;
use crate::fetch::{FetchOptions, without_secrets};
use crate::kustomization::Kustomization;
use crate::manifest::{self, Object, Rendered};
use crate::patch::Patch;
use crate::plan::Run;
use crate::release::{self, Mode, Source};
use crate::render::LoadedSource;
use crate::report::Report;
use crate::source::Manifests;
use crate::spec::Context;
use crate::yaml;

const FIELD_MANAGER: &str = "deployer";
/// A separate field manager, so that setting some fields does not remove the others that `deployer` has applied.
const FIELDS_ONLY_MANAGER: &str = "deployer-fields";

/// Kubernetes objects from text, files, URLs, kustomizations or Rust values. Pass it to [`Deployer::ensure_yaml`].
///
/// ```
/// use deployer::Yaml;
///
/// let yaml = Yaml::new("{apiVersion: v1, kind: Namespace, metadata: {name: shop}}")
///     .and(Yaml::from_path("manifests"))
///     .namespace("shop");
/// ```
pub type Yaml = App<FromYaml>;

/// The source of a [`Yaml`]: its texts, files and URLs.
#[derive(Clone)]
pub struct FromYaml {
    inputs: Vec<Input>,
    fetch_options: FetchOptions,
}

#[derive(Clone)]
enum Input {
    Bytes { label: String, bytes: Vec<u8> },
    Path(PathBuf),
    Url(String),
    Kustomization(Kustomization),
    Objects(Result<Vec<Object>>),
}

impl Yaml {
    /// YAML or JSON text, with any number of documents.
    pub fn new(text: impl Into<String>) -> Self {
        Self::from_bytes("YAML", text.into())
    }

    /// The content of a file, in UTF-8, or in UTF-16 with a byte order mark. Errors call it `label`.
    pub fn from_bytes(label: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        Self::from_input(Input::Bytes { label: label.into(), bytes: bytes.into() })
    }

    /// A file, or the `.yaml`, `.yml` and `.json` files in and below a folder.
    pub fn from_path(path: impl Into<PathBuf>) -> Self {
        Self::from_input(Input::Path(path.into()))
    }

    /// A file to download.
    pub fn from_url(url: impl Into<String>) -> Self {
        Self::from_input(Input::Url(url.into()))
    }

    /// The objects that `kustomize build` gives for a folder, or for the address of one in a git repository.
    pub fn from_kustomization(kustomization: impl Into<Kustomization>) -> Self {
        Self::from_input(Input::Kustomization(kustomization.into()))
    }

    /// Values that serialize as objects, such as those of `k8s_openapi`.
    pub fn from_objects(objects: impl IntoIterator<Item = impl Serialize>) -> Self {
        let read = |(position, object)| {
            let origin = Location::new(format!("object {}", position + 1));
            let unfit = |cause| Error::input(format!("it cannot be serialized: {cause}")).at(origin.clone());
            manifest::from_value(serde_json::to_value(object).map_err(unfit)?, &origin)
        };
        let objects: Result<Vec<_>> = objects.into_iter().enumerate().map(read).collect();
        Self::from_input(Input::Objects(objects.map(|lists| lists.into_iter().flatten().collect())))
    }

    pub(crate) fn from_parsed(objects: Vec<Object>) -> Self {
        Self::from_input(Input::Objects(Ok(objects)))
    }

    fn from_input(input: Input) -> Self {
        Self::of(None, FromYaml { inputs: vec![input], fetch_options: FetchOptions::new() })
    }

    /// Adds the objects of `more`. The options of `more` are ignored.
    pub fn and(mut self, more: Self) -> Self {
        self.source.inputs.extend(more.source.inputs);
        self
    }

    /// Records the objects as the Helm release `name`. If you later remove an object from the input, deployer deletes
    /// it from the cluster.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Says how URLs are downloaded. Credentials go to the host of the first URL only.
    pub fn fetch_options(mut self, options: FetchOptions) -> Self {
        self.source.fetch_options = options;
        self
    }

    /// Returns the final YAML, including Secrets. It needs no cluster.
    pub async fn render(&self) -> Result<String> {
        self.render_with(TemplateOptions::new()).await
    }

    /// Works like [`render`](Self::render). `options` say where warnings go.
    pub async fn render_with(&self, options: TemplateOptions) -> Result<String> {
        Ok(manifest::to_yaml(&self.install_objects(options).await?))
    }

    pub(crate) fn check_naming(&self) -> Result<()> {
        let options = &self.options;
        let problem = match self.name {
            Some(_) if options.fields_only => "a release owns whole objects, so it cannot set only some fields",
            Some(_) if options.field_manager.is_some() => "a release always writes as the field manager `helm`",
            None if options.rollback_on_failure => "only a release can be rolled back, and these objects have no name",
            None if options.mode() != Mode::UpgradeIfChanged || options.description.is_some() => {
                "only a release has revisions, and these objects have no name"
            }
            None if self.patches.iter().any(Patch::asks_for_restarts) => {
                "`restartOnConfigChange` compares the revisions of a release, and these objects have no name"
            }
            None if options.fields_only && options.create_namespace => {
                "a run that only sets fields cannot create a namespace"
            }
            _ => return Ok(()),
        };
        Err(Error::input(problem))
    }
}

impl Load for Yaml {
    async fn load(self, observer: &Observer) -> Result<Reader> {
        let decryptor = self.decryptor(observer.masker());
        let first_url = self.source.inputs.iter().find_map(|input| match input {
            Input::Url(url) => Some(url.as_str()),
            _ => None,
        });
        let fetch_options = self.source.fetch_options.only_for(first_url);
        let mut parts = Vec::<Box<dyn FnOnce() -> Result<Vec<Object>> + Send>>::new();
        for input in self.source.inputs {
            let decryptor = decryptor.clone();
            parts.push(match input {
                Input::Bytes { label, bytes } => Box::new(move || {
                    manifest::parse(&decryptor.given_text(&yaml::decode(&bytes, &label)?, &label)?, &label)
                }),
                Input::Path(path) => Box::new(move || Ok(Manifests::load(&path, &decryptor)?.objects)),
                Input::Objects(objects) => Box::new(|| objects),
                Input::Kustomization(it) => Box::new(it.builder(fetch_options.clone(), Context::all(), observer)),
                Input::Url(url) => {
                    let file = (without_secrets(&url), fetch_options.download(&url, observer).await?);
                    Box::new(move || Ok(Manifests::read(vec![file], &decryptor)?.objects))
                }
            });
        }
        Ok(Box::new(move || {
            let mut objects = Vec::new();
            for read in parts {
                objects.extend(read()?);
            }
            if objects.is_empty() {
                let error = Error::input("the input has no objects");
                return Err(self.name.iter().fold(error, |error, name| {
                    error.with_hint(format!("`deployer remove {name}` removes the whole release"))
                }));
            }
            Ok(LoadedSource::Objects(objects))
        }))
    }
}

impl Deployer {
    /// Creates or updates the objects. It deletes nothing, unless they have a [name](Yaml::name).
    pub async fn ensure_yaml(&self, yaml: Yaml) -> Result<Report> {
        yaml.check_naming()?;
        if yaml.name.is_some() {
            let release = yaml.open(self)?;
            let options = TemplateOptions::reporting_to(release.run.cluster.observer());
            let source = yaml.render_offline(&release.namespace, options, |it| Ok(Source::Content(Box::new(it))));
            return release
                .finish(
                    Box::pin(release.ensure(source))
                        .instrument(info_span!("ensure_yaml", release = release.name))
                        .await,
                )
                .await;
        }
        let may_create_namespace = yaml.options.create_namespace;
        let (run, namespace, objects) = Box::pin(self.read_unnamed(yaml)).await?;
        run.finish(
            Box::pin(release::ensure_unnamed(&run, objects, &namespace, may_create_namespace))
                .instrument(info_span!("ensure_yaml", namespace))
                .await,
        )
    }

    /// Deletes the objects, but keeps those that hold data or belong to a release. An object that does not exist is not
    /// an error. If the objects have a [name](Yaml::name), it removes that release.
    pub async fn remove_yaml(&self, yaml: Yaml) -> Result<Report> {
        if yaml.options.fields_only {
            return Err(Error::input("a run that only sets fields does not own the objects, so it cannot delete them"));
        }
        if let Some(name) = yaml.name {
            return self.remove(ReleaseRef { name, options: yaml.options }).await;
        }
        let (run, namespace, objects) = Box::pin(self.read_unnamed(yaml)).await?;
        run.finish(
            Box::pin(release::remove_unnamed(&run, objects, &namespace))
                .instrument(info_span!("remove_yaml", namespace))
                .await,
        )
    }

    async fn read_unnamed(&self, yaml: Yaml) -> Result<(Run, String, Vec<Object>)> {
        yaml.check()?;
        let namespace = self.namespace_or_default(yaml.options.namespace.as_deref())?;
        let default_manager = if yaml.options.fields_only { FIELDS_ONLY_MANAGER } else { FIELD_MANAGER };
        let manager = yaml.options.field_manager.as_deref().unwrap_or(default_manager);
        let run = self.start(yaml.options.clone().resolve(manager));
        // The files are read while discovery is under way. What is wrong with them is told first.
        let options = TemplateOptions::reporting_to(run.cluster.observer());
        let reading =
            run.in_time("reading the input", yaml.render_offline(&namespace, options, Rendered::into_objects));
        let (objects, discovery) = tokio::try_join!(reading, async { Ok(run.discovery().await) })?;
        discovery.map(|_| (run, namespace, objects))
    }
}
