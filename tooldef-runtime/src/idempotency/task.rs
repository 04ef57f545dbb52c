//! The task of a keyed call. It claims the key, runs the body, answers the caller and records the
//! outcome, whether or not the caller is still there.

use std::future::pending;
use std::pin::pin;
use std::sync::Arc;

use tokio::sync::oneshot;
use tokio::time::timeout;

use super::claim::{Claim, Claimant, Intent, UnusedClaim};
use super::key::key_in_use;
use super::{Key, Resend};
use crate::auth::{self, Clearance};
use crate::engine::{Occasion, telemetry};
use crate::envelope::{Envelope, ErrorKind, KeyInUse};
use crate::execute::{Answer, Outlive, RunResult, StopSignal, ValidatedCall};
use crate::records::{
    Acquired, DrainGuard, FirstWrite, Lease, ResultContext, Settlement, StoredResult, warn,
};
use crate::util::{FOREVER, first};

pub(super) struct KeyedTask {
    call: ValidatedCall<'static>,
    key: Key,
    /// The record that the call has come to, which may be another call's.
    key_in_use: KeyInUse,
    resend: Arc<Resend>,
    stop: StopSignal,
    /// `None` once the caller has been answered.
    reply: Option<oneshot::Sender<Answered>>,
    _drain_guard: DrainGuard,
}

/// What the task sends its caller.
pub(super) struct Answered {
    pub(super) envelope: Envelope,
    /// If it is not, the call is still running, and the task will report its end.
    pub(super) is_final: bool,
}

/// What a run means for its record.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    /// There is a result to replay.
    Finished,
    /// Nothing was done, so the key is free again.
    Released,
    /// Something may have been done, and nobody knows what.
    Unknown,
}

impl KeyedTask {
    pub(super) fn new(
        call: ValidatedCall<'static>,
        key: Key,
        resend: Arc<Resend>,
        stop: StopSignal,
        reply: oneshot::Sender<Answered>,
    ) -> Self {
        Self {
            _drain_guard: call.engine.records.drain_guard(),
            key_in_use: key_in_use(&key.sent.key, &key.sent.fingerprint),
            call,
            key,
            resend,
            stop,
            reply: Some(reply),
        }
    }

    pub(super) async fn run(mut self, clearance: Clearance) {
        self.set_policy();
        let (intent, reasons) = match clearance {
            Clearance::Allowed => (Intent::Claim, Vec::new()),
            Clearance::NeedsApproval(reasons) => (Intent::Look, reasons),
        };
        let finding = Claimant::new(&self.call, &self.key, &self.resend, intent)
            .run()
            .await;
        if finding.key.forwarded != self.key_in_use.forwarded {
            self.key_in_use = finding.key;
            self.set_policy();
        }
        match finding.claim {
            Ok(Claim::Held(lease)) => Box::pin(self.own(lease, finding.context)).await,
            Ok(Claim::Replay(envelope)) => self.answer(envelope, Ending::Finished).await,
            Ok(Claim::Free) => {
                let held = auth::request_approval(&self.call, reasons).await;
                self.send(self.call.engine.failed(held));
            }
            Err(refusal) => {
                self.answer(self.call.engine.failed(refusal), Ending::Unknown)
                    .await;
                if let Some(claim) = finding.unused {
                    Box::pin(self.give_back(claim)).await;
                }
            }
        }
    }

    fn set_policy(&mut self) {
        let forwarded_key = self.key_in_use.forwarded.clone();
        self.call.outlive = Some(Arc::new(Outlive {
            stop: self.stop.clone(),
            forwarded_key,
        }));
    }

    async fn own(&mut self, mut lease: Lease, context: ResultContext) {
        let records = Arc::clone(&self.call.engine.records);
        let stop = self.stop.clone();
        let is_inherited = lease.is_inherited;
        let renewals = async {
            lease.keep_alive(&records).await;
            stop.stop_body();
            pending().await
        };
        let result = first(self.run_to_end(is_inherited), renewals).await;
        let ending = Ending::of(&result, is_inherited);
        debug_assert!(
            !is_inherited || ending != Ending::Released,
            "an unknown outcome would be lost"
        );
        let envelope = result.into_envelope(&self.call);
        let settlement = match ending {
            Ending::Finished => {
                Settlement::Finished(StoredResult::write_envelope(&envelope, &context))
            }
            Ending::Released => Settlement::Released,
            Ending::Unknown => Settlement::Unknown,
        };

        // The outcome is written before the caller hears of it, so that no acknowledged result is
        // lost. If the store is away or the call must end, the caller still gets the truth.
        let settle = || lease.settle(&records, &settlement);
        let mut first_try = pin!(settle());
        let in_time = self
            .call
            .race(&mut first_try, || self.call.deadline())
            .await;
        self.answer(envelope, ending).await;
        let written = match in_time {
            Ok(written) => written,
            Err(_) => first_try.await,
        };
        let is_ours = match written {
            Ok(is_ours) => Some(is_ours),
            Err(error) => {
                warn("an outcome is not recorded yet", &error);
                records.persist(settle).await
            }
        };
        match is_ours {
            Some(true) => self.resend.follow(&settlement),
            Some(false) => {
                let tool = self.call.name();
                tracing::warn!(target: "tooldef", tool, "an outcome came after its key was taken over");
            }
            None if ending == Ending::Released => records.release_later(lease.clone()),
            None => {}
        }
    }

    /// The call's real result. The caller is answered on the way if it cannot wait for that.
    async fn run_to_end(&mut self, is_inherited: bool) -> RunResult {
        let inherit = |mut result: RunResult| {
            result.earlier_effect |= is_inherited;
            result
        };
        self.resend.await_outcome(&self.key_in_use.id, FOREVER);
        let Answer { result, late } = auth::execute_allowed(&self.call).await;
        let Some(late) = late else {
            return inherit(result);
        };
        let writes = self.resend.leave_without_outcome();
        self.wait_for(writes).await;
        if let Some(reply) = self.reply.take() {
            let envelope = self.with_key(inherit(result).into_envelope(&self.call));
            let _ = reply.send(Answered {
                envelope,
                is_final: false,
            });
        }
        inherit(late.await)
    }

    /// Sets or ends the call's markers, and then answers the caller.
    async fn answer(&mut self, envelope: Envelope, ending: Ending) {
        let writes = match ending {
            Ending::Finished => self.resend.deliver_outcome(Some(&self.key_in_use.id)),
            Ending::Released => self.resend.deliver_outcome(None),
            Ending::Unknown => self.resend.leave_without_outcome(),
        };
        self.wait_for(writes).await;
        self.send(envelope);
    }

    /// Other processes should know of a marker before the model can send its call to one of them.
    async fn wait_for(&self, writes: Vec<FirstWrite>) {
        if writes.is_empty() {
            return;
        }
        let all = async {
            for write in writes {
                let _ = write.await;
            }
        };
        let limit = self.call.engine.records.timing.store_timeout;
        let _ = self
            .call
            .race(pin!(timeout(limit, all)), || self.call.deadline())
            .await;
    }

    fn with_key(&self, mut envelope: Envelope) -> Envelope {
        envelope.set_key(self.key_in_use.clone());
        envelope.duration = self.call.started.elapsed();
        envelope
    }

    /// Sends the call's last word: to the caller or, if that has been answered or has gone, to the
    /// auditors.
    fn send(&mut self, envelope: Envelope) {
        let answer = Answered {
            envelope: self.with_key(envelope),
            is_final: true,
        };
        let unsent = match self.reply.take() {
            Some(reply) => reply.send(answer).err(),
            None => Some(answer),
        };
        if let Some(answer) = unsent {
            report_late(&self.call, &answer.envelope);
        }
    }

    async fn give_back(&self, claim: UnusedClaim) {
        let records = &self.call.engine.records;
        let (lease, is_confirmed) = match claim {
            UnusedClaim::Confirmed(lease) => (lease, true),
            UnusedClaim::Unconfirmed(lease) => (lease, false),
            UnusedClaim::InFlight(lease, request) => match request.await {
                Ok(Ok(Acquired::Ours)) => (lease, true),
                Ok(Ok(Acquired::Taken(_) | Acquired::Changed)) => return,
                Ok(Err(_)) | Err(_) => (lease, false),
            },
        };
        let unused = lease.unused();
        let release = || lease.settle(records, &unused);
        // In an outage every call has an unconfirmed claim, so those must not each keep a task.
        let is_released = if is_confirmed {
            records.persist(release).await.is_some()
        } else {
            release().await.is_ok()
        };
        if !is_released {
            records.release_later(lease);
        }
    }
}

impl Ending {
    fn of(result: &RunResult, is_inherited: bool) -> Self {
        let Err(failure) = &result.outcome else {
            return Self::Finished;
        };
        // A refusal may warn of an effect, as when an approval was spent, but not of one of its own.
        let has_own_effect = result.attempts > 0 && failure.is_possible();
        // A rejection that follows a takeover says nothing of the call that died.
        let is_conclusive = has_own_effect || (result.earlier_effect && !is_inherited);
        if is_conclusive && failure.detail.kind == ErrorKind::Failed {
            Self::Finished
        } else if has_own_effect || result.earlier_effect {
            Self::Unknown
        } else {
            Self::Released
        }
    }
}

/// Reports the outcome of a call that ran, if its caller will not.
pub(super) fn report_late(call: &ValidatedCall<'_>, envelope: &Envelope) {
    let has_run = envelope.attempts() > 0 || (envelope.is_ok() && !envelope.is_replay());
    if has_run {
        telemetry::ended_late(call.name(), envelope);
        call.engine
            .report(&call.observation(Occasion::EndedLate, envelope));
    }
}
