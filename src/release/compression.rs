//! Compresses release records with gzip, and reuses the work for the parts that stay the same.
//!
//! A record is stored each time its state changes, while its manifest and its chart, which are nearly all of it, stay as
//! they are. The next revision often has the same chart too. So each of the two is compressed as a section of its own,
//! which refers to nothing outside itself and can be used again. The result is still one ordinary gzip member.

use std::io::{Result, Write};
use std::sync::{Arc, Mutex, PoisonError};

use flate2::write::DeflateEncoder;
use flate2::{Compression, Crc, Decompress, FlushDecompress, Status};
use serde::Serialize;
use serde_json::value::RawValue;

const LEVEL: Compression = Compression::new(4);
/// The header of RFC 1952 for deflate, with no name, no time and an unknown operating system.
const GZIP_HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
/// What a flush leaves at the end of a section.
const SECTION_END: [u8; 4] = [0, 0, 0xff, 0xff];
const EMPTY_LAST_BLOCK: [u8; 2] = [3, 0];

/// Remembers the last manifest and the last chart that it compressed. Clones share them.
#[derive(Clone, Default)]
pub(super) struct Compressor {
    /// A record as it was read from the cluster, whose sections may be of use.
    stored: Arc<[u8]>,
    known: Arc<Mutex<Known>>,
}

#[derive(Default)]
struct Known {
    manifest: Option<Section<str>>,
    chart: Option<Section<RawValue>>,
}

struct Section<T: ?Sized> {
    value: Arc<T>,
    deflated: Vec<u8>,
    checksum: Crc,
}

impl Compressor {
    /// A compressor that takes sections from the gzip data `stored` wherever they have the right content.
    pub fn reusing(stored: Arc<[u8]>) -> Self {
        Self { stored, known: Arc::default() }
    }

    pub fn stored(&self) -> Arc<[u8]> {
        self.stored.clone()
    }

    /// Compresses a JSON object that has the keys `manifest` and `chart`, and then the keys of `others`.
    pub fn gzip(&self, manifest: &Arc<str>, chart: Option<&Arc<RawValue>>, others: &impl Serialize) -> Result<Vec<u8>> {
        let mut stored = sections_of(&self.stored);
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let (mut compressed, mut checksum) = (GZIP_HEADER.to_vec(), Crc::new());
        Section::renew(&mut known.manifest, r#"{"manifest":"#, manifest, stored.next())?
            .append_to(&mut compressed, &mut checksum);
        if let Some(chart) = chart {
            Section::renew(&mut known.chart, r#""chart":"#, chart, stored.next())?
                .append_to(&mut compressed, &mut checksum);
        }

        let others = serde_json::to_vec(others)?;
        let without_brace = &others[1..];
        checksum.update(without_brace);
        let mut encoder = DeflateEncoder::new(compressed, LEVEL);
        encoder.write_all(without_brace)?;
        let mut compressed = encoder.finish()?;
        compressed.extend([checksum.sum(), checksum.amount()].into_iter().flat_map(u32::to_le_bytes));
        Ok(compressed)
    }
}

impl<T: ?Sized + Serialize> Section<T> {
    /// Makes `known` the section of `value`, unless it is that already.
    fn renew<'a>(known: &'a mut Option<Self>, key: &str, value: &Arc<T>, stored: Option<&[u8]>) -> Result<&'a Self> {
        let section = match known.take().filter(|section| Arc::ptr_eq(&section.value, value)) {
            Some(section) => section,
            None => Self::new(key, value, stored)?,
        };
        Ok(known.insert(section))
    }

    fn new(key: &str, value: &Arc<T>, stored: Option<&[u8]>) -> Result<Self> {
        let mut text = Vec::from(key);
        serde_json::to_writer(&mut text, value)?;
        text.push(b',');
        let mut checksum = Crc::new();
        checksum.update(&text);
        let deflated = match stored.filter(|stored| is_section_of(stored, &text)) {
            Some(stored) => stored.to_vec(),
            None => {
                let mut encoder = DeflateEncoder::new(Vec::new(), LEVEL);
                encoder.write_all(&text)?;
                // Unlike `finish`, this leaves the stream open for more blocks.
                encoder.flush_finish()?
            }
        };
        Ok(Self { value: value.clone(), deflated, checksum })
    }

    fn append_to(&self, compressed: &mut Vec<u8>, checksum: &mut Crc) {
        compressed.extend(&self.deflated);
        checksum.combine(&self.checksum);
    }
}

/// The parts of gzip data that look like sections. Anybody may have written it, so they have yet to be checked.
fn sections_of(gzip: &[u8]) -> impl Iterator<Item = &[u8]> {
    let (blocks, mut start) = (gzip.strip_prefix(&GZIP_HEADER).unwrap_or_default(), 0);
    let ends = memchr::memmem::find_iter(blocks, &SECTION_END).map(|at| at + SECTION_END.len());
    ends.map(move |end| &blocks[std::mem::replace(&mut start, end)..end])
}

/// Whether `deflated` gives exactly `text` on its own, and another block can follow it. To check that takes a fifth of
/// the time of compressing.
fn is_section_of(deflated: &[u8], text: &[u8]) -> bool {
    let closed = [deflated, &EMPTY_LAST_BLOCK].concat();
    let (mut inflater, mut inflated) = (Decompress::new(false), Vec::with_capacity(text.len() + 1));
    let status = inflater.decompress_vec(&closed, &mut inflated, FlushDecompress::Finish);
    matches!(status, Ok(Status::StreamEnd)) && inflater.total_in() == closed.len() as u64 && inflated == text
}

#[cfg(test)]
mod tests {
    use flate2::read::GzDecoder;
    use flate2::write::GzEncoder;
    use serde_json::value::to_raw_value;
    use serde_json::{Value, json};

    use super::*;

    fn noise(seed: u64) -> String {
        let mut random = fastrand::Rng::with_seed(seed);
        String::from_iter(std::iter::repeat_with(|| random.alphanumeric()).take(100_000))
    }

    /// Compresses a record, and checks that a reader of a single gzip member gets it back.
    fn gzip(compressor: &Compressor, manifest: &Arc<str>, chart: Option<&Arc<RawValue>>, version: u32) -> Vec<u8> {
        let compressed = compressor.gzip(manifest, chart, &json!({"version": version})).unwrap();
        let mut expected = json!({"manifest": manifest, "version": version});
        chart.iter().for_each(|chart| expected["chart"] = json!(chart));
        assert!(serde_json::from_reader::<_, Value>(GzDecoder::new(compressed.as_slice())).unwrap() == expected);
        compressed
    }

    fn chart(text: &str) -> Arc<RawValue> {
        to_raw_value(text).unwrap().into()
    }

    #[test]
    fn each_result_is_one_gzip_member_whatever_was_compressed_or_stored_before() {
        let manifests = ["", "a\n", &noise(1)].map(Arc::<str>::from);
        let charts = [None, Some(chart("b")), Some(chart(&noise(2)))];
        let (mut random, mut compressor) = (fastrand::Rng::with_seed(1), Compressor::default());
        for version in 0..40 {
            let (manifest, chart) = (&manifests[random.usize(..3)], charts[random.usize(..3)].as_ref());
            let mut stored = gzip(&compressor, manifest, chart, version);
            if random.bool() {
                let damaged = random.usize(..stored.len());
                stored[damaged] ^= u8::from(random.bool());
                compressor = Compressor::reusing(stored.into());
            }
        }
    }

    #[test]
    fn a_stored_section_is_used_only_if_it_has_the_same_text_and_leaves_the_stream_open() {
        // Data that is not compressed at all shows where it was copied.
        let store = |sections: &[&str]| {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::none());
            for section in sections {
                encoder.write_all(section.as_bytes()).and_then(|()| encoder.flush()).unwrap();
            }
            Compressor::reusing([&GZIP_HEADER, &encoder.finish().unwrap()[GZIP_HEADER.len()..]].concat().into())
        };
        let (old, new) = ("old ".repeat(100), "new ".repeat(100));
        let compressor = store(&[&format!(r#"{{"manifest":"{old}","#), &format!(r#""chart":"{old}","#)]);
        let copies = |manifest: &str, text: &str| {
            let compressed = gzip(&compressor, &manifest.into(), Some(&chart(text)), 1);
            memchr::memmem::find_iter(&compressed, &old).count()
        };
        assert_eq!([copies(&old, &old), copies(&new, &old), copies(&old, &new), copies(&new, &new)], [2, 1, 1, 0]);

        let [open, last] = [0, 1].map(|is_last| [&[0, 1, 0, 0xfe, 0xff, b'x', is_last][..], &SECTION_END].concat());
        assert!(is_section_of(&open, b"x") && !is_section_of(&last, b"x"));
    }
}
