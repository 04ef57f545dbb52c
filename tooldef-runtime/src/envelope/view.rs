//! The part of an envelope that a model is sent.

use serde_json::{Value, json};
use tooldef_ledger::to_json;

use super::wire::success_json;
use super::{Detail, Encoded, Envelope, Wire};
use crate::types::Media;
use crate::util::abridge;

/// A model that read the same success twice would tell its user of two payments.
const REPLAY_NOTE: &str = "This is the earlier result of the same call. Nothing was done again.";

/// An envelope within the limits on what a model is sent. [`Envelope::for_model`] makes one.
#[derive(Clone, Debug)]
pub struct ModelView<'a> {
    json: String,
    media: Vec<&'a Media>,
    cut: bool,
}

impl<'a> ModelView<'a> {
    /// The envelope's JSON. Where something was cut, left out or replayed, `detail.note` says so.
    pub fn json(&self) -> &str {
        &self.json
    }

    /// The same JSON, without a copy.
    pub fn into_json(self) -> String {
        self.json
    }

    /// The media to send beside it.
    pub fn media(&self) -> &[&'a Media] {
        &self.media
    }

    /// Whether the result was too long, so that `value` is a string that holds its beginning.
    pub fn is_cut(&self) -> bool {
        self.cut
    }
}

impl Envelope {
    /// The JSON to send to a model that takes only text: [`for_model`](Self::for_model) with all
    /// media left out.
    pub fn to_model_json(&self) -> String {
        let is_plain = self.media().is_empty() && self.shown().is_none() && !self.replay;
        match self.value_json() {
            Some(value) if is_plain && value.len() <= self.result_limit => success_json(value),
            _ => self.for_model(|_| false).json,
        }
    }

    /// What to send to a model: the result cut to its limit, and the media that the model
    /// `accepts`, as far as they fit theirs.
    pub fn for_model(&self, accepts: impl Fn(&Media) -> bool) -> ModelView<'_> {
        let (media, mut notes) = self.select_media(accepts);
        if self.replay {
            notes.insert(0, REPLAY_NOTE.to_owned());
        }
        let mut cut = false;
        let shown = self.shown().and_then(|shown| Encoded::new(shown).ok());
        let outcome = self
            .outcome
            .as_ref()
            .map(|value| shown.as_ref().unwrap_or(value));
        let json = match outcome {
            Ok(value) if value.as_str().len() > self.result_limit => {
                cut = true;
                let whole = value.as_str().len();
                let note = format!("The result has {whole} bytes; only its beginning is shown.");
                notes.insert(0, note);
                noted(self.beginning(value.as_str()), &notes)
            }
            Ok(value) if !notes.is_empty() => noted(value, &notes),
            Ok(value) => success_json(value.as_str()),
            Err(failure) => self.failure_json(&failure.detail),
        };
        ModelView { json, media, cut }
    }

    fn select_media(&self, accepts: impl Fn(&Media) -> bool) -> (Vec<&Media>, Vec<String>) {
        let mut selected = Vec::new();
        let mut unsupported = Vec::new();
        let mut too_large = Vec::new();
        let mut room = self.media_limit;
        for media in self.media() {
            match room.checked_sub(media.data().len()) {
                _ if !accepts(media) => unsupported.push(media.mime_type()),
                None => too_large.push(media.mime_type()),
                Some(left) => {
                    room = left;
                    selected.push(media);
                }
            }
        }
        let mut notes = Vec::new();
        for (types, reason) in [(unsupported, "unsupported"), (too_large, "too large")] {
            if !types.is_empty() {
                let types = types.join(", ");
                let types = abridge(&types, 200);
                notes.push(format!("Attachments left out as {reason}: {types}."));
            }
        }
        (selected, notes)
    }

    /// As much of a result as fits the limit once it is written as a JSON string.
    fn beginning(&self, json: &str) -> String {
        // A string is cut as itself, so that it is not escaped twice.
        let text = serde_json::from_str::<String>(json);
        let mut room = self.result_limit.saturating_sub("\"\"".len());
        let mut beginning = String::new();
        for character in text.as_deref().unwrap_or(json).chars() {
            let written = match character {
                '"' | '\\' | '\n' | '\r' | '\t' | '\u{8}' | '\u{c}' => 2,
                '\0'..='\u{1f}' => 6,
                _ => character.len_utf8(),
            };
            if written > room {
                break;
            }
            room -= written;
            beginning.push(character);
        }
        beginning
    }

    /// The sentence has its own limit, but the violations and the list of tools do not.
    fn failure_json(&self, detail: &Detail) -> String {
        let note = if self.replay {
            REPLAY_NOTE
        } else if to_json(detail).len() > self.result_limit {
            "The details are too long to show."
        } else {
            return self.json();
        };
        to_json(&Wire::<(), Value> {
            ok: false,
            value: None,
            error: self.error().map(Into::into),
            detail: Some(json!({ "kind": detail.kind, "effect": detail.effect, "note": note })),
        })
    }
}

fn noted(value: impl serde::Serialize, notes: &[String]) -> String {
    to_json(&Wire {
        ok: true,
        value: Some(value),
        error: None,
        detail: Some(json!({ "note": notes.join(" ") })),
    })
}
