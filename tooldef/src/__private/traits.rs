//! What can be learnt about an argument whose type has more traits than it needs.

use std::marker::PhantomData;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tooldef_schema::Echo;

use super::fall_back;
use super::kind::Known;

/// Gives the one string that stands for every spelling of a value, if there is one.
pub type NormalForm<T> = fn(&T) -> Option<String>;

/// Starts the search for `normal_form`.
pub struct Traits<T>(PhantomData<T>);
pub struct Comparable<T>(PhantomData<T>);
pub struct Opaque<T>(PhantomData<T>);

fall_back!(Traits => Comparable => Opaque);

impl<T> Traits<T> {
    /// The probe for `T`.
    pub const PROBE: Self = Self(PhantomData);
}

impl<T: Known> Traits<T> {
    /// These types change nothing as they decode, so a key need not look at them twice.
    pub fn normal_form(&self) -> Option<NormalForm<T>> {
        None
    }
}

// The bound is not `DeserializeOwned`. Method lookup ignores lifetimes, so it would choose that
// impl for a type that borrows, and the borrow checker would then refuse the tool.
impl<'de, T: Serialize + Deserialize<'de> + PartialEq> Comparable<T> {
    /// A string counts only if it decodes to an equal value. Otherwise two cards that both
    /// serialise as `"****1111"` would share a key.
    pub fn normal_form(&self) -> Option<NormalForm<T>> {
        Some(|value| {
            let Value::String(text) = serde_json::to_value(value).ok()? else {
                return None;
            };
            let decoded = T::deserialize(Value::String(text.clone())).ok()?;
            (decoded == *value).then_some(text)
        })
    }
}

impl<T> Opaque<T> {
    pub fn normal_form(&self) -> Option<NormalForm<T>> {
        None
    }
}

impl<'de, T: Serialize + Deserialize<'de>> Traits<T> {
    /// Shows the schema what a sample decodes to.
    pub const ECHO: Option<Echo> =
        Some(|sample| serde_json::to_value(T::deserialize(sample).ok()?).ok());
}

impl<T> Traits<Option<T>> {
    /// Whether an example may leave the argument out.
    pub const IS_OPTIONAL: bool = true;
}

/// The constants of [`Traits`] where the impls above, which the compiler tries first, do not apply.
pub trait Fallback {
    /// The type cannot be serialised.
    const ECHO: Option<Echo> = None;

    /// The type is not an `Option`.
    const IS_OPTIONAL: bool = false;
}

impl<T> Fallback for Traits<T> {}
