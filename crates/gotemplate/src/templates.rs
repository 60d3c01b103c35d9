//! A set of named templates.

use std::cell::Cell;
use std::rc::Rc;

use foldhash::HashMap;

use super::error::Place;
use super::syntax::{self, Body, Span, Tree};
use super::{CallError, CallResult, Function, Str};
use deployer_core::error::Result;

/// Parsed templates that can call each other by name.
pub struct Templates {
    functions: fn(&str) -> Option<Function>,
    by_name: HashMap<Str, Template>,
    /// Subcharts often carry the same helpers, which are then parsed once. Keyed by the source's length.
    helpers: HashMap<usize, Rc<Tree>>,
    parts: usize,
}

/// A file's own text, or one of its definitions.
#[derive(Clone)]
pub(super) struct Template {
    /// `None` for text given to `tpl`.
    pub(super) file: Option<Str>,
    pub(super) tree: Rc<Tree>,
    pub(super) body: Body,
    /// How many `include`s of it are running.
    pub(super) open_includes: Cell<usize>,
}

impl Template {
    pub(super) fn new(file: Option<&Str>, tree: &Rc<Tree>, body: Body) -> Self {
        Self { file: file.cloned(), tree: tree.clone(), body, open_includes: Cell::new(0) }
    }

    /// What tells its source from all others.
    pub(super) fn source_name(&self) -> &Str {
        self.file.as_ref().unwrap_or(&self.tree.source)
    }

    pub(super) fn place(&self, span: Span) -> Place {
        Place { file: self.file.clone(), source: self.tree.source.clone(), span }
    }
}

impl Templates {
    /// `functions` finds every function but Go's built-in ones. It is asked while parsing.
    pub fn new(functions: fn(&str) -> Option<Function>) -> Self {
        Self { functions, by_name: HashMap::default(), helpers: HashMap::default(), parts: 0 }
    }

    /// Adds a file as the template `name`, and all that it defines. A later definition replaces an earlier one,
    /// unless it is empty.
    pub fn parse(&mut self, name: &str, source: impl Into<Str>) -> Result<()> {
        let (file, source) = (Str::from(name), source.into());
        let tree = match self.helpers.get(&source.len()) {
            Some(tree) if tree.source == source => tree.clone(),
            _ => {
                let tree = Rc::new(self.parse_tree(Some(&file), &source)?);
                self.parts += tree.parts();
                if !tree.definitions.is_empty() {
                    self.helpers.insert(source.len(), tree.clone());
                }
                tree
            }
        };
        for (name, body) in &tree.definitions {
            let template = Template::new(Some(&file), &tree, *body);
            if *name == file && !body.is_blank && !tree.main.is_blank {
                let error = CallError::new(format_args!("multiple definition of template {name:?}"));
                return Err(error.at(template.place(Span::default())).into());
            }
            self.define(name, template);
        }
        self.define(&file, Template::new(Some(&file), &tree, tree.main));
        Ok(())
    }

    fn define(&mut self, name: &Str, template: Template) {
        if !template.body.is_blank || !self.by_name.contains_key(name) {
            self.by_name.insert(name.clone(), template);
        }
    }

    pub(super) fn parse_tree(&self, file: Option<&Str>, source: &Str) -> CallResult<Tree> {
        syntax::parse(source, self.functions, self.parts)
            .map_err(|error| error.cause.at(Place { file: file.cloned(), source: source.clone(), span: error.span }))
    }

    pub(super) fn get(&self, name: &str) -> Option<&Template> {
        self.by_name.get(name)
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.by_name.keys().map(Str::as_str)
    }
}
