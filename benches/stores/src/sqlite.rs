use std::path::Path;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use anyhow::{Result, ensure};
use rusqlite::Connection;
use tokio::sync::Mutex;
use tooldef::store::{SqliteStore, Store};

use crate::compare::Side;
use crate::{CALL, DAY_MICROS, LEASE_MICROS, OWNER, RESULT, random_key};

#[expect(
    dead_code,
    reason = "the store's own statements, of which two are timed"
)]
#[path = "../../../tooldef/src/store/sqlite/sql.rs"]
mod sql;

const FILL: &str = "
    WITH RECURSIVE rows (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM rows WHERE n < ?1)
    INSERT INTO tooldef_records (key, owner, fingerprint, call, result, until_us)
    SELECT lower(hex(randomblob(32))), ?2, lower(hex(randomblob(32))), '', ?3, ?4 + n FROM rows";

fn now() -> Result<i64> {
    Ok(UNIX_EPOCH.elapsed()?.as_micros().try_into()?)
}

pub async fn store(path: &Path, records: i64) -> Result<Arc<dyn Store>> {
    let store = SqliteStore::open(path).await?;
    let db = Connection::open(path)?;
    db.pragma_update(None, "cache_size", -500_000)?;
    db.execute(FILL, (records, OWNER, RESULT, now()? + DAY_MICROS / 2))?;
    db.pragma_update(None, "wal_checkpoint", "TRUNCATE")?;
    Ok(Arc::new(store))
}

/// One connection, as durable as the store's, called directly: it blocks the caller's thread.
pub async fn bare(path: &Path, records: i64) -> Result<Side> {
    store(path, records).await?;
    let db = Connection::open(path)?;
    db.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")?;
    let db = Arc::new(Mutex::new(db));
    Ok(Side::new(move |_| {
        let db = db.clone();
        async move {
            let db = db.lock().await;
            let key = random_key();
            let claim = (now()?, &key, OWNER, &key, CALL, None::<&str>, LEASE_MICROS);
            ensure!(db.prepare_cached(sql::INSERT)?.execute(claim)? == 1);
            let result = (now()?, &key, OWNER, RESULT, DAY_MICROS);
            ensure!(db.prepare_cached(sql::FINISH)?.execute(result)? == 1);
            Ok(())
        }
    }))
}
