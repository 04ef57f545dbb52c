//! A run that waits for a person, and the form in which it is stored.

use std::error::Error;
use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tooldef_runtime::__private::belongs_to;

use crate::provider::{Answer, Provider, Turn, Usage};
use crate::{Dispatcher, Envelope, Media, MediaKind, PendingCall, Session, ToolCall};

const VERSION: u32 = 1;

/// A run that waits for approval. Store it as JSON if the answer takes time.
///
/// It holds the conversation and the means to approve its calls, so keep it from the model and
/// from anyone who may not approve.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "Stored", try_from = "Unread")]
pub struct Suspended {
    /// Up to the turn that waits, without its results.
    pub(super) history: Vec<Value>,
    pub(super) rounds: u32,
    pub(super) usage: Option<Usage>,
    pub(super) slots: Vec<Slot>,
    /// The messages that follow the results.
    pub(super) later: Vec<Value>,
}

/// One call of the turn that waits.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Slot {
    pub(super) answer: Answer,
    pub(super) arguments: String,
    pub(super) pending: Option<PendingCall>,
}

impl Slot {
    /// The answer, read back as an envelope.
    pub(super) fn envelope(&self) -> Option<Envelope> {
        serde_json::from_str(self.answer.json()).ok()
    }
}

impl Suspended {
    /// The calls to put before a person, in order.
    pub fn pending(&self) -> impl Iterator<Item = &PendingCall> {
        self.slots.iter().filter_map(|slot| slot.pending.as_ref())
    }

    /// Keeps a message that arrives while the run waits, such as one from
    /// [`Provider::user`]. The model gets it after the results, once the run is resumed.
    pub fn push(&mut self, message: Value) {
        self.later.push(message);
    }

    pub(super) fn answers(&self) -> Vec<Answer> {
        self.slots.iter().map(|slot| slot.answer.clone()).collect()
    }

    pub(super) fn turn(&self) -> Turn {
        Turn::restored(
            self.slots
                .iter()
                .map(|it| (it.arguments.as_str(), &it.answer)),
        )
    }

    /// Whether the run can go on here. Finding out later would be too late: an approved call would
    /// have run, and its result could never be sent.
    pub(super) fn check<S>(
        &self,
        dispatcher: &Dispatcher<S>,
        session: &Session<S>,
        provider: &dyn Provider,
    ) -> Result<(), ResumeError> {
        let results = provider.write(&self.answers());
        let mut messages = self.history.iter().chain(&results).chain(&self.later);
        if self.pending().any(|call| call.session_id() != session.id()) {
            Err(ResumeError(Mismatch::Session))
        } else if !self.pending().all(|it| belongs_to(dispatcher, it, session)) {
            Err(ResumeError(Mismatch::Scope))
        } else if !messages.all(|message| provider.recognises(message)) {
            Err(ResumeError(Mismatch::Provider))
        } else {
            Ok(())
        }
    }
}

/// A person's word on one pending call.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// Run it.
    Approve,
    /// Do not run it, and give the model this reason.
    Refuse(String),
    /// No word yet. The run is suspended again, once the other verdicts have been carried out.
    Wait,
    /// As `Approve`, and names who said yes, for authorisers and the audit trail.
    ApproveAs(String),
    /// As `Refuse`, and names who said no.
    RefuseAs {
        /// Who said no.
        approver: String,
        /// What the model is told.
        reason: String,
    },
}

impl Verdict {
    /// The call to dispatch, unless it is to wait.
    pub(super) fn apply(self, call: &PendingCall) -> Option<ToolCall> {
        match self {
            Self::Approve => Some(call.approve()),
            Self::ApproveAs(approver) => Some(call.approve_as(approver)),
            Self::Refuse(reason) => Some(call.refuse(reason)),
            Self::RefuseAs { approver, reason } => Some(call.refuse_as(approver, reason)),
            Self::Wait => None,
        }
    }
}

/// A run was resumed in another session or scope, for another actor, or with another provider.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResumeError(Mismatch);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Mismatch {
    Session,
    Scope,
    Provider,
}

impl fmt::Display for ResumeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.0 {
            Mismatch::Session => {
                "the run was suspended in another session; resume it under the same `Session::with_id`"
            }
            Mismatch::Scope => {
                "the run was suspended in another scope or for another actor; resume it under the same `Session::with_scope` and `Session::with_actor`"
            }
            Mismatch::Provider => {
                "the run's history is in another provider's format; resume it with the same provider"
            }
        })
    }
}

impl Error for ResumeError {}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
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
    #[serde(default, skip_serializing_if = "String::is_empty")]
    arguments: String,
    is_error: bool,
    /// As text, so that no number is rounded.
    envelope: String,
    media: Vec<StoredMedia>,
    pending: Option<PendingCall>,
}

#[derive(Serialize, Deserialize)]
struct StoredMedia {
    kind: String,
    name: Option<String>,
    mime_type: String,
    base64: String,
}

impl From<Suspended> for Stored {
    fn from(suspended: Suspended) -> Self {
        let media = |media: &Media| StoredMedia {
            kind: String::from(match media.kind() {
                MediaKind::Image => "image",
                MediaKind::Audio => "audio",
                _ => "file",
            }),
            name: media.name().map(str::to_owned),
            mime_type: media.mime_type().to_owned(),
            base64: STANDARD.encode(media.data()),
        };
        let call = |Slot {
                        answer,
                        arguments,
                        pending,
                    }| StoredCall {
            id: answer.id,
            name: answer.name,
            arguments,
            is_error: answer.is_error,
            envelope: answer.json,
            media: answer.media.iter().map(media).collect(),
            pending,
        };
        Self {
            version: VERSION,
            rounds: suspended.rounds,
            history: suspended.history,
            calls: suspended.slots.into_iter().map(call).collect(),
            usage: suspended.usage,
            later: suspended.later,
        }
    }
}

/// Any JSON, so that a newer format is named as such, whatever else has changed in it.
#[derive(Deserialize)]
#[serde(transparent)]
struct Unread(Value);

impl TryFrom<Unread> for Suspended {
    type Error = Box<dyn Error + Send + Sync>;

    fn try_from(Unread(stored): Unread) -> Result<Self, Self::Error> {
        if let Some(version) = stored["version"]
            .as_u64()
            .filter(|&v| v != u64::from(VERSION))
        {
            let text = format!(
                "the suspended run has format {version}, and this tooldef reads format {VERSION}"
            );
            return Err(text.into());
        }
        let stored = Stored::deserialize(stored)?;
        let slots = stored.calls.into_iter().map(StoredCall::into_slot);
        Ok(Self {
            history: stored.history,
            rounds: stored.rounds,
            usage: stored.usage,
            later: stored.later,
            slots: slots.collect::<Result<_, _>>()?,
        })
    }
}

impl StoredCall {
    fn into_slot(self) -> Result<Slot, base64::DecodeError> {
        let media = self.media.into_iter().map(|media| {
            let data = STANDARD.decode(media.base64)?;
            Ok(match media.kind.as_str() {
                "image" => Media::image(media.mime_type, data),
                "audio" => Media::audio(media.mime_type, data),
                _ => Media::file(media.name.unwrap_or_default(), media.mime_type, data),
            })
        });
        let answer = Answer {
            id: self.id,
            name: self.name,
            is_error: self.is_error,
            json: self.envelope,
            media: media.collect::<Result<_, base64::DecodeError>>()?,
        };
        Ok(Slot {
            answer,
            arguments: self.arguments,
            pending: self.pending,
        })
    }
}
