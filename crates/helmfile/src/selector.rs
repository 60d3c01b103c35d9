//! Which releases a run is about.

use std::collections::BTreeMap;

use deployer_core::error::{Error, Result};

/// Conditions on labels, such as `tier=data,name!=db`. All of them must hold.
#[derive(Clone)]
pub struct Selector(Vec<Condition>);

#[derive(Clone)]
struct Condition {
    label: String,
    value: String,
    is_equal: bool,
}

impl Selector {
    pub fn parse(text: &str) -> Result<Self> {
        let condition = |text: &str| {
            let (left, value) = text.split_once('=')?;
            let label = left.strip_suffix('!').unwrap_or(left);
            let is_word = |word: &str| !word.is_empty() && !word.contains(['=', '!', ' ']);
            let condition = Condition { label: label.to_owned(), value: value.to_owned(), is_equal: label == left };
            (is_word(label) && is_word(value)).then_some(condition)
        };
        text.split(',').map(condition).collect::<Option<_>>().map(Self).ok_or_else(|| {
            Error::input(format!("`{text}` is not a selector")).with_hint("write it as in tier=data,name!=db")
        })
    }

    fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        self.0.iter().all(|it| (labels.get(&it.label) == Some(&it.value)) == it.is_equal)
    }

    /// Whether the two ask for different values of one label.
    fn excludes(&self, other: &Self) -> bool {
        let clashes =
            |a: &Condition, b: &Condition| a.is_equal && b.is_equal && a.label == b.label && a.value != b.value;
        self.0.iter().any(|ours| other.0.iter().any(|theirs| clashes(ours, theirs)))
    }
}

/// The selectors that count in one file.
#[derive(Clone, Default)]
pub struct Filter {
    /// Those of the command line.
    asked: Vec<Selector>,
    /// Those of the `helmfiles` item that led here. They count in place of the command line's.
    own: Option<Vec<Selector>>,
    /// Whether no release could match both those of an item on the way here and those of the command line.
    is_excluded: bool,
}

impl Filter {
    pub fn new(asked: &[String]) -> Result<Self> {
        Ok(Self { asked: asked.iter().map(|text| Selector::parse(text)).collect::<Result<_>>()?, ..Self::default() })
    }

    /// The filter of a nested helmfile that has selectors of its own.
    pub fn with_own(&self, own: Vec<Selector>) -> Self {
        let clash = own.iter().all(|own| self.asked.iter().all(|asked| own.excludes(asked)));
        let is_excluded = self.is_excluded || (clash && !own.is_empty() && !self.asked.is_empty());
        Self { asked: self.asked.clone(), own: Some(own), is_excluded }
    }

    /// Whether a release with these labels is a part of the helmfile at all.
    pub fn includes(&self, labels: &BTreeMap<String, String>) -> bool {
        self.own.as_ref().is_none_or(|own| any_matches(own, labels))
    }

    /// Whether the command line asks for it.
    pub fn selects(&self, labels: &BTreeMap<String, String>) -> bool {
        !self.is_excluded && (self.own.is_some() || any_matches(&self.asked, labels))
    }
}

fn any_matches(selectors: &[Selector], labels: &BTreeMap<String, String>) -> bool {
    selectors.is_empty() || selectors.iter().any(|selector| selector.matches(labels))
}
