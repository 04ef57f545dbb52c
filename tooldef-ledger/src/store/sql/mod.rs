//! What the SQL stores share: the tables, the statements, and the queue for connections.
#![cfg_attr(
    not(all(feature = "postgres", feature = "sqlite-unbundled", feature = "sqlx09")),
    allow(dead_code, unused_imports, reason = "each store uses a part")
)]

mod closing;
mod layout;
mod queue;
mod statements;

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::SystemTime;

pub(super) use closing::Closing;
pub(super) use layout::{BEGIN_OPENING, has_wal_reset_bug, one_row};
pub(super) use queue::{Attempt, Batch, Priority, Queue, Slot, Transact};
pub(super) use statements::{STATEMENT_TIMEOUT, begin_postgres};

use super::{Kind, Record, Rows, Timestamp};
use crate::util::BoxError;

/// A sweep deletes more than these updates can add, so a backlog shrinks.
const UPDATES_PER_SWEEP: u32 = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Dialect {
    Postgres,
    Sqlite,
}

/// How a record's texts reach the database.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Texts {
    /// As the parameters `$1`, `$2` and so on.
    Bound,
    /// As hexadecimal digits in the statement.
    Encoded,
}

/// A row of an answer, with every column as text.
pub(super) type Row = Vec<Option<String>>;

/// SQL that changes something. Without parameters it may be several statements.
pub(super) struct Statement<'a> {
    pub(super) sql: String,
    pub(super) parameters: Vec<&'a str>,
}

impl From<String> for Statement<'_> {
    fn from(sql: String) -> Self {
        let parameters = Vec::new();
        Self { sql, parameters }
    }
}

/// A driver's connection, as the opening of a store needs it.
pub(super) trait Sql: Send {
    const TEXTS: Texts;

    fn query(&mut self, sql: &str) -> impl Future<Output = Result<Vec<Row>, BoxError>> + Send;

    fn execute(
        &mut self,
        statement: Statement<'_>,
    ) -> impl Future<Output = Result<(), BoxError>> + Send;
}

/// The tables of an open store.
pub(super) struct Tables {
    pub(super) dialect: Dialect,
    pub(super) has_version_1_records: bool,
    /// The name of the table of records, with its quoted schema if it has one.
    records: String,
    texts: Texts,
    updates: AtomicU32,
}

impl Tables {
    /// Counts an update. The first one sweeps, so that short-lived processes do their share.
    pub(super) fn is_sweep_due(&self) -> bool {
        let earlier = self.updates.fetch_add(1, Ordering::Relaxed);
        earlier.is_multiple_of(UPDATES_PER_SWEEP)
    }

    /// Reads the answer to [`read`](Self::read), [`lock_and_read`](Self::lock_and_read) or
    /// [`list`](Self::list).
    pub(super) fn rows(&self, answer: Vec<Row>) -> Result<Rows, BoxError> {
        let mut answer = answer.into_iter();
        let now = match self.dialect {
            Dialect::Postgres => timestamp(answer.next().and_then(|mut row| row.pop()?))?,
            Dialect::Sqlite => SystemTime::now().into(),
        };
        let records: Result<Vec<_>, _> = answer.map(record).collect();
        Ok(Rows::new(now, records?))
    }
}

const MALFORMED: &str = "a row of the store's tables is malformed";

fn columns<const N: usize>(row: Row) -> Result<[Option<String>; N], BoxError> {
    Ok(row.try_into().map_err(|_| MALFORMED)?)
}

fn timestamp(micros: Option<String>) -> Result<Timestamp, BoxError> {
    Ok(Timestamp::from_micros(micros.ok_or(MALFORMED)?.parse()?))
}

fn record(row: Row) -> Result<(String, Record), BoxError> {
    let [key, kind, scope, data, result, since, until] = columns(row)?;
    let record = Record {
        kind: kind.as_deref().and_then(Kind::from_name).ok_or(MALFORMED)?,
        scope: scope.ok_or(MALFORMED)?,
        data: data.ok_or(MALFORMED)?,
        result,
        since: timestamp(since)?,
        until: timestamp(until)?,
    };
    Ok((key.ok_or(MALFORMED)?, record))
}
