//! The cryptography for TLS, with random numbers that come straight from the operating system.
//!
//! rustls uses aws-lc, whose own generator times the CPU for some 30 ms before it gives a first random number. That is
//! longer than a whole run with nothing to change, and only an environment variable of the build can switch it off. So
//! the steps of a handshake that need random numbers use ring, and aws-lc does the rest.
//!
//! rustls has a provider for ring, but it has no post-quantum key exchange. Enabling it would also make
//! `ClientConfig::builder` panic in programs that use this library, as rustls would no longer know which to choose.

mod key_exchange;
mod signing;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use ring::rand::{SecureRandom as _, SystemRandom};
use rustls::crypto::{CryptoProvider, GetRandomFailed, SecureRandom, aws_lc_rs};

/// The cryptography that the program has chosen for rustls, or ours if it has chosen none.
pub(super) fn provider() -> Arc<CryptoProvider> {
    CryptoProvider::get_default().cloned().unwrap_or_else(|| Arc::new(own_provider()))
}

fn own_provider() -> CryptoProvider {
    CryptoProvider {
        secure_random: &OperatingSystem,
        kx_groups: key_exchange::GROUPS.iter().map(|group| group as _).collect(),
        key_provider: &signing::KeyLoader,
        ..aws_lc_rs::default_provider()
    }
}

#[derive(Debug)]
struct OperatingSystem;

impl SecureRandom for OperatingSystem {
    fn fill(&self, bytes: &mut [u8]) -> Result<(), GetRandomFailed> {
        SystemRandom::new().fill(bytes).map_err(|_| GetRandomFailed)
    }
}
