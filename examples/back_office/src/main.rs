//! Serves the back office on 127.0.0.1. `PORT` and `DATA_DIR` say where.

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs, io};

use back_office::{Error, Office, routes};
use tokio::net::TcpListener;

#[tokio::main]
async fn main() -> Result<(), Error> {
    tracing_subscriber::fmt().with_writer(io::stderr).init();
    let port: u16 = env::var("PORT").map_or(Ok(3000), |port| port.parse())?;
    let folder = PathBuf::from(env::var_os("DATA_DIR").unwrap_or("back_office_data".into()));
    fs::create_dir_all(&folder)?;
    let office = Office::open(&folder.join("shop.db")).await?;

    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
    println!("listening on http://{}", listener.local_addr()?);
    axum::serve(listener, routes::router(office.clone()))
        .with_graceful_shutdown(async {
            tokio::signal::ctrl_c().await.ok();
        })
        .await?;

    tokio::time::timeout(Duration::from_secs(30), office.dispatcher.drain()).await?;
    office.trail.flush().await
}
