//! The life of a release, and what it survives.

mod commands;
mod crds;
mod helm;
mod hooks;
mod inputs;
mod ownership;
mod recovery;
mod survival;
