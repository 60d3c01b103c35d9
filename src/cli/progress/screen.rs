//! A block of lines at the bottom of a terminal, redrawn in place.

use std::io::{self, IsTerminal, Write};

use anstream::ColorChoice;
use anstream::adapter::strip_str;

const ERASE_BELOW: &str = "\x1b[J";
const ERASE_REST_OF_LINE: &str = "\x1b[K";
/// With wrapping off a line takes one row, however wide its characters turn out to be.
const WRAP_OFF: &str = "\x1b[?7l";
const WRAP_ON: &str = "\x1b[?7h";

pub struct Screen {
    has_colour: bool,
    rows_drawn: usize,
}

#[derive(Clone, Copy)]
pub struct Size {
    pub columns: usize,
    pub rows: usize,
}

impl Screen {
    pub fn of_stderr() -> Option<Self> {
        let is_dumb = std::env::var_os("TERM").is_some_and(|name| name == "dumb");
        // Some CI systems give their jobs a terminal, and keep every frame in the log.
        let is_ci = std::env::var_os("CI").is_some_and(|value| !value.is_empty() && value != "false");
        (io::stderr().is_terminal() && !is_dumb && !is_ci).then(|| Self {
            has_colour: anstream::AutoStream::choice(&io::stderr()) != ColorChoice::Never,
            rows_drawn: 0,
        })
    }

    pub fn size() -> Size {
        match rustix::termios::tcgetwinsize(io::stderr()) {
            Ok(size) if size.ws_col > 0 && size.ws_row > 0 => {
                Size { columns: size.ws_col.into(), rows: size.ws_row.into() }
            }
            _ => Size { columns: 80, rows: 24 },
        }
    }

    /// Replaces the block, in one write, and leaves the cursor below it.
    pub fn show(&mut self, lines: &[String]) {
        let mut frame = match self.rows_drawn {
            0 if lines.is_empty() => return,
            0 => "\r".to_owned(),
            rows => format!("\r\x1b[{rows}A"),
        };
        for line in lines {
            let line = if self.has_colour { line.clone() } else { strip_str(line).to_string() };
            frame.extend([WRAP_OFF, &line, ERASE_REST_OF_LINE, WRAP_ON, "\n"]);
        }
        frame.push_str(ERASE_BELOW);
        self.rows_drawn = lines.len();
        let _ = io::stderr().write_all(frame.as_bytes());
    }
}
