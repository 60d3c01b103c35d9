//! The parser's events for one document, with aliases replaced by what they stand for.

use std::borrow::Cow;
use std::ops::Range;

use foldhash::HashMap;
use granit_parser::{Event, Parser, ScalarStyle, ScanError, StrInput, StructureStyle};

use super::dialect::{self, Respelling};

/// How deep maps and lists may nest. JSON parsers stop at 128, and a value has to fit inside a release record or
/// a list response. It also keeps every recursion over a value far from the end of a thread's stack.
pub(super) const MAX_DEPTH: usize = 100;
/// How much all the aliases of one text may expand to.
const MAX_ALIAS_VALUES: usize = 500_000;
const MAX_ALIAS_MIB: usize = 64;

#[derive(Clone)]
pub(super) enum Token<'a> {
    Scalar(Cow<'a, str>, Tag),
    List,
    Map,
    End,
}

/// How a scalar's text is to be understood.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tag {
    Plain,
    String,
    /// A string in a `>` block.
    Folded,
    Binary,
    Merge,
    Null,
    Bool,
    Int,
    Float,
}

/// Why a document cannot be read.
pub(super) enum Fault {
    Syntax(ScanError),
    /// The parser refuses or misreads what Go accepts.
    Misread(Respelling),
    Invalid(&'static str),
    Tab,
    RepeatedKey(String),
    Limit(String),
}

impl Fault {
    pub fn too_deep() -> Self {
        Self::Limit(format!("maps and lists nest more than {MAX_DEPTH} deep"))
    }
}

/// What aliases have expanded to so far.
#[derive(Clone, Copy, Default)]
pub(super) struct Expansion {
    values: usize,
    bytes: usize,
}

impl Expansion {
    fn add(&mut self, token: &Token) -> Result<(), Fault> {
        match token {
            Token::End => return Ok(()),
            Token::Scalar(text, _) => self.bytes += text.len(),
            Token::List | Token::Map => {}
        }
        self.values += 1;
        if self.values > MAX_ALIAS_VALUES || self.bytes > MAX_ALIAS_MIB << 20 {
            let limit = format!("aliases expand to more than {MAX_ALIAS_VALUES} values or {MAX_ALIAS_MIB} MiB");
            return Err(Fault::Limit(limit));
        }
        Ok(())
    }
}

enum Recorded<'a> {
    Token(Token<'a>),
    Alias(Range<usize>),
}

struct OpenAnchor {
    id: usize,
    depth: usize,
    start: usize,
}

/// Anchored nodes are recorded and played again, so that each alias builds a value of its own: templates can
/// change a map in place, and must not change its twin.
pub(super) struct Tokens<'a> {
    text: &'a str,
    has_tabs: bool,
    parser: Parser<'a, StrInput<'a>>,
    /// How many `[` and `{` are open.
    brackets: usize,
    /// The line of the latest token, or of the alias that it came from.
    pub line: usize,
    pub expansion: Expansion,
    depth: usize,
    recording: Vec<Recorded<'a>>,
    open: Vec<OpenAnchor>,
    anchors: HashMap<usize, Range<usize>>,
    playing: Vec<Range<usize>>,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str, expansion: Expansion) -> Self {
        Self {
            text,
            has_tabs: text.contains('\t'),
            parser: parser(text),
            brackets: 0,
            line: 1,
            expansion,
            depth: 0,
            recording: Vec::new(),
            open: Vec::new(),
            anchors: HashMap::default(),
            playing: Vec::new(),
        }
    }

    /// The next token. The end of the text is a `Token::End` too.
    pub fn next(&mut self) -> Result<Token<'a>, Fault> {
        loop {
            if let Some(token) = self.play() {
                self.expansion.add(&token)?;
                return Ok(token);
            }
            let Some(event) = self.parser.next_event() else { return Ok(Token::End) };
            let (event, span) = event.map_err(Fault::Syntax)?;
            self.line = span.start.line();
            let (token, anchor) = match event {
                Event::Scalar { value, style, anchor_id, tag, .. } => {
                    if self.brackets > 0 && style.is_plain() && !style.is_omitted() {
                        dialect::check_bracketed(self.text, span.byte_range().unwrap_or_default())?;
                    }
                    if self.has_tabs && self.brackets == 0 && !style.is_omitted() && !is_block(style) {
                        dialect::check_indentation(self.text, span.start.byte_offset().unwrap_or_default())?;
                    }
                    let value = if style.is_omitted() { Cow::Borrowed("") } else { value };
                    (Token::Scalar(value, tag_of(style, tag.as_deref())), anchor_id)
                }
                Event::SequenceStart { style, anchor_id, .. } => (self.opened(Token::List, style), anchor_id),
                Event::MappingStart { style, anchor_id, .. } => (self.opened(Token::Map, style), anchor_id),
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                    self.brackets = self.brackets.saturating_sub(1);
                    (Token::End, 0)
                }
                Event::Anchor { name, .. } => {
                    dialect::check_anchor(&name)?;
                    continue;
                }
                Event::Alias { anchor_id, .. } => {
                    self.start_alias(anchor_id)?;
                    continue;
                }
                _ => continue,
            };
            if anchor != 0 {
                self.open.push(OpenAnchor { id: anchor, depth: self.depth, start: self.recording.len() });
            }
            if !self.open.is_empty() {
                self.record(&token);
            }
            return Ok(token);
        }
    }

    fn opened(&mut self, token: Token<'a>, style: StructureStyle) -> Token<'a> {
        self.brackets += usize::from(self.brackets > 0 || style == StructureStyle::Flow);
        token
    }

    fn record(&mut self, token: &Token<'a>) {
        match token {
            Token::List | Token::Map => self.depth += 1,
            Token::End => self.depth -= 1,
            Token::Scalar(..) => {}
        }
        self.recording.push(Recorded::Token(token.clone()));
        if let Some(anchor) = self.open.pop_if(|anchor| anchor.depth == self.depth) {
            self.anchors.insert(anchor.id, anchor.start..self.recording.len());
        }
    }

    fn start_alias(&mut self, id: usize) -> Result<(), Fault> {
        let node = self.anchors.get(&id).ok_or(Fault::Invalid("an alias refers to a value that contains it"))?;
        if !self.open.is_empty() {
            self.recording.push(Recorded::Alias(node.clone()));
        }
        self.playing.push(node.clone());
        Ok(())
    }

    fn play(&mut self) -> Option<Token<'a>> {
        loop {
            match self.playing.last_mut()?.next().and_then(|index| self.recording.get(index)) {
                Some(Recorded::Token(token)) => return Some(token.clone()),
                Some(Recorded::Alias(node)) => self.playing.push(node.clone()),
                None => drop(self.playing.pop()),
            }
        }
    }
}

pub(super) fn parser(text: &str) -> Parser<'_, StrInput<'_>> {
    let options = granit_parser::options! {
        emit_comments: false,
        emit_anchor_events: true,
        bom_inside_document_as_content: true,
        block_scalar_eof_without_line_feed: true,
        block_scalar_indent_at_least_one: true,
    };
    Parser::new_from_str_with_options(text, options)
}

fn is_block(style: ScalarStyle) -> bool {
    matches!(style, ScalarStyle::Literal { .. } | ScalarStyle::Folded { .. })
}

fn tag_of(style: ScalarStyle, tag: Option<&granit_parser::Tag>) -> Tag {
    let string = if matches!(style, ScalarStyle::Folded { .. }) { Tag::Folded } else { Tag::String };
    let Some(tag) = tag else { return if style.is_plain() { Tag::Plain } else { string } };
    match tag.suffix_in_namespace("tag:yaml.org,2002:").as_deref() {
        Some("binary") => Tag::Binary,
        Some("merge") => Tag::Merge,
        Some("null") => Tag::Null,
        Some("bool") => Tag::Bool,
        Some("int") => Tag::Int,
        Some("float") => Tag::Float,
        _ => string,
    }
}
