//! The record of a call under a key, and how it changes.
//!
//! | State | Until its time | From then on |
//! |---|---|---|
//! | planning | in progress | free, since no body has begun |
//! | running | in progress | **unknown** |
//! | done | replayed | done without a result if its key is named, and otherwise free |
//! | forgotten | free | free |

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::key::Lifetime;
use crate::spending::{self, Spent};
use crate::store::{Kind, Record, Rows, StoreError, Timestamp, scope_hash};
use crate::version::{Version, from_json, to_json};
use crate::{Call, Conflict, Key, RecordedPlan, legacy};

/// How long a call without a key is remembered, so that a commit whose answer was lost can be found.
const BRIEF: Duration = Duration::from_secs(60 * 60);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Claim {
    pub(crate) version: Version,
    /// Whoever may change the record. Each run has its own.
    pub(crate) owner: String,
    pub(crate) state: State,
    pub(crate) lifetime: Lifetime,
    /// How often the key has been forgotten.
    pub(crate) generation: u64,
    pub(crate) tool: String,
    pub(crate) actor: Actor,
    pub(crate) fingerprint: String,
    pub(crate) digests: BTreeMap<String, String>,
    /// Kept only until the call is done.
    pub(crate) run: Option<Run>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum State {
    Planning,
    Running,
    /// Running again, after an unknown outcome. If nothing comes of it, that outcome stays unknown.
    Repeating,
    Done,
    Forgotten,
}

/// Whose result it is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Actor {
    Is(Option<String>),
    /// Format version 1 did not record it.
    Unrecorded,
}

/// What an operator needs to know of a call that has no outcome.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Run {
    pub(crate) call: Call,
    pub(crate) forwarded: String,
    pub(crate) plan: Option<RecordedPlan>,
    pub(crate) approver: Option<String>,
    pub(crate) error: Option<String>,
    pub(crate) spent: Vec<Spent>,
}

impl Claim {
    /// The claim of a call that has found its key free.
    pub(crate) fn new(call: &Call, key: &Key, owner: &str, generation: u64) -> Self {
        Self {
            version: Version::CURRENT,
            owner: owner.to_owned(),
            state: State::Planning,
            lifetime: key.lifetime,
            generation,
            tool: call.tool.clone(),
            actor: Actor::Is(call.actor.clone()),
            fingerprint: key.fingerprint.clone(),
            digests: key.digests.clone(),
            run: Some(Run {
                call: call.clone(),
                forwarded: key.forwarded(generation),
                plan: None,
                approver: None,
                error: None,
                spent: Vec::new(),
            }),
        }
    }

    pub(crate) fn read(row: &str, record: &Record) -> Result<Self, StoreError> {
        if legacy::is_version_1(record) {
            return legacy::read_claim(row, record);
        }
        from_json(&record.data)
    }

    /// The claim under `row`, if `owner` has it.
    pub(crate) fn owned(rows: &Rows, row: &str, owner: &str) -> Option<Self> {
        let claim = Self::read(row, rows.get(row)?).ok()?;
        (claim.owner == owner).then_some(claim)
    }

    /// Why `call` is not a repeat of the one that made this claim.
    pub(crate) fn conflict(&self, call: &Call, key: &Key) -> Option<Conflict> {
        if matches!(&self.actor, Actor::Is(actor) if *actor != call.actor) {
            return Some(Conflict::Actor);
        }
        if self.tool != call.tool {
            return Some(Conflict::Tool(self.tool.clone()));
        }
        if self.fingerprint == key.fingerprint {
            return None;
        }
        if self.digests.is_empty() && self.actor == Actor::Unrecorded {
            return Some(Conflict::UnrecordedArguments);
        }
        let mut names: Vec<_> = self
            .digests
            .keys()
            .chain(key.digests.keys())
            .cloned()
            .collect();
        names.retain(|name| self.digests.get(name) != key.digests.get(name));
        names.sort_unstable();
        names.dedup();
        Some(Conflict::Arguments(names))
    }

    /// Writes the claim of a call that has no outcome yet, with a lease that ends at `until`.
    pub(crate) fn write_open(
        &self,
        rows: &mut Rows,
        row: &str,
        since: Timestamp,
        until: Timestamp,
    ) {
        let kind = match self.state {
            State::Planning if self.generation == 0 => Kind::Expiring,
            // Deleting it would lose the generation, and the next run would forward an old key.
            State::Planning => Kind::Lasting,
            _ => Kind::Unfinished,
        };
        let mut record = Record::new(kind, until);
        if let Some(run) = &self.run {
            record.scope = scope_hash(&run.call.scope);
        }
        record.data = to_json(self);
        record.since = since;
        rows.set(row, Some(record));
    }

    /// Records a success. The record's `since` becomes the time at which it was done.
    pub(crate) fn finish(mut self, rows: &mut Rows, row: &str, result: &str, retention: Duration) {
        self.state = State::Done;
        let (kind, keep, result) = match self.lifetime {
            Lifetime::Lasting => (Kind::Lasting, retention, Some(result.to_owned())),
            Lifetime::Retained => (Kind::Expiring, retention, Some(result.to_owned())),
            Lifetime::Brief => (Kind::Expiring, BRIEF, None),
        };
        self.write_closed(rows, row, kind, keep, result);
    }

    /// Leaves the outcome for an operator.
    pub(crate) fn abandon(mut self, rows: &mut Rows, row: &str, error: Option<&str>) {
        if let (Some(run), Some(error)) = (&mut self.run, error) {
            run.error.get_or_insert_with(|| error.to_owned());
        }
        let since = rows.get(row).map_or(rows.now(), |record| record.since);
        self.write_open(rows, row, since, rows.now());
    }

    /// Frees the key of a call that had no effect, and gives back what it had spent.
    pub(crate) fn free(mut self, rows: &mut Rows, row: &str) -> Result<(), StoreError> {
        for spent in self.run.iter().flat_map(|run| &run.spent) {
            spending::give_back(rows, spent)?;
        }
        if self.generation == 0 {
            rows.set(row, None);
        } else {
            self.state = State::Forgotten;
            self.write_closed(rows, row, Kind::Lasting, Duration::ZERO, None);
        }
        Ok(())
    }

    /// Frees the key of a call that was done. The next run forwards a new key.
    pub(crate) fn forget(mut self, rows: &mut Rows, row: &str) {
        self.state = State::Forgotten;
        self.generation = self.generation.saturating_add(1);
        self.write_closed(rows, row, Kind::Lasting, Duration::ZERO, None);
    }

    fn write_closed(
        mut self,
        rows: &mut Rows,
        row: &str,
        kind: Kind,
        keep: Duration,
        result: Option<String>,
    ) {
        self.run = None;
        let mut record = Record::new(kind, rows.now() + keep);
        if let Some(earlier) = rows.get(row) {
            record.scope.clone_from(&earlier.scope);
        }
        record.data = to_json(&self);
        record.result = result;
        record.since = rows.now();
        rows.set(row, Some(record));
    }

    pub(crate) fn is_open(&self) -> bool {
        matches!(
            self.state,
            State::Planning | State::Running | State::Repeating
        )
    }
}

/// Gives `owner` a whole `lease` again. Returns `false` if it no longer has an open claim in `row`.
pub(crate) fn renew(rows: &mut Rows, row: &str, owner: &str, lease: Duration) -> bool {
    let is_ours = Claim::owned(rows, row, owner).is_some_and(|claim| claim.is_open());
    let (true, Some(record)) = (is_ours, rows.get(row)) else {
        return false;
    };
    let mut record = record.clone();
    record.until = rows.now() + lease;
    rows.set(row, Some(record));
    true
}
