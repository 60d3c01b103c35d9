//! What a release installs: a chart, a folder of manifests, or a kustomization.

use deployer_core::error::{Error, ErrorKind, Result};
use deployer_core::yaml::{self, node::Node};
use serde_json::Value;

use super::Builder;
use crate::record::{Record, list};
use crate::yaml::relocate;
use crate::{FileKind, files};

const MAX_FOLDER_DEPTH: usize = 32;
/// What Helm's `--devel` stands for.
const ANY_VERSION: &str = ">0.0.0-0";

impl Builder<'_> {
    pub(super) fn add_source(&self, values: &Value, keys: &mut Node) -> Result<()> {
        let chart = self.spec.required("chart", "the release")?;
        let (name, at) = (chart.text().unwrap_or_default(), &chart.at);
        if ["oci://", "https://", "http://"].iter().any(|scheme| name.starts_with(scheme)) {
            return self.add_remote(name.to_owned(), self.spec.text_of("version"), None, keys);
        }
        files::refuse_remote(name).map_err(|error| error.at(at.clone()))?;
        let path = files::join(&self.file.folder, name);
        let named = name.split_once('/').and_then(|(repository, chart)| Some((self.repository(repository)?, chart)));
        let is_in_registry = named.is_some_and(|(repository, _)| repository.given("oci").is_some());
        match (self.host.kind(&path)?, named) {
            (Some(FileKind::Folder), _) if !is_in_registry => return self.add_folder(&path, chart, values, keys),
            (None | Some(FileKind::Folder), Some((repository, name))) => return self.add_from(repository, name, keys),
            // It may be in a repository that `helm repo add` has named.
            (None, None)
                if name.matches('/').count() == 1 && !name.starts_with(['.', '/']) && !name.ends_with(".tgz") =>
            {
                return self.add_remote(name.to_owned(), self.spec.text_of("version"), None, keys);
            }
            _ => keys.put_value("chart", as_path(&path), at),
        }
        Ok(())
    }

    /// Helm keeps one list of repositories, so a helmfile can use those of another.
    fn repository(&self, name: &str) -> Option<&Node> {
        let files = std::iter::once(self.file).chain(&self.helmfile.files);
        files.flat_map(|file| file.spec.items("repositories")).find(|it| it.text_of("name") == Some(name))
    }

    fn add_from(&self, repository: &Node, name: &str, keys: &mut Node) -> Result<()> {
        for key in ["managed", "registryConfig"] {
            if let Some(value) = repository.given(key) {
                self.refuse(key, value, "log in with `helm registry login` or `docker login`")?;
            }
        }
        let url = repository.required("url", "the repository")?;
        let address = url.text().unwrap_or_default();
        let chart = if repository.given("oci").is_some() || address.starts_with("oci://") {
            format!("oci://{}/{name}", address.trim_start_matches("oci://").trim_end_matches('/'))
        } else {
            keys.put("repo", url.clone());
            name.to_owned()
        };
        self.add_login(repository, keys);
        let locked = self.locked_version(name)?;
        self.add_remote(chart, locked.as_deref().or(self.spec.text_of("version")), Some(repository), keys)
    }

    fn add_login(&self, repository: &Node, keys: &mut Node) {
        let prefix = repository.text_of("name").unwrap_or_default().replace('-', "_").to_uppercase();
        let [username, password] = ["username", "password"].map(|key| {
            let variable =
                || self.host.setting(&format!("{prefix}_{}", key.to_uppercase())).filter(|it| !it.is_empty());
            repository.text_of(key).map(str::to_owned).or_else(variable)
        });
        if let Some((username, password)) = username.zip(password) {
            self.host.hide(&password.as_str().into());
            keys.put_value("username", username, &repository.at);
            keys.put_value("password", password, &repository.at);
            if let Some(value) = repository.given("passCredentials") {
                let instead = "the login goes only to the host of the repository";
                self.host.warn(format!("{}: `passCredentials` has no effect: {instead}", value.at));
            }
        }
        ["caFile", "certFile", "keyFile"].into_iter().for_each(|key| self.add_path(key, repository.given(key), keys));
    }

    fn add_path(&self, key: &str, path: Option<&Node>, keys: &mut Node) {
        if let Some(path) = path {
            keys.put_value(key, files::join(&self.file.folder, path.text().unwrap_or_default()), &path.at);
        }
    }

    fn add_remote(
        &self,
        mut chart: String,
        version: Option<&str>,
        repository: Option<&Node>,
        keys: &mut Node,
    ) -> Result<()> {
        let at = &self.spec.required("chart", "the release")?.at;
        let version = version.unwrap_or_default();
        let (version, digest) = version.split_once('@').unwrap_or((version, ""));
        if !digest.is_empty() && chart.starts_with("oci://") && !chart.contains('@') {
            chart = format!("{chart}@{digest}");
        }
        // An address names one archive, and Helm takes it whatever the version.
        let is_exact = chart.starts_with("http") && keys.get("repo").is_none() && chart.contains("://");
        let version = if version.is_empty() && self.asked("devel").is_some() { ANY_VERSION } else { version };
        if !version.is_empty() && !is_exact {
            keys.put_value("version", version, self.spec.get("version").map_or(at, |it| &it.at));
        }
        keys.put_value("chart", chart, at);

        let of_repository = |key| repository.and_then(|it| it.given(key));
        for (key, own, theirs) in [
            ("plainHttp", "plainHttp", "plainHttp"),
            ("insecureSkipTlsVerify", "insecureSkipTLSVerify", "skipTLSVerify"),
        ] {
            self.asked_anywhere(own).or(of_repository(theirs)).into_iter().for_each(|it| keys.put(key, it.clone()));
        }
        let verifies = self.spec.get("verify").or(of_repository("verify")).or(self.defaults.get("verify"));
        if let Some(verify) = verifies.filter(|it| it.to_json() == true) {
            keys.put("verify", verify.clone());
            let keyring = self.spec.given("keyring").or(of_repository("keyring")).or(self.defaults.given("keyring"));
            self.add_path("keyring", keyring, keys);
        }
        Ok(())
    }

    /// Helm takes a chart in a folder whatever its version, so the release's `version` is left out.
    fn add_folder(&self, folder: &str, chart: &Node, values: &Value, keys: &mut Node) -> Result<()> {
        let has = |name| self.host.kind(&files::join(folder, name)).map(|kind| kind.is_some());
        if has("Chart.yaml")? {
            keys.put_value("chart", as_path(folder), &chart.at);
        } else if has("kustomization.yaml")? {
            keys.put("yaml", list(self.kustomized(folder, chart, values)?, &chart.at));
        } else {
            let mut objects = Vec::new();
            self.read_manifests(folder, 0, &mut objects)?;
            if objects.is_empty() {
                let message = format!("{} holds no Chart.yaml and no manifests", self.host.label(folder));
                return Err(Error::input(message).at(chart.at.clone()));
            }
            keys.put("yaml", list(objects, &chart.at));
        }
        Ok(())
    }

    /// helmfile lays a kustomization of its own over the user's, with a few of the release's values as its keys.
    fn kustomized(&self, folder: &str, chart: &Node, values: &Value) -> Result<Vec<Node>> {
        let given = |key: &str| Some((key.to_owned(), values.get(key)?.clone()));
        let keys = ["images", "namePrefix", "nameSuffix", "namespace", "sortOptions"];
        let mut overlay: serde_json::Map<_, _> = keys.into_iter().filter_map(given).collect();
        overlay.extend(self.spec.text_of("namespace").map(|name| ("namespace".to_owned(), name.into())));
        let (built, label) = (self.host.kustomize(folder, &overlay)?, self.host.label(folder));
        let documents = yaml::documents(&yaml::decode(&built, &label)?, &label)?;
        Ok(documents.into_iter().map(|document| Node::from_json(document.value, &chart.at)).collect())
    }

    fn read_manifests(&self, folder: &str, depth: usize, objects: &mut Vec<Node>) -> Result<()> {
        if depth > MAX_FOLDER_DEPTH {
            return Err(Error::new(ErrorKind::Limit, format!("folders are nested more than {MAX_FOLDER_DEPTH} deep")));
        }
        let paths = files::glob(self.host, folder, "*")?;
        for path in &paths {
            let is_yaml = [".yaml", ".yml"].iter().any(|ending| path.trim_end_matches(".gotmpl").ends_with(ending));
            if self.host.kind(path)? == Some(FileKind::Folder) {
                self.read_manifests(path, depth + 1, objects)?;
            } else if is_yaml && paths.binary_search(&format!("{path}.gotmpl")).is_err() {
                let file = self.renderer.file(path, || Ok(self.data.clone()))?;
                let documents =
                    yaml::documents(&file.text, "").map_err(|error| relocate(error, &|line| file.place(line)))?;
                objects.extend(documents.into_iter().map(|it| Node::from_json(it.value, &file.place(it.line))));
            }
        }
        Ok(())
    }
}

/// A path that cannot be taken for `REPOSITORY/CHART`.
fn as_path(path: &str) -> String {
    if path.starts_with(['/', '.']) { path.to_owned() } else { format!("./{path}") }
}
