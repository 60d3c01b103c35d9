//! Objects, and how they are read from files and put in order.

mod files;
mod object;
mod order;
mod quantity;
mod rendered;
#[cfg(test)]
mod tests;
mod text;

pub use files::files_at;
pub use object::{Object, entry, is_built_in};
pub use order::install_rank;
pub use quantity::{billionths, same_quantity};
pub use rendered::{Document, Package, Rendered, objects_of, placed_in};
pub use text::{from_value, parse, parse_stored, to_yaml};
