//! Leaves out the media of results that a server has refused, such as a PDF with too many pages.
//! They stay in the history, so every later request would be refused too.

use serde_json::{Value, json};

use crate::provider::ATTACHED_BY;
use crate::provider::json::{items_mut, set, text};

const NOTE: &str = "An attachment was left out here, because the provider refused it.";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Picture,
    Document,
}

/// The attachments that a refusal may be about.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Refused {
    kind: Kind,
    /// The position of their message, if the server gives it.
    message: Option<usize>,
}

impl Refused {
    /// What the `words` of a refusal name, the fewest attachments first.
    pub(super) fn named_in(words: &str) -> Vec<Self> {
        let words: Vec<_> = words.split(|c: char| !c.is_ascii_alphanumeric()).collect();
        // A path is written as `messages.2.content` or `input[2].output`.
        let message = words.windows(2).find_map(|pair| match pair {
            ["messages" | "input" | "contents", position] => position.parse().ok(),
            _ => None,
        });
        let mut named = Vec::new();
        for (kind, names) in [
            (Kind::Document, ["pdf", "document", "documents", "file"]),
            (Kind::Picture, ["image", "images", "vision", "multimodal"]),
        ] {
            if names.iter().any(|name| words.contains(name)) {
                named.extend([message, None].map(|message| Self { kind, message }));
            }
        }
        named
    }

    /// Puts a note in their place. What the user attached stays, so that the user hears of it.
    pub(super) fn leave_out(self, body: &mut Value) {
        for history in ["messages", "input", "contents"] {
            for (position, message) in items_mut(body, history).enumerate() {
                if self.message.is_none_or(|refused| refused == position) {
                    self.leave_out_of(message);
                }
            }
        }
    }

    fn leave_out_of(self, message: &mut Value) {
        // Responses has media in a result's output, and Chat Completions in a message of their own.
        let note = json!({"type": "input_text", "text": NOTE});
        self.replace(message, "output", note);
        if text(&message["content"][0], "text").starts_with(ATTACHED_BY) {
            self.replace(message, "content", json!({"type": "text", "text": NOTE}));
        }
        // Anthropic and Bedrock have them in a result's content.
        for block in items_mut(message, "content") {
            self.replace(block, "content", json!({"type": "text", "text": NOTE}));
            if let Some(result) = block.get_mut("toolResult") {
                self.replace(result, "content", json!({"text": NOTE}));
            }
        }
        // Gemini has them beside a response or inside it, where there is no place for text.
        if message["parts"][0]["functionResponse"].is_object() {
            self.replace(message, "parts", json!({"text": NOTE}));
        }
        for part in items_mut(message, "parts") {
            if let Some(response) = part.get_mut("functionResponse")
                && let Some(Value::Array(media)) = response.get_mut("parts")
                && media.iter().any(|part| kind_of(part) == Some(self.kind))
            {
                media.retain(|part| kind_of(part) != Some(self.kind));
                if let Some(envelope) = response.get_mut("response") {
                    set(envelope, "note", NOTE);
                }
            }
        }
        // Ollama has pictures in a list of their own.
        if self.kind == Kind::Picture
            && message["role"] == "tool"
            && message["images"][0].is_string()
        {
            let content = format!("{}\n{NOTE}", text(message, "content"));
            set(message, "content", content);
            set(message, "images", json!([]));
        }
    }

    fn replace(self, holder: &mut Value, list: &str, note: Value) {
        for block in items_mut(holder, list) {
            if kind_of(block) == Some(self.kind) {
                *block = note.clone();
            }
        }
    }
}

fn kind_of(block: &Value) -> Option<Kind> {
    let media_type = text(&block["inlineData"], "mimeType");
    match text(block, "type") {
        "image" | "image_url" | "input_image" => Some(Kind::Picture),
        "document" | "file" | "input_file" => Some(Kind::Document),
        _ if block["image"].is_object() || media_type.starts_with("image/") => Some(Kind::Picture),
        _ if block["document"].is_object() || !media_type.is_empty() => Some(Kind::Document),
        _ => None,
    }
}
