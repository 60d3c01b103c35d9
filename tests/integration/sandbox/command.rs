//! `deployer sandbox`.

use std::path::Path;

use rustix::process::Signal;

use crate::support::{Cmd, Scratch, eventually, program};

/// Runs the command so that all its processes and temporary files are in one folder, where leftovers can be found.
struct Traced {
    scratch: Scratch,
}

impl Traced {
    fn new() -> Self {
        Self { scratch: Scratch::new() }
    }

    fn sandbox(&self, args: &str) -> Cmd {
        self.scratch.deployer("sandbox").args(args).env("TMPDIR", self.scratch.home())
    }

    fn run_script(&self, script: &str) -> Cmd {
        self.sandbox("run -- sh -c").arg(script).env("KUBECTL", program("kubectl"))
    }

    /// The names of the processes that work in this test's folders. One that has ended has no folder.
    fn processes(&self) -> Vec<String> {
        let root = self.scratch.dir().parent().unwrap().canonicalize().unwrap();
        let processes = std::fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
        let ours = processes.filter(|process| process.join("cwd").read_link().is_ok_and(|cwd| cwd.starts_with(&root)));
        ours.filter_map(|process| Some(std::fs::read_to_string(process.join("comm")).ok()?.trim().to_owned())).collect()
    }

    fn litter(&self) -> Vec<String> {
        let names = std::fs::read_dir(self.scratch.home()).unwrap().flatten().map(|entry| entry.file_name());
        names.map(|name| name.to_string_lossy().into_owned()).filter(|name| name.contains("sandbox")).collect()
    }

    #[track_caller]
    fn assert_nothing_is_left(&self) {
        assert_eq!((self.processes(), self.litter()), (vec![], vec![]));
    }
}

impl Drop for Traced {
    /// So that a failed test leaves no sandbox up.
    fn drop(&mut self) {
        self.sandbox("down").run();
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "looks for processes in /proc")]
fn run_passes_the_exit_code_on_and_ends_what_the_command_left() {
    let test = Traced::new();
    let script = r#"setsid sh -c 'sleep 600 & sleep 600' & "$KUBECTL" get namespaces -o name; exit 7"#;
    test.run_script(script).run().exits_with(7).prints("namespace/kube-system");
    test.assert_nothing_is_left();
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "looks for processes in /proc")]
fn an_interrupted_command_can_still_clean_up_in_the_cluster() {
    let test = Traced::new();
    let script = r#"trap '"$KUBECTL" get --raw /readyz; exit 9' INT; echo started; sleep 600 & wait"#;
    let mut run = test.run_script(script).spawn();
    run.wait_for("started");
    assert!(test.processes().contains(&"etcd".to_owned()), "{:?}", test.processes());
    run.signal(Signal::INT);
    run.wait().exits_with(9).prints("ok");
    test.assert_nothing_is_left();
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "looks for processes in /proc")]
fn nothing_outlives_an_owner_that_is_ended_while_it_starts() {
    for (signal, code) in [(Signal::INT, Some(130)), (Signal::TERM, Some(143)), (Signal::KILL, None)] {
        let test = Traced::new();
        let mut run = test.run_script("exit 0").spawn();
        eventually("the API server runs", || test.processes().contains(&"kube-apiserver".to_owned()));
        run.signal(signal);
        assert_eq!(run.wait().status.code(), code);
        if code.is_none() {
            eventually("the watchdog has ended the servers", || test.processes().is_empty());
        }
        test.assert_nothing_is_left();
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "looks for processes in /proc")]
fn up_returns_and_down_ends_it() {
    let test = Traced::new();
    let printed = test.sandbox("up --simulate-workloads").ok().stdout;
    let kubeconfig = Path::new(printed.trim_end());
    assert_eq!(kubeconfig, test.scratch.home().join(".local/state/deployer/sandbox/kubeconfig"));
    assert_eq!(test.sandbox("up").ok().says("up already").stdout, printed);
    let dir = kubeconfig.parent().unwrap();
    test.sandbox("run --dir").arg(dir).arg("true").fails_with("a sandbox is running in this folder already");

    let kubectl = |args| test.scratch.command("kubectl", args).kubeconfig(kubeconfig);
    kubectl("create deployment web --image=web").ok();
    kubectl("rollout status deployment/web --timeout 100s").ok();

    test.sandbox("down").ok().says("The sandbox is down");
    eventually("the owner has exited", || test.processes().is_empty());
    test.assert_nothing_is_left();
    assert!(!kubeconfig.exists() && test.scratch.read(dir.join("audit.log")).contains("deployments"));
    test.sandbox("down").ok().says("No sandbox is up");
}

#[test]
fn a_folder_with_other_files_is_refused() {
    let test = Traced::new();
    test.scratch.write("mine/kubeconfig", "precious");
    test.sandbox("up --dir mine").fails_with("mine: the folder holds files that are not a sandbox's");
    test.sandbox("down --dir mine").ok().says("No sandbox is up");
    assert_eq!(test.scratch.read("mine/kubeconfig"), "precious");
}

#[test]
fn missing_servers_are_one_clear_error() {
    for args in ["up", "run -- true"] {
        let test = Traced::new();
        let outcome = test.sandbox(args).env("PATH", "/nonexistent").env_remove("KUBEBUILDER_ASSETS").run();
        let outcome = outcome.exits_with(1).says("KUBEBUILDER_ASSETS");
        assert!(outcome.stderr.starts_with("error: cannot find etcd, kube-apiserver, kube-controller"), "{outcome}");
    }
}
