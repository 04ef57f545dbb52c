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

mod calls;
mod ending;
mod event;
mod fault;
mod final_answer;
mod halt;
mod repeats;
mod resume;
mod rounds;
mod shown;
mod stored;
mod suspended;
mod typed;

use std::error::Error;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::sync::watch;

pub use ending::{Ending, Run};
pub use event::Event;
pub use resume::{ResumeError, Verdict};
pub use suspended::Suspended;
pub use typed::{TypedAgent, TypedRun};

use crate::provider::{Prompt, Provider, ToolChoice, Turn};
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
    dispatchers: watch::Receiver<Dispatcher<S>>,
    system: String,
    max_rounds: u32,
    max_failures: u32,
    max_total_tokens: Option<u64>,
    deadline: Option<Duration>,
    tool_choice: Arc<dyn Fn(u32) -> ToolChoice + Send + Sync>,
    batch: Batch,
    listener: Listener,
}

impl<M: Model, S: Send + Sync + 'static> Agent<M, S> {
    /// An agent with 10 rounds, three tries for a failing call, and no deadline.
    pub fn new(model: M, dispatcher: Dispatcher<S>) -> Self {
        Self::following(model, watch::channel(dispatcher).1)
    }

    /// An agent whose tools can change. Each round lists and calls the tools of the latest
    /// dispatcher in the channel, and a running call finishes on the one that it began with.
    pub fn following(model: M, dispatchers: watch::Receiver<Dispatcher<S>>) -> Self {
        Self {
            model,
            dispatchers,
            system: String::new(),
            max_rounds: 10,
            max_failures: 3,
            max_total_tokens: None,
            deadline: None,
            tool_choice: Arc::new(|_| ToolChoice::Auto),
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

    /// Sets in how many rounds the same call may fail before the run ends, and how many
    /// replies in a row may be empty or malformed. A call's count starts again once it succeeds, or
    /// a write does in between.
    pub fn max_failures(mut self, rounds: u32) -> Self {
        self.max_failures = rounds;
        self
    }

    /// Ends a run, its resumptions included, once its [usage](Run::usage) has reached this many
    /// tokens of input and output. It is checked before each round, so the last one may pass it.
    /// A reply that reports no usage cannot be counted, and a warning is logged.
    pub fn max_total_tokens(mut self, tokens: u64) -> Self {
        self.max_total_tokens = Some(tokens);
        self
    }

    /// Sets the tool choice of each round, counted from 1. A call that the choice forbids does not
    /// run, and a reply without the call that it demands is not an answer. A round that is tried
    /// again keeps its choice.
    pub fn tool_choice(
        mut self,
        choose: impl Fn(u32) -> ToolChoice + Send + Sync + 'static,
    ) -> Self {
        self.tool_choice = Arc::new(choose);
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
        Rounds::new(self, session, None).run(history).await
    }

    /// Goes on after a pause for approval, with the verdict that `decide` gives on each pending
    /// call. If people answer at the [desk](crate::Desk), give [`Verdict::Wait`] for all.
    ///
    /// The writes that waited behind a held one run in order once it has succeeded. If it is denied
    /// or fails, they do not run, and the model is told. The turn's other calls keep their results.
    /// A call that is held again, or that cannot begin because the store is away, suspends the run
    /// again with a new state.
    ///
    /// The agent must have the same store as the one that paused. The rounds and tokens before the
    /// pause count towards the limits, and the deadline starts afresh.
    ///
    /// # Errors
    ///
    /// `session` has another id, scope or actor than the one that paused, the agent has another
    /// provider, or a [review](PendingCall::is_review) is approved by its actor or by nobody in
    /// particular. Nothing has run.
    pub async fn resume(
        &self,
        session: &Session<S>,
        suspended: &Suspended,
        decide: impl FnMut(&PendingCall) -> Verdict,
    ) -> Result<Run<M::Error>, ResumeError> {
        Rounds::new(self, session, None)
            .resume(suspended, decide)
            .await
    }

    fn dispatcher(&self) -> Dispatcher<S> {
        self.dispatchers.borrow().clone()
    }
}

impl<M: Clone, S> Clone for Agent<M, S> {
    fn clone(&self) -> Self {
        Self {
            model: self.model.clone(),
            dispatchers: self.dispatchers.clone(),
            tool_choice: self.tool_choice.clone(),
            system: self.system.clone(),
            listener: self.listener.clone(),
            ..*self
        }
    }
}

impl<M, S> fmt::Debug for Agent<M, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Agent")
            .field("dispatcher", &*self.dispatchers.borrow())
            .field("max_rounds", &self.max_rounds)
            .field("max_failures", &self.max_failures)
            .field("max_total_tokens", &self.max_total_tokens)
            .field("deadline", &self.deadline)
            .finish_non_exhaustive()
    }
}
