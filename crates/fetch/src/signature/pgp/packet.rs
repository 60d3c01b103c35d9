//! The framing of OpenPGP's binary form.

/// A packet's body, by what it holds. A secret key starts with its public key, and is read as that.
pub(super) enum Packet<'a> {
    PrimaryKey(&'a [u8]),
    Subkey(&'a [u8]),
    UserId(&'a [u8]),
    Signature(&'a [u8]),
    Other,
}

/// `None` if `bytes` are anything but whole packets.
pub(super) fn split(bytes: &[u8]) -> Option<Vec<Packet<'_>>> {
    let (mut reader, mut packets) = (Reader(bytes), Vec::new());
    while let Some(header) = reader.byte() {
        let (tag, length) = match (header >> 6, header & 0b11) {
            (0b11, _) => (header & 0x3f, reader.length()?),
            (0b10, size @ 0..3) => ((header >> 2) & 0x0f, reader.number(1 << size)?),
            _ => return None,
        };
        let body = reader.take(length)?;
        packets.push(match tag {
            2 => Packet::Signature(body),
            5 | 6 => Packet::PrimaryKey(body),
            7 | 14 => Packet::Subkey(body),
            13 => Packet::UserId(body),
            _ => Packet::Other,
        });
    }
    Some(packets)
}

/// The bytes that are still to be read. Each method gives `None` if there are too few.
pub(super) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    pub fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    /// A big-endian number of up to four bytes.
    pub fn number(&mut self, size: usize) -> Option<usize> {
        Some(self.take(size)?.iter().fold(0, |number, &byte| (number << 8) | usize::from(byte)))
    }

    /// Bytes that follow their count, which itself has `size` bytes.
    pub fn counted(&mut self, size: usize) -> Option<&'a [u8]> {
        let count = self.number(size)?;
        self.take(count)
    }

    /// The length of a packet or a subpacket, in one, two or five bytes.
    pub fn length(&mut self) -> Option<usize> {
        match self.number(1)? {
            short @ 0..192 => Some(short),
            255 => self.number(4),
            high => Some(((high - 192) << 8) + self.number(1)? + 192),
        }
    }

    /// A large integer, which follows its length in bits.
    pub fn integer(&mut self) -> Option<&'a [u8]> {
        let bits = self.number(2)?;
        self.take(bits.div_ceil(8))
    }
}
