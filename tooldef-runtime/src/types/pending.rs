use std::fmt;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tooldef_ledger::{Answer, FormerApproval, Version};

use super::{ToolCall, Verdict};
use crate::util::from_unix_millis;

/// A call that waits for a person: the host's side of an `approval_required` envelope.
///
/// Show it, store it as JSON if the answer takes time, then dispatch what
/// [`approve`](Self::approve) or [`refuse`](Self::refuse) returns in the same session. It can be
/// answered once, before it expires, and not at all if its JSON was changed to another call. A host
/// that answers at the [desk](crate::Desk) need not keep it.
///
/// Its JSON holds sensitive arguments in full, since the body needs them. Keep that on the host.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct PendingCall {
    pub(crate) version: Version<1>,
    pub(crate) token: String,
    /// A hash of the session, tool, key and arguments.
    pub(crate) binding: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) row: Option<String>,
    pub(crate) session_id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) actor: Option<String>,
    pub(crate) tool: String,
    pub(crate) call_id: Option<String>,
    pub(crate) idempotency_key: Option<String>,
    pub(crate) arguments: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) redacted: Option<Value>,
    pub(crate) reasons: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_review: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) plan: Option<Value>,
    pub(crate) expires_at_ms: u64,
}

impl PendingCall {
    /// The id of the session in which it must be answered.
    pub fn session_id(&self) -> &str {
        &self.session_id
    }

    /// Who made the call. The session in which it is answered must name the same
    /// [actor](crate::Session::with_actor).
    pub fn actor(&self) -> Option<&str> {
        self.actor.as_deref()
    }

    /// The tool's name.
    pub fn tool(&self) -> &str {
        &self.tool
    }

    /// The provider's id for the call.
    pub fn call_id(&self) -> Option<&str> {
        self.call_id.as_deref()
    }

    /// The arguments that the body will get, with their defaults. Sensitive ones are redacted.
    pub fn arguments(&self) -> &Value {
        self.redacted.as_ref().unwrap_or(&self.arguments)
    }

    /// What the call will do, if its tool has a [plan](crate::Plan).
    pub fn plan(&self) -> Option<&Value> {
        self.plan.as_ref()
    }

    /// Why it was held. There are none if it is only the tool that asks for approval.
    pub fn reasons(&self) -> &[String] {
        &self.reasons
    }

    /// Whether somebody other than the actor must approve it. If not, the actor confirms it.
    pub fn is_review(&self) -> bool {
        self.is_review
    }

    /// When it can no longer be approved.
    pub fn expires_at(&self) -> SystemTime {
        from_unix_millis(self.expires_at_ms)
    }

    /// The call with the actor's own yes, which a [review](Self::is_review) does not accept. It is
    /// authorised and planned again, and may still be denied, or held for a new reason.
    pub fn approve(&self) -> ToolCall {
        self.answer(None, None)
    }

    /// [`approve`](Self::approve), naming who said yes.
    pub fn approve_as(&self, approver: impl Into<String>) -> ToolCall {
        self.answer(Some(approver.into()), None)
    }

    /// The call with the person's no. Dispatching it gives `denied`, with `reason` for the model.
    pub fn refuse(&self, reason: impl Into<String>) -> ToolCall {
        self.answer(None, Some(reason.into()))
    }

    /// [`refuse`](Self::refuse), naming who said no for the audit trail.
    pub fn refuse_as(&self, approver: impl Into<String>, reason: impl Into<String>) -> ToolCall {
        self.answer(Some(approver.into()), Some(reason.into()))
    }

    /// The call without an answer. Dispatching it finds the one that was given at the
    /// [desk](crate::Desk), or else holds the call again. It is `denied` once it has run and, unless
    /// it has a named key, if it has expired and nothing holds it any more.
    pub fn to_call(&self) -> ToolCall {
        ToolCall::new(&self.tool, self.arguments.clone()).edit(|call| {
            call.id.clone_from(&self.call_id);
            call.key.clone_from(&self.idempotency_key);
            call.approval_row.clone_from(&self.row);
        })
    }

    fn answer(&self, by: Option<String>, refusal: Option<String>) -> ToolCall {
        let former = (self.version == Version::FIRST).then(|| FormerApproval {
            row: self.binding.clone(),
            reasons: self.reasons.clone(),
        });
        let verdict = Verdict {
            answer: Answer {
                ticket: self.token.clone(),
                by,
                is_bound: true,
                former,
            },
            pending: Some(self.clone()),
            refusal,
        };
        self.to_call()
            .edit(|call| call.verdict = Some(Box::new(verdict)))
    }
}

/// An envelope that is logged with `{:?}` must show neither a sensitive argument nor the token.
impl fmt::Debug for PendingCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PendingCall")
            .field("session_id", &self.session_id)
            .field("tool", &self.tool)
            .field("call_id", &self.call_id)
            .field("reasons", &self.reasons)
            .finish_non_exhaustive()
    }
}
