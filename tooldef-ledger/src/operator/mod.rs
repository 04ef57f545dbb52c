//! What people do to the ledger: answer held calls, resolve unknown outcomes and forget keys.

mod desk;
mod unknown;

use std::sync::{Arc, Mutex};

use tokio::runtime::Handle;

pub use desk::{ApprovalId, DeskError};
pub use unknown::{Resolution, ResolveError, UnknownCall};

use crate::approval::{self, Approval};
use crate::claim::{Claim, State};
use crate::store::{Kind, Listing, Purpose, Record, Rows, StoreError, Update, scope_hash};
use crate::util::{Hasher, is_token, lock, random_token};
use crate::{Entry, HeldCall, Ledger, legacy, spending};

const ROW_DIGITS: usize = 64;

fn run_id(row: &str, claim: &Claim) -> String {
    let mut run = Hasher::new("run").text(&claim.owner).finish();
    run.truncate(16);
    format!("{row}{run}")
}

/// An id comes from outside, and a store need not take any text but a hash.
fn row_of(id: &str) -> &str {
    match id.get(..ROW_DIGITS) {
        Some(row) if is_token(row) => row,
        _ => "",
    }
}

fn is_unknown(rows: &Rows, record: &Record) -> bool {
    record.kind == Kind::Unfinished && record.until <= rows.now()
}

/// The first of `keys` that has a record, with that record and its claim.
fn first_claim<'k>(rows: &Rows, keys: &'k [String]) -> Result<(&'k str, Record, Claim), DeskError> {
    for key in keys {
        if let Some(record) = rows.get(key) {
            return Ok((key, record.clone(), Claim::read(key, record)?));
        }
    }
    Err(DeskError::NotFinished)
}

impl Ledger {
    /// Up to `limit` unknown outcomes whose ids come after `after`, of one scope or of all.
    pub async fn unknown(
        &self,
        scope: Option<&str>,
        after: &str,
        limit: usize,
    ) -> Result<Vec<UnknownCall>, StoreError> {
        let scope = scope.map(scope_hash);
        let listing = Listing::Unknown {
            scope: scope.as_deref(),
            after: row_of(after),
        };
        let rows = self.ask(|store| store.list(listing, limit)).await?;
        rows.iter()
            .map(|(row, record)| UnknownCall::read(row, record))
            .collect()
    }

    /// The unknown outcome `id`.
    pub async fn find_unknown(&self, id: &str) -> Result<UnknownCall, ResolveError> {
        let row = row_of(id);
        if row.is_empty() {
            return Err(ResolveError::NotUnknown);
        }
        let rows = self.read(&[row.to_owned()]).await?;
        if let Some(new_row) = legacy::moved_to(&rows, row) {
            return Box::pin(self.find_unknown(&id.replacen(row, &new_row, 1))).await;
        }
        let record = rows.get(row).filter(|record| is_unknown(&rows, record));
        let outcome = UnknownCall::read(row, record.ok_or(ResolveError::NotUnknown)?)?;
        if outcome.id() != id {
            return Err(ResolveError::NotUnknown);
        }
        Ok(outcome)
    }

    /// Records that a call was done with `result` or, given none, that it had no effect.
    pub async fn resolve(
        self: &Arc<Self>,
        outcome: &UnknownCall,
        result: Option<String>,
        recorded: impl FnOnce(()) + Send + 'static,
    ) -> Result<(), ResolveError> {
        let id = outcome.id().to_owned();
        let mut keys = vec![outcome.key().to_owned()];
        keys.extend_from_slice(&outcome.accounts);
        let retention = self.timing.retention;
        let act = random_token();
        let resolve = move |rows: &mut Rows, has_tried: bool| {
            let row = row_of(&id);
            let Some(record) = rows.get(row) else {
                // A key that was freed has no record in which to find our own act.
                if has_tried && result.is_none() {
                    return Ok(());
                }
                return Err(ResolveError::NotUnknown);
            };
            let mut claim = Claim::read(row, record)?;
            if claim.owner == act {
                return Ok(());
            }
            if !is_unknown(rows, record) || run_id(row, &claim) != id {
                return Err(ResolveError::NotUnknown);
            }
            // The first owner may only have stalled, and must not record over the operator's word.
            claim.owner.clone_from(&act);
            match &result {
                Some(result) => claim.finish(rows, row, result, retention),
                None => claim.free(rows, row)?,
            }
            Ok(())
        };
        self.act(keys, resolve, ResolveError::NotUnknown, recorded)
            .await
    }

    /// Frees the key of `entry`, whose call was done.
    pub async fn forget(
        self: &Arc<Self>,
        entry: Entry,
        recorded: impl FnOnce(()) + Send + 'static,
    ) -> Result<(), DeskError> {
        let key = entry.key.ok_or(DeskError::NotFinished)?;
        let former_row = legacy::find_claim(self, &key).await?;
        let mut keys = vec![key.row.clone()];
        keys.extend(former_row);
        // A write that is repeated after its answer was lost must not forget a later run.
        let (_, _, seen) = first_claim(&self.read(&keys).await?, &keys)?;
        let act = random_token();
        let candidates = keys.clone();
        let forget = move |rows: &mut Rows, has_tried: bool| {
            let (row, record, mut claim) = first_claim(rows, &candidates)?;
            if claim.owner == act || (has_tried && claim.generation > seen.generation) {
                return Ok(());
            }
            if claim.owner != seen.owner || claim.state != State::Done {
                return Err(DeskError::NotFinished);
            }
            rows.set(row, None);
            rows.set(&key.row, Some(record));
            claim.owner.clone_from(&act);
            claim.forget(rows, &key.row);
            Ok(())
        };
        self.act(keys, forget, DeskError::NotFinished, recorded)
            .await
    }

    /// Up to `limit` of the calls that wait for a person in `scope`, the oldest first.
    pub async fn waiting(&self, scope: &str, limit: usize) -> Result<Vec<HeldCall>, StoreError> {
        let scope = scope_hash(scope);
        let listing = Listing::Waiting { scope: &scope };
        let rows = self.ask(|store| store.list(listing, limit)).await?;
        let mut waiting = Vec::new();
        for (row, record) in rows.iter() {
            waiting.push(Approval::from_record(record)?.into_held(row, rows.now()));
        }
        Ok(waiting)
    }

    /// Records the answer of `by` to the showing `id`. It is yes unless there is a `refusal`.
    pub async fn answer(
        self: &Arc<Self>,
        scope: &str,
        id: ApprovalId,
        (by, refusal): (String, Option<String>),
        recorded: impl FnOnce(HeldCall) + Send + 'static,
    ) -> Result<(), DeskError> {
        let (row, ticket) = id.row_and_ticket();
        let scope = scope_hash(scope);
        let act = random_token();
        let state = match refusal {
            Some(reason) => approval::State::Refused { reason, act },
            None => approval::State::Approved { by, act },
        };
        let keys = vec![row.clone()];
        let answer = move |rows: &mut Rows, _| {
            let record = rows.get(&row).filter(|record| record.scope == scope);
            let found = record.and_then(|record| Approval::from_record(record).ok());
            let found = found.filter(|approval| approval.ticket == ticket);
            let mut approval = found.ok_or(DeskError::NotWaiting)?;
            if approval.state != state {
                if !approval.is_waiting() {
                    return Err(DeskError::NotWaiting);
                }
                if let approval::State::Approved { by, .. } = &state
                    && approval.holds.is_review
                    && !approval.is_reviewer(Some(by))
                {
                    return Err(DeskError::NeedsReviewer);
                }
                approval.state = state.clone();
                approval.write(rows, &row);
            }
            Ok(approval.into_held(&row, rows.now()))
        };
        self.act(keys, answer, DeskError::NotWaiting, recorded)
            .await
    }

    /// What counts against each of `accounts`.
    pub async fn spent(&self, accounts: &[String]) -> Result<Vec<u64>, StoreError> {
        let rows = self.read(accounts).await?;
        accounts
            .iter()
            .map(|account| spending::total(&rows, account))
            .collect()
    }

    /// Applies an act, and calls `recorded` once it is known to have landed, even if the store's
    /// first answer is lost or the operator's request is dropped. `decide` is told whether an earlier
    /// try may have landed. If the store never calls it, the act is `stale`.
    async fn act<T: Send + 'static, E: From<StoreError> + Send + 'static>(
        self: &Arc<Self>,
        keys: Vec<String>,
        decide: impl Fn(&mut Rows, bool) -> Result<T, E> + Send + Sync + 'static,
        stale: E,
        recorded: impl FnOnce(T) + Send + 'static,
    ) -> Result<(), E> {
        let latest = Arc::new(Mutex::new(None::<Result<T, E>>));
        let slot = Arc::clone(&latest);
        let row = keys.first().cloned().unwrap_or_default();
        let update = Update::new(Purpose::Finish, keys.clone(), move |rows| {
            let mut slot = lock(&slot);
            *slot = Some(decide(rows, matches!(*slot, Some(Ok(_)))));
        });
        let ledger = Arc::clone(self);
        let drain_guard = self.drain_guard();
        let task = tokio::spawn(async move {
            let _drain_guard = drain_guard;
            let first_try = update.clone();
            let written = ledger.update(Purpose::Finish, keys, move |rows| first_try.apply(rows));
            let written = written.await;
            let may_have_landed = matches!(*lock(&latest), Some(Ok(_)));
            let conclude = move || {
                let decided = lock(&latest).take();
                decided.unwrap_or(Err(stale)).map(recorded)
            };
            let Err(error) = written else {
                return conclude();
            };
            if may_have_landed {
                ledger.write_later(&Handle::current(), row, update, || drop(conclude()));
            }
            Err(error.into())
        });
        task.await.map_err(StoreError::new)?
    }
}
