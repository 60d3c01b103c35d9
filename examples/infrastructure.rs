//! Has a controller in one cluster build a network, and records its node range in another cluster.
//!
//! ```sh
//! cargo run --example infrastructure -- SEED_KUBECONFIG GARDEN_KUBECONFIG
//! ```
//!
//! The first cluster runs a Gardener extension for `Infrastructure`. The second has a ConfigMap `network`, which
//! belongs to somebody else.

use std::error::Error;
use std::time::Duration;

use deployer::{Deployer, OutputField, Yaml};
use serde_json::json;

const INFRASTRUCTURE: &str = "
apiVersion: extensions.gardener.cloud/v1alpha1
kind: Infrastructure
metadata:
  name: main
spec:
  type: local
  region: local
  secretRef:
    name: cloudprovider
";

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let paths: Vec<_> = std::env::args_os().skip(1).collect();
    let [seed, garden] = paths.as_slice() else {
        return Err("usage: infrastructure SEED_KUBECONFIG GARDEN_KUBECONFIG".into());
    };
    let seed = Deployer::from_kubeconfig(&std::fs::read_to_string(seed)?).await?;
    let garden = Deployer::from_kubeconfig(&std::fs::read_to_string(garden)?).await?;
    Ok(provision(&seed, &garden).await?)
}

/// Safe to run again: once all is in place, it writes nothing.
pub async fn provision(seed: &Deployer, garden: &Deployer) -> deployer::Result<()> {
    let infrastructure = Yaml::new(INFRASTRUCTURE)
        .wait(Duration::from_secs(600))
        .output_field(OutputField::new("provider", "Infrastructure/main:.status.providerStatus")?)
        .output_field(OutputField::new("cidr", "Infrastructure/main:.status.nodesCIDR")?);
    let outputs = seed.ensure_yaml(infrastructure).await?.outputs;
    println!("the provider reports {}", outputs["provider"]);

    // Only `data.nodes` is ours. The rest of the object stays as its owner made it.
    let network = json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "network"},
        "data": {"nodes": outputs["cidr"]},
    });
    let report = garden.ensure_yaml(Yaml::new(network.to_string()).fields_only()).await?;
    println!(
        "the nodes' range {} {}",
        outputs["cidr"],
        if report.changed() { "is now recorded" } else { "was recorded already" }
    );
    Ok(())
}
