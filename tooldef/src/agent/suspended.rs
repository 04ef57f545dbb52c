//! A run that waits for a person.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::stored::{Stored, Unread};
use crate::PendingCall;
use crate::provider::{Answer, Usage};

/// A run that waits for approval. Store it as JSON if the answer takes time.
///
/// Its JSON holds the conversation and the means to approve its calls, so keep that on your server.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(into = "Stored", try_from = "Unread")]
pub struct Suspended {
    /// The provider's name. Runs that were stored without it resume with any provider.
    pub(super) provider: Option<String>,
    /// Up to the turn that waits, without its results.
    pub(super) history: Vec<Value>,
    pub(super) rounds: u32,
    pub(super) usage: Option<Usage>,
    pub(super) slots: Vec<Slot>,
    /// The messages that follow the results.
    pub(super) later: Vec<Value>,
}

/// One call of the turn that waits.
#[derive(Clone, PartialEq)]
pub(super) struct Slot {
    pub(super) answer: Answer,
    pub(super) pending: Option<PendingCall>,
    pub(super) queued: Option<Queued>,
}

/// A write that has not run, because an earlier one of its turn is held.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Queued {
    /// The place of the held write in the turn.
    pub(super) after: usize,
    /// The provider's own id. The one in the history may be made up.
    pub(super) id: Option<String>,
    pub(super) arguments: String,
}

impl Suspended {
    /// The calls to put before a person, in order. A write that only waits behind one of them is
    /// not among them.
    pub fn pending(&self) -> impl Iterator<Item = &PendingCall> {
        self.slots.iter().filter_map(|slot| slot.pending.as_ref())
    }

    /// Keeps a message that arrives while the run waits, such as one from
    /// [`Provider::user`](crate::provider::Provider::user). The model gets it after the results, once the run is resumed.
    pub fn push(&mut self, message: Value) {
        self.later.push(message);
    }
}

/// The history is left out, since its calls may have sensitive arguments.
impl fmt::Debug for Suspended {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Suspended")
            .field("rounds", &self.rounds)
            .field("pending", &Vec::from_iter(self.pending()))
            .finish_non_exhaustive()
    }
}
