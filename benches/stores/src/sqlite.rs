use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use rusqlite::Connection;
use tokio::sync::Mutex;
use tooldef::store::{SqliteStore, Store};

use crate::compare::Side;
use crate::{
    DAY_MICROS, DONE, FINISH, INSERT, LEASE_MICROS, RESULT, RUNNING, SCOPE, now, random_key,
};

const FILL: &str = "
    WITH RECURSIVE rows (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM rows WHERE n < ?1)
    INSERT INTO tooldef_records (key, kind, scope, data, result, since_us, until_us)
    SELECT lower(hex(randomblob(32))), 'lasting', ?2, ?3, ?4, 0, ?5 + n FROM rows";

pub async fn store(path: &Path, records: i64) -> Result<Arc<dyn Store>> {
    let store = SqliteStore::open(path).await?;
    let db = Connection::open(path)?;
    db.pragma_update(None, "cache_size", -500_000)?;
    db.execute(
        FILL,
        (records, SCOPE, &*DONE, RESULT, now() + DAY_MICROS / 2),
    )?;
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
            let claim = (&key, SCOPE, &*RUNNING, now(), now() + LEASE_MICROS);
            ensure!(db.prepare_cached(INSERT)?.execute(claim)? == 1);
            let result = (&*DONE, RESULT, now() + DAY_MICROS, &key);
            ensure!(db.prepare_cached(FINISH)?.execute(result)? == 1);
            Ok(())
        }
    }))
}
