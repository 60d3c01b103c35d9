//! How a template function or method is declared, and how it reads its arguments.

use super::{CallError, CallResult, Context, Map, Object, Str, Value};

/// The Go type of a parameter. The evaluator checks and converts arguments by Go's rules before the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Param {
    /// `interface {}`: anything, nil too.
    Any,
    /// `string`
    Str,
    /// `bool`
    Bool,
    /// `int`: an `int` or a whole constant, but no `int64` and no `float64`.
    Int,
    /// `uint32`: only a constant can be one. Read it with [`Args::int`].
    Uint32,
    /// `float64`
    Float,
    /// `map[string]interface {}`, or a named type of it. It is nil where Go passes a nil map.
    Map,
    /// Any other type, by its Go name, such as `[]interface {}`, `time.Time` or `*semver.Version`. Slices and
    /// pointers may be nil.
    Named(&'static str),
}

type Body = fn(&mut Context<'_>, Args<'_>) -> CallResult;

/// A function or method that templates can call.
#[derive(Clone, Copy)]
pub struct Function {
    pub(super) params: &'static [Param],
    pub(super) body: Body,
    pub(super) is_variadic: bool,
    is_repeatable: bool,
    /// Whether it is charged for reading all of each string and list that it is given.
    pub(super) scans_arguments: bool,
}

impl Function {
    /// For example `Function::new(&[Param::Str], |_, args| Ok(args.str(0).to_uppercase().into()))`.
    pub const fn new(params: &'static [Param], body: Body) -> Self {
        Self { params, body, is_variadic: false, is_repeatable: true, scans_arguments: true }
    }

    /// The last parameter takes any number of arguments, or none.
    pub const fn variadic(params: &'static [Param], body: Body) -> Self {
        Self { params, body, is_variadic: true, is_repeatable: true, scans_arguments: true }
    }

    /// Marks a function whose answer depends on more than its arguments: the time, chance or the machine.
    pub const fn unrepeatable(mut self) -> Self {
        self.is_repeatable = false;
        self
    }

    /// Marks a function whose time does not grow with its arguments, other than by the values that it makes.
    pub const fn cheap(mut self) -> Self {
        self.scans_arguments = false;
        self
    }

    /// Whether the same arguments always give the same answer.
    pub const fn is_repeatable(&self) -> bool {
        self.is_repeatable
    }
}

/// The arguments of a call, already checked against the parameters. A getter of the wrong type gives a zero value.
#[derive(Clone, Copy)]
pub struct Args<'a> {
    receiver: Option<&'a Value>,
    values: &'a [Value],
}

impl<'a> Args<'a> {
    pub(super) fn with_receiver(receiver: Option<&'a Value>, values: &'a [Value]) -> Self {
        Self { receiver, values }
    }

    pub fn all(self) -> &'a [Value] {
        self.values
    }

    /// The arguments from `index` on.
    pub fn rest(self, index: usize) -> &'a [Value] {
        self.values.get(index..).unwrap_or_default()
    }

    pub fn value(self, index: usize) -> &'a Value {
        self.values.get(index).unwrap_or(&Value::Nil)
    }

    pub fn str(self, index: usize) -> &'a str {
        self.value(index).as_str().unwrap_or_default()
    }

    /// The string itself, to return or store without a copy.
    pub fn string(self, index: usize) -> Str {
        match self.value(index) {
            Value::Str(text) => text.clone(),
            _ => Str::default(),
        }
    }

    pub fn bool(self, index: usize) -> bool {
        matches!(self.value(index), Value::Bool(true))
    }

    pub fn int(self, index: usize) -> i64 {
        self.value(index).as_int().unwrap_or_default()
    }

    pub fn float(self, index: usize) -> f64 {
        match self.value(index) {
            Value::Float(number) => *number,
            _ => 0.0,
        }
    }

    /// A [`Param::Map`] argument, sharing its entries with the caller's. See [`Map::is_nil`].
    pub fn map(self, index: usize) -> Map {
        self.value(index).as_map().map_or_else(Map::nil, Map::untyped)
    }

    pub fn object<T: Object>(self, index: usize) -> CallResult<&'a T> {
        self.value(index).as_object().ok_or_else(|| CallError::new("invalid memory address or nil pointer dereference"))
    }

    /// The value that a method was called on.
    pub fn receiver(self) -> &'a Value {
        self.receiver.unwrap_or(&Value::Nil)
    }

    /// The object that a method was called on.
    pub fn this<T: Object>(self) -> CallResult<&'a T> {
        self.receiver().as_object().ok_or_else(|| CallError::new("the method was called on a value of another type"))
    }
}
