//! The task that owns a claim. It runs the body, answers the caller and records the outcome,
//! whether or not the caller is still there.

use std::future::pending;
use std::pin::pin;
use std::sync::Arc;

use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::attempt::attempt;
use super::job::Keyed;
use super::lease::{Lease, Settlement, Unused};
use super::run::Straggler;
use super::{Job, doubt, observe, run};
use crate::failure::Failure;
use crate::keys::{Key, StoredResult, warn};
use crate::store::StoreError;
use crate::support::{FOREVER, first};
use crate::{Effect, Envelope};

struct Owner {
    job: Job<'static>,
    key: Key,
    lease: Lease,
    keyed: Arc<Keyed>,
}

pub(super) async fn run(job: &Job<'_>, key: Key, lease: Unused) -> Envelope {
    let abandoned = CancellationToken::new();
    let caller = abandoned.clone().drop_guard();
    let mut detached = job.detach();
    let keyed = Arc::new(Keyed {
        forwarded: key.forwarded(),
        abandoned,
        lapsed: CancellationToken::new(),
    });
    detached.keyed = Some(keyed.clone());
    let (reply, answer) = oneshot::channel();
    let task = async move {
        if let Some(lease) = lease.begin() {
            let job = detached;
            Owner {
                job,
                key,
                lease,
                keyed,
            }
            .own(reply)
            .await;
        }
    };
    tokio::spawn(task.in_current_span());
    let answer = answer.await;
    caller.disarm();
    answer.unwrap_or_else(|_| {
        let failure = Failure::internal(job.name(), "the call's task was stopped");
        job.shared.failed(failure.possible_if(true))
    })
}

impl Owner {
    async fn own(self, reply: oneshot::Sender<Envelope>) {
        let renewals = async {
            self.lease.keep().await;
            self.keyed.lapsed.cancel();
            pending().await
        };
        let (envelope, caller) = first(self.run_to_end(reply), renewals).await;
        let settlement = match envelope.effect() {
            Some(Effect::None) => Settlement::Released,
            _ if doubt::is_left_by(&envelope) => Settlement::Unknown,
            _ => Settlement::Finished(StoredResult::write_envelope(&envelope)),
        };

        let job = &self.job;
        let late = caller.is_none();
        let mut recording = pin!(self.record(&settlement, late));
        let mut recorded = None;
        if let Some(caller) = caller {
            if matches!(settlement, Settlement::Unknown) {
                doubt::raise(job, &self.key, FOREVER).tried(job).await;
            }
            // Written before the caller hears of it, so that no acknowledged result is lost. If the
            // store is away or the call must end, the caller still gets the truth.
            recorded = job.race(&mut recording, || job.deadline()).await.ok();
            let _ = caller.send(envelope);
        }
        let recorded = match recorded {
            Some(recorded) => recorded,
            None => recording.await,
        };
        if let Err(error) = recorded {
            warn("an outcome is not recorded yet", &error);
            let again = || self.record(&settlement, late);
            (job.settings().persist(job.settings().lease_ceiling, again)).await;
        }
    }

    /// The call's true outcome, and the caller unless it has had its answer.
    async fn run_to_end(
        &self,
        reply: oneshot::Sender<Envelope>,
    ) -> (Envelope, Option<oneshot::Sender<Envelope>>) {
        let job = &self.job;
        let mut run = run::run(job, attempt(job, 1).await).await;
        run.earlier_effect |= self.lease.inherited;
        let (envelope, straggler) = run.into_envelope(job);
        let Some(straggler) = straggler else {
            return (envelope, Some(reply));
        };
        doubt::raise(job, &self.key, FOREVER).tried(job).await;
        let _ = reply.send(envelope);
        let late = self.outwait(straggler).await;
        observe::ended_late(job, &late);
        (late, None)
    }

    async fn outwait(&self, straggler: Straggler) -> Envelope {
        let context = straggler.body.context();
        let pass_on_cancellation = async {
            self.job.cancelled().await;
            if let Some(context) = context {
                context.cancellation().cancel();
            }
            pending().await
        };
        first(straggler.end(&self.job), pass_on_cancellation).await
    }

    /// `late` says that a doubt was raised when the caller was answered.
    async fn record(&self, settlement: &Settlement, late: bool) -> Result<(), StoreError> {
        if !self.lease.settle(settlement).await? {
            let tool = self.job.name();
            tracing::warn!(target: "tooldef", tool, "an outcome came after its key was taken over");
        } else if late && !matches!(settlement, Settlement::Unknown) {
            let unseen = matches!(settlement, Settlement::Finished(_));
            doubt::settle(&self.job, &self.key, unseen);
        }
        Ok(())
    }
}
