//! Objects, and how they are read from files and put in order.

mod files;
mod object;
mod order;
mod quantity;
#[cfg(test)]
mod tests;
mod text;

pub(crate) use files::{load, read};
pub(crate) use object::{Object, entry, is_built_in};
pub(crate) use order::install_rank;
pub(crate) use quantity::{billionths, same_quantity};
pub(crate) use text::{from_value, parse, parse_stored, to_yaml};
