//! The record of a held call, and how it changes.
//!
//! It is never deleted and put back. Each showing of the call to a person has a new random ticket,
//! and an answer counts only for its own ticket. So a write that a store repeats, however late,
//! cannot open an approval that has been spent.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::decision::Request;
use crate::entry::ApprovalKey;
use crate::key::Lifetime;
use crate::store::{Kind, Record, Rows, StoreError, Timestamp, scope_hash};
use crate::util::random_token;
use crate::version::{Version, from_json, to_json};
use crate::{Call, Denial, FormerApproval, RecordedPlan, Refusal};

/// Why a call must wait for a person.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Holds {
    /// Whether it must. A tool that always asks gives no reason.
    pub is_held: bool,
    /// Whether that person must be somebody other than the actor.
    pub is_review: bool,
    /// What the person is told.
    pub reasons: Vec<String>,
}

impl Holds {
    /// Adds a reason for which the actor must confirm the call.
    pub fn confirm(&mut self, reason: String) {
        self.is_held = true;
        if !self.reasons.contains(&reason) {
            self.reasons.push(reason);
        }
    }

    /// Adds a reason for which somebody else must review it.
    pub fn review(&mut self, reason: String) {
        self.is_review = true;
        self.confirm(reason);
    }

    /// Adds what `other` has and this lacks.
    pub fn extend(&mut self, other: &Self) {
        self.is_held |= other.is_held;
        self.is_review |= other.is_review;
        for reason in &other.reasons {
            self.confirm(reason.clone());
        }
    }
}

/// A person's answer to one showing of a call.
#[derive(Clone, Debug)]
pub struct Answer {
    /// The [ticket](HeldCall::ticket) of that showing.
    pub ticket: String,
    /// Who answered.
    pub by: Option<String>,
    /// Whether it came with the call, and so is bound to the very values that the call had.
    pub is_bound: bool,
    /// Its record, if the call was held in format version 1.
    pub former: Option<FormerApproval>,
}

/// A call as it is shown to a person.
#[derive(Clone, Debug)]
pub struct HeldCall {
    /// The row of its approval.
    pub row: String,
    /// Names this showing.
    pub ticket: String,
    /// Its [binding](Call::binding).
    pub binding: String,
    /// The call.
    pub call: Call,
    /// Why it is held.
    pub holds: Holds,
    /// What it would do.
    pub plan: Option<Box<RawValue>>,
    /// When it was first held.
    pub since: SystemTime,
    /// For how much longer it can be answered.
    pub time_left: Duration,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Approval {
    version: Version,
    pub(crate) ticket: String,
    identity: String,
    binding: String,
    pub(crate) state: State,
    /// The run that has used the yes, or needed none any more. If its body never begins, it gives
    /// that back.
    spent_by: Option<String>,
    /// Whether the call has changed since a yes. It then waits even if nothing else holds it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    has_changed: bool,
    pub(crate) call: Call,
    pub(crate) holds: Holds,
    plan: Option<RecordedPlan>,
    #[serde(skip)]
    pub(crate) since: Timestamp,
    #[serde(skip)]
    until: Timestamp,
}

/// `act` is a token by which a repeated write knows its own answer.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum State {
    Open,
    Approved {
        by: String,
        act: String,
    },
    /// The no stands until the record expires, so a model cannot ask again and again.
    Refused {
        reason: String,
        act: String,
    },
    /// The model has had its no. The call may be put to a person again.
    Withdrawn {
        act: String,
    },
}

impl Approval {
    pub(crate) fn new(
        call: &Call,
        key: &ApprovalKey,
        ticket: String,
        holds: Holds,
        until: Timestamp,
    ) -> Self {
        Self {
            version: Version::CURRENT,
            ticket,
            identity: key.identity.clone(),
            binding: key.binding.clone(),
            state: State::Open,
            spent_by: None,
            has_changed: false,
            call: call.clone(),
            holds,
            plan: None,
            since: Timestamp::default(),
            until,
        }
    }

    pub(crate) fn from_record(record: &Record) -> Result<Self, StoreError> {
        let mut approval: Self = from_json(&record.data)?;
        approval.since = record.since;
        approval.until = record.until;
        Ok(approval)
    }

    pub(crate) fn read(rows: &Rows, row: &str) -> Result<Option<Self>, StoreError> {
        rows.get(row).map(Self::from_record).transpose()
    }

    pub(crate) fn write(&self, rows: &mut Rows, row: &str) {
        let kind = if self.is_waiting() {
            Kind::Waiting
        } else {
            Kind::Expiring
        };
        let mut record = Record::new(kind, self.until);
        record.scope = scope_hash(&self.call.scope);
        record.data = to_json(self);
        record.since = self.since;
        rows.set(row, Some(record));
    }

    pub(crate) fn is_waiting(&self) -> bool {
        self.state == State::Open && self.spent_by.is_none()
    }

    /// Whether somebody has answered it at the desk.
    pub(crate) fn is_answered(&self) -> bool {
        matches!(self.state, State::Approved { .. } | State::Refused { .. })
    }

    fn is_used_up(&self) -> bool {
        self.spent_by.is_some() || matches!(self.state, State::Withdrawn { .. })
    }

    pub(crate) fn is_reviewer(&self, person: Option<&str>) -> bool {
        person.is_some_and(|name| !name.is_empty()) && person != self.call.actor.as_deref()
    }

    /// Whether the person was shown all that holds the call now, and this very plan.
    fn covers(&self, holds: &Holds, plan: Option<&RecordedPlan>) -> bool {
        let shown = &self.holds.reasons;
        holds.reasons.iter().all(|reason| shown.contains(reason)) && self.plan.as_ref() == plan
    }

    pub(crate) fn into_held(self, row: &str, now: Timestamp) -> HeldCall {
        HeldCall {
            row: row.to_owned(),
            ticket: self.ticket,
            binding: self.binding,
            call: self.call,
            holds: self.holds,
            plan: self.plan.map(|plan| plan.shown),
            since: self.since.into(),
            time_left: self.until.since(now),
        }
    }
}

/// What a call that can be held finds in its row.
pub(crate) struct Gate<'a> {
    pub(crate) request: &'a Request,
    pub(crate) key: &'a ApprovalKey,
    pub(crate) holds: Holds,
    pub(crate) plan: Option<&'a RecordedPlan>,
}

impl Gate<'_> {
    /// Lets the call through, spending its yes if it has one, or holds it.
    pub(crate) fn pass(self, rows: &mut Rows, yes: Option<&Answer>) -> Result<(), Refusal> {
        let row = &self.key.row;
        match yes {
            Some(yes) => self.spend(rows, row, yes),
            None => self.ask(rows, row),
        }
    }

    /// An answer stands even if nothing holds the call any more. A refund that a manager has refused
    /// must not be paid because its cap has room again.
    fn ask(mut self, rows: &mut Rows, row: &str) -> Result<(), Refusal> {
        let owner = &self.request.owner;
        let found = Approval::read(rows, row)?;
        match found.as_ref().and_then(|found| found.spent_by.as_ref()) {
            Some(run) if run == owner => return Ok(()),
            // A host that resumes one saved run twice must not have its call run, or asked about, again.
            Some(_) if self.key.is_rebuilt => return Err(Denial::AlreadyAnswered.into()),
            _ => {}
        }
        let Some(mut approval) = found.filter(|approval| !approval.is_used_up()) else {
            if self.holds.is_held {
                return Err(self.open(rows, row, None));
            }
            // The record that has gone may have said that the call has run. A named key would too.
            let key = self.request.entry.key.as_ref();
            if self.key.is_rebuilt && key.is_none_or(|key| key.lifetime != Lifetime::Lasting) {
                return Err(Denial::AlreadyAnswered.into());
            }
            return Ok(());
        };
        // The row that a call names comes from outside, and may be that of another call.
        let is_ours = approval.identity == self.key.identity
            || approval.binding == self.key.binding
            || row == self.key.identity;
        if !is_ours {
            return Err(Denial::AlreadyAnswered.into());
        }
        if approval.has_changed {
            self.hold_again(&approval);
        }
        let is_shown = approval.covers(&self.holds, self.plan)
            && approval.binding == self.key.binding
            && (approval.holds.is_review || !self.holds.is_review);
        match approval.state {
            State::Approved { by, .. } => Err(approved_at_desk(approval.ticket, by)),
            State::Refused { reason, .. } => Err(Denial::Refused(reason).into()),
            _ if !self.holds.is_held => {
                approval.spent_by = Some(owner.clone());
                approval.write(rows, row);
                Ok(())
            }
            _ if is_shown => Err(Refusal::Held(Box::new(approval.into_held(row, rows.now())))),
            _ => Err(self.open(rows, row, Some(&approval))),
        }
    }

    fn spend(mut self, rows: &mut Rows, row: &str, yes: &Answer) -> Result<(), Refusal> {
        let owner = &self.request.owner;
        let mut approval = answered(rows, self.key, &self.request.entry.call, yes)?;
        if approval.spent_by.as_ref() == Some(owner) {
            return Ok(());
        }
        match &approval.state {
            State::Refused { reason, .. } => return Err(Denial::Refused(reason.clone()).into()),
            _ if approval.is_used_up() => return Err(Denial::AlreadyAnswered.into()),
            // The desk's yes came first, and the authorisers and auditors must hear whose it is.
            State::Approved { by, .. } if yes.by.as_ref() != Some(by) => {
                return Err(approved_at_desk(approval.ticket, by.clone()));
            }
            _ => {}
        }
        let is_reviewed = approval.is_reviewer(yes.by.as_deref());
        if approval.holds.is_review && !is_reviewed {
            return Err(Denial::NeedsReviewer.into());
        }
        if approval.covers(&self.holds, self.plan) && (is_reviewed || !self.holds.is_review) {
            approval.spent_by = Some(owner.clone());
            approval.write(rows, row);
            return Ok(());
        }
        self.hold_again(&approval);
        approval.has_changed = true;
        Err(self.open(rows, row, Some(&approval)))
    }

    /// Whatever held the call may have let go. A changed call still goes back to a person.
    fn hold_again(&mut self, earlier: &Approval) {
        self.holds.is_held = true;
        self.holds.is_review |= earlier.holds.is_review;
        if self.holds.reasons.is_empty() {
            self.holds.reasons.clone_from(&earlier.holds.reasons);
        }
    }

    fn open(self, rows: &mut Rows, row: &str, earlier: Option<&Approval>) -> Refusal {
        let until = rows.now() + self.request.timing.approval_lifetime;
        let mut approval = Approval::new(
            &self.request.entry.call,
            self.key,
            random_token(),
            self.holds,
            until,
        );
        approval.plan = self.plan.cloned();
        approval.since = earlier.map_or(rows.now(), |earlier| earlier.since);
        approval.has_changed = earlier.is_some_and(|earlier| earlier.has_changed);
        approval.write(rows, row);
        Refusal::Held(Box::new(approval.into_held(row, rows.now())))
    }
}

fn approved_at_desk(ticket: String, by: String) -> Refusal {
    Refusal::Approved(Answer {
        ticket,
        by: Some(by),
        is_bound: false,
        former: None,
    })
}

/// The approval to which `answer` belongs.
fn answered(
    rows: &mut Rows,
    key: &ApprovalKey,
    call: &Call,
    answer: &Answer,
) -> Result<Approval, Refusal> {
    if let Some(former) = &answer.former {
        former.adopt(rows, key, call, &answer.ticket)?;
    }
    let approval = Approval::read(rows, &key.row)?
        .filter(|approval| approval.ticket == answer.ticket)
        .filter(|approval| !answer.is_bound || approval.binding == key.binding);
    approval.ok_or(Denial::AlreadyAnswered.into())
}

/// Closes an approval with a no that comes with the call.
pub(crate) fn withdraw(rows: &mut Rows, request: &Request, no: &Answer) -> Result<(), Refusal> {
    let key = request
        .entry
        .approval
        .as_ref()
        .ok_or(Denial::AlreadyAnswered)?;
    let mut approval = answered(rows, key, &request.entry.call, no)?;
    let withdrawn = State::Withdrawn {
        act: request.owner.clone(),
    };
    if approval.state == withdrawn || matches!(approval.state, State::Refused { .. }) {
        return Ok(());
    }
    if approval.is_used_up() {
        return Err(Denial::AlreadyAnswered.into());
    }
    approval.state = withdrawn;
    approval.write(rows, &key.row);
    Ok(())
}

/// Lets somebody else answer a call whose yes from the desk an authoriser would not take.
pub(crate) fn reopen(rows: &mut Rows, row: &str, yes: &Answer) -> Result<(), StoreError> {
    if let Some(mut approval) = Approval::read(rows, row)?
        && approval.ticket == yes.ticket
        && !approval.is_used_up()
    {
        approval.state = State::Open;
        approval.ticket = random_token();
        approval.write(rows, row);
    }
    Ok(())
}

/// Gives back the yes that `owner` spent, if it spent one.
pub(crate) fn give_back(rows: &mut Rows, row: &str, owner: &str) -> Result<(), StoreError> {
    if let Some(mut approval) = Approval::read(rows, row)?
        && approval.spent_by.as_deref() == Some(owner)
    {
        approval.spent_by = None;
        approval.write(rows, row);
    }
    Ok(())
}
