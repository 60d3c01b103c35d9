//! Whether a release is up, what its revisions changed, and what a run says about where it works and how it failed.

mod changes;
mod health;
mod messages;
