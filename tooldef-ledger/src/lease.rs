//! One call's hold on its key, its amounts and its yes, from asking for them to its outcome.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::time::Instant;

use crate::admission::Admission;
use crate::decision::{self, Request, decide};
use crate::ledger::warn;
use crate::store::{Purpose, Rows, StoreError, Update};
use crate::util::{lock, random_token};
use crate::{
    Answer, Entry, FormerApproval, Grant, Ledger, Refusal, Renewal, SharedTransaction, Terms,
};
use crate::{approval, claim, legacy};

/// How a call ended.
#[derive(Clone, Debug)]
pub enum Ending {
    /// Its body succeeded, and a repeat is given this.
    Done(String),
    /// It may have had an effect. This is its error, if it gave one.
    Unknown(Option<String>),
    /// It had no effect, so its key and its amounts are free again.
    NoEffect,
    /// It was refused before its body, so its yes is free again too.
    NotBegun,
}

/// Whatever a call has taken is given back when this is dropped, until the call is allowed to run.
/// From then on, dropping it leaves an unknown outcome.
pub struct Lease {
    ledger: Arc<Ledger>,
    request: Arc<Request>,
    /// Every row that the call may read or change.
    rows: Vec<String>,
    place: Place,
    /// Set by a decision that takes something, even if the store's answer is then lost.
    may_hold: Arc<AtomicBool>,
    ending_on_drop: Ending,
    renewal: Option<Arc<Renewal>>,
    /// A lease can be dropped outside any runtime.
    runtime: Handle,
}

/// Where decisions are made.
enum Place {
    Store,
    /// On a copy of the rows, which only a commit writes.
    Draft {
        rows: Rows,
        transaction: Option<SharedTransaction>,
    },
}

impl Lease {
    /// A lease that holds nothing yet. `accounts` are those of the caps that the call spends from,
    /// and `former` is the approval that it comes with, if that is of format version 1.
    pub fn new(
        ledger: &Arc<Ledger>,
        entry: Arc<Entry>,
        accounts: Vec<String>,
        former: Option<&FormerApproval>,
    ) -> Self {
        let mut rows = accounts;
        rows.extend(entry.key().map(str::to_owned));
        rows.extend(entry.approval.iter().map(|key| key.row.clone()));
        rows.extend(former.map(|former| former.row.clone()));
        let request = Request {
            entry,
            owner: random_token(),
            timing: ledger.timing,
            former_row: None,
            written: Arc::default(),
        };
        Self {
            ledger: Arc::clone(ledger),
            request: Arc::new(request),
            rows,
            place: Place::Store,
            may_hold: Arc::default(),
            ending_on_drop: Ending::NotBegun,
            renewal: None,
            runtime: Handle::current(),
        }
    }

    /// Makes it a dry run, which writes nothing.
    ///
    /// # Errors
    ///
    /// The store failed.
    pub async fn in_draft(&mut self) -> Result<(), StoreError> {
        self.prepare().await?;
        self.place = Place::Draft {
            rows: self.ledger.read(&self.rows).await?,
            transaction: None,
        };
        Ok(())
    }

    /// Opens a transaction, after any other call that has its rows. Nothing is written unless it is
    /// [committed](Self::commit).
    ///
    /// # Errors
    ///
    /// The store failed, or the rows stayed locked for longer than `patience`.
    pub async fn in_transaction(
        &mut self,
        patience: Duration,
    ) -> Result<SharedTransaction, StoreError> {
        self.prepare().await?;
        self.rows.sort_unstable();
        self.rows.dedup();
        let (rows, transaction) = self.ledger.begin(&self.rows, patience).await?;
        self.place = Place::Draft {
            rows,
            transaction: Some(transaction.clone()),
        };
        Ok(transaction)
    }

    /// Claims the call's key and, given its `terms`, all else that it needs to run.
    ///
    /// # Errors
    ///
    /// The call may not go on.
    pub async fn claim(&mut self, terms: Option<Terms>) -> Result<Grant, Refusal> {
        if let Place::Draft { rows, .. } = &mut self.place {
            return decide(rows, &self.request, terms.as_ref());
        }
        let has_terms = terms.is_some();
        let terms = Arc::new(terms);
        // A call that has its key already must not queue behind a burst of new ones.
        let admission = match self.renewal {
            Some(_) => None,
            None => Some(self.ledger.limiter.admit().await?),
        };
        self.prepare().await?;
        let mut asked = Instant::now();
        let grant = self.decide_in_store(admission, &terms).await?;
        if let Some(row) = self.request.entry.key() {
            // An answer that was slow to come may be for a lease that has since lapsed.
            if asked.elapsed() > self.ledger.timing.renewal_period() {
                asked = Instant::now();
                self.confirm(row).await?;
            }
            if self.renewal.is_none() {
                self.renewal = Some(self.ledger.start_renewing(row, &self.request.owner, asked));
            }
        }
        if has_terms {
            self.ending_on_drop = Ending::Unknown(None);
        }
        Ok(grant)
    }

    /// Whether it decides on a copy of its rows, which nobody else can change.
    pub fn is_draft(&self) -> bool {
        matches!(self.place, Place::Draft { .. })
    }

    /// The renewal of its claim, if it has one in the store.
    pub fn renewal(&self) -> Option<&Arc<Renewal>> {
        self.renewal.as_ref()
    }

    /// Closes the call's approval with a person's no.
    ///
    /// # Errors
    ///
    /// It was answered before, or the store failed.
    pub async fn withdraw(self, no: Answer) -> Result<(), Refusal> {
        self.ledger.catch_up(self.first_row()).await?;
        let request = Arc::clone(&self.request);
        self.ledger
            .update(Purpose::Maintain, self.rows.clone(), move |rows| {
                approval::withdraw(rows, &request, &no)
            })
            .await?
    }

    /// Puts the call back among those that wait, in place of its `yes`.
    ///
    /// # Errors
    ///
    /// The store failed.
    pub async fn reopen(self, yes: Answer) -> Result<(), StoreError> {
        let Some(key) = &self.request.entry.approval else {
            return Ok(());
        };
        let row = key.row.clone();
        let keys = vec![row.clone()];
        self.ledger
            .update(Purpose::Maintain, keys, move |rows| {
                approval::reopen(rows, &row, &yes)
            })
            .await?
    }

    /// Records how the call ended. If the store is away, the write is repeated until it lands.
    pub async fn settle(mut self, ending: Ending) {
        if let Some(renewal) = self.renewal.take() {
            self.ledger.stop_renewing(&renewal);
        }
        self.ending_on_drop = ending;
        if let Some(update) = self.settlement() {
            match self.ledger.ask(|store| store.update(update)).await {
                Ok(()) => self.may_hold.store(false, SeqCst),
                Err(error) => warn("an outcome is not recorded yet", &error),
            }
        }
    }

    /// Commits its transaction: with the call's `result`, or else with only its open approval.
    ///
    /// # Errors
    ///
    /// The commit failed. The flag says whether it may have landed all the same, which happens only
    /// if the store then stays away.
    pub async fn commit(&mut self, result: Option<String>) -> Result<(), (StoreError, bool)> {
        let Place::Draft {
            rows,
            transaction: Some(transaction),
        } = &mut self.place
        else {
            return Err((StoreError::new("the call has no transaction"), false));
        };
        let has_result = result.is_some();
        if let Some(result) = result {
            let settled = decision::settle(rows, &self.request, &Ending::Done(result));
            settled.map_err(|error| (error, false))?;
        }
        let Err(error) = self.ledger.commit(transaction, rows).await else {
            return Ok(());
        };
        if !has_result {
            return Err((error, false));
        }
        match self
            .ledger
            .has_committed(self.first_row(), &self.request.owner)
            .await
        {
            Some(true) => Ok(()),
            Some(false) => Err((error, false)),
            None => Err((error, true)),
        }
    }

    /// The row in which a repeat of the call would find it.
    fn first_row(&self) -> &str {
        let entry = &self.request.entry;
        let approval = entry.approval.as_ref().map_or("", |key| &key.row);
        entry.key().unwrap_or(approval)
    }

    async fn prepare(&mut self) -> Result<(), StoreError> {
        self.ledger.catch_up(self.first_row()).await?;
        if self.request.former_row.is_none()
            && self.renewal.is_none()
            && let Some(key) = &self.request.entry.key
            && let Some(row) = legacy::find_claim(&self.ledger, key).await?
        {
            self.rows.push(row.clone());
            Arc::make_mut(&mut self.request).former_row = Some(row);
        }
        Ok(())
    }

    /// Renews the claim in `row` at once, unless it has passed to somebody else.
    async fn confirm(&self, row: &str) -> Result<(), Refusal> {
        let request = Arc::clone(&self.request);
        let row = row.to_owned();
        let renewed = self
            .ledger
            .update(Purpose::Maintain, vec![row.clone()], move |rows| {
                claim::renew(rows, &row, &request.owner, request.timing.lease)
            });
        if renewed.await? {
            return Ok(());
        }
        Err(Refusal::Doubtful(StoreError::new(
            "the key was taken over before the body could start",
        )))
    }

    async fn decide_in_store(
        &self,
        admission: Option<Admission>,
        terms: &Arc<Option<Terms>>,
    ) -> Result<Grant, Refusal> {
        let request = Arc::clone(&self.request);
        let terms = Arc::clone(terms);
        let may_hold = Arc::clone(&self.may_hold);
        let purpose = match self.renewal {
            Some(_) => Purpose::Maintain,
            None => Purpose::Begin,
        };
        let decided = self
            .ledger
            .update_with(admission, purpose, self.rows.clone(), move |rows| {
                let decided = decide(rows, &request, Option::as_ref(&terms));
                may_hold.fetch_or(decided.is_ok(), SeqCst);
                decided
            });
        let decided = decided.await?;
        if matches!(decided, Err(Refusal::Held(_) | Refusal::Denied(_))) {
            self.may_hold.store(false, SeqCst);
        }
        decided
    }

    /// The update that records `ending_on_drop`, unless there is nothing to record.
    fn settlement(&self) -> Option<Update> {
        let ending = &self.ending_on_drop;
        let key = self.request.entry.key();
        if !self.may_hold.load(SeqCst) {
            return None;
        }
        // A success changes only its own row, and need not wait for the lock on a busy cap.
        let (purpose, rows) = match ending {
            Ending::Done(_) => (Purpose::Finish, vec![key?.to_owned()]),
            Ending::Unknown(_) => (Purpose::Maintain, vec![key?.to_owned()]),
            Ending::NoEffect if key.is_none() => return None,
            Ending::NoEffect | Ending::NotBegun => (Purpose::Maintain, self.rows.clone()),
        };
        let request = Arc::clone(&self.request);
        let ending = ending.clone();
        let mut update = Update::new(purpose, rows, move |rows| {
            match decision::settle(rows, &request, &ending) {
                Ok(false) if purpose == Purpose::Finish => {
                    let tool = &request.entry.call.tool;
                    tracing::warn!(target: "tooldef", tool, "an outcome came after its key was taken over");
                }
                Ok(_) => {}
                Err(error) => warn("an outcome was not recorded", &error),
            }
        });
        if purpose == Purpose::Finish
            && let Some(written) = &*lock(&self.request.written)
        {
            update.open_claim = Some(Arc::clone(&written.rows));
        }
        Some(update)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(renewal) = &self.renewal {
            self.ledger.stop_renewing(renewal);
        }
        if let Place::Draft {
            transaction: Some(transaction),
            ..
        } = &self.place
        {
            drop(transaction.take());
        }
        if let Some(update) = self.settlement() {
            let row = self.first_row().to_owned();
            self.ledger.write_later(&self.runtime, row, update, || {});
        }
    }
}
