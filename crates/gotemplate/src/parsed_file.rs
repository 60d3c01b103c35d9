//! Parses the files of a set of templates, on any number of threads.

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
}

impl FileParser {
    pub fn new(functions: fn(&str) -> Option<Function>) -> Self {
        Self { functions, by_source: Mutex::default() }
    }

    /// `name` is used only in an error.
    pub fn parse(&self, name: &str, source: &str) -> Result<ParsedFile> {
        if let Some(known) = self.by_source().get(source) {
            return Ok(ParsedFile(known.clone()));
        }
        let tree = self.parse_tree(Some(name), source, 0)?;
        // Another thread may have parsed the same text in the meantime.
        Ok(ParsedFile(self.by_source().entry(tree.source.clone()).or_insert_with(|| Arc::new(tree)).clone()))
    }

    /// `file` is `None` for text that is given to `tpl`. `earlier_parts` counts toward the limit on the size.
    pub(super) fn parse_tree(&self, file: Option<&str>, source: &str, earlier_parts: usize) -> CallResult<Tree> {
        syntax::parse(source, self.functions, earlier_parts).map_err(|error| {
            error.cause.at(Place { file: file.map(Into::into), source: source.into(), span: error.span })
        })
    }

    fn by_source(&self) -> MutexGuard<'_, HashMap<Arc<str>, Arc<Tree>>> {
        self.by_source.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
