//! Random text and numbers. Charts make passwords of them, so all come from the system's secure source.

use data_encoding::BASE64;

use super::{Family, encoding};
use crate::Param::{Int, Str};
use crate::{Args, CallError, CallResult, Context, Function, Value};

pub(super) const FUNCTIONS: Family = &[
    (
        "randAlphaNum",
        Function::new(&[Int], |context, args| text(context, args, u8::is_ascii_alphanumeric)).unrepeatable(),
    ),
    ("randAlpha", Function::new(&[Int], |context, args| text(context, args, u8::is_ascii_alphabetic)).unrepeatable()),
    ("randNumeric", Function::new(&[Int], |context, args| text(context, args, u8::is_ascii_digit)).unrepeatable()),
    ("randAscii", Function::new(&[Int], |context, args| text(context, args, is_printable)).unrepeatable()),
    ("randBytes", Function::new(&[Int], bytes_in_base64).unrepeatable()),
    ("randInt", Function::new(&[Int, Int], integer).unrepeatable()),
    ("shuffle", Function::new(&[Str], shuffle).unrepeatable()),
    ("uuidv4", Function::new(&[], uuid).unrepeatable()),
];

pub(super) fn fill(buffer: &mut [u8]) -> CallResult<()> {
    crate::limits::spend(20 + buffer.len() / 4);
    // The generator of aws-lc takes longer to seed itself than most charts take to render.
    getrandom::fill(buffer).map_err(|_| CallError::new("the system has no random numbers to give"))
}

pub(super) fn bytes<const N: usize>() -> CallResult<[u8; N]> {
    let mut buffer = [0; N];
    fill(&mut buffer).map(|()| buffer)
}

/// With 128 bits to draw from, no number is measurably likelier than another.
fn below(bound: u64) -> CallResult<u64> {
    Ok((u128::from_ne_bytes(bytes()?) % u128::from(bound)) as u64)
}

fn is_printable(byte: &u8) -> bool {
    (b' '..=b'~').contains(byte)
}

fn text(context: &Context, args: Args, is_allowed: fn(&u8) -> bool) -> CallResult {
    let length = usize::try_from(args.int(0)).unwrap_or(0);
    context.reserve_text(length)?;
    context.charge(length)?;
    draw_text(length, is_allowed)
}

/// What `randAlphaNum` gives.
pub fn alphanumeric(length: usize) -> CallResult {
    draw_text(length, u8::is_ascii_alphanumeric)
}

fn draw_text(length: usize, is_allowed: fn(&u8) -> bool) -> CallResult {
    let alphabet: Vec<u8> = (0..128).filter(is_allowed).collect();
    // Bytes past the last whole run of the alphabet would favour its start.
    let fair = 256 / alphabet.len() * alphabet.len();
    let mut out = String::with_capacity(length);
    while out.len() < length {
        let drawn = bytes::<128>()?.into_iter().map(usize::from).filter(|byte| *byte < fair);
        out.extend(drawn.take(length - out.len()).map(|byte| char::from(alphabet[byte % alphabet.len()])));
    }
    Ok(out.into())
}

fn bytes_in_base64(context: &mut Context, args: Args) -> CallResult {
    let count = usize::try_from(args.int(0)).map_err(|_| CallError::new("the count is negative"))?;
    context.reserve_text(count)?;
    let mut buffer = vec![0; count];
    fill(&mut buffer)?;
    encoding::encode(context, &BASE64, &buffer)
}

fn integer(_: &mut Context, args: Args) -> CallResult {
    let (least, bound) = (args.int(0), args.int(1));
    if bound <= least {
        return Err(CallError::new(format!("no number is at least {least} and below {bound}")));
    }
    Ok(Value::Int(least.wrapping_add_unsigned(below(bound.abs_diff(least))?)))
}

fn shuffle(context: &mut Context, args: Args) -> CallResult {
    context.charge(args.str(0).len() * 20)?;
    let mut characters: Vec<char> = args.string(0).to_lossy().chars().collect();
    for last in 1..characters.len() {
        characters.swap(last, below(last as u64 + 1)? as usize);
    }
    Ok(String::from_iter(characters).into())
}

fn uuid(_: &mut Context, _: Args) -> CallResult {
    let mut id = bytes::<16>()?;
    id[6] = id[6] & 0x0f | 0x40;
    id[8] = id[8] & 0x3f | 0x80;
    Ok([&id[..4], &id[4..6], &id[6..8], &id[8..10], &id[10..]].map(hex::encode).join("-").into())
}
