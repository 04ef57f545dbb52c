//! Takes a suspended run up again.

use std::error::Error;
use std::fmt;

use tooldef_runtime::__private::belongs_to;

use super::rounds::Rounds;
use super::{Model, Run, Suspended};
use crate::{Dispatcher, PendingCall, ToolCall};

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
            if let Some(pending) = &slot.pending
                && let Some(call) = decide(pending).apply(pending)
            {
                decided.push((index, call));
            }
        }
        let indexes: Vec<_> = decided.iter().map(|(index, _)| *index).collect();
        let envelopes = self.dispatch(&dispatcher, &self.session, decided).await;
        for (index, envelope) in indexes.into_iter().zip(envelopes) {
            let slot = &mut state.slots[index];
            slot.answer.fill(self.agent.provider(), &envelope);
            slot.pending = envelope.pending().cloned();
        }
        self.history = state.history;
        self.rounds = state.rounds;
        self.usage = state.usage;
        let step = self.append(state.slots, state.later);
        Ok(self.go_on(step).await)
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

/// A person's word on one pending call.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// Run it.
    Approve,
    /// Do not run it, and give the model this reason.
    Refuse(String),
    /// No word yet. The run is suspended again, once the other verdicts have been carried out.
    Wait,
    /// As `Approve`, and names who said yes, for authorisers and the audit trail.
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
    /// The call to dispatch, unless it is to wait.
    fn apply(self, call: &PendingCall) -> Option<ToolCall> {
        match self {
            Self::Approve => Some(call.approve()),
            Self::ApproveAs(approver) => Some(call.approve_as(approver)),
            Self::Refuse(reason) => Some(call.refuse(reason)),
            Self::RefuseAs { approver, reason } => Some(call.refuse_as(approver, reason)),
            Self::Wait => None,
        }
    }
}

/// A run was resumed in another session or scope, for another actor, or with another provider.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResumeError(Cause);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Cause {
    Session,
    Scope,
    Provider(String),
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
            Cause::Provider(name) => write!(
                f,
                "the run's history is in the format `{name}`; resume it with the same provider"
            ),
        }
    }
}

impl Error for ResumeError {}
