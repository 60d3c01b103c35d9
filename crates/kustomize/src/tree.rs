//! YAML as kustomize holds it during a build.
//!
//! Plain JSON would not do, as the result depends on how a scalar was written. A patch that puts `5` in the place of
//! `"3"` gives a string, and a field that was left blank is dropped where one that says `null` is kept.

use std::borrow::Cow;
use std::sync::LazyLock;

use deployer_core::yaml::{Build, Scalar as Meaning};
use deployer_patch::strategic::{Fields, Tree};
use regex::Regex;
use serde_json::Value;

#[derive(Clone, PartialEq)]
pub enum Yaml {
    Scalar(Scalar),
    List(Vec<Yaml>),
    Map(Fields<Yaml>),
}

#[derive(Clone, Default)]
pub struct Scalar {
    pub text: String,
    pub form: Form,
    /// Set where one label or annotation was put into several places of an object. To kustomize they are one value.
    pub link: Option<Link>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Form {
    /// No quotes, and the spelling decides the type.
    #[default]
    Typed,
    /// A string with no quotes.
    Bare,
    /// A string in quotes or in a `|` block.
    Quoted,
    /// A string in a `>` block.
    Folded,
}

#[derive(Clone, Copy)]
pub struct Link {
    pub number: u32,
    /// Whether the other places have yet to follow a change in this one.
    pub is_ahead: bool,
}

/// Items are matched by their text, so the port `80` is the port `"80"`.
impl PartialEq for Scalar {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Scalar {
    pub fn meaning(&self) -> Meaning<'_> {
        match self.form {
            Form::Typed => meaning_of(&self.text),
            Form::Bare | Form::Quoted | Form::Folded => Meaning::String(&self.text),
        }
    }

    /// Changes the text, and keeps the form.
    pub fn set_text(&mut self, text: impl Into<String>) {
        self.text = text.into();
        self.link.iter_mut().for_each(|link| link.is_ahead = true);
    }

    fn into_json(self) -> Value {
        match (self.form, self.meaning()) {
            (Form::Typed, Meaning::String(text)) => timestamp(text).unwrap_or(self.text).into(),
            (Form::Folded, _) => refolded(&self.text).into(),
            (_, Meaning::String(_)) => self.text.into(),
            (_, other) => Value::scalar(other),
        }
    }
}

/// As in Kubernetes, except that `yes`, `on` and their like are strings.
fn meaning_of(text: &str) -> Meaning<'_> {
    match Meaning::of_plain(text) {
        Meaning::Bool(_) if !text.starts_with(['t', 'T', 'f', 'F']) => Meaning::String(text),
        Meaning::Float(number) if !number.is_finite() => Meaning::String(text),
        meaning => meaning,
    }
}

/// The full RFC 3339 form, which is what kustomize makes of a date or a time that has no quotes.
fn timestamp(text: &str) -> Option<String> {
    static FORMAT: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let time = r"([Tt ])([0-9]{1,2}):([0-9]{1,2}):([0-9]{1,2})(\.[0-9]+)?(Z|[+-][0-9]{2}:[0-9]{2})?";
        Regex::new(&format!("^([0-9]{{4}})-([0-9]{{1,2}})-([0-9]{{1,2}})(?:{time})?$")).ok()
    });
    if !matches!(text.as_bytes(), [b'0'..=b'9', _, _, b'0'..=b'9', b'-', b'0'..=b'9', ..]) {
        return None;
    }
    let parts = FORMAT.as_ref()?.captures(text)?;
    let part = |index| parts.get(index).map_or("", |part| part.as_str());
    let number = |index| part(index).parse::<i8>().unwrap_or_default();
    if matches!(part(4), "T" | "t") == part(9).is_empty() {
        return None;
    }
    let time =
        jiff::civil::DateTime::new(part(1).parse().ok()?, number(2), number(3), number(5), number(6), number(7), 0);
    let fraction = part(8).get(..10).unwrap_or(part(8)).trim_end_matches('0').trim_end_matches('.');
    let zone = if matches!(part(9), "" | "+00:00" | "-00:00") { "Z" } else { part(9) };
    Some(format!("{}{fraction}{zone}", time.ok()?))
}

/// What is left of a `>` block once kustomize has written it and read it again.
///
/// It gains an empty line before each indented one. A text that starts indented loses a break between other lines.
fn refolded(text: &str) -> String {
    let is_odd = |c: char| (c.is_control() && c != '\n' && c != '\t') || c > '\u{fffd}';
    // Such a text is written in quotes, which is exact.
    if text.ends_with(' ') || text.contains(" \n") || text.contains(is_odd) {
        return text.to_owned();
    }
    let is_flush = |text: &str| !text.starts_with([' ', '\t']);
    let starts_flush = is_flush(text.trim_start_matches('\n'));
    let (mut result, mut rest) = (String::new(), text);
    while !rest.is_empty() {
        let (line, after) = rest.split_at(rest.find('\n').unwrap_or(rest.len()));
        rest = after.trim_start_matches('\n');
        let breaks = &after[..after.len() - rest.len()];
        result.push_str(line);
        result.extend(match (!line.is_empty() && is_flush(line), starts_flush) {
            (true, true) if !is_flush(rest) || (rest.is_empty() && breaks.len() > 1) => [breaks, "\n"],
            (true, false) if is_flush(rest) && !rest.is_empty() => {
                [&breaks[1..], if breaks.len() == 1 { " " } else { "" }]
            }
            _ => [breaks, ""],
        });
    }
    result
}

static NULL: Yaml = Yaml::Scalar(Scalar { text: String::new(), form: Form::Typed, link: None });

impl Default for Yaml {
    fn default() -> Self {
        Self::Scalar(Scalar::default())
    }
}

impl Yaml {
    pub fn of(text: impl Into<String>, form: Form) -> Self {
        Self::Scalar(Scalar { text: text.into(), form, link: None })
    }

    /// A string, in quotes if it needs some.
    pub fn string(text: impl Into<String>) -> Self {
        let text = text.into();
        let can_be_bare = matches!(Meaning::of_plain(&text), Meaning::String(_)) && !text.contains('\n');
        Self::of(text, if can_be_bare { Form::Bare } else { Form::Quoted })
    }

    pub fn empty_map() -> Self {
        Self::Map(Fields::new())
    }

    /// The field `key`, or null.
    pub fn at(&self, key: &str) -> &Self {
        self.field(key).unwrap_or(&NULL)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Self> {
        self.as_map_mut()?.get_mut(key)
    }

    /// The field `key`, which is made if need be. Anything but a map is first replaced by one.
    pub fn entry(&mut self, key: &str) -> &mut Self {
        match self {
            Self::Map(fields) => fields.entry(key.to_owned()).or_default(),
            other => {
                *other = Self::empty_map();
                other.entry(key)
            }
        }
    }

    pub fn remove(&mut self, key: &str) -> Option<Self> {
        self.as_map_mut()?.remove(key)
    }

    pub fn as_map_mut(&mut self) -> Option<&mut Fields<Self>> {
        if let Self::Map(fields) = self { Some(fields) } else { None }
    }

    /// The items of a list. Anything else has none.
    pub fn items(&self) -> &[Self] {
        self.as_list().unwrap_or_default()
    }

    pub fn items_mut(&mut self) -> &mut [Self] {
        if let Self::List(items) = self { items } else { &mut [] }
    }

    /// The entries of a map. Anything else has none.
    pub fn pairs(&self) -> impl Iterator<Item = (&String, &Self)> {
        self.entries().into_iter().flatten()
    }

    /// A scalar as it was written, even a null. Anything else is empty.
    pub fn written(&self) -> &str {
        if let Self::Scalar(scalar) = self { &scalar.text } else { "" }
    }

    /// As `written`, but a null is empty too.
    pub fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    /// Whether it is a null that was written as nothing at all.
    pub fn is_blank(&self) -> bool {
        matches!(self, Self::Scalar(Scalar { text, form: Form::Typed, .. }) if text.is_empty())
    }

    /// Puts `value` here, as a patch would.
    pub fn assign(&mut self, value: &Self) {
        *self = value.in_place_of(self);
    }

    pub fn assign_string(&mut self, text: &str) {
        self.assign(&Self::string(text));
    }

    pub fn for_each_scalar(&mut self, visit: &mut impl FnMut(&mut Scalar)) {
        match self {
            Self::Scalar(scalar) => visit(scalar),
            Self::List(items) => items.iter_mut().for_each(|item| item.for_each_scalar(visit)),
            Self::Map(fields) => fields.values_mut().for_each(|value| value.for_each_scalar(visit)),
        }
    }

    /// Forgets how the scalars were written, as a trip through JSON does.
    pub fn forget_spelling(&mut self) {
        self.for_each_scalar(&mut |scalar| {
            if let Self::Scalar(respelt) = Self::from(std::mem::take(scalar).into_json()) {
                *scalar = respelt;
            }
        });
    }

    pub fn into_json(self) -> Value {
        match self {
            Self::Scalar(scalar) => scalar.into_json(),
            Self::List(items) => items.into_iter().map(Self::into_json).collect(),
            Self::Map(fields) => fields.into_iter().map(|(key, value)| (key, value.into_json())).collect(),
        }
    }
}

/// Escapes in JSON text what Go escapes besides.
pub fn with_go_escapes(json: &str) -> String {
    let escape = |text: String, c: char| text.replace(c, &format!("\\u{:04x}", u32::from(c)));
    ['<', '>', '&', '\u{2028}', '\u{2029}'].into_iter().fold(json.to_owned(), escape)
}

impl From<Value> for Yaml {
    fn from(value: Value) -> Self {
        match value {
            Value::String(text) => Self::string(text),
            Value::Array(items) => Self::List(items.into_iter().map(Self::from).collect()),
            Value::Object(map) => Self::Map(map.into_iter().map(|(key, value)| (key, value.into())).collect()),
            other => Self::of(other.to_string(), Form::Typed),
        }
    }
}

impl From<Vec<Self>> for Yaml {
    fn from(items: Vec<Self>) -> Self {
        Self::List(items)
    }
}

impl Build for Yaml {
    const HOLDS_OBJECTS: bool = true;
    const KEYS_OF_GO_V3: bool = true;

    fn scalar(scalar: Meaning<'_>) -> Self {
        match scalar {
            Meaning::String(text) => Self::of(text, Form::Quoted),
            other => Value::scalar(other).into(),
        }
    }

    fn plain(written: &str, meaning: Meaning<'_>) -> Self {
        let is_string = match meaning {
            Meaning::String(_) => timestamp(written).is_none(),
            Meaning::Bool(_) => matches!(meaning_of(written), Meaning::String(_)),
            _ => false,
        };
        Self::of(written, if is_string { Form::Bare } else { Form::Typed })
    }

    fn folded(text: &str) -> Self {
        Self::of(text, Form::Folded)
    }

    fn list(items: Vec<Self>) -> Self {
        Self::List(items)
    }

    fn map<'a>(entries: impl ExactSizeIterator<Item = (Cow<'a, str>, Self)>) -> Self {
        let mut fields = Fields::new();
        fields.extend(entries.map(|(key, value)| (key.into_owned(), value)));
        Self::Map(fields)
    }
}

impl Tree for Yaml {
    fn is_null(&self) -> bool {
        matches!(self, Self::Scalar(scalar) if scalar.meaning() == Meaning::Null)
    }

    fn as_str(&self) -> Option<&str> {
        if let (Self::Scalar(scalar), false) = (self, self.is_null()) { Some(&scalar.text) } else { None }
    }

    fn as_list(&self) -> Option<&[Self]> {
        if let Self::List(items) = self { Some(items) } else { None }
    }

    fn entries(&self) -> Option<impl Iterator<Item = (&String, &Self)>> {
        if let Self::Map(fields) = self { Some(fields.iter()) } else { None }
    }

    fn field(&self, key: &str) -> Option<&Self> {
        if let Self::Map(fields) = self { fields.get(key) } else { None }
    }

    fn into_list(self) -> Vec<Self> {
        if let Self::List(items) = self { items } else { Vec::new() }
    }

    fn into_fields(self) -> Fields<Self> {
        if let Self::Map(fields) = self { fields } else { Fields::new() }
    }

    fn from_fields(fields: Fields<Self>) -> Self {
        Self::Map(fields)
    }

    /// The quotes of the former value stay, or their absence does.
    fn in_place_of(&self, former: &Self) -> Self {
        let (Self::Scalar(new), Self::Scalar(old), false) = (self, former, former.is_blank()) else {
            return self.clone();
        };
        let form = match (old.form, new.form) {
            (form @ (Form::Quoted | Form::Folded), _) => form,
            (_, Form::Quoted | Form::Folded) => Form::Bare,
            (_, form) => form,
        };
        Self::Scalar(Scalar {
            text: new.text.clone(),
            form,
            link: old.link.map(|link| Link { is_ahead: true, ..link }),
        })
    }
}
