//! Small pieces that the ledger and the runtime both need.

mod hash;
mod panic;
mod random;
mod text;
mod time;

use std::error::Error;
use std::pin::Pin;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub use hash::Hasher;
pub(crate) use hash::{hex, whole};
pub use panic::{Panic, catch, catch_async};
pub use random::{is_token, random_fraction, random_token};
pub use text::{abridge, sentence};
pub use time::{earliest, first, from_unix_millis, sleep_until, unix_millis, utc};

pub type BoxError = Box<dyn Error + Send + Sync>;
pub type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// Longer settings are cut to this, which every platform can add to an `Instant`.
pub const FOREVER: Duration = Duration::from_secs(30 * 365 * 24 * 60 * 60);

/// Ignores poisoning, since none of the application's code runs under our locks.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An error and its sources on one line.
pub fn error_chain(error: &(dyn Error + 'static)) -> String {
    const MAX_SOURCES: usize = 32;
    let errors = std::iter::successors(Some(error), |&error| error.source());
    let texts: Vec<_> = errors.take(MAX_SOURCES).map(ToString::to_string).collect();
    texts.join(": ")
}
