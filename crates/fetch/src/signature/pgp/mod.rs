//! As much of OpenPGP (RFC 9580) as it takes to check a signed text, for keys and signatures of version 4.

mod armor;
mod key;
mod packet;
mod signature;

use std::time::{SystemTime, UNIX_EPOCH};

use deployer_core::error::{Error, Result};

use super::KeySource;
use crate::cache::path_from_env;
use crate::fetch_error;
use key::Key;
use packet::Packet;
use signature::{Purpose, Signature};

/// Public keys as `gpg --export` writes them, with or without `--armor`.
pub struct Keyring {
    name: String,
    certificates: Vec<Certificate>,
}

/// A primary key, followed by its user IDs and its subkeys.
struct Certificate(Vec<Part>);

/// A key or a user ID, with the signatures that follow it in the keyring.
struct Part {
    /// `None` for a user ID.
    key: Option<Key>,
    /// The part as a signature covers it.
    signed_form: Vec<u8>,
    signatures: Vec<Signature>,
}

impl Keyring {
    /// With no `source`, it reads the keyring that Helm would.
    pub async fn load(source: Option<&KeySource>) -> Result<Self> {
        let folder = path_from_env("GNUPGHOME").or_else(|| Some(std::env::home_dir()?.join(".gnupg")));
        let usual = KeySource::File(folder.unwrap_or_default().join("pubring.gpg"));
        let keyring = source.unwrap_or(&usual).read(Self::parse).await;
        keyring.map_err(|error| error.with_hint("`gpg --export > FILE` writes a keyring; pubring.kbx is not one"))
    }

    fn parse(bytes: &[u8], name: String) -> Result<Self> {
        let text = deployer_core::yaml::decode(bytes, &name);
        let unarmored = text.ok().and_then(|text| armor::blocks(&text, "PUBLIC KEY BLOCK"));
        let mut certificates = Vec::<Certificate>::new();
        // What follows a part that cannot be read belongs to that part, and to no earlier one.
        let (mut knows_primary, mut knows_part) = (false, false);
        for packet in packet::split(unarmored.as_deref().unwrap_or(bytes)).unwrap_or_default() {
            let part = match packet {
                Packet::Signature(body) => {
                    let part = certificates.last_mut().and_then(|it| it.0.last_mut()).filter(|_| knows_part);
                    part.into_iter().for_each(|part| part.signatures.extend(Signature::parse(body)));
                    continue;
                }
                Packet::Other => continue,
                Packet::PrimaryKey(body) => {
                    let part = Key::parse(body).map(Part::of_key);
                    knows_primary = part.is_some();
                    certificates.extend(knows_primary.then(|| Certificate(Vec::new())));
                    part
                }
                Packet::Subkey(body) => Key::parse(body).map(Part::of_key),
                Packet::UserId(body) => Some(Part::of_user_id(body)),
            };
            knows_part = knows_primary && part.is_some();
            if let Some(certificate) = certificates.last_mut().filter(|_| knows_part) {
                certificate.0.extend(part);
            }
        }
        if certificates.is_empty() {
            return Err(Error::input("this is not a keyring with an OpenPGP key of RSA, ECDSA or Ed25519 in it"));
        }
        Ok(Self { name, certificates })
    }

    /// The text of a cleartext-signed message, if one of these keys has signed it and may still sign.
    pub(super) fn signed_text(&self, message: &str) -> Result<String> {
        let malformed = || fetch_error("its provenance file is not a signed OpenPGP message");
        let (lines, signatures) = armor::cleartext(message).ok_or_else(malformed)?;
        let changed = "its provenance file was changed after it was signed";
        let outcome = self.check_any(&signatures, lines.join("\r\n").as_bytes(), changed);
        outcome.unwrap_or_else(|| Err(malformed())).map(|()| lines.join("\n"))
    }

    /// Fails unless one of these keys has signed this git commit, and may still sign.
    pub fn check_commit(&self, commit: &[u8]) -> Result<()> {
        // The signature is a header that goes on over indented lines. It covers all other lines.
        let (mut signature, mut signed) = (Vec::new(), Vec::new());
        let (mut is_in_headers, mut is_in_signature) = (true, false);
        for line in commit.split_inclusive(|byte| *byte == b'\n') {
            is_in_headers &= line != b"\n";
            is_in_signature =
                is_in_headers && (line.starts_with(b"gpgsig ") || is_in_signature && line.starts_with(b" "));
            if is_in_signature { &mut signature } else { &mut signed }.extend_from_slice(line);
        }
        let signatures = armor::blocks(&String::from_utf8_lossy(&signature), "SIGNATURE").unwrap_or_default();
        let outcome = self.check_any(&signatures, &signed, "it was changed after it was signed");
        outcome.unwrap_or_else(|| Err(fetch_error("it has no OpenPGP signature")))
    }

    /// Passes if any of the `signatures` does. `None` if there is none that can be read.
    fn check_any(&self, signatures: &[u8], text: &[u8], if_changed: &str) -> Option<Result<()>> {
        let mut outcome = None;
        for packet in packet::split(signatures).unwrap_or_default() {
            if let Packet::Signature(body) = packet
                && let Some(signature) = Signature::parse(body).filter(|it| it.purpose == Purpose::Document)
            {
                outcome = outcome.filter(Result::is_ok).or_else(|| Some(self.check(&signature, text, if_changed)));
            }
        }
        outcome
    }

    fn check(&self, signature: &Signature, text: &[u8], if_changed: &str) -> Result<()> {
        let issuer = hex::encode_upper(&signature.issuer);
        let refusal = |problem: &str| fetch_error(format!("it is signed by the key {issuer}, {problem}"));
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let mut is_known = false;
        // A keyring may hold a key twice, and an older copy must not hide that the key has been revoked.
        let (mut may_sign, mut obstacle) = (false, "which is not meant for signing");
        for certificate in &self.certificates {
            for (place, part) in certificate.0.iter().enumerate() {
                let Some(key) = part.key.as_ref().filter(|key| signature.is_by(key)) else { continue };
                is_known = true;
                if signature.uses_sha1() {
                    return Err(refusal("but with SHA-1, which can be forged"));
                }
                if !signature.verifies(key, &[text]) {
                    return Err(fetch_error(if_changed));
                }
                match certificate.standing(place, now) {
                    Standing::Revoked => return Err(refusal("which has been revoked")),
                    Standing::Expired => obstacle = "which has expired",
                    Standing::NotForSigning => {}
                    Standing::Valid => may_sign = true,
                }
            }
        }
        match (is_known, may_sign) {
            (false, _) => Err(refusal(&format!("which is not in {}", self.name))),
            (_, false) => Err(refusal(obstacle)),
            _ if signature.has_expired(now) => Err(refusal("but the signature has expired")),
            _ => Ok(()),
        }
    }
}

enum Standing {
    Valid,
    NotForSigning,
    Expired,
    Revoked,
}

impl Certificate {
    /// What the primary key has said of the key at `place`, which may be itself.
    fn standing(&self, place: usize, now: u64) -> Standing {
        let newest_about = |place: usize| {
            let is_about_key = |&other: &usize| other == place || (place == 0 && self.0[other].key.is_none());
            let bindings = (0..self.0.len()).filter(is_about_key).flat_map(|it| self.statements(it, Purpose::Binding));
            bindings.max_by_key(|signature| signature.created)
        };
        if [0, place].into_iter().any(|it| self.statements(it, Purpose::Revocation).next().is_some()) {
            return Standing::Revoked;
        }
        let (Some(of_primary), Some(of_key)) = (newest_about(0), newest_about(place)) else {
            return Standing::NotForSigning;
        };
        let has_expired =
            |place: usize, binding: &Signature| self.0[place].key.iter().any(|key| binding.ends_key(key, now));
        if has_expired(0, of_primary) || has_expired(place, of_key) {
            Standing::Expired
        } else if of_key.allows_signing.unwrap_or(place == 0) {
            Standing::Valid
        } else {
            Standing::NotForSigning
        }
    }

    /// The signatures with this purpose that the primary key has really made over the part at `place`.
    fn statements(&self, place: usize, purpose: Purpose) -> impl Iterator<Item = &Signature> {
        let (primary, part) = (&self.0[0], &self.0[place]);
        let covered: [&[u8]; 2] = [&primary.signed_form, if place == 0 { &[] } else { &part.signed_form }];
        part.signatures.iter().filter(move |signature| {
            signature.purpose == purpose && primary.key.iter().any(|key| signature.verifies(key, &covered))
        })
    }
}

impl Part {
    fn of_key(key: Key) -> Self {
        Self { signed_form: key.signed_form.clone(), key: Some(key), signatures: Vec::new() }
    }

    fn of_user_id(id: &[u8]) -> Self {
        let signed_form = [&[0xb4][..], &(id.len() as u32).to_be_bytes(), id].concat();
        Self { key: None, signed_form, signatures: Vec::new() }
    }
}
