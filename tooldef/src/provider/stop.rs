use std::fmt;

/// Why the model stopped. Only the calls of a turn that is [`Complete`](Self::Complete) may run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Stop {
    /// It finished its answer or its calls.
    Complete,
    /// It reached the limit on tokens.
    CutOff,
    /// The stream ended before the provider gave a reason.
    Interrupted,
    /// It refused, or a filter stopped it.
    Refused,
    /// The provider could not make a call out of what it wrote.
    Malformed,
    /// The provider paused a long turn, and goes on when it is sent the history again.
    Paused,
    /// Any other reason. [`Turn::stop_reason`](super::Turn::stop_reason) has the provider's word.
    ///
    /// It is also the stop of a reply whose only call is for a tool of OpenAI's that the host added
    /// and must answer, such as a custom tool. That call is in the turn's messages.
    Other,
}

impl Stop {
    /// Compatible servers borrow each other's words, so one list serves all.
    pub(super) fn of(reason: &str) -> Self {
        // This runs for every event and item, so a huge word must not be copied each time.
        if reason.len() > 64 {
            return Self::Other;
        }
        match reason.to_ascii_lowercase().as_str() {
            "" | "stop" | "stop_sequence" | "end_turn" | "completed" | "eos" | "eos_token"
            | "tool_calls" | "tool_call" | "tool_use" | "function_call" => Self::Complete,
            "length"
            | "model_length"
            | "max_tokens"
            | "max_output_tokens"
            | "continuation"
            | "model_context_window_exceeded"
            | "server_timeout"
            | "max_messages"
            | "reasoning_deadline_exceeded"
            | "incomplete" => Self::CutOff,
            "refusal"
            | "content_filter"
            | "content_filtered"
            | "guardrail_intervened"
            | "safety"
            | "image_safety"
            | "recitation"
            | "blocklist"
            | "prohibited_content"
            | "image_prohibited_content"
            | "image_recitation"
            | "model_armor"
            | "escalation"
            | "pup_limited_disabled"
            | "spii" => Self::Refused,
            "malformed_function_call"
            | "malformed_tool_use"
            | "malformed_response"
            | "malformed_model_output"
            | "schema_enforcement_failed"
            | "unexpected_tool_call" => Self::Malformed,
            "pause_turn" | "compaction" => Self::Paused,
            _ => Self::Other,
        }
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Complete => "the reply is complete",
            Self::CutOff => "the reply reached the limit on tokens",
            Self::Interrupted => "the stream ended early",
            Self::Refused => "the model refused, or a filter stopped it",
            Self::Malformed => "the provider could not read the model's call",
            Self::Paused => "the provider paused the turn",
            Self::Other => "the provider stopped the reply",
        })
    }
}

/// A provider's word for why the model stopped. A stream has none until its end.
#[derive(Default)]
pub(super) struct Reason(Option<String>);

impl Reason {
    /// For a reply that came whole, in which some servers leave the word out.
    pub(super) fn given(word: &str) -> Self {
        Self(Some(word.to_owned()))
    }

    /// Takes the word of one event. A gateway's closing `stop` does not undo a `length`.
    pub(super) fn note(&mut self, word: &str) {
        if !word.is_empty() && (self.0.is_none() || self.stop() == Stop::Complete) {
            self.0 = Some(word.to_owned());
        }
    }

    pub(super) fn stop(&self) -> Stop {
        self.0.as_deref().map_or(Stop::Interrupted, Stop::of)
    }

    pub(super) fn word(&self) -> Option<&str> {
        self.0.as_deref().filter(|word| !word.is_empty())
    }
}
