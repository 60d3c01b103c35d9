//! The test hosts, and the stack in testdata/hosts.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::{Cmd, Outcome, Running, Scratch, repo};

/// For a whole run of `ensure-cluster`.
const PATIENCE: Duration = Duration::from_secs(900);

/// The arguments with which kubectl prints what tells one cluster from another.
pub const IDENTITY: &str = "get namespace kube-system -o jsonpath={.metadata.uid}";

/// Its output differs once a service has restarted, or one of our files has been written.
pub const FINGERPRINT: &str = "systemctl show --property InvocationID containerd kubelet; cat /var/log/hooks
    find /etc /usr/local /opt /var/lib/deployer -type f -printf '%p %i %T@\\n' | sort";

pub struct Site {
    pub scratch: Scratch,
    pub vars: Value,
    /// The command under test.
    pub program: PathBuf,
    pub stack: PathBuf,
    folder: PathBuf,
}

impl Site {
    /// Packs the bundle and boots `hosts`.
    pub fn with_hosts(hosts: &str) -> Self {
        Self::new().pack_and_boot(hosts)
    }

    /// The same, with a bundle of the minor version before.
    pub fn with_former_hosts(hosts: &str) -> Self {
        let mut site = Self::new();
        site.vars["parts"] = setting("TEST_HOSTS_FORMER_PARTS").into();
        site.pack_and_boot(hosts)
    }

    pub fn new() -> Self {
        // Anywhere else, these addresses would lead to a real network.
        let folder = PathBuf::from(setting("TEST_HOSTS"));
        let (ours, theirs) = (std::fs::read_link("/proc/self/ns/net"), std::fs::read_to_string(folder.join("network")));
        assert_eq!(ours.unwrap().to_str(), Some(theirs.unwrap().trim()), "this is not the test's network namespace");

        let vars = json!({"parts": setting("TEST_HOSTS_PARTS"), "sshConfig": folder.join("ssh_config")});
        let (program, stack) = (env!("CARGO_BIN_EXE_deployer").into(), repo("testdata/hosts/site.yaml"));
        let site = Self { scratch: Scratch::new(), vars, program, stack, folder };
        std::fs::create_dir(site.scratch.path("tmp")).unwrap();
        site
    }

    pub fn pack_and_boot(self, hosts: &str) -> Self {
        self.deployer("bundle create --to bundle.tar").ok();
        self.machine(&format!("up {hosts}"));
        self
    }

    /// Makes the bundle anew with the current Kubernetes, and keeps the one before as `former.tar`.
    pub fn pack_upgrade(&mut self) {
        std::fs::rename(self.scratch.path("bundle.tar"), self.scratch.path("former.tar")).unwrap();
        self.vars["parts"] = setting("TEST_HOSTS_PARTS").into();
        self.deployer("bundle create --to bundle.tar").ok();
    }

    /// Runs scripts/hosts/machine.
    pub fn machine(&self, args: &str) {
        self.machine_command(args).ok();
    }

    fn machine_command(&self, args: &str) -> Cmd {
        let machine = self.scratch.command(repo("scripts/hosts/machine"), args).env("TEST_HOSTS", &self.folder);
        machine.env("TEST_HOSTS_PARTS", setting("TEST_HOSTS_PARTS"))
    }

    /// Puts hosts into the file, each as `NUMBER:ROLE+ROLE`.
    pub fn list(&mut self, hosts: &str) {
        let host = |(number, roles): (&str, &str)| json!({"name": format!("n{number}"), "address": format!("10.77.0.1{number}"), "roles": roles.split('+').collect::<Vec<_>>()});
        self.vars["hosts"] = hosts.split(' ').map(|word| host(word.split_once(':').unwrap())).collect();
    }

    /// A command that reads the stack.
    pub fn deployer(&self, args: &str) -> Cmd {
        let vars = self.scratch.write("vars.json", self.vars.to_string());
        let command = self.scratch.command(&self.program, args).arg("-f").arg(&self.stack).arg("--var-file");
        command.arg(vars).env("TMPDIR", self.scratch.path("tmp"))
    }

    pub fn start(&self, args: &str) -> Running {
        self.deployer(&format!("ensure-cluster --bundle bundle.tar --kubeconfig-out admin.conf {args}")).spawn()
    }

    /// Runs `ensure-cluster`, and logs how long `what` took.
    pub fn ensure(&self, what: &str, args: &str) -> Outcome {
        timed(what, self.start(args))
    }

    /// Asserts that a run changes nothing, and returns what it says of the cluster.
    pub fn ensure_unchanged(&self) -> Value {
        let report = self.ensure("a run with nothing to do", "-o json").ok().json();
        assert_eq!((&report["changes"], &report["changed"]), (&json!([]), &json!(false)), "{report:#}");
        report["cluster"].clone()
    }

    /// ssh as root to a host.
    pub fn login(&self, host: u8) -> Cmd {
        self.scratch.command("ssh", "-F").arg(self.folder.join("ssh_config")).arg(format!("root@10.77.0.1{host}"))
    }

    pub fn ssh(&self, host: u8, script: &str) -> Cmd {
        self.login(host).arg(script)
    }

    pub fn has(&self, host: u8, path: &str) -> bool {
        self.ssh(host, &format!("test -e {path}")).run().status.success()
    }

    pub fn on(&self, host: u8, script: &str) -> String {
        self.ssh(host, script).ok().stdout.trim().to_owned()
    }

    /// Asks the API server on `host`, as the endpoint's name is known to hosts only.
    pub fn kubectl(&self, host: u8, args: &str) -> String {
        self.kubectl_command(host, args).ok().stdout.trim().to_owned()
    }

    pub fn kubectl_command(&self, host: u8, args: &str) -> Cmd {
        self.scratch
            .command("kubectl", format!("--server https://10.77.0.1{host}:6443 {args}"))
            .kubeconfig("admin.conf")
    }

    /// What the stack's web server says through the node port of `host`.
    pub fn page(&self, host: u8) -> String {
        self.ssh(host, &format!("timeout 5 busybox wget -qO- http://10.77.0.1{host}:30080")).run().stdout
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        if std::thread::panicking() && std::env::var_os("TEST_HOSTS_PAUSE").is_some() {
            eprintln!("The hosts stay up until you delete {}", self.scratch.write("pause", "").display());
            while self.scratch.path("pause").exists() {
                std::thread::sleep(Duration::from_secs(1));
            }
        }
        // Also after a failure, or the next test would find its hosts taken.
        self.machine_command("down 1 2 3 4 5 6 7 8 9").run();
    }
}

pub fn setting(name: &str) -> String {
    std::env::var(name).expect("this test runs only under scripts/test-hosts")
}

/// Waits for `run`, and logs how long `what` took.
pub fn timed(what: &str, run: Running) -> Outcome {
    let began = Instant::now();
    let mut outcome = finish(run);
    // The width of the first column depends on the other rows.
    outcome.stdout = regex::Regex::new(r"(?m)^(n\d)  +").unwrap().replace_all(&outcome.stdout, "$1  ").into();
    eprintln!("{:6.1} s  {what}", began.elapsed().as_secs_f64());
    outcome
}

/// The changes in a report, each as its host and its action.
pub fn changes(report: &Value) -> Vec<String> {
    let line = |change: &Value| format!("{} {}", change["host"].as_str().unwrap(), change["action"].as_str().unwrap());
    report["changes"].as_array().unwrap().iter().map(line).collect()
}

pub fn finish(mut run: Running) -> Outcome {
    patiently(|| !run.is_running());
    run.wait()
}

pub fn patiently(mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < PATIENCE, "gave up after {PATIENCE:?}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// The nodes that are Ready, and the counts of control planes, workers and members of etcd.
pub fn shape(cluster: &Value) -> String {
    let ready = cluster["nodes"].as_array().unwrap().iter().filter(|node| node["ready"] == true);
    let names: Vec<_> = ready.map(|node| node["name"].as_str().unwrap()).collect();
    format!("{}: {}/{}/{}", names.join(" "), cluster["controlPlanes"], cluster["workers"], cluster["etcdMembers"])
}
