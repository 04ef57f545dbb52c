//! One run of the loop.

use std::future::pending;
use std::ops::ControlFlow::{self, Break, Continue};
use std::pin::pin;

use futures_util::future::{Either, select};
use serde_json::Value;
use tokio::time::{Instant, sleep_until};

use super::repeats::Repeats;
use super::suspended::Slot;
use super::{Agent, Ending, Event, Model, Run, Suspended, Verdict};
use crate::provider::{Answer, Prompt, Stop, Turn};
use crate::{CancellationToken, Envelope, Session, ToolCall};

pub(super) struct Rounds<'a, M, S> {
    agent: &'a Agent<M, S>,
    /// The caller's session, under `halt`.
    session: Session<S>,
    /// Cancelled with the caller's token, or at the deadline.
    halt: CancellationToken,
    cancellation: Option<CancellationToken>,
    deadline: Option<Instant>,
    history: Vec<Value>,
    rounds: u32,
    repeats: Repeats,
}

impl<'a, M: Model, S: Send + Sync + 'static> Rounds<'a, M, S> {
    pub(super) fn new(
        agent: &'a Agent<M, S>,
        session: &Session<S>,
        history: Vec<Value>,
        rounds: u32,
    ) -> Self {
        let cancellation = session.cancellation().cloned();
        let halt = cancellation
            .as_ref()
            .map(CancellationToken::child_token)
            .unwrap_or_default();
        // The timer rounds a deadline up, which must not overflow either.
        let is_in_reach = |time: &std::time::Duration| time.as_secs() <= u32::MAX.into();
        Self {
            agent,
            session: session.clone().with_cancellation(halt.clone()),
            halt,
            cancellation,
            deadline: agent
                .deadline
                .filter(is_in_reach)
                .and_then(|time| Instant::now().checked_add(time)),
            history,
            rounds,
            repeats: Repeats::default(),
        }
    }

    pub(super) async fn run(mut self) -> Run<M::Error> {
        loop {
            if let Break(ending) = self.round().await {
                return self.end(ending);
            }
        }
    }

    pub(super) async fn resume(
        mut self,
        mut slots: Vec<Slot>,
        verdicts: Vec<Verdict>,
    ) -> Run<M::Error> {
        let waiting = slots.iter().enumerate();
        let waiting = waiting.filter_map(|(index, slot)| Some((index, slot.pending.as_ref()?)));
        let decided = waiting
            .zip(verdicts)
            .filter_map(|((index, call), verdict)| match verdict {
                Verdict::Approve => Some((index, call.approve())),
                Verdict::Refuse(reason) => Some((index, call.refuse(reason))),
                Verdict::Wait => None,
            });
        let calls: Vec<_> = decided.collect();
        let indexes: Vec<_> = calls.iter().map(|(index, _)| *index).collect();
        for (index, envelope) in indexes.into_iter().zip(self.dispatch(calls).await) {
            if let Some(slot) = slots.get_mut(index) {
                slot.answer.fill(self.agent.provider(), &envelope);
                slot.pending = envelope.pending().cloned();
            }
        }
        match self.append(slots) {
            Break(ending) => self.end(ending),
            Continue(()) => self.run().await,
        }
    }

    fn end(self, ending: Ending<M::Error>) -> Run<M::Error> {
        Run {
            ending,
            history: self.history,
            rounds: self.rounds,
        }
    }

    async fn round(&mut self) -> ControlFlow<Ending<M::Error>> {
        self.check_time()?;
        if self.rounds >= self.agent.max_rounds {
            return Break(Ending::RoundLimit);
        }
        self.rounds += 1;
        let turn = self.ask().await?;
        self.history.extend_from_slice(turn.messages());
        let text = || turn.text().to_owned();
        match turn.stop() {
            _ if !turn.calls().is_empty() => self.answer(&turn).await,
            Stop::Paused => Continue(()),
            Stop::Complete => Break(Ending::Answer(text())),
            stop => Break(Ending::Unfinished { stop, text: text() }),
        }
    }

    async fn ask(&self) -> ControlFlow<Ending<M::Error>, Turn> {
        let Agent {
            listener, model, ..
        } = self.agent;
        listener(Event::Asking { round: self.rounds });
        let tools = self.agent.dispatcher.definitions(&self.session);
        let prompt = Prompt::new(&self.history, &tools).with_system(&self.agent.system);
        let mut has_streamed = false;
        let mut on_text = |text: &str| {
            if !text.is_empty() {
                has_streamed = true;
                listener(Event::Text(text));
            }
        };
        let turn = match select(pin!(self.halted()), pin!(model.ask(prompt, &mut on_text))).await {
            Either::Left(_) => return Break(self.why_halted()),
            Either::Right((Err(error), _)) => return Break(Ending::ModelFailed(error)),
            Either::Right((Ok(turn), _)) => turn,
        };
        if !has_streamed && !turn.text().is_empty() {
            listener(Event::Text(turn.text()));
        }
        listener(Event::Replied(&turn));
        Continue(turn)
    }

    async fn answer(&mut self, turn: &Turn) -> ControlFlow<Ending<M::Error>> {
        let agent = self.agent;
        let calls = turn.tool_calls().into_iter().enumerate().collect();
        let envelopes = self.dispatch(calls).await;
        let answered = turn.calls().iter().zip(&envelopes);
        let slots = answered.clone().map(|(call, envelope)| Slot {
            answer: Answer::new(agent.provider(), call, envelope),
            pending: envelope.pending().cloned(),
        });
        self.append(slots.collect())?;
        self.check_time()?;
        if turn.stop() == Stop::Refused {
            let stop = turn.stop();
            let text = turn.text().to_owned();
            return Break(Ending::Unfinished { stop, text });
        }
        let has_written = answered.clone().any(|(call, envelope)| {
            let tool = agent.dispatcher.definition(&self.session, call.name());
            envelope.is_ok() && tool.is_some_and(|tool| !tool.is_read_only())
        });
        match self.repeats.count(answered, has_written) {
            Some((failures, call, envelope)) if failures >= agent.max_failures => {
                Break(Ending::RepeatedFailure {
                    tool: call.name().to_owned(),
                    error: envelope.error().unwrap_or_default().to_owned(),
                })
            }
            _ => Continue(()),
        }
    }

    /// A halt cancels the calls instead of dropping them, so that each still gets its envelope.
    async fn dispatch(&self, calls: Vec<(usize, ToolCall)>) -> Vec<Envelope> {
        let Agent {
            listener,
            dispatcher,
            batch,
            ..
        } = self.agent;
        let mut names = Vec::new();
        let mut watched = Vec::new();
        for (index, call) in calls {
            listener(Event::Calling { index, call: &call });
            names.push((index, call.name().to_owned()));
            let listener = listener.clone();
            watched.push(call.with_progress(move |progress| {
                listener(Event::Progress {
                    index,
                    progress: &progress,
                });
            }));
        }
        let work = pin!(batch.dispatch(dispatcher, &self.session, watched));
        let envelopes = match select(pin!(self.halted()), work).await {
            Either::Left(((), work)) => work.await,
            Either::Right((envelopes, _)) => envelopes,
        };
        for ((index, name), envelope) in names.iter().zip(&envelopes) {
            listener(Event::Answered {
                index: *index,
                name,
                envelope,
            });
        }
        envelopes
    }

    /// Writes a turn's results, and suspends the run if any of them waits for a person.
    fn append(&mut self, slots: Vec<Slot>) -> ControlFlow<Ending<M::Error>> {
        let answers: Vec<_> = slots.iter().map(|slot| slot.answer.clone()).collect();
        let waits = slots.iter().any(|slot| slot.pending.is_some()) && !self.is_cancelled();
        let suspended = waits.then(|| Suspended {
            history: self.history.clone(),
            rounds: self.rounds,
            slots,
        });
        self.history.extend(self.agent.provider().write(&answers));
        suspended.map_or(Continue(()), |state| Break(Ending::Suspended(state)))
    }

    async fn halted(&self) {
        let deadline = async {
            match self.deadline {
                _ if self.is_late() => {}
                Some(deadline) => sleep_until(deadline).await,
                None => pending().await,
            }
        };
        self.halt.run_until_cancelled(deadline).await;
        self.halt.cancel();
    }

    fn check_time(&self) -> ControlFlow<Ending<M::Error>> {
        if self.halt.is_cancelled() || self.is_late() {
            Break(self.why_halted())
        } else {
            Continue(())
        }
    }

    fn why_halted(&self) -> Ending<M::Error> {
        if self.is_cancelled() || !self.is_late() {
            Ending::Cancelled
        } else {
            Ending::Deadline
        }
    }

    fn is_cancelled(&self) -> bool {
        self.cancellation
            .as_ref()
            .is_some_and(CancellationToken::is_cancelled)
    }

    fn is_late(&self) -> bool {
        self.deadline
            .is_some_and(|deadline| Instant::now() >= deadline)
    }
}
