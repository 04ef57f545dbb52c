use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use crate::Key;
use crate::util::{Hasher, is_token};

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

/// What a call will do.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecordedPlan {
    /// What people see, with sensitive values redacted.
    pub shown: Box<RawValue>,
    /// A hash of the whole plan. Two that pay different cards can look alike.
    digest: String,
}

impl RecordedPlan {
    /// The record of `plan`, which `call` has made.
    pub fn new(call: &Call, plan: &Value, shown: &Value) -> Self {
        let hash = Hasher::new("plan").text(&call.scope).text(&call.tool);
        Self {
            shown: to_raw_value(shown).unwrap_or_default(),
            digest: hash.json(plan).finish(),
        }
    }
}

impl PartialEq for RecordedPlan {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}

/// A call, and the rows in which it may be recorded.
#[derive(Debug)]
pub struct Entry {
    pub(crate) call: Call,
    pub(crate) key: Option<Key>,
    pub(crate) approval: Option<ApprovalKey>,
}

/// Where a call's approval is recorded, and to what exactly it is given.
#[derive(Debug)]
pub(crate) struct ApprovalKey {
    pub(crate) row: String,
    /// The hash that every spelling of the call has. It is the row, unless the call named another.
    pub(crate) identity: String,
    pub(crate) binding: String,
    /// Whether the host made the call from a held one, and so means that very call.
    pub(crate) is_rebuilt: bool,
}

impl Entry {
    /// An entry for a call that runs at most once under `key`, if it has one.
    pub fn new(call: Call, key: Option<Key>) -> Self {
        Self {
            call,
            key,
            approval: None,
        }
    }

    /// Lets the call be held. The call's id plays no part, so a call that is sent again comes to the
    /// same approval, by its `canonical` arguments. One that was rebuilt names its `row`, since its
    /// `values` may have fixed a default that is new each time.
    pub fn with_approval(mut self, canonical: &Value, values: &Value, row: Option<&str>) -> Self {
        let host_key = self.key.as_ref().and_then(|key| key.host_key.as_deref());
        let identity = self
            .call
            .hash("held call")
            .optional(host_key)
            .json(canonical)
            .finish();
        self.approval = Some(ApprovalKey {
            row: row
                .filter(|row| is_token(row))
                .unwrap_or(&identity)
                .to_owned(),
            binding: self.call.binding(values),
            identity,
            is_rebuilt: row.is_some(),
        });
        self
    }

    /// The call.
    pub fn call(&self) -> &Call {
        &self.call
    }

    /// The row of the call's claim, if it has a key.
    pub fn key(&self) -> Option<&str> {
        Some(&self.key.as_ref()?.row)
    }
}

impl Call {
    /// Ties an approval to this actor's call in this conversation, with these `arguments`.
    pub fn binding(&self, arguments: &Value) -> String {
        let hash = self
            .hash("binding")
            .optional(self.idempotency_key.as_deref());
        hash.json(arguments).finish()
    }

    fn hash(&self, purpose: &str) -> Hasher {
        Hasher::new(purpose)
            .text(&self.scope)
            .text(&self.session_id)
            .optional(self.actor.as_deref())
            .text(&self.tool)
    }
}
