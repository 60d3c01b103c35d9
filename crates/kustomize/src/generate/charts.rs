//! `helmCharts`: the objects that `helm template` would print.

use std::borrow::Cow;
use std::path::Path;

use deployer_core::error::{Error, ErrorKind, Result};
use deployer_core::yaml::{self, node::Content, node::Node};
use deployer_patch::strategic::Tree;
use serde_json::Value;

use crate::folder::{File, Folder, joined};
use crate::keys::{Keys, Placed};
use crate::resource::{Resource, or_default};
use crate::transform::strategic_merge;
use crate::tree::Yaml;
use crate::{Chart, ChartLocation, Release};

/// The keys of `helmChartInflationGenerator` that kustomize still reads, and what `helmCharts` calls them.
const OLD_KEYS: [(&str, &str); 7] = [
    ("chartName", "name"),
    ("chartVersion", "version"),
    ("chartRepoUrl", "repo"),
    ("values", "valuesFile"),
    ("valuesLocal", "valuesInline"),
    ("valuesMerge", "valuesMerge"),
    ("releaseName", "releaseName"),
];

/// The charts of a kustomization in today's spelling, each with the map that has its `chartHome`.
pub(super) fn entries(keys: &Node) -> Result<Vec<(Cow<'_, Node>, Option<Node>)>> {
    let old = keys.items("helmChartInflationGenerator")?;
    let globals = keys.key("helmGlobals").or(old.iter().rfind(|item| item.key("chartHome").is_some()));
    let respelt = old.iter().map(|item| {
        let entries = OLD_KEYS.iter().filter_map(|(old, new)| Some(((*new).to_owned(), item.key(old)?.clone())));
        Cow::Owned(Node { at: item.at.clone(), content: Content::Map(entries.collect()) })
    });
    Ok(keys
        .items("helmCharts")?
        .iter()
        .map(Cow::Borrowed)
        .chain(respelt)
        .map(|item| (item, globals.cloned()))
        .collect())
}

pub(super) fn generate(
    keys: &Node,
    globals: Option<&Node>,
    namespace: &str,
    folder: &Folder<'_>,
) -> Result<Vec<Resource>> {
    let home = globals.map_or(Ok(None), |globals| globals.given("chartHome"))?.map_or("charts", |(_, home)| home);
    let chart = OpenChart::open(keys, home, folder)?;
    let name = match (keys.given("releaseName")?, keys.given("nameTemplate")?) {
        (_, Some((node, template))) if template.contains("{{") => {
            return Err(node.error("a `nameTemplate` with `{{ }}` is not supported").with_hint("give a `releaseName`"));
        }
        (Some(_), Some((node, _))) => return Err(node.error("give a `releaseName` or a `nameTemplate`, not both")),
        (name, template) => name.or(template).map_or("release-name", |(_, name)| name),
    };
    let release = Release {
        name,
        namespace: keys.given("namespace")?.map_or(or_default(namespace), |(_, namespace)| namespace),
        values: chart.values(keys)?,
        kube_version: keys.given("kubeVersion")?.map(|(_, version)| version),
        api_versions: keys.strings("apiVersions")?.into_iter().map(|(_, api)| api.to_owned()).collect(),
        include_crds: keys.flag("includeCRDs")?,
        skip_hooks: keys.flag("skipHooks")?,
        skip_tests: keys.flag("skipTests")?,
    };
    let label = format!("the chart {} (rendered)", keys.string("name")?);
    let mut resources = Resource::parse(&chart.chart.render(release)?, &label, &folder.build.schema)?;
    for resource in &mut resources {
        (resource.at, resource.history.is_from_chart) = (keys.at.clone(), true);
    }
    Ok(resources)
}

struct OpenChart<'a> {
    chart: Box<dyn Chart + 'a>,
    folder: &'a Folder<'a>,
    /// Where the chart is, or where kustomize would download it to.
    path: String,
    is_downloaded: bool,
}

impl<'a> OpenChart<'a> {
    fn open(keys: &Node, home: &str, folder: &'a Folder<'a>) -> Result<Self> {
        let (name, version, url) = (keys.string("name")?, keys.string("version")?, keys.string("repo")?);
        if name.is_empty() {
            return Err(keys.error("the chart needs a `name`"));
        }
        let is_pinned = !version.is_empty() && !url.is_empty();
        let path = if is_pinned { format!("{home}/{name}-{version}/{name}") } else { format!("{home}/{name}") };
        let found = folder.find(&path)?.filter(|entry| entry.is_folder);
        let location = match &found {
            Some(entry) => ChartLocation::Folder(&entry.path),
            None if url.is_empty() => {
                let message = format!("there is no chart at {}, and no `repo` to get it from", folder.label(&path));
                return Err(Error::new(ErrorKind::NotFound, message));
            }
            None => {
                let any = keys.flag("devel")?.then_some(">0.0.0-0");
                ChartLocation::Repository { url, name, version: is_pinned.then_some(version).or(any) }
            }
        };
        Ok(Self { chart: folder.build.host.load_chart(location)?, folder, path, is_downloaded: found.is_none() })
    }

    /// A file of values. It can be one that only kustomize's download of the chart would have put there.
    fn read(&self, node: &Node, name: &str) -> Result<File> {
        let [path, chart] = [name, &self.path].map(|name| joined(Path::new(""), name));
        let inner = path.strip_prefix(chart).ok().filter(|_| self.is_downloaded).and_then(Path::to_str);
        match inner.map(|inner| self.chart.file(inner)).transpose()?.flatten() {
            Some(bytes) => Ok(File { label: self.folder.label(name), bytes }),
            None => self.folder.read(node, name),
        }
    }

    fn values(&self, keys: &Node) -> Result<Vec<Value>> {
        let own = format!("{}/values.yaml", self.path);
        let base = match keys.given("valuesFile")? {
            Some((node, name)) => Some(self.read(node, name)?),
            None => self.chart.file("values.yaml")?.map(|_| self.read(keys, &own)).transpose()?,
        };
        let inline = keys.key("valuesInline").map(|node| node.expect_map("`valuesInline`").map(|_| node.to_json()));
        let inline = inline.transpose()?.filter(|inline| inline.as_object().is_some_and(|map| !map.is_empty()));
        let mut layers = match (inline, base, keys.string("valuesMerge")?) {
            (_, _, other) if !matches!(other, "" | "override" | "merge" | "replace") => {
                return Err(keys.error("`valuesMerge` must be override, merge or replace"));
            }
            (None, Some(file), _) => documents(&file)?,
            (inline, None, _) | (inline, _, "replace") => Vec::from_iter(inline),
            (Some(inline), Some(file), mode) => {
                let from_file = yaml::first_document(&file.text()?, &file.label)?.unwrap_or_else(Yaml::empty_map);
                let (mut under, over) =
                    if mode == "merge" { (inline.into(), from_file) } else { (from_file, inline.into()) };
                if under.entries().is_none() || over.entries().is_none() {
                    return Err(keys.error(format!("{} must hold a map of values", file.label)));
                }
                strategic_merge(&mut under, &over, &self.folder.build.schema).at(keys)?;
                vec![under.into_json()]
            }
        };
        for (node, name) in keys.strings("additionalValuesFiles")? {
            layers.extend(documents(&self.read(node, name)?)?);
        }
        Ok(layers)
    }
}

fn documents(file: &File) -> Result<Vec<Value>> {
    Ok(yaml::documents(&file.text()?, &file.label)?.into_iter().map(|document| document.value).collect())
}
