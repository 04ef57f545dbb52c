use std::hash::{BuildHasher, RandomState};

/// Every `RandomState` has its own key, derived from the system's random source. Unlike a shared
/// generator, an application cannot seed it and so make two processes draw the same tokens.
fn random() -> u64 {
    RandomState::new().hash_one(())
}

/// 128 random bits, in hexadecimal.
pub(crate) fn random_token() -> String {
    format!("{:016x}{:016x}", random(), random())
}

/// A number from 0 to 1.
pub(crate) fn random_fraction() -> f64 {
    random() as f64 / u64::MAX as f64
}
