//! What patch layers and kustomizations share: the strategic merge patch, label selectors, and the syntax of names.
//!
//! Use it through the crate `deployer`. Only what that exports is stable.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

pub mod names;
pub mod selector;
pub mod strategic;
