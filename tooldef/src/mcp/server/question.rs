//! What a person is asked about a pending call, and what their answer means.

use std::fmt::Write;

use rmcp::model::{ElicitRequestParams, ElicitResult, ElicitationAction, ElicitationSchema};
use serde_json::Value;

use crate::{PendingCall, ToolCall};

/// The form's one field. An empty form would do, but some clients accept those unseen.
const FIELD: &str = "approve";

/// A person approves only what they were shown, so a longer call is not put to them at all.
pub(super) const MAX_MESSAGE_BYTES: usize = 256 << 10;

/// `None` if the call is too long to show.
pub(super) fn form(pending: &PendingCall) -> Option<ElicitRequestParams> {
    let mut message = format!("Allow this call of the tool `{}`?\n", pending.tool());
    if !pending.reasons().is_empty() {
        message.push_str("\nIt was held for these reasons:\n\n");
        for reason in pending.reasons() {
            quote(&reason.as_str().into(), &mut message);
        }
    }
    if let Some(plan) = pending.plan() {
        message.push_str("\nThis is what it will do:\n\n");
        quote(plan, &mut message);
    }
    // The arguments come last, so that nothing in them can pose as what follows.
    message.push_str("\nThe rest of this message is its arguments, which the model wrote:\n\n");
    quote(pending.arguments(), &mut message);
    let requested_schema = ElicitationSchema::builder()
        .required_bool_with(FIELD, |field| field.title("Allow this call"))
        .build_unchecked();
    (message.len() <= MAX_MESSAGE_BYTES).then_some(ElicitRequestParams::FormElicitationParams {
        meta: None,
        message,
        requested_schema,
    })
}

/// Writes JSON in which no text can start a line, hide or reorder anything. The indent makes it a
/// code block where a client renders Markdown.
fn quote(value: &Value, message: &mut String) {
    for line in format!("{value:#}").lines() {
        message.push_str("    ");
        for character in line.chars() {
            if is_visible(character) {
                message.push(character);
                continue;
            }
            for unit in character.encode_utf16(&mut [0; 2]) {
                let _ = write!(message, "\\u{unit:04x}");
            }
        }
        message.push('\n');
    }
}

fn is_visible(character: char) -> bool {
    match character {
        ' '..='~' => true,
        // Variation selectors and Hangul fillers count as printable, yet show nothing.
        '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}' => false,
        '\u{115f}' | '\u{1160}' | '\u{3164}' | '\u{ffa0}' => false,
        // After a letter, `escape_debug` leaves combining marks alone, as many scripts need.
        _ => String::from_iter(['a', character]).escape_debug().count() == 2,
    }
}

/// Only an accepted form with its box ticked approves the call. `person` is who was asked.
pub(super) fn approve_or_refuse(
    pending: &PendingCall,
    answer: &ElicitResult,
    person: Option<&str>,
) -> ToolCall {
    let content = answer.content.as_ref();
    let ticked = content.is_some_and(|content| content[FIELD] == true);
    let refusal = match answer.action {
        ElicitationAction::Accept if ticked => None,
        ElicitationAction::Cancel => Some("they dismissed the question"),
        _ => Some("they did not allow it"),
    };
    match (refusal, person) {
        (None, Some(person)) => pending.approve_as(person),
        (None, None) => pending.approve(),
        (Some(reason), Some(person)) => pending.refuse_as(person, reason),
        (Some(reason), None) => pending.refuse(reason),
    }
}
