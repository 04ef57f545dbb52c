//! A run that ends in a value.

use std::fmt;
use std::marker::PhantomData;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::final_answer::AnswerTool;
use super::rounds::Rounds;
use super::{Agent, Model, ResumeError, Run, Suspended, Verdict};
use crate::{BuildError, PendingCall, Session};

/// An [`Agent`] whose runs end in a `T`. [`Agent::returning`] makes one.
#[must_use]
pub struct TypedAgent<T, M, S = ()> {
    agent: Agent<M, S>,
    tool: AnswerTool,
    answer: PhantomData<fn() -> T>,
}

impl<M: Model, S: Send + Sync + 'static> Agent<M, S> {
    /// Makes every run end in a `T`, which the model gives by calling one more tool,
    /// `submit_final_answer`. A value that breaks `T`'s schema is refused in words, as any tool's
    /// arguments are, and the model tries again within the agent's limits.
    ///
    /// A struct's fields are that tool's arguments, and any other type is its one argument,
    /// `answer`. A reply that is only JSON is checked in the same way, and after a reply in prose the
    /// model is made to call the tool. An answer beside other calls is refused, since the model has
    /// not seen their results. [`ToolChoice::None`](crate::provider::ToolChoice::None) means "give
    /// the answer now".
    ///
    /// # Errors
    ///
    /// `T` has a schema that no tool's argument may have.
    pub fn returning<T>(self) -> Result<TypedAgent<T, M, S>, BuildError>
    where
        T: DeserializeOwned + JsonSchema + Send + 'static,
    {
        Ok(TypedAgent {
            tool: AnswerTool::of::<T>(self.dispatcher().limits())?,
            agent: self,
            answer: PhantomData,
        })
    }
}

impl<T: 'static, M: Model, S: Send + Sync + 'static> TypedAgent<T, M, S> {
    /// As [`Agent::ask`].
    pub async fn ask(&self, session: &Session<S>, question: &str) -> TypedRun<T, M::Error> {
        let history = vec![self.agent.provider().user(question)];
        self.run(session, history).await
    }

    /// As [`Agent::run`].
    pub async fn run(&self, session: &Session<S>, history: Vec<Value>) -> TypedRun<T, M::Error> {
        let tool = self.tool.start();
        let rounds = Rounds::new(&self.agent, session, Some(&tool));
        let run = rounds.run(history).await;
        TypedRun {
            value: tool.take(),
            run,
        }
    }

    /// As [`Agent::resume`].
    ///
    /// # Errors
    ///
    /// As for [`Agent::resume`].
    pub async fn resume(
        &self,
        session: &Session<S>,
        suspended: &Suspended,
        decide: impl FnMut(&PendingCall) -> Verdict,
    ) -> Result<TypedRun<T, M::Error>, ResumeError> {
        let tool = self.tool.start();
        let rounds = Rounds::new(&self.agent, session, Some(&tool));
        let run = rounds.resume(suspended, decide).await?;
        Ok(TypedRun {
            value: tool.take(),
            run,
        })
    }
}

impl<T, M: Clone, S> Clone for TypedAgent<T, M, S> {
    fn clone(&self) -> Self {
        Self {
            agent: self.agent.clone(),
            tool: self.tool.clone(),
            ..*self
        }
    }
}

impl<T, M, S> fmt::Debug for TypedAgent<T, M, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TypedAgent").field(&self.agent).finish()
    }
}

/// A [`Run`], and the `T` that it ended in.
#[must_use = "a run can end without an answer"]
pub struct TypedRun<T, E> {
    value: Option<T>,
    run: Run<E>,
}

impl<T, E> TypedRun<T, E> {
    /// The final answer. There is one exactly if the run ended in
    /// [`Ending::Answer`](super::Ending::Answer), which holds its JSON.
    pub fn answer(&self) -> Option<&T> {
        self.value.as_ref()
    }

    /// The ending, the history and the usage.
    pub fn run(&self) -> &Run<E> {
        &self.run
    }

    /// The final answer and the run.
    pub fn into_parts(self) -> (Option<T>, Run<E>) {
        (self.value, self.run)
    }
}

impl<T, E: fmt::Debug> fmt::Debug for TypedRun<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TypedRun").field(&self.run).finish()
    }
}
