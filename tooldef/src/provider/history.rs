//! What the providers' rules for a history have in common.
//!
//! A provider refuses a whole request for one thing in its history, even a thing that its own model
//! wrote, and the conversation can then never go on. So each provider has a function `sendable`,
//! which states its rules and which every request passes through.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::json::{items, items_mut, set, text};

/// The characters that a name or an id may have besides letters, digits, `_` and `-`, and its length.
#[derive(Clone, Copy)]
pub(super) struct Spelling {
    pub(super) punctuation: &'static str,
    pub(super) max_length: usize,
}

impl Spelling {
    pub(super) const PLAIN: Self = Self {
        punctuation: "",
        max_length: 64,
    };

    /// Makes the member `key` legal. A model may invent a name such as `multi_tool_use.parallel`.
    pub(super) fn mend(self, holder: &mut Value, key: &str) {
        let legal = self.legal(text(holder, key));
        set(holder, key, legal);
    }

    fn legal(self, word: &str) -> String {
        if word.is_empty() {
            return "unnamed".to_owned();
        }
        let mut legal = String::new();
        for character in word.chars().take(self.max_length) {
            legal.push(match character {
                'a'..='z' | 'A'..='Z' | '0'..='9' | '-' => character,
                _ if self.punctuation.contains(character) => character,
                _ => '_',
            });
        }
        legal
    }
}

/// Makes ids legal and unique in a whole history, for the providers that demand it. Some servers
/// start again from `call_0` in every turn.
pub(super) struct CallIds {
    spelling: Spelling,
    taken: HashSet<String>,
    /// What the latest call with each id is now called.
    renamed: HashMap<String, String>,
}

impl CallIds {
    pub(super) fn new(spelling: Spelling) -> Self {
        Self {
            spelling,
            taken: HashSet::new(),
            renamed: HashMap::new(),
        }
    }

    pub(super) fn mend_call(&mut self, call: &mut Value, key: &str) {
        let old = text(call, key).to_owned();
        let mut new = self.spelling.legal(&old);
        let mut number = self.taken.len();
        while !self.taken.insert(new.clone()) {
            new = format!("call_{number}");
            number += 1;
        }
        set(call, key, new.as_str());
        self.renamed.insert(old, new);
    }

    pub(super) fn mend_result(&self, result: &mut Value, key: &str) {
        if let Some(new) = self.renamed.get(text(result, key)) {
            set(result, key, new.as_str());
        }
    }
}

/// Shortens the ids that are too long for a server, in a call and its result alike. Other ids stay
/// as they are, since some models read them.
pub(crate) struct ShortIds {
    max_length: usize,
    numbers: HashMap<String, usize>,
}

impl ShortIds {
    pub(crate) fn new(max_length: usize) -> Self {
        Self {
            max_length,
            numbers: HashMap::new(),
        }
    }

    pub(crate) fn mend(&mut self, holder: &mut Value, key: &str) {
        let id = text(holder, key);
        if id.len() > self.max_length {
            let next = self.numbers.len();
            let number = *self.numbers.entry(id.to_owned()).or_insert(next);
            set(holder, key, format!("call_shortened_{number}"));
        }
    }
}

/// The content blocks of all `messages`.
pub(crate) fn blocks<'a>(
    messages: impl IntoIterator<Item = &'a Value>,
) -> impl Iterator<Item = &'a Value> {
    messages
        .into_iter()
        .flat_map(|message| items(&message["content"]))
}

pub(super) fn blocks_mut(messages: &mut [Value]) -> impl DoubleEndedIterator<Item = &mut Value> {
    messages
        .iter_mut()
        .flat_map(|message| items_mut(message, "content"))
}

/// Whether `block` is thinking, in Anthropic's form.
pub(crate) fn is_thinking(block: &Value) -> bool {
    matches!(text(block, "type"), "thinking" | "redacted_thinking")
}

/// Removes the blocks that `is_refused` picks. If that would put two runs of thinking side by side,
/// the later run goes too, since Claude would take the two for one that was tampered with.
pub(super) fn remove_blocks(
    blocks: &mut Vec<Value>,
    is_thinking: fn(&Value) -> bool,
    mut is_refused: impl FnMut(&Value) -> bool,
) {
    let mut follows_thinking = false;
    let mut follows_gap = false;
    blocks.retain(|block| {
        let is_removed = is_refused(block) || follows_thinking && follows_gap && is_thinking(block);
        follows_gap = is_removed;
        if !is_removed {
            follows_thinking = is_thinking(block);
        }
        !is_removed
    });
}

pub(super) fn is_blank(text: &Value) -> bool {
    text.as_str().is_some_and(|text| text.trim().is_empty())
}

/// Whether a model's name is Claude's, on Anthropic, Bedrock or a gateway.
pub(super) fn is_claude(model: &str) -> bool {
    model.to_ascii_lowercase().contains("claude")
}

/// Whether `messages` have a call or a result in the form of Anthropic or Bedrock.
pub(super) fn has_tool_blocks(messages: &[Value]) -> bool {
    blocks(messages).any(|block| {
        matches!(text(block, "type"), "tool_use" | "tool_result")
            || block.get("toolUse").is_some()
            || block.get("toolResult").is_some()
    })
}

/// The name and description of a tool that is declared when a history has calls and no tool is on
/// offer any more. A call of it is answered like that of any unknown tool.
pub(super) const PLACEHOLDER_TOOL: (&str, &str) = (
    "no_tools_available",
    "No tool can be used at present. Never call this one.",
);
