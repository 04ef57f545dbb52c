//! The task that owns a claim. It runs the body, answers the caller and records the outcome,
//! whether or not the caller is still there.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::attempt::attempt;
use super::job::Keyed;
use super::lease::{Lease, Settlement, Unused, warn};
use super::run::Straggler;
use super::{Job, doubt, observe, run};
use crate::failure::Failure;
use crate::keys::{Key, StoredResult};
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
        let (envelope, reply) = first(self.run_to_end(reply), renewals).await;

        let settlement = match envelope.effect() {
            Some(Effect::None) => Settlement::Released,
            _ if doubt::is_left_by(&envelope) => Settlement::Unknown,
            _ => Settlement::Finished(StoredResult::write_envelope(&envelope)),
        };
        // Written before the caller hears of it, so that no acknowledged result can be lost. If
        // the store is away, the caller still gets the truth, and the write is tried again.
        let late = reply.is_none();
        let recorded = self.record(&settlement, late).await;
        let unheard = reply.is_some_and(|reply| reply.send(envelope).is_err());
        let settings = self.job.settings();
        if unheard && matches!(settlement, Settlement::Finished(_)) {
            let raise = || doubt::raise(settings, &self.key, settings.retention);
            self.lease.persist(settings.lease, raise).await;
        }
        if let Err(error) = recorded {
            warn("an outcome is not recorded yet", &error);
            self.lease
                .persist(settings.lease_ceiling, || self.record(&settlement, late))
                .await;
        }
    }

    /// The call's true outcome, and the caller unless it has had its answer.
    async fn run_to_end(
        &self,
        reply: oneshot::Sender<Envelope>,
    ) -> (Envelope, Option<oneshot::Sender<Envelope>>) {
        let mut run = run::run(&self.job, attempt(&self.job, 1).await).await;
        run.earlier_effect |= self.lease.inherited;
        let (envelope, straggler) = run.into_envelope(&self.job);
        let Some(straggler) = straggler else {
            return (envelope, Some(reply));
        };
        let settings = self.job.settings();
        let raise = || doubt::raise(settings, &self.key, FOREVER);
        let raised = raise().await.is_ok();
        let _ = reply.send(envelope);
        let keep_trying = async {
            if !raised {
                self.lease.persist(settings.lease_ceiling, raise).await;
            }
            pending().await
        };
        let late = first(self.outwait(straggler), keep_trying).await;
        observe::ended_late(&self.job, &late);
        if !raised {
            // Its model is still in doubt, whatever the outcome.
            self.lease.persist(settings.lease_ceiling, raise).await;
        }
        (late, None)
    }

    async fn outwait(&self, straggler: Straggler) -> Envelope {
        let context = straggler.body.context();
        let stop = async {
            first(self.job.cancelled(), self.keyed.lapsed.cancelled()).await;
            if let Some(context) = context {
                context.cancellation().cancel();
            }
            pending().await
        };
        first(straggler.end(&self.job), stop).await
    }

    /// `late` says that a doubt was raised when the caller was answered.
    async fn record(&self, settlement: &Settlement, late: bool) -> Result<(), StoreError> {
        let settings = self.job.settings();
        let keep = match settlement {
            Settlement::Finished(_) => settings.retention,
            Settlement::Released => Duration::ZERO,
            Settlement::Unknown => FOREVER,
        };
        if matches!(settlement, Settlement::Unknown) {
            doubt::raise(settings, &self.key, keep).await?;
        }
        if !self.lease.settle(settlement).await? {
            let tool = self.job.name();
            tracing::warn!(target: "tooldef", tool, "an outcome came after its key was taken over");
        } else if late {
            doubt::expire(settings, &self.key, keep).await?;
        }
        Ok(())
    }
}
