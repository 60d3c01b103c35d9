//! Writes certificates with the fields that Sprig gives them.
//!
//! rcgen signs, but does not lay them out: it rebuilds an issuer's name from a map, so what a CA named
//! `DC=example, DC=org` signs would not chain to it.

use std::net::IpAddr;

use aws_lc_rs::digest;
use rcgen::{KeyPair, PublicKeyData, SigningKey};
use x509_parser::certificate::X509Certificate;
use x509_parser::extensions::ParsedExtension;

use super::der::{self, element, sequence};
use crate::sprig::random;
use crate::sprig::time::Moment;
use crate::{CallError, CallResult};

const COMMON_NAME: &[u8] = &[0x55, 4, 3];
const SUBJECT_KEY_ID: &[u8] = &[0x55, 29, 14];
const KEY_USAGE: &[u8] = &[0x55, 29, 15];
const ALTERNATIVE_NAMES: &[u8] = &[0x55, 29, 17];
const BASIC_CONSTRAINTS: &[u8] = &[0x55, 29, 19];
const AUTHORITY_KEY_ID: &[u8] = &[0x55, 29, 35];
const EXTENDED_KEY_USAGE: &[u8] = &[0x55, 29, 37];
const SERVER_AUTH: &[u8] = &[0x2b, 6, 1, 5, 5, 7, 3, 1];
const CLIENT_AUTH: &[u8] = &[0x2b, 6, 1, 5, 5, 7, 3, 2];
const RSA_WITH_SHA256: &[u8] = &[0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 1, 1, 11];
const ECDSA_WITH_SHA256: &[u8] = &[0x2a, 0x86, 0x48, 0xce, 0x3d, 4, 3, 2];
const ECDSA_WITH_SHA384: &[u8] = &[0x2a, 0x86, 0x48, 0xce, 0x3d, 4, 3, 3];
const ECDSA_WITH_SHA512: &[u8] = &[0x2a, 0x86, 0x48, 0xce, 0x3d, 4, 3, 4];
const ED25519: &[u8] = &[0x2b, 101, 112];

/// The content of a bit string: how many bits at the end are unused, then the bits.
const SIGN_AND_ENCIPHER: &[u8] = &[5, 0b1010_0000];
const SIGN_ENCIPHER_AND_CERTIFY: &[u8] = &[2, 0b1010_0100];

/// What a certificate is to say.
pub(super) struct Request {
    pub(super) common_name: String,
    pub(super) addresses: Vec<IpAddr>,
    pub(super) host_names: Vec<String>,
    pub(super) not_before: Moment,
    pub(super) not_after: Moment,
    pub(super) is_authority: bool,
}

/// A CA that signs for others.
pub(super) struct Issuer {
    name: Vec<u8>,
    key_id: Option<Vec<u8>>,
    key: KeyPair,
}

/// Reads the first block of `text` as a certificate.
pub(super) fn read<T>(text: &str, then: impl FnOnce(&X509Certificate) -> T) -> CallResult<T> {
    let block = pem::parse(text).map_err(|_| CallError::new("unable to decode certificate"))?;
    let (_, certificate) = x509_parser::parse_x509_certificate(block.contents())
        .map_err(|error| CallError::new(format!("error parsing certificate: {error}")))?;
    Ok(then(&certificate))
}

impl Issuer {
    pub(super) fn new(certificate: &str, key: KeyPair) -> CallResult<Self> {
        read(certificate, |certificate| {
            if *certificate.public_key().subject_public_key.data != *key.public_key_raw() {
                return Err(CallError::new("the CA's private key does not belong to its certificate"));
            }
            let key_id = certificate.extensions().iter().find_map(|extension| match extension.parsed_extension() {
                ParsedExtension::SubjectKeyIdentifier(id) => Some(id.0.to_vec()),
                _ => None,
            });
            Ok(Self { name: certificate.subject().as_raw().to_vec(), key_id, key })
        })?
    }
}

impl Request {
    /// The certificate for `key`, as PEM. Without an issuer it signs itself.
    pub(super) fn sign(&self, key: &KeyPair, issuer: Option<&Issuer>) -> CallResult<String> {
        let subject = name(&self.common_name);
        let (issuer_name, signer) = issuer.map_or((&subject, key), |issuer| (&issuer.name, &issuer.key));
        let authority_key_id = issuer.and_then(|issuer| issuer.key_id.as_deref()).filter(|_| *issuer_name != subject);
        let algorithm = signature_algorithm(signer)?;
        // The leading byte keeps the number positive and in its shortest form.
        let serial_number = [&[1], &random::bytes::<16>()?[..]].concat();
        let content = sequence(&[
            element(der::NESTED_FIELD, &element(der::INTEGER, &[2])),
            element(der::INTEGER, &serial_number),
            algorithm.clone(),
            issuer_name.clone(),
            sequence(&[time(&self.not_before), time(&self.not_after)]),
            subject.clone(),
            key.subject_public_key_info(),
            element(der::NESTED_FIELD + 3, &self.extensions(key, authority_key_id)),
        ]);
        let signature = signer.sign(&content).map_err(|error| CallError::new(format!("cannot sign: {error}")))?;
        let signature = element(der::BIT_STRING, &[&[0], &signature[..]].concat());
        Ok(der::to_pem("CERTIFICATE", &sequence(&[content, algorithm, signature])))
    }

    fn extensions(&self, key: &KeyPair, authority_key_id: Option<&[u8]>) -> Vec<u8> {
        let usage = if self.is_authority { SIGN_ENCIPHER_AND_CERTIFY } else { SIGN_AND_ENCIPHER };
        let mut extensions = vec![
            extension(KEY_USAGE, true, &element(der::BIT_STRING, usage)),
            extension(EXTENDED_KEY_USAGE, false, &sequence(&[object_id(SERVER_AUTH), object_id(CLIENT_AUTH)])),
            extension(BASIC_CONSTRAINTS, true, &sequence(&[flag(self.is_authority)])),
        ];
        if self.is_authority {
            let hash = digest::digest(&digest::SHA256, key.public_key_raw());
            extensions.push(extension(SUBJECT_KEY_ID, false, &element(der::OCTET_STRING, &hash.as_ref()[..20])));
        }
        if let Some(id) = authority_key_id {
            extensions.push(extension(AUTHORITY_KEY_ID, false, &sequence(&[element(der::FIELD, id)])));
        }
        let host_names = self.host_names.iter().map(|name| element(der::FIELD + 2, name.as_bytes()));
        let addresses = self.addresses.iter().map(|address| match address.to_canonical() {
            IpAddr::V4(address) => element(der::FIELD + 7, &address.octets()),
            IpAddr::V6(address) => element(der::FIELD + 7, &address.octets()),
        });
        let names: Vec<_> = host_names.chain(addresses).collect();
        if !names.is_empty() {
            extensions.push(extension(ALTERNATIVE_NAMES, self.common_name.is_empty(), &sequence(&names)));
        }
        sequence(&extensions)
    }
}

fn object_id(id: &[u8]) -> Vec<u8> {
    element(der::OBJECT_ID, id)
}

/// DER leaves out a flag that is false.
fn flag(is_set: bool) -> Vec<u8> {
    if is_set { element(der::BOOLEAN, &[0xff]) } else { Vec::new() }
}

fn extension(id: &[u8], is_critical: bool, value: &[u8]) -> Vec<u8> {
    sequence(&[object_id(id), flag(is_critical), element(der::OCTET_STRING, value)])
}

fn name(common_name: &str) -> Vec<u8> {
    if common_name.is_empty() {
        return sequence(&[]);
    }
    let is_printable = common_name.chars().all(|c| c.is_ascii_alphanumeric() || " '()+,-./:=?".contains(c));
    let text = element(if is_printable { der::PRINTABLE_STRING } else { der::UTF8_STRING }, common_name.as_bytes());
    sequence(&[element(der::SET, &sequence(&[object_id(COMMON_NAME), text]))])
}

fn time(moment: &Moment) -> Vec<u8> {
    let text = moment.format("20060102150405Z");
    if ("1950".."2050").contains(&text.as_str()) {
        element(der::UTC_TIME, &text.as_bytes()[2..])
    } else {
        element(der::GENERALIZED_TIME, text.as_bytes())
    }
}

fn signature_algorithm(key: &KeyPair) -> CallResult<Vec<u8>> {
    let known = [
        (&rcgen::PKCS_RSA_SHA256, [object_id(RSA_WITH_SHA256), element(der::NULL, &[])].concat()),
        (&rcgen::PKCS_ECDSA_P256_SHA256, object_id(ECDSA_WITH_SHA256)),
        (&rcgen::PKCS_ECDSA_P384_SHA384, object_id(ECDSA_WITH_SHA384)),
        (&rcgen::PKCS_ECDSA_P521_SHA512, object_id(ECDSA_WITH_SHA512)),
        (&rcgen::PKCS_ED25519, object_id(ED25519)),
    ];
    let found = known.into_iter().find(|(algorithm, _)| *algorithm == key.algorithm());
    found.map(|(_, id)| sequence(&[id])).ok_or_else(|| CallError::new("a key of this type cannot sign a certificate"))
}
