//! Patch layers, through the commands and beside kubectl.

mod command;
mod like_kubectl;
mod reach;
