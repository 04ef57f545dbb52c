//! The body of a request: the provider's, with the user's settings and the server's needs.

use serde_json::{Value, json};

use super::adjustment::{Adjustment, adjust_defaults, adjust_thinking};
use super::client::Inner;
use super::{Error, ErrorKind};
use crate::provider::json::{items, member, set, set_some, text};
use crate::provider::{Prompt, ToolChoice, request_json};

/// The room for an answer that a default limit on tokens leaves beyond a budget for thinking.
const TOKENS_AFTER_THINKING: u64 = 4096;

#[derive(PartialEq)]
pub(super) struct Body {
    pub(super) text: String,
    pub(super) needs_thinking_beta: bool,
}

impl Inner {
    pub(super) fn body(
        &self,
        prompt: Prompt<'_>,
        adjustments: &[Adjustment],
        continuation: Option<&str>,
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
        let mut json = settings
            .service
            .request(prompt)
            .map_err(|error| Error::new(ErrorKind::Schema, error.to_string()))?;
        let is_openai = self.url.host_str() == Some("api.openai.com");
        adjust_defaults(&mut json, adjustments, is_openai);
        let mut own = json!({});
        for (name, value) in &settings.extras {
            patch(&mut json, name, value);
            set(&mut own, name, value.clone());
        }
        if prompt.max_tokens().is_none() {
            make_room_for_thinking(&mut json, &own);
        }
        let has_expired = adjustments.contains(&Adjustment::OmitContainer);
        let mut history = prompt.messages().iter().rev();
        if let Some(id) = history.find_map(|message| message["container"].as_str()) {
            let is_wanted = !has_expired && items(&json["tools"]).any(runs_code);
            name_container(&mut json, own.get("container"), is_wanted.then_some(id));
        }
        let needs_thinking_beta = adjust_thinking(&mut json, adjustments);
        set_some(&mut json, "continuationToken", continuation);
        Ok(Body {
            text: request_json(&json, prompt.tools()),
            needs_thinking_beta,
        })
    }
}

/// Claude refuses a limit that is not above its budget for thinking. A limit among the user's `own`
/// settings stays as it is.
fn make_room_for_thinking(body: &mut Value, own: &Value) {
    for (limit, budget) in [
        ("/max_tokens", "/thinking/budget_tokens"),
        (
            "/inferenceConfig/maxTokens",
            "/additionalModelRequestFields/thinking/budget_tokens",
        ),
        (
            "/inferenceConfig/maxTokens",
            "/additionalModelRequestFields/reasoning_config/budget_tokens",
        ),
    ] {
        if own.pointer(limit).is_none()
            && let Some(budget) = body.pointer(budget).and_then(Value::as_u64)
            && let Some(limit) = body.pointer_mut(limit)
        {
            let needed = budget.saturating_add(TOKENS_AFTER_THINKING);
            *limit = needed.max(limit.as_u64().unwrap_or(0)).into();
        }
    }
}

/// Anthropic refuses a container in a request without such a tool.
fn runs_code(tool: &Value) -> bool {
    let (name, version) = text(tool, "type").rsplit_once('_').unwrap_or_default();
    if name == "code_execution" {
        true
    } else if tool["allowed_callers"].is_array() {
        items(&tool["allowed_callers"]).any(|caller| caller != "direct")
    } else {
        matches!(name, "web_search" | "web_fetch") && version >= "20260209"
    }
}

/// Names the conversation's container, or none, unless the user's own `setting` names one.
fn name_container(body: &mut Value, setting: Option<&Value>, id: Option<&str>) {
    match (setting, id) {
        (None, id) => patch(body, "container", &id.into()),
        // Such a setting lists the container's skills.
        (Some(Value::Object(members)), Some(id)) if !members.contains_key("id") => {
            set(member(body, "container"), "id", id);
        }
        _ => {}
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
    [tool, &tool["function"], &tool["toolSpec"]]
        .into_iter()
        .find_map(|holder| holder["name"].as_str())
}
