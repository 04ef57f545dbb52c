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
//! | `gen_ai.execute_tool.duration` | histogram | seconds from dispatch to envelope |
//! | `tooldef.retries` | counter | attempts after the first |
//! | `tooldef.replays` | counter | stored answers given again |
//!
//! Each has the labels `gen_ai.tool.name` and, for a failure, `error.type`, the envelope's kind.
//! Every unknown or hidden name is labelled `_OTHER`, so a model cannot add labels.

use metrics::{Label, counter, histogram};

use crate::Observation;

/// An observer that reports one call to the installed recorder.
pub fn record(call: &Observation<'_>) {
    let envelope = call.envelope();
    let tool = call.tool().map_or("_OTHER", |tool| tool.name());
    let mut labels = vec![Label::new("gen_ai.tool.name", tool.to_owned())];
    labels.extend((envelope.kind()).map(|kind| Label::new("error.type", kind.as_str())));

    if envelope.attempts() > 1 {
        counter!("tooldef.retries", labels.clone()).increment(u64::from(envelope.attempts() - 1));
    }
    if envelope.is_replay() {
        counter!("tooldef.replays", labels.clone()).increment(1);
    }
    counter!("tooldef.calls", labels.clone()).increment(1);
    histogram!("gen_ai.execute_tool.duration", labels).record(envelope.duration());
}
