//! A parsed file.
//!
//! Most of a chart's actions run once or never, so parsing must be cheap: a tree is a few flat vectors of small
//! items that point into the source.

use std::ops::Range;
use std::sync::Arc;

use crate::Function;

/// A range of bytes in the source, or of items in one of the tree's vectors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// The parser refuses a source too long for 32 bits.
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    pub fn is_empty(self) -> bool {
        self.start == self.end
    }
}

pub struct Tree {
    pub source: Arc<str>,
    /// In source order: the nodes inside a block follow the block's own.
    pub nodes: Vec<Node>,
    pub terms: Vec<Term>,
    /// How many literals it has.
    pub constants: u32,
    pub functions: Vec<Function>,
    pub main: Body,
    pub definitions: Vec<(Arc<str>, Body)>,
}

impl Tree {
    #[inline]
    pub fn text(&self, span: Span) -> &str {
        &self.source[span.range()]
    }

    pub fn parts(&self) -> usize {
        self.nodes.len() + self.terms.len()
    }
}

/// One template: a file's own text, or a `define`.
#[derive(Clone, Copy, Default)]
pub struct Body {
    pub nodes: Span,
    /// How many variables it needs at one time, `$` included.
    pub slots: u32,
    /// Only white space and comments: it replaces no earlier definition.
    pub is_blank: bool,
}

/// A pipeline is a span of terms: each command's first word, followed by its arguments.
#[derive(Clone, Copy)]
pub enum Node {
    Text(Span),
    Print(Span),
    /// A pipeline that sets a variable, and so prints nothing.
    Assign(Span),
    If(Branch),
    With(Branch),
    Range(Branch),
    /// `name` is the index of a term. The pipeline may be empty.
    Template {
        name: u32,
        pipeline: Span,
    },
    /// The next `length` nodes are a template of their own.
    Definition {
        length: u32,
    },
    Break,
    Continue,
}

#[derive(Clone, Copy)]
pub struct Branch {
    pub pipeline: Span,
    pub body_length: u32,
    pub else_length: u32,
}

#[derive(Clone, Copy)]
pub struct Term {
    pub kind: TermKind,
    /// For fields, only the path, such as `.a.b`.
    pub span: Span,
    /// How many of the following terms are its arguments.
    pub arguments: u32,
}

#[derive(Clone, Copy)]
pub enum TermKind {
    Dot,
    Nil,
    Constant(u32),
    Variable(u32),
    /// Go's parser accepts some variables that are never set, as in `$x := $x`. Reaching one is an error.
    UnsetVariable,
    FieldsOfDot,
    FieldsOfVariable(u32),
    /// Fields of the term with this index.
    FieldsOfTerm(u32),
    Function(u32),
    And,
    Or,
    Pipeline(Span),
    /// Ends a pipeline: puts its value in this slot.
    Store(u32),
}
