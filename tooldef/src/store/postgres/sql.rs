//! PostgreSQL's statements. Every time is the server's, and durations are in microseconds.

use std::time::Duration;

/// Opens a transaction. Each setting ends with it, since a pooler lends the session to others.
///
/// A stricter isolation level would turn a lost race into an error, and a lazy commit could lose a
/// claim. Without the timeouts, a statement whose caller has gone could wait for a lock, or hold
/// one, for ever.
pub fn begin(quoted_schema: &str, timeout: Duration) -> String {
    // To the server, zero means no limit.
    let millis = timeout.as_millis().clamp(1, i32::MAX as u128);
    format!(
        "BEGIN ISOLATION LEVEL READ COMMITTED;
        SET LOCAL search_path = {quoted_schema}, pg_temp;
        SET LOCAL statement_timeout = {millis};
        SET LOCAL idle_in_transaction_session_timeout = {millis};
        SELECT set_config('synchronous_commit', 'on', true)
        WHERE current_setting('synchronous_commit') = 'off'"
    )
}

/// Hosts that start together take turns. The number is `tooldef` in ASCII.
pub const BEGIN_OPENING: &str = "
    BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL statement_timeout = '30s';
    SET LOCAL idle_in_transaction_session_timeout = '30s';
    SELECT pg_advisory_xact_lock(x'746f6f6c646566'::bigint)";

/// The encoding, the store's schema, whether that exists, and whether it has the tables.
///
/// If `$1` names no schema, tables that are anywhere on the search path are used. Empty ones in
/// front of them would let every recorded call run again.
pub const SURVEY: &str = "
    WITH chosen AS (SELECT coalesce(
        $1::name,
        (SELECT nspname FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
         WHERE relname = 'tooldef_format' AND pg_table_is_visible(pg_class.oid)),
        current_schema()) AS name)
    SELECT current_setting('server_encoding'), quote_ident(name), oid IS NOT NULL,
        EXISTS (SELECT FROM pg_class WHERE relname = 'tooldef_format' AND relnamespace = found.oid)
    FROM chosen LEFT JOIN pg_namespace AS found ON nspname = name";

pub const CREATE: &str = r#"
    CREATE TABLE tooldef_format (version integer PRIMARY KEY);
    INSERT INTO tooldef_format VALUES (1);
    CREATE TABLE tooldef_records (
        key text COLLATE "C" PRIMARY KEY,
        owner text NOT NULL,
        fingerprint text NOT NULL,
        until timestamptz NOT NULL,
        call text NOT NULL,
        result text
    );
    CREATE INDEX tooldef_unfinished ON tooldef_records (key) WHERE result IS NULL;
    CREATE INDEX tooldef_expiry ON tooldef_records (until) WHERE result IS NOT NULL;"#;

/// The quoted names of the other roles to which default privileges gave the new tables, or null.
/// On Supabase, for one, they go to a role that anyone can use over HTTP.
pub const GRANTEES: &str = "
    SELECT string_agg(DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, ', ')
    FROM pg_class, aclexplode(relacl)
    WHERE oid IN ('tooldef_format'::regclass, 'tooldef_records'::regclass) AND grantee <> relowner";

pub const FORMAT: &str = "SELECT max(version)::bigint FROM tooldef_format";

/// Rows go in in the order of their keys, so that two batches cannot each wait for the other.
/// `DO UPDATE` could replace an expired row, but would lock, and so write to, every replayed one.
pub fn insert(rows: usize) -> String {
    let batch = batch(rows);
    format!(
        r#"INSERT INTO tooldef_records (key, owner, fingerprint, call, result, until)
        SELECT key, owner, fingerprint, call, result,
            clock_timestamp() + time * interval '1 microsecond'
        FROM {batch} ORDER BY key COLLATE "C" ON CONFLICT (key) DO NOTHING RETURNING key"#
    )
}

pub fn finish(rows: usize) -> String {
    let batch = batch(rows);
    format!(
        "UPDATE tooldef_records AS record SET call = '', result = batch.result,
            until = clock_timestamp() + time * interval '1 microsecond'
        FROM {batch} WHERE record.key = batch.key AND record.owner = batch.owner
            AND (record.result IS NULL OR until > clock_timestamp())
        RETURNING record.key"
    )
}

pub fn renew(rows: usize) -> String {
    let batch = batch(rows);
    format!(
        "UPDATE tooldef_records AS record
        SET until = clock_timestamp() + time * interval '1 microsecond'
        FROM {batch} WHERE record.key = batch.key AND record.owner = batch.owner
            AND record.result IS NULL
        RETURNING record.key"
    )
}

/// A table of parameters, row after row. Arrays would need only one text, but the server plans
/// every statement anew, and it plans a single row of `VALUES` much faster than a join.
fn batch(rows: usize) -> String {
    const COLUMNS: [&str; 6] = ["key", "owner", "fingerprint", "call", "result", "time"];
    let parameters: Vec<_> = (1..=rows * COLUMNS.len())
        .map(|n| format!("${n}"))
        .collect();
    let rows: Vec<_> = parameters
        .chunks(COLUMNS.len())
        .map(|row| row.join(", "))
        .collect();
    format!(
        "(VALUES ({})) AS batch ({})",
        rows.join("), ("),
        COLUMNS.join(", ")
    )
}

/// Returns an expired row too, so that the clock is read once.
pub const GET: &str = "
    SELECT key, owner, fingerprint, call, result,
        (extract(epoch FROM until - clock_timestamp()) * 1000000)::bigint
    FROM tooldef_records WHERE key = $1";

pub const REMOVE_EXPIRED: &str = "
    DELETE FROM tooldef_records
    WHERE key = $1 AND result IS NOT NULL AND until <= clock_timestamp()";

pub const REMOVE: &str = "
    DELETE FROM tooldef_records
    WHERE key = $1 AND owner = $2 AND (result IS NULL OR until > clock_timestamp()) RETURNING key";

pub const TAKE_OVER: &str = "
    UPDATE tooldef_records SET owner = $3, until = clock_timestamp() + $4 * interval '1 microsecond'
    WHERE key = $1 AND owner = $2 AND result IS NULL AND until <= clock_timestamp() RETURNING key";

pub const UNKNOWN: &str = "
    SELECT key, owner, fingerprint, call, result, 0::bigint FROM tooldef_records
    WHERE result IS NULL AND key > $1 AND until <= clock_timestamp() ORDER BY key LIMIT $2";

/// An index cannot be searched by `clock_timestamp()`, which changes during a statement.
pub const SWEEP: &str = "
    DELETE FROM tooldef_records WHERE key = ANY (ARRAY(
        SELECT key FROM tooldef_records WHERE result IS NOT NULL AND until <= statement_timestamp()
        ORDER BY until LIMIT $1 FOR UPDATE SKIP LOCKED))";
