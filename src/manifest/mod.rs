//! Objects, and how they are read from files and put in order.

mod object;

pub(crate) use object::{Object, entry};
