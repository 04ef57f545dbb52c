//! What can be learnt about an argument whose type has more traits than it needs.

use std::marker::PhantomData;

use serde::{Deserialize, Serialize};
use tooldef_schema::{Echo, Equality};

use super::constraint::published;

/// Has a constant for each such trait of `T`.
pub struct Traits<T>(PhantomData<T>);

// The bounds are not `DeserializeOwned`. Lookup ignores lifetimes, so it would choose such an impl
// for a type that borrows, and the borrow checker would then refuse the tool.
impl<'de, T: PartialEq + Deserialize<'de>> Traits<T> {
    /// Tells whether two spellings are one value.
    pub const EQUALITY: Option<Equality> = Some(|one, other| {
        let one = T::deserialize(one).ok()?;
        Some(T::deserialize(other).is_ok_and(|other| one == other))
    });
}

impl<'de, T: Serialize + Deserialize<'de>> Traits<T> {
    /// Shows what a value decodes to.
    pub const ECHO: Option<Echo> = Some(|sample| published(&T::deserialize(sample).ok()?).ok());
}

impl<T> Traits<Option<T>> {
    /// Whether an example may leave the argument out.
    pub const IS_OPTIONAL: bool = true;
}

/// The constants of [`Traits`] where the impls above, which the compiler tries first, do not apply.
pub trait Fallback {
    /// The type cannot be serialised.
    const ECHO: Option<Echo> = None;

    /// The type cannot be compared.
    const EQUALITY: Option<Equality> = None;

    /// The type is not an `Option`.
    const IS_OPTIONAL: bool = false;
}

impl<T> Fallback for Traits<T> {}
