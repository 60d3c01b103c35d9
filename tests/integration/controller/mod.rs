//! The controller, as a process beside a real API server. Each test runs its own, for its own namespace.

mod approval;
mod drift;
mod lifecycle;
mod replicas;
mod sources;
mod tenants;

use std::ops::Deref;

use serde_json::{Value, json};

use crate::sources::git::GitServer;
use crate::support::{Cmd, Running, Space, eventually, fixtures};

const STACKS: &str = "stacks.deployer.dev";

/// A namespace whose `default` service account may edit it, and a controller for that namespace.
struct Site {
    /// The people who use the cluster.
    space: Space,
    /// The same place as the controller's user, so that its requests can be told apart.
    own: Space,
    controller: Running,
}

impl Deref for Site {
    type Target = Space;

    fn deref(&self) -> &Space {
        &self.space
    }
}

impl Site {
    fn start() -> Self {
        Self::start_in(Space::new(), "--allow-source 127.0.0.1")
    }

    fn start_in(space: Space, flags: &str) -> Self {
        space.apply(space.deployer("controller crd").ok().stdout);
        space.list(STACKS);
        grant(&space, "default", "edit");
        let own = space.as_new_admin();
        let mut controller = controller(&own, flags).spawn();
        controller.wait_for("this replica is the leader");
        Self { space, own, controller }
    }

    /// Creates or replaces a Stack. `spec` is in flow style, without its braces.
    fn stack(&self, name: &str, spec: &str) {
        self.apply(format!(
            "{{apiVersion: deployer.dev/v1, kind: Stack, metadata: {{name: {name}}}, spec: {{ {spec} }} }}"
        ));
    }

    /// Waits until the Stack's present spec has this reason for its condition `Ready`, and returns the message.
    #[track_caller]
    fn reaches(&self, name: &str, reason: &str) -> String {
        let mut ready = Value::Null;
        self.until(&format!("{name} is {reason}"), || {
            let stack = self.get(STACKS, name);
            ready = condition(&stack, "Ready");
            ready["reason"] == reason && ready["observedGeneration"] == stack["metadata"]["generation"]
        });
        ready["message"].as_str().unwrap().to_owned()
    }

    /// As [`eventually`], but a failure shows the controller's log.
    #[track_caller]
    fn until(&self, what: &str, mut condition: impl FnMut() -> bool) {
        let started = std::time::Instant::now();
        eventually(what, || {
            assert!(started.elapsed().as_secs() < 60, "gave up waiting until {what}:\n{}", self.controller.log());
            condition()
        });
    }

    fn value(&self, config_map: &str) -> Value {
        self.try_get("ConfigMap", config_map).unwrap_or_default()["data"]["value"].clone()
    }

    #[track_caller]
    fn shows(&self, config_map: &str, value: &str) {
        self.until(&format!("{config_map} says {value}"), || self.value(config_map) == value);
    }

    fn edit(&self, config_map: &str, value: &str) {
        self.patch("ConfigMap", config_map, json!({"data": {"value": value}}));
    }

    /// The messages of the Events about Stacks that have this reason.
    fn events(&self, reason: &str) -> Vec<String> {
        let events = self.list("Event").into_iter().filter(|event| event["reason"] == reason);
        events.map(|event| event["message"].as_str().unwrap().to_owned()).collect()
    }

    fn secret(&self, name: &str, entries: Value) {
        self.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": entries}));
    }

    fn fetch(&self, path: &str) -> String {
        use std::io::{Read, Write};
        let log = self.controller.log();
        let address = log.split("/metrics at ").nth(1).and_then(|rest| rest.lines().next()).unwrap();
        let (mut stream, mut answer) = (std::net::TcpStream::connect(address).unwrap(), String::new());
        write!(stream, "GET {path} HTTP/1.0\r\n\r\n").and_then(|()| stream.read_to_string(&mut answer)).unwrap();
        answer
    }

    fn metric(&self, name: &str) -> f64 {
        self.fetch("/metrics").lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok()).unwrap_or(0.0)
    }
}

fn controller(space: &Space, flags: &str) -> Cmd {
    space.deployer(format!("controller -n {} --listen 127.0.0.1:0 --cache-dir cache {flags}", space.namespace()))
}

fn grant(space: &Space, account: &str, role: &str) {
    let user = format!("system:serviceaccount:{}:{account}", space.namespace());
    space.bind(&user, role);
}

fn condition(stack: &Value, name: &str) -> Value {
    let conditions = stack["status"]["conditions"].as_array().into_iter().flatten();
    conditions.into_iter().find(|condition| condition["type"] == name).cloned().unwrap_or_default()
}

/// A step with one ConfigMap of its own name.
fn step(name: &str, value: &str) -> String {
    format!(
        "{{name: {name}, yaml: [{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {{value: '{value}'}} }}] }}"
    )
}

fn stack_file(steps: &[String]) -> String {
    format!("-- stack.yaml\napiVersion: deployer/v1\nkind: Stack\nname: shop\nsteps: [{}]\n", steps.join(", "))
}

fn from_git(server: &GitServer) -> String {
    format!("source: {{git: {{url: '{}', ref: main}} }}", server.url)
}

/// A step with a Deployment that never becomes ready by itself.
fn stuck_step(name: &str) -> String {
    let deployment = fixtures::deployment(name, "", "");
    let mut object: Value = serde_yaml::from_str(&deployment).unwrap();
    object["metadata"]["annotations"] = json!({"sandbox.deployer/simulate": "hold"});
    json!({"name": name, "yaml": [object]}).to_string()
}
