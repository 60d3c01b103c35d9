//! What the tests share: running programs, scratch folders, a place in a real cluster, and a faulty network.
//!
//! Everything here blocks and panics with a readable message, so a test is a plain `#[test]`:
//!
//! ```ignore
//! let space = Space::new();
//! space.write("app.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {a: b}}");
//! space.deployer("ensure-yaml -f app.yaml").ok().prints("created");
//! assert_eq!(space.get("ConfigMap", "app")["data"]["a"], "b");
//! space.assert_no_writes(|| space.deployer("ensure-yaml -f app.yaml").ok());
//! ```

mod api;
mod command;
pub mod fixtures;
mod proxy;
mod scratch;
mod space;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use tokio::runtime::{Handle, Runtime};

pub use self::command::{Args, Cmd, Outcome, Running, program};
pub use self::proxy::{Fault, Proxy};
pub use self::scratch::Scratch;
pub use self::space::Space;

/// How long anything may take before a test gives up on it. Generous, as tests share few cores.
const PATIENCE: Duration = Duration::from_secs(120);

static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap());

/// Runs a future, such as a call to the library, on the runtime that all tests share.
pub fn block_on<F: Future<Output: Send> + Send>(future: F) -> F::Output {
    if Handle::try_current().is_err() {
        return RUNTIME.block_on(future);
    }
    // A thread that drives one runtime may not block on another.
    std::thread::scope(|scope| scope.spawn(|| RUNTIME.block_on(future)).join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Polls until `condition` holds. `what` completes "gave up waiting until …".
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep((started.elapsed() / 10).clamp(Duration::from_millis(2), Duration::from_millis(100)));
    }
}

/// A path in this repository.
pub fn repo(path: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Our command, run in the repository's root with no cluster.
pub fn deployer(args: impl Args) -> Cmd {
    Scratch::new().deployer(args).current_dir(repo(""))
}

/// Helm 4, run in the repository's root with no cluster.
pub fn helm(args: impl Args) -> Cmd {
    Scratch::new().helm(args).current_dir(repo(""))
}
