//! A set of named templates.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;

use super::error::Place;
use super::syntax::{Body, Span, Tree, literal};
use super::{CallError, CallResult, FileParser, Function, ParsedFile, Str, Value, limits};
use deployer_core::error::Result;

/// Parsed templates that can call each other by name.
pub struct Templates {
    parser: Arc<FileParser>,
    by_name: HashMap<Arc<str>, Template>,
    /// Files with the same text share one tree, and so one unit.
    units: HashMap<*const Tree, Rc<Unit>>,
    /// The size of those trees together. Files that were parsed but never added do not count.
    parts: usize,
}

/// A parsed text, with the values of its literals. Those are not in the tree, because values stay on one thread.
pub(super) struct Unit {
    pub(super) tree: Arc<Tree>,
    /// Each is made when it is first used, and most never are.
    constants: Vec<OnceCell<Value>>,
}

impl Unit {
    fn new(tree: Arc<Tree>) -> Self {
        Self { constants: vec![OnceCell::new(); tree.constants as usize], tree }
    }

    /// The value of the literal at `span`.
    #[inline]
    pub(super) fn constant(&self, index: u32, span: Span) -> &Value {
        // The parser has refused all malformed literals.
        self.constants[index as usize].get_or_init(|| literal::value(self.tree.text(span)).unwrap_or(Value::Nil))
    }
}

/// Where the text of a template comes from.
#[derive(Clone)]
pub(super) enum Origin {
    /// The file with this name.
    File(Str),
    /// This text, which was given to `tpl`.
    Text(Str),
}

/// A file's own text, or one of its definitions.
#[derive(Clone)]
pub(super) struct Template {
    origin: Origin,
    pub(super) unit: Rc<Unit>,
    pub(super) body: Body,
    /// How many `include`s of it are running.
    pub(super) open_includes: Cell<usize>,
}

impl Template {
    pub(super) fn new(origin: &Origin, unit: &Rc<Unit>, body: Body) -> Self {
        Self { origin: origin.clone(), unit: unit.clone(), body, open_includes: Cell::new(0) }
    }

    /// What tells its source from all others.
    pub(super) fn source_name(&self) -> &Str {
        let (Origin::File(name) | Origin::Text(name)) = &self.origin;
        name
    }

    pub(super) fn place(&self, span: Span) -> Place {
        let file = if let Origin::File(name) = &self.origin { Some(name.clone()) } else { None };
        Place { file, source: self.unit.tree.source.clone(), span }
    }
}

impl Templates {
    /// `functions` finds every function but Go's built-in ones. It is asked while parsing.
    pub fn new(functions: fn(&str) -> Option<Function>) -> Self {
        Self::with_parser(Arc::new(FileParser::new(functions)))
    }

    /// Starts a set for files that `parser` has prepared, perhaps on other threads.
    pub fn with_parser(parser: Arc<FileParser>) -> Self {
        Self { parser, by_name: HashMap::default(), units: HashMap::default(), parts: 0 }
    }

    /// Parses a file and [adds](Self::add) it.
    pub fn parse(&mut self, name: &str, source: &str) -> Result<()> {
        self.add(name, &self.parser.parse(name, source)?)
    }

    /// Adds a file as the template `name`, and all that it defines. A later definition replaces an earlier one,
    /// unless it is empty.
    pub fn add(&mut self, name: &str, ParsedFile(tree): &ParsedFile) -> Result<()> {
        let unit = self.units.entry(Arc::as_ptr(tree)).or_insert_with(|| {
            self.parts += tree.parts();
            Unit::new(tree.clone()).into()
        });
        let (unit, origin) = (unit.clone(), Origin::File(name.into()));
        let whole_file = Template::new(&origin, &unit, tree.main);
        limits::check_syntax_parts(self.parts).map_err(|error| error.at(whole_file.place(Span::default())))?;
        for (defined, body) in &tree.definitions {
            let template = Template::new(&origin, &unit, *body);
            if **defined == *name && !body.is_blank && !tree.main.is_blank {
                let error = CallError::new(format_args!("multiple definition of template {name:?}"));
                return Err(error.at(template.place(Span::default())).into());
            }
            self.define(defined.clone(), template);
        }
        self.define(name.into(), whole_file);
        Ok(())
    }

    fn define(&mut self, name: Arc<str>, template: Template) {
        if !template.body.is_blank || !self.by_name.contains_key(&name) {
            self.by_name.insert(name, template);
        }
    }

    /// Parses text that is given to `tpl`.
    pub(super) fn parse_text(&self, text: &str) -> CallResult<Unit> {
        Ok(Unit::new(self.parser.parse_tree(None, text, self.parts)?.into()))
    }

    pub(super) fn get(&self, name: &str) -> Option<&Template> {
        self.by_name.get(name)
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.by_name.keys().map(|name| &**name)
    }
}
