//! The sequences that keys and certificates are made of, and their PEM form.

use x509_parser::asn1_rs::{Any, FromDer};

const SEQUENCE: u8 = 0x30;

pub(super) fn sequence(write: impl FnOnce(&mut yasna::DERWriterSeq)) -> Vec<u8> {
    yasna::construct_der(|writer| writer.write_sequence(write))
}

/// The content of each element of a sequence.
pub(super) fn members(der: &[u8]) -> Option<Vec<&[u8]>> {
    let (_, sequence) = Any::from_der(der).ok().filter(|_| der.first() == Some(&SEQUENCE))?;
    let (mut rest, mut members) = (sequence.data, Vec::new());
    while !rest.is_empty() {
        let (after, member) = Any::from_der(rest).ok()?;
        members.push(member.data);
        rest = after;
    }
    Some(members)
}

/// As Go writes PEM, with plain line feeds.
pub(super) fn to_pem(label: &str, der: &[u8]) -> String {
    pem::encode_config(&pem::Pem::new(label, der), pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF))
}
