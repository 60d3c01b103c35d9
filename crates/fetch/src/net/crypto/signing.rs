//! Signs a handshake with the key of a client certificate.

use std::sync::Arc;

use aws_lc_rs::signature as aws_lc;
use ring::rand::SystemRandom;
use ring::signature::{self, EcdsaKeyPair, RsaEncoding, RsaKeyPair};
use rustls::crypto::KeyProvider;
use rustls::crypto::aws_lc_rs::sign::any_supported_type;
use rustls::pki_types::{PrivateKeyDer, SubjectPublicKeyInfoDer};
use rustls::sign::{Signer, SigningKey};
use rustls::{Error, SignatureAlgorithm, SignatureScheme};

#[derive(Debug)]
pub(super) struct KeyLoader;

impl KeyProvider for KeyLoader {
    fn load_private_key(&self, der: PrivateKeyDer<'static>) -> Result<Arc<dyn SigningKey>, Error> {
        let original = any_supported_type(&der)?;
        Ok(match KeyPair::read(der.secret_der()) {
            Some(pair) => Arc::new(Key { original, pair: Arc::new(pair) }),
            // Ed25519 needs no random numbers, and ring has neither P-521 nor very long RSA keys.
            None => original,
        })
    }
}

#[derive(Debug)]
pub(super) enum KeyPair {
    Rsa(RsaKeyPair),
    Ecdsa(EcdsaKeyPair),
}

impl KeyPair {
    pub(super) fn read(der: &[u8]) -> Option<Self> {
        let on_curve = |reader, signer| {
            // ring reads only PKCS #8, and kubeconfigs often have the older SEC 1 form.
            let pkcs8 = aws_lc::EcdsaKeyPair::from_private_key_der(reader, der).ok()?.to_pkcs8v1().ok()?;
            EcdsaKeyPair::from_pkcs8(signer, pkcs8.as_ref(), &SystemRandom::new()).ok().map(Self::Ecdsa)
        };
        let rsa = RsaKeyPair::from_der(der).or_else(|_| RsaKeyPair::from_pkcs8(der)).ok().map(Self::Rsa);
        rsa.or_else(|| on_curve(&aws_lc::ECDSA_P256_SHA256_ASN1_SIGNING, &signature::ECDSA_P256_SHA256_ASN1_SIGNING))
            .or_else(|| on_curve(&aws_lc::ECDSA_P384_SHA384_ASN1_SIGNING, &signature::ECDSA_P384_SHA384_ASN1_SIGNING))
    }

    fn sign(&self, scheme: SignatureScheme, message: &[u8]) -> Option<Vec<u8>> {
        match self {
            Self::Ecdsa(pair) => Some(pair.sign(&SystemRandom::new(), message).ok()?.as_ref().to_vec()),
            Self::Rsa(pair) => {
                let mut signature = vec![0; pair.public().modulus_len()];
                pair.sign(rsa_padding(scheme)?, &SystemRandom::new(), message, &mut signature).ok()?;
                Some(signature)
            }
        }
    }
}

fn rsa_padding(scheme: SignatureScheme) -> Option<&'static dyn RsaEncoding> {
    match scheme {
        SignatureScheme::RSA_PSS_SHA256 => Some(&signature::RSA_PSS_SHA256),
        SignatureScheme::RSA_PSS_SHA384 => Some(&signature::RSA_PSS_SHA384),
        SignatureScheme::RSA_PSS_SHA512 => Some(&signature::RSA_PSS_SHA512),
        SignatureScheme::RSA_PKCS1_SHA256 => Some(&signature::RSA_PKCS1_SHA256),
        SignatureScheme::RSA_PKCS1_SHA384 => Some(&signature::RSA_PKCS1_SHA384),
        SignatureScheme::RSA_PKCS1_SHA512 => Some(&signature::RSA_PKCS1_SHA512),
        _ => None,
    }
}

/// Behaves as the key that rustls has loaded, but signs with `pair`.
#[derive(Debug)]
struct Key {
    original: Arc<dyn SigningKey>,
    pair: Arc<KeyPair>,
}

impl SigningKey for Key {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        let scheme = self.original.choose_scheme(offered)?.scheme();
        Some(Box::new(KeyWithScheme { pair: self.pair.clone(), scheme }))
    }

    fn public_key(&self) -> Option<SubjectPublicKeyInfoDer<'_>> {
        self.original.public_key()
    }

    fn algorithm(&self) -> SignatureAlgorithm {
        self.original.algorithm()
    }
}

#[derive(Debug)]
struct KeyWithScheme {
    pair: Arc<KeyPair>,
    scheme: SignatureScheme,
}

impl Signer for KeyWithScheme {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, Error> {
        self.pair.sign(self.scheme, message).ok_or_else(|| Error::General("cannot sign with the client's key".into()))
    }

    fn scheme(&self) -> SignatureScheme {
        self.scheme
    }
}
