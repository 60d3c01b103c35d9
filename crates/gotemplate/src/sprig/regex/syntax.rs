//! Rewrites a pattern in Go's syntax as one for the regex crate.
//!
//! The two differ in both directions: Go takes `{{x}}`, `\Q..\E` and `[\w-.]`, its `\d`, `\s`, `\w` and `\b` are
//! ASCII, and it refuses `a**`, `(?x)` and `\u0041`. So every piece is read by Go's rules and written unambiguously.

use std::fmt::Write;

/// Go's limit on the numbers in `{n,m}`.
const MAX_REPEAT: u32 = 1000;

const POSIX_CLASSES: [&str; 14] = [
    "alnum", "alpha", "ascii", "blank", "cntrl", "digit", "graph", "lower", "print", "punct", "space", "upper", "word",
    "xdigit",
];

/// A pattern that the regex crate reads as Go reads the original.
pub(super) struct Translation {
    pub(super) pattern: String,
    /// Named groups and their numbers. They are kept apart because Go allows more names, and the same name twice.
    pub(super) names: Vec<(String, usize)>,
    /// Whether it names characters beyond ASCII.
    pub(super) needs_unicode: bool,
}

/// Why Go refuses a pattern.
type Fault = &'static str;

pub(super) fn translate(pattern: &str) -> Result<Translation, Fault> {
    let out = Translation { pattern: String::new(), names: Vec::new(), needs_unicode: false };
    let mut reader = Reader { rest: pattern, out, groups: 0, open_groups: 0 };
    let mut previous = Piece::Opening;
    while let Some(next) = reader.next() {
        previous = reader.piece(next, previous)?;
    }
    if reader.open_groups > 0 { Err("missing closing )") } else { Ok(reader.out) }
}

/// What was read last, which decides whether a repetition may follow.
#[derive(Clone, Copy)]
enum Piece {
    Opening,
    Operand,
    Repetition,
}

struct Reader<'a> {
    rest: &'a str,
    out: Translation,
    groups: usize,
    open_groups: usize,
}

impl Reader<'_> {
    fn next(&mut self) -> Option<char> {
        let mut characters = self.rest.chars();
        let next = characters.next();
        self.rest = characters.as_str();
        next
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn emit(&mut self, text: &str) {
        self.out.pattern.push_str(text);
    }

    fn literal(&mut self, character: char) {
        self.out.needs_unicode |= !character.is_ascii();
        if character.is_ascii_punctuation() {
            let _ = write!(self.out.pattern, "\\x{:02X}", u32::from(character));
        } else {
            self.out.pattern.push(character);
        }
    }

    fn piece(&mut self, first: char, previous: Piece) -> Result<Piece, Fault> {
        match first {
            '(' => return self.group(),
            '|' => {
                self.emit("|");
                return Ok(Piece::Opening);
            }
            '*' | '+' | '?' => return self.repetition(first.encode_utf8(&mut [0; 4]), previous),
            '{' => match self.counts()? {
                Some(counts) => return self.repetition(&counts, previous),
                None => self.literal('{'),
            },
            ')' => {
                self.open_groups = self.open_groups.checked_sub(1).ok_or("unexpected )")?;
                self.emit(")");
            }
            '^' | '$' | '.' => self.out.pattern.push(first),
            '[' => self.class()?,
            '\\' if self.eat("Q") => {
                let (quoted, rest) = self.rest.split_once("\\E").unwrap_or((self.rest, ""));
                self.rest = rest;
                quoted.chars().for_each(|character| self.literal(character));
                if quoted.is_empty() {
                    return Ok(previous);
                }
            }
            '\\' => self.escape()?,
            other => self.literal(other),
        }
        Ok(Piece::Operand)
    }

    fn repetition(&mut self, operator: &str, previous: Piece) -> Result<Piece, Fault> {
        match previous {
            Piece::Opening => return Err("missing argument to repetition operator"),
            Piece::Repetition => return Err("invalid nested repetition operator"),
            Piece::Operand => self.emit(operator),
        }
        if self.eat("?") {
            self.emit("?");
        }
        Ok(Piece::Repetition)
    }

    /// Reads the rest of `{n}`, `{n,}` or `{n,m}`. Any other brace is an ordinary character.
    fn counts(&mut self) -> Result<Option<String>, Fault> {
        let number = |digits: &str| {
            let is_padded = digits.len() > 1 && digits.starts_with('0');
            (!digits.is_empty() && !is_padded && !digits.contains(',')).then(|| digits.parse().unwrap_or(u32::MAX))
        };
        let length = self.rest.find(|c: char| c != ',' && !c.is_ascii_digit()).unwrap_or(self.rest.len());
        let (inside, rest) = self.rest.split_at(length);
        let (least, most) = inside.split_once(',').filter(|(_, most)| !most.is_empty()).unwrap_or_else(|| {
            let only = inside.strip_suffix(',').unwrap_or(inside);
            (only, only)
        });
        let (Some(least), Some(most), Some(rest)) = (number(least), number(most), rest.strip_prefix('}')) else {
            return Ok(None);
        };
        if least > most || most > MAX_REPEAT {
            return Err("invalid repeat count");
        }
        self.rest = rest;
        Ok(Some(format!("{{{inside}}}")))
    }

    fn group(&mut self) -> Result<Piece, Fault> {
        if self.eat("?P<") || self.eat("?<") {
            let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            let (name, rest) =
                self.rest.split_once('>').filter(|(name, _)| is_name(name)).ok_or("invalid named capture")?;
            self.out.names.push((name.to_owned(), self.groups + 1));
            self.rest = rest;
        } else if self.eat("?") {
            return self.flags();
        }
        self.groups += 1;
        self.open_groups += 1;
        self.emit("(");
        Ok(Piece::Opening)
    }

    /// Reads the rest of `(?i)` or `(?i-s:`.
    fn flags(&mut self) -> Result<Piece, Fault> {
        const UNSUPPORTED: Fault = "invalid or unsupported Perl syntax";
        let (flags, rest) = self.rest.split_at(self.rest.find([':', ')']).ok_or(UNSUPPORTED)?);
        let (set, cleared) = flags.split_once('-').unwrap_or((flags, ""));
        if flags.ends_with('-') || !set.chars().chain(cleared.chars()).all(|flag| "imsU".contains(flag)) {
            return Err(UNSUPPORTED);
        }
        let mut flags: String = "imsU".chars().filter(|flag| set.contains(*flag) && !cleared.contains(*flag)).collect();
        if !cleared.is_empty() {
            flags.push('-');
            flags.extend("imsU".chars().filter(|flag| cleared.contains(*flag)));
        }
        self.rest = rest;
        if self.next() == Some(':') {
            self.open_groups += 1;
            self.emit(&format!("(?{flags}:"));
        } else if !flags.is_empty() {
            self.emit(&format!("(?{flags})"));
        }
        Ok(Piece::Opening)
    }

    /// Reads what follows a backslash outside a class.
    fn escape(&mut self) -> Result<(), Fault> {
        for (letter, assertion) in [("A", r"\A"), ("z", r"\z"), ("b", r"(?-u:\b)"), ("B", r"(?-u:\B)")] {
            if self.eat(letter) {
                self.emit(assertion);
                return Ok(());
            }
        }
        if !self.escaped_class()? {
            let character = self.escaped_character()?;
            self.literal(character);
        }
        Ok(())
    }

    /// After a backslash, reads a class such as `d` or `p{Greek}` if one is there.
    fn escaped_class(&mut self) -> Result<bool, Fault> {
        let Some(letter) = self.rest.chars().next().filter(|letter| "dswpDSWP".contains(*letter)) else {
            return Ok(false);
        };
        self.next();
        let mut negated = letter.is_ascii_uppercase();
        let members = match letter.to_ascii_lowercase() {
            'd' => "0-9".to_owned(),
            's' => r"\t\n\f\r ".to_owned(),
            'w' => "0-9A-Za-z_".to_owned(),
            _ => {
                const UNKNOWN: Fault = "invalid character class range";
                let braced = self.eat("{");
                let end = if braced { self.rest.find('}') } else { Some(1) };
                let (name, rest) = end.and_then(|end| self.rest.split_at_checked(end)).ok_or(UNKNOWN)?;
                self.rest = &rest[usize::from(braced)..];
                negated ^= name.starts_with('^');
                let name = name.strip_prefix('^').unwrap_or(name);
                if !name.chars().all(|c| c.is_ascii_alphabetic() || "_- ".contains(c)) {
                    return Err(UNKNOWN);
                }
                self.out.needs_unicode = true;
                format!("\\p{{{name}}}")
            }
        };
        self.emit(&format!("[{}{members}]", if negated { "^" } else { "" }));
        Ok(true)
    }

    /// After a backslash, reads the one character that it stands for.
    fn escaped_character(&mut self) -> Result<char, Fault> {
        const INVALID: Fault = "invalid escape sequence";
        let from_digits = |digits: &str, radix| {
            let code = u32::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'));
            code.and_then(char::from_u32).ok_or(INVALID)
        };
        let octal_digits = self.rest.bytes().take(3).take_while(|byte| matches!(byte, b'0'..=b'7')).count();
        // One digit other than zero would be a back-reference, which Go does not have.
        if octal_digits > 1 || self.rest.starts_with('0') {
            let (digits, rest) = self.rest.split_at(octal_digits);
            self.rest = rest;
            return from_digits(digits, 8);
        }
        match self.next().ok_or("trailing backslash at end of expression")? {
            'x' => {
                let found = if self.eat("{") { self.rest.split_once('}') } else { self.rest.split_at_checked(2) };
                let (digits, rest) = found.ok_or(INVALID)?;
                self.rest = rest;
                from_digits(digits, 16)
            }
            'a' => Ok('\x07'),
            'f' => Ok('\x0c'),
            'n' => Ok('\n'),
            'r' => Ok('\r'),
            't' => Ok('\t'),
            'v' => Ok('\x0b'),
            other if other.is_ascii() && !other.is_ascii_alphanumeric() => Ok(other),
            _ => Err(INVALID),
        }
    }

    /// Reads the rest of a bracketed class. A `]` that comes first is a member.
    fn class(&mut self) -> Result<(), Fault> {
        let opening = if self.eat("^") { "[^" } else { "[" };
        self.emit(opening);
        loop {
            self.class_member()?;
            if self.eat("]") {
                self.emit("]");
                return Ok(());
            }
        }
    }

    fn class_member(&mut self) -> Result<(), Fault> {
        if let Some((name, rest)) = self.rest.strip_prefix("[:").and_then(|rest| rest.split_once(":]")) {
            if !POSIX_CLASSES.contains(&name.strip_prefix('^').unwrap_or(name)) {
                return Err("invalid character class range");
            }
            self.rest = rest;
            self.emit(&format!("[:{name}:]"));
            return Ok(());
        }
        let start = self.rest;
        if self.eat("\\") && self.escaped_class()? {
            return Ok(());
        }
        self.rest = start;
        let low = self.class_character()?;
        self.literal(low);
        if !self.rest.starts_with("-]") && self.eat("-") {
            let high = self.class_character()?;
            if high < low {
                return Err("invalid character class range");
            }
            self.emit("-");
            self.literal(high);
        }
        Ok(())
    }

    fn class_character(&mut self) -> Result<char, Fault> {
        match self.next().ok_or("missing closing ]")? {
            '\\' => self.escaped_character(),
            other => Ok(other),
        }
    }
}
