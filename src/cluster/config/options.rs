//! The settings with which the user overrides the kubeconfig.

use std::fmt;
use std::path::PathBuf;

use deployer_core::declare;
use kube::config::{AuthInfo, Cluster};

use super::{KubeconfigSource, invalid};
use crate::error::Result;
use crate::fetch::net::variable;

declare! {
    /// Says which cluster to connect to, and as which user. Pass it to [`Deployer::connect`](crate::Deployer::connect).
    ///
    /// ```no_run
    /// use deployer::{ConnectOptions, Deployer};
    ///
    /// # async fn connect() -> deployer::Result<Deployer> {
    /// Deployer::connect(ConnectOptions::from_helm_variables()?.context("staging").as_user("installer")).await
    /// # }
    /// ```
    #[derive(Clone, Default)]
    #[must_use]
    pub struct ConnectOptions for (ConnectOptions) {
        /// Reads this file, in place of `KUBECONFIG` and `~/.kube/config`.
        pub(super) kubeconfig: Option<PathBuf> => kubeconfig(path: impl Into<PathBuf>) = Some(path.into()),
        /// Uses this context, in place of the current one.
        pub(crate) context: Option<String> => context(name: impl Into<String>) = unless_empty(name),
        pub(super) namespace: Option<String>,
        /// Talks to the API server at this URL. With it, no kubeconfig is needed.
        pub(super) server: Option<String> => server(url: impl Into<String>) = unless_empty(url),
        pub(super) ca_file: Option<PathBuf>,
        /// Expects this name in the server's certificate.
        tls_server_name: Option<String> => tls_server_name(name: impl Into<String>) = unless_empty(name),
        /// With `true`, accepts any certificate, so anyone on the way can read the credentials.
        skip_tls_verify: bool => insecure_skip_tls_verify(skip: bool) = skip,
        /// Logs in with this bearer token, in place of all the credentials of the context's user.
        token: Option<String> => token(token: impl Into<String>) = unless_empty(token),
        /// Impersonates this user.
        user: Option<String> => as_user(name: impl Into<String>) = unless_empty(name),
        /// Impersonates these groups, along with the user.
        groups: Vec<String> => as_groups(names: impl IntoIterator<Item = impl Into<String>>)
            = names.into_iter().filter_map(unless_empty).collect(),
        pub(crate) history_max: Option<usize>,
    }
}

impl ConnectOptions {
    /// Helm's variables that choose a cluster, a user or a namespace. Remove them from the environment of a program
    /// that is to use a kubeconfig as it stands.
    pub const HELM_VARIABLES: [&str; 9] = [
        "HELM_KUBECONTEXT",
        "HELM_NAMESPACE",
        "HELM_KUBEAPISERVER",
        "HELM_KUBECAFILE",
        "HELM_KUBETLS_SERVER_NAME",
        "HELM_KUBEINSECURE_SKIP_TLS_VERIFY",
        "HELM_KUBETOKEN",
        "HELM_KUBEASUSER",
        "HELM_KUBEASGROUPS",
    ];

    /// The current context of the kubeconfig that kubectl would find.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads the options from [`HELM_VARIABLES`](Self::HELM_VARIABLES) and `HELM_MAX_HISTORY`. The other methods
    /// override them.
    pub fn from_helm_variables() -> Result<Self> {
        let [context, namespace, server, ca_file, tls_server_name, skip_tls_verify, token, user, groups] =
            Self::HELM_VARIABLES.map(variable);
        let skip_tls_verify = match skip_tls_verify.as_deref() {
            None | Some("0" | "f" | "F" | "false" | "False" | "FALSE") => false,
            Some("1" | "t" | "T" | "true" | "True" | "TRUE") => true,
            Some(_) => return Err(invalid("HELM_KUBEINSECURE_SKIP_TLS_VERIFY must be true or false")),
        };
        let history_max = variable("HELM_MAX_HISTORY").map(|number| number.trim().parse::<i64>()).transpose();
        let history_max = history_max.map_err(|_| invalid("HELM_MAX_HISTORY must be a whole number"))?;
        let options = Self {
            context,
            namespace,
            server,
            ca_file: ca_file.map(PathBuf::from),
            tls_server_name,
            skip_tls_verify,
            token,
            user,
            // For Helm, a negative number also means no limit.
            history_max: history_max.map(|number| number.try_into().unwrap_or(0)),
            ..Self::default()
        };
        Ok(options.as_groups(groups.unwrap_or_default().split(',').map(str::trim)))
    }

    /// Checks the server against the certificate authorities in this PEM file, and no others.
    pub fn ca_file(self, path: impl Into<PathBuf>) -> Self {
        Self { ca_file: Some(path.into()), skip_tls_verify: false, ..self }
    }

    /// The namespace that a deployer with these options would default to. It reads files, and connects to nothing.
    /// With no usable kubeconfig it is `default`.
    pub fn default_namespace(&self) -> String {
        let of_context = || KubeconfigSource::find(self).ok()?.namespace(self.context.as_deref());
        self.namespace.clone().or_else(of_context).unwrap_or_else(|| "default".into())
    }

    /// The options for another context. A server, a token or a user was meant for the first one alone.
    pub(crate) fn for_context(&self, name: &str) -> Self {
        Self { namespace: self.namespace.clone(), history_max: self.history_max, ..Self::new().context(name) }
    }

    pub(super) fn override_cluster(&self, cluster: &mut Cluster) {
        if self.server.is_some() {
            // The name in the kubeconfig is that of the other server.
            (cluster.server, cluster.tls_server_name) = (self.server.clone(), None);
        }
        if self.tls_server_name.is_some() {
            cluster.tls_server_name.clone_from(&self.tls_server_name);
        }
        if self.ca_file.is_some() || self.skip_tls_verify {
            cluster.certificate_authority = self.ca_file.as_ref().map(|path| path.display().to_string());
            cluster.certificate_authority_data = None;
            cluster.insecure_skip_tls_verify = Some(self.skip_tls_verify);
        }
    }

    pub(super) fn override_user(&self, user: &mut AuthInfo) {
        if let Some(token) = &self.token {
            // The server would prefer a client certificate, and the run would have that user's rights.
            *user = AuthInfo { token: Some(token.trim().into()), ..super::context::without_credentials(user.clone()) };
        }
        if self.user.is_some() {
            user.impersonate.clone_from(&self.user);
        }
        if !self.groups.is_empty() {
            user.impersonate_groups = Some(self.groups.clone());
        }
    }
}

fn unless_empty(text: impl Into<String>) -> Option<String> {
    Some(text.into()).filter(|text| !text.is_empty())
}

// The token is secret, and so may the server's URL be.
impl fmt::Debug for ConnectOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ConnectOptions").field("context", &self.context).finish_non_exhaustive()
    }
}
