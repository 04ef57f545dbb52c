//! Writes that wait for one of PostgreSQL's connections, and share a statement.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::join_all;
use tooldef::store::{PostgresStore, Record, Store, check_contract};

use super::site::Site;
use crate::shop::HOUR;

async fn with_one_connection(site: &Site) -> PostgresStore {
    let store = PostgresStore::connect(&site.address).await.unwrap();
    store.with_pool_size(1)
}

fn records(count: usize) -> Vec<Record> {
    let record = |number| Record::new(format!("key{number}"), format!("owner{number}"));
    (0..count).map(record).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn the_contract_holds_when_every_write_must_wait() {
    let Some(site) = Site::postgres().await else {
        return;
    };
    let store = with_one_connection(&site).await;
    check_contract(Arc::new(store)).await.unwrap();
}

#[tokio::test]
async fn waiting_writes_share_transactions_and_get_their_own_answers() {
    let Some(site) = Site::postgres().await else {
        return;
    };
    let store = with_one_connection(&site).await;
    let transactions = async || {
        site.column("SELECT DISTINCT xmin::text FROM tooldef_records")
            .await
            .len()
    };
    let records = records(200);
    for found in join_all(records.iter().map(|record| store.insert(record))).await {
        assert_eq!(found.unwrap(), None);
    }
    assert!(transactions().await <= 20);

    let owner = |number: usize| {
        if number.is_multiple_of(2) {
            records[number].owner.as_str()
        } else {
            "stranger"
        }
    };
    let renewals = records.iter().enumerate();
    let renewals = renewals.map(|(number, record)| store.renew(&record.key, owner(number), HOUR));
    for (number, renewed) in join_all(renewals).await.into_iter().enumerate() {
        assert_eq!(renewed.unwrap(), number % 2 == 0);
    }
    assert!(transactions().await <= 40);
    assert_eq!(site.count("until > now()").await, 100);

    let finishes = records.iter().enumerate();
    let finishes = finishes
        .map(|(number, record)| store.finish(&record.key, owner(number), &record.key, HOUR));
    for (number, finished) in join_all(finishes).await.into_iter().enumerate() {
        assert_eq!(finished.unwrap(), number % 2 == 0);
    }
    assert!(transactions().await <= 40);
    assert_eq!(site.count("result = key").await, 100);
    assert_eq!(site.count("result IS NULL").await, 100);
}

#[tokio::test]
async fn a_row_that_is_refused_fails_alone() {
    let Some(site) = Site::postgres().await else {
        return;
    };
    let store = with_one_connection(&site).await;
    site.execute("ALTER TABLE tooldef_records ADD CHECK (key <> 'key7')")
        .await;
    let records = records(20);
    let answers = join_all(records.iter().map(|record| store.insert(record))).await;
    for (number, found) in answers.into_iter().enumerate() {
        assert_eq!(found.ok(), (number != 7).then_some(None));
    }
}

#[tokio::test]
async fn a_write_that_is_dropped_while_it_waits_is_never_sent() {
    let Some(site) = Site::postgres().await else {
        return;
    };
    let store = with_one_connection(&site).await;
    let records = records(3);
    let mut holder = store.insert(&records[0]);
    assert!(holder.as_mut().now_or_never().is_none());
    assert!(store.insert(&records[1]).now_or_never().is_none());
    assert!(store.remove("key0", "owner0").now_or_never().is_none());

    let (first, last) = tokio::join!(holder, store.insert(&records[2]));
    assert_eq!([first.unwrap(), last.unwrap()], [None, None]);
    let keys = site
        .column("SELECT key FROM tooldef_records ORDER BY key")
        .await;
    assert_eq!(keys, ["key0", "key2"]);
}

#[tokio::test]
async fn a_write_survives_the_caller_that_sent_it() {
    let Some(site) = Site::postgres().await else {
        return;
    };
    let store = with_one_connection(&site).await;
    let records = records(2);
    let mut holder = store.get("none");
    let mut sender = store.insert(&records[0]);
    let mut passenger = store.insert(&records[1]);
    assert!(holder.as_mut().now_or_never().is_none());
    assert!(sender.as_mut().now_or_never().is_none());
    assert!(passenger.as_mut().now_or_never().is_none());
    holder.await.unwrap();
    assert!(sender.now_or_never().is_none());

    assert_eq!(passenger.await.unwrap(), None);
    assert_eq!(
        site.column("SELECT key FROM tooldef_records").await,
        ["key1"]
    );
}
