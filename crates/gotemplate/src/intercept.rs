//! Lets the caller of a render see every function call, and decide its result.

use super::{CallResult, Str, Value};

/// A place in a template's source. It is the same in every render of the same templates.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Site {
    /// The file's name, or the whole text that was given to `tpl`.
    source: Str,
    offset: u32,
}

/// One call of a function, whose arguments have been checked.
pub struct Call<'a> {
    pub name: &'a str,
    pub args: &'a [Value],
    pub(super) source: &'a Str,
    pub(super) offset: u32,
}

pub trait Interceptor {
    /// A render begins. Whatever was seen before belongs to one that was given up.
    fn start(&self);

    /// A file or a named template begins to run.
    fn enter(&self, template: Site);

    /// The template that was entered last has ended.
    fn leave(&self);

    /// Gives the result of `call`. `run` calls the real function.
    fn call(&self, call: &Call<'_>, run: &mut dyn FnMut() -> CallResult) -> CallResult;

    /// The results so far that an error must not show.
    fn secrets(&self) -> Vec<String>;
}

impl Site {
    pub(super) fn new(source: &Str, offset: u32) -> Self {
        Self { source: source.clone(), offset }
    }
}

impl<'a> Call<'a> {
    /// A call that another template language makes. `site` tells it from that render's other calls.
    pub fn new(name: &'a str, args: &'a [Value], site: &'a Str) -> Self {
        Self { name, args, source: site, offset: 0 }
    }

    pub fn site(&self) -> Site {
        Site::new(self.source, self.offset)
    }
}
