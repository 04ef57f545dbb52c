//! The calls that wait for a person.

use std::borrow::Borrow;
use std::fmt;
use std::time::SystemTime;

use serde_json::Value;
use tooldef_ledger::store::StoreError;
use tooldef_ledger::{ApprovalId, DeskError, HeldCall, to_value};

use super::{Act, Desk};
use crate::engine::Occasion;
use crate::envelope::{ErrorKind, Failure, Notes};
use crate::guard;
use crate::types::ToolCall;

/// A held call, as the [`Desk`] shows it. All of its text may be the model's.
#[derive(Clone)]
pub struct WaitingCall {
    id: ApprovalId,
    held: HeldCall,
    arguments: Value,
    plan: Option<Value>,
    expires_at: SystemTime,
}

impl WaitingCall {
    fn new(held: HeldCall) -> Result<Self, StoreError> {
        let id = format!("{}{}", held.row, held.ticket).parse();
        Ok(Self {
            id: id.map_err(|_| StoreError::new("a held call has no valid ticket"))?,
            arguments: to_value(&held.call.arguments),
            plan: held.plan.as_deref().map(to_value),
            expires_at: SystemTime::now() + held.time_left,
            held,
        })
    }

    /// What to pass to [`approve`](Desk::approve) or [`refuse`](Desk::refuse).
    pub fn id(&self) -> ApprovalId {
        self.id
    }

    /// The tool's name.
    pub fn tool(&self) -> &str {
        &self.held.call.tool
    }

    /// The arguments, with their defaults. Sensitive ones are redacted.
    pub fn arguments(&self) -> &Value {
        &self.arguments
    }

    /// What the call will do, if its tool has a [plan](crate::Plan).
    pub fn plan(&self) -> Option<&Value> {
        self.plan.as_ref()
    }

    /// Why it is held. There are none if it is only the tool that asks for approval.
    pub fn reasons(&self) -> &[String] {
        &self.held.holds.reasons
    }

    /// Whether somebody other than the actor must approve it.
    pub fn is_review(&self) -> bool {
        self.held.holds.is_review
    }

    /// Who made the call.
    pub fn actor(&self) -> Option<&str> {
        self.held.call.actor.as_deref()
    }

    /// The conversation in which it must be dispatched again.
    #[doc(alias = "conversation")]
    pub fn session_id(&self) -> &str {
        &self.held.call.session_id
    }

    /// When it was first held, by the store's clock.
    pub fn held_at(&self) -> SystemTime {
        self.held.since
    }

    /// When it can no longer be approved, and its approval no longer be used.
    pub fn expires_at(&self) -> SystemTime {
        self.expires_at
    }

    /// The call, to dispatch in a session with its scope, id and actor. There is none if it has a
    /// sensitive argument, since that is not stored.
    pub fn to_call(&self) -> Option<ToolCall> {
        let recorded = &self.held.call;
        if recorded.is_redacted {
            return None;
        }
        Some(
            ToolCall::new(&recorded.tool, self.arguments.clone()).edit(|call| {
                call.id.clone_from(&recorded.call_id);
                call.key.clone_from(&recorded.idempotency_key);
                call.approval_row = Some(self.held.row.clone());
            }),
        )
    }
}

impl fmt::Debug for WaitingCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WaitingCall")
            .field("tool", &self.tool())
            .field("arguments", &self.arguments)
            .field("plan", &self.plan)
            .field("reasons", &self.reasons())
            .field("actor", &self.actor())
            .finish_non_exhaustive()
    }
}

impl Desk {
    /// Up to `limit` of the calls that wait for an answer, the oldest first.
    ///
    /// # Errors
    ///
    /// The store failed.
    pub async fn waiting(&self, limit: usize) -> Result<Vec<WaitingCall>, StoreError> {
        let held = self.ledger().waiting(&self.scope, limit).await?;
        held.into_iter().map(WaitingCall::new).collect()
    }

    /// Records the yes of `by`. Of several people who answer one call, only the first is heard.
    ///
    /// # Errors
    ///
    /// The call is not waiting, `by` may not approve it, or the store failed.
    pub async fn approve(
        &self,
        id: impl Borrow<ApprovalId>,
        by: impl Into<String>,
    ) -> Result<(), DeskError> {
        let by = by.into();
        if by.is_empty() {
            return Err(DeskError::NeedsReviewer);
        }
        self.answer(*id.borrow(), by, None).await
    }

    /// Records the no of `by`. Until it would have expired, the call is `denied` with `reason`.
    ///
    /// # Errors
    ///
    /// The call is not waiting, or the store failed.
    pub async fn refuse(
        &self,
        id: impl Borrow<ApprovalId>,
        by: impl Into<String>,
        reason: impl Into<String>,
    ) -> Result<(), DeskError> {
        self.answer(*id.borrow(), by.into(), Some(reason.into()))
            .await
    }

    async fn answer(
        &self,
        id: ApprovalId,
        by: String,
        refusal: Option<String>,
    ) -> Result<(), DeskError> {
        let occasion = if refusal.is_some() {
            Occasion::Refused
        } else {
            Occasion::Approved
        };
        let act = Act::new(&self.dispatcher, occasion, None);
        let answer = (by.clone(), refusal.clone());
        self.ledger()
            .answer(&self.scope, id, answer, move |held| {
                report_answer(&act, &held, by, refusal.as_deref());
            })
            .await
    }
}

fn report_answer(act: &Act, held: &HeldCall, by: String, refusal: Option<&str>) {
    let tool = &held.call.tool;
    let failure = match refusal {
        Some(reason) => guard::refused(tool, reason),
        None => {
            let text =
                format!("This call to `{tool}` was approved, and runs when it is sent again");
            Failure::new(ErrorKind::ApprovalRequired, text)
        }
    };
    let mut envelope = act.dispatcher.engine.failed(failure);
    envelope.set_notes(Notes {
        key: None,
        plan: held.plan.as_deref().map(to_value),
        approver: Some(by),
    });
    act.report(&held.call, &envelope);
}
