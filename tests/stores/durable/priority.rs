//! Results and renewals do not wait for the claims that came before them.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use futures_util::future::join_all;
use tooldef::store::{PostgresStore, Record, Store};

use super::postgres::until_one_is_blocked;
use super::server::connect;
use super::site::Site;
use crate::shop::{HOUR, soon};

on_each_store!(a_result_overtakes_the_claims_that_wait);

async fn a_result_overtakes_the_claims_that_wait(site: Site) {
    const CLAIMS: usize = 10_000;
    let store = site.open().await;
    store.insert(&Record::new("a", "owner")).await.unwrap();
    let answered = AtomicUsize::new(0);
    let claim = async |number: usize| {
        let record = Record::new(number.to_string(), "owner");
        store.insert(&record).await.unwrap();
        answered.fetch_add(1, SeqCst);
    };
    let result = async {
        assert!(store.finish("a", "owner", "{}", HOUR).await.unwrap());
        answered.load(SeqCst)
    };
    // Without a budget, every claim has joined the queue when the result is first polled.
    let claims = tokio::task::unconstrained(join_all((0..CLAIMS).map(claim)));
    let (_, before_the_result) = tokio::join!(biased; claims, result);
    assert!(before_the_result < CLAIMS / 2, "{before_the_result}");
}

#[tokio::test]
async fn claims_that_hang_leave_connections_for_calls_that_are_running() {
    let Some(site) = Site::postgres().await else {
        return;
    };
    let builder = PostgresStore::builder(&site.address).statement_timeout(HOUR);
    let store = builder.connect().await.unwrap();
    store.insert(&Record::new("a", "owner")).await.unwrap();
    let rival = connect(&site.address).await;
    let claim = "BEGIN; INSERT INTO tooldef_records VALUES ('b', 'rival', '', now(), '', NULL)";
    rival.batch_execute(claim).await.unwrap();

    let blocked = Record::new("b", "owner");
    let claims = join_all((0..20).map(|_| store.insert(&blocked)));
    let running = async {
        until_one_is_blocked(&site).await;
        assert!(store.renew("a", "owner", HOUR).await.unwrap());
        assert!(store.finish("a", "owner", "{}", HOUR).await.unwrap());
        assert!(store.remove("a", "owner").await.unwrap());
    };
    tokio::select! {
        found = claims => panic!("the claims did not wait: {found:?}"),
        () = soon("the running call's writes", running) => {}
    }
}
