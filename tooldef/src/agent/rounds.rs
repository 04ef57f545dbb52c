//! One run of the loop.

use std::ops::ControlFlow::{self, Break, Continue};
use std::pin::pin;

use futures_util::future::{Either, select};
use serde_json::Value;
use tooldef_runtime::__private::{malformed, target, unwrapped};

use super::fault::Fault;
use super::halt::Halt;
use super::repeats::Repeats;
use super::suspended::Slot;
use super::typed::{FINAL_ANSWER, FinalAnswer, TOO_EARLY};
use super::{Agent, Ending, Event, Model, ResumeError, Run, Suspended, Verdict};
use crate::provider::{Answer, Call, Prompt, Stop, ToolChoice, Turn, Usage};
use crate::{Dispatcher, Envelope, PendingCall, Session, ToolCall, ToolDefinition};

type Step<M, T = ()> = ControlFlow<Ending<<M as Model>::Error>, T>;

pub(super) struct Rounds<'a, M, S> {
    agent: &'a Agent<M, S>,
    /// The caller's session, under the token of `halt`.
    session: Session<S>,
    halt: Halt,
    final_answer: Option<&'a FinalAnswer<'a>>,
    history: Vec<Value>,
    rounds: u32,
    usage: Option<Usage>,
    repeats: Repeats,
    /// How many replies in a row had a [`Fault`].
    faults: u32,
    /// The tool choice of a round that is to be tried again.
    retried_choice: Option<ToolChoice>,
    /// Whether the last reply with calls had a final answer beside others.
    was_early: bool,
}

impl<'a, M: Model, S: Send + Sync + 'static> Rounds<'a, M, S> {
    pub(super) fn new(
        agent: &'a Agent<M, S>,
        session: &Session<S>,
        final_answer: Option<&'a FinalAnswer<'a>>,
    ) -> Self {
        let halt = Halt::new(session.cancellation(), agent.deadline);
        Self {
            agent,
            session: session.clone().with_cancellation(halt.token.clone()),
            halt,
            final_answer,
            history: Vec::new(),
            rounds: 0,
            usage: None,
            repeats: Repeats::default(),
            faults: 0,
            retried_choice: None,
            was_early: false,
        }
    }

    pub(super) async fn run(mut self, history: Vec<Value>) -> Run<M::Error> {
        let provider = self.agent.provider();
        let foreign = history.iter().position(|it| !provider.recognises(it));
        self.history = history;
        let start = foreign.map_or(Continue(()), |index| {
            Break(Ending::ForeignHistory { index })
        });
        self.go_on(start).await
    }

    pub(super) async fn resume(
        mut self,
        suspended: &Suspended,
        mut decide: impl FnMut(&PendingCall) -> Verdict,
    ) -> Result<Run<M::Error>, ResumeError> {
        let provider = self.agent.provider();
        let dispatcher = self.agent.dispatcher();
        suspended.check(&dispatcher, &self.session, provider)?;
        let mut decided = Vec::new();
        for (index, slot) in suspended.slots.iter().enumerate() {
            let call = slot.pending.as_ref().and_then(|it| decide(it).apply(it));
            decided.extend(call.map(|call| (index, call)));
        }
        let mut state = suspended.clone();
        let turn = state.turn();
        let mut envelopes: Vec<_> = state.slots.iter().map(Slot::envelope).collect();
        let indexes: Vec<_> = decided.iter().map(|(index, _)| *index).collect();
        let answered = self.dispatch(&dispatcher, &self.session, decided).await;
        for (index, envelope) in indexes.into_iter().zip(answered) {
            let slot = &mut state.slots[index];
            slot.answer = Answer::new(provider, &turn.calls()[index], &envelope);
            slot.pending = envelope.pending().cloned();
            envelopes[index] = Some(envelope);
        }
        let results = match envelopes.into_iter().collect::<Option<Vec<_>>>() {
            Some(envelopes) => provider.results(&turn, &envelopes),
            // A stored answer is no envelope that can be read, but it can still be sent as it is.
            None => provider.write(&state.answers()),
        };
        self.history = state.history;
        self.rounds = state.rounds;
        self.usage = state.usage;
        let step = self.append(state.slots, results, state.later);
        Ok(self.go_on(step).await)
    }

    async fn go_on(mut self, mut step: Step<M>) -> Run<M::Error> {
        loop {
            if let Break(ending) = step {
                return Run {
                    ending,
                    history: self.history,
                    rounds: self.rounds,
                    usage: self.usage,
                };
            }
            step = self.round().await;
        }
    }

    async fn round(&mut self) -> Step<M> {
        self.check_limits()?;
        self.rounds += 1;
        let choice = self.choice();
        let tools = self.tools();
        let turn = self.ask(&tools, &choice).await?;
        self.count_usage(&turn);
        self.history.extend_from_slice(turn.messages());
        if !turn.calls().is_empty() {
            self.faults = 0;
            return self.answer(&turn, choice).await;
        }
        let text = turn.text().to_owned();
        match (Fault::of(&turn, &tools), turn.stop(), self.final_answer) {
            (Some(fault), ..) => self.retry(fault, text, choice),
            (None, Stop::Paused, _) => Continue(()),
            (None, Stop::Complete, Some(tool)) if choice.allows(FINAL_ANSWER) => {
                match tool.submit_text(&text).await {
                    Ok(json) => Break(Ending::Answer(json)),
                    Err(sentence) => {
                        let choice = ToolChoice::Tool(FINAL_ANSWER.to_owned());
                        self.retry(Fault::NoTypedAnswer(sentence), text, choice)
                    }
                }
            }
            (None, Stop::Complete, _) if choice.demands_a_call() && !tools.is_empty() => {
                self.retry(Fault::NoCall(choice.clone()), text, choice)
            }
            (None, Stop::Complete, _) => Break(Ending::Answer(text)),
            (None, stop, _) => Break(Ending::Unfinished { stop, text }),
        }
    }

    fn check_limits(&self) -> Step<M> {
        self.halt.check()?;
        let spent = self.usage.unwrap_or_default().total_tokens();
        if self.rounds >= self.agent.max_rounds {
            Break(Ending::RoundLimit)
        } else if self.agent.max_total_tokens.is_some_and(|max| spent >= max) {
            Break(Ending::TokenLimit)
        } else {
            Continue(())
        }
    }

    fn choice(&mut self) -> ToolChoice {
        let retried = self.retried_choice.take();
        match retried.unwrap_or_else(|| (self.agent.tool_choice)(self.rounds)) {
            // "Answer now" takes a call when the answer is typed.
            ToolChoice::None if self.final_answer.is_some() => {
                ToolChoice::Tool(FINAL_ANSWER.to_owned())
            }
            choice => choice,
        }
    }

    fn tools(&self) -> Vec<ToolDefinition> {
        let mut tools = self.agent.dispatcher().definitions(&self.session);
        if let Some(own) = self.final_answer.and_then(FinalAnswer::definition) {
            tools.retain(|tool| tool.name() != own.name());
            tools.push(own.clone());
        }
        tools
    }

    async fn ask(&self, tools: &[ToolDefinition], choice: &ToolChoice) -> Step<M, Turn> {
        let listener = &self.agent.listener;
        listener(Event::Asking { round: self.rounds });
        let prompt = Prompt::new(&self.history, tools)
            .with_system(&self.agent.system)
            .with_tool_choice(choice);
        let mut has_streamed = false;
        let mut on_text = |text: &str| {
            if !text.is_empty() {
                has_streamed = true;
                listener(Event::Text(text));
            }
        };
        let reply = self.agent.model.ask(prompt, &mut on_text);
        let turn = match select(pin!(self.halt.wait()), pin!(reply)).await {
            Either::Left(_) => return Break(self.halt.ending()),
            Either::Right((Err(error), _)) => return Break(Ending::ModelFailed(error)),
            Either::Right((Ok(turn), _)) => turn,
        };
        let is_faulty = turn.calls().is_empty() && Fault::of(&turn, tools).is_some();
        if !has_streamed && !is_faulty && !turn.text().is_empty() {
            listener(Event::Text(turn.text()));
        }
        listener(Event::Replied(&turn));
        Continue(turn)
    }

    fn count_usage(&mut self, turn: &Turn) {
        match turn.usage() {
            Some(usage) => self.usage = Some(self.usage.unwrap_or_default() + usage),
            None if self.agent.max_total_tokens.is_some() => {
                tracing::warn!("a reply has no usage, so `max_total_tokens` cannot count it");
            }
            None => {}
        }
    }

    /// Arranges another try after a reply that is no answer, unless there were too many in a row.
    fn retry(&mut self, fault: Fault, text: String, choice: ToolChoice) -> Step<M> {
        self.faults += 1;
        if self.faults >= self.agent.max_failures {
            return Break(match fault {
                Fault::Malformed(_) | Fault::CallInText => {
                    let stop = Stop::Malformed;
                    Ending::Unfinished { stop, text }
                }
                _ => Ending::NoAnswer { text },
            });
        }
        // An empty reply leaves nothing in the history, and Mistral refuses a user's message
        // straight after a result. So the first time, the same request is simply sent again.
        if self.faults > 1 || !matches!(fault, Fault::Empty) {
            let message = self.agent.provider().user(&fault.sentence());
            self.history.push(message);
        }
        self.retried_choice = Some(choice);
        Continue(())
    }

    async fn answer(&mut self, turn: &Turn, choice: ToolChoice) -> Step<M> {
        let provider = self.agent.provider();
        let dispatcher = self.agent.dispatcher();
        let calls: Vec<_> = turn.tool_calls().into_iter().enumerate().collect();
        let is_final = |call: &ToolCall| self.final_answer.is_some() && call.name() == FINAL_ANSWER;
        let submits = matches!(&calls[..], [(_, call)] if is_final(call));
        let is_early = !submits && calls.iter().any(|(_, call)| is_final(call));
        // A model that has twice answered beside its calls tends to go on, so it is made to answer.
        if is_early && self.was_early && choice.allows(FINAL_ANSWER) {
            self.retried_choice = Some(ToolChoice::Tool(FINAL_ANSWER.to_owned()));
        }
        self.was_early = is_early;
        let envelopes = match self.final_answer {
            Some(tool) if submits && choice.allows(FINAL_ANSWER) => {
                self.dispatch(tool.dispatcher, &tool.session, calls).await
            }
            _ => {
                let screen = |(index, call): (usize, ToolCall)| {
                    let call = if is_final(&call) {
                        malformed(call, TOO_EARLY.to_owned())
                    } else {
                        hold_to_choice(call, &choice)
                    };
                    (index, call)
                };
                let calls = calls.into_iter().map(screen).collect();
                self.dispatch(&dispatcher, &self.session, calls).await
            }
        };
        let answered = turn.calls().iter().zip(&envelopes);
        let slots = answered.clone().map(|(call, envelope)| Slot {
            answer: Answer::new(provider, call, envelope),
            arguments: call.arguments().to_owned(),
            pending: envelope.pending().cloned(),
        });
        self.append(
            slots.collect(),
            provider.results(turn, &envelopes),
            Vec::new(),
        )?;
        if let Some(tool) = self.final_answer
            && let Some((call, _)) = answered.clone().find(|(_, it)| submits && it.is_ok())
        {
            return Break(Ending::Answer(tool.json(call.arguments())));
        }
        self.halt.check()?;
        if turn.stop() == Stop::Refused {
            let stop = turn.stop();
            let text = turn.text().to_owned();
            return Break(Ending::Unfinished { stop, text });
        }
        let tool_of = |call: &Call| {
            let call = ToolCall::new(call.name(), call.arguments());
            target(&dispatcher, &self.session, &call)
        };
        let has_written = answered.clone().any(|(call, envelope)| {
            envelope.is_ok() && tool_of(call).is_some_and(|tool| !tool.is_read_only())
        });
        match self.repeats.count(answered, has_written) {
            Some((failures, call, envelope)) if failures >= self.agent.max_failures => {
                Break(Ending::RepeatedFailure {
                    tool: tool_of(call)
                        .map_or(call.name(), ToolDefinition::name)
                        .to_owned(),
                    error: envelope.error().unwrap_or_default().to_owned(),
                })
            }
            _ => Continue(()),
        }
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
        let on_finished = |position: usize, envelope: &Envelope| {
            let (index, name) = &names[position];
            listener(Event::Finished {
                index: *index,
                name,
                envelope,
            });
        };
        let batch = self.agent.batch;
        let work = pin!(batch.answer(dispatcher, session, watched, on_finished));
        let envelopes = match select(pin!(self.halt.wait()), work).await {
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

    /// Appends a turn's results and the messages that came `later`, and suspends the run if any
    /// call waits for a person.
    fn append(&mut self, slots: Vec<Slot>, results: Vec<Value>, later: Vec<Value>) -> Step<M> {
        let waits = slots.iter().any(|slot| slot.pending.is_some()) && !self.halt.is_cancelled();
        let suspended = waits.then(|| Suspended {
            history: self.history.clone(),
            rounds: self.rounds,
            usage: self.usage,
            slots,
            later: later.clone(),
        });
        self.history.extend(results);
        self.history.extend(later);
        suspended.map_or(Continue(()), |state| Break(Ending::Suspended(state)))
    }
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
