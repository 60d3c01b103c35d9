//! Parses the files of a set of templates, on any number of threads.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;

use super::error::Place;
use super::syntax::{self, Tree};
use super::{CallResult, Function};
use deployer_core::error::Result;

/// A file that is ready for [`Templates::add`](super::Templates::add).
pub struct ParsedFile(pub(super) Arc<Tree>);

/// The part of [`Templates`](super::Templates) that threads can share.
pub struct FileParser {
    functions: fn(&str) -> Option<Function>,
    /// Subcharts often carry the same files, which are then parsed once.
    by_source: Mutex<HashMap<Arc<str>, Arc<Tree>>>,
    /// The size of all trees so far, which has a limit.
    parts: AtomicUsize,
}

impl FileParser {
    pub fn new(functions: fn(&str) -> Option<Function>) -> Self {
        Self { functions, by_source: Mutex::default(), parts: AtomicUsize::new(0) }
    }

    /// `name` is used only in an error.
    pub fn parse(&self, name: &str, source: &str) -> Result<ParsedFile> {
        if let Some(known) = self.by_source().get(source) {
            return Ok(ParsedFile(known.clone()));
        }
        let tree = self.parse_tree(Some(name), source)?;
        let mut by_source = self.by_source();
        // Another thread may have parsed the same text in the meantime.
        let tree = by_source.entry(tree.source.clone()).or_insert_with(|| {
            self.parts.fetch_add(tree.parts(), Ordering::Relaxed);
            Arc::new(tree)
        });
        Ok(ParsedFile(tree.clone()))
    }

    /// `file` is `None` for text that is given to `tpl`.
    pub(super) fn parse_tree(&self, file: Option<&str>, source: &str) -> CallResult<Tree> {
        syntax::parse(source, self.functions, self.parts.load(Ordering::Relaxed)).map_err(|error| {
            error.cause.at(Place { file: file.map(Into::into), source: source.into(), span: error.span })
        })
    }

    fn by_source(&self) -> MutexGuard<'_, HashMap<Arc<str>, Arc<Tree>>> {
        self.by_source.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
