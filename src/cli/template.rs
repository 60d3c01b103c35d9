//! `deployer template`.

use std::process::ExitCode;

use deployer::{ChartApp, TemplateOptions};

use super::connection::ConnectionArgs;
use super::patch_args::PatchArgs;
use super::progress::Progress;
use super::source_args::SourceArgs;
use super::values_args::ValuesArgs;
use super::{Switch, keep_freed_memory, output, switch_on};

#[derive(clap::Args)]
#[command(override_usage = "deployer template [OPTIONS] [NAME] <CHART>")]
pub struct Args {
    /// The release's name. It is release-name if only the chart is given
    #[arg(value_name = "NAME")]
    first: String,
    /// A folder, a .tgz, a URL, an oci:// reference, or a name in --repo
    #[arg(value_name = "CHART")]
    second: Option<String>,
    /// The release's namespace [default: $HELM_NAMESPACE, then the context's]
    #[arg(short, long)]
    namespace: Option<String>,
    /// The Kubernetes version that the chart sees [default: 1.36.0]
    #[arg(long, value_name = "VERSION")]
    kube_version: Option<String>,
    /// More APIs that the chart sees, as GROUP/VERSION or GROUP/VERSION/KIND
    #[arg(short, long, value_name = "API", value_delimiter = ',')]
    api_versions: Vec<String>,
    /// Print only the output of these templates, as in templates/rbac/*.yaml
    #[arg(short, long, value_name = "PATTERN")]
    show_only: Vec<String>,
    /// Print the files of crds/ too
    #[arg(long)]
    include_crds: bool,
    /// Leave out all hooks
    #[arg(long)]
    no_hooks: bool,
    /// Leave out the hooks that are tests
    #[arg(long)]
    skip_tests: bool,
    /// Render as for an upgrade
    #[arg(long)]
    is_upgrade: bool,
    /// Do not check the values against values.schema.json
    #[arg(long)]
    skip_schema_validation: bool,
    #[command(flatten)]
    values: ValuesArgs,
    #[command(flatten)]
    patches: PatchArgs,
    #[command(flatten)]
    source: SourceArgs,
}

impl Args {
    fn app(&self, connection: &ConnectionArgs) -> anyhow::Result<ChartApp> {
        let (name, chart) = match &self.second {
            Some(chart) => (self.first.as_str(), chart),
            None => ("release-name", &self.first),
        };
        let namespace = self.namespace.clone().map_or_else(|| connection.default_namespace(), Ok)?;
        let app = ChartApp::new(name, self.source.source(chart)?).namespace(namespace);
        let app = self.patches.layers()?.into_iter().fold(app.with_values(self.values.values()?), ChartApp::patch);
        Ok(if self.skip_schema_validation { app.skip_schema_validation() } else { app })
    }

    fn options(&self) -> TemplateOptions {
        let mut options = self.kube_version.iter().fold(TemplateOptions::new(), TemplateOptions::kube_version);
        options = self.api_versions.iter().fold(options, TemplateOptions::api_version);
        options = self.show_only.iter().fold(options, TemplateOptions::show_only);
        let switches: [Switch<_>; 4] = [
            (self.include_crds, TemplateOptions::include_crds),
            (self.no_hooks, TemplateOptions::no_hooks),
            (self.skip_tests, TemplateOptions::skip_tests),
            (self.is_upgrade, TemplateOptions::upgrade),
        ];
        switch_on(options, &switches)
    }
}

pub async fn run(args: Args, connection: &ConnectionArgs) -> anyhow::Result<ExitCode> {
    keep_freed_memory();
    let progress = Progress::new();
    let observer = progress.clone();
    let text = args.app(connection)?.template(args.options().on_event(move |event| observer.observe(event))).await;
    progress.finish();
    output::print(&text?)?;
    Ok(ExitCode::SUCCESS)
}
