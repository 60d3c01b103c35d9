//! `deployer components`, and the flags that give a component its settings.

use std::fmt::Write;
use std::io::Read;
use std::path::PathBuf;
use std::process::ExitCode;

use anstyle::Style;
use anyhow::Context;
use deployer::{Component, ComponentInfo, SettingInfo, Settings};
use serde_json::Value;

use super::new_component;
use super::output::{self, Format};

const NAME: Style = Style::new().bold();
const FACTS: Style = Style::new().dimmed();

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// A built-in's name, a folder or a .tgz, to show its settings
    #[arg(value_name = "NAME")]
    component: Option<String>,
    /// The output format
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Write a small working component to start from
    #[command(after_help = "Example:\n  deployer components new my-app")]
    New(new_component::Args),
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    if let Some(Command::New(args)) = args.command {
        return new_component::run(args);
    }
    match (args.component.map(|name| Component::from(name).describe()).transpose()?, args.output) {
        (Some(component), Format::Json) => output::print_json(&component)?,
        (Some(component), Format::Text) => output::print_styled(&details(&component)?)?,
        (None, format) => {
            let all = Component::built_ins().iter().map(Component::describe).collect::<Result<Vec<_>, _>>()?;
            match format {
                Format::Json => output::print_json(&all)?,
                Format::Text => output::print_styled(&overview(&all)?)?,
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn overview(components: &[ComponentInfo]) -> Result<String, std::fmt::Error> {
    let mut text = String::new();
    for component in components {
        let settings = component.settings.iter().map(|setting| setting.name.as_str());
        let settings: Vec<_> = settings.filter(|name| !name.contains('.')).collect();
        writeln!(text, "{}  Settings: {}\n", heading(component), settings.join(", "))?;
    }
    Ok(text + "`deployer components NAME` describes the settings of one.\n")
}

fn heading(component: &ComponentInfo) -> String {
    let description: String = component.description.lines().flat_map(|line| ["  ", line, "\n"]).collect();
    format!("{NAME}{}{NAME:#} {}\n{description}", component.name, component.version)
}

fn details(component: &ComponentInfo) -> Result<String, std::fmt::Error> {
    let mut text = heading(component);
    text += if component.settings.is_empty() { "\nIt has no settings.\n" } else { "\n" };
    for setting in &component.settings {
        writeln!(text, "{NAME}{}{NAME:#}  {FACTS}{}{FACTS:#}", setting.name, facts(setting))?;
        for line in setting.description.lines() {
            writeln!(text, "    {line}")?;
        }
    }
    Ok(text)
}

fn facts(setting: &SettingInfo) -> String {
    let choices: Vec<_> = setting.choices.iter().map(Value::to_string).collect();
    let mut sort = if choices.is_empty() { setting.type_name.clone() } else { choices.join(" | ") };
    sort.extend(setting.pattern.iter().map(|pattern| format!(" matching {pattern}")));
    sort.extend(setting.secret.then_some(", secret"));
    match &setting.default {
        Some(default) => format!("{sort}, default {default}"),
        None if setting.required => format!("{sort}, required"),
        None => format!("{sort}, optional"),
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Settings")]
pub struct SettingsArgs {
    /// A YAML or JSON file of settings, or - for standard input; later files win
    #[arg(short = 'f', long = "settings", visible_alias = "values", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Give settings, each read as the type that the component declares
    #[arg(long, value_name = "KEY=VALUE,…")]
    set: Vec<String>,
    /// Give settings, each as a string
    #[arg(long, value_name = "KEY=VALUE,…")]
    set_string: Vec<String>,
}

impl SettingsArgs {
    pub fn settings(&self) -> anyhow::Result<Settings> {
        let mut settings = Settings::new();
        for file in &self.files {
            settings = if file.as_os_str() == "-" {
                let mut bytes = Vec::new();
                std::io::stdin().read_to_end(&mut bytes).context("cannot read the settings from standard input")?;
                settings.yaml(bytes)
            } else {
                settings.file(file)
            };
        }
        Ok(self.set_string.iter().fold(self.set.iter().fold(settings, Settings::set), Settings::set_string))
    }
}
