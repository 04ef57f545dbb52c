//! Updates that wait for one of PostgreSQL's connections, and share a transaction.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::join_all;
use tooldef::store::{PostgresStore, check_contract};

use super::site::Site;
use crate::rows::{claim, get, put};

async fn with_one_connection(site: &Site) -> PostgresStore {
    let builder = PostgresStore::builder(&site.address).pool_size(1);
    builder.connect().await.unwrap()
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn the_contract_holds_when_every_update_must_wait() {
    let site = Site::postgres().await;
    let store = with_one_connection(&site).await;
    check_contract(Arc::new(store)).await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn waiting_updates_share_transactions_and_get_their_own_answers() {
    let site = Site::postgres().await;
    let store = with_one_connection(&site).await;
    let owned = async |number: usize| {
        let key = format!("key{}", number % 200);
        claim(&store, &key, &number.to_string()).await.unwrap()
    };
    let winners = join_all((0..400).map(owned)).await;
    for number in 0..200 {
        assert_ne!(winners[number], winners[number + 200]);
    }
    let transactions = "SELECT DISTINCT xmin::text FROM tooldef_records";
    assert!(site.column(transactions).await.len() <= 20);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_first_of_several_updates_does_not_go_alone() {
    let site = Site::postgres().await;
    let store = site.open().await;
    for outcome in join_all((0..8).map(|number| put(&*store, &format!("key{number}"), ""))).await {
        outcome.unwrap();
    }
    let transactions = "SELECT DISTINCT xmin::text FROM tooldef_records";
    assert_eq!(site.column(transactions).await.len(), 1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn racing_updates_of_one_key_share_transactions() {
    let site = Site::postgres().await;
    let store = site.open().await;
    site.execute(&format!(
        "CREATE SEQUENCE writes;
         ALTER TABLE tooldef_records ADD CHECK (nextval('{}.writes') > 0)",
        site.name
    ))
    .await;
    let updates = (0..1000).map(|number| put(&*store, "account", &number.to_string()));
    for outcome in join_all(updates).await {
        outcome.unwrap();
    }
    let writes = site.column("SELECT last_value::text FROM writes").await;
    assert!(writes[0].parse::<u32>().unwrap() <= 200, "{writes:?}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_row_that_is_refused_fails_alone() {
    let site = Site::postgres().await;
    let store = with_one_connection(&site).await;
    site.execute("ALTER TABLE tooldef_records ADD CHECK (key <> 'key7')")
        .await;
    let updates = (0..20).map(|number| put(&store, &format!("key{number}"), ""));
    for (number, outcome) in join_all(updates).await.into_iter().enumerate() {
        assert_eq!(outcome.is_ok(), number != 7);
    }
    assert_eq!(site.count("true").await, 19);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn an_update_that_is_dropped_while_it_waits_is_never_sent() {
    let site = Site::postgres().await;
    let store = with_one_connection(&site).await;
    let mut holder = put(&store, "key0", "");
    assert!(holder.as_mut().now_or_never().is_none());
    assert!(put(&store, "key1", "").now_or_never().is_none());

    tokio::try_join!(holder, put(&store, "key2", "")).unwrap();
    let keys = "SELECT key FROM tooldef_records ORDER BY key";
    assert_eq!(site.column(keys).await, ["key0", "key2"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn an_update_survives_the_caller_that_sent_it() {
    let site = Site::postgres().await;
    let store = with_one_connection(&site).await;
    let mut holder = Box::pin(get(&store, "none"));
    let mut sender = put(&store, "key0", "");
    let mut passenger = put(&store, "key1", "");
    assert!(holder.as_mut().now_or_never().is_none());
    assert!(sender.as_mut().now_or_never().is_none());
    assert!(passenger.as_mut().now_or_never().is_none());
    holder.await.unwrap();
    assert!(sender.now_or_never().is_none());

    passenger.await.unwrap();
    let keys = "SELECT key FROM tooldef_records";
    assert_eq!(site.column(keys).await, ["key1"]);
}
