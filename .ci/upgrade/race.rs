//! The first release and this one, on one store.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use current::store::{MemoryStore, Store};
use serde_json::{Value, json};
use tokio::time::sleep;

/// The first is the canonical one.
const ORDER: [&str; 3] = [
    "67e55044-10b1-426f-9247-bb680e5fe0c8",
    "67E55044-10B1-426F-9247-BB680E5FE0C8",
    "67e5504410b1426f9247bb680e5fe0c8",
];

/// The forwarded key of every run of a body.
type Runs = Mutex<Vec<String>>;

/// The same application, and the same adapter to a shared table, for either release.
macro_rules! application {
    ($name:ident, $release:ident) => {
        mod $name {
            use $release::store::{Record, StoreError, StoreFuture};
            use $release::{Dispatcher, IdempotencyKey, PendingCall, Registry, Session, ToolCall};

            use super::*;

            /// Refund an order.
            #[$release::tool(crate = $release, idempotency_key(order))]
            async fn refund(
                #[state] runs: &Runs,
                #[idempotency_key] key: &IdempotencyKey,
                order: uuid::Uuid,
                crashes: bool,
            ) -> String {
                runs.lock().unwrap().push(key.to_string());
                sleep(Duration::from_millis(20)).await;
                let is_first = runs.lock().unwrap().len() == 1;
                assert!(!(crashes && is_first), "the first run crashes");
                order.to_string()
            }

            /// Close an order.
            #[$release::tool(crate = $release, approval)]
            async fn close(#[state] runs: &Runs, order: uuid::Uuid) {
                runs.lock().unwrap().push(order.to_string());
            }

            pub async fn send(world: &World, name: &str, arguments: Value) -> Value {
                dispatch(world, ToolCall::new(name, arguments)).await
            }

            pub async fn approve(world: &World, pending: Value) -> Value {
                let pending: PendingCall = serde_json::from_value(pending).unwrap();
                dispatch(world, pending.approve()).await
            }

            async fn dispatch(world: &World, call: ToolCall) -> Value {
                let tools: Registry<Runs> = $release::tools![refund, close];
                let store = Arc::new(Link(world.table.clone()));
                let dispatcher = Dispatcher::builder(tools).store(store).build().unwrap();
                let session = Session::shared(world.runs.clone()).with_id("chat");
                let envelope = dispatcher.dispatch(&session, call).await;
                json!({"envelope": envelope, "pending": envelope.pending()})
            }

            /// Each operation takes a random time, so that the two releases interleave.
            struct Link(Arc<MemoryStore>);

            fn slowly<'a, T: 'a>(
                operation: impl FnOnce() -> current::store::StoreFuture<'a, T> + Send + 'a,
            ) -> StoreFuture<'a, T> {
                Box::pin(async {
                    sleep(Duration::from_millis(fastrand::u64(..5))).await;
                    operation().await.map_err(StoreError::new)
                })
            }

            fn read(row: current::store::Record) -> Record {
                let mut record = Record::new(row.key, row.owner);
                record.fingerprint = row.fingerprint;
                record.call = row.call;
                record.result = row.result;
                record.time_left = row.time_left;
                record
            }

            impl $release::store::Store for Link {
                fn insert<'a>(&'a self, record: &'a Record) -> StoreFuture<'a, Option<Record>> {
                    let mut row = current::store::Record::new(&record.key, &record.owner);
                    row.fingerprint.clone_from(&record.fingerprint);
                    row.call.clone_from(&record.call);
                    row.result.clone_from(&record.result);
                    row.time_left = record.time_left;
                    Box::pin(async move { Ok(slowly(|| self.0.insert(&row)).await?.map(read)) })
                }

                fn get<'a>(&'a self, key: &'a str) -> StoreFuture<'a, Option<Record>> {
                    Box::pin(async { Ok(slowly(|| self.0.get(key)).await?.map(read)) })
                }

                fn renew<'a>(
                    &'a self,
                    key: &'a str,
                    owner: &'a str,
                    lease: Duration,
                ) -> StoreFuture<'a, bool> {
                    slowly(move || self.0.renew(key, owner, lease))
                }

                fn finish<'a>(
                    &'a self,
                    key: &'a str,
                    owner: &'a str,
                    result: &'a str,
                    keep: Duration,
                ) -> StoreFuture<'a, bool> {
                    slowly(move || self.0.finish(key, owner, result, keep))
                }

                fn remove<'a>(&'a self, key: &'a str, owner: &'a str) -> StoreFuture<'a, bool> {
                    slowly(|| self.0.remove(key, owner))
                }

                fn take_over<'a>(
                    &'a self,
                    key: &'a str,
                    previous: &'a str,
                    owner: &'a str,
                    lease: Duration,
                ) -> StoreFuture<'a, bool> {
                    slowly(move || self.0.take_over(key, previous, owner, lease))
                }

                fn unknown<'a>(
                    &'a self,
                    after: &'a str,
                    limit: usize,
                ) -> StoreFuture<'a, Vec<Record>> {
                    Box::pin(async move {
                        let rows = slowly(|| self.0.unknown(after, limit)).await?;
                        Ok(rows.into_iter().map(read).collect())
                    })
                }
            }
        }
    };
}

application!(old, released);
application!(new, current);

#[derive(Clone, Default)]
struct World {
    table: Arc<MemoryStore>,
    runs: Arc<Runs>,
}

impl World {
    async fn send(&self, is_old: bool, name: &str, arguments: Value) -> Value {
        if is_old {
            old::send(self, name, arguments).await
        } else {
            new::send(self, name, arguments).await
        }
    }

    async fn refund(&self, is_old: bool, order: &str, crashes: bool) -> bool {
        let arguments = json!({"order": order, "crashes": crashes});
        self.send(is_old, "refund", arguments).await["envelope"]["ok"] == true
    }

    /// Starts each refund at a random moment, and returns how many succeeded.
    async fn race(&self, refunds: &[(bool, &'static str)]) -> usize {
        let mut racers = tokio::task::JoinSet::new();
        for &(is_old, order) in refunds {
            let world = self.clone();
            racers.spawn(async move {
                sleep(Duration::from_millis(fastrand::u64(..15))).await;
                world.refund(is_old, order, false).await
            });
        }
        let answers = racers.join_all().await;
        answers.into_iter().filter(|&is_ok| is_ok).count()
    }

    fn runs(&self) -> Vec<String> {
        self.runs.lock().unwrap().clone()
    }
}

#[tokio::test(start_paused = true)]
async fn identical_text_runs_once_and_everyone_gets_the_result() {
    fastrand::seed(1);
    for order in ORDER.repeat(40) {
        let world = World::default();
        let refunds = [true, false, true, false].map(|is_old| (is_old, order));
        assert_eq!(world.race(&refunds).await, 4);
        assert_eq!(world.runs().len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn the_first_release_with_the_canonical_spelling_races_any_other() {
    fastrand::seed(2);
    for _ in 0..100 {
        let world = World::default();
        let refunds = [(true, ORDER[0]), (false, ORDER[1]), (false, ORDER[2])];
        assert!(world.race(&refunds).await >= 2);
        assert_eq!(world.runs().len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_repeat_extends_an_old_record_to_every_spelling() {
    let world = World::default();
    for (is_old, order) in [(true, ORDER[1]), (false, ORDER[1]), (false, ORDER[2])] {
        assert!(world.refund(is_old, order, false).await);
    }
    assert_eq!(world.runs().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn either_release_forwards_the_key_of_a_call_that_the_other_left_unknown() {
    for order in ORDER {
        for is_old in [true, false] {
            let world = World::default();
            assert!(!world.refund(is_old, order, true).await);
            assert!(world.refund(!is_old, order, true).await);
            let keys = world.runs();
            assert_eq!(keys[0], keys[1]);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn either_release_answers_an_approval_that_the_other_opened_once() {
    for order in ORDER {
        for is_old in [true, false] {
            let world = World::default();
            let held = world.send(is_old, "close", json!({"order": order})).await;
            let pending = || held["pending"].clone();
            if is_old {
                new::approve(&world, pending()).await;
            } else {
                old::approve(&world, pending()).await;
            }
            assert_eq!(world.runs().len(), 1);
            old::approve(&world, pending()).await;
            new::approve(&world, pending()).await;
            assert_eq!(world.runs().len(), 1);
        }
    }
}
