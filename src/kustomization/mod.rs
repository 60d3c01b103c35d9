//! Kustomizations as a source of objects. The crate `deployer-kustomize` builds them.

mod git;
mod host;

use std::fmt;
use std::path::{Path, PathBuf};

use deployer_kustomize::{LoadRestrictions, Repository};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::runtime::Handle;

use crate::error::{Error, Result};
use crate::event::Observer;
use crate::fetch::{FetchOptions, without_secrets};
use crate::manifest::Object;
use crate::spec::Context;

/// A folder with a `kustomization.yaml`, on this machine or in a git repository. Pass it to
/// [`Yaml::from_kustomization`](crate::Yaml::from_kustomization).
///
/// ```
/// use deployer::{Kustomization, LoadRestrictor, Yaml};
///
/// let local = Yaml::from_kustomization("overlays/prod").name("shop");
/// let remote = Yaml::from_kustomization("https://git.example/shop/config.git//overlays/prod?ref=v1.2.0");
/// let reaching_out = Kustomization::new("overlays/prod").load_restrictor(LoadRestrictor::None);
/// ```
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
#[must_use]
pub struct Kustomization {
    target: PathBuf,
    load_restrictor: LoadRestrictor,
}

/// Which files a local kustomization may read, as with kustomize's `--load-restrictor`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum LoadRestrictor {
    /// The kustomization may read only the files in and below its own folder.
    #[default]
    #[serde(rename = "LoadRestrictionsRootOnly")]
    RootOnly,
    /// The kustomization may read any file. One from a git repository is still restricted.
    #[serde(rename = "LoadRestrictionsNone")]
    None,
}

impl Kustomization {
    /// Takes the same argument as `kustomize build`: a folder, or the address of a folder in a git repository.
    pub fn new(target: impl Into<PathBuf>) -> Self {
        Self { target: target.into(), load_restrictor: LoadRestrictor::default() }
    }

    /// Says which files it may read. The default is [`LoadRestrictor::RootOnly`].
    pub fn load_restrictor(self, load_restrictor: LoadRestrictor) -> Self {
        Self { load_restrictor, ..self }
    }

    /// Whether `target` is in a git repository, and no path.
    pub(crate) fn is_address(target: &str) -> bool {
        Repository::is_address(target)
    }

    /// A function that blocks, and gives its objects. The caller has checked that `context` allows a local folder, if
    /// this is one.
    pub(crate) fn builder(
        self,
        options: FetchOptions,
        context: Context,
        observer: &Observer,
    ) -> impl FnOnce() -> Result<Vec<Object>> + Send + use<> {
        let restrictions = match self.load_restrictor {
            LoadRestrictor::RootOnly => LoadRestrictions::RootOnly,
            LoadRestrictor::None => LoadRestrictions::None,
        };
        // Its author chooses the hosts that it names, so credentials that name no host go to none of them.
        let (options, observer, runtime) = (options.only_for(None), observer.clone(), Handle::current());
        move || {
            let host = host::Machine { options, context, observer, runtime, checkouts: Default::default() };
            let objects = deployer_kustomize::build(&self.target, restrictions, &host)?;
            objects.iter().try_for_each(refuse_encrypted)?;
            Ok(objects)
        }
    }
}

/// Flux decrypts such a Secret after the build. Applied as it is, it would overwrite the real values.
fn refuse_encrypted(object: &Object) -> Result<()> {
    if object.is("", "Secret") && object.body["sops"]["mac"].is_string() {
        let error = Error::input(
            "this object is encrypted with SOPS, and deployer does not decrypt the files of a kustomization",
        );
        return Err(object
            .blame(error)
            .with_hint("take its file out of the kustomization, and install it as plain YAML"));
    }
    Ok(())
}

impl<T: AsRef<Path>> From<T> for Kustomization {
    fn from(target: T) -> Self {
        Self::new(target.as_ref())
    }
}

// An address may hold a password.
impl fmt::Debug for Kustomization {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kustomization({})", without_secrets(&self.target.to_string_lossy()))
    }
}
