//! Takes a call through the ledger: claims its key, plans it, holds it or runs it, and records how
//! it ended.

use std::future::pending;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use serde_json::value::to_raw_value;
use tokio::time::Instant;
use tooldef_ledger::{
    Answer, Charge, Ending, Entry, Grant, Holds, Lease, Refusal, SharedTransaction, Terms,
};

use super::authorise::authorise;
use super::{entry, plan, refusal};
use crate::envelope::{Encoded, Envelope, Failure};
use crate::execute::{Interrupt, RunResult, ValidatedCall, amount, execute, take_turn};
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
                let error = abridge(&failure.sentence, self.call.settings().limits.error_bytes);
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
        let mut lease = self.new_lease();
        let cleared = async {
            let transaction = self.open_draft(&mut lease).await?;
            self.clear(&mut lease, transaction).await
        };
        if let Err(stop) = cleared.await {
            return self.stopped(stop);
        }
        let plan = self
            .call
            .notes
            .as_ref()
            .and_then(|notes| notes.plan.as_ref());
        let outcome =
            Encoded::new(&plan).map_err(|error| Failure::internal(self.call.name(), error));
        Envelope::new(outcome.map(Into::into), &self.call.settings().limits)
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

    /// Makes `lease` decide on a copy of its rows, in a transaction if the tool takes one.
    pub(super) async fn open_draft(
        &self,
        lease: &mut Lease,
    ) -> Result<Option<SharedTransaction>, Stop> {
        self.ask(async {
            if self.call.tool.options.transaction.is_some() {
                Ok(Some(lease.in_transaction(self.call.timeout()).await?))
            } else {
                lease.in_draft().await?;
                Ok(None)
            }
        })
        .await
    }

    /// The stages from the claim to the hold. After `Ok`, the body may run.
    pub(super) async fn clear(
        &mut self,
        lease: &mut Lease,
        transaction: Option<SharedTransaction>,
    ) -> Result<(), Stop> {
        self.call.supplies = None;
        let mut plan_holds = Holds::default();
        if self.call.tool.plan.is_some() {
            let grant = match self.entry.key() {
                Some(_) => self.claim(lease, None).await?,
                None => Grant::default(),
            };
            self.supply(grant, lease, transaction.clone());
            plan_holds = plan::plan(&mut self.call).await?;
        }
        let mut terms = self.terms(&plan_holds)?;
        if self.yes().is_some() && !lease.is_draft() {
            Box::pin(self.await_turn(lease, &terms)).await?;
        }
        let mut granted = self.claim(lease, Some(&terms)).await;
        // An authoriser may still deny a call once it knows who has approved it.
        if let Err(Stop::Refused(Refusal::Approved(yes))) = granted {
            self.call
                .notes
                .get_or_insert_default()
                .approver
                .clone_from(&yes.by);
            self.call.options.edit().verdict = Some(Box::new(Verdict {
                answer: yes,
                pending: None,
                refusal: None,
            }));
            self.holds = authorise(&self.call).await?;
            terms = self.terms(&plan_holds)?;
            granted = self.claim(lease, Some(&terms)).await;
        }
        let grant = granted?;
        if self.call.supplies.is_none() {
            self.supply(grant, lease, transaction);
        }
        Ok(())
    }

    /// Queues for the tool before the yes is spent, so that a call that never gets its turn keeps it.
    async fn await_turn(&self, lease: &Lease, terms: &Terms) -> Result<(), Stop> {
        let Err(failure) = take_turn(&self.call).await else {
            return Ok(());
        };
        // The call ahead may be another delivery of this yes, and then "no effect" would be false.
        if lease.renewal().is_none() {
            let mut draft = self.new_lease();
            let checked = self.ask(async {
                draft.in_draft().await?;
                draft.claim(Some(terms.clone())).await
            });
            if let Err(refused @ Stop::Refused(_)) = checked.await {
                return Err(refused);
            }
        }
        Err(failure.into())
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
        let plan = call.notes.as_ref().and_then(|notes| notes.plan.as_ref());
        let mut terms = Terms {
            holds: self.holds.clone(),
            yes: self.yes().cloned(),
            plan: plan.and_then(|plan| to_raw_value(plan).ok()),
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
    async fn claim(&mut self, lease: &mut Lease, terms: Option<&Terms>) -> Result<Grant, Stop> {
        let mut patience = None;
        let mut poll = FIRST_POLL;
        loop {
            let answer = self.ask(lease.claim(terms.cloned())).await;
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
