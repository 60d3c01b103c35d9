//! One signature: of a text, or of a key about itself or its subkey.

use super::key::{Hash, Key};
use super::packet::Reader;

const CREATED: u8 = 2;
const LIFETIME: u8 = 3;
const KEY_LIFETIME: u8 = 9;
const ISSUER_ID: u8 = 16;
const KEY_FLAGS: u8 = 27;
const ISSUER_FINGERPRINT: u8 = 33;
/// Subpackets that change nothing here, even if they are marked as critical: preferences, features and the like.
const HARMLESS: [u8; 9] = [11, 21, 22, 23, 25, 29, 30, 32, 39];
const CRITICAL: u8 = 0x80;
const MAY_SIGN: u8 = 0x02;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Document,
    /// It says that a user ID or a subkey is the primary key's, what the key is for, and until when.
    Binding,
    Revocation,
}

pub(super) struct Signature {
    pub purpose: Purpose,
    /// The fingerprint of the key that made it, or the last eight bytes of that.
    pub issuer: Vec<u8>,
    /// In seconds since 1970.
    pub created: u64,
    pub allows_signing: Option<bool>,
    /// Both in seconds, where zero stands for ever.
    lifetime: u64,
    key_lifetime: u64,
    hash: Hash,
    /// What is hashed after the signed content.
    trailer: Vec<u8>,
    integers: Vec<u8>,
}

impl Signature {
    /// `None` for a damaged signature, and for one that says something which is not understood here.
    pub fn parse(body: &[u8]) -> Option<Self> {
        let mut reader = Reader(body);
        let &[4, kind, _key_algorithm, hash] = reader.take(4)? else { return None };
        let purpose = match kind {
            0x00 | 0x01 => Purpose::Document,
            0x10..=0x13 | 0x18 | 0x1f => Purpose::Binding,
            0x20 | 0x28 => Purpose::Revocation,
            _ => return None,
        };
        let hash = match hash {
            2 => Hash::Sha1,
            8 => Hash::Sha256,
            9 => Hash::Sha384,
            10 => Hash::Sha512,
            _ => return None,
        };
        let signed = subpackets(reader.counted(2)?)?;
        let hashed = &body[..body.len() - reader.0.len()];
        let trailer = [hashed, &[4, 0xff], &(hashed.len() as u32).to_be_bytes()].concat();
        // Anybody can change these, so they only help to find the key.
        let unsigned = subpackets(reader.counted(2)?)?;
        let _start_of_digest = reader.take(2)?;

        let understood = [CREATED, LIFETIME, KEY_LIFETIME, ISSUER_ID, KEY_FLAGS, ISSUER_FINGERPRINT];
        let is_unknown = |kind: u8| !understood.contains(&kind) && !HARMLESS.contains(&kind);
        if purpose != Purpose::Revocation && signed.iter().any(|it| it.is_critical && is_unknown(it.kind)) {
            return None;
        }
        let seconds = |kind| find(&signed, kind).and_then(|data| Reader(data).number(4)).unwrap_or(0) as u64;
        let fingerprint = find(&signed, ISSUER_FINGERPRINT).and_then(|data| data.get(1..));
        Some(Self {
            purpose,
            issuer: fingerprint.or(find(&signed, ISSUER_ID)).or(find(&unsigned, ISSUER_ID))?.to_vec(),
            created: seconds(CREATED),
            allows_signing: find(&signed, KEY_FLAGS).map(|flags| flags.first().is_some_and(|it| it & MAY_SIGN != 0)),
            lifetime: seconds(LIFETIME),
            key_lifetime: seconds(KEY_LIFETIME),
            hash,
            trailer,
            integers: reader.0.to_vec(),
        })
    }

    /// Whether it names `key` as the one that made it.
    pub fn is_by(&self, key: &Key) -> bool {
        self.issuer.len() >= 8 && key.fingerprint.ends_with(&self.issuer)
    }

    /// Whether `key` has made it over `content`, whose pieces follow each other.
    pub fn verifies(&self, key: &Key, content: &[&[u8]]) -> bool {
        let message = || [&content.concat()[..], &self.trailer].concat();
        self.is_by(key) && key.verify(self.hash, &message(), &self.integers).is_some()
    }

    pub fn uses_sha1(&self) -> bool {
        self.hash == Hash::Sha1
    }

    pub fn has_expired(&self, now: u64) -> bool {
        self.lifetime != 0 && self.created + self.lifetime < now
    }

    /// Whether this binding, or the time that it gives to `key`, has run out.
    pub fn ends_key(&self, key: &Key, now: u64) -> bool {
        self.has_expired(now) || (self.key_lifetime != 0 && key.created + self.key_lifetime < now)
    }
}

struct Subpacket<'a> {
    kind: u8,
    is_critical: bool,
    data: &'a [u8],
}

fn subpackets(area: &[u8]) -> Option<Vec<Subpacket<'_>>> {
    let (mut reader, mut all) = (Reader(area), Vec::new());
    while !reader.0.is_empty() {
        let length = reader.length()?;
        let (kind, data) = reader.take(length)?.split_first()?;
        all.push(Subpacket { kind: kind & !CRITICAL, is_critical: kind & CRITICAL != 0, data });
    }
    Some(all)
}

/// Of several, the last one counts.
fn find<'a>(all: &[Subpacket<'a>], kind: u8) -> Option<&'a [u8]> {
    all.iter().rfind(|subpacket| subpacket.kind == kind).map(|subpacket| subpacket.data)
}
