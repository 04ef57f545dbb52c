//! Each provider's wire format: plain JSON in and out, with no network.
//!
//! One round, with whichever HTTP client you have:
//!
//! ```
//! use serde_json::Value;
//! use tooldef::provider::{Anthropic, Prompt, Provider};
//! use tooldef::{Batch, Dispatcher, Session};
//!
//! async fn round(
//!     dispatcher: &Dispatcher,
//!     session: &Session,
//!     history: &mut Vec<Value>,
//!     post: impl AsyncFn(Value) -> Vec<u8>,
//! ) -> Result<(), Box<dyn std::error::Error>> {
//!     let provider = Anthropic::new();
//!     let tools = dispatcher.definitions(session);
//!     let body = provider.request(Prompt::new(history, &tools).with_model("my-model"))?;
//!     let turn = provider.read(&post(body).await)?;
//!     let envelopes = Batch::new().dispatch(dispatcher, session, turn.tool_calls()).await;
//!     history.extend_from_slice(turn.messages());
//!     history.extend(provider.results(&turn, &envelopes));
//!     Ok(())
//! }
//! ```

mod answer;
mod anthropic;
mod bedrock;
mod dialect;
mod error;
mod examples;
mod format;
mod gemini;
mod history;
pub(crate) mod json;
mod media;
mod ollama;
mod openai_chat;
mod openai_responses;
mod plain_text;
mod pointers;
mod prompt;
mod react;
mod reasoning;
mod stop;
mod stream;
mod switches;
mod turn;
mod usage;

use serde_json::{Value, json};

pub use answer::Answer;
pub use anthropic::Anthropic;
pub use bedrock::Bedrock;
pub use error::{ReplyError, ReplyErrorKind, SchemaError};
#[cfg(feature = "http")]
pub(crate) use error::{first_words, is_transient_status};
pub use gemini::Gemini;
pub use ollama::Ollama;
pub use openai_chat::OpenAiChat;
pub use openai_responses::OpenAiResponses;
pub use plain_text::PlainText;
pub use prompt::{Prompt, ToolChoice};
pub use react::React;
pub use stop::Stop;
pub use stream::{Assembler, Stream};
pub use turn::{Call, Turn, TurnBuilder};
pub use usage::Usage;

use crate::{Envelope, Media, ToolDefinition};

/// The most that one reply may hold, streamed or whole.
pub(crate) const MAX_REPLY_BYTES: usize = 64 << 20;

/// One wire format. Implement it to add your own.
pub trait Provider: Send + Sync {
    /// The definitions in this provider's schema dialect: the value of a request's `tools`.
    ///
    /// # Errors
    ///
    /// The provider would refuse a tool, as when strict mode cannot express its schema.
    fn tools(&self, tools: &[ToolDefinition]) -> Result<Value, SchemaError>;

    /// The whole body of a request, with the history mended where the provider would refuse it.
    /// Add any other settings to it before you send it.
    ///
    /// # Errors
    ///
    /// As for [`tools`](Self::tools).
    fn request(&self, prompt: Prompt<'_>) -> Result<Value, SchemaError>;

    /// Reads the body of a reply that was not streamed.
    ///
    /// # Errors
    ///
    /// It is the provider's report of an error, is not in this format, or is over 64 MiB.
    fn read(&self, reply: &[u8]) -> Result<Turn, ReplyError>;

    /// Starts to read a streamed reply.
    fn stream(&self) -> Stream;

    /// The messages that carry these answers, in order. No answers make no messages.
    fn write(&self, answers: &[Answer]) -> Vec<Value>;

    /// Whether [`write`](Self::write) has a place for `media`. If not, the model is told that it
    /// was left out.
    fn accepts(&self, media: &Media) -> bool {
        let _ = media;
        false
    }

    /// Whether `message` can be part of a history in this format. The agent checks a history with
    /// it before it sends or runs anything. By default, any message can.
    fn recognises(&self, message: &Value) -> bool {
        let _ = message;
        true
    }

    /// A message from the user.
    fn user(&self, text: &str) -> Value {
        json!({"role": "user", "content": text})
    }

    /// A message from the model that holds only text.
    fn assistant(&self, text: &str) -> Value {
        json!({"role": "assistant", "content": text})
    }

    /// The messages that answer every call of `turn`, given one envelope for each, in order.
    ///
    /// A provider refuses a history in which a call has no answer, so a call that is left without
    /// an envelope is answered `outcome_unknown`.
    fn results(&self, turn: &Turn, envelopes: &[Envelope]) -> Vec<Value> {
        let answer = |(index, call)| match envelopes.get(index) {
            Some(envelope) => Answer::new(self, call, envelope),
            None => Answer::missing(call),
        };
        let answers: Vec<_> = turn.calls().iter().enumerate().map(answer).collect();
        self.write(&answers)
    }
}
