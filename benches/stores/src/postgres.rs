use std::sync::Arc;

use anyhow::{Result, ensure};
use tokio_postgres::types::ToSql;
use tokio_postgres::{Client, NoTls};
use tooldef::store::{PostgresStore, Store};

use crate::compare::Side;
use crate::{
    CALLERS, DAY_MICROS, DONE, FINISH, INSERT, LEASE_MICROS, RESULT, RUNNING, SCOPE, now,
    random_key,
};

const FILL: &str = "
    INSERT INTO tooldef_records (key, kind, scope, data, result, since_us, until_us)
    SELECT encode(sha256(int8send(n)), 'hex'), 'lasting', $2, $3, $4, 0, $5::bigint + n
    FROM generate_series(1, $1::bigint) AS n";

async fn connect(url: &str) -> Result<Client> {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await?;
    tokio::spawn(connection);
    Ok(client)
}

/// The URL of a new schema with this many records.
pub async fn filled(server: &str, records: i64) -> Result<String> {
    let schema = format!("bench_{}", fastrand::u32(..));
    let url = format!("{server}?options=-csearch_path%3D{schema}");
    let db = connect(&url).await?;
    db.batch_execute(&format!("CREATE SCHEMA {schema}")).await?;
    PostgresStore::connect(&url).await?;
    db.execute(
        FILL,
        &[&records, &SCOPE, &*DONE, &RESULT, &(now() + DAY_MICROS / 2)],
    )
    .await?;
    db.batch_execute("VACUUM ANALYZE tooldef_records").await?;
    db.batch_execute("CHECKPOINT").await?;
    Ok(url)
}

pub async fn store(server: &str, records: i64) -> Result<Arc<dyn Store>> {
    let url = filled(server, records).await?;
    Ok(Arc::new(PostgresStore::connect(&url).await?))
}

/// The least that a claim and a result can be: one prepared statement each, with no transaction
/// around it, on a connection for each caller. That would not work behind a pooler.
pub async fn bare(server: &str, records: i64) -> Result<Side> {
    let url = filled(server, records).await?;
    let mut callers = Vec::new();
    for _ in 0..CALLERS[1] {
        let db = connect(&url).await?;
        let statements = (db.prepare(INSERT).await?, db.prepare(FINISH).await?);
        callers.push(Arc::new((db, statements)));
    }
    Ok(Side::new(move |caller| {
        let caller = callers[caller].clone();
        async move {
            let (db, (insert, finish)) = &*caller;
            let key = random_key();
            let claim: [&(dyn ToSql + Sync); 5] =
                [&key, &SCOPE, &*RUNNING, &now(), &(now() + LEASE_MICROS)];
            ensure!(db.execute(insert, &claim).await? == 1);
            let result: [&(dyn ToSql + Sync); 4] = [&*DONE, &RESULT, &(now() + DAY_MICROS), &key];
            ensure!(db.execute(finish, &result).await? == 1);
            Ok(())
        }
    }))
}
