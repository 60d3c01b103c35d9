//! `deployer list` and `deployer status`.

use std::process::ExitCode;

use deployer::{Deployer, Event, ReleaseDetails, ReleaseRef, ReleaseState, Revision};
use serde_json::{Value, json};

use super::connection::ConnectionArgs;
use super::ensure_args::CHANGES_FOUND;
use super::health;
use super::output::{self, BAD, Format, HEADING};
use super::release::NamedArgs;
use super::switch_on;

#[derive(clap::Args)]
pub struct ListArgs {
    /// The namespace to look in [default: the context's]
    #[arg(short, long)]
    pub namespace: Option<String>,
    /// Look in every namespace
    #[arg(short = 'A', long)]
    pub all_namespaces: bool,
    /// The output format
    #[arg(short, long, value_enum, default_value_t)]
    pub output: Format,
}

#[derive(clap::Args)]
pub struct StatusArgs {
    #[command(flatten)]
    release: NamedArgs,
    /// Exit with 3 unless the release is deployed, all of it is ready, and nothing has drifted
    #[arg(long, conflicts_with = "revision")]
    check: bool,
    /// Show this revision as it is recorded, and do not look at the objects
    #[arg(long, value_name = "NUMBER")]
    revision: Option<u32>,
    /// Show the values too, which may be secret
    #[arg(long)]
    values: bool,
    /// Show the manifest too, Secrets included
    #[arg(long)]
    manifest: bool,
    /// With --values or --manifest, do not mask decrypted values, secret variables and secret settings
    #[arg(long)]
    show_secrets: bool,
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
            let stack = |it: &Revision| stack_of(it).unwrap_or_else(|| "-".into());
            let row =
                |it: &Revision| [vec![it.name.clone(), it.namespace.clone()], facts(it), vec![stack(it)]].concat();
            let headings = [&["NAME", "NAMESPACE"][..], &FACTS, &["STACK"]].concat();
            output::print_styled(&output::table(&headings, releases.iter().map(row)))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

pub async fn status(args: StatusArgs, connection: &ConnectionArgs) -> anyhow::Result<ExitCode> {
    let deployer = connect(connection).await?;
    let release = switch_on(args.release.release(), &[(args.show_secrets, ReleaseRef::show_secrets)]);
    if let Some(revision) = args.revision {
        let details = deployer.revision(release, revision).await?;
        return args.print(json!(details), recorded_facts(&details.revision, None)).map(|()| ExitCode::SUCCESS);
    }
    let details = deployer.status(release).await?;
    args.print(json!(details), live_facts(&details))?;
    Ok(if args.check && !details.healthy { CHANGES_FOUND.into() } else { ExitCode::SUCCESS })
}

impl StatusArgs {
    /// `details` is a revision in full, and `text` the first part of its text form.
    fn print(&self, mut details: Value, mut text: String) -> anyhow::Result<()> {
        if let Some(details) = details.as_object_mut() {
            details.retain(|key, _| (self.values || key != "values") && (self.manifest || key != "manifest"));
        }
        if self.release.run.output == Format::Json {
            return output::print_json(&details);
        }
        for (title, key) in [("Values", "values"), ("Manifest", "manifest"), ("Notes", "notes")] {
            let body = match &details[key] {
                Value::Null => continue,
                Value::String(body) => body.trim_matches('\n').to_owned(),
                values => format!("{values:#}"),
            };
            text += &format!("\n{HEADING}{title}{HEADING:#}\n{body}\n");
        }
        if !self.values && !self.manifest && !self.check {
            text += "\nAdd --values or --manifest to see the values or the manifest. They may hold secrets.\n";
        }
        output::print_styled(&text)
    }
}

/// A deployer for a command that only reads.
pub async fn connect(connection: &ConnectionArgs) -> anyhow::Result<Deployer> {
    Ok(connection.connect().await?.on_event(|event| {
        if let Event::Warning(message) | Event::Delayed(message) = event {
            output::warn(message);
        }
    }))
}

pub const FACTS: [&str; 5] = ["REVISION", "STATUS", "UPDATED", "CHART", "APP VERSION"];

pub fn facts(revision: &Revision) -> Vec<String> {
    vec![
        revision.revision.to_string(),
        revision.status.to_string(),
        output::time(&revision.updated),
        format!("{}-{}", revision.chart, revision.chart_version),
        revision.app_version.clone(),
    ]
}

/// The stack's name, with its namespace if that is not the release's.
fn stack_of(revision: &Revision) -> Option<String> {
    let name = revision.stack.as_ref()?;
    let elsewhere = revision.stack_namespace.as_ref().filter(|namespace| **namespace != revision.namespace);
    Some(elsewhere.map_or_else(|| name.clone(), |namespace| format!("{namespace}/{name}")))
}

/// `trouble` is what the cluster says against the recorded state.
fn recorded_facts(revision: &Revision, trouble: Option<&str>) -> String {
    let link = if revision.status == ReleaseState::Deployed { "but" } else { "and" };
    let trouble = trouble.map(|trouble| format!(", {link} {BAD}{trouble}{BAD:#}")).unwrap_or_default();
    let facts = [
        ("Name", revision.name.clone()),
        ("Namespace", revision.namespace.clone()),
        ("Stack", stack_of(revision).unwrap_or_default()),
        ("Revision", revision.revision.to_string()),
        ("Status", format!("{}{trouble}", revision.status)),
        ("Updated", output::time(&revision.updated)),
        ("Chart", format!("{}-{}", revision.chart, revision.chart_version)),
        ("App version", revision.app_version.clone()),
        ("Description", output::one_line(&revision.description)),
    ];
    facts.into_iter().filter(|(_, fact)| !fact.is_empty()).map(|(label, fact)| labelled(label, &[fact])).collect()
}

fn live_facts(ReleaseDetails { revision, not_ready, drift, .. }: &ReleaseDetails) -> String {
    let ready = [vec![if not_ready.is_empty() { "yes" } else { "no" }.to_owned()], health::not_ready_lines(not_ready)];
    let drifted = if drift.is_empty() { vec!["none".to_owned()] } else { health::drift_lines(drift) };
    recorded_facts(revision, health::trouble(not_ready, drift))
        + &labelled("Ready", &ready.concat())
        + &labelled("Drift", &drifted)
}

fn labelled(label: &str, lines: &[String]) -> String {
    format!("{HEADING}{label:12}{HEADING:#} {}\n", lines.join(&format!("\n{:13}", "")))
}
