//! A dispatcher's tools in an async-openai loop.

use async_openai::types::chat::{ChatCompletionRequestMessage, ChatCompletionTools, CreateChatCompletionResponse};
use tooldef::provider::{OpenAiChat, Provider};
use tooldef::{Batch, Dispatcher, Session};

use crate::shop::Shop;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// The `tools` of a request.
pub fn tools(dispatcher: &Dispatcher<Shop>, session: &Session<Shop>) -> Result<Vec<ChatCompletionTools>> {
    Ok(serde_json::from_value(OpenAiChat::new().tools(&dispatcher.definitions(session))?)?)
}

/// Runs the calls of a reply, and returns what to add to the history: the reply and the results.
pub async fn answer(
    dispatcher: &Dispatcher<Shop>,
    session: &Session<Shop>,
    reply: &CreateChatCompletionResponse,
) -> Result<Vec<ChatCompletionRequestMessage>> {
    let provider = OpenAiChat::new();
    let turn = provider.read(&serde_json::to_vec(reply)?)?;
    let mut envelopes = Batch::new().dispatch(dispatcher, session, turn.tool_calls()).await;
    for envelope in &mut envelopes {
        if let Some(pending) = envelope.pending() {
            let approved = session.state().ask_person(pending).await;
            let verdict = if approved { pending.approve() } else { pending.refuse("not allowed") };
            *envelope = dispatcher.dispatch(session, verdict).await;
        }
    }
    let messages = [turn.messages(), &provider.results(&turn, &envelopes)].concat();
    Ok(serde_json::from_value(messages.into())?)
}
