//! The test hosts, and the stack in testdata/hosts.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::{Cmd, Outcome, Running, Scratch, repo};

/// For a whole run of `ensure-cluster`.
const PATIENCE: Duration = Duration::from_secs(900);

pub struct Site {
    pub scratch: Scratch,
    pub vars: Value,
    folder: PathBuf,
}

impl Site {
    /// Packs the bundle and boots `hosts`.
    pub fn with_hosts(hosts: &str) -> Self {
        // Anywhere else, these addresses would lead to a real network.
        let folder =
            PathBuf::from(std::env::var_os("TEST_HOSTS").expect("this test runs only under scripts/test-hosts"));
        let (ours, theirs) = (std::fs::read_link("/proc/self/ns/net"), std::fs::read_to_string(folder.join("network")));
        assert_eq!(ours.unwrap().to_str(), Some(theirs.unwrap().trim()), "this is not the test's network namespace");

        let vars = json!({"parts": std::env::var("TEST_HOSTS_PARTS").unwrap(), "sshConfig": folder.join("ssh_config")});
        let site = Self { scratch: Scratch::new(), vars, folder };
        std::fs::create_dir(site.scratch.path("tmp")).unwrap();
        site.deployer("bundle create --to bundle.tar").ok();
        site.machine(&format!("up {hosts}"));
        site
    }

    /// Runs scripts/hosts/machine.
    pub fn machine(&self, args: &str) {
        self.machine_command(args).ok();
    }

    fn machine_command(&self, args: &str) -> Cmd {
        let machine = self.scratch.command(repo("scripts/hosts/machine"), args).env("TEST_HOSTS", &self.folder);
        machine.env("TEST_HOSTS_PARTS", self.vars["parts"].as_str().unwrap())
    }

    /// Puts hosts into the file, each as `NUMBER:ROLE+ROLE`.
    pub fn list(&mut self, hosts: &str) {
        let host = |(number, roles): (&str, &str)| json!({"name": format!("n{number}"), "address": format!("10.77.0.1{number}"), "roles": roles.split('+').collect::<Vec<_>>()});
        self.vars["hosts"] = hosts.split(' ').map(|word| host(word.split_once(':').unwrap())).collect();
    }

    /// A command that reads the stack.
    pub fn deployer(&self, args: &str) -> Cmd {
        let vars = self.scratch.write("vars.json", self.vars.to_string());
        let command = self.scratch.deployer(args).arg("-f").arg(repo("testdata/hosts/site.yaml")).arg("--var-file");
        command.arg(vars).env("TMPDIR", self.scratch.path("tmp"))
    }

    pub fn start(&self, args: &str) -> Running {
        self.deployer(&format!("ensure-cluster --bundle bundle.tar --kubeconfig-out admin.conf {args}")).spawn()
    }

    /// Runs `ensure-cluster`, and logs how long `what` took.
    pub fn ensure(&self, what: &str, args: &str) -> Outcome {
        let began = Instant::now();
        let outcome = finish(self.start(args));
        eprintln!("{:6.1} s  {what}", began.elapsed().as_secs_f64());
        outcome
    }

    /// Asserts that a run changes nothing, and returns what it says of the cluster.
    pub fn ensure_unchanged(&self) -> Value {
        let report = self.ensure("a run with nothing to do", "-o json").ok().json();
        assert_eq!((&report["changes"], &report["changed"]), (&json!([]), &json!(false)), "{report:#}");
        report["cluster"].clone()
    }

    /// A script as root on a host.
    pub fn ssh(&self, host: u8, script: &str) -> Cmd {
        self.scratch
            .command("ssh", "-F")
            .arg(self.folder.join("ssh_config"))
            .arg(format!("root@10.77.0.1{host}"))
            .arg(script)
    }

    pub fn on(&self, host: u8, script: &str) -> String {
        self.ssh(host, script).ok().stdout.trim().to_owned()
    }

    /// Asks the API server on `host`, as the endpoint's name is known to hosts only.
    pub fn kubectl(&self, host: u8, args: &str) -> String {
        let kubectl = self.scratch.command("kubectl", format!("--server https://10.77.0.1{host}:6443 {args}"));
        kubectl.kubeconfig("admin.conf").ok().stdout.trim().to_owned()
    }

    /// What the stack's web server says through the node port of `host`.
    pub fn page(&self, host: u8) -> String {
        self.ssh(host, &format!("timeout 5 busybox wget -qO- http://10.77.0.1{host}:30080")).run().stdout
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        // Also after a failure, or the next test would find its hosts taken.
        self.machine_command("down 1 2 3 4 5 6 7 8 9").run();
    }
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
