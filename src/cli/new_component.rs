//! `deployer components new`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;

use super::output;

const FILES: [(&str, &str); 4] = [
    ("component.yaml", include_str!("starter/component.yaml")),
    ("files/index.html", include_str!("starter/files/index.html")),
    ("templates/NOTES.txt", include_str!("starter/templates/NOTES.txt")),
    ("templates/app.yaml", include_str!("starter/templates/app.yaml")),
];
const LONGEST_NAME: usize = 53;

#[derive(clap::Args)]
pub struct Args {
    /// A folder that is empty or does not exist yet; the component is named after it
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub fn run(Args { folder }: Args) -> anyhow::Result<ExitCode> {
    let cannot_write = |path: &Path| format!("cannot write to {}", path.display());
    fs::create_dir_all(&folder).with_context(|| cannot_write(&folder))?;
    let is_empty = fs::read_dir(&folder).with_context(|| cannot_write(&folder))?.next().is_none();
    anyhow::ensure!(is_empty, "the folder {} is not empty", folder.display());

    let name = name_for(&folder.canonicalize().with_context(|| cannot_write(&folder))?);
    for (file, text) in FILES {
        let (path, text) = (folder.join(file), text.replace("\"NAME\"", &format!("\"{name}\"")));
        let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, text));
        written.with_context(|| cannot_write(&path))?;
        output::print(&format!("{}\n", path.display()))?;
    }
    // A bare name could be taken for that of a built-in.
    let folder = if folder.starts_with(".") { folder } else { Path::new(".").join(folder) };
    let path = folder.display().to_string();
    let is_plain = path.chars().all(|it| it.is_alphanumeric() || "./_-".contains(it));
    let path = if is_plain { path } else { format!("'{}'", path.replace('\'', r"'\''")) };
    output::note(&format!("To see its objects, run: deployer ensure-component {name} {path} --render"));
    Ok(ExitCode::SUCCESS)
}

/// The folder's name, made fit for a label and for a release.
fn name_for(folder: &Path) -> String {
    let name = folder.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let words: Vec<&str> = name.split(|it: char| !it.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let mut name = words.join("-");
    name.truncate(LONGEST_NAME);
    if name.is_empty() { "component".into() } else { name.trim_end_matches('-').into() }
}
