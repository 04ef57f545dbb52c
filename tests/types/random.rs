//! Seeded values of Rust types, leaning towards the ends of their ranges.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::Hash;
use std::num::NonZero;
use std::ops::{Bound, Range};
use std::time::Duration;

use serde_json::{Value, json};

pub struct Dice {
    pub rng: fastrand::Rng,
    /// How many more options and items may be filled, so that recursive values end.
    room: usize,
}

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self {
            rng: fastrand::Rng::with_seed(seed),
            room: 16,
        }
    }

    pub fn roll<T: Random>(&mut self) -> T {
        T::random(self)
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn several<T: Random, C: FromIterator<T>>(&mut self, most: usize) -> C {
        let count = self.rng.usize(..=most.min(self.room));
        self.room -= count;
        (0..count).map(|_| self.roll()).collect()
    }
}

pub trait Random {
    fn random(dice: &mut Dice) -> Self;
}

/// Declares structs and enums with the usual derives and a [`Random`] implementation.
macro_rules! random_types {
    ($($(#[$attribute:meta])* pub $keyword:ident $name:ident $(<$generic:ident>)? { $($body:tt)* })*) => {$(
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        $(#[$attribute])*
        pub $keyword $name $(<$generic>)? { $($body)* }

        impl $(<$generic: $crate::random::Random>)? $crate::random::Random for $name $(<$generic>)? {
            fn random(dice: &mut $crate::random::Dice) -> Self {
                random_types!(@$keyword $($body)*)(dice)
            }
        }
    )*};
    (@struct $($(#[$attribute:meta])* $field:ident: $kind:ty),* $(,)?) => {
        |_dice: &mut $crate::random::Dice| Self { $($field: _dice.roll()),* }
    };
    (@enum $($(#[$attribute:meta])* $variant:ident
        $(($($item:ty),*))? $({ $($(#[$inner:meta])* $field:ident: $kind:ty),* $(,)? })?
    ),* $(,)?) => {
        |dice: &mut $crate::random::Dice| dice.pick::<fn(&mut $crate::random::Dice) -> Self>(&[$(
            |_dice| Self::$variant $(($(_dice.roll::<$item>()),*))? $({ $($field: _dice.roll()),* })?
        ),*])(dice)
    };
}

/// Implements [`Random`] with an expression for each type.
macro_rules! random {
    ($dice:ident; $($(for[$($generics:tt)*])? ($kind:ty) => $value:expr;)*) => {$(
        impl<$($($generics)*)?> $crate::random::Random for $kind {
            fn random($dice: &mut $crate::random::Dice) -> Self {
                $value
            }
        }
    )*};
}

macro_rules! integers {
    ($($kind:ident)*) => {random! { dice; $(
        ($kind) => {
            let any = dice.rng.$kind(..);
            dice.pick(&[$kind::MIN, $kind::MAX, 0, 7, any])
        };
        (NonZero<$kind>) => NonZero::new(dice.roll()).unwrap_or(NonZero::<$kind>::MAX);
    )*}};
}

integers!(i8 i16 i32 i64 isize u8 u16 u32 u64 usize);

random! { dice;
    (u128) => dice.roll::<u64>().into();
    (i128) => if dice.roll() { dice.roll::<u64>().into() } else { dice.roll::<i64>().into() };
    (f32) => {
        let any = Some(f32::from_bits(dice.rng.u32(..))).filter(|any| any.is_finite());
        dice.pick(&[f32::MIN, f32::MAX, f32::MIN_POSITIVE, 0.1, 2.0, any.unwrap_or(0.0)])
    };
    (f64) => {
        let any = Some(f64::from_bits(dice.rng.u64(..))).filter(|any| any.is_finite());
        dice.pick(&[f64::MIN, f64::MAX, 5e-324, 0.1, 2.0, any.unwrap_or(0.0)])
    };
    (bool) => dice.rng.bool();
    (()) => dice.pick(&[()]);
    (char) => {
        let any = dice.rng.char(..);
        dice.pick(&['"', '\\', '\n', '\0', '/', '~', 'é', '𐐀', 'Z', any])
    };
    (String) => (0..dice.rng.usize(..4)).map(|_| dice.roll::<char>()).collect();
    (Duration) => Duration::new(dice.roll(), dice.rng.u32(..1_000_000_000));
    (Value) => match dice.rng.u8(..6) {
        0 => json!(dice.roll::<Option<i64>>()),
        1 => json!(dice.roll::<f64>()),
        2 => json!(dice.roll::<String>()),
        3 => json!(dice.roll::<Vec<Value>>()),
        _ => json!(dice.roll::<BTreeMap<String, Value>>()),
    };
    for[T: Random] (Option<T>) => dice.several::<T, Vec<T>>(1).pop();
    for[T: Random] (Box<T>) => Box::new(dice.roll());
    for[T: Random] (Vec<T>) => dice.several(3);
    for[T: Random] ([T; 2]) => [dice.roll(), dice.roll()];
    for[T: Random] (Range<T>) => dice.roll()..dice.roll();
    for[T: Random] (Bound<T>) => dice.roll::<Option<T>>().map_or(Bound::Unbounded, Bound::Included);
    for[T: Random + Ord] (BTreeSet<T>) => dice.several(3);
    for[K: Random + Ord, V: Random] (BTreeMap<K, V>) => dice.several(3);
    for[K: Random + Eq + Hash, V: Random] (HashMap<K, V>) => dice.several(3);
    for[A: Random, B: Random] ((A, B)) => (dice.roll(), dice.roll());
    for[T: Random, E: Random] (Result<T, E>) => if dice.roll() { Ok(dice.roll()) } else { Err(dice.roll()) };
}
