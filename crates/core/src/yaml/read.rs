//! Builds values from YAML text.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::convert::Infallible;

use base64::Engine;

use super::objects::{ObjectKeys, RUN_TOGETHER};
use super::scalar::{Scalar, spell_float};
use super::split::{self, Piece};
use super::tokens::{Expansion, Fault, MAX_DEPTH, Tag, Token, Tokens};
use super::{dialect, quick, syntax};
use crate::error::Result;
use crate::threads;

/// How much parsing the respellings of one text may cause.
const MAX_REREAD_BYTES: usize = 64 << 20;

/// A tree that YAML can be read into. Every value is built anew, even for an alias.
pub trait Build: Sized {
    /// For files of our own design, which owe Go nothing: a key such as `on` or `1.10` stays as written, and a key
    /// written twice in one map is an error.
    const OWN_FORMAT: bool = false;
    /// Whether [`Build::on_line`] must be called. Only the full parser does that.
    const KEEPS_LINES: bool = false;
    /// Whether a map with the keys of two Kubernetes objects is an error.
    const HOLDS_OBJECTS: bool = false;
    /// Whether keys are read as by version 3 of Go's library, which kustomize uses: `y` and `on` stay as written, and
    /// a map's own keys win over those that `<<` brings in.
    const KEYS_OF_GO_V3: bool = false;

    fn scalar(scalar: Scalar<'_>) -> Self;

    /// A scalar with no quotes and no tag, for trees that keep how it was `written`.
    fn plain(_written: &str, meaning: Scalar<'_>) -> Self {
        Self::scalar(meaning)
    }

    /// A string that was written as a `>` block.
    fn folded(text: &str) -> Self {
        Self::scalar(Scalar::String(text))
    }

    fn list(items: Vec<Self>) -> Self;

    /// Entries come in the order written. A key can come twice, and then the later one counts.
    fn map<'a>(entries: impl ExactSizeIterator<Item = (Cow<'a, str>, Self)>) -> Self;

    /// Told the line of the key or list item that holds this value.
    fn on_line(self, _line: usize) -> Self {
        self
    }
}

/// One document of a text, and the line on which its content starts.
#[derive(Clone, Debug)]
pub struct Document<T = serde_json::Value> {
    pub value: T,
    pub line: usize,
}

/// Every document of `text`, except those that are empty or null.
pub fn documents(text: &str, file: &str) -> Result<Vec<Document>> {
    documents_as(text, file)
}

/// As [`documents`], into any tree.
pub fn documents_as<T: Build>(text: &str, file: &str) -> Result<Vec<Document<T>>> {
    let text = split::normalize(text);
    let mut usage = Usage::default();
    let read = |piece| read_piece(piece, file, Rest::Refuse, &mut usage).transpose();
    split::pieces(&text).into_iter().filter_map(read).collect()
}

/// As [`documents_as`], with a second thread for a large text.
pub fn documents_in_parallel<T: Build + Send>(text: &str, file: &str) -> Result<Vec<Document<T>>> {
    let text = split::normalize(text);
    let pieces = split::pieces(&text);
    let Ok(quickly_read) = threads::try_map(text.len(), &pieces, |piece| Ok::<_, Infallible>(read_quickly(*piece)));
    // The limits of the full parser hold for all documents together, so it takes them in turn.
    let mut usage = Usage::default();
    let read = |(piece, quick): (_, Option<_>)| {
        quick.map_or_else(|| read_fully(piece, file, Rest::Refuse, &mut usage), Ok).transpose()
    };
    pieces.into_iter().zip(quickly_read).filter_map(read).collect()
}

/// The first value of `text`, or `None` if that is empty or null. Like Go's `yaml.Unmarshal`, it does not look
/// at what follows.
pub fn first_document<T: Build>(text: &str, file: &str) -> Result<Option<T>> {
    let text = split::normalize(text);
    let Some(&piece) = split::pieces(&text).first() else { return Ok(None) };
    Ok(read_piece(piece, file, Rest::Ignore, &mut Usage::default())?.map(|document| document.value))
}

/// What to do about text after a document's value.
#[derive(Clone, Copy, PartialEq)]
enum Rest {
    Refuse,
    Ignore,
}

/// The work that a text has caused beyond one reading, over all its documents.
#[derive(Default)]
struct Usage {
    expansion: Expansion,
    reread_bytes: usize,
}

fn read_piece<T: Build>(piece: Piece, file: &str, rest: Rest, usage: &mut Usage) -> Result<Option<Document<T>>> {
    read_quickly(piece).map_or_else(|| read_fully(piece, file, rest, usage), Ok)
}

fn read_quickly<T: Build>(piece: Piece) -> Option<Option<Document<T>>> {
    if T::OWN_FORMAT || T::KEEPS_LINES { None } else { quick::document(piece) }
}

fn read_fully<T: Build>(piece: Piece, file: &str, rest: Rest, usage: &mut Usage) -> Result<Option<Document<T>>> {
    syntax::refuse_nul(piece, file)?;
    let mut text = Cow::Borrowed(piece.text);
    loop {
        let piece = Piece { text: &text, ..piece };
        let mut reader = Reader { tokens: Tokens::new(piece.text, usage.expansion), entries: Vec::new(), piece };
        let (outcome, line) = (reader.document(rest), reader.tokens.line);
        usage.expansion = reader.tokens.expansion;
        drop(reader);
        let fault = match outcome {
            Ok(document) => return Ok(document),
            Err(Fault::Syntax(error)) => {
                dialect::respell(&error, piece.text).map_or(Fault::Syntax(error), Fault::Misread)
            }
            Err(fault) => fault,
        };
        usage.reread_bytes += text.len();
        match fault {
            Fault::Misread(respelling) if usage.reread_bytes <= MAX_REREAD_BYTES => respelling.apply(text.to_mut()),
            fault => return Err(syntax::explain(fault, piece, line, file)),
        }
    }
}

struct Reader<'a, T> {
    tokens: Tokens<'a>,
    /// The entries of all the maps that are open, outermost first.
    entries: Vec<(Cow<'a, str>, T)>,
    piece: Piece<'a>,
}

impl<'a, T: Build> Reader<'a, T> {
    fn line(&self) -> usize {
        self.piece.lines_before + self.tokens.line
    }

    fn document(&mut self, rest: Rest) -> Result<Option<Document<T>>, Fault> {
        let document = match self.tokens.next()? {
            Token::End => return Ok(None),
            Token::Scalar(text, Tag::Plain | Tag::Null) if Scalar::of_plain(&text) == Scalar::Null => None,
            token => {
                let line = self.line();
                Some(Document { value: self.value(token, 0)?.on_line(line), line })
            }
        };
        if rest == Rest::Refuse && !matches!(self.tokens.next()?, Token::End) {
            return Err(Fault::Invalid("a second document starts without `---` before it"));
        }
        Ok(document)
    }

    fn value(&mut self, token: Token<'a>, depth: usize) -> Result<T, Fault> {
        match token {
            Token::Scalar(text, Tag::Binary) => Ok(T::scalar(Scalar::String(&binary(&text)?))),
            Token::Scalar(text, tag) => scalar(&text, tag),
            Token::List => self.list(depth + 1),
            Token::Map => {
                let start = self.entries.len();
                self.read_entries(depth + 1)?;
                Ok(T::map(self.entries.drain(start..)))
            }
            Token::End => Err(Fault::Invalid("a value is missing")),
        }
    }

    /// The next token inside a map or list, or `None` at its end.
    fn next_inside(&mut self, depth: usize) -> Result<Option<Token<'a>>, Fault> {
        if depth > MAX_DEPTH {
            return Err(Fault::too_deep());
        }
        Ok(Some(self.tokens.next()?).filter(|token| !matches!(token, Token::End)))
    }

    fn list(&mut self, depth: usize) -> Result<T, Fault> {
        let mut items = Vec::new();
        while let Some(token) = self.next_inside(depth)? {
            let line = self.line();
            items.push(self.value(token, depth)?.on_line(line));
        }
        Ok(T::list(items))
    }

    fn read_entries(&mut self, depth: usize) -> Result<(), Fault> {
        let (mut seen, mut object_keys) = (BTreeSet::new(), ObjectKeys::default());
        let start = self.entries.len();
        while let Some(token) = self.next_inside(depth)? {
            let Token::Scalar(text, tag) = token else {
                return Err(Fault::Invalid("a map or list cannot be a key; is this a `{{ template }}` left unfilled?"));
            };
            if text == "<<" && matches!(tag, Tag::Plain | Tag::Merge) {
                let own_entries = self.entries.len() - start;
                self.merge(depth)?;
                if T::KEYS_OF_GO_V3 {
                    self.entries[start..].rotate_left(own_entries);
                }
                continue;
            }
            if T::OWN_FORMAT && !seen.insert(text.clone()) {
                return Err(Fault::RepeatedKey(text.into_owned()));
            }
            if T::HOLDS_OBJECTS && object_keys.add(&text) {
                return Err(Fault::Invalid(RUN_TOGETHER));
            }
            let (key, line) = (if T::OWN_FORMAT { text } else { key::<T>(text, tag)? }, self.line());
            let token = self.tokens.next()?;
            let value = self.value(token, depth)?;
            self.entries.push((key, value.on_line(line)));
        }
        Ok(())
    }

    /// Adds the entries that a `<<` key names. They override keys before it, unlike in the YAML specification.
    fn merge(&mut self, depth: usize) -> Result<(), Fault> {
        const NOT_A_MAP: Fault = Fault::Invalid("`<<` needs a map or a list of maps");
        match self.tokens.next()? {
            Token::Map => self.read_entries(depth + 1),
            Token::List => {
                let start = self.entries.len();
                let mut maps = Vec::new();
                while let Some(token) = self.next_inside(depth)? {
                    let Token::Map = token else { return Err(NOT_A_MAP) };
                    self.read_entries(depth + 1)?;
                    maps.push(self.entries.split_off(start));
                }
                // Of several maps, the first wins.
                self.entries.extend(maps.into_iter().rev().flatten());
                Ok(())
            }
            _ => Err(NOT_A_MAP),
        }
    }
}

#[inline]
pub(super) fn scalar<T: Build>(text: &str, tag: Tag) -> Result<T, Fault> {
    match resolve(text, tag)? {
        Scalar::Float(number) if !number.is_finite() => {
            Err(Fault::Invalid("Kubernetes has no infinite numbers and no NaN; put the value in quotes"))
        }
        scalar if tag == Tag::Plain => Ok(T::plain(text, scalar)),
        _ if tag == Tag::Folded => Ok(T::folded(text)),
        scalar => Ok(T::scalar(scalar)),
    }
}

#[inline]
fn resolve(text: &str, tag: Tag) -> Result<Scalar<'_>, Fault> {
    if matches!(tag, Tag::String | Tag::Folded | Tag::Merge | Tag::Binary) {
        return Ok(Scalar::String(text));
    }
    match (tag, Scalar::of_plain(text)) {
        (Tag::Float, Scalar::Int(number)) => Ok(Scalar::Float(number as f64)),
        (Tag::Plain, scalar)
        | (Tag::Null, scalar @ Scalar::Null)
        | (Tag::Bool, scalar @ Scalar::Bool(_))
        | (Tag::Int, scalar @ (Scalar::Int(_) | Scalar::Uint(_)))
        | (Tag::Float, scalar @ Scalar::Float(_)) => Ok(scalar),
        _ => Err(Fault::Invalid("the value is not of the type that its `!!` tag names")),
    }
}

#[inline]
pub(super) fn key<T: Build>(text: Cow<'_, str>, tag: Tag) -> Result<Cow<'_, str>, Fault> {
    Ok(match resolve(&text, tag)? {
        Scalar::Bool(_) | Scalar::Int(_) | Scalar::Float(_) if T::KEYS_OF_GO_V3 => text,
        Scalar::String(_) if tag == Tag::Binary => binary(&text)?.into(),
        Scalar::String(_) => text,
        Scalar::Bool(flag) => flag.to_string().into(),
        Scalar::Int(number) => number.to_string().into(),
        // Kubernetes rounds such a key to single precision.
        Scalar::Float(number) => spell_float(number as f32).into(),
        Scalar::Uint(_) => return Err(Fault::Invalid("the number is too large for a key; put it in quotes")),
        Scalar::Null => return Err(Fault::Invalid("a key cannot be empty or null; put it in quotes")),
    })
}

fn binary(text: &str) -> Result<String, Fault> {
    let bytes = base64::engine::general_purpose::STANDARD
        .decode(text.replace(['\r', '\n'], ""))
        .map_err(|_| Fault::Invalid("the `!!binary` value is not base64"))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
