//! Lets the first call under a key run, and answers every other from the store.
//!
//! A keyed call moves to a task of its own, which claims its key, runs the
//! body and records the outcome, whether or not the caller is still there.

mod canonical;
mod claim;
mod key;
mod operator;
mod repeat;
mod resend;
mod task;

use std::sync::Arc;

use tokio::sync::oneshot;
use tracing::Instrument;

pub use operator::{Resolution, ResolveError, UnknownCall};
pub(crate) use operator::{list_unknown, resolve};

use crate::auth::Clearance;
use crate::envelope::{Envelope, Failure};
use crate::execute::{StopSignal, ValidatedCall};
use crate::tool::KeySource;
use key::Key;
use resend::Resend;
use task::{Answered, KeyedTask};

#[inline]
pub(crate) fn is_keyed(call: &ValidatedCall<'_>) -> bool {
    call.may_write() && (call.tool.options.key != KeySource::None || call.options.key.is_some())
}

/// Refuses a keyed call that would only wait in vain for the store. It comes before the
/// authorisers, since they often ask the same overloaded database.
pub(crate) fn check_backlog(call: &ValidatedCall<'_>) -> Result<(), Failure> {
    let checked = call.engine.records.check_backlog();
    checked.map_err(|overload| call.store_failure(overload))
}

pub(crate) async fn run_once(call: &ValidatedCall<'_>, clearance: Clearance) -> Envelope {
    let key = Key::derive(call);
    let resend = Arc::new(Resend::new(&call.engine.records, &key));
    let stop = StopSignal::default();
    let (reply, answer) = oneshot::channel();
    let task = KeyedTask::new(call.detach(), key, resend.clone(), stop.clone(), reply);
    tokio::spawn(task.run(clearance).in_current_span());
    call.begin();

    let mut caller = WaitingCaller {
        call,
        answer: Some(answer),
        resend,
        stop,
    };
    caller.answer().await.unwrap_or_else(|| {
        let failure = Failure::internal(call.name(), "the call's task was stopped");
        call.engine.failed(failure.possible_if(true))
    })
}

/// Tells the task if its caller goes away without an answer.
struct WaitingCaller<'a> {
    call: &'a ValidatedCall<'a>,
    /// `None` once the caller has its answer.
    answer: Option<oneshot::Receiver<Answered>>,
    resend: Arc<Resend>,
    stop: StopSignal,
}

impl WaitingCaller<'_> {
    async fn answer(&mut self) -> Option<Envelope> {
        let answer = self.answer.as_mut()?.await.ok()?;
        self.answer = None;
        Some(answer.envelope)
    }
}

impl Drop for WaitingCaller<'_> {
    fn drop(&mut self) {
        let Some(mut answer) = self.answer.take() else {
            return;
        };
        self.stop.stop_waiting();
        // The model may send its call again before the task is next polled, so this cannot wait.
        self.resend.leave_without_outcome();
        answer.close();
        if let Ok(unread) = answer.try_recv()
            && unread.is_final
        {
            task::report_late(self.call, &unread.envelope);
        }
    }
}
