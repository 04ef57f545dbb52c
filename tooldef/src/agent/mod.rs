//! A small loop: ask the model, dispatch its calls, append the results, and repeat.
//!
//! ```
//! use tooldef::agent::{Agent, Ending, Model};
//! use tooldef::{Dispatcher, Session};
//!
//! async fn answer(model: impl Model, dispatcher: Dispatcher) -> Option<String> {
//!     let agent = Agent::new(model, dispatcher).system("Be brief.");
//!     let run = agent.ask(&Session::new(()), "Will it rain in Paris?").await;
//!     match run.ending() {
//!         Ending::Answer(text) => Some(text.clone()),
//!         _ => None,
//!     }
//! }
//! ```

mod ending;
mod event;
mod repeats;
mod rounds;
mod suspended;

use std::error::Error;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

pub use ending::{Ending, Run};
pub use event::Event;
pub use suspended::{ResumeError, Suspended, Verdict};

use crate::provider::{Prompt, Provider, Turn};
use crate::{Batch, Dispatcher, PendingCall, Session};
use rounds::Rounds;

/// Something that answers a prompt with a turn. The feature `http` has one ready.
pub trait Model: Send + Sync {
    /// Why there is no turn.
    type Error: Error + Send + Sync + 'static;

    /// The format of this model's history.
    fn provider(&self) -> &dyn Provider;

    /// Asks once. A model that streams passes its text to `on_text` as it arrives.
    ///
    /// The future is dropped at the deadline, or when the session is cancelled.
    fn ask(
        &self,
        prompt: Prompt<'_>,
        on_text: &mut (dyn FnMut(&str) + Send),
    ) -> impl Future<Output = Result<Turn, Self::Error>> + Send;
}

macro_rules! model_behind {
    ($($pointer:ty),*) => {$(
        impl<M: Model> Model for $pointer {
            type Error = M::Error;

            fn provider(&self) -> &dyn Provider {
                (**self).provider()
            }

            fn ask(
                &self,
                prompt: Prompt<'_>,
                on_text: &mut (dyn FnMut(&str) + Send),
            ) -> impl Future<Output = Result<Turn, Self::Error>> + Send {
                (**self).ask(prompt, on_text)
            }
        }
    )*};
}

model_behind!(&M, Box<M>, Arc<M>);

type Listener = Arc<dyn Fn(Event<'_>) + Send + Sync>;

/// A model, its tools, and the limits that make every run end. It keeps nothing between runs.
#[must_use]
pub struct Agent<M, S = ()> {
    model: M,
    dispatcher: Dispatcher<S>,
    system: String,
    max_rounds: u32,
    max_failures: u32,
    deadline: Option<Duration>,
    batch: Batch,
    listener: Listener,
}

impl<M: Model, S: Send + Sync + 'static> Agent<M, S> {
    /// An agent with 10 rounds, three tries for a failing call, and no deadline.
    pub fn new(model: M, dispatcher: Dispatcher<S>) -> Self {
        Self {
            model,
            dispatcher,
            system: String::new(),
            max_rounds: 10,
            max_failures: 3,
            deadline: None,
            batch: Batch::new(),
            listener: Arc::new(|_| {}),
        }
    }

    /// Sets the instructions that stand before the history.
    pub fn system(mut self, text: impl Into<String>) -> Self {
        self.system = text.into();
        self
    }

    /// Sets how often one run may ask the model, its resumptions included.
    pub fn max_rounds(mut self, rounds: u32) -> Self {
        self.max_rounds = rounds;
        self
    }

    /// Sets in how many rounds the same call may fail before the run ends.
    pub fn max_failures(mut self, rounds: u32) -> Self {
        self.max_failures = rounds;
        self
    }

    /// Limits the time of each [`run`](Self::run) and each [`resume`](Self::resume).
    pub fn deadline(mut self, deadline: Duration) -> Self {
        self.deadline = Some(deadline);
        self
    }

    /// Sets how the calls of one turn are run.
    pub fn batch(mut self, batch: Batch) -> Self {
        self.batch = batch;
        self
    }

    /// Reports each step to `listener`, which should return quickly.
    pub fn on_event(mut self, listener: impl Fn(Event<'_>) + Send + Sync + 'static) -> Self {
        self.listener = Arc::new(listener);
        self
    }

    /// The format of the history, for adding a [user's message](Provider::user) to it.
    pub fn provider(&self) -> &dyn Provider {
        self.model.provider()
    }

    /// Runs a new conversation that starts with `question`.
    pub async fn ask(&self, session: &Session<S>, question: &str) -> Run<M::Error> {
        self.run(session, vec![self.provider().user(question)])
            .await
    }

    /// Goes on from `history`, which is in the provider's format.
    ///
    /// To stop early and still get the history, cancel the session rather than drop the future.
    pub async fn run(&self, session: &Session<S>, history: Vec<Value>) -> Run<M::Error> {
        Rounds::new(self, session, history, 0).run().await
    }

    /// Goes on after a pause for approval, with the verdict that `decide` gives on each pending
    /// call. The turn's other calls keep their results and do not run again.
    ///
    /// The agent must have the same provider and the same store as the one that paused.
    ///
    /// # Errors
    ///
    /// `session` has another id than the one that paused. Nothing has run.
    pub async fn resume(
        &self,
        session: &Session<S>,
        suspended: &Suspended,
        decide: impl FnMut(&PendingCall) -> Verdict,
    ) -> Result<Run<M::Error>, ResumeError> {
        suspended.check(session.id())?;
        let verdicts = suspended.pending().map(decide).collect();
        let rounds = Rounds::new(self, session, suspended.history.clone(), suspended.rounds);
        Ok(rounds.resume(suspended.slots.clone(), verdicts).await)
    }
}

impl<M: Clone, S> Clone for Agent<M, S> {
    fn clone(&self) -> Self {
        Self {
            model: self.model.clone(),
            dispatcher: self.dispatcher.clone(),
            system: self.system.clone(),
            listener: self.listener.clone(),
            ..*self
        }
    }
}

impl<M, S> fmt::Debug for Agent<M, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Agent")
            .field("dispatcher", &self.dispatcher)
            .field("max_rounds", &self.max_rounds)
            .field("max_failures", &self.max_failures)
            .field("deadline", &self.deadline)
            .finish_non_exhaustive()
    }
}
