//! What all crates of deployer share: errors, reports and events, YAML, versions, and Kubernetes objects.
//!
//! Use it through the crate `deployer`. Only what that exports is stable.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

pub mod cancel;
mod declare;
pub mod error;
pub mod event;
pub mod files;
pub mod links;
pub mod manifest;
pub mod mask;
pub mod report;
pub mod saved_plan;
pub mod threads;
pub mod version;
pub mod watchdog;
pub mod yaml;
