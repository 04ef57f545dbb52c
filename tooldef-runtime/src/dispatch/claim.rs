//! Lets the first call under a key run, and answers every other from the store.

use std::borrow::Cow;
use std::future::pending;
use std::time::{Duration, SystemTime};

use serde_json::Value;
use tokio::time::Instant;

use super::job::Interrupt;
use super::lease::{self, Acquired, Unused};
use super::{Job, approval, doubt, earliest, owner};
use crate::failure::Failure;
use crate::keys::{Key, StoredCall, StoredResult, Version};
use crate::store::{Record, StoreError};
use crate::support::{FOREVER, random_token, unix_millis};
use crate::{Envelope, ErrorKind};

/// How often a repeat looks whether the first call has ended: soon at first, then less often.
const FIRST_POLL: Duration = Duration::from_millis(2);
const LONGEST_POLL: Duration = Duration::from_millis(200);

/// How often a claim may be sent on, by a repeat's record or a lost race, before it gives up.
const MOST_DETOURS: u32 = 16;

struct Claim<'a> {
    job: &'a Job<'a>,
    arguments: &'a Value,
    key: Key,
    /// The keys of earlier calls with these arguments that were left in doubt.
    doubted: Vec<String>,
    /// The keys that turned out to stand for another, on the way to `key`.
    passed: Vec<String>,
    /// Whether the store has shown an earlier call that may have had an effect.
    earlier_effect: bool,
    /// Whether a body has started under `key`, and the caller has yet to hear what came of it.
    untold: bool,
}

/// A caller that goes away leaves its model in doubt too.
impl Drop for Claim<'_> {
    fn drop(&mut self) {
        if self.untold {
            doubt::raise(self.job, &self.key, self.job.settings().retention);
        }
    }
}

enum Claimed {
    Held(Unused),
    Replay(Envelope),
}

pub(super) async fn run_once(job: &Job<'_>, arguments: &Value) -> Envelope {
    let mut claim = Claim {
        job,
        arguments,
        key: Key::derive(&job.tool, &job.session, &job.details, arguments),
        doubted: Vec::new(),
        passed: Vec::new(),
        earlier_effect: false,
        untold: false,
    };
    let envelope = match claim.answer().await {
        Ok(envelope) => envelope,
        Err(failure) => claim.refuse(failure).await,
    };
    if envelope.is_ok() || envelope.kind() == Some(ErrorKind::Failed) {
        claim.end_doubts().await;
    }
    claim.untold = false;
    envelope
}

impl Claim<'_> {
    async fn answer(&mut self) -> Result<Envelope, Failure> {
        self.doubted = doubt::find(self.job, &self.key).await?;
        if let Some(first) = self.doubted.first() {
            self.earlier_effect = true;
            if !self.doubted.contains(&self.key.record) {
                doubt::follow(self.job, &self.key, first).await?;
            }
        }
        match self.contend().await? {
            Claimed::Replay(mut envelope) => {
                envelope.replay = true;
                Ok(envelope)
            }
            Claimed::Held(lease) => {
                approval::spend(self.job).await?;
                lease.refresh(self.job).await?;
                self.untold = true;
                Ok(owner::run(self.job, self.key.clone(), lease).await)
            }
        }
    }

    /// The model is about to hear what came of every call that led here.
    async fn end_doubts(&mut self) {
        self.untold = true;
        for record in self.passed.iter().chain([&self.key.record]) {
            if self.doubted.contains(record) {
                let key = Key {
                    record: record.clone(),
                    ..self.key.clone()
                };
                doubt::settle(self.job, &key, false).tried(self.job).await;
            }
        }
    }

    async fn refuse(&self, failure: Failure) -> Envelope {
        let (job, kind) = (self.job, failure.detail.kind);
        let envelope = job.shared.failed(failure.possible_if(self.earlier_effect));
        let keep = match kind {
            ErrorKind::OutcomeUnknown => FOREVER,
            _ => job.settings().retention,
        };
        if self.untold {
            doubt::raise(job, &self.key, keep).tried(job).await;
        }
        envelope
    }

    async fn contend(&mut self) -> Result<Claimed, Failure> {
        let job = self.job;
        let (deadline, mut poll) = (job.within(job.timeout()), FIRST_POLL);
        let mut previous = None;
        for _ in 0..MOST_DETOURS {
            let inherits = previous.is_some();
            let mut record = match lease::acquire(job, self.record()?, previous.take()).await? {
                Acquired::Held(lease) => {
                    (self.earlier_effect, self.untold) = (inherits, inherits);
                    return Ok(Claimed::Held(lease));
                }
                Acquired::Taken(record) => Some(record),
                Acquired::Changed => None,
            };
            while let Some(first) = record.take() {
                (self.earlier_effect, self.untold) = (true, first.result.is_none());
                if first.fingerprint != self.key.fingerprint {
                    let text = "was already called under this key, with other arguments";
                    return Err(self.failure(ErrorKind::Conflict, text));
                } else if let Some(result) = &first.result {
                    match StoredResult::read(result, &job.settings().limits) {
                        Ok(StoredResult::Envelope(stored)) => return Ok(Claimed::Replay(stored)),
                        Ok(StoredResult::Repeats(key)) => self
                            .passed
                            .push(std::mem::replace(&mut self.key.record, key)),
                        Err(error) => return Err(Failure::store(job.name(), error)),
                    }
                } else if !first.is_unknown() {
                    record = self.look_again(poll, deadline).await?;
                    poll = (poll * 2).min(LONGEST_POLL);
                } else if job.tool.options.forwards_key {
                    // Only a record of a format that we can read.
                    StoredCall::read(&first.call)
                        .map_err(|error| Failure::store(job.name(), error))?;
                    previous = Some(first.owner);
                } else {
                    let text = "was already called like this, and what came of it is unknown. \
                                It will not run again until an operator has checked";
                    return Err(self.failure(ErrorKind::OutcomeUnknown, text));
                }
            }
        }
        let cause = StoreError::new("the key's record kept changing");
        Err(Failure::store(job.name(), cause))
    }

    /// The record of a first call that was running, a little later.
    async fn look_again(
        &self,
        poll: Duration,
        deadline: Option<Instant>,
    ) -> Result<Option<Record>, Failure> {
        let job = self.job;
        let in_progress = || {
            let text = "was already called like this, and that call is still running";
            self.failure(ErrorKind::InProgress, text)
        };
        if job.may_begin(deadline) == Err(Interrupt::TimedOut) {
            return Err(in_progress());
        }
        let wake = earliest(Some(Instant::now() + poll), deadline);
        if job.race(pending::<()>(), || wake).await == Err(Interrupt::Cancelled) {
            return Err(Failure::cancelled(job.name()));
        }
        match job.ask_store(|store| store.get(&self.key.record)).await {
            Err(failure) if failure.detail.kind == ErrorKind::Timeout => Err(in_progress()),
            record => record,
        }
    }

    fn record(&self) -> Result<Record, Failure> {
        let job = self.job;
        let call = StoredCall {
            version: Version,
            tool: job.name().into(),
            scope: job.session.scope().into(),
            session_id: Cow::from(&job.session.id),
            call_id: job.details.id.as_ref().map(Cow::from),
            idempotency_key: job.details.key.as_ref().map(Cow::from),
            arguments: Cow::Borrowed(self.arguments),
            started_at_ms: unix_millis(SystemTime::now()),
            doubt: self.key.doubts.as_ref().map(Cow::from),
        };
        let mut record = Record::new(&self.key.record, random_token());
        record.call = (call.write()).map_err(|error| Failure::store(job.name(), error))?;
        record.fingerprint.clone_from(&self.key.fingerprint);
        record.time_left = job.settings().lease;
        Ok(record)
    }

    fn failure(&self, kind: ErrorKind, text: &str) -> Failure {
        Failure::new(kind, format!("`{}` {text}", self.job.name()))
    }
}
