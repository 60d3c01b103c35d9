//! Writes certificates with the fields that Sprig gives them.
//!
//! rcgen signs, but does not lay them out: it rebuilds an issuer's name from a map, so what a CA named
//! `DC=example, DC=org` signs would not chain to it.

use std::net::IpAddr;

use aws_lc_rs::digest;
use rcgen::{KeyPair, PublicKeyData, SigningKey};
use x509_parser::certificate::X509Certificate;
use x509_parser::extensions::ParsedExtension;
use yasna::models::ObjectIdentifier;
use yasna::{DERWriter, DERWriterSeq, Tag, tags};

use super::der::{self, sequence};
use crate::sprig::random;
use crate::sprig::time::Moment;
use crate::{CallError, CallResult};

const COMMON_NAME: &[u64] = &[2, 5, 4, 3];
const SUBJECT_KEY_ID: &[u64] = &[2, 5, 29, 14];
const KEY_USAGE: &[u64] = &[2, 5, 29, 15];
const ALTERNATIVE_NAMES: &[u64] = &[2, 5, 29, 17];
const BASIC_CONSTRAINTS: &[u64] = &[2, 5, 29, 19];
const AUTHORITY_KEY_ID: &[u64] = &[2, 5, 29, 35];
const EXTENDED_KEY_USAGE: &[u64] = &[2, 5, 29, 37];
const SERVER_AUTH: &[u64] = &[1, 3, 6, 1, 5, 5, 7, 3, 1];
const CLIENT_AUTH: &[u64] = &[1, 3, 6, 1, 5, 5, 7, 3, 2];
const RSA_WITH_SHA256: &[u64] = &[1, 2, 840, 113549, 1, 1, 11];
const ECDSA_WITH_SHA256: &[u64] = &[1, 2, 840, 10045, 4, 3, 2];
const ECDSA_WITH_SHA384: &[u64] = &[1, 2, 840, 10045, 4, 3, 3];
const ECDSA_WITH_SHA512: &[u64] = &[1, 2, 840, 10045, 4, 3, 4];
const ED25519: &[u64] = &[1, 3, 101, 112];

/// The bits of a key's usage, and how many of them count.
const SIGN_AND_ENCIPHER: (u8, usize) = (0b1010_0000, 3);
const SIGN_ENCIPHER_AND_CERTIFY: (u8, usize) = (0b1010_0100, 6);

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
        let serial_number = random::bytes::<16>()?;
        let content = sequence(|fields| {
            fields.next().write_tagged(Tag::context(0), |version| version.write_u8(2));
            fields.next().write_bigint_bytes(&serial_number, true);
            fields.next().write_der(&algorithm);
            fields.next().write_der(issuer_name);
            fields.next().write_sequence(|validity| {
                write_time(validity.next(), &self.not_before);
                write_time(validity.next(), &self.not_after);
            });
            fields.next().write_der(&subject);
            fields.next().write_der(&key.subject_public_key_info());
            fields.next().write_tagged(Tag::context(3), |extensions| {
                extensions.write_sequence(|list| self.write_extensions(list, key, authority_key_id));
            });
        });
        let signature = signer.sign(&content).map_err(|error| CallError::new(format!("cannot sign: {error}")))?;
        let certificate = sequence(|fields| {
            fields.next().write_der(&content);
            fields.next().write_der(&algorithm);
            fields.next().write_bitvec_bytes(&signature, 8 * signature.len());
        });
        Ok(der::to_pem("CERTIFICATE", &certificate))
    }

    fn write_extensions(&self, list: &mut DERWriterSeq, key: &KeyPair, authority_key_id: Option<&[u8]>) {
        let mut add = |id, is_critical, value: Vec<u8>| {
            list.next().write_sequence(|extension| {
                write_id(extension, id);
                write_flag(extension, is_critical);
                extension.next().write_bytes(&value);
            });
        };
        let (usage, bits) = if self.is_authority { SIGN_ENCIPHER_AND_CERTIFY } else { SIGN_AND_ENCIPHER };
        add(KEY_USAGE, true, yasna::construct_der(|value| value.write_bitvec_bytes(&[usage], bits)));
        add(
            EXTENDED_KEY_USAGE,
            false,
            sequence(|ids| [SERVER_AUTH, CLIENT_AUTH].iter().for_each(|id| write_id(ids, id))),
        );
        add(BASIC_CONSTRAINTS, true, sequence(|fields| write_flag(fields, self.is_authority)));
        if self.is_authority {
            let hash = digest::digest(&digest::SHA256, key.public_key_raw());
            add(SUBJECT_KEY_ID, false, yasna::construct_der(|value| value.write_bytes(&hash.as_ref()[..20])));
        }
        if let Some(id) = authority_key_id {
            add(AUTHORITY_KEY_ID, false, sequence(|fields| write_as(fields.next(), Tag::context(0), id)));
        }
        if !self.host_names.is_empty() || !self.addresses.is_empty() {
            let names = sequence(|names| {
                self.host_names.iter().for_each(|name| write_as(names.next(), Tag::context(2), name.as_bytes()));
                self.addresses.iter().for_each(|address| match address.to_canonical() {
                    IpAddr::V4(address) => write_as(names.next(), Tag::context(7), &address.octets()),
                    IpAddr::V6(address) => write_as(names.next(), Tag::context(7), &address.octets()),
                });
            });
            add(ALTERNATIVE_NAMES, self.common_name.is_empty(), names);
        }
    }
}

fn write_id(fields: &mut DERWriterSeq, id: &[u64]) {
    fields.next().write_oid(&ObjectIdentifier::from_slice(id));
}

/// DER leaves out a flag that is false.
fn write_flag(fields: &mut DERWriterSeq, is_set: bool) {
    if is_set {
        fields.next().write_bool(true);
    }
}

/// yasna's own writers of strings and times panic on some values that Go accepts.
fn write_as(writer: DERWriter, tag: Tag, content: &[u8]) {
    writer.write_tagged_implicit(tag, |writer| writer.write_bytes(content));
}

fn name(common_name: &str) -> Vec<u8> {
    if common_name.is_empty() {
        return sequence(|_| {});
    }
    let is_printable = common_name.chars().all(|c| c.is_ascii_alphanumeric() || " '()+,-./:=?".contains(c));
    let tag = if is_printable { tags::TAG_PRINTABLESTRING } else { tags::TAG_UTF8STRING };
    let attribute = sequence(|fields| {
        write_id(fields, COMMON_NAME);
        write_as(fields.next(), tag, common_name.as_bytes());
    });
    sequence(|name| name.next().write_set_of(|set| set.next().write_der(&attribute)))
}

fn write_time(writer: DERWriter, moment: &Moment) {
    let text = moment.format("20060102150405Z");
    if ("1950".."2050").contains(&text.as_str()) {
        write_as(writer, tags::TAG_UTCTIME, &text.as_bytes()[2..]);
    } else {
        write_as(writer, tags::TAG_GENERALIZEDTIME, text.as_bytes());
    }
}

fn signature_algorithm(key: &KeyPair) -> CallResult<Vec<u8>> {
    let known = [
        (&rcgen::PKCS_RSA_SHA256, RSA_WITH_SHA256),
        (&rcgen::PKCS_ECDSA_P256_SHA256, ECDSA_WITH_SHA256),
        (&rcgen::PKCS_ECDSA_P384_SHA384, ECDSA_WITH_SHA384),
        (&rcgen::PKCS_ECDSA_P521_SHA512, ECDSA_WITH_SHA512),
        (&rcgen::PKCS_ED25519, ED25519),
    ];
    let found = known.into_iter().find(|(algorithm, _)| *algorithm == key.algorithm());
    let (_, id) = found.ok_or_else(|| CallError::new("a key of this type cannot sign a certificate"))?;
    Ok(sequence(|fields| {
        write_id(fields, id);
        if id == RSA_WITH_SHA256 {
            fields.next().write_null();
        }
    }))
}
