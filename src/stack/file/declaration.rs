//! A step as a file has it, with what its expressions and paths depend on.

use std::ops::Deref;
use std::sync::Arc;

use serde_json::Value;

use crate::component::Component;
use crate::kustomization::Kustomization;
use crate::spec::{PathOrMap, StepSpec, Text};
use crate::stack::expression::Scope;
use crate::stack::input::join;
use crate::yaml::node::{Content, Node};

/// It dereferences to the step's map, which has the stack's `defaults` in it.
#[derive(Clone)]
pub(in crate::stack) struct Declaration {
    /// The items of one `forEach` share it.
    pub(super) node: Arc<Node>,
    /// The folder that its paths start from, as seen from the stack's file.
    pub(super) folder: String,
    /// What messages call the stack's file. A path that the step inherits from there does not start from `folder`.
    pub(super) stack_file: Option<Arc<str>>,
    pub(super) item: Option<Value>,
    /// Whether `${{` in it is plain text.
    pub(super) is_literal: bool,
}

impl Deref for Declaration {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.node
    }
}

impl Declaration {
    /// What the step's expressions see, if those of the stack see `outer`.
    pub(super) fn scope(&self, outer: &Scope) -> Scope {
        Scope { item: self.item.clone(), is_literal: self.is_literal, ..outer.clone() }
    }

    /// The folder that the path in `part` starts from.
    pub fn folder_of(&self, part: &Node) -> &str {
        if self.stack_file.as_deref() == Some(part.at.file()) { "" } else { &self.folder }
    }

    /// Makes every path in `spec` start from the stack's file. A key that takes a path has to be listed here.
    pub(super) fn rebase(&self, spec: &mut StepSpec) {
        if self.folder.is_empty() {
            return;
        }
        let mixed = spec.yaml.iter_mut().chain(&mut spec.patches).chain(&mut spec.values_context);
        let paths = mixed
            .filter_map(|item| if let PathOrMap::Path(path) = item { Some(path) } else { None })
            .chain(spec.kustomize.iter_mut().filter(|target| !Kustomization::is_address(&target.value)))
            .chain(&mut spec.values_files)
            .chain(&mut spec.values_template)
            .chain(&mut spec.settings_files)
            .chain(&mut spec.command_files)
            .chain(&mut spec.save_to)
            .chain(&mut spec.keyring)
            .chain(&mut spec.verify_key)
            .chain(&mut spec.ca_file)
            .chain(&mut spec.cert_file)
            .chain(&mut spec.key_file);
        for path in paths {
            path.value = join(self.folder_of(&path.node), &path.value);
        }
        if let Some(Content::Map(files)) = spec.set_file.as_mut().map(|files| &mut files.node.content) {
            for (_, path) in files {
                let rebased = join(self.folder_of(path), path.text().unwrap_or_default());
                *path = Node::from_json(rebased.into(), &path.at);
            }
        }
        if let Some(component) = spec.component.as_mut().filter(|it| !Component::is_built_in_name(&it.value)) {
            component.value = self.explicit_path(component);
        }
        match (&mut spec.chart, &spec.run) {
            (Some(_), _) if spec.repo.is_some() => {}
            (Some(chart), _) if chart.value.starts_with('.') => chart.value = self.explicit_path(chart),
            (Some(chart), _) if chart.value.contains("://") && !chart.value.starts_with("file://") => {}
            // `stable/web` is a path if that exists, and otherwise names a repository, so it has to stay as it is.
            (Some(chart), _) => spec.folder = self.folder_of(&chart.node).to_owned(),
            (None, Some(command)) => spec.folder = self.folder_of(&command.program.node).to_owned(),
            (None, None) => {}
        }
    }

    /// A path that cannot be taken for the name of a repository or of a built-in component.
    fn explicit_path(&self, path: &Text) -> String {
        match join(self.folder_of(&path.node), &path.value) {
            joined if joined.starts_with(['.', '/']) || joined.contains("://") => joined,
            joined => format!("./{joined}"),
        }
    }
}
