//! Whether memory grows with the number of calls or sessions that have ended.

use std::sync::Arc;
use std::time::Duration;

use bench_calls::timing::runtime;
use bench_calls::{add, mark};
use tooldef::store::MemoryStore;
use tooldef::{CancellationToken, Context, Dispatcher, ErrorKind, Session};
use tooldef::{ToolCall, ToolError, tool, tools};

use crate::memory::resident;

const TARGET_MIB: f64 = 1.0;

/// Wait once, so that the call arms its timer and listens for cancellation.
#[tool(read_only)]
async fn wait(#[context] context: &Context) -> u32 {
    tokio::task::yield_now().await;
    context.attempt()
}

/// Fail, having perhaps had an effect.
#[tool]
async fn fail() -> Result<(), ToolError> {
    Err(ToolError::new("Out of stock."))
}

/// Succeed at most once in each conversation.
#[tool(idempotency_key)]
async fn pay() {}

const MIX: [(&str, &str, Option<ErrorKind>); 6] = [
    ("add", r#"{"a":17,"b":25}"#, None),
    ("wait", "{}", None),
    ("fail", "{}", Some(ErrorKind::Failed)),
    ("add", r#"{"a":"17"}"#, Some(ErrorKind::InvalidArguments)),
    ("add", r#"{"a":1"#, Some(ErrorKind::MalformedArguments)),
    ("subtract", "{}", Some(ErrorKind::UnknownTool)),
];

pub fn report() {
    println!("Resident MiB after a tenth of the work, and after all (target: within {TARGET_MIB})");
    // Keyed calls are meant to be kept, so memory can be flat only once they expire.
    let builder = Dispatcher::builder(tools![add, wait, fail, pay]);
    let retention = Duration::from_millis(10);
    let builder = builder.store(Arc::new(MemoryStore::new()));
    let builder = builder.retention(retention).approval_lifetime(retention);
    let dispatcher = builder.build().expect("valid tools");
    let shutdown = CancellationToken::new();
    let call = async |session: &Session, id: usize, (name, arguments, kind): (&str, &str, _)| {
        let call = ToolCall::new(name, arguments).with_id(id.to_string());
        assert_eq!(dispatcher.dispatch(session, call).await.kind(), kind);
    };

    let session = Session::new(()).with_cancellation(shutdown.clone());
    grow("calls in one session", 1_000_000, async |id| {
        call(&session, id, MIX[id % MIX.len()]).await;
    });
    grow("sessions of two calls", 250_000, async |id| {
        let session = Session::new(())
            .with_id(id.to_string())
            .with_cancellation(shutdown.child_token());
        call(&session, 0, MIX[id % MIX.len()]).await;
        call(&session, 1, ("pay", "{}", None)).await;
    });
}

fn grow(what: &str, count: usize, step: impl AsyncFn(usize)) {
    let (early, late) = runtime().block_on(async {
        let mut early = 0.0;
        for id in 0..count {
            step(id).await;
            if id == count / 10 {
                early = resident();
            }
        }
        (early, resident())
    });
    let verdict = mark(late - early <= TARGET_MIB);
    println!("{count:>8} {what:<24}{early:>8.1}{late:>8.1}{verdict}");
}
