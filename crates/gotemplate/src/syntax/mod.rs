//! From source text to a tree.

mod lexer;
pub(super) mod literal;
mod parser;
mod pipeline;
mod tree;

pub(super) use parser::parse;
pub(super) use tree::{Body, Branch, Node, Span, Term, TermKind, Tree};

/// Why source text is not a template.
#[derive(Debug)]
pub(super) struct SyntaxError {
    pub(super) cause: super::CallError,
    pub(super) span: Span,
}

type Parsed<T> = Result<T, SyntaxError>;

#[cold]
fn refuse<T>(span: Span, message: impl std::fmt::Display) -> Parsed<T> {
    Err(SyntaxError { cause: super::CallError::new(message), span })
}
