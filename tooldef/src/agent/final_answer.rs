//! The tool through which a model gives a typed answer, and the rules for calling it. A tool works
//! on every provider, and has the answer checked and refused like any other argument.

use std::any::Any;
use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use schemars::JsonSchema;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::value::RawValue;
use tooldef_ledger::util::lock;
use tooldef_runtime::__private::{any_definition, malformed};

use super::fault::unfenced;
use crate::provider::ToolChoice;
use crate::{BuildError, Dispatcher, Limits, Session, ToolCall, ToolDefinition, tool};

const NAME: &str = "submit_final_answer";

const TOO_EARLY: &str = "The final answer came too early. Give it alone, once you have seen the \
results of the calls that it rests on.";

/// Where the tool leaves the value, with its type erased so that the loop need not know it.
#[derive(Default)]
pub(super) struct Submitted(Mutex<Option<Box<dyn Any + Send>>>);

impl Submitted {
    fn accept(&self, answer: impl Any + Send) -> &'static str {
        *lock(&self.0) = Some(Box::new(answer));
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

/// The tool for one type of answer.
#[derive(Clone)]
pub(super) struct AnswerTool {
    dispatcher: Dispatcher<Submitted>,
    is_wrapped: bool,
}

impl AnswerTool {
    pub(super) fn of<T>(limits: Limits) -> Result<Self, BuildError>
    where
        T: DeserializeOwned + JsonSchema + Send + 'static,
    {
        let tool = Arc::new(WrappingTool::<T>(PhantomData));
        let mut dispatcher = Dispatcher::builder(tool).limits(limits).build()?;
        let is_wrapped = !any_definition(&dispatcher, NAME).is_some_and(wraps_a_struct);
        if !is_wrapped {
            let tool = Arc::new(FieldsTool::<T>(PhantomData));
            dispatcher = Dispatcher::builder(tool).limits(limits).build()?;
        }
        Ok(Self {
            dispatcher,
            is_wrapped,
        })
    }

    pub(super) fn start(&self) -> FinalAnswer<'_> {
        FinalAnswer {
            dispatcher: &self.dispatcher,
            session: Session::new(Submitted::default()),
            is_wrapped: self.is_wrapped,
            was_early: AtomicBool::new(false),
        }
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

/// The tool for the final answer, in one run.
pub(super) struct FinalAnswer<'a> {
    pub(super) dispatcher: &'a Dispatcher<Submitted>,
    pub(super) session: Session<Submitted>,
    is_wrapped: bool,
    /// Whether the last reply with calls had the answer beside others.
    was_early: AtomicBool,
}

impl FinalAnswer<'_> {
    /// The choice that means "answer now".
    pub(super) fn demand(&self) -> ToolChoice {
        ToolChoice::Tool(NAME.to_owned())
    }

    pub(super) fn is_allowed_by(&self, choice: &ToolChoice) -> bool {
        choice.allows(NAME)
    }

    pub(super) fn offer(&self, tools: &mut Vec<ToolDefinition>) {
        tools.retain(|tool| tool.name() != NAME);
        tools.extend(self.dispatcher.definition(&self.session, NAME).cloned());
    }

    /// Whether `calls` are the answer alone, in a round that may give it.
    pub(super) fn is_given_by(&self, calls: &[ToolCall], choice: &ToolChoice) -> bool {
        matches!(calls, [call] if call.name() == NAME) && self.is_allowed_by(choice)
    }

    /// Refuses an answer among `calls`, since the model has not seen their results. Returns whether
    /// it must now be made to answer: one that has done this twice in a row tends to go on.
    pub(super) fn refuse_early(&self, calls: &mut [ToolCall]) -> bool {
        let mut is_early = false;
        for call in calls {
            if call.name() == NAME {
                *call = malformed(call.clone(), TOO_EARLY.to_owned());
                is_early = true;
            }
        }
        let was_early = self.was_early.swap(is_early, Relaxed);
        is_early && was_early
    }

    /// Takes a reply that is only JSON as the answer, since models often give it so. Returns the
    /// answer's JSON, or a sentence for the model.
    pub(super) async fn submit_text(&self, text: &str) -> Result<String, String> {
        let advice = format!("Give your final answer by calling the tool `{NAME}`.");
        let json = unfenced(text);
        if serde_json::from_str::<IgnoredAny>(json).is_err() {
            return Err(advice);
        }
        let answer = if self.is_wrapped {
            match self.submit(&format!(r#"{{"answer":{json}}}"#)).await {
                Ok(answer) => Ok(answer),
                // The model may have written the tool's arguments, and not the bare answer.
                Err(error) => self.submit(json).await.map_err(|_| error),
            }
        } else {
            self.submit(json).await
        };
        answer.map_err(|error| format!("{error} {advice}"))
    }

    /// Calls the tool. Returns the answer's JSON, or the error for the model.
    async fn submit(&self, arguments: &str) -> Result<String, String> {
        let call = ToolCall::new(NAME, arguments);
        match self.dispatcher.dispatch(&self.session, call).await.error() {
            None => Ok(self.json(arguments)),
            Some(error) => Err(error.to_owned()),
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

    /// The answer that was accepted, if any.
    pub(super) fn take<T: 'static>(&self) -> Option<T> {
        let value = lock(&self.session.state().0).take()?;
        Some(*value.downcast().ok()?)
    }
}
