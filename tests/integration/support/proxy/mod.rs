//! A proxy on loopback that makes the way to the API server unreliable, by chance or at an exact point.
//!
//! It takes plain HTTP, and forwards over TLS as the test's user.

mod wire;

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde_json::json;
use tokio::io::BufReader;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::{Cmd, RUNTIME, Running, Scratch, block_on, eventually};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Answers with this HTTP status, and forwards nothing.
    Status(u16),
    /// Resets the connection, and forwards nothing.
    Reset,
    /// Lets the request take effect, then resets the connection in place of the answer.
    ResetAfter,
}

impl Fault {
    pub const ALL: &[Self] = &[Self::Status(500), Self::Status(503), Self::Status(429), Self::Reset, Self::ResetAfter];
}

/// Given a request's method and its path with the query, the fault that it meets.
type Rule = Box<dyn FnMut(&str, &str) -> Option<Fault> + Send>;

#[derive(Default)]
struct Writes {
    admitted: usize,
    in_flight: usize,
    /// The number of the write whose answer is kept back. No later one is admitted.
    hold_at: Option<usize>,
}

impl Writes {
    fn is_full(&self) -> bool {
        self.hold_at.is_some_and(|last| self.admitted >= last)
    }

    fn is_held(&self) -> bool {
        self.is_full() && self.in_flight == 0
    }
}

struct Shared {
    upstream: kube::Client,
    rule: Mutex<Option<Rule>>,
    faults: Mutex<Vec<Fault>>,
    writes: watch::Sender<Writes>,
    connections: Mutex<JoinSet<()>>,
}

/// Forwards everything faithfully until it is told otherwise. Stops when dropped.
pub struct Proxy {
    shared: Arc<Shared>,
    tasks: Mutex<JoinSet<()>>,
    url: String,
    namespace: String,
    kubeconfig: PathBuf,
    _scratch: Scratch,
}

impl Proxy {
    pub(super) fn start(mut config: kube::Config) -> Self {
        config.default_retry = false;
        config.disable_compression = true;
        let namespace = config.default_namespace.clone();
        let (listener, upstream) =
            block_on(async { (TcpListener::bind("127.0.0.1:0").await.unwrap(), config.try_into().unwrap()) });
        let url = format!("http://{}", listener.local_addr().unwrap());
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "proxy",
            "clusters": [{"name": "proxy", "cluster": {"server": url}}],
            "users": [{"name": "proxy", "user": {}}],
            "contexts": [{"name": "proxy", "context": {"cluster": "proxy", "user": "proxy", "namespace": namespace}}],
        });
        let scratch = Scratch::new();
        let kubeconfig = scratch.write_private("kubeconfig", &kubeconfig.to_string());

        let shared = Arc::new(Shared {
            upstream,
            rule: Mutex::default(),
            faults: Mutex::default(),
            writes: watch::Sender::default(),
            connections: Mutex::default(),
        });
        let mut tasks = JoinSet::new();
        tasks.spawn_on(accept(listener, shared.clone()), RUNTIME.handle());
        Self { shared, tasks: Mutex::new(tasks), url, namespace, kubeconfig, _scratch: scratch }
    }

    /// For [`Cmd::kubeconfig`].
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// For calls to the library.
    pub fn config(&self) -> kube::Config {
        let mut config = kube::Config::new(self.url.parse().unwrap());
        config.default_namespace.clone_from(&self.namespace);
        config
    }

    /// Makes a share of all requests meet one of `faults`.
    ///
    /// A request's fate depends only on the seed, its method and path, and how often those were seen. So a seed
    /// gives the same faults however the client orders its requests, and whichever namespace the test got.
    pub fn fail_randomly(&self, rate: f64, seed: u64, faults: &[Fault]) {
        let (faults, namespace, mut seen) = (faults.to_vec(), self.namespace.clone(), HashMap::<_, u64>::new());
        self.fail_when(move |method, target| {
            let request = (method.to_owned(), target.split('?').next().unwrap().replace(&namespace, ""));
            let count = seen.entry(request.clone()).and_modify(|count| *count += 1).or_default();
            let mut hasher = DefaultHasher::new();
            (seed, request, count).hash(&mut hasher);
            let mut dice = fastrand::Rng::with_seed(hasher.finish());
            (dice.f64() < rate).then(|| faults[dice.usize(..faults.len())])
        });
    }

    /// Asks `rule` about each request, given its method and its path with the query. Replaces any earlier rule.
    pub fn fail_when(&self, rule: impl FnMut(&str, &str) -> Option<Fault> + Send + 'static) {
        *self.shared.rule.lock().unwrap() = Some(Box::new(rule));
    }

    /// The faults that requests have met so far.
    pub fn faults(&self) -> Vec<Fault> {
        self.shared.faults.lock().unwrap().clone()
    }

    /// Resets every open connection, watches included. Requests that were being held are never forwarded.
    pub fn cut(&self) {
        let mut connections = std::mem::take(&mut *self.shared.connections.lock().unwrap());
        block_on(connections.shutdown());
    }

    /// Lets `n` more writes take effect. The last one's answer and all later writes are kept back; reads go on.
    pub fn hold_after_write(&self, n: usize) {
        self.shared.writes.send_modify(|writes| writes.hold_at = Some(writes.admitted + n));
    }

    /// Waits until the hold has begun, or `client` has ended. Returns whether it has begun.
    #[track_caller]
    pub fn wait_until_held(&self, client: &mut Running) -> bool {
        eventually("the proxy holds a write", || self.is_held() || !client.is_running());
        self.is_held()
    }

    pub fn is_held(&self) -> bool {
        self.shared.writes.borrow().is_held()
    }

    pub fn release(&self) {
        self.shared.writes.send_modify(|writes| writes.hold_at = None);
    }

    /// Calls `action` when `n` more writes have taken effect, before the client learns of the last.
    pub fn after_write(&self, n: usize, action: impl FnOnce() + Send + 'static) {
        self.hold_after_write(n);
        let shared = self.shared.clone();
        let task = async move {
            shared.writes.subscribe().wait_for(Writes::is_held).await.unwrap();
            // A panic in the action is printed, and the client goes on.
            let _ = tokio::task::spawn_blocking(action).await;
            shared.writes.send_modify(|writes| writes.hold_at = None);
        };
        self.tasks.lock().unwrap().spawn_on(task, RUNTIME.handle());
    }

    /// Runs `command` through the proxy, and kills it as `kill -9` does when exactly `n` writes have taken effect.
    /// Returns false if it succeeded with fewer.
    #[track_caller]
    pub fn kill_after_write(&self, n: usize, command: Cmd) -> bool {
        self.hold_after_write(n);
        let mut client = command.kubeconfig(self.kubeconfig()).spawn();
        let held = self.wait_until_held(&mut client);
        if held {
            client.kill();
        } else {
            client.wait().ok();
        }
        self.cut();
        self.release();
        held
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.connections.lock().unwrap().abort_all();
    }
}

async fn accept(listener: TcpListener, shared: Arc<Shared>) {
    while let Ok((stream, _)) = listener.accept().await {
        let for_task = shared.clone();
        shared.connections.lock().unwrap().spawn(async move {
            // An error only means that either side hung up, as at the end of every watch.
            let _ = serve(&mut BufReader::new(stream), &for_task).await;
        });
    }
}

/// Returns when the connection is to be reset.
async fn serve(client: &mut BufReader<TcpStream>, shared: &Shared) -> io::Result<()> {
    client.get_ref().set_nodelay(true)?;
    // Makes closing send RST instead of FIN.
    client.get_ref().set_zero_linger()?;
    loop {
        let request = wire::read_request(client).await?;
        let target = request.uri().to_string();
        let fault = shared.rule.lock().unwrap().as_mut().and_then(|rule| rule(request.method().as_str(), &target));
        shared.faults.lock().unwrap().extend(fault);
        match fault {
            Some(Fault::Status(code)) => wire::refuse(client, code).await?,
            Some(Fault::Reset) => return Ok(()),
            Some(Fault::ResetAfter) => return forward(request, shared).await.map(drop),
            None => wire::relay(client, forward(request, shared).await?).await?,
        }
    }
}

async fn forward(request: wire::Request, shared: &Shared) -> io::Result<wire::Response> {
    let is_write = !request.method().is_safe() && !request.uri().query().is_some_and(|query| query.contains("dryRun="));
    if !is_write {
        return shared.upstream.send(request).await.map_err(io::Error::other);
    }
    let mut changes = shared.writes.subscribe();
    let admission = loop {
        match Admission::ask(&shared.writes) {
            Some(admission) => break admission,
            None => changes.changed().await.map_err(io::Error::other)?,
        }
    };
    let response = shared.upstream.send(request).await.map_err(io::Error::other);
    let number = admission.number;
    drop(admission);
    changes.wait_for(|writes| writes.hold_at != Some(number)).await.map_err(io::Error::other)?;
    response
}

/// A write on its way to the server.
struct Admission<'a> {
    writes: &'a watch::Sender<Writes>,
    number: usize,
}

impl<'a> Admission<'a> {
    fn ask(writes: &'a watch::Sender<Writes>) -> Option<Self> {
        let mut number = None;
        writes.send_if_modified(|writes| {
            if !writes.is_full() {
                writes.admitted += 1;
                writes.in_flight += 1;
                number = Some(writes.admitted);
            }
            number.is_some()
        });
        number.map(|number| Self { writes, number })
    }
}

impl Drop for Admission<'_> {
    fn drop(&mut self) {
        self.writes.send_modify(|writes| writes.in_flight -= 1);
    }
}
