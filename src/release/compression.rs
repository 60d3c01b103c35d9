//! Compresses release records with gzip, and reuses the work for the part that stays the same.
//!
//! A record is stored each time its state changes, while its manifest and its chart, which are nearly all of it, stay as
//! they are. Those come first in the JSON and are compressed on their own. The result is still one ordinary gzip member.

use std::io::{Result, Write};
use std::sync::{Arc, Mutex, PoisonError};

use flate2::write::DeflateEncoder;
use flate2::{Compression, Crc};

const LEVEL: Compression = Compression::new(4);
/// The header of RFC 1952 for deflate, with no name, no time and an unknown operating system.
const GZIP_HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];

/// Remembers the last beginning that it compressed. Clones share that.
#[derive(Clone, Default)]
pub(super) struct Compressor(Arc<Mutex<Beginning>>);

#[derive(Default)]
struct Beginning {
    plain: Vec<u8>,
    deflated: Vec<u8>,
}

impl Compressor {
    /// Compresses `beginning` followed by `end`.
    pub fn gzip(&self, beginning: Vec<u8>, end: &[u8]) -> Result<Vec<u8>> {
        let mut checksum = Crc::new();
        checksum.update(&beginning);
        checksum.update(end);

        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if known.plain != beginning {
            let mut encoder = DeflateEncoder::new(Vec::new(), LEVEL);
            encoder.write_all(&beginning)?;
            // Unlike `finish`, this leaves the stream open for more blocks.
            *known = Beginning { plain: beginning, deflated: encoder.flush_finish()? };
        }
        let mut encoder = DeflateEncoder::new([&GZIP_HEADER, known.deflated.as_slice()].concat(), LEVEL);
        encoder.write_all(end)?;
        let mut compressed = encoder.finish()?;
        compressed.extend([checksum.sum(), checksum.amount()].into_iter().flat_map(u32::to_le_bytes));
        Ok(compressed)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use flate2::read::GzDecoder;

    use super::*;

    #[test]
    fn each_result_is_one_gzip_member_whatever_was_compressed_before() {
        let mut random = fastrand::Rng::with_seed(1);
        let noise = String::from_iter(std::iter::repeat_with(|| random.alphanumeric()).take(300_000));
        let compressor = Compressor::default();
        for (beginning, end) in [("", ""), ("a", "b"), ("a", "c"), (&noise, "d"), (&noise, &noise), ("", "e")] {
            let compressed = compressor.gzip(beginning.into(), end.as_bytes()).unwrap();
            let mut text = String::new();
            GzDecoder::new(compressed.as_slice()).read_to_string(&mut text).unwrap();
            assert!(text == format!("{beginning}{end}"), "{} and {} bytes", beginning.len(), end.len());
        }
    }
}
