//! The macro that declares options.

/// Declares a struct of options, and the builders' methods that set them.
///
/// The fields come in groups. A group has one attribute, which each of its fields gets, and may name builders, which
/// must hold the struct in a field `options`. After `=>`, a field names the method that those builders get, and the
/// value that the method assigns (`=`) or appends (`+=`). The field's doc comment is also the method's.
/// `struct NAME for BUILDER` is short for a single group.
macro_rules! declare {
    (
        $(#[$attribute:meta])*
        struct $name:ident {$(
            #$shared:tt
            $(impl $($builder:ident $(<$generic:ident>)?),+)? {$(
                $(#[doc = $doc:literal])*
                $(#[serde $serde:tt])?
                $(#[schemars $schemars:tt])?
                $field:ident: $type:ty $(=> $method:ident $parameters:tt $operator:tt $value:expr)?,
            )*}
        )*}
    ) => {
        $(#[$attribute])*
        pub(crate) struct $name {$($(
            $(#[doc = $doc])* #$shared $(#[serde $serde])? $(#[schemars $schemars])?
            pub $field: $type,
        )*)*}
        $(declare!(@impl [$($($builder $(<$generic>)?),+)?] {$(
            declare!(@method [$($doc)*] $field $($method $parameters $operator $value)?);
        )*});)*
    };
    ($(#[$attribute:meta])* struct $name:ident for $builder:ident $fields:tt) => {
        declare! { $(#[$attribute])* struct $name { #[doc(hidden)] impl $builder $fields } }
    };
    (@impl [$($builder:ident $(<$generic:ident>)?),*] $methods:tt) => {
        $(impl$(<$generic>)? $builder$(<$generic>)? $methods)*
    };
    (@method $docs:tt $field:ident) => {};
    (@method [$($doc:literal)*] $field:ident $method:ident($($parameter:tt)*) $operator:tt $value:expr) => {
        $(#[doc = $doc])*
        pub fn $method(mut self, $($parameter)*) -> Self {
            declare!(@store self.options.$field, $operator $value);
            self
        }
    };
    (@store $place:expr, = $value:expr) => { $place = $value };
    (@store $place:expr, += $value:expr) => { $place.push($value) };
}

pub(crate) use declare;
