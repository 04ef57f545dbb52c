//! Takes a call's key, or finds out what became of the call that has it.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout};

use super::key::key_in_use;
use super::repeat::{self, FirstCall};
use super::{Key, Resend, canonical};
use crate::envelope::{Envelope, ErrorKind, Failure, KeyInUse};
use crate::execute::{Interrupt, ValidatedCall};
use crate::records::{
    Acquired, Admission, Alias, ClaimRequest, Lease, Records, ResendMarker, ResultContext,
    Settlement, StoredCall, StoredResult,
};
use crate::store::{Record, StoreError};
use crate::util::{FOREVER, earliest, random_token};

/// How often a repeat looks whether the first call has ended: soon at first, then less often.
const FIRST_POLL: Duration = Duration::from_millis(2);
const MAX_POLL: Duration = Duration::from_millis(200);

/// How often a claim may be sent on, by an alias or a lost race, before it gives up.
const MAX_REDIRECTS: u32 = 16;

/// What a call wants of its key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Intent {
    Claim,
    /// Only to learn whether it is spent, since the call has yet to be approved.
    Look,
}

pub(super) enum Claim {
    Held(Lease),
    /// The stored answer to the call that had the key first.
    Replay(Envelope),
    /// The call only looked, and could have claimed its key.
    Free,
}

/// A claim that the store may hold although nothing will run under it.
pub(super) enum UnusedClaim {
    /// The store has yet to answer.
    InFlight(Lease, JoinHandle<Result<Acquired, StoreError>>),
    /// The store failed, perhaps after it wrote the record.
    Unconfirmed(Lease),
    Confirmed(Lease),
}

enum Step {
    /// Claim the target, or look at it.
    Begin,
    /// Decide what the target's record means for this call.
    Examine(Record),
    /// The first call is running.
    Wait,
    /// The first call died, and its tool is safe to repeat. This is the record's owner.
    TakeOver(String),
    /// The target is ours. Take its canonical key too.
    Secure(Lease),
    Done(Claim),
}

pub(super) struct Claimant<'a> {
    call: &'a ValidatedCall<'a>,
    key: &'a Key,
    resend: &'a Resend,
    intent: Intent,
    admission: Option<Admission>,
    /// The key of the record that the call has come to, and that record's fingerprint.
    target: String,
    fingerprint: String,
    /// The aliases that led there.
    passed: Vec<String>,
    /// The owner of the last of them, if it has this call's canonical fingerprint. An alias is
    /// written under its target's owner, so it vouches for that record and for no later one.
    vouched_owner: Option<String>,
    /// Whether the store has shown an earlier call that may have had an effect.
    earlier_effect: bool,
    /// Whether the record that this call takes over has canonical hashes. Its body then cannot have
    /// started without the canonical key.
    inherits_canonical_claim: bool,
    unused: Option<UnusedClaim>,
}

/// What a claimant found.
pub(super) struct Finding {
    pub(super) claim: Result<Claim, Failure>,
    pub(super) key: KeyInUse,
    pub(super) context: ResultContext,
    /// To give back, once the caller has had its refusal.
    pub(super) unused: Option<UnusedClaim>,
}

impl<'a> Claimant<'a> {
    pub(super) fn new(
        call: &'a ValidatedCall<'a>,
        key: &'a Key,
        resend: &'a Resend,
        intent: Intent,
    ) -> Self {
        Self {
            call,
            key,
            resend,
            intent,
            admission: None,
            target: key.sent.key.clone(),
            fingerprint: key.sent.fingerprint.clone(),
            passed: Vec::new(),
            vouched_owner: None,
            earlier_effect: false,
            inherits_canonical_claim: false,
            unused: None,
        }
    }

    pub(super) async fn run(mut self) -> Finding {
        let claim = match self.follow_markers().await {
            Ok(markers) => {
                let claim = self.contend().await;
                let led_here = |marker: &ResendMarker| {
                    marker.call == self.target || self.passed.contains(&marker.call)
                };
                self.resend.adopt(markers.into_iter().filter(led_here));
                claim
            }
            Err(failure) => Err(failure),
        };
        Finding {
            claim: claim.map_err(|failure| failure.possible_if(self.earlier_effect)),
            key: key_in_use(&self.target, &self.fingerprint),
            context: self.key.result_context(self.call, &self.fingerprint),
            unused: self.unused,
        }
    }

    /// If the call is a resend, makes its key stand for the first call's for good, so that a second
    /// delivery of it finds the same result. A call that has a record of its own keeps that.
    async fn follow_markers(&mut self) -> Result<Vec<ResendMarker>, Failure> {
        if !self.key.is_bare() {
            return Ok(Vec::new());
        }
        self.admit().await?;
        let markers = self.call.ask_store(self.resend.find()).await?;
        self.earlier_effect = !markers.is_empty();
        let is_marked = markers.iter().any(|marker| marker.call == self.target);
        if let Some(first) = markers.first().filter(|_| !is_marked) {
            let records = self.records();
            let alias = Alias {
                key: self.target.clone(),
                owner: random_token(),
            };
            let keep = records.timing.retention;
            self.call
                .ask_store(records.insert_alias(&alias, &self.fingerprint, &first.call, keep))
                .await?;
        }
        Ok(markers)
    }

    async fn contend(&mut self) -> Result<Claim, Failure> {
        let deadline = self.call.within(self.call.timeout());
        let mut poll = FIRST_POLL;
        let mut redirects = 0;
        let mut step = Step::Begin;
        loop {
            step = match step {
                Step::Begin if redirects == MAX_REDIRECTS => {
                    let cause = StoreError::new("the key's record kept changing");
                    return Err(self.call.store_failure(cause));
                }
                Step::Begin => {
                    redirects += 1;
                    self.begin().await?
                }
                Step::Examine(record) => self.examine(record).await?,
                Step::Wait => {
                    let next = self.wait(poll, deadline).await?;
                    poll = (poll * 2).min(MAX_POLL);
                    next
                }
                Step::TakeOver(previous) => self.take_over(previous).await?,
                Step::Secure(lease) => self.secure(lease).await?,
                Step::Done(claim) => return Ok(claim),
            };
        }
    }

    async fn begin(&mut self) -> Result<Step, Failure> {
        self.admit().await?;
        self.fingerprint.clone_from(&self.key.sent.fingerprint);
        if self.intent == Intent::Look {
            return self.look().await;
        }
        let lease = Lease::new(self.records(), &self.target, false);
        let mut record = Record::new(&lease.key, &lease.owner);
        let stored = self.key.stored_call(self.call).write();
        record.call = stored.map_err(|error| self.call.store_failure(error))?;
        record.fingerprint.clone_from(&self.fingerprint);
        record.time_left = self.records().timing.lease;
        record.share.scope = Some(self.call.session.scope().into());
        record.share.companions = self.key.companions();
        self.acquire(lease, Lease::claim(self.records(), record))
            .await
    }

    async fn look(&mut self) -> Result<Step, Failure> {
        let call = self.call;
        if let Some(record) = call.ask_store(self.records().get(&self.target)).await? {
            return Ok(Step::Examine(record));
        }
        let canonical = &self.key.canonical().key;
        let is_unseen = *canonical != self.target && !self.passed.contains(canonical);
        if is_unseen && let Some(record) = call.ask_store(self.records().get(canonical)).await? {
            self.move_to(canonical.clone());
            return Ok(Step::Examine(record));
        }
        self.resend.await_nothing();
        Ok(Step::Done(Claim::Free))
    }

    async fn take_over(&mut self, previous: String) -> Result<Step, Failure> {
        if self.intent == Intent::Look {
            return Ok(Step::Done(Claim::Free));
        }
        self.admit().await?;
        let lease = Lease::new(self.records(), &self.target, true);
        let request = lease.take_over(self.records(), previous);
        self.acquire(lease, request).await
    }

    async fn acquire(&mut self, lease: Lease, mut request: ClaimRequest) -> Result<Step, Failure> {
        let records = self.records();
        let in_time = timeout(records.timing.store_timeout, &mut request);
        let answer = self
            .call
            .ask_store(async { in_time.await.map_err(|_| records.timed_out()) });
        match answer.await {
            Ok(Ok(Acquired::Ours)) => Ok(Step::Secure(lease)),
            Ok(Ok(Acquired::Taken(record))) => Ok(Step::Examine(record)),
            Ok(Ok(Acquired::Changed)) => Ok(Step::Begin),
            Ok(Err(error)) => {
                self.unused = Some(UnusedClaim::Unconfirmed(lease));
                Err(self.call.store_failure(error))
            }
            Err(failure) => {
                let request = match self.admission.take() {
                    Some(admission) => tokio::spawn(admission.cover(request)),
                    None => tokio::spawn(request),
                };
                self.unused = Some(UnusedClaim::InFlight(lease, request));
                Err(failure)
            }
        }
    }

    async fn examine(&mut self, record: Record) -> Result<Step, Failure> {
        let call = self.call;
        let Some(result) = &record.result else {
            return self.examine_unfinished(record).await;
        };
        self.earlier_effect = true;
        let stored = StoredResult::read(result, &call.settings().limits);
        match stored.map_err(|error| call.store_failure(error))? {
            StoredResult::Alias(target) => {
                let is_alike = record.fingerprint == self.key.canonical().fingerprint;
                self.vouched_owner = is_alike.then_some(record.owner);
                self.move_to(target);
                Ok(Step::Begin)
            }
            StoredResult::Envelope(mut envelope, context) => {
                self.accept_as_first(&record, Some(context)).await?;
                envelope.replay = true;
                Ok(Step::Done(Claim::Replay(envelope)))
            }
        }
    }

    async fn examine_unfinished(&mut self, record: Record) -> Result<Step, Failure> {
        let call = self.call;
        let records = self.records();
        if let Some(lease) = records
            .unreleased(&record.owner)
            .filter(|lease| !lease.is_inherited)
        {
            call.ask_store(lease.settle(records, &Settlement::Released))
                .await?;
            return Ok(Step::Begin);
        }
        self.earlier_effect = true;
        let keep = if record.is_unknown() {
            FOREVER
        } else {
            records.timing.retention
        };
        self.resend.await_outcome(&self.target, keep);
        self.accept_as_first(&record, None).await?;
        if !record.is_unknown() {
            return Ok(Step::Wait);
        }
        if !call.tool.options.forwards_key {
            let text = "was already called like this, and what came of it is unknown. \
                        It will not run again until an operator has checked";
            return Err(self.failure(ErrorKind::OutcomeUnknown, text));
        }
        // A record of a later format may mean something that we do not know of.
        let first = StoredCall::read(&record.call).map_err(|error| call.store_failure(error))?;
        self.inherits_canonical_claim = first.canonical.is_some();
        Ok(Step::TakeOver(record.owner))
    }

    /// Refuses the call unless it repeats the one that made `record`.
    async fn accept_as_first(
        &mut self,
        record: &Record,
        context: Option<ResultContext>,
    ) -> Result<(), Failure> {
        let call = self.call;
        self.fingerprint.clone_from(&record.fingerprint);
        // The usual repeat needs no more than this, and its record's JSON is not read.
        if record.fingerprint == self.key.canonical().fingerprint && !self.key.is_absent {
            return Ok(());
        }
        let first = FirstCall::read(record, context);
        if self.key.is_absent && !first.has_id_of(call) {
            return Err(repeat::absent_key(call));
        }
        let is_vouched_for = self.vouched_owner.as_ref() == Some(&record.owner);
        if !is_vouched_for && !first.has_arguments_of(call, self.key) {
            return Err(repeat::other_arguments(call));
        }
        // A call that polls has given up its admission, and has tried this once already.
        if !first.has_canonical_hashes() && self.admission.is_some() {
            canonical::add_missing(call, self.key, record).await;
        }
        Ok(())
    }

    async fn wait(&mut self, poll: Duration, deadline: Option<Instant>) -> Result<Step, Failure> {
        let call = self.call;
        self.admission = None;
        let in_progress = || {
            let text = "was already called like this, and that call is still running";
            self.failure(ErrorKind::InProgress, text)
        };
        if call.may_begin(deadline) == Err(Interrupt::TimedOut) {
            return Err(in_progress());
        }
        let wake = earliest(Some(Instant::now() + poll), deadline);
        if call.race(pending::<()>(), || wake).await == Err(Interrupt::Cancelled) {
            return Err(Failure::cancelled(call.name()));
        }
        let look = async {
            let _admission = self.records().admit().await?;
            self.records().get(&self.target).await
        };
        match call.ask_store(look).await {
            Ok(record) => Ok(record.map_or(Step::Begin, Step::Examine)),
            Err(failure) if failure.detail.kind == ErrorKind::Timeout => Err(in_progress()),
            Err(failure) => Err(failure),
        }
    }

    async fn secure(&mut self, mut lease: Lease) -> Result<Step, Failure> {
        self.earlier_effect = lease.is_inherited;
        if !lease.is_inherited {
            self.resend.await_nothing();
        }
        debug_assert!(self.intent == Intent::Claim && lease.key == self.target);
        let taken = canonical::take(self.call, self.key, &mut lease, &self.passed).await;
        // The first release may have run the body, so we must go on under the key that it forwarded.
        let may_have_run = lease.is_inherited && !self.inherits_canonical_claim;
        let secured = match taken.map(|is_ours| is_ours || may_have_run) {
            Ok(true) => self.refresh(&lease).await,
            Ok(false) => match self.become_alias(&lease).await {
                Ok(step) => return Ok(step),
                Err(failure) => Err(failure),
            },
            Err(failure) => Err(failure),
        };
        if let Err(failure) = secured {
            self.unused = Some(UnusedClaim::Confirmed(lease));
            return Err(failure);
        }
        Ok(Step::Done(Claim::Held(lease)))
    }

    /// Keeps our key, as an alias of the canonical one. Given back, it would be free for a process
    /// that knows only this spelling.
    async fn become_alias(&mut self, lease: &Lease) -> Result<Step, Failure> {
        self.earlier_effect = true;
        let canonical = self.key.canonical().key.clone();
        let alias = Settlement::Finished(StoredResult::write_alias(&canonical));
        self.call
            .ask_store(lease.settle(self.records(), &alias))
            .await?;
        self.move_to(canonical);
        Ok(Step::Begin)
    }

    /// Makes sure that a lease which was slow to arrive is still ours, before a body starts on it.
    async fn refresh(&self, lease: &Lease) -> Result<(), Failure> {
        if !lease.is_stale() || self.call.ask_store(lease.renew(self.records())).await? {
            return Ok(());
        }
        let cause = StoreError::new("the key was taken over before the body could start");
        Err(self.call.store_failure(cause).possible_if(true))
    }

    fn move_to(&mut self, target: String) {
        let alias = std::mem::replace(&mut self.target, target);
        self.passed.push(alias);
    }

    /// A call whose caller has left while it queued sends the store nothing.
    async fn admit(&mut self) -> Result<(), Failure> {
        let call = self.call;
        if self.admission.is_none() {
            self.admission = Some(call.ask_store(self.records().admit()).await?);
        }
        let ready = call.may_begin(call.deadline());
        ready.map_err(|interrupt| call.interrupted(interrupt, "waiting for its records"))
    }

    fn records(&self) -> &'a Arc<Records> {
        &self.call.engine.records
    }

    fn failure(&self, kind: ErrorKind, text: &str) -> Failure {
        Failure::new(kind, format!("`{}` {text}", self.call.name()))
    }
}
