//! The tests that take too long for every change. `scripts/test-hosts long` runs them.

mod backups;
mod building;
mod certificates;
mod client;
mod released;
mod settings;
mod upgrades;
