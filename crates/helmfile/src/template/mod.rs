//! Renders the templates of a helmfile.

mod functions;
mod machine;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use deployer_core::error::{Location, Result};
use deployer_gotemplate::sprig::crypto::MasterKey;
use deployer_gotemplate::{Context, MissingKey, Object, Templates, Value};

pub use functions::to_yaml;
use machine::Machine;

use crate::vals::Vals;
use crate::{Host, files};

/// The labels and texts of a folder's `_*.tpl` files, whose definitions all templates there can use.
type Helpers = Rc<[(String, String)]>;

pub struct Renderer<'h> {
    pub host: &'h dyn Host,
    pub vals: Vals,
    /// By their folders.
    helpers: RefCell<HashMap<String, Helpers>>,
    /// The key of `derivePassword` for each password and user. One takes a tenth of a second to make.
    master_keys: RefCell<HashMap<(String, String), MasterKey>>,
}

/// The output of a template, or the text of a file that is none.
pub struct Rendered {
    pub text: String,
    start: Location,
    /// For each line of `text`, the line of the file that wrote it. It is empty if they are the same.
    lines: Vec<usize>,
}

impl Rendered {
    fn unchanged(text: String, start: &Location) -> Self {
        Self { text, start: start.clone(), lines: Vec::new() }
    }

    /// The place in the file that a line of the text comes from.
    pub fn place(&self, line: usize) -> Location {
        let index = line.saturating_sub(1);
        let written = self.lines.get(index).or(self.lines.last()).copied();
        self.start.clone().with_line(written.unwrap_or(self.start.line().unwrap_or(1) + index))
    }
}

impl<'h> Renderer<'h> {
    pub fn new(host: &'h dyn Host) -> Self {
        Self { host, vals: Vals::default(), helpers: RefCell::default(), master_keys: RefCell::default() }
    }

    /// Reads a file, and renders it with `data` if its name says that it is a template.
    pub fn file(&self, path: &str, data: impl FnOnce() -> Result<Value>) -> Result<Rendered> {
        let text = files::plain_text(self.host, path)?;
        let start = Location::new(self.host.label(path));
        match files::is_template(path) {
            true => self.render(&text.replace("\r\n", "\n"), &start, &files::folder_of(path), &data()?),
            false => Ok(Rendered::unchanged(text, &start)),
        }
    }

    /// Renders `text`, which stands at `start`. Its paths are relative to `folder`.
    pub fn render(&self, text: &str, start: &Location, folder: &str, data: &Value) -> Result<Rendered> {
        if !text.contains("{{") {
            return Ok(Rendered::unchanged(text.to_owned(), start));
        }
        let mut templates = Templates::new(functions::find);
        for (label, helper) in self.helpers_in(folder)?.iter() {
            templates.parse(label, helper.as_str())?;
        }
        // A comment stands for the lines above, so that errors name the file's own line.
        let source = match start.line().unwrap_or(1).saturating_sub(1) {
            0 => text.to_owned(),
            above => format!("{{{{/*{}*/}}}}{text}", "\n".repeat(above)),
        };
        templates.parse(start.file(), &source)?;
        let machine = Machine { renderer: self, folder };
        let mut context = Context::new(&templates, MissingKey::Error).with_host(&machine).keeping_no_value();
        let (text, lines) = context.execute_with_lines(start.file(), data)?;
        Ok(Rendered { text, start: start.clone(), lines })
    }

    fn helpers_in(&self, folder: &str) -> Result<Helpers> {
        if let Some(known) = self.helpers.borrow().get(folder) {
            return Ok(known.clone());
        }
        let read = |path: &String| Ok((self.host.label(path), files::text(self.host, path)?.replace("\r\n", "\n")));
        let helpers: Rc<[_]> = files::glob(self.host, folder, "_*.tpl")?.iter().map(read).collect::<Result<_>>()?;
        self.helpers.borrow_mut().insert(folder.to_owned(), helpers.clone());
        Ok(helpers)
    }
}

/// A Go struct, such as `.Release`.
pub struct Struct {
    type_name: &'static str,
    fields: Vec<(&'static str, Value)>,
}

impl Struct {
    pub fn value(type_name: &'static str, fields: Vec<(&'static str, Value)>) -> Value {
        Value::object(Self { type_name, fields })
    }
}

impl Object for Struct {
    fn type_name(&self) -> &'static str {
        self.type_name
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        self.fields.clone()
    }
}
