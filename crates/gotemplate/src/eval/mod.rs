//! Runs parsed templates.

mod call;
mod lines;
mod pipeline;

pub(super) use self::lines::Piece;
use super::context::NO_VALUE;
use super::limits::{self, MAX_RUN_DEPTH};
use super::syntax::{Branch, Node, Span, Term, TermKind, Tree};
use super::templates::Template;
use super::{Args, CallError, CallResult, Context, Site, Value, fmt};

/// A value as Go's evaluator holds it.
///
/// `None` is no value at all, of which any field is again none. `Some(Nil)` is a nil found in a map or list: it has
/// no fields, and suits no typed parameter. Passing through a pipeline turns the second into the first.
pub(super) type Slot = Option<Value>;

fn slot_of(value: Value) -> Slot {
    Some(value).filter(|value| !value.is_nil())
}

/// One running template.
struct Frame<'t> {
    template: &'t Template,
    tree: &'t Tree,
    /// Where its variables begin among the context's.
    base: usize,
}

impl Frame<'_> {
    #[cold]
    fn fail<T>(&self, span: Span, message: impl std::fmt::Display) -> CallResult<T> {
        Err(self.locate(CallError::new(message), span))
    }

    #[cold]
    fn locate(&self, error: CallError, span: Span) -> CallError {
        error.at(self.template.place(span))
    }

    fn terms(&self, pipeline: Span) -> &[Term] {
        &self.tree.terms[pipeline.range()]
    }

    fn start_of(&self, pipeline: Span) -> Span {
        self.terms(pipeline).first().map(|term| term.span).unwrap_or_default()
    }
}

#[derive(PartialEq)]
enum Flow {
    Next,
    Break,
    Continue,
}

impl Context<'_> {
    /// Appends the template's output to the context's.
    pub(super) fn run(&mut self, template: &Template, data: &Value) -> CallResult<()> {
        let slots = template.body.slots as usize;
        limits::spend(4 + slots / 4);
        self.check_depth()?;
        let frame = Frame { template, tree: &template.unit.tree, base: self.variables.len() };
        let dot = slot_of(data.clone());
        self.variables.push(dot.clone());
        self.variables.resize(frame.base + slots, None);
        limits::hold(slots * size_of::<Slot>());
        self.interceptor.inspect(|it| it.enter(Site::new(template.source_name(), template.body.nodes.start)));
        let result = self.nested(|context| context.nodes(&frame, &frame.tree.nodes[template.body.nodes.range()], &dot));
        self.interceptor.inspect(|it| it.leave());
        limits::release(slots * size_of::<Slot>());
        self.variables.truncate(frame.base);
        result.map(|_| ())
    }

    /// Checked for each template only: the parser bounds the nesting within one.
    fn check_depth(&self) -> CallResult<()> {
        if self.depth < MAX_RUN_DEPTH {
            return Ok(());
        }
        Err(CallError::limit(format_args!("templates and their blocks nest more than {MAX_RUN_DEPTH} levels deep")))
    }

    #[inline]
    fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        self.depth += 1;
        let result = limits::with_stack(|| work(self));
        self.depth -= 1;
        result
    }

    fn nodes(&mut self, frame: &Frame<'_>, mut nodes: &[Node], dot: &Slot) -> CallResult<Flow> {
        while let [node, rest @ ..] = nodes {
            nodes = rest;
            limits::spend(1);
            match *node {
                Node::Text(span) => {
                    if let (Some(pieces), 0) = (&mut self.pieces, frame.base) {
                        limits::spend(4);
                        pieces.push((self.output.len(), span.range()));
                    }
                    self.output.push_str(frame.tree.text(span));
                    self.check_output(span.range().len()).map_err(|error| frame.locate(error, span))?;
                }
                Node::Print(pipeline) => {
                    let value = self.pipeline(frame, pipeline, dot)?;
                    self.print(&value).map_err(|error| frame.locate(error, frame.start_of(pipeline)))?;
                }
                Node::Assign(pipeline) => drop(self.pipeline(frame, pipeline, dot)?),
                Node::If(branch) | Node::With(branch) | Node::Range(branch) => {
                    let (inside, after) = nodes.split_at((branch.body_length + branch.else_length) as usize);
                    nodes = after;
                    let flow = self.branch(frame, node, branch, inside, dot)?;
                    if flow != Flow::Next {
                        return Ok(flow);
                    }
                }
                Node::Template { name, pipeline } => self.template(frame, name, pipeline, dot)?,
                Node::Definition { length } => nodes = &nodes[length as usize..],
                Node::Break => return Ok(Flow::Break),
                Node::Continue => return Ok(Flow::Continue),
            }
        }
        Ok(Flow::Next)
    }

    #[inline]
    fn check_output(&self, added: usize) -> CallResult<()> {
        limits::spend(added / limits::BYTES_PER_STEP);
        limits::check_text(self.finished_bytes + self.output.len())
    }

    fn print(&mut self, value: &Slot) -> CallResult<()> {
        let start = self.output.len();
        match value {
            None => self.output.push_str(NO_VALUE),
            Some(Value::Str(text)) => self.output.push_str(text),
            // Here alone, Go also finds a `String` method that needs a pointer to the value.
            Some(value @ Value::Object(object)) if let Some(string) = object.method("String") => {
                let text = (string.body)(self, Args::with_receiver(Some(value), &[]))?;
                fmt::write_value(&mut self.output, &text)?;
            }
            Some(value) => fmt::write_action(&mut self.output, value)?,
        }
        self.check_output(self.output.len() - start)?;
        self.charge(0)
    }

    fn template(&mut self, frame: &Frame<'_>, name: u32, pipeline: Span, dot: &Slot) -> CallResult<()> {
        let name = &frame.tree.terms[name as usize];
        let data = self.pipeline(frame, pipeline, dot)?.unwrap_or_default();
        let text = self.operand(frame, name, dot)?.unwrap_or_default();
        let result = self.charge(0).and_then(|()| self.run_named(text.as_str().unwrap_or_default(), &data));
        result.map_err(|error| frame.locate(error, name.span))
    }

    fn branch(
        &mut self,
        frame: &Frame<'_>,
        node: &Node,
        branch: Branch,
        inside: &[Node],
        dot: &Slot,
    ) -> CallResult<Flow> {
        let (body, otherwise) = inside.split_at(branch.body_length as usize);
        let value = self.pipeline(frame, branch.pipeline, dot)?;
        let (nodes, dot) = match node {
            Node::Range(_) if self.nested(|context| context.range(frame, branch.pipeline, &value, body))? => {
                return Ok(Flow::Next);
            }
            // A `break` in the `else` of a range ends that range in Go, and not the one around it.
            Node::Range(_) => {
                let flow = self.nested(|context| context.nodes(frame, otherwise, dot))?;
                return Ok(if flow == Flow::Break { Flow::Next } else { flow });
            }
            _ if !value.as_ref().is_some_and(Value::is_true) => (otherwise, dot),
            Node::With(_) => (body, &value),
            _ => (body, dot),
        };
        if nodes.is_empty() { Ok(Flow::Next) } else { self.nested(|context| context.nodes(frame, nodes, dot)) }
    }

    /// Says whether there was anything to range over.
    fn range(&mut self, frame: &Frame<'_>, pipeline: Span, value: &Slot, body: &[Node]) -> CallResult<bool> {
        let mut stores = frame.terms(pipeline).iter().rev().map_while(|term| match term.kind {
            TermKind::Store(slot) => Some(frame.base + slot as usize),
            _ => None,
        });
        let looping = Loop { frame, pipeline, body, item_slot: stores.next(), key_slot: stores.next() };
        let numbered = |(index, item): (usize, Value)| (Value::Int(index as i64), item);
        let counted = |item: Value| (Value::Nil, item);
        match value.as_ref().map(Value::plain).unwrap_or_default() {
            Value::Nil => Ok(false),
            Value::List(list) => looping.run(self, list.iter().cloned().enumerate().map(numbered)),
            Value::Bytes(bytes) => looping.run(self, bytes.iter().copied().map(Value::Uint8).enumerate().map(numbered)),
            Value::Map(map) => {
                // A copy, as the body may change the map. It counts as memory while the loop runs.
                let entries = map.shallow_copy();
                looping.run(self, entries.entries().iter().map(|(key, item)| (key.clone().into(), item.clone())))
            }
            Value::Int(_) | Value::Int64(_) | Value::Uint8(_) | Value::Uint64(_) if looping.key_slot.is_some() => {
                frame.fail(frame.start_of(pipeline), "can't use an integer to iterate over more than one variable")
            }
            Value::Int(count) => looping.run(self, (0..count).map(Value::Int).map(counted)),
            Value::Int64(count) => looping.run(self, (0..count).map(Value::Int64).map(counted)),
            Value::Uint8(count) => looping.run(self, (0..count).map(Value::Uint8).map(counted)),
            Value::Uint64(count) => looping.run(self, (0..count).map(Value::Uint64).map(counted)),
            other => {
                frame.fail(frame.start_of(pipeline), format_args!("range can't iterate over a {}", other.type_name()))
            }
        }
    }
}

struct Loop<'l> {
    frame: &'l Frame<'l>,
    pipeline: Span,
    body: &'l [Node],
    item_slot: Option<usize>,
    key_slot: Option<usize>,
}

impl Loop<'_> {
    fn run(&self, context: &mut Context<'_>, items: impl Iterator<Item = (Value, Value)>) -> CallResult<bool> {
        let mut has_items = false;
        for (key, item) in items {
            has_items = true;
            deployer_core::cancel::check()?;
            context.charge(1).map_err(|error| self.frame.locate(error, self.frame.start_of(self.pipeline)))?;
            let dot = Some(item);
            if let Some(slot) = self.key_slot {
                context.variables[slot] = Some(key);
            }
            if let Some(slot) = self.item_slot {
                context.variables[slot].clone_from(&dot);
            }
            if context.nodes(self.frame, self.body, &dot)? == Flow::Break {
                break;
            }
        }
        Ok(has_items)
    }
}
