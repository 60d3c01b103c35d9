//! Reads a part of a file as a type, with serde. Errors name the key, and have its file and line.
//!
//! An unquoted scalar is a string as it was written, a null is an absent key, and one item alone is a list.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::{self, DeserializeOwned, DeserializeSeed, IntoDeserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use crate::error::{Error, Result};
use crate::yaml::node::{Content, Node, suggest};

/// Reads `node`, which messages call `what`. A key that `T` does not have is an error.
pub(crate) fn read<T: DeserializeOwned>(node: &Node, what: &str) -> Result<T> {
    Reader::new(node, what.to_owned()).read(PhantomData).map_err(|failure| failure.0)
}

/// Reads the keys of `node` that `T` has, and leaves the others for another type.
pub(crate) fn read_known_keys<T: DeserializeOwned>(node: &Node) -> Result<T> {
    Reader { node, what: "it".into(), is_strict: false }.read(PhantomData).map_err(|failure| failure.0)
}

/// A value, and the part of the file that it was read from.
#[derive(Clone, Deserialize)]
pub(crate) struct Located<T> {
    #[serde(deserialize_with = "current_node")]
    pub node: Node,
    pub value: T,
}

impl<T: JsonSchema> JsonSchema for Located<T> {
    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        T::json_schema(generator)
    }
}

pub(crate) type Text = Located<String>;
pub(crate) type TextMap = Located<BTreeMap<String, String>>;
/// A map with any content.
pub(crate) type Tree = Located<Map<String, Value>>;

impl Text {
    /// Gives any error of `parse` the place of this text.
    pub fn parse_with<T>(&self, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        parse(&self.value).map_err(|error| error.at(self.node.at.clone()))
    }

    pub fn of(node: &Node) -> Option<Self> {
        Some(Self { value: node.text()?.to_owned(), node: node.clone() })
    }
}

impl TextMap {
    /// In the order of the file.
    pub fn entries(&self) -> impl Iterator<Item = (&str, Text)> {
        let entries = self.node.expect_map("").unwrap_or_default().iter();
        entries.filter_map(|(key, value)| Some((key.as_str(), Text::of(value)?)))
    }
}

pub(crate) fn one_or_many(node: &Node) -> &[Node] {
    match &node.content {
        Content::List(items) => items,
        _ if node.is_null() => &[],
        _ => std::slice::from_ref(node),
    }
}

pub(crate) fn duration<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Duration>, D::Error> {
    let span = String::deserialize(input)?.parse::<jiff::SignedDuration>().ok();
    let duration = span.and_then(|span| Duration::try_from(span).ok()).filter(|duration| !duration.is_zero());
    duration.map(Some).ok_or_else(|| de::Error::custom("must be a time such as 90s or 5m"))
}

thread_local! {
    /// Serde passes on only plain data, so the reader leaves a node here for [`current_node`].
    static CURRENT_NODE: Cell<Option<Node>> = const { Cell::new(None) };
}

fn current_node<'de, D: Deserializer<'de>>(input: D) -> Result<Node, D::Error> {
    <()>::deserialize(input)?;
    CURRENT_NODE.take().ok_or_else(|| de::Error::custom("can be read only from a file"))
}

/// While the error has no place, its message lacks a subject, as in "must be a time".
#[derive(Debug)]
struct Failure(Error);

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Failure {}

impl de::Error for Failure {
    /// A second line is the hint.
    fn custom<T: Display>(message: T) -> Self {
        Self(match message.to_string().split_once('\n') {
            Some((message, hint)) => Error::input(message).with_hint(hint),
            None => Error::input(message.to_string()),
        })
    }

    fn unknown_variant(variant: &str, known: &'static [&'static str]) -> Self {
        Self(Error::input(format!("cannot be `{variant}`")).with_hint(suggest(variant, known.iter().copied())))
    }

    fn missing_field(key: &'static str) -> Self {
        Self::custom(format_args!("has no `{key}`"))
    }
}

#[derive(Clone)]
struct Reader<'a> {
    node: &'a Node,
    /// What messages call the node.
    what: String,
    is_strict: bool,
}

impl<'a> Reader<'a> {
    fn new(node: &'a Node, what: String) -> Self {
        Self { node, what, is_strict: true }
    }

    fn read<'de, S: DeserializeSeed<'de>>(&self, seed: S) -> Result<S::Value, Failure> {
        seed.deserialize(self).map_err(|Failure(error)| {
            if error.location().is_some() {
                return Failure(error);
            }
            let placed = Error::input(format!("{} {}", self.what, error.message())).at(self.node.at.clone());
            Failure(error.hint().into_iter().fold(placed, Error::with_hint))
        })
    }
}

impl<'de> Deserializer<'de> for &Reader<'_> {
    type Error = Failure;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        self.node.to_json().deserialize_any(visitor).map_err(de::Error::custom)
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        CURRENT_NODE.set(Some(self.node.clone()));
        visitor.visit_unit()
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        visitor.visit_some(self)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        let lacks_braces = self.node.text().is_some_and(|text| text.contains("vars."));
        let hint = lacks_braces.then_some("an expression is written as ${{ … }}");
        let value = self.node.expect_bool(&self.what).map_err(|error| hint.into_iter().fold(error, Error::with_hint));
        visitor.visit_bool(value.map_err(Failure)?)
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        let number = self.node.scalar().and_then(Value::as_u64);
        visitor.visit_u64(number.ok_or_else(|| Failure(self.node.mismatch(&self.what, "a whole number, 0 or more")))?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        visitor.visit_str(self.node.expect_text(&self.what).map_err(Failure)?)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Failure> {
        visitor.visit_enum(self.node.expect_text(&self.what).map_err(Failure)?.into_deserializer())
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        let items = one_or_many(self.node).iter();
        visitor.visit_seq(Items(items.map(|item| Reader::new(item, format!("an item of {}", self.what)))))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        let entries = self.node.expect_map(&self.what).map_err(Failure)?.iter();
        let entries = entries.map(|(key, value)| (key, Reader::new(value, format!("`{key}` in {}", self.what))));
        visitor.visit_map(Entries(entries, None))
    }

    fn deserialize_struct<V: Visitor<'de>>(self, name: &str, keys: &[&str], visitor: V) -> Result<V::Value, Failure> {
        if name == "Located" {
            return visitor.visit_seq(Items([self.clone(), self.clone()].into_iter()));
        }
        if self.is_strict {
            self.node.expect_keys(&self.what, keys).map_err(Failure)?;
        }
        let entries = self.node.expect_map(&self.what).map_err(Failure)?.iter();
        let entries = entries.filter(|(key, value)| keys.contains(&key.as_str()) && !value.is_null());
        visitor.visit_map(Entries(entries.map(|(key, value)| (key, Reader::new(value, format!("`{key}`")))), None))
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 u32 f32 f64 char str bytes byte_buf unit_struct newtype_struct tuple tuple_struct
        identifier ignored_any
    }
}

struct Items<I>(I);

impl<'de, 'a, I: Iterator<Item = Reader<'a>>> SeqAccess<'de> for Items<I> {
    type Error = Failure;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Failure> {
        self.0.next().map(|item| item.read(seed)).transpose()
    }
}

/// The entries that are left, and the value of the key that was read last.
struct Entries<'a, I>(I, Option<Reader<'a>>);

impl<'de, 'a, I: Iterator<Item = (&'a String, Reader<'a>)>> MapAccess<'de> for Entries<'a, I> {
    type Error = Failure;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Failure> {
        let Some((key, value)) = self.0.next() else { return Ok(None) };
        self.1 = Some(value);
        seed.deserialize(key.as_str().into_deserializer()).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Failure> {
        self.1.take().ok_or_else(|| <Failure as de::Error>::custom("has a value with no key"))?.read(seed)
    }
}
