//! Building clusters. `short` and `long` need the hosts of scripts/test-hosts, and the others need none.

mod file;
mod long;
mod packing;
mod short;
mod site;
mod starter;
