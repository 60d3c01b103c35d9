//! One encrypted value, which SOPS writes as `ENC[AES256_GCM,data:…,iv:…,tag:…,type:…]`.

use aes_gcm::AesGcm;
use aes_gcm::aead::consts::U32;
use aes_gcm::aead::{Aead, KeyInit, Payload};
use aes_gcm::aes::Aes256;
use base64::prelude::{BASE64_STANDARD, Engine};

pub(crate) const PREFIX: &str = "ENC[AES256_GCM,";

/// The nonces of SOPS have 32 bytes, and `aws-lc-rs` takes only the usual 12.
type Cipher = AesGcm<Aes256, U32>;

pub(crate) struct Ciphertext<'a> {
    data: &'a str,
    nonce: &'a str,
    tag: &'a str,
    /// The type of the plain value, such as `str`, `int` or `comment`.
    pub kind: &'a str,
}

impl<'a> Ciphertext<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let rest = text.strip_prefix(PREFIX)?.strip_prefix("data:")?.strip_suffix(']')?;
        let (data, rest) = rest.split_once(",iv:")?;
        let (nonce, rest) = rest.split_once(",tag:")?;
        let (tag, kind) = rest.split_once(",type:")?;
        Some(Self { data, nonce, tag, kind })
    }

    /// `None` if the key is wrong, or if the value or its `context` is not what was encrypted.
    pub fn decrypt(&self, key: &[u8], context: &str) -> Option<Vec<u8>> {
        let decode = |text| BASE64_STANDARD.decode(text).ok();
        let nonce: [u8; 32] = decode(self.nonce)?.try_into().ok()?;
        let message = [decode(self.data)?, decode(self.tag)?].concat();
        let payload = Payload { msg: &message, aad: context.as_bytes() };
        Cipher::new_from_slice(key).ok()?.decrypt(&nonce.into(), payload).ok()
    }
}
