use serde_json::{Value, json};

use super::json::{set, set_some};
use super::reader::without_bom;
use super::{
    Answer, Assembler, MAX_REPLY_BYTES, Prompt, Provider, ReplyError, ReplyErrorKind, SchemaError,
    Stop, Stream, Turn,
};
use crate::ToolDefinition;

/// A model whose reply is bare text, such as one that runs in your process. It has no tool calls
/// of its own, so it serves inside [`React`](super::React).
///
/// Messages are `{"role": …, "content": …}`, and a request holds them as `messages`. Bare text
/// cannot say that it was cut off, so every turn counts as complete.
#[derive(Clone, Copy, Debug, Default)]
pub struct PlainText;

impl Provider for PlainText {
    fn name(&self) -> String {
        "plain_text".to_owned()
    }

    fn tools(&self, tools: &[ToolDefinition]) -> Result<Value, SchemaError> {
        let reason = "plain text has no tool calls; use `React::new(PlainText)`";
        match tools.first() {
            Some(tool) => Err(SchemaError::new(tool.name(), "", reason)),
            None => Ok(json!([])),
        }
    }

    fn request(&self, prompt: Prompt<'_>) -> Result<Value, SchemaError> {
        let mut body = prompt.body(self)?;
        set(&mut body, "messages", prompt.messages_with_system());
        set_some(&mut body, "max_tokens", prompt.max_tokens());
        Ok(body)
    }

    fn read(&self, reply: &[u8]) -> Result<Turn, ReplyError> {
        if reply.len() > MAX_REPLY_BYTES {
            return Err(ReplyError::too_large(MAX_REPLY_BYTES));
        }
        let text = str::from_utf8(without_bom(reply)).map_err(|cause| {
            let message = format!("the reply is not UTF-8 text: {cause}");
            ReplyError::new(ReplyErrorKind::NotJson, message)
        })?;
        let mut turn = Turn::builder();
        turn.text(text);
        turn.message(self.assistant(text));
        Ok(turn.finish(Stop::Complete, None))
    }

    fn stream(&self) -> Stream {
        Stream::text(Text(String::new()))
    }

    fn write(&self, answers: &[Answer]) -> Vec<Value> {
        answers.iter().map(|one| self.user(one.json())).collect()
    }
}

struct Text(String);

impl Assembler for Text {
    fn event(&mut self, data: &str, text: &mut String) -> Result<(), ReplyError> {
        self.0.push_str(data);
        text.push_str(data);
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<Turn, ReplyError> {
        PlainText.read(self.0.as_bytes())
    }
}
