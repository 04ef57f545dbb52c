//! What can go wrong with a file.

use std::fs;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{sleep, timeout};

use super::site::{Site, refusal};
use super::till::{Till, call};
use crate::rows::{get, put};
use crate::shop;

const A_WHILE: Duration = Duration::from_millis(300);

/// On one thread, so the test would hang if the store blocked it.
#[tokio::test]
async fn a_busy_file_is_waited_for() {
    let site = Site::sqlite().await;
    let mut till = Till::open(&site).await;
    let lock = site.sqlite_connection();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    let caller = till.send(call("named", "A1"));
    sleep(A_WHILE).await;
    assert!(!caller.is_finished());

    // Neither opening nor reading needs the lock.
    Till::open(&site).await;
    assert!(
        till.dispatcher
            .unknown_calls(None, 1)
            .await
            .unwrap()
            .is_empty()
    );
    lock.execute_batch("COMMIT").unwrap();
    till.started(caller).await.succeed("1").await;
}

#[tokio::test]
async fn nothing_runs_while_the_file_stays_locked() {
    let site = Site::sqlite().await;
    let mut hasty = Till::new(shop::builder(site.open().await).store_timeout(A_WHILE));
    let lock = site.sqlite_connection();
    lock.execute_batch("BEGIN EXCLUSIVE").unwrap();
    hasty.expect_unavailable(call("named", "A1")).await;

    drop(lock);
    let mut till = Till::open(&site).await;
    till.start(call("named", "A1")).await.succeed("1").await;
}

#[tokio::test]
async fn a_write_that_was_given_up_is_not_made_later() {
    let site = Site::sqlite().await;
    let store = site.open().await;
    let lock = site.sqlite_connection();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert!(timeout(A_WHILE, put(&*store, "a", "")).await.is_err());
    // Two reads, so that the store has looked at its queue again.
    for _ in 0..2 {
        assert_eq!(get(&*store, "a").await.unwrap(), None);
    }

    drop(lock);
    put(&*store, "b", "").await.unwrap();
    assert_eq!(site.column("SELECT key FROM tooldef_records").await, ["b"]);
}

#[tokio::test]
async fn opening_waits_for_a_file_that_is_locked() {
    let site = Site::sqlite().await;
    let lock = site.sqlite_connection();
    lock.execute_batch("BEGIN EXCLUSIVE; CREATE TABLE orders (name TEXT)")
        .unwrap();
    let release = async {
        sleep(A_WHILE).await;
        lock.execute_batch("INSERT INTO orders VALUES ('kept'); COMMIT")
            .unwrap();
    };
    let (mut till, ()) = tokio::join!(Till::open(&site), release);
    till.start(call("named", "A1")).await.succeed("1").await;
    assert_eq!(site.column("SELECT name FROM orders").await, ["kept"]);
}

#[tokio::test]
async fn more_calls_than_one_transaction_takes_are_all_written() {
    let site = Site::sqlite().await;
    let store = site.open().await;
    for outcome in join_all((0..1000).map(|key| put(&*store, &key.to_string(), ""))).await {
        outcome.unwrap();
    }
    assert_eq!(site.count("true").await, 1000);
}

#[tokio::test]
async fn what_is_no_database_is_refused_and_left_alone() {
    let site = Site::sqlite().await;
    let text = "order,cents\n".repeat(100);
    fs::write(site.file("keys.db"), &text).unwrap();
    let error = refusal(&site.address).await;
    assert!(
        error.contains("keys.db") && error.contains("not a database"),
        "{error}"
    );
    assert_eq!(fs::read_to_string(site.file("keys.db")).unwrap(), text);

    for path in [site.file(""), site.file("missing/keys.db"), "".into()] {
        let error = refusal(&format!("sqlite:{}", path.display())).await;
        assert!(error.contains("cannot open"), "{error}");
    }
    assert!(refusal("sqlite::memory:").await.contains("MemoryStore"));
}

#[cfg(unix)]
#[tokio::test]
async fn nothing_runs_on_a_file_that_was_replaced() {
    let site = Site::sqlite().await;
    let mut till = Till::open(&site).await;
    fs::write(site.file("new"), "").unwrap();
    fs::rename(site.file("new"), site.file("keys.db")).unwrap();
    let cause = till.expect_unavailable(call("named", "A1")).await;
    assert!(cause.contains("was replaced"), "{cause}");
}

#[cfg(unix)]
#[tokio::test]
async fn a_new_file_and_its_journals_are_private_and_an_old_one_keeps_its_mode() {
    use std::os::unix::fs::PermissionsExt;

    let site = Site::sqlite().await;
    let mode = |name| fs::metadata(site.file(name)).unwrap().permissions().mode() & 0o777;
    let store = site.open().await;
    put(&*store, "a", "").await.unwrap();
    for name in ["keys.db", "keys.db-wal", "keys.db-shm"] {
        assert_eq!(mode(name), 0o600, "{name}");
    }
    fs::set_permissions(site.file("keys.db"), fs::Permissions::from_mode(0o660)).unwrap();
    site.open().await;
    assert_eq!(mode("keys.db"), 0o660);
}
