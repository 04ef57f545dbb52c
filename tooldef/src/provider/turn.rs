use std::collections::HashSet;
use std::fmt;
use std::hash::{BuildHasher, RandomState};

use serde_json::Value;
use tooldef_runtime::__private::malformed;

use super::stop::Reason;
use super::{Stop, Usage, reasoning};
use crate::ToolCall;

/// What a model said in one reply.
///
/// Its `Debug` form has neither text nor arguments, since either may hold a sensitive value.
#[derive(Clone, PartialEq)]
pub struct Turn {
    pub(crate) text: String,
    calls: Vec<Call>,
    messages: Vec<Value>,
    stop: Stop,
    stop_reason: Option<String>,
    usage: Option<Usage>,
    /// What the provider said about the stop, such as why a call was malformed.
    pub(crate) stop_detail: Option<String>,
    /// Gemini's token for the rest of this reply.
    pub(crate) continuation: Option<String>,
}

impl Turn {
    /// Starts a turn, for a [`Provider`](super::Provider) of your own or a scripted model.
    pub fn builder() -> TurnBuilder {
        TurnBuilder::default()
    }

    /// The text for the user. It has neither reasoning that a server left in it, as in
    /// `<think>…</think>`, nor the commentary before a final answer in Responses.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The calls, in order. Each needs an answer, even if it may not run.
    ///
    /// When Anthropic falls back to another model, the calls from before the fallback are not among
    /// them, and neither is one that is marked incomplete.
    pub fn calls(&self) -> &[Call] {
        &self.calls
    }

    /// The calls, ready to dispatch. Unless the turn is complete, all are marked as cut off.
    pub fn tool_calls(&self) -> Vec<ToolCall> {
        self.calls.iter().map(|call| self.tool_call(call)).collect()
    }

    fn tool_call(&self, call: &Call) -> ToolCall {
        let call = call.to_tool_call();
        match self.stop {
            Stop::Complete => call,
            Stop::CutOff => call.cut_off(),
            // The usual advice, to send it again but shorter, would not help here.
            stop => {
                let sentence = format!("This call was not run, because {stop}.");
                malformed(call.cut_off(), sentence)
            }
        }
    }

    /// The turn as it goes into the history, signatures and reasoning included.
    pub fn messages(&self) -> &[Value] {
        &self.messages
    }

    /// Why the model stopped.
    pub fn stop(&self) -> Stop {
        self.stop
    }

    /// The provider's own word for why it stopped, such as `max_tokens`.
    pub fn stop_reason(&self) -> Option<&str> {
        self.stop_reason.as_deref()
    }

    /// The tokens that the request and the reply took, if the provider says.
    pub fn usage(&self) -> Option<Usage> {
        self.usage
    }

    pub(super) fn with_usage(mut self, usage: Option<Usage>) -> Self {
        self.usage = usage;
        self
    }

    /// This turn as the rest of `start`.
    #[cfg(feature = "http")]
    pub(crate) fn after(self, start: Self) -> Self {
        Self {
            text: start.text + &self.text,
            calls: [start.calls, self.calls].concat(),
            messages: [start.messages, self.messages].concat(),
            usage: match (start.usage, self.usage) {
                (Some(first), Some(rest)) => Some(first + rest),
                (first, rest) => first.or(rest),
            },
            ..self
        }
    }
}

impl fmt::Debug for Turn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Turn")
            .field("text_bytes", &self.text.len())
            .field("calls", &self.calls)
            .field("stop", &self.stop)
            .field("stop_reason", &self.stop_reason)
            .field("usage", &self.usage)
            .finish_non_exhaustive()
    }
}

/// One call of a [`Turn`], as it was on the wire.
#[derive(Clone, PartialEq, Eq)]
pub struct Call {
    id: Option<String>,
    id_is_made_up: bool,
    name: String,
    arguments: String,
    unreadable: Option<String>,
}

impl Call {
    /// The id that pairs the call with its answer in the history.
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    /// Whether the provider's id was missing or a repeat, so that [`id`](Self::id) is a random one.
    /// The dispatcher is not given such an id.
    pub fn id_is_made_up(&self) -> bool {
        self.id_is_made_up
    }

    /// The name that the model sent. It is empty where no call could be read.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The arguments as the model wrote them, which may not be JSON.
    pub fn arguments(&self) -> &str {
        &self.arguments
    }

    fn new(name: &str, arguments: &str) -> Self {
        Self {
            id: None,
            id_is_made_up: false,
            name: name.to_owned(),
            arguments: arguments.to_owned(),
            unreadable: None,
        }
    }

    fn to_tool_call(&self) -> ToolCall {
        if let Some(explanation) = &self.unreadable {
            return ToolCall::unreadable(explanation);
        }
        let call = ToolCall::new(&self.name, &self.arguments);
        match self.id() {
            Some(id) if !self.id_is_made_up => call.with_id(id),
            _ => call,
        }
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call")
            .field("id", &self.id)
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}

/// Collects the parts of a [`Turn`].
#[derive(Default)]
pub struct TurnBuilder {
    text: String,
    calls: Vec<Call>,
    messages: Vec<Value>,
    ids: HashSet<String>,
    usage: Option<Usage>,
}

impl TurnBuilder {
    /// Adds to the text.
    pub fn text(&mut self, text: &str) {
        self.text.push_str(text);
    }

    /// Adds a message for the history.
    pub fn message(&mut self, message: Value) {
        self.messages.push(message);
    }

    /// Sets the tokens that the request and the reply took.
    pub fn usage(&mut self, usage: Usage) {
        self.usage = Some(usage);
    }

    /// Adds a call, and returns the id to write into the history: `id`, unless that is empty or a
    /// repeat, and otherwise a random one.
    pub fn call(&mut self, id: &str, name: &str, arguments: &str) -> String {
        let is_made_up = id.is_empty() || !self.ids.insert(id.to_owned());
        let id = if is_made_up { new_id() } else { id.to_owned() };
        self.calls.push(Call {
            id: Some(id.clone()),
            id_is_made_up: is_made_up,
            ..Call::new(name, arguments)
        });
        id
    }

    /// Adds a call in a format that pairs calls and answers by their order.
    pub fn call_without_id(&mut self, name: &str, arguments: &str) {
        self.calls.push(Call::new(name, arguments));
    }

    /// Adds a stand-in for text in which no call could be read. It is answered
    /// `malformed_arguments`, with `explanation` for the model.
    pub fn unreadable(&mut self, explanation: &str) {
        self.calls.push(Call {
            unreadable: Some(explanation.to_owned()),
            ..Call::new("", "")
        });
    }

    /// The turn, with the provider's own word for why it stopped, if it has one.
    pub fn finish(self, stop: Stop, stop_reason: Option<&str>) -> Turn {
        Turn {
            text: self.text,
            calls: self.calls,
            messages: self.messages,
            stop,
            stop_reason: stop_reason.map(str::to_owned),
            usage: self.usage,
            stop_detail: None,
            continuation: None,
        }
    }

    pub(super) fn end(mut self, reason: Reason) -> Turn {
        self.text = reasoning::strip(&self.text);
        self.finish(reason.stop(), reason.word())
    }

    /// OpenAI reports an ordinary stop for a refusal, and for a call that only the host can answer.
    pub(super) fn end_openai(self, reason: Reason, is_refusal: bool, has_hosts_call: bool) -> Turn {
        let mut turn = self.end(reason);
        match turn.stop {
            Stop::Complete if is_refusal => turn.stop = Stop::Refused,
            Stop::Complete if has_hosts_call && turn.calls.is_empty() => turn.stop = Stop::Other,
            _ => {}
        }
        turn
    }
}

impl fmt::Debug for TurnBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TurnBuilder")
            .field("calls", &self.calls)
            .finish_non_exhaustive()
    }
}

/// Nine letters and digits, the only form that Mistral takes. It is random, since the same reply
/// may come in two turns of one history. It is no secret, and no key is made from it.
fn new_id() -> String {
    const DIGITS: &[u8; 62] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    let random = RandomState::new();
    (0..9)
        .map(|place| char::from(DIGITS[(random.hash_one(place) % 62) as usize]))
        .collect()
}
