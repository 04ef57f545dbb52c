//! The options of `#[arg]`, each allowed only on the kinds of type that can have it.

use std::marker::PhantomData;
use std::ops::Deref;

use serde::Serialize;
use serde_json::Value;

use super::kind::{Boolean, Collection, Float, Integer, Is, Known, Text, Unknown};
use crate::schema::Parameter;

#[diagnostic::on_unimplemented(
    message = "`range` cannot bound an argument of type `{T}`",
    label = "`range` is for numbers",
    note = "for the size of a string, list or map, use `length(min = ..., max = ...)`"
)]
pub trait HasRange<T> {}

#[diagnostic::on_unimplemented(
    message = "`length` cannot bound an argument of type `{T}`",
    label = "`length` is for strings, lists and maps",
    note = "for a number, use `range(min = ..., max = ...)`"
)]
pub trait HasLength<T> {}

#[diagnostic::on_unimplemented(
    message = "`pattern` cannot constrain an argument of type `{T}`",
    label = "`pattern` is for strings",
    note = "for the items of a list, give them a newtype with `#[schemars(regex(pattern = ...))]`"
)]
pub trait HasPattern<T> {}

macro_rules! allow {
    ($option:ident on $($kind:ident),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T> $option<T> for $kind {}
    )*};
}

allow!(HasRange on Integer, Float, Unknown);
allow!(HasLength on Text, Collection, Unknown);
allow!(HasPattern on Text, Unknown);

/// Applies `range(...)`.
pub fn range<T, K: HasRange<T>>(
    parameter: Parameter,
    _: Is<T, K>,
    min: Option<Value>,
    max: Option<Value>,
) -> Parameter {
    parameter.range(min, max)
}

/// Applies `length(...)`.
pub fn length<T, K: HasLength<T>>(
    parameter: Parameter,
    _: Is<T, K>,
    min: Option<usize>,
    max: Option<usize>,
) -> Parameter {
    parameter.length(min, max)
}

/// Applies `pattern = ...`.
pub fn pattern<T, K: HasPattern<T>>(parameter: Parameter, _: Is<T, K>, pattern: &str) -> Parameter {
    parameter.pattern(pattern)
}

/// A value that can end a range.
#[diagnostic::on_unimplemented(
    message = "a bound of `range` cannot be a `{Self}`",
    label = "expected a number"
)]
pub trait Bound: Serialize {}

#[diagnostic::do_not_recommend]
impl<X: Known<Kind: HasRange<X>> + Serialize> Bound for X {}

/// One end of a range. What is no JSON number, such as NaN, is left for `build()` to report.
pub fn bound(value: &impl Bound) -> Option<Value> {
    Some(json(value).unwrap_or_default())
}

/// A value that can be the default of a `T`, which is of kind `K`.
#[diagnostic::on_unimplemented(
    message = "the `default` of an argument of type `{T}` cannot be a `{Self}`",
    label = "expected a `{T}`",
    note = "a default is published in the schema, so it also needs `Serialize`"
)]
pub trait DefaultFor<T, K>: Serialize {}

#[diagnostic::do_not_recommend]
impl<X: Serialize, T> DefaultFor<T, Unknown> for X {}

#[diagnostic::do_not_recommend]
impl<X: Serialize + Known<Kind: HasRange<X>>, T> DefaultFor<T, Float> for X {}

macro_rules! default_of_the_same_kind {
    ($($kind:ident),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<X: Serialize + Known<Kind: Same<$kind>>, T> DefaultFor<T, $kind> for X {}
    )*};
}

default_of_the_same_kind!(Boolean, Integer, Text, Collection);

/// Equality as a trait: a failed `Kind = K` would be reported in the compiler's words, not ours.
pub trait Same<K> {}

impl<K> Same<K> for K {}

/// Applies `default = ...`.
pub fn default<T, K>(
    parameter: Parameter,
    _: Is<T, K>,
    value: &impl DefaultFor<T, K>,
) -> Parameter {
    parameter.default(json(value))
}

/// Goes through text, since `to_value` would publish `0.1_f32` as 0.10000000149011612.
fn json(value: &impl Serialize) -> serde_json::Result<Value> {
    serde_json::from_str(&serde_json::to_string(value)?)
}

/// Settles the type `X` of an expression written for an argument of type `T`, without demanding
/// one: `Vec::new()` becomes a `T`, while `"en"` stays a `&str` where `T` is `String`.
pub struct Hint<'x, T, X>(Optional<'x, T, X>);
pub struct Optional<'x, T, X>(Wide<'x, T, X>);
pub struct Wide<'x, T, X>(AsWritten<'x, T, X>);
pub struct AsWritten<'x, T, X>(&'x X, PhantomData<T>);

impl<'x, T, X> Hint<'x, T, X> {
    /// Starts the search for `typed`.
    pub fn on(value: &'x X) -> Self {
        Self(Optional(Wide(AsWritten(value, PhantomData))))
    }
}

macro_rules! hint {
    ($probe:ident => $next:ident, if <$($generic:ident),*> $argument:ty, $value:ty) => {
        impl<'x, $($generic),*> $probe<'x, $argument, $value> {
            /// The expression's value.
            pub fn typed(&self) -> &'x $value {
                AsWritten::typed(self)
            }
        }

        impl<'x, T, X> Deref for $probe<'x, T, X> {
            type Target = $next<'x, T, X>;

            fn deref(&self) -> &Self::Target {
                &self.0
            }
        }
    };
}

hint!(Hint => Optional, if <T> T, T);
hint!(Optional => Wide, if <T> Option<T>, T);
// An integer literal would otherwise be an `i32`, and could overflow.
hint!(Wide => AsWritten, if <T> T, i128);

impl<'x, T, X> AsWritten<'x, T, X> {
    pub fn typed(&self) -> &'x X {
        self.0
    }
}
