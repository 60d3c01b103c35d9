//! One public key, and the arithmetic of checking a signature with it, which `aws-lc-rs` does.

use aws_lc_rs::digest;
use aws_lc_rs::signature::{self as algorithms, RsaPublicKeyComponents, UnparsedPublicKey};

use super::packet::Reader;

const P256: &[u8] = &[0x2a, 0x86, 0x48, 0xce, 0x3d, 0x03, 0x01, 0x07];
const P384: &[u8] = &[0x2b, 0x81, 0x04, 0x00, 0x22];
const P521: &[u8] = &[0x2b, 0x81, 0x04, 0x00, 0x23];
const ED25519: &[u8] = &[0x2b, 0x06, 0x01, 0x04, 0x01, 0xda, 0x47, 0x0f, 0x01];

pub(super) struct Key {
    /// In seconds since 1970.
    pub created: u64,
    /// The key as signatures and its fingerprint cover it.
    pub signed_form: Vec<u8>,
    pub fingerprint: Vec<u8>,
    material: Material,
}

enum Material {
    Rsa(RsaPublicKeyComponents<Vec<u8>>),
    Ecdsa { curve: Vec<u8>, point: Vec<u8> },
    Ed25519(Vec<u8>),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Hash {
    Sha1,
    Sha256,
    Sha384,
    Sha512,
}

impl Key {
    /// `None` for a damaged key, one of another version, or one of an algorithm that is not supported.
    pub fn parse(body: &[u8]) -> Option<Self> {
        let mut reader = Reader(body);
        reader.byte().filter(|version| *version == 4)?;
        let created = reader.number(4)? as u64;
        let material = match reader.byte()? {
            1 | 3 => Material::Rsa(RsaPublicKeyComponents { n: reader.integer()?.into(), e: reader.integer()?.into() }),
            19 => Material::Ecdsa { curve: reader.counted(1)?.into(), point: reader.integer()?.into() },
            22 if reader.counted(1)? == ED25519 => Material::Ed25519(reader.integer()?.strip_prefix(&[0x40])?.into()),
            _ => return None,
        };
        let public = &body[..body.len() - reader.0.len()];
        let signed_form = [&[0x99][..], &u16::try_from(public.len()).ok()?.to_be_bytes(), public].concat();
        let fingerprint = digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, &signed_form).as_ref().to_vec();
        Some(Self { created, signed_form, fingerprint, material })
    }

    /// `Some` if `integers`, which end a signature's packet, are this key's signature of `message`.
    pub fn verify(&self, hash: Hash, message: &[u8], integers: &[u8]) -> Option<()> {
        let mut reader = Reader(integers);
        match &self.material {
            Material::Rsa(key) => {
                let algorithm = match hash {
                    Hash::Sha1 => &algorithms::RSA_PKCS1_2048_8192_SHA1_FOR_LEGACY_USE_ONLY,
                    Hash::Sha256 => &algorithms::RSA_PKCS1_2048_8192_SHA256,
                    Hash::Sha384 => &algorithms::RSA_PKCS1_2048_8192_SHA384,
                    Hash::Sha512 => &algorithms::RSA_PKCS1_2048_8192_SHA512,
                };
                key.verify(algorithm, message, &padded(reader.integer()?, key.n.len())?).ok()
            }
            Material::Ecdsa { curve, point } => {
                let algorithm = match (&curve[..], hash) {
                    (P256, Hash::Sha256) => &algorithms::ECDSA_P256_SHA256_ASN1,
                    (P256, Hash::Sha384) => &algorithms::ECDSA_P256_SHA384_ASN1,
                    (P256, Hash::Sha512) => &algorithms::ECDSA_P256_SHA512_ASN1,
                    (P384, Hash::Sha384) => &algorithms::ECDSA_P384_SHA384_ASN1,
                    (P384, Hash::Sha512) => &algorithms::ECDSA_P384_SHA512_ASN1,
                    (P521, Hash::Sha512) => &algorithms::ECDSA_P521_SHA512_ASN1,
                    _ => return None,
                };
                let pair = [reader.integer()?, reader.integer()?];
                let signature = yasna::construct_der(|der| {
                    der.write_sequence(|items| pair.iter().for_each(|it| items.next().write_bigint_bytes(it, true)));
                });
                UnparsedPublicKey::new(algorithm, point).verify(message, &signature).ok()
            }
            Material::Ed25519(key) => {
                let algorithm = match hash {
                    Hash::Sha1 => return None,
                    Hash::Sha256 => &digest::SHA256,
                    Hash::Sha384 => &digest::SHA384,
                    Hash::Sha512 => &digest::SHA512,
                };
                let signature = [padded(reader.integer()?, 32)?, padded(reader.integer()?, 32)?].concat();
                let digest = digest::digest(algorithm, message);
                UnparsedPublicKey::new(&algorithms::ED25519, key).verify(digest.as_ref(), &signature).ok()
            }
        }
    }
}

/// OpenPGP drops an integer's leading zeros, and a signature has a fixed size.
fn padded(integer: &[u8], size: usize) -> Option<Vec<u8>> {
    Some([&vec![0; size.checked_sub(integer.len())?][..], integer].concat())
}
