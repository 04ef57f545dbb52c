//! Takes a call through the ledger: claims its key, plans it, holds it or runs it, and records how
//! it ended.

use std::future::pending;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use tooldef_ledger::{
    Answer, Charge, Ending, Entry, Grant, Holds, Lease, RecordedPlan, Refusal, SharedTransaction,
    Terms,
};

use super::authorise::authorise;
use super::{entry, plan, refusal};
use crate::envelope::{Encoded, Envelope, ErrorKind, Failure};
use crate::execute::{Interrupt, RunResult, ValidatedCall, amount, execute};
use crate::tool::Supplies;
use crate::types::{IdempotencyKey, Verdict};
use crate::util::{abridge, earliest};

/// How often a repeat looks whether the first call has ended: soon at first, then less often.
const FIRST_POLL: Duration = Duration::from_millis(2);
const MAX_POLL: Duration = Duration::from_millis(200);

/// An authorised call that needs the ledger.
pub(super) struct Claimant {
    pub(super) call: ValidatedCall<'static>,
    entry: Arc<Entry>,
    /// Those of its tool and its authorisers.
    holds: Holds,
    plan: Option<RecordedPlan>,
    /// Whether an earlier call under its key may have had an effect.
    earlier_effect: bool,
}

/// Why a call stops short of its body.
pub(super) enum Stop {
    Refused(Refusal),
    Failed(Failure),
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl Claimant {
    pub(super) fn new(mut call: ValidatedCall<'static>, holds: Holds) -> Self {
        let may_be_held = holds.is_held
            || call.has_authorisers()
            || call.options.verdict.is_some()
            || call.tool.plan.is_some()
            || call.caps().any(|(cap, _)| cap.holds);
        let entry = Arc::new(entry(&call, may_be_held));
        if call.engine.is_watched() {
            call.notes.get_or_insert_default().key = entry.key().map(str::to_owned);
        }
        Self {
            call,
            entry,
            holds,
            plan: None,
            earlier_effect: false,
        }
    }

    pub(super) async fn run(mut self) -> Envelope {
        let envelope = if self.call.options.is_preview {
            Box::pin(self.preview()).await
        } else if self.call.tool.options.transaction.is_some() {
            Box::pin(self.run_in_transaction()).await
        } else {
            return self.run_under_lease().await;
        };
        self.call.conclude(envelope)
    }

    async fn run_under_lease(&mut self) -> Envelope {
        let mut lease = self.new_lease();
        let (envelope, ending) = match self.clear(&mut lease, None).await {
            Ok(()) => {
                self.call.note_lease();
                let result = execute(&self.call).await;
                self.call.turn = None;
                self.end(result)
            }
            // A claim that the store never confirmed is given back as the lease is dropped.
            Err(stop) if lease.renewal().is_none() => {
                return self.call.conclude(self.stopped(stop));
            }
            Err(stop) => (self.stopped(stop), Ending::NotBegun),
        };
        // The outcome is written before the caller hears of it, so that no acknowledged result is
        // lost. If the store is away or the call must end, the caller still gets the truth.
        let call = &self.call;
        call.note_lease();
        let mut settling = pin!(lease.settle(ending));
        if call.race(&mut settling, || call.deadline()).await.is_ok() {
            return call.conclude(envelope);
        }
        let envelope = call.conclude(envelope);
        call.answer_early(envelope.clone()).await;
        settling.await;
        envelope
    }

    /// Only the body decides what a record becomes. A hook can withhold a success, but not make one.
    fn end(&self, mut result: RunResult) -> (Envelope, Ending) {
        let ending = match &result.outcome {
            Ok(_) if result.has_succeeded => None,
            Ok(_) if result.has_effect => Some(Ending::Unknown(None)),
            Err(failure) if result.has_effect => {
                let error = abridge(&failure.sentence, self.call.settings().limits.error_bytes());
                Some(Ending::Unknown(Some(error.into_owned())))
            }
            _ if result.attempts > 0 => Some(Ending::NoEffect),
            _ => Some(Ending::NotBegun),
        };
        result.has_effect |= self.earlier_effect;
        let envelope = result.into_envelope(&self.call);
        let ending = ending.unwrap_or_else(|| Ending::Done(envelope.to_stored()));
        (envelope, ending)
    }

    async fn preview(&mut self) -> Envelope {
        let (_, cleared) = self.clear_in_draft().await;
        if let Err(stop) = cleared {
            return self.stopped(stop);
        }
        let plan = self
            .call
            .notes
            .as_ref()
            .and_then(|notes| notes.plan.as_ref());
        let outcome =
            Encoded::new(&plan).map_err(|error| Failure::internal(self.call.name(), error));
        Envelope::new(outcome, &self.call.settings().limits)
    }

    pub(super) fn new_lease(&self) -> Lease {
        let call = &self.call;
        let accounts = call
            .caps()
            .map(|(cap, _)| cap.account(&call.session))
            .collect();
        let former = self.yes().and_then(|yes| yes.former.as_ref());
        Lease::new(
            &call.engine.ledger,
            Arc::clone(&self.entry),
            accounts,
            former,
        )
    }

    /// [Clears](Self::clear) the call on a copy of its rows, in a transaction if the tool takes one.
    pub(super) async fn clear_in_draft(&mut self) -> (Lease, Result<(), Stop>) {
        loop {
            let mut lease = self.new_lease();
            let cleared = async {
                let transaction = self.open_draft(&mut lease).await?;
                self.clear(&mut lease, transaction).await
            };
            match cleared.await {
                Err(Stop::Refused(Refusal::Approved(yes))) => {
                    drop(lease);
                    if let Err(failure) = self.accept(yes).await {
                        return (self.new_lease(), Err(failure.into()));
                    }
                }
                cleared => return (lease, cleared),
            }
        }
    }

    async fn open_draft(&mut self, lease: &mut Lease) -> Result<Option<SharedTransaction>, Stop> {
        if self.call.tool.options.transaction.is_none() {
            self.ask(async { Ok(lease.in_draft().await?) }).await?;
            return Ok(None);
        }
        // A call that held locks while it queued could wait for one that waits for those locks.
        self.call.keep_turn().await?;
        let patience = self.call.timeout();
        self.ask(async { Ok(Some(lease.in_transaction(patience).await?)) })
            .await
    }

    /// The stages from the claim to the hold. After `Ok`, the body may run.
    async fn clear(
        &mut self,
        lease: &mut Lease,
        transaction: Option<SharedTransaction>,
    ) -> Result<(), Stop> {
        let has_plan = self.call.tool.plan.is_some();
        // Most calls take all that they need in one step. One that may stop short looks at its key
        // first, since its answer must say whether an earlier call may have had an effect.
        let mut grant = Grant::default();
        if self.entry.key().is_some() && (has_plan || self.holds.is_held || self.yes().is_some()) {
            grant = self.claim(lease, None).await?;
        }
        self.supply(grant, lease, transaction.clone());
        // The body keeps its plan's turn, so `concurrency = 1` lets nothing come between the two.
        // And a call that never gets its turn keeps its yes.
        if has_plan || self.yes().is_some() {
            Box::pin(self.await_turn(lease)).await?;
        }
        let mut plan_holds = Holds::default();
        if has_plan {
            let planning = Box::pin(plan::plan(&mut self.call, self.entry.call()));
            let (plan, holds) = planning.await?;
            self.plan = Some(plan);
            plan_holds = holds;
        }
        let mut granted = self.claim(lease, Some(self.terms(&plan_holds)?)).await;
        // An authoriser may need the very connection that the transaction has.
        let can_authorise = transaction.is_none() || !self.call.has_authorisers();
        if can_authorise && let Err(Stop::Refused(Refusal::Approved(yes))) = granted {
            Box::pin(self.accept(yes)).await?;
            granted = self.claim(lease, Some(self.terms(&plan_holds)?)).await;
        }
        let grant = granted?;
        if !has_plan {
            self.supply(grant, lease, transaction);
        }
        Ok(())
    }

    async fn await_turn(&mut self, lease: &Lease) -> Result<(), Stop> {
        let Err(failure) = self.call.keep_turn().await else {
            return Ok(());
        };
        // The call ahead may be another delivery of this yes, and then "no effect" would be false.
        if self.yes().is_some() && lease.renewal().is_none() {
            let mut draft = self.new_lease();
            let terms = self.terms(&Holds::default());
            let checked = self.ask(async {
                draft.in_draft().await?;
                draft.claim(terms.ok()).await
            });
            if let Err(denied @ Stop::Refused(Refusal::Denied(_))) = checked.await {
                return Err(denied);
            }
        }
        Err(failure.into())
    }

    /// Takes a yes from the desk. An authoriser may still deny the call once it knows who gave that,
    /// and somebody else can then answer it.
    async fn accept(&mut self, yes: Answer) -> Result<(), Failure> {
        self.call.notes.get_or_insert_default().approver = yes.by.clone();
        self.call.options.edit().verdict = Some(Box::new(Verdict {
            answer: yes.clone(),
            pending: None,
            refusal: None,
        }));
        let failure = match authorise(&self.call).await {
            Ok(holds) => {
                self.holds.extend(&holds);
                return Ok(());
            }
            Err(failure) => failure,
        };
        if failure.detail.kind == ErrorKind::Denied && !self.call.options.is_preview {
            // If this fails, the next delivery comes here again.
            let _ = self
                .ask(async { Ok(self.new_lease().reopen(yes).await?) })
                .await;
        }
        Err(failure)
    }

    fn supply(&mut self, grant: Grant, lease: &Lease, transaction: Option<SharedTransaction>) {
        self.earlier_effect = grant.is_repeat;
        self.call.supplies = Some(Arc::new(Supplies {
            forwarded: grant.forwarded.as_deref().map(IdempotencyKey::new),
            renewal: lease.renewal().cloned(),
            transaction,
            ..Supplies::default()
        }));
    }

    fn yes(&self) -> Option<&Answer> {
        Some(&self.call.options.verdict.as_ref()?.answer)
    }

    fn terms(&self, plan_holds: &Holds) -> Result<Terms, Failure> {
        let call = &self.call;
        let mut terms = Terms {
            holds: self.holds.clone(),
            yes: self.yes().cloned(),
            plan: self.plan.clone(),
            charges: Vec::new(),
        };
        terms.holds.extend(plan_holds);
        for (cap, of_call) in call.caps() {
            let limit = cap.limit(&call.session);
            terms.charges.push(Charge {
                cap: cap.name.clone(),
                account: cap.account(&call.session),
                amount: amount(call, of_call)?,
                limit: limit.map_err(|panic| Failure::internal(call.name(), panic))?,
                window: cap.window,
                holds: cap.holds,
            });
        }
        Ok(terms)
    }

    /// Asks the ledger, and waits for up to a timeout while the first call under the key runs.
    async fn claim(&mut self, lease: &mut Lease, terms: Option<Terms>) -> Result<Grant, Stop> {
        let mut patience = None;
        let mut poll = FIRST_POLL;
        loop {
            let answer = self.ask(lease.claim(terms.clone())).await;
            match answer {
                Err(Stop::Refused(Refusal::Running)) if !lease.is_draft() => {}
                // The deadline came while the ledger was being asked again.
                Err(Stop::Failed(_)) if patience.is_some() && !self.call.is_cancelled() => {
                    return Err(Stop::Refused(Refusal::Running));
                }
                Err(Stop::Failed(_) | Stop::Refused(Refusal::Store(_))) => return answer,
                // The call that this one waited for has given its key back.
                _ if patience.is_some() => {
                    self.earlier_effect = false;
                    return answer;
                }
                _ => return answer,
            }
            self.earlier_effect = true;
            let call = &self.call;
            let deadline = *patience.get_or_insert_with(|| call.within(call.timeout()));
            if call.may_begin(deadline) == Err(Interrupt::TimedOut) {
                return answer;
            }
            let wake = earliest(Some(Instant::now() + poll), deadline);
            if call.race(pending::<()>(), || wake).await == Err(Interrupt::Cancelled) {
                return Err(Failure::cancelled(call.name()).into());
            }
            poll = (poll * 2).min(MAX_POLL);
        }
    }

    /// Waits for the ledger, for as long as the caller can wait.
    async fn ask<T>(&self, question: impl Future<Output = Result<T, Refusal>>) -> Result<T, Stop> {
        let call = &self.call;
        let interrupted = |interrupt| call.interrupted(interrupt, refusal::WAITING);
        call.may_begin(call.deadline()).map_err(interrupted)?;
        let answer = call.race(pin!(question), || call.deadline()).await;
        answer.map_err(interrupted)?.map_err(Stop::Refused)
    }

    pub(super) fn stopped(&self, stop: Stop) -> Envelope {
        let failure = match stop {
            Stop::Refused(Refusal::Replay(stored)) => {
                match Envelope::replay(&stored, &self.call.settings().limits) {
                    Ok(envelope) => return envelope,
                    Err(error) => refusal::failure(&self.call, Refusal::Doubtful(error)),
                }
            }
            Stop::Refused(refusal) => refusal::failure(&self.call, refusal),
            Stop::Failed(failure) => failure,
        };
        self.call
            .engine
            .failed(failure.possible_if(self.earlier_effect))
    }
}
