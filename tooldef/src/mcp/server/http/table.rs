//! Counts the open sessions of each caller, and chooses which one makes room for another.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use http::StatusCode;
use rmcp::model::RequestId;
use rmcp::transport::streamable_http_server::session::SessionId;

use super::Refusal;

#[derive(Clone, Copy)]
pub(super) struct SessionLimits {
    pub(super) total: usize,
    pub(super) per_caller: usize,
}

impl Default for SessionLimits {
    fn default() -> Self {
        Self {
            total: 10_000,
            per_caller: 256,
        }
    }
}

type OwnSessions = HashMap<SessionId, Usage>;

#[derive(Default)]
pub(super) struct Table {
    owners: HashMap<SessionId, String>,
    by_owner: HashMap<String, OwnSessions>,
}

pub(super) struct Usage {
    pub(super) last_used: Instant,
    pub(super) running: HashSet<RequestId>,
    /// Each open GET stream holds a clone.
    pub(super) listeners: Arc<()>,
}

impl Table {
    pub(super) fn get(&mut self, id: &str) -> Option<&mut Usage> {
        let owner = self.owners.get(id)?;
        self.by_owner.get_mut(owner)?.get_mut(id)
    }

    pub(super) fn remove(&mut self, id: &str) {
        if let Some(owner) = self.owners.remove(id)
            && let Some(own) = self.by_owner.get_mut(&owner)
        {
            own.remove(id);
            if own.is_empty() {
                self.by_owner.remove(&owner);
            }
        }
    }

    /// Adds a session, and returns the one that was removed for it, if one had to be.
    pub(super) fn admit(
        &mut self,
        id: &SessionId,
        owner: String,
        limits: SessionLimits,
    ) -> Result<Option<SessionId>, Refusal> {
        let own = self.by_owner.get(&owner);
        let evicted = if own.map_or(0, HashMap::len) >= limits.per_caller {
            let reason = "All of your sessions are busy. Try later.";
            Some(least_needed(own).ok_or(Refusal::new(StatusCode::TOO_MANY_REQUESTS, reason))?)
        } else if self.owners.len() >= limits.total {
            let reason = "All of the server's sessions are busy. Try later.";
            let refusal = Refusal::new(StatusCode::SERVICE_UNAVAILABLE, reason);
            Some(least_needed(self.by_owner.values()).ok_or(refusal)?)
        } else {
            None
        };
        if let Some(evicted) = &evicted {
            self.remove(evicted);
        }
        let usage = Usage {
            last_used: Instant::now(),
            running: HashSet::new(),
            listeners: Arc::default(),
        };
        self.owners.insert(id.clone(), owner.clone());
        self.by_owner
            .entry(owner)
            .or_default()
            .insert(id.clone(), usage);
        Ok(evicted)
    }
}

/// A session with a running request is never chosen. Of the others, those of the caller who has
/// the most go first, so that a greedy caller costs others nothing. Then one without a GET stream
/// goes before one with it, and last the least recently used goes.
fn least_needed<'a>(callers: impl IntoIterator<Item = &'a OwnSessions>) -> Option<SessionId> {
    let mut least = None;
    for own in callers {
        if least.is_some_and(|(Reverse(most), _, _, _)| own.len() < most) {
            continue;
        }
        for (id, usage) in own {
            let is_listened_to = Arc::strong_count(&usage.listeners) > 1;
            let need = (Reverse(own.len()), is_listened_to, usage.last_used, id);
            if usage.running.is_empty() && least.is_none_or(|least| need < least) {
                least = Some(need);
            }
        }
    }
    least.map(|(_, _, _, id)| id.clone())
}
