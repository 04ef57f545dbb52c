use std::fmt;

use serde_json::{Value, json};

use super::json::{set, set_some};
use super::{Provider, SchemaError};
use crate::ToolDefinition;

/// Whether the model must, may or may not call a tool in its next reply.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ToolChoice {
    /// The model decides.
    #[default]
    Auto,
    /// It must answer in text.
    None,
    /// It must call some tool.
    Required,
    /// It must call the tool of this name.
    Tool(String),
}

impl ToolChoice {
    pub(crate) fn allows(&self, name: &str) -> bool {
        match self {
            Self::Auto | Self::Required => true,
            Self::None => false,
            Self::Tool(chosen) => chosen == name,
        }
    }

    pub(crate) fn demands_a_call(&self) -> bool {
        matches!(self, Self::Required | Self::Tool(_))
    }
}

/// What goes into one request to a model.
#[derive(Clone, Copy)]
#[must_use]
pub struct Prompt<'a> {
    messages: &'a [Value],
    pub(super) tools: &'a [ToolDefinition],
    tool_choice: &'a ToolChoice,
    system: Option<&'a str>,
    model: Option<&'a str>,
    max_tokens: Option<u32>,
    pub(crate) is_streamed: bool,
    /// Stop sequences. They only save tokens, so a provider may leave them out.
    pub(super) stop_at: Option<&'static [&'static str]>,
}

impl<'a> Prompt<'a> {
    /// A history, in the provider's own format, and the tools on offer.
    pub fn new(messages: &'a [Value], tools: &'a [ToolDefinition]) -> Self {
        Self {
            messages,
            tools,
            tool_choice: &ToolChoice::Auto,
            system: None,
            model: None,
            max_tokens: None,
            is_streamed: false,
            stop_at: None,
        }
    }

    /// Sets the instructions that stand before the history.
    pub fn with_system(mut self, text: &'a str) -> Self {
        self.system = Some(text).filter(|text| !text.is_empty());
        self
    }

    /// Says whether the model must, may or may not call a tool. Ollama and ReAct have no such
    /// setting, so they are shown only the tools that the choice allows. The same goes for
    /// [`ToolChoice::None`] on Bedrock, unless the model is Claude.
    pub fn with_tool_choice(mut self, choice: &'a ToolChoice) -> Self {
        self.tool_choice = choice;
        self
    }

    /// Names the model. Gemini and Bedrock take its name in the URL, but name it here too: some
    /// rules depend on it.
    pub fn with_model(mut self, model: &'a str) -> Self {
        self.model = Some(model);
        self
    }

    /// Limits the length of the reply. By default Anthropic, and Claude on Bedrock, get 16,384
    /// (4,096 for Claude 3).
    pub fn with_max_tokens(mut self, tokens: u32) -> Self {
        self.max_tokens = Some(tokens);
        self
    }

    /// Asks for a stream. Gemini and Bedrock are asked by the URL instead.
    pub fn streamed(mut self) -> Self {
        self.is_streamed = true;
        self
    }

    /// The history.
    pub fn messages(&self) -> &'a [Value] {
        self.messages
    }

    /// The tools on offer.
    pub fn tools(&self) -> &'a [ToolDefinition] {
        self.tools
    }

    /// Whether the model must, may or may not call a tool.
    pub fn tool_choice(&self) -> &'a ToolChoice {
        self.tool_choice
    }

    /// The instructions that stand before the history.
    pub fn system(&self) -> Option<&'a str> {
        self.system
    }

    /// The model's name.
    pub fn model(&self) -> Option<&'a str> {
        self.model
    }

    /// The limit on the length of the reply.
    pub fn max_tokens(&self) -> Option<u32> {
        self.max_tokens
    }

    /// Whether a stream is asked for.
    pub fn is_streamed(&self) -> bool {
        self.is_streamed
    }

    /// The limit for Claude. Thinking counts towards it, so the default leaves room for that.
    pub(super) fn max_tokens_for_claude(&self) -> u32 {
        match (self.max_tokens, self.model) {
            (Some(tokens), _) => tokens,
            (None, Some(model)) if model.contains("claude-3") => 4096,
            (None, _) => 16_384,
        }
    }

    /// The tools that the choice allows, for a format that cannot state one.
    pub(super) fn allowed_tools(&self) -> Result<&'a [ToolDefinition], SchemaError> {
        match self.tool_choice {
            ToolChoice::Auto | ToolChoice::Required => Ok(self.tools),
            ToolChoice::None => Ok(&[]),
            ToolChoice::Tool(name) => match self.tools.iter().find(|tool| tool.name() == name) {
                Some(chosen) => Ok(std::slice::from_ref(chosen)),
                None => {
                    let reason = "it is the tool choice, but not among the tools on offer";
                    Err(SchemaError::new(name, "", reason))
                }
            },
        }
    }

    /// The choice to state. Providers refuse one in a request without tools.
    pub(super) fn stated_choice(&self) -> Result<&'a ToolChoice, SchemaError> {
        self.allowed_tools()?;
        if self.tools.is_empty() {
            Ok(&ToolChoice::Auto)
        } else {
            Ok(self.tool_choice)
        }
    }

    /// The history, for a format in which the instructions are its first message.
    pub(super) fn messages_with_system(&self) -> Vec<Value> {
        let mut messages = Vec::new();
        if let Some(text) = self.system {
            messages.push(json!({"role": "system", "content": text}));
        }
        messages.extend_from_slice(self.messages);
        messages
    }

    /// A body with `model`, `stream` and `tools`. Providers refuse an empty list of tools.
    pub(super) fn body(&self, provider: &impl Provider) -> Result<Value, SchemaError> {
        let mut body = json!({"stream": self.is_streamed});
        set_some(&mut body, "model", self.model);
        if !self.tools.is_empty() {
            set(&mut body, "tools", provider.tools(self.tools)?);
        }
        Ok(body)
    }
}

/// The history is left out, since its calls may have sensitive arguments.
impl fmt::Debug for Prompt<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tools: Vec<_> = self.tools.iter().map(ToolDefinition::name).collect();
        f.debug_struct("Prompt")
            .field("model", &self.model)
            .field("messages", &self.messages.len())
            .field("tools", &tools)
            .field("tool_choice", &self.tool_choice)
            .finish_non_exhaustive()
    }
}
