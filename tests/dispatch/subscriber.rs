//! A tracing subscriber for one test, while other tests run on other threads.

use std::sync::OnceLock;

use tracing::level_filters::LevelFilter;
use tracing::subscriber::DefaultGuard;
use tracing::{Dispatch, Subscriber};
use tracing_subscriber::layer::SubscriberExt;

/// Sends this thread's spans and events to `subscriber` until the guard is dropped.
pub fn subscribe_on_this_thread(subscriber: impl Subscriber + Send + Sync) -> DefaultGuard {
    // While a process has only one subscriber, tracing lets the first thread that reaches a
    // callsite decide for all. Another test's thread has no subscriber, and would turn it off.
    // So a second one always exists. It wants nothing, so no callsite is decided while it is alone.
    static SILENT: OnceLock<Dispatch> = OnceLock::new();
    SILENT.get_or_init(|| Dispatch::new(tracing_subscriber::registry().with(LevelFilter::OFF)));

    tracing::subscriber::set_default(subscriber)
}
