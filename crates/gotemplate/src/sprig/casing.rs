//! Upper and lower case, and the naming styles.

use std::sync::LazyLock;

use regex::Regex;

use super::Family;
use crate::{Args, CallResult, Function, Param, limits};

const TEXT: &[Param] = &[Param::Str];

pub(super) const FUNCTIONS: Family = &[
    ("upper", Function::new(TEXT, |_, args| recase(args, |text| text.chars().map(upper).collect()))),
    ("lower", Function::new(TEXT, |_, args| recase(args, |text| text.chars().map(lower).collect()))),
    ("title", Function::new(TEXT, |_, args| recase(args, |text| at_word_starts(text, ends_title_word, title)))),
    ("untitle", Function::new(TEXT, |_, args| recase(args, |text| at_word_starts(text, char::is_whitespace, lower)))),
    ("swapcase", Function::new(TEXT, |_, args| recase(args, swap_case))),
    ("camelcase", Function::new(TEXT, |_, args| recase(args, pascal_case))),
    ("snakecase", Function::new(TEXT, |_, args| recase(args, |text| joined_lower_case(text, '_')))),
    ("kebabcase", Function::new(TEXT, |_, args| recase(args, |text| joined_lower_case(text, '-')))),
];

fn recase(args: Args, change: fn(&str) -> String) -> CallResult {
    limits::spend(args.str(0).len() / 2);
    Ok(change(&args.string(0).to_lossy()).into())
}

/// Go maps one character to one, so `ß` stays as it is.
fn upper(character: char) -> char {
    let mut mapped = character.to_uppercase();
    mapped.next().filter(|_| mapped.len() == 0).unwrap_or(character)
}

fn lower(character: char) -> char {
    character.to_lowercase().next().unwrap_or(character)
}

/// Upper case, but for the digraphs that have a form of their own, and Georgian, which has none.
fn title(character: char) -> char {
    match character {
        'Ǆ'..='ǆ' => 'ǅ',
        'Ǉ'..='ǉ' => 'ǈ',
        'Ǌ'..='ǌ' => 'ǋ',
        'Ǳ'..='ǳ' => 'ǲ',
        'ა'..='ჿ' => character,
        _ => upper(character),
    }
}

fn swap_case(text: &str) -> String {
    let previous = std::iter::once(' ').chain(text.chars());
    let swap = |(this, previous): (char, char)| match this.is_lowercase() {
        true if previous.is_whitespace() => title(this),
        true => upper(this),
        false => lower(this),
    };
    text.chars().zip(previous).map(swap).collect()
}

fn ends_title_word(character: char) -> bool {
    character.is_whitespace() || character.is_ascii() && !character.is_ascii_alphanumeric() && character != '_'
}

fn at_word_starts(text: &str, ends_word: fn(char) -> bool, change: fn(char) -> char) -> String {
    let previous = std::iter::once(' ').chain(text.chars());
    text.chars().zip(previous).map(|(this, previous)| if ends_word(previous) { change(this) } else { this }).collect()
}

fn is_connector(character: char) -> bool {
    matches!(character, '-' | '_') || character.is_whitespace()
}

/// Drops one connector between words. A word's first letter goes up, and capitals that follow a capital go down.
fn pascal_case(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    let (mut seen_word, mut in_word, mut in_capitals) = (false, false, false);
    for character in text.chars() {
        if is_connector(character) {
            out.push(character);
        } else if in_word {
            in_capitals &= character.is_uppercase();
            out.push(if in_capitals { lower(character) } else { character });
        } else {
            if seen_word {
                out.pop();
            }
            (seen_word, in_capitals) = (true, character.is_uppercase());
            out.push(upper(character));
        }
        in_word = !is_connector(character);
    }
    // Sprig repeats the last character of a text that has no word.
    out.extend(text.chars().next_back().filter(|_| !seen_word));
    out
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Connector,
    Punctuation,
    Capital,
    Letter,
    Digit,
    Other,
}

fn is_punctuation(character: char) -> bool {
    static UNICODE: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"\p{P}").ok());
    if character.is_ascii() {
        return character.is_ascii_punctuation() && !"$+<=>^`|~".contains(character);
    }
    UNICODE.as_ref().is_some_and(|class| class.is_match(character.encode_utf8(&mut [0; 4])))
}

fn class_of(character: char) -> Class {
    match character {
        _ if is_connector(character) => Class::Connector,
        _ if character.is_uppercase() => Class::Capital,
        _ if character.is_numeric() => Class::Digit,
        // Han characters do not join with letters into a word.
        '\u{3400}'..='\u{4d85}' | '\u{4e00}'..='\u{9fcc}' | '\u{20000}'..='\u{2b81d}' => Class::Other,
        _ if character.is_alphabetic() => Class::Letter,
        _ if is_punctuation(character) => Class::Punctuation,
        _ => Class::Other,
    }
}

/// Takes the first word off `text`. `HTTPServer` starts with `HTTP`, and `Server` is one word.
fn next_word<'a>(text: &mut &'a str) -> Option<(Class, &'a str)> {
    let class = class_of(text.chars().next()?);
    let skip = |text: &'a str, class| text.trim_start_matches(|character| class_of(character) == class);
    let mut rest =
        if class == Class::Punctuation { text.trim_start_matches(is_punctuation) } else { skip(text, class) };
    if class == Class::Capital && rest.starts_with(|character| class_of(character) == Class::Letter) {
        rest = match text[..text.len() - rest.len()].char_indices().next_back() {
            Some((last_capital @ 1.., _)) => &text[last_capital..],
            _ => skip(rest, Class::Letter),
        };
    }
    let word = &text[..text.len() - rest.len()];
    *text = rest;
    Some((class, word))
}

/// A number stays with the word before it (`http2`), unless lower-case letters follow it (`http_2xx`).
fn joined_lower_case(mut text: &str, connector: char) -> String {
    use Class::{Connector, Digit, Letter, Punctuation};
    let mut out = String::with_capacity(text.len());
    let (mut previous, mut in_number) = (Connector, false);
    while let Some((class, word)) = next_word(&mut text) {
        let is_parted = match (previous, class) {
            (Connector | Punctuation, _) | (_, Connector | Punctuation) => false,
            (_, Letter | Digit) if in_number => false,
            (_, Digit) => text.starts_with(|character| class_of(character) == Letter),
            _ => true,
        };
        if is_parted {
            out.push(connector);
        }
        out.extend(word.chars().map(|character| if class == Connector { connector } else { lower(character) }));
        (previous, in_number) = (class, class == Digit || in_number && class == Letter);
    }
    out
}
