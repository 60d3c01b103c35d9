//! Parses text, blocks and definitions.

use std::sync::Arc;

use foldhash::HashMap;

use super::lexer::{Lexer, Token, TokenKind};
use super::{Body, Branch, Node, Parsed, Span, SyntaxError, Term, Tree, literal, refuse};
use crate::limits::{self, MAX_SYNTAX_DEPTH, MAX_VARIABLES};
use crate::{CallError, Function};

/// Parses one file. `earlier_parts` is the size of what was parsed before it, which counts toward the limit.
pub fn parse(source: &str, functions: fn(&str) -> Option<Function>, earlier_parts: usize) -> Parsed<Tree> {
    limits::check_text(source.len()).map_err(|cause| SyntaxError { cause, span: Span::default() })?;
    // Helpers have about one term in 20 bytes. Long files are mostly plain text.
    let expected = source.len().min(32 << 10) / 20;
    let mut parser = Parser {
        source,
        lexer: Lexer::new(source),
        token: Token { kind: TokenKind::End, span: Span::default(), follows_space: false },
        functions,
        tree: Tree {
            source: source.into(),
            nodes: Vec::with_capacity(expected / 2),
            terms: Vec::with_capacity(expected),
            constants: 0,
            functions: Vec::new(),
            main: Body::default(),
            definitions: Vec::new(),
        },
        pending: Vec::new(),
        scope: Scope::new(),
        defined: HashMap::default(),
        depth: 0,
        earlier_parts,
    };
    let (main, stop) = parser.body()?;
    match stop {
        Stop::Source => Ok(Tree { main, ..parser.tree }),
        Stop::End => refuse(parser.lexer.action, "unexpected {{end}}"),
        Stop::Else => refuse(parser.lexer.action, "unexpected {{else}}"),
    }
}

pub(super) struct Parser<'a> {
    pub(super) source: &'a str,
    pub(super) lexer: Lexer<'a>,
    /// The token to be parsed next.
    pub(super) token: Token,
    pub(super) functions: fn(&str) -> Option<Function>,
    pub(super) tree: Tree,
    /// The terms of unfinished pipelines. Each goes into the tree in one piece.
    pub(super) pending: Vec<Term>,
    pub(super) scope: Scope<'a>,
    /// Indexes into the tree's definitions.
    defined: HashMap<Arc<str>, usize>,
    depth: usize,
    earlier_parts: usize,
}

/// What is known inside one template.
pub(super) struct Scope<'a> {
    /// A variable's index is its slot.
    pub(super) variables: Vec<Variable<'a>>,
    slots: usize,
    open_ranges: usize,
    is_blank: bool,
}

pub(super) struct Variable<'a> {
    pub(super) name: &'a str,
    /// False where Go's parser knows the name, though no value can have been stored.
    pub(super) is_set: bool,
}

impl Scope<'_> {
    fn new() -> Self {
        Self { variables: vec![Variable { name: "$", is_set: true }], slots: 1, open_ranges: 0, is_blank: true }
    }
}

/// What ended a list of nodes.
#[derive(PartialEq)]
enum Stop {
    Source,
    End,
    /// The current token is the one after the keyword.
    Else,
}

impl<'a> Parser<'a> {
    /// Moves on, giving the token that was current.
    #[inline]
    pub(super) fn advance(&mut self) -> Parsed<Token> {
        let next = self.lexer.token()?;
        Ok(std::mem::replace(&mut self.token, next))
    }

    #[inline]
    pub(super) fn text(&self, span: Span) -> &'a str {
        &self.source[span.range()]
    }

    #[cold]
    pub(super) fn unexpected<T>(&self, context: &str) -> Parsed<T> {
        match self.token.kind {
            TokenKind::PlainString | TokenKind::EscapedString => {
                refuse(self.token.span, format_args!("unexpected string in {context}"))
            }
            _ => refuse(self.token.span, format_args!("unexpected {:?} in {context}", self.text(self.token.span))),
        }
    }

    #[cold]
    fn past_limit<T>(&self, message: String) -> Parsed<T> {
        Err(SyntaxError { cause: CallError::limit(message), span: self.token.span })
    }

    #[inline]
    pub(super) fn check_size(&self) -> Parsed<()> {
        limits::check_syntax_parts(self.earlier_parts + self.tree.parts() + self.pending.len())
            .map_err(|cause| SyntaxError { cause, span: self.token.span })
    }

    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth >= MAX_SYNTAX_DEPTH {
            return self.past_limit(format!("blocks and parentheses nest more than {MAX_SYNTAX_DEPTH} levels deep"));
        }
        self.depth += 1;
        let parsed = limits::with_stack(|| parse(self));
        self.depth -= 1;
        parsed
    }

    /// Makes a name known, as yet unset, and gives its slot.
    pub(super) fn add_variable(&mut self, name: &'a str) -> Parsed<usize> {
        let slot = self.scope.variables.len();
        if slot >= MAX_VARIABLES {
            return self.past_limit(format!("more than {MAX_VARIABLES} variables are in scope"));
        }
        self.scope.variables.push(Variable { name, is_set: false });
        self.scope.slots = self.scope.slots.max(slot + 1);
        Ok(slot)
    }

    fn expect_end(&self, context: &str) -> Parsed<()> {
        if self.token.kind == TokenKind::End { Ok(()) } else { self.unexpected(context) }
    }

    /// A template, in a scope of its own.
    fn body(&mut self) -> Parsed<(Body, Stop)> {
        let outer = std::mem::replace(&mut self.scope, Scope::new());
        let start = self.tree.nodes.len();
        let stop = self.list()?;
        let Scope { slots, is_blank, .. } = std::mem::replace(&mut self.scope, outer);
        Ok((Body { nodes: Span::new(start, self.tree.nodes.len()), slots: slots as u32, is_blank }, stop))
    }

    fn list(&mut self) -> Parsed<Stop> {
        loop {
            self.check_size()?;
            let (text, has_action) = self.lexer.text();
            if !text.is_empty() {
                self.scope.is_blank = self.scope.is_blank && self.text(text).trim_start().is_empty();
                self.tree.nodes.push(Node::Text(text));
            }
            if !has_action {
                return Ok(Stop::Source);
            }
            if !self.lexer.skip_comment()?
                && let Some(stop) = self.action()?
            {
                return Ok(stop);
            }
        }
    }

    fn action(&mut self) -> Parsed<Option<Stop>> {
        self.advance()?;
        let keyword = if self.token.kind == TokenKind::Word { self.text(self.token.span) } else { "" };
        match keyword {
            "end" => {
                self.advance()?;
                return self.expect_end("end").map(|()| Some(Stop::End));
            }
            "else" => return self.advance().map(|_| Some(Stop::Else)),
            "define" if self.depth == 0 => return self.define().map(|()| None),
            "if" | "with" | "range" => self.nested(|parser| parser.branch(keyword))?,
            "template" | "block" => self.template(keyword)?,
            "break" => self.loop_control(keyword, Node::Break)?,
            "continue" => self.loop_control(keyword, Node::Continue)?,
            _ => {
                let (pipeline, stores) = self.pipeline("command", TokenKind::End)?;
                self.tree.nodes.push(if stores { Node::Assign(pipeline) } else { Node::Print(pipeline) });
            }
        }
        self.scope.is_blank = false;
        Ok(None)
    }

    fn loop_control(&mut self, keyword: &str, node: Node) -> Parsed<()> {
        let span = self.advance()?.span;
        self.expect_end(keyword)?;
        if self.scope.open_ranges == 0 {
            return refuse(span, format_args!("{{{{{keyword}}}}} outside {{{{range}}}}"));
        }
        self.tree.nodes.push(node);
        Ok(())
    }

    /// `if`, `with` or `range`, up to its `end`.
    fn branch(&mut self, keyword: &str) -> Parsed<()> {
        let opening = self.advance()?.span;
        let outer_variables = self.scope.variables.len();
        let (pipeline, _) = self.pipeline(keyword, TokenKind::End)?;
        let own_variables = self.scope.variables.len();
        let index = self.tree.nodes.len();
        self.tree.nodes.push(Node::Break);

        let is_range = keyword == "range";
        self.scope.open_ranges += usize::from(is_range);
        let mut stop = self.list()?;
        self.scope.open_ranges -= usize::from(is_range);

        let else_start = self.tree.nodes.len();
        if stop == Stop::Else {
            self.scope.variables[own_variables..].iter_mut().for_each(|variable| variable.is_set = false);
            if !is_range && self.text(self.token.span) == keyword {
                self.nested(|parser| parser.branch(keyword))?;
                stop = Stop::End;
            } else {
                self.expect_end("else")?;
                stop = self.list()?;
            }
        }
        self.expect_stop(&stop, opening)?;
        self.scope.variables.truncate(outer_variables);

        let (body_length, else_length) = ((else_start - index - 1) as u32, (self.tree.nodes.len() - else_start) as u32);
        let branch = Branch { pipeline, body_length, else_length };
        self.tree.nodes[index] = match keyword {
            "if" => Node::If(branch),
            "with" => Node::With(branch),
            _ => Node::Range(branch),
        };
        Ok(())
    }

    fn expect_stop(&self, stop: &Stop, opening: Span) -> Parsed<()> {
        match stop {
            Stop::End => Ok(()),
            Stop::Else => refuse(self.lexer.action, "expected {{end}}; found {{else}}"),
            Stop::Source => {
                refuse(opening, format_args!("unexpected EOF: this {} has no {{{{end}}}}", self.text(opening)))
            }
        }
    }

    /// The quoted name after `define`, `template` or `block`.
    fn template_name(&mut self, keyword: &str) -> Parsed<(Term, Arc<str>)> {
        if !matches!(self.token.kind, TokenKind::PlainString | TokenKind::EscapedString) {
            return self.unexpected(&format!("{keyword} clause"));
        }
        let term = self.term()?;
        Ok((term, literal::string(self.text(term.span)).unwrap_or_default().into()))
    }

    fn define(&mut self) -> Parsed<()> {
        let opening = self.advance()?.span;
        let (_, name) = self.template_name("define")?;
        self.expect_end("define clause")?;
        self.definition(name, opening)
    }

    fn template(&mut self, keyword: &str) -> Parsed<()> {
        let opening = self.advance()?.span;
        let (term, name) = self.template_name(keyword)?;
        let pipeline = match self.token.kind {
            TokenKind::End if keyword == "template" => Span::default(),
            _ => self.pipeline(keyword, TokenKind::End)?.0,
        };
        self.tree.nodes.push(Node::Template { name: self.tree.terms.len() as u32, pipeline });
        self.tree.terms.push(term);
        if keyword == "block" { self.definition(name, opening) } else { Ok(()) }
    }

    fn definition(&mut self, name: Arc<str>, opening: Span) -> Parsed<()> {
        let index = self.tree.nodes.len();
        self.tree.nodes.push(Node::Break);
        let (body, stop) = self.nested(Self::body)?;
        self.expect_stop(&stop, opening)?;
        self.tree.nodes[index] = Node::Definition { length: body.nodes.end - body.nodes.start };

        let definitions = &mut self.tree.definitions;
        let index = *self.defined.entry(name.clone()).or_insert(definitions.len());
        match definitions.get_mut(index) {
            None => definitions.push((name, body)),
            Some((_, earlier)) if earlier.is_blank => *earlier = body,
            Some(_) if body.is_blank => {}
            Some(_) => return refuse(opening, format_args!("multiple definition of template {name:?}")),
        }
        Ok(())
    }
}
