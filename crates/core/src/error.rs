//! What goes wrong: one error type that says what failed, where, and whether trying again can help.

use std::error::Error as StdError;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

use crate::report::{ObjectId, Report};

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, with its place in the input or the object that it concerns.
///
/// Its `Display` form is complete and meant for people: print it as it is. If the failure came from the system, the
/// network or another library, `source` has that error, for programs to inspect.
#[derive(Clone)]
pub struct Error(Box<Inner>);

#[derive(Clone)]
struct Inner {
    kind: ErrorKind,
    message: String,
    location: Option<Location>,
    object: Option<ObjectId>,
    detail: Option<String>,
    hint: Option<String>,
    options: &'static [&'static str],
    codes: Vec<ErrorCode>,
    retryable: bool,
    needs_new_plan: bool,
    report: Option<Report>,
    source: Option<Arc<dyn StdError + Send + Sync>>,
}

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum ErrorKind {
    /// A manifest, chart, value, setting, patch or option is not valid.
    Input,
    /// A template does not parse, or failed while it ran.
    Template,
    /// The input is past a stated limit.
    Limit,
    /// A local file could not be read or written.
    Io,
    /// The kubeconfig is missing or cannot be used.
    Config,
    /// A chart, file or image could not be downloaded, uploaded or verified.
    Fetch,
    /// The API server could not be reached, or was not able to answer.
    Unreachable,
    /// The credentials were refused, or lack a permission.
    Denied,
    /// The cluster does not serve an object's kind.
    UnknownKind,
    /// The API server refused an object.
    Rejected,
    /// A release, revision or object does not exist.
    NotFound,
    /// An object or release belongs to somebody else, or changed under us.
    Conflict,
    /// A hook failed.
    Hook,
    /// An object or step reached a failed state.
    Failed,
    /// The time allowed ran out.
    Timeout,
    /// A program that had to be run is missing or failed.
    Program,
}

/// Why a controller could not fulfil a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum ErrorCode {
    /// The provider does not accept the credentials.
    Unauthenticated,
    /// The credentials lack a permission at the provider.
    Unauthorized,
    /// A quota at the provider is used up.
    QuotaExceeded,
    /// The provider is limiting the rate of requests.
    RateLimitsExceeded,
    /// Something else at the provider stands in the way.
    Dependencies,
    /// Something else at the provider stands in the way for now.
    RetryableDependencies,
    /// The provider has run out of what was asked for.
    ResourcesDepleted,
    /// Objects in the cluster are stuck in deletion.
    CleanupClusterResources,
    /// The configuration is wrong.
    Configuration,
    /// The configuration is wrong for now.
    RetryableConfiguration,
    /// A webhook stands in the way.
    ProblematicWebhook,
}

/// A place in an input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    file: Arc<str>,
    line: Option<usize>,
    column: Option<usize>,
}

impl Location {
    #[doc(hidden)]
    pub fn new(file: impl Into<Arc<str>>) -> Self {
        Self { file: file.into(), line: None, column: None }
    }

    #[doc(hidden)]
    pub fn of_path(path: &Path) -> Self {
        Self::new(path.display().to_string())
    }

    #[doc(hidden)]
    pub fn with_line(mut self, line: usize) -> Self {
        self.line = Some(line);
        self
    }

    #[doc(hidden)]
    pub fn with_column(mut self, column: usize) -> Self {
        self.column = Some(column);
        self
    }

    /// The file's path, or a name for input that came from no file.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// The line, counted from 1.
    pub fn line(&self) -> Option<usize> {
        self.line
    }

    /// The column, counted from 1.
    pub fn column(&self) -> Option<usize> {
        self.column
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.file)?;
        [self.line, self.column].into_iter().flatten().try_for_each(|number| write!(f, ":{number}"))
    }
}

impl Error {
    #[doc(hidden)]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Inner {
            kind,
            message: message.into(),
            location: None,
            object: None,
            detail: None,
            hint: None,
            options: &[],
            codes: Vec::new(),
            retryable: matches!(kind, ErrorKind::Unreachable | ErrorKind::Timeout),
            needs_new_plan: false,
            report: None,
            source: None,
        }))
    }

    #[doc(hidden)]
    pub fn input(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Input, message)
    }

    /// `action` completes "cannot …", as in "read the file".
    #[doc(hidden)]
    pub fn io(action: &str, path: &Path, cause: &std::io::Error) -> Self {
        // An `io::Error` cannot be cloned.
        let copy = cause.raw_os_error().map(std::io::Error::from_raw_os_error);
        let copy = copy.unwrap_or_else(|| std::io::Error::new(cause.kind(), cause.to_string()));
        Self::new(ErrorKind::Io, format!("cannot {action}")).because(copy).at(Location::of_path(path))
    }

    /// Puts a colon and the words of `cause` after the message, and makes `cause` the source.
    #[doc(hidden)]
    pub fn because(mut self, cause: impl StdError + Send + Sync + 'static) -> Self {
        self.0.message = format!("{}: {}", self.0.message, without_os_code(&cause));
        self.with_source(cause)
    }

    #[doc(hidden)]
    pub fn with_source(mut self, cause: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        self.0.source = Some(cause.into().into());
        self
    }

    /// Names the place, unless a more exact one is known already.
    #[doc(hidden)]
    pub fn at(mut self, location: Location) -> Self {
        self.0.location.get_or_insert(location);
        self
    }

    /// Names the object, unless one is named already.
    #[doc(hidden)]
    pub fn on(mut self, object: ObjectId) -> Self {
        self.0.object.get_or_insert(object);
        self
    }

    /// Puts `context` and a colon before the message.
    #[doc(hidden)]
    pub fn context(mut self, context: impl fmt::Display) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self
    }

    /// Adds lines to show under the message, such as a source excerpt or a log.
    #[doc(hidden)]
    pub fn with_detail(mut self, detail: impl AsRef<str>) -> Self {
        let detail = detail.as_ref().trim_end();
        match &mut self.0.detail {
            _ if detail.is_empty() => {}
            Some(earlier) => *earlier = format!("{earlier}\n{detail}"),
            None => self.0.detail = Some(detail.to_owned()),
        }
        self
    }

    #[doc(hidden)]
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    /// Says which of the words that the hint has in backticks are options.
    #[doc(hidden)]
    pub fn naming(mut self, options: &'static [&'static str]) -> Self {
        self.0.options = options;
        self
    }

    #[doc(hidden)]
    pub fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    #[doc(hidden)]
    pub fn with_codes(mut self, codes: Vec<ErrorCode>) -> Self {
        self.0.codes = codes;
        self
    }

    #[doc(hidden)]
    pub fn retryable(mut self, retryable: bool) -> Self {
        self.0.retryable = retryable;
        self
    }

    #[doc(hidden)]
    pub fn needing_new_plan(mut self) -> Self {
        self.0.needs_new_plan = true;
        self.with_hint("make a new plan, and review it").naming(&["make_plan"])
    }

    #[doc(hidden)]
    pub fn with_report(mut self, report: Report) -> Self {
        self.0.report = Some(report);
        self
    }

    /// Rewrites every text that could quote a secret. A source cannot be rewritten, so one that does is dropped.
    #[doc(hidden)]
    pub fn redact(mut self, mask: impl Fn(&str) -> String) -> Self {
        self.0.message = mask(&self.0.message);
        self.0.detail = self.0.detail.as_deref().map(&mask);
        self.0.object.iter_mut().for_each(|object| object.name = mask(&object.name));
        if causes(&self).skip(1).map(ToString::to_string).any(|text| mask(&text) != text) {
            self.0.source = None;
        }
        self
    }

    /// The class of the failure.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What failed, without the place, the detail or the hint.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The place in the input that caused it.
    pub fn location(&self) -> Option<&Location> {
        self.0.location.as_ref()
    }

    /// The object that it concerns.
    pub fn object(&self) -> Option<&ObjectId> {
        self.0.object.as_ref()
    }

    /// Lines that explain it, such as a source excerpt or a pod's log.
    pub fn detail(&self) -> Option<&str> {
        self.0.detail.as_deref()
    }

    /// What to do next.
    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }

    /// The options that the hint suggests, by the names of their builder methods, such as `recreate`. The hint has each
    /// in backticks, so a program can put the name of its own flag or setting in that place.
    pub fn options(&self) -> &[&'static str] {
        self.0.options
    }

    /// The causes that a resource's controller gave.
    pub fn codes(&self) -> &[ErrorCode] {
        &self.0.codes
    }

    /// Whether the same call may succeed later, with nothing changed by the caller.
    pub fn is_retryable(&self) -> bool {
        self.0.retryable
    }

    /// Whether the run refused to follow a saved plan, because the plan no longer fits the input or the cluster.
    pub fn needs_new_plan(&self) -> bool {
        self.0.needs_new_plan
    }

    /// What the run had done when it failed.
    pub fn report(&self) -> Option<&Report> {
        self.0.report.as_ref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(location) = self.location() {
            write!(f, "{location}: ")?;
        }
        if let Some(object) = self.object() {
            write!(f, "{object}: ")?;
        }
        f.write_str(self.message())?;
        for line in self.detail().into_iter().flat_map(str::lines) {
            write!(f, "\n  {line}")?;
        }
        self.hint().map_or(Ok(()), |hint| write!(f, "\nhint: {hint}"))
    }
}

// `main` returning this error prints the `Debug` form, which should read as well as the other.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}

/// Everything but the report, which is serialized apart.
impl Serialize for Error {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serde_json::json!({
            "kind": self.kind(),
            "message": self.message(),
            "location": self.location().map(ToString::to_string),
            "object": self.object(),
            "detail": self.detail(),
            "hint": self.hint(),
            "options": Some(self.options()).filter(|options| !options.is_empty()),
            "codes": self.codes(),
            "retryable": self.is_retryable(),
        });
        fields.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
        fields.serialize(serializer)
    }
}

/// The candidate that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    candidates
        .into_iter()
        .map(|candidate| (strsim::damerau_levenshtein(&word, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= (word.len() / 3).max(2))
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// An error and its causes on one line, without the repeats that wrapped errors bring.
pub fn describe_chain(error: &(dyn StdError + 'static)) -> String {
    let mut text = error.to_string();
    // The message of an `Error` has said all that its source would.
    for cause in causes(error).take_while(|wrapper| !wrapper.is::<Error>()).filter_map(|wrapper| wrapper.source()) {
        if !text.contains(&cause.to_string()) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

/// The words of the innermost cause of `error`.
pub fn root_cause(error: &(dyn StdError + 'static)) -> String {
    without_os_code(causes(error).last().unwrap_or(error))
}

fn causes<'a>(error: &'a (dyn StdError + 'static)) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    std::iter::successors(Some(error), |&cause| cause.source())
}

fn without_os_code(error: &dyn StdError) -> String {
    error.to_string().split(" (os error").next().unwrap_or_default().to_owned()
}
