//! Results and renewals do not wait for the claims that came before them.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use futures_util::future::join_all;
use tooldef::store::{PostgresStore, Purpose, Store};

use super::postgres::until_one_is_blocked;
use super::site::Site;
use crate::rows::{put, putting};
use crate::shop::{HOUR, soon};

on_every_driver!(a_result_overtakes_the_claims_that_wait);

async fn a_result_overtakes_the_claims_that_wait(site: Site) {
    const CLAIMS: usize = 5000;
    let store = site.open().await;
    let answered = AtomicUsize::new(0);
    let claim = async |number: usize| {
        put(&*store, &number.to_string(), "").await.unwrap();
        answered.fetch_add(1, SeqCst);
    };
    let result = async {
        let finish = putting(Purpose::Finish, "a", "");
        store.update(finish).await.unwrap();
        answered.load(SeqCst)
    };
    // Without a budget, every claim has joined the queue when the result is first polled.
    let claims = tokio::task::unconstrained(join_all((0..CLAIMS).map(claim)));
    let (_, before_the_result) = tokio::join!(biased; claims, result);
    assert!(before_the_result < CLAIMS / 2, "{before_the_result}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn claims_that_hang_leave_connections_for_calls_that_are_running() {
    let site = Site::postgres().await;
    let builder = PostgresStore::builder(&site.address).statement_timeout(HOUR);
    let store = builder.connect().await.unwrap();
    let lender = site.open_sqlx().await;
    let keys = ["b".to_owned()];
    let _rival = lender.transactions().unwrap().begin(&keys).await.unwrap();

    let claims = join_all((0..5000).map(|_| put(&store, "b", "")));
    let running = async {
        until_one_is_blocked(&site).await;
        for purpose in [Purpose::Maintain, Purpose::Finish] {
            store.update(putting(purpose, "a", "")).await.unwrap();
        }
    };
    tokio::select! {
        _ = claims => panic!("the claims did not wait"),
        () = soon("the running call's writes", running) => {}
    }
}
