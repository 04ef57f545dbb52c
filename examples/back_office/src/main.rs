//! Serves the back office on 127.0.0.1. `PORT` and `DATA_DIR` say where.

use std::net::Ipv4Addr;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs, io};

use back_office::database::Database;
use back_office::{Error, Office, routes};
use governor::Quota;
use tokio::net::TcpListener;
use tooldef::store::SqliteStore;

const CALLS_PER_TENANT: Quota = Quota::per_minute(NonZeroU32::new(30).unwrap());

#[tokio::main]
async fn main() -> Result<(), Error> {
    tracing_subscriber::fmt().with_writer(io::stderr).init();
    let port: u16 = env::var("PORT").map_or(Ok(3000), |port| port.parse())?;
    let folder = PathBuf::from(env::var_os("DATA_DIR").unwrap_or("back_office_data".into()));
    fs::create_dir_all(&folder)?;

    let database = Database::open(folder.join("office.db"))?;
    let store = SqliteStore::open(folder.join("keys.db")).await?;
    let office = Office::new(database, Arc::new(store), CALLS_PER_TENANT)?;
    for call in office.dispatcher.unknown_calls(None, 100).await? {
        tracing::warn!(id = call.id(), "this call was cut short; send it again");
    }

    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
    println!("listening on http://{}", listener.local_addr()?);
    axum::serve(listener, routes::router(office.clone()))
        .with_graceful_shutdown(async {
            tokio::signal::ctrl_c().await.ok();
        })
        .await?;

    tokio::time::timeout(Duration::from_secs(30), office.dispatcher.drain()).await?;
    office.database.flush().await
}
