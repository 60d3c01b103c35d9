//! Turns a Stack resource into a stack: gets its source, checks who signed that, and gives it its variables and keys.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use futures::FutureExt;
use serde_json::{Map, Value, json};

use super::ControlledStack;
use super::cache::Workspace;
use super::spec::{GitSource, ONE_HOLDER, ONE_ORIGIN, ONE_SOURCE, Server, Source, Spec};
use super::tenant::{Tenant, missing};
use crate::bundle::BundleLocation;
use crate::cluster::Resource;
use crate::error::{Error, ErrorKind, Result};
use crate::fetch::signature::{KeySource, Keyring};
use crate::fetch::{Digest, FetchOptions, GitRemote, blocking};
use crate::spec::Context;
use crate::spec::schema::{API_VERSION, KIND};
use crate::stack::Stack;

const DEFAULT_PATH: &str = "stack.yaml";
/// The folder of a repository's files, within those that the stack may name.
const CHECKOUT: &str = "source";

/// All that a run of a Stack starts from.
pub(super) struct Inputs {
    pub stack: Stack,
    /// A commit, or the digest of a bundle or of the steps in the spec.
    pub revision: String,
    /// Covers the revision, the spec and the variables.
    pub digest: String,
}

/// A variable from `varsFrom`.
struct Variable {
    text: String,
    /// The UID of the variable's Secret, if it comes from one. It salts the digest, because users who may not read the
    /// Secret can see the digest.
    secret: Option<String>,
}

pub(super) struct Loader<'a, 'b> {
    pub resource: &'a ControlledStack,
    pub spec: &'a Spec,
    pub tenant: &'a mut Tenant<'b>,
    pub workspace: &'a Workspace,
}

impl Loader<'_, '_> {
    pub async fn load(&mut self) -> Result<Inputs> {
        let (spec, variables) = (self.spec, self.variables().boxed().await?);
        let (mut stack, revision) = match (&spec.source, &spec.steps) {
            (Some(Source { git: Some(git), bundle: None, path }), None) => {
                self.in_git(git, path.as_deref()).boxed().await?
            }
            (Some(Source { git: None, bundle: Some(server), path: None }), None) => {
                self.in_bundle(server).boxed().await?
            }
            (Some(Source { git: None, bundle: Some(_), .. }), None) => {
                return Err(Error::input("a bundle holds one stack, so its source takes no `path`"));
            }
            (Some(_), None) => return Err(Error::input(ONE_SOURCE)),
            (None, Some(_)) if spec.verify.is_some() => {
                return Err(Error::input(
                    "`verify` needs a `source`, because steps that are written in the spec have no signature",
                ));
            }
            (None, Some(steps)) => self.in_spec(steps, &variables)?,
            _ => return Err(Error::input(ONE_ORIGIN)),
        };
        for (name, Variable { text, secret }) in &variables {
            stack = stack.var_text(name, text);
            stack = secret.iter().fold(stack, |stack, _| stack.secret_var(name));
        }
        stack = spec.vars.iter().fold(stack, |stack, (name, value)| stack.var(name, value));
        if let Some(named) = &spec.decryption {
            let keys = self.tenant.secret(&named.secret, "decryption").await?.entries.into_values();
            stack = keys.fold(stack, |stack, key| stack.age_key(String::from_utf8_lossy(&key)));
        }
        stack = spec.environment.iter().fold(stack, Stack::environment);
        stack = spec.timeout.into_iter().fold(stack, Stack::timeout);
        stack = if spec.prune { stack.prune() } else { stack };
        let stack = stack.named(&self.resource.name).description(format!("Applied by the controller at {revision}"));

        let given = Vec::from_iter(variables.iter().map(|(name, it)| json!([name, it.text, it.secret])));
        let digest = Digest::of(json!([revision, spec, given]).to_string().as_bytes()).hex();
        Ok(Inputs { stack, revision, digest })
    }

    async fn variables(&mut self) -> Result<BTreeMap<String, Variable>> {
        let mut variables = BTreeMap::new();
        for source in &self.spec.vars_from {
            let (resource, name) = match (&source.secret, &source.config_map) {
                (Some(name), None) => (Resource::secrets(), name),
                (None, Some(name)) => (Resource::config_maps(), name),
                _ => return Err(Error::input(ONE_HOLDER)),
            };
            let data = match self.tenant.read(&resource, name).await? {
                None if source.optional => continue,
                data => data.ok_or_else(|| missing("varsFrom", &resource.kind, name))?,
            };
            for key in data.entries.keys() {
                let (text, secret) =
                    (data.text(key)?.unwrap_or_default(), source.secret.as_ref().map(|_| data.uid.clone()));
                variables.insert(key.clone(), Variable { text, secret });
            }
        }
        Ok(variables)
    }

    fn confined_options(&self) -> FetchOptions {
        FetchOptions::new().cache_dir(self.workspace.private("downloads")).confined(self.workspace.confinement.clone())
    }

    /// The options for the stack, and those for `server` itself. The steps get its login too, for that host alone.
    async fn options_for(&mut self, server: &Server) -> Result<(FetchOptions, FetchOptions)> {
        let mut options = self.confined_options();
        if let Some(name) = &server.secret {
            let data = self.tenant.secret(name, "source").await?;
            let (login, authority) = (data.text("username")?.zip(data.text("password")?), data.entries.get("ca.crt"));
            if login.is_none() && (authority.is_none() || data.entries.contains_key("password")) {
                return Err(Error::input(format!(
                    "the Secret {name} must have `username` and `password`, or `ca.crt`"
                )));
            }
            if let Some((username, password)) = login {
                // A file that a Secret is made from nearly always ends with a newline.
                options = options.credentials(username.trim_end(), password.trim_end_matches(['\r', '\n']));
            }
            if let Some(authority) = authority {
                let path = self.workspace.private("ca.crt");
                tokio::fs::write(&path, authority).await.map_err(|cause| Error::io("write the file", &path, &cause))?;
                options = options.ca_file(path);
            }
        }
        let own = if server.plain_http { options.clone().plain_http() } else { options.clone() };
        let scheme = if server.plain_http { "http://" } else { "https://" };
        Ok((options.only_for(Some(&server.url.replacen("oci://", scheme, 1))), own))
    }

    /// `None` if the source need not be signed.
    async fn trusted_keys(&mut self) -> Result<Option<Vec<Vec<u8>>>> {
        let Some(named) = &self.spec.verify else { return Ok(None) };
        let keys = Vec::from_iter(self.tenant.secret(&named.secret, "verify").await?.entries.into_values());
        if keys.is_empty() {
            return Err(Error::input(format!("the Secret {} holds no public key", named.secret)));
        }
        Ok(Some(keys))
    }

    fn in_spec(&self, steps: &[Value], variables: &BTreeMap<String, Variable>) -> Result<(Stack, String)> {
        let declared =
            Map::from_iter(variables.keys().chain(self.spec.vars.keys()).map(|name| (name.clone(), Value::Null)));
        let mut file = json!({"apiVersion": API_VERSION, "kind": KIND, "name": self.resource.name, "steps": steps});
        file["vars"] = declared.into();
        self.spec.environment.iter().for_each(|name| file["environments"] = json!({name: {}}));
        let stack =
            Stack::from_spec(&file.to_string())?.with_context(Context::new()).fetch_options(self.confined_options());
        Ok((stack, format!("spec@{}", &Digest::of(json!(steps).to_string().as_bytes()).hex()[..12])))
    }

    async fn in_bundle(&mut self, server: &Server) -> Result<(Stack, String)> {
        if !server.url.starts_with("oci://") {
            return Err(Error::input("the `url` of a bundle must start with oci://"));
        }
        let (options, own) = self.options_for(server).await?;
        let location = BundleLocation::from(server.url.as_str()).options(own);
        let candidates = match self.trusted_keys().await? {
            Some(keys) => Vec::from_iter(keys.iter().map(|key| location.clone().verify_key_bytes(key))),
            None => vec![location],
        };
        let mut outcome = Err(Error::input("the bundle is not signed"));
        for location in candidates {
            outcome = Stack::from_remote_bundle(location).boxed().await;
            if outcome.is_ok() {
                break;
            }
        }
        outcome.map(|(stack, digest)| (stack.with_context(Context::new()).fetch_options(options), digest))
    }

    async fn in_git(&mut self, git: &GitSource, path: Option<&str>) -> Result<(Stack, String)> {
        let (options, own) = self.options_for(&git.server).await?;
        let remote = GitRemote::new(&git.server.url, &own)?;
        let commit = remote.find(git.reference.as_deref().filter(|name| !name.is_empty())).await?;
        let (folder, stored) = (self.workspace.files().join(CHECKOUT), self.workspace.private(&commit.id()));
        // The commit is written last, so its file shows that the folder is whole.
        let content = match tokio::fs::read(&stored).await {
            Ok(content) => content,
            Err(_) => {
                let (emptied, marks) = (folder.clone(), self.workspace.private(""));
                blocking(move || {
                    empty(&emptied, &marks).map_err(|cause| Error::io("empty the folder", &emptied, &cause))
                })
                .await?;
                let content = remote.check_out(&commit, &folder).await?;
                tokio::fs::write(&stored, &content)
                    .await
                    .map_err(|cause| Error::io("write the file", &stored, &cause))?;
                content
            }
        };
        if let Some(keys) = self.trusted_keys().await? {
            let keyring = Keyring::load(Some(&KeySource::Bytes(keys.concat().into()))).await?;
            keyring
                .check_commit(&content)
                .map_err(|error| error.context(format_args!("the commit {}", commit.id())))?;
        }
        let name = path.unwrap_or(DEFAULT_PATH);
        let file: PathBuf = folder.join(name);
        options.check_path(&file).map_err(|error| error.context(name))?;
        if !file.exists() {
            let message = format!("the commit {} has no file {name}", commit.id());
            return Err(Error::new(ErrorKind::Input, message).with_hint("name the stack's file in `source.path`"));
        }
        let stack = blocking(move || Stack::from_file(file)).await?;
        Ok((stack.with_context(Context::new().allow_files()).fetch_options(options), commit.id()))
    }
}

/// Removes an earlier checkout, and first the file of its commit from among `marks`.
fn empty(folder: &Path, marks: &Path) -> std::io::Result<()> {
    let is_commit = |entry: &std::fs::DirEntry| hex::decode(entry.file_name().as_encoded_bytes()).is_ok();
    std::fs::read_dir(marks)?.flatten().filter(is_commit).try_for_each(|entry| std::fs::remove_file(entry.path()))?;
    if folder.exists() {
        std::fs::remove_dir_all(folder)?;
    }
    std::fs::create_dir(folder)
}

/// Words an error for a tenant. Paths are relative to the repository, and hints that apply only to the command line are
/// replaced.
pub(super) fn describe(error: &Error, workspace: Option<&Workspace>) -> String {
    let error = match error.options() {
        ["allow_run"] => error.clone().with_hint("the controller runs no commands, and shows no environment variables"),
        ["credentials"] => error.clone().with_hint(
            "name a Secret with a login in the source's `secret`, or give the step `username` and `password`",
        ),
        ["ca_file"] => {
            error.clone().with_hint("put a private certificate authority into the source's `secret`, as `ca.crt`")
        }
        _ => error.clone(),
    };
    let mut text = error.to_string();
    for folder in workspace.iter().flat_map(|it| [it.files().join(CHECKOUT), it.files().to_owned(), it.private("")]) {
        text = text.replace(&folder.join("").display().to_string(), "");
    }
    // The steps in a spec are in no file, so a line would mean nothing.
    text.replace("spec:1: ", "spec.steps: ")
}
