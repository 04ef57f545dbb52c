//! Where people answer held calls and look into unknown outcomes.

mod unknown;
mod waiting;

use std::fmt;
use std::sync::Arc;

use tooldef_ledger::store::StoreError;
use tooldef_ledger::{Allowance, Call, DeskError, Ledger, to_value};

pub use waiting::WaitingCall;

use crate::dispatcher::{Dispatcher, DispatcherInner};
use crate::engine::{Caller, Observation, ObservedArguments, Occasion};
use crate::envelope::{Envelope, ErrorKind, Failure, Notes};
use crate::guard;
use crate::pipeline;
use crate::types::{Session, ToolCall};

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
            let limit = cap.limit(&session).map_err(StoreError::new)?;
            allowances.push(Allowance::new(cap.name.clone(), limit, spent));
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
        self.ledger()
            .forget(entry, move |()| act.report(&recorded, &envelope))
            .await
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
            arguments: Some(ObservedArguments::Stored(&to_value(&call.arguments))),
            envelope,
            operator: self.operator.as_deref(),
        });
    }
}
