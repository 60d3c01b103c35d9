//! Patch layers.
