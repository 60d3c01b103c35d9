//! The Sprig functions, as Helm offers them. `docs/reference/functions.md` lists them, and where they differ.
//!
//! Where Sprig panics, a function here returns an error, which a template cannot tell apart. So most `must…`
//! functions are only another name for the plain one.

mod casing;
pub mod cast;
pub mod crypto;
mod decimal;
mod dicts;
mod encoding;
pub mod json;
mod lists;
mod logic;
mod math;
mod paths;
pub mod random;
pub mod regex;
mod semver;
mod strings;
pub mod time;
pub mod url;
mod words;

use std::sync::LazyLock;

use foldhash::HashMap;

use super::Function;

/// A family of functions. One that has several names lists them all, parted by spaces.
pub type Family = &'static [(&'static str, Function)];

const FAMILIES: [Family; 16] = [
    casing::FUNCTIONS,
    cast::FUNCTIONS,
    crypto::FUNCTIONS,
    dicts::FUNCTIONS,
    encoding::FUNCTIONS,
    json::FUNCTIONS,
    lists::FUNCTIONS,
    logic::FUNCTIONS,
    math::FUNCTIONS,
    paths::FUNCTIONS,
    random::FUNCTIONS,
    regex::FUNCTIONS,
    semver::FUNCTIONS,
    strings::FUNCTIONS,
    time::FUNCTIONS,
    url::FUNCTIONS,
];

static BY_NAME: LazyLock<HashMap<&str, Function>> = LazyLock::new(|| all().collect());

/// The Sprig function of this name.
pub fn find(name: &str) -> Option<Function> {
    BY_NAME.get(name).copied()
}

/// Every function, once under each of its names.
pub fn all() -> impl Iterator<Item = (&'static str, Function)> {
    FAMILIES.into_iter().flatten().flat_map(|(names, function)| names.split(' ').map(|name| (name, *function)))
}
