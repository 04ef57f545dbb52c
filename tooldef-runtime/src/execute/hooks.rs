//! Takes a call in through its hooks, and its result out through them.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::Poll;

use tokio::sync::oneshot;
use tokio::time::{Instant, timeout};

use super::{Interrupt, RunResult, ValidatedCall, retry};
use crate::envelope::{Effect, Encoded, ErrorKind, Failure};
use crate::tool::{Hook, Reply, RunningHook};
use crate::types::{ToolError, or_panic};
use crate::util::{Panic, catch_async};

type Outcome = Result<Encoded, Failure>;

/// A hook that has called `Next::run`, and waits for the result.
struct Waiting {
    hook: RunningHook,
    reply: oneshot::Sender<Reply>,
}

enum Entered {
    Waiting(Waiting),
    Answered(Outcome),
}

pub(super) async fn run(call: &ValidatedCall<'_>) -> RunResult {
    let deadline = call.within(call.timeout());
    let mut waiting = Vec::new();
    for hook in call.settings().hooks.iter().chain(&call.tool.hooks) {
        match enter(call, hook, deadline).await {
            Entered::Waiting(hook) => waiting.push(hook),
            Entered::Answered(outcome) => {
                let result = RunResult {
                    outcome: outcome.map_err(Failure::without_effect),
                    attempts: 0,
                    has_succeeded: false,
                    has_effect: false,
                };
                return leave_all(call, waiting, result).await;
            }
        }
    }
    let result = retry::run(call).await;
    if !result.has_effect {
        return leave_all(call, waiting, result).await;
    }
    // The hooks must see a write's real result, since what they return is stored and audited. A
    // caller who cannot wait for that is answered without them.
    let attempts = result.attempts;
    let leaving = pin!(leave_all(call, waiting, result));
    call.outlast(leaving, |interrupt| {
        call.failed(call.cut_short(interrupt), attempts)
    })
    .await
}

/// Polls a hook until it asks for the rest of the call, or answers in its place.
async fn enter(call: &ValidatedCall<'_>, hook: &Hook, deadline: Option<Instant>) -> Entered {
    let interrupted = |interrupt| Entered::Answered(Err(call.interrupted(interrupt, "in a hook")));
    if let Err(interrupt) = call.may_begin(deadline) {
        return interrupted(interrupt);
    }
    let (mut hook, proceeded) = hook.start(call.request());
    let mut proceeded = Some(proceeded);
    let step = poll_fn(|cx| {
        if let Poll::Ready(ended) = Pin::new(&mut catch_async(&mut hook)).poll(cx) {
            return Poll::Ready(Err(outcome(call, ended)));
        }
        match proceeded.as_mut().map(|signal| Pin::new(signal).poll(cx)) {
            Some(Poll::Ready(Ok(reply))) => return Poll::Ready(Ok(reply)),
            // The hook has used `Next` to answer, but has more to do before it returns.
            Some(Poll::Ready(Err(_))) => proceeded = None,
            _ => {}
        }
        Poll::Pending
    });
    match call.race(step, || deadline).await {
        Ok(Ok(reply)) => Entered::Waiting(Waiting { hook, reply }),
        Ok(Err(outcome)) => Entered::Answered(outcome),
        Err(interrupt) => interrupted(interrupt),
    }
}

/// Passes `result` out through the hooks. Whatever they make of it, its effect stays the body's.
async fn leave_all(
    call: &ValidatedCall<'_>,
    waiting: Vec<Waiting>,
    mut result: RunResult,
) -> RunResult {
    let kind_in_doubt = match &result.outcome {
        Err(failure) if failure.is_possible() => Some(failure.detail.kind),
        _ => None,
    };
    for hook in waiting.into_iter().rev() {
        result.outcome = leave(call, hook, result.outcome, result.has_effect).await;
        if let Err(failure) = &mut result.outcome {
            // If the body timed out, keep that kind. `failed` would tell the model that the call is
            // over, although the payment may still happen.
            if let (Some(kind), ErrorKind::Failed) = (kind_in_doubt, failure.detail.kind) {
                failure.detail.kind = kind;
            }
            failure.detail.effect = Effect::None;
        }
    }
    result
}

async fn leave(
    call: &ValidatedCall<'_>,
    waiting: Waiting,
    inner: Outcome,
    must_finish: bool,
) -> Outcome {
    let _ = waiting
        .reply
        .send(Reply::new(call.tool.definition.clone(), inner));
    let hook = catch_async(waiting.hook);
    let ended = if must_finish {
        timeout(call.timeout(), hook)
            .await
            .map_err(|_| Interrupt::TimedOut)
    } else {
        call.race(hook, || call.within(call.timeout())).await
    };
    outcome(
        call,
        ended.map_err(|interrupt| call.interrupted(interrupt, "in a hook"))?,
    )
}

fn outcome(call: &ValidatedCall<'_>, ended: Result<Result<Reply, ToolError>, Panic>) -> Outcome {
    match or_panic(ended) {
        Ok(reply) => reply.outcome,
        Err(error) => Err(Failure::from_tool(call.name(), error)),
    }
}
