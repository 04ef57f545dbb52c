//! Rewrites input schemas into what each provider takes. The dispatcher goes on enforcing the
//! original, so a rewrite may say less than it does, but must not ask for what it refuses.

mod describe;
mod keywords;
mod merge;
mod references;
mod root;
mod spelling;
mod strict;
mod walk;

use serde_json::Value;

use super::SchemaError;
use crate::ToolDefinition;
use strict::Tally;
use walk::Walk;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dialect {
    /// Anything but a combination at the root.
    Loose,
    /// The same, and every array needs `items`.
    OpenAi,
    OpenAiStrict,
    AnthropicStrict,
    /// Anthropic's without its budgets, which depend on the model.
    BedrockStrict,
    Gemini,
    Ollama,
}

impl Dialect {
    pub(super) fn openai(is_strict: bool) -> Self {
        if is_strict {
            Self::OpenAiStrict
        } else {
            Self::OpenAi
        }
    }

    pub(super) fn anthropic(is_strict: bool) -> Self {
        if is_strict {
            Self::AnthropicStrict
        } else {
            Self::Loose
        }
    }

    pub(super) fn bedrock(is_strict: bool) -> Self {
        if is_strict {
            Self::BedrockStrict
        } else {
            Self::Loose
        }
    }

    fn is_strict(self) -> bool {
        matches!(
            self,
            Self::OpenAiStrict | Self::AnthropicStrict | Self::BedrockStrict
        )
    }

    /// A list with what `wrap` makes of each tool's name, description and schema.
    pub(super) fn render(
        self,
        tools: &[ToolDefinition],
        wrap: impl Fn(&str, String, Value) -> Value,
    ) -> Result<Value, SchemaError> {
        let mut tally = Tally::default();
        let render = |tool: &ToolDefinition| {
            let (schema, notes) = Walk::new(self, tool, &mut tally).root()?;
            // Not every provider shows the model a description at the root of a schema.
            let description = describe::joined(tool.description(), &notes);
            Ok(wrap(tool.name(), description, schema))
        };
        tools.iter().map(render).collect()
    }
}

pub(super) fn at_most(limit: usize, tools: &[ToolDefinition], of: &str) -> Result<(), SchemaError> {
    let Some(first_too_many) = tools.get(limit) else {
        return Ok(());
    };
    let count = tools.len();
    let reason = format!(
        "{of} takes {limit} tools in a request, and there are {count}; \
         hide some with `Session::with_visibility`"
    );
    Err(SchemaError::new(first_too_many.name(), "", reason))
}

/// Anthropic refuses a whole request for one odd parameter name.
pub(super) fn check_claude_keys(tool: &ToolDefinition) -> Result<(), SchemaError> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte);
    let fits = |key: &str| (1..=64).contains(&key.len()) && key.bytes().all(is_allowed);
    let mut properties = tool.input_schema()["properties"]
        .as_object()
        .into_iter()
        .flatten();
    match properties.find(|(key, _)| !fits(key)) {
        Some((key, _)) => Err(SchemaError::new(
            tool.name(),
            references::pointer("/properties", key),
            "Anthropic takes parameter names of 1 to 64 ASCII letters, digits, `_`, `.` and `-`",
        )),
        None => Ok(()),
    }
}
