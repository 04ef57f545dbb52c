//! Changes to a request that a server has refused, where its refusal names the cure.
//!
//! Servers that speak one format differ in small ways, and a model's name does not tell which. None
//! of these changes undoes a setting of the user's.

use serde_json::{Value, json};

use self::Adjustment::*;
use super::Error;
use super::attachments::Refused;
use crate::provider::history::{ShortIds, blocks, is_thinking};
use crate::provider::json::{items, items_mut, member, set};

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
    /// Gemini 3 demands this for its own tools beside functions, and older models refuse it.
    IncludeServerSideTools,
    /// Chat Completions takes ids of 40 characters, but some gateways need their longer ones back.
    ShortenCallIds,
    /// Anthropic's container has expired.
    OmitContainer,
    OmitAttachments(Refused),
}

/// The words of a refusal, in lower case and without quotes, and their cure. The best comes first.
const CURES: &[(&str, Adjustment)] = &[
    // Naming `max_tokens` is not enough. DeepSeek does so for a limit that is too high, and would
    // then ignore every limit in the other spelling.
    ("max_completion_tokens", UseMaxCompletionTokens),
    ("max_tokens is not supported", UseMaxCompletionTokens),
    ("unsupported parameter: max_tokens", UseMaxCompletionTokens),
    ("stream_options", OmitStreamOptions),
    ("reasoning.encrypted_content", OmitInclude),
    ("encrypted content is not supported", OmitInclude),
    ("tool_choice", OmitForcedChoice),
    ("toolchoice", OmitForcedChoice),
    ("bound to a different conversation", DropStaleThinking),
    ("bound to a different conversation", OmitThinking),
    (
        "include_server_side_tool_invocations",
        IncludeServerSideTools,
    ),
    ("id: string too long", ShortenCallIds),
    ("container", OmitContainer),
];

impl Adjustment {
    /// The adjustments that could cure `error`, the best first.
    pub(super) fn for_refusal(error: &Error) -> Vec<Self> {
        let words = error
            .message
            .to_ascii_lowercase()
            .replace(['\'', '"', '`'], "");
        let mut cures = Vec::new();
        match error.status {
            Some(400 | 422) => {
                for (named, cure) in CURES {
                    if words.contains(named) {
                        cures.push(*cure);
                    }
                }
                // Without its quotes, `include` is an ordinary word.
                let quoted = ["'include'", "`include`", "\"include\""];
                if quoted.iter().any(|name| error.message.contains(name)) {
                    cures.push(OmitInclude);
                }
                for refused in Refused::named_in(&words) {
                    cures.push(OmitAttachments(refused));
                }
            }
            Some(404) if words.contains("container") => cures.push(OmitContainer),
            _ => {}
        }
        cures
    }

    /// Whether the client keeps it for later requests once it has worked. One that is about a single
    /// conversation would harm the others.
    pub(super) fn lasts(self) -> bool {
        !matches!(self, OmitThinking | OmitContainer | OmitAttachments(_))
    }
}

/// Adjusts a provider's request, before the user's settings are added to it.
pub(super) fn adjust_defaults(body: &mut Value, adjustments: &[Adjustment], is_openai: bool) {
    for adjustment in adjustments {
        match adjustment {
            IncludeServerSideTools => {
                let config = member(body, "toolConfig");
                set(config, "includeServerSideToolInvocations", true);
            }
            ShortenCallIds => shorten_call_ids(body),
            OmitAttachments(refused) => refused.leave_out(body),
            _ => {}
        }
    }
    let Value::Object(body) = body else {
        return;
    };
    // Other servers refuse OpenAI's newer spelling or, worse, ignore it and apply no limit.
    if !is_openai
        && !adjustments.contains(&UseMaxCompletionTokens)
        && let Some(limit) = body.remove("max_completion_tokens")
    {
        body.insert("max_tokens".into(), limit);
    }
    if adjustments.contains(&OmitStreamOptions) {
        body.remove("stream_options");
    }
    if adjustments.contains(&OmitInclude) {
        body.remove("include");
    }
}

fn shorten_call_ids(body: &mut Value) {
    let mut ids = ShortIds::new(40);
    for message in items_mut(body, "messages") {
        ids.mend(message, "tool_call_id");
        for call in items_mut(message, "tool_calls") {
            ids.mend(call, "id");
        }
    }
}

/// Adjusts the thinking of a finished request, unless the user has said what is to become of stale
/// thinking. Returns whether the request now needs [`THINKING_BINDING_BETA`].
pub(super) fn adjust_thinking(body: &mut Value, adjustments: &[Adjustment]) -> bool {
    if !body["thinking"]["block_binding"].is_null() {
        return false;
    }
    if adjustments.contains(&OmitThinking) {
        for message in items_mut(body, "messages") {
            let Value::Object(message) = message else {
                continue;
            };
            message.retain(|key, _| key != "reasoning_details" && key != "thinking_blocks");
            if let Some(Value::Array(blocks)) = message.get_mut("content") {
                blocks.retain(|block| !is_thinking(block) && block["reasoningContent"].is_null());
            }
        }
        return false;
    }
    // The API takes `block_binding` only with adaptive thinking, which is what it does unasked.
    let mode = &body["thinking"]["type"];
    let applies = adjustments.contains(&DropStaleThinking)
        && (mode.is_null() || mode == "adaptive")
        && blocks(items(&body["messages"])).any(is_thinking);
    if applies {
        let thinking = member(body, "thinking");
        set(thinking, "type", "adaptive");
        let binding = json!({"prefix_mismatch_behavior": "drop_block"});
        set(thinking, "block_binding", binding);
    }
    applies
}
