//! Why a function or a template failed, and where.

use std::fmt::{self, Write as _};
use std::sync::Arc;

use super::Str;
use super::syntax::Span;
use deployer_core::error::{Error, ErrorKind, Location};

/// A longer chain of calls is shown by its two ends.
const SHOWN_CALLERS: usize = 10;
/// Of a long line, this many characters are shown on each side of the fault.
const SHOWN_AROUND: usize = 80;

/// What a template function returns.
pub type CallResult<T = super::Value> = Result<T, CallError>;

/// A failure inside a template. The evaluator adds the function's name and the place.
#[derive(Debug)]
pub struct CallError(Box<Inner>);

#[derive(Debug)]
struct Inner {
    error: Error,
    from_author: bool,
    /// Where it failed, then each call that led there.
    places: Vec<Place>,
}

#[derive(Debug)]
pub(super) struct Place {
    /// `None` for text given to `tpl`.
    pub(super) file: Option<Str>,
    pub(super) source: Arc<str>,
    pub(super) span: Span,
}

impl CallError {
    /// A function cannot do what it was asked. Shown as "error calling NAME: MESSAGE".
    #[cold]
    pub fn new(message: impl fmt::Display) -> Self {
        Error::new(ErrorKind::Template, message.to_string()).into()
    }

    /// The template's author stops the render with their own words, as by `fail` or `required`. Shown as they are.
    pub fn from_author(message: impl fmt::Display) -> Self {
        let mut error = Self::new(message);
        error.0.from_author = true;
        error
    }

    /// A stated limit is passed.
    #[cold]
    pub fn limit(message: impl fmt::Display) -> Self {
        Error::new(ErrorKind::Limit, message.to_string()).into()
    }

    /// Functions that swallow errors, such as `toYaml`, must pass these on.
    pub fn is_limit(&self) -> bool {
        self.0.error.kind() == ErrorKind::Limit
    }

    pub fn message(&self) -> &str {
        self.0.error.message()
    }

    pub(super) fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.0.error = self.0.error.with_hint(hint);
        self
    }

    /// Adds the place of the fault or, once that is known, of a call that led to it.
    pub(super) fn at(mut self, place: Place) -> Self {
        self.0.places.push(place);
        self
    }

    /// Names the function, if the error is its own and not that of a template which it ran.
    pub(super) fn in_function(mut self, name: &str) -> Self {
        if self.0.places.is_empty() && !self.0.from_author && !self.is_limit() {
            self.0.error = self.0.error.context(format_args!("error calling {name}"));
        }
        self
    }
}

impl Place {
    /// The text of the line before the span, and from the span on.
    fn line_parts(&self) -> (&str, &str) {
        let (before, after) = self.source.split_at_checked(self.span.range().start).unwrap_or_default();
        (before.rsplit('\n').next().unwrap_or_default(), after.lines().next().unwrap_or_default())
    }

    fn line(&self) -> usize {
        1 + self.source.bytes().take(self.span.range().start).filter(|byte| *byte == b'\n').count()
    }

    fn location(&self) -> Location {
        let file = self.file.as_deref().unwrap_or("the text given to tpl");
        Location::new(file).with_line(self.line()).with_column(1 + self.line_parts().0.chars().count())
    }

    fn word(&self) -> String {
        let text = self.source.get(self.span.range()).unwrap_or_default();
        text.chars().take_while(|character| !character.is_control()).take(SHOWN_AROUND).collect()
    }

    /// The source line, with the span marked beneath it.
    fn excerpt(&self) -> String {
        let (before, after) = self.line_parts();
        let visible = |character: char| if character.is_control() { ' ' } else { character };
        let hidden = before.chars().count().saturating_sub(SHOWN_AROUND);
        let before: String = (hidden > 0).then_some('…').into_iter().chain(before.chars().skip(hidden)).collect();
        let cut = after.chars().nth(SHOWN_AROUND).map(|_| '…');
        let line: String = before.chars().chain(after.chars().take(SHOWN_AROUND)).chain(cut).map(visible).collect();
        let number = self.line().to_string();
        let (margin, indent) = (" ".repeat(number.len()), " ".repeat(before.chars().count()));
        format!("{number} | {line}\n{margin} | {indent}{}\n", "^".repeat(self.word().chars().count().max(1)))
    }

    fn as_caller(&self) -> String {
        let (word, location) = (self.word(), self.location());
        match word.as_str() {
            "tpl" => format!("from tpl at {location}\n"),
            _ if word.starts_with(['"', '`']) => format!("from template {word} at {location}\n"),
            _ => format!("included from {location}\n"),
        }
    }
}

/// Keeps the error's kind, so that a failed `lookup` can still be retried.
impl From<Error> for CallError {
    fn from(error: Error) -> Self {
        Self(Box::new(Inner { error, from_author: false, places: Vec::new() }))
    }
}

impl From<CallError> for Error {
    fn from(error: CallError) -> Self {
        let Inner { error, places, .. } = *error.0;
        // Text given to `tpl` comes from values, and may hold secrets: its lines are not shown.
        let Some(shown) = places.iter().position(|place| place.file.is_some()) else { return error };
        let mut detail = places[shown].excerpt();
        if shown > 0 {
            let fault = &places[0];
            let word = Some(fault.word()).filter(|word| word.starts_with(['.', '$'])).map(|word| format!(": {word}"));
            let _ = writeln!(detail, "in {}{}", fault.location(), word.unwrap_or_default());
        }
        let callers = &places[shown + 1..];
        let hidden = SHOWN_CALLERS / 2..callers.len().saturating_sub(SHOWN_CALLERS / 2);
        for (index, caller) in callers.iter().enumerate() {
            if !hidden.contains(&index) {
                detail.push_str(&caller.as_caller());
            } else if index == hidden.start {
                let _ = writeln!(detail, "… {} more …", hidden.len());
            }
        }
        error.at(places[shown].location()).with_detail(detail)
    }
}

impl fmt::Display for CallError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}
