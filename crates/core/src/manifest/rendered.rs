//! What a source comes to, whether it is plain YAML, a chart or a component.

use std::sync::OnceLock;

use serde_json::Value;

use super::{Object, parse, to_yaml};
use crate::error::{Location, Result};
use crate::threads;
use crate::yaml::{self, ObjectValue};

/// All that a source makes. A chart's documents are in Helm's order.
#[derive(Clone, Default)]
pub struct Rendered {
    pub manifests: Vec<Document>,
    pub hooks: Vec<Document>,
    /// The files in a chart's `crds/`, each of which may hold many objects.
    pub crds: Vec<Document>,
    pub notes: Option<String>,
    pub warnings: Vec<String>,
    /// What a release's record has in place of a chart, if the source is no chart.
    pub package: Package,
}

/// The `Chart.yaml` and the values that stand for plain YAML or a component.
#[derive(Clone, Default)]
pub struct Package {
    pub metadata: Value,
    pub values: Value,
}

/// One YAML document that a template printed, one file of `crds/`, one object of a component, or all of plain YAML.
///
/// It starts as text or as objects, and the other form is made only if somebody asks for it.
#[derive(Clone, Default)]
pub struct Document {
    /// The template, such as `parent/charts/child/templates/service.yaml`. Only hooks and a chart's documents have one.
    pub source: String,
    /// The kind of a template's document.
    pub kind: String,
    is_test: bool,
    text: OnceLock<String>,
    objects: Option<Vec<Object>>,
}

impl Rendered {
    pub fn of_objects(objects: Vec<Object>, package: Package) -> Self {
        let document = (!objects.is_empty()).then(|| Document { objects: Some(objects), ..Document::default() });
        Self { manifests: Vec::from_iter(document), package, ..Self::default() }
    }

    /// The manifests and the hooks.
    pub fn documents(&self) -> impl Iterator<Item = &Document> {
        self.manifests.iter().chain(&self.hooks)
    }

    /// The objects of the CRDs, the manifests and the hooks, in that order.
    pub fn into_objects(self) -> Result<Vec<Object>> {
        let objects = objects_of([self.crds, self.manifests, self.hooks].into_iter().flatten())?;
        Ok(objects.into_iter().flatten().collect())
    }

    /// Gives `change` all the objects at once, CRDs and hooks included. A document that it leaves alone keeps its text.
    pub fn patch(&mut self, change: impl FnOnce(&mut [Object]) -> Result<()>) -> Result<()> {
        // To tell what has changed, text serves as well as a copy of the tree, and is a tenth of its size.
        let as_json = |object: &Object| serde_json::to_vec(&object.body).unwrap_or_default();
        let (mut objects, mut documents) = (Vec::new(), Vec::new());
        for document in [&mut self.crds, &mut self.manifests, &mut self.hooks].into_iter().flatten() {
            let own = document.take_objects()?;
            let as_written = Vec::from_iter(own.iter().filter(|_| document.text.get().is_some()).map(as_json));
            documents.push((document, own.len(), as_written));
            objects.extend(own);
        }
        change(&mut objects)?;

        let mut rest = objects.into_iter();
        for (document, count, as_written) in documents {
            let patched = document.objects.insert(rest.by_ref().take(count).collect());
            if as_written.iter().zip(patched).any(|(before, after)| *before != as_json(after)) {
                document.text.take();
            }
        }
        Ok(())
    }
}

impl Document {
    pub fn new(source: String, text: String) -> Self {
        Self { source, text: text.into(), ..Self::default() }
    }

    pub fn of_object(object: Object) -> Self {
        Self { kind: object.kind().to_owned(), objects: Some(vec![object]), ..Self::default() }
    }

    /// Whether it is a hook of `helm test`.
    pub fn is_test(&self) -> bool {
        self.is_test
    }

    pub fn with_test(self, is_test: bool) -> Self {
        Self { is_test, ..self }
    }

    pub fn may_hold_secrets(&self) -> bool {
        self.kind == "Secret" || self.kind.ends_with("List")
    }

    pub fn text(&self) -> &str {
        self.text.get_or_init(|| {
            let text = to_yaml(self.objects.as_deref().unwrap_or_default());
            text.trim_start_matches("---\n").strip_suffix('\n').unwrap_or_default().to_owned()
        })
    }

    /// Writes it as Helm does, under the name of its template.
    pub fn append_to(&self, text: &mut String) {
        text.push_str("---\n");
        if !self.source.is_empty() {
            text.extend(["# Source: ", &self.source, "\n"]);
        }
        text.extend([self.text(), "\n"]);
    }

    /// As they read within a release's manifest, where a newline follows. A final `|+` scalar takes that in.
    pub fn objects(&self) -> Result<Vec<Object>> {
        match &self.objects {
            Some(objects) => Ok(objects.clone()),
            None => Ok(placed_in(parse(&format!("{}\n", self.text()), &self.label())?, &self.source)),
        }
    }

    /// Its content, which need not be a whole object yet. Two objects with no `---` between them are an error.
    pub fn value(&self) -> Result<Value> {
        if let (None, Some([first, ..])) = (self.text.get(), self.objects.as_deref()) {
            return Ok(first.body.clone());
        }
        let ObjectValue(value) = yaml::first_document(self.text(), &self.label())?.unwrap_or_default();
        Ok(value)
    }

    fn take_objects(&mut self) -> Result<Vec<Object>> {
        self.objects.take().map_or_else(|| self.objects(), Ok)
    }

    fn label(&self) -> String {
        format!("{} (rendered)", self.source)
    }
}

/// The objects of each document.
pub fn objects_of(documents: impl IntoIterator<Item = Document>) -> Result<Vec<Vec<Object>>> {
    let documents = Vec::from_iter(documents);
    let bytes = documents.iter().filter(|it| it.objects.is_none()).map(|it| it.text().len()).sum();
    let parsed = threads::try_map(bytes, &documents, |it| it.objects.is_none().then(|| it.objects()).transpose())?;
    Ok(documents
        .into_iter()
        .zip(parsed)
        .map(|(document, parsed)| document.objects.or(parsed).unwrap_or_default())
        .collect())
}

/// A line of rendered text is not a line of the template, so each object's origin is only the file.
pub fn placed_in(objects: Vec<Object>, template: &str) -> Vec<Object> {
    let origin = Location::new(template);
    objects.into_iter().map(|object| Object { origin: origin.clone(), ..object }).collect()
}
