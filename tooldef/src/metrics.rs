//! Counts and durations by tool and kind, through the [`metrics`] crate.
//!
//! ```
//! # let tools = tooldef::Registry::<()>::new();
//! let builder = tooldef::Dispatcher::builder(tools).observe(tooldef::metrics::record);
//! ```
//!
//! | Metric | Type | Counts |
//! |---|---|---|
//! | `tooldef.calls` | counter | envelopes |
//! | `gen_ai.execute_tool.duration` | histogram | seconds from dispatch to envelope, without replays |
//! | `tooldef.retries` | counter | attempts after the first |
//! | `tooldef.replays` | counter | stored answers given again |
//! | `tooldef.approval_requests` | counter | calls held for a person |
//!
//! Each has the labels `gen_ai.tool.name` and, for a failure, `error.type`, the envelope's kind. A
//! call that is held for a person has not failed.
//! Every unknown or hidden name is labelled `_OTHER`, so a model cannot add labels.

use metrics::{Label, Unit, counter, describe_counter, describe_histogram, histogram};

use crate::{ErrorKind, Observation};

const CALLS: &str = "tooldef.calls";
const DURATION: &str = "gen_ai.execute_tool.duration";
const RETRIES: &str = "tooldef.retries";
const REPLAYS: &str = "tooldef.replays";
const APPROVAL_REQUESTS: &str = "tooldef.approval_requests";

/// An observer that reports one call to the installed recorder.
pub fn record(call: &Observation<'_>) {
    let envelope = call.envelope();
    let tool = call.tool().map_or("_OTHER", |tool| tool.name());
    let mut labels = vec![Label::new("gen_ai.tool.name", tool.to_owned())];

    // Each metric is described where it is recorded, since a recorder can be installed at any time,
    // or for one thread.
    match envelope.kind() {
        Some(ErrorKind::ApprovalRequired) => {
            describe_counter!(
                APPROVAL_REQUESTS,
                Unit::Count,
                "Tool calls held for a person"
            );
            counter!(APPROVAL_REQUESTS, labels.clone()).increment(1);
        }
        Some(kind) => labels.push(Label::new("error.type", kind.as_str())),
        None => {}
    }
    if envelope.attempts() > 1 {
        describe_counter!(RETRIES, Unit::Count, "Attempts of a tool after the first");
        counter!(RETRIES, labels.clone()).increment(u64::from(envelope.attempts() - 1));
    }
    if envelope.is_replay() {
        describe_counter!(REPLAYS, Unit::Count, "Stored answers given again");
        counter!(REPLAYS, labels.clone()).increment(1);
    } else {
        describe_histogram!(
            DURATION,
            Unit::Seconds,
            "Time from a tool call to its answer"
        );
        histogram!(DURATION, labels.clone()).record(envelope.duration());
    }
    describe_counter!(CALLS, Unit::Count, "Tool calls answered");
    counter!(CALLS, labels).increment(1);
}
