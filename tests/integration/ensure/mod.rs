//! Ensuring plain objects, and what "ensure" means for every source.

mod drift;
mod errors;
mod files;
mod jobs;
mod kubeconfig;
mod library;
mod previews;
mod scale;
mod traps;
mod usage;
