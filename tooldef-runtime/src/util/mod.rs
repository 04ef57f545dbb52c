//! Small pieces that know nothing of tools.

mod text;
mod time;

pub(crate) use text::{abridge, sentence};
pub(crate) use time::{earliest, first, from_unix_millis, sleep_until, unix_millis, utc};
pub use tooldef_ledger::util::error_chain;
pub(crate) use tooldef_ledger::util::{BoxError, BoxFuture, FOREVER, Panic, catch, catch_async};
pub(crate) use tooldef_ledger::util::{lock, random_fraction, random_token};
