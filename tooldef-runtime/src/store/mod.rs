//! Where idempotency keys and approvals are recorded.

mod memory;

use std::error::Error;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

pub use memory::MemoryStore;

use crate::util::BoxError;

/// What a [`Store`]'s methods return: `Box::pin(async move { … })`.
pub type StoreFuture<'a, T> = Pin<Box<dyn Future<Output = Result<T, StoreError>> + Send + 'a>>;

/// A table of [`Record`]s, each with a deadline that is judged by the store's own clock.
///
/// | `result` | Before the deadline | From the deadline on |
/// |---|---|---|
/// | `None` | running | **unknown**, and kept until it is changed |
/// | `Some` | finished | **expired**: every method acts as if it were gone |
///
/// Each method is atomic among all who share the store, and a change is as durable as the store
/// gets when its future ends. A future may be dropped at any point. A store should delete expired
/// records as it goes, and may drop a record's `call` once it has a result. Durations are 30 years
/// at most, and milliseconds are fine enough. Texts hold no NUL.
///
/// `tooldef::store::check_contract` tests an implementation.
pub trait Store: Send + Sync + 'static {
    /// Adds `record` and returns `None`, unless its key is taken: then it returns what is there.
    fn insert<'a>(&'a self, record: &'a Record) -> StoreFuture<'a, Option<Record>>;

    /// The record under `key`.
    fn get<'a>(&'a self, key: &'a str) -> StoreFuture<'a, Option<Record>>;

    /// If `owner` has the record and it has no result, sets its deadline to `lease` from now.
    /// A lease of zero makes it unknown at once. Returns whether it did.
    fn renew<'a>(&'a self, key: &'a str, owner: &'a str, lease: Duration) -> StoreFuture<'a, bool>;

    /// If `owner` has the record, sets its result, and its deadline to `keep` from now.
    /// Returns whether it did.
    fn finish<'a>(
        &'a self,
        key: &'a str,
        owner: &'a str,
        result: &'a str,
        keep: Duration,
    ) -> StoreFuture<'a, bool>;

    /// If `owner` has the record, deletes it. Returns whether it did.
    fn remove<'a>(&'a self, key: &'a str, owner: &'a str) -> StoreFuture<'a, bool>;

    /// If `previous` has the record and it is unknown, gives it to `owner`, and sets its
    /// deadline to `lease` from now. Returns whether it did.
    fn take_over<'a>(
        &'a self,
        key: &'a str,
        previous: &'a str,
        owner: &'a str,
        lease: Duration,
    ) -> StoreFuture<'a, bool>;

    /// Up to `limit` unknown records whose keys sort after `after`, in byte order of their keys.
    fn unknown<'a>(&'a self, after: &'a str, limit: usize) -> StoreFuture<'a, Vec<Record>>;
}

/// One row of a [`Store`]. Its texts are opaque to the store, and carry their own format version.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Record {
    /// The primary key: 64 hexadecimal digits.
    pub key: String,
    /// The token of whoever may change the record.
    pub owner: String,
    /// A hash of the call's arguments.
    pub fingerprint: String,
    /// What an operator needs to investigate the call, as JSON.
    pub call: String,
    /// What became of the call, as JSON.
    pub result: Option<String>,
    /// How far the record's deadline is from now; zero if, and only if, it has come.
    pub time_left: Duration,
    pub(crate) share: Share,
}

/// How an open approval or a claim counts against its scope's share of a `MemoryStore`. It is a
/// hint to that store, not part of the record, so equality ignores it.
#[derive(Clone, Debug, Default, Eq)]
pub(crate) struct Share {
    pub(crate) scope: Option<Arc<str>>,
    /// How many aliases and markers may be kept for as long as the record has no result. They are
    /// paid for here, since refusing one later could let the call run twice.
    pub(crate) companions: usize,
}

impl PartialEq for Share {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Record {
    /// A record with no result and no time left. Set the other fields afterwards.
    pub fn new(key: impl Into<String>, owner: impl Into<String>) -> Self {
        Self {
            key: key.into(),
            owner: owner.into(),
            ..Self::default()
        }
    }

    pub(crate) fn is_unknown(&self) -> bool {
        self.result.is_none() && self.time_left.is_zero()
    }
}

/// A store could not do what it was asked. The model never sees the text.
#[derive(Debug)]
pub struct StoreError(BoxError);

impl StoreError {
    /// Wraps a driver's error, or a message.
    pub fn new(cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self(cause.into())
    }
}

impl fmt::Display for StoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Error for StoreError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.0.source()
    }
}
