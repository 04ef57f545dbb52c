//! A call whose claim, writes, approval, spending and result are one commit.
//!
//! Whatever does not reach that commit is rolled back as its lease is dropped.

use std::pin::pin;
use std::time::Duration;

use tooldef_ledger::Refusal;

use super::claim::{Claimant, Stop};
use crate::envelope::{Envelope, ErrorKind, Failure};
use crate::execute::{execute, next_pause, sleep};
use crate::util::{catch, random_fraction};

/// Of the calls that collide, one gets through each time, so this serves a good many at once.
const MAX_COLLISIONS: u32 = 20;
const PAUSE_PER_COLLISION: Duration = Duration::from_millis(5);

impl Claimant {
    pub(super) async fn run_in_transaction(&mut self) -> Envelope {
        let mut attempts = 0;
        let mut collisions = 0;
        loop {
            let mut envelope = self.transact(attempts).await;
            let has_run = envelope.attempts > 0;
            attempts = attempts.saturating_add(envelope.attempts);
            envelope.attempts = attempts;
            let call = &self.call;
            let pause = match envelope.failure() {
                Some(failure) if failure.is_possible() => None,
                Some(failure) if collisions < MAX_COLLISIONS && self.is_collision(failure) => {
                    collisions += 1;
                    Some((PAUSE_PER_COLLISION * collisions).mul_f64(random_fraction()))
                }
                Some(failure) if has_run => {
                    next_pause(call, failure, attempts.saturating_sub(collisions))
                }
                _ => None,
            };
            let Some(pause) = pause else {
                return envelope;
            };
            sleep(call, pause).await;
        }
    }

    /// Whether the database gave the transaction up for a deadlock or a serialisation failure.
    fn is_collision(&self, failure: &Failure) -> bool {
        let ledger = &self.call.engine.ledger;
        // A cause's `source` is the application's code, and so may panic.
        let is_retryable = catch(|| {
            failure
                .cause
                .as_deref()
                .is_some_and(|cause| ledger.is_retryable(cause))
        });
        is_retryable.unwrap_or(false)
    }

    async fn transact(&mut self, earlier_attempts: u32) -> Envelope {
        self.call.earlier_attempts = earlier_attempts;
        let (mut lease, cleared) = self.clear_in_draft().await;
        let call = &self.call;
        let (envelope, result) = match cleared {
            Ok(()) => {
                let result = execute(call).await;
                let has_succeeded = result.has_succeeded && result.outcome.is_ok();
                let envelope = result.into_envelope(call);
                if !has_succeeded {
                    return envelope;
                }
                let stored = envelope.to_stored();
                (envelope, Some(stored))
            }
            Err(held @ Stop::Refused(Refusal::Held(_))) => (self.stopped(held), None),
            Err(stop) => return self.stopped(stop),
        };
        let attempts = envelope.attempts;
        let has_result = result.is_some();
        call.note_lease();
        let commit = pin!(lease.commit(result));
        let committed = call.outlast(commit, |interrupt| {
            let failure = call.interrupted(interrupt, "it was being committed");
            call.failed(failure.possible_if(has_result), earlier_attempts + attempts)
        });
        let Err((error, may_have_landed)) = committed.await else {
            return envelope;
        };
        let text = if may_have_landed {
            "lost its database as it was being committed"
        } else {
            "was rolled back, because it could not be committed. Try later"
        };
        let failure = Failure::new(ErrorKind::Unavailable, format!("`{}` {text}", call.name()));
        call.failed(
            failure.caused_by(error).possible_if(may_have_landed),
            attempts,
        )
    }
}
