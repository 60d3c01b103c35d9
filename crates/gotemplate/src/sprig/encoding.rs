//! Base64, Base32 and checksums.

use aws_lc_rs::digest::{self, Algorithm};
use data_encoding::{BASE32, BASE64, Encoding};

use super::Family;
use crate::Param::Str;
use crate::{Args, CallResult, Context, Function, Value, bytes_of, text_of};

pub(super) const FUNCTIONS: Family = &[
    ("b64enc", Function::new(&[Str], |context, args| encode(context, &BASE64, &bytes_of(args.str(0))))),
    ("b32enc", Function::new(&[Str], |context, args| encode(context, &BASE32, &bytes_of(args.str(0))))),
    ("b64dec", Function::new(&[Str], |_, args| Ok(text_or_complaint(decode_base64(args.str(0)))))),
    ("b32dec", Function::new(&[Str], |_, args| Ok(text_or_complaint(decode_base32(args.str(0)))))),
    ("sha1sum", Function::new(&[Str], |context, args| hash(context, &digest::SHA1_FOR_LEGACY_USE_ONLY, args))),
    ("sha256sum", Function::new(&[Str], |context, args| hash(context, &digest::SHA256, args))),
    ("sha512sum", Function::new(&[Str], |context, args| hash(context, &digest::SHA512, args))),
    (
        "adler32sum",
        Function::new(&[Str], |_, args| Ok(adler2::adler32_slice(&bytes_of(args.str(0))).to_string().into())),
    ),
];

fn hash(context: &Context, algorithm: &'static Algorithm, args: Args) -> CallResult {
    context.charge(8 + args.str(0).len() / 16)?;
    Ok(hex::encode(digest::digest(algorithm, &bytes_of(args.str(0)))).into())
}

pub(super) fn encode(context: &Context, encoding: &Encoding, bytes: &[u8]) -> CallResult {
    context.reserve_text(encoding.encode_len(bytes.len()))?;
    Ok(encoding.encode(bytes).into())
}

/// Sprig's decoders never fail: the complaint is their result. So it must be Go's, to the number.
fn text_or_complaint(decoded: Result<Vec<u8>, String>) -> Value {
    decoded.map_or_else(Value::from, |bytes| text_of(&bytes).into())
}

/// Gathers digits of a few bits each into bytes. Bits that fill no byte are dropped, whatever they are.
#[derive(Default)]
struct Bits {
    bytes: Vec<u8>,
    pending: u32,
    count: u32,
}

impl Bits {
    fn push(&mut self, digit: u8, width: u32) {
        (self.pending, self.count) = (self.pending << width | u32::from(digit), self.count + width);
        if self.count >= 8 {
            self.count -= 8;
            self.bytes.push((self.pending >> self.count) as u8);
        }
    }
}

fn is_line_break(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

/// Line breaks are skipped, and padding is required.
pub(super) fn decode_base64(text: &str) -> Result<Vec<u8>, String> {
    let illegal = |at: usize| Err(format!("illegal base64 data at input byte {at}"));
    let bytes = bytes_of(text);
    crate::limits::spend(bytes.len() / 4);
    let mut input = bytes.iter().copied().enumerate().filter(|(_, byte)| !is_line_break(*byte));
    let (mut bits, mut in_group) = (Bits::default(), 0);
    while let Some((at, byte)) = input.next() {
        let digit = match byte {
            b'A'..=b'Z' => byte - b'A',
            b'a'..=b'z' => byte - b'a' + 26,
            b'0'..=b'9' => byte - b'0' + 52,
            b'+' => 62,
            b'/' => 63,
            b'=' if in_group >= 2 => {
                match if in_group == 2 { input.next() } else { Some((at, byte)) } {
                    None => return illegal(bytes.len()),
                    Some((_, b'=')) => return input.next().map_or(Ok(bits.bytes), |(at, _)| illegal(at)),
                    Some((at, _)) => return illegal(at - 1),
                };
            }
            _ => return illegal(at),
        };
        bits.push(digit, 6);
        in_group = (in_group + 1) % 4;
    }
    if in_group == 0 { Ok(bits.bytes) } else { illegal(bytes.len() - in_group) }
}

/// As Base64, but positions do not count line breaks, and a little text after the padding is overlooked.
fn decode_base32(text: &str) -> Result<Vec<u8>, String> {
    let illegal = |at: usize| Err(format!("illegal base32 data at input byte {at}"));
    let bytes: Vec<u8> = bytes_of(text).iter().copied().filter(|byte| !is_line_break(*byte)).collect();
    crate::limits::spend(bytes.len() / 4);
    let mut bits = Bits::default();
    for (at, byte) in bytes.iter().enumerate() {
        match byte {
            b'A'..=b'Z' => bits.push(byte - b'A', 5),
            b'2'..=b'7' => bits.push(byte - b'2' + 26, 5),
            b'=' if at % 8 >= 2 && bytes.len() - at <= 8 => {
                let Some(padding) = bytes.get(at..at.next_multiple_of(8)) else { return illegal(bytes.len()) };
                return match padding.iter().position(|byte| *byte != b'=') {
                    Some(other) => illegal(at + other - 1),
                    None if at % 8 % 3 == 0 => illegal(at),
                    None => Ok(bits.bytes),
                };
            }
            _ => return illegal(at),
        }
    }
    if bytes.len().is_multiple_of(8) { Ok(bits.bytes) } else { illegal(bytes.len() / 8 * 8) }
}
