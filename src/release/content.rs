//! What a revision consists of, whichever source it came from.

use serde_json::json;

use super::hooks::Hook;
use super::record::{Provenance, Record};
use super::repeated::LargeDocuments;
use super::restarts::count_config_changes;
use super::{Release, digest};
use crate::error::Result;
use crate::manifest::{Object, Package, Rendered, objects_of};

/// A revision that is not stored yet, with its objects parsed.
#[derive(Clone)]
pub(super) struct Draft {
    pub record: Record,
    pub provenance: Provenance,
    pub objects: Vec<Object>,
    /// From `crds/`.
    pub crds: Vec<Object>,
    pub large_documents: LargeDocuments,
}

impl Draft {
    /// Makes a draft from plain YAML. The rendered objects count as its inputs.
    pub fn of_content(mut rendered: Rendered, release: &Release, earlier: &[Record]) -> Result<Self> {
        count_config_changes(&mut rendered, earlier, &release.namespace)?;
        let Package { metadata, values } = rendered.package.clone();
        let record = Record::new(&release.name, &release.namespace, &json!({"metadata": metadata}), &values);
        let draft = Self::of_rendered(record, rendered)?;
        let provenance = Provenance {
            inputs: digest(&[metadata.to_string().as_bytes(), draft.record.manifest.as_bytes()]),
            values: digest(&[values.to_string().as_bytes()]),
            secrets: release.run.journal.masker.secrets_in(&[&draft.record.manifest]),
            secret_inputs: release.run.journal.masker.secret_inputs_in(&[&draft.record.manifest], &values),
            ..Provenance::default()
        };
        Ok(Self { provenance, ..draft })
    }

    pub fn of_record(record: Record) -> Result<Self> {
        let provenance = record.provenance.clone().unwrap_or_default();
        Ok(Self {
            objects: record.objects()?,
            record,
            provenance,
            crds: Vec::new(),
            large_documents: LargeDocuments::default(),
        })
    }

    /// Fills `record` from a source's output, to which the patch layers have been applied.
    pub fn of_rendered(mut record: Record, rendered: Rendered) -> Result<Self> {
        record.hooks = rendered.hooks.iter().map(Hook::of_document).collect::<Result<_>>()?;
        record.info.extend(rendered.notes.map(|notes| ("notes".into(), notes.into())));
        let (large_documents, objects) = LargeDocuments::of(rendered.manifests)?;
        record.manifest = large_documents.manifest();
        let crds = objects_of(rendered.crds)?.into_iter().flatten().collect();
        Ok(Self { record, provenance: Provenance::default(), objects, crds, large_documents })
    }

    /// Whether this draft has the same objects as `record`, and would also be recorded in the same way.
    pub fn restates(&self, record: &Record) -> bool {
        self.repeats(record)
            && self.record.info("notes") == record.info("notes")
            && self.record.chart_metadata() == record.chart_metadata()
    }

    /// Whether deploying this would do just what `record` did.
    pub fn repeats(&self, record: &Record) -> bool {
        let hook_texts = |record: &Record| record.hooks.iter().map(|hook| hook.manifest.clone()).collect::<Vec<_>>();
        self.record.manifest == record.manifest && hook_texts(&self.record) == hook_texts(record)
    }
}
