//! Takes a call in through its hooks, and its result out through them.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::Poll;

use tokio::sync::oneshot;
use tokio::time::{Instant, timeout};

use super::attempt::interrupted;
use super::{Answer, Interrupt, RunResult, Turn, ValidatedCall, retry};
use crate::envelope::{ErrorKind, Failure, Success};
use crate::tool::{Hook, Reply, RunningHook};
use crate::types::ToolError;
use crate::util::{Panic, catch_async};

type Outcome = Result<Success, Failure>;

/// A hook that has called `Next::run`, and waits for the result.
struct Waiting {
    hook: RunningHook,
    reply: oneshot::Sender<Reply>,
}

enum Entered {
    Waiting(Waiting),
    Answered(Outcome),
}

pub(super) async fn run(call: &ValidatedCall<'_>, turn: Option<Turn>) -> Answer {
    let deadline = call.within(call.timeout());
    let mut waiting = Vec::new();
    for hook in call.settings().hooks.iter().chain(&call.tool.hooks) {
        match enter(call, hook, deadline).await {
            Entered::Waiting(hook) => waiting.push(hook),
            Entered::Answered(outcome) => {
                let result = RunResult::not_run(outcome.map_err(Failure::without_effect));
                return leave_all(call, waiting, result).await.into();
            }
        }
    }
    let Answer { result, late } = retry::run(call, turn).await;
    if call.outlive.is_none() {
        return leave_all(call, waiting, result).await.into();
    }

    // The hooks get the real result, since what they return is stored. A caller who cannot wait
    // for that is answered without them.
    let detached = call.detach();
    if let Some(late) = late {
        let late = Box::pin(async move { leave_all(&detached, waiting, late.await).await });
        return Answer {
            result,
            late: Some(late),
        };
    }
    let RunResult {
        attempts,
        earlier_effect,
        ..
    } = result;
    let mut leaving = Box::pin(async move { leave_all(&detached, waiting, result).await });
    match call.race(&mut leaving, || call.deadline()).await {
        Ok(result) => result.into(),
        Err(interrupt) => {
            let outcome = Err(interrupted(call, interrupt));
            Answer {
                result: RunResult {
                    outcome,
                    attempts,
                    earlier_effect,
                },
                late: Some(leaving),
            }
        }
    }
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
    let has_effect = match &result.outcome {
        Ok(_) => result.attempts > 0 && call.may_write(),
        Err(failure) => failure.is_possible(),
    };
    let failure = result.outcome.as_ref().err();
    let kind_in_doubt = failure
        .filter(|_| has_effect)
        .map(|failure| failure.detail.kind);
    for hook in waiting.into_iter().rev() {
        result.outcome = leave(call, hook, result.outcome)
            .await
            .map_err(|mut failure| {
                // `failed` says that the outcome is known. A hook that rewords a timeout knows no more.
                if let Some(kind) =
                    kind_in_doubt.filter(|_| failure.detail.kind == ErrorKind::Failed)
                {
                    failure.detail.kind = kind;
                }
                failure.without_effect().possible_if(has_effect)
            });
    }
    result
}

async fn leave(call: &ValidatedCall<'_>, waiting: Waiting, inner: Outcome) -> Outcome {
    let _ = waiting
        .reply
        .send(Reply::new(call.tool.definition.clone(), inner));
    let hook = catch_async(waiting.hook);
    let ended = if call.outlive.is_some() {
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
    match ended.unwrap_or_else(|panic| Err(panic.into())) {
        Ok(reply) => reply.outcome,
        Err(error) => Err(Failure::from_tool(call.name(), error)),
    }
}
