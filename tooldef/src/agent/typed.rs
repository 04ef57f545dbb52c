//! A run that ends in a value. The model gives it as the arguments of one more tool, which works on
//! every provider, and has it checked and refused like any other argument.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex, PoisonError};

use schemars::JsonSchema;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;
use serde_json::value::RawValue;
use tooldef_runtime::__private::any_definition;

use super::fault::unfenced;
use super::rounds::Rounds;
use super::{Agent, Model, ResumeError, Run, Suspended, Verdict};
use crate::{BuildError, Dispatcher, PendingCall, Session, ToolCall, ToolDefinition, tool};

/// The tool's name.
pub(super) const FINAL_ANSWER: &str = "submit_final_answer";

pub(super) const TOO_EARLY: &str = "The final answer came too early. Give it alone, once you have \
seen the results of the calls that it rests on.";

/// Where the tool leaves the value, with its type erased so that the loop need not know it.
#[derive(Default)]
pub(super) struct Submitted(Mutex<Option<Box<dyn Any + Send>>>);

impl Submitted {
    fn accept(&self, answer: impl Any + Send) -> &'static str {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(Box::new(answer));
        "accepted"
    }
}

/// The tool for a struct. Models write its fields as the arguments even when told to wrap them.
struct FieldsTool<T>(PhantomData<fn() -> T>);

#[tool(crate = crate)]
impl<T: DeserializeOwned + JsonSchema + Send + 'static> FieldsTool<T> {
    /// Give your final answer, which ends the task. Call this alone, once you have all that you need.
    #[tool(inline)]
    fn submit_final_answer(#[state] slot: &Submitted, #[arg(flatten)] answer: T) -> &'static str {
        slot.accept(answer)
    }
}

/// The tool for any other type, since arguments must be an object.
struct WrappingTool<T>(PhantomData<fn() -> T>);

#[tool(crate = crate)]
impl<T: DeserializeOwned + JsonSchema + Send + 'static> WrappingTool<T> {
    /// Give your final answer, which ends the task. Call this alone, once you have all that you need.
    #[tool(inline)]
    fn submit_final_answer(#[state] slot: &Submitted, answer: T) -> &'static str {
        slot.accept(answer)
    }
}

/// The tool for the final answer, in one run.
pub(super) struct FinalAnswer<'a> {
    pub(super) dispatcher: &'a Dispatcher<Submitted>,
    pub(super) session: Session<Submitted>,
    is_wrapped: bool,
}

impl FinalAnswer<'_> {
    pub(super) fn definition(&self) -> Option<&ToolDefinition> {
        self.dispatcher.definition(&self.session, FINAL_ANSWER)
    }

    /// Takes a reply that is only JSON as the answer, since models often give it so. Returns the
    /// answer's JSON, or a sentence for the model.
    pub(super) async fn submit_text(&self, text: &str) -> Result<String, String> {
        let advice = format!("Give your final answer by calling the tool `{FINAL_ANSWER}`.");
        let json = unfenced(text);
        if serde_json::from_str::<IgnoredAny>(json).is_err() {
            return Err(advice);
        }
        let submit = async |arguments: String| {
            let call = ToolCall::new(FINAL_ANSWER, &arguments);
            match self.dispatcher.dispatch(&self.session, call).await.error() {
                None => Ok(self.json(&arguments)),
                Some(error) => Err(format!("{error} {advice}")),
            }
        };
        if !self.is_wrapped {
            return submit(json.to_owned()).await;
        }
        // The model may have written the tool's arguments, and not the bare answer.
        match submit(format!(r#"{{"answer":{json}}}"#)).await {
            Err(sentence) => submit(json.to_owned()).await.or(Err(sentence)),
            accepted => accepted,
        }
    }

    /// The answer as the model wrote it, out of the tool's accepted arguments.
    pub(super) fn json(&self, arguments: &str) -> String {
        let members: BTreeMap<String, &RawValue> =
            serde_json::from_str(arguments).unwrap_or_default();
        let json = if self.is_wrapped {
            // An answer of type `Option` may be omitted.
            members.get("answer").map_or("null", |answer| answer.get())
        } else if members.is_empty() {
            "{}"
        } else {
            arguments.trim()
        };
        json.to_owned()
    }

    fn finish<T: 'static, E>(&self, run: Run<E>) -> TypedRun<T, E> {
        let slot = self.session.state().0.lock();
        let value = slot.unwrap_or_else(PoisonError::into_inner).take();
        let value = value.and_then(|value| value.downcast().ok());
        TypedRun {
            value: value.map(|value| *value),
            run,
        }
    }
}

/// An [`Agent`] whose runs end in a `T`. [`Agent::returning`] makes one.
#[must_use]
pub struct TypedAgent<T, M, S = ()> {
    agent: Agent<M, S>,
    final_answer: Dispatcher<Submitted>,
    is_wrapped: bool,
    answer: PhantomData<fn() -> T>,
}

impl<M: Model, S: Send + Sync + 'static> Agent<M, S> {
    /// Makes every run end in a `T`, which the model gives by calling one more tool,
    /// `submit_final_answer`. A value that breaks `T`'s schema is refused in words, as any tool's
    /// arguments are, and the model tries again within the agent's limits.
    ///
    /// # Errors
    ///
    /// `T` has a schema that no tool's argument may have.
    pub fn returning<T>(self) -> Result<TypedAgent<T, M, S>, BuildError>
    where
        T: DeserializeOwned + JsonSchema + Send + 'static,
    {
        let limits = self.dispatcher().limits();
        let tool = Arc::new(WrappingTool::<T>(PhantomData));
        let mut final_answer = Dispatcher::builder(tool).limits(limits).build()?;
        let is_wrapped = !any_definition(&final_answer, FINAL_ANSWER).is_some_and(wraps_a_struct);
        if !is_wrapped {
            let tool = Arc::new(FieldsTool::<T>(PhantomData));
            final_answer = Dispatcher::builder(tool).limits(limits).build()?;
        }
        Ok(TypedAgent {
            agent: self,
            final_answer,
            is_wrapped,
            answer: PhantomData,
        })
    }
}

/// An enum does not count, since strict mode takes no union at the root.
fn wraps_a_struct(tool: &ToolDefinition) -> bool {
    let schema = tool.input_schema();
    let answer = &schema["properties"]["answer"];
    schema["required"][0] == "answer"
        && answer["type"] == "object"
        && answer["properties"].is_object()
        && answer["additionalProperties"] == false
        && answer["anyOf"].is_null()
}

impl<T: 'static, M: Model, S: Send + Sync + 'static> TypedAgent<T, M, S> {
    /// As [`Agent::ask`].
    pub async fn ask(&self, session: &Session<S>, question: &str) -> TypedRun<T, M::Error> {
        let history = vec![self.agent.provider().user(question)];
        self.run(session, history).await
    }

    /// As [`Agent::run`].
    pub async fn run(&self, session: &Session<S>, history: Vec<Value>) -> TypedRun<T, M::Error> {
        let tool = self.start();
        let rounds = Rounds::new(&self.agent, session, Some(&tool));
        tool.finish(rounds.run(history).await)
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
        let tool = self.start();
        let rounds = Rounds::new(&self.agent, session, Some(&tool));
        Ok(tool.finish(rounds.resume(suspended, decide).await?))
    }

    fn start(&self) -> FinalAnswer<'_> {
        FinalAnswer {
            dispatcher: &self.final_answer,
            session: Session::new(Submitted::default()),
            is_wrapped: self.is_wrapped,
        }
    }
}

impl<T, M: Clone, S> Clone for TypedAgent<T, M, S> {
    fn clone(&self) -> Self {
        Self {
            agent: self.agent.clone(),
            final_answer: self.final_answer.clone(),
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
#[derive(Debug)]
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
