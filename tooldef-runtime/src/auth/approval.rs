//! An open approval is a record in the store, and whoever deletes it has answered it. So it is
//! answered once among all processes, and a store that has lost it lets nothing run.

use std::pin::pin;
use std::time::SystemTime;

use tokio::runtime::Handle;
use tokio::task::JoinHandle;

use crate::envelope::{ErrorKind, Failure};
use crate::execute::{Answer, Turn, ValidatedCall, execute};
use crate::records::warn;
use crate::store::StoreError;
use crate::types::{PendingCall, Verdict, approval_binding};
use crate::util::{Version, is_token, random_token, unix_millis};

/// Opens an approval. A call that is delivered twice gets the same one.
pub(crate) async fn request_approval(call: &ValidatedCall<'_>, reasons: Vec<String>) -> Failure {
    let records = &call.engine.records;
    let open = async {
        let _admission = records.admit().await?;
        let token = random_token();
        let lifetime = call.settings().approval_lifetime;
        records
            .open_approval(
                &binding(call, &token),
                &token,
                call.session.scope(),
                lifetime,
            )
            .await
    };
    let record = match call.ask_store(open).await {
        Ok(record) => record,
        Err(failure) => return failure,
    };
    let text = format!(
        "This call to `{}` needs a person's approval before it runs. Do not send it again",
        call.name()
    );
    let mut failure = Failure::new(ErrorKind::ApprovalRequired, text);
    let expires_at = SystemTime::now().checked_add(record.time_left);
    failure.pending = Some(PendingCall {
        version: Version,
        token: record.owner,
        binding: record.key,
        session_id: call.session.id.clone(),
        actor: call.session.actor.clone(),
        tool: call.name().to_owned(),
        call_id: call.options.id.clone(),
        idempotency_key: call.options.key.clone(),
        arguments: call.arguments.values(&call.tool.definition).clone(),
        reasons,
        expires_at_ms: expires_at.map_or(0, unix_millis),
    });
    failure
}

/// Whether the call carries a yes that was given to this very call. A no ends it here.
pub(super) async fn examine_verdict(call: &ValidatedCall<'_>) -> Result<bool, Failure> {
    let Some(verdict) = &call.options.verdict else {
        return Ok(false);
    };
    let denied = |reason| Err(Failure::denied(call.name(), reason));
    if verdict.binding != binding(call, &verdict.token) {
        let advice = "the call, or its session's id or scope, is not the one that was held; \
                      `Session::with_id` and `with_scope` keep those the same between requests";
        let denial = Failure::denied(call.name(), "its approval belongs to another call");
        return Err(denial.caused_by(advice));
    }
    if verdict.actor.is_some() && verdict.actor != call.session.actor {
        return denied("its approval belongs to a call that someone else made");
    }
    let has_expired = verdict.expires_at <= SystemTime::now();
    match &verdict.refusal {
        None if has_expired => denied("its approval has expired"),
        None => Ok(true),
        Some(reason) => {
            if !has_expired && !call.ask_store(close(call, verdict)).await? {
                return Err(already_answered(call));
            }
            denied(&format!("a person refused it: {reason}"))
        }
    }
}

/// Runs a call that is allowed, and uses up its approval if it has one.
///
/// That is the last step before the body, so a repeat that only replays a result needs no approval,
/// and a call that waits in vain for its turn keeps the one that it has.
pub(crate) async fn execute_allowed(call: &ValidatedCall<'_>) -> Answer {
    if call.options.verdict.is_none() {
        return execute(call, None).await;
    }
    let turn = match Turn::take(call).await {
        Ok(turn) => turn,
        Err(failure) => return failure.into(),
    };
    let spent = match spend(call).await {
        Ok(spent) => spent,
        Err(failure) => return failure.into(),
    };
    let mut unused = UnlessBegun {
        call,
        spent: Some(spent),
    };
    let mut answer = execute(call, Some(turn)).await;
    let Some(spent) = unused.spent.take() else {
        return answer;
    };
    match &mut answer.result.outcome {
        // The host may answer again as soon as it has the refusal, so this waits even if the call
        // is cancelled or past its deadline.
        Err(refusal) if answer.result.attempts == 0 => {
            if !spent.reopen().await {
                refusal
                    .sentence
                    .push_str(" Its approval may be used up, so ask for approval again.");
            }
        }
        _ => spent.keep(),
    }
    answer
}

/// The store is asked in a task of its own. If the caller has gone when the answer comes, the
/// task's output is dropped, and that opens the approval again.
async fn spend(call: &ValidatedCall<'_>) -> Result<SpentApproval, Failure> {
    let detached = call.detach();
    let spending = tokio::spawn(async move {
        let _drain_guard = detached.engine.records.drain_guard();
        let Some(verdict) = &detached.options.verdict else {
            return Ok(None);
        };
        let was_open = close(&detached, verdict).await?;
        Ok::<_, StoreError>(was_open.then(|| SpentApproval(Some(detached))))
    });
    let spent = async { spending.await.map_err(StoreError::new)? };
    match call.race(pin!(spent), || call.deadline()).await {
        Ok(Ok(spent)) => spent.ok_or_else(|| already_answered(call)),
        Err(interrupt) => Err(call.interrupted(interrupt, "waiting for its records")),
        // The store may have deleted the record before its answer was lost, or another delivery
        // may have. We cannot tell which, so we must not open it again.
        Ok(Err(error)) => {
            let text = format!(
                "`{}` was not run, because its records are unavailable, and its approval may be \
                 used up. Ask for approval again",
                call.name()
            );
            Err(Failure::new(ErrorKind::Unavailable, text).caused_by(error))
        }
    }
}

/// An approval whose record this call has deleted. It is opened again unless it is kept.
struct SpentApproval(Option<ValidatedCall<'static>>);

impl SpentApproval {
    fn keep(mut self) {
        self.0 = None;
    }

    /// Returns whether it is known to be open.
    async fn reopen(mut self) -> bool {
        match self.0.take().and_then(spawn_reopening) {
            Some(reopening) => reopening.await.unwrap_or(false),
            None => false,
        }
    }
}

impl Drop for SpentApproval {
    fn drop(&mut self) {
        self.0.take().and_then(spawn_reopening);
    }
}

/// Keeps an approval spent if the caller leaves after the body has begun.
struct UnlessBegun<'a> {
    call: &'a ValidatedCall<'a>,
    spent: Option<SpentApproval>,
}

impl Drop for UnlessBegun<'_> {
    fn drop(&mut self) {
        if let Some(spent) = self.spent.take_if(|_| self.call.has_begun()) {
            spent.keep();
        }
    }
}

/// It tries once. A write whose answer was lost may have landed and been spent since, and a second
/// try would then let the call run twice.
fn spawn_reopening(call: ValidatedCall<'static>) -> Option<JoinHandle<bool>> {
    let verdict = call.options.verdict.clone()?;
    let time_left = verdict.expires_at.duration_since(SystemTime::now()).ok()?;
    let lifetime = time_left.min(call.settings().approval_lifetime);
    let drain_guard = call.engine.records.drain_guard();
    let reopen = async move {
        let _drain_guard = drain_guard;
        let records = &call.engine.records;
        let opened = records.open_approval(
            &verdict.binding,
            &verdict.token,
            call.session.scope(),
            lifetime,
        );
        let failed = |error: &StoreError| warn("an unused approval was not opened again", error);
        opened.await.inspect_err(failed).is_ok()
    };
    Some(Handle::try_current().ok()?.spawn(reopen))
}

/// Returns whether the approval was open.
async fn close(call: &ValidatedCall<'_>, verdict: &Verdict) -> Result<bool, StoreError> {
    let records = &call.engine.records;
    Ok(is_token(&verdict.token)
        && records
            .close_approval(&verdict.binding, &verdict.token)
            .await?)
}

fn already_answered(call: &ValidatedCall<'_>) -> Failure {
    let reason = "its approval was already answered, or is no longer on record";
    Failure::denied(call.name(), reason).possible_if(call.may_write())
}

fn binding(call: &ValidatedCall<'_>, token: &str) -> String {
    let arguments = call.arguments.values(&call.tool.definition);
    approval_binding(
        &call.session,
        call.tool.key_name(),
        &call.options,
        token,
        arguments,
    )
}
