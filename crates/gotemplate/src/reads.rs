//! Finds which parts of their data templates may read, without running them.
//!
//! Every branch is followed, so a key that is read under any condition counts. In place of a value, each expression
//! has a guess at what it can be. A map that reaches the output, or a function that is not known here, is read whole.

use std::collections::BTreeSet;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use smallvec::{SmallVec, smallvec};

use super::syntax::{Body, Node, Span, Term, TermKind, Tree};
use super::templates::Unit;
use super::{Str, Templates, limits};

/// Past any of these limits the search is given up.
const MOST_STEPS: usize = 2_000_000;
const MOST_DEPTH: usize = 500;
const MOST_TURNS: usize = 10;
const LARGEST_GUESS: usize = 2_000;

/// The parts of the templates' data that are of interest, with the keys that lead to them. A part is known by a number.
#[derive(Default)]
pub struct Watched {
    parts: Vec<Part>,
    /// The names that are methods of a map, and read all of it.
    pub methods: &'static [&'static str],
}

#[derive(Default)]
struct Part {
    children: Vec<(String, usize)>,
    is_read: bool,
    is_read_whole: bool,
    other_keys: BTreeSet<String>,
}

impl Watched {
    pub fn add(&mut self) -> usize {
        self.parts.push(Part::default());
        self.parts.len() - 1
    }

    pub fn link(&mut self, parent: usize, key: &str, child: usize) {
        self.parts[parent].children.push((key.to_owned(), child));
    }

    pub fn is_read(&self, part: usize) -> bool {
        self.parts[part].is_read
    }

    /// The keys that templates read from `part`, besides those that are watched.
    pub fn other_keys(&self, part: usize) -> impl Iterator<Item = &str> {
        self.parts[part].other_keys.iter().map(String::as_str)
    }

    fn read_whole(&mut self, part: usize) {
        let mut pending = vec![part];
        while let Some(part) = pending.pop().map(|part| &mut self.parts[part]) {
            part.is_read = true;
            if !std::mem::replace(&mut part.is_read_whole, true) {
                pending.extend(part.children.iter().map(|(_, child)| *child));
            }
        }
    }

    fn is_all_read(&self) -> bool {
        self.parts.iter().all(|part| part.is_read || !part.children.is_empty())
    }
}

impl Templates {
    /// Marks what is read when each of `runs`, a template with the part that is its data, is run. `texts` are those
    /// that `tpl` may be given, and `is_in_data` says whether the data could supply a key that a template computes.
    ///
    /// If the templates are too involved to follow, everything counts as read.
    pub fn trace_reads(
        &self,
        runs: &[(&str, usize)],
        texts: &[Str],
        is_in_data: &dyn Fn(&str) -> bool,
        watched: &mut Watched,
    ) {
        let texts: Vec<Unit> = texts.iter().filter_map(|text| self.parse_text(text).ok()).collect();
        let (done, spelled) = Default::default();
        let mut tracer = Tracer {
            templates: self,
            texts: &texts,
            is_in_data,
            watched,
            done,
            spelled,
            steps: 0,
            depth: 0,
            changes: 0,
        };
        for (name, data) in runs {
            if tracer.watched.is_all_read() {
                return;
            }
            let template = self.get(name);
            if template.and_then(|it| tracer.run(&it.unit, it.body, &smallvec![Maybe::Part(*data)])).is_none() {
                return tracer.watched.parts.iter_mut().for_each(|part| part.is_read = true);
            }
        }
    }
}

/// One thing that an expression may be.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Maybe<'a> {
    /// Anything that holds no watched part.
    Other,
    Text(&'a str),
    /// A text that is computed, and contains this one.
    TextWith(&'a str),
    Part(usize),
    /// A dict or list that holds a watched part, with its size. An entry has no key if that is not known.
    Holder(usize, Rc<[(Option<&'a str>, Guess<'a>)]>),
}

/// All that an expression may be, in order and without repeats.
type Guess<'a> = SmallVec<[Maybe<'a>; 1]>;

fn other<'a>() -> Guess<'a> {
    smallvec![Maybe::Other]
}

fn either<'a>(maybes: impl IntoIterator<Item = Maybe<'a>>) -> Guess<'a> {
    let mut guess: Guess<'a> = maybes.into_iter().collect();
    guess.sort_unstable();
    guess.dedup();
    if guess.is_empty() { other() } else { guess }
}

fn is_watched(guess: &Guess<'_>) -> bool {
    guess.iter().any(|maybe| matches!(maybe, Maybe::Part(_) | Maybe::Holder(..)))
}

fn size_of(guess: &Guess<'_>) -> usize {
    guess.iter().map(|maybe| if let Maybe::Holder(size, _) = maybe { *size } else { 1 }).sum()
}

fn exact_text<'a>(guess: &Guess<'a>) -> Option<&'a str> {
    if let [Maybe::Text(text)] = guess[..] { Some(text) } else { None }
}

fn holder<'a>(entries: impl Iterator<Item = (Option<&'a str>, Guess<'a>)>) -> Option<Guess<'a>> {
    let entries: Rc<[_]> = entries.collect();
    if !entries.iter().any(|(_, value)| is_watched(value)) {
        return Some(other());
    }
    let size = 1 + entries.iter().map(|(_, value)| size_of(value)).sum::<usize>();
    (size <= LARGEST_GUESS).then(|| smallvec![Maybe::Holder(size, entries)])
}

struct Frame<'a> {
    unit: &'a Unit,
    tree: &'a Tree,
    variables: Vec<Guess<'a>>,
}

impl<'a> Frame<'a> {
    fn terms(&self, pipeline: Span) -> &'a [Term] {
        &self.tree.terms[pipeline.range()]
    }
}

/// Its methods return `None` to give up.
struct Tracer<'a, 'w> {
    templates: &'a Templates,
    texts: &'a [Unit],
    is_in_data: &'w dyn Fn(&str) -> bool,
    watched: &'w mut Watched,
    /// The templates that have been followed, each with its data.
    done: HashSet<(*const Node, Guess<'a>)>,
    /// Whether a computed key could be that of a part.
    spelled: HashMap<usize, bool>,
    steps: usize,
    depth: usize,
    /// How often `=` has widened the guess of a variable.
    changes: usize,
}

impl<'a> Tracer<'a, '_> {
    fn run(&mut self, unit: &'a Unit, body: Body, data: &Guess<'a>) -> Option<()> {
        let tree = &*unit.tree;
        let nodes = &tree.nodes[body.nodes.range()];
        self.spend(size_of(data))?;
        if nodes.is_empty() || !is_watched(data) || !self.done.insert((nodes.as_ptr(), data.clone())) {
            return Some(());
        }
        let mut variables = vec![other(); (body.slots as usize).max(1)];
        variables[0] = data.clone();
        self.nodes(&mut Frame { unit, tree, variables }, nodes, data)
    }

    fn spend(&mut self, steps: usize) -> Option<()> {
        self.steps += steps;
        (self.steps <= MOST_STEPS).then_some(())
    }

    fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.depth += 1;
        let result = if self.depth <= MOST_DEPTH { limits::with_stack(|| work(self)) } else { None };
        self.depth -= 1;
        result
    }

    fn nodes(&mut self, frame: &mut Frame<'a>, mut nodes: &'a [Node], dot: &Guess<'a>) -> Option<()> {
        self.nested(|tracer| {
            while let [node, rest @ ..] = nodes {
                nodes = rest;
                match *node {
                    Node::Text(_) | Node::Break | Node::Continue => {}
                    Node::Definition { length } => nodes = &nodes[length as usize..],
                    Node::Assign(pipeline) => drop(tracer.pipeline(frame, frame.terms(pipeline), dot)?),
                    Node::Print(pipeline) => {
                        let printed = tracer.pipeline(frame, frame.terms(pipeline), dot)?;
                        tracer.read_whole(&printed);
                    }
                    Node::Template { name, pipeline } => {
                        let tree = frame.tree;
                        let name = tracer.operand(frame, &tree.terms[name as usize], dot)?;
                        let data = tracer.pipeline(frame, frame.terms(pipeline), dot)?;
                        tracer.include(&name, &data)?;
                    }
                    Node::If(branch) | Node::With(branch) | Node::Range(branch) => {
                        let (body, rest) = nodes.split_at(branch.body_length as usize);
                        let (otherwise, after) = rest.split_at(branch.else_length as usize);
                        nodes = after;
                        let terms = frame.terms(branch.pipeline);
                        if let Node::Range(_) = node {
                            tracer.range(frame, terms, body, dot)?;
                        } else {
                            let value = tracer.pipeline(frame, terms, dot)?;
                            tracer.nodes(frame, body, if let Node::With(_) = node { &value } else { dot })?;
                        }
                        tracer.nodes(frame, otherwise, dot)?;
                    }
                }
            }
            Some(())
        })
    }

    fn range(&mut self, frame: &mut Frame<'a>, terms: &'a [Term], body: &'a [Node], dot: &Guess<'a>) -> Option<()> {
        let stores = terms.iter().rev().take_while(|term| matches!(term.kind, TermKind::Store(_))).count();
        let (terms, stores) = terms.split_at(terms.len() - stores);
        let collection = self.pipeline(frame, terms, dot)?;
        let item = self.children(&collection, |_, _, _| true, |_| true);
        for (store, value) in stores.iter().rev().zip([item.clone(), other()]) {
            self.store(frame, store, value)?;
        }
        // A turn may assign to a variable that the next one reads.
        for _ in 0..MOST_TURNS {
            let (variables, changes) = (frame.variables.clone(), self.changes);
            self.spend(variables.len())?;
            self.nodes(frame, body, &item)?;
            if changes == self.changes || variables == frame.variables {
                return Some(());
            }
        }
        None
    }

    fn store(&mut self, frame: &mut Frame<'a>, term: &Term, value: Guess<'a>) -> Option<()> {
        let TermKind::Store(slot) = term.kind else { return Some(()) };
        let is_assignment = frame.tree.source[term.span.range().end..].trim_start().starts_with('=');
        let variable = &mut frame.variables[slot as usize];
        // The assignment may be in a branch that is not taken.
        let value = if is_assignment { either(variable.iter().cloned().chain(value)) } else { value };
        self.changes += usize::from(is_assignment && value != *variable);
        *variable = value;
        (size_of(variable) <= LARGEST_GUESS).then_some(())
    }

    fn pipeline(&mut self, frame: &mut Frame<'a>, mut terms: &'a [Term], dot: &Guess<'a>) -> Option<Guess<'a>> {
        let mut piped: Option<Guess<'a>> = None;
        while let [head, rest @ ..] = terms {
            let arguments;
            (arguments, terms) = rest.split_at(head.arguments as usize);
            if let TermKind::Store(_) = head.kind {
                self.store(frame, head, piped.clone()?)?;
                continue;
            }
            let mut inputs = SmallVec::<[Guess<'a>; 4]>::new();
            for argument in arguments {
                inputs.push(self.operand(frame, argument, dot)?);
            }
            inputs.extend(piped);
            self.spend(inputs.iter().map(size_of).sum())?;
            piped = Some(match head.kind {
                TermKind::Function(_) | TermKind::And | TermKind::Or => {
                    let first = arguments.first().map_or("", |term| frame.tree.text(term.span));
                    self.call(frame.tree.text(head.span), &inputs, first)?
                }
                _ => {
                    inputs.iter().for_each(|input| self.read_whole(input));
                    self.operand(frame, head, dot)?
                }
            });
        }
        Some(piped.unwrap_or_else(other))
    }

    fn operand(&mut self, frame: &mut Frame<'a>, term: &Term, dot: &Guess<'a>) -> Option<Guess<'a>> {
        self.spend(1)?;
        let tree = frame.tree;
        let receiver = match term.kind {
            TermKind::Dot | TermKind::FieldsOfDot => dot.clone(),
            TermKind::Variable(slot) | TermKind::FieldsOfVariable(slot) => frame.variables[slot as usize].clone(),
            TermKind::FieldsOfTerm(index) => self.operand(frame, &tree.terms[index as usize], dot)?,
            TermKind::Pipeline(pipeline) => self.nested(|it| it.pipeline(frame, frame.terms(pipeline), dot))?,
            TermKind::Constant(index) => either(frame.unit.constant(index, term.span).as_str().map(Maybe::Text)),
            _ => other(),
        };
        if !matches!(term.kind, TermKind::FieldsOfDot | TermKind::FieldsOfVariable(_) | TermKind::FieldsOfTerm(_)) {
            return Some(receiver);
        }
        Some(tree.text(term.span).split('.').skip(1).fold(receiver, |receiver, name| self.field(&receiver, name)))
    }

    /// `first` is the source of the first argument.
    fn call(&mut self, function: &str, inputs: &[Guess<'a>], first: &str) -> Option<Guess<'a>> {
        let any_input = || either(inputs.iter().flatten().cloned());
        Some(match (function, inputs) {
            ("include", [name, data]) => self.include(name, data).map(|()| other())?,
            ("tpl", [text, data]) => {
                self.read_whole(text);
                // A template that writes a template is beyond us.
                if text.iter().any(|it| matches!(it, Maybe::Text(text) | Maybe::TextWith(text) if text.contains("{{")))
                {
                    self.read_whole(data);
                }
                self.texts.iter().try_for_each(|unit| self.run(unit, unit.tree.main, data)).map(|()| other())?
            }
            ("dict", _) => {
                holder(inputs.chunks(2).map(|pair| (exact_text(&pair[0]), pair.get(1).cloned().unwrap_or_else(other))))?
            }
            ("list" | "tuple", _) => holder(inputs.iter().map(|item| (None, item.clone())))?,
            ("first" | "last", [list]) => self.children(list, |_, _, _| true, |_| true),
            ("index" | "get", [map, keys @ ..]) => keys.iter().fold(map.clone(), |map, key| self.index(&map, key)),
            ("dig", [keys @ .., default, map]) => {
                let found = keys.iter().fold(map.clone(), |map, key| self.index(&map, key));
                either(found.into_iter().chain(default.iter().cloned()))
            }
            ("hasKey", [map, key]) => {
                self.index(map, key);
                other()
            }
            ("set", [map, _, value]) => {
                self.read_whole(value);
                map.clone()
            }
            ("unset" | "omit" | "pick" | "deepCopy" | "mustDeepCopy", [map, ..]) | ("required", [_, map]) => {
                map.clone()
            }
            ("and" | "or" | "default" | "coalesce" | "ternary", _) => any_input(),
            ("merge" | "mustMerge" | "mergeOverwrite" | "mustMergeOverwrite", [_, sources @ ..]) => {
                // The first map is changed in place. Unless it is new, it may be read under another name.
                if !(first.trim_start_matches('(').starts_with("dict") || first.contains("deepCopy")) {
                    sources.iter().for_each(|source| self.read_whole(source));
                }
                any_input()
            }
            ("not" | "empty" | "kindIs" | "kindOf" | "typeIs" | "typeOf" | "typeIsLike", _) => other(),
            _ => {
                inputs.iter().for_each(|input| self.read_whole(input));
                let literals = inputs.iter().filter_map(exact_text).filter(|_| matches!(function, "print" | "printf"));
                let pieces = literals.flat_map(|text| text.split("%s")).flat_map(|text| text.split("%v"));
                either(pieces.filter(|it| !it.contains('%')).max_by_key(|it| it.len()).map(Maybe::TextWith))
            }
        })
    }

    fn include(&mut self, name: &Guess<'a>, data: &Guess<'a>) -> Option<()> {
        let templates = self.templates;
        for name in name.iter().filter(|_| is_watched(data)) {
            let found: Vec<_> = match name {
                Maybe::Text(name) => templates.get(name).into_iter().collect(),
                Maybe::TextWith(part) => {
                    templates.names().filter(|name| name.contains(part)).filter_map(|it| templates.get(it)).collect()
                }
                _ => Vec::new(),
            };
            if found.is_empty() {
                self.read_whole(data);
            }
            found.into_iter().try_for_each(|template| self.run(&template.unit, template.body, data))?;
        }
        Some(())
    }

    fn field(&mut self, receiver: &Guess<'a>, name: &str) -> Guess<'a> {
        if !is_watched(receiver) {
            return other();
        }
        if self.watched.methods.contains(&name) {
            self.read_whole(receiver);
        }
        for maybe in receiver {
            if let Maybe::Part(part) = maybe
                && let Part { children, other_keys, .. } = &mut self.watched.parts[*part]
                && children.iter().all(|(key, _)| key != name)
                && !other_keys.contains(name)
            {
                other_keys.insert(name.to_owned());
            }
        }
        self.children(receiver, |_, key, _| key == name, |key| key == name)
    }

    fn index(&mut self, map: &Guess<'a>, key: &Guess<'a>) -> Guess<'a> {
        let mut found = Vec::new();
        for key in key {
            found.extend(match key {
                Maybe::Text(name) => self.field(map, name),
                Maybe::TextWith(part) => self.children(map, |_, key, _| key.contains(part), |_| true),
                _ => self.children(map, Self::may_be_computed, |_| true),
            });
        }
        either(found)
    }

    /// Whether a key that is not known could be `key`, which leads to `part`. It has to come from somewhere: from the
    /// data, or from a string in the templates.
    fn may_be_computed(&mut self, key: &str, part: usize) -> bool {
        if !self.watched.parts[part].children.is_empty() {
            return true;
        }
        *self.spelled.entry(part).or_insert_with(|| {
            let letters = |text: &str| text.to_lowercase().replace(|it: char| !it.is_alphanumeric(), "");
            let (wanted, mut seen) = (letters(key), HashSet::default());
            let trees = self.templates.names().filter_map(|name| Some(&*self.templates.get(name)?.unit.tree));
            let mut trees = trees.filter(|tree| seen.insert(std::ptr::from_ref(*tree)));
            let spells_it = |tree: &Tree, term: &Term| {
                let text = tree.text(term.span);
                matches!(term.kind, TermKind::Constant(_))
                    && text.len() > wanted.len()
                    && letters(text).contains(&wanted)
            };
            (self.is_in_data)(key) || trees.any(|tree| tree.terms.iter().any(|term| spells_it(tree, term)))
        })
    }

    /// Reads those entries of `collection` that are picked: watched parts by `picks_part`, and others by `picks_key`.
    fn children(
        &mut self,
        collection: &Guess<'a>,
        picks_part: impl Fn(&mut Self, &str, usize) -> bool,
        picks_key: impl Fn(&str) -> bool,
    ) -> Guess<'a> {
        let mut found = Guess::new();
        for maybe in collection {
            match maybe {
                Maybe::Part(part) => {
                    // Set aside, so that `picks_part` can borrow the rest.
                    let children = std::mem::take(&mut self.watched.parts[*part].children);
                    for (key, child) in &children {
                        if picks_part(self, key, *child) {
                            self.watched.parts[*child].is_read = true;
                            found.push(Maybe::Part(*child));
                        }
                    }
                    self.watched.parts[*part].children = children;
                    found.push(Maybe::Other);
                }
                Maybe::Holder(_, entries) => {
                    let picked = entries.iter().filter(|(key, _)| key.is_none_or(&picks_key));
                    found.extend(picked.flat_map(|(_, value)| value.iter().cloned()));
                }
                _ => found.push(Maybe::Other),
            }
        }
        either(found)
    }

    fn read_whole(&mut self, guess: &Guess<'a>) {
        for maybe in guess {
            match maybe {
                Maybe::Part(part) => self.watched.read_whole(*part),
                Maybe::Holder(_, entries) => entries.iter().for_each(|(_, value)| self.read_whole(value)),
                _ => {}
            }
        }
    }
}
