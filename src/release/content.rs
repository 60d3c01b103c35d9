//! What a revision consists of, whichever source it came from.

use serde_json::{Value, json};

use super::hooks::Hook;
use super::record::{Provenance, Record};
use super::{Release, digest};
use crate::chart::{Document, Rendered};
use crate::error::Result;
use crate::manifest::{self, Object};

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
            secrets: release.run.journal.masker.secrets_in(&[&record.manifest]),
            ..Provenance::default()
        };
        Self { record, provenance, objects, crds: Vec::new() }
    }

    pub fn of_record(record: Record) -> Result<Self> {
        let provenance = record.provenance.clone().unwrap_or_default();
        Ok(Self { objects: record.objects()?, record, provenance, crds: Vec::new() })
    }

    /// Fills `record` from a chart's output, to which the patch layers have been applied.
    pub fn of_rendered(mut record: Record, rendered: Rendered) -> Result<Self> {
        record.hooks = rendered.hooks.iter().map(Hook::of_document).collect::<Result<_>>()?;
        record.manifest = rendered.manifest_text();
        record.info.extend(rendered.notes.map(|notes| ("notes".into(), notes.into())));
        let (objects, crds) = (objects_of(&rendered.manifests)?, objects_of(&rendered.crds)?);
        Ok(Self { record, provenance: Provenance::default(), objects, crds })
    }

    /// Whether deploying this would do just what `record` did.
    pub fn repeats(&self, record: &Record) -> bool {
        let hook_texts = |record: &Record| record.hooks.iter().map(|hook| hook.manifest.clone()).collect::<Vec<_>>();
        self.record.manifest == record.manifest && hook_texts(&self.record) == hook_texts(record)
    }
}

pub(super) fn objects_of(documents: &[Document]) -> Result<Vec<Object>> {
    let mut objects = Vec::new();
    for document in documents {
        objects.extend(document.objects()?);
    }
    Ok(objects)
}
