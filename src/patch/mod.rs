//! Patch layers: changes laid over the objects of any source. `docs/guides/patches.md` is the reference.

mod apply;
mod builder;
mod fields;
mod file;
mod flags;
mod guards;
mod image_ref;
mod images;
mod layer;
mod lists;
mod pod;
mod resources;
mod tally;
mod target;
#[cfg(test)]
mod tests;

use deployer_patch::{names, selector, strategic};

pub(crate) use apply::apply_layers;
pub use builder::Patch;
pub(crate) use image_ref::ImageRef;
pub use images::ImageRule;
pub(crate) use images::images_of;
pub(crate) use pod::{RESTART_ANNOTATION, can_roll};
pub(crate) use tally::ImageTally;
pub use target::Target;
