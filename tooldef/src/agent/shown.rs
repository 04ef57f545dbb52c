//! Passes a reply's text on to the listener, without the sensitive arguments that it may hold.
//!
//! ReAct's steps are text, and so is a call that a server failed to parse.

use super::Event;
use super::fault::{Fault, holds_a_call};
use crate::__private::compiled_schema;
use crate::ToolDefinition;
use crate::provider::Turn;

pub(super) struct ShownText<'a> {
    listener: &'a (dyn Fn(Event<'_>) + Send + Sync),
    tools: &'a [ToolDefinition],
    has_sensitive: bool,
    has_streamed: bool,
    /// The text from where arguments could begin. It waits until the reply can be judged.
    held: String,
}

impl<'a> ShownText<'a> {
    pub(super) fn new(
        listener: &'a (dyn Fn(Event<'_>) + Send + Sync),
        tools: &'a [ToolDefinition],
    ) -> Self {
        Self {
            listener,
            tools,
            has_sensitive: tools
                .iter()
                .any(|tool| compiled_schema(tool).has_sensitive()),
            has_streamed: false,
            held: String::new(),
        }
    }

    pub(super) fn push(&mut self, piece: &str) {
        self.has_streamed |= !piece.is_empty();
        // A call has its arguments in JSON or in tags.
        let held_from = if !self.held.is_empty() {
            0
        } else if self.has_sensitive {
            piece.find(['{', '<']).unwrap_or(piece.len())
        } else {
            piece.len()
        };
        let (now, later) = piece.split_at(held_from);
        self.held.push_str(later);
        self.show(now);
    }

    /// Passes on what is left of the text, and then the turn.
    pub(super) fn finish(self, turn: &Turn) {
        if self.has_sensitive && holds_a_call(turn.text(), self.tools) {
            let mut without_text = turn.clone();
            without_text.text.clear();
            return (self.listener)(Event::Replied(&without_text));
        }
        if self.has_streamed {
            // ReAct's text is only its final answer, which may begin before or within what is held.
            if turn.text().contains(self.held.trim_end()) {
                self.show(&self.held);
            } else if self.held.contains(turn.text()) {
                self.show(turn.text());
            }
        } else if !turn.calls().is_empty() || Fault::of(turn, self.tools).is_none() {
            self.show(turn.text());
        }
        (self.listener)(Event::Replied(turn));
    }

    fn show(&self, text: &str) {
        if !text.is_empty() {
            (self.listener)(Event::Text(text));
        }
    }
}
