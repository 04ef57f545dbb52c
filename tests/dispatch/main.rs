//! The dispatcher and its policies, through the public API. Time is tokio's paused clock wherever
//! no real thread is involved.

mod approval;
mod audit;
mod authorisation;
mod batches;
mod blocking;
mod cancellation;
mod envelope;
mod errors;
mod formats;
mod hooks;
mod key_faults;
mod keys;
mod markers;
mod media;
#[cfg(feature = "metrics")]
mod metrics;
mod overload;
mod payments;
mod printed;
mod registry;
mod repair;
mod repeats;
mod retries;
mod secrets;
mod spellings;
mod subscriber;
mod support;
mod telemetry;
mod timeouts;
mod variants;
mod visibility;
