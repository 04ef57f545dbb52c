//! Claims that the store may hold although nothing ran under them.
//!
//! Say that a claim lands, its answer is lost, and the store then stays away for longer than the
//! lease. The caller was told "not run, try later", but the record now reads as an unknown outcome.
//! Only this process knows better, so it keeps trying to give the claim back for as long as it lives.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, Weak};

use tokio::task::JoinHandle;
use tokio::time::sleep;

use super::{FIRST_RETRY, Lease, Records};
use crate::util::lock;

/// In an outage every keyed call adds one. The first are kept, since they are the likeliest to
/// have reached the store.
const MAX_UNRELEASED: usize = 4096;

#[derive(Default)]
pub(super) struct Unreleased(Mutex<Queue>);

#[derive(Default)]
struct Queue {
    leases: VecDeque<Lease>,
    sweeper: Option<JoinHandle<()>>,
}

impl Records {
    /// Gives an unused claim back once the store answers again.
    pub(crate) fn release_later(self: &Arc<Self>, lease: Lease) {
        let mut queue = lock(&self.unreleased.0);
        if queue.leases.len() < MAX_UNRELEASED {
            queue.leases.push_back(lease);
        }
        // A sweeper also ends when its runtime does, and the dispatcher may outlive that.
        if queue.sweeper.as_ref().is_none_or(JoinHandle::is_finished) {
            queue.sweeper = Some(tokio::spawn(sweep(Arc::downgrade(self))));
        }
    }

    /// The lease that `owner` stands for, if it is one that we have yet to give back.
    pub(crate) fn unreleased(&self, owner: &str) -> Option<Lease> {
        let queue = lock(&self.unreleased.0);
        queue
            .leases
            .iter()
            .find(|lease| lease.owner == owner)
            .cloned()
    }
}

async fn sweep(records: Weak<Records>) {
    let mut pause = FIRST_RETRY;
    loop {
        sleep(pause).await;
        let Some(records) = records.upgrade() else {
            return;
        };
        pause = records.timing.next_retry(pause);
        loop {
            let Some(lease) = records.unreleased.next() else {
                return;
            };
            let released = lease.settle(&records, &lease.unused()).await;
            let mut queue = lock(&records.unreleased.0);
            queue.leases.pop_front();
            if released.is_err() {
                queue.leases.push_back(lease);
                break;
            }
        }
    }
}

impl Unreleased {
    /// After `None`, the sweeper must end. Deciding that under the lock leaves no lease behind.
    fn next(&self) -> Option<Lease> {
        let mut queue = lock(&self.0);
        if queue.leases.is_empty() {
            queue.sweeper = None;
        }
        queue.leases.front().cloned()
    }
}
