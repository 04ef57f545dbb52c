use std::sync::Arc;

use anyhow::{Result, ensure};
use tokio_postgres::types::ToSql;
use tokio_postgres::{Client, NoTls};
use tooldef::store::PostgresStore;

use crate::compare::Side;
use crate::{CALL, CALLERS, DAY_MICROS, LEASE_MICROS, OWNER, RESULT, dispatching, random_key};

#[expect(
    dead_code,
    reason = "the store's own statements, of which two are timed"
)]
#[path = "../../../tooldef/src/store/postgres/sql.rs"]
mod sql;

const FILL: &str = "
    INSERT INTO tooldef_records (key, owner, fingerprint, call, result, until)
    SELECT key, $2, key, '', $3, clock_timestamp() + interval '12 hours'
    FROM generate_series(1, $1::bigint) AS n, encode(sha256(int8send(n)), 'hex') AS key";

async fn connect(url: &str) -> Result<Client> {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await?;
    tokio::spawn(connection);
    Ok(client)
}

/// The URL of a new schema with this many records.
async fn filled(server: &str, name: &str, records: i64) -> Result<String> {
    let schema = format!("bench_{name}_{}", fastrand::u32(..));
    let url = format!("{server}?options=-csearch_path%3D{schema}");
    let db = connect(&url).await?;
    db.batch_execute(&format!("CREATE SCHEMA {schema}")).await?;
    PostgresStore::connect(&url).await?;
    db.execute(FILL, &[&records, &OWNER, &RESULT]).await?;
    db.batch_execute("VACUUM ANALYZE tooldef_records").await?;
    db.batch_execute("CHECKPOINT").await?;
    Ok(url)
}

pub async fn store(server: &str, name: &str, records: i64) -> Result<Side> {
    dispatching(PostgresStore::connect(&filled(server, name, records).await?).await?)
}

/// A connection for each caller, with both statements prepared, and no pool.
pub async fn bare(server: &str, name: &str, records: i64) -> Result<Side> {
    let url = filled(server, name, records).await?;
    let mut callers = Vec::new();
    for _ in 0..CALLERS[1] {
        let db = connect(&url).await?;
        let statements = (
            db.prepare(sql::INSERT).await?,
            db.prepare(sql::FINISH).await?,
        );
        callers.push(Arc::new((db, statements)));
    }
    Ok(Side::new(move |caller| {
        let caller = callers[caller].clone();
        async move {
            let (db, (insert, finish)) = &*caller;
            let key = random_key();
            let claim: [&(dyn ToSql + Sync); 6] =
                [&key, &OWNER, &key, &CALL, &None::<&str>, &LEASE_MICROS];
            ensure!(db.execute(insert, &claim).await? == 1);
            ensure!(
                db.execute(finish, &[&key, &OWNER, &RESULT, &DAY_MICROS])
                    .await?
                    == 1
            );
            Ok(())
        }
    }))
}
