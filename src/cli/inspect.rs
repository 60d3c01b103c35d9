//! `deployer list`, `status` and `history`.

use std::fmt::Write;
use std::process::ExitCode;

use deployer::{Action, Deployer, Event, ReleaseDetails, Revision};

use super::connection::ConnectionArgs;
use super::output::{self, Format, HEADING};
use super::release::NamedArgs;

#[derive(clap::Args)]
pub struct ListArgs {
    /// The namespace to look in [default: the context's]
    #[arg(short, long)]
    namespace: Option<String>,
    /// Look in every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// The form of the output
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

#[derive(clap::Args)]
pub struct StatusArgs {
    #[command(flatten)]
    release: NamedArgs,
    /// Show the values too, which may be secret
    #[arg(long)]
    values: bool,
    /// Show the manifest too, Secrets included
    #[arg(long)]
    manifest: bool,
}

pub async fn list(args: ListArgs, connection: &ConnectionArgs) -> anyhow::Result<ExitCode> {
    let deployer = connect(connection).await?;
    let namespace = args.namespace.as_deref().unwrap_or(deployer.default_namespace());
    let releases = if args.all_namespaces { deployer.list_all().await? } else { deployer.list(namespace).await? };
    match args.output {
        Format::Json => output::print_json(&releases)?,
        Format::Text if releases.is_empty() && args.all_namespaces => output::note("There are no releases."),
        Format::Text if releases.is_empty() => {
            output::note(&format!("There are no releases in the namespace {namespace}."))
        }
        Format::Text => {
            let row = |it: &Revision| [vec![it.name.clone(), it.namespace.clone()], facts(it)].concat();
            let headings = [&["NAME", "NAMESPACE"][..], &FACTS].concat();
            output::print_styled(&output::table(&headings, releases.iter().map(row)))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

pub async fn history(args: NamedArgs, connection: &ConnectionArgs) -> anyhow::Result<ExitCode> {
    let revisions = connect(connection).await?.history(args.release()).await?;
    match args.run.output {
        Format::Json => output::print_json(&revisions)?,
        Format::Text => {
            let row = |it: &Revision| [facts(it), vec![it.description.clone()]].concat();
            output::print_styled(&output::table(&[&FACTS[..], &["DESCRIPTION"]].concat(), revisions.iter().map(row)))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

pub async fn status(args: StatusArgs, connection: &ConnectionArgs) -> anyhow::Result<ExitCode> {
    let details = connect(connection).await?.status(args.release.release()).await?;
    match args.release.run.output {
        Format::Text => output::print_styled(&describe(&details, &args)?)?,
        Format::Json => {
            let mut shown: serde_json::Map<_, _> = serde_json::from_value(serde_json::to_value(details)?)?;
            shown.retain(|key, _| (args.values || key != "values") && (args.manifest || key != "manifest"));
            output::print_json(&shown)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn connect(connection: &ConnectionArgs) -> anyhow::Result<Deployer> {
    Ok(connection.connect().await?.on_event(|event| {
        if let Event::Warning(message) | Event::Delayed(message) = event {
            output::warn(message);
        }
    }))
}

const FACTS: [&str; 5] = ["REVISION", "STATUS", "UPDATED", "CHART", "APP VERSION"];

fn facts(revision: &Revision) -> Vec<String> {
    let updated = revision.updated.parse::<jiff::Timestamp>().map(|time| time.strftime("%F %T UTC").to_string());
    vec![
        revision.revision.to_string(),
        revision.status.to_string(),
        updated.unwrap_or_else(|_| revision.updated.clone()),
        format!("{}-{}", revision.chart, revision.chart_version),
        revision.app_version.clone(),
    ]
}

fn describe(details: &ReleaseDetails, args: &StatusArgs) -> anyhow::Result<String> {
    let revision = &details.revision;
    let labels = ["Name", "Namespace", "Revision", "Status", "Updated", "Chart", "App version", "Description"];
    let facts =
        [vec![revision.name.clone(), revision.namespace.clone()], facts(revision), vec![revision.description.clone()]];
    let mut text = String::new();
    for (label, fact) in labels.into_iter().zip(facts.concat()).filter(|(_, fact)| !fact.is_empty()) {
        writeln!(text, "{HEADING}{label:12}{HEADING:#} {fact}")?;
    }
    write!(text, "{HEADING}{:12}{HEADING:#}", "Drift")?;
    let drifted = details.drift.iter().map(|change| {
        format!("{} is {}", change.object, if change.action == Action::Created { "missing" } else { "edited" })
    });
    let drift = drifted.collect::<Vec<_>>().join(&format!("\n{:13}", ""));
    writeln!(text, " {}", if drift.is_empty() { "none" } else { &drift })?;

    let values = args.values.then(|| serde_json::to_string_pretty(&details.values)).transpose()?;
    let manifest = args.manifest.then_some(&details.manifest);
    for (title, body) in [("Values", values.as_ref()), ("Manifest", manifest), ("Notes", details.notes.as_ref())] {
        if let Some(body) = body {
            writeln!(text, "\n{HEADING}{title}{HEADING:#}\n{}", body.trim_matches('\n'))?;
        }
    }
    if !args.values && !args.manifest {
        text += "\n--values and --manifest show those too; they may hold secrets.\n";
    }
    Ok(text)
}
