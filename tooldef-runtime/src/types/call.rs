use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use tooldef_ledger::Answer;
use tooldef_schema::Arguments;

use super::{PendingCall, Progress};
use crate::util::FOREVER;

/// What a model asked for: a tool's name and its arguments, neither of them trusted.
///
/// ```
/// use tooldef::ToolCall;
///
/// let from_text = ToolCall::new("add", r#"{"a":1,"b":2}"#).with_id("call_1");
/// let from_value = ToolCall::new("add", serde_json::json!({"a": 1, "b": 2}));
/// ```
#[derive(Clone)]
#[must_use = "a call does nothing until it is dispatched"]
pub struct ToolCall {
    pub(crate) name: String,
    pub(crate) arguments: Arguments,
    pub(crate) options: CallOptions,
}

impl ToolCall {
    /// A call of the tool `name`, with JSON text or a parsed value as its arguments.
    pub fn new(name: impl Into<String>, arguments: impl Into<Arguments>) -> Self {
        Self {
            name: name.into(),
            arguments: arguments.into(),
            options: CallOptions::default(),
        }
    }

    /// Stands for input in which no call could be read. Dispatching it runs nothing, and gives
    /// `malformed_arguments` with `explanation` as the sentence for the model.
    pub fn unreadable(explanation: impl Into<String>) -> Self {
        malformed(Self::new("", ""), explanation.into())
    }

    /// Sets the id that the provider gave this call. An empty id counts as none.
    pub fn with_id(self, id: impl Into<String>) -> Self {
        self.edit(|call| call.id = Some(id.into()).filter(|id| !id.is_empty()))
    }

    /// Makes the call run at most once under `key`, within the session's scope, for as long as its
    /// result is kept. It is refused unless the session has a scope and the dispatcher a store.
    ///
    /// A tool that is read-only, or has a named key, takes no notice of it. An empty key counts as
    /// none.
    pub fn with_idempotency_key(self, key: impl Into<String>) -> Self {
        self.edit(|call| call.key = Some(key.into()).filter(|key| !key.is_empty()))
    }

    /// Cancels this call when `token` is cancelled.
    pub fn with_cancellation(self, token: CancellationToken) -> Self {
        self.edit(|call| call.cancellation = Some(token))
    }

    /// Overrides the tool's timeout, for each attempt of this call.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        self.edit(|call| call.timeout = Some(timeout.min(FOREVER)))
    }

    /// Receives what the tool [reports](crate::Context::report), on the tool's own thread.
    pub fn with_progress(self, listener: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        self.edit(|call| call.progress = Some(Arc::new(listener)))
    }

    /// Marks the call as cut off by the provider. It will not run, even if its text parses.
    pub fn cut_off(self) -> Self {
        self.edit(|call| call.cut_off = true)
    }

    /// Marks the call as past a limit of the host's own. Dispatching it runs nothing, and gives
    /// `too_large` with `explanation` as the sentence for the model.
    pub fn too_large(self, explanation: impl Into<String>) -> Self {
        self.edit(|call| call.refusal = Some(Refusal::TooLarge(explanation.into())))
    }

    /// The name that the model sent.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The arguments that the model sent.
    pub fn arguments(&self) -> &Arguments {
        &self.arguments
    }

    /// The provider's id for the call.
    pub fn id(&self) -> Option<&str> {
        self.options.id.as_deref()
    }

    /// Whether the call was marked as [cut off](Self::cut_off).
    pub fn is_cut_off(&self) -> bool {
        self.options.cut_off
    }

    pub(crate) fn edit(mut self, change: impl FnOnce(&mut CallOptionsInner)) -> Self {
        change(self.options.edit());
        self
    }
}

/// Makes `call` give `malformed_arguments`, with `sentence` for the model.
pub fn malformed(call: ToolCall, sentence: String) -> ToolCall {
    call.edit(|call| call.refusal = Some(Refusal::Malformed(sentence)))
}

/// Makes `call` give `unavailable`, with `sentence` for the model, unless it is refused already.
pub fn postponed(call: ToolCall, sentence: String) -> ToolCall {
    call.edit(|call| {
        call.refusal.get_or_insert(Refusal::Postponed(sentence));
    })
}

impl fmt::Debug for ToolCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ToolCall")
            .field("name", &self.name)
            .field("arguments", &self.arguments)
            .field("id", &self.options.id)
            .field("cut_off", &self.options.cut_off)
            .finish_non_exhaustive()
    }
}

/// The optional parts of a call. A call that has none allocates nothing for them.
#[derive(Clone, Default)]
pub(crate) struct CallOptions(Option<Arc<CallOptionsInner>>);

#[derive(Clone)]
pub(crate) struct CallOptionsInner {
    pub(crate) id: Option<String>,
    pub(crate) key: Option<String>,
    pub(crate) cut_off: bool,
    pub(crate) is_preview: bool,
    pub(crate) refusal: Option<Refusal>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) cancellation: Option<CancellationToken>,
    pub(crate) progress: Option<Arc<dyn Fn(Progress) + Send + Sync>>,
    pub(crate) verdict: Option<Box<Verdict>>,
    /// Where the call was held, if it is rebuilt from what was shown.
    pub(crate) approval_row: Option<String>,
}

impl CallOptionsInner {
    const NONE: Self = Self {
        id: None,
        key: None,
        cut_off: false,
        is_preview: false,
        refusal: None,
        timeout: None,
        cancellation: None,
        progress: None,
        verdict: None,
        approval_row: None,
    };

    pub(crate) fn approver(&self) -> Option<&str> {
        self.verdict.as_ref()?.answer.by.as_deref()
    }
}

impl CallOptions {
    pub(crate) fn edit(&mut self) -> &mut CallOptionsInner {
        Arc::make_mut(
            self.0
                .get_or_insert_with(|| Arc::new(CallOptionsInner::NONE)),
        )
    }
}

impl Deref for CallOptions {
    type Target = CallOptionsInner;

    #[inline]
    fn deref(&self) -> &CallOptionsInner {
        static NONE: CallOptionsInner = CallOptionsInner::NONE;
        self.0.as_deref().unwrap_or(&NONE)
    }
}

/// Why the host has refused a call already, with the sentence for the model.
#[derive(Clone)]
pub(crate) enum Refusal {
    Malformed(String),
    TooLarge(String),
    Postponed(String),
}

/// A person's answer, carried by a call. Only a `PendingCall` or the desk makes one, so no model can.
#[derive(Clone)]
pub(crate) struct Verdict {
    pub(crate) answer: Answer,
    /// What was answered, unless the answer was found at the desk.
    pub(crate) pending: Option<PendingCall>,
    /// The reason, if the answer is no.
    pub(crate) refusal: Option<String>,
}
