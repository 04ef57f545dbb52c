//! An open approval is a record in the store, and whoever deletes it has answered it. So it is
//! answered once among all processes, and a store that has lost it lets nothing run.

use std::time::SystemTime;

use serde_json::Value;

use super::Job;
use super::authorise::denied;
use crate::approval::Verdict;
use crate::failure::Failure;
use crate::keys::{Hasher, StoredResult, Version};
use crate::store::Record;
use crate::support::{random_token, unix_millis};
use crate::{ErrorKind, PendingCall};

/// Opens an approval. A call that is delivered twice gets the same one.
pub(super) async fn request(job: &Job<'_>, arguments: &Value, reasons: Vec<String>) -> Failure {
    let token = random_token();
    let mut record = Record::new(binding(job, arguments, &token), token);
    record.result = Some(StoredResult::MARK.to_owned());
    record.time_left = job.settings().approval_lifetime;
    let record = match job.ask_store(|store| store.insert(&record)).await {
        Ok(open) => open.unwrap_or(record),
        Err(failure) => return failure,
    };
    let text = format!(
        "This call to `{}` needs a person's approval before it runs. Do not send it again",
        job.name()
    );
    let mut failure = Failure::new(ErrorKind::ApprovalRequired, text);
    let expires_at = SystemTime::now().checked_add(record.time_left);
    failure.pending = Some(PendingCall {
        version: Version,
        token: record.owner,
        binding: record.key,
        session_id: job.session.id.clone(),
        tool: job.name().to_owned(),
        call_id: job.details.id.clone(),
        idempotency_key: job.details.key.clone(),
        arguments: arguments.clone(),
        reasons,
        expires_at_ms: expires_at.map_or(0, unix_millis),
    });
    failure
}

/// Whether the call carries a yes that was given to this very call. A no ends it here.
pub(super) async fn examine(job: &Job<'_>, arguments: &Value) -> Result<bool, Failure> {
    let Some(verdict) = &job.details.verdict else {
        return Ok(false);
    };
    if verdict.binding != binding(job, arguments, &verdict.token) {
        return Err(denied(job, "its approval belongs to another call"));
    }
    let expired = verdict.expires_at <= SystemTime::now();
    match &verdict.refusal {
        None if expired => Err(denied(job, "its approval has expired")),
        None => Ok(true),
        Some(reason) => {
            if !expired {
                close(job, verdict).await?;
            }
            Err(denied(job, &format!("a person refused it: {reason}")))
        }
    }
}

/// Uses up the call's approval, if it has one. This is the last step before the body runs, so a
/// repeat that only replays a result needs none.
pub(super) async fn spend(job: &Job<'_>) -> Result<(), Failure> {
    match &job.details.verdict {
        Some(verdict) => close(job, verdict).await,
        None => Ok(()),
    }
}

async fn close(job: &Job<'_>, verdict: &Verdict) -> Result<(), Failure> {
    // The token has been outside, and a store need not take any text.
    let plausible = verdict.token.bytes().all(|digit| digit.is_ascii_hexdigit());
    let closed = job.ask_store(|store| store.remove(&verdict.binding, &verdict.token));
    if plausible && closed.await? {
        return Ok(());
    }
    let failure = denied(
        job,
        "its approval was already answered, or is no longer on record",
    );
    Err(failure.possible_if(!job.tool.options.read_only))
}

/// A call without an id is a new call, so it is told apart by its token.
fn binding(job: &Job<'_>, arguments: &Value, token: &str) -> String {
    let id = job.details.id.as_deref();
    Hasher::new("approval")
        .text(job.session.scope())
        .text(&job.session.id)
        .text(job.name())
        .optional(id)
        .optional(id.is_none().then_some(token))
        .optional(job.details.key.as_deref())
        .json(arguments)
        .finish()
}
