use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use tokio::try_join;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, NoTls};
use tooldef::store::{PostgresStore, Store};

use crate::compare::Side;
use crate::{CALL, CALLERS, DAY_MICROS, LEASE_MICROS, OWNER, RESULT, random_key};

#[expect(
    dead_code,
    reason = "the store's own statements, of which two are timed"
)]
#[path = "../../../tooldef/src/store/postgres/sql.rs"]
mod sql;

// The least that a claim and a result can be: one prepared statement each, with no transaction
// around it. That would not work behind a pooler, so the store has more to do.
const INSERT: &str = "
    INSERT INTO tooldef_records (key, owner, fingerprint, call, result, until)
    VALUES ($1, $2, $3, $4, $5, clock_timestamp() + $6::bigint * interval '1 microsecond')
    ON CONFLICT (key) DO NOTHING";
const FINISH: &str = "
    UPDATE tooldef_records
    SET call = '', result = $3, until = clock_timestamp() + $4::bigint * interval '1 microsecond'
    WHERE key = $1 AND owner = $2 AND (result IS NULL OR until > clock_timestamp())";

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
async fn filled(server: &str, records: i64) -> Result<String> {
    let schema = format!("bench_{}", fastrand::u32(..));
    let url = format!("{server}?options=-csearch_path%3D{schema}");
    let db = connect(&url).await?;
    db.batch_execute(&format!("CREATE SCHEMA {schema}")).await?;
    PostgresStore::connect(&url).await?;
    db.execute(FILL, &[&records, &OWNER, &RESULT]).await?;
    db.batch_execute("VACUUM ANALYZE tooldef_records").await?;
    db.batch_execute("CHECKPOINT").await?;
    Ok(url)
}

pub async fn store(server: &str, records: i64) -> Result<Arc<dyn Store>> {
    let url = filled(server, records).await?;
    Ok(Arc::new(PostgresStore::connect(&url).await?))
}

/// The store's own transactions, with a connection for each caller and no pool.
pub async fn bare(server: &str, records: i64) -> Result<Side> {
    let url = filled(server, records).await?;
    let mut callers = Vec::new();
    for _ in 0..CALLERS[1] {
        callers.push(connect(&url).await?);
    }
    let schema: String = callers[0]
        .query_one("SELECT current_schema()", &[])
        .await?
        .get(0);
    let begin = sql::begin(&schema, Duration::from_secs(4));
    let shared = Arc::new((callers, begin, sql::insert(1), sql::finish(1)));
    Ok(Side::new(move |caller| {
        let shared = shared.clone();
        async move {
            let (callers, begin, insert, finish) = &*shared;
            let db = &callers[caller];
            let key = random_key();
            let claim = (insert, CALL, None, LEASE_MICROS);
            let result = (finish, "", Some(RESULT), DAY_MICROS);
            for (statement, call, result, time) in [claim, result] {
                let row: [(&(dyn ToSql + Sync), Type); 6] = [
                    (&key, Type::TEXT),
                    (&OWNER, Type::TEXT),
                    (&key, Type::TEXT),
                    (&call, Type::TEXT),
                    (&result, Type::TEXT),
                    (&time, Type::INT8),
                ];
                let begin = db.batch_execute(begin);
                let ((), written) = try_join!(biased; begin, db.query_typed(statement, &row))?;
                ensure!(written.len() == 1);
                db.batch_execute("COMMIT").await?;
            }
            Ok(())
        }
    }))
}

/// A connection for each caller, with both statements prepared, and no pool.
pub async fn prepared(server: &str, records: i64) -> Result<Side> {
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
