use serde_json::{Value, json};

use super::{Call, Provider};
use crate::{Envelope, Media};

/// What a model is sent for one call: the envelope within its limits, and the media that the
/// provider takes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Answer {
    pub(crate) id: Option<String>,
    pub(crate) name: String,
    pub(crate) is_error: bool,
    pub(crate) json: String,
    pub(crate) media: Vec<Media>,
}

impl Answer {
    /// The answer that `provider` is to write for `call`.
    pub fn new(provider: &(impl Provider + ?Sized), call: &Call, envelope: &Envelope) -> Self {
        let mut answer = Self::missing(call);
        answer.fill(provider, envelope);
        answer
    }

    pub(crate) fn missing(call: &Call) -> Self {
        let json = concat!(
            r#"{"ok":false,"value":null,"error":"No result was recorded for this call.","#,
            r#""detail":{"kind":"outcome_unknown","effect":"possible"}}"#
        );
        Self {
            id: call.id().map(str::to_owned),
            name: call.name().to_owned(),
            is_error: true,
            json: json.to_owned(),
            media: Vec::new(),
        }
    }

    pub(crate) fn fill(&mut self, provider: &(impl Provider + ?Sized), envelope: &Envelope) {
        let view = envelope.for_model(|media| provider.accepts(media));
        self.is_error = !envelope.is_ok();
        self.media = view.media().iter().copied().cloned().collect();
        self.json = view.into_json();
    }

    /// The envelope as a string or, if there are media, a list of parts that starts with it.
    pub(super) fn content(&self, text_type: &str, media_part: fn(&Media) -> Value) -> Value {
        if self.media.is_empty() {
            return self.json().into();
        }
        let mut parts = vec![json!({"type": text_type, "text": self.json})];
        parts.extend(self.media.iter().map(media_part));
        parts.into()
    }

    /// The call's id in the history.
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    /// The name that the model called.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether the call failed. A failure has no media.
    pub fn is_error(&self) -> bool {
        self.is_error
    }

    /// The envelope's JSON.
    pub fn json(&self) -> &str {
        &self.json
    }

    /// The media to send beside it.
    pub fn media(&self) -> &[Media] {
        &self.media
    }
}
