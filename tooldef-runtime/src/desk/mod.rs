//! Where people answer held calls and look into unknown outcomes.

mod unknown;
mod waiting;

use std::error::Error;
use std::fmt;
use std::sync::Arc;

use serde_json::Value;
use serde_json::value::RawValue;
use tooldef_ledger::store::StoreError;
use tooldef_ledger::{Call, Ledger, OperatorError};

pub use unknown::{Resolution, ResolveError, UnknownCall};
pub use waiting::{ApprovalId, WaitingCall};

use crate::dispatcher::{Dispatcher, DispatcherInner};
use crate::engine::{Caller, Observation, ObservedArguments, Occasion};
use crate::envelope::Envelope;
use crate::envelope::{ErrorKind, Failure, Notes};
use crate::types::{Session, ToolCall};
use crate::{guard, pipeline};

/// All that a back office needs for one scope. It can neither see nor touch another.
///
/// It only records, in the dispatcher's store, so it may be in any process that shares that. A call
/// that it has approved runs when it is next dispatched in its conversation. Each act reaches the
/// [auditors](crate::DispatcherBuilder::audit). Who may sit at it is for the host to check.
///
/// ```
/// use tooldef::{DeskError, Dispatcher};
///
/// async fn approve_all(dispatcher: &Dispatcher, tenant: &str, manager: &str) -> Result<(), DeskError> {
///     let desk = dispatcher.desk(tenant);
///     for call in desk.waiting(100).await? {
///         println!("{} would do {:?}", call.tool(), call.plan());
///         desk.approve(call.id(), manager).await?;
///     }
///     Ok(())
/// }
/// ```
#[derive(Clone)]
pub struct Desk {
    dispatcher: Arc<DispatcherInner>,
    scope: String,
}

/// Why an act of the [`Desk`] was not recorded.
#[derive(Debug)]
#[non_exhaustive]
pub enum DeskError {
    /// No call with this id waits in this scope. It was answered, has expired, or has been held again
    /// with something new to show.
    NotWaiting,
    /// The approver has no name or, for a review, is the actor.
    NeedsReviewer,
    /// The call to forget is not valid, or has no finished key in this scope.
    NotFinished,
    /// The store failed. If the act may have landed, it is completed and audited once the store is
    /// back.
    Store(StoreError),
}

/// What is left of one [cap](crate::Cap).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Allowance {
    name: String,
    limit: u64,
    spent: u64,
}

impl Allowance {
    /// The cap's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The most that may be spent within its window.
    pub fn limit(&self) -> u64 {
        self.limit
    }

    /// What counts against that now, unknown outcomes included.
    pub fn spent(&self) -> u64 {
        self.spent
    }

    /// What a call may still spend.
    pub fn left(&self) -> u64 {
        self.limit.saturating_sub(self.spent)
    }
}

impl<S> Dispatcher<S> {
    /// The desk of one [scope](Session::with_scope).
    pub fn desk(&self, scope: impl Into<String>) -> Desk {
        Desk {
            dispatcher: Arc::clone(&self.inner),
            scope: scope.into(),
        }
    }
}

impl Desk {
    /// What each cap has left in this scope, for the actor of `session` and by its limits.
    ///
    /// # Errors
    ///
    /// The store failed, or a cap's `limit_by` panicked.
    pub async fn caps<S>(&self, session: &Session<S>) -> Result<Vec<Allowance>, StoreError> {
        let session = session.clone().with_scope(&self.scope).erased;
        let caps = &self.dispatcher.engine.settings.caps;
        let accounts: Vec<_> = caps.iter().map(|cap| cap.account(&session)).collect();
        let mut allowances = Vec::new();
        for (cap, spent) in caps.iter().zip(self.ledger().spent(&accounts).await?) {
            allowances.push(Allowance {
                name: cap.name.clone(),
                limit: cap.limit(&session).map_err(StoreError::new)?,
                spent,
            });
        }
        Ok(allowances)
    }

    /// Frees a finished key on purpose, as when a refund has bounced. The next run forwards a new key.
    /// What the call spent still counts.
    ///
    /// The key is the one that `call` would have in this scope, in the conversation and for the actor
    /// of `session`. For a named key, only the arguments in its template matter.
    ///
    /// # Errors
    ///
    /// No call has succeeded under that key, or the store failed.
    pub async fn forget<S>(
        &self,
        session: &Session<S>,
        call: ToolCall,
        by: &str,
    ) -> Result<(), DeskError> {
        let session = session.clone().with_scope(&self.scope).erased;
        let DispatcherInner {
            engine, catalogue, ..
        } = &*self.dispatcher;
        let tool = catalogue.get(call.name());
        let (Some(tool), Some(_)) = (tool, &session.scope) else {
            return Err(DeskError::NotFinished);
        };
        let call =
            pipeline::dry_run(engine, tool, &session, call).map_err(|_| DeskError::NotFinished)?;
        let entry = guard::entry(&call, false);
        let text = format!(
            "An operator has freed the key of `{}`, so that it can run again",
            call.name()
        );
        let mut envelope = engine.failed(Failure::new(ErrorKind::Failed, text));
        envelope.set_notes(Notes {
            key: entry.key().map(str::to_owned),
            ..Notes::default()
        });
        let act = Act::new(&self.dispatcher, Occasion::Forgotten, Some(by));
        let recorded = entry.call().clone();
        let forgotten = self
            .ledger()
            .forget(entry, move |()| act.report(&recorded, &envelope));
        forgotten
            .await
            .map_err(|error| DeskError::new(error, DeskError::NotFinished))
    }

    fn ledger(&self) -> &Arc<Ledger> {
        &self.dispatcher.engine.ledger
    }
}

impl fmt::Debug for Desk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Desk")
            .field("scope", &self.scope)
            .finish_non_exhaustive()
    }
}

/// Tells the auditors of an act, once the store has it.
struct Act {
    dispatcher: Arc<DispatcherInner>,
    occasion: Occasion,
    operator: Option<String>,
}

impl Act {
    fn new(dispatcher: &Arc<DispatcherInner>, occasion: Occasion, operator: Option<&str>) -> Self {
        Self {
            dispatcher: Arc::clone(dispatcher),
            occasion,
            operator: operator.map(str::to_owned),
        }
    }

    fn report(&self, call: &Call, envelope: &Envelope) {
        let tool = self.dispatcher.catalogue.get(&call.tool);
        self.dispatcher.engine.report(&Observation {
            occasion: self.occasion,
            caller: Caller::recorded(call),
            name: &call.tool,
            tool: tool.map(|tool| &tool.definition),
            arguments: Some(ObservedArguments::Stored(&parse(&call.arguments))),
            envelope,
            operator: self.operator.as_deref(),
        });
    }
}

/// What is stored was a `Value` before, so it is not too deep to be one again.
fn parse(json: &RawValue) -> Value {
    serde_json::from_str(json.get()).unwrap_or_default()
}

impl DeskError {
    fn new(error: OperatorError, stale: Self) -> Self {
        match error {
            OperatorError::Stale => stale,
            OperatorError::NeedsReviewer => Self::NeedsReviewer,
            OperatorError::Store(error) => Self::Store(error),
        }
    }
}

impl From<StoreError> for DeskError {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

impl fmt::Display for DeskError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotWaiting => "no call with this id is waiting",
            Self::NeedsReviewer => {
                "somebody other than the person who asked must approve this call"
            }
            Self::NotFinished => "no call has finished under this key",
            Self::Store(_) => "the store failed",
        })
    }
}

impl Error for DeskError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self {
            Self::Store(error) => Some(error),
            _ => None,
        }
    }
}
