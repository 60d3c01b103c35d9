//! What a revision consists of, whichever source it came from.

use serde_json::{Value, json};

use super::hooks::Hook;
use super::record::{Provenance, Record};
use super::{Release, digest};
use crate::chart::{Document, Rendered};
use crate::error::{Location, Result};
use crate::manifest::{self, Object};
use crate::patch::{Patch, apply_layers};

/// Objects that need no cluster to be rendered: a component's, or plain YAML.
#[derive(Clone)]
pub(crate) struct Content {
    /// What stands in the record for the chart.
    pub name: String,
    pub version: String,
    pub description: String,
    pub settings: Value,
    pub objects: Vec<Object>,
}

/// A revision that is not stored yet, with its objects parsed.
pub(super) struct Draft {
    pub record: Record,
    pub provenance: Provenance,
    pub objects: Vec<Object>,
    /// From `crds/`.
    pub crds: Vec<Object>,
}

impl Draft {
    pub fn of_content(content: Content, release: &Release) -> Self {
        let Content { name, version, description, settings, objects } = content;
        let metadata = json!({"apiVersion": "v2", "name": name, "version": version, "description": description});
        let mut record = Record::new(&release.name, &release.namespace, &json!({"metadata": metadata}), &settings);
        record.manifest = manifest::to_yaml(&objects);
        let provenance = Provenance {
            inputs: digest(&[metadata.to_string().as_bytes(), record.manifest.as_bytes()]),
            values: digest(&[settings.to_string().as_bytes()]),
            ..Provenance::default()
        };
        Self { record, provenance, objects, crds: Vec::new() }
    }

    pub fn of_record(record: Record) -> Result<Self> {
        let provenance = record.provenance.clone().unwrap_or_default();
        Ok(Self { objects: record.objects()?, record, provenance, crds: Vec::new() })
    }

    /// Fills `record` from a chart's output. Where there are layers, the record holds the patched text.
    pub fn of_rendered(mut record: Record, rendered: Rendered, layers: &[Patch]) -> Result<Self> {
        let mut rendered = rendered;
        let documents = rendered.crds.iter().chain(&rendered.manifests).chain(&rendered.hooks);
        let parsed = documents.map(objects_of).collect::<Result<Vec<_>>>()?;
        let counts: Vec<usize> = parsed.iter().map(Vec::len).collect();
        let mut objects: Vec<Object> = parsed.into_iter().flatten().collect();
        apply_layers(layers, &mut objects, &record.namespace)?;

        record.hooks = rendered.hooks.iter().map(Hook::of_document).collect::<Result<_>>()?;
        let crd_count = counts.iter().take(rendered.crds.len()).sum();
        let manifest_count = counts.iter().skip(rendered.crds.len()).take(rendered.manifests.len()).sum();
        let mut rest = objects.split_off(crd_count);
        if !layers.is_empty() {
            let manifest_texts = rendered.manifests.iter_mut().map(|document| &mut document.text);
            let texts = manifest_texts.chain(record.hooks.iter_mut().map(|hook| &mut hook.manifest));
            let mut unwritten = rest.as_slice();
            for (text, count) in texts.zip(counts.iter().skip(rendered.crds.len())) {
                let (own, later) = unwritten.split_at(*count);
                *text = manifest::to_yaml(own).trim_start_matches("---\n").to_owned();
                unwritten = later;
            }
        }
        rest.truncate(manifest_count);
        record.manifest = rendered.manifest_text();
        record.info.extend(rendered.notes.map(|notes| ("notes".into(), notes.into())));
        Ok(Self { record, provenance: Provenance::default(), objects: rest, crds: objects })
    }

    /// Whether deploying this would do just what `record` did.
    pub fn repeats(&self, record: &Record) -> bool {
        let hook_texts = |record: &Record| record.hooks.iter().map(|hook| hook.manifest.clone()).collect::<Vec<_>>();
        self.record.manifest == record.manifest && hook_texts(&self.record) == hook_texts(record)
    }
}

pub(super) fn objects_of(document: &Document) -> Result<Vec<Object>> {
    parse_rendered(&document.text, &document.source)
}

/// A line of rendered text is not a line of the template, so only the file is named.
pub(super) fn parse_rendered(text: &str, template: &str) -> Result<Vec<Object>> {
    let objects = manifest::parse(text, &format!("{template} (rendered)"))?;
    let origin = Location::new(template);
    Ok(objects.into_iter().map(|object| Object { origin: origin.clone(), ..object }).collect())
}
