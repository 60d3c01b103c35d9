//! Runs the user's scripts, each once on each of its hosts.

use serde_json::json;

use super::script::{Script, quote};
use super::spec::{Hook, HookPoint};
use super::{Build, Machine, all};
use crate::error::Result;
use crate::fetch::Digest;

/// Shorter values of variables are no secrets, and hiding them would garble the output.
const SHORTEST_SECRET: usize = 8;

impl Build {
    pub async fn run_hooks(&self, point: HookPoint) -> Result<()> {
        all(self.machines.iter().map(|machine| self.run_hooks_on(machine, point)).collect()).await.map(drop)
    }

    pub(super) async fn run_hooks_on(&self, machine: &Machine, point: HookPoint) -> Result<()> {
        for (hook, id) in machine.hooks_to_run(point).collect::<Vec<_>>() {
            let shown = format!("{} hook {}", point.name(), hook.name);
            if !self.journal.permits(machine.name(), format!("run the {shown}")) {
                continue;
            }
            let script = Script::new(shown, include_str!("scripts/hook.sh"))
                .arguments([id, hook.timeout.as_secs().max(1).to_string()])
                .arguments(interpreter(&hook.script))
                .scratch_file("script", hook.script.as_str())
                .scratch_file("environment", self.environment(machine, hook))
                .hiding(hook.env.values().filter(|value| value.len() >= SHORTEST_SECRET).cloned());
            machine.session.run(script).await?;
        }
        Ok(())
    }

    fn environment(&self, machine: &Machine, hook: &Hook) -> String {
        let roles: Vec<_> = machine.host.identity.roles.iter().map(|role| role.name()).collect();
        let ours = [
            ("DEPLOYER_CLUSTER", self.spec.name.clone()),
            ("DEPLOYER_ENDPOINT", self.endpoint.to_string()),
            ("DEPLOYER_HOST", machine.name().to_owned()),
            ("DEPLOYER_ADDRESS", machine.ip.to_string()),
            ("DEPLOYER_ROLES", roles.join(" ")),
        ];
        let all = ours.into_iter().chain(hook.env.iter().map(|(name, value)| (name.as_str(), value.clone())));
        all.map(|(name, value)| format!("export {name}={}\n", quote(&value))).collect()
    }
}

impl Machine {
    pub(super) fn has_hook_to_run(&self, point: HookPoint) -> bool {
        self.hooks_to_run(point).next().is_some()
    }

    /// Each with the name under which the host remembers that it has run.
    fn hooks_to_run(&self, point: HookPoint) -> impl Iterator<Item = (&Hook, String)> {
        self.host.hooks.iter().filter(move |hook| hook.point == point).filter_map(move |hook| {
            let id = Digest::of(json!([point.name(), hook.name, hook.script, hook.env]).to_string().as_bytes()).hex();
            // A reset may have undone what the hook did.
            (!self.facts.hooks_done.contains(&id) || self.host_plan.resets).then_some((hook, id))
        })
    }
}

/// The script lies in `/run`, where a host may forbid running files, so its `#!` line is read here.
fn interpreter(script: &str) -> Vec<&str> {
    let line = script.lines().next().and_then(|line| line.strip_prefix("#!")).map(str::trim);
    let line = line.filter(|line| !line.is_empty()).unwrap_or("sh -e");
    line.splitn(2, char::is_whitespace).map(str::trim).collect()
}
