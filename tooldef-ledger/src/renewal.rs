//! Renews all of a ledger's leases from one task, so that a call needs no task of its own, and a
//! body that blocks its thread cannot let its lease lapse.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Weak};

use foldhash::fast::RandomState;
use futures_util::future::join_all;
use tokio::runtime::{self, Handle};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::Ledger;
use crate::claim;
use crate::ledger::{FIRST_RETRY, warn, within};
use crate::store::Purpose;
use crate::util::lock;

const LEASES_PER_UPDATE: usize = 64;

#[derive(Default)]
pub(crate) struct Renewals(Mutex<Leases>);

#[derive(Default)]
struct Leases {
    /// By their owners.
    due: HashMap<String, (Instant, Arc<Renewal>), RandomState>,
    /// A dispatcher may be used from several runtimes, of which some stand still or end.
    tasks: HashMap<runtime::Id, JoinHandle<()>, RandomState>,
}

/// A lease that is being renewed.
#[derive(Debug)]
pub struct Renewal {
    row: String,
    owner: String,
    ended: CancellationToken,
    is_stopped: AtomicBool,
}

impl Renewal {
    /// Lets the lease lapse, since its body has outlasted the ceiling.
    pub fn end(&self) {
        self.ended.cancel();
    }

    /// Cancelled when the lease has reached its ceiling, or has passed to somebody else.
    pub fn ended(&self) -> &CancellationToken {
        &self.ended
    }
}

impl Ledger {
    /// Keeps the lease that `owner` has had on `row` since `granted`.
    pub(crate) fn start_renewing(
        self: &Arc<Self>,
        row: &str,
        owner: &str,
        granted: Instant,
    ) -> Arc<Renewal> {
        let renewal = Arc::new(Renewal {
            row: row.to_owned(),
            owner: owner.to_owned(),
            ended: CancellationToken::new(),
            is_stopped: AtomicBool::new(false),
        });
        let due = granted + self.timing.renewal_period();
        let runtime = Handle::current();
        let mut leases = lock(&self.renewals.0);
        leases
            .due
            .insert(owner.to_owned(), (due, Arc::clone(&renewal)));
        if leases
            .tasks
            .get(&runtime.id())
            .is_none_or(JoinHandle::is_finished)
        {
            leases.tasks.retain(|_, task| !task.is_finished());
            let task = runtime.spawn(keep_renewing(Arc::downgrade(self), due));
            leases.tasks.insert(runtime.id(), task);
        }
        renewal
    }

    pub(crate) fn stop_renewing(&self, renewal: &Renewal) {
        renewal.is_stopped.store(true, SeqCst);
        lock(&self.renewals.0).due.remove(&renewal.owner);
    }

    /// The leases to renew now. Those that are nearly due come along, so that the task seldom wakes.
    fn take_due(&self) -> Vec<Arc<Renewal>> {
        let now = Instant::now();
        let period = self.timing.renewal_period();
        let mut taken = Vec::new();
        lock(&self.renewals.0).due.retain(|_, (due, renewal)| {
            if renewal.ended.is_cancelled() {
                return false;
            }
            if *due <= now + period / 4 {
                *due = now + period;
                taken.push(Arc::clone(renewal));
            }
            true
        });
        taken
    }

    /// Renews `renewals`. If that fails, they are due again at `retry`.
    async fn renew(&self, renewals: &[Arc<Renewal>], retry: Instant) -> bool {
        let lease = self.timing.lease;
        let keys = renewals.iter().map(|renewal| renewal.row.clone()).collect();
        let batch = renewals.to_vec();
        let update = self.update(Purpose::Maintain, keys, move |rows| {
            let mut lost = Vec::new();
            // A renewal that lands after an unknown outcome would make it look as if it still ran.
            for renewal in batch
                .iter()
                .filter(|renewal| !renewal.is_stopped.load(SeqCst))
            {
                if !claim::renew(rows, &renewal.row, &renewal.owner, lease) {
                    lost.push(renewal.owner.clone());
                }
            }
            lost
        });
        // One that hangs is given up when the next is due.
        let renewed = within(self.timing.renewal_period(), update).await;
        let mut leases = lock(&self.renewals.0);
        match renewed {
            Ok(lost) => {
                for (_, renewal) in lost.iter().filter_map(|owner| leases.due.remove(owner)) {
                    renewal.ended.cancel();
                }
                true
            }
            Err(error) => {
                for renewal in renewals {
                    if let Some((due, _)) = leases.due.get_mut(&renewal.owner) {
                        *due = retry;
                    }
                }
                drop(leases);
                warn("a lease was not renewed", &error);
                false
            }
        }
    }

    /// When the next lease is due. After `None` the task must end, and the next lease starts another.
    fn next_due(&self) -> Option<Instant> {
        let mut leases = lock(&self.renewals.0);
        let next = leases.due.values().map(|&(due, _)| due).min();
        if next.is_none() {
            leases.tasks.remove(&Handle::current().id());
        }
        next
    }
}

async fn keep_renewing(ledger: Weak<Ledger>, first: Instant) {
    let mut next = Some(first);
    let mut pause = FIRST_RETRY;
    while let Some(due) = next {
        sleep_until(due).await;
        let Some(ledger) = ledger.upgrade() else {
            return;
        };
        let retry = Instant::now() + pause.min(ledger.timing.renewal_period());
        let renewals = ledger.take_due();
        let batches = renewals.chunks(LEASES_PER_UPDATE);
        let renewed = join_all(batches.map(|batch| ledger.renew(batch, retry))).await;
        pause = if renewed.contains(&false) {
            ledger.timing.next_retry(pause)
        } else {
            FIRST_RETRY
        };
        next = ledger.next_due();
    }
}
