//! A place in the text, and the ways to move past what is not content.

use memchr::{memchr, memchr_iter};

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    pub text: &'a str,
    pub at: usize,
    /// The column at which the latest map, list or value starts. It is 0 at the end of the text.
    pub indent: usize,
    pub has_tabs: bool,
}

/// What lay between the end of a line and the next content.
pub(super) struct Gap {
    pub line_breaks: usize,
    pub has_comment: bool,
}

impl<'a> Cursor<'a> {
    /// A cursor past any comments and `---`, unless the text holds characters that need the full parser.
    pub fn at_content(text: &'a str) -> Option<Self> {
        // With no early exit, this loop compiles to vector instructions.
        let is_control = |byte: u8| (byte < b' ') & (byte != b'\n') & (byte != b'\t') | (byte == 0x7F);
        if text.bytes().fold(false, |found, byte| found | is_control(byte)) || has_wide_control(text) {
            return None;
        }
        let mut cursor = Self { text, at: 0, indent: 0, has_tabs: memchr(b'\t', text.as_bytes()).is_some() };
        cursor.next_content();
        if cursor.indent == 0 && cursor.rest().starts_with(b"---") {
            cursor.at += 3;
            cursor.finish_line()?;
        }
        Some(cursor)
    }

    /// Counted from 1.
    pub fn line(&self) -> usize {
        1 + memchr_iter(b'\n', &self.text.as_bytes()[..self.at]).count()
    }

    pub fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    /// The end of the text reads as a line break.
    pub fn byte(&self) -> u8 {
        self.rest().first().copied().unwrap_or(b'\n')
    }

    pub fn take(&mut self, wanted: u8) -> bool {
        let is_there = self.rest().first() == Some(&wanted);
        self.at += usize::from(is_there);
        is_there
    }

    pub fn is_at_end(&self) -> bool {
        self.at == self.text.len()
    }

    pub fn is_at_dash(&self) -> bool {
        matches!(self.rest(), [b'-'] | [b'-', b' ' | b'\n', ..])
    }

    /// Whether only a comment, if anything, is left of the line. Spaces must have been skipped.
    pub fn is_at_line_end(&self) -> bool {
        matches!(self.byte(), b'\n' | b'#')
    }

    /// Gives their number.
    pub fn skip_spaces(&mut self) -> usize {
        let start = self.at;
        while let Some(word) = self.rest().first_chunk() {
            let spaces = (u64::from_le_bytes(*word) ^ u64::from_le_bytes([b' '; 8])).trailing_zeros() as usize / 8;
            self.at += spaces;
            if spaces < 8 {
                return self.at - start;
            }
        }
        while self.take(b' ') {}
        self.at - start
    }

    /// Moves to the line break.
    pub fn skip_line(&mut self) {
        self.at += memchr(b'\n', self.rest()).unwrap_or(self.rest().len());
    }

    /// Moves to the line break, if only spaces and a comment are in the way.
    pub fn skip_comment(&mut self) -> Option<()> {
        self.skip_spaces();
        if self.byte() == b'#' && self.text.as_bytes()[..self.at].ends_with(b" ") {
            self.skip_line();
        }
        (self.byte() == b'\n').then_some(())
    }

    /// Moves to the content of a later line, if there is no more on this one.
    pub fn finish_line(&mut self) -> Option<()> {
        self.skip_comment()?;
        self.next_content();
        Some(())
    }

    /// From the start or the end of a line, moves past blank lines and comments.
    pub fn next_content(&mut self) -> Gap {
        let mut gap = Gap { line_breaks: 0, has_comment: false };
        loop {
            gap.line_breaks += usize::from(self.take(b'\n'));
            self.indent = self.skip_spaces();
            match self.rest().first() {
                Some(b'\n') => {}
                Some(b'#') => {
                    gap.has_comment = true;
                    self.skip_line();
                }
                Some(_) => return gap,
                None => {
                    self.indent = 0;
                    return gap;
                }
            }
        }
    }
}

/// Whether `text` holds U+0080 to U+009F, a byte order mark, U+FFFE or U+FFFF.
fn has_wide_control(text: &str) -> bool {
    let starts_one = |at: usize| {
        matches!(text.as_bytes()[at..], [0xC2, ..0xA0, ..] | [0xEF, 0xBB, 0xBF, ..] | [0xEF, 0xBF, 0xBE | 0xBF, ..])
    };
    memchr::memchr2_iter(0xC2, 0xEF, text.as_bytes()).any(starts_one)
}
