//! Stacks that an installer builds.

use std::sync::{Arc, Mutex};

use deployer::stack::{Stack, StackRemoval, Step};
use deployer::{ChartApp, ComponentApp, Deployer, ErrorKind, Event, OutputField, Patch, StepState, Yaml};

use super::*;
use crate::support::block_on;

fn connect(space: &Space) -> Deployer {
    block_on(async { Deployer::new(space.config()) }).unwrap()
}

fn platform(space: &Space) -> Stack {
    let cidr = OutputField::new("cidr", "ConfigMap/infra:.data.cidr").unwrap();
    let chart = space.path("chart");
    let dns = Step::chart_with("dns", move |outputs| {
        Ok(ChartApp::new("dns", &chart).values(json!({"cidr": outputs.get("infra", "cidr")?})))
    });
    let seed = Step::run("seed", |context| async move {
        let data = format!("cidr: {}", context.outputs().get("infra", "cidr")?);
        context.deployer().ensure_yaml(Yaml::new(config_map("seeded", &data))).await?;
        Ok(())
    });
    let seen = space.clone();
    let seed = seed.unless(move |_| std::future::ready(Ok(seen.exists("ConfigMap", "seeded"))));
    Stack::new("platform")
        .patch(Patch::new().label("team", "platform"))
        .step(Step::yaml("infra", Yaml::new(config_map("infra", "cidr: 10.0.0.0/8")).output_field(cidr)))
        .step(dns.needs("infra"))
        .step(seed.needs("infra"))
        .step(Step::component(ComponentApp::new("web", "service").settings(json!({"image": "web:1"}))).no_wait())
        .step(Step::yaml("spare", Yaml::new(config_map("spare", ""))).when(false))
}

#[test]
fn a_built_stack_passes_outputs_runs_closures_and_tells_its_progress() {
    let space = Space::new();
    write_chart(&space, "chart");
    let events = Arc::new(Mutex::new(Vec::new()));
    let log = events.clone();
    let deployer = connect(&space).on_event(move |event| match event {
        Event::Step { step, state, .. } if step == "dns" => log.lock().unwrap().push(*state),
        _ => {}
    });
    let (spawned, stack) = (deployer.clone(), platform(&space));
    let report =
        block_on(async { tokio::spawn(async move { spawned.ensure_stack(stack).await }).await }).unwrap().unwrap();
    assert_eq!(report.step("infra").unwrap().report().unwrap().outputs["cidr"], "10.0.0.0/8");
    assert_eq!(*events.lock().unwrap(), [StepState::Pending, StepState::Running, StepState::Succeeded]);
    assert_eq!(values_of(&space, "dns")["cidr"], "10.0.0.0/8");
    assert_eq!(space.get("ConfigMap", "seeded")["data"]["cidr"], "10.0.0.0/8");
    assert_eq!(space.get("Deployment", "web")["metadata"]["labels"]["team"], "platform");
    assert!(!space.assert_no_writes(|| block_on(deployer.ensure_stack(platform(&space)))).unwrap().changed());

    let status = block_on(deployer.stack_status("platform", None)).unwrap().unwrap();
    assert_eq!(states(&json!(status)), "infra:succeeded dns:succeeded seed:succeeded web:succeeded spare:disabled");
    assert!(block_on(deployer.remove_stack(StackRemoval::new("platform"))).unwrap().changed());
    assert_eq!(block_on(deployer.stack_status("platform", Some(space.namespace()))).unwrap(), None);
}

#[test]
fn a_failure_comes_with_the_report_of_every_step() {
    let space = Space::new();
    let stack = Stack::new("platform")
        .step(Step::run("licence", |_| async { Err("it has expired".into()) }))
        .step(Step::yaml("app", Yaml::new(config_map("app", ""))).needs("licence"));
    let failure = block_on(connect(&space).ensure_stack(stack.clone())).unwrap_err();
    assert_eq!(failure.error().kind(), ErrorKind::Failed);
    assert_eq!(failure.to_string(), "step `licence`: it has expired");
    assert_eq!(states(&json!(failure.report())), "licence:failed app:skipped");

    let refusal =
        |stack| space.assert_no_writes(|| block_on(connect(&space).ensure_stack(stack))).unwrap_err().to_string();
    assert!(refusal(stack.clone().only("app").prune()).contains("cannot prune"));
    assert!(refusal(stack.step(Step::chart(ChartApp::new("dns", space.path("absent"))))).contains("step `dns`"));
}
