//! Why a function or a template failed.

use std::fmt;

use crate::error::{Error, ErrorKind};

/// What a template function returns.
pub(crate) type CallResult<T = super::Value> = Result<T, CallError>;

/// A failure inside a template. The evaluator adds the function's name and the place.
#[derive(Debug)]
pub(crate) struct CallError(Box<Inner>);

#[derive(Debug)]
struct Inner {
    error: Error,
    from_author: bool,
}

impl CallError {
    /// A function cannot do what it was asked. Shown as "error calling NAME: MESSAGE".
    pub(crate) fn new(message: impl fmt::Display) -> Self {
        Error::new(ErrorKind::Template, message.to_string()).into()
    }

    /// The template's author stops the render with their own words, as by `fail` or `required`. Shown as they are.
    pub(crate) fn from_author(message: impl fmt::Display) -> Self {
        let mut error = Self::new(message);
        error.0.from_author = true;
        error
    }

    /// A stated limit is passed.
    pub(crate) fn limit(message: impl fmt::Display) -> Self {
        Error::new(ErrorKind::Limit, message.to_string()).into()
    }

    /// Functions that swallow errors, such as `toYaml`, must pass these on.
    pub(crate) fn is_limit(&self) -> bool {
        self.0.error.kind() == ErrorKind::Limit
    }

    pub(crate) fn message(&self) -> &str {
        self.0.error.message()
    }
}

/// Keeps the error's kind, so that a failed `lookup` can still be retried.
impl From<Error> for CallError {
    fn from(error: Error) -> Self {
        Self(Box::new(Inner { error, from_author: false }))
    }
}

impl From<CallError> for Error {
    fn from(error: CallError) -> Self {
        error.0.error
    }
}

impl fmt::Display for CallError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}
