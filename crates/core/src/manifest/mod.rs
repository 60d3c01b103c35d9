//! Objects, and how they are read from files and put in order.

mod files;
mod object;
mod order;
mod quantity;
#[cfg(test)]
mod tests;
mod text;

pub use files::{load, read};
pub use object::{Object, entry, is_built_in};
pub use order::install_rank;
pub use quantity::{billionths, same_quantity};
pub use text::{from_value, parse, parse_stored, to_yaml};
