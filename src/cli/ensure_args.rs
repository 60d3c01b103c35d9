//! The options that `ensure-yaml`, `ensure-chart` and `ensure-component` share.

use std::process::ExitCode;
use std::time::Duration;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use deployer::{App, OutputField, Report, Validation, WaitFor};

use super::output::Format;
use super::patch_args::PatchArgs;
use super::plan::PlanArgs;
use super::report::View;
use super::switch_on;

/// The exit code of a `--check` that found changes.
pub const CHANGES_FOUND: u8 = 3;

// What every command that works in a namespace takes. Clap would show a doc comment as the summary of each.
#[derive(clap::Args)]
pub struct RunArgs {
    /// The namespace of the release, and of objects that have no namespace [default: the context's]
    #[arg(short, long)]
    pub namespace: Option<String>,
    /// The time allowed for the whole run, as in 90s or 10m [default: 5m]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub timeout: Option<Duration>,
    /// The output format
    #[arg(short, long, value_enum, default_value_t)]
    pub output: Format,
}

#[derive(clap::Args)]
pub struct PreviewArgs {
    /// Report what would happen, as validated by the server, and write nothing
    #[arg(long, help_heading = "Preview")]
    pub dry_run: bool,
    /// A dry run that shows how each object would change
    #[arg(long, help_heading = "Preview")]
    pub diff: bool,
    /// A dry run that exits with 3 if anything would change
    #[arg(long, help_heading = "Preview")]
    pub check: bool,
    /// Also list unchanged objects, and show the whole content of new objects in a diff
    #[arg(long, help_heading = "Preview")]
    pub all: bool,
}

impl PreviewArgs {
    pub fn is_dry_run(&self) -> bool {
        self.dry_run || self.diff || self.check
    }

    pub fn view(&self, plan: Option<&PlanArgs>) -> View {
        View { is_preview: self.is_dry_run() || plan.is_some_and(PlanArgs::is_dry_run), all: self.all }
    }

    pub fn exit_code(&self, changed: bool) -> ExitCode {
        if self.check && changed { CHANGES_FOUND.into() } else { ExitCode::SUCCESS }
    }
}

#[derive(clap::Args)]
pub struct EnsureArgs {
    #[command(flatten)]
    pub run: RunArgs,
    /// Create the namespace if it is missing
    #[arg(long)]
    create_namespace: bool,
    /// Print the final YAML, Secrets included, with no cluster
    #[arg(long, help_heading = "Preview", conflicts_with_all = ["dry_run", "diff", "check", "output", "plan", "plan_out"])]
    pub render: bool,
    #[command(flatten)]
    pub preview: PreviewArgs,
    #[command(flatten)]
    pub plan: PlanArgs,
    #[command(flatten)]
    waiting: WaitArgs,
    #[command(flatten)]
    objects: ObjectArgs,
    #[command(flatten)]
    release: ReleaseArgs,
    #[command(flatten)]
    patches: PatchArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Waiting")]
struct WaitArgs {
    /// Return only when every object is ready
    #[arg(long)]
    wait: bool,
    /// Wait for KIND/NAME:condition=TYPE or KIND/NAME:jsonpath={.path}=VALUE
    #[arg(long, value_name = "CRITERION")]
    wait_for: Vec<WaitFor>,
    /// Wait for an object and print a field of it; NAME? makes it optional
    #[arg(long, value_name = "NAME=KIND/NAME:.PATH")]
    output_field: Vec<OutputField>,
    /// Ask the controllers of Gardener's extension resources to reconcile them, even if they are unchanged
    #[arg(long)]
    reconcile: bool,
    /// Treat KIND or KIND.GROUP as Gardener's extension resources are treated
    #[arg(long, value_name = "KIND")]
    contract_kind: Vec<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Objects")]
struct ObjectArgs {
    /// Set a field only when its object is created, and then let others change it, as in Deployment:spec.replicas
    #[arg(long, value_name = "KIND:PATH")]
    ignore_field: Vec<String>,
    /// Whether an unknown field is an error, or is dropped with a warning
    #[arg(long, value_parser = validation(), default_value = "strict", value_name = "HOW")]
    validate: Validation,
    /// Delete and recreate an object if one of its immutable fields has changed
    #[arg(long)]
    recreate: bool,
}

fn validation() -> impl TypedValueParser<Value = Validation> {
    let names = PossibleValuesParser::new([PossibleValue::new("strict").alias("true"), "warn".into()]);
    names.map(|name| if name == "warn" { Validation::Warn } else { Validation::Strict })
}

#[derive(clap::Args)]
#[command(next_help_heading = "Release")]
struct ReleaseArgs {
    /// Take over objects that exist and belong to no release
    #[arg(long, visible_alias = "take-ownership")]
    adopt: bool,
    /// Let pruning delete objects that hold data, such as PersistentVolumeClaims, their owners, CRDs and Namespaces
    #[arg(long)]
    delete_data: bool,
    /// Run no hooks
    #[arg(long)]
    no_hooks: bool,
    /// Wait, and undo the install or upgrade if it fails
    #[arg(long, visible_alias = "atomic")]
    rollback_on_failure: bool,
    /// How many revisions to keep; 0 keeps all [default: 10]
    #[arg(long, value_name = "NUMBER")]
    history_max: Option<usize>,
    /// A description for the new revision in the history, such as a commit ID
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// Make a new revision even if nothing has changed
    #[arg(long, conflicts_with_all = ["install_only", "reinstall"])]
    new_revision: bool,
    /// Only install; if the release is deployed already, do not change it
    #[arg(long, conflicts_with = "reinstall")]
    install_only: bool,
    /// Remove the release and install it again, keeping its Secrets and data
    #[arg(long)]
    reinstall: bool,
    /// Take over a release that Helm has left in a pending state
    #[arg(long)]
    recover: bool,
}

impl EnsureArgs {
    pub fn configure<S>(&self, mut app: App<S>) -> anyhow::Result<App<S>> {
        let Self { run, preview, waiting, objects, release, .. } = self;
        app = run.namespace.iter().fold(app, App::namespace);
        app = run.timeout.into_iter().fold(app, App::timeout);
        app = self.patches.layers()?.into_iter().fold(app, App::patch);
        app = waiting.wait_for.iter().cloned().fold(app, App::wait_for);
        app = waiting.output_field.iter().cloned().fold(app, App::output_field);
        app = waiting.contract_kind.iter().fold(app, App::contract_kind);
        app = objects.ignore_field.iter().fold(app, App::ignore_field);
        app = release.history_max.into_iter().fold(app, App::history_max);
        app = release.description.iter().fold(app, App::description);
        app = app.validation(objects.validate);
        app = self.plan.configure(app, App::make_plan, App::follow_plan)?;
        Ok(switch_on(
            app,
            &[
                (self.create_namespace, App::create_namespace),
                (preview.is_dry_run(), App::dry_run),
                (preview.diff, App::diff),
                (waiting.wait, App::wait_until_ready),
                (waiting.reconcile, App::reconcile),
                (objects.recreate, App::recreate),
                (release.adopt, App::adopt),
                (release.delete_data, App::delete_data),
                (release.no_hooks, App::no_hooks),
                (release.rollback_on_failure, App::rollback_on_failure),
                (release.new_revision, App::new_revision),
                (release.install_only, App::install_only),
                (release.reinstall, App::reinstall),
                (release.recover, App::recover),
            ],
        ))
    }

    pub fn outputs(&self) -> &[OutputField] {
        &self.waiting.output_field
    }

    pub fn exit_code(&self, report: &Report) -> ExitCode {
        self.preview.exit_code(report.changed())
    }
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let parsed = text.parse::<jiff::SignedDuration>().ok().and_then(|duration| Duration::try_from(duration).ok());
    parsed.filter(|duration| !duration.is_zero()).ok_or("expected a time such as 90s, 5m or 1h30m")
}
