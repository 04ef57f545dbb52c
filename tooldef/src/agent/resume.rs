//! Takes a suspended run up again.

use std::error::Error;
use std::fmt;

use tooldef_runtime::__private::{belongs_to, postponed};

use super::calls::is_untried;
use super::rounds::Rounds;
use super::suspended::Slot;
use super::{Model, Run, Suspended};
use crate::{Dispatcher, Effect, Envelope, PendingCall, ToolCall};

impl<M: Model, S: Send + Sync + 'static> Rounds<'_, M, S> {
    pub(super) async fn resume(
        mut self,
        suspended: &Suspended,
        mut decide: impl FnMut(&PendingCall) -> Verdict,
    ) -> Result<Run<M::Error>, ResumeError> {
        let dispatcher = self.agent.dispatcher();
        self.check(&dispatcher, suspended)?;
        let mut state = suspended.clone();
        let mut decided = Vec::new();
        for (index, slot) in state.slots.iter().enumerate() {
            if let Some(pending) = &slot.pending {
                decided.push((index, decide(pending).apply(pending)?));
            }
        }
        for (index, call) in decided {
            self.go_on_from(&mut state.slots, &dispatcher, index, call)
                .await;
        }
        self.history = state.history;
        self.rounds = state.rounds;
        self.usage = state.usage;
        let step = self.append(state.slots, state.later);
        Ok(self.go_on(step).await)
    }

    /// Dispatches the held call at `index` and, once that has ended, the writes that wait behind it.
    async fn go_on_from(
        &self,
        slots: &mut [Slot],
        dispatcher: &Dispatcher<S>,
        index: usize,
        call: ToolCall,
    ) {
        let held = slots[index].clone();
        let tool = call.name().to_owned();
        let envelopes = self
            .fill(slots, dispatcher, &self.session, vec![(index, call)])
            .await;
        let Some(envelope) = envelopes.first() else {
            return;
        };
        if is_untried(envelope) {
            // Its approval is still open, and the next resume can use it.
            slots[index] = held;
        }
        if slots[index].pending.is_some() {
            return;
        }
        let obstacle = obstacle(&tool, envelope);
        let mut calls = Vec::new();
        for (position, slot) in slots.iter_mut().enumerate() {
            if let Some(queued) = slot.queued.take_if(|queued| queued.after == index) {
                let mut call = ToolCall::new(slot.answer.name(), queued.arguments)
                    .with_id(queued.id.unwrap_or_default());
                if let Some(sentence) = &obstacle {
                    call = postponed(call, sentence.clone());
                }
                calls.push((position, call));
            }
        }
        self.fill(slots, dispatcher, &self.session, calls).await;
    }

    /// Whether the run can go on here. Finding out later would be too late: an approved call would
    /// have run, and its result could never be sent.
    fn check(&self, dispatcher: &Dispatcher<S>, suspended: &Suspended) -> Result<(), ResumeError> {
        for call in suspended.pending() {
            if call.session_id() != self.session.id() {
                return Err(ResumeError(Cause::Session));
            } else if !belongs_to(dispatcher, call, &self.session) {
                return Err(ResumeError(Cause::Scope));
            }
        }
        match &suspended.provider {
            Some(name) if *name != self.agent.provider().name() => {
                Err(ResumeError(Cause::Provider(name.clone())))
            }
            _ => Ok(()),
        }
    }
}

/// What to tell the model, if the writes behind a call of `tool` must not run after this `envelope`.
fn obstacle(tool: &str, envelope: &Envelope) -> Option<String> {
    let was_answered_before =
        envelope.attempts() == 0 && envelope.effect() == Some(Effect::Possible);
    if envelope.is_replay() || was_answered_before {
        // This is how a second resume of one state looks, and the first has run these writes.
        Some(format!(
            "This call was not run now, because the earlier call of `{tool}` had been made before, \
             and this one may have run with it. Check that before you send it again"
        ))
    } else if !envelope.is_ok() || envelope.attempts() == 0 {
        // "Refund, then say that it is refunded" must not say so after a no, or after a hook has
        // answered in the refund's place.
        Some(format!(
            "This call was not run, because the earlier call of `{tool}` did not succeed. Send it \
             again only if it is right without that"
        ))
    } else {
        None
    }
}

/// A person's word on one pending call.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// The actor confirms it. That is not enough for a [review](PendingCall::is_review).
    Approve,
    /// Do not run it, and give the model this reason.
    Refuse(String),
    /// No word here. The call is dispatched without one, so it gets the answer that was given at
    /// the [desk](crate::Desk). If it still needs one, the run is suspended again.
    Wait,
    /// This person says yes. For a review, it must be somebody other than the actor.
    ApproveAs(String),
    /// As `Refuse`, and names who said no.
    RefuseAs {
        /// Who said no.
        approver: String,
        /// What the model is told.
        reason: String,
    },
}

impl Verdict {
    /// The call to dispatch. An approval by somebody who is no reviewer is an error here. The
    /// dispatcher would deny it, and the run would then go on without its call.
    fn apply(self, call: &PendingCall) -> Result<ToolCall, ResumeError> {
        match self {
            Self::Approve if !call.is_review() => Ok(call.approve()),
            Self::ApproveAs(approver) if !call.is_review() || is_reviewer(&approver, call) => {
                Ok(call.approve_as(approver))
            }
            Self::Approve | Self::ApproveAs(_) => {
                Err(ResumeError(Cause::NoReviewer(call.tool().to_owned())))
            }
            Self::Refuse(reason) => Ok(call.refuse(reason)),
            Self::RefuseAs { approver, reason } => Ok(call.refuse_as(approver, reason)),
            Self::Wait => Ok(call.to_call()),
        }
    }
}

fn is_reviewer(name: &str, call: &PendingCall) -> bool {
    !name.is_empty() && Some(name) != call.actor()
}

/// A run was resumed in another session or scope, for another actor or with another provider, or a
/// review was approved by no reviewer. Nothing has run, and the same state can be resumed again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResumeError(Cause);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Cause {
    Session,
    Scope,
    Provider(String),
    /// With the name of the tool under review.
    NoReviewer(String),
}

impl fmt::Display for ResumeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Cause::Session => f.write_str(
                "the run was suspended in another session; resume it under the same `Session::with_id`",
            ),
            Cause::Scope => f.write_str(
                "the run was suspended in another scope or for another actor; resume it under the same `Session::with_scope` and `Session::with_actor`",
            ),
            Cause::NoReviewer(tool) => write!(
                f,
                "the call of `{tool}` is under review; approve it with `Verdict::ApproveAs` and somebody other than its actor, or at the desk and then resume with `Verdict::Wait`"
            ),
            Cause::Provider(name) => write!(
                f,
                "the run's history is in the format `{name}`; resume it with the same provider"
            ),
        }
    }
}

impl Error for ResumeError {}
