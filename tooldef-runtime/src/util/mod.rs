//! Small pieces that know nothing of tools.

mod hash;
mod panic;
mod random;
mod text;
mod time;
mod version;

use std::pin::Pin;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) use hash::Hasher;
pub(crate) use panic::{Panic, catch, catch_async};
pub(crate) use random::{is_token, random_fraction, random_token};
pub use text::error_chain;
pub(crate) use text::{abridge, sentence};
pub(crate) use time::{FOREVER, earliest, first, from_unix_millis, sleep_until, unix_millis};
pub(crate) use version::Version;

pub(crate) type BoxError = Box<dyn std::error::Error + Send + Sync>;
pub(crate) type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// Ignores poisoning, since none of the application's code runs under our locks.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
