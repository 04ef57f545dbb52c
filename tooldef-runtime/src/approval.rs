use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::ToolCall;
use crate::keys::Version;
use crate::support::from_unix_millis;

/// A call that waits for a person: the host's side of an `approval_required` envelope.
///
/// Show it, store it as JSON if the answer takes time, then dispatch what
/// [`approve`](Self::approve) or [`refuse`](Self::refuse) returns in the same session. It can be
/// answered once, before it expires, and not at all if its JSON was changed to another call.
/// Never show its JSON to the model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PendingCall {
    pub(crate) version: Version,
    pub(crate) token: String,
    /// A hash of the session, tool, call id, key and arguments; also the key of its record.
    pub(crate) binding: String,
    pub(crate) session_id: String,
    pub(crate) tool: String,
    pub(crate) call_id: Option<String>,
    pub(crate) idempotency_key: Option<String>,
    pub(crate) arguments: Value,
    pub(crate) reasons: Vec<String>,
    pub(crate) expires_at_ms: u64,
}

/// A person's answer, carried by a call. Only a [`PendingCall`] makes one, so no model can.
#[derive(Clone)]
pub(crate) struct Verdict {
    pub(crate) token: String,
    pub(crate) binding: String,
    pub(crate) expires_at: SystemTime,
    pub(crate) refusal: Option<String>,
}

impl PendingCall {
    /// The id of the session in which it must be answered.
    pub fn session_id(&self) -> &str {
        &self.session_id
    }

    /// The tool's name.
    pub fn tool(&self) -> &str {
        &self.tool
    }

    /// The provider's id for the call.
    pub fn call_id(&self) -> Option<&str> {
        self.call_id.as_deref()
    }

    /// The arguments that the body will get, with their defaults.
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
        self.answer(None)
    }

    /// The call with the person's no. Dispatching it gives `denied`, with `reason` for the model.
    pub fn refuse(&self, reason: impl Into<String>) -> ToolCall {
        self.answer(Some(reason.into()))
    }

    fn answer(&self, refusal: Option<String>) -> ToolCall {
        ToolCall::new(&self.tool, self.arguments.clone()).edit(|call| {
            call.id.clone_from(&self.call_id);
            call.key.clone_from(&self.idempotency_key);
            call.verdict = Some(Box::new(Verdict {
                token: self.token.clone(),
                binding: self.binding.clone(),
                expires_at: self.expires_at(),
                refusal,
            }));
        })
    }
}
