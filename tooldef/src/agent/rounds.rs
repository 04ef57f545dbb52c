//! One run of the loop.

use std::ops::ControlFlow::{self, Break, Continue};
use std::pin::pin;

use futures_util::future::{Either, select};
use serde_json::Value;

use super::fault::Fault;
use super::final_answer::FinalAnswer;
use super::halt::Halt;
use super::repeats::Repeats;
use super::shown::ShownText;
use super::{Agent, Ending, Event, Model, Run};
use crate::provider::{Prompt, Stop, ToolChoice, Turn, Usage};
use crate::{Session, ToolDefinition};

pub(super) type Step<M, T = ()> = ControlFlow<Ending<<M as Model>::Error>, T>;

pub(super) struct Rounds<'a, M, S> {
    pub(super) agent: &'a Agent<M, S>,
    /// The caller's session, under the token of `halt`.
    pub(super) session: Session<S>,
    pub(super) halt: Halt,
    pub(super) final_answer: Option<&'a FinalAnswer<'a>>,
    pub(super) history: Vec<Value>,
    pub(super) rounds: u32,
    pub(super) usage: Option<Usage>,
    pub(super) repeats: Repeats,
    /// How many replies in a row had a [`Fault`].
    faults: u32,
    /// The tool choice of a round that is to be tried again.
    pub(super) retried_choice: Option<ToolChoice>,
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
        }
    }

    pub(super) async fn run(mut self, history: Vec<Value>) -> Run<M::Error> {
        self.history = history;
        self.go_on(Continue(())).await
    }

    pub(super) async fn go_on(mut self, mut step: Step<M>) -> Run<M::Error> {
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
            (None, Stop::Complete, Some(tool)) if tool.is_allowed_by(&choice) => {
                match tool.submit_text(&text).await {
                    Ok(json) => Break(Ending::Answer(json)),
                    Err(sentence) => {
                        self.retry(Fault::NoTypedAnswer(sentence), text, tool.demand())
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
        let choice = match self.retried_choice.take() {
            Some(retried) => retried,
            None => (self.agent.tool_choice)(self.rounds),
        };
        match (choice, self.final_answer) {
            (ToolChoice::None, Some(tool)) => tool.demand(),
            (choice, _) => choice,
        }
    }

    fn tools(&self) -> Vec<ToolDefinition> {
        let mut tools = self.agent.dispatcher().definitions(&self.session);
        if let Some(tool) = self.final_answer {
            tool.offer(&mut tools);
        }
        tools
    }

    async fn ask(&self, tools: &[ToolDefinition], choice: &ToolChoice) -> Step<M, Turn> {
        let listener = &self.agent.listener;
        listener(Event::Asking { round: self.rounds });
        let prompt = Prompt::new(&self.history, tools)
            .with_system(&self.agent.system)
            .with_tool_choice(choice);
        let mut shown = ShownText::new(&**listener, tools);
        let mut on_text = |text: &str| shown.push(text);
        let reply = self.agent.model.ask(prompt, &mut on_text);
        let turn = match select(pin!(self.halt.wait()), pin!(reply)).await {
            Either::Left(_) => return Break(self.halt.ending()),
            Either::Right((Err(error), _)) => return Break(Ending::ModelFailed(error)),
            Either::Right((Ok(turn), _)) => turn,
        };
        shown.finish(&turn);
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
}
