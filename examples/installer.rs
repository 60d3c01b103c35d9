//! An installer in one file. It carries YAML, a chart and a component in its binary, and lays the same patch over all.
//!
//! ```sh
//! deployer sandbox run --simulate-workloads -- cargo run --example installer
//! ```

use std::time::Duration;

use deployer::{ChartApp, ChartSource, Component, ComponentApp, Deployer, Error, Patch, Report, Yaml};
use serde::Serialize;
use serde_json::json;

const NAMESPACE: &str = "shop";
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Serialize)]
struct AgentSettings<'a> {
    image: &'a str,
    site: &'a str,
}

/// Installs or upgrades everything, and may be called any number of times.
pub async fn install(deployer: &Deployer, site: &str) -> Result<[Report; 3], Error> {
    let shared = Patch::new().label("app.kubernetes.io/part-of", "shop").priority_class("shop-critical");

    let priority = Yaml::new(include_str!("installer/priority.yaml")).patch(shared.clone());
    let priority = deployer.ensure_yaml(priority).await?;

    let chart = ChartSource::from_bytes(include_bytes!("installer/cache-0.1.0.tgz"));
    let cache = ChartApp::new("cache", chart)
        .namespace(NAMESPACE)
        .create_namespace()
        .values(json!({"megabytes": 128}))
        .patch(shared.clone())
        .wait(PATIENCE);
    let cache = deployer.ensure_chart(cache).await?;

    let component = Component::from_files([
        ("component.yaml", include_str!("installer/agent/component.yaml")),
        ("templates/agent.yaml", include_str!("installer/agent/templates/agent.yaml")),
    ]);
    let agent = ComponentApp::new("agent", component)
        .namespace(NAMESPACE)
        .settings(AgentSettings { image: "registry.example/shop/agent:1.0", site })
        .patch(shared)
        .wait(PATIENCE);
    let agent = deployer.ensure_component(agent).await?;

    Ok([priority, cache, agent])
}

#[tokio::main]
async fn main() -> Result<(), Error> {
    let site = std::env::args().nth(1).unwrap_or_else(|| "High Street: #1".into());
    for report in install(&Deployer::infer().await?, &site).await? {
        for change in &report.objects {
            println!("{:10} {}", change.action, change.object);
        }
    }
    Ok(())
}
