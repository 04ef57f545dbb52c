use std::fmt;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{CallOptions, ErasedSession, ToolCall, Verdict};
use crate::util::{Hasher, Version, from_unix_millis};

/// A call that waits for a person: the host's side of an `approval_required` envelope.
///
/// Show it, store it as JSON if the answer takes time, then dispatch what
/// [`approve`](Self::approve) or [`refuse`](Self::refuse) returns in the same session. It can be
/// answered once, before it expires, and not at all if its JSON was changed to another call.
/// Never show its JSON to the model.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct PendingCall {
    pub(crate) version: Version,
    pub(crate) token: String,
    /// A hash of the session, tool, call id, key and arguments; also the key of its record.
    pub(crate) binding: String,
    pub(crate) session_id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) actor: Option<String>,
    pub(crate) tool: String,
    pub(crate) call_id: Option<String>,
    pub(crate) idempotency_key: Option<String>,
    pub(crate) arguments: Value,
    pub(crate) reasons: Vec<String>,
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

    /// The arguments that the body will get, with their defaults. Sensitive ones are there too.
    pub fn arguments(&self) -> &Value {
        &self.arguments
    }

    /// Why authorisers held it. There are none if it is only the tool that asks for approval.
    pub fn reasons(&self) -> &[String] {
        &self.reasons
    }

    /// When it can no longer be approved.
    pub fn expires_at(&self) -> SystemTime {
        from_unix_millis(self.expires_at_ms)
    }

    /// The call with the person's yes. It is authorised again, and may still be denied.
    pub fn approve(&self) -> ToolCall {
        self.answer(None, None)
    }

    /// [`approve`](Self::approve), naming who said yes for authorisers and the audit trail.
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

    /// What its binding would be if it had been opened in `session`.
    pub(crate) fn binding_in(&self, session: &ErasedSession, key_name: &str) -> String {
        approval_binding(
            session,
            key_name,
            &self.approve().options,
            &self.token,
            &self.arguments,
        )
    }

    fn answer(&self, approver: Option<String>, refusal: Option<String>) -> ToolCall {
        ToolCall::new(&self.tool, self.arguments.clone()).edit(|call| {
            call.id.clone_from(&self.call_id);
            call.key.clone_from(&self.idempotency_key);
            call.verdict = Some(Box::new(Verdict {
                token: self.token.clone(),
                binding: self.binding.clone(),
                expires_at: self.expires_at(),
                actor: self.actor.clone(),
                approver,
                refusal,
            }));
        })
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

/// Ties an approval to one call. A call without an id is a new call, so its token tells it apart.
pub(crate) fn approval_binding(
    session: &ErasedSession,
    key_name: &str,
    options: &CallOptions,
    token: &str,
    arguments: &Value,
) -> String {
    let id = options.id.as_deref();
    Hasher::new("approval")
        .text(session.scope())
        .text(&session.id)
        .text(key_name)
        .optional(id)
        .optional(id.is_none().then_some(token))
        .optional(options.key.as_deref())
        .json(arguments)
        .finish()
}
