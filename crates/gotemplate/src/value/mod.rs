//! The values that templates work on, typed as Go sees them.

mod cycles;
mod dispose;
mod entries;
mod json;
mod list;
mod map;
mod object;
mod text;
mod yaml;

use std::rc::Rc;

pub(super) use cycles::Cycles;
use dispose::dispose;
pub use entries::Entries;
pub use list::List;
pub use map::{Map, MapType};
pub use object::Object;
pub use text::{Str, bytes_of, raw_byte, text_of};

use super::{CallResult, limits};

/// A Go value. Cloning is cheap, and a clone of a map is the same map.
#[derive(Clone, Default)]
pub enum Value {
    #[default]
    Nil,
    Bool(bool),
    /// `int`: literals, `len`, `int`, `until`.
    Int(i64),
    /// `int64`: `--set`, `add`, `int64`.
    Int64(i64),
    /// `uint8`: a byte of a string.
    Uint8(u8),
    Uint64(u64),
    /// `float64`: every number of a values file.
    Float(f64),
    /// `complex128`
    Complex(f64, f64),
    Str(Str),
    /// `[]uint8`
    Bytes(Rc<[u8]>),
    List(List),
    Map(Map),
    Object(Rc<dyn Object>),
}

/// Go's `reflect.Kind`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Invalid,
    Bool,
    Int,
    Int64,
    Uint8,
    Uint64,
    Float64,
    Complex128,
    String,
    Slice,
    Map,
    Struct,
    Pointer,
}

impl Kind {
    /// What `kindOf` prints.
    pub fn name(self) -> &'static str {
        match self {
            Self::Invalid => "invalid",
            Self::Bool => "bool",
            Self::Int => "int",
            Self::Int64 => "int64",
            Self::Uint8 => "uint8",
            Self::Uint64 => "uint64",
            Self::Float64 => "float64",
            Self::Complex128 => "complex128",
            Self::String => "string",
            Self::Slice => "slice",
            Self::Map => "map",
            Self::Struct => "struct",
            Self::Pointer => "ptr",
        }
    }
}

impl Value {
    pub fn object(object: impl Object) -> Self {
        Self::Object(Rc::new(object))
    }

    pub fn kind(&self) -> Kind {
        match self {
            Self::Nil => Kind::Invalid,
            Self::Bool(_) => Kind::Bool,
            Self::Int(_) => Kind::Int,
            Self::Int64(_) => Kind::Int64,
            Self::Uint8(_) => Kind::Uint8,
            Self::Uint64(_) => Kind::Uint64,
            Self::Float(_) => Kind::Float64,
            Self::Complex(..) => Kind::Complex128,
            Self::Str(_) => Kind::String,
            Self::Bytes(_) | Self::List(_) => Kind::Slice,
            Self::Map(_) => Kind::Map,
            Self::Object(object) if object.type_name().starts_with('*') => Kind::Pointer,
            Self::Object(object) => object.underlying().map_or(Kind::Struct, |value| value.kind()),
        }
    }

    /// What `typeOf` and `%T` print.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Nil => "<nil>",
            Self::Bytes(_) => "[]uint8",
            Self::List(list) => list.type_name(),
            Self::Map(map) => map.map_type().name,
            Self::Object(object) => object.type_name(),
            scalar => scalar.kind().name(),
        }
    }

    /// What `if` makes of the value. Every struct is true.
    pub fn is_true(&self) -> bool {
        match self {
            Self::Nil => false,
            Self::Bool(value) => *value,
            Self::Int(number) | Self::Int64(number) => *number != 0,
            Self::Uint8(number) => *number != 0,
            Self::Uint64(number) => *number != 0,
            Self::Float(number) => *number != 0.0,
            Self::Complex(real, imaginary) => *real != 0.0 || *imaginary != 0.0,
            Self::Str(text) => !text.is_empty(),
            Self::Bytes(bytes) => !bytes.is_empty(),
            Self::List(list) => !list.is_empty(),
            Self::Map(map) => !map.is_empty(),
            Self::Object(object) => object.underlying().is_none_or(|value| value.is_true()),
        }
    }

    pub fn is_nil(&self) -> bool {
        matches!(self, Self::Nil)
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::Str(text) = self { Some(text) } else { None }
    }

    /// An integer of any type that fits.
    pub fn as_int(&self) -> Option<i64> {
        match self {
            Self::Int(number) | Self::Int64(number) => Some(*number),
            Self::Uint8(number) => Some(i64::from(*number)),
            Self::Uint64(number) => i64::try_from(*number).ok(),
            _ => None,
        }
    }

    pub fn as_list(&self) -> Option<&List> {
        if let Self::List(list) = self { Some(list) } else { None }
    }

    pub fn as_map(&self) -> Option<&Map> {
        if let Self::Map(map) = self { Some(map) } else { None }
    }

    pub fn as_object<T: Object>(&self) -> Option<&T> {
        let Self::Object(object) = self else { return None };
        (&**object as &dyn std::any::Any).downcast_ref()
    }

    /// The plain value beneath a named type (see [`Object::underlying`]), or else the value itself.
    pub fn plain(&self) -> Self {
        match self {
            Self::Object(object) => object.underlying().unwrap_or_else(|| self.clone()),
            _ => self.clone(),
        }
    }

    /// Go's `reflect.DeepEqual`: types must match too.
    pub fn deep_equal(&self, other: &Self) -> CallResult<bool> {
        self.equal_at(other, 0)
    }

    fn equal_at(&self, other: &Self, depth: usize) -> CallResult<bool> {
        limits::spend(1);
        Ok(match (self, other) {
            (Self::Nil, Self::Nil) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a), Self::Int(b)) | (Self::Int64(a), Self::Int64(b)) => a == b,
            (Self::Uint8(a), Self::Uint8(b)) => a == b,
            (Self::Uint64(a), Self::Uint64(b)) => a == b,
            (Self::Float(a), Self::Float(b)) => a == b,
            (Self::Complex(a, i), Self::Complex(b, j)) => a == b && i == j,
            (Self::Str(a), Self::Str(b)) => {
                limits::spend(a.len().min(b.len()) / 256);
                a == b
            }
            (Self::Bytes(a), Self::Bytes(b)) => a == b,
            _ if self.type_name() != other.type_name() => false,
            (Self::List(a), Self::List(b)) => {
                a.len() == b.len() && a.is_nil() == b.is_nil() && all_equal(a.iter().zip(b.iter()), depth)?
            }
            (Self::Map(a), Self::Map(b)) if a.is_same(b) => true,
            (Self::Map(a), Self::Map(b)) => {
                let (left, right) = (a.entries(), b.entries());
                a.is_nil() == b.is_nil()
                    && left.len() == right.len()
                    && left.keys().eq(right.keys())
                    && all_equal(left.values().zip(right.values()), depth)?
            }
            (Self::Object(a), Self::Object(b)) => {
                Rc::ptr_eq(a, b) || all_equal(std::iter::once((&a.to_data(), &b.to_data())), depth)?
            }
            _ => false,
        })
    }

    /// A copy that shares no map with the original. Objects are immutable, and stay shared.
    pub fn deep_copy(&self) -> CallResult<Self> {
        self.copy_at(0)
    }

    fn copy_at(&self, depth: usize) -> CallResult<Self> {
        match self {
            Self::List(list) if list.iter().any(|item| matches!(item, Self::List(_) | Self::Map(_))) => {
                let items = limits::descend(depth, |depth| list.iter().map(|item| item.copy_at(depth)).collect())?;
                Ok(List::typed(list.type_name(), items).into())
            }
            Self::Map(map) if !map.is_nil() => {
                let entries = limits::descend(depth, |depth| map.entries().try_map(|value| value.copy_at(depth)))?;
                Ok(Map::from(entries).with_type(map.map_type()).into())
            }
            _ => Ok(self.clone()),
        }
    }
}

fn all_equal<'a>(pairs: impl Iterator<Item = (&'a Value, &'a Value)>, depth: usize) -> CallResult<bool> {
    limits::descend(depth, |depth| {
        for (left, right) in pairs {
            if !left.equal_at(right, depth)? {
                return Ok(false);
            }
        }
        Ok(true)
    })
}

impl std::fmt::Debug for Value {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let text = super::fmt::sprintf("%#v", std::slice::from_ref(self));
        f.write_str(&text.unwrap_or_else(|error| error.to_string()))
    }
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

// Integers are left out on purpose: the choice of `int` or `int64` shows in templates.
value_from!(bool => Bool, f64 => Float, Str => Str, &str => Str, String => Str, List => List, Map => Map);
value_from!(std::borrow::Cow<'_, str> => Str, Vec<Value> => List);
