//! The options of `#[arg]`, each allowed only on the kinds of type that can have it.

use serde::Serialize;
use serde_json::Value;

use super::kind::{Boolean, Collection, Float, Integer, Is, Known, Text, Unknown};
use tooldef_schema::Parameter;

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

#[diagnostic::on_unimplemented(
    message = "`flatten` cannot make arguments of a `{T}`",
    label = "`flatten` is for structs with named fields, and enums of them",
    note = "without `flatten`, the model sends the value under the parameter's name"
)]
pub trait HasFields<T> {}

macro_rules! allow {
    ($option:ident on $($kind:ident),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T> $option<T> for $kind {}
    )*};
}

allow!(HasRange on Integer, Float, Unknown);
allow!(HasLength on Text, Collection, Unknown);
allow!(HasPattern on Text, Unknown);
allow!(HasFields on Unknown);

/// Applies `range(...)`.
pub fn range<T, K: HasRange<T>>(
    parameter: &mut Parameter,
    _: Is<T, K>,
    min: Option<&str>,
    max: Option<&str>,
) {
    parameter.range(min, max);
}

/// Applies `length(...)`.
pub fn length<T, K: HasLength<T>>(
    parameter: &mut Parameter,
    _: Is<T, K>,
    min: Option<usize>,
    max: Option<usize>,
) {
    parameter.length(min, max);
}

/// Applies `pattern = ...`.
pub fn pattern<T, K: HasPattern<T>>(parameter: &mut Parameter, _: Is<T, K>, pattern: &str) {
    parameter.pattern(pattern);
}

/// Applies `flatten`.
pub fn flatten<T, K: HasFields<T>>(parameter: &mut Parameter, _: Is<T, K>) {
    parameter.flatten();
}

/// A number of the standard library.
pub trait Number {}

#[diagnostic::do_not_recommend]
impl<X: Known<Kind: HasRange<X>>> Number for X {}

/// A value that can end the range of an argument of kind `K`.
#[diagnostic::on_unimplemented(
    message = "a bound of `range` cannot be a `{Self}`",
    label = "expected a number"
)]
pub trait Bound<K> {
    fn json(&self) -> serde_json::Result<String>;
}

macro_rules! bound_by {
    ($needs:ident on $($kind:ident),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<X: Serialize + $needs> Bound<$kind> for X {
            fn json(&self) -> serde_json::Result<String> {
                serde_json::to_string(self)
            }
        }
    )*};
}

bound_by!(Number on Integer, Float);
// Another crate's type, such as a decimal, may be bounded by values of its own. On the other three
// kinds, `range` itself is the mistake that is reported.
bound_by!(Sized on Unknown, Boolean, Text, Collection);

/// The digits of one end of a range. A decimal writes them in quotes. What is not a number, such
/// as NaN, is left for `build()` to report.
pub fn bound<T, K>(_: Is<T, K>, value: &impl Bound<K>) -> String {
    let json = value.json().unwrap_or_default();
    json.trim_matches('"').to_owned()
}

/// A value that can stand in a schema.
#[diagnostic::on_unimplemented(
    message = "a `default` is published in the schema, so `{Self}` must be serialisable",
    label = "needs `Serialize`",
    note = "add `#[derive(serde::Serialize)]` to the type"
)]
pub trait DefaultValue {
    fn json(&self) -> serde_json::Result<Value>;
}

#[diagnostic::do_not_recommend]
impl<X: Serialize> DefaultValue for X {
    fn json(&self) -> serde_json::Result<Value> {
        published(self)
    }
}

/// Serialises by way of text, since `to_value` would publish `0.1_f32` as 0.10000000149011612.
pub(super) fn published(value: &impl Serialize) -> serde_json::Result<Value> {
    serde_json::from_str(&serde_json::to_string(value)?)
}

/// A value that can be the default of a `T`, which is of kind `K`.
#[diagnostic::on_unimplemented(
    message = "this `default` does not suit an argument of type `{T}`",
    label = "expected a `{T}`"
)]
pub trait DefaultFor<T, K> {}

#[diagnostic::do_not_recommend]
impl<X, T> DefaultFor<T, Unknown> for X {}

#[diagnostic::do_not_recommend]
impl<X: Number, T> DefaultFor<T, Float> for X {}

macro_rules! default_of_the_same_kind {
    ($($kind:ident),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<X: Known<Kind: Same<$kind>>, T> DefaultFor<T, $kind> for X {}
    )*};
}

default_of_the_same_kind!(Boolean, Integer, Text, Collection);

/// Says that two kinds are equal. With `Kind = K`, the compiler would report a mismatch in its own
/// words and not in those of [`DefaultFor`].
pub trait Same<K> {}

impl<K> Same<K> for K {}

/// The JSON of `default = ...`.
pub fn default<T, K, X>(_: Is<T, K>, value: &X) -> serde_json::Result<Value>
where
    X: DefaultFor<T, K> + DefaultValue,
{
    value.json()
}
