//! Reads a pack, as `gitformat-pack` describes it. Every size in it comes from the server, so each is bounded.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::os::unix::fs::FileExt;

use aws_lc_rs::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY};
use flate2::bufread::ZlibDecoder;

use super::damaged;
use deployer_core::cancel;

const MAX_OBJECTS: u32 = 200_000;
const MAX_OBJECT_BYTES: u64 = 32 << 20;
const MAX_TOTAL_BYTES: u64 = 256 << 20;

pub(super) type Id = [u8; 20];

/// Objects by the ID that their content has, so a damaged one is never found. Their content is in a file.
pub(super) struct Objects {
    store: File,
    size: u64,
    by_id: HashMap<Id, Stored>,
}

#[derive(Clone, Copy)]
struct Stored {
    kind: &'static str,
    start: u64,
    length: usize,
}

impl Objects {
    /// `store` is an empty file. Servers send an object before the deltas that build on it.
    pub fn unpack(pack: File, store: File) -> io::Result<Self> {
        let mut pack = BufReader::new(pack);
        let (signature, count) = (take::<8>(&mut pack)?, u32::from_be_bytes(take(&mut pack)?));
        if !signature.starts_with(b"PACK") {
            return Err(damaged("the server sent no pack"));
        } else if count > MAX_OBJECTS {
            return Err(damaged(format!("it has more than the limit of {MAX_OBJECTS} files and folders")));
        }
        let (mut objects, mut by_offset) = (Self { store, size: 0, by_id: HashMap::new() }, HashMap::new());
        for _ in 0..count {
            cancel::check().map_err(io::Error::other)?;
            let (offset, [first]) = (pack.stream_position()?, take(&mut pack)?);
            let rest = if first & 0x80 == 0 { 0 } else { number(&mut pack)? };
            let size = rest.saturating_mul(16).saturating_add(u64::from(first & 15));
            let (kind, content) = match (first >> 4) & 7 {
                code @ 1..=4 => (["commit", "tree", "blob", "tag"][usize::from(code) - 1], inflate(&mut pack, size)?),
                code => {
                    let base: Option<Stored> = match code {
                        6 => offset.checked_sub(distance(&mut pack)?).and_then(|base| by_offset.get(&base)).copied(),
                        7 => objects.by_id.get(&take::<20>(&mut pack)?).copied(),
                        _ => None,
                    };
                    let base = base.ok_or_else(|| damaged("the pack has a delta with no base"))?;
                    (base.kind, apply_delta(&objects.read(base)?, &inflate(&mut pack, size)?)?)
                }
            };
            by_offset.insert(offset, objects.add(kind, &content)?);
        }
        Ok(objects)
    }

    /// The content of the object `id`, which has to be a `commit`, a `tree` or a `blob`, as `kind` says.
    pub fn get(&self, kind: &str, id: Id) -> io::Result<Vec<u8>> {
        let stored = self.by_id.get(&id).filter(|stored| stored.kind == kind);
        self.read(*stored.ok_or_else(|| damaged(format!("the pack lacks the {kind} {}", hex::encode(id))))?)
    }

    fn read(&self, stored: Stored) -> io::Result<Vec<u8>> {
        let mut content = vec![0; stored.length];
        self.store.read_exact_at(&mut content, stored.start).map(|()| content)
    }

    fn add(&mut self, kind: &'static str, content: &[u8]) -> io::Result<Stored> {
        let stored = Stored { kind, start: self.size, length: content.len() };
        self.size += content.len() as u64;
        if self.size > MAX_TOTAL_BYTES {
            return Err(damaged(format!("its files are larger than the limit of {} MiB", MAX_TOTAL_BYTES >> 20)));
        }
        self.store.write_all_at(content, stored.start)?;
        let mut hasher = Context::new(&SHA1_FOR_LEGACY_USE_ONLY);
        hasher.update(format!("{kind} {}\0", content.len()).as_bytes());
        hasher.update(content);
        self.by_id.insert(take(&mut hasher.finish().as_ref())?, stored);
        Ok(stored)
    }
}

pub(super) fn take<const N: usize>(input: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes).map(|()| bytes)
}

/// Seven bits a byte, the lowest first.
fn number(input: &mut impl Read) -> io::Result<u64> {
    let mut number = 0;
    for shift in (0..63).step_by(7) {
        let [byte] = take(input)?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte & 0x80 == 0 {
            return Ok(number);
        }
    }
    Err(damaged("the pack has a number with no end"))
}

/// How far before a delta its base starts. The highest bits come first, and each further byte adds one.
fn distance(input: &mut impl Read) -> io::Result<u64> {
    let mut distance = 0u64;
    loop {
        let [byte] = take(input)?;
        distance = distance.saturating_mul(128).saturating_add(u64::from(byte & 0x7f));
        if byte & 0x80 == 0 {
            return Ok(distance);
        }
        distance = distance.saturating_add(1);
    }
}

fn check_size(size: u64) -> io::Result<()> {
    if size > MAX_OBJECT_BYTES {
        return Err(damaged(format!("it has a file that is larger than the limit of {} MiB", MAX_OBJECT_BYTES >> 20)));
    }
    Ok(())
}

fn inflate(pack: &mut BufReader<File>, size: u64) -> io::Result<Vec<u8>> {
    check_size(size)?;
    let mut content = Vec::new();
    // Asking for one byte more makes the decoder read to the end of its stream.
    ZlibDecoder::new(pack).take(size + 1).read_to_end(&mut content)?;
    if content.len() as u64 == size { Ok(content) } else { Err(damaged("an object in the pack has the wrong size")) }
}

/// A delta is two sizes, and then instructions that each copy a part of `base` or insert the bytes that follow.
fn apply_delta(base: &[u8], mut delta: &[u8]) -> io::Result<Vec<u8>> {
    let invalid = || damaged("the pack has a delta that does not fit its base");
    let (_, size) = (number(&mut delta)?, number(&mut delta)?);
    check_size(size)?;
    let mut content = Vec::new();
    while let Some(&instruction) = delta.split_off_first() {
        let piece = if instruction & 0x80 == 0 {
            delta.split_off(..usize::from(instruction))
        } else {
            // Seven bits say which bytes of an offset and of a length follow.
            let mut bytes = [0; 8];
            for bit in (0..7).filter(|bit| instruction & (1 << bit) != 0) {
                bytes[bit] = *delta.split_off_first().ok_or_else(invalid)?;
            }
            let fields = u64::from_le_bytes(bytes);
            let (start, length) = ((fields as u32) as usize, (fields >> 32) as usize);
            base.get(start..start.saturating_add(if length == 0 { 0x10000 } else { length }))
        };
        let piece = piece.filter(|piece| (content.len() + piece.len()) as u64 <= size);
        content.extend_from_slice(piece.ok_or_else(invalid)?);
    }
    if content.len() as u64 == size { Ok(content) } else { Err(invalid()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_delta_copies_and_inserts() {
        assert_eq!(apply_delta(b"hello world", &[11, 7, 0x91, 6, 5, 2, b'!', b'?']).unwrap(), b"world!?");
    }

    #[test]
    fn no_delta_reads_past_its_base_or_grows_past_its_size() {
        for delta in [&[5, 5, 0x91, 3, 5][..], &[5, 6, 0x90, 5, 0x90, 5], &[5, 5, 9, 1], &[5, 0xff, 0xff, 0xff, 0x7f]] {
            assert!(apply_delta(b"hello", delta).is_err(), "{delta:?}");
        }
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..10_000 {
            let delta = Vec::from_iter((0..random.usize(..12)).map(|_| random.u8(..)));
            assert!(apply_delta(b"hello", &delta).unwrap_or_default().len() <= 5 * delta.len());
        }
    }
}
