//! SQLite's statements. `?1` is always the present, in microseconds since 1970.

pub const CREATE: &str = "
    CREATE TABLE tooldef_format (version INTEGER NOT NULL) STRICT;
    INSERT INTO tooldef_format VALUES (1);
    CREATE TABLE tooldef_records (
        key TEXT NOT NULL PRIMARY KEY,
        owner TEXT NOT NULL,
        fingerprint TEXT NOT NULL,
        until_us INTEGER NOT NULL,
        call TEXT NOT NULL,
        result TEXT
    ) STRICT;
    CREATE INDEX tooldef_unfinished ON tooldef_records (key) WHERE result IS NULL;
    CREATE INDEX tooldef_expiry ON tooldef_records (until_us) WHERE result IS NOT NULL;";

pub const INSERT: &str = "
    INSERT INTO tooldef_records (key, owner, fingerprint, call, result, until_us)
    VALUES (?2, ?3, ?4, ?5, ?6, ?1 + ?7)
    ON CONFLICT (key) DO UPDATE
    SET owner = ?3, fingerprint = ?4, call = ?5, result = ?6, until_us = ?1 + ?7
    WHERE result IS NOT NULL AND until_us <= ?1";

pub const GET: &str = "
    SELECT key, owner, fingerprint, call, result, until_us - ?1 FROM tooldef_records
    WHERE key = ?2 AND (result IS NULL OR until_us > ?1)";

pub const RENEW: &str = "
    UPDATE tooldef_records SET until_us = ?1 + ?4
    WHERE key = ?2 AND owner = ?3 AND result IS NULL";

pub const FINISH: &str = "
    UPDATE tooldef_records SET call = '', result = ?4, until_us = ?1 + ?5
    WHERE key = ?2 AND owner = ?3 AND (result IS NULL OR until_us > ?1)";

pub const REMOVE: &str = "
    DELETE FROM tooldef_records
    WHERE key = ?2 AND owner = ?3 AND (result IS NULL OR until_us > ?1)";

pub const TAKE_OVER: &str = "
    UPDATE tooldef_records SET owner = ?4, until_us = ?1 + ?5
    WHERE key = ?2 AND owner = ?3 AND result IS NULL AND until_us <= ?1";

pub const UNKNOWN: &str = "
    SELECT key, owner, fingerprint, call, result, 0
    FROM tooldef_records INDEXED BY tooldef_unfinished
    WHERE result IS NULL AND key > ?2 AND until_us <= ?1 ORDER BY key LIMIT ?3";

pub const SWEEP: &str = "
    DELETE FROM tooldef_records WHERE rowid IN (
        SELECT rowid FROM tooldef_records INDEXED BY tooldef_expiry
        WHERE result IS NOT NULL AND until_us <= ?1 LIMIT ?2)";
