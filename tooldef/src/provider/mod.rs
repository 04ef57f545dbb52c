//! Each provider's wire format: plain JSON in and out, with no network.
//!
//! One round, with whichever HTTP client you have:
//!
//! ```
//! use serde_json::Value;
//! use tooldef::provider::{Anthropic, Prompt, Provider, request_json};
//! use tooldef::{Batch, Dispatcher, Session};
//!
//! async fn round(
//!     dispatcher: &Dispatcher,
//!     session: &Session,
//!     history: &mut Vec<Value>,
//!     post: impl AsyncFn(String) -> Vec<u8>,
//! ) -> Result<(), Box<dyn std::error::Error>> {
//!     let provider = Anthropic::new();
//!     let tools = dispatcher.definitions(session);
//!     let body = provider.request(Prompt::new(history, &tools).with_model("my-model"))?;
//!     let turn = provider.read(&post(request_json(&body, &tools)).await)?;
//!     let envelopes = Batch::new().dispatch(dispatcher, session, turn.tool_calls()).await;
//!     history.extend_from_slice(turn.messages());
//!     history.extend(provider.results(&turn, &envelopes));
//!     Ok(())
//! }
//! ```

mod answer;
mod anthropic;
mod arguments;
mod bedrock;
mod dialect;
mod error;
mod gemini;
pub(crate) mod history;
pub(crate) mod json;
mod media;
mod ollama;
mod openai_chat;
mod openai_responses;
mod plain_text;
mod pointers;
mod prompt;
mod react;
pub(crate) mod reader;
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
#[cfg(feature = "http")]
pub(crate) use openai_chat::ATTACHED_BY;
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

/// The text to send for a [request](Provider::request) that offers `tools`.
///
/// It has each tool's properties as they were declared, and a model writes its arguments in that
/// order. The history's calls get it too. `to_string` would sort both, unless serde_json's
/// `preserve_order` is on.
#[must_use]
pub fn request_json(request: &Value, tools: &[ToolDefinition]) -> String {
    crate::published::in_declared_order(request, tools)
}

/// One wire format. Implement it to add your own.
pub trait Provider: Send + Sync {
    /// The name of the format in which it keeps a history, such as `anthropic`. A suspended run
    /// stores it, and resumes only with a provider of the same name. By default it is `custom`.
    fn name(&self) -> String {
        "custom".to_owned()
    }

    /// The definitions in this provider's schema dialect: the value of a request's `tools`.
    ///
    /// A constraint that the provider would drop or refuse moves into the description. A union at
    /// the root becomes one object with the properties of all its branches, which the tool's
    /// description lists.
    ///
    /// | Dialect | Changes |
    /// |---|---|
    /// | OpenAI, Anthropic, Bedrock | References that do not recur are written out, since many models are never shown `$defs`, unless that adds over 64 KiB. Older drafts' tuples and exclusive bounds are spelt as in 2020-12. OpenAI gets `items` on every array, and a pattern with `\p{…}` is described |
    /// | OpenAI, `.strict()` | Every property is required, and an optional one takes `null`, which the dispatcher reads as omitted. Defaults, string lengths and `uniqueItems` are described |
    /// | Anthropic or Bedrock, `.strict()` | Optional properties stay optional. Numeric bounds, lengths and `uniqueItems` are described |
    /// | Gemini | Patterns, string lengths and most formats are described. So is `required`, on a property through which a type must recur. `.strict()` sets the request's mode to `VALIDATED` |
    /// | Ollama | References are inlined, and a recursive type is written out once. Only types, enums, unions, properties, `required` and `items` remain. That an object is closed is not said |
    ///
    /// # Errors
    ///
    /// The provider would refuse a tool, as when strict mode cannot express its schema.
    fn tools(&self, tools: &[ToolDefinition]) -> Result<Value, SchemaError>;

    /// The whole body of a request, with the history mended where the provider would refuse it.
    /// Add any other settings to it before you send it, and write it with [`request_json`].
    ///
    /// | Provider | What is changed |
    /// |---|---|
    /// | All | Arguments that are not a JSON object, are over 4 MiB, or have more values than a model writes in a turn go back as `{}`. A missing or repeated id is replaced by a random one, which the dispatcher is not given. Empty messages of the model's are left out |
    /// | All but Ollama | An invented name, such as `multi_tool_use.parallel`, is made legal. The dispatcher still gets the name as it was sent |
    /// | `OpenAiResponses` | Reasoning that leads to no item, or that is only an id, is left out. A call id of over 64 characters is shortened |
    /// | `OpenAiChat` | Only the members that servers take back are kept. Streamed reasoning is joined, and Claude's is left out if it lacks its signature |
    /// | `Anthropic`, `Bedrock` | Blank text and unsigned or trailing thinking are left out. Ids are made legal, and unique across turns. If the history has calls and no tool is on offer, a placeholder tool is declared |
    /// | `Anthropic` | A call of the server's own tools that has no result is left out once the user has written again |
    /// | `Bedrock` | Roles are made to alternate. Unless the model is Claude, a short turn of the model's separates results from a user's text |
    /// | `Gemini` | Parts that are empty or only a signature are left out. A call without an id stays without one. From version 3, a turn whose first call has no signature gets Google's stand-in |
    ///
    /// # Errors
    ///
    /// As for [`tools`](Self::tools).
    fn request(&self, prompt: Prompt<'_>) -> Result<Value, SchemaError>;

    /// Reads the body of a reply that was not streamed.
    ///
    /// # Errors
    ///
    /// It is the provider's report of an error, is not in this format, is over 64 MiB, or has so
    /// many values besides its calls' arguments that they would take over 128 MiB of memory.
    fn read(&self, reply: &[u8]) -> Result<Turn, ReplyError>;

    /// Starts to read a streamed reply.
    fn stream(&self) -> Stream;

    /// The messages that carry these answers, in order. No answers make no messages.
    fn write(&self, answers: &[Answer]) -> Vec<Value>;

    /// Whether [`write`](Self::write) has a place for `media`. If not, the model is told that it
    /// was left out.
    ///
    /// Pictures are PNG, JPEG, GIF and WebP, within these limits:
    ///
    /// | Provider | One picture | One PDF | In one request, where the oldest attachments of results make room |
    /// |---|---|---|---|
    /// | `Anthropic` | 5 MiB as base64, 8,000 pixels a side | 20 MB | 100 pictures, or 20 if one is over 2,000 pixels; 30 MB as base64 |
    /// | `Bedrock` | 3.75 MB, 8,000 pixels a side | 4.5 MB | 20 pictures and 5 PDFs; 18 MB as base64 |
    /// | The others | 20 MB | 20 MB | Not counted |
    fn accepts(&self, media: &Media) -> bool {
        let _ = media;
        false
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
    ///
    /// To change what is written, implement [`write`](Self::write), which is all that the agent calls.
    // The agent would ignore an override of this method, so the bound makes one fail to compile.
    fn results<'a>(&'a self, turn: &Turn, envelopes: &[Envelope]) -> Vec<Value>
    where
        Self: 'a,
    {
        let mut answers = Vec::new();
        for (index, call) in turn.calls().iter().enumerate() {
            answers.push(match envelopes.get(index) {
                Some(envelope) => Answer::new(self, call, envelope),
                None => Answer::missing(call),
            });
        }
        self.write(&answers)
    }
}
