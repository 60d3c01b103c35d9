//! The Sprig functions.

use super::Function;

/// The Sprig function of this name.
pub(crate) fn find(_name: &str) -> Option<Function> {
    None
}
