//! Ensuring plain objects, and what "ensure" means for every source.

mod autoscalers;
mod drift;
mod errors;
mod files;
mod jobs;
mod kubeconfig;
mod leftovers;
mod library;
mod pairs;
mod plans;
mod previews;
mod repeats;
mod scale;
mod strings;
mod traps;
mod usage;
