//! A validated call on its way through the later stages.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde_json::Value;
use tokio::time::Instant;
use tooldef_ledger::Renewal;
use tooldef_schema::{Document, ValidArguments};

use super::attempt::{Turn, take_turn};
use super::handoff::Handoff;
use crate::engine::{Caller, Engine, Observation, ObservedArguments, Occasion, Settings};
use crate::envelope::{Envelope, Failure, Notes};
use crate::tool::{Amount, Cap, ErasedRequest, Supplies, Tool};
use crate::types::{CallOptions, ErasedSession};

/// A call whose arguments meet its tool's schema.
///
/// It borrows what calls share, so that threads do not contend for reference counts, until a
/// stage [detaches](Self::detach) it so that it can outlive its caller.
pub(crate) struct ValidatedCall<'a> {
    pub(crate) engine: Cow<'a, Arc<Engine>>,
    pub(crate) tool: Cow<'a, Arc<Tool>>,
    pub(crate) session: Cow<'a, Arc<ErasedSession>>,
    pub(crate) options: CallOptions,
    pub(crate) arguments: Arc<ValidArguments>,
    pub(crate) started: Instant,
    pub(crate) supplies: Option<Arc<Supplies>>,
    pub(crate) notes: Option<Box<Notes>>,
    /// Whether an attempt makes the plan, and does not run the body.
    pub(crate) is_planning: bool,
    /// Its place among the tool's calls, if it took that before its first attempt.
    pub(crate) turn: Option<Turn>,
    /// Those in transactions that were rolled back.
    pub(crate) earlier_attempts: u32,
    pub(super) handoff: Option<Arc<Handoff>>,
    has_begun: AtomicBool,
}

impl<'a> ValidatedCall<'a> {
    #[inline]
    pub(crate) fn new(
        engine: &'a Arc<Engine>,
        tool: &'a Arc<Tool>,
        session: &'a Arc<ErasedSession>,
        options: CallOptions,
        document: Document,
        started: Instant,
    ) -> Self {
        Self {
            engine: Cow::Borrowed(engine),
            tool: Cow::Borrowed(tool),
            session: Cow::Borrowed(session),
            options,
            arguments: Arc::new(ValidArguments::new(document)),
            started,
            supplies: None,
            notes: None,
            is_planning: false,
            turn: None,
            earlier_attempts: 0,
            handoff: None,
            has_begun: AtomicBool::new(false),
        }
    }

    #[inline]
    pub(super) fn detach(&self) -> ValidatedCall<'static> {
        ValidatedCall {
            engine: Cow::Owned(Arc::clone(&self.engine)),
            tool: Cow::Owned(Arc::clone(&self.tool)),
            session: Cow::Owned(Arc::clone(&self.session)),
            options: self.options.clone(),
            arguments: self.arguments.clone(),
            started: self.started,
            supplies: self.supplies.clone(),
            notes: None,
            is_planning: self.is_planning,
            turn: None,
            earlier_attempts: 0,
            handoff: self.handoff.clone(),
            has_begun: AtomicBool::new(false),
        }
    }

    pub(crate) fn name(&self) -> &str {
        self.tool.name()
    }

    #[inline]
    pub(crate) fn settings(&self) -> &Settings {
        &self.engine.settings
    }

    /// The arguments as the body will get them.
    pub(crate) fn values(&self) -> &Value {
        self.arguments.values(&self.tool.definition)
    }

    /// The caps that the tool spends from. `build()` has made sure that each exists.
    pub(crate) fn caps(&self) -> impl Iterator<Item = (&Cap, &Amount)> {
        let amounts = self.tool.amounts.iter();
        amounts.filter_map(|amount| Some((self.settings().cap(&amount.cap)?, amount)))
    }

    /// The call as an authoriser or a hook sees it.
    pub(crate) fn request(&self) -> ErasedRequest {
        ErasedRequest {
            session: Arc::clone(&self.session),
            tool: self.tool.definition.clone(),
            arguments: self.arguments.clone(),
            options: self.options.clone(),
        }
    }

    pub(crate) fn observation<'o>(
        &'o self,
        occasion: Occasion,
        envelope: &'o Envelope,
    ) -> Observation<'o> {
        Observation {
            occasion,
            caller: Caller::new(&self.session, &self.options),
            name: self.name(),
            tool: Some(&self.tool.definition),
            arguments: Some(ObservedArguments::Sent(&self.arguments.document)),
            envelope,
            operator: None,
        }
    }

    /// Whether anything stands between the call's validation and its body.
    #[inline]
    pub(crate) fn is_guarded(&self) -> bool {
        let options = &*self.options;
        self.tool.is_guarded
            || options.key.is_some()
            || options.verdict.is_some()
            || options.is_preview
    }

    pub(crate) fn has_authorisers(&self) -> bool {
        !(self.settings().authorisers.is_empty() && self.tool.authorisers.is_empty())
    }

    /// Waits for the call's turn, and keeps it for all its attempts.
    pub(crate) async fn keep_turn(&mut self) -> Result<(), Failure> {
        (self.turn, _) = take_turn(self).await?;
        Ok(())
    }

    #[inline]
    pub(crate) fn has_hooks(&self) -> bool {
        !(self.settings().hooks.is_empty() && self.tool.hooks.is_empty())
    }

    /// Whether an attempt that stops half way may leave an effect behind. Such an attempt is never
    /// dropped. A plan only reads, and a transaction is rolled back.
    #[inline]
    pub(crate) fn may_write(&self) -> bool {
        let options = &self.tool.options;
        !options.read_only && options.transaction.is_none() && !self.is_planning
    }

    /// The renewal of the call's claim on its key, if it has one.
    #[inline]
    pub(super) fn renewal(&self) -> Option<&Renewal> {
        self.supplies.as_ref()?.renewal.as_deref()
    }

    /// Notes that the body has started, or has been handed to a thread that will start it.
    #[inline]
    pub(super) fn begin(&self) {
        if !self.is_planning {
            self.began().store(true, Relaxed);
        }
    }

    pub(crate) fn has_begun(&self) -> bool {
        self.began().load(Relaxed)
    }

    #[inline]
    fn began(&self) -> &AtomicBool {
        match &self.handoff {
            Some(handoff) => &handoff.has_begun,
            None => &self.has_begun,
        }
    }
}
