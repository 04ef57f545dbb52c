//! Overload on a store of the user's own, which serves whatever comes in the order that it came.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use serde_json::json;
use tokio::sync::Semaphore;
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::{Instant, sleep, timeout};
use tooldef::store::{Listing, MemoryStore, Purpose, Rows, Store, StoreFuture, Update};
use tooldef::{
    Dispatcher, DispatcherBuilder, Effect, Envelope, ErrorKind, Session, ToolCall, tool, tools,
};

const STORE_TIMEOUT: Duration = Duration::from_secs(1);

struct SlowStore {
    records: MemoryStore,
    connections: Semaphore,
    latency: Duration,
    /// An operation that starts while this is set never ends.
    hangs: AtomicBool,
    hung: AtomicUsize,
    finished: AtomicUsize,
}

impl SlowStore {
    fn serve<'a, T: 'a>(&'a self, operation: StoreFuture<'a, T>) -> StoreFuture<'a, T> {
        Box::pin(async move {
            if self.hangs.load(SeqCst) {
                self.hung.fetch_add(1, SeqCst);
                return pending().await;
            }
            let _connection = self.connections.acquire().await.unwrap();
            sleep(self.latency).await;
            operation.await
        })
    }
}

impl Store for SlowStore {
    fn read<'a>(&'a self, keys: &'a [String]) -> StoreFuture<'a, Rows> {
        self.serve(self.records.read(keys))
    }

    fn update(&self, update: Update) -> StoreFuture<'_, ()> {
        self.serve(Box::pin(async move {
            if update.purpose() == Purpose::Finish {
                self.finished.fetch_add(1, SeqCst);
            }
            self.records.update(update).await
        }))
    }

    fn list<'a>(&'a self, listing: Listing<'a>, limit: usize) -> StoreFuture<'a, Rows> {
        self.records.list(listing, limit)
    }
}

/// Pay for an order.
#[tool(idempotency_key = "pay:{order}")]
async fn pay(order: u64) -> u64 {
    order
}

struct Shop {
    store: Arc<SlowStore>,
    dispatcher: Dispatcher,
}

impl Shop {
    fn new(connections: usize, latency_ms: u64) -> Self {
        Self::configured(connections, latency_ms, |builder| builder)
    }

    fn configured(
        connections: usize,
        latency_ms: u64,
        configure: fn(DispatcherBuilder) -> DispatcherBuilder,
    ) -> Self {
        let store = Arc::new(SlowStore {
            records: MemoryStore::new(),
            connections: Semaphore::new(connections),
            latency: Duration::from_millis(latency_ms),
            hangs: AtomicBool::new(false),
            hung: AtomicUsize::new(0),
            finished: AtomicUsize::new(0),
        });
        let builder = Dispatcher::builder(tools![pay]).store(store.clone());
        let builder = configure(builder.store_timeout(STORE_TIMEOUT));
        let dispatcher = builder.build().unwrap();
        Self { store, dispatcher }
    }

    fn pay(&self, order: u64) -> JoinHandle<Envelope> {
        let dispatcher = self.dispatcher.clone();
        let session = Session::new(()).with_scope("shop");
        let call = ToolCall::new("pay", json!({"order": order}));
        tokio::spawn(async move { dispatcher.dispatch(&session, call).await })
    }

    /// The orders that were paid, of `count` that were sent with a `pause` between them.
    async fn offer(&self, count: u64, pause: Duration) -> Vec<u64> {
        let started = Instant::now();
        let mut calls = JoinSet::new();
        for order in 0..count {
            while started.elapsed() < pause * u32::try_from(order).unwrap() {
                sleep(Duration::from_millis(1)).await;
            }
            calls.spawn(self.pay(order));
        }
        let mut paid = Vec::new();
        for envelope in calls.join_all().await {
            let envelope = envelope.unwrap();
            if let Some(order) = envelope.value() {
                paid.push(order.as_u64().unwrap());
            } else {
                assert_eq!(envelope.kind(), Some(ErrorKind::Unavailable), "{envelope}");
                assert!(envelope.retry_after().is_some());
            }
        }
        paid
    }
}

#[tokio::test(start_paused = true)]
async fn a_burst_is_shed_and_service_is_normal_one_timeout_later() {
    for latency_ms in [1, 2, 5] {
        let shop = Shop::new(1, latency_ms);
        let started = Instant::now();
        let paid = shop.offer(3000, Duration::ZERO).await;
        assert!(paid.len() as u64 >= 400 / latency_ms, "{}", paid.len());
        shop.dispatcher.drain().await;
        assert!(
            started.elapsed() <= STORE_TIMEOUT * 2,
            "{:?}",
            started.elapsed()
        );
        for order in 0..3000 {
            let repeat = shop.pay(order).await.unwrap();
            assert!(repeat.is_ok(), "{repeat}");
            assert_eq!(repeat.is_replay(), paid.contains(&order));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_store_that_is_offered_too_much_still_does_what_it_can() {
    // A call takes two operations of 5 ms, so the store can take 100 a second.
    for load in [1, 3, 10] {
        let shop = Shop::new(1, 5);
        let started = Instant::now();
        let pause = Duration::from_millis(10) / load;
        let paid = shop.offer((1000 * load).into(), pause).await;
        let rate = paid.len() as f64 / started.elapsed().as_secs_f64();
        assert!(rate >= 90.0, "{rate} a second at {load} times the load");
    }
}

#[tokio::test(start_paused = true)]
async fn a_distant_store_that_takes_many_calls_at_once_is_given_them() {
    let shop = Shop::new(10_000, 50);
    assert_eq!(shop.offer(4000, Duration::ZERO).await.len(), 4000);
}

#[tokio::test(start_paused = true)]
async fn a_burst_on_a_store_that_hangs_is_refused_in_time_and_blocks_no_later_call() {
    let shop = Shop::new(1, 1);
    shop.store.hangs.store(true, SeqCst);
    let started = Instant::now();
    let paid = shop.offer(1000, Duration::from_micros(100)).await;
    assert!(paid.is_empty());
    assert!(started.elapsed() <= STORE_TIMEOUT * 5 / 4);

    shop.store.hangs.store(false, SeqCst);
    assert!(shop.pay(1000).await.unwrap().is_ok());
}

#[tokio::test(start_paused = true)]
async fn callers_that_leave_at_once_do_not_pile_claims_on_a_store_that_hangs() {
    let shop = Shop::new(1, 1);
    shop.store.hangs.store(true, SeqCst);
    for order in 0..1000 {
        let mut call = shop.pay(order);
        assert!(timeout(Duration::from_millis(1), &mut call).await.is_err());
        call.abort();
    }
    let hung = shop.store.hung.load(SeqCst);
    assert!(hung <= 256, "{hung}");
}

/// Sends `count` calls each millisecond, until it is aborted.
fn flood(shop: &Arc<Shop>, count: u64) -> JoinHandle<()> {
    let shop = shop.clone();
    tokio::spawn(async move {
        for order in 1_000_000.. {
            shop.pay(order);
            if order % count == 0 {
                sleep(Duration::from_millis(1)).await;
            }
        }
    })
}

#[tokio::test(start_paused = true)]
async fn lasting_overload_is_refused_at_once_and_ends_with_its_queue() {
    let shop = Arc::new(Shop::new(1, 5));
    let flood = flood(&shop, 3);
    sleep(STORE_TIMEOUT * 5 / 4).await;
    let refusal = shop.pay(0).await.unwrap();
    assert_eq!(refusal.kind(), Some(ErrorKind::Unavailable), "{refusal}");
    assert_eq!(refusal.effect(), Some(Effect::None));
    assert_eq!(refusal.retry_after(), Some(STORE_TIMEOUT));
    assert_eq!(refusal.duration(), Duration::ZERO);

    flood.abort();
    sleep(STORE_TIMEOUT * 2).await;
    let repeat = shop.pay(0).await.unwrap();
    assert!(repeat.is_ok() && !repeat.is_replay(), "{repeat}");
}

#[tokio::test(start_paused = true)]
async fn an_outage_that_is_over_does_not_cut_the_next_burst_short() {
    let shop = Shop::new(10_000, 50);
    shop.store.hangs.store(true, SeqCst);
    assert!(shop.offer(2000, Duration::ZERO).await.is_empty());
    shop.store.hangs.store(false, SeqCst);
    sleep(STORE_TIMEOUT).await;
    let paid = shop.offer(4000, Duration::from_micros(10)).await;
    assert_eq!(paid.len(), 4000);
}

/// Served in order, each call would reach the store with no time left to run.
#[tokio::test(start_paused = true)]
async fn a_deadline_within_the_store_timeout_does_not_stop_the_service() {
    let shop = Arc::new(Shop::configured(5, 5, |builder| {
        builder.deadline(STORE_TIMEOUT / 2)
    }));
    // The store can take 500 calls a second.
    let flood = flood(&shop, 2);
    sleep(STORE_TIMEOUT).await;
    shop.store.finished.store(0, SeqCst);
    for _ in 0..2 {
        sleep(Duration::from_secs(1)).await;
        let finished = shop.store.finished.swap(0, SeqCst);
        assert!(finished >= 400, "{finished}");
    }
    flood.abort();
}

#[tokio::test(start_paused = true)]
async fn a_long_queue_that_moves_fast_enough_refuses_nobody() {
    // The store can take 2,000 calls a second, and is offered more for a second and a half.
    let shop = Shop::new(20, 5);
    let paid = shop.offer(4800, Duration::from_micros(300)).await;
    assert_eq!(paid.len(), 4800);
}

#[tokio::test(start_paused = true)]
async fn a_burst_that_needs_most_of_its_deadline_is_served_whole() {
    let shop = Shop::configured(10_000, 130, |builder| builder.deadline(STORE_TIMEOUT));
    assert_eq!(shop.offer(1500, Duration::ZERO).await.len(), 1500);
}
