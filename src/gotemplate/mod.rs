//! Go's template language, its values and the Sprig functions.
