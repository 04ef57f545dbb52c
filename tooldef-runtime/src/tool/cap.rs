use std::any::TypeId;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::Handler;
use crate::types::{ErasedSession, Session};
use crate::util::{FOREVER, Panic, catch};

/// A limit on what the calls of one scope may spend together, on all hosts that share the store.
///
/// A tool says what it spends with `#[tool(spends(refunds = cents))]`. The amount is taken with the
/// call's claim, and given back if the call has no effect. It counts for the whole window, and for
/// up to a hundredth of the window more.
///
/// ```
/// use std::time::Duration;
///
/// let daily = tooldef::Cap::new("refunds", 50_000).per(Duration::from_secs(86_400));
/// ```
#[derive(Clone)]
#[must_use]
pub struct Cap {
    pub(crate) name: String,
    limit: u64,
    limit_by: Option<(TypeId, LimitOf)>,
    pub(crate) window: Duration,
    pub(crate) is_per_actor: bool,
    pub(crate) holds: bool,
}

type LimitOf = Arc<dyn Fn(&Arc<ErasedSession>) -> Option<u64> + Send + Sync>;

impl Cap {
    /// A cap of `limit` in all. [`per`](Self::per) gives it a window.
    pub fn new(name: impl Into<String>, limit: u64) -> Self {
        Self {
            name: name.into(),
            limit,
            limit_by: None,
            window: FOREVER,
            is_per_actor: false,
            holds: false,
        }
    }

    /// Makes the limit hold within any `window`, which rolls.
    pub fn per(mut self, window: Duration) -> Self {
        self.window = window.min(FOREVER);
        self
    }

    /// Gives each [actor](Session::with_actor) a limit of their own, and denies a call without one.
    pub fn per_actor(mut self) -> Self {
        self.is_per_actor = true;
        self
    }

    /// Holds a call past the limit for review, where it would be denied. Once approved, it counts.
    pub fn hold(mut self) -> Self {
        self.holds = true;
        self
    }

    /// Takes the limit from the session, for those sessions for which `limit` gives one.
    ///
    /// ```
    /// use tooldef::{Cap, Session};
    ///
    /// struct Tenant { refund_limit: Option<u64> }
    ///
    /// let cap = Cap::new("refunds", 50_000).limit_by(|session: &Session<Tenant>| session.state().refund_limit);
    /// ```
    pub fn limit_by<S: Send + Sync + 'static>(
        mut self,
        limit: impl Fn(&Session<S>) -> Option<u64> + Send + Sync + 'static,
    ) -> Self {
        let erased: LimitOf =
            Arc::new(move |session| limit(&Session::from_erased(session.clone())?));
        self.limit_by = Some((TypeId::of::<S>(), erased));
        self
    }

    pub(crate) fn limit(&self, session: &Arc<ErasedSession>) -> Result<u64, Panic> {
        match &self.limit_by {
            Some((_, limit)) => Ok(catch(|| limit(session))?.unwrap_or(self.limit)),
            None => Ok(self.limit),
        }
    }

    /// The row in which `session` spends from it.
    pub(crate) fn account(&self, session: &ErasedSession) -> String {
        let actor = if self.is_per_actor {
            session.actor.as_deref()
        } else {
            None
        };
        tooldef_ledger::account(&self.name, session.scope(), actor)
    }

    /// What is wrong with it, for sessions whose state is an `S`.
    pub(crate) fn fault<S: 'static>(&self) -> Option<&'static str> {
        match &self.limit_by {
            _ if self.window.is_zero() => Some("its window is zero"),
            Some((state, _)) if *state != TypeId::of::<S>() => {
                Some("its `limit_by` takes a session with another type of state")
            }
            _ => None,
        }
    }
}

impl fmt::Debug for Cap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cap")
            .field("name", &self.name)
            .field("limit", &self.limit)
            .field("window", &self.window)
            .finish_non_exhaustive()
    }
}

/// What a tool spends from one cap.
pub struct Amount {
    /// The cap's name.
    pub cap: String,
    /// Gives [`Started::Amount`](super::Started::Amount).
    pub handler: Handler,
}
