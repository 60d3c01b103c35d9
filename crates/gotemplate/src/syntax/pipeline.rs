//! Parses pipelines, resolving variables and functions as it goes.

use smallvec::SmallVec;

use super::lexer::TokenKind;
use super::parser::Parser;
use super::{Parsed, Span, Term, TermKind, literal, refuse};
use crate::{builtins, limits};

/// The variables before `:=` or `=`.
#[derive(Default)]
struct Targets {
    names: SmallVec<[Span; 2]>,
    is_assignment: bool,
}

impl Parser<'_> {
    /// Parses up to the token `end`, which stays current. Also says whether the pipeline sets a variable.
    pub(super) fn pipeline(&mut self, context: &str, end: TokenKind) -> Parsed<(Span, bool)> {
        let targets = if self.token.kind == TokenKind::Variable { self.targets(context)? } else { Targets::default() };
        let mut slots = SmallVec::<[usize; 2]>::new();
        for span in &targets.names {
            let name = self.text(*span);
            let known = targets.is_assignment.then(|| self.slot_of(name)).flatten();
            slots.push(if let Some(slot) = known { slot } else { self.add_variable(name)? });
        }

        let start = self.pending.len();
        while self.token.kind != end {
            match self.token.kind {
                TokenKind::End => return refuse(self.token.span, "unclosed left paren"),
                TokenKind::Close => return refuse(self.token.span, "unexpected right paren"),
                _ => self.command(self.pending.len() > start)?,
            }
        }
        if self.pending.len() == start {
            return refuse(self.token.span, format_args!("missing value for {context}"));
        }

        for (span, slot) in targets.names.iter().zip(slots) {
            let variable = &mut self.scope.variables[slot];
            variable.is_set |= !targets.is_assignment;
            let kind = if variable.is_set { TermKind::Store(slot as u32) } else { TermKind::UnsetVariable };
            self.pending.push(Term { kind, span: *span, arguments: 0 });
        }
        let first = self.tree.terms.len();
        self.tree.terms.extend_from_slice(&self.pending[start..]);
        self.pending.truncate(start);
        Ok((Span::new(first, self.tree.terms.len()), !targets.names.is_empty()))
    }

    fn targets(&mut self, context: &str) -> Parsed<Targets> {
        let mut targets = Targets::default();
        while self.token.kind == TokenKind::Variable {
            let position = self.lexer.position;
            let variable = self.advance()?;
            match self.token.kind {
                TokenKind::Declare | TokenKind::Assign => {
                    targets.names.push(variable.span);
                    targets.is_assignment = self.advance()?.kind == TokenKind::Assign;
                    break;
                }
                TokenKind::Comma if context == "range" && targets.names.is_empty() => {
                    targets.names.push(variable.span);
                    self.advance()?;
                    if self.token.kind != TokenKind::Variable {
                        return refuse(self.token.span, "range can only initialize variables");
                    }
                }
                TokenKind::Comma => return refuse(self.token.span, format_args!("too many declarations in {context}")),
                _ => {
                    (self.token, self.lexer.position) = (variable, position);
                    break;
                }
            }
        }
        Ok(targets)
    }

    /// A word and its arguments, and the `|` after them if there is one.
    fn command(&mut self, is_piped_to: bool) -> Parsed<()> {
        let head = self.pending.len();
        loop {
            let operand = self.operand()?;
            self.pending.push(operand);
            self.check_size()?;
            match self.token.kind {
                TokenKind::End | TokenKind::Close => break,
                TokenKind::Pipe => {
                    self.advance()?;
                    break;
                }
                _ if self.token.follows_space => {}
                _ => return self.unexpected("operand"),
            }
        }
        let arguments = (self.pending.len() - head - 1) as u32;
        let head = &mut self.pending[head];
        head.arguments = arguments;
        if is_piped_to && matches!(head.kind, TermKind::Dot | TermKind::Nil | TermKind::Constant(_)) {
            return refuse(head.span, "non executable command in pipeline");
        }
        Ok(())
    }

    /// A term, and any fields that are read from it.
    fn operand(&mut self) -> Parsed<Term> {
        let term = self.term()?;
        if self.token.kind != TokenKind::Fields || self.token.follows_space {
            return Ok(term);
        }
        let kind = match term.kind {
            TermKind::Dot | TermKind::Nil | TermKind::Constant(_) => {
                return refuse(self.token.span, "unexpected . after a constant");
            }
            TermKind::Variable(slot) => TermKind::FieldsOfVariable(slot),
            _ => {
                self.tree.terms.push(term);
                TermKind::FieldsOfTerm(self.tree.terms.len() as u32 - 1)
            }
        };
        Ok(Term { kind, span: self.advance()?.span, arguments: 0 })
    }

    pub(super) fn term(&mut self) -> Parsed<Term> {
        let mut span = self.token.span;
        let kind = match self.token.kind {
            TokenKind::Dot => TermKind::Dot,
            TokenKind::Fields => TermKind::FieldsOfDot,
            TokenKind::Variable => self.variable(span)?,
            TokenKind::Word => self.word(span)?,
            TokenKind::PlainString => self.constant(),
            TokenKind::EscapedString => self.checked_constant("string")?,
            TokenKind::Character => self.checked_constant("character constant")?,
            TokenKind::Number => self.checked_constant("or overflowing number")?,
            TokenKind::Open => {
                self.advance()?;
                let (pipeline, _) =
                    self.nested(|parser| parser.pipeline("parenthesized pipeline", TokenKind::Close))?;
                span.end = self.token.span.end;
                TermKind::Pipeline(pipeline)
            }
            _ => return self.unexpected("command"),
        };
        self.advance()?;
        Ok(Term { kind, span, arguments: 0 })
    }

    fn constant(&mut self) -> TermKind {
        self.tree.constants += 1;
        TermKind::Constant(self.tree.constants - 1)
    }

    fn checked_constant(&mut self, what: &str) -> Parsed<TermKind> {
        match literal::value(self.text(self.token.span)) {
            Some(_) => Ok(self.constant()),
            None => refuse(self.token.span, format_args!("malformed {what}")),
        }
    }

    fn slot_of(&self, name: &str) -> Option<usize> {
        limits::spend(self.scope.variables.len() / 4);
        self.scope.variables.iter().rposition(|variable| variable.is_set && variable.name == name)
    }

    fn variable(&self, span: Span) -> Parsed<TermKind> {
        let name = self.text(span);
        match self.slot_of(name) {
            Some(slot) => Ok(TermKind::Variable(slot as u32)),
            None if self.scope.variables.iter().any(|variable| variable.name == name) => Ok(TermKind::UnsetVariable),
            None => refuse(span, format_args!("undefined variable {name:?}")),
        }
    }

    fn word(&mut self, span: Span) -> Parsed<TermKind> {
        Ok(match self.text(span) {
            "and" => TermKind::And,
            "or" => TermKind::Or,
            "nil" => TermKind::Nil,
            "true" | "false" => self.constant(),
            name => match (self.functions)(name).or_else(|| builtins::find(name)) {
                Some(function) => {
                    self.tree.functions.push(function);
                    TermKind::Function(self.tree.functions.len() as u32 - 1)
                }
                None if is_keyword(name) => return self.unexpected("command"),
                None => return refuse(span, format_args!("function {name:?} not defined")),
            },
        })
    }
}

fn is_keyword(word: &str) -> bool {
    matches!(word, "block" | "break" | "continue" | "define" | "else" | "end" | "if" | "range" | "template" | "with")
}
