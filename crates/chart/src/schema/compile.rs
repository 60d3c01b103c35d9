//! Compiles a schema, along with those that it refers to by URL.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::error::Error as StdError;
use std::rc::Rc;

use boon::{CompileError, Compiler, SchemaIndex, Schemas, UrlLoader};
use serde_json::Value;

use super::go_rules::{self, Rewriter};
use super::report::Report;
use crate::downloader::schema_key;
use crate::{Downloader, SchemaFiles};
use deployer_core::error::{Error, ErrorKind, Location, Result, describe_chain};
use deployer_fetch::{is_url, without_secrets};

const BASE_URL: &str = "file:///values.schema.json";
/// Schemas that each refer to a new one would otherwise never end.
const MAX_DOCUMENTS: usize = 1000;

/// What the validator has been given so far.
#[derive(Default)]
pub(super) struct Documents {
    pub rewriter: Rewriter,
    /// By URL, as they were rewritten.
    pub schemas: BTreeMap<String, Value>,
    pub downloaded: SchemaFiles,
    /// Why each schema that was taken to allow anything could not be had.
    pub unchecked: Vec<String>,
    /// The validator passes on only the text of a loader's error.
    failure: Option<Error>,
}

pub(super) struct Compiled {
    pub schemas: Schemas,
    pub root: SchemaIndex,
    pub documents: Documents,
}

/// The result is fit to check `values`, and no others.
pub(super) fn compile(text: &[u8], place: &str, values: &Value, downloader: &Downloader) -> Result<Compiled> {
    let documents = Rc::new(RefCell::new(Documents { rewriter: Rewriter::for_values(values), ..Documents::default() }));
    let schema = documents.borrow_mut().add(BASE_URL, text, place)?;
    let (mut compiler, mut schemas) = (Compiler::new(), Schemas::new());
    go_rules::register_formats(&mut compiler);
    compiler.use_loader(Box::new(Loader { downloader: downloader.clone(), documents: documents.clone() }));
    let root = match compiler.add_resource(BASE_URL, schema) {
        Ok(()) => compiler.compile(BASE_URL, &mut schemas),
        Err(error) => Err(error),
    };
    let mut documents = documents.take();
    match (root, documents.failure.take()) {
        (Ok(root), _) => Ok(Compiled { schemas, root, documents }),
        (Err(_), Some(failure)) => Err(failure.context("a schema that it refers to cannot be used")),
        (Err(CompileError::ValidationError { src, .. }), None) => {
            Err(Error::input("the schema is not valid").with_detail(Report::lines(&src, &[], &documents).join("\n")))
        }
        (Err(other), None) => {
            Err(Error::input(format!("the schema cannot be used: {}", describe_chain(&other).replace("file:///", ""))))
        }
    }
}

impl Documents {
    fn add(&mut self, url: &str, text: &[u8], place: &str) -> Result<Value> {
        let mut schema: Value = serde_json::from_str(&deployer_core::yaml::decode(text, place)?).map_err(|cause| {
            let message = cause.to_string();
            Error::input(format!(
                "the schema is not valid JSON: {}",
                message.split(" at line").next().unwrap_or_default()
            ))
            .at(Location::new(place).with_line(cause.line()).with_column(cause.column()))
        })?;
        self.rewriter.rewrite(&mut schema);
        self.schemas.insert(url.to_owned(), schema.clone());
        Ok(schema)
    }

    fn load(&mut self, url: &str, downloader: &Downloader) -> Result<Value> {
        let shown = without_secrets(url);
        if url.starts_with("urn:") {
            self.unchecked.push(format!("{shown} names no place to download it from"));
            return Ok(true.into());
        }
        if !is_url(url) {
            // A chart reads no file outside itself.
            let message = "a schema can refer only to its own parts and to http and https URLs";
            return Err(Error::input(format!("{message}, and not to {}", shown.replace("file:///", ""))));
        }
        if self.schemas.len() >= MAX_DOCUMENTS {
            return Err(Error::new(ErrorKind::Limit, format!("it refers to more than {MAX_DOCUMENTS} others")));
        }
        let Some(text) = downloader.schema(url)? else {
            self.unchecked.push(format!("{shown} is not in the bundle"));
            return Ok(true.into());
        };
        let schema = self.add(url, &text, &shown)?;
        self.downloaded.insert(schema_key(url), text);
        Ok(schema)
    }
}

struct Loader {
    downloader: Downloader,
    documents: Rc<RefCell<Documents>>,
}

impl UrlLoader for Loader {
    fn load(&self, url: &str) -> Result<Value, Box<dyn StdError>> {
        let mut documents = self.documents.borrow_mut();
        documents.load(url, &self.downloader).map_err(|error| documents.failure.insert(error).clone().into())
    }
}
