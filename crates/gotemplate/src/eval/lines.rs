//! Tells which line of a template wrote which line of its output.

use std::ops::Range;

use crate::{Context, Value};
use deployer_core::error::Result;

/// Where in the output a piece of the template's plain text begins, and where it stands in the source.
pub(crate) type Piece = (usize, Range<usize>);

impl Context<'_> {
    /// As [`execute`](Self::execute), and gives the line in the source, from 1, for each line of the output.
    pub fn execute_with_lines(&mut self, name: &str, data: &Value) -> Result<(String, Vec<usize>)> {
        self.pieces = Some(Vec::new());
        let text = self.execute(name, data);
        let (pieces, text) = (self.pieces.take().unwrap_or_default(), text?);
        let source = self.source_of(name).unwrap_or_default();
        let breaks: Vec<_> = memchr::memchr_iter(b'\n', source.as_bytes()).collect();
        let (mut lines, mut start) = (Vec::new(), 0);
        for line in text.split_inclusive('\n') {
            let first = start + line.len() - line.trim_start_matches(' ').len();
            // What an action has printed counts as standing at the end of the plain text before it.
            let offset = match pieces[..pieces.partition_point(|(output, _)| *output <= first)].last() {
                Some((output, piece)) => piece.end.min(piece.start + (first - output)),
                None => pieces.first().map_or(source.len(), |(_, piece)| piece.start),
            };
            lines.push(1 + breaks.partition_point(|at| *at < offset));
            start += line.len();
        }
        Ok((text, lines))
    }
}
