//! Gives a type to the expressions in `#[arg]` and `example` that have none of their own.

use std::marker::PhantomData;
use std::ops::Deref;

/// Settles the type `X` of an expression written for an argument of type `T`, without demanding
/// one: `Vec::new()` becomes a `T`, while `"en"` stays a `&str` where `T` is `String`.
pub struct Hint<'x, T, X>(Optional<'x, T, X>);
pub struct Optional<'x, T, X>(Clearable<'x, T, X>);
pub struct Clearable<'x, T, X>(Wide<'x, T, X>);
pub struct Wide<'x, T, X>(AsWritten<'x, T, X>);
pub struct AsWritten<'x, T, X>(&'x X, PhantomData<T>);

impl<'x, T, X> Hint<'x, T, X> {
    /// Starts the search for `typed`.
    pub fn on(value: &'x X) -> Self {
        Self(Optional(Clearable(Wide(AsWritten(value, PhantomData)))))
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
hint!(Optional => Clearable, if <T> Option<T>, T);
hint!(Clearable => Wide, if <T> Option<Option<T>>, T);
// An integer literal would otherwise be an `i32`, and could overflow.
hint!(Wide => AsWritten, if <T> T, i128);

impl<'x, T, X> AsWritten<'x, T, X> {
    pub fn typed(&self) -> &'x X {
        self.0
    }
}
