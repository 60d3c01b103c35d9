//! The life of a release, and what it survives.

mod commands;
mod crds;
mod data;
mod helm;
mod hooks;
mod inputs;
mod late_kinds;
mod ownership;
mod reads;
mod recovery;
mod rollback;
mod routine;
mod storage;
mod survival;
mod takeover;
mod terminating;
