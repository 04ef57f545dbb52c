//! Changes to a request that a server has refused, where its refusal names the cure.
//!
//! Servers that speak one format differ in small ways, and a model's name does not tell which. None
//! of these changes alters what is asked, and none undoes a setting of the user's.

use serde_json::{Value, json};

use super::Error;
use crate::provider::json::{items, member, set};

/// The value of `anthropic-beta` that [`Adjustment::DropStaleThinking`] needs.
pub(super) const THINKING_BINDING_BETA: &str = "thinking-binding-controls-2026-08-01";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Adjustment {
    /// Spells the limit on tokens as OpenAI does, although the server is another. Azure wants that.
    UseMaxCompletionTokens,
    /// Mistral refuses `stream_options`, and sends the usage unasked.
    OmitStreamOptions,
    /// A model that does not reason may refuse to be asked for its reasoning.
    OmitInclude,
    /// Some models cannot be made to call a tool. The agent holds them to the choice all the same.
    OmitForcedChoice,
    /// Claude binds its thinking to the tools and instructions of the time. Once those change, it
    /// refuses the history unless it is allowed to drop that thinking.
    DropStaleThinking,
    /// The same where the server cannot be asked to: the thinking is not sent.
    OmitThinking,
}

impl Adjustment {
    /// The adjustments that could cure `error`, the best first.
    pub(super) fn for_refusal(error: &Error) -> impl Iterator<Item = Self> {
        const STALE: &str = "bound to a different conversation";
        let cures = [
            ("max_completion_tokens", Self::UseMaxCompletionTokens),
            ("max_tokens", Self::UseMaxCompletionTokens),
            ("stream_options", Self::OmitStreamOptions),
            ("reasoning.encrypted_content", Self::OmitInclude),
            ("Encrypted content is not supported", Self::OmitInclude),
            ("'include'", Self::OmitInclude),
            ("`include`", Self::OmitInclude),
            ("\"include\"", Self::OmitInclude),
            ("tool_choice", Self::OmitForcedChoice),
            ("toolChoice", Self::OmitForcedChoice),
            (STALE, Self::DropStaleThinking),
            (STALE, Self::OmitThinking),
        ];
        let is_refusal = matches!(error.status, Some(400 | 422));
        let is_named = move |words| is_refusal && error.message.contains(words);
        let named = cures.into_iter().filter(move |(words, _)| is_named(*words));
        named.map(|(_, cure)| cure)
    }

    /// Whether the client keeps it for later requests once it has worked. Omitting all thinking
    /// would harm the conversations that do not need it.
    pub(super) fn lasts(self) -> bool {
        self != Self::OmitThinking
    }
}

/// Adjusts a provider's request, before the user's settings are added to it.
pub(super) fn adjust_defaults(body: &mut Value, adjustments: &[Adjustment], is_openai: bool) {
    let Value::Object(body) = body else {
        return;
    };
    // Other servers refuse OpenAI's newer spelling or, worse, ignore it and apply no limit.
    if !is_openai
        && !adjustments.contains(&Adjustment::UseMaxCompletionTokens)
        && let Some(limit) = body.remove("max_completion_tokens")
    {
        body.insert("max_tokens".into(), limit);
    }
    if adjustments.contains(&Adjustment::OmitStreamOptions) {
        body.remove("stream_options");
    }
    if adjustments.contains(&Adjustment::OmitInclude) {
        body.remove("include");
    }
}

/// Adjusts the thinking of a finished request, unless the user has said what is to become of stale
/// thinking. Returns whether the request now needs [`THINKING_BINDING_BETA`].
pub(super) fn adjust_thinking(body: &mut Value, adjustments: &[Adjustment]) -> bool {
    if !body["thinking"]["block_binding"].is_null() {
        return false;
    }
    let is_thinking = |block: &Value| {
        matches!(
            block["type"].as_str(),
            Some("thinking" | "redacted_thinking")
        )
    };
    if adjustments.contains(&Adjustment::OmitThinking) {
        for message in member(body, "messages")
            .as_array_mut()
            .into_iter()
            .flatten()
        {
            let Value::Object(message) = message else {
                continue;
            };
            message.retain(|key, _| key != "reasoning_details" && key != "thinking_blocks");
            if let Some(Value::Array(blocks)) = message.get_mut("content") {
                blocks.retain(|it| !is_thinking(it) && it["reasoningContent"].is_null());
            }
        }
        return false;
    }
    // The API takes `block_binding` only with adaptive thinking, which is what it does unasked.
    let mode = &body["thinking"]["type"];
    let mut blocks = items(&body["messages"]).flat_map(|message| items(&message["content"]));
    let applies = adjustments.contains(&Adjustment::DropStaleThinking)
        && (mode.is_null() || mode == "adaptive")
        && blocks.any(is_thinking);
    if applies {
        let thinking = member(body, "thinking");
        set(thinking, "type", "adaptive");
        let binding = json!({"prefix_mismatch_behavior": "drop_block"});
        set(thinking, "block_binding", binding);
    }
    applies
}
