//! Decides whether a call may run: its key first, then its caps, then its approval.
//!
//! A store may repeat an update whose answer was lost. So each function here knows its own earlier
//! work by the request's owner, and then gives the same answer without doing it again.

use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use crate::approval::{self, Gate};
use crate::claim::{Claim, State};
use crate::store::{Rows, StoreError, Timestamp};
use crate::util::lock;
use crate::{Answer, Charge, Ending, Entry, HeldCall, Holds, Key, Repeat, Shortfall, Timing};
use crate::{RecordedPlan, legacy, spending};

/// One call's dealings with the ledger.
#[derive(Clone)]
pub(crate) struct Request {
    pub(crate) entry: Arc<Entry>,
    pub(crate) owner: String,
    pub(crate) timing: Timing,
    /// The record of format version 1 that stands for the call's key.
    pub(crate) former_row: Option<String>,
    pub(crate) written: Arc<Mutex<Option<Written>>>,
}

/// The claim that a request last wrote, kept so that closing it need not read it back.
pub(crate) struct Written {
    /// Its record, alone.
    pub(crate) rows: Arc<Rows>,
    claim: Claim,
}

impl Request {
    /// The claim under `row`, if it is this request's.
    fn claim(&self, rows: &Rows, row: &str) -> Option<Claim> {
        let record = rows.get(row)?;
        if let Some(written) = lock(&self.written).take()
            && written
                .rows
                .get(row)
                .is_some_and(|ours| ours.data == record.data)
        {
            return Some(written.claim);
        }
        Claim::owned(rows, row, &self.owner)
    }
}

/// What a call would do, and what that takes.
#[derive(Clone, Debug, Default)]
pub struct Terms {
    /// Why a person must be asked.
    pub holds: Holds,
    /// The yes that it comes with.
    pub yes: Option<Answer>,
    /// Its plan.
    pub plan: Option<RecordedPlan>,
    /// What it spends.
    pub charges: Vec<Charge>,
}

/// The call may go on.
#[derive(Clone, Debug, Default)]
pub struct Grant {
    /// The key to send downstream, if the call has a key.
    pub forwarded: Option<String>,
    /// Whether it repeats a call whose outcome is unknown.
    pub is_repeat: bool,
}

/// Why a call may not go on.
#[derive(Debug)]
pub enum Refusal {
    /// It was done before, with this result.
    Replay(String),
    /// It was done before, at this time if that is known, and the result is no longer kept.
    Done(Option<SystemTime>),
    /// Another call has its key.
    Conflict(Conflict),
    /// The first call under its key is still running.
    Running,
    /// Nobody knows what came of the first call, which may have ended with this error.
    Unknown(Option<String>),
    /// It waits for a person.
    Held(Box<HeldCall>),
    /// It was approved at the desk. Ask again with this yes, once the authorisers know of it.
    Approved(Answer),
    /// A person or a cap says no.
    Denied(Denial),
    /// Its key has a record that cannot be read, or that changed hands just as it was granted.
    Doubtful(StoreError),
    /// The store failed.
    Store(StoreError),
}

/// How a call differs from the first one under its key.
#[derive(Debug)]
pub enum Conflict {
    /// Somebody else made that one.
    Actor,
    /// That one was a call of this other tool.
    Tool(String),
    /// In these arguments or, if there are none, in a sensitive one.
    Arguments(Vec<String>),
    /// In arguments of which the record says nothing.
    UnrecordedArguments,
}

/// Why a call is denied.
#[derive(Debug)]
pub enum Denial {
    /// A person refused it, for this reason.
    Refused(String),
    /// Its yes was used or replaced, or is not on record.
    AlreadyAnswered,
    /// Its yes is the actor's own, or nobody's, and it is under review.
    NeedsReviewer,
    /// It would pass a cap.
    PastCap(Box<Shortfall>),
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

impl From<Denial> for Refusal {
    fn from(denial: Denial) -> Self {
        Self::Denied(denial)
    }
}

/// Claims the call's key. Given `terms`, also takes its amounts and its yes, or else gives the key
/// back: a call that is held or denied keeps nothing.
pub(crate) fn decide(
    rows: &mut Rows,
    request: &Request,
    terms: Option<&Terms>,
) -> Result<Grant, Refusal> {
    let Some(key) = &request.entry.key else {
        if let Some(terms) = terms {
            check_terms(rows, request, terms, &[])?;
        }
        return Ok(Grant::default());
    };
    if let Some(former_row) = &request.former_row {
        legacy::adopt_claim(rows, former_row, &request.entry.call, key)?;
    }
    let (mut claim, since) = take_key(rows, request, key)?;
    let grant = Grant {
        forwarded: claim.run.as_ref().map(|run| run.forwarded.clone()),
        is_repeat: claim.state == State::Repeating,
    };
    if let Some(terms) = terms
        && claim.state != State::Running
        && let Err(refusal) = begin(rows, request, terms, &mut claim)
    {
        if !matches!(refusal, Refusal::Approved(_)) {
            settle(rows, request, &Ending::NoEffect)?;
        }
        return Err(refusal);
    }
    claim.write_open(rows, &key.row, since, rows.now() + request.timing.lease);
    let record = rows
        .get(&key.row)
        .map(|record| (key.row.clone(), record.clone()));
    let rows = Arc::new(Rows::new(rows.now(), record));
    *lock(&request.written) = Some(Written { rows, claim });
    Ok(grant)
}

/// The claim that the call may write, and when its first run began.
fn take_key(rows: &Rows, request: &Request, key: &Key) -> Result<(Claim, Timestamp), Refusal> {
    let call = &request.entry.call;
    let now = rows.now();
    let Some(record) = rows.get(&key.row) else {
        return Ok((Claim::new(call, key, &request.owner, 0), now));
    };
    let mut claim = Claim::read(&key.row, record).map_err(Refusal::Doubtful)?;
    if claim.owner == request.owner && claim.is_open() {
        return Ok((claim, record.since));
    }
    let has_lapsed = record.until <= now;
    if claim.state == State::Forgotten || (claim.state == State::Planning && has_lapsed) {
        return Ok((Claim::new(call, key, &request.owner, claim.generation), now));
    }
    // A call that is only planning may yet be rejected, so even a different call waits for it.
    if claim.state == State::Planning {
        return Err(Refusal::Running);
    }
    if let Some(conflict) = claim.conflict(call, key) {
        return Err(Refusal::Conflict(conflict));
    }
    if claim.state == State::Done {
        let is_dated = record.since != Timestamp::default();
        return Err(match &record.result {
            Some(result) if !has_lapsed => Refusal::Replay(result.clone()),
            _ => Refusal::Done(is_dated.then(|| record.since.into())),
        });
    }
    if !has_lapsed {
        return Err(Refusal::Running);
    }
    let may_repeat = match key.repeat {
        Repeat::Never => false,
        Repeat::Within(limit) => now < record.since + limit,
        Repeat::Always => true,
    };
    if !may_repeat {
        return Err(Refusal::Unknown(claim.run.and_then(|run| run.error)));
    }
    claim.owner.clone_from(&request.owner);
    claim.state = State::Repeating;
    Ok((claim, record.since))
}

/// Makes `claim` that of a call whose body is about to begin.
fn begin(
    rows: &mut Rows,
    request: &Request,
    terms: &Terms,
    claim: &mut Claim,
) -> Result<(), Refusal> {
    // The first run may have carried out its plan, and only that plan has been paid for.
    if let Some(run) = &claim.run
        && run.plan.is_some()
        && run.plan != terms.plan
    {
        return Err(Refusal::Unknown(run.error.clone()));
    }
    let mut charges = terms.charges.clone();
    if let (State::Repeating, Some(run)) = (claim.state, &claim.run) {
        // A resend needs no more room while the first run's amount counts.
        charges.retain(|charge| {
            !run.spent
                .iter()
                .any(|spent| spent.covers(charge, rows.now()))
        });
        for charge in &charges {
            if spending::shortfall(rows, charge)?.is_some() {
                return Err(Refusal::Unknown(run.error.clone()));
            }
        }
    }
    check_terms(rows, request, terms, &charges)?;
    if claim.state == State::Planning {
        claim.state = State::Running;
    }
    let Some(run) = &mut claim.run else {
        return Ok(());
    };
    // A resend may be the run that pays, so its amounts count from now.
    for spent in run.spent.drain(..) {
        spending::give_back(rows, &spent)?;
    }
    for charge in &terms.charges {
        run.spent
            .push(spending::take(rows, &request.entry.call.scope, charge)?);
    }
    run.plan.clone_from(&terms.plan);
    if let Some(yes) = &terms.yes {
        run.approver.clone_from(&yes.by);
    }
    Ok(())
}

/// Caps come before the approval, so that nobody is asked about a call that would be denied.
fn check_terms(
    rows: &mut Rows,
    request: &Request,
    terms: &Terms,
    charges: &[Charge],
) -> Result<(), Refusal> {
    let mut holds = terms.holds.clone();
    for charge in charges {
        match spending::shortfall(rows, charge)? {
            // The reason has no figures. They change, and a yes covers only the reasons shown.
            Some(_) if charge.holds => {
                holds.review(format!("it would pass the cap `{}`", charge.cap))
            }
            Some(shortfall) => return Err(Denial::PastCap(Box::new(shortfall)).into()),
            None => {}
        }
    }
    let Some(key) = &request.entry.approval else {
        if holds.is_held || terms.yes.is_some() {
            return Err(StoreError::new("the call has no row for an approval").into());
        }
        return Ok(());
    };
    let plan = terms.plan.as_ref();
    Gate {
        request,
        key,
        holds,
        plan,
    }
    .pass(rows, terms.yes.as_ref())
}

/// Records how the call ended. Returns `false` if its claim has passed to somebody else.
pub(crate) fn settle(
    rows: &mut Rows,
    request: &Request,
    ending: &Ending,
) -> Result<bool, StoreError> {
    if let (Ending::NotBegun, Some(key)) = (ending, &request.entry.approval) {
        approval::give_back(rows, &key.row, &request.owner)?;
    }
    let Some(key) = &request.entry.key else {
        return Ok(true);
    };
    let Some(claim) = request.claim(rows, &key.row) else {
        return Ok(false);
    };
    match ending {
        _ if !claim.is_open() => {}
        Ending::Done(result) => claim.finish(rows, &key.row, result, request.timing.retention),
        Ending::Unknown(error) => claim.abandon(rows, &key.row, error.as_deref()),
        // That a repeat did nothing says nothing of the call before it.
        _ if claim.state == State::Repeating => claim.abandon(rows, &key.row, None),
        Ending::NoEffect | Ending::NotBegun => claim.free(rows, &key.row)?,
    }
    Ok(true)
}
