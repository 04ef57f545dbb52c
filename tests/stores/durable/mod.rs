//! The SQLite and PostgreSQL stores.

/// Runs each `async fn(Site)` as three tests: on SQLite, on PostgreSQL, and through PgBouncer.
macro_rules! on_each_store {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            use crate::durable::site::Site;

            #[tokio::test(flavor = "multi_thread")]
            async fn sqlite() {
                super::$test(Site::sqlite()).await;
            }

            #[tokio::test(flavor = "multi_thread")]
            async fn postgres() {
                if let Some(site) = Site::postgres().await {
                    super::$test(site).await;
                }
            }

            #[tokio::test(flavor = "multi_thread")]
            async fn pgbouncer() {
                if let Some(site) = Site::pgbouncer().await {
                    super::$test(site).await;
                }
            }
        }
    )+};
}

mod approval;
mod batches;
mod child;
mod connection_strings;
mod exactly_once;
mod faults;
mod neighbours;
mod network;
mod overload;
mod payments;
mod postgres;
mod priority;
mod processes;
mod proxy;
mod server;
mod site;
mod sqlite;
mod tables;
mod till;
mod tls;

use site::Site;

on_each_store!(keeps_the_contract, follows_the_table);

async fn keeps_the_contract(site: Site) {
    let store = site.open().await;
    tooldef::store::check_contract(store).await.unwrap();
}

async fn follows_the_table(site: Site) {
    crate::model::follows_the_table(site.open().await).await;
}
