//! The SQLite, PostgreSQL and sqlx stores.

/// Runs each `async fn(Site)` as a test on each site in the list, by the names of `Site`'s functions.
macro_rules! on {
    (@one $test:ident sqlite) => { on!(@test $test sqlite); };
    (@one $test:ident sqlx_sqlite) => { on!(@test $test sqlx_sqlite); };
    (@one $test:ident $site:ident) => { on!(@test $test $site #[ignore = "needs PostgreSQL"]); };
    (@test $test:ident $site:ident $(#[$ignore:meta])?) => {
        #[tokio::test(flavor = "multi_thread")]
        $(#[$ignore])?
        async fn $site() {
            super::$test($crate::durable::site::Site::$site().await).await;
        }
    };
    (@module $test:ident [$($site:ident),+]) => {
        mod $test {
            $(on!(@one $test $site);)+
        }
    };
    ($sites:tt: $($test:ident),+ $(,)?) => { $(on!(@module $test $sites);)+ };
}

/// `SqliteStore`, and `PostgresStore` with and without a pooler.
macro_rules! on_each_store {
    ($($tests:tt)+) => { on!([sqlite, postgres, pgbouncer]: $($tests)+); };
}

/// The same, and `SqlxStore` on both databases.
macro_rules! on_every_driver {
    ($($tests:tt)+) => {
        on!([sqlite, postgres, pgbouncer, sqlx_sqlite, sqlx_postgres]: $($tests)+);
    };
}

mod approval;
mod batches;
mod child;
mod connection_strings;
mod desk;
mod faults;
mod lending;
mod migration;
mod neighbours;
mod network;
mod overload;
mod payments;
mod postgres;
mod priority;
mod processes;
mod proxy;
mod rollback;
mod server;
mod site;
mod sqlite;
mod tables;
mod till;
mod tls;
mod transactions;

use std::sync::Arc;

use tooldef::store::PostgresStore;

use site::Site;

on_every_driver!(keeps_the_contract);
on!([sqlite, postgres]: follows_the_table);

async fn keeps_the_contract(site: Site) {
    let store = site.open().await;
    tooldef::store::check_contract(store).await.unwrap();
}

async fn follows_the_table(site: Site) {
    if site.server.is_none() {
        return crate::model::follows_the_table(site.open().await).await;
    }
    // The histories share one task, which a busy machine can keep from its transaction for long.
    let builder = PostgresStore::builder(&site.address).statement_timeout(crate::shop::HOUR);
    crate::model::follows_the_table(Arc::new(builder.connect().await.unwrap())).await;
}
