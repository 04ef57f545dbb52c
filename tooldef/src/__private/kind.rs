//! What the standard library's types look like as JSON.
//!
//! Any other type is [`Unknown`]: only its schema can say, so `build()` judges it.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, LinkedList, VecDeque};
use std::marker::PhantomData;
use std::num::{NonZeroI8, NonZeroI16, NonZeroI32, NonZeroI64, NonZeroIsize};
use std::num::{NonZeroU8, NonZeroU16, NonZeroU32, NonZeroU64, NonZeroUsize};
use std::rc::Rc;
use std::sync::Arc;

use super::fall_back;

pub struct Boolean;
pub struct Integer;
pub struct Float;
pub struct Text;
pub struct Collection;
pub struct Unknown;

/// A type whose kind is known while compiling.
pub trait Known {
    type Kind;
}

macro_rules! known {
    ($kind:ident: $($type:ident $(<$($generic:ident),*>)?),*) => {$(
        impl$(<$($generic),*>)? Known for $type$(<$($generic),*>)? {
            type Kind = $kind;
        }
    )*};
}

known!(Boolean: bool);
known!(Integer: i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize);
known!(Integer: NonZeroI8, NonZeroI16, NonZeroI32, NonZeroI64);
known!(Integer: NonZeroU8, NonZeroU16, NonZeroU32, NonZeroU64);
known!(Integer: NonZeroIsize, NonZeroUsize);
known!(Float: f32, f64);
known!(Text: char, str, String);
known!(Collection: Vec<T>, VecDeque<T>, LinkedList<T>);
known!(Collection: BTreeSet<T>, HashSet<T, H>);
known!(Collection: BTreeMap<K, V>, HashMap<K, V, H>);

impl<T> Known for [T] {
    type Kind = Collection;
}

impl<T, const N: usize> Known for [T; N] {
    type Kind = Collection;
}

macro_rules! transparent {
    ($($wrapper:ty),*) => {$(
        impl<T: Known + ?Sized> Known for $wrapper {
            type Kind = T::Kind;
        }
    )*};
}

transparent!(&T, Box<T>, Rc<T>, Arc<T>);

impl<T: Known> Known for Option<T> {
    type Kind = T::Kind;
}

impl<T: Known + ToOwned + ?Sized> Known for Cow<'_, T> {
    type Kind = T::Kind;
}

/// Says that `T` is of kind `K`.
pub struct Is<T, K>(PhantomData<(T, K)>);

/// Starts the search for the `kind` of `T`.
pub struct Probe<T>(PhantomData<T>);
pub struct Other<T>(PhantomData<T>);

fall_back!(Probe => Other);

impl<T> Probe<T> {
    /// The probe for `T`.
    pub const PROBE: Self = Self(PhantomData);
}

impl<T: Known> Probe<T> {
    /// The kind of a standard type.
    pub fn kind(&self) -> Is<T, T::Kind> {
        Is(PhantomData)
    }
}

impl<T> Other<T> {
    pub fn kind(&self) -> Is<T, Unknown> {
        Is(PhantomData)
    }
}
