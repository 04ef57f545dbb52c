//! Answers the calls of one turn.

use std::ops::ControlFlow::{Break, Continue};
use std::pin::pin;

use futures_util::future::{Either, select};
use serde_json::Value;
use tooldef_runtime::__private::{malformed, target, unwrapped};

use super::rounds::{Rounds, Step};
use super::suspended::{Queued, Slot};
use super::{Ending, Event, Model, Suspended};
use crate::provider::{Answer, Call, Stop, ToolChoice, Turn};
use crate::{
    Arguments, Dispatcher, Effect, Envelope, ErrorKind, Session, ToolCall, ToolDefinition,
};

impl<M: Model, S: Send + Sync + 'static> Rounds<'_, M, S> {
    pub(super) async fn answer(&mut self, turn: &Turn, choice: ToolChoice) -> Step<M> {
        let dispatcher = self.agent.dispatcher();
        let calls = turn.tool_calls();
        let submitted_to = self
            .final_answer
            .filter(|tool| tool.is_given_by(&calls, &choice));
        let mut slots = Vec::new();
        for call in turn.calls() {
            slots.push(Slot {
                answer: Answer::missing(call),
                pending: None,
                queued: None,
            });
        }
        let envelopes = if let Some(tool) = submitted_to {
            let calls = calls.into_iter().enumerate().collect();
            self.fill(&mut slots, tool.dispatcher, &tool.session, calls)
                .await
        } else {
            let mut calls: Vec<_> = calls
                .into_iter()
                .map(|call| hold_to_choice(call, &choice))
                .collect();
            if let Some(tool) = self.final_answer
                && tool.refuse_early(&mut calls)
                && tool.is_allowed_by(&choice)
            {
                self.retried_choice = Some(tool.demand());
            }
            let calls = calls.into_iter().enumerate().collect();
            self.fill(&mut slots, &dispatcher, &self.session, calls)
                .await
        };
        self.append(slots, Vec::new())?;
        if let (Some(tool), [call], [envelope]) = (submitted_to, turn.calls(), &envelopes[..])
            && envelope.is_ok()
        {
            return Break(Ending::Answer(tool.json(call.arguments())));
        }
        self.halt.check()?;
        if turn.stop() == Stop::Refused {
            return Break(Ending::Unfinished {
                stop: Stop::Refused,
                text: turn.text().to_owned(),
            });
        }
        self.count_failures(&dispatcher, turn.calls(), &envelopes)
    }

    /// Ends the run if the same call has failed too often.
    fn count_failures(
        &mut self,
        dispatcher: &Dispatcher<S>,
        calls: &[Call],
        envelopes: &[Envelope],
    ) -> Step<M> {
        let answered = calls.iter().zip(envelopes);
        let tool_of = |call: &Call| {
            let call = ToolCall::new(call.name(), call.arguments());
            target(dispatcher, &self.session, &call)
        };
        let has_written = answered.clone().any(|(call, envelope)| {
            envelope.is_ok() && tool_of(call).is_some_and(|tool| !tool.is_read_only())
        });
        match self.repeats.count(answered, has_written) {
            Some((failures, call, envelope)) if failures >= self.agent.max_failures => {
                let name = tool_of(call).map_or(call.name(), ToolDefinition::name);
                Break(Ending::RepeatedFailure {
                    tool: name.to_owned(),
                    error: envelope.error().unwrap_or_default().to_owned(),
                })
            }
            _ => Continue(()),
        }
    }

    /// Dispatches `calls` as a batch, and puts what came of each into its slot.
    pub(super) async fn fill<T>(
        &self,
        slots: &mut [Slot],
        dispatcher: &Dispatcher<T>,
        session: &Session<T>,
        calls: Vec<(usize, ToolCall)>,
    ) -> Vec<Envelope> {
        let envelopes = self.dispatch(dispatcher, session, calls.clone()).await;
        let mut held_write = None;
        for ((index, call), envelope) in calls.iter().zip(&envelopes) {
            let slot = &mut slots[*index];
            slot.answer.fill(self.agent.provider(), envelope);
            slot.pending = envelope.pending().cloned();
            if target(dispatcher, session, call).is_none_or(ToolDefinition::is_read_only) {
                continue;
            }
            if slot.pending.is_some() {
                held_write = Some(*index);
            } else if let (Some(after), Arguments::Text(arguments)) = (held_write, call.arguments())
                && is_untried(envelope)
            {
                slot.queued = Some(Queued {
                    after,
                    id: call.id().map(str::to_owned),
                    arguments: arguments.clone(),
                });
            }
        }
        envelopes
    }

    /// A halt cancels the calls instead of dropping them, so that each still gets its envelope.
    async fn dispatch<T>(
        &self,
        dispatcher: &Dispatcher<T>,
        session: &Session<T>,
        calls: Vec<(usize, ToolCall)>,
    ) -> Vec<Envelope> {
        let listener = &self.agent.listener;
        let mut names = Vec::new();
        let mut watched = Vec::new();
        for (index, call) in calls {
            // Events tell of the tool that runs, and not of the `call_tool` around it.
            let call = unwrapped(dispatcher, call);
            listener(Event::Calling {
                index,
                call: &call,
                tool: dispatcher.definition(session, call.name()),
            });
            names.push((index, call.name().to_owned()));
            let listener = listener.clone();
            watched.push(call.with_progress(move |progress| {
                listener(Event::Progress {
                    index,
                    progress: &progress,
                });
            }));
        }
        let batch = self.agent.batch;
        let work = batch.answer(dispatcher, session, watched, |position, envelope| {
            let (index, name) = &names[position];
            listener(Event::Finished {
                index: *index,
                name,
                envelope,
            });
        });
        match select(pin!(self.halt.wait()), pin!(work)).await {
            Either::Left(((), work)) => work.await,
            Either::Right((envelopes, _)) => envelopes,
        }
    }

    /// Appends a turn's results and the messages that came `later`, and suspends the run if any
    /// call waits for a person.
    pub(super) fn append(&mut self, slots: Vec<Slot>, later: Vec<Value>) -> Step<M> {
        let provider = self.agent.provider();
        let answers: Vec<_> = slots.iter().map(|slot| slot.answer.clone()).collect();
        let mut step = Continue(());
        if slots.iter().any(|slot| slot.pending.is_some()) && !self.halt.is_cancelled() {
            step = Break(Ending::Suspended(Suspended {
                provider: Some(provider.name()),
                history: self.history.clone(),
                rounds: self.rounds,
                usage: self.usage,
                slots,
                later: later.clone(),
            }));
        }
        self.history.extend(provider.write(&answers));
        self.history.extend(later);
        step
    }
}

/// Whether the call was put off before its body began, by its batch or because the store is away.
pub(super) fn is_untried(envelope: &Envelope) -> bool {
    envelope.kind() == Some(ErrorKind::Unavailable)
        && envelope.effect() == Some(Effect::None)
        && envelope.attempts() == 0
}

/// Refuses a call that the round's choice forbids, since not every provider holds its model to it.
fn hold_to_choice(call: ToolCall, choice: &ToolChoice) -> ToolCall {
    let rule = match choice {
        // A call that could not be read has no name, and an explanation of its own.
        _ if choice.allows(call.name()) || call.name().is_empty() => return call,
        ToolChoice::Tool(name) => format!("only `{name}` may be called now"),
        _ => "no tool may be called now. Give your answer".to_owned(),
    };
    malformed(call, format!("This call was not run, because {rule}."))
}
