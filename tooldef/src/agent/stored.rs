//! The JSON in which a suspended run is stored. Members are only ever added, each with a default.

use std::error::Error;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Suspended;
use super::suspended::{Queued, Slot};
use crate::provider::{Answer, Usage};
use crate::{Media, MediaKind, PendingCall};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct Stored {
    version: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    provider: Option<String>,
    rounds: u32,
    history: Vec<Value>,
    calls: Vec<StoredCall>,
    #[serde(skip_serializing_if = "Option::is_none")]
    usage: Option<Usage>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    later: Vec<Value>,
}

#[derive(Serialize, Deserialize)]
struct StoredCall {
    id: Option<String>,
    name: String,
    is_error: bool,
    /// As text, so that no number is rounded.
    envelope: String,
    media: Vec<StoredMedia>,
    pending: Option<PendingCall>,
    #[serde(skip_serializing_if = "Option::is_none")]
    queued: Option<Queued>,
}

#[derive(Serialize, Deserialize)]
struct StoredMedia {
    kind: String,
    name: Option<String>,
    mime_type: String,
    base64: String,
}

/// Takes any JSON, so that the version is checked first. Otherwise a newer format would be reported
/// as, say, a missing member.
#[derive(Deserialize)]
#[serde(transparent)]
pub(super) struct Unread(Value);

impl From<Suspended> for Stored {
    fn from(suspended: Suspended) -> Self {
        Self {
            version: VERSION,
            provider: suspended.provider,
            rounds: suspended.rounds,
            history: suspended.history,
            calls: suspended.slots.into_iter().map(StoredCall::new).collect(),
            usage: suspended.usage,
            later: suspended.later,
        }
    }
}

impl TryFrom<Unread> for Suspended {
    type Error = Box<dyn Error + Send + Sync>;

    fn try_from(Unread(stored): Unread) -> Result<Self, Self::Error> {
        if let Some(version) = stored["version"].as_u64()
            && version != u64::from(VERSION)
        {
            let text = format!(
                "the suspended run has format {version}, and this tooldef reads format {VERSION}"
            );
            return Err(text.into());
        }
        let stored = Stored::deserialize(stored)?;
        let slots = stored.calls.into_iter().map(StoredCall::into_slot);
        Ok(Self {
            provider: stored.provider,
            history: stored.history,
            rounds: stored.rounds,
            usage: stored.usage,
            later: stored.later,
            slots: slots.collect::<Result<_, _>>()?,
        })
    }
}

impl StoredCall {
    fn new(slot: Slot) -> Self {
        let answer = slot.answer;
        Self {
            id: answer.id,
            name: answer.name,
            is_error: answer.is_error,
            envelope: answer.json,
            media: answer.media.iter().map(StoredMedia::new).collect(),
            pending: slot.pending,
            queued: slot.queued,
        }
    }

    fn into_slot(self) -> Result<Slot, base64::DecodeError> {
        let media = self.media.into_iter().map(StoredMedia::into_media);
        let answer = Answer {
            id: self.id,
            name: self.name,
            is_error: self.is_error,
            json: self.envelope,
            media: media.collect::<Result<_, _>>()?,
        };
        Ok(Slot {
            answer,
            pending: self.pending,
            queued: self.queued,
        })
    }
}

impl StoredMedia {
    fn new(media: &Media) -> Self {
        let kind = match media.kind() {
            MediaKind::Image => "image",
            MediaKind::Audio => "audio",
            _ => "file",
        };
        Self {
            kind: kind.to_owned(),
            name: media.name().map(str::to_owned),
            mime_type: media.mime_type().to_owned(),
            base64: STANDARD.encode(media.data()),
        }
    }

    fn into_media(self) -> Result<Media, base64::DecodeError> {
        let data = STANDARD.decode(self.base64)?;
        Ok(match self.kind.as_str() {
            "image" => Media::image(self.mime_type, data),
            "audio" => Media::audio(self.mime_type, data),
            _ => Media::file(self.name.unwrap_or_default(), self.mime_type, data),
        })
    }
}
