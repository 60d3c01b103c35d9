//! Versions and constraints.
