//! Rewrites input schemas into what each provider takes. The dispatcher goes on enforcing the
//! original, so a rewrite may say less than it does, but must not ask for what it refuses.

mod describe;
mod keywords;
mod loose;
mod merge;
mod references;
mod rewriter;
mod root;
mod spelling;
mod strict;

use serde_json::{Value, json};
use tooldef_runtime::__private::compiled_schema;
use tooldef_schema::walk;

use super::SchemaError;
use super::json::{members, set};
use crate::ToolDefinition;
use crate::published::{with_examples, without_own_keywords};
use rewriter::Rewriter;
use strict::Tally;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dialect {
    /// Draft 2020-12, without a combination at the root.
    Loose,
    /// The same, but every array needs `items`, and a pattern has no Unicode classes.
    OpenAi,
    OpenAiStrict,
    AnthropicStrict,
    /// Anthropic's without its budgets, which depend on the model.
    BedrockStrict,
    Gemini,
    Ollama,
}

/// Which tools are sent in strict mode.
#[derive(Clone, Copy, Debug, Default)]
pub(super) enum Strictness {
    #[default]
    Off,
    All,
    If(fn(&ToolDefinition) -> bool),
    WherePossible,
}

/// A tool in a dialect.
pub(super) struct Rendered<'a> {
    pub(super) definition: &'a ToolDefinition,
    pub(super) description: String,
    pub(super) schema: Value,
    pub(super) is_strict: bool,
}

impl<'a> Rendered<'a> {
    pub(super) fn name(&self) -> &'a str {
        self.definition.name()
    }

    pub(super) fn description_with_examples(&self) -> String {
        with_examples(&self.description, self.definition)
    }

    /// The declaration that Chat Completions, Ollama and Gemini share, with the schema under `key`.
    pub(super) fn into_function(self, key: &str) -> Value {
        let description = self.description_with_examples();
        let mut function = json!({"name": self.name(), "description": description});
        set(&mut function, key, self.schema);
        if self.is_strict {
            set(&mut function, "strict", true);
        }
        function
    }
}

/// A tool as Chat Completions and Ollama take it.
pub(super) fn function_tool(tool: Rendered<'_>) -> Value {
    json!({"type": "function", "function": tool.into_function("parameters")})
}

impl Dialect {
    fn is_strict(self) -> bool {
        self.without_strict_mode() != self
    }

    fn without_strict_mode(self) -> Self {
        match self {
            Self::OpenAiStrict => Self::OpenAi,
            Self::AnthropicStrict | Self::BedrockStrict => Self::Loose,
            other => other,
        }
    }

    /// A list with what `wrap` makes of each tool: in this dialect if `strictness` picks the tool,
    /// and otherwise in the same provider's dialect without strict mode.
    pub(super) fn render(
        self,
        strictness: Strictness,
        tools: &[ToolDefinition],
        wrap: impl Fn(Rendered<'_>) -> Value,
    ) -> Result<Value, SchemaError> {
        let mut tally = Tally::default();
        let mut list = Vec::new();
        for tool in tools {
            list.push(wrap(self.render_as_picked(strictness, tool, &mut tally)?));
        }
        Ok(list.into())
    }

    fn render_as_picked<'a>(
        self,
        strictness: Strictness,
        tool: &'a ToolDefinition,
        tally: &mut Tally,
    ) -> Result<Rendered<'a>, SchemaError> {
        let is_picked = match strictness {
            Strictness::Off => false,
            Strictness::All | Strictness::WherePossible => true,
            Strictness::If(is_strict) => is_strict(tool),
        };
        // In OpenAI's strict mode a model omits a field by sending null, which would clear it.
        if is_picked && !(self == Self::OpenAiStrict && compiled_schema(tool).null_clears()) {
            let before = tally.clone();
            match self.render_one(tool, tally) {
                Err(_) if matches!(strictness, Strictness::WherePossible) => *tally = before,
                rendered => return rendered,
            }
        }
        self.without_strict_mode()
            .render_one(tool, &mut Tally::default())
    }

    fn render_one<'a>(
        self,
        tool: &'a ToolDefinition,
        tally: &mut Tally,
    ) -> Result<Rendered<'a>, SchemaError> {
        let original = without_own_keywords(tool.input_schema());
        let (mut schema, notes) = Rewriter::new(self, tool.name(), &original, tally).root()?;
        compiled_schema(tool).order().apply(&mut schema);
        Ok(Rendered {
            definition: tool,
            // Not every provider shows the model a description at the root of a schema.
            description: describe::joined(tool.description(), &notes),
            schema,
            is_strict: self.is_strict(),
        })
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
    for (key, _) in members(&tool.input_schema()["properties"]) {
        let is_legal = key
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte));
        if !is_legal || !(1..=64).contains(&key.len()) {
            return Err(SchemaError::new(
                tool.name(),
                walk::pointer("/properties", key),
                "Anthropic takes parameter names of 1 to 64 ASCII letters, digits, `_`, `.` and `-`",
            ));
        }
    }
    Ok(())
}
