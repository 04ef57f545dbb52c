//! What may be written for an argument in `example(...)`.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;
use serde_json::{Map, Value};

use super::Probe;
use super::constraint::published;

/// A value that can stand for an argument of type `T`.
#[diagnostic::on_unimplemented(
    message = "this value does not suit an argument of type `{T}`",
    label = "expected a `{T}`",
    note = "an example takes a value of the parameter's type, or `json!(...)` with what the model would send"
)]
pub trait ExampleOf<T> {}

/// Lets a `$value` stand for an `$argument`, and for one in an `Option` or two.
macro_rules! stands_for {
    ([$($generics:tt)*] $value:ty => $argument:ty) => {
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> ExampleOf<$argument> for $value {}
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> ExampleOf<Option<$argument>> for $value {}
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> ExampleOf<Option<Option<$argument>>> for $value {}
    };
}

stands_for!([T] T => T);

/// The same for a value of another type, which may itself be written in `Some`.
macro_rules! shorthand {
    ($generics:tt $value:ty => $($argument:ty),+) => {$(
        stands_for!($generics $value => $argument);
        stands_for!($generics Option<$value> => Option<$argument>);
    )+};
}

shorthand!([] &str => String, Box<str>, Arc<str>, Cow<'_, str>, PathBuf);
shorthand!([] String => &str);
shorthand!([] Vec<&str> => Vec<String>);
// `Hint` makes an `i128` of an integer literal that cannot have the argument's type.
shorthand!([] i128 => f32, f64);
shorthand!([T, X: ExampleOf<T>, const N: usize] [X; N] => Vec<T>, BTreeSet<T>, HashSet<T>);
shorthand!([T, X: ExampleOf<T>, const N: usize] &[X; N] => Vec<T>);
shorthand!([T, X: ExampleOf<T>] &[X] => Vec<T>);

/// A value that can be shown to the model.
#[diagnostic::on_unimplemented(
    message = "an `example` is shown to the model, so `{Self}` must be serialisable",
    label = "needs `Serialize`",
    note = "add `#[derive(serde::Serialize)]` to the type, or write `json!(...)` with what the model would send"
)]
pub trait ExampleValue {
    fn json(&self) -> serde_json::Result<Value>;
}

#[diagnostic::do_not_recommend]
impl<X: Serialize> ExampleValue for X {
    fn json(&self) -> serde_json::Result<Value> {
        published(self)
    }
}

impl<T> Probe<T> {
    /// The JSON of a value that an example gives for a `T`.
    pub fn example<X: ExampleOf<T> + ExampleValue>(value: &X) -> serde_json::Result<Value> {
        value.json()
    }
}

/// Joins values into the arguments of a call. One without a name is flattened.
pub fn example<const N: usize>(
    values: [(Option<&str>, serde_json::Result<Value>); N],
) -> serde_json::Result<Value> {
    let mut arguments = Map::new();
    for (name, value) in values {
        match name {
            Some(name) => arguments.extend([(name.to_owned(), value?)]),
            None => arguments.append(&mut serde_json::from_value(value?)?),
        }
    }
    Ok(arguments.into())
}
