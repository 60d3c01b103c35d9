//! A test's own place in a real cluster: a namespace, a user and a scratch folder.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use deployer::sandbox::{Request, Sandbox, User};
use serde_json::{Value, json};

use super::api::{Api, documents, items, text};
use super::{Args, Cmd, Proxy, Scratch, block_on, eventually};

const JSON: (&str, &str) = ("content-type", "application/json");
const MERGE_PATCH: (&str, &str) = ("content-type", "application/merge-patch+json");
const APPLY_PATCH: (&str, &str) = ("content-type", "application/apply-patch+yaml");

/// The field manager of the changes that are made here.
const MANAGER: &str = "by-hand";

struct Cluster {
    sandbox: Sandbox,
    api: Api,
}

impl Cluster {
    fn start() -> deployer::Result<Arc<Self>> {
        block_on(async {
            let sandbox = Sandbox::builder().simulate_workloads(true).start().await?;
            Ok(Arc::new(Self { api: Api::new(sandbox.admin().client()?), sandbox }))
        })
    }
}

static SHARED: LazyLock<deployer::Result<Arc<Cluster>>> = LazyLock::new(Cluster::start);

fn unique(prefix: &str) -> String {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    format!("{prefix}-{:04}", NEXT.fetch_add(1, Ordering::Relaxed))
}

/// A namespace, a user whose context defaults to it, and a [`Scratch`], in a sandbox that simulates workloads.
///
/// Programs and clients act as that user, so [`requests`](Self::requests) shows only what this test did with them.
/// The helpers that read and change objects act as somebody else. They take a `kind` as kubectl does:
/// `ConfigMap`, `configmaps`, `cm`, or `widgets.example.com` where several groups have the kind.
#[derive(Clone)]
pub struct Space {
    cluster: Arc<Cluster>,
    scratch: Scratch,
    namespace: String,
    user: User,
    kubeconfig: PathBuf,
}

impl Deref for Space {
    type Target = Scratch;

    fn deref(&self) -> &Scratch {
        &self.scratch
    }
}

impl Space {
    /// A place in the sandbox that all tests share. Put the namespace's name into those of cluster-wide objects.
    pub fn new() -> Self {
        Self::within(SHARED.clone().unwrap())
    }

    /// A place in a sandbox of its own, which takes seconds to start. For tests that restart the API server, need
    /// a second cluster, or would disturb others, as a dead APIService or an unscoped webhook does.
    pub fn private() -> Self {
        Self::within(Cluster::start().unwrap())
    }

    fn within(cluster: Arc<Cluster>) -> Self {
        let namespace = unique("test");
        let user = cluster.sandbox.new_admin(&namespace).unwrap();
        let space = Self::assemble(cluster, Scratch::new(), &namespace, user);
        space.apply(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}));
        // No pod is admitted before this exists.
        eventually("the namespace has its service account", || space.exists("ServiceAccount", "default"));
        space
    }

    fn assemble(cluster: Arc<Cluster>, scratch: Scratch, namespace: &str, user: User) -> Self {
        let text = user.kubeconfig().replace("  context:\n", &format!("  context:\n    namespace: {namespace}\n"));
        let kubeconfig = scratch.write_private(scratch.home().join(unique("kubeconfig")), &text);
        Self { cluster, scratch, namespace: namespace.to_owned(), user, kubeconfig }
    }

    /// The same place, as a user who has only the `edit` role in this namespace.
    pub fn editor(&self) -> Self {
        self.with_role("edit")
    }

    /// The same place, as a user who has only this ClusterRole in this namespace.
    pub fn with_role(&self, role: &str) -> Self {
        let name = unique(role);
        self.bind(&name, role);
        let user = self.sandbox().new_user(&name).unwrap();
        Self::assemble(self.cluster.clone(), self.scratch.clone(), &self.namespace, user)
    }

    /// The same place, as another user who may do everything.
    pub fn as_new_admin(&self) -> Self {
        let user = self.sandbox().new_admin(&unique("admin")).unwrap();
        Self::assemble(self.cluster.clone(), self.scratch.clone(), &self.namespace, user)
    }

    /// Gives the user `name` a ClusterRole in this namespace.
    pub fn bind(&self, name: &str, role: &str) {
        self.apply(format!(
            "{{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {{name: '{name}'}},
              subjects: [{{kind: User, name: '{name}'}}], roleRef: {{kind: ClusterRole, name: {role}}}}}"
        ));
        // The authorizer learns of bindings through a cache.
        let question = json!({"spec": {
            "user": name,
            "resourceAttributes": {"namespace": self.namespace, "verb": "get", "resource": "configmaps"},
        }});
        eventually("the role is in force", || {
            let answer = self.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", Some(&question));
            answer["status"]["allowed"] == true
        });
    }

    /// The same user and folder, with the helpers and the context set to another namespace, which is not created.
    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self::assemble(self.cluster.clone(), self.scratch.clone(), namespace, self.user.clone())
    }

    pub fn sandbox(&self) -> &Sandbox {
        &self.cluster.sandbox
    }

    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    pub fn user(&self) -> &User {
        &self.user
    }

    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    pub fn kubeconfig_text(&self) -> String {
        self.read(&self.kubeconfig)
    }

    /// For calls to the library.
    pub fn config(&self) -> kube::Config {
        let mut config = self.user.config();
        config.default_namespace.clone_from(&self.namespace);
        config
    }

    /// A way to the API server, as this user, on which things can go wrong.
    pub fn proxy(&self) -> Proxy {
        Proxy::start(self.config())
    }

    pub fn deployer(&self, args: impl Args) -> Cmd {
        self.scratch.deployer(args).kubeconfig(&self.kubeconfig)
    }

    pub fn helm(&self, args: impl Args) -> Cmd {
        self.scratch.helm(args).kubeconfig(&self.kubeconfig)
    }

    pub fn helm3(&self, args: impl Args) -> Cmd {
        self.command("helm3", args).kubeconfig(&self.kubeconfig)
    }

    pub fn kubectl(&self, args: impl Args) -> Cmd {
        self.command("kubectl", args).kubeconfig(&self.kubeconfig)
    }

    /// All that this user has sent so far.
    pub fn requests(&self) -> Vec<Request> {
        block_on(self.sandbox().requests_by(self.user.name())).unwrap()
    }

    pub fn requests_during<T>(&self, action: impl FnOnce() -> T) -> Vec<Request> {
        let before = self.requests().len();
        action();
        self.requests().split_off(before)
    }

    /// The changes that this user asks for during `action`, each as in `patch configmaps test-0001/app`.
    pub fn writes_during<T>(&self, action: impl FnOnce() -> T) -> Vec<String> {
        self.requests_during(action).iter().filter(|request| request.is_write()).map(Request::to_string).collect()
    }

    #[track_caller]
    pub fn assert_no_writes<T>(&self, action: impl FnOnce() -> T) -> T {
        let mut result = None;
        let writes = self.writes_during(|| result = Some(action()));
        assert!(writes.is_empty(), "expected no writes, but saw {writes:#?}");
        result.unwrap()
    }

    /// Any request that should succeed, with JSON in and out.
    #[track_caller]
    pub fn request(&self, method: &str, path: &str, body: Option<&Value>) -> Value {
        self.send(method, path, JSON, body)
    }

    #[track_caller]
    pub fn get(&self, kind: &str, name: &str) -> Value {
        self.request("GET", &self.object_path(kind, name), None)
    }

    #[track_caller]
    pub fn try_get(&self, kind: &str, name: &str) -> Option<Value> {
        self.cluster.api.send("GET", &self.object_path(kind, name), JSON, None)
    }

    #[track_caller]
    pub fn exists(&self, kind: &str, name: &str) -> bool {
        self.try_get(kind, name).is_some()
    }

    /// The objects of a kind, sorted by name.
    #[track_caller]
    pub fn list(&self, kind: &str) -> Vec<Value> {
        items(&self.request("GET", &self.cluster.api.collection(None, kind, &self.namespace), None)["items"]).to_vec()
    }

    #[track_caller]
    pub fn names(&self, kind: &str) -> Vec<String> {
        self.list(kind).iter().map(|object| text(&object["metadata"]["name"]).to_owned()).collect()
    }

    /// Applies YAML documents or a JSON value by force, as the manager `by-hand`. Returns the last object.
    #[track_caller]
    pub fn apply(&self, objects: impl ToString) -> Value {
        self.apply_as(MANAGER, objects)
    }

    #[track_caller]
    pub fn apply_as(&self, manager: &str, objects: impl ToString) -> Value {
        let mut applied = Value::Null;
        for object in documents(&objects.to_string()) {
            let metadata = &object["metadata"];
            let namespace = metadata["namespace"].as_str().unwrap_or(&self.namespace);
            let collection =
                self.cluster.api.collection(object["apiVersion"].as_str(), text(&object["kind"]), namespace);
            let path = format!("{collection}/{}?fieldManager={manager}&force=true", text(&metadata["name"]));
            applied = self.send("PATCH", &path, APPLY_PATCH, Some(&object));
        }
        applied
    }

    /// Edits an object by a JSON merge patch, as the manager `by-hand`.
    #[track_caller]
    pub fn patch(&self, kind: &str, name: &str, patch: Value) -> Value {
        let path = format!("{}?fieldManager={MANAGER}", self.object_path(kind, name));
        self.send("PATCH", &path, MERGE_PATCH, Some(&patch))
    }

    /// Merges `status` into an object's status. The simulator overwrites it, unless the object is annotated `hold`.
    #[track_caller]
    pub fn patch_status(&self, kind: &str, name: &str, status: Value) -> Value {
        let path = format!("{}/status?fieldManager={MANAGER}", self.object_path(kind, name));
        self.send("PATCH", &path, MERGE_PATCH, Some(&json!({"status": status})))
    }

    /// Deletes an object, and does not wait for its finalizers or dependents.
    #[track_caller]
    pub fn delete(&self, kind: &str, name: &str) {
        self.request("DELETE", &format!("{}?propagationPolicy=Background", self.object_path(kind, name)), None);
    }

    #[track_caller]
    fn object_path(&self, kind: &str, name: &str) -> String {
        format!("{}/{name}", self.cluster.api.collection(None, kind, &self.namespace))
    }

    #[track_caller]
    fn send(&self, method: &str, path: &str, header: (&str, &str), body: Option<&Value>) -> Value {
        match self.cluster.api.send(method, path, header, body) {
            Some(answer) => answer,
            None => panic!("{method} {path}: not found"),
        }
    }
}
