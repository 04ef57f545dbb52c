//! The body of a request: the provider's, with the user's settings and the server's needs.

use serde_json::Value;

use super::adjustment::{Adjustment, adjust_defaults, adjust_thinking};
use super::client::Inner;
use super::{Error, ErrorKind};
use crate::provider::json::set;
use crate::provider::{Prompt, ToolChoice};

/// The room for an answer that a default limit on tokens leaves beyond a budget for thinking.
const TOKENS_AFTER_THINKING: u64 = 4096;

#[derive(PartialEq)]
pub(super) struct Body {
    pub(super) json: Value,
    pub(super) needs_thinking_beta: bool,
}

impl Inner {
    pub(super) fn body(
        &self,
        prompt: Prompt<'_>,
        adjustments: &[Adjustment],
    ) -> Result<Body, Error> {
        let settings = &self.settings;
        let mut prompt = prompt.with_model(&settings.model);
        prompt.is_streamed = settings.is_streamed;
        if let Some(tokens) = prompt.max_tokens().or(settings.max_tokens) {
            prompt = prompt.with_max_tokens(tokens);
        }
        if adjustments.contains(&Adjustment::OmitForcedChoice)
            && prompt.tool_choice().demands_a_call()
        {
            prompt = prompt.with_tool_choice(&ToolChoice::Auto);
        }
        let json = settings.service.request(prompt);
        let mut json = json.map_err(|error| Error::new(ErrorKind::Schema, error.to_string()))?;
        let is_openai = self.url.host_str() == Some("api.openai.com");
        adjust_defaults(&mut json, adjustments, is_openai);
        for (name, value) in &settings.extras {
            patch(&mut json, name, value);
        }
        // Anthropic refuses a limit that is not above the budget for thinking.
        let is_set = settings.extras.iter().any(|(name, _)| name == "max_tokens");
        if prompt.max_tokens().is_none()
            && !is_set
            && let Some(limit) = json["max_tokens"].as_u64()
            && let Some(budget) = json["thinking"]["budget_tokens"].as_u64()
        {
            let needed = budget.saturating_add(TOKENS_AFTER_THINKING);
            set(&mut json, "max_tokens", limit.max(needed));
        }
        let needs_thinking_beta = adjust_thinking(&mut json, adjustments);
        Ok(Body {
            json,
            needs_thinking_beta,
        })
    }
}

/// Applies one [setting](super::ClientBuilder::setting).
fn patch(body: &mut Value, name: &str, value: &Value) {
    let Value::Object(body) = body else {
        return;
    };
    match (body.get_mut(name), value) {
        (_, Value::Null) => {
            body.remove(name);
        }
        (Some(inner @ Value::Object(_)), Value::Object(members)) => {
            for (name, value) in members {
                patch(inner, name, value);
            }
        }
        (Some(Value::Array(tools)), Value::Array(added)) if name == "tools" => {
            let names: Vec<_> = added.iter().filter_map(tool_name).collect();
            tools.retain(|tool| tool_name(tool).is_none_or(|name| !names.contains(&name)));
            tools.extend_from_slice(added);
        }
        _ => {
            body.insert(name.to_owned(), value.clone());
        }
    }
}

fn tool_name(tool: &Value) -> Option<&str> {
    let holders = [tool, &tool["function"], &tool["toolSpec"]];
    holders.into_iter().find_map(|it| it["name"].as_str())
}
