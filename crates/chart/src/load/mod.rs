//! Makes a [`Chart`] of a folder or an archive.

mod archive;
mod budget;
mod folder;
mod ignore;

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use budget::{Budget, MAX_CHART_BYTES, past_limit, too_large};

use super::metadata::{Lock, Metadata};
use super::{Chart, File};
use deployer_core::error::{Error, Location, Result};

const MAX_SUBCHART_DEPTH: usize = 32;

impl Chart {
    /// Loads a folder or a `.tgz`. Dependencies may be missing until it is rendered.
    pub fn from_path(path: &Path) -> Result<Self> {
        let origin = path.display().to_string();
        if path.is_dir() {
            let mut budget = Budget::default();
            let files = folder::read(path, &mut budget)?;
            return assemble(files, origin.trim_end_matches('/').to_owned(), &mut budget, 0);
        }
        let mut bytes = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| file.take(MAX_CHART_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|cause| Error::io("read the chart", path, &cause))?;
        Self::from_archive(&bytes, &origin)
    }

    /// Loads a `.tgz`, which errors call `name`.
    pub fn from_archive(bytes: &[u8], name: &str) -> Result<Self> {
        if bytes.len() as u64 > MAX_CHART_BYTES {
            return Err(too_large().at(Location::new(name)));
        }
        unpack(bytes, name.to_owned(), &mut Budget::default(), 0)
    }
}

fn unpack(bytes: &[u8], origin: String, budget: &mut Budget, depth: usize) -> Result<Chart> {
    let files = archive::read(bytes, budget).map_err(|error| error.at(Location::new(&*origin)))?;
    assemble(files, origin, budget, depth)
}

fn assemble(files: Vec<File>, origin: String, budget: &mut Budget, depth: usize) -> Result<Chart> {
    if depth > MAX_SUBCHART_DEPTH {
        let message = format!("subcharts are nested deeper than the limit of {MAX_SUBCHART_DEPTH}");
        return Err(past_limit(message).at(Location::new(origin)));
    }
    let (metadata, lock, own_files, subcharts, downloader) = Default::default();
    let mut chart = Chart { origin, metadata, lock, own_files, subcharts, downloader };
    let mut vendored = BTreeMap::<String, Vec<File>>::new();
    for file in files {
        match file.name.strip_prefix("charts/").filter(|name| !name.ends_with(".prov")) {
            Some(name) if name.starts_with(['_', '.']) => {}
            Some(name) => {
                let (entry, inner) = name.split_once('/').unwrap_or((name, ""));
                vendored
                    .entry(entry.to_owned())
                    .or_default()
                    .push(File { name: inner.to_owned(), content: file.content });
            }
            None => chart.own_files.push(file),
        }
    }
    chart.metadata = Metadata::read(&chart)?;
    chart.lock = Lock::read(&chart)?;
    for (entry, files) in vendored {
        let origin = chart.place_of(&format!("charts/{entry}"));
        chart.subcharts.push(match files.as_slice() {
            [file] if file.name.is_empty() && entry.ends_with(".tgz") => {
                unpack(&file.read()?, origin, budget, depth + 1)?
            }
            [file] if file.name.is_empty() => {
                return Err(Error::input("charts/ can hold only charts, as folders or .tgz files")
                    .at(Location::new(origin))
                    .with_hint("list the file in .helmignore, or begin its name with `_`"));
            }
            _ => assemble(files, origin, budget, depth + 1)?,
        });
    }
    Ok(chart)
}
