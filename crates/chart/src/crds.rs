//! The files in `crds/`, which are not templates.

use std::borrow::Cow;

use super::tree::Node;
use super::{Chart, Document, File, UserValues};
use deployer_core::error::Result;

/// What a render would give as its `crds`, without running any template.
pub fn crds(chart: &Chart, user: &UserValues) -> Result<Vec<Document>> {
    fn has_any(chart: &Chart) -> bool {
        files_of(chart).next().is_some() || chart.subcharts.iter().any(has_any)
    }
    if chart.subcharts.iter().any(has_any) {
        return of_enabled(&Node::resolve(chart, user, &mut Vec::new())?);
    }
    files_of(chart).map(|file| document(chart.name(), file)).collect()
}

pub(super) fn of_enabled(root: &Node<'_>) -> Result<Vec<Document>> {
    fn add(node: &Node<'_>, path: &str, found: &mut Vec<Document>) -> Result<()> {
        for file in files_of(node.chart) {
            found.push(document(path, file)?);
        }
        node.subcharts.iter().try_for_each(|subchart| add(subchart, &format!("{path}/charts/{}", subchart.name), found))
    }
    let mut found = Vec::new();
    add(root, root.name, &mut found).map(|()| found)
}

fn files_of(chart: &Chart) -> impl Iterator<Item = &File> {
    chart.own_files.iter().filter(|file| {
        let extension = file.name.rsplit_once('.').map_or("", |(_, extension)| extension);
        file.name.starts_with("crds/")
            && ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
    })
}

fn document(chart_path: &str, file: &File) -> Result<Document> {
    let source = format!("{chart_path}/{}", file.name);
    let text = String::from_utf8(file.read()?.into())
        .or_else(|other| deployer_core::yaml::decode(other.as_bytes(), &source).map(Cow::into_owned))?;
    Ok(Document::new(source, text))
}
