use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::Key;
use crate::util::Hasher;

/// Who asked for what. It is stored for as long as a person may have to look at the call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    /// The name that was called.
    pub tool: String,
    /// Where its key, its approval and its caps hold.
    pub scope: String,
    /// The conversation.
    pub session_id: String,
    /// The provider's id for the call.
    pub call_id: Option<String>,
    /// The key that the host gave the call.
    pub idempotency_key: Option<String>,
    /// Who made the call.
    pub actor: Option<String>,
    /// The arguments, with sensitive ones redacted.
    pub arguments: Box<RawValue>,
    /// Whether any was.
    #[serde(default)]
    pub is_redacted: bool,
}

/// A call, and the rows in which it may be recorded.
#[derive(Debug)]
pub struct Entry {
    pub(crate) call: Call,
    pub(crate) key: Option<Key>,
    fingerprint: String,
}

impl Entry {
    /// An entry for `call`, whose arguments in their one spelling are `canonical`.
    pub fn without_key(call: Call, canonical: &Value) -> Self {
        Self {
            call,
            key: None,
            fingerprint: crate::key::fingerprint(canonical),
        }
    }

    /// An entry for a call that runs at most once under `key`.
    pub fn with_key(call: Call, key: Key) -> Self {
        Self {
            call,
            fingerprint: key.arguments_hash.clone(),
            key: Some(key),
        }
    }

    /// The row of the call's claim, if it has a key.
    pub fn key(&self) -> Option<&str> {
        Some(&self.key.as_ref()?.row)
    }

    /// The row of the call's approval. The call's id is no part of it, so a call that is sent again
    /// comes to the same approval.
    pub fn approval_row(&self) -> String {
        let call = &self.call;
        let host_key = self.key.as_ref().and_then(|key| key.host_key.as_deref());
        Hasher::new("held call")
            .text(&call.scope)
            .text(&call.session_id)
            .optional(call.actor.as_deref())
            .text(&call.tool)
            .optional(host_key)
            .text(&self.fingerprint)
            .finish()
    }
}
