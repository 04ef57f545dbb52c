//! The tables: their making, their format, their indexes and their sweep.

use futures_util::future::join_all;
use tooldef::store::{Listing, Store};

use super::server::Server;
use super::site::{Site, refusal};
use super::till::eventually;
use crate::rows::{claim, put};

on_every_driver!(
    many_stores_create_the_tables_at_once,
    a_newer_format_is_refused,
    what_has_expired_is_deleted_in_bounded_steps,
);

/// The years 2001 and 2096.
const PAST: i64 = 1_000_000_000_000_000;
const FUTURE: i64 = 4_000_000_000_000_000;

async fn many_stores_create_the_tables_at_once(site: Site) {
    let stores = join_all((0..12).map(|_| site.open())).await;
    let racers = stores.iter().enumerate();
    let claims = racers.map(async |(owner, store)| {
        assert!(!store.has_version_1_records());
        claim(&**store, "a", &owner.to_string()).await.unwrap()
    });
    assert_eq!(join_all(claims).await.iter().filter(|won| **won).count(), 1);
    let versions = "SELECT CAST(version AS text) FROM tooldef_format";
    assert_eq!(site.column(versions).await, ["2"]);
}

async fn a_newer_format_is_refused(site: Site) {
    site.execute("CREATE TABLE tooldef_format (version integer)")
        .await;
    let error = refusal(&site.address).await;
    assert!(error.contains("no known format version"), "{error}");
    site.execute("INSERT INTO tooldef_format VALUES (3)").await;
    let error = refusal(&site.address).await;
    assert!(
        error.contains("format version 3") && error.contains("upgrade tooldef"),
        "{error}"
    );
}

/// Adds records that have a result, and whose scope is `label`.
async fn fill(site: &Site, label: &str, kind: &str, until: i64, count: usize) {
    site.execute(&format!(
        "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count})
         INSERT INTO tooldef_records (key, kind, scope, since_us, until_us, data, result)
         SELECT '{label}{kind}' || n, '{kind}', '{label}', n, {until}, '', '1' FROM numbers"
    ))
    .await;
}

async fn update(store: &dyn Store, times: usize) {
    for _ in 0..times {
        put(store, "new", "").await.unwrap();
    }
}

async fn what_has_expired_is_deleted_in_bounded_steps(site: Site) {
    let store = site.open().await;
    fill(&site, "gone", "expiring", PAST, 500).await;
    fill(&site, "gone", "waiting", PAST, 100).await;
    fill(&site, "emptied", "lasting", PAST + 1, 10).await;
    fill(&site, "whole", "unfinished", PAST, 10).await;
    for kind in ["unfinished", "waiting", "expiring", "lasting"] {
        fill(&site, "current", kind, FUTURE, 10).await;
    }
    for (updates, left) in [(1, 344), (64, 88), (64, 0)] {
        update(&*store, updates).await;
        let swept = async || Some(site.count("scope = 'gone'").await).filter(|n| *n <= left);
        assert_eq!(eventually("a sweep", swept).await, left);
    }
    assert_eq!(site.count("scope = 'emptied' AND result IS NULL").await, 10);
    assert_eq!(site.count("result IS NOT NULL").await, 50);
}

/// This is what keeps the sweep and the lists cheap among a million records. The server explains
/// the very statements that the store sends.
#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn postgres_searches_by_its_indexes() {
    let site = Site::on(Server::private()).await;
    let explained =
        "%20-csession_preload_libraries%3Dauto_explain%20-cauto_explain.log_min_duration%3D0";
    site.open().await;
    for kind in ["waiting", "expiring", "lasting"] {
        fill(&site, "shop", kind, FUTURE, 10_000).await;
    }
    site.execute("ANALYZE tooldef_records").await;
    let store = super::site::open(&format!("{}{explained}", site.address)).await;
    let store = store.unwrap();
    search(&*store).await;

    let log = site.server().folder.join("server.log");
    let has_swept = async || {
        let plans = std::fs::read_to_string(&log).unwrap();
        plans.contains("Update on tooldef_records").then_some(plans)
    };
    let plans = eventually("a sweep", has_swept).await;
    for index in ["tooldef_waiting", "tooldef_unfinished", "tooldef_expiry"] {
        assert!(plans.contains(&format!("Scan using {index}")), "{plans}");
    }
    assert!(!plans.contains("Seq Scan on tooldef_records"), "{plans}");
}

/// The store names SQLite's indexes, so a search that cannot use its own fails. This checks that
/// none sorts or scans either.
#[tokio::test]
async fn sqlite_searches_by_its_indexes() {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    let site = Site::sqlx_sqlite().await;
    let pool = super::site::sqlite_pool(&site.address, 1).await;
    let store = tooldef::store::SqlxStore::new(pool.clone()).await.unwrap();
    for kind in ["waiting", "expiring", "lasting"] {
        fill(&site, "shop", kind, FUTURE, 10_000).await;
    }
    let steps = Arc::new(AtomicUsize::new(0));
    let counter = steps.clone();
    let mut connection = pool.acquire().await.unwrap();
    let mut handle = connection.lock_handle().await.unwrap();
    handle.set_progress_handler(1, move || {
        counter.fetch_add(1, SeqCst);
        true
    });
    drop(handle);
    drop(connection);

    search(&store).await;
    // This one waits for the sweep that the first began.
    update(&store, 2).await;
    assert!((100..5000).contains(&steps.load(SeqCst)), "{steps:?}");
}

async fn search(store: &dyn Store) {
    let waiting = Listing::Waiting { scope: "shop" };
    assert_eq!(store.list(waiting, 20).await.unwrap().iter().count(), 20);
    for scope in [None, Some("shop")] {
        let unknown = Listing::Unknown { scope, after: "" };
        assert_eq!(store.list(unknown, 20).await.unwrap().iter().count(), 0);
    }
    update(store, 1).await;
}
