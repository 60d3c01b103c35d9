//! The framing of git's protocol: each packet starts with its length in four hexadecimal digits.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};

use super::damaged;
use crate::quote;

pub(super) const FLUSH: &str = "0000";

pub(super) enum Packet {
    Data(Vec<u8>),
    Flush,
    /// The framing has ended, and a pack follows bare. Its first four bytes have been read.
    Pack,
}

pub(super) fn line(text: &str) -> String {
    format!("{:04x}{text}\n", text.len() + 5)
}

pub(super) fn read(input: &mut impl Read) -> io::Result<Packet> {
    let mut head = [0; 4];
    input.read_exact(&mut head)?;
    match str::from_utf8(&head).ok().and_then(|digits| usize::from_str_radix(digits, 16).ok()) {
        None if head == *b"PACK" => Ok(Packet::Pack),
        Some(0) => Ok(Packet::Flush),
        Some(length @ 4..) => {
            let mut data = vec![0; length - 4];
            input.read_exact(&mut data).map(|()| Packet::Data(data))
        }
        _ => Err(damaged("the server does not speak git's protocol")),
    }
}

/// Takes the pack out of a server's answer, and leaves `pack` at its start.
pub(super) fn copy_pack(answer: File, pack: &mut File) -> io::Result<()> {
    let (mut answer, mut has_begun) = (BufReader::new(answer), false);
    loop {
        match read(&mut answer)? {
            Packet::Pack => return io::copy(&mut b"PACK".chain(answer), pack).and_then(|_| pack.rewind()),
            Packet::Flush if has_begun => return pack.rewind(),
            Packet::Flush => {}
            // The first byte names a channel. Progress, and the lines before the pack, are of no interest.
            Packet::Data(data) => match data.as_slice() {
                [1, piece @ ..] => {
                    has_begun = true;
                    pack.write_all(piece)?;
                }
                [3, reason @ ..] | [b'E', b'R', b'R', b' ', reason @ ..] => {
                    return Err(damaged(format!("the server says: {}", quote(&String::from_utf8_lossy(reason)))));
                }
                _ => {}
            },
        }
    }
}
