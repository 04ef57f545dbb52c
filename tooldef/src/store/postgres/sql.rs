//! PostgreSQL's statements. Every time is the server's, and durations are in microseconds.

/// Undoes the server defaults that would break the store. A stricter isolation level turns a lost
/// race into an error. A lazy commit can lose a claim. A statement whose caller has gone would wait
/// for a lock for ever. A plan made while the table is small would go on scanning it as it grows.
pub const SESSION: &str = "
    SELECT set_config(name, wanted, false) FROM (VALUES
        ('default_transaction_isolation', 'repeatable read', 'read committed'),
        ('default_transaction_isolation', 'serializable', 'read committed'),
        ('synchronous_commit', 'off', 'on'),
        ('lock_timeout', '0', '30s'),
        ('enable_seqscan', 'on', 'off')
    ) AS settings (name, unwanted, wanted) WHERE current_setting(name) = unwanted";

/// Hosts that start together take turns. The number is `tooldef` in ASCII.
pub const LOCK_CREATION: &str = "SELECT pg_advisory_xact_lock(x'746f6f6c646566'::bigint)";

pub const SURVEY: &str = "
    SELECT current_setting('server_encoding'), EXISTS (
        SELECT FROM pg_class WHERE relname = 'tooldef_format' AND pg_table_is_visible(oid))";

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

pub const FORMAT: &str = "SELECT max(version)::bigint FROM tooldef_format";

/// `DO UPDATE` could replace an expired row, but would lock, and so write to, every replayed one.
pub const INSERT: &str = "
    INSERT INTO tooldef_records (key, owner, fingerprint, call, result, until)
    VALUES ($1, $2, $3, $4, $5, clock_timestamp() + $6::bigint * interval '1 microsecond')
    ON CONFLICT (key) DO NOTHING";

/// Returns an expired row too, so that the clock is read once.
pub const GET: &str = "
    SELECT key, owner, fingerprint, call, result,
        (extract(epoch FROM until - clock_timestamp()) * 1000000)::bigint
    FROM tooldef_records WHERE key = $1";

pub const REMOVE_EXPIRED: &str = "
    DELETE FROM tooldef_records
    WHERE key = $1 AND result IS NOT NULL AND until <= clock_timestamp()";

pub const RENEW: &str = "
    UPDATE tooldef_records SET until = clock_timestamp() + $3::bigint * interval '1 microsecond'
    WHERE key = $1 AND owner = $2 AND result IS NULL";

pub const FINISH: &str = "
    UPDATE tooldef_records
    SET call = '', result = $3, until = clock_timestamp() + $4::bigint * interval '1 microsecond'
    WHERE key = $1 AND owner = $2 AND (result IS NULL OR until > clock_timestamp())";

pub const REMOVE: &str = "
    DELETE FROM tooldef_records
    WHERE key = $1 AND owner = $2 AND (result IS NULL OR until > clock_timestamp())";

pub const TAKE_OVER: &str = "
    UPDATE tooldef_records
    SET owner = $3, until = clock_timestamp() + $4::bigint * interval '1 microsecond'
    WHERE key = $1 AND owner = $2 AND result IS NULL AND until <= clock_timestamp()";

pub const UNKNOWN: &str = "
    SELECT key, owner, fingerprint, call, result, 0::bigint FROM tooldef_records
    WHERE result IS NULL AND key > $1 AND until <= clock_timestamp() ORDER BY key LIMIT $2";

/// An index cannot be searched by `clock_timestamp()`, which changes during a statement.
pub const SWEEP: &str = "
    DELETE FROM tooldef_records WHERE key = ANY (ARRAY(
        SELECT key FROM tooldef_records WHERE result IS NOT NULL AND until <= statement_timestamp()
        ORDER BY until LIMIT $1 FOR UPDATE SKIP LOCKED))";
