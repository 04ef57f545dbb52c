//! The statements that read and write records.
//!
//! None is prepared under a name, and each setting ends with its transaction, since a pooler lends
//! the session to others. So the server plans each one anew, and they are kept simple.

use std::time::{Duration, SystemTime};

use super::{Dialect, Statement, Tables, Texts};
use crate::store::{Listing, Record, Rows, Timestamp};
use crate::util::hex;

/// With the second that the server gets to report it, this is half the default `store_timeout`,
/// so a call has time for two attempts.
pub(in crate::store) const STATEMENT_TIMEOUT: Duration = Duration::from_secs(4);

const COLUMNS: &str = "key, kind, scope, data, result, since_us, until_us";

/// The rows from which something is to be deleted. SQLite uses a partial index only for a query
/// that repeats its condition.
pub(super) const EXPIRES: &str =
    "kind <> 'unfinished' AND (kind <> 'lasting' OR result IS NOT NULL)";

const ROWS_PER_SWEEP: u32 = 256;

const CLOCK: &str = "(date_part('epoch', clock_timestamp()) * 1e6)::int8";

/// A lazy commit could lose a claim in a crash.
const DURABILITY: &str = "CASE current_setting('synchronous_commit') WHEN 'off' \
                          THEN set_config('synchronous_commit', 'on', true) END";

/// At a stricter isolation level, rows would be read as they were before the wait for their locks.
/// Without the timeouts, a transaction whose caller has gone could wait for a lock, or hold one,
/// for ever.
pub(in crate::store) fn begin_postgres(timeout: Duration) -> String {
    // To the server, zero means no limit.
    let millis = timeout.as_millis().clamp(1, i32::MAX as u128);
    format!(
        "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = {millis}; \
         SET LOCAL idle_in_transaction_session_timeout = {millis}"
    )
}

impl Tables {
    pub(in crate::store) fn read(&self, keys: &[String]) -> String {
        self.select(&self.has_key(keys))
    }

    /// Locks `keys` and reads them. In SQLite the transaction's write lock covers every key.
    ///
    /// PostgreSQL reads the rows by a second statement, which sees what the last holder of the locks
    /// committed.
    pub(in crate::store) fn lock_and_read(&self, keys: &[String]) -> String {
        if self.dialect == Dialect::Sqlite {
            return self.read(keys);
        }
        format!(
            "{}, {CLOCK}; {}",
            self.lock(keys),
            self.records_where(&self.has_key(keys))
        )
    }

    /// A key may have no row to lock, so PostgreSQL's locks are advisory. Everybody takes them in
    /// the same order.
    pub(in crate::store) fn lock(&self, keys: &[String]) -> String {
        let mut numbers: Vec<_> = keys.iter().map(|key| self.lock_number(key)).collect();
        numbers.sort_unstable();
        let mut sql = format!("SELECT {DURABILITY}");
        for number in numbers {
            sql += &format!(", pg_advisory_xact_lock({number})");
        }
        sql
    }

    pub(in crate::store) fn list(&self, listing: Listing<'_>, limit: usize) -> String {
        let now = self.now();
        let limit = i64::try_from(limit).unwrap_or(i64::MAX);
        let search = match listing {
            Listing::Unknown { scope, after } => {
                let mut search = format!(
                    "{} WHERE kind = 'unfinished' AND until_us <= {now} AND key > {}",
                    self.indexed_by("tooldef_unfinished"),
                    self.literal(after)
                );
                if let Some(scope) = scope {
                    search += &format!(" AND scope = {}", self.literal(scope));
                }
                search + " ORDER BY key"
            }
            Listing::Waiting { scope } => format!(
                "{} WHERE kind = 'waiting' AND scope = {} AND until_us > {now} \
                 ORDER BY since_us, key",
                self.indexed_by("tooldef_waiting"),
                self.literal(scope)
            ),
        };
        self.select(&format!("{search} LIMIT {limit}"))
    }

    /// What writes the changes of `rows`: no statement, one or two.
    pub(in crate::store) fn write<'a>(&self, rows: &'a Rows) -> Vec<Statement<'a>> {
        let mut deleted = Vec::new();
        let mut written = Vec::new();
        for (key, record) in rows.changes() {
            match record {
                Some(record) => written.push((key, record)),
                None => deleted.push(key.to_owned()),
            }
        }
        let mut statements = Vec::new();
        if !deleted.is_empty() {
            let deletion = format!("DELETE FROM {} {}", self.records, self.has_key(&deleted));
            statements.push(deletion.into());
        }
        if !written.is_empty() {
            // Planning for a conflict doubles the cost of an insert.
            statements.push(if rows.overwrites() {
                self.upsert(written)
            } else {
                self.insert(written)
            });
        }
        statements
    }

    pub(super) fn upsert<'a>(
        &self,
        records: impl IntoIterator<Item = (&'a str, &'a Record)>,
    ) -> Statement<'a> {
        let mut statement = self.insert(records);
        statement.sql += " ON CONFLICT (key) DO UPDATE \
            SET kind = excluded.kind, scope = excluded.scope, data = excluded.data, \
            result = excluded.result, since_us = excluded.since_us, until_us = excluded.until_us";
        statement
    }

    fn insert<'a>(
        &self,
        records: impl IntoIterator<Item = (&'a str, &'a Record)>,
    ) -> Statement<'a> {
        let mut parameters = Vec::new();
        let mut values = Vec::new();
        for (key, record) in records {
            let data = self.text(&record.data, &mut parameters);
            let result = self.optional_text(record.result.as_deref(), &mut parameters);
            values.push(format!(
                "({}, '{}', {}, {data}, {result}, {}, {})",
                self.literal(key),
                record.kind.as_str(),
                self.literal(&record.scope),
                record.since.as_micros(),
                record.until.as_micros()
            ));
        }
        let values = values.join(", ");
        let sql = format!("INSERT INTO {} ({COLUMNS}) VALUES {values}", self.records);
        Statement { sql, parameters }
    }

    /// Gives each of `keys` a row if it has none, which the caller must undo. PostgreSQL answers
    /// with a serialisation failure if a key has a row that is newer than the snapshot.
    pub(in crate::store) fn probe(&self, keys: &[String]) -> String {
        let mut values = Vec::new();
        for key in keys {
            let key = self.literal(key);
            values.push(format!("({key}, 'expiring', '', '', NULL, 0, 0)"));
        }
        format!(
            "INSERT INTO {} ({COLUMNS}) VALUES {} ON CONFLICT DO NOTHING",
            self.records,
            values.join(", ")
        )
    }

    /// Deletes some of what has expired. It needs no key's lock, since nobody reads such a row.
    pub(in crate::store) fn sweep(&self) -> String {
        let records = &self.records;
        let due = format!(
            "SELECT key FROM {records} {} WHERE {EXPIRES} AND until_us <= {} \
             ORDER BY until_us LIMIT {ROWS_PER_SWEEP}",
            self.indexed_by("tooldef_expiry"),
            self.now()
        );
        let is_due = match self.dialect {
            Dialect::Postgres => format!("key = ANY (ARRAY({due} FOR UPDATE SKIP LOCKED))"),
            Dialect::Sqlite => format!("key IN ({due})"),
        };
        format!(
            "DELETE FROM {records} WHERE {is_due} AND kind <> 'lasting'; \
             UPDATE {records} SET result = NULL WHERE {is_due} AND kind = 'lasting'"
        )
    }

    /// PostgreSQL answers with a row that ends in its clock, and then with the records.
    fn select(&self, search: &str) -> String {
        match self.dialect {
            Dialect::Postgres => format!("SELECT {CLOCK}; {}", self.records_where(search)),
            Dialect::Sqlite => self.records_where(search),
        }
    }

    fn records_where(&self, search: &str) -> String {
        format!("SELECT {COLUMNS} FROM {} {search}", self.records)
    }

    fn has_key(&self, keys: &[String]) -> String {
        if keys.is_empty() {
            return "WHERE false".to_owned();
        }
        let keys: Vec<_> = keys.iter().map(|key| self.literal(key)).collect();
        format!("WHERE key IN ({})", keys.join(", "))
    }

    /// An index cannot be searched by `clock_timestamp()`, which changes during a statement.
    pub(super) fn now(&self) -> String {
        match self.dialect {
            Dialect::Postgres => "(date_part('epoch', statement_timestamp()) * 1e6)::int8".into(),
            Dialect::Sqlite => Timestamp::from(SystemTime::now()).as_micros().to_string(),
        }
    }

    /// SQLite has no statistics unless somebody asks for them, and may take the primary key.
    fn indexed_by(&self, index: &str) -> String {
        match self.dialect {
            Dialect::Postgres => String::new(),
            Dialect::Sqlite => format!("INDEXED BY {index}"),
        }
    }

    /// FNV-1a. All hosts must agree on it, so a change needs a new format version. Two keys with
    /// one number only wait for each other.
    fn lock_number(&self, key: &str) -> i64 {
        let mut hash: u64 = 0xcbf2_9ce4_8422_2325;
        for byte in self.records.bytes().chain(key.bytes()) {
            hash = (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
        }
        (hash >> 1).cast_signed()
    }

    pub(super) fn text<'a>(&self, text: &'a str, parameters: &mut Vec<&'a str>) -> String {
        if self.texts == Texts::Encoded {
            return self.literal(text);
        }
        parameters.push(text);
        format!("${}", parameters.len())
    }

    pub(super) fn optional_text<'a>(
        &self,
        text: Option<&'a str>,
        parameters: &mut Vec<&'a str>,
    ) -> String {
        match text {
            Some(text) => self.text(text, parameters),
            None => "NULL".to_owned(),
        }
    }

    /// Only letters and digits ever stand between the quotes, so no text can be read as SQL.
    pub(super) fn literal(&self, text: &str) -> String {
        if text.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            return format!("'{text}'");
        }
        let digits = hex(text.as_bytes());
        match self.dialect {
            Dialect::Postgres => format!(r"convert_from(E'\\x{digits}', 'UTF8')"),
            Dialect::Sqlite => format!("CAST(x'{digits}' AS TEXT)"),
        }
    }
}
