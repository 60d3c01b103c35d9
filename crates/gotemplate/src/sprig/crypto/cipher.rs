//! AES-256 in CBC mode. The key is the password's bytes, cut or filled with zeros, and the IV leads the text.

use aws_lc_rs::cipher::{
    AES_256, DecryptingKey, DecryptionContext, EncryptionContext, PaddedBlockEncryptingKey, UnboundCipherKey,
};
use aws_lc_rs::error::Unspecified;
use data_encoding::BASE64;

use crate::sprig::{encoding, random};
use crate::{Args, CallError, CallResult, Context, bytes_of, text_of};

const BLOCK: usize = 16;

fn key(password: &str) -> Result<UnboundCipherKey, Unspecified> {
    let bytes: Vec<u8> = bytes_of(password).iter().copied().chain(std::iter::repeat(0)).take(32).collect();
    UnboundCipherKey::new(&AES_256, &bytes)
}

pub(super) fn encrypt(context: &mut Context, args: Args) -> CallResult {
    let (iv, mut text) = (random::bytes::<BLOCK>()?, bytes_of(args.str(1)).into_owned());
    if text.is_empty() {
        return Ok("".into());
    }
    context.charge(100)?;
    key(args.str(0))
        .and_then(PaddedBlockEncryptingKey::cbc_pkcs7)
        .and_then(|key| key.less_safe_encrypt(&mut text, EncryptionContext::Iv128(iv.into())))
        .map_err(|_| CallError::new("cannot encrypt"))?;
    encoding::encode(context, &BASE64, &[&iv[..], &text].concat())
}

pub(super) fn decrypt(context: &mut Context, args: Args) -> CallResult {
    if args.str(1).is_empty() {
        return Ok("".into());
    }
    context.charge(100)?;
    let mut bytes = encoding::decode_base64(args.str(1)).map_err(CallError::new)?;
    let plain = decrypted(args.str(0), &mut bytes);
    Ok(text_of(plain.ok_or_else(|| CallError::new("the text is damaged, or the password is wrong"))?).into())
}

/// Like Sprig, it trusts the last byte to say how much padding there is.
pub fn decrypted<'a>(password: &str, bytes: &'a mut [u8]) -> Option<&'a [u8]> {
    let (iv, text) = bytes.split_first_chunk_mut::<BLOCK>()?;
    let key = key(password).and_then(DecryptingKey::cbc).ok()?;
    let padded = key.decrypt(text, DecryptionContext::Iv128((*iv).into())).ok()?;
    padded.get(..padded.len().checked_sub((*padded.last()?).into())?)
}
