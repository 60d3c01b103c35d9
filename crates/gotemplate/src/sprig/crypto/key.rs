//! Private keys, in the PEM forms that Sprig writes: PKCS #1 for RSA, SEC 1 for ECDSA and PKCS #8 for Ed25519.

use aws_lc_rs::encoding::{AsDer, EcPrivateKeyRfc5915Der};
use aws_lc_rs::signature::{self, EcdsaKeyPair, Ed25519KeyPair};
use rcgen::{KeyPair, RsaKeySize};
use x509_parser::num_bigint::BigInt;

use super::der;
use crate::sprig::random;
use crate::{Args, CallError, CallResult, Context};

/// What making a key counts for in a render's budget.
pub(super) const RSA_2048_STEPS: usize = 1_500_000;
const RSA_4096_STEPS: usize = 10_000_000;
/// The same for reading a key or signing with it.
pub(super) const USE_STEPS: usize = 60_000;

/// DSA's public numbers p, q and g, of 2048 and 256 bits. Keys may share them, and finding new ones takes seconds.
const DSA_PARAMETERS: &str = include_str!("dsa-parameters.pem");

/// `genPrivateKey`
pub(super) fn generate(context: &mut Context, args: Args) -> CallResult {
    context.charge(if matches!(args.str(0), "" | "rsa") { RSA_4096_STEPS } else { USE_STEPS })?;
    let key = match args.str(0) {
        "" | "rsa" => KeyPair::generate_rsa_for(&rcgen::PKCS_RSA_SHA256, RsaKeySize::_4096),
        "ecdsa" => KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256),
        "ed25519" => KeyPair::generate_for(&rcgen::PKCS_ED25519),
        "dsa" => return Ok(generate_dsa(&random::bytes()?).ok_or_else(cannot_generate)?.into()),
        other => return Ok(format!("Unknown type {other}").into()),
    };
    Ok(to_pem(&key.map_err(|_| cannot_generate())?)?.into())
}

pub(super) fn cannot_generate() -> CallError {
    CallError::new("cannot generate a private key")
}

/// The key of a certificate that was given none.
pub(super) fn generate_for_certificate() -> Option<KeyPair> {
    KeyPair::generate_rsa_for(&rcgen::PKCS_RSA_SHA256, RsaKeySize::_2048).ok()
}

/// `entropy` is longer than q, so that the secret is drawn evenly.
fn generate_dsa(entropy: &[u8; 48]) -> Option<String> {
    let parameters = pem::parse(DSA_PARAMETERS).ok()?;
    let numbers = der::members(parameters.contents())?.into_iter().map(BigInt::from_signed_bytes_be);
    let [p, q, g] = <[BigInt; 3]>::try_from(numbers.collect::<Vec<_>>()).ok()?;
    let secret = BigInt::from_signed_bytes_be(&[&[0], &entropy[..]].concat()) % (&q - 1u8) + 1u8;
    let public = g.modpow(&secret, &p);
    let key = der::sequence(|fields| {
        for number in [BigInt::ZERO, p, q, g, public, secret] {
            fields.next().write_bigint_bytes(&number.to_signed_bytes_be(), true);
        }
    });
    Some(der::to_pem("DSA PRIVATE KEY", &key))
}

fn read_block(text: &str) -> CallResult<pem::Pem> {
    let block = pem::parse(text).map_err(|_| CallError::new("error parsing private key: no PEM data in input"))?;
    match block.tag() {
        "PRIVATE KEY" | "RSA PRIVATE KEY" | "EC PRIVATE KEY" | "DSA PRIVATE KEY" => Ok(block),
        other => Err(CallError::new(format!("error parsing private key: the PEM block is of type {other}"))),
    }
}

/// Reads a key to sign with.
pub(super) fn from_pem(text: &str) -> CallResult<KeyPair> {
    KeyPair::try_from(read_block(text)?.contents()).map_err(|_| {
        CallError::new(
            "error parsing private key: expected RSA of 2048 to 8192 bits, ECDSA on P-256, P-384 or P-521, or Ed25519",
        )
    })
}

/// Checks that `text` has the form of a key, whether or not it is one to sign with.
pub(super) fn check(text: &str) -> CallResult<()> {
    let block = read_block(text)?;
    let fewest_members = match block.tag() {
        "RSA PRIVATE KEY" | "DSA PRIVATE KEY" => 6,
        _ => 3,
    };
    match der::members(block.contents()) {
        Some(members) if members.len() >= fewest_members && members[0].len() == 1 => Ok(()),
        _ => Err(CallError::new("error parsing private key: the PEM block holds no key")),
    }
}

pub(super) fn to_pem(key: &KeyPair) -> CallResult<String> {
    let (algorithm, stored) = (key.algorithm(), key.serialized_der());
    let text = if algorithm == &rcgen::PKCS_RSA_SHA256 {
        // PKCS #8 has three or four members, of which the third is the PKCS #1 form.
        let members = der::members(stored).filter(|members| members.len() <= 4);
        Some(der::to_pem("RSA PRIVATE KEY", members.and_then(|members| members.get(2).copied()).unwrap_or(stored)))
    } else if algorithm == &rcgen::PKCS_ED25519 {
        let pkcs8 = Ed25519KeyPair::from_pkcs8(stored).ok().and_then(|key| key.to_pkcs8v1().ok());
        pkcs8.map(|pkcs8| der::to_pem("PRIVATE KEY", pkcs8.as_ref()))
    } else {
        to_sec1(stored).map(|sec1| der::to_pem("EC PRIVATE KEY", sec1.as_ref()))
    };
    text.ok_or_else(|| CallError::new("a private key of this type cannot be written"))
}

fn to_sec1(stored: &[u8]) -> Option<EcPrivateKeyRfc5915Der<'static>> {
    let curves = [
        &signature::ECDSA_P256_SHA256_ASN1_SIGNING,
        &signature::ECDSA_P384_SHA384_ASN1_SIGNING,
        &signature::ECDSA_P521_SHA512_ASN1_SIGNING,
    ];
    let key = curves.into_iter().find_map(|curve| EcdsaKeyPair::from_private_key_der(curve, stored).ok())?;
    key.private_key().as_der().ok()
}
