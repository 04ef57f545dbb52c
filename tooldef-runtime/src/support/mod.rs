//! Small pieces that several stages share.

mod panic;
mod random;
mod text;
mod time;

pub(crate) use panic::{Panic, catch, catch_async};
pub(crate) use random::{random_fraction, random_token};
pub(crate) use text::{abridge, sentence};
pub(crate) use time::{FOREVER, first, from_unix_millis, sleep_until, unix_millis};

pub(crate) type BoxError = Box<dyn std::error::Error + Send + Sync>;
pub(crate) type BoxFuture<'a, T> = std::pin::Pin<Box<dyn Future<Output = T> + Send + 'a>>;
