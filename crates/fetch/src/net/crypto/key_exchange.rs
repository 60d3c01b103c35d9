//! A client's side of the key exchange.

use ml_kem::{Decapsulate, DecapsulationKey768, KeyExport, Seed};
use ring::agreement::{self, Algorithm, EphemeralPrivateKey, UnparsedPublicKey};
use ring::rand::SystemRandom;
use rustls::crypto::{ActiveKeyExchange, GetRandomFailed, SecureRandom, SharedSecret, SupportedKxGroup};
use rustls::{Error, NamedGroup, PeerMisbehaved, ProtocolVersion};

use super::OperatingSystem;

/// In the order of preference. The first combines X25519 with the post-quantum ML-KEM-768, and puts the part of ML-KEM
/// first in each key share and in the secret.
pub(super) static GROUPS: [Group; 4] = [
    Group { name: NamedGroup::X25519MLKEM768, curve: &agreement::X25519 },
    Group { name: NamedGroup::X25519, curve: &agreement::X25519 },
    Group { name: NamedGroup::secp256r1, curve: &agreement::ECDH_P256 },
    Group { name: NamedGroup::secp384r1, curve: &agreement::ECDH_P384 },
];

const X25519_KEY_BYTES: usize = 32;
const INVALID_SHARE: Error = Error::PeerMisbehaved(PeerMisbehaved::InvalidKeyShare);

#[derive(Debug)]
pub(super) struct Group {
    name: NamedGroup,
    curve: &'static Algorithm,
}

impl Group {
    fn is_hybrid(&self) -> bool {
        self.name == NamedGroup::X25519MLKEM768
    }
}

impl SupportedKxGroup for Group {
    fn start(&self) -> Result<Box<dyn ActiveKeyExchange>, Error> {
        let ml_kem_key = self.is_hybrid().then(new_ml_kem_key).transpose()?;
        let curve_key = EphemeralPrivateKey::generate(self.curve, &SystemRandom::new()).map_err(|_| GetRandomFailed)?;
        let mut share = Vec::from_iter(ml_kem_key.iter().flat_map(|key| key.encapsulation_key().to_bytes()));
        share.extend(curve_key.compute_public_key().map_err(|_| GetRandomFailed)?.as_ref());
        Ok(Box::new(Exchange { name: self.name, ml_kem_key, curve_key, share }))
    }

    fn name(&self) -> NamedGroup {
        self.name
    }

    fn usable_for_version(&self, version: ProtocolVersion) -> bool {
        !self.is_hybrid() || version == ProtocolVersion::TLSv1_3
    }
}

fn new_ml_kem_key() -> Result<DecapsulationKey768, GetRandomFailed> {
    let mut seed = Seed::default();
    OperatingSystem.fill(&mut seed)?;
    Ok(DecapsulationKey768::from_seed(seed))
}

/// The private keys of one handshake, and the public share that is sent to the server.
struct Exchange {
    name: NamedGroup,
    ml_kem_key: Option<DecapsulationKey768>,
    curve_key: EphemeralPrivateKey,
    share: Vec<u8>,
}

impl ActiveKeyExchange for Exchange {
    fn complete(self: Box<Self>, server_share: &[u8]) -> Result<SharedSecret, Error> {
        let Some(ml_kem_key) = &self.ml_kem_key else { return agree(self.curve_key, server_share, &[]) };
        let (ciphertext, curve_share) = server_share.split_last_chunk::<X25519_KEY_BYTES>().ok_or(INVALID_SHARE)?;
        let ml_kem_secret = ml_kem_key.decapsulate_slice(ciphertext).map_err(|_| INVALID_SHARE)?;
        agree(self.curve_key, curve_share, &ml_kem_secret)
    }

    /// The X25519 key is also offered by itself, which saves a round trip with a server that does not know ML-KEM.
    fn hybrid_component(&self) -> Option<(NamedGroup, &[u8])> {
        self.ml_kem_key.as_ref()?;
        Some((NamedGroup::X25519, self.share.last_chunk::<X25519_KEY_BYTES>()?))
    }

    fn complete_hybrid_component(self: Box<Self>, server_share: &[u8]) -> Result<SharedSecret, Error> {
        agree(self.curve_key, server_share, &[])
    }

    fn pub_key(&self) -> &[u8] {
        &self.share
    }

    fn group(&self) -> NamedGroup {
        self.name
    }
}

/// Returns `first_part`, followed by the secret that the two keys agree on.
fn agree(ours: EphemeralPrivateKey, theirs: &[u8], first_part: &[u8]) -> Result<SharedSecret, Error> {
    let theirs = UnparsedPublicKey::new(ours.algorithm(), theirs);
    agreement::agree_ephemeral(ours, &theirs, |secret| [first_part, secret].concat().into()).map_err(|_| INVALID_SHARE)
}
