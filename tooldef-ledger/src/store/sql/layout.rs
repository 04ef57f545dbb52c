//! Finds, creates or migrates the tables.

use std::sync::atomic::AtomicU32;

use super::statements::EXPIRES;
use super::{Dialect, MALFORMED, Row, Sql, Tables, columns, timestamp};
use crate::store::Record;
use crate::util::BoxError;

/// The version of the layout, as the one row of `tooldef_format` gives it.
const FORMAT: i64 = 2;

const ROWS_PER_PAGE: usize = 128;

/// PostgreSQL hosts that start together take turns, and a turn may be a long migration. The number
/// is `tooldef` in ASCII.
pub(in crate::store) const BEGIN_OPENING: &str = "
    BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL statement_timeout = '10min';
    SET LOCAL idle_in_transaction_session_timeout = '30s';
    SELECT pg_advisory_xact_lock(x'746f6f6c646566'::bigint);
    SET LOCAL lock_timeout = '30s'";

/// The quoted names of the other roles to which default privileges gave the new tables, or null.
/// On Supabase, for one, they go to a role that anyone can use over HTTP.
const GRANTEES: &str = "
    SELECT string_agg(DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, ', ')
    FROM pg_class, aclexplode(relacl)
    WHERE oid IN ('tooldef_format'::regclass, 'tooldef_records'::regclass) AND grantee <> relowner";

const MAY_MIGRATE: &str = "
    SELECT bool_and(pg_has_role(relowner, 'USAGE') AND has_schema_privilege(relnamespace, 'CREATE'))
    FROM pg_class WHERE oid IN ('tooldef_format'::regclass, 'tooldef_records'::regclass)";

const POSTGRES_FORMAT: &str = "
    CREATE TABLE tooldef_format (
        version integer PRIMARY KEY,
        has_version_1_records integer NOT NULL DEFAULT 0
    )";

const POSTGRES_RECORDS: &str = r#"
    CREATE TABLE tooldef_records (
        key text COLLATE "C" PRIMARY KEY,
        kind text NOT NULL,
        scope text NOT NULL,
        since_us bigint NOT NULL,
        until_us bigint NOT NULL,
        data text NOT NULL,
        result text
    )"#;

const SQLITE_FORMAT: &str = "
    CREATE TABLE tooldef_format (
        version INTEGER NOT NULL,
        has_version_1_records INTEGER NOT NULL DEFAULT 0
    ) STRICT";

const SQLITE_RECORDS: &str = "
    CREATE TABLE tooldef_records (
        key TEXT NOT NULL PRIMARY KEY,
        kind TEXT NOT NULL,
        scope TEXT NOT NULL,
        since_us INTEGER NOT NULL,
        until_us INTEGER NOT NULL,
        data TEXT NOT NULL,
        result TEXT
    ) STRICT";

/// The table is changed in place, so that it keeps its owner, its grants and its policies.
const POSTGRES_BEFORE_MIGRATION: &str = "
    ALTER TABLE tooldef_records
        ADD kind text, ADD scope text, ADD since_us bigint, ADD until_us bigint, ADD data text,
        ALTER owner DROP NOT NULL, ALTER fingerprint DROP NOT NULL,
        ALTER until DROP NOT NULL, ALTER call DROP NOT NULL";

const POSTGRES_AFTER_MIGRATION: &str = "
    ALTER TABLE tooldef_records DROP owner, DROP fingerprint, DROP until, DROP call,
        ALTER kind SET NOT NULL, ALTER scope SET NOT NULL, ALTER since_us SET NOT NULL,
        ALTER until_us SET NOT NULL, ALTER data SET NOT NULL;
    ANALYZE tooldef_records";

impl Tables {
    /// Runs in a transaction that the caller commits, which in PostgreSQL is [`BEGIN_OPENING`].
    /// Tables of this format are left alone, so a role without the right to create can use them.
    pub(in crate::store) async fn open<S: Sql>(
        db: &mut S,
        dialect: Dialect,
        schema: Option<&str>,
    ) -> Result<Self, BoxError> {
        let mut tables = Self {
            dialect,
            has_version_1_records: false,
            records: "tooldef_records".to_owned(),
            texts: S::TEXTS,
            updates: AtomicU32::new(0),
        };
        let exist = match dialect {
            Dialect::Postgres => tables.enter_schema(db, schema).await?,
            Dialect::Sqlite => {
                let format = "SELECT 1 FROM sqlite_schema WHERE name = 'tooldef_format'";
                !db.query(format).await?.is_empty()
            }
        };
        if !exist {
            tables.create(db).await?;
        }
        let newest = "SELECT * FROM tooldef_format ORDER BY version DESC LIMIT 1";
        let format = db.query(newest).await?.pop().unwrap_or_default();
        tables.has_version_1_records = match (number(&format, 0), number(&format, 1)) {
            (Some(1), _) => tables.migrate(db).await?,
            (Some(FORMAT), Some(has_version_1_records)) => has_version_1_records != 0,
            (Some(newer), _) if newer > FORMAT => {
                return Err(format!(
                    "the store's tables have format version {newer}, which is newer than the \
                     version {FORMAT} that this release of tooldef reads; upgrade tooldef"
                )
                .into());
            }
            _ => return Err("the table `tooldef_format` holds no known format version".into()),
        };
        Ok(tables)
    }

    /// Puts the store's schema on the search path, and says whether it has the tables.
    ///
    /// If no schema is named, tables that are anywhere on the search path are used. Empty ones in
    /// front of them would let every recorded call run again.
    async fn enter_schema(
        &mut self,
        db: &mut impl Sql,
        schema: Option<&str>,
    ) -> Result<bool, BoxError> {
        let named = schema.map_or("NULL".to_owned(), |name| self.literal(name));
        let survey = format!(
            "WITH chosen AS (SELECT coalesce(
                {named}::name,
                (SELECT nspname FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
                 WHERE relname = 'tooldef_format' AND pg_table_is_visible(pg_class.oid)),
                current_schema()) AS name)
            SELECT current_setting('server_encoding'), quote_ident(name), found.oid,
                (SELECT oid FROM pg_class
                 WHERE relname = 'tooldef_format' AND relnamespace = found.oid)
            FROM chosen LEFT JOIN pg_namespace AS found ON nspname = name"
        );
        let [encoding, schema, schema_id, table_id] = one_row(db, &survey).await?;
        let encoding = encoding.unwrap_or_default();
        if encoding != "UTF8" && encoding != "SQL_ASCII" {
            return Err(format!(
                "the database's encoding is {encoding}, which cannot hold every result; use UTF8"
            )
            .into());
        }
        let schema = schema.ok_or(
            "this role can use no schema of its `search_path`; name one with `schema=NAME`",
        )?;
        let mut entry = format!("SET LOCAL search_path = {schema}, pg_temp");
        if schema_id.is_none() {
            entry += &format!("; CREATE SCHEMA {schema}");
        }
        db.execute(entry.into()).await?;
        self.records = format!("{schema}.tooldef_records");
        Ok(table_id.is_some())
    }

    async fn create(&self, db: &mut impl Sql) -> Result<(), BoxError> {
        let (format, records) = match self.dialect {
            Dialect::Postgres => (POSTGRES_FORMAT, POSTGRES_RECORDS),
            Dialect::Sqlite => (SQLITE_FORMAT, SQLITE_RECORDS),
        };
        let creation = format!(
            "{format}; INSERT INTO tooldef_format VALUES ({FORMAT}, 0); {records}; {}",
            indexes()
        );
        db.execute(creation.into()).await?;
        if self.dialect == Dialect::Postgres
            && let [Some(roles)] = one_row(db, GRANTEES).await?
        {
            let revocation = format!("REVOKE ALL ON tooldef_format, tooldef_records FROM {roles}");
            db.execute(revocation.into()).await?;
        }
        Ok(())
    }

    /// Converts tables of version 1, and says whether they had records.
    async fn migrate(&self, db: &mut impl Sql) -> Result<bool, BoxError> {
        if self.dialect == Dialect::Postgres
            && one_row(db, MAY_MIGRATE).await? != [Some("t".into())]
        {
            return Err(
                "the store's tables have format version 1, and this role may not migrate \
                        them; open the store once as their owner, with the right to create in \
                        their schema"
                    .into(),
            );
        }
        let (before, source, after) = match self.dialect {
            Dialect::Postgres => (
                POSTGRES_BEFORE_MIGRATION.to_owned(),
                "(date_part('epoch', until) * 1e6)::int8 FROM tooldef_records",
                POSTGRES_AFTER_MIGRATION,
            ),
            Dialect::Sqlite => (
                format!("ALTER TABLE tooldef_records RENAME TO tooldef_old; {SQLITE_RECORDS}"),
                "until_us FROM tooldef_old",
                "DROP TABLE tooldef_old",
            ),
        };
        let before = format!("DROP INDEX tooldef_unfinished; DROP INDEX tooldef_expiry; {before}");
        db.execute(before.into()).await?;

        let mut last_key = String::new();
        loop {
            let page = format!(
                "SELECT key, owner, fingerprint, call, result, {source} \
                 WHERE key > {} ORDER BY key LIMIT {ROWS_PER_PAGE}",
                self.literal(&last_key)
            );
            let mut records = Vec::new();
            for row in db.query(&page).await? {
                records.push(version_1_record(row)?);
            }
            let Some((key, _)) = records.last() else {
                break;
            };
            last_key.clone_from(key);
            let upsert = self.upsert(records.iter().map(|(key, record)| (&**key, record)));
            db.execute(upsert).await?;
        }

        let had_records = !last_key.is_empty();
        let after = format!(
            "{after}; {};
            ALTER TABLE tooldef_format ADD has_version_1_records INTEGER NOT NULL DEFAULT 0;
            UPDATE tooldef_format SET version = {FORMAT}, has_version_1_records = {}",
            indexes(),
            u8::from(had_records)
        );
        db.execute(after.into()).await?;
        Ok(had_records)
    }
}

fn indexes() -> String {
    format!(
        "CREATE INDEX tooldef_unfinished ON tooldef_records (key) WHERE kind = 'unfinished';
        CREATE INDEX tooldef_waiting ON tooldef_records (scope, since_us, key) WHERE kind = 'waiting';
        CREATE INDEX tooldef_expiry ON tooldef_records (until_us) WHERE {EXPIRES}"
    )
}

fn version_1_record(row: Row) -> Result<(String, Record), BoxError> {
    let [
        Some(key),
        Some(owner),
        Some(fingerprint),
        Some(call),
        result,
        until,
    ] = columns(row)?
    else {
        return Err(MALFORMED.into());
    };
    let record = Record::from_version_1(&owner, &fingerprint, &call, result, timestamp(until)?);
    Ok((key, record))
}

pub(in crate::store) async fn one_row<const N: usize>(
    db: &mut impl Sql,
    sql: &str,
) -> Result<[Option<String>; N], BoxError> {
    columns(db.query(sql).await?.pop().unwrap_or_default())
}

fn number(row: &Row, column: usize) -> Option<i64> {
    row.get(column)?.as_ref()?.parse().ok()
}

/// Whether this SQLite, such as `3.46.0`, can lose a commit when a checkpoint races a write on
/// another connection. A lost claim would let a keyed call run twice.
pub(in crate::store) fn has_wal_reset_bug(version: &str) -> bool {
    let parts: Vec<u32> = version.split('.').flat_map(str::parse).collect();
    match parts[..] {
        [3, 44, patch, ..] => patch < 6,
        [3, 50, patch, ..] => patch < 7,
        _ => parts[..] < [3, 51, 3][..],
    }
}

#[cfg(test)]
mod tests {
    use super::has_wal_reset_bug;

    /// A test links only one SQLite, so the others are checked here.
    #[test]
    fn only_mended_versions_of_sqlite_get_a_write_ahead_log() {
        for version in ["3.40.1", "3.44.5", "3.46.0", "3.50.6", "3.51.2", ""] {
            assert!(has_wal_reset_bug(version), "{version}");
        }
        for version in ["3.44.6", "3.50.7", "3.51.3", "3.53.0", "3.100.0", "4.0.0"] {
            assert!(!has_wal_reset_bug(version), "{version}");
        }
    }
}
