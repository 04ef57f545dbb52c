//! The dispatcher and its policies, through the public API. Time is tokio's paused clock wherever
//! no real thread is involved.

mod approval;
mod audit;
mod authorisation;
mod batches;
mod blocking;
mod cancellation;
mod caps;
mod desk;
mod envelope;
mod errors;
mod formats;
mod hooks;
mod key_faults;
mod key_rules;
mod keys;
mod media;
#[cfg(feature = "metrics")]
mod metrics;
mod overload;
mod payments;
mod plans;
mod printed;
mod registry;
mod repair;
mod repeats;
mod retries;
mod reviews;
mod secrets;
mod spellings;
mod subscriber;
mod support;
mod telemetry;
mod timeouts;
mod variants;
mod visibility;
mod writes;
