//! The macro that declares options.

/// Declares a struct of options, and the builders' methods that set them.
///
/// After `=>`, a field names its method, and the value that the method assigns (`=`) or appends (`+=`). The field's
/// doc comment is also the method's.
///
/// In the first form the fields come in groups. A group has one attribute, which each of its fields gets, and may name
/// builders that hold the struct in a field `options`. The second form has one builder: `for (Builder.field)` if that
/// holds the struct, or `for (Builder)` if it is the struct itself.
#[macro_export]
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
        $($crate::declare!(@impl [$($($builder $(<$generic>)?),+)?] {$(
            $crate::declare!(@method (Builder.options) [$($doc)*] $field $($method $parameters $operator $value)?);
        )*});)*
    };
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident for $builder:tt {$(
            $(#[doc = $doc:literal])*
            $field_visibility:vis $field:ident: $type:ty $(=> $method:ident $parameters:tt $operator:tt $value:expr)?,
        )*}
    ) => {
        $(#[$attribute])*
        $visibility struct $name {$($(#[doc = $doc])* $field_visibility $field: $type,)*}
        $crate::declare!(@impl $builder {$(
            $crate::declare!(@method $builder [$($doc)*] $field $($method $parameters $operator $value)?);
        )*});
    };
    (@impl ($builder:ident $(.$holder:ident)?) $methods:tt) => { impl $builder $methods };
    (@impl [$($builder:ident $(<$generic:ident>)?),*] $methods:tt) => {
        $(impl$(<$generic>)? $builder$(<$generic>)? $methods)*
    };
    (@method $builder:tt $docs:tt $field:ident) => {};
    (
        @method ($builder:ident $(.$holder:ident)?) [$($doc:literal)*]
        $field:ident $method:ident($($parameter:tt)*) $operator:tt $value:expr
    ) => {
        $(#[doc = $doc])*
        #[must_use = "it returns the builder"]
        pub fn $method(mut self, $($parameter)*) -> Self {
            $crate::declare!(@store self$(.$holder)?.$field, $operator $value);
            self
        }
    };
    (@store $place:expr, = $value:expr) => { $place = $value };
    (@store $place:expr, += $value:expr) => { $place.push($value) };
}
